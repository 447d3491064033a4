"""The reach of a site's source in the weather that is known, taking the worst of what isn't."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadywatch.hazard.dispersion import Limit, Zone, limits, zone
from steadywatch.hazard.errors import require
from steadywatch.hazard.gases import PPM
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.release import Release
from steadywatch.hazard.site import Holder, Site, Source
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

    def neighbours(self, site: Site) -> list[str]:
        """Those within the reach, and downwind or nearly so."""
        along, half_widths = self.zone.outline()
        found = []
        for spot in site.neighbours:
            east, north = spot.x - self.source.x, spot.y - self.source.y
            distance = math.hypot(east, north)
            beside = self.source.radius + half_widths[along <= distance].max(initial=0)
            bearing = math.degrees(math.atan2(east, north))
            off_wind = 0 if self.direction is None else abs((bearing - self.direction) % 360 - 180)
            downwind = distance <= beside or off_wind <= SWING + math.degrees(math.asin(beside / distance))
            if downwind and max(distance - self.source.radius, 0) < self.zone.reach:
                found.append(spot.name)
        return found

    @property
    def flags(self) -> list[str]:
        flags = self.zone.weather.flags
        if self.zone.reach >= FARTHEST:
            flags.append(f"The reach goes on beyond {FARTHEST:,.0f} m, where the model ends.")
        elif self.zone.reach > TESTED_TO:
            flags.append(f"No trial has tested the model beyond {TESTED_TO:.0f} m.")
        return flags


def _weathers(site: Site, known: Conditions, winds: Sequence[float]) -> list[Weather]:
    names = list(CLASSES) if known.stability is None else [known.stability.upper()]
    if known.wind is not None:
        every = [site.weather(known.wind, name) for name in names]
    else:
        every = [Weather(wind, 10, site.roughness, site.temperature, name) for name in names for wind in winds]
    return [weather for weather in every if weather.occurs] or every


def screen(site: Site, source: Source, known: Conditions, ppm: float | None = None) -> list[Finding]:
    """One finding for each of the gas's limits, and one for `ppm` of the gas or, in biogas, of H2S."""
    release = source.release(site.weather(1.0, "D"))
    sought = limits(release.gas)
    if ppm is not None:
        require("the limit", ppm, 1e-3, PPM, "ppm")
        name, share = ("H2S", source.h2s / PPM) if release.gas.name == "biogas" else (release.gas.name, 1)
        sought.append(Limit(f"{name} {ppm:,g} ppm", ppm / share if share else math.inf))
    pool = release.speed == 0 and release.rate > 0  # only a pool's rate follows the weather

    def findings(limit: Limit, weathers: list[Weather]) -> list[Finding]:
        found = []
        for weather in weathers:
            ways = [source.release(weather) if pool else release]
            if isinstance(source, Holder):  # its own wake may bring the gas to the ground at once
                ways.append(replace(release, height=0, diameter=source.diameter, wake=source.height))
            direction = None if weather.calm else known.direction
            found += [Finding(source, way, zone(way, weather, limit), direction) for way in ways]
        return found

    def worst(limit: Limit) -> Finding:
        first = max(findings(limit, _weathers(site, known, WINDS)), key=lambda it: it.zone.reach)
        if known.wind is not None:
            return first
        wind, stability = first.zone.weather.wind, first.zone.weather.stability
        between = np.linspace(max(0.7 * wind, WINDS[0]), 1.4 * wind, 8).tolist()
        closer = findings(limit, _weathers(site, replace(known, stability=stability), between))
        return max([first, *closer], key=lambda it: it.zone.reach)

    return list(map(worst, sought))
