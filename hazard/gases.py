"""The gases, and the limits that a reach is measured to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.errors import HazardError, require

R = 8.314462  # J/(mol K)
GRAVITY = 9.81
KELVIN = 273.15
ATMOSPHERE = 101_325.0  # Pa
AIR_MOLAR_MASS = 0.02896  # kg/mol
AIR_HEAT_CAPACITY = 29.1  # J/(mol K)
PPM = 1e6


class Liquid(NamedTuple):
    """Properties at the normal boiling point."""

    boils: float  # K
    latent_heat: float  # J/kg
    density: float  # kg/m³
    heat_capacity: float  # J/(kg K)


@dataclass(frozen=True)
class Gas:
    """A pure gas or a mixture. Limits are in ppm by volume of the whole gas in air."""

    name: str
    molar_mass: float  # kg/mol
    heat_capacity: float  # J/(mol K)
    critical: tuple[float, float]  # K and Pa
    toxic: Mapping[str, float] = field(default_factory=dict, hash=False)  # by the limit's name
    flammable: float | None = None  # the lower limit
    liquid: Liquid | None = None

    @property
    def gamma(self) -> float:
        return self.heat_capacity / (self.heat_capacity - R)

    def density(self, kelvin: float, pressure: float = ATMOSPHERE) -> float:
        """As an ideal gas."""
        return pressure * self.molar_mass / (R * kelvin)

    def compressibility(self, kelvin: float, pressure: float) -> float:
        """By Redlich and Kwong's equation of state."""
        warmth, load = kelvin / self.critical[0], pressure / self.critical[1]
        a, b = 0.42748 * load / warmth**2.5, 0.08664 * load / warmth
        return float(max(root.real for root in np.roots([1, -1, a - b - b * b, -a * b]) if abs(root.imag) < 1e-9))


AIR = Gas("air", AIR_MOLAR_MASS, AIR_HEAT_CAPACITY, (132.5, 37.9e5))
# Toxic limits are AEGL-2 for 60 minutes. CO2 has none, so it takes its IDLH.
GASES = {
    gas.name: gas
    for gas in (
        Gas("CH4", 0.01604, 35.7, (190.6, 46.0e5), {}, 44_000, Liquid(111.7, 511e3, 422, 3480)),
        Gas("CO2", 0.04401, 37.1, (304.1, 73.8e5), {"CO2 40,000 ppm": 40_000}),
        Gas("H2S", 0.03408, 34.2, (373.1, 90.0e5), {"H2S 27 ppm": 27}, 40_000, Liquid(212.9, 546e3, 949, 2000)),
        Gas("CO", 0.02801, 29.1, (132.9, 35.0e5), {"CO 83 ppm": 83}, 109_000),
        Gas("SO2", 0.06407, 39.9, (430.6, 78.8e5), {"SO2 0.75 ppm": 0.75}, None, Liquid(263.1, 389e3, 1461, 1360)),
        Gas("NH3", 0.01703, 35.6, (405.5, 113.5e5), {"NH3 160 ppm": 160}, 150_000, Liquid(239.8, 1370e3, 682, 4470)),
        Gas("Cl2", 0.07091, 33.9, (416.9, 79.9e5), {"Cl2 2 ppm": 2}, None, Liquid(239.1, 288e3, 1563, 940)),
        Gas("C2H4O", 0.04405, 47.9, (469.0, 71.9e5), {"C2H4O 45 ppm": 45}, 26_000, Liquid(283.6, 580e3, 882, 1970)),
    )
}
_NAMES = {name.lower(): name for name in GASES} | {
    "methane": "CH4",
    "carbon dioxide": "CO2",
    "hydrogen sulphide": "H2S",
    "carbon monoxide": "CO",
    "sulphur dioxide": "SO2",
    "ammonia": "NH3",
    "chlorine": "Cl2",
    "ethylene oxide": "C2H4O",
}


def biogas(methane: float = 55.0, h2s: float = 2000.0) -> Gas:
    """Biogas with so many % of methane and ppm of H2S. The rest is CO2.

    >>> biogas(60, h2s=1000).toxic["H2S 27 ppm"]  # 2.7 % of this gas in air
    27000.0
    """
    require("methane", methane, 0, 100, "%")
    require("h2s", h2s, 0, PPM, "ppm")
    sour = h2s / PPM
    fuel = min(methane / 100, 1 - sour)
    parts = [(GASES[name], share) for name, share in (("CH4", fuel), ("H2S", sour), ("CO2", 1 - fuel - sour))]
    burning = sum(share / gas.flammable for gas, share in parts if gas.flammable)  # Le Chatelier's rule
    means = sum(share * np.array([gas.molar_mass, gas.heat_capacity, *gas.critical]) for gas, share in parts)
    molar_mass, heat_capacity, kelvin, pressure = np.asarray(means).tolist()
    toxic = {name: ppm / share for gas, share in parts if share > 1e-12 for name, ppm in gas.toxic.items()}
    return Gas("biogas", molar_mass, heat_capacity, (kelvin, pressure), toxic, 1 / burning if burning else None)


def find_gas(gas: Gas | str) -> Gas:
    if isinstance(gas, Gas):
        return gas
    name = gas.strip().lower().replace("_", " ").replace("-", " ").replace("sulf", "sulph")
    if name == "biogas":
        return biogas()
    if name not in _NAMES:
        raise HazardError(f"the gas {gas!r} is not known: give biogas, {', '.join(GASES)}")
    return GASES[_NAMES[name]]
