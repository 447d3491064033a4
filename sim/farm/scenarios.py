"""What happens on the farm. Its clock starts at midnight."""

from collections.abc import Callable, Iterable, Mapping

from steadywatch.detectors.durations import DAY
from steadywatch.sim.farm.model import DESIGN, Farm
from steadywatch.sim.farm.tags import TAGS, UNITS
from steadywatch.sim.plant import Mark, Phase, Plant, Scenario, hold, move, once

FARM = Plant(TAGS, UNITS, Farm)


def _trip(minutes: int, part: str = "engine", mark: Mark = "trip") -> list[Phase]:
    return [Phase(1, {part: 0}, mark), hold(minutes - 1), Phase(1, {part: 1}), Phase(1, {}, "recovered")]


def _diary(*entries: tuple[int, str, list[Phase]]) -> Callable[[int], Iterable[Phase]]:
    """Each entry's phases show from that day, counted from 1, and that time of day."""
    phases: list[Phase] = []
    for day, clock, happening in entries:
        hour, minute = map(int, clock.split(":"))
        due = 1440 * (day - 1) + 60 * hour + minute
        phases += [hold(due - 1 - sum(phase.minutes for phase in phases)), *happening]
    return once(*phases)


_HEATER_FAILURE = _trip(36 * 60, "heater", "heater_failure")
_EVERYTHING = _diary((3, "09:20", _trip(100)), (5, "08:00", [move(1, feed=0.8)]), (13, "02:00", _HEATER_FAILURE))
_TRIPS = _diary(
    (5, "09:20", _trip(100)),
    (10, "17:45", _trip(150)),
    (16, "04:10", _trip(330)),  # during the start-up, and for long enough to light the flare
    (22, "02:00", _HEATER_FAILURE),
    (31, "07:05", _trip(45)),
    (38, "20:30", _trip(80)),
)

SCENARIOS: Mapping[str, Scenario] = {
    "farm": Scenario(FARM, 21 * DAY, DESIGN, _EVERYTHING),
    "farm_loads": Scenario(FARM, 14 * DAY, DESIGN, _diary((6, "08:00", [move(1, feed=0.75)]))),
    "farm_trips": Scenario(FARM, 42 * DAY, DESIGN, _TRIPS),
    "farm_steady": Scenario(FARM, 7 * DAY, DESIGN, once()),
}
