"""A replay's readings from InfluxDB, and its results into it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from steadywatch.agent.connectors.influx.earlier import has_readings, read_earlier, remove
from steadywatch.agent.connectors.influx.history import read_influx
from steadywatch.agent.connectors.influx.http import InfluxHttp
from steadywatch.agent.connectors.influx.lines import MEASUREMENT, block_lines, event_lines
from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.connectors.influx.sink import InfluxSink
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.replay.progress import Progress
from steadywatch.agent.replay.replacing import Replacement
from steadywatch.agent.replay.request import InfluxRange
from steadywatch.agent.replay.results import Results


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
    replacement = Replacement(results, [], lambda *_: False)
    try:
        with closing(InfluxHttp(settings)) as http:
            stored = read_earlier(http, results.first, results.last)
            replacement = Replacement(results, stored, partial(has_readings, http))
            results.notes += replacement.notes
            remove(http, replacement.choices)
    except UserError as error:
        results.notes.append(f"InfluxDB keeps any earlier periods and states beside the new ones: {error}")
    done = 0
    with closing(InfluxSink(settings)) as sink:
        for lines in _batches(results, replacement.may_write):
            sink.write_all(lines)
            done += len(lines)
            progress("Writing to InfluxDB", done, results.readings)


def _batches(results: Results, may_write: Callable[[bytes], bool]) -> Iterator[list[bytes]]:
    for tag in results.tags.values():
        for rows in results.rows(tag.name):
            yield from block_lines(tag.name, tag.options.unit, *rows)
        yield list(filter(may_write, event_lines([*tag.changes, *tag.periods])))
    for unit in results.units.values():
        yield list(filter(may_write, event_lines([*unit.changes, *unit.interims, *unit.periods, *unit.events])))
