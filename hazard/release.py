"""What enters the air: one steady rate, for a time."""

import math
from dataclasses import dataclass

from steadywatch.hazard.errors import require
from steadywatch.hazard.gases import KELVIN, Gas, R, find_gas

HOUR = 3600.0


@dataclass(frozen=True)
class Release:
    """`rate` kg/s for `duration` s, from `height` m above the ground.

    `diameter` (m) is that of the hole or the pool. It sets the speed of the gas, unless `speed` (m/s) is given; a jet
    points downwind. `temperature` (°C) is the air's unless given. `spray` is the share that leaves as droplets.
    `wake` (m) is the height of a tank in whose lee the gas is mixed at once.
    """

    substance: Gas | str
    rate: float
    duration: float = HOUR
    height: float = 0.0
    diameter: float = 0.0
    temperature: float | None = None
    speed: float | None = None
    spray: float = 0.0
    wake: float = 0.0

    def __post_init__(self) -> None:
        find_gas(self.substance)
        require("the rate", self.rate, 0, 1e5, "kg/s")
        require("the duration", self.duration, 1e-3, math.inf, "s")
        require("the release's height", self.height, 0, 100, "m")
        require("the wake's height", self.wake, 0, 100, "m")
        require("the diameter", self.diameter, 0, 1000, "m")
        require("the release's temperature", self.temperature or 0, -200, 600, "°C")
        require("the speed", self.speed or 0, 0, 2000, "m/s")
        require("the share of spray", self.spray, 0, 1 if self.gas.liquid else 0)

    @property
    def gas(self) -> Gas:
        return find_gas(self.substance)

    def kelvin(self, air: float) -> float:
        return air if self.temperature is None else self.temperature + KELVIN

    def exit_speed(self, air_kelvin: float) -> float:
        """Momentum over mass, once the gas is at the air's pressure. A choked hole adds its excess pressure's push."""
        if self.speed is not None or not self.diameter:
            return self.speed or 0.0
        gas, kelvin = self.gas, self.kelvin(air_kelvin)
        throat = 2 * kelvin / (gas.gamma + 1)
        sound = math.sqrt(gas.gamma * R * throat / gas.molar_mass)
        flux = self.rate / (math.pi / 4 * self.diameter**2)
        pressure_ratio = flux / (gas.density(throat) * sound)
        if pressure_ratio > 1:
            return sound * (1 + (1 - 1 / pressure_ratio) / gas.gamma)
        return min(flux / gas.density(kelvin), sound)
