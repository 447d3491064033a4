"""The site file. Places are in m east (x) and north (y) of any point that the user likes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from steadywatch.hazard.errors import HazardError, require
from steadywatch.hazard.gases import ATMOSPHERE, KELVIN, Gas, biogas, find_gas
from steadywatch.hazard.outflow import SHARP_EDGE, Vessel, gas_leak, liquid_leak
from steadywatch.hazard.release import HOUR, Release
from steadywatch.hazard.tables import Checked, example, load
from steadywatch.hazard.weather import Weather

Metres = Annotated[float, Field(gt=0, le=1000)]
Place = Annotated[float, Field(ge=-1e8, le=1e8)]  # map coordinates fit
BLOCKED = "jet blocked"
MOST = 200  # things of one kind
JET_CORE = 6  # diameters, within which a jet has drawn in hardly any air
WAKE_LENGTH, WAKE_HEIGHT = 5, 2.5  # of an obstacle, in its heights (EPA-450/4-80-023R)


def _no_fraction(percent: float) -> float:
    if 0 < percent < 1:
        raise HazardError(f"{percent:g} looks like a fraction: give it in %, as {100 * percent:g}")
    return percent


Percent = Annotated[float, Field(ge=0, le=100), AfterValidator(_no_fraction)]
JetPath = Literal["free", "blocked"] | None  # None where it may be either


class Obstacle(NamedTuple):
    """A tank or a building as a source sees it: the m between them, and the height of its top."""

    away: float
    top: float


def _ways(jet: JetPath, free: dict[str, Release], stopped: Release) -> dict[str, Release]:
    """By name. A jet that hits something loses its momentum, and with it the air that it would have drawn in.

    What it hits may turn it to the ground.
    """
    blocked = {BLOCKED: replace(stopped, speed=0)}
    if stopped.height:
        blocked[f"{BLOCKED} downwards"] = replace(stopped, speed=0, height=0)
    return {"free": free, "blocked": blocked, None: free | blocked}[jet]


class Spot(Checked):
    name: str = Field(min_length=1, max_length=100)
    x: Place
    y: Place

    @property
    def radius(self) -> float:
        return 0.0

    @property
    def in_use(self) -> set[str]:
        """Those that have a bearing on it."""
        return set(type(self).model_fields)


class Tank(Spot):
    diameter: Metres
    height: Metres

    @property
    def radius(self) -> float:
        return self.diameter / 2

    def seen_from(self, spot: Spot) -> Obstacle:
        return Obstacle(math.hypot(spot.x - self.x, spot.y - self.y) - self.radius - spot.radius, self.height)


class Building(Spot):
    """A box with its middle at x, y. It stands on the ground, or on legs of `base` m."""

    length: Metres  # west to east
    width: Metres
    height: Metres
    base: float = Field(0, ge=0)

    def seen_from(self, spot: Spot) -> Obstacle:
        east, north = abs(spot.x - self.x) - self.length / 2, abs(spot.y - self.y) - self.width / 2
        return Obstacle(math.hypot(max(east, 0), max(north, 0)) - spot.radius, self.base + self.height)


class Holder(Tank):
    """A gas holder whose membrane tears at `height`, the top of its wall, on the side away from the wind."""

    height: float = Field(ge=0)
    volume: float = Field(gt=0, le=1e6)  # m³ of gas when full
    level: Percent = 100
    pressure_mbar: float = Field(5, ge=0.1, le=1000)
    tear_m2: float = Field(0.6, gt=0, le=50)
    methane: Percent = 55
    h2s: float = 2000  # ppm
    worst_h2s: float = Field(10_000, gt=0, le=1e6)  # stands in for a lost reading
    temperature: float = 30
    jet: JetPath = None

    def release(self, weather: Weather) -> Release:
        gas = biogas(self.methane, self.h2s)
        pressure = ATMOSPHERE + 100 * self.pressure_mbar
        mass = self.volume * self.level / 100 * gas.density(self.temperature + KELVIN, pressure)
        hole = math.sqrt(4 * self.tear_m2 / math.pi)
        return gas_leak(gas, hole, pressure, self.temperature, height=self.height, mass=mass, discharge=SHARP_EDGE)

    def ways(self, release: Release, around: Sequence[Obstacle]) -> dict[str, Release]:
        """Its own wake may bring the gas to the ground at once. The jet is free, unless something stands in its way."""
        in_the_way = any(it.away < JET_CORE * release.diameter and it.top >= self.height for it in around)
        in_wake = replace(release, height=0, diameter=self.diameter, wake=self.height)
        return _ways(self.jet or (None if in_the_way else "free"), {"": release, "in its wake": in_wake}, in_wake)


class LiquidStore(Checked):
    diameter: Metres
    length: Metres
    fill: Percent = 85


class Leak(Spot):
    """A known `rate`, or a hole in gas at `pressure_bar` (gauge), or a hole in a `vessel` of liquefied gas."""

    gas: str = "biogas"
    methane: Percent = 55
    h2s: float = 2000
    height: float = 0
    temperature: float | None = None
    rate: float | None = None  # kg/s
    hole_mm: float | None = Field(None, gt=0)
    pressure_bar: float | None = Field(None, gt=0)
    vessel: LiquidStore | None = None
    duration: float = Field(HOUR, ge=1, le=HOUR)  # s until it is stopped
    jet: JetPath = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.rate, self.pressure_bar, self.vessel].count(None) != 2 or (self.rate is None and not self.hole_mm):
            raise HazardError("give a rate, or a hole with a pressure, or a hole with a vessel")
        if idle := self.model_fields_set - self.in_use:
            raise HazardError(f"{min(idle)} has no bearing on this leak of {self.gas}: leave it out")
        return self

    @property
    def in_use(self) -> set[str]:
        """Only biogas has a make-up, only a hole a jet, and a vessel leaks at the ground until it is empty."""
        idle = {"methane", "h2s"} if self.substance.name != "biogas" else set()
        idle |= {"height", "duration"} if self.vessel else set()
        idle |= set() if self.hole_mm else {"jet"}
        return super().in_use - idle - {key for key in ("rate", "pressure_bar") if getattr(self, key) is None}

    @property
    def substance(self) -> Gas:
        gas = find_gas(self.gas)
        return biogas(self.methane, self.h2s) if gas.name == "biogas" else gas

    def release(self, weather: Weather) -> Release:
        gas, hole = self.substance, (self.hole_mm or 0) / 1000
        temperature = weather.temperature if self.temperature is None else self.temperature
        if it := self.vessel:
            return liquid_leak(Vessel(gas, it.diameter, it.length, it.fill / 100, temperature), hole, weather)
        if self.pressure_bar:
            leak = gas_leak(gas, hole, ATMOSPHERE + 1e5 * self.pressure_bar, temperature, height=self.height)
            return replace(leak, duration=self.duration)
        return Release(gas, self.rate or 0, self.duration, self.height, hole, temperature)

    def ways(self, release: Release, around: Sequence[Obstacle]) -> dict[str, Release]:
        free = {"": release}
        if any(it.away < WAKE_LENGTH * it.top and 0 < release.height < WAKE_HEIGHT * it.top for it in around):
            free["brought down by a wake"] = replace(release, height=0)
        return _ways(self.jet, free, release) if release.diameter and release.speed != 0 else free


Source = Holder | Leak


class Site(Checked):
    name: str = "Site"
    roughness: float = 0.1  # m
    temperature: float = 15  # of the air, °C
    wind_height: float = 10  # of the mast, m
    holders: list[Holder] = Field(default=[], max_length=MOST)
    tanks: list[Tank] = Field(default=[], max_length=MOST)
    buildings: list[Building] = Field(default=[], max_length=MOST)
    leaks: list[Leak] = Field(default=[], max_length=MOST)
    neighbours: list[Spot] = Field(default=[], max_length=MOST)

    @model_validator(mode="after")
    def _can_be_worked_out(self) -> Self:
        weather = self.weather(1.0, "D")
        for name, count in Counter(source.name for source in self.sources).items():
            require(f"the number of holders and leaks named {name!r}", count, 1, 1)
        for source in self.sources:
            try:
                source.release(weather)
            except HazardError as error:
                raise HazardError(f"{source.name}: {error}") from None
        return self

    @property
    def sources(self) -> list[Source]:
        return [*self.holders, *self.leaks]

    def around(self, source: Source) -> list[Obstacle]:
        holders = (it for it in self.holders if not (isinstance(source, Holder) and it.name == source.name))
        things: list[Tank | Building] = [*holders, *self.tanks, *self.buildings]
        return [it.seen_from(source) for it in things]

    def weather(self, wind: float, stability: str) -> Weather:
        return Weather(wind, self.wind_height, self.roughness, self.temperature, stability)


def load_site(path: Path | None = None) -> Site:
    """A site file, or the built-in example."""
    return load(Site, path or example("site"))
