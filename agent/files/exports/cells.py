"""What a cell looks like. The patterns run on its shape: in lower case, and with a 9 for every digit."""

import re
from enum import IntEnum
from functools import lru_cache

import polars as pl

_MONTH_NAMES = (
    "january januar jänner gennaio janvier enero janeiro januari",
    "february februar febbraio février fevrier febrero fevereiro februari",
    "march märz maerz mrz marzo mars março maart mrt",
    "april aprile avril abril",
    "may mai maggio mayo maio mei maj",
    "june juni giugno juin junio junho",
    "july juli luglio juillet julio julho",
    "august agosto août aout augustus",
    "september settembre septembre septiembre setembro",
    "october oktober ottobre octobre octubre outubro",
    "november novembre noviembre novembro",
    "december dezember dicembre décembre decembre diciembre dezembro",
)
MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in f"{names} {re.sub('[^ a-z]', 'ã', names)}".split()  # a garbled accent is ã in a shape
    for length in (3, 4, len(name))
}
LONGEST_TIME = 80  # characters

_GAP = "[-/._ ,年月년월]{1,2}"
_MONTH = f"(?:{'|'.join(name for name in MONTHS if len(name) == 3)})[a-zà-û]*"
_DAY, _YEAR, _NEAR = "99?(?:st|nd|rd|th)?", "(?:9999|99)", "(?: de |[-/._ ,]{0,2})"
_DATE = (
    f"9999{_GAP}(?:99?|{_MONTH}){_GAP}99?|99?{_GAP}99?{_GAP}{_YEAR}|(?:9999:99:99|99?:99?:9999)[ :_-]|"
    f"{_DAY}{_NEAR}{_MONTH}{_NEAR}{_YEAR}|{_MONTH}{_NEAR}{_DAY}{_GAP}{_YEAR}|9{{8}}|9{{6}}[ _t-]"
)
_HALF = r"[ap]\.? ?m\.?|[ap]\b|上午|下午|午前|午後|오전|오후"
_STAMPS = (
    f"(?:[a-z]{{3}} )?(?P<date>{_MONTH} 99?) (?P<clock>99?:.*)(?P<year> 9999)",
    f"(?P<clock>99?:[9:.]+(?: ?[ap]m)?)[ ,;_-]+(?P<date>{_DATE})",
    # A weekday may come first, or a PLC's `DT#`. The lazy `??` lets a month's name have its turn before that.
    f"(?:[a-zà-û]{{2,10}}[.,# ]{{1,3}}|d-)??(?P<date>{_DATE})"
    f"(?:,? (?:at|um|à) |[-t_ ,;:@/|.日일]*)(?P<clock>(?:(?:{_HALF}) ?)?9.*)?z?",
)
_AFTER_HOUR = (
    "(?:(?:(?P<dash>[-_])|[:.h時时시]? ?)(?P<minute>99?)(?:(?(dash)[-_ ]|(?:min|[:.m分분])? ?)(?P<second>99?)"
    "(?:(?P<mark>[.,: ]?|[-_](?=999$))(?P<fraction>9+))?)?)?"
    rf"\.?(?:min|[hms分秒초]| uhr)? ?(?P<half>{_HALF})? ?(?P<zone>[-+−a-z(\[].*)?"
)
_CLOCK = re.compile(f"(?P<before>{_HALF})? ?(?P<hour>99?){_AFTER_HOUR}")
_DURATIONS = (
    "(?P<minute>99?):(?P<second>99)[.,](?P<fraction>9+)",
    "(?:(?P<days>9{1,4})(?: days?,? |d ?|[. ]))?(?P<hour>9{1,6})"
    f"(?=:99?(?:[:.,]9+)*(?: ?(?:{_HALF}|uhr|utc|gmt|z))?$){_AFTER_HOUR}",
)
_DECORATED_CLOCK = (
    rf"(?:{_HALF}) ?99?(?::99){{1,2}}|9999 ?(?:utc|gmt)|99?(?::99){{1,2}}(?:\.9+)? ?(?:[a-z]{{1,3}}t|[-+] ?99?:99)"
)
_YEARLESS = re.compile(rf"(?:[a-z]{{3}} )?(?:99?[-/.]99?\.?|{_MONTH}[ -]99?|99?[ -]{_MONTH}),? 99?:")
# Databases pad a date with midnight, and a time of day with the first day of their calendar.
MIDNIGHT = "(?i)[ t](?:0?0:00(?::00(?:[.,]0+)?)?|12:00(?::00(?:[.,]0+)?)? ?am)$"
FIRST_DAY = "^(?:1899.12.3[01]|(?:1900|1970).01.01|(?:3[01].12|12.3[01]).1899|0?1.0?1.(?:1900|1970))[ T]"
UNIT_IN_CELL = "(?:[A-Za-z°º%‰µμΩ℃℉]|/(?![0-9]))[^;|]{0,15}"
# KNX's addresses, such as 1/2/10 and 1.1.20, can pass for dates.
ADDRESS = re.compile(r"([12]?\d|3[01])/[0-7]/(0|[1-9]\d{0,2})|((\d|1[0-5])\.){2}(0|[1-9]\d{0,2})")

_NUMBER = re.compile(rf"['$€£]?[-+−]? ?(?:\d[\d.,'’ ]*|[.,]\d+)(?:e[-+]?\d+)?-? ?(?:{UNIT_IN_CELL})?")
_NAME = r"(?<![9.,])e.*99|[a-df-z].*99|e[^-+9].*99|([a-z]+9){3}|^9+[a-z]+9[a-z]{2}"  # such as 10-FT-101
_SHAPE = str.maketrans("012345678\u00a0\u202f", "999999999  ")
GARBLED = re.compile(r"(?<=[a-z])(?:ã[\x80-\xbf]|[?\ufffd]{1,2})")  # as in `MÃ¤rz` and `M?rz`

# Each part of a time, such as `date` or `hour`: its shape, and the places of its digits among those of the cell.
Form = dict[str, tuple[str, list[int]]]


class Kind(IntEnum):
    EMPTY = 0
    TEXT = 1
    NUMBER = 2
    CLOCK = 3
    DATE = 4
    STAMP = 5


TIMES = (Kind.CLOCK, Kind.DATE, Kind.STAMP)


def shape_of(cell: str) -> str:
    shape = GARBLED.sub("ã", cell.translate(_SHAPE).lower().strip(" \t'#["))
    return " ".join(re.sub(r"^([^\[]*)\]$", r"\1", shape).split())


def _form(*matches: re.Match[str]) -> Form:
    form: Form = {}
    for match in matches:
        for name, part in match.groupdict().items():
            if part:
                first = match.string.count("9", 0, match.start(name))
                shape, places = form.get(name := {"year": "date", "before": "half"}.get(name, name), ("", []))
                form[name] = shape + part, [*places, *range(first, first + part.count("9"))]
    return form


@lru_cache(4096)
def stamp_form(shape: str) -> Form | None:
    """
    >>> stamp_form(shape_of("14 Mar 2025 8:05"))["minute"]
    ('99', [7, 8])
    """
    shape = re.sub("(?<=:99) [-–] 9.*", "", shape)  # a span counts from its start
    stamp = next(filter(None, (re.fullmatch(pattern, shape) for pattern in _STAMPS)), None)
    if not stamp or not stamp["clock"]:
        return _form(stamp) if stamp else None
    clock = _CLOCK.fullmatch(shape, *stamp.span("clock"))
    return _form(stamp, clock) if clock else None


@lru_cache(4096)
def duration_form(shape: str) -> Form | None:
    """Of a time of day, or a time since a start, such as `22:00:05` and `1 day, 02:00:00`."""
    return next((_form(match) for pattern in _DURATIONS if (match := re.fullmatch(pattern, shape))), None)


def lacks_year(cell: str) -> bool:
    """The hour in `03/14 22:00:00` must not pass for a year."""
    return bool(_YEARLESS.match(shape := shape_of(cell))) and not shape.endswith(" 9999")


def kind_of(cell: str) -> Kind:
    return _kind_of(cell.translate(_SHAPE))


def kinds_of(cells: list[str]) -> list[Kind]:
    shapes = "\0".join(cells).translate(_SHAPE).split("\0")
    return list(map(_kind_of, shapes) if len(shapes) == len(cells) else map(kind_of, cells))


@lru_cache(16384)
def _kind_of(cell: str) -> Kind:
    shape = shape_of(cell)
    if not shape or len(shape) > LONGEST_TIME or ("9" not in shape and shape.isascii()):
        return Kind.TEXT if cell else Kind.EMPTY
    if re.fullmatch(r"[-+]?9*[.,]?9+(e[-+]?9+)?", shape):
        return Kind.NUMBER
    if re.fullmatch(r"9{1,3}(\.9{1,3}){3}", shape) and not shape.endswith(".999" * 3):  # a host's address
        return Kind.TEXT
    if _YEARLESS.match(shape):
        return Kind.STAMP
    if form := stamp_form(shape):
        date = form["date"][0]
        if all(name in MONTHS for name in re.findall(_MONTH, date)) and ("clock" in form or not date.isdigit()):
            return Kind.STAMP if "clock" in form else Kind.DATE
    if duration_form(shape) or re.fullmatch(_DECORATED_CLOCK, shape):
        return Kind.CLOCK
    is_number = _NUMBER.fullmatch(shape) and shape.count(" ") < 4 and not re.search(_NAME, shape)
    return Kind.NUMBER if is_number else Kind.TEXT


def as_text(column: pl.Series) -> pl.Series:
    """Any column as trimmed text, with no nulls."""
    if column.dtype == pl.String:
        return column.str.strip_chars().fill_null("")
    text = column.cast(pl.String).fill_null("")
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text
