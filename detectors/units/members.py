"""What a unit remembers of one tag until its other tags have caught up."""

import math
from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import NO_PERIOD, Rows, Times, Values
from steadywatch.detectors.events import DUPLICATE_TIME, STEADY
from steadywatch.detectors.units.means import RunningMean

NEVER, FOREVER = -(2**62), 2**62

Flags = NDArray[np.bool_]
Span = list[int]  # start and end, both included


@dataclass(slots=True)
class Spans:
    """The stretches in which one condition for a unit period holds. All is known up to `decided`.

    The last span may still grow while `key`, which names it, is not NO_PERIOD.
    """

    spans: list[Span] = field(default_factory=list)
    key: int = NO_PERIOD
    decided: int = NEVER

    def extend(self, key: int, start: int, end: int) -> None:
        """From `start` to `end` the condition holds in the span named `key`, or (NO_PERIOD) fails."""
        if key != NO_PERIOD:
            if key == self.key:
                self.spans[-1][1] = end
            else:
                self.spans.append([start, end])
        self.key, self.decided = key, end

    def closed(self) -> list[Span]:
        return self.spans if self.key == NO_PERIOD else self.spans[:-1]

    def so_far(self) -> list[Span]:
        return self.spans if self.key == NO_PERIOD else [*self.spans[:-1], [self.spans[-1][0], FOREVER]]

    def drop(self, after: int, until: int) -> None:
        closed = self.closed()
        self.spans[: len(closed)] = [span for span in closed if span[0] <= after or span[1] > until]

    def rewind(self, time: int, key: int) -> None:
        """Forget all from `time` on, when the period that began at `key` was open."""
        while self.spans and self.spans[-1][0] >= time:
            self.spans.pop()
        self.key = key if self.spans and self.spans[-1][0] >= key else NO_PERIOD
        if self.spans:
            self.spans[-1][1] = min(self.spans[-1][1], time - 1)
        self.decided = min(self.decided, time - 1)


@dataclass(slots=True)
class Backlog:
    """Rows that count towards a mean, should a unit period turn out to cover them."""

    times: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    held: "array[int]" = field(default_factory=lambda: array("b"))

    def append(self, time: int, value: float, held: bool) -> None:
        self.times.append(time)
        self.values.append(value)
        self.held.append(held)

    def extend(self, times: Times, values: Values, held: Flags) -> None:
        self.times.frombytes(times.tobytes())
        self.values.frombytes(values.tobytes())
        self.held.frombytes(held.tobytes())

    def drop(self, after: int, until: int) -> None:
        rows = slice(bisect_right(self.times, after), bisect_right(self.times, until))
        del self.times[rows], self.values[rows], self.held[rows]

    def pour(self, start: int, end: int, mean: RunningMean) -> None:
        rows = slice(bisect_left(self.times, start), bisect_right(self.times, end))
        times, values = np.frombuffer(self.times[rows], np.int64), np.frombuffer(self.values[rows])
        held = np.frombuffer(self.held[rows], np.int8)
        if mean.step:
            good = ~np.isnan(values)
            times, values, held = times[good], values[good], held[good]
        if len(times):
            mean.add(times, values, len(times) - int(np.count_nonzero(held)))


@dataclass(slots=True)
class Member:
    """A tag in a unit: `required`, `optional`, or neither when it only says whether the unit runs.

    A required tag is followed by its final labels. The other roles go by live labels, so that the unit never waits
    for the last labels of a tag that has died. `step` spaces the repeats of a tag that is sent on change, else is 0.
    """

    required: bool
    optional: bool
    joined: int
    step: int
    left: int = FOREVER
    window: int = 0
    silence: int = 0
    latest: int = NEVER
    settled: int = NEVER
    heard: int = NEVER  # up to here, no live reading is still to come
    sure: int = FOREVER  # later rows were settled by passing time alone, and a late reading may yet change them
    good_time: int = NEVER
    good_value: float = math.nan
    warming: bool = False  # at `good_time`, the tag's window was not yet full
    periods: Spans = field(default_factory=Spans)
    running: Spans | None = None
    backlog: Backlog = field(default_factory=Backlog)
    mean: RunningMean | None = None

    def conditions(self) -> list[Spans]:
        return ([self.periods] if self.required else []) + ([self.running] if self.running else [])

    def settle(self, rows: list[Any]) -> None:
        """Take a few final rows, as tuples."""
        for time, value, period, label, reason, held in rows:
            if reason == DUPLICATE_TIME:
                continue
            if time <= self.settled:
                self._rewind(time, period)
            self.settled = time
            if period == NO_PERIOD:
                self.periods.extend(NO_PERIOD, time, time)
            elif label == STEADY:
                self.periods.extend(period, time, time)
                self.backlog.append(time, value, held)

    def settle_block(self, rows: Rows) -> None:
        """The same as `settle`, for many."""
        times, periods = rows["time"], rows["period"]
        if not len(rows):
            return
        if times[0] <= self.settled and rows["reason"][0] != DUPLICATE_TIME:
            self._rewind(int(times[0]), int(periods[0]))
        self.settled = int(times[-1])
        outside = (periods == NO_PERIOD) & (rows["reason"] != DUPLICATE_TIME)
        steady = (rows["label"] == STEADY) & (periods != NO_PERIOD)
        self.backlog.extend(times[steady], rows["value"][steady], rows["held"][steady])
        times, periods = times[steady | outside], periods[steady | outside]
        for first, last in runs(periods[1:] != periods[:-1]) if len(times) else ():
            self.periods.extend(int(periods[first]), int(times[first]), int(times[last]))

    def hear(self, time: int, value: float, running: bool, warming: bool, window: int) -> None:
        """Take a good live reading, or the NaN that ends the hold of a tag that is sent on change."""
        if self.step:
            self.hold(time - 1)
        if self.optional:
            self.backlog.append(time, value, False)
        if self.running:
            self._run(running, self._broken(time - self.good_time, self.warming, warming, window), time, time)
        self.good_time, self.good_value, self.warming = time, value, warming

    def hear_block(self, times: Times, values: Values, running: Flags, warming: Flags, windows: Times) -> None:
        """The same as `hear`, for one or more."""
        if self.step:
            self.hold(int(times[0]) - 1)
        if self.optional:
            self.backlog.extend(*self._with_repeats(times, values))
        if self.running:
            pauses = np.diff(times, prepend=self.good_time)
            broken = self._broken(pauses, np.append(self.warming, warming[:-1]), warming, windows)
            for first, last in runs(np.diff(running) | broken[1:]):
                if self.step:
                    self._hold_running(int(times[first]) - 1)
                self._run(running[first], broken[first], int(times[first]), int(times[last]))
                self.good_time = int(times[last])
        self.good_time, self.good_value, self.warming = int(times[-1]), float(values[-1]), bool(warming[-1])

    def hold(self, until: int) -> None:
        """A tag that is sent on change has kept its last good value up to `until`, or to its longest silence."""
        if self.good_time == NEVER:
            return
        self._hold_running(until)
        if self.optional:
            self.backlog.drop(until, FOREVER)
            done = max(self.good_time, self.backlog.times[-1] if self.backlog.times else NEVER)
            start = done + self.step - (done - self.good_time) % self.step
            times = np.arange(start, min(until, self.good_time + self.silence) + 1, self.step, dtype=np.int64)
            self.backlog.extend(times, np.full(len(times), self.good_value), np.ones(len(times), np.bool_))

    def close(self, until: int) -> None:
        """No more rows will come. Other tags' readings reach to `until`."""
        if self.step:
            self.hold(until)
        for condition in self.conditions():
            condition.key, condition.decided = NO_PERIOD, FOREVER
        self.heard = self.sure = FOREVER

    def drop(self, after: int, until: int) -> None:
        self.backlog.drop(after, until)
        for condition in self.conditions():
            condition.drop(after, until)

    def _broken(self, pause: Any, was_warming: Any, warming: Any, window: Any) -> Any:
        """Whether a gap lies before a good reading, or before each of an array of them.

        The detector shows one by warming up again; while it does so anyway, half a window counts as one.
        """
        if self.step:
            return pause > self.silence
        return (warming > was_warming) | (warming & (window > 0) & (pause > window // 2))

    def _run(self, running: bool, broken: bool, start: int, end: int) -> None:
        assert self.running
        unbroken = self.running.key != NO_PERIOD and not broken
        self.running.extend((self.running.key if unbroken else start) if running else NO_PERIOD, start, end)

    def _hold_running(self, until: int) -> None:
        if self.running and self.running.decided != FOREVER:
            end = min(until, self.good_time + self.silence)
            self.running.extend(self.running.key, end, end)

    def _with_repeats(self, times: Times, values: Values) -> tuple[Times, Values, Flags]:
        if not self.step:
            return times, values, np.zeros(len(times), np.bool_)
        counts = np.append(np.minimum(np.diff(times) - 1, self.silence) // self.step + 1, 1)
        repeat = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(times, counts) + repeat * self.step, np.repeat(values, counts), repeat > 0

    def _rewind(self, time: int, period: int) -> None:
        """A reading came from before a time that had been passed, so the detector says some rows again."""
        self.periods.rewind(time, period)
        self.backlog.drop(time - 1, FOREVER)


def runs(breaks: Flags) -> list[tuple[int, int]]:
    """The first and last index of each run; `breaks[i]` says that a new one starts at i + 1."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [(first, after - 1) for first, after in pairwise(edges)]
