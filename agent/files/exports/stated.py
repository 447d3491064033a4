"""What the lines above a table state of times that have no date: their start, their unit and their period."""

import re
from itertools import combinations

import polars as pl

from steadywatch.agent.files.exports.cells import GARBLED, MONTHS, Kind, kind_of
from steadywatch.agent.files.exports.dates import OrderEvidence
from steadywatch.agent.files.exports.stamps import NO_TIME, Stamps, dates_in, offset_of, read_stamps
from steadywatch.agent.files.exports.words import size_in
from steadywatch.agent.files.read_options import DateOrder

_LINE = r"(?im)^\W*(?:[a-z]+ )?"
_START = rf"{_LINE}(?:start|begin|trigger(?:ed|[ _]?time|[ _]?date)|messbeginn|inizio|début)[^\W\d]*\W(.*)"
_PERIOD = r"sampl[a-z]+[ _]?(?:time|interval|period|rate|frequency)?|intervall?o?|time[ _]?step|dt|abtast\w+"


def stated_unit(preamble: str) -> float:
    return size_in("".join(re.findall(rf"{_LINE}(?:time[ _]?(?:units?|base)|zeiteinheit)\W+([a-zµ]+)", preamble)[:1]))


def stated_period(preamble: str) -> float:
    """In microseconds, from a line such as `Sampling interval: 10 s` or `Sample rate [Hz], 50`; or 0."""
    pattern = rf"{_LINE}(?:{_PERIOD})\W+(?:(\w+)[)\]]\W*)?(\d*[.,]?\d+(?:e-\d+)?) ?([a-zµ]*)(?![/\w])"
    for before, digits, after in re.findall(pattern, preamble):
        number, unit = float(digits.replace(",", ".")), (before or after).lower()
        if number and (period := number * size_in(unit) or {"hz": 1e6, "khz": 1e3}.get(unit, 0) / number):
            return period
    return 0


def stated_start(preamble: str, order: DateOrder | None) -> Stamps | None:
    """Its date and its time of day may stand in two cells or two lines, among other things."""
    said = re.findall(r"[^\s,=']+", GARBLED.sub("ã", " ".join(re.findall(_START, preamble)).lower()))
    parts = [it for it in said if re.search(r"\d|^[ap]m$", it) or it.strip(".") in MONTHS or offset_of(it) is not None]
    for first, end in sorted(combinations(range(len(parts[:20]) + 1), 2), key=lambda it: it[0] - it[1]):
        cell, dates = pl.Series([" ".join(parts[first:end])]), OrderEvidence()
        dates.add(dates_in(cell) if kind_of(cell[0]) >= Kind.DATE else ())
        if dates.days and (found := dates.order or order) and (start := read_stamps(cell, found)).times[0] != NO_TIME:
            return start
    return None
