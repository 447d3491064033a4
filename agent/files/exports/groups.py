"""Read a group: some files that follow each other. It needs nothing of the other groups, so it can be done anywhere."""

import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.collect import Collector
from steadywatch.agent.files.exports.inputs import Grid, Input, NoRowsError, NoTableError
from steadywatch.agent.files.exports.labview import labview_grid
from steadywatch.agent.files.exports.lines import log_grid, message_grid
from steadywatch.agent.files.exports.survey import Shared, TableSurvey
from steadywatch.agent.files.exports.table import ExportTable
from steadywatch.agent.files.exports.tags import Part
from steadywatch.agent.files.exports.text import DelimitedGrid, Text
from steadywatch.agent.files.exports.workbooks import Workbooks, parquet_grid
from steadywatch.agent.files.exports.zones import Clocks
from steadywatch.agent.files.history import HistoryBuilder
from steadywatch.agent.files.read_options import ReadOptions

MOST_TABLES = 500  # one under the other in a file
_OWN_RESULTS = re.compile("time,tag,value,unit,label|(tag|unit_name)(,kind|,fault)?,start,end|tag,since|alert,severity")
Advance = Callable[[Input, float], None]  # told the share of an input that is done


@dataclass(frozen=True)
class FileGroup:
    inputs: list[Input]
    options: ReadOptions
    several: bool  # there is more than one file in all
    shared: Shared | None  # what all the other groups show, once that is known


@dataclass
class Contents:
    shared: Shared = field(default_factory=Shared)
    is_open: bool = False  # a table needs what other groups show, so the group must be read again
    tables: list[tuple[list[str], list[str], list[Part]]] = field(default_factory=list)  # names, notes and parts
    left_out: dict[str, str] = field(default_factory=dict)
    passed_over: list[NoTableError] = field(default_factory=list)
    results: list[Path] = field(default_factory=list)  # of an earlier replay, which the next one may replace
    clocks: Clocks = field(default_factory=Clocks)

    @property
    def parts(self) -> list[Part]:
        return [part for _, _, parts in self.tables for part in parts]


def read_group(group: FileGroup, builder: HistoryBuilder, advance: Advance) -> Contents:
    """Files that start alike are read as one table, which is far quicker. If that fails, each is read alone."""
    if len(group.inputs) > 1:
        with suppress(UserError):
            return _GroupReader(group, builder, advance, together=True).run()
    return _GroupReader(group, builder, advance, together=False).run()


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Make every failure a message that names the file."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{name}: {error}") from error
    except (OSError, EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise UserError(f"{name}: it can't be read ({cause}): check it, or export it again") from error


class _GroupReader:
    def __init__(self, group: FileGroup, builder: HistoryBuilder, advance: Advance, together: bool) -> None:
        self._group, self._builder, self._advance, self._together = group, builder, advance, together
        self._inputs, self._contents, self._books = deque(group.inputs), Contents(), Workbooks()
        self._waiting: list[tuple[TableSurvey, list[str], list[Part]]] = []

    def run(self) -> Contents:
        contents = self._contents
        contents.shared.add(self._group.shared or Shared())
        with self._books:
            while self._inputs:
                self._read_input(self._inputs.popleft())
        contents.is_open = not (self._group.shared or all(it.is_settled(contents.shared) for it, _, _ in self._waiting))
        for waiting in [] if contents.is_open else self._waiting:
            self._collect(*waiting)
        return contents

    def _read_input(self, source: Input) -> None:
        contents = self._contents
        tables, errors = len(contents.tables), len(contents.passed_over)
        try:
            with _about(source.name):
                grids = self._grids(source)
        except NoTableError as error:
            grids = []
            contents.passed_over.append(error)
        for grid in grids:
            self._read_grid(source, grid)
        refusals = [it for it in contents.passed_over[errors:] if not isinstance(it, NoRowsError)]
        if len(contents.tables) == tables and refusals and not source.in_folder:
            raise refusals[0]

    def _grids(self, source: Input) -> list[Grid]:
        with source.open() as (content, _):
            magic, options = content.read(4), self._group.options
        if magic == b"PAR1":
            return [parquet_grid(source)]
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return self._books.sheets(source, options.sheet)
        text = Text(source, options.encoding)
        return [message_grid(text, options) or labview_grid(text, options) or log_grid(text) or DelimitedGrid(text)]

    def _read_grid(self, source: Input, grid: Grid) -> None:
        name, top = f"{source.name}, sheet {grid.sheet}" if grid.sheet else source.name, 0
        for _ in range(MOST_TABLES):
            try:
                with _about(f"{name}, from row {top + 1}" if top else name):
                    table = ExportTable(source, name, grid, self._group.options, top)
                    if source.in_folder and _OWN_RESULTS.match(",".join(table.header.names)):
                        self._contents.results.append(source.path)
                        raise NoTableError("it holds the results of a replay")
                    while self._together and self._inputs and table.take_in(self._inputs[0]):
                        self._inputs.popleft()
                    survey = TableSurvey(table, self._contents.shared)
            except NoTableError as error:
                self._contents.passed_over.append(error)
                return
            self._contents.tables.append(([name, *(it.name for it in table.sources[1:])], [], []))
            _, notes, parts = self._contents.tables[-1]
            if survey.is_settled(Shared()):
                self._collect(survey, notes, parts)
            else:
                self._waiting.append((survey, notes, parts))
            if table.following is None:
                return
            top = table.following
        raise UserError(f"{name}: it holds more than {MOST_TABLES} tables with different headers: split it")

    def _collect(self, survey: TableSurvey, notes: list[str], parts: list[Part]) -> None:
        with _about(survey.table.name):
            survey.conclude()
            collector = Collector(survey, self._builder, self._contents.clocks, self._group.several)
            for batch in survey.table.batches():
                collector.read(batch)
                for source in survey.table.sources:
                    self._advance(source, batch.share)
            notes += [*survey.notes, *survey.table.grid.notes, *collector.notes()]
        parts += collector.parts.values()
        self._contents.left_out |= survey.left_out
