"""Tables as CSV, Parquet or xlsx files. Users' text stays text in a spreadsheet."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from steadywatch.agent.errors import UserError

CSV, PARQUET, XLSX = ".csv", ".parquet", ".xlsx"
SHEET_ROWS = 1_048_575  # Excel's limit, less the header
SHEET_COLUMNS = 16_384
_OTHER_FORMATS = {".xls", ".xlsm", ".ods", ".json", ".html", ".tsv", ".gz", ".zip", ".feather", ".arrow", ".toml"}
# What a spreadsheet would run as a formula. A lone "-", the unit of a ratio, is none.
_FORMULA = r"(?s)^(\s*[=+\-@].|[\t\r])"


def table_format(path: Path) -> str:
    """The format goes by the name's ending. An ending that promises no other format means CSV."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise UserError(f"can't write a table to {path}: end its name in {CSV}, {PARQUET} or {XLSX}")
    return PARQUET if suffix == ".pq" else suffix if suffix in (PARQUET, XLSX) else CSV


def write_table(path: Path, kind: str, frames: Iterable[pl.DataFrame], *, fractional: bool = False) -> None:
    """Write one or more frames with the same columns. `fractional` gives times in CSV their microseconds."""
    if kind == PARQUET:
        _write_parquet(path, iter(frames))
    elif kind == XLSX:
        _write_xlsx(path, pl.concat(frames))
    else:
        _write_csv(path, frames, fractional)


def _write_csv(path: Path, frames: Iterable[pl.DataFrame], fractional: bool) -> None:
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            pattern = "%Y-%m-%dT%H:%M:%S" + "%.6f" * fractional + "Z" * _is_zoned(frame)
            defused = frame.with_columns(
                pl.col(pl.String).str.replace(_FORMULA, "'$1"), pl.col(pl.Datetime).dt.replace_time_zone(None)
            )
            defused.columns = pl.Series(frame.columns).str.replace(_FORMULA, "'$1").to_list()
            defused.write_csv(file, include_header=not index, datetime_format=pattern)


def _write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> None:
    from polars.io.plugins import register_io_source

    texts = (frame.cast({pl.Enum: pl.String}) for frame in frames)
    first = next(texts)
    source = register_io_source(lambda *_: chain([first], texts), schema=first.schema)
    source.sink_parquet(path, row_group_size=1 << 17)


def _write_xlsx(path: Path, frame: pl.DataFrame) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if frame.height > SHEET_ROWS:
        raise UserError(f"a sheet holds {SHEET_ROWS:,} rows, and there are {frame.height:,}: write CSV or Parquet")
    if frame.width > SHEET_COLUMNS:
        raise UserError(f"a sheet holds {SHEET_COLUMNS:,} columns, and there are {frame.width:,}: write CSV or Parquet")
    book = Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True})
    sheet = book.add_worksheet("steadywatch")
    sheet.add_write_handler(str, type(sheet).write_string)  # or it takes some texts for formulas or links
    for column, series in enumerate(frame.get_columns()):
        shown = None
        if isinstance(series.dtype, pl.Datetime):  # a cell has no zone, so the format says it
            shown = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss" + ' "UTC"' * bool(series.dtype.time_zone)})
        sheet.set_column(column, column, _width(series), shown)
    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True, "bottom": 1}))
    for row, cells in enumerate(frame.iter_rows(), start=1):
        sheet.write_row(row, 0, cells)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _width(series: pl.Series) -> int:
    if series.dtype == pl.Datetime:
        return 24
    texts = series.drop_nulls().unique().to_list() if series.dtype == pl.String else []
    return min(70, max(12, len(series.name) + 4, *(len(text) + 2 for text in texts)))


def _is_zoned(frame: pl.DataFrame) -> bool:
    return any(isinstance(kind, pl.Datetime) and kind.time_zone for kind in frame.dtypes)
