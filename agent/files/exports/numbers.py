"""Cells as numbers: decimal marks, thousands marks, units and error text."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.cells import UNIT_IN_CELL, as_text
from steadywatch.agent.files.exports.words import BAD_TEXT, SWITCH
from steadywatch.agent.files.read_options import DecimalMark
from steadywatch.detectors.blocks import Values

Flags = NDArray[np.bool_]

_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_PARTS = re.compile(rf"['$€£]?([-+]? ?(?=[.,]?[0-9])(?:[0-9.,]|[ '][0-9]{{3}})+{_EXPONENT})(-?) ?({UNIT_IN_CELL})?")
_WITH_POINT = re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:,\d{{2,3}})*,\d{{3}}(?![eE])|\d*)(?:\.\d*)?{_EXPONENT}")
_WITH_COMMA = re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+(?![eE])|\d*)(?:,\d*)?{_EXPONENT}")
_ODD = str.maketrans("０１２３４５６７８９．，－−–’\u00a0\u202f\u2009", "0123456789.,---'   ")  # noqa: RUF001
_ALIKE = str.maketrans("23456789", "1" * 8)  # digits that show the same of a mark
_PREFIXES = {"p": -12, "n": -9, "µ": -6, "μ": -6, "u": -6, "m": -3, "": 0, "h": 2, "k": 3, "K": 3, "M": 6, "G": 9}
_SHORT = {"": 0, "K": 3, "k": 3, "Mil": 6, "Bil": 9}  # Grafana's "short" format


class Numbers(NamedTuple):
    values: Values  # NaN where a cell holds no number
    filled: Flags
    text: Flags  # cells that are neither numbers nor known error text
    units: NDArray[np.int64] | None = None  # places in `unit_names`
    unit_names: tuple[str, ...] = ()

    def take(self, rows: NDArray[np.int64] | slice) -> "Numbers":
        units = None if self.units is None else self.units[rows]
        return Numbers(self.values[rows], self.filled[rows], self.text[rows], units, self.unit_names)


class Mark(NamedTuple):
    """Decides the cells that can be read two ways. An `inferred` mark decides none once a cell contradicts it."""

    decimal: DecimalMark | None = "point"
    inferred: bool = False
    point_is_decimal: bool = False  # as in a comma-separated file


POINT = Mark()


@lru_cache(1 << 16)
def _meanings(cell: str) -> tuple[dict[DecimalMark, float], str]:
    """The cell's number with each decimal mark that could have written it, and its unit."""
    if not (match := _PARTS.fullmatch(cell.translate(_ODD).strip())):
        return {}, ""
    number = match[2] + match[1].replace(" ", "").replace("'", "")
    found: dict[DecimalMark, float] = {"point": float(number.replace(",", ""))} if _WITH_POINT.fullmatch(number) else {}
    if _WITH_COMMA.fullmatch(number):
        found["comma"] = float(number.replace(".", "").replace(",", "."))
    return found, (match[3] or "").strip()


def _is_open(cell: str) -> bool:
    return len(set(_meanings(cell)[0].values())) > 1


class MarkEvidence:
    """What a table shows of its decimal mark. `1.234` alone shows nothing; `1.23` or `1.234,5` does."""

    def __init__(self, comma_separated: bool, given: DecimalMark | None, elsewhere: set[DecimalMark]) -> None:
        """`elsewhere` is what its header states, or else what other tables show."""
        self.comma_separated, self.given, self.elsewhere = comma_separated, given, elsewhere
        self.marks: set[DecimalMark] = {given} if given else set()
        self.seen: dict[int, set[DecimalMark]] = {}  # in each column
        self.in_doubt = False  # some cell can be read both ways

    def add(self, batch: pl.DataFrame, columns: list[int]) -> None:
        texts = [index for index in columns if batch.to_series(index).dtype == pl.String]
        for index, text in zip(texts, batch.select(pl.nth(texts).str.join("\0")).row(0) if texts else (), strict=True):
            shapes = set(text.translate(_ALIKE).split("\0")) if "." in text or "," in text else set()
            marks = {shape: set(meanings) for shape in shapes if len(meanings := _meanings(shape)[0]) == 1}
            grouped = any("." in shape for shape, its in marks.items() if its == {"comma"})
            either = set(filter(_is_open, shapes))
            pointed = {shape for shape in either if self.comma_separated and "." in shape and not grouped}
            self.seen.setdefault(index, set()).update(*marks.values(), ["point"] if pointed else [])
            self.marks |= self.seen[index]
            self.in_doubt |= either != pointed

    def of(self, column: int) -> Mark:
        marks = self.seen.get(column) or self.marks or self.elsewhere
        decimal = next(iter(marks)) if len(marks) == 1 else None
        return Mark(decimal, not self.given, self.comma_separated and decimal != "comma")


def plain_numbers(cells: pl.DataFrame, mark: Mark) -> pl.DataFrame:
    """The quick way, for text: null where a cell needs more care."""
    if mark.decimal == "point" or mark.point_is_decimal:
        return cells.cast(pl.Float64, strict=False)
    # Written out and read again, as that takes half the time of replacing the marks cell by cell.
    text = cells.write_csv(separator=";").encode().translate(bytes.maketrans(b".,", b"?." if mark.decimal else b"??"))
    return pl.read_csv(text, separator=";", schema=dict.fromkeys(cells.columns, pl.Float64), ignore_errors=True)


def read_numbers(cells: pl.Series, mark: Mark = POINT, plain: pl.Series | None = None) -> Numbers:
    """`plain` saves time where `plain_numbers` was worked out for many columns at once."""
    filled = cells.is_not_null().to_numpy(writable=True) if cells.has_nulls() else np.ones(len(cells), np.bool_)
    text = np.zeros(len(cells), np.bool_)
    if cells.dtype.is_numeric():
        plain = cells.cast(pl.Float64)
    elif plain is None or plain.null_count() > cells.null_count():
        cells = cells.cast(pl.String).str.strip_chars()
        plain = plain_numbers(cells.to_frame("0"), mark).to_series()
    if plain.null_count() == cells.null_count():
        return Numbers(plain.to_numpy(), filled, text)
    values, rows = plain.to_numpy(writable=True), np.flatnonzero(plain.is_null().to_numpy() & filled)
    distinct = (odd := cells.gather(rows)).unique(maintain_order=True)
    rest = _careful(distinct, mark).take(odd.cast(pl.Enum(distinct)).to_physical().to_numpy())
    units = np.zeros(len(cells), np.int64)
    values[rows], filled[rows], text[rows], units[rows] = map(np.asarray, rest[:4])
    return Numbers(values, filled, text, units if len(rest.unit_names) > 1 else None, rest.unit_names)


def _careful(cells: pl.Series, mark: Mark) -> Numbers:
    meanings = [_meanings(cell) for cell in cells]
    if mark.decimal is None or (mark.inferred and any(ways and mark.decimal not in ways for ways, _ in meanings)):
        for cell in (it for it in cells if _is_open(it) and not (mark.point_is_decimal and "." in it)):
            cure = "give --decimal point or --decimal comma"
            raise UserError(f"nothing in it shows whether {cell!r} has a decimal mark or a thousands mark: {cure}")
    errors = {unit for unit in {unit for _, unit in meanings} if BAD_TEXT.match(unit)}
    values, codes, names = np.full(len(cells), math.nan), np.zeros(len(cells), np.int64), {"": 0}
    for row, (ways, unit) in enumerate(meanings):
        if ways and unit not in errors:
            values[row] = ways.get(mark.decimal or "point", next(iter(ways.values())))
            codes[row] = names.setdefault(unit, len(names))
    filled, is_error = (cells != "").to_numpy(), cells.str.contains(f"(?i)^(?:{BAD_TEXT.pattern})").to_numpy()
    text = filled & ~is_error & np.array([not ways for ways, _ in meanings])
    return Numbers(values, filled, text, codes, tuple(names))


def as_switch(numbers: Numbers, cells: pl.Series) -> Numbers:
    """`ON` and `true` as 1, and `OFF` and `false` as 0."""
    states = as_text(cells).str.to_lowercase().replace_strict(SWITCH, default=None, return_dtype=pl.Float64).to_numpy()
    others = np.isnan(states)
    return numbers._replace(values=np.where(others, numbers.values, states), text=numbers.text & others)


def in_one_unit(numbers: Numbers, usual: str | None, stated: str) -> tuple[Values, str, int]:
    """Dashboards switch between W and kW. The values in their `usual` unit, that unit, and how many don't fit it."""
    if numbers.units is None:
        return numbers.values, usual or "", 0
    if usual is None:
        counts = np.bincount(numbers.units[~np.isnan(numbers.values)], minlength=1)
        used = {numbers.unit_names[code] for code in np.flatnonzero(counts)}
        usual = "" if len(used) > 1 and used <= _SHORT.keys() else numbers.unit_names[int(counts.argmax())]
    codes, which = np.unique(numbers.units, return_inverse=True)
    powers = np.array([_power(numbers.unit_names[it], usual or stated) for it in codes], float)[which]  # None is NaN
    values = numbers.values * 10.0**powers
    values[np.abs(powers) > 0] = [float(f"{value:.15g}") for value in values[np.abs(powers) > 0]]
    return values, usual, int(np.isnan(powers).sum())


def _power(written: str, unit: str) -> int | None:
    if written in ("", unit) or not unit:
        return 0 if unit else _SHORT.get(written)
    for base in (unit, unit[1:]):
        prefixes = written.removesuffix(base), unit.removesuffix(base)
        if base.isalpha() and written.endswith(base) and all(prefix in _PREFIXES for prefix in prefixes):
            return _PREFIXES[prefixes[0]] - _PREFIXES[prefixes[1]]
    return None
