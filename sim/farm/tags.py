"""The agricultural plant's instruments, and the settings that suit them."""

from collections.abc import Mapping

from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.plan import RunningWhen, UnitOptions
from steadywatch.sim.plant import Instrument

FEED = "farm/digester/feed"
MIXER = "farm/digester/mixer"
HEATING = "farm/digester/heating"
TEMPERATURE = "farm/digester/temperature"
GAS = "farm/digester/gas"
CH4 = "farm/digester/ch4"
H2S = "farm/digester/h2s"
HOLDER_LEVEL = "farm/holder/level"
BLOWER = "farm/holder/blower"
FLARE = "farm/holder/flare"
RUN_REQUEST = "farm/chp/run_request"
CHP_GAS = "farm/chp/gas"
POWER = "farm/chp/power"
HEAT = "farm/chp/heat"
WIND_SPEED = "farm/weather/wind_speed"
WIND_DIRECTION = "farm/weather/wind_direction"
AIR_TEMPERATURE = "farm/weather/air_temperature"

FEED_CYCLE, MIXER_CYCLE, HEATING_CYCLE = HOUR, 30 * MINUTE, 40 * MINUTE
ANALYSIS_EVERY = 30 * MINUTE
SLOW, FAST = 6 * HOUR, 30 * MINUTE  # the windows of the digester and of the engine

TAGS: Mapping[str, Instrument] = {
    FEED: Instrument("t/h", 1.25, 0.015, 0.3, 2, SLOW, 0.03, cut_off=True, cycle=FEED_CYCLE, pulsed=True),
    MIXER: Instrument("kW", 6.0, 0.02, 0.5, 1, SLOW, 0.15, cut_off=True, cycle=MIXER_CYCLE, pulsed=True),
    HEATING: Instrument("°C", 55.0, 0.004, 0.6, 1, SLOW, 1.0, cycle=HEATING_CYCLE),
    TEMPERATURE: Instrument("°C", 40.0, 0.0012, 0.8, 2, SLOW),
    GAS: Instrument("m³", 250.0, 0.0, 0.0, 1, SLOW, 2.5, cycle=FEED_CYCLE, counts_from=940_000, wraps=1e6),
    CH4: Instrument("%", 53.0, 0.005, 0.3, 1, SLOW, held=ANALYSIS_EVERY),
    H2S: Instrument("ppm", 150.0, 0.06, 0.3, 0, SLOW, held=ANALYSIS_EVERY),
    HOLDER_LEVEL: Instrument("%", 50.0, 0.01, 0.5, 1, 90 * MINUTE),
    BLOWER: Instrument("m³/h", 375.0, 0.01, 0.5, 1, FAST, cut_off=True),
    FLARE: Instrument("m³/h", 400.0, 0.01, 0.5, 1, FAST, cut_off=True, sound=True),
    RUN_REQUEST: Instrument("", 1.0, 0.0, 0.0, 0, FAST, 0.1, held=MINUTE),
    CHP_GAS: Instrument("m³/h", 375.0, 0.01, 0.5, 1, FAST, cut_off=True),
    POWER: Instrument("kW", 800.0, 0.005, 0.3, 1, FAST, cut_off=True),
    HEAT: Instrument("kW", 860.0, 0.012, 0.7, 0, FAST, cut_off=True),
    WIND_SPEED: Instrument("m/s", 3.5, 0.3, 0.4, 1, HOUR, cut_off=True, sound=True),
    WIND_DIRECTION: Instrument("°", 360.0, 0.1, 0.4, 0, HOUR, 20.0, sound=True, wraps=360),
    AIR_TEMPERATURE: Instrument("°C", 20.0, 0.02, 0.7, 1, HOUR, 0.2, sound=True),
}

UNITS: Mapping[str, UnitOptions] = {
    "digester": UnitOptions(tags=("farm/digester/*",)),
    "chp": UnitOptions(tags=(CHP_GAS, POWER, HEAT), running_when=RunningWhen(POWER, above=50.0)),
}
