"""Which columns hold the times."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import FIRST_DAY, MIDNIGHT, TIMES, Kind, as_text, lacks_year
from steadywatch.agent.files.exports.columns import ExportColumn, named
from steadywatch.agent.files.exports.dates import readings
from steadywatch.agent.files.exports.inputs import NoTableError
from steadywatch.agent.files.exports.numbers import read_numbers
from steadywatch.agent.files.exports.stamps import offset_of
from steadywatch.agent.files.exports.stated import stated_period, stated_start, stated_unit
from steadywatch.agent.files.exports.timing import SERIAL, Scale, Timing, calendar_of, choose_scale
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, parse_duration


def find_timings(columns: list[ExportColumn], preamble: str, options: ReadOptions) -> list[Timing]:
    """Every way to time the rows, from left to right. `preamble` is the sheet's name and the text above them."""
    if chosen := [named(columns, name, "--time-column") for name in options.time_columns]:
        found = _days(chosen, demanded=True) or _parts(chosen, by_place=True)
        if found := found or _written(chosen, options, demanded=True) or _counted(chosen, preamble, options):
            return found
        raise UserError(f"the column {chosen[0].label!r} holds no times that can be read: check --time-column")
    found = _written(columns, options)
    if not any(timing.dated for timing in found):
        numeric = _counted(_numeric_times(columns), preamble, options)
        dated = [timing for timing in numeric if timing.dated]
        dated = _parts([it for it in columns if not (dated and it.may_count)]) or dated or _days(columns)
        bare = [f"times such as {it.filled[0]!r}" for it in columns if it.kind is Kind.STAMP]  # `_written` took none
        bare += ["its months and days" for a, b in pairwise(columns) if {a.key, b.key} == {"month", "day"} and a.filled]
        if (yearless := bare and not dated) and not options.sample_period:
            raise UserError(f"{bare[0]} have no year: export them with it, or give --sample-period or --time-column")
        hours = [(it.index, *_minutes_and_seconds(it, columns)) for it in columns if it.key in words.DATE_PARTS[3]]
        found = [] if yearless else dated or found or [Timing("clock", it) for it in hours if it[1:]][:1] or numeric
    if found:
        return found
    example = next((f" (not {it.filled[0][:40]!r})" for it in columns if it.key in words.TIME and it.filled), "")
    try:
        given = options.sample_period and parse_duration(options.sample_period)
    except ValueError as error:
        raise UserError(f"--sample-period: {error}") from error
    if period := given or (all(it.kind is not Kind.TEXT for it in columns) and stated_period(preamble)):
        return [Timing("rows", (), Scale("rows", period, dated=False))]
    lists = [it for it in columns if it.kind is Kind.TEXT and len(set(it.filled)) == len(it.cells)]
    dating = preamble if any(it.key in words.SOURCE for it in lists) else preamble.partition("\n")[0]  # not a summary
    if lists and not example and stated_start(dating):
        return [Timing("rows", (), Scale("one round of readings", 0, dated=False))]
    cure = "name it with --time-column, or give --sample-period if the rows have no times"
    raise NoTableError(f"no column holds times that can be read{example}: {cure}")


def check_time_of_day(date: ExportColumn, rest: list[ExportColumn]) -> None:
    """Dates that repeat beside a time of day that can't be read: every reading would land on midnight."""
    repeats = date.kind is Kind.DATE and len(set(date.filled)) <= len(date.filled) / 2
    for column in (it for it in rest if repeats and _time_unit(it) != DAY):
        if column.key in words.TIME - words.ALSO_READINGS and column.varies and re.search(r"\d", column.filled[0]):
            cure = f"export it as hh:mm:ss, or give --time-column {date.index + 1} to use the dates alone"
            cell = column.filled[0][:40]
            raise UserError(f"the time of day {cell!r} in the column {column.label!r} can't be read: {cure}")


def _is_compact_date(column: ExportColumn, demanded: bool) -> bool:
    """Digits such as 20250312 or 202503122200."""
    is_named = words.names_time(column.name)
    if column.kind is not Kind.NUMBER or not (demanded or column.index < 2 or is_named):
        return False
    form = r"((?:19[7-9]|20[0-6])\d{5})(?:[0-2]\d(?:[0-5]\d){0,2}(?:\.?\d{3})?)?"
    cells = column.filled
    if column.key in ("date", "datum", "yymmdd", "ddmmyy") and all(len(it) == 6 and it.isdigit() for it in cells):
        return len(set(cells)) < len(cells) and all(map(readings, set(cells)))
    fitting = sum(bool(match and readings(match[1])) for match in map(re.compile(form).fullmatch, cells))
    return fitting > 0.9 * len(cells) and (len(cells[0]) > 8 or demanded or not column.name or is_named)


def _is_date_only(column: ExportColumn) -> bool:
    if column.kind is Kind.STAMP:
        return bool(pl.Series(column.filled).str.contains(MIDNIGHT).sum() > 0.9 * len(column.filled))
    return column.kind is Kind.DATE or len(column.filled[0]) in (6, 8)


def _written(columns: list[ExportColumn], options: ReadOptions, demanded: bool = False) -> list[Timing]:
    timings: list[Timing] = []
    taken: set[int] = set()
    for column in columns:
        dated = column.kind in (Kind.DATE, Kind.STAMP) or (not options.time_unit and _is_compact_date(column, demanded))
        if not dated or column.index in taken or lacks_year(column.filled[0]):
            continue
        timing = Timing("stamp", (column.index,))
        free = [it for it in columns if it is not column and it.index not in taken]
        if _is_date_only(column) and (clock := _clock_for(column, free, demanded)):
            halves = [it.index for it in free if it.filled and {cell.upper() for cell in it.filled} <= {"AM", "PM"}]
            timing = _with_clock(Timing("stamp", (column.index, clock.index, *halves[:1])), clock)
            timing.columns += _minutes_and_seconds(clock, free) if timing.clock_digits == 2 else ()
        after = next((it for it in free if it.index == max(timing.columns) + 1), None)
        is_zone = after and after.kind is Kind.TEXT and offset_of(after.filled[0]) is not None
        if after and is_zone and re.search("tz|zone", after.key):
            timing.columns += (after.index,)
        if after and after.key in words.MILLISECONDS and after.numbers.max(initial=0) < 1000:
            timing.milliseconds = after.index
        taken.update(timing.columns)
        timings.append(timing)
    return timings or [Timing("clock", (it.index,)) for it in columns if it.kind is Kind.CLOCK]


def _clock_for(date: ExportColumn, columns: list[ExportColumn], demanded: bool) -> ExportColumn | None:
    """The time of day that goes with a column of dates."""
    for column in sorted(columns, key=lambda it: (it.kind is not Kind.CLOCK, abs(it.index - date.index - 0.1))):
        follows = column.index == date.index + 1
        is_named = demanded or words.names_only_time(column.name) or column.key in words.DATE_PARTS[3]
        is_named |= follows and bool(re.fullmatch("[ecmp][sd]t|utc|gmt|cet|lst|hod|hrmn|hrmin|hourminute", column.key))
        dotted = column.filled and all(re.fullmatch(r"\d\d?[-.h]\d\d[-.m]\d\d\S*", it) for it in column.filled[:9])
        if column.kind is Kind.CLOCK or (dotted and (is_named or follows)):
            return column
        if follows and column.kind is Kind.NUMBER and column.key not in words.TAG | words.SOURCE:
            round_the_clock = set(column.numbers) in (set(range(24)), set(range(1, 25)))  # whatever it is called
            is_named |= round_the_clock and np.median(np.diff(column.numbers)) in (0, 1)
        daily = len(set(date.filled)) == len(date.filled) > 2  # then `Hours` is a reading
        daily |= _time_unit(column) == DAY and column.numbers.max(initial=0) > 1  # a logbook's running day
        if is_named and not daily and column.kind is Kind.NUMBER and column.numbers.max(initial=0) <= 240_000:
            return column
        if is_named and follows and column.kind is Kind.STAMP and not _is_date_only(column):
            return column if re.match(FIRST_DAY, column.filled[0]) else None
    return None


def _time_unit(column: ExportColumn) -> float:
    unit = column.unit or words.split_unit(column.name)[1] or column.key
    return words.size_in(unit) if unit.isalpha() else 0


def _with_clock(timing: Timing, clock: ExportColumn) -> Timing:
    """Say how a time of day that is written as a number counts: `2230`, `22.30`, `22.5` or `0.9375`."""
    if clock.kind is not Kind.NUMBER:
        return timing
    if (sizes := set(map(words.size_in, words.words(f"{clock.name} {clock.unit}"))) - {0}) in ({SECOND}, {MINUTE}):
        return replace(timing, clock_size=int(*sizes))
    cells = as_text(clock.series)
    cells = cells.filter(cells.str.contains(r"^[0-9]"))
    if cells.str.contains(r"^[0-9]+(\.0)?$").all():
        digits = int(cells.str.strip_suffix(".0").str.len_bytes().to_numpy().max(initial=0))
        if np.mean(clock.numbers % 100 >= (25 if digits < 3 else 60)) > 0.1:
            cure = f"if it counts from the start, give --time-column {clock.index + 1} and --time-unit"
            raise UserError(f"the column {clock.label!r} beside the date holds no time of day: {cure}")
        size = HOUR if digits < 3 and cells.str.ends_with(".0").any() else 0
        return replace(timing, clock_digits=0 if size else digits + digits % 2, clock_size=size)
    minutes = set(cells.str.extract(r"^[0-9]{1,2}[-.h]([0-9]{2})(?:[-.m][0-9]{2}\S*)?$").unique())
    if None not in minutes and max(minutes) < "60" and minutes != {"00", "50"}:
        return timing
    is_share = clock.key not in words.DATE_PARTS[3] and read_numbers(cells).values.max() <= 1
    return replace(timing, clock_size=DAY if is_share else HOUR)


def _days(columns: list[ExportColumn], demanded: bool = False) -> list[Timing]:
    """A day of the year, or a numbered day with a time of day."""
    numeric = [it for it in columns if it.kind is Kind.NUMBER and len(it.numbers)]
    year = next((it for it in numeric if it.key in words.DATE_PARTS[0] and it.numbers.min() >= 1900), None)
    day = next((it for it in numeric if it.key in words.DAY_OF_YEAR and it.numbers.max() <= 367), None)
    if not day and not any(it.key in words.DATE_PARTS[1] for it in columns):
        day = next((it for it in numeric if it.key == "day" and it.numbers.max() <= 367), None)
    if not day or (not year and day.key == "day" and len(set(day.filled)) == len(day.filled)):
        return []
    if year and day.numbers.max() <= 31 and (np.diff(day.numbers) < -20).any():
        raise UserError(f"{day.name} starts again each month, and no column names the month: add one")
    timing = Timing("days", (day.index,), year=year.index if year else None)
    free = [it for it in columns if it not in (year, day)]
    if (day.numbers % 1).any() or not (clock := _clock_for(day, free, demanded)):
        return [timing] if year or day.key != "day" else []
    if not year and clock.kind is Kind.NUMBER and (clock.numbers.max() > 2400 or (np.diff(clock.numbers) >= 0).all()):
        return []  # it never starts again, so it is the time itself
    return [_with_clock(replace(timing, columns=(day.index, clock.index, *_minutes_and_seconds(clock, free))), clock)]


def _minutes_and_seconds(hour: ExportColumn, columns: list[ExportColumn]) -> tuple[int, ...]:
    """The columns that follow one of hours."""
    minute, second = (next((it for it in columns if it.index == hour.index + step), None) for step in (1, 2))
    if not minute or minute.key not in words.DATE_PARTS[4] or not set(minute.numbers) <= set(range(61)):
        return ()  # `Min` can be a minimum
    return (minute.index, second.index) if second and second.key in words.DATE_PARTS[5] else (minute.index,)


def _parts(columns: list[ExportColumn], by_place: bool = False) -> list[Timing]:
    """Year, month, day, hour, minute and second, each in a column."""
    found: list[ExportColumn] = []
    for names in words.DATE_PARTS:
        free = [it for it in columns if it not in found and it.kind not in TIMES]
        after = found[-1].index + 1 if found else -1
        free.sort(key=lambda it: ("#" in it.name, it.index != after))  # not a running `Day #`, or one further off
        if not (part := next((it for it in free if by_place or it.key in names), None)):
            break
        found.append(part)
    if len(found) < 3 or found[0].kind is not Kind.NUMBER:
        return []
    if len(found) == 3 and (clock := _clock_for(found[2], [it for it in columns if it not in found], False)):
        found.append(clock)
    timing = Timing("parts", tuple(it.index for it in found))
    return [_with_clock(timing, found[3]) if len(found) == 4 else timing]


def _numeric_times(columns: list[ExportColumn]) -> list[ExportColumn]:
    numeric = [it for it in columns if it.kind is Kind.NUMBER]
    least = "min" if any(it.key == "max" for it in numeric) else None  # then it counts no minutes
    by_name = [it for it in numeric if words.names_time(it.name) and it.key != least]
    if dated := by_name if _is_day_and_share(by_name) else [it for it in by_name if calendar_of(it.numbers)]:
        return dated
    # `T` is a temperature as often as a time, and `Run time` a reading: they must at least run one way.
    sure = [it for it in by_name if it.key in words.TIME or (words.names_only_time(it.name) and it.runs_one_way)]
    paired = [it for it in by_name if it.runs_one_way]
    if len(paired) > 1 and 2 * len(paired) == len(numeric):
        return paired
    if sure:
        best = max(sure, key=lambda it: (it.runs_one_way, it.key not in words.ALSO_READINGS, _time_unit(it) != DAY))
        return [it for it in sure if it.key == best.key]
    ends = [it for it in numeric[:2] + numeric[-1:] if it.runs_one_way and len(numeric) + len(columns) > 2]
    first = [it for it in ends[:1] if it is columns[0] and (not it.name or it in by_name or _time_unit(it))]
    return ([it for it in ends if calendar_of(it.numbers)] or first)[:1]


def _is_day_and_share(columns: list[ExportColumn]) -> bool:
    """A spreadsheet's date and its time of day, both left as numbers."""
    numbers = [it.numbers for it in columns if len(it.numbers)]
    return bool(len(numbers) == len(columns) == 2 and numbers[1].max() <= 1 and 25_000 < numbers[0].min() < 75_000)


def _counted(columns: list[ExportColumn], preamble: str, options: ReadOptions) -> list[Timing]:
    columns = [it for it in columns if it.kind is Kind.NUMBER and len(it.numbers)]
    if _is_day_and_share(columns):
        return [Timing("number", (columns[0].index, columns[1].index), SERIAL)]
    if options.sample_period and not options.time_columns and all(it.counts_rows for it in columns):
        return []
    for it in (it for it in columns if words.size_in(it.unit) and not options.time_unit):
        if words.size_in(words.split_unit(it.name)[1]) not in (0, words.size_in(it.unit)):
            raise UserError(f"the column {it.label!r} has {it.unit} in the row of units: give --time-unit")
    stated = stated_unit(preamble), stated_period(preamble)
    names = {it: f"{it.name} {it.unit} {re.findall('[a-zµ]*$', it.filled[-1])[0]}" for it in columns}  # or in each cell
    scales = [choose_scale(name, it.numbers, *stated, options) for it, name in names.items()]
    scales = scales[:1] * len(scales) if stated[1] else scales  # the first period is that of the first column
    return [Timing("number", (it.index,), scale) for it, scale in zip(columns, scales, strict=True)]
