"""Britter and McQuaid's (1988) correlations of field trials with heavy gas, as a floor under the cloud's concentration.

The plume's equations let rough ground thin a heavy cloud about three times as fast as these do. No trial at hand
tells which is right, so the longer reach counts. The correlations take no account of roughness or stability.
"""

import math

import numpy as np

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.gases import GRAVITY
from steadywatch.hazard.plume import STATIONS

# The corners of the workbook's curves, beta against alpha, from the straight lines that CCPS (1999) fitted to them.
SHARES = np.array([0.1, 0.05, 0.02, 0.01, 0.005, 0.002])
PLUMES = (
    ((-0.55, -0.14, 1), (1.75, 1.85, 1.28)),
    ((-0.68, -0.29, -0.18, 1), (1.92, 2.06, 2.06, 1.40)),
    ((-0.69, -0.31, -0.16, 1), (2.08, 2.25, 2.25, 1.62)),
    ((-0.70, -0.29, -0.20, 1), (2.25, 2.45, 2.45, 1.83)),
    ((-0.67, -0.28, -0.15, 1), (2.40, 2.63, 2.63, 2.07)),
    ((-0.69, -0.25, -0.13, 1), (2.60, 2.77, 2.77, 2.21)),
)
PUFFS = (
    ((-0.44, 0.43), (0.70, 0.93)),
    ((-0.56, 0.31, 1), (0.85, 1.08, 1.00)),
    ((-0.66, 0.32, 1), (0.95, 1.30, 1.12)),
    ((-0.71, 0.37, 1), (1.15, 1.52, 1.28)),
    ((-0.52, 0.24, 1), (1.48, 1.68, 1.45)),
    ((0.27, 1), (1.83, 1.60)),
)
CONTINUOUS = 2.5  # a release is a plume as far as the wind's run in its duration, over this
# The floor fades in, so that the reach has no step where a cloud begins to count as heavy.
HEAVY_ALPHA = (-1.5, -1.0)  # the workbook's criterion is the second
HEAVY_GRAVITY = 0.1 * GRAVITY


def _distances(flow: float, duration: float, gravity: float, wind: float) -> Floats:
    """To each of the SHARES: the plume's, or the puff's where the release is too short to make such a plume."""
    alpha = math.log10(gravity**2 * flow / wind**5) / 5
    plume = math.sqrt(flow / wind) * 10 ** np.array([np.interp(alpha, *curve) for curve in PLUMES])
    size = (flow * duration) ** (1 / 3)
    puff = size * 10 ** np.array([np.interp(math.log10(gravity * size / wind**2) / 2, *curve) for curve in PUFFS])
    distances = np.minimum(plume, np.maximum(puff, wind * duration / CONTINUOUS))
    return np.asarray(np.interp(alpha, HEAVY_ALPHA, (0, 1)) * distances)


def floor(shares: Floats, landed: float, flow: float, duration: float, gravity: float, wind: float) -> Floats:
    """The least share of gas at each of the STATIONS, where the plume's equations give `shares` on the ground.

    `flow` (m³/s) and reduced `gravity` are the pure gas's. It has thinned to the share `landed` by the time that it
    drifts along the ground, and that mixture is the correlations' source. `wind` is at 10 m.
    """
    far = min(gravity / HEAVY_GRAVITY, 1) * _distances(flow / landed, duration, gravity * landed, wind)
    if not far[0]:
        return np.zeros_like(shares)
    near = landed / (1 + (1 / SHARES[0] - 1) * (STATIONS / far[0]) ** 2)  # the workbook's form for the near field
    middle = landed * np.exp(np.interp(np.log(STATIONS), np.log(far), np.log(SHARES)))
    # Beyond the curves' end the plume's equations go on, from the place at which they are as thin.
    falling = np.maximum.accumulate(shares[::-1])
    handover = np.interp(landed * SHARES[-1], falling, STATIONS[::-1])
    beyond = np.interp(STATIONS - max(far[-1] - handover, 0), STATIONS, falling[::-1])
    return np.where(far[0] > STATIONS, near, np.where(far[-1] > STATIONS, middle, beyond))
