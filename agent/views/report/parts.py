"""What a section of the report is made of. The script draws these, so a section needs no HTML or JavaScript."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

Document = dict[str, Any]

FIGURES_KEPT = 12


@dataclass(frozen=True)
class ReportTable:
    """Can be sorted and downloaded. It follows the zoom by `start` and `end`, and the search by `tag` and `unit_name`.

    name: of the downloaded file, whose header has the frame's own column names.
    titles: for the columns that the page should call otherwise. An empty title leaves one to the download.
    scales: for a column of numbers, the columns whose smallest figure decides its decimals.
    rare: columns of truth values, which the page shows only where they are true.
    measures: for a column of a tag's values, its unit and the least that matters, or 0.
    """

    name: str
    frame: pl.DataFrame
    titles: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rare: Sequence[str] = ()
    measures: Mapping[str, tuple[str, float]] = field(default_factory=dict)

    def document(self) -> Document:
        columns = [
            {"name": it.name, "title": self.titles.get(it.name, it.name), "scale": self.scales.get(it.name, ())}
            | {"rare": it.name in self.rare, **_cells(it)}
            | dict(zip(("unit", "step"), self.measures.get(it.name, ("", 0)), strict=True))
            for it in self.frame.get_columns()
        ]
        return {"kind": "table", "name": self.name, "columns": columns}


@dataclass(frozen=True)
class Points:
    """`error` draws a bar of ± that much round each. What is NaN or None is left out.

    `spans` has the start and end that each stands for, in microseconds, by which it follows the time range.
    """

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    error: Sequence[float | None] | None = None
    spans: Sequence[tuple[int, int]] | None = None


@dataclass(frozen=True)
class Plot:
    """With `over_time`, x is in microseconds since 1970, and the plot follows the time range."""

    title: str
    x_title: str
    y_title: str
    series: Sequence[Points]
    over_time: bool = False

    def document(self) -> Document:
        series = [{"name": points.name, "points": self._points(points)} for points in self.series]
        titles = {"title": self.title, "x_title": self.x_title, "y_title": self.y_title}
        return {"kind": "plot", **titles, "over_time": self.over_time, "series": series}

    def _points(self, points: Points) -> list[tuple[float, ...]]:
        errors = [0.0] * len(points.x) if points.error is None else points.error
        spans: Sequence[Sequence[float]] = points.spans or [(x, x) if self.over_time else () for x in points.x]
        return [
            (
                x / (1000 if self.over_time else 1),
                y or 0,
                error if error and _is_known(error) else 0,
                *(it / 1000 for it in span),
            )
            for x, y, error, span in zip(points.x, points.y, errors, spans, strict=True)
            if _is_known(x) and _is_known(y)
        ]


class Line(NamedTuple):
    """Its `link` comes before the text, and shows the tag from `start` to `end`, in microseconds."""

    text: str
    heading: str = ""
    link: str = ""
    tag: str = ""
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class Facts:
    """A card of large figures, each with its caption, above some lines. It doesn't follow the time range."""

    title: str
    figures: Sequence[Sequence[str]]
    lines: Sequence[Line]

    def document(self) -> Document:
        lines = [line._asdict() | {"start": line.start / 1000, "end": line.end / 1000} for line in self.lines]
        return {"kind": "facts", "title": self.title, "figures": self.figures, "lines": lines}


@dataclass(frozen=True)
class OfUnit:
    """A part that the search hides along with its unit."""

    unit: str
    part: ReportTable | Plot | str

    def document(self) -> Document:
        return _document(self.part) | {"unit": self.unit}


@dataclass(frozen=True)
class Section:
    """`id` is its address in the page. A part that is a text is a paragraph."""

    id: str
    title: str
    lead: str
    parts: Sequence[ReportTable | Plot | Facts | OfUnit | str]

    def document(self) -> Document:
        return {"id": self.id, "title": self.title, "lead": self.lead, "parts": list(map(_document, self.parts))}


def _document(part: ReportTable | Plot | Facts | OfUnit | str) -> Document:
    return {"kind": "text", "text": part} if isinstance(part, str) else part.document()


def _is_known(number: float | None) -> bool:
    return number is not None and math.isfinite(number)


def _cells(column: pl.Series) -> Document:
    if column.dtype == pl.Datetime:
        return {"kind": "time", "cells": (column.dt.epoch("us") / 1000).to_list()}
    if column.dtype.is_float():
        kept = (float(f"{cell:.{FIGURES_KEPT}g}") if _is_known(cell) else None for cell in column)
        return {"kind": "number", "cells": list(kept)}
    if column.dtype.is_integer():
        return {"kind": "count", "cells": column.to_list()}
    return {"kind": "flag" if column.dtype == pl.Boolean else "text", "cells": column.to_list()}
