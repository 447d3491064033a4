"""The weather, and the surface layer that follows from it by Monin-Obukhov similarity."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.compiled import compiled
from steadywatch.hazard.errors import HazardError, require
from steadywatch.hazard.gases import KELVIN

KARMAN = 0.4
CALM = 1.0  # m/s at 10 m. In less, a plume has no direction, and the equations have no limit.
SURFACE_LAYER = 100.0  # m: the wind grows no further above it
STRONGEST = 60.0  # m/s
SHORTEST_OBUKHOV = 1.0  # m


class Pasquill(NamedTuple):
    length: float  # the Obukhov length is length * roughness ** power (Pasquill 1974, after Golder)
    power: float
    spread: float  # sigma theta at 10 m over a roughness of 0.15 m, in degrees (Slade 1968)
    spread_power: float  # of height that it follows (EPA-454/R-99-005, which also gives the power of roughness)
    strongest_wind: float  # m/s at 10 m in which the class occurs


CLASSES = {
    "A": Pasquill(-11.4, 0.10, 25, -0.06, 3),
    "B": Pasquill(-26.0, 0.17, 20, -0.15, 5),
    "C": Pasquill(-123.0, 0.30, 15, -0.17, 8),
    "D": Pasquill(math.inf, 0.0, 10, -0.23, math.inf),
    "E": Pasquill(123.0, 0.30, 5, -0.38, 5),
    "F": Pasquill(26.0, 0.17, 2.5, -0.38, 3),
}
UNSTABLE_ENDS, STABLE_ENDS = 12.0, 8.0  # m/s at 10 m, by which classes C and E have faded into D


def inverse_length(name: str, roughness: float) -> float:
    return float(1 / (CLASSES[name].length * roughness ** CLASSES[name].power))


class Air(NamedTuple):
    """The weather as compiled code takes it."""

    friction: float  # u*, m/s
    roughness: float
    inverse_length: float  # 1 / L
    spread: float  # sigma theta near the ground, in radians
    kelvin: float


@compiled
def wind_shape(height: float, roughness: float, inverse_length: float) -> float:
    """Wind speed over u*. Paulson (1970) where unstable; van Ulden and Holtslag (1985) where stable."""
    height = min(max(height, 2 * roughness), SURFACE_LAYER)  # air still moves between the roughness elements
    if inverse_length >= 0:
        correction = 17 * (1 - math.exp(-0.29 * height * inverse_length))
        return (math.log1p(height / roughness) + correction) / KARMAN
    top = (1 - 16 * (height + roughness) * inverse_length) ** 0.25
    foot = (1 - 16 * roughness * inverse_length) ** 0.25
    logarithm = math.log((top - 1) * (foot + 1) / ((top + 1) * (foot - 1)))
    return (logarithm + 2 * (math.atan(top) - math.atan(foot))) / KARMAN


@compiled
def damping(height: float, inverse_length: float) -> float:
    """Dyer's (1974) phi for heat: the eddy diffusivity is KARMAN * u* * height over this."""
    ratio = height * inverse_length
    return 1 + 5 * ratio if ratio >= 0 else 1 / math.sqrt(1 - 16 * ratio)


@dataclass(frozen=True)
class Weather:
    """Wind in m/s at `wind_height` m, roughness length in m, and air temperature in °C.

    Give the Pasquill class as `stability`, or the Obukhov length in m; with neither, the air is neutral. `sigma_theta`
    is the standard deviation of the wind's direction over ten minutes, in degrees, where it is measured. `offset` is
    added to the class's 1 / L, for air that lies between two classes.
    """

    wind: float
    wind_height: float = 10.0
    roughness: float = 0.1
    temperature: float = 15.0
    stability: str | None = None
    obukhov: float | None = None
    sigma_theta: float | None = None
    offset: float = 0.0

    def __post_init__(self) -> None:
        require("the wind", self.wind, 0, STRONGEST, "m/s")
        require("the roughness", self.roughness, 1e-5, 2, "m")
        require("the wind's height", self.wind_height, max(0.2, 2 * self.roughness), SURFACE_LAYER, "m")
        require("the air's temperature", self.temperature, -60, 60, "°C")
        if self.stability is not None and self.stability.upper() not in CLASSES:
            raise HazardError(f"the stability class is {self.stability!r}: give a letter from A to F")
        if self.obukhov is not None:
            require("the Obukhov length, without its sign,", abs(self.obukhov), SHORTEST_OBUKHOV, math.inf, "m")
            if self.stability is not None:
                raise HazardError("both a stability class and an Obukhov length are given: give one")
        if self.sigma_theta is not None:
            require("sigma_theta", self.sigma_theta, 0.5, 60, "degrees")

    @cached_property
    def air(self) -> Air:
        inverses = {name: inverse_length(name, self.roughness) for name in CLASSES}
        inverse = inverses[(self.stability or "D").upper()] + self.offset if self.obukhov is None else 1 / self.obukhov
        inverse, roughness = round(inverse, 9), float(self.roughness)  # the unstable profile is 0 / 0 at neutral
        at_2_m = [it.spread * (2 / 10) ** it.spread_power * (roughness / 0.15) ** 0.2 for it in CLASSES.values()]
        spread = math.radians(self.sigma_theta or np.interp(inverse, list(inverses.values()), at_2_m))
        friction = self.wind / wind_shape(float(self.wind_height), roughness, inverse)
        least = CALM / wind_shape(10.0, roughness, inverse)
        return Air(max(friction, least), roughness, inverse, spread, self.temperature + KELVIN)

    def wind_at(self, height: float) -> float:
        return self.air.friction * wind_shape(float(height), self.air.roughness, self.air.inverse_length)

    @property
    def calm(self) -> bool:
        return self.wind < 0.999 * self.wind_at(self.wind_height)

    @property
    def occurs(self) -> bool:
        """Whether the class is met with in this wind."""
        return self.wind_at(10) <= 1.001 * CLASSES[(self.stability or "D").upper()].strongest_wind

    def faded(self) -> "Weather":
        """What is left of the class in this wind, named after the nearest class.

        Classes are bins of a smooth change. So each holds in full up to its strongest wind, and from there turns into
        the next towards neutral, which it has become at that one's strongest wind.
        """
        inverses = {name: inverse_length(name, self.roughness) for name in CLASSES}
        name = (self.stability or "D").upper()
        milder, last = ("ABCD", UNSTABLE_ENDS) if name < "D" else ("FED", STABLE_ENDS)
        milder = milder[milder.index(name) :]
        ends = [min(CLASSES[it].strongest_wind, last) for it in milder]
        inverse = float(np.interp(self.wind_at(10), ends, [inverses[it] for it in milder]))
        nearest = min(milder, key=lambda it: abs(inverses[it] - inverse))
        return replace(self, stability=nearest, offset=round(inverse - inverses[nearest], 9))

    @property
    def flags(self) -> list[str]:
        """Where this weather lies outside the model's range."""
        flags = [f"A calm is worked out as {CALM:g} m/s, and the gas may go any way."] if self.calm else []
        if not self.occurs and not self.offset:
            flags.append(f"Class {self.stability} doesn't occur in so strong a wind.")
        return flags
