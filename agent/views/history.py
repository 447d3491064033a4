"""A tag's last week of readings, packed small. Readings share a point, which keeps their extremes and worst labels."""

import struct
from array import array
from bisect import bisect_left
from functools import cache
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Block, Rows, Times
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.events import CHECK_NAMES, GAP, LABELS, Final, Label, Sample

WINDOWS_IN_DETAIL = 4
LONGEST_DETAIL = DAY
WEEK = 7 * DAY
VERDICTS = ("live", *CHECK_NAMES)

# A higher bit outranks a lower one, so that a shared point is steady only if all its readings are.
_BIT: dict[Label, int] = {"steady": 1, "unknown": 2, "transient": 4, "outlier": 8}
_BITS = np.array([_BIT[label] for label in LABELS], np.uint32)
_WORST: tuple[Label | None, ...] = (None, *(label for label, bit in _BIT.items() for _ in range(bit)))
_PARTLY_FINAL = 16  # beside the bits of a point's final labels
_FINAL = (*_WORST, *[None] * _PARTLY_FINAL)
_AFTER_GAP = 1 << 31  # above four bits for each verdict
_PACK = struct.Struct("<dddddI")
_FIGURES = ("low", "high", "level", "tolerance", "judged")
_RECORD = np.dtype([*((name, "<f8") for name in _FIGURES), ("marks", "<u4")])
_LABELS_OF = attrgetter("reason", *VERDICTS)
_POINT_SIZE = 8 + _PACK.size + 1


class HistoryPoint(NamedTuple):
    """The readings up to `time`, since the point before. `label` is None until it is final."""

    time: int
    low: float
    high: float
    level: float
    tolerance: float
    judged: float
    gap: bool
    label: Label | None
    verdicts: tuple[Label | None, ...]  # as in VERDICTS


@cache
def _marks(fields: tuple[Label, ...]) -> int:
    reason, *verdicts = fields
    marks = sum(_BIT[label] << 4 * place for place, label in enumerate(verdicts))
    return marks | _AFTER_GAP if str(reason) == "gap" else marks


@cache
def _verdicts(marks: int) -> tuple[Label | None, ...]:
    return tuple(_WORST[marks >> 4 * place & 15] for place in range(len(VERDICTS)))


def _detail(window: int, capacity: int) -> int:
    """The time that one of the newer points stands for."""
    return min(WINDOWS_IN_DETAIL * window, LONGEST_DETAIL) // (capacity // 3)


class Packed(NamedTuple):
    """A copy of a trend: quick to take, and safe to read while the trend goes on."""

    times: Times
    records: Rows
    labels: NDArray[np.uint8]

    def part(self, first: int, end: int | None = None) -> "Packed":
        return Packed(self.times[first:end], self.records[first:end], self.labels[first:end])

    def merged(self, length: int) -> "Packed":
        """One point for each `length` of time. Merging hides no spike."""
        lasts = np.flatnonzero(np.diff(self.times // length, append=self.times[-1] // length + 1))
        firsts = np.append(0, lasts[:-1] + 1)
        records = self.records[lasts]
        for name, join in (("low", np.fmin), ("high", np.fmax), ("marks", np.bitwise_or)):
            records[name] = join.reduceat(self.records[name], firsts)
        labels = np.bitwise_or.reduceat(self.labels, firsts) * (self.labels[lasts] > 0)
        return Packed(self.times[lasts], records, labels)

    def points(self, most: int, lasting: int | None = None) -> list[HistoryPoint]:
        """At most `most` points over all the trend, or over the time `lasting` up to its end."""
        shown = self
        if lasting is not None and len(self.times):
            # The point before shows where the line comes from.
            shown = self.part(max(0, int(np.searchsorted(self.times, self.times[-1] - lasting, "right")) - 1))
        if len(shown.times) > most:
            length = int(shown.times[-1] - shown.times[0]) // (most - 1) + 1 if most > 1 else 1 << 62
            shown = shown.merged(length)
        return [
            HistoryPoint._make((time, *figures, bool(marks & _AFTER_GAP), _FINAL[label], _verdicts(marks)))
            for time, (*figures, marks), label in zip(*(column.tolist() for column in shown), strict=True)
        ]

    def dump(self) -> bytes:
        return self.times.astype("<i8").tobytes() + self.records.tobytes() + self.labels.tobytes()

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        count, rest = divmod(len(dumped), _POINT_SIZE)
        if rest:
            raise ValueError("the trend is cut short")
        records = np.frombuffer(dumped, _RECORD, count, 8 * count)
        return cls(np.frombuffer(dumped, "<i8", count), records, np.frombuffer(dumped[len(dumped) - count :], np.uint8))


class RecentTrend:
    """Up to `capacity` points of 53 bytes. The newer ones hold four windows in detail, and the older ones a week."""

    __slots__ = ("_closes", "_first", "_labels", "_records", "_times")

    def __init__(self, saved: Packed | None = None) -> None:
        self._times, self._records, self._labels = array("q"), bytearray(), bytearray()
        self._closes = self._first = -(1 << 62)
        if saved:
            self._replace(slice(0, 0), saved)

    def add(self, sample: Sample, capacity: int) -> None:
        """A reading that is older than the last point fills a gap."""
        times, time = self._times, sample.time
        marks = _marks(_LABELS_OF(sample))
        low = high = sample.value
        if times and times[-1] <= time <= self._closes:
            lowest, highest, *_, marked = _PACK.unpack_from(self._records, -_PACK.size)
            low = lowest if low != low or lowest < low else low
            high = highest if high != high or highest > high else high
            self._records[-_PACK.size :] = _PACK.pack(
                low, high, sample.level, sample.tolerance, sample.judged, marks | marked
            )
            times[-1] = time
            return
        if len(times) >= capacity:
            self._compact(capacity)
        place = len(times)
        if not times or time < times[-1]:
            place = bisect_left(times, time)
            self._first = min(self._first, time) if times else time
        if place == len(times):
            self._closes = time + _detail(sample.window, capacity)
        times.insert(place, time)
        self._labels.insert(place, 0)
        at = place * _PACK.size
        self._records[at:at] = _PACK.pack(low, high, sample.level, sample.tolerance, sample.judged, marks)

    def extend(self, block: Block, capacity: int) -> None:
        """As `add` and `settle` would, for many readings that follow the last point."""
        samples, finals = block.samples, block.finals
        records = np.zeros(len(samples), _RECORD)
        for name in _FIGURES:
            records[name] = samples["value" if name in ("low", "high") else name]
        bits = (_BITS[samples[name]] << 4 * place for place, name in enumerate(VERDICTS))
        records["marks"] = sum(bits, (samples["reason"] == GAP) * np.uint32(_AFTER_GAP))
        length = _detail(int(samples["window"][-1]), capacity) + 1
        new = Packed(samples["time"], records, np.zeros(len(samples), np.uint8)).merged(length)
        self._replace(slice(len(self._times), None), new)
        self._closes = self._times[-1]
        times, labels = np.array(self._times), np.frombuffer(self._labels, np.uint8).copy()
        finals = finals[finals["time"] >= self._first]
        places = np.searchsorted(times, finals["time"])
        np.bitwise_or.at(labels, places, _BITS[finals["label"]].astype(np.uint8))
        labels[places] %= _PARTLY_FINAL
        labels[places[-1:][finals["time"][-1:] < times[places[-1:]]]] |= _PARTLY_FINAL
        self._labels[:] = labels.tobytes()
        if len(self._times) > capacity:
            self._compact(capacity)

    def settle(self, final: Final) -> None:
        place = bisect_left(self._times, final.time)
        if final.time >= self._first and place < len(self._labels):
            rest = _PARTLY_FINAL * (final.time < self._times[place])
            self._labels[place] = self._labels[place] & ~_PARTLY_FINAL | _BIT[final.label] | rest

    def forget_from(self, time: int) -> None:
        place = bisect_left(self._times, time)
        del self._times[place:], self._labels[place:], self._records[place * _PACK.size :]
        self._closes = time - 1

    def packed(self) -> Packed:
        records = np.frombuffer(bytes(self._records), _RECORD)
        return Packed(np.array(self._times), records, np.frombuffer(bytes(self._labels), np.uint8))

    def _compact(self, capacity: int) -> None:
        """The newest third stays as it is. The rest is merged, and cut to the half that a week takes."""
        older = len(self._times) - capacity // 3
        coarse = self.packed().part(0, older).merged(WEEK // (capacity // 2 - 1))
        if len(coarse.times) > capacity // 2:
            self._first = int(coarse.times[-(capacity // 2) - 1]) + 1
        self._replace(slice(0, older), coarse.part(-(capacity // 2)))

    def _replace(self, part: slice, points: Packed) -> None:
        first, end, _ = part.indices(len(self._times))
        self._times[first:end] = array("q", points.times.tolist())
        self._records[first * _PACK.size : end * _PACK.size] = points.records.tobytes()
        self._labels[first:end] = points.labels.tobytes()
