"""The reformer's instruments, and the settings that suit them."""

from collections.abc import Mapping

from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.plan import RunningWhen, UnitOptions
from steadywatch.sim.plant import Instrument

CORIOLIS_ERROR = 0.0075
THERMOCOUPLE_ERROR = 0.004

DIGESTER_TEMPERATURE = "plant/digester/temperature"
CH4_SHARE = "plant/digester/ch4_share"
HOLDER_LEVEL = "plant/digester/holder_level"
BIOGAS = "plant/reformer/biogas"
WATER = "plant/reformer/water"
FURNACE = "plant/reformer/furnace"
CONDENSATE = "plant/reformer/condensate"
CO2_REMOVED = "plant/reformer/co2_removed"
SYNGAS = "plant/reformer/syngas"

TAGS: Mapping[str, Instrument] = {
    DIGESTER_TEMPERATURE: Instrument("°C", 38.0, THERMOCOUPLE_ERROR, 0.8, 2, 90 * MINUTE),
    CH4_SHARE: Instrument("%", 57.0, 0.005, 0.7, 1, 90 * MINUTE),
    HOLDER_LEVEL: Instrument("%", 50.0, 0.01, 0.5, 1, 90 * MINUTE),
    BIOGAS: Instrument("kg/h", 12.0, CORIOLIS_ERROR, 0.6, 3, 60 * MINUTE, cut_off=True),
    WATER: Instrument("kg/h", 10.0, CORIOLIS_ERROR, 0.3, 3, 60 * MINUTE, cut_off=True),
    FURNACE: Instrument("°C", 850.0, THERMOCOUPLE_ERROR, 0.8, 1, 90 * MINUTE),
    CONDENSATE: Instrument("kg/h", 4.6, CORIOLIS_ERROR, 0.7, 3, 60 * MINUTE, cut_off=True),
    CO2_REMOVED: Instrument("kg/h", 9.1, CORIOLIS_ERROR, 0.7, 3, 60 * MINUTE, cut_off=True),
    SYNGAS: Instrument("kg/h", 8.3, CORIOLIS_ERROR, 0.6, 3, 60 * MINUTE, cut_off=True),
}

# The reformer runs while it is hot. Judged by its feed, a trip would look like a unit that was switched off.
UNITS: Mapping[str, UnitOptions] = {
    "digester": UnitOptions(tags=("plant/digester/*",), optional=(HOLDER_LEVEL,)),
    "reformer": UnitOptions(tags=("plant/reformer/*",), running_when=RunningWhen(FURNACE, above=300.0)),
}


def mass_balance(means: Mapping[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    """The flows into and out of the reformer unit, in kg/h by tag. At steady state their sums are equal."""
    return {tag: means[tag] for tag in (BIOGAS, WATER)}, {tag: means[tag] for tag in (CONDENSATE, CO2_REMOVED, SYNGAS)}
