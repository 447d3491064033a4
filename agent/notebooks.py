"""`steadywatch.read` and `steadywatch.suggest`: what the commands do with files, in Python."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History, HistoryBuilder
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.pipeline import read_history
from steadywatch.agent.replay.progress import no_progress
from steadywatch.agent.replay.request import Request
from steadywatch.agent.settings import load_settings
from steadywatch.detectors.library.conversion import as_library
from steadywatch.detectors.library.terms import TimeKind

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]
Library = Literal["polars", "pandas"]
_SET_BY_SETTINGS = ("true_durations", "switches", "subscriptions", "outputs", "aliases")
_OPTIONS = {it.name: it.default for it in fields(ReadOptions) if it.name not in _SET_BY_SETTINGS}


class Suggested(NamedTuple):
    """`config` is for `label_table`, and `text` is the settings file that `steadywatch suggest` writes.

    `reasons` has a row for each setting, and one with no `setting` for each remark on a tag or a unit.
    """

    config: dict[str, dict[str, dict[str, Any]]]
    reasons: Any
    text: str


def read(
    paths: Paths,
    *,
    library: Library = "polars",
    wide: bool = False,
    config: str | PathLike[str] | None = None,
    **options: Any,
) -> Any:
    """Read exports as `replay` does, into a table of `time`, `tag`, `value` and `unit`. A bad reading has no value.

    wide: a column for each tag instead, such as `FT101 [Nm³/h]`.
    config: a settings file, for its aliases, switches and payload mappings.
    options: those of the command, such as `timezone="Europe/Rome"`, `date_order="dmy"` or `tags=["FT*"]`.
    """
    with _history(paths, options, config) as history:
        table = (_wide if wide else _long)(history).with_columns(pl.col("time").cast(pl.Datetime("us")))
    zone = ZoneInfo(history.zone if history.zone and history.zone[0].isalpha() else "UTC") if history.zoned else None
    return as_library(table, library, TimeKind("datetime", zone))


def _long(history: History) -> pl.DataFrame:
    parts = []
    for tag, info in history.tags.items():
        times, values = history.read(tag)
        columns = {"time": times, "tag": tag, "value": values, "unit": info.unit or None}
        parts.append(pl.DataFrame(columns, schema_overrides={"unit": pl.String}, nan_to_null=True))
    return pl.concat(parts)


def _wide(history: History) -> pl.DataFrame:
    """A time that a tag repeats gets a row of its own."""
    records = {f"{tag} [{info.unit}]" if info.unit else tag: history.read(tag) for tag, info in history.tags.items()}
    repeats = {name: np.arange(len(times)) - np.searchsorted(times, times) for name, (times, _) in records.items()}
    keys = pl.concat(pl.DataFrame({"time": records[name][0], "repeat": repeats[name]}) for name in records)
    rows = keys.unique()["time"].sort()
    columns = [rows]
    for name, (times, values) in records.items():
        column = np.full(len(rows), np.nan)
        column[np.searchsorted(rows.to_numpy(), times) + repeats[name]] = values
        columns.append(pl.Series(name, column, nan_to_null=True))
    return pl.DataFrame(columns)


def suggest(source: Any, *, library: Library | None = None, **options: Any) -> Suggested:
    """Settings for exports, with the options of `read`; or for a table, with the `time` and `every` of `label_table`.

    library: that of `reasons`. It is the table's, or else polars.
    """
    from steadywatch.agent.settings.writing import settings_text, toml_value
    from steadywatch.agent.suggesting import suggest_for
    from steadywatch.detectors.library.readings import read_table

    if hasattr(source, "columns"):
        given, builder = read_table(source, less_units=True, **options), HistoryBuilder()
        for tag, (times, values) in given.readings.items():
            builder.add(tag, times, values, given.units[tag])
        with _in_pythons_terms(), builder.build() as history:
            if not history.tags:
                raise ValueError("the table has no readings")
            found = suggest_for(history)
    else:
        with _history(source, options, None, true_durations=True) as history:
            found = suggest_for(history)
    config: dict[str, dict[str, dict[str, Any]]] = {"tags": {}, "units": {}}
    rows: list[tuple[str | None, ...]] = []
    for section, tables in (("tags", found.tags), ("units", found.units)):
        for name, (settings, notes) in tables.items():
            config[section][name] = {key: it.value for key, it in settings.items()}
            rows += [(section, name, key, toml_value(it.value), it.why or None) for key, it in settings.items()]
            rows += [(section, name, None, None, note) for note in notes]
    reasons = pl.DataFrame(rows, dict.fromkeys(("section", "name", "setting", "value", "why"), pl.String), orient="row")
    wanted = library or (given.library if hasattr(source, "columns") else "polars")
    return Suggested(config, as_library(reasons, wanted, TimeKind("datetime")), settings_text(found.tags, found.units))


@contextmanager
def _history(paths: Paths, options: dict[str, Any], config: Any, true_durations: bool = False) -> Iterator[History]:
    """What the command's summary says of the reading is a warning here."""
    if strangers := options.keys() - _OPTIONS:
        raise TypeError(f"there is no option {min(strangers)!r}; the options are {', '.join(_OPTIONS)}")
    given: dict[str, Any] = {"true_durations": true_durations}
    for name, value in ((name, value) for name, value in options.items() if value is not None):
        several = value if isinstance(value, list | tuple) else [value]
        given[name] = tuple(map(str, several)) if _OPTIONS[name] == () else str(value)
    for name, choices in (("date_order", ("dmy", "mdy", "ymd")), ("decimal", ("point", "comma"))):
        if given.get(name, choices[0]) not in choices:
            raise ValueError(f"{name} is one of {', '.join(choices)}, not {given[name]!r}")
    files = tuple(Path(it).expanduser() for it in ([paths] if isinstance(paths, str | PathLike) else paths))
    request = Request(files, reading=ReadOptions(**given))
    with _in_pythons_terms(), read_history(request, config and load_settings(Path(config)), no_progress) as history:
        yield history
    if notes := [*history.notes, *(f"left out {column}: {why}" for column, why in history.left_out)]:
        warnings.warn(_keywords("\n".join(notes)), stacklevel=4)


@contextmanager
def _in_pythons_terms() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise ValueError(_keywords(str(error))) from None


def _keywords(message: str) -> str:
    """
    >>> _keywords("give --date-order dmy, or --tag-column")
    'give date_order="dmy", or tag_columns='
    """
    for name in sorted(_OPTIONS, key=len, reverse=True):
        flag = name.removesuffix("s").replace("_", "-")
        message = re.sub(rf"--{flag}\b(?: (dmy|mdy|ymd|point|comma|excel|none)\b)?", rf'{name}="\1"', message)
    return message.replace('=""', "=")
