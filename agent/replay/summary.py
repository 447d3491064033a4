"""The summary that `replay` prints."""

import heapq
from collections.abc import Iterator, Sequence

from steadywatch.agent.happened import event_lines, faults_text
from steadywatch.agent.replay import wording
from steadywatch.agent.replay.answers import closure_text, findings, kpi_text
from steadywatch.agent.replay.results import Results, TagResult, UnitResult
from steadywatch.agent.replay.wording import number
from steadywatch.agent.words import aligned, counted, length, printable, share, some
from steadywatch.detectors.events import STEADY, Period, UnitPeriod
from steadywatch.detectors.logbook.answers import UnitAnswers, unit_answers

ROWS_ON_A_SCREEN = 25
SENSORS_SHOWN = 10


def summary(results: Results, *, periods: bool = True, most: int | None = None, all_tags: bool = False) -> str:
    """With `most`, each table is cut to that many rows, and says which it shows."""
    tags = _tags(results, None if all_tags else most)
    parts = [_what_was_read(results), tags, _units(results), _findings(results), _sensors(results)]
    units = [unit for unit in results.units.values() if periods or unit.options.kpis or unit.options.balances]
    parts += [_periods(results, most)] * periods + [_unit_periods(results, units, most)] * bool(units)
    return "\n\n".join(filter(None, ("\n".join(map(printable, part)) for part in parts))) + "\n"


def _what_was_read(results: Results) -> Iterator[str]:
    source = f" from {some([path.name for path in results.files])}" if results.files else ""
    yield f"Read {counted(results.readings, 'reading')} of {counted(len(results.tags), 'tag')}{source}"
    yield f"Span: {wording.span(results)}" + ("" if results.zoned else "; the times have no zone")
    if not any(tag.bad for tag in results.tags.values()):
        yield "No bad readings"
    yield from wording.remarks(results)


def _tags(results: Results, most: int | None) -> Iterator[str]:
    tags = list(results.tags.values())
    if most and len(tags) > most:
        yield f"The {most} least steady of {len(tags):,} tags (--all lists all)"
        tags = heapq.nsmallest(most, tags, key=lambda tag: tag.tally.shares[STEADY] / sum(tag.tally.shares))
    header = "Tag,Unit,Readings,Every,Judged by,Window,Tolerance,Steady,Transient,Outliers,Unknown,Periods"
    yield from _table(header, "<<>><<<>>>>>", [_tag_row(tag) for tag in tags])


def _tag_row(tag: TagResult) -> list[str]:
    return [
        *(tag.name, tag.options.unit, f"{tag.info.count:,}"),
        *(wording.sample_period(tag), wording.judged(tag), wording.window(tag), wording.tolerance(tag)),
        *wording.shares(tag),
        f"{len(tag.periods):,}",
    ]


def _units(results: Results) -> Iterator[str]:
    answers = {name: results.happenings.units.get(name) or unit_answers(name, []) for name in results.units}
    header = "Unit name,Tags,Available,Steady,Running,Off,No data,Trips,Start-ups,Periods,Moving longest"
    yield from _table(header, "<>>>>>>>>><", [_unit_row(unit, answers[name]) for name, unit in results.units.items()])
    for name, each in answers.items():
        yield from (f"{name}: {line}" for line in event_lines(each, results.clock))


def _findings(results: Results) -> Iterator[str]:
    return (sentence for unit in results.units.values() for sentence in findings(unit))


def _unit_row(unit: UnitResult, answers: UnitAnswers) -> list[str]:
    shares = (answers.running, answers.due), (answers.spent["steady"], answers.running)
    return [
        *(unit.name, str(len(unit.tags))),
        *(share(part, whole) if whole else "-" for part, whole in shares),
        *(length(time) for time in (answers.running, answers.spent["off"], answers.spent["no_data"])),
        *(f"{len(listed):,}" for listed in (answers.trips, answers.start_ups, unit.periods)),
        ", ".join(f"{tag} ({length(time)})" for tag, time in answers.moving[:2]),
    ]


def _sensors(results: Results) -> Iterator[str]:
    sensors = results.happenings.sensors
    if len(sensors) > (most := SENSORS_SHOWN):
        yield f"The {most} that lost most time of {len(sensors):,} sensors with faults (--sensors writes them all)"
    rows = [[it.tag, length(it.lost), f"{it.spells:,}", faults_text(it), it.advice] for it in sensors[:most]]
    yield from _table("Sensor,Time lost,Spells,Faults,What to do", "<>><<", rows)


def _periods(results: Results, most: int | None) -> Iterator[str]:
    periods = [period for tag in results.tags.values() for period in tag.periods]
    shown = sorted(heapq.nlargest(most, periods, key=_duration)) if most else periods
    yield _title("steady period", len(shown), len(periods), "--periods")
    rows = [
        [
            *(period.tag, *_when(period, results), f"{period.samples:,}", f"{period.outliers:,}"),
            *(number(period.mean, period.std or period.tolerance), number(period.std)),
            (options := results.tags[period.tag].options).judged_unit,
            f"{number(period.amount)} {options.unit}".rstrip() if options.totaliser else "",
            "off or dead" if period.flat else "",
        ]
        for period in shown
    ]
    yield from _table("Tag,Start,End,Length,Samples,Outliers,Mean,Std,Unit,Amount,Flat", "<<<>>>>><><", rows)


def _unit_periods(results: Results, units: list[UnitResult], most: int | None) -> Iterator[str]:
    periods = [period for unit in units for period in unit.periods]
    shown = sorted(heapq.nlargest(most, periods, key=_duration)) if most else periods
    whose = f" of {some([unit.name for unit in units])}" if len(units) < len(results.units) else ""
    yield _title("unit period", len(shown), len(periods), "--unit-periods", whose)
    rows = [[period.unit, *_when(period, results), kpi_text(period.kpis), closure_text(period)] for period in shown]
    yield from _table("Unit name,Start,End,Length,KPIs,Balances", "<<<><<", rows)


def _title(thing: str, shown: int, total: int, option: str, whose: str = "") -> str:
    if shown < total:
        return f"The {shown} longest of {counted(total, thing)}{whose} (--all lists all, and {option} writes them)"
    return (counted(total, thing) if total else f"No {thing}s") + whose


def _duration(period: Period | UnitPeriod) -> int:
    return period.end - period.start


def _when(period: Period | UnitPeriod, results: Results) -> tuple[str, str, str]:
    return results.clock.moment(period.start), results.clock.moment(period.end), length(_duration(period))


def _table(header: str, sides: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield from aligned([header.split(","), *rows], sides)
