"""Results as InfluxDB line protocol.

Every number is a float, NaN and infinity are left out, and a label is a field, so that writing a result again
changes nothing and the final label fills in its reading's point.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from steadywatch.agent.connectors.influx.points import event_fields, span, unit_points
from steadywatch.agent.ports import News, Result
from steadywatch.agent.times import iso
from steadywatch.detectors.columns import columns, row
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import (
    CHECKS,
    DUPLICATE_TIME,
    LABELS,
    UNKNOWN,
    EventFrame,
    Final,
    Interim,
    Period,
    Sample,
    StateChange,
    UnitChange,
    UnitPeriod,
)

if TYPE_CHECKING:
    from steadywatch.detectors.blocks import Rows

MEASUREMENT = "steadywatch"
BATCH = 5_000

_FIELDS = [column for column in columns(Sample) if column.field not in ("tag", "time")]
_WORDS = [column for column in _FIELDS if column.words]
_DURATIONS = [column for column in _FIELDS if column.is_duration]
_NUMBERS = [column.name for column in _FIELDS if not (column.words or column.is_duration)]
_words_of = attrgetter(*(column.field for column in _WORDS))
_numbers_of = attrgetter(*_NUMBERS)
_WORDS_FORM = "".join(f',{column.name}="%s"' for column in _WORDS)
# Short statistics keep the outbox small.
_DIGITS = {"value": "%r"} | {check.statistic: "%.6g" for check in CHECKS}
_NUMBER_FORMS = [f",{name}={_DIGITS.get(name, '%.12g')}" for name in (*_NUMBERS, "band_low", "band_high")]

# Line protocol cannot carry these in a tag, so they are percent-encoded, and so is a % that would read as one.
_UNWRITABLE = re.compile(r"[\n\r]|\\(?=[ ,=]|\Z)|%(?=0A|0D|5C|25)")
_ENCODED = re.compile("%(0A|0D|5C|25)")


@lru_cache(maxsize=4096)
def tag_value(name: str) -> str:
    r"""
    >>> print(tag_value("gas flow,1"), tag_value("C:\\"))
    gas\ flow\,1 C:%5C
    """
    return re.sub("[ ,=]", r"\\\g<0>", stored_name(name))


def stored_name(name: str) -> str:
    """The tag value that InfluxDB holds for a name."""
    return _UNWRITABLE.sub(lambda found: f"%{ord(found[0]):02X}", name)


def tag_name(stored: str) -> str:
    """The name behind a tag value that InfluxDB returns."""
    return _ENCODED.sub(lambda found: chr(int(found[1], 16)), stored)


def event_lines(events: Iterable[News], unit_of: Callable[[str], str] = lambda _tag: "") -> list[bytes]:
    """`unit_of` gives each tag's engineering unit. An `Outlier` has no line, as its `Final` follows."""
    lines: list[str] = []
    for event in events:
        if type(event) is Sample:
            if event.reason != "duplicate_time":  # it would overwrite the first reading of that time
                lines.append(_sample(event, unit_of(event.tag)))
        elif isinstance(event, Final):
            if event.reason != "duplicate_time":
                # As in the labels table, the reason for a live `unknown` stays unless the final label has its own.
                fields = f'label="{event.label}"' + (f',reason="{event.reason}"' if event.label == "unknown" else "")
                lines.append(f"{MEASUREMENT},tag={tag_value(event.tag)} {fields} {event.time}000")
        else:
            lines += _rare(event)
    return [line.encode() for line in lines]


def block_lines(tag: str, unit: str, samples: "Rows", finals: "Rows") -> Iterator[list[bytes]]:
    """Batches of whole points, from a block's `samples` and the `finals` that line up with them."""
    import polars as pl

    def text(name: str, codes: pl.Expr, words: tuple[str, ...]) -> pl.Expr:
        written = pl.Series([f',{name}="{word}"' for word in words])
        return pl.lit(written).gather(codes.cast(pl.UInt32))

    level, tolerance = pl.col("level"), pl.col("tolerance")
    numbers = {name: pl.col(name) for name in _NUMBERS}
    numbers |= {"band_low": level - tolerance, "band_high": level + tolerance}
    numbers |= {each.name: pl.when(pl.col(each.field) > 0).then(pl.col(each.field) / SECOND) for each in _DURATIONS}
    codes = {each.name: pl.col(each.field) for each in _WORDS}
    codes["reason"] = pl.when(pl.col("label") == UNKNOWN).then("final_reason").otherwise("reason")
    line = pl.concat_str(
        pl.lit(f"{MEASUREMENT},tag={tag_value(tag)} unit={_text(unit)}"),
        text("label", pl.col("label"), LABELS),
        *(text(each.name, codes[each.name], each.words) for each in _WORDS),
        *(pl.when(each.is_finite()).then(f",{name}=" + each.cast(pl.String)) for name, each in numbers.items()),
        " " + pl.col("time").cast(pl.String) + "000",
        ignore_nulls=True,
    )
    for start in range(0, len(samples), BATCH):
        rows, settled = samples[start : start + BATCH], finals[start : start + BATCH]
        cells = {name: rows[name].copy() for name in rows.dtype.names or ()}
        table = pl.DataFrame(cells | {"label": settled["label"].copy(), "final_reason": settled["reason"].copy()})
        yield table.filter(pl.col("reason") != DUPLICATE_TIME).select(line.cast(pl.Binary)).to_series().to_list()


def _sample(sample: Sample, unit: str) -> str:
    numbers = (*_numbers_of(sample), sample.level - sample.tolerance, sample.level + sample.tolerance)
    written = "".join([form % float(n) for form, n in zip(_NUMBER_FORMS, numbers, strict=True) if math.isfinite(n)])
    for column in _DURATIONS:
        if duration := getattr(sample, column.field):
            written += f",{column.name}={duration / SECOND}"
    words = _WORDS_FORM % _words_of(sample)
    return f"{MEASUREMENT},tag={tag_value(sample.tag)} unit={_text(unit)}{words}{written} {sample.time}000"


def _rare(event: News) -> list[str]:
    if isinstance(event, StateChange):
        return [_point("state", {"tag": event.tag}, event.since, _fields(event, "tag", "since"))]
    if isinstance(event, Period):
        return [_point("period", {"tag": event.tag}, event.start, _fields(event, "tag", "start") | span(event))]
    if isinstance(event, UnitChange):
        fields = _fields(event, "unit_name", "time") | {"blocking": ", ".join(event.blocking)[:10_000]}
        return [_point("unit", {"unit": event.unit}, event.time, fields)]
    if isinstance(event, UnitPeriod | Interim):
        return [_point(*point) for point in unit_points(event)]
    if isinstance(event, EventFrame):
        return [_point("event", {"unit": event.unit}, event.start, event_fields(event))]
    if isinstance(event, Result) and any(isinstance(v, str) or math.isfinite(v) for v in event.fields.values()):
        return [_point(event.kind, event.names, event.time, event.fields)]
    return []


def _fields(event: tuple[Any, ...], *keys: str) -> dict[str, Any]:
    return {name: value for name, value in row(event, iso).items() if name not in keys}


def series_key(kind: str, names: Mapping[str, str]) -> str:
    return f"{MEASUREMENT}_{kind}" + "".join(f",{key}={tag_value(name)}" for key, name in sorted(names.items()))


def place_of(line: bytes) -> tuple[bytes, int]:
    """A line's series key, and its time in nanoseconds."""
    return re.split(rb"(?<!\\) ", line, maxsplit=1)[0], int(line.rpartition(b" ")[2])


def _point(kind: str, names: Mapping[str, str], time: int, fields: Mapping[str, Any]) -> str:
    written = ",".join(
        f"{name}={_text(value) if isinstance(value, str) else float(value)}"
        for name, value in fields.items()
        if isinstance(value, str) or (value is not None and math.isfinite(value))
    )
    return f"{series_key(kind, names)} {written} {time}000"


def _text(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"' if text else '""'
