"""Results as tables of the caller's library, with the caller's kind of time."""

from typing import Any

import numpy as np
import polars as pl

from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.library.terms import TimeKind


def as_library(frame: pl.DataFrame, library: str, clock: TimeKind) -> Any:
    if library not in ("pandas", "polars"):
        raise ValueError(f"library is 'polars' or 'pandas', not {library!r}")
    return _for_pandas(frame, clock) if library == "pandas" else _for_polars(frame, clock)


def _for_polars(frame: pl.DataFrame, clock: TimeKind) -> pl.DataFrame:
    """With times of the kind that was given."""
    times = pl.col(pl.Datetime)
    if clock.kind == "seconds":
        return frame.with_columns(times.cast(pl.Int64) / SECOND)
    if clock.kind != "datetime":
        return frame.with_columns(times.cast(pl.Int64).cast(pl.Duration("us")))
    return frame.with_columns(times.dt.convert_time_zone(str(clock.zone))) if clock.zone else frame


def _for_pandas(frame: pl.DataFrame, clock: TimeKind) -> Any:
    """Column by column, as polars' own conversion needs pyarrow."""
    import pandas as pd

    def column(series: pl.Series) -> Any:
        if isinstance(series.dtype, pl.Enum):
            codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
            return pd.Categorical.from_codes(codes, series.dtype.categories.to_list())
        if series.dtype == pl.Datetime and clock.zone:
            return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(clock.zone)
        if series.dtype == pl.String:  # one object for a run of rows, not one each
            runs = series.rle().struct.unnest()
            return np.repeat(runs["value"].to_numpy(), runs["len"].to_numpy())
        return pd.array(series.to_list(), "boolean") if series.dtype == pl.Boolean else series.to_numpy()

    return pd.DataFrame({series.name: column(series) for series in _for_polars(frame, TimeKind(clock.kind))})
