"""Counts, lengths, shares and tables as people read them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from steadywatch.detectors.words import some as some


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def tallied(counts: Iterable[tuple[str, int]]) -> str:
    """
    >>> tallied([("FT101", 1200), ("TT102", 3)])
    'FT101 (1,200), TT102 (3)'
    """
    return some([f"{name} ({count:,})" for name, count in counts])


def length(duration: int) -> str:
    """A duration in its two largest units.

    >>> length(100 * MINUTE), length(50 * HOUR)
    ('1h 40min', '2d 2h')
    """
    for (big, big_name), (small, small_name) in pairwise([(DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")]):
        if duration >= big:
            whole, rest = divmod((duration + small // 2) // small, big // small)
            return f"{whole}{big_name} {rest}{small_name}" if rest else f"{whole}{big_name}"
    return format_duration(duration) if duration else "0s"


def share(part: float, whole: float) -> str:
    """A percentage that says 0 or 100 only where that is exact."""
    if not part or part == whole:
        return "100%" if part else "0%"
    return "<0.1%" if part < whole / 1000 else ">99.9%" if part > whole * 0.999 else f"{part / whole:.1%}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> Iterator[str]:
    """A header and its rows, less the columns that are empty below it. `sides` has < or > for each column."""
    widths = [max(map(len, column)) if any(column[1:]) else 0 for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, sides, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells if width).rstrip()


def printable(line: str) -> str:
    """A tag's name must not steer the terminal, or begin a line."""
    return line if line.isprintable() else "".join(char if char.isprintable() else " " for char in line)
