"""Concentrations and distances, from a release and a weather."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.errors import require
from steadywatch.hazard.gases import AIR, AIR_MOLAR_MASS, GASES, PPM, Gas
from steadywatch.hazard.heavy import SHARES, floor
from steadywatch.hazard.plume import FARTHEST, STATIONS, Plume, PlumeSource, march, shares_at, sinking
from steadywatch.hazard.release import Release
from steadywatch.hazard.weather import Weather

TRACE = 1e-30  # stands for nothing, under a logarithm
MODEL_ERROR = 2.0  # the factor within which it meets the field trials
_DOWNDRAUGHTS = np.triu(MODEL_ERROR - (MODEL_ERROR - 1) * STATIONS[:, None] / STATIONS)


class Limit(NamedTuple):
    """`ppm` of the released gas, as a mean over `averaging` s, anywhere up to `height` m."""

    name: str
    ppm: float
    kind: str = "toxic"
    # A minute's peak is held against a limit for an hour, since short peaks of H2S do more harm than their mean.
    averaging: float = 60.0
    height: float = 1.5
    share: float = 1.0  # of the released gas that is the substance named, such as the H2S in biogas


def limits(gas: Gas) -> list[Limit]:
    pure = {name: ppm for it in GASES.values() for name, ppm in it.toxic.items()}
    found = [Limit(name, ppm, share=pure.get(name, ppm) / ppm) for name, ppm in gas.toxic.items()]
    if gas.flammable:
        found.append(Limit("lower flammable limit", gas.flammable, "flammable", 1.0, math.inf))
    return found


def _source(release: Release, weather: Weather) -> PlumeSource:
    gas, air = release.gas, weather.air
    kelvin, wind = release.kelvin(air.kelvin), weather.wind_at(max(release.height, 1.0))
    flow = max(release.rate / gas.density(air.kelvin), TRACE)
    speed = max(release.exit_speed(air.kelvin), wind)
    # A burst makes a puff that is as long as it is wide, not a thin wall of gas.
    stretch = max((flow * release.duration) ** (1 / 3) / speed / release.duration, 1.0) if release.duration < 600 else 1
    latent_heat = gas.liquid.latent_heat * gas.molar_mass if gas.liquid else 0.0
    return PlumeSource(
        flow=flow / stretch,
        duration=float(release.duration * stretch),
        height=float(release.height),
        radius=release.diameter / 2,
        wake=float(release.wake),
        thrust=release.rate / stretch * (speed - wind) / AIR.density(air.kelvin),
        weight=gas.molar_mass / AIR_MOLAR_MASS,
        heat_capacity=float(gas.heat_capacity),
        chill=gas.heat_capacity * (air.kelvin - kelvin) + release.spray * latent_heat,
        kelvin=kelvin,
        spray=float(release.spray),
    )


def follow(release: Release, weather: Weather, averaging: float) -> Plume:
    require("the averaging time", averaging, 0.1, 3600, "s")
    return march(_source(release, weather), weather.air, float(averaging))


def concentration(
    release: Release, weather: Weather, distances: Iterable[float], height: float = 1.5, averaging: float = 600.0
) -> Floats:
    """Peak ppm by volume of the released gas on the centre line, `height` m up, as a mean over `averaging` s.

    >>> concentration(Release("SO2", rate=0.09, duration=600, height=0.46), Weather(5), [50, 100]).round().tolist()
    [97.0, 29.0]
    """
    places = list(distances)
    for distance in places:
        require("a distance", distance, 0, FARTHEST, "m")
    require("the height", height, 0, 1000, "m")
    shares = shares_at(follow(release, weather, averaging), np.full(len(STATIONS), float(height)))
    logs = np.interp(np.log(np.maximum(places, TRACE)), np.log(STATIONS), np.log(np.maximum(shares, TRACE)))
    return np.asarray(PPM * np.exp(logs) * (release.rate > 0))


@dataclass(frozen=True)
class Zone:
    """Where a limit is exceeded."""

    limit: Limit
    weather: Weather
    plume: Plume
    ppm: Floats  # on the centre line, at each of the STATIONS
    heavy: bool = False  # Britter and McQuaid's correlation sets the reach

    @property
    def peak(self) -> float:
        """The most ppm of the limit's substance, away from the source itself."""
        return float(self.ppm[1:].max()) * self.limit.share

    @property
    def reach(self) -> float:
        """In m. It is FARTHEST where the zone goes on beyond the model's range."""
        last = np.flatnonzero(self.ppm >= self.limit.ppm).max(initial=0)
        if last == 0:  # the source itself
            return 0.0
        if last == len(STATIONS) - 1:
            return FARTHEST
        part = math.log(self.ppm[last] / self.limit.ppm) / math.log(self.ppm[last] / max(self.ppm[last + 1], TRACE))
        return float(STATIONS[last] * (STATIONS[1] / STATIONS[0]) ** part)

    def outline(self) -> tuple[Floats, Floats]:
        """Distances downwind, and the zone's half-width at each."""
        core, sigma = self.plume.core, math.sqrt(2) * self.plume.sigma
        across = np.linspace(0, 1, 200)[:, None] * (core + 4 * sigma)
        ppm = self.ppm * (erf((core + across) / sigma) + erf((core - across) / sigma)) / (2 * erf(core / sigma))
        widths = np.where(ppm >= self.limit.ppm, across, 0).max(axis=0)
        inside = self.reach > STATIONS
        return np.append(STATIONS[inside], self.reach), np.append(widths[inside], 0)


def plume_zone(release: Release, weather: Weather, limit: Limit) -> Zone:
    """By the plume's equations alone, as `concentration` is."""
    require("the limit", limit.ppm, 1e-3, math.inf, "ppm")
    plume = follow(release, weather, limit.averaging)
    on_ground = shares_at(plume, np.zeros(len(STATIONS)))
    nearest_axis = shares_at(plume, plume.height.clip(0, limit.height))
    return Zone(limit, weather, plume, PPM * np.maximum(on_ground, nearest_axis))


def _with_downdraughts(own: Zone) -> Zone:
    """A raised plume that only just touches down would reach far, and in a little more wind nowhere.

    So what comes down further on counts before that place too, and the more the nearer the source, up to the model's
    own error. It is never more than is overhead. The reach then fades out as the ground's peak falls below the limit.
    """
    lowered = np.minimum((_DOWNDRAUGHTS * own.ppm).max(axis=1), PPM * shares_at(own.plume, own.plume.height))
    return replace(own, ppm=np.maximum(own.ppm, lowered))


def zone(release: Release, weather: Weather, limit: Limit) -> Zone:
    """It errs long: a heavy cloud reaches at least as far as Britter and McQuaid's correlation says."""
    own, source = plume_zone(release, weather, limit), _source(release, weather)
    own = _with_downdraughts(own) if release.height > limit.height else own
    gravity = sinking(source, weather.air, SHARES[0], source.chill) / SHARES[0]  # a cold gas is heavy by its chill
    if not gravity:
        return own
    wind, on_ground = weather.wind_at(10), shares_at(own.plume, np.zeros(len(STATIONS)))
    landed = max(float((on_ground * np.minimum(wind / own.plume.speed, 1)).max()), TRACE)  # a jet isn't drifting yet
    least = PPM * floor(on_ground, landed, source.flow, source.duration, gravity, wind)
    longer = replace(own, ppm=np.maximum(own.ppm, least))
    return replace(longer, heavy=longer.reach > own.reach)


def reach(release: Release, weather: Weather, ppm: float) -> float:
    """How many m downwind a person may breathe `ppm` of the released gas."""
    return zone(release, weather, Limit("", ppm)).reach
