"""Local times into UTC, with the repeated autumn hour resolved by the order of the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone, tzinfo
from functools import cache, partial
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.numbers import Flags
from steadywatch.agent.files.exports.stamps import LOCAL, NO_TIME, Stamps, offset_of
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import DAY


@cache
def parse_zone(name: str | None) -> tzinfo | None:
    """A zone's name, or a fixed offset."""
    if name is None:
        return None
    try:
        pl.Series([0], dtype=pl.Datetime("us")).dt.replace_time_zone(name)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, pl.exceptions.PolarsError):
        if (offset := offset_of(name)) is None:
            raise UserError(f"--timezone {name!r} is unknown: give a name such as Europe/Rome, or +01:00") from None
        return timezone(timedelta(microseconds=offset))


def to_utc(stamps: Stamps, zone: tzinfo) -> tuple[Times, Times]:
    """The earlier and the later instant that each time can mean: one array, where none can mean two."""
    local = (stamps.offsets == LOCAL) & (stamps.times != NO_TIME)
    early, late = stamps.times.copy(), stamps.times.copy()
    if (offset := zone.utcoffset(None)) is not None:
        early[local] -= offset // timedelta(microseconds=1)
        return early, early
    clock = pl.Series(stamps.times[local]).cast(pl.Datetime("us"))
    in_zone = partial(clock.dt.replace_time_zone, str(zone), non_existent="null")
    first, last = (in_zone(ambiguous=way).dt.epoch("us") for way in ("earliest", "latest"))
    for skipped in clock.filter(first.is_null()).head(1):
        cure = "If the logger keeps no summer time, give its offset, such as --timezone +01:00"
        raise UserError(f"the time {skipped:%FT%T} doesn't exist in {zone}, where the clocks went forward. {cure}")
    early[local], late[local] = first.to_numpy(), last.to_numpy()
    return early, early if first.equals(last) else late


@dataclass
class Clocks:
    """Whether the tables' times have a zone, and the offsets from UTC that they write."""

    tables: dict[bool, str] = field(default_factory=dict)  # one with a zone, and one without
    changes: list[tuple[int, int]] = field(default_factory=list)
    stated: dict[int, str] = field(default_factory=dict)  # offsets in headers that were not applied, and a table each

    def saw(self, stamps: Stamps, table: str, *, converted: bool) -> None:
        readable = stamps.times != NO_TIME
        written = readable & (stamps.offsets != LOCAL)
        zoned = written | converted
        self.tables = {has: table for has in (True, False) if (readable & (zoned == has)).any()} | self.tables
        order = np.flatnonzero(written)[np.argsort(stamps.times[written], kind="stable")]
        firsts = order[np.diff(stamps.offsets[order], prepend=LOCAL) != 0][:1000]
        self.changes += zip(stamps.times[firsts].tolist(), stamps.offsets[firsts].tolist(), strict=True)

    def add(self, other: "Clocks") -> None:
        self.tables, self.changes = other.tables | self.tables, self.changes + other.changes
        self.stated |= other.stated
        if len(self.stated) > 1:
            tables = " and ".join([*self.stated.values()][:2])
            raise UserError(f"the headers of {tables} give different offsets from UTC: give --timezone to apply them")
        if len(self.tables) == 2:
            mixed = f"some times have a zone (in {self.tables[True]}) and some have none (in {self.tables[False]})"
            raise UserError(f"{mixed}: give --timezone for those without")

    def offsets(self) -> list[tuple[int, int]]:
        changes = [next(run) for _, run in groupby(sorted(self.changes), key=lambda it: it[1])]
        return changes if any(offset for _, offset in changes) else []


@dataclass
class RepeatedHour:
    """One tag's readings in the hour that the clocks repeat, held until all are there."""

    rows: list[tuple[Times, Times, Values]] = field(default_factory=list)
    direction: int = 0  # negative where the newest row comes first

    def hold(self, early: Times, late: Times, values: Values) -> tuple[Times, Values]:
        """Returns the other readings."""
        self.direction += int(np.count_nonzero(early[1:] > early[:-1]) - np.count_nonzero(early[1:] < early[:-1]))
        if not (twice := early != late).any():
            return early, values
        self.rows.append((early[twice], late[twice], values[twice]))
        return early[~twice], values[~twice]

    def resolved(self, first: int | None) -> Iterator[tuple[Times, Values]]:
        """`first` is the time of the earliest of the other readings."""
        if not self.rows:
            return
        step = -1 if self.direction < 0 else 1
        early, late, values = (np.concatenate(arrays)[::step] for arrays in zip(*self.rows, strict=True))
        months = early.astype("M8[us]").astype("M8[M]")  # the clocks go back once in each, at most
        for rows in (months == month for month in np.unique(months)):
            starts_here = first is not None and 0 < first - early[rows].max() < DAY
            yield np.where(_second_pass(early[rows], starts_here), late[rows], early[rows]), values[rows]


def _second_pass(times: Times, starts_here: bool) -> Flags:
    if ((steps := np.diff(times)) < 0).any():
        return np.arange(len(times)) > steps.argmin()
    again = np.concatenate(([False], steps == 0))  # sorted by local time, or one reading an hour
    return again if again.sum() * 4 >= len(times) else np.full(len(times), starts_here)
