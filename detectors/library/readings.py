"""Each tag's readings, from a pandas or polars table."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadywatch.detectors.aliases import Aliases, heard, joined, unit_of
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.library.arrays import timeline
from steadywatch.detectors.library.terms import Duration, TimeKind, read_values

_QUALITY = re.compile(r"quality([ _]?code)?|status[ _]?code|valid(ity)?|questionable|invalid", re.IGNORECASE)


class TableReadings(NamedTuple):
    """`units` has each tag's engineering unit, or "". `last` is the time of the table's latest row."""

    readings: dict[str, tuple[Times, Values]]
    units: dict[str, str]
    last: int | None
    clock: TimeKind
    library: str
    left_out: list[str]

    def join(self, aliases: Aliases) -> None:
        for tag, names in aliases.among(self.readings).items():
            records = [self.readings.pop(name) for name in names]
            self.units[tag] = unit_of(tag, {name: self.units.pop(name) for name in names})
            self.readings[tag] = joined(records, heard(records))


def read_table(
    table: Any, time: str | None = None, every: Duration | None = None, *, less_units: bool
) -> TableReadings:
    library = type(table).__module__.partition(".")[0]
    if library not in ("pandas", "polars") or not hasattr(table, "columns"):
        raise TypeError(f"label_table takes a pandas or polars DataFrame, not {type(table).__name__}")
    table = table.collect() if library == "polars" and hasattr(table, "collect") else table
    columns = {str(name): table[name] for name in table.columns}
    if len(columns) < len(table.columns):
        raise ValueError("two columns have the same name: rename one")
    stamps, clock = timeline(len(table), _pop_times(table, columns, time, every), every)
    written = columns.pop("unit") if {"tag", "value", "unit"} <= columns.keys() else None
    signals = dict(sorted(_signals(columns, np.argsort(stamps, kind="stable"))))
    if not signals and len(table):
        raise ValueError(f"the table has no numeric column among {list(columns)}")
    named, readings, units = _less_units(signals) if less_units else {}, {}, {}
    for name, (rows, values) in signals.items():
        tag, unit = named.get(name) or (name, "" if written is None else _first_text(written, rows[:100]))
        readings[tag], units[tag] = (stamps[rows], values), unit
    return TableReadings(readings, units, int(stamps.max()) if len(stamps) else None, clock, library, list(columns))


def _first_text(column: Any, rows: NDArray[np.intp]) -> str:
    return next((it for it in getattr(column, "iloc", column)[rows] if isinstance(it, str)), "")


def _less_units(names: Collection[str]) -> dict[str, tuple[str, str]]:
    """The tag and the unit of each name like "FT101 [kg/h]", as settings know a file's columns by their tags."""
    found = {name: (parts[1], parts[2]) for name in names if (parts := re.fullmatch(r"(.+?) +\[([^]]+)]", name))}
    uses = Counter([*names, *(tag for tag, _ in found.values())])
    return {name: parts for name, parts in found.items() if uses[parts[0]] == 1}


def _pop_times(table: Any, columns: dict[str, Any], name: str | None, every: Duration | None) -> Any:
    index = getattr(table, "index", None)
    if name is not None:
        if name not in columns and name != getattr(index, "name", None):
            raise ValueError(f"there is no column {name!r}; the columns are {list(columns)}")
        return columns.pop(name, index)
    if index is not None and _holds_times(index):
        return index
    found = [name for name, column in columns.items() if _holds_times(column)]
    found = found or [name for name in columns if name.lower() in ("time", "timestamp")]
    if len(found) == 1:
        return columns.pop(found[0])
    if found or every is None:
        raise ValueError(f"name the column of times with time=, one of {found or list(columns)}, or pass every='1min'")
    return None


def _holds_times(column: Any) -> bool:
    dtype = column.dtype
    return bool(dtype.kind in "Mm") if hasattr(dtype, "kind") else str(dtype).startswith(("Date", "Duration"))


def _holds_numbers(column: Any) -> bool:
    dtype = column.dtype
    return bool(dtype.kind in "iufb" if hasattr(dtype, "kind") else dtype.is_numeric() or str(dtype) == "Boolean")


def _names(column: Any) -> pl.Series:
    is_polars = isinstance(column, pl.Series)
    if (missing := np.asarray(column.is_null() if is_polars else column.isna())).any():
        raise ValueError(f"row {missing.argmax()} has no tag: leave it out")
    return column.cast(pl.String) if is_polars else pl.Series(list(map(str, column.to_list())), dtype=pl.String)


def _signals(columns: dict[str, Any], order: NDArray[np.intp]) -> Iterator[tuple[str, tuple[NDArray[np.intp], Values]]]:
    """Each tag's rows in time order, and its values. The columns that are used are taken out of `columns`."""
    if {"tag", "value"} <= columns.keys():
        for name in filter(_QUALITY.fullmatch, columns):
            marks = set(np.asarray(columns[name]).astype(str))
            if len(marks) > 1 or any(mark.lower().startswith(("bad", "uncertain")) for mark in marks):
                cure = "keep only the good rows and drop that column, or have steadywatch.read read the file"
                raise ValueError(f"the column {name!r} may mark some readings as bad: {cure}")
        names, values = _names(columns.pop("tag")), read_values(columns.pop("value"))
        for (name,), group in pl.DataFrame({"tag": names[order], "row": order}).group_by("tag"):
            rows = group["row"].to_numpy()
            yield name, (rows, values[rows])
        return
    for name in [name for name, column in columns.items() if _holds_numbers(column)]:
        values = read_values(columns.pop(name))
        rows = order[~np.isnan(values[order])]  # an empty cell is no reading
        yield name, (rows, values[rows])
