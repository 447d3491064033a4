"""A table's columns, and what their first cells show."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import ADDRESS, Kind, kind_of, kinds_of
from steadywatch.agent.files.exports.inputs import NoTableError
from steadywatch.agent.files.exports.numbers import read_numbers
from steadywatch.detectors.blocks import Values

_INFLUXDBS_OWN = ("", "table", "_time", "_value", "_start", "_stop")


@dataclass(eq=False)
class ExportColumn:
    index: int
    name: str
    unit: str
    cells: list[str]  # of the first rows
    series: pl.Series  # of the first batch
    declared: bool = False  # the format says that it tells series apart

    def __post_init__(self) -> None:
        self.label, self.key = self.name or f"column {self.index + 1}", words.key(self.name)
        self.may_count = self.name.endswith("#")  # a `Month #` may run from the start, and not by the calendar
        self.filled = [cell for cell in self.cells if cell]
        self.varies = any(cell != self.filled[0] for cell in self.filled)

    def identity(self, columns: list["ExportColumn"]) -> str:
        """The same in another table, and different for two columns of one name."""
        return f"{self.label} {sum(it.label == self.label for it in columns[: self.index])}"

    @cached_property
    def kind(self) -> Kind:
        """Error text says nothing about what a column holds."""
        some = self.filled[:: 1 + len(self.filled) // 100]
        counts = Counter(kinds_of(some))
        if counts[Kind.TEXT]:
            texts = Counter(cell for cell in some if kind_of(cell) is Kind.TEXT)
            counts[Kind.TEXT] = sum(count for text, count in texts.items() if not words.BAD_TEXT.match(text))
        if counts[Kind.STAMP]:
            counts[Kind.STAMP] += counts.pop(Kind.DATE, 0)  # midnight is often written without its time
        return counts.most_common(1)[0][0] if +counts else Kind.EMPTY

    @cached_property
    def numbers(self) -> Values:
        values = read_numbers(pl.Series(self.filled, dtype=pl.String)).values
        return values[np.isfinite(values)]

    @property
    def runs_one_way(self) -> bool:
        steps = np.sign(np.diff(self.numbers))
        return bool(abs(steps.sum()) >= 0.8 * np.abs(steps).sum() and (self.varies or len(self.cells) < 2))

    @property
    def names_source(self) -> bool:
        """By its name. Whole numbers under `Sensor` or `Signal` are readings, and under `Sensor ID` they aren't."""
        if self.declared or self.kind is not Kind.NUMBER:
            return self.declared or self.key in words.TAG | words.SOURCE
        if not all(re.fullmatch(r"\d+[^.,]*", cell) for cell in self.filled[:50]):
            return False
        sure = self.key.startswith(("tag", "var")) or self.key.endswith("id") or self.key == "name"
        sure |= self.key in words.SOURCE and not self.filled[0].isdigit()
        constant_id = words.words(self.name)[-1:] == ("id",) and not self.varies
        return constant_id or (sure and self.key in words.TAG | words.SOURCE)

    @property
    def counts_rows(self) -> bool:
        named = self.key in words.COUNTER or self.name == "#" or (self.index == 0 and not self.name)
        named |= self.key == "tag" and len(self.numbers) > 9 and bool(np.all(np.diff(self.numbers) > 0))  # German: day
        return named and len(self.numbers) > 1 and bool(np.mean(np.abs(np.diff(self.numbers)) == 1) > 0.9)


def find_labels(columns: list[ExportColumn], groups: list[str] | None) -> None:
    """Mark what only the other columns show to be names: InfluxDB's tags, and addresses that look like dates."""
    names = {it.name for it in columns}
    for column in columns if names & {"_field", "_measurement"} else ():
        grouped = groups[column.index] == "true" if groups else "_value" in names
        column.declared = (grouped or column.kind is Kind.TEXT) and column.name not in _INFLUXDBS_OWN
    counts = [it for it in columns if it.kind is Kind.NUMBER and (words.names_time(it.name) or not it.index)]
    dated = [it for it in columns if it.kind in (Kind.DATE, Kind.STAMP)]
    for column in columns:
        following = [it.kind for it in columns[column.index + 1 : column.index + 2]]
        is_date = words.names_time(column.name) or Kind.CLOCK in following
        if not is_date and 2 * sum(bool(ADDRESS.fullmatch(it)) for it in column.filled[:50]) > len(column.filled[:50]):
            times = " ".join(it.filled[0] for it in counts + dated if it is not column)
            ends = {re.sub(r".*\D", "", it) for it in column.filled}
            is_year = len(ends) == 1 and re.search(rf"(20|[/.]){min(ends)}\b", times)
            column.kind = Kind.TEXT if column.key in words.TAG or (times and not is_year) else column.kind


def named(columns: list[ExportColumn], wanted: str, option: str) -> ExportColumn:
    """The column that a user means."""
    exact = [it for it in columns if it.name == wanted]
    loose = [it for it in columns if wanted.strip().casefold() in (it.name.casefold(), words.stem(it.name).casefold())]
    for column in exact + loose + [it for it in columns if wanted in (str(it.index + 1), it.label)]:
        return column
    labels = ", ".join(column.label for column in columns[:30])
    raise NoTableError(f"it has no column {wanted!r}: give {option} a number or one of {labels}")
