"""The answers with which the report opens, and the tables of events and of sensors' faults."""

import heapq
from collections.abc import Iterator, Mapping

from steadywatch.agent.happened import failed_start_ups, faults_text, minute
from steadywatch.agent.replay import frames
from steadywatch.agent.replay.results import Results, UnitResult
from steadywatch.agent.views.report.parts import Facts, Line, ReportTable, Section
from steadywatch.agent.words import counted, length, share, tallied
from steadywatch.detectors.events import EventFrame
from steadywatch.detectors.logbook.answers import UnitAnswers, unit_answers

Following = Mapping[int, EventFrame]  # a unit's events, by their start

MOST_LISTED = 5
NO_UNIT = "For availability, trips and start-ups, give --config a unit. “steadywatch suggest” proposes some."
_TITLES = {
    name: name.replace("_", " ").capitalize()
    for name in ("unit_name", "kind", "start", "end", "planned", "trip", "tag", "fault")
}
_TITLES |= {"first_tag": "First to move", "hours": "", "usual_hours": "Usual hours"}


def opening(results: Results, *, sensors: bool) -> Section:
    parts: list[Facts] = [_unit(unit, results) for unit in results.units.values()]
    parts += [_sensors(results)] if sensors else []
    lead = "In the whole record, by the final labels." + f" {NO_UNIT}" * (not results.units)
    return Section("happened", "What happened", lead, parts)


def events(results: Results) -> Section | None:
    if not results.units:
        return None
    table = ReportTable(
        "events", frames.event_frame(results), _TITLES, rare=["planned", "trip"], measures={"usual_hours": ("", 0.1)}
    )
    return Section("events", "Events", "A trip is an upset or a shutdown that was not planned.", [table])


def spells(results: Results) -> Section | None:
    if not results.happenings.spells:
        return None
    table = ReportTable("sensors", frames.sensor_frame(results), _TITLES)
    return Section("sensors", "Sensor faults", "Each spell in which a sensor was at fault.", [table])


def _unit(unit: UnitResult, results: Results) -> Facts:
    answers = results.happenings.units.get(unit.name) or unit_answers(unit.name, [])
    shares = {
        "available": (answers.running, answers.due),
        "steady while it ran": (answers.spent["steady"], answers.running),
    }
    figures = [(share(*parts), caption) for caption, parts in shares.items() if parts[1]]
    for thing, listed in {"trip": answers.trips, "start-up": answers.start_ups}.items():
        figures.append((f"{len(listed):,}", thing + "s" * (len(listed) != 1)))
    following = {event.start: event for event in unit.events}
    lines = [Line(_time_spent(answers)), *_start_ups(answers, results), *_trips(answers, following, results)]
    if answers.trips and not unit.options.planned:
        lines.append(Line("With no planned_when, every stop and every change of load counts as a trip."))
    if not unit.options.running:
        lines.append(Line("With no running_when, it is never off."))
    return Facts(unit.name, figures, lines)


def _time_spent(answers: UnitAnswers) -> str:
    times = {
        "Ran for {}": answers.running,
        "Off as planned for {}": answers.planned_off,
        "Off unplanned for {}": answers.spent["off"] - answers.planned_off,
        "No data for {}, which counts in no share": answers.spent["no_data"],
    }
    return " ".join(f"{words.format(length(time))}." for words, time in times.items() if time)


def _start_ups(answers: UnitAnswers, results: Results) -> Iterator[Line]:
    yield from (Line(f"{line}.") for line in failed_start_ups(answers, results.clock))
    if slowest := answers.slowest_start_up:
        usual = f", against a usual {length(slowest.usual)}" * bool(slowest.usual)
        last = f". Longest on the move: {slowest.moving[0][0]}" if slowest.moving else ""
        head = "Slowest start-up" if len(answers.start_ups) > 1 else "Start-up"
        yield _event_line(slowest, f"{_length(slowest)}{usual}{last}", results, head)


def _trips(answers: UnitAnswers, following: Following, results: Results) -> Iterator[Line]:
    """Those that stopped the unit come before any upset."""
    off = {it: following.get(it.end, it) for it in answers.trips if it.kind == "shutdown"}
    listed = heapq.nlargest(
        MOST_LISTED, answers.trips, key=lambda it: (it in off, (off[it].end if it in off else it.end) - it.start)
    )
    head = "Trips"
    if len(listed) < len(answers.trips):
        head = f"The {len(listed)} worst trips"
        if answers.first_movers:
            yield Line(tallied(answers.first_movers), "First to move")
    for trip in sorted(listed, key=lambda it: it.start):
        what = f"Shut down, then off for {_length(off[trip])}" if trip in off else f"Upset for {_length(trip)}"
        yield _event_line(trip, what + f". First to move: {trip.first_tag}" * bool(trip.first_tag), results, head)
        head = ""


def _length(event: EventFrame) -> str:
    return length(event.end - event.start) + " or more" * event.open


def _event_line(event: EventFrame, text: str, results: Results, head: str) -> Line:
    tag = event.first_tag or (event.moving[0][0] if event.moving else "")
    return Line(text, head, minute(event.start, results.clock), tag, event.start, event.end)


def _sensors(results: Results) -> Facts:
    sick = results.happenings.sensors
    lines: list[Line] = []
    for sensor in sick[:MOST_LISTED]:
        own = (spell for spell in results.happenings.spells if spell.tag == sensor.tag)
        worst = max(own, key=lambda spell: spell.end - spell.start)
        lost = f"{length(sensor.lost)} in {counted(sensor.spells, 'spell')}"
        text = f"{lost}: {faults_text(sensor)}. {sensor.advice.capitalize()}."
        lines.append(Line(text, "" if lines else "Most time lost", sensor.tag, sensor.tag, worst.start, worst.end))
    figures = [(f"{len(sick):,} of {len(results.tags):,}", "had a fault")]
    return Facts("Sensors", figures, lines)
