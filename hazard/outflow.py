"""From a hole in a vessel to a release: gas, flashing liquid, or a pool that evaporates."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from steadywatch.hazard.compiled import compiled
from steadywatch.hazard.errors import HazardError, require
from steadywatch.hazard.gases import ATMOSPHERE, GRAVITY, KELVIN, Gas, Liquid, R, find_gas
from steadywatch.hazard.release import HOUR, Release
from steadywatch.hazard.weather import Weather, inverse_length

SHARP_EDGE = 0.61  # discharge coefficient
SPRAYS_ABOVE = 1.0  # K over the boiling point
POOL_DEPTH = 0.005  # m, on concrete
CONCRETE = 1.3 / math.sqrt(math.pi * 5.9e-7)  # conductivity / sqrt(pi * diffusivity)
SUN = 500.0  # W/m², in classes A to C
AIR_HEAT = 1200.0  # J/(m³ K)
POOL_STEP = 4.0  # s


def gas_leak(
    substance: Gas | str,
    hole: float,
    pressure: float,
    temperature: float = 20.0,
    *,
    height: float = 0.0,
    mass: float = math.inf,
    discharge: float = 1.0,
    outside: float = ATMOSPHERE,
) -> Release:
    """Gas at `pressure` Pa (absolute) and `temperature` °C leaves a hole `hole` m wide, choked or not.

    The first rate holds until `mass` kg have left, or for an hour.

    >>> round(gas_leak("CH4", hole=0.01, pressure=17e5).rate, 2)
    0.23
    """
    gas = find_gas(substance)
    require("the hole", hole, 1e-5, 10, "m")
    require("the absolute pressure", pressure, outside + 1, 400e5, "Pa")
    require("the gas's temperature", temperature, -200, 600, "°C")
    require("the discharge coefficient", discharge, 0.1, 1)
    require("the mass", mass, 0, math.inf, "kg")
    kelvin = temperature + KELVIN
    compressibility = gas.compressibility(kelvin, pressure)
    condensed = gas.liquid and pressure > vapour_pressure(gas.liquid, gas.molar_mass, kelvin)
    if kelvin < gas.critical[0] and (condensed or compressibility < 1 / 3):  # that of the critical point
        cure = "give its vessel" if gas.liquid else "give its rate"
        raise HazardError(f"{gas.name} is a liquid at {pressure / 1e5:.3g} bar and {temperature:g} °C: {cure}")
    gamma, density = gas.gamma, gas.density(kelvin, pressure)
    ratio = max(outside / pressure, (2 / (gamma + 1)) ** (gamma / (gamma - 1)))
    expansion = ratio ** (2 / gamma) - ratio ** ((gamma + 1) / gamma)
    diameter = hole * math.sqrt(discharge)
    rate = math.pi / 4 * diameter**2 * math.sqrt(2 * gamma / (gamma - 1) * pressure * density * expansion)
    ideal = Release(gas, rate, HOUR, height, diameter, temperature)
    real = math.sqrt(compressibility)  # a real gas is denser: more of it leaves, more slowly
    return _lasting(replace(ideal, rate=rate / real, speed=ideal.exit_speed(kelvin) * real), mass)


def _lasting(release: Release, mass: float) -> Release:
    duration = min(max(mass / release.rate, 1.0), HOUR) if release.rate else HOUR
    return replace(release, rate=min(release.rate, mass / duration), duration=duration)


@dataclass(frozen=True)
class Vessel:
    """A horizontal tank of liquefied gas under its own vapour pressure: m, the share that is full, and °C."""

    substance: Gas | str
    diameter: float
    length: float
    fill: float
    temperature: float

    @property
    def volume(self) -> float:
        return math.pi / 4 * self.diameter**2 * self.length


class _Spill(NamedTuple):
    rate: float  # kg/s
    mass: float
    kelvin: float
    molar_mass: float
    air_kelvin: float
    wind: float
    sun: float


@compiled
def vapour_pressure(liquid: Liquid, molar_mass: float, kelvin: float) -> float:
    """Clausius and Clapeyron, from the boiling point."""
    return ATMOSPHERE * math.exp(liquid.latent_heat * molar_mass / R * (1 / liquid.boils - 1 / kelvin))


@compiled
def _evaporate(liquid: Liquid, spill: _Spill) -> tuple[float, float, float]:
    """An hour of a pool with no bund: its highest rate, its diameter then, and all that has evaporated."""
    mass = spilled = gone = peak = peak_diameter = 0.0
    kelvin = spill.kelvin
    for step in range(round(HOUR / POOL_STEP)):
        added = min(spill.rate * POOL_STEP, spill.mass - spilled)
        if mass + added <= 1e-6 * spilled:
            break
        kelvin += (spill.kelvin - kelvin) * added / (mass + added)
        mass, spilled = mass + added, spilled + added
        area = mass / (liquid.density * POOL_DEPTH)
        diameter = math.sqrt(4 * area / math.pi)
        transfer = 0.004786 * spill.wind**0.78 * diameter**-0.11  # m/s: Mackay and Matsugu (1973), at Schmidt number 1
        flux = transfer * vapour_pressure(liquid, spill.molar_mass, kelvin) * spill.molar_mass / (R * kelvin)
        # A growing pool keeps meeting warm ground, which doubles the heat that it draws.
        conductance = 2 * CONCRETE / math.sqrt((step + 0.5) * POOL_STEP) + transfer * AIR_HEAT
        heat = conductance * (spill.air_kelvin - kelvin) + spill.sun - flux * liquid.latent_heat
        slope = conductance + flux * liquid.latent_heat**2 * spill.molar_mass / (R * kelvin**2)
        capacity = liquid.density * POOL_DEPTH * liquid.heat_capacity / POOL_STEP
        warmed = min(kelvin + heat / (capacity + slope), liquid.boils)
        # What the liquid gains and doesn't keep as warmth leaves as vapour, whether it boils or not.
        gained = conductance * (spill.air_kelvin - warmed) + spill.sun - capacity * (warmed - kelvin)
        lost = min(max(gained, 0.0) / liquid.latent_heat * area * POOL_STEP, mass)
        kelvin, mass, gone = warmed, mass - lost, gone + lost
        if lost / POOL_STEP > peak:
            peak, peak_diameter = lost / POOL_STEP, diameter
    return peak, peak_diameter, gone


def liquid_leak(vessel: Vessel, hole: float, weather: Weather) -> Release:
    """A hole `hole` m wide in the bottom of a vessel. The first rate holds until the vessel is empty, or for an hour.

    Liquid above its boiling point flashes, and the rest stays in the air as spray. Colder liquid forms a pool, which
    gives off its highest rate until as much has gone as would in an hour.
    """
    gas = find_gas(vessel.substance)
    if (liquid := gas.liquid) is None:
        raise HazardError(f"{gas.name} can't be worked out as a liquid: give its rate")
    require("the vessel's diameter", vessel.diameter, 0.05, 50, "m")
    require("the vessel's length", vessel.length, 0.05, 200, "m")
    require("the hole", hole, 1e-5, vessel.diameter, "m")
    require("the fill", vessel.fill, 0.001, 1)
    boils = liquid.boils - KELVIN
    require(f"the temperature of liquid {gas.name}", vessel.temperature, round(boils - 50), round(boils + 90), "°C")
    kelvin, mass = vessel.temperature + KELVIN, vessel.volume * vessel.fill * liquid.density
    pressure = max(vapour_pressure(liquid, gas.molar_mass, kelvin) - ATMOSPHERE, 0)
    speed = math.sqrt(2 * (pressure / liquid.density + GRAVITY * vessel.diameter * _level(vessel.fill)))
    rate = SHARP_EDGE * math.pi / 4 * hole**2 * liquid.density * speed
    if kelvin > liquid.boils + SPRAYS_ABOVE:
        spray = math.exp(-liquid.heat_capacity * (kelvin - liquid.boils) / liquid.latent_heat)
        return _lasting(Release(gas, rate, diameter=hole, temperature=boils, speed=speed, spray=spray), mass)
    sun = SUN * min(max(weather.air.inverse_length / inverse_length("C", weather.roughness), 0.0), 1.0)
    spill = _Spill(rate, mass, kelvin, gas.molar_mass, weather.air.kelvin, weather.wind_at(10), sun)
    peak, diameter, gone = _evaporate(liquid, spill)
    return _lasting(Release(gas, peak, diameter=diameter, temperature=min(vessel.temperature, boils), speed=0), gone)


def _level(fill: float) -> float:
    """How high the liquid stands in a horizontal cylinder, over its diameter."""
    angle = math.pi  # that the surface subtends; from here, Newton's method can't overshoot
    for _ in range(12):
        angle -= (angle - math.sin(angle) - 2 * math.pi * fill) / (1 - math.cos(angle))
    return (1 - math.cos(angle / 2)) / 2
