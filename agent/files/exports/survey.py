"""Look through a table until it shows its date order, decimal mark, quality codes and tag columns."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from steadywatch.agent.files.exports.cells import Kind, as_text
from steadywatch.agent.files.exports.dates import OrderEvidence, order_in_header, readings
from steadywatch.agent.files.exports.keys import with_keys
from steadywatch.agent.files.exports.numbers import MarkEvidence, read_numbers
from steadywatch.agent.files.exports.quality import Quality
from steadywatch.agent.files.exports.stamps import dates_in, read_stamps
from steadywatch.agent.files.exports.stated import stated_marks, stated_start
from steadywatch.agent.files.exports.table import ExportTable
from steadywatch.agent.files.exports.text import HEAD_ROWS
from steadywatch.agent.files.exports.timing import calendar_of
from steadywatch.agent.files.exports.zones import parse_zone
from steadywatch.agent.files.read_options import DateOrder, DecimalMark
from steadywatch.detectors.durations import DAY

GLANCE = 1000  # rows that usually settle everything
_NO_QUALITY = "text; to read it as quality, give --good-quality"


@dataclass
class Shared:
    """What the tables show together. Daily files, for one, settle the date order only as a set."""

    dates: OrderEvidence = field(default_factory=OrderEvidence)
    marks: set[DecimalMark] = field(default_factory=set)
    good: set[tuple[str, int | None]] = field(default_factory=set)  # a kind of quality column, and its good code
    rosters: dict[str, set[str]] = field(default_factory=dict)  # by table, the texts that may each name a row's sensor

    def add(self, other: "Shared") -> None:
        self.dates.add((text, *clocks) for text, clocks in other.dates.days.items())
        self.marks |= other.marks
        self.good |= other.good
        self.rosters |= other.rosters


class TableSurvey:
    def __init__(self, table: ExportTable, shared: Shared) -> None:
        self.table, self.layout, self._shared = table, table.layout, shared
        layout, options = table.layout, table.options
        self._stamps, self._dates = [it for it in layout.timings if it.form == "stamp"], OrderEvidence()
        marks = stated_marks(table.preamble) or shared.marks
        self.marks = MarkEvidence(table.grid.separator == ",", options.decimal, marks)
        undated = not layout.timings[0].dated and layout.timings[0].form != "days"
        self.start = stated_start(table.preamble) if undated else ""
        self._dates.add(dates_in(pl.Series([self.start])) if self.start else ())
        self.order = self._dates.order or options.date_order or (None if self._stamps or self.start else "ymd")
        keys = [it.index for it in layout.keys + layout.maybe_keys if it.names_source or it.kind is Kind.TEXT]
        columns = dict.fromkeys(it.quality for it in layout.signals if it.quality)
        judged = {it: [its.column.index for its in layout.signals if its.quality is it] for it in columns}
        self.qualities = {it: Quality(it, values, keys, options) for it, values in judged.items()}
        self.notes: list[str] = []
        self.left_out: dict[str, str] = {}
        self._look()
        lists = [set(it.filled) for it in layout.maybe_keys if 4 * len(set(it.filled)) >= len(it.cells) < HEAD_ROWS]
        self._roster, good = set[str]().union(*lists), {(it.kind, it.shown_good) for it in self.qualities.values()}
        rosters = {f"{table.name} {table.top}": self._roster} if lists else {}
        shared.add(Shared(self._dates, self.marks.marks, good, rosters))

    def _look(self) -> None:
        numeric = [it.column.index for it in self.layout.signals]
        numeric += [index for it in self.layout.timings if it.form == "number" for index in it.columns]
        for batch in self.table.batches():
            for cells in filter(len, (batch.cells.head(GLANCE), batch.cells.slice(GLANCE))):
                if self.order is None and self._stamps:
                    self._look_at_dates(cells)
                if not self.marks.marks:
                    self.marks.add(cells, numeric)
                for quality in (it for it in self.qualities.values() if not it.certain):
                    quality.gather(cells)
                if self.order and self.marks.marks and all(it.certain for it in self.qualities.values()):
                    return

    def _look_at_dates(self, cells: pl.DataFrame) -> None:
        texts = [text for timing in self._stamps if (text := timing.text(cells)).dtype == pl.String]
        dates = [date for text in texts for date in dates_in(text)]
        # A sheet may have real dates in some rows, and text in others.
        if not (self.table.grid.sheet or self._dates.days) and all(re.match(r"\d{4}-", text) for text, *_ in dates):
            self.order = "ymd" if dates or not texts else None
            return
        self._dates.add(dates)
        # Dates that read alike in either order, such as 01/01, say nothing about the dates further down.
        telling = any(readings(text).get("dmy") != readings(text).get("mdy") for text in self._dates.days)
        spelled = any(re.search("[a-z]{3}|^[0-9]{4}", text) for text in self._dates.days) and not self.table.grid.sheet
        if telling or spelled:
            self.order = self._dates.order or self._stated_order(cells)

    def _stated_order(self, cells: pl.DataFrame) -> DateOrder | None:
        """From the header, or from another column that has the same times."""
        column = self.table.columns[self._stamps[0].columns[0]]
        if stated := order_in_header(f"{column.name} {column.unit}"):
            return stated
        others = [it for it, why in self.layout.left_out.items() if why == "another time"]
        for text, *_ in dates_in(self._stamps[0].text(cells.head(1))) if others else ():
            for time in filter(None, (_first_time(cells.to_series(it.index)) for it in others)):
                near = [order for order, day in readings(text).items() if abs(day + DAY // 2 - time) < 2 * DAY]
                if len(near := [it for it in near if it in self._dates.candidates()]) == 1:
                    return near[0]
        return None

    def is_settled(self, by: Shared) -> bool:
        """Whether it needs nothing from any other tables than these."""
        dates = self.order or not self._dates.example() or by.dates.order in self._dates.candidates()
        codes = all(it.certain or not it.codes for it in self.qualities.values())
        return bool(dates and (self.marks.marks or not self.marks.in_doubt) and codes and not self._roster)

    def conclude(self) -> None:
        """Settle what is still open, or refuse."""
        self.order = self.order or self._last_word_on_order()
        if self.start and self.order:
            start, zone = read_stamps(pl.Series([self.start]), self.order), parse_zone(self.table.options.timezone)
            for timing in self.layout.timings:
                timing.begin(start, [self.table.columns[it].filled[0] for it in timing.columns[:1]], zone)
        if self.layout.maybe_keys:
            others = (its & self._roster for its in self._shared.rosters.values() if its is not self._roster)
            self.layout = with_keys(self.table, self.order or "ymd", set[str]().union(*others))
        left_out = {} if self.table.grid.unpivoted else self.layout.left_out
        self.left_out = {it.label: why for it, why in left_out.items() if it.name or it.filled}
        for column, quality in self.qualities.items():
            rule = quality.settle({code for kind, code in self._shared.good if kind == quality.kind})
            self.left_out[column.label] = f"quality; read with {rule}" if rule else _NO_QUALITY

    def _last_word_on_order(self) -> DateOrder | None:
        own, together, candidates = self._dates, self._shared.dates, self._dates.candidates()
        if len(candidates) == 1 or together.order in candidates:
            return together.order if together.order and len(candidates) > 1 else candidates[0]
        if order := (together.by_custom() if together.by_custom() in candidates else own.by_custom()):
            if not any(map(str.isalpha, own.example())):
                self.notes.append(f"dates such as {own.example()} are read as {order} (if not, give --date-order)")
            return order
        if self.start and len(together.days) == 1 and self.layout.timings[0].scale.size:
            return None  # the times can do without their start
        raise own.refusal()


def _first_time(cells: pl.Series) -> int | None:
    """Roughly, where the column leaves no doubt."""
    numbers = read_numbers(cells.head(100)).values
    if np.isfinite(numbers[0]) and (scale := calendar_of(numbers[np.isfinite(numbers)])):
        return int(numbers[0] * scale.size) + scale.origin
    days = {day for text, *_ in dates_in(as_text(cells.head(1))) for day in readings(text).values()}
    return days.pop() + DAY // 2 if len(days) == 1 else None
