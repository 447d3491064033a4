"""The site plan with footprints, as SVG elements. North is up."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.screening import Finding
from steadywatch.hazard.site import Building, Site, Spot, Tank

WIDTH, HEIGHT, MARGIN = 640, 440, 56
COLOURS = {"toxic": "#8e44ad", "flammable": "#e06c00"}
SOLID = {"fill": "#9aa5b1", "stroke": "#52606d"}
ALARM = "#d1242f"
ROUND_LENGTHS = [step * 10**power for power in range(9) for step in (1, 2, 5)]
WESTERLY = 270.0
LABELLED_FROM = 1.0  # pixels to the metre: below, the plant's own names would overlap


class Shape(NamedTuple):
    tag: str
    attributes: dict[str, float | str]
    text: str = ""


def _footprint(finding: Finding) -> Floats:
    """Corners as (east, north). Where the gas may go any way, it is a circle."""
    source = finding.source
    if finding.direction is None:
        points = (source.radius + finding.zone.reach) * np.exp(2j * np.pi * np.arange(90) / 90)
    else:
        along, half_widths = finding.zone.outline()
        side = source.radius + along + 1j * half_widths
        points = np.concatenate([side, side[::-1].conj()]) * np.exp(1j * math.radians(270 - finding.direction))
    return np.column_stack([source.x + points.real, source.y + points.imag])


class _Sheet:
    """Shapes at a scale that fits some points."""

    def __init__(self, points: Floats) -> None:
        self.middle = (points.min(axis=0) + points.max(axis=0)) / 2
        self.scale = float(min((np.array([WIDTH, HEIGHT]) - 2 * MARGIN) / np.maximum(np.ptp(points, axis=0), 20)))
        self.shapes: list[Shape] = []

    def at(self, east: float, north: float) -> tuple[float, float]:
        x, y = (np.array([east, north]) - self.middle) * self.scale * [1, -1] + [WIDTH / 2, HEIGHT / 2]
        return round(float(x), 1), round(float(y), 1)

    def polygon(self, corners: Floats, colour: str) -> None:
        points = " ".join(f"{x},{y}" for (x, y), _ in groupby(self.at(*corner) for corner in corners))
        self.shapes.append(Shape("polygon", {"points": points, "fill": colour, "fill-opacity": 0.2, "stroke": colour}))

    def circle(self, spot: Spot, look: dict[str, str]) -> None:
        x, y = self.at(spot.x, spot.y)
        self.shapes.append(Shape("circle", {"cx": x, "cy": y, "r": round(spot.radius * self.scale, 1) or 4, **look}))

    def text(self, x: float, y: float, text: str, anchor: str = "middle", colour: str = "currentColor") -> None:
        self.shapes.append(Shape("text", {"x": x, "y": y, "text-anchor": anchor, "fill": colour}, text))

    def ruler(self) -> None:
        metres = max(length for length in ROUND_LENGTHS if length * self.scale < WIDTH / 4)
        bar = f"M12,{HEIGHT - 16}v6h{metres * self.scale:.1f}v-6"
        self.shapes.append(Shape("path", {"d": bar, "fill": "none", "stroke": "currentColor"}))
        self.text(18, HEIGHT - 16, f"{metres:,} m", "start")
        self.text(WIDTH - 12, HEIGHT - 12, "N ↑", "end")


def plan(site: Site, findings: Sequence[Finding], *, close: bool = False) -> list[Shape]:
    """Everything, or with `close` the plant itself and what can burn."""
    drawn = sorted((it for it in findings if it.zone.reach), key=lambda it: -it.zone.reach)
    plant = [*site.sources, *site.tanks, *site.buildings]
    framed = [_footprint(it) for it in drawn if not close or it.zone.limit.kind == "flammable"]
    spots = plant if close else [*plant, *site.neighbours]
    rims = [[(it.x + side * it.radius, it.y + side * it.radius) for side in (-1, 1)] for it in spots]
    sheet = _Sheet(np.concatenate([*framed, *np.array(rims)]))
    for finding in drawn:
        sheet.polygon(_footprint(finding), COLOURS[finding.zone.limit.kind])
        if finding.direction is None:  # one of the ways that it may lie
            sheet.polygon(_footprint(replace(finding, direction=WESTERLY)), COLOURS[finding.zone.limit.kind])
    for it in site.buildings:
        x, y = sheet.at(it.x - it.length / 2, it.y + it.width / 2)
        size = {"width": round(it.length * sheet.scale, 1), "height": round(it.width * sheet.scale, 1)}
        sheet.shapes.append(Shape("rect", {"x": x, "y": y, **size, **SOLID}))
    spot: Spot
    for spot in (*site.tanks, *site.sources):
        sheet.circle(spot, SOLID)
    reached = {name for finding in drawn for name in finding.neighbours(site)}
    for spot in site.neighbours:
        sheet.circle(spot, {"fill": ALARM if spot.name in reached else "currentColor"})
    for spot in (*(plant if sheet.scale >= LABELLED_FROM else ()), *site.neighbours):
        x, y = sheet.at(spot.x, spot.y)
        is_point = not isinstance(spot, Tank | Building)
        sheet.text(x, y + (22 if is_point else 4), spot.name, colour=ALARM if spot.name in reached else "currentColor")
    for row, kind in enumerate(sorted({it.zone.limit.kind for it in drawn})):
        sheet.text(12, 22 + 22 * row, f"■ {kind}", "start", COLOURS[kind])
    if drawn:
        direction = drawn[0].direction
        sheet.text(WIDTH - 12, 22, "any direction" if direction is None else f"wind from {direction:.0f}°", "end")
    sheet.ruler()
    return sheet.shapes
