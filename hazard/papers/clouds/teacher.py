"""The 3-D model: a jet, finer than the cells, and then the wind's advection and diffusion. It leaves out buoyancy."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from steadywatch.hazard.compiled import Floats, compiled
from steadywatch.hazard.gases import KELVIN, biogas
from steadywatch.hazard.jet import SPEED_DECAY, WIDTH, Jet
from steadywatch.hazard.outflow import gas_leak
from steadywatch.hazard.papers.clouds.inputs import StudySettings
from steadywatch.hazard.papers.clouds.space import FaceFlow, Space
from steadywatch.hazard.weather import CLASSES, Weather

STEPS = 30  # times at which Q9 is given
LEAN, RICH, STOICHIOMETRIC = 0.044, 0.17, 0.105  # methane in the mixture; and methane over air
RAYS, RAY_STEPS = 64, 200
CONE = 2.0  # the jet is followed out to this many of its widths from the axis
SPENT = 2.0  # it ends where its axis is this many times as fast as the wind
ENTRAINS = 0.32  # its mass flow grows by this share of the first, with each effective diameter
SPEED_SHAPE = 1.4  # its speed falls off the axis faster than its gas, by this factor in the exponent
TINY = np.float32(1e-20)  # numbers near zero are slow


class JetLeak(NamedTuple):
    jet: Jet
    weather: Weather
    place: Floats
    axes: Floats  # along the jet, and two across it
    wind_from: float  # radians


def leak_of(study: StudySettings, given: Mapping[str, float]) -> JetLeak:
    """It refuses what lies outside the models' range."""
    pressure, air, site = given["air_pressure"], given["air_temperature"], study.site
    reservoir = 1e5 * given["reservoir_bar"], given["reservoir_temperature"]
    release = gas_leak(biogas(study.methane, 0), given["hole_mm"] / 1000, *reservoir, outside=pressure)
    stability = list(CLASSES)[int(given["stability"])]
    weather = Weather(given["wind_speed"], site.wind_height, site.roughness, air, stability)
    azimuth, rise = math.radians(given["leak_azimuth"]), given["leak_rise"]
    level = math.sqrt(max(1 - rise**2, 0))
    east, north = math.sin(azimuth), math.cos(azimuth)
    along, side = [level * east, level * north, rise], [north, -east, 0]
    place, axes = np.array([given[f"leak_{axis}"] for axis in "xyz"]), np.array([along, side, np.cross(along, side)])
    return JetLeak(Jet(release, air, pressure), weather, place, axes, math.radians(given["wind_direction"]))


@compiled
def q9(shares: Floats, volumes: Floats, methane: float) -> float:
    """The volume of a stoichiometric cloud that would burn as hard. CO2's effect on the flame's speed is ignored."""
    total = 0.0
    for cell, share in enumerate(shares):
        if LEAN <= share * methane <= RICH:
            ratio = share * methane / (1 - share) / STOICHIOMETRIC
            total += volumes[cell] * math.exp(-6.5 * ((ratio - 1.07) ** 2 - 0.07**2)) * min(ratio, 1 / ratio)
    return total


def jet_stage(space: Space, leak: JetLeak, methane: float) -> tuple[float, Floats]:
    """The jet's own Q9, and the share of each cell that it fills with gas in a second.

    The jet is a bundle of rays. Each ends where it is spent or meets an obstacle, and there leaves its gas to the
    wind, over a patch wide enough for the wind to carry the jet's flow. A ray that leaves the box takes its gas along.
    """
    jet, wind = leak.jet, leak.weather.wind_at(leak.place[2])
    length = min(SPEED_DECAY * jet.diameter * jet.speed / (SPENT * wind), space.cell * math.hypot(*space.shape))
    along = (np.arange(RAY_STEPS)[:, None] + 0.5) ** 2 * length / RAY_STEPS**2  # closer together near the hole
    off_axis = CONE * np.sqrt((np.arange(RAYS) + 0.5) / RAYS)
    turn = np.arange(RAYS) * math.pi * (3 - math.sqrt(5))  # as the seeds of a sunflower lie
    rays = np.column_stack([np.ones(RAYS), WIDTH * off_axis * np.cos(turn), WIDTH * off_axis * np.sin(turn)])
    cells = space.cells_at(leak.place + along[..., None] * (rays @ leak.axes))
    flying = np.logical_and.accumulate(space.free[cells])
    volumes = flying * math.pi * (CONE * WIDTH * along) ** 2 / RAYS * np.gradient(along, axis=0)
    own = q9(jet.share_at(along, off_axis).ravel(), volumes.ravel(), methane)

    stops = np.minimum(flying.sum(axis=0), RAY_STEPS - 1)
    ends, last = cells[stops, np.arange(RAYS)], cells[np.maximum(stops - 1, 0), np.arange(RAYS)]
    carried = np.exp(-(1 + SPEED_SHAPE) * off_axis**2)
    carried /= carried.sum()
    kept = carried * (space.inside[ends] | space.solid[ends])
    jet_flow = jet.release.rate / jet.air_density * max(ENTRAINS * (carried @ along[stops, 0]) / jet.diameter, 1)
    points = np.bincount(space.nearest_free[last], kept, len(space.free)).reshape(space.shape)
    spread = math.sqrt(jet_flow / (2 * math.pi * wind))
    patch = ndimage.gaussian_filter(points, spread / space.cell).ravel() * space.free
    gas_flow = jet.release.rate / jet.release.gas.density(jet.temperature + KELVIN, jet.pressure)
    return own, patch * (kept.sum() * gas_flow / space.cell**3 / max(patch.sum(), 1e-300))


def exchange(space: Space, flow: FaceFlow, leak: JetLeak) -> Floats:
    """Rates at which each cell loses its own gas, and gains that of its six neighbours: upwind, and centred."""
    speeds = -math.sin(leak.wind_from) * flow.eastward - math.cos(leak.wind_from) * flow.northward
    rates = np.zeros((7, len(space.free)))
    for axis, stride in enumerate(space.strides):
        onward, back = (np.maximum(way * speeds[axis], 0) + flow.diffusivity[axis] / space.cell for way in (1, -1))
        rates[0] -= onward + np.roll(back, stride)
        rates[1 + 2 * axis], rates[2 + 2 * axis] = np.roll(onward, stride), back
    return np.asarray(rates * space.free * leak.weather.air.friction / space.cell)


@compiled
def advance(gas: Floats, weights: Floats, added: Floats, strides: tuple[int, int, int], steps: int) -> Floats:
    x, y, z = strides
    spare = np.zeros_like(gas)
    own, added = weights[0][x:], added[x:]
    w, e, s, n, d, u = weights[1][x:], weights[2][x:], weights[3][x:], weights[4][x:], weights[5][x:], weights[6][x:]
    for _ in range(steps):
        # Slices that all start at the first cell let the loop be vectorised.
        here, west, east, new = gas[x:], gas, gas[2 * x :], spare[x:]
        south, north, down, up = gas[x - y :], gas[x + y :], gas[x - z :], gas[x + z :]
        for i in range(len(east)):
            level = w[i] * west[i] + e[i] * east[i] + s[i] * south[i] + n[i] * north[i]
            new[i] = own[i] * here[i] + level + d[i] * down[i] + u[i] * up[i] + added[i] + TINY
        gas, spare = spare, gas
    return gas


def leaking(study: StudySettings) -> Floats:
    """For how much of each step the leak runs."""
    return np.asarray(np.clip(study.leak_seconds / study.seconds * STEPS - np.arange(STEPS), 0, 1))


def cloud(study: StudySettings, space: Space, flow: FaceFlow, leak: JetLeak) -> list[float]:
    """Q9 in m³ at the end of each step."""
    methane, interval = study.methane / 100, study.seconds / STEPS
    (own, source), rates = jet_stage(space, leak, methane), exchange(space, flow, leak)
    steps = max(math.ceil(-rates[0].min() * interval), 1)  # so that no cell gives more than it holds
    weights = (rates * interval / steps).astype(np.float32)
    weights[0] += space.free
    gas: Floats = np.zeros(len(source), np.float32)
    volumes, curve = np.full(len(source), space.cell**3), []
    for share in leaking(study):
        gas = advance(gas, weights, (source * share * interval / steps).astype(np.float32), space.strides, steps)
        curve.append(own * float(share > 0.999) + q9(gas, volumes, methane))
    return curve
