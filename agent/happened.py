"""Trips, start-ups and sensors' faults in words, for the summary and the digest."""

from collections.abc import Iterator

from steadywatch.agent.clock import PlantClock
from steadywatch.agent.words import counted, length, tallied
from steadywatch.detectors.logbook.answers import SickSensor, UnitAnswers


def minute(time: int, clock: PlantClock) -> str:
    return clock.moment(time)[:16]


def event_lines(answers: UnitAnswers, clock: PlantClock) -> Iterator[str]:
    if answers.trips:
        stops = sum(trip.kind == "shutdown" for trip in answers.trips)
        told = f"{counted(len(answers.trips), 'trip')}, {stops or 'none'} of them to off"
        told += f"; the last at {minute(answers.trips[-1].start, clock)}"
        yield f"{told}. First to move: {tallied(movers)}" if (movers := answers.first_movers) else told
    if slowest := answers.slowest_start_up:
        usual = f" (usually {length(slowest.usual)})" * bool(slowest.usual)
        took = f"took {length(slowest.end - slowest.start)}{usual}, at {minute(slowest.start, clock)}"
        count = len(answers.start_ups)
        yield f"{count:,} start-ups; the slowest {took}" if count > 1 else f"1 start-up, which {took}"
    yield from failed_start_ups(answers, clock)


def failed_start_ups(answers: UnitAnswers, clock: PlantClock) -> Iterator[str]:
    if failed := answers.failed_start_ups:
        last = "; the last" * (len(failed) > 1) + f" at {minute(failed[-1].end, clock)}"
        yield f"{counted(len(failed), 'start-up')} failed, and went back to off{last}"


def faults_text(sensor: SickSensor) -> str:
    words = [fault.replace("bad_value", "bad values") for fault, _ in sensor.faults]
    if len(words) == 1:
        return words[0]
    return ", ".join(f"{word} {length(time)}" for word, (_, time) in zip(words, sensor.faults, strict=True))
