"""What the operator does to the reformer, and what happens to it."""

from collections.abc import Iterator, Mapping

import numpy as np

from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.sim.plant import Phase, Plant, Scenario, hold, move, once, repeated
from steadywatch.sim.reformer.model import AMBIENT, DESIGN, Reformer
from steadywatch.sim.reformer.tags import TAGS, UNITS

REFORMER = Plant(TAGS, UNITS, lambda _seed: Reformer())
COLD = {**DESIGN, "load": 0, "steam": 0, "furnace": AMBIENT}


def set_load(minutes: int, load: float) -> Phase:
    return move(minutes, load=load, steam=load)


def start_up(load: float = 1) -> list[Phase]:
    """Heat in stages. Steam goes in before biogas, as dry methane would coke the catalyst."""
    warming = [move(70, furnace=250), hold(150), move(90, furnace=550), hold(160), move(10, steam=0.5 * load)]
    return [*warming, move(90, furnace=850), hold(40), set_load(40, load)]


def shut_down() -> list[Phase]:
    return [set_load(30, 0.5), hold(30), move(10, load=0), hold(20), move(10, steam=0, furnace=AMBIENT)]


def trip(minutes_down: int, load: float = 1) -> list[Phase]:
    """Feeds and heater are cut at once; the hot restart follows."""
    cut = Phase(1, {"load": 0, "steam": 0, "furnace": AMBIENT}, "trip")
    restart = [move(1, furnace=450), move(60, furnace=850, steam=0.5 * load), hold(10), set_load(30, load)]
    return [cut, hold(minutes_down), *restart, Phase(1, {}, "recovered")]


def _operation(seed: int) -> Iterator[Phase]:
    random = np.random.default_rng(seed)
    while True:
        yield hold(int(random.integers(1440, 4 * 1440)))
        yield from trip(int(random.integers(40, 120)), round(random.uniform(0.7, 1.05), 2))


_DEMO = repeated(
    hold(160),
    move(5, load=0.8, steam=0.8, furnace=810, digester=36, substrate=1.15),
    hold(315),
    move(10, swing=0.06),
    hold(100),
    move(10, swing=0, digester=38, substrate=1),
    hold(300),
    *trip(60),
    hold(217),
)
_LOADS = set_load(1, 0.8), set_load(60, 0.6), set_load(1, 0.9), set_load(20, 1)
_LOAD_CHANGES = repeated(*(phase for change in _LOADS for phase in (hold(300), change)))
_OSCILLATION = repeated(hold(300), move(30, swing=0.05), hold(240), move(30, swing=0), hold(360))
_DRIFT = repeated(
    hold(360),
    move(600, digester=32, substrate=1.25, load=0.6, steam=0.65),
    hold(480),
    move(1440, digester=38, substrate=1, load=1, steam=1),
)
_CAMPAIGN = once(
    hold(160),
    *start_up(0.7),
    hold(260),
    *trip(70, 0.8),
    hold(240),
    *shut_down(),
    move(30, digester=36.5, substrate=0.85),
    hold(560),
    move(30, digester=38, substrate=1),
    *start_up(0.9),
    hold(900),
    set_load(15, 1),
    hold(850),
    move(30, furnace=880, substrate=1.1),
    hold(600),
    set_load(10, 0.85),
)

SCENARIOS: Mapping[str, Scenario] = {
    "campaign": Scenario(REFORMER, 6200 * MINUTE, COLD, _CAMPAIGN),
    "cold_start": Scenario(REFORMER, 22 * HOUR, COLD, once(hold(180), *start_up())),
    "load_changes": Scenario(REFORMER, 28 * HOUR, DESIGN, _LOAD_CHANGES),
    "trip": Scenario(REFORMER, 16 * HOUR, DESIGN, once(hold(360), *trip(90))),
    "shutdown": Scenario(REFORMER, 30 * HOUR, DESIGN, once(hold(360), *shut_down())),
    "drift": Scenario(REFORMER, 2 * DAY, DESIGN, _DRIFT),
    "oscillation": Scenario(REFORMER, 16 * HOUR, DESIGN, _OSCILLATION),
    "steady": Scenario(REFORMER, 7 * DAY, DESIGN, once()),
    "operation": Scenario(REFORMER, 28 * DAY, DESIGN, _operation),
    "demo": Scenario(REFORMER, 1280 * MINUTE, DESIGN, _DEMO),
}
