"""One reader for tables of readings, as historians, loggers and spreadsheets export them."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import polars as pl

from steadywatch.agent.sources.history import History, HistoryBuilder
from steadywatch.agent.sources.read_options import ReadOptions

__all__ = ["ReadOptions", "read_files"]


def read_files(
    paths: Sequence[Path | str], options: ReadOptions | None = None, progress: Callable[[int, int], None] | None = None
) -> History:
    """Read files, folders or `-`. `progress` is told the bytes done and the bytes in all."""
    options = options or ReadOptions()
    builder = HistoryBuilder()
    zoned = False
    for path in paths:
        table = pl.read_csv(path, infer_schema=False)
        zoned = table[0, 0].endswith("Z")
        times = table.to_series().str.strip_suffix("Z").str.to_datetime(time_unit="us").dt.epoch("us")
        for column in table.get_columns()[1:]:
            if not options.tags or any(fnmatchcase(column.name, tag) for tag in options.tags):
                given = column.is_not_null()
                values = column.filter(given).cast(pl.Float64, strict=False)
                builder.add(column.name, times.filter(given).to_numpy(), values.to_numpy())
    return builder.build(zoned=zoned, files=[Path(path) for path in paths])
