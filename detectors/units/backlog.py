"""A tag's readings that count towards a mean, should a unit period turn out to cover them."""

from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.units.spans import FOREVER


class Terms(NamedTuple):
    """Each stands for `merged` rows from its time on, of which `readings` are no held repeats."""

    times: Times
    values: Values
    readings: NDArray[np.integer[Any]]
    merged: NDArray[np.integer[Any]]

    def at(self, index: Any) -> "Terms":
        return Terms(*(column[index] for column in self))

    def repeated(self, step: int, silence: int, start: int, end: int) -> "Terms":
        """From `start` to `end`, with each value again after every `step` for as long as it holds."""
        skipped = np.maximum(-((self.times - start) // step), 0)
        lasts = np.minimum(np.diff(self.times, append=end + 1) - 1, np.int64(silence) * self.merged)
        counts = np.maximum(lasts // step + 1 - skipped, 0)
        repeat = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - skipped, counts)
        times, values, readings, _ = self.at(np.repeat(np.arange(len(counts)), counts))
        return Terms(times + repeat * step, values, readings * (repeat == 0), np.ones_like(times))


@dataclass(slots=True)
class Backlog:
    """The columns of `Terms`, in time order."""

    times: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    readings: "array[int]" = field(default_factory=lambda: array("i"))
    merged: "array[int]" = field(default_factory=lambda: array("i"))

    def add(self, terms: Terms) -> None:
        for column, more in zip(self._columns, terms, strict=True):
            column.frombytes(np.ascontiguousarray(more, column.typecode).view("u1").data)

    def between(self, start: int, end: int, *, and_before: bool = False) -> Terms:
        rows = slice(max(bisect_left(self.times, start) - and_before, 0), bisect_right(self.times, end))
        return Terms(*(np.frombuffer(column[rows], column.typecode) for column in self._columns))

    def drop(self, after: int, until: int, *, but_last: bool = False) -> None:
        rows = slice(bisect_right(self.times, after), max(bisect_right(self.times, until) - but_last, 0))
        for column in self._columns:
            del column[rows]

    def count(self, after: int, until: int) -> int:
        return bisect_right(self.times, until) - bisect_right(self.times, after)

    def thin(self, after: int, until: int, rows: int, edges: Times, *, by_time: bool) -> None:
        """Merge neighbours into about this many rows, but none across an edge: there a unit period may end."""
        (times, values, readings, merged), later = self.between(after + 1, until), self.between(until + 1, FOREVER)
        bins = np.cumsum(merged) // -(-int(merged.sum()) // rows)
        alone = np.isnan(values) | (np.diff(np.searchsorted(edges, times), append=-1) != 0)
        firsts = np.flatnonzero(np.append(True, (np.diff(bins) != 0) | alone[1:] | alone[:-1]))
        weights = np.diff(times, append=times[-1] + 1) if by_time else merged
        sums, weights, readings, merged = (
            np.add.reduceat(column, firsts) for column in (values * weights, weights, readings, merged)
        )
        self.drop(after, FOREVER)
        self.add(Terms(times[firsts], sums / weights, readings, merged))
        self.add(later)

    @property
    def _columns(self) -> "tuple[array[Any], ...]":
        return self.times, self.values, self.readings, self.merged
