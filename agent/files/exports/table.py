"""One table in a grid: its header, its layout, and where it ends."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import TIMES, Kind, as_text, kind_of, kinds_of
from steadywatch.agent.files.exports.columns import ExportColumn, find_labels
from steadywatch.agent.files.exports.header import Header, Row, find_header
from steadywatch.agent.files.exports.inputs import Grid, Input, NoRowsError
from steadywatch.agent.files.exports.layout import find_layout
from steadywatch.agent.files.exports.numbers import Flags
from steadywatch.agent.files.exports.stamps import Rows
from steadywatch.agent.files.exports.text import HEAD_ROWS, MOST_COLUMNS, NEXT_FILE, DelimitedGrid, Text
from steadywatch.agent.files.read_options import ReadOptions


@dataclass
class RowBatch:
    cells: pl.DataFrame
    first_row: int  # in the grid, from 0
    share: float  # of the grid that is done after it
    files: Rows  # each row's place in the table's sources


class ExportTable:
    def __init__(self, source: Input, name: str, grid: Grid, options: ReadOptions, top: int) -> None:
        """`top` is its first row in the grid, titles included."""
        self.sources, self.name, self.grid, self.options, self.top = [source], name, grid, options, top
        self.following: int | None = None  # where another table starts; known once all is read
        head = self._head()
        rows = _text_rows(head.head(HEAD_ROWS))
        rows = rows[: _second_table(rows)]
        self.header = header = Header(0, [*grid.names], [""] * head.width, [], []) if grid.names else find_header(rows)
        body = [row for row in rows[header.start :] if any(row) and row != header.written]
        if not body:
            raise NoRowsError("it has no rows of readings: export it again")
        _align(header, body, grid.separator)
        self.width = min(self._width(body), head.width)
        self.columns = [
            ExportColumn(index, header.names[index], header.units[index], list(cells), head[header.start :, index])
            for index, cells in zip(range(self.width), zip(*body, strict=True), strict=False)
        ]
        self.preamble = "\n".join([f"Sheet {grid.sheet}", *(" ".join(row)[:300] for row in header.above)])
        find_labels(self.columns, header.row("group"))
        self.layout = find_layout(self.columns, header, self.preamble, options)
        self.is_nameless = not self.layout.keys and words.key(self.layout.signals[0].name) in words.VALUE

    def take_in(self, source: Input) -> bool:
        """Add the rows of another file, if it has the same header and its times need no rows before them."""
        plain = all(it.dated and not (it.clock_digits or it.clock_size) for it in self.layout.timings)
        if plain and self.header.written and not self.top and isinstance(self.grid, DelimitedGrid):
            with suppress(UserError, OSError, EOFError):
                if self.grid.append(Text(source, self.options.encoding), self.header.start):
                    self.sources.append(source)
        return self.sources[-1] is source

    def _head(self) -> pl.DataFrame:
        """At least the first rows, in one piece."""
        head = pl.DataFrame()
        for batch in self._from(self.top):
            cells = batch.cells.head(HEAD_ROWS) if head.height else batch.cells
            if (head := pl.concat([head, cells], how="diagonal")).width > MOST_COLUMNS:
                raise UserError(f"it has too many columns; the limit is {MOST_COLUMNS:,}: export fewer tags a file")
            if head.height >= HEAD_ROWS:
                break
        return head

    def _width(self, body: list[Row]) -> int:
        """Cells past the header's end are columns without a name, unless commas in numbers may have made them."""
        named = len(_trimmed(self.header.names))
        ends = [len(_trimmed(row)) for row in body]
        self._usual_width = mode(ends)
        if self.grid.separator == " ":
            if named not in (0, *ends):
                raise UserError("its columns are split at spaces, and the names don't match them: export it with tabs")
            return named or self._usual_width
        if self.grid.separator != "," or not named or max(ends) <= named:
            return max(named, *ends)
        numbers = sum(Kind.NUMBER in kinds_of(row[named:]) for row in body)
        text = "\n".join(map(",".join, body))
        pointed = re.search(r"(?m)(^|,)[-+]?\d*\.\d+(,|$)", text)
        grouped = re.search(r"(?m)(^|,)-?\d{1,3},\d{3}(\.\d+)?(,|$)", text)
        return max(ends) if not numbers or (numbers > 0.9 * len(body) and pointed and not grouped) else named

    def _from(self, start: int) -> Iterator[RowBatch]:
        row = file = 0
        for cells, share in self.grid.batches():
            if (rest := cells.slice(max(0, start - row))).height:
                starts = (rest[:, 0] == NEXT_FILE).fill_null(False) if self.sources[1:] else np.zeros(rest.height, bool)
                files = file + np.cumsum(np.asarray(starts))
                file = files[-1]
                yield RowBatch(rest, max(row, start), share, files.clip(0, len(self.sources) - 1))
            row += cells.height

    def batches(self) -> Iterator[RowBatch]:
        """The rows of data, up to the header of another table."""
        for timing in self.layout.timings:
            timing.rewind()
        for batch in self._from(self.top + self.header.start):
            if missing := range(batch.cells.width, self.width):
                batch.cells = batch.cells.with_columns(pl.lit(None, pl.String).alias(str(it)) for it in missing)
            if (end := self._end(batch.cells)) is not None:
                if self.sources[1:]:
                    raise UserError("its files must be read one by one")
                self.following, batch.cells, batch.files = batch.first_row + end, batch.cells[:end], batch.files[:end]
            if batch.cells.height:
                yield batch
            if end is not None:
                return

    def _end(self, cells: pl.DataFrame) -> int | None:
        """A header that comes again changes nothing, unless it differs, or its only name is `Value`."""
        timing, written = self.layout.timings[0], self.header.written
        if not written or not timing.columns or (times := cells.to_series(timing.columns[0])).dtype != pl.String:
            return None
        for place in times.is_in([name for name in written if name]).arg_true():
            row = _text_rows(cells.slice(place, 1))[0]
            if [*written, ""][timing.columns[0]] in row and (self.is_nameless or _trimmed(row) != _trimmed(written)):
                titles = _text_rows(cells.slice(max(0, place - 6), min(6, place)))
                data = [at for at, title in enumerate(titles) if _is_data(title)]
                end = int(place - len(titles) + (data[-1] + 1 if data else 0))
                return end if data or place > 6 else int(place)
        return None

    def overflowing(self, cells: pl.DataFrame) -> Flags:
        """Rows whose cells may have shifted: with readings past the last column, or a hole that only spaces mark."""
        rows = np.zeros(cells.height, np.bool_)
        if self.grid.separator == " ":
            rows |= (as_text(cells.to_series(self._usual_width - 1)) == "").to_numpy()
        for column in (it for it in cells[:, self.width :] if it.null_count() < cells.height):
            rows |= as_text(column).str.contains(r"(?i)^(#?[-+]?[0-9][0-9.,]*|nan|#n/?a)$").to_numpy()
        return rows


def _text_rows(cells: pl.DataFrame) -> list[Row]:
    cells = cells.with_columns(as_text(column) for column in cells if column.dtype != pl.String)
    return [[cell.strip() if cell else "" for cell in row] for row in cells.rows()]


def _trimmed(row: Row) -> Row:
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)]


def _is_data(row: Row) -> bool:
    kinds = [kind_of(cell) for cell in row if cell]
    return len(kinds) > 1 and (any(kind in TIMES for kind in kinds) or kinds[0] is Kind.NUMBER)


def _second_table(rows: list[Row]) -> int:
    """Where another header with the same name for the time stands, below rows of data."""
    for first, (header, below) in enumerate(pairwise(rows[:53])):
        name = next((cell for cell in header[:8] if words.key(cell) in words.TIME), None)
        if name and not _is_data(header) and _is_data(below):
            others = (at for at, row in enumerate(rows) if at > first and name in row and row != header)
            return next((at for at in others if not _is_data(rows[at]) and Kind.NUMBER in kinds_of(below)), len(rows))
    return len(rows)


def _align(header: Header, body: list[Row], separator: str) -> None:
    """A header may lack a name: for R's row numbers, or for a part of the time that the separator has split off."""
    row, names = _trimmed(body[0]), _trimmed(header.names)
    kinds = kinds_of(row)
    if names and len(row) != len(names) + 1:
        return
    seconds = next((at for at, cell in enumerate(row[:-2], 1) if re.search(r"\d:\d\d:\d\d$", cell)), 0)
    digits = [it[seconds] for it in body if kind_of(it[seconds - 1]) in TIMES] if separator == "," and seconds else []
    clock = kinds.index(Kind.CLOCK) if Kind.CLOCK in kinds else 0
    unnamed_time = kinds[0] in TIMES and "." in row[-1] and not any(map(words.names_time, names[:1]))
    row_numbers = row[0].isdigit() and any(it in TIMES for it in kinds[1:2]) and any(map(words.names_time, names[:1]))
    pointed = "." in "".join(row[seconds:]) and any(map(words.names_time, names[:seconds]))  # so not `350,25`
    if digits and all(re.fullmatch(r"\d{3}", it) for it in digits) and (pointed or min(digits) < "100"):
        place, name = seconds, "ms"
    elif 0 < clock <= len(names) and kinds[clock - 1] is Kind.DATE and not words.names_time([*names, ""][clock]):
        place, name = clock, ""
    elif names and (unnamed_time or row_numbers):
        place, name = 0, ""
    else:
        return
    for cells in (header.names, header.units, *header.others):
        cells.insert(place, name if cells is header.names else "")
