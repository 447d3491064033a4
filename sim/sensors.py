"""What an instrument makes of the true value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from steadywatch.detectors.blocks import Values
from steadywatch.sim.tags import SAMPLE_PERIOD, Tag
from steadywatch.sim.truth import Mask

SIGMAS = 3.0  # an instrument's error is taken as this many standard deviations
NOISE_FLOOR = 0.3  # below this share of the nominal reading, the noise shrinks no further
CUT_OFF = 0.01  # a flow meter shows zero below this share of the nominal flow

# Mean samples between faults
SPIKE_EVERY, DROP_OUT_EVERY, FREEZE_EVERY, GAP_EVERY = 500, 5_000, 25_000, 6_000
SPIKE_SIZES = (6.0, 20.0)  # tolerances
SLOT = 10  # samples: one burst a slot at most, so that two never merge into a step
MARGIN = 480  # samples at a block's ends without a long fault, so that its true states need no other block's faults


@dataclass(frozen=True, slots=True)
class Faults:
    """Spikes and drop-outs to zero last up to three samples. A freeze takes one tag, and a gap all of them."""

    spikes: bool = True
    drop_outs: bool = True
    freezes: bool = True
    gaps: bool = True


ALL_FAULTS = Faults()
NO_FAULTS = Faults(spikes=False, drop_outs=False, freezes=False, gaps=False)


class Measured(NamedTuple):
    values: Values
    outliers: Mask
    frozen: Mask


def measure(tag: Tag, clean: Values, noise: Values, faults: Faults, random: Generator) -> Measured:
    """`noise` has unit variance. Every fault is drawn even when it is off, so that a switch changes no other."""
    values = clean + noise * tag.error / SIGMAS * np.maximum(clean, NOISE_FLOOR * tag.nominal)
    if tag.unit == "kg/h":
        values[values < CUT_OFF * tag.nominal] = 0.0
    size, window = len(clean), tag.window // SAMPLE_PERIOD
    kicks = bursts(size, 1 / (1 / SPIKE_EVERY + 1 / DROP_OUT_EVERY), random)
    is_drop_out = np.repeat(random.random(size // SLOT + 1) < SPIKE_EVERY / (SPIKE_EVERY + DROP_OUT_EVERY), SLOT)[:size]
    spikes = (kicks != 0) & ~is_drop_out & faults.spikes
    drop_outs = (kicks != 0) & is_drop_out & (clean > SPIKE_SIZES[0] * tag.tolerance) & faults.drop_outs
    frozen = stretch(size, FREEZE_EVERY, 2 * window, 3 * window, random) & faults.freezes
    stuck_at = values[frozen.argmax()]
    values = np.select([frozen, spikes, drop_outs], [stuck_at, values + kicks * tag.tolerance, 0.0], values)
    return Measured(values.round(tag.decimals), (spikes | drop_outs) & ~frozen, frozen)


def bursts(size: int, every: float, random: Generator) -> Values:
    """Zero but for bursts of one to three samples, in tolerances."""
    kicks = np.zeros(size)
    for slot in np.flatnonzero(random.random(size // SLOT) < SLOT / every):
        first, length = slot * SLOT + random.integers(1, 4), (1, 1, 1, 2, 3)[random.integers(5)]
        kicks[first : first + length] = (-1, 1)[random.integers(2)] * random.uniform(*SPIKE_SIZES)
    return kicks


def stretch(size: int, every: int, shortest: int, longest: int, random: Generator) -> Mask:
    """One run of samples, or none."""
    inside = np.zeros(size, dtype=bool)
    if random.random() < size / every:
        first = random.integers(MARGIN, size - MARGIN - longest)
        inside[first : first + random.integers(shortest, longest)] = True
    return inside
