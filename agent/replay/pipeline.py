"""A replay from end to end: read, judge, write. What only some replays need is imported where it is used."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.atomic import atomic_all, check_outputs
from steadywatch.agent.files.exports import ReadGroups, read_files, read_here
from steadywatch.agent.files.history import History
from steadywatch.agent.files.tables import XLSX, table_format, write_table
from steadywatch.agent.replay import frames
from steadywatch.agent.replay.campaigns import absences, join_aliases
from steadywatch.agent.replay.judging import Judge, Judged, judge_here
from steadywatch.agent.replay.local_times import with_local_times
from steadywatch.agent.replay.planning import make_plan
from steadywatch.agent.replay.progress import Progress, no_progress
from steadywatch.agent.replay.request import Outputs, Request
from steadywatch.agent.replay.results import Results
from steadywatch.agent.words import some
from steadywatch.detectors.plan import Plan

if TYPE_CHECKING:
    from steadywatch.agent.connectors.influx.settings import InfluxSettings
    from steadywatch.agent.settings import Settings

MOST_TAGS_IN_A_REPORT = 2_000


def run(
    request: Request, judge: Judge = judge_here, progress: Progress = no_progress, read_groups: ReadGroups = read_here
) -> Results:
    """Write the outputs that the request names, and return what a summary needs."""
    outputs = request.outputs
    settings = _settings(request.config)
    _check_request(request, settings)
    with read_history(request, settings, progress, read_groups) as history:
        inputs = [*request.inputs, *history.files]
        _check_history(history, outputs, inputs)
        plan = _plan(request, settings, history)
        with Results(history, plan, keep_rows=bool(outputs.labels or outputs.report or outputs.influxdb)) as results:
            if outputs.alerts or outputs.report:
                results.follow_alerts(plan)
            gather(judge(history, plan), results, progress)
            history.close()
            progress("Writing", 0, 0)
            _write_files(results, outputs, inputs, progress)
            if outputs.influxdb:
                from steadywatch.agent.replay import influx

                influx.write(_server(settings), results, progress)
    return results


def _settings(path: Path | None) -> "Settings | None":
    if path is None:
        return None
    from steadywatch.agent.settings import load_settings

    return load_settings(path)


def _server(settings: "Settings | None") -> "InfluxSettings":
    if settings is None or settings.influxdb is None:
        raise UserError("no InfluxDB is named: give --config a file with [influxdb] and its url, org and bucket")
    return settings.influxdb


def _check_request(request: Request, settings: "Settings | None") -> None:
    """Find mistakes in the outputs before the long work."""
    outputs = request.outputs
    check_outputs(outputs.paths, request.inputs)
    for path in (path for path in outputs.paths if path != outputs.report):
        table_format(path)
    if outputs.labels and table_format(outputs.labels) == XLSX:
        raise UserError("labels soon outgrow a sheet: give --labels a name that ends in .csv or .parquet")
    if outputs.report and outputs.report.suffix.lower() not in (".html", ".htm", ""):
        raise UserError(f"the report is an HTML page: name it {outputs.report.with_suffix('.html')}")
    if (option := outputs.of_units) and not (settings and settings.units):
        raise UserError(f'{option} needs a unit: give --config a file with the lines [units.plant] and tags = "*"')
    if outputs.influxdb:
        from steadywatch.agent.replay import influx

        influx.probe(_server(settings))


def read_history(
    request: Request, settings: "Settings | None", progress: Progress, read_groups: ReadGroups = read_here
) -> History:
    history = _read(request, settings, progress, read_groups)
    with ExitStack() as on_error:
        on_error.callback(history.close)
        if settings:
            join_aliases(history, settings.aliases)
        on_error.pop_all()
    return history


def _read(request: Request, settings: "Settings | None", progress: Progress, read_groups: ReadGroups) -> History:
    aliases = settings.aliases.owners if settings else {}
    if request.influxdb is None:
        units = settings.units.values() if settings else ()
        switches = tuple(tag for unit in units for tag in unit.options().switches)
        subscriptions = settings.mqtt.subscribe if settings and settings.mqtt else ()
        outputs = tuple(request.outputs.paths)
        options = replace(request.reading, switches=switches, subscriptions=subscriptions, outputs=outputs)
        options = replace(options, aliases=aliases)
        if request.window or request.min_period or settings:
            options = replace(options, true_durations=True)
        return read_files(request.files, options, partial(progress, "Reading"), read_groups)
    from steadywatch.agent.replay import influx

    return influx.read(_server(settings), request.influxdb, request.reading.tags, aliases, progress)


def _check_history(history: History, outputs: Outputs, inputs: Sequence[Path]) -> None:
    check_outputs(outputs.paths, inputs)
    check_tags(history, report=bool(outputs.report))
    if outputs.influxdb and not history.zoned:
        raise UserError("the times have no zone, and InfluxDB keeps UTC: give --timezone, such as Europe/Rome or UTC")


def check_tags(history: History, *, report: bool) -> None:
    if not history.tags:
        raise UserError("there are no readings to replay: check the input, and --tag")
    if report and len(history.tags) > MOST_TAGS_IN_A_REPORT:
        limit = f"a report holds {MOST_TAGS_IN_A_REPORT:,} tags, and there are {len(history.tags):,}"
        raise UserError(f"{limit}: choose some with --tag")


def _plan(request: Request, settings: "Settings | None", history: History) -> Plan:
    plan, notes = make_plan(request, settings, history)
    if (option := request.outputs.of_units) and not plan.units:
        raise UserError(f"{option}: {notes[0]}. The tags are {some(sorted(history.tags), 8)}")
    history.notes += [*notes, *absences(history, plan)]
    return plan


def gather(judged: Iterable[Judged], results: Results, progress: Progress) -> None:
    from steadywatch.detectors.compiling import when_compiling

    done = 0
    progress("Starting the engine", 0, 0)
    with when_compiling(lambda notice: progress(notice, 0, 0)):
        for part in judged:
            results.add(part)
            done += sum(len(block.samples) for block in part.blocks.values())
            progress("Judging", done, results.readings)


def _write_files(results: Results, outputs: Outputs, inputs: Sequence[Path], progress: Progress) -> None:
    tables: list[tuple[Path | None, Callable[[], Iterable[pl.DataFrame]]]] = [
        (outputs.periods, lambda: [frames.period_frame(results)]),
        (outputs.unit_periods, lambda: [frames.unit_period_frame(results)]),
        (outputs.operating_points, lambda: [frames.operating_point_frame(results)]),
        (outputs.events, lambda: [frames.event_frame(results)]),
        (outputs.sensors, lambda: [frames.sensor_frame(results)]),
        (outputs.changes, lambda: [frames.change_frame(results)]),
        (outputs.alerts, lambda: [frames.alert_frame(results)]),
        (outputs.labels, lambda: _labels(results, progress)),
    ]
    with atomic_all(outputs.paths, inputs) as drafts:
        for path, table in tables:
            if path:
                kind = table_format(path)
                parts = (with_local_times(part, results.clock) if kind == XLSX else part for part in table())
                write_table(drafts[path], kind, parts, fractional=results.fractional)
        if outputs.report:
            from steadywatch.agent.views.report import write_report

            write_report(drafts[outputs.report], results, progress)


def _labels(results: Results, progress: Progress) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames.label_frames(results):
        yield frame
        done += frame.height
        progress("Writing labels", done, results.readings)
