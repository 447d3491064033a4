"""What a command has to say, as text and as one page that opens offline."""

import json
import textwrap
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import numpy as np

from steadywatch.hazard.errors import NOTICE
from steadywatch.hazard.plan import HEIGHT, WIDTH, Shape

Trace = dict[str, Any]


class TextTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Figure(NamedTuple):
    """A plot, in plotly's terms. `log` holds x, y or both."""

    title: str
    x: str
    y: str
    traces: Sequence[Trace]
    log: str = ""
    to_scale: bool = False


class Drawing(NamedTuple):
    title: str
    shapes: Sequence[Shape]


Part = TextTable | Figure | Drawing | str


def line(name: str, x: Any, y: Any, **look: Any) -> Trace:
    return {"name": name, "x": x, "y": y, "mode": "lines", "line": look, "showlegend": bool(name)}


def dots(name: str, x: Any, y: Any, **look: Any) -> Trace:
    return {"name": name, "x": x, "y": y, "mode": "markers", "marker": {"size": 4, **look}, "showlegend": bool(name)}


def diagonal(least: float, most: float) -> Trace:
    return line("", [least, most], [least, most], color="#1c2530", width=1)


class Report(NamedTuple):
    title: str
    parts: Sequence[Part]

    def text(self) -> str:
        blocks = [_as_text(part) for part in self.parts if isinstance(part, TextTable | str)]
        whole = "\n\n".join([self.title, *blocks, NOTICE])
        return "".join(char if char.isprintable() or char == "\n" else " " for char in whole)

    def html(self) -> str:
        plots = any(isinstance(part, Figure) for part in self.parts)
        return Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).substitute(
            title=escape(self.title),
            notice=NOTICE,
            parts="\n".join(map(_as_html, self.parts)),
            plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8") if plots else "",
        )


def _as_text(part: TextTable | str) -> str:
    if isinstance(part, str):
        return textwrap.fill(part, 110)
    rows = [part.header, *part.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([part.title, *lines, *textwrap.wrap(part.note, 110)])


def _as_html(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>"
    title = f"<h2>{escape(part.title)}</h2>"
    if isinstance(part, TextTable):
        head = "".join(f"<th>{escape(cell)}" for cell in part.header)
        body = "".join("<tr>" + "".join(f"<td>{escape(cell)}" for cell in row) for row in part.rows)
        return f"<section>{title}<table><tr>{head}{body}</table><p>{escape(part.note)}</p></section>"
    if isinstance(part, Drawing):
        shapes = "".join(map(_element, part.shapes))
        return f'<figure>{title}<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img">{shapes}</svg></figure>'
    layout = {
        "xaxis": {"title": {"text": part.x}, "type": "log" if "x" in part.log else "linear", "constrain": "domain"},
        "yaxis": {"title": {"text": part.y}, "type": "log" if "y" in part.log else "linear", "constrain": "domain"}
        | ({"scaleanchor": "x"} if part.to_scale else {}),
    }
    plot = json.dumps({"data": part.traces, "layout": layout}, default=_short, separators=(",", ":"))
    return f'<figure>{title}<div data-plot="{escape(plot)}"></div></figure>'


def _element(shape: Shape) -> str:
    attributes = "".join(f' {name}="{escape(str(value))}"' for name, value in shape.attributes.items())
    return f"<{shape.tag}{attributes}>{escape(shape.text)}</{shape.tag}>"


def _short(numbers: Any) -> Any:
    """An array as lists, to four figures."""
    if np.ndim(numbers):
        return [_short(each) for each in numbers]
    return float(f"{numbers:.4g}") if np.isfinite(numbers) else None
