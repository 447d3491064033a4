"""Times written as text. Cells of one shape have their digits in the same places, so each shape is parsed once."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from steadywatch.agent.files.exports.cells import LONGEST_TIME, Form, duration_form, shape_of, stamp_form
from steadywatch.agent.files.exports.dates import FIRST_YEAR, LAST_YEAR, start_of_day
from steadywatch.agent.files.read_options import DateOrder
from steadywatch.detectors.blocks import Times
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND

NO_TIME = int(np.iinfo(np.int64).min)
LOCAL = 2 * DAY  # in place of an offset: the time has no zone
EARLIEST, LATEST = (int(np.datetime64(f"{year}-01-01", "us").astype(np.int64)) for year in (FIRST_YEAR, LAST_YEAR))

# Abbreviations with one meaning. CST, IST and BST have several, so times that carry them stay as they are.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2}
ZONES |= {"eest": 3, "est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7, "jst": 9, "kst": 9}
ZONES |= {"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}

Rows = NDArray[np.int64]


class Stamps(NamedTuple):
    times: Times  # NO_TIME where a cell holds none
    offsets: Times  # from UTC, as written and already applied; or LOCAL


@lru_cache(1024)
def offset_of(zone: str) -> int | None:
    """The offset from UTC that `+01:00`, `GMT-5` or `CET` states."""
    text = zone.lower().replace("−", "-").strip()
    if match := re.fullmatch(r"\(?(?:utc|gmt)? ?([-+])(\d{1,2})(?::?([0-5]\d))?\)?(?: ?[\[(a-z].*)?", text):
        offset = int(match[2]) * HOUR + int(match[3] or 0) * MINUTE
        return None if offset > 14 * HOUR else -offset if match[1] == "-" else offset
    name = re.sub(r"(?<=.)\[.*", "", text).strip("()[]")
    return ZONES[name] * HOUR if name in ZONES else None


def _offset_or_local(zone: str) -> int:
    offset = offset_of(zone)
    return offset if offset is not None else LOCAL if re.fullmatch(r"|\(?[a-z]{1,3}t\)?", zone) else NO_TIME


class _Alike(NamedTuple):
    """Cells of one shape."""

    form: Form
    rows: Rows
    digits: NDArray[np.uint8]  # a row for each place

    def number(self, part: str, most: int = 18) -> Times:
        number = np.zeros(len(self.rows), np.int64)
        for place in self.form.get(part, ("", []))[1][:most]:
            number = 10 * number + self.digits[place]
        return number

    def texts(self, part: str) -> tuple[list[str], Rows]:
        """The part's different texts, and which of them each cell has."""
        shape, places = self.form.get(part, ("", []))
        firsts, which = _distinct(self.number(part))
        pattern = shape.replace("%", "%%").replace("9", "%d")
        return [pattern % tuple(digits) for digits in self.digits[:, firsts][places].T.tolist()], which


def _distinct(keys: NDArray[Any]) -> tuple[Rows, Rows]:
    """The first row of each key, and each row's place among those. Keys come in runs, so few need sorting."""
    starts = np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))
    _, firsts, which = np.unique(keys[starts], return_index=True, return_inverse=True)
    return starts[firsts], np.repeat(which, np.diff(starts, append=len(keys)))


def _by_shape(cells: pl.Series, form_of: Callable[[str], Form | None]) -> list[_Alike]:
    if not (width := min(cast("int", cells.str.len_chars().max() or 0), 2 * LONGEST_TIME)):
        return []
    text = cells.to_frame().select(pl.first().fill_null("").str.head(width).str.pad_end(width).str.join("")).item()
    codes = np.frombuffer(text.encode(), np.uint8) if text.isascii() else np.frombuffer(text.encode("utf-32-le"), "<u4")
    digits = codes.reshape(-1, width) - ord("0")  # any other character is over 9, since these wrap round
    firsts, which = _distinct(np.maximum(digits, 9).view(f"S{width * digits.itemsize}").ravel())
    groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
    return [
        _Alike(form, rows, digits.take(rows, 0).T[digits[first] <= 9].astype(np.uint8, order="C"))
        for first, rows in sorted(zip(firsts.tolist(), groups, strict=True))
        if (form := form_of(shape_of(text[first * width : (first + 1) * width])))
    ]


def _clocks(groups: list[_Alike], count: int) -> Times:
    clocks = np.full(count, NO_TIME)
    longest = max((len(it.form["fraction"][0]) for it in groups if "fraction" in it.form), default=0)
    for alike in groups:
        days, hour, minute, second = map(alike.number, ("days", "hour", "minute", "second"))
        half, mark, fraction = (alike.form.get(part, ("", []))[0] for part in ("half", "mark", "fraction"))
        if half:
            hour = np.where(hour <= 12, hour % 12 + 12 * bool(re.search("^p|下|後|후", half)), hour)
        # After a colon, the digits count milliseconds, with or without their leading zeros.
        places = max(min(7, len(fraction)), min(3, longest) if mark == ":" else 0)
        clock = days * DAY + hour * HOUR + minute * MINUTE + second * SECOND
        clock += (alike.number("fraction", 7) * 10 ** (7 - places) + 5) // 10
        valid = (minute < 60) & (second <= 60) & ((hour <= 24) | ("date" not in alike.form))
        clocks[alike.rows] = np.where(valid, clock, NO_TIME)
    return clocks


def read_stamps(cells: pl.Series, order: DateOrder) -> Stamps:
    if cells.dtype == pl.Datetime:
        offset = 0 if getattr(cells.dtype, "time_zone", None) else LOCAL
        return Stamps(cells.dt.epoch("us").fill_null(NO_TIME).to_numpy(), np.full(len(cells), offset))
    groups = _by_shape(cells, stamp_form)
    days, offsets = np.full(len(cells), NO_TIME), np.full(len(cells), LOCAL)
    # `22:00-22:15` is a span if its end has many forms: an offset, as in `22:00-04:00`, has two at most.
    spans = [it for it in groups if re.fullmatch("99?:99 ?- ?99?:99", it.form.get("clock", ("", []))[0])]
    are_spans = len({end for it in spans for end in it.texts("zone")[0]}) > 2
    for alike in groups:
        dates, which = alike.texts("date")
        starts = [start_of_day(date, order) for date in dates]
        days[alike.rows] = np.array([NO_TIME if it is None else it for it in starts])[which]
        if "zone" in alike.form and not (are_spans and any(alike is it for it in spans)):
            zones, which = alike.texts("zone")
            offsets[alike.rows] = np.array(list(map(_offset_or_local, zones)))[which]
    clocks = _clocks(groups, len(cells))
    readable = (np.minimum(np.minimum(days, clocks), offsets) != NO_TIME) & (days + clocks < LATEST)
    return Stamps(np.where(readable, days + clocks - offsets * (offsets != LOCAL), NO_TIME), offsets)


def dates_in(cells: pl.Series) -> list[tuple[str, int, int]]:
    """Each date as written, with its earliest and latest time of day. That of the first row comes first."""
    groups = _by_shape(cells, stamp_form)
    clocks, found = _clocks(groups, len(cells)), []
    for alike in groups:
        dates, which = alike.texts("date")
        rows = pl.DataFrame({"date": which, "clock": clocks[alike.rows]}).filter(pl.col("clock") != NO_TIME)
        ends = rows.group_by("date", maintain_order=True).agg(low=pl.min("clock"), high=pl.max("clock"))
        found += [(dates[at], low, high) for at, low, high in ends.rows()]
    return found


def read_durations(cells: pl.Series) -> Times:
    return _clocks(_by_shape(cells, duration_form), len(cells))
