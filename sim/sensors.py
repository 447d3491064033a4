"""What an instrument makes of the true value."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.durations import DAY, MINUTE
from steadywatch.sim.plant import Instrument
from steadywatch.sim.truth import Mask

SIGMAS = 3.0  # an instrument's error is taken as this many standard deviations
NOISE_FLOOR = 0.3  # below this share of the nominal reading, the noise shrinks no further
CUT_OFF = 0.01  # a flow meter shows zero below this share of the nominal flow

SPIKE_EVERY, DROP_OUT_EVERY = 500, 5_000  # samples
FREEZE_EVERY, GAP_EVERY = 25_000, 6_000  # minutes
SPIKE_SIZES = (6.0, 20.0)  # tolerances
SLOT = 10  # samples: one burst a slot at most, so that two never merge into a step
MARGIN = 480  # minutes at a block's ends without a long fault, so that its true states need no other block's faults


@dataclass(frozen=True, slots=True)
class MeterFault:
    """From `after` the start, the meter reads high by the share `bias`, and by `drift` more each day."""

    tag: str
    bias: float = 0.0
    drift: float = 0.0
    after: int = 0

    def gain(self, minutes: Values) -> Values:
        days = (minutes * MINUTE - self.after) / DAY
        return np.where(days < 0, 1.0, np.maximum(1 + self.bias + self.drift * days, 0))


@dataclass(frozen=True, slots=True)
class Faults:
    """Spikes and drop-outs to zero last up to three samples. A freeze takes one tag, and a gap all of them."""

    spikes: bool = True
    drop_outs: bool = True
    freezes: bool = True
    gaps: bool = True
    meters: tuple[MeterFault, ...] = ()


ALL_FAULTS = Faults()
NO_FAULTS = Faults(spikes=False, drop_outs=False, freezes=False, gaps=False)


class Mishaps(NamedTuple):
    """What befalls one instrument. `kicks` are in tolerances."""

    kicks: Values
    is_drop_out: Mask
    frozen: Mask


def draw_mishaps(tag: Instrument, size: int, random: Generator) -> Mishaps:
    """Every fault is drawn even when it is off, so that a switch changes no other."""
    if tag.sound or tag.cycle or tag.held:  # a spike would be lost in the cycle, or be held
        return Mishaps(np.zeros(size), np.zeros(size, dtype=bool), np.zeros(size, dtype=bool))
    kicks = bursts(size, 1 / (1 / SPIKE_EVERY + 1 / DROP_OUT_EVERY), random)
    is_drop_out = np.repeat(random.random(size // SLOT + 1) < SPIKE_EVERY / (SPIKE_EVERY + DROP_OUT_EVERY), SLOT)[:size]
    window = tag.window // MINUTE
    return Mishaps(kicks, is_drop_out, stretch(size, FREEZE_EVERY, 2 * window, 3 * window, random))


def measure(tag: Instrument, clean: Values, noise: Values, mishaps: Mishaps, faults: Faults) -> tuple[Values, Mask]:
    """The readings, and which of them are outliers. `noise` has unit variance."""
    values = clean + noise * tag.error / SIGMAS * np.maximum(clean, NOISE_FLOOR * tag.nominal)
    if tag.cut_off:
        values[values < CUT_OFF * tag.nominal] = 0.0
    kicks, is_drop_out, frozen = mishaps
    spikes = (kicks != 0) & ~is_drop_out & faults.spikes
    drop_outs = (kicks != 0) & is_drop_out & (clean > SPIKE_SIZES[0] * tag.tolerance) & faults.drop_outs
    values = np.select(
        [frozen, spikes, drop_outs], [values[frozen.argmax()], values + kicks * tag.tolerance, 0.0], values
    )
    if tag.wraps:
        values = values.round(tag.decimals) % tag.wraps
    return values.round(tag.decimals), (spikes | drop_outs) & ~frozen


def correlate(white: Values, correlation: float) -> Values:
    """Make white noise autocorrelated (first order), with the same variance."""
    gain = math.sqrt(1 - correlation**2)
    noise: Values = lfilter([gain], [1, -correlation], white, zi=[(1 - gain) * white[0]])[0]
    return noise


def bursts(size: int, every: float, random: Generator) -> Values:
    """Zero but for bursts of one to three samples, in tolerances."""
    kicks = np.zeros(size)
    for slot in np.flatnonzero(random.random(size // SLOT) < SLOT / every):
        first, length = slot * SLOT + random.integers(1, 4), (1, 1, 1, 2, 3)[random.integers(5)]
        kicks[first : first + length] = (-1, 1)[random.integers(2)] * random.uniform(*SPIKE_SIZES)
    return kicks


def stretch(size: int, every: int, shortest: int, longest: int, random: Generator) -> Mask:
    """One run of minutes, or none."""
    inside = np.zeros(size, dtype=bool)
    if random.random() < size / every:
        first = random.integers(MARGIN, size - MARGIN - longest)
        inside[first : first + random.integers(shortest, longest)] = True
    return inside
