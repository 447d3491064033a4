"""Label a pandas or polars table. The results are tables of the same library."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Values, join_rows
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitChange, UnitPeriod
from steadywatch.detectors.library.arrays import timeline
from steadywatch.detectors.library.config import Config, UnitTerms, make_plan
from steadywatch.detectors.library.frames import Frames, OffTimes, pieces
from steadywatch.detectors.library.plots import Panel, figure
from steadywatch.detectors.library.terms import Duration, Terms, TimeKind, read_times, read_values
from steadywatch.detectors.logbook.spells import find_spells
from steadywatch.detectors.plan import matches_any


class TableLabels(NamedTuple):
    """Each table but `unit_states` has the columns that `replay` writes with the option of its name."""

    labels: Any
    periods: Any
    unit_periods: Any
    unit_states: Any
    left_out: list[str]
    operating_points: Any
    changes: Any
    events: Any
    sensors: Any

    def plot(self, *tags: str) -> Any:
        """A plotly figure of the tags with these names or globs, or of all."""
        (times, clock), owners = read_times(self.labels["time"]), np.asarray(self.labels["tag"])
        values, judged = read_values(self.labels["value"]), read_values(self.labels["judged"])
        outliers = np.asarray(self.labels["label"] == "outlier")
        ends = (read_times(self.periods[end])[0].tolist() for end in ("start", "end"))
        periods = list(zip(self.periods["tag"], zip(*ends, self.periods["mean"], strict=True), strict=True))
        panels = []
        for tag in (tag for tag in dict.fromkeys(owners) if not tags or matches_any(tag, tags)):
            rows, own = owners == tag, [period for owner, period in periods if owner == tag]
            panels.append(Panel(tag, times[rows], values[rows], judged[rows], outliers[rows], own))
        if tags and not panels:
            raise ValueError(f"no tag matches {tags[0]!r}; the tags are {list(dict.fromkeys(owners))}")
        return figure(panels, clock)


def label_table(
    table: Any,
    *,
    time: str | None = None,
    every: Duration | None = None,
    config: Config | None = None,
    tags: Mapping[str, Terms] | None = None,
    units: Mapping[str, UnitTerms] | None = None,
    **terms: Any,
) -> TableLabels:
    """Label each numeric column of a table, or each tag of one that has the columns `tag` and `value`.

    time: the column of times. It is found if it is the only one of datetimes, the index, or is named `time`.
    every: the sample period, for a table without times.
    config: a settings file, or its tables. The other arguments win over its [defaults], [tags] and [units].
    tags: terms for single tags, by name or glob. Later ones win, and all win over `terms`.
    units: for each unit its table as in the settings, or only its tags, or `UnitOptions`.
    """
    library = type(table).__module__.partition(".")[0]
    if library not in ("pandas", "polars") or not hasattr(table, "columns"):
        raise TypeError(f"label_table takes a pandas or polars DataFrame, not {type(table).__name__}")
    table = table.collect() if library == "polars" and hasattr(table, "collect") else table
    columns = {str(name): table[name] for name in table.columns}
    if len(columns) < len(table.columns):
        raise ValueError("two columns have the same name: rename one")
    stamps, clock = timeline(len(table), _pop_times(table, columns, time, every), every)
    order = np.argsort(stamps, kind="stable")
    signals = dict(sorted(_signals(columns, order)))
    if not signals and len(table):
        raise ValueError(f"the table has no numeric column among {list(columns)}")
    named = _less_units(signals) if config is not None else {}
    signals = {named.get(name, (name,))[0]: signal for name, signal in signals.items()}
    plan = make_plan(dict.fromkeys(signals, "") | dict(named.values()), config, terms, tags or {}, units or {})
    engine = Engine(plan)
    readings = {tag: (stamps[rows], values) for tag, (rows, values) in signals.items()}
    fed, rest = engine.feed(readings, through=int(stamps.max()) if len(stamps) else None), engine.finish()
    blocks = {tag: (block, rest.blocks[tag]) for tag, block in fed.blocks.items() if len(block.samples)}
    changes = {tag: first.changes + last.changes for tag, (first, last) in blocks.items()}
    parts = [
        piece
        for tag, (first, last) in blocks.items()
        for piece in pieces(tag, changes[tag], [(first.samples, join_rows((first.finals, last.finals)))])
    ]
    events = sorted(fed.units + rest.units, key=lambda event: event.unit)
    states = [event for event in events if isinstance(event, UnitChange)]
    unit_periods = [event for event in events if isinstance(event, UnitPeriod)]
    periods = [period for pair in blocks.values() for block in pair for period in block.periods]
    happened = sorted(fed.frames + rest.frames, key=lambda event: event.unit)
    spells = find_spells([*fed.symptoms, *rest.symptoms], engine.lives(), happened, plan.units_of)
    frames = Frames(plan.options, None)
    labels = frames.labels(parts)
    found = {
        "labels": labels.drop("unit").insert_column(labels.columns.index("reason"), labels["unit"]),
        "periods": frames.periods(periods, OffTimes(plan.units, states)),
        "unit_periods": frames.unit_periods(unit_periods, plan.units.values()),
        "unit_states": frames.unit_states(states),
        "operating_points": frames.operating_points(unit_periods, plan.units, periods),
        "changes": frames.changes(change for each in changes.values() for change in each),
        "events": frames.events(happened),
        "sensors": frames.sensors(spells),
    }
    convert = _for_pandas if library == "pandas" else _for_polars
    return TableLabels(left_out=list(columns), **{name: convert(frame, clock) for name, frame in found.items()})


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


def _signals(columns: dict[str, Any], order: NDArray[np.intp]) -> Iterator[tuple[str, tuple[NDArray[np.intp], Values]]]:
    """Each tag's rows in time order, and its values. The columns that are used are taken out of `columns`."""
    if {"tag", "value"} <= columns.keys():
        names, which = np.unique(np.asarray(columns.pop("tag")).astype(str)[order], return_inverse=True)
        values = read_values(columns.pop("value"))
        groups = np.split(order[np.argsort(which, kind="stable")], np.cumsum(np.bincount(which))[:-1])
        yield from ((str(name), (rows, values[rows])) for name, rows in zip(names, groups, strict=False))
        return
    for name in [name for name, column in columns.items() if _holds_numbers(column)]:
        values = read_values(columns.pop(name))
        rows = order[~np.isnan(values[order])]  # an empty cell is no reading
        yield name, (rows, values[rows])


def _for_polars(frame: pl.DataFrame, clock: TimeKind) -> pl.DataFrame:
    """With times of the kind that was given."""
    times = pl.col(pl.Datetime)
    if clock.kind == "seconds":
        return frame.with_columns(times.cast(pl.Int64) / SECOND)
    if clock.kind != "datetime":
        return frame.with_columns(times.cast(pl.Int64).cast(pl.Duration("us")))
    return frame.with_columns(times.dt.convert_time_zone(str(clock.zone))) if clock.zone else frame


def _for_pandas(frame: pl.DataFrame, clock: TimeKind) -> Any:
    """Column by column, as polars' own conversion needs pyarrow."""
    import pandas as pd

    def column(series: pl.Series) -> Any:
        if isinstance(series.dtype, pl.Enum):
            codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
            return pd.Categorical.from_codes(codes, series.dtype.categories.to_list())
        if series.dtype == pl.Datetime and clock.zone:
            return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(clock.zone)
        return pd.array(series.to_list(), "boolean") if series.dtype == pl.Boolean else series.to_numpy()

    return pd.DataFrame({series.name: column(series) for series in _for_polars(frame, TimeKind(clock.kind))})
