"""Digester, gas holder, steam reformer, condenser and water column, as hold-ups around the reactions' stoichiometry.

Time constants are in minutes; flows are in kg/h or kmol/h.
"""

from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.dynamics import Lags, Trajectory
from steadywatch.sim.reformer import tags

# What an operator sets. `load`, `steam` and `substrate` are shares of the design flow, `furnace` and `digester` are
# set points in °C, and `swing` is the amplitude of a limit cycle in the biogas flow loop, as a share of its set point.
DESIGN: Mapping[str, float] = {"load": 1, "steam": 1, "furnace": 850, "digester": 38, "substrate": 1, "swing": 0}

CARBON, HYDROGEN, OXYGEN = 12.011, 1.008, 15.999
CH4, CO, CO2 = CARBON + 4 * HYDROGEN, CARBON + OXYGEN, CARBON + 2 * OXYGEN
H2, H2O = 2 * HYDROGEN, 2 * HYDROGEN + OXYGEN

AMBIENT = 20.0
BIOGAS_FLOW, WATER_FLOW, GAS_PRODUCTION = 12.0, 10.0, 60.0
ENGINE_DRAW = 0.96  # kg/h for each % of level: a gas engine burns what the reformer leaves
COOLING_TIME = 200.0
HEAT_DEMAND = 8.0  # °C of dip for each kg/h more biogas, until the controller has caught up
SWING_PERIOD = 24.0
SHIFTED = 0.25  # share of the CO that the water-gas shift turns into CO2
CONDENSED, ABSORBED = 0.98, 0.85


class Reformer:
    def __init__(self) -> None:
        self._lag, self._wall = Lags(), 0.0

    def advance(self, minutes: Values, inputs: Mapping[str, Values]) -> Trajectory:
        cycle = 1 + inputs["swing"] * np.sin(2 * np.pi * minutes / SWING_PERIOD)
        biogas = self._lag("biogas valve", BIOGAS_FLOW * inputs["load"] * cycle, 1.5)
        water = self._lag("water pump", WATER_FLOW * inputs["steam"], 2)
        digester, share, level = self._digest(inputs["digester"], inputs["substrate"], biogas)
        furnace = self._heat(inputs["furnace"], biogas)
        condensate, removed, syngas = products(
            self._lag("tubes", biogas, 3), self._lag("evaporator", water, 3), share / 100, furnace
        )
        values = {
            tags.DIGESTER_TEMPERATURE: digester,
            tags.CH4_SHARE: share,
            tags.HOLDER_LEVEL: level,
            tags.BIOGAS: biogas,
            tags.WATER: water,
            tags.FURNACE: furnace,
            tags.CONDENSATE: self._lag("condenser", condensate, 8),
            tags.CO2_REMOVED: self._lag("column liquid", removed, 10),
            tags.SYNGAS: self._lag("column gas", syngas, 5),
        }
        return Trajectory(values, smooth={})

    def _digest(self, set_point: Values, substrate: Values, drawn: Values) -> tuple[Values, Values, Values]:
        """A warmer digester makes more and richer gas; more substrate makes more and leaner gas."""
        temperature = self._lag("digester", set_point, 30)
        feeding, warmth = self._lag("digestion", substrate, 25), temperature - DESIGN["digester"]
        produced = GAS_PRODUCTION * feeding * np.exp(0.03 * warmth)
        share = self._lag("holder mixing", 57 + 0.5 * warmth - 14 * (feeding - 1), 15)
        return temperature, share, self._lag("holder", (produced - drawn) / ENGINE_DRAW, 25)

    def _heat(self, set_point: Values, biogas: Values) -> Values:
        """The heater follows its set point upwards, but the furnace cools no faster than it loses heat."""
        kept = np.exp(-np.arange(1, len(set_point) + 1) / COOLING_TIME)
        wall = kept * np.maximum.accumulate(np.maximum((set_point - AMBIENT) / kept, self._wall))
        self._wall = wall[-1]
        dip = HEAT_DEMAND * (biogas - self._lag("heater controller", biogas, 15))
        return self._lag("furnace", AMBIENT + wall - dip, 12)


def products(biogas: Values, water: Values, share: Values, temperature: Values) -> tuple[Values, Values, Values]:
    """Condensate, CO2 removed and syngas, by CH4 + H2O → CO + 3 H2 and CO + H2O → CO2 + H2."""
    moles = biogas / (share * CH4 + (1 - share) * CO2)
    methane, steam = share * moles, water / H2O
    conversion = 1 / (1 + np.exp((650 - temperature) / 60))
    reformed = np.minimum(conversion * methane, steam / (1 + SHIFTED))
    shifted = SHIFTED * reformed
    vapour = H2O * (steam - reformed - shifted)
    dioxide = CO2 * (moles - methane + shifted)
    fuel = CH4 * (methane - reformed) + CO * (reformed - shifted) + H2 * (3 * reformed + shifted)
    return CONDENSED * vapour, ABSORBED * dioxide, fuel + (1 - CONDENSED) * vapour + (1 - ABSORBED) * dioxide
