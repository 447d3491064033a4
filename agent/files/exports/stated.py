"""What the lines above a table state: the start, unit and period of times that have no date, and the decimal mark."""

import re
from itertools import combinations

import polars as pl

from steadywatch.agent.files.exports.cells import GARBLED, MONTHS, Kind, kind_of
from steadywatch.agent.files.exports.dates import readings
from steadywatch.agent.files.exports.stamps import NO_TIME, ZONES, dates_in, read_stamps
from steadywatch.agent.files.exports.words import size_in
from steadywatch.agent.files.read_options import DecimalMark

_LINE = r"(?im)^\W*(?:[a-z]+ )?"
_START = rf"{_LINE}(?:(?:ge)?start|begin|trigger(?:ed|[ _]?(?:time|date|zeit))|messbeginn|inizio|début)[^\W\d]*\W(.*)"
_DATED = r"(?im)^\W*(?:(?:record|measure|test|sampl|mess)[a-z]* ?)?(?:dat[ea]|datum|time|(?:uhr)?zeit)\W+(\d+[-./:].*)"
_UNIT = rf"{_LINE}(?:time|zeit|x)[ _-]?(?:units?|base|einheit|basis)\W+([a-zµ]+)"
_PERIOD = r"sampl[a-z]+[ _]?(?:time|interval|period|rate|frequency)?|intervall?o?|time[ _]?step|dt|abtast\w+"


def stated_unit(preamble: str) -> float:
    return size_in("".join(re.findall(_UNIT, preamble)[:1]))


def stated_marks(preamble: str) -> set[DecimalMark]:
    said = re.findall(r"decimal[ _]?(?:point|separator|mark)\W+(dot|point|period|comma)\b", preamble.lower())
    return {"comma" if it == "comma" else "point" for it in said}


def stated_period(preamble: str) -> float:
    """In microseconds, from a line such as `Sampling interval: 10 s` or `Sample rate [Hz], 50`; or 0."""
    pattern = rf"{_LINE}(?:{_PERIOD})\W+(?:(\w+)[)\]]\W*)?(\d*[.,]?\d+(?:e-\d+)?) ?([a-zµ]*)(?![/\w])"
    for before, digits, after in re.findall(pattern, preamble):
        number, unit = float(digits.replace(",", ".")), (before or after).lower()
        if number and (period := number * size_in(unit) or {"hz": 1e6, "khz": 1e3}.get(unit, 0) / number):
            return period
    return 0


def stated_start(preamble: str) -> str:
    """Its date and its time of day may stand in two cells or two lines, among other things, or in the sheet's name."""
    for lines in (re.findall(_START, preamble) + re.findall(more, preamble) for more in ("^$", _DATED, "^Sheet (.*)")):
        said = re.findall(r"[^\s,='()\[\]]+", GARBLED.sub("ã", " ".join(lines).lower()))
        kept = [it for it in said if re.search(r"\d|^[ap]m$", it) or it.strip(".") in MONTHS or it in ZONES]
        for first, end in sorted(combinations(range(len(kept[:20]) + 1), 2), key=lambda it: it[0] - it[1]):
            cell = pl.Series([text := " ".join(kept[first:end])])
            is_one = kind_of(text) >= Kind.DATE and len(re.findall(r"\b(?:19|20)\d\d\b", text)) < 2  # not from, to
            orders = [order for date, *_ in (dates_in(cell) if is_one else ()) for order in readings(date)]
            if orders and read_stamps(cell, orders[0]).times[0] != NO_TIME:
                return text
    return ""
