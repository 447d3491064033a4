"""Times and durations are whole microseconds; times count from 1970-01-01."""

import re

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LONGEST = 36_500 * DAY

_SPELLINGS = {
    1_000: "ms",
    SECOND: "s sec secs second seconds",
    MINUTE: "m min mins minute minutes",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    7 * DAY: "w week weeks",
}
_UNITS = {name: size for size, names in _SPELLINGS.items() for name in names.split()}
_PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*"


def parse_duration(text: str) -> int:
    """Read a duration as an engineer writes it.

    >>> parse_duration("1h 30min") == parse_duration("1.5h") == 90 * MINUTE
    True
    """
    written = text.strip().lower()
    parts = re.findall(_PART, written) if re.fullmatch(f"(?:{_PART})+", written) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{text!r} is not a duration: write a number and a unit, such as 60s, 90min, 3h or 2d")
    duration = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if not 1 <= duration <= LONGEST:
        raise ValueError(f"the duration {text!r} must be more than zero and at most 100 years")
    return round(duration)


def format_duration(duration: float) -> str:
    """Write a duration so that `parse_duration` reads it back, to four figures.

    >>> format_duration(90 * MINUTE), format_duration(3 * HOUR), format_duration(1.5 * SECOND)
    ('90min', '3h', '1.5s')
    """
    for name, size in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if duration >= 2 * size or (duration == size):
            return f"{duration / size:.4g}{name}" if duration < 1000 * size else f"{duration / size:.0f}{name}"
    return f"{duration / SECOND:.4g}s" if duration >= SECOND else f"{duration / 1000:.4g}ms"
