"""Turn the rows of a surveyed table into readings."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta, timezone
from itertools import product

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.cells import MONTHS, Kind, as_text
from steadywatch.agent.files.exports.layout import SignalColumns
from steadywatch.agent.files.exports.numbers import Flags, Numbers, as_switch, plain_numbers, read_numbers
from steadywatch.agent.files.exports.stamps import LOCAL, NO_TIME, Rows, offset_of
from steadywatch.agent.files.exports.survey import TableSurvey
from steadywatch.agent.files.exports.table import RowBatch
from steadywatch.agent.files.exports.tags import Origin, Part
from steadywatch.agent.files.exports.timing import Timing
from steadywatch.agent.files.exports.words import split_unit
from steadywatch.agent.files.exports.zones import Clocks, parse_zone, to_utc
from steadywatch.agent.files.history import MOST_TAGS, HistoryBuilder
from steadywatch.detectors.blocks import Times

_MARKER = re.compile(r"\$RT_.*\$")  # WinCC's, for the start and stop of its logging
# A sheet that is named by default, or after a stretch of time, names no sensor.
_PLAIN_WORDS = "|".join(["sheet|tabelle|foglio|feuil|hoja|data|day|week|kw|q|run|part", *MONTHS])
_PLAIN_SHEET = re.compile(rf"(?i)({_PLAIN_WORDS}|\d+[-._ ] ?|(19|20)\d\d)+[-._ \d]*")
_NO_TIME = "left out for want of a time that can be read"
_NO_TAG = "left out for want of a tag"
_SHIFTED = "read as bad, for cells that the header doesn't name (add any names it lacks)"


class Collector:
    def __init__(self, survey: TableSurvey, builder: HistoryBuilder, clocks: Clocks, several: bool) -> None:
        self.survey, self._builder, self._clocks = survey, builder, clocks
        self.parts: dict[tuple[object, ...], Part] = {}  # by file, key and signal
        self._origins = list(_origins(survey, several))
        self._faults: Counter[str] = Counter()
        self._first: dict[str, str] = {}  # the first row with each fault
        self._rows = np.zeros(len(self._origins), np.int64)  # of each file

    def read(self, batch: RowBatch) -> None:
        layout, cells = self.survey.layout, batch.cells
        times = {timing: self._times(timing, cells) for timing in layout.timings}
        shifted = self.survey.table.overflowing(cells)
        bad: dict[object, Flags] = {it: shifted | quality.bad(cells) for it, quality in self.survey.qualities.items()}
        timeless, timed = np.zeros((2, cells.height), np.bool_)
        wanted, nameless, markers = self._wanted(batch)
        for signal, numbers in self._numbers(list(wanted), cells):
            index, (early, late) = signal.column.index, times[signal.timing]
            timed |= (readable := early != NO_TIME)
            timeless |= ~readable & ~np.isnan(numbers.values)
            spoilt, keep = bad.get(signal.quality, shifted), readable if layout.long else readable & numbers.filled
            any_spoilt = spoilt.any()
            for part, rows in wanted[signal]:
                at = slice(None) if len(rows) == len(keep) and keep.all() else rows[keep[rows]]
                its = as_switch(numbers.take(at), cells[:, index][at]) if part.is_switch else numbers.take(at)
                values = np.where(spoilt[at], np.nan, part.values(its)) if any_spoilt else part.values(its)
                if signal.units and signal.units not in layout.keys:
                    units = cells[:, signal.units.index][at].filter(~np.isnan(values)).unique(maintain_order=True)
                    part.row_units += [it for it in as_text(units) if it and it not in part.row_units]
                kept = (early[at], values) if late is early else part.autumn.hold(early[at], late[at], values)
                part.shelf += self._builder.shelve(*kept)
        if timed.any() and not timed.all() and (columns := layout.timings[0].columns):
            # These have neither a time nor a number, but digits where the time should be.
            timeless[~timed] |= as_text(cells[:, columns[0]].filter(~timed)).str.contains("^[0-9]").to_numpy()
        self._count(_NO_TIME, timeless & ~markers, batch)
        self._count(_NO_TAG, nameless & timed, batch)
        self._count(_SHIFTED, shifted & timed, batch)
        self._rows += np.bincount(batch.files[timed], minlength=len(self._rows))

    def _wanted(self, batch: RowBatch) -> tuple[dict[SignalColumns, list[tuple[Part, Rows]]], Flags, Flags]:
        """Each signal's parts and their rows; the rows that name no tag; and those that are the logger's markers."""
        wanted: dict[SignalColumns, list[tuple[Part, Rows]]] = {}
        nameless, markers = np.zeros((2, batch.cells.height), np.bool_)
        empty, layout = [it == len(markers) for it in batch.cells.null_count().row(0)], self.survey.layout
        signals = [it for it in layout.signals if it.column.name or layout.long or not empty[it.column.index]]
        for signal, (file, key, rows) in product(signals, self._groups(batch)):
            if key and not any(key):
                nameless[rows] = True
            elif key and _MARKER.fullmatch(key[0]):
                markers[rows], self.survey.left_out[key[0]] = True, "a marker of the logger, not a tag"
            elif (part := self._part(file, key, signal, batch.cells, rows)).wanted:
                wanted.setdefault(signal, []).append((part, rows))
        return wanted, nameless, markers

    def _count(self, fault: str, rows: Flags, batch: RowBatch) -> None:
        self._faults[fault] += int(rows.sum())
        if fault not in self._first and rows.any():
            table, file = self.survey.table, batch.files[place := int(rows.argmax())]
            top = table.header.start - np.searchsorted(batch.files, file) if file else batch.first_row + 1
            text = " ".join(str(cell) for cell in batch.cells.row(place) if cell is not None)
            self._first[fault] = f"row {top + place}{f' of {table.sources[file].name}' if file else ''}: {text[:60]!r}"

    def _times(self, timing: Timing, cells: pl.DataFrame) -> tuple[Times, Times]:
        """The earlier and the later instant that each row's time can mean."""
        table = self.survey.table
        stamps = timing.read(cells, self.survey.order or "ymd", self.survey.marks.of(min(timing.columns, default=-1)))
        zone = parse_zone(table.options.timezone) if timing.dated else None
        stated = self._zone_in_header(timing) if timing.dated else None
        if stated and not zone:
            self._clocks.stated[stated] = table.name
        elif stated is not None:
            zone = timezone(timedelta(microseconds=stated))
        self._clocks.saw(stamps, table.name, converted=zone is not None)
        return to_utc(stamps, zone) if zone and (stamps.offsets == LOCAL).any() else (stamps.times, stamps.times)

    def _zone_in_header(self, timing: Timing) -> int | None:
        columns = [self.survey.table.columns[index] for index in timing.columns]
        text = " ".join(f"{it.name} {it.unit}" for it in columns).lower()
        match = re.search(r"(?<![a-z])(?:utc|gmt)(?: ?[-+] ?\d[\d:]*)?(?![a-z])", text)
        return offset_of(match[0].replace(" ", "")) if match else None

    def _numbers(self, signals: list[SignalColumns], cells: pl.DataFrame) -> Iterator[tuple[SignalColumns, Numbers]]:
        for index, spare in ((it.column.index, spare) for it in signals for spare in it.spare):
            column = as_text(cells[:, index]).replace(["", "NULL", "null", "\\N"], None)
            cells = cells.with_columns(column.fill_null(as_text(cells[:, spare])))
        marks = {it.column.index: self.survey.marks.of(it.column.index) for it in signals}
        texts = [index for index in marks if cells[:, index].dtype == pl.String]
        alike = {mark: [index for index in texts if marks[index] == mark] for mark in {marks[it] for it in texts}}
        plain = {it.name: it for mark, columns in alike.items() for it in plain_numbers(cells[:, columns], mark)}
        for signal, (index, mark) in zip(signals, marks.items(), strict=True):
            yield signal, read_numbers(cells[:, index], mark, plain.get(str(index)))

    def _groups(self, batch: RowBatch) -> Iterator[tuple[int, list[str], Rows]]:
        """The rows of each file and key."""
        keys = [str(it.index) for it in self.survey.layout.keys]
        rows = batch.cells.select(*keys, file=pl.Series(batch.files)).with_row_index("row")
        groups = rows.group_by("file", *keys, maintain_order=True).agg("row")
        ends = np.cumsum(groups["row"].list.len().to_numpy(), dtype=np.int64)
        rows_of = np.split(groups["row"].explode().to_numpy().astype(np.int64), ends[:-1])
        for file, its, *key in zip(groups["file"], rows_of, *(as_text(groups[it]) for it in keys), strict=True):
            yield file, key, its

    def _part(self, file: int, key: list[str], signal: SignalColumns, cells: pl.DataFrame, rows: Rows) -> Part:
        layout, table = self.survey.layout, self.survey.table
        if not (part := self.parts.get(whose := (file, *key, signal.name))):
            known, legend, labels = dict(zip(layout.keys, key, strict=True)), table.header.legend, {}
            for it in layout.labels:
                text = known[it] if it in known else next(filter(None, as_text(cells[:, it.index][rows[:20]])), "")
                labels[it.identity(table.columns)] = legend.get(text, text) if it.key == "tagindex" else text
            named_unit = split_unit(signal.column.name)[1] * (not signal.name.startswith(signal.column.name))
            part = Part(self._origins[file], labels, signal.name, layout.long, signal.unit, named_unit)
            self.parts[whose] = part
            part.choose(table.options)
            if len(self.parts) > MOST_TAGS * len(self._origins) and not table.options.tags:
                raise UserError(f"there are more than {MOST_TAGS:,} tags: check --tag-column, or choose with --tag")
        return part

    def notes(self) -> Iterator[str]:
        """What the user should know, once all is read. Too much of it refuses the table."""
        table, timing, faults = self.survey.table, self.survey.layout.timings[0], self._faults
        rows = {it: f"{faults[it]:,} row{'s' * (faults[it] > 1)} (the first is {at})" for it, at in self._first.items()}
        strict = table.grid.separator in (",", " ") or len(table.sources) > 1  # each file may still be sound alone
        if strict and faults[_SHIFTED] > max(2, 0.05 * self._rows.min()):
            cure = "If numbers hold commas, export them in quotes or between semicolons; or else name every column"
            raise UserError(f"{rows[_SHIFTED]} have more cells than the header, or fewer. {cure}")
        if faults[_NO_TIME] > self._rows.sum() or (faults[_NO_TIME] and not self._rows.all()):
            raise UserError(f"the time can't be read in {rows[_NO_TIME]}: check --time-column and --date-order")
        yield from (f"{fault}: {which}" for fault, which in rows.items())
        guessed = [it.label for it in self.survey.layout.keys if it not in table.layout.keys and not it.names_source]
        if guessed:
            yield f"sensors are told apart by {' and '.join(guessed)} (if not, give --tag-column)"
        if (timing.form == "parts" or timing.year is not None) and not table.options.time_columns:
            for it in (table.columns[index] for index in timing.columns if table.columns[index].may_count):
                yield f"{it.label} is read as part of the date (if it counts from the start, give --time-column)"
        if timing.form == "number":
            yield f"{table.columns[timing.columns[0]].label} is read as {timing.scale.meaning}"
        if timing.start or not timing.dated:
            when = "1970-01-01" + " (for the stated start, give --date-order)" * bool(self.survey.start)
            yield "the times have no date, so they count from " + ("the stated start" if timing.start else when)
        elif not table.options.timezone and self._zone_in_header(timing):
            yield "the header gives an offset from UTC; times stay as written unless --timezone is given"


def _origins(survey: TableSurvey, several: bool) -> Iterator[Origin]:
    table, layout, sheet = survey.table, survey.layout, survey.table.grid.sheet
    values = sum(it.column.kind is not Kind.TEXT and bool(it.column.filled or it.column.name) for it in layout.signals)
    own = "" if _PLAIN_SHEET.fullmatch(sheet) else sheet
    titled = table.top or (table.is_nameless and table.header.title and all(table.batches()) and table.following)
    for source in table.sources:
        short = source.stem if several or not own else own
        full = "/".join(filter(None, (source.path.parent.name if several and not sheet else "", source.stem, sheet)))
        if titled:
            short, full = table.header.title.rpartition(": ")[2] or short, f"{full} (row {table.top + 1})"
        yield Origin(short, full, values == 1, [it.identity(table.columns) for it in layout.keys], own * (not titled))
