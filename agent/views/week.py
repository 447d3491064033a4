"""The last week's events and sensors, for the status page."""

from functools import lru_cache
from pathlib import Path

from steadywatch.agent.errors import UserError
from steadywatch.agent.state.logbook import Logbook, look_back
from steadywatch.agent.times import iso
from steadywatch.detectors.columns import Row, event_row
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.detectors.events import EventFrame
from steadywatch.detectors.logbook.answers import SickSensor, UnitAnswers

SPAN = 7 * DAY
MOST_UNITS, MOST_EVENTS, MOST_SENSORS = 50, 200, 20


def week_document(logbook: Logbook | None, now: int) -> Row:
    minute = now + -now % MINUTE
    return _document(logbook.folder, minute, logbook.writes) if logbook else {"units": [], "sensors": []}


@lru_cache(maxsize=1)
def _document(folder: Path, now: int, _writes: int) -> Row:
    try:
        seen = look_back(folder, SPAN, now)
    except UserError:
        return {"units": [], "sensors": [], "problem": "The events can't be read: see the agent's log."}
    if seen is None:
        return {"units": [], "sensors": []}
    events, _, answers, sensors = seen.happened
    units = sorted(answers.values(), key=lambda unit: (-len(unit.trips), unit.unit))[:MOST_UNITS]
    return {
        "start": iso(seen.start),
        "end": iso(seen.end),
        "total_units": len(answers),
        "units": [_unit(unit, [event for event in events if event.unit == unit.unit]) for unit in units],
        "total_sensors": len(sensors),
        "sensors": list(map(_sensor, sensors[:MOST_SENSORS])),
    }


def _unit(answers: UnitAnswers, events: list[EventFrame]) -> Row:
    return {
        "name": answers.unit,
        "availability": answers.availability,
        "steady_share": answers.steady_share,
        "running_hours": answers.running / HOUR,
        "no_data_hours": answers.spent["no_data"] / HOUR,
        "trips": len(answers.trips),
        "start_ups": len(answers.start_ups),
        "events": [event_row(it, iso) | {"open": it.open} for it in events[-MOST_EVENTS:]],
    }


def _sensor(sensor: SickSensor) -> Row:
    faults = {fault: time / HOUR for fault, time in sensor.faults}
    return {"tag": sensor.tag, "hours": sensor.lost / HOUR, "faults": faults, "advice": sensor.advice}
