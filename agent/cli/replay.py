"""`steadywatch replay`."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import UserError, as_user_error
from steadywatch.agent.files.atomic import STANDARD_OUTPUT
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.request import InfluxRange, Outputs, Request

if TYPE_CHECKING:
    from steadywatch.agent.files.exports import ReadGroups
    from steadywatch.agent.replay.judging import Judge

T = TypeVar("T")


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def _request(
    *,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="CSV, TSV, xlsx, Parquet, gzip or zip files, folders, or - for a pipe."),
    ] = None,
    window: Annotated[
        str | None, _option("DURATION", "How long a signal must hold, such as 90min. Default: every time scale.")
    ] = None,
    tolerance: Annotated[
        str | None, _option("BAND", "The ± band that doesn't matter: 0.3 or 0.75%. Default: learned.")
    ] = None,
    min_period: Annotated[str | None, _option("DURATION", "Leave out steady periods shorter than this.")] = None,
    config: Annotated[Path | None, _option("CONFIG", "A settings file: options for each tag, units, InfluxDB.")] = None,
    report: Annotated[Path | None, _option("OUT.html", "Write a report that opens offline.")] = None,
    periods: Annotated[Path | None, _option("OUT.csv", "Write the steady periods (.csv, .parquet or .xlsx).")] = None,
    unit_periods: Annotated[Path | None, _option("OUT.csv", "Write the units' periods, with each tag's mean.")] = None,
    operating_points: Annotated[
        Path | None, _option("OUT.csv", "Write one row a unit period, with a column for each tag and KPI.")
    ] = None,
    events: Annotated[Path | None, _option("OUT.csv", "Write each unit's start-ups, stops, upsets and runs.")] = None,
    sensors: Annotated[Path | None, _option("OUT.csv", "Write each spell in which a sensor was at fault.")] = None,
    alerts: Annotated[Path | None, _option("OUT.csv", "Write the alerts that would have rung.")] = None,
    changes: Annotated[Path | None, _option("OUT.csv", "Write each change of state, and why.")] = None,
    labels: Annotated[Path | None, _option("OUT.csv", "Write every reading's labels (.csv or .parquet).")] = None,
    to_influxdb: Annotated[bool, typer.Option("--to-influxdb", help="Write the results to CONFIG's InfluxDB.")] = False,
    from_influxdb: Annotated[bool, typer.Option("--from-influxdb", help="Read CONFIG's InfluxDB, not files.")] = False,
    measurement: Annotated[str | None, _option("NAME", "From InfluxDB. Default: steadywatch, the agent's own.")] = None,
    every_row: Annotated[bool, typer.Option("--all", help="Don't shorten the summary's tables.")] = False,
    reading: ReadOptions,
) -> Request:
    from steadywatch.detectors.durations import parse_duration
    from steadywatch.detectors.options import TagOptions, Tolerance

    if from_influxdb and (files or reading != ReadOptions(reading.tags, reading.start, reading.end, reading.timezone)):
        raise UserError("--from-influxdb reads no file: leave out the files, and the options for reading them")
    if not from_influxdb and measurement:
        raise UserError("--measurement chooses what to read from InfluxDB: add --from-influxdb")
    if not from_influxdb and not files:
        raise UserError("name a file or folder to replay, as in: steadywatch replay export.csv")
    return Request(
        files=tuple(files or ()),
        influxdb=_influx_range(reading, measurement) if from_influxdb else None,
        reading=reading,
        config=config,
        window=_parsed("--window", window, lambda text: TagOptions(window=parse_duration(text)).window),
        tolerance=_parsed("--tolerance", tolerance, Tolerance.parse),
        min_period=_parsed("--min-period", min_period, parse_duration),
        outputs=Outputs(
            _file(labels),
            _file(periods),
            _file(unit_periods),
            _file(changes),
            _file(report),
            to_influxdb,
            _file(operating_points),
            events=_file(events),
            sensors=_file(sensors),
            alerts=_file(alerts),
        ),
        every_row=every_row,
    )


def _file(output: Path | None) -> Path | None:
    return STANDARD_OUTPUT if output == Path("-") else output


def _influx_range(reading: ReadOptions, measurement: str | None) -> InfluxRange:
    from steadywatch.agent.files.exports.zones import parse_zone
    from steadywatch.agent.files.span import TimeRange

    return InfluxRange(*TimeRange.of(reading).times(parse_zone(reading.timezone)), measurement)


def _parsed(option: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    with as_user_error(option):
        return None if text is None else parse(text)


def with_replay_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the arguments and options of `replay`, in place of its parameter `request: Request`."""
    shared = inspect.signature(_request).parameters

    @functools.wraps(command)
    def wrapped(**arguments: Any) -> None:
        command(request=_request(**{name: arguments.pop(name) for name in shared}), **arguments)

    own = [it for it in inspect.signature(command).parameters.values() if it.name != "request"]
    parameters = [*shared.values(), *(it.replace(kind=it.KEYWORD_ONLY) for it in own)]
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_reading_options(wrapped)


def run_and_tell(request: Request, judge: "Judge | None" = None, read_groups: "ReadGroups | None" = None) -> None:
    """Run the replay with a progress bar, and print its summary."""
    from steadywatch.agent.files.exports import read_here
    from steadywatch.agent.replay import judging, pipeline, progress, summary

    # As after Ctrl-C, half-written files are then removed.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress.progress_bar() as bar:
            results = pipeline.run(request, judge or judging.judge_here, bar, read_groups or read_here)
    finally:
        signal.signal(signal.SIGTERM, before)
    paths = request.outputs.paths
    out = sys.stderr if STANDARD_OUTPUT in paths else sys.stdout
    most = summary.ROWS_ON_A_SCREEN if not request.every_row else None
    text = summary.summary(
        results, periods=not (paths or request.outputs.influxdb), most=most, all_tags=not out.isatty()
    )
    written = [str(path) for path in paths if path != STANDARD_OUTPUT] + [
        "the results to InfluxDB"
    ] * request.outputs.influxdb
    if written:
        text += f"\nWrote {', '.join(written)}\n"
    encoding = out.encoding or "utf-8"
    out.write(text.encode(encoding, "replace").decode(encoding))


@with_replay_options
def replay(request: Request) -> None:
    """Find the steady periods in recorded readings.

    With no output option, it prints a summary and the periods.
    """
    run_and_tell(request)
