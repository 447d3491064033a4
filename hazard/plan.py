"""The site plan with footprints, as SVG elements. North is up."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.screening import SWING, Finding
from steadywatch.hazard.site import Building, Site, Spot, Tank

WIDTH, HEIGHT, MARGIN = 640, 520, 40
LINE, LETTER = 24, 12.5  # the room that text takes at 20 px, its size on a phone
LEGEND = 3 * LINE + 8  # the band at the top
COLOURS = {"toxic": "#8e44ad", "flammable": "#e06c00"}
SOLID = {"fill": "#9aa5b1", "stroke": "#52606d"}
ALARM = "#d1242f"
ROUND_LENGTHS = [step * 10**power for power in range(9) for step in (1, 2, 5)]
FOOTPRINT: dict[str, float | str] = {"fill-opacity": 0.2}
SECTOR: dict[str, float | str] = {"fill-opacity": 0.05, "stroke-dasharray": "6 5"}
WESTERLY = 270.0
LABELLED_FROM = 1.0  # pixels to the metre: below, the plant's own names would overlap

Box = tuple[float, float, float, float]  # left, top, right, foot


class Shape(NamedTuple):
    tag: str
    attributes: dict[str, float | str]
    text: str = ""


def _placed(source: Spot, side: Any, direction: float) -> Floats:
    """Corners as (east, north), from those of one side as complex numbers: downwind, and across."""
    points = np.concatenate([side, side[::-1].conj()]) * np.exp(1j * math.radians(270 - direction))
    return np.column_stack([source.x + points.real, source.y + points.imag])


def _footprint(finding: Finding) -> Floats:
    """Where the gas may go any way, it is a circle."""
    source = finding.source
    if finding.direction is None:
        return _placed(source, (source.radius + finding.zone.reach) * np.exp(1j * np.linspace(0, np.pi, 46)), 0)
    along, half_widths = finding.zone.outline()
    return _placed(source, source.radius + along + 1j * half_widths, finding.direction)


def _sector(finding: Finding, direction: float) -> Floats:
    """The ground on which a neighbour is named, as corners."""
    source = finding.source
    distances = np.linspace(source.radius, source.radius + finding.zone.reach, 60)
    swing = np.radians(finding.swing(distances))
    side = np.append(distances * np.exp(1j * swing), distances[-1] * np.exp(1j * np.linspace(swing[-1], 0, 20)))
    return _placed(source, side, direction)


def _box(x: float, y: float, text: str, anchor: str) -> Box:
    width = LETTER * sum(1.4 if it.isupper() or it in "mw" or not it.isascii() else 1 for it in text)
    left = x - width * {"start": 0, "middle": 0.5, "end": 1}[anchor]
    return left, y + 5 - LINE, left + width, y + 5


class _Sheet:
    """Shapes at a scale that fits some points."""

    def __init__(self, points: Floats) -> None:
        self.middle = (points.min(axis=0) + points.max(axis=0)) / 2
        self.scale = float(
            min((np.array([WIDTH, HEIGHT - LEGEND]) - 2 * MARGIN) / np.maximum(np.ptp(points, axis=0), 20))
        )
        self.shapes: list[Shape] = []
        self.taken: list[Box] = [(0, 0, WIDTH, LEGEND)]  # a label keeps out of these

    def at(self, east: float, north: float) -> tuple[float, float]:
        x, y = (np.array([east, north]) - self.middle) * self.scale * [1, -1] + [WIDTH / 2, (HEIGHT + LEGEND) / 2]
        return round(float(x), 1), round(float(y), 1)

    def polygon(self, corners: Floats, colour: str, look: dict[str, float | str]) -> None:
        points = " ".join(f"{x},{y}" for (x, y), _ in groupby(self.at(*corner) for corner in corners))
        self.shapes.append(Shape("polygon", {"points": points, "fill": colour, "stroke": colour, **look}))

    def circle(self, spot: Spot, look: dict[str, str]) -> None:
        x, y = self.at(spot.x, spot.y)
        self.shapes.append(Shape("circle", {"cx": x, "cy": y, "r": round(spot.radius * self.scale, 1) or 4, **look}))
        if not spot.radius:
            self.taken.append((x - 4, y - 4, x + 4, y + 4))

    def text(self, x: float, y: float, text: str, anchor: str, colour: str = "currentColor") -> None:
        self.shapes.append(Shape("text", {"x": x, "y": y, "text-anchor": anchor, "fill": colour}, text))
        self.taken.append(_box(x, y, text, anchor))

    def label(self, spot: Spot, colour: str) -> None:
        """In the first free place round the spot. A name that finds none is left out."""
        x, y = self.at(spot.x, spot.y)
        places = [(x, y + 6, "middle")] if isinstance(spot, Tank | Building) else []
        for anchor in ("middle", "start", "end"):
            places += [(x, y + LINE + 2, anchor), (x, y - 12, anchor)]
        for x_, y_, anchor in (*places, (x + 10, y + 6, "start"), (x - 10, y + 6, "end")):
            left, top, right, foot = _box(x_, y_, spot.name, anchor)
            free = all(right <= it[0] or foot <= it[1] or left >= it[2] or top >= it[3] for it in self.taken)
            if free and left >= 0 and right <= WIDTH and foot <= HEIGHT:
                self.text(round(x_, 1), round(y_, 1), spot.name, anchor, colour)
                return

    def ruler(self) -> None:
        metres = max(length for length in ROUND_LENGTHS if length * self.scale < WIDTH / 4)
        bar = f"M12,{HEIGHT - 16}v6h{metres * self.scale:.1f}v-6"
        self.shapes.append(Shape("path", {"d": bar, "fill": "none", "stroke": "currentColor"}))
        self.text(18, HEIGHT - 16, f"{metres:,} m", "start")
        self.text(WIDTH - 12, HEIGHT - 12, "N ↑", "end")


def _legend(sheet: _Sheet, drawn: Sequence[Finding], *, sectors: bool, reached: bool) -> None:
    rows = [(f"■ {kind}", COLOURS[kind]) for kind in sorted({it.zone.limit.kind for it in drawn})]
    for row, (text, colour) in enumerate(rows + [("● neighbour within reach", ALARM)] * reached, 1):
        sheet.text(12, LINE * row, text, "start", colour)
    if drawn:
        direction = drawn[0].direction
        sheet.text(WIDTH - 12, LINE, "any direction" if direction is None else f"wind from {direction:.0f}°", "end")
    if sectors:
        sheet.text(WIDTH - 12, 2 * LINE, f"dashed: if it swings {SWING:.0f}°", "end")


def plan(site: Site, findings: Sequence[Finding], *, close: bool = False) -> list[Shape]:
    """Everything, or with `close` the plant itself and what can burn."""
    drawn = sorted((it for it in findings if it.zone.reach), key=lambda it: -it.zone.reach)
    plant = [*site.sources, *site.tanks, *site.buildings]
    in_frame = [it for it in drawn if not close or it.zone.limit.kind == "flammable"]
    sectors = [(it, _sector(it, it.direction)) for it in in_frame if it.direction is not None]
    spots = plant if close else [*plant, *site.neighbours]
    rims = [[(it.x + side * it.radius, it.y + side * it.radius) for side in (-1, 1)] for it in spots]
    sheet = _Sheet(np.concatenate([*map(_footprint, in_frame), *(it for _, it in sectors), *np.array(rims)]))
    for finding in drawn:
        colour = COLOURS[finding.zone.limit.kind]
        sheet.polygon(_footprint(finding), colour, FOOTPRINT)
        if finding.direction is None:  # one of the ways that it may lie
            sheet.polygon(_footprint(replace(finding, direction=WESTERLY)), colour, FOOTPRINT)
    for finding, corners in sectors:
        sheet.polygon(corners, COLOURS[finding.zone.limit.kind], SECTOR)
    for it in site.buildings:
        x, y = sheet.at(it.x - it.length / 2, it.y + it.width / 2)
        size = {"width": round(it.length * sheet.scale, 1), "height": round(it.width * sheet.scale, 1)}
        sheet.shapes.append(Shape("rect", {"x": x, "y": y, **size, **SOLID}))
    spot: Spot
    for spot in (*site.tanks, *site.sources):
        sheet.circle(spot, SOLID)
    reached = {name for finding in drawn for name in finding.neighbours(site)}
    colours = [(it, ALARM if it.name in reached else "currentColor") for it in site.neighbours]
    for spot, colour in colours:
        sheet.circle(spot, {"fill": colour})
    _legend(sheet, drawn, sectors=bool(sectors), reached=bool(reached))
    sheet.ruler()
    colours.sort(key=lambda it: it[1] != ALARM)  # they get the first choice of places
    for spot, colour in (*colours, *((it, "currentColor") for it in plant if sheet.scale >= LABELLED_FROM)):
        sheet.label(spot, colour)
    return sheet.shapes
