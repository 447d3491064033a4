"""Recorded readings of many tags, sorted by time, in bounded memory."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import IO, NamedTuple, Self

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.times import iso
from steadywatch.detectors.blocks import Times, Values

MOST_TAGS = 100_000
IN_MEMORY = 128 << 20  # bytes of readings; more than this goes to a temporary file
PIECE = 1 << 16  # readings fetched at once, at most
SORTED_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class TagInfo:
    """`count` includes the `bad` readings, and the `repeated` ones, which have the time of the one before."""

    unit: str
    count: int
    bad: int
    first: int
    last: int
    repeated: int = 0
    sample_period: int = 0  # the median step; 0 where there is none


class _Piece(NamedTuple):
    """Readings in time order: where they lie, and what they span."""

    offset: int
    size: int
    first: int
    last: int


Shelf = list[_Piece]


class _Store:
    """Pieces in memory, then in a file without a name, which even a killed process can't leave behind."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[Times, Values]] = {}
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def put(self, times: Times, values: Values) -> Iterator[_Piece]:
        for start in range(0, len(times), PIECE):
            yield self._put(times[start : start + PIECE], values[start : start + PIECE])

    def _put(self, times: Times, values: Values) -> _Piece:
        piece = _Piece(self._end, len(times), int(times[0]), int(times[-1]))
        self._end += times.nbytes + values.nbytes
        if self._end <= IN_MEMORY:
            self._held[piece.offset] = times, values
            return piece
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="steadywatch-")  # noqa: SIM115
            self._file.seek(piece.offset)
            self._file.write(times.tobytes() + values.tobytes())
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"can't keep the readings in the temporary folder ({error.strerror}): "
                "set TMPDIR to a folder with room for 32 bytes a reading"
            ) from error
        return piece

    def get(self, piece: _Piece) -> tuple[Times, Values]:
        if piece.offset in self._held:
            return self._held[piece.offset]
        if self._file is None:
            raise ValueError("the history is closed")
        with self._lock:
            self._file.seek(piece.offset)
            data = self._file.read(16 * piece.size)
        return np.frombuffer(data, np.int64, piece.size), np.frombuffer(data, np.float64, offset=8 * piece.size)

    def between(self, pieces: Iterable[_Piece], start: int, end: int) -> tuple[Times, Values]:
        times, values = [np.empty(0, np.int64)], [np.empty(0, np.float64)]
        for piece in pieces:
            if piece.last >= start and piece.first < end:
                its_times, its_values = self.get(piece)
                low, high = its_times.searchsorted(start), its_times.searchsorted(end)
                times.append(its_times[low:high])
                values.append(its_values[low:high])
        return np.concatenate(times), np.concatenate(values)

    def cut(self, pieces: list[_Piece], start: int, end: int) -> Iterator[_Piece]:
        for piece in pieces:
            whole = start <= piece.first and piece.last < end
            yield from [piece] if whole else self.put(*self.between([piece], start, end))

    def describe(self, unit: str, pieces: list[_Piece]) -> TagInfo:
        bad = repeated = 0
        some_steps = []
        count = sum(piece.size for piece in pieces)
        before = np.empty(0, np.int64)
        at_once = max(1, len(pieces) * PIECE // count)  # many small files give many small pieces
        for start in range(0, len(pieces), at_once):
            times, values = map(np.concatenate, zip(*map(self.get, pieces[start : start + at_once]), strict=True))
            steps = np.diff(np.concatenate((before, times)))
            bad += int(np.count_nonzero(np.isnan(values)))
            repeated += len(steps) - int(np.count_nonzero(steps))
            some = steps[:: 1 + count // 10_000]
            some_steps.append(some[some > 0])
            before = times[-1:]
        steps = np.sort(np.concatenate(some_steps))
        period = int(steps[(len(steps) - 1) // 2]) if len(steps) else 0
        return TagInfo(unit, count, bad, pieces[0].first, pieces[-1].last, repeated, period)

    def close(self) -> None:
        self._held.clear()
        if self._file:
            self._file.close()
            self._file = None


@dataclass
class History:
    """What was read. Use it in a `with`, which frees the temporary file. Threads may read at once.

    The plant's clock is `zone`, as `Europe/Rome` or `+01:00`, or else `offsets`: each offset from UTC that the
    input wrote, after the time from which it holds. Times that aren't `zoned` are on the plant's clock already.
    """

    tags: dict[str, TagInfo]
    zoned: bool
    _store: _Store = field(repr=False)
    _pieces: dict[str, list[_Piece]] = field(repr=False)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # column, why
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    zone: str | None = None
    offsets: list[tuple[int, int]] = field(default_factory=list)

    def read(self, tag: str, start: int | None = None, end: int | None = None) -> tuple[Times, Values]:
        """The readings from `start` up to but not including `end`. A bad reading is NaN."""
        info = self.tags[tag]
        return self._store.between(
            self._pieces[tag], info.first if start is None else start, info.last + 1 if end is None else end
        )

    def pieces(self, tag: str) -> Iterator[tuple[Times, Values]]:
        """All of a tag's readings in time order, a small part at once."""
        return map(self._store.get, self._pieces[tag])

    def join(self, tag: str, names: list[str], readings: tuple[Times, Values], unit: str) -> None:
        """Put one tag with these sorted readings in the place of several."""
        for name in names:
            del self.tags[name], self._pieces[name]
        self._pieces[tag] = list(self._store.put(*readings))
        self.tags[tag] = self._store.describe(unit, self._pieces[tag])

    def cut(self, start: int | None, end: int | None) -> None:
        """Keep only the readings from `start` up to but not including `end`."""
        if start is None and end is None:
            return
        first, last = min(it.first for it in self.tags.values()), max(it.last for it in self.tags.values())
        start, end = first if start is None else start, last + 1 if end is None else end
        kept = {tag: list(self._store.cut(pieces, start, end)) for tag, pieces in self._pieces.items()}
        self.left_out += [(tag, "no readings between --start and --end") for tag, its in kept.items() if not its]
        self._pieces = {tag: its for tag, its in kept.items() if its}
        self.tags = {tag: self._store.describe(self.tags[tag].unit, its) for tag, its in self._pieces.items()}
        if not self.tags:
            span = " to ".join(iso(time, zoned=self.zoned) for time in (first, last))
            raise UserError(f"no reading lies between --start and --end: the readings run from {span}")

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class HistoryBuilder:
    """Takes readings in any order. Those of one tag and time keep the order in which they came."""

    def __init__(self) -> None:
        self._store = _Store()
        self._pieces: dict[str, list[_Piece]] = {}
        self._units: dict[str, str] = {}

    def add(self, tag: str, times: Times, values: Values, unit: str = "") -> None:
        self.assign(tag, self.shelve(np.array(times, np.int64), np.array(values, np.float64)), unit)

    def shelve(self, times: Times, values: Values) -> Shelf:
        """Keep readings whose tag isn't known yet. The arrays aren't copied, and must not change."""
        if np.count_nonzero(np.isinf(values)):
            values = np.where(np.isinf(values), np.nan, values)
        return list(self._store.put(*_in_order(times, values)))

    def peek(self, shelf: Shelf, start: int, end: int) -> tuple[Times, Values]:
        return self._store.between(shelf, start, end)

    def assign(self, tag: str, shelf: Shelf, unit: str = "") -> None:
        if not shelf:
            return
        if tag not in self._pieces and len(self._pieces) == MOST_TAGS:
            raise UserError(f"there are more than {MOST_TAGS:,} tags: choose some with --tag")
        self._units[tag] = self._units.get(tag) or unit
        self._pieces.setdefault(tag, []).extend(shelf)

    def build(self, *, zoned: bool = True, left_out: Iterable[tuple[str, str]] = ()) -> History:
        pieces = {tag: self._merged(its) for tag, its in self._pieces.items()}
        tags = {tag: self._store.describe(self._units[tag], its) for tag, its in pieces.items()}
        return History(tags, zoned, self._store, pieces, list(left_out))

    def close(self) -> None:
        """Give up without building."""
        self._store.close()

    def _merged(self, pieces: list[_Piece]) -> list[_Piece]:
        """Pieces that follow each other in time. Where they overlap, sort a slice of time at once."""
        order = sorted(range(len(pieces)), key=lambda index: pieces[index].first)
        if all((pieces[a].last, a) < (pieces[b].first, b) for a, b in pairwise(order)):
            return [pieces[index] for index in order]
        cuts = [pieces[order[0]].first]
        if sum(piece.size for piece in pieces) > SORTED_AT_ONCE:
            stride = 256
            marks = np.sort(np.concatenate([self._store.get(piece)[0][::stride].copy() for piece in pieces]))
            cuts = np.unique(marks[:: max(1, SORTED_AT_ONCE // stride)]).tolist()
        cuts.append(max(piece.last for piece in pieces) + 1)
        merged: list[_Piece] = []
        for start, end in pairwise(cuts):
            merged.extend(self._store.put(*_in_order(*self._store.between(pieces, start, end))))
        return merged


def _in_order(times: Times, values: Values) -> tuple[Times, Values]:
    if not np.count_nonzero(times[1:] < times[:-1]):
        return times, values
    order = np.argsort(times, kind="stable")
    return times[order], values[order]
