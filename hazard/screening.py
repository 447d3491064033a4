"""The reach of a site's source in the weather that is known, taking the worst of what isn't."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.dispersion import Limit, Zone, limits, zone
from steadywatch.hazard.errors import require
from steadywatch.hazard.gases import PPM
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.release import Release
from steadywatch.hazard.site import Site, Source
from steadywatch.hazard.weather import CLASSES, Weather

WINDS = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.5, 8.0, 12.0, 20.0)  # m/s at 10 m
SWING = 30.0  # degrees either side of the mean wind that count as downwind
TESTED_TO = 800.0  # m: the last arc of the field trials


@dataclass(frozen=True)
class Conditions:
    """What is known of the weather: m/s at the mast, a Pasquill class, and degrees that the wind comes from."""

    wind: float | None = None
    stability: str | None = None
    direction: float | None = None

    def __post_init__(self) -> None:
        require("the wind's direction", self.direction or 0, 0, 360, "degrees")


@dataclass(frozen=True)
class Finding:
    source: Source
    release: Release
    zone: Zone
    direction: float | None  # None where the gas may go any way
    way: str = ""  # that the gas leaves in, where it isn't a free jet

    def swing(self, distances: Floats) -> Floats:
        """The degrees either side of the wind that count as downwind, at these m from the source's middle."""
        if self.direction is None:
            return np.full(len(distances), 180.0)
        along, half_widths = self.zone.outline()
        beside = self.source.radius + np.array([half_widths[along <= it].max(initial=0) for it in distances])
        clear = distances > beside
        return np.where(clear, SWING + np.degrees(np.arcsin(clear * beside / np.where(clear, distances, 1))), 180.0)

    def neighbours(self, site: Site) -> list[str]:
        """Those within the reach, and downwind or nearly so."""
        places = np.array([complex(it.y - self.source.y, it.x - self.source.x) for it in site.neighbours])
        distances, bearings = np.abs(places), np.angle(places, deg=True)
        downwind = np.abs((bearings - (self.direction or 0)) % 360 - 180) <= self.swing(distances)
        near = np.maximum(distances - self.source.radius, 0) < self.zone.reach
        return [it.name for it, within in zip(site.neighbours, downwind & near, strict=True) if within]

    @property
    def flags(self) -> list[str]:
        flags = self.zone.weather.flags
        if self.zone.heavy:
            flags.append("A heavy cloud gets no credit for rough ground or unstable air.")
        if self.zone.reach >= FARTHEST:
            flags.append(f"The reach goes on beyond {FARTHEST:,.0f} m, where the model ends.")
        elif self.zone.reach > TESTED_TO:
            flags.append(f"No trial has tested the model beyond {TESTED_TO:.0f} m.")
        return flags


def _weathers(site: Site, known: Conditions, names: Sequence[str], winds: Sequence[float]) -> list[Weather]:
    if known.wind is not None:
        every = [site.weather(known.wind, name) for name in names]
    else:
        every = [Weather(wind, 10, site.roughness, site.temperature, name) for name in names for wind in winds]
    if known.stability is None:
        return list(dict.fromkeys(weather.faded() for weather in every))
    return [weather for weather in every if weather.occurs] or every


def _severity(finding: Finding) -> tuple[float, float]:
    return finding.zone.reach, finding.zone.peak


def screen(
    site: Site, source: Source, known: Conditions, ppm: float | None = None, among: Sequence[Weather] = ()
) -> list[Finding]:
    """One finding for each of the gas's limits, and one for `ppm` of the gas or, in biogas, of H2S.

    `among` narrows the search to some weathers.
    """
    release = source.release(site.weather(1.0, "D"))
    sought = limits(release.gas)
    if ppm is not None:
        require("the limit", ppm, 1e-3, PPM, "ppm")
        name, share = ("H2S", source.h2s / PPM) if release.gas.name == "biogas" else (release.gas.name, 1)
        sought.append(Limit(f"{name} {ppm:,g} ppm", ppm / share if share else math.inf, share=share))
    pool = release.speed == 0 and release.rate > 0  # only a pool's rate follows the weather
    around = site.around(source)
    names = list(CLASSES) if known.stability is None else [known.stability.upper()]

    def findings(limit: Limit, weathers: Sequence[Weather]) -> list[Finding]:
        return [
            Finding(source, it, zone(it, weather, limit), None if weather.calm else known.direction, way)
            for weather in weathers
            for way, it in source.ways(source.release(weather) if pool else release, around).items()
        ]

    def worst(limit: Limit) -> Finding:
        first = max(findings(limit, among or _weathers(site, known, names, WINDS)), key=_severity)
        if among or known.wind is not None:
            return first
        wind, name = first.zone.weather.wind, first.zone.weather.stability or "D"
        between = np.linspace(max(0.7 * wind, WINDS[0]), 1.4 * wind, 8).tolist()
        beside = [it for it in names if abs(ord(it) - ord(name)) <= 1]  # one of them may have faded into it
        return max([first, *findings(limit, _weathers(site, known, beside, between))], key=_severity)

    return list(map(worst, sought))
