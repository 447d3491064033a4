"""The plant's own clock in a record, and in a workbook, which people read."""

import polars as pl

from steadywatch.agent.clock import PlantClock
from steadywatch.agent.files.exports.zones import parse_zone
from steadywatch.agent.files.history import History


def clock_of(history: History) -> PlantClock:
    """That of --timezone, or else the one that the export's own offsets show."""
    if not history.zoned:
        return PlantClock("")
    if not (zone := parse_zone(history.zone)):
        return PlantClock.of_offsets(history.offsets)
    infos = history.tags.values()
    return PlantClock.of_zone(zone, min(info.first for info in infos), max(info.last for info in infos))


def with_local_times(frame: pl.DataFrame, clock: PlantClock) -> pl.DataFrame:
    """After the columns of UTC times come the same times on the plant's clock, and the first one's offset."""
    times = {it.name: it.dt.epoch("us").to_list() for it in frame.get_columns() if it.dtype == pl.Datetime}
    if not (times and clock.is_shifted):
        return frame
    added = [
        pl.Series(f"{name}_local", [time and time + clock.offset(time) for time in column], pl.Datetime("us"))
        for name, column in times.items()
    ]
    added.append(pl.Series("local_zone", list(map(clock.offset_name, next(iter(times.values())))), pl.String))
    cut = frame.columns.index(list(times)[-1]) + 1
    return pl.DataFrame([*frame.get_columns()[:cut], *added, *frame.get_columns()[cut:]])
