"""Workbooks and Parquet files as grids.

A few bytes of a workbook can stand for gigabytes of cells, and the library aborts when memory runs out. So a
process of its own reads them, under a cap on its memory.
"""

import io
import os
import pickle
import resource
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from typing import IO, cast

import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.inputs import LARGEST_WHOLE, Batches, Grid, Input, NoTableError

CELLS_AT_ONCE = 1_000_000
LONGEST_CELL = 1000  # bytes. A longer text counts as none, since one copy in the file can stand for millions


def _slices(cells: pl.LazyFrame) -> Batches:
    rows = cells.select(pl.len()).collect().item()
    step = max(200, CELLS_AT_ONCE // max(1, len(cells.collect_schema())))
    for start in range(0, rows, step):
        yield cells.slice(start, step).collect(), min(1, (start + step) / rows)


def parquet_grid(source: Input) -> Grid:
    with source.open() as (content, file):
        table = pl.scan_parquet(source.content if content is file else source.whole(), glob=False)
    schema = table.collect_schema()
    names = [
        "" if name.startswith("__index_level_") else f"{name} [s]" if kind == pl.Duration else name
        for name, kind in schema.items()
    ]
    columns = (_plain(pl.nth(index), kind).alias(str(index)) for index, kind in enumerate(schema.values()))
    return Grid(partial(_slices, table.select(columns)), names)


def _plain(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_nested() or kind == pl.Binary:
        return pl.when(column.is_not_null()).then(pl.lit("(a list or bytes)"))
    if kind in (pl.Duration, pl.Time):
        return column.dt.to_string("%H:%M:%S%.f") if kind == pl.Time else column.dt.total_microseconds() / 1e6
    is_typed, text = kind.is_integer() or kind.is_float() or kind == pl.Datetime, column.cast(pl.String)
    return column if is_typed else pl.when(text.str.len_bytes() <= LONGEST_CELL).then(text)


def memory_for(size: int) -> int:
    return min(max(3 << 29, 100 * size), 16 << 30)


class Workbooks(ExitStack):
    _process: Popen[bytes] | None = None

    def sheets(self, source: Input, wanted: str | None) -> list[Grid]:
        data = source.whole()
        if self._process is None:
            command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
            threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")  # each counts in the cap
            environment = os.environ | threads | {"PYTHONPATH": os.pathsep.join(sys.path)}
            self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)
            self.callback(self.enter_context(self._process).kill)
        asks, answers = cast("tuple[IO[bytes], IO[bytes]]", (self._process.stdin, self._process.stdout))
        try:
            pickle.dump((data, wanted), asks)
            asks.flush()
            answer = pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            cause = f"it is damaged, or its cells need more than {memory_for(len(data)) / 2**30:.1f} GB of memory"
            raise UserError(f"{cause}: delete any cells that lie far from the table, or save it as CSV") from None
        if isinstance(answer, UserError):
            raise answer
        return [Grid(partial(_slices, cells.lazy()), sheet=name) for name, cells in answer]


def serve() -> None:
    """Answer each workbook with its sheets, or with a refusal."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, most = resource.getrlimit(resource.RLIMIT_DATA)
    while True:
        data, wanted = pickle.load(sys.stdin.buffer)
        with suppress(ValueError):  # a lower cap is in force
            resource.setrlimit(resource.RLIMIT_DATA, (memory_for(len(data)), most))
        try:
            pickle.dump(list(_sheets(data, wanted)), sys.stdout.buffer)
        except UserError as error:
            pickle.dump(error, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _sheets(data: bytes, wanted: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(_with_errors_as_text(data))
        for name in _chosen(book.sheet_names, wanted):
            load = partial(book.load_sheet, name, header_row=None, skip_rows=0)
            if (sheet := load(dtypes="string")).visible == "visible" or wanted:
                ways = [sheet.to_polars()]
                del sheet  # each load holds every cell that the sheet spans
                ways += [load(dtypes="float").to_polars(), load(dtypes="boolean").to_polars()]
                yield name, pl.DataFrame({str(at): _cells(*its) for at, its in enumerate(zip(*ways, strict=True))})
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        cure = "save it without a password or, if it is an archive, name it .zip"
        raise NoTableError(f"it is no workbook that can be opened: {cure}") from error


def _chosen(names: list[str], wanted: str | None) -> list[str]:
    loose = [it for number, it in enumerate(names, 1) if str(wanted).casefold() in (it.casefold(), str(number))]
    if found := [it for it in names if wanted in (None, it)] or loose[:1]:
        return found
    raise UserError(f"it has no sheet {wanted!r}: give --sheet one of {', '.join(names)}")


def _cells(text: pl.Series, number: pl.Series, flag: pl.Series) -> pl.Series:
    """fastexcel's text rounds numbers to nine decimals, so they are written again here in full."""
    text = text.set((text.str.len_bytes() > LONGEST_CELL).fill_null(False), None)
    if text.null_count() == len(text):
        return text
    # Text that looks like a number loads as one too, but only real numbers load as booleans.
    is_number = flag.is_not_null() & number.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    exact = number.cast(pl.String).str.strip_suffix(".0").str.replace(r"^(-?\d+\.\d{3})$", "${1}0")
    return exact.zip_with(is_number, text.str.replace(r"^1899-12-3[01] ", ""))


def _with_errors_as_text(data: bytes) -> bytes:
    """`#N/A` and `#DIV/0!` are bad readings, which fastexcel would give as empty cells."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for item in archive.infolist():
            if item.file_size > LARGEST_WHOLE:
                raise UserError(f"a sheet unpacks to more than {LARGEST_WHOLE >> 20} MB: save it as CSV")
            part = archive.read(item)
            changed.writestr(item.filename, part.replace(b' t="e"', b' t="str"') if ".xml" in item.filename else part)
    return copy.getvalue()
