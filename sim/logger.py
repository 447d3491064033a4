"""A block of the plant's minutes as a data logger samples it: readings with noise, faults and true states."""

from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import MINUTE
from steadywatch.sim.plant import Instrument
from steadywatch.sim.process import BLOCK, ProcessPath
from steadywatch.sim.sensors import GAP_EVERY, MARGIN, Faults, Mishaps, correlate, draw_mishaps, measure, stretch
from steadywatch.sim.truth import WARM_UP, Signal, overlay, true_states

_GAPS, _NOISE, _FAULTS = range(3)
_PADDED = np.arange(BLOCK + 2 * MARGIN)


class Logger:
    """Samples block `number`. Each draw is seeded by its place, so that a run can resume at any block."""

    def __init__(self, number: int, period: int, seed: int, faults: Faults) -> None:
        self._number, self._period, self._seed, self._faults = number, period, seed, faults
        first, following = (-(-at * BLOCK * MINUTE // period) for at in (number, number + 1))
        self._rows = np.arange(first, following, dtype=np.int64)
        self._elapsed = self._rows * period
        self._places = self._place(self._elapsed)
        # A sample between two minutes already shows something of the later one.
        self._minutes = np.ceil(self._places).astype(np.int64)

    def log(self, tags: Mapping[str, Instrument], tracks: Mapping[str, ProcessPath], start: int) -> dict[str, Signal]:
        missing = np.pad(stretch(BLOCK, GAP_EVERY, 30, 90, self._random(_GAPS, 0, self._number)), MARGIN)
        missing &= self._faults.gaps
        signals = {}
        for index, (name, tag) in enumerate(tags.items()):
            track, window = tracks[name], tag.window // MINUTE
            frozen = np.pad(self._mishaps(tag, index, self._number).frozen, MARGIN) & self._faults.freezes
            mishaps = self._sampled_mishaps(tag, index)._replace(frozen=frozen[self._minutes])
            noise = self._noise(tag, index, self._elapsed // tag.held if tag.held else self._rows)
            values, outliers = measure(tag, self._sample(tag, track.shown, tag.held), noise, mishaps, self._faults)
            judged = np.where(frozen | missing, np.nan, _cycle_mean(track.judged, tag))
            warming_up = self._elapsed < WARM_UP * (tag.window + (tag.cycle or 0))
            states = true_states(judged, window, tag.tolerance)
            live, label = (overlay(codes[self._minutes], outliers, warming_up) for codes in states)
            signal = Signal(start + self._elapsed, values, self._sample(tag, track.clean), live, label)
            signals[name] = signal.select(~missing[self._minutes])
        return signals

    def _place(self, elapsed: Times) -> Values:
        return (elapsed - (self._number * BLOCK - MARGIN) * MINUTE) / MINUTE

    def _sample(self, tag: Instrument, course: Values, held: int | None = None) -> Values:
        places = self._place(self._elapsed // held * held) if held else self._places
        if not tag.pulsed:
            return np.interp(places, _PADDED, course)
        total, minutes = np.nancumsum(course) - course, self._period / MINUTE
        return (np.interp(places + minutes, _PADDED, total) - np.interp(places, _PADDED, total)) / minutes

    def _noise(self, tag: Instrument, index: int, rows: Times) -> Values:
        first, last = rows[0] // BLOCK, rows[-1] // BLOCK
        white = [self._random(_NOISE, index, at).standard_normal(BLOCK) for at in range(first, last + 2)]
        noise = correlate(np.concatenate(white)[BLOCK - MARGIN :], tag.correlation)
        return np.asarray(noise[MARGIN + rows - first * BLOCK])

    def _sampled_mishaps(self, tag: Instrument, index: int) -> Mishaps:
        first, last = self._rows[0] // BLOCK, self._rows[-1] // BLOCK
        drawn = zip(*(self._mishaps(tag, index, at) for at in range(first, last + 1)), strict=True)
        return Mishaps(*(np.concatenate(parts)[self._rows - first * BLOCK] for parts in drawn))

    def _mishaps(self, tag: Instrument, index: int, block: int) -> Mishaps:
        return draw_mishaps(tag, BLOCK, self._random(_FAULTS, index, block))

    def _random(self, purpose: int, tag: int, block: int) -> np.random.Generator:
        return np.random.default_rng([purpose, tag, block, self._seed])


def _cycle_mean(values: Values, tag: Instrument) -> Values:
    minutes = (tag.cycle or MINUTE) // MINUTE
    return np.convolve(np.pad(values, (minutes - 1, 0), mode="edge"), np.full(minutes, 1 / minutes), "valid")
