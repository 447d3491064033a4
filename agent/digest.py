"""What the agent saw, as a short text that fits a phone."""

from collections.abc import Collection, Iterator
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

from steadywatch.agent.clock import PlantClock
from steadywatch.agent.happened import event_lines, faults_text, minute
from steadywatch.agent.state.logbook import Lookback, look_back
from steadywatch.agent.times import wall_clock
from steadywatch.agent.words import counted, length, printable, share
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.logbook.answers import UnitAnswers

MOST_UNITS, MOST_TRIPS, MOST_SENSORS = 12, 3, 5


def digest(
    folder: Path, span: int, *, zone: str | None = None, units: Collection[str] = (), now: int | None = None
) -> str:
    """Of the `span` up to `now`, from a state folder, whether its agent runs or not. Raises UserError.

    `units` leaves out the others, and their sensors. Times and lengths are microseconds.
    """
    now = wall_clock() if now is None else now
    seen = look_back(folder, span, now, units)
    if seen is None:
        return "Steadywatch has had no readings yet.\n"
    clock = PlantClock.of_zone(ZoneInfo(zone) if zone else UTC, seen.start, seen.end)
    parts = [_heading(seen, now, clock), *_units(seen, clock), _sensors(seen)]
    return "\n\n".join("\n".join(map(printable, part)) for part in parts) + "\n"


def _heading(seen: Lookback, now: int, clock: PlantClock) -> Iterator[str]:
    yield f"Steadywatch, {minute(seen.start, clock)} to {minute(seen.end, clock)} {clock.name}"
    if now - seen.newest > HOUR:
        yield f"No readings for {length(now - seen.newest)}, since {minute(seen.newest, clock)}."


def _units(seen: Lookback, clock: PlantClock) -> Iterator[list[str]]:
    known = seen.happened.units
    names = sorted({*seen.units, *known}, key=lambda name: (-len(known[name].trips) if name in known else 0, name))
    for name in names[:MOST_UNITS]:
        yield list(_unit(known[name], seen, clock)) if name in known else [f"{name}: no data"]
    if rest := names[MOST_UNITS:]:
        trips = sum(len(known[name].trips) for name in rest if name in known)
        yield [f"{counted(len(rest), 'more unit')}, with {counted(trips, 'trip')}."]


def _unit(answers: UnitAnswers, seen: Lookback, clock: PlantClock) -> Iterator[str]:
    spent = answers.spent
    shares = (("available", answers.running, answers.due), ("steady", spent["steady"], answers.running))
    told = ", ".join(f"{word} {share(part, whole)}" for word, part, whole in shares if whole)
    yield f"{answers.unit}: {told or ('off as planned' if spent['off'] else 'no data')}"
    planned = f" ({length(answers.planned_off)} planned)" * bool(answers.planned_off)
    unjudged = seen.end - seen.start - spent.total()  # before the agent began, and where no label is final yet
    rest = (("Off", spent["off"], planned), ("No data", spent["no_data"], ""), ("Not judged", unjudged, ""))
    yield ". ".join([f"Ran {length(answers.running)}", *(f"{a} {length(time)}{b}" for a, time, b in rest if time)])
    if not answers.trips:
        yield "No trips"
    yield from event_lines(answers, clock)
    worst = sorted(answers.trips, key=lambda it: (it.kind == "shutdown", it.end - it.start))[-MOST_TRIPS:]
    for trip in sorted(worst, key=lambda it: it.start):
        lasted = length(trip.end - trip.start) + " so far" * trip.open
        yield f"- {minute(trip.start, clock)} {trip.kind}, {lasted}" + f", {trip.first_tag}" * bool(trip.first_tag)


def _sensors(seen: Lookback) -> Iterator[str]:
    sensors = seen.happened.sensors
    yield f"{counted(len(sensors), 'sensor')} to look at" if sensors else "No sensor faults"
    for sensor in sensors[:MOST_SENSORS]:
        yield f"- {sensor.tag}, {length(sensor.lost)} lost: {faults_text(sensor)}. {sensor.advice.capitalize()}"
    if len(sensors) > MOST_SENSORS:
        yield f"- and {len(sensors) - MOST_SENSORS:,} more"
