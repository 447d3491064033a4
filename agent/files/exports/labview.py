"""LabVIEW's measurement files. Each segment has a header, with a column for each channel, and then its rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.inputs import Batches, Grid
from steadywatch.agent.files.exports.text import Text, split
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.durations import SECOND

_TIMING = ("Date", "Time", "X0", "Delta_X")
_SINCE_1904 = 1e9  # seconds: a greater X is a moment, not a time since the start


def labview_grid(text: Text, options: ReadOptions) -> Grid | None:
    head = re.match(r"(?s)LabVIEW Measurement.*?\nDate.\d{4}/\d\d/\d\d.*?\nX_Value([\t,;])", text.first[:100_000])
    if not head or options.time_columns or options.value_columns:
        return None
    return Grid(lambda: _Segments().read(text, head[1]), ("time", "tag", "value", "unit"))


class _Segments:
    def read(self, text: Text, separator: str) -> Batches:
        self._header: dict[str, list[str]] = {}
        self._counts: Counter[int] = Counter()  # of each column's readings under this header
        self._zeros: dict[int, tuple[float, float]] = {}  # each column's latest stamp, and the X that it stands for
        for chunk, share in text.chunks():
            chunk = re.sub(r"(?s)\*\*\*Start_Special.*?End_Special\*\*\*", "", chunk)
            if found := [it for cells in split(chunk, separator) for it in self._channels(cells)]:
                times, tags, values, units = zip(*found, strict=True)
                which = np.repeat(np.arange(len(found)), list(map(len, times)))
                moments = pl.Series(np.concatenate(times)).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
                columns = moments, pl.Series(tags)[which], np.concatenate(values), pl.Series(units)[which]
                yield pl.DataFrame(dict(zip("0123", columns, strict=True))), share

    def _channels(self, cells: pl.DataFrame) -> Iterator[tuple[Values, str, Values, str]]:
        """The times, name, values and unit of each channel in each segment."""
        texts = cells.select(pl.all().str.strip_chars().replace("", None).str.replace(",", "."))
        numbers = texts.cast(pl.Float64, strict=False).to_numpy()
        filled = texts.select(pl.all().is_not_null()).to_numpy()
        is_header = cells[:, 0].str.contains("^[A-Za-z*]") & ~cells[:, 0].is_in(["NaN", "Inf"])
        for above, end in pairwise([-1, *is_header.arg_true(), cells.height]):
            if above >= 0:
                self._header[cells[above, 0]] = [cell or "" for cell in cells.row(above)]
                self._counts = Counter() if cells[above, 0] == "X0" else self._counts
            names, x_column = self._header.get("X_Value", [])[: cells.width] if end > above + 1 else [], 0
            for column, name in enumerate(names):
                x_column = column if name == "X_Value" else x_column
                rows = above + 1 + np.flatnonzero(filled[above + 1 : end, column])
                if name not in ("", "X_Value", "Comment") and rows.size:
                    tag, unit = words.split_unit(name if names.count(name) == 1 else f"{name} (column {column + 1})")
                    times = self._times(column, numbers[rows, x_column])
                    yield times, tag, numbers[rows, column], self._field("Y_Unit_Label", column) or unit

    def _field(self, name: str, column: int) -> str:
        row = self._header.get(name, [])
        return next(filter(None, row[column : column + 1] + row[1:2] * (name != "Y_Unit_Label")), "")

    def _times(self, column: int, x: Values) -> Values:
        """A later segment's stamp is the time of its first row, whether its X starts again or runs on."""
        date, clock, first, step = (self._field(it, column).replace(",", ".") for it in _TIMING)
        try:
            stamp = (int(np.datetime64(f"{date.replace('/', '-')}T{clock[:18]}", "ns").astype(np.int64)) + 500) // 1000
            if np.isnan(x).all():
                x = float(first) + float(step) * (self._counts[column] + np.arange(len(x)))
        except ValueError:
            raise UserError("a segment's Date, Time, X0 or Delta_X can't be read: export it again") from None
        self._counts[column] += len(x)
        if self._zeros.get(column, [None])[0] != stamp:
            self._zeros[column] = stamp, x[0] if column in self._zeros or x[0] > _SINCE_1904 else 0
        return stamp + np.rint((x - self._zeros[column][1]) * SECOND)
