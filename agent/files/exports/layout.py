"""The part that each column plays. Wide, long, and a time column per tag are all lists of signals."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import TIMES, Kind
from steadywatch.agent.files.exports.columns import ExportColumn, named
from steadywatch.agent.files.exports.header import Header
from steadywatch.agent.files.exports.inputs import NoTableError
from steadywatch.agent.files.exports.quality import OPC_DA, code_of, is_verdict
from steadywatch.agent.files.exports.time_columns import check_time_of_day, find_timings
from steadywatch.agent.files.exports.timing import Timing
from steadywatch.agent.files.read_options import ReadOptions

_QUALITY_WORDS = words.QUALITY | words.TRUE_IS_GOOD | words.TRUE_IS_BAD
_ALSO_READINGS = {"v", "y", "state", "result", "measurement"}
_TYPED_VALUES = ("floatvalue", "doublevalue", "realvalue", "valuefloat", "intvalue", "valueint")


@dataclass(eq=False)
class SignalColumns:
    column: ExportColumn
    timing: Timing
    name: str = ""
    unit: str = ""
    quality: ExportColumn | None = None
    units: ExportColumn | None = None
    spare: list[int] = field(default_factory=list)  # columns that hold the value where this one is empty


@dataclass(frozen=True)
class Layout:
    signals: list[SignalColumns]
    timings: list[Timing]
    keys: list[ExportColumn]  # the columns that name a row's tag
    maybe_keys: list[ExportColumn]  # those that may; only all the rows can show it
    long: bool  # a row is one reading
    labels: list[ExportColumn]  # the keys, and those that may tell this table's tags from another's
    left_out: dict[ExportColumn, str]


def find_layout(columns: list[ExportColumn], header: Header, preamble: str, options: ReadOptions) -> Layout:
    wanted = [named(columns, name, "--value-column") for name in options.value_columns]
    keys = [named(columns, name, "--tag-column") for name in options.tag_columns if name.lower() != "none"]
    timings = find_timings([it for it in columns if it not in wanted + keys and not it.declared], preamble, options)
    timed = {index for it in timings for index in (*it.columns, it.year, it.milliseconds)}
    rest = [it for it in columns if it.index not in timed and it not in keys]
    left_out = {it: why for it in rest if it not in wanted and (why := _no_signal(it))}
    rest = [it for it in rest if it not in left_out]
    qualities = _quality_columns(columns, [it for it in rest if it not in wanted and not it.declared], options)
    rest = [it for it in rest if it not in qualities]
    timings = _in_use(timings, columns, rest)
    in_use = {index for it in timings for index in (*it.columns, it.year, it.milliseconds)}
    left_out |= {it: "another time" for it in columns if it.index in timed - in_use}
    if len(timings[0].columns) == 1 and not options.time_columns:
        check_time_of_day(columns[timings[0].columns[0]], rest)
    units = [it for it in rest if it.key in words.UNIT and it.kind is not Kind.NUMBER]
    times = list(zip(*(columns[index].cells for index in timings[0].columns), strict=True))
    maybe_long = len(set(times)) < 0.7 * len(times) or any(it.key in words.VALUE - _ALSO_READINGS for it in rest)
    maybe_keys = [it for it in rest if it not in wanted and len(timings) == 1 and _may_name_tags(it, maybe_long)]
    values = wanted or [it for it in rest if it not in units and not (it in maybe_keys and it.names_source)]
    values = [it for it in values if it.name != "table" or not any(each.declared for each in columns)]
    main = _main_value(values, wanted) if (keys or maybe_keys) and len(wanted) < 2 else None
    maybe_keys = [it for it in maybe_keys if it is not main]
    alone = all(it is main or it.kind is not Kind.NUMBER for it in values)
    if main and not options.tag_columns and (main.key in words.VALUE or not main.name or alone):
        keys = _tag_column(maybe_keys, main)
    long = bool(main and keys)
    if main and main.key in words.VALUE - _ALSO_READINGS and len(units) == 1:  # a row is a reading, with its codes
        values = [it for it in values if it is main or not 0 < len(set(it.numbers)) < 4 or (it.numbers % 1).any()]
    # A value has the time before it or, where the values come first, after it.
    starts = [min(it.columns, default=0) for it in timings]
    edges = starts[:-1] if any(it.index < starts[0] and it.kind is Kind.NUMBER for it in rest) else starts[1:]
    signals = [SignalColumns(it, timings[bisect(edges, it.index)]) for it in ([main] if main and long else values)]
    if not signals:
        raise NoTableError("it has times, but no column of values: export it again with them")
    signals[0].spare = [it.index for it in values if long and it is not main and it.key in _TYPED_VALUES]
    _name_signals(signals, columns, header, paired=len(timings) > 1)
    numeric = [it for it in signals if it.column.kind is not Kind.TEXT] or signals
    for column in units if len(units) > 1 or len(numeric) == 1 else ():
        owner = next((it for it in reversed(numeric) if it.column.index < column.index), numeric[0])
        owner.units = owner.units or column
    left_out |= _attach(qualities, signals, options)
    used = {*keys, *units, *(it.column for it in signals), *(it for it in rest if it.index in signals[0].spare)}
    for column in (it for it in rest if it not in used):
        why = "an identifier" if column.names_source else "not the value column"
        left_out[column] = "text" if column.kind is Kind.TEXT else why
    maybe_keys = [] if options.tag_columns else [it for it in maybe_keys if it not in keys]
    return Layout(signals, list(dict.fromkeys(it.timing for it in signals)), keys, maybe_keys, long, keys, left_out)


def _no_signal(column: ExportColumn) -> str:
    if column.kind is not Kind.NUMBER:
        return "another time" if column.kind in TIMES else ""
    if column.counts_rows:
        return "row numbers"
    is_time = words.names_only_time(column.name) and not words.TIME.isdisjoint({column.key, *words.words(column.name)})
    is_time &= column.key not in words.ALSO_READINGS
    elapsed = column.key in ("seconds", "secs", "unix") or is_time
    return "another time" if elapsed and (column.runs_one_way or column.key == "timems") else ""


def _in_use(timings: list[Timing], columns: list[ExportColumn], rest: list[ExportColumn]) -> list[Timing]:
    """All of them where each has values of its own beside it; otherwise the best."""
    if len(timings) == 1:
        return timings
    starts = [min(timing.columns) for timing in timings]
    values = [it.index for it in rest if it.kind is not Kind.TEXT and (it.filled or it.name)]
    edges = [*starts, len(columns) + starts[-1]] if values and values[0] > starts[0] else [-1, *starts]
    sizes = [sum(low < index < high for index in values) for low, high in pairwise(edges)]
    names = [columns[start].name for start in starts]
    alike = len(set(sizes)) == 1 or all(words.names_time(name) or not name for name in names)
    moving = [any(columns[index].varies for index in timing.columns) for timing in timings]
    stuck = any(not moves and len(columns[at].filled) > 2 for moves, at in zip(moving, starts, strict=True))
    tagged = any(it.key in words.TAG and it.kind is Kind.TEXT for it in rest)
    if all(sizes) and alike and not (stuck or tagged or any(re.search("_TM[xn]", name) for name in names)):
        return timings

    def merit(place: int) -> tuple[bool, ...]:
        column = columns[starts[place]]
        zoned = "utc" in column.name.lower() or bool(re.search(r"(Z|:\d\d[-+]\d\d:?\d\d)$", column.filled[0]))
        full = 2 * len(column.filled) > len(column.cells) or len(timings[place].columns) > 1
        with_clock = column.kind is not Kind.DATE or len(timings[place].columns) > 1
        bound = column.key in ("start", "stop") and "_time" in names
        return not bound, moving[place], full, with_clock, words.names_time(column.name) or column.index == 0, zoned

    return [timings[max(range(len(timings)), key=merit)]]


def _may_name_tags(column: ExportColumn, maybe_long: bool = False) -> bool:
    full = len(column.filled) >= 0.9 * len(column.cells)
    if column.declared or column.kind is not Kind.NUMBER:
        return column.names_source or (column.kind is Kind.TEXT and (full or maybe_long))
    suggestive = maybe_long or column.key in words.TAG | words.SOURCE or words.words(column.name)[-1:] == ("id",)
    return full and (column.names_source or (suggestive and all(map(str.isdigit, column.filled))))


def _main_value(values: list[ExportColumn], wanted: list[ExportColumn]) -> ExportColumn | None:
    """The value column, if this may be a long table."""
    generic = [it for it in values if it.key in words.VALUE]
    numeric = [it for it in values if it.kind is Kind.NUMBER and not it.names_source]
    ranked = sorted(generic, key=lambda it: (it.key != "value", it.key not in _TYPED_VALUES[:4], it not in numeric))
    if ranked and ranked[0].key in _ALSO_READINGS and set(numeric) - {ranked[0]}:
        ranked = []
    return next(iter(wanted or ranked or (numeric if len(numeric) == 1 else [])), None)


def _tag_column(candidates: list[ExportColumn], main: ExportColumn) -> list[ExportColumn]:
    candidates = [it for it in candidates if it.filled and len(it.filled) >= 0.9 * len(it.cells)]
    by_name = [it for it in candidates if (it.names_source and it.key in words.TAG) or "tag" in words.words(it.name)]
    if main.name and main.key not in words.VALUE | words.STATISTIC:
        by_name = [it for it in by_name if it.key.startswith(("tag", "var"))]
    if not main.name:
        by_name = [it for it in candidates if it.index < main.index and not it.name and it.kind is Kind.TEXT]
    return sorted(by_name, key=lambda it: (it.kind is not Kind.TEXT, not it.key.startswith("tag")))[:1]


def _subject(column: ExportColumn) -> str | None:
    """What a quality column's name says it is about: "" for `Quality`, `ft101` for `FT101 status`."""
    parts = words.words(column.name) if column.key not in _QUALITY_WORDS else ("quality",)
    for size in (2, 1):
        if len(parts) >= size and "".join(parts[-size:]) in _QUALITY_WORDS:
            return "".join(parts[:-size])
    return "".join(parts[1:]) if parts and parts[0] in _QUALITY_WORDS else None


def _own_key(column: ExportColumn) -> str:
    return re.sub("(valuey|value|val|wert)$", "", column.key)


def _quality_columns(columns: list[ExportColumn], rest: list[ExportColumn], options: ReadOptions) -> list[ExportColumn]:
    if options.quality_column and options.quality_column.lower() != "none":
        return [named(columns, options.quality_column, "--quality-column")]
    subjects = {key for it in rest if _subject(it) is None for key in (it.key, _own_key(it))}
    numbers = sum(it.kind is Kind.NUMBER and _subject(it) is None and not _may_name_tags(it) for it in rest)
    one_value = any(it.key in words.VALUE or (numbers == 1 and it.names_source) for it in rest)
    repeats = Counter(it.key for it in rest)

    def tells_quality(column: ExportColumn) -> bool:
        subject = _subject(column)
        if column.kind is Kind.NUMBER:
            codes = [code_of(cell.lower()) for cell in set(column.filled)] if subject is not None else [None]
            if None in codes or len(codes) > 12:
                return False
            if subject or column.key == "q":
                return bool(subject and subject in subjects) or 192 in codes
            plain = column.key in ("status", "stato", "flag", "flags") and repeats[column.key] == 1
            return any(code in OPC_DA for code in codes) or one_value or (numbers > 0 and not plain)
        if subject is not None and (not subject or subject in subjects):
            return bool(column.filled) or column.key != "q"
        good = sum(cell.lower().startswith("good") for cell in column.filled)
        return good > 0 and all(map(is_verdict, set(column.filled))) and not words.words(column.name)[1:]

    return [it for it in rest if tells_quality(it)]


def _attach(columns: list[ExportColumn], signals: list[SignalColumns], options: ReadOptions) -> dict[ExportColumn, str]:
    """Give each signal its quality column, and return those that are left over."""
    if (options.quality_column or "").lower() == "none":
        return dict.fromkeys(columns, "quality, ignored as asked")
    left_over = {}
    interleaved = len(columns) > 1 and any(columns[0].index < it.column.index < columns[-1].index for it in signals)
    worded = {it for it in columns if any(map(words.GOOD_TEXT.match, set(it.filled)))}
    trust = {it: (bool(_subject(it)), it.key == "opcquality", it in worded, "192" in it.filled) for it in columns}
    for column in sorted(columns, key=lambda it: (*trust[it], it.key not in words.TRUE_IS_BAD), reverse=True):
        subject = _subject(column)
        its = [it for it in signals if subject and subject in (it.column.key, _own_key(it.column))]
        if not its and interleaved and len(signals) > 1:
            before = [it for it in signals if it.column.index < column.index][-1:]
            after = [it for it in signals if it.column.index > column.index][:1]
            its = after if columns[0].index < signals[0].column.index else before
        elif not its and (not subject or options.quality_column or len(signals) == 1):
            its = signals
        if all(it.quality for it in its):
            left_over[column] = "a second quality column" if its else "the quality of a column that isn't read"
        for signal in its:
            signal.quality = signal.quality or column
    return left_over


def _name_signals(signals: list[SignalColumns], columns: list[ExportColumn], header: Header, paired: bool) -> None:
    tags = header.row(*words.TAGS_ROW) if len(signals) > 1 or signals[0].column.key not in words.VALUE else None
    for signal in signals:
        column = signal.column
        signal.name, unit = words.split_unit((tags and tags[column.index]) or column.name)
        signal.unit = column.unit or unit
        if paired and (column.name or column.filled):
            time = columns[signal.timing.columns[0]]
            own = re.sub(r"(?i)[ _.:-]+(value ?y?|wert)$", "", signal.name)
            if not own or words.key(own) in words.VALUE:
                stem = re.sub(r"(?i)(^|[ _.:-]+)(time ?stamp|date ?time|time|date|zeit)$", "", time.name)
                [above], _ = header.qualifier([column.index], min(column.index, time.index))
                own = ("" if words.names_only_time(stem) else stem) or above or own
            signal.name, unit = words.split_unit(own)
            signal.unit = signal.unit or unit
    _tell_apart(signals, header)


def _tell_apart(signals: list[SignalColumns], header: Header) -> None:
    """No two columns may become one tag."""
    namesakes = defaultdict(list)
    for signal in (it for it in signals if it.name or it.column.filled):
        namesakes[signal.name].append(signal)
    for name, its in (it for it in namesakes.items() if len(it[1]) > 1 or not it[0]):
        cells, below = header.qualifier([it.column.index for it in its], signals[0].column.index)
        for signal, (group, unit) in zip(its, map(words.split_unit, cells), strict=True):
            own = "" if group and words.key(name) in words.VALUE else name
            signal.name, signal.unit = (f"{own} {group}" if below else f"{group} {own}").strip(), signal.unit or unit
    counts = Counter(it.name for it in signals)
    siblings = Counter(words.stem(it.column.name) for it in signals)  # `Pump (A)` is no current beside `Pump (B)`
    written = Counter(it.column.name for it in signals)
    lone = sum(it.column.kind is Kind.NUMBER for it in signals) == 1
    for signal in signals:
        column = signal.column
        if not signal.name:
            signal.name = "value" if lone and column.kind is Kind.NUMBER else column.label
        elif counts[signal.name] > 1 or (siblings[signal.name] > 1 and signal.name != column.name):
            signal.name = column.name if written[column.name] == 1 else f"{signal.name} (column {column.index + 1})"
