"""A replay's readings from InfluxDB, and its results into it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial

import numpy as np

from steadywatch.agent.connectors.influx.earlier import remove_earlier
from steadywatch.agent.connectors.influx.history import read_influx
from steadywatch.agent.connectors.influx.http import InfluxHttp
from steadywatch.agent.connectors.influx.lines import MEASUREMENT, block_lines, event_lines
from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.connectors.influx.sink import InfluxSink
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.replay.progress import Progress
from steadywatch.agent.replay.request import InfluxRange
from steadywatch.agent.replay.results import Results
from steadywatch.detectors.durations import DAY


def read(settings: InfluxSettings, wanted: InfluxRange, tags: tuple[str, ...], progress: Progress) -> History:
    measurement = wanted.measurement or MEASUREMENT
    history = read_influx(settings, wanted.start, wanted.end, measurement, tags, partial(progress, "Reading"))
    history.notes.append(f"read from InfluxDB: the measurement {measurement} in the bucket {settings.bucket}")
    return history


def probe(settings: InfluxSettings) -> None:
    with closing(InfluxSink(settings)) as sink:
        sink.probe()


def write(settings: InfluxSettings, results: Results, progress: Progress) -> None:
    """The points that the running agent would have written, in place of any earlier ones."""
    try:
        with closing(InfluxHttp(settings)) as http:
            remove_earlier(http, results.first, results.last, _coverage(results))
    except UserError as error:
        results.notes.append(f"InfluxDB keeps any earlier periods and states beside the new ones: {error}")
    done = 0
    with closing(InfluxSink(settings)) as sink:
        for lines in _batches(results):
            sink.write_all(lines)
            done += len(lines)
            progress("Writing to InfluxDB", done, results.readings)


def _coverage(results: Results) -> Callable[[str, str, int, int], bool]:
    """A day with no readings isn't covered, as when two exports leave out a month between them."""
    whose = {("tag", name): [name] for name in results.tags}
    whose |= {("unit", name): unit.tags for name, unit in results.units.items()}

    @cache
    def days(key: str, name: str) -> tuple[int, int, int, set[int]]:
        tags = [results.tags[tag] for tag in whose[key, name]]
        day = max(DAY, *(max(tag.gap, tag.options.longest_silence or 0) for tag in tags))  # longer for rare readings
        times = (rows.samples["time"] for tag in tags for rows in results.rows(tag.name))
        read = {each for part in times for each in np.unique(part // day).tolist()}
        return min(tag.info.first for tag in tags), max(tag.info.last for tag in tags), day, read

    def covers(key: str, name: str, start: int, end: int) -> bool:
        if (key, name) not in whose:
            return False
        first, last, day, read = days(key, name)
        return first <= start and end <= last and read.issuperset(range(start // day, end // day + 1))

    return covers


def _batches(results: Results) -> Iterator[list[bytes]]:
    for tag in results.tags.values():
        for rows in results.rows(tag.name):
            yield from block_lines(tag.name, tag.options.unit, *rows)
        yield event_lines([*tag.changes, *tag.periods])
    for unit in results.units.values():
        yield event_lines([*unit.changes, *unit.interims, *unit.periods])
