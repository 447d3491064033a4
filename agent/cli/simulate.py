"""`steadywatch simulate`"""

import math
import re
import signal
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadywatch.agent.errors import UserError, as_user_error

if TYPE_CHECKING:
    from steadywatch.sim import Faults, MeterFault, Simulation

LONGEST_FILE_YEARS = 10
MOST_FILE_ROWS = 50_000_000
SCENARIO_HELP = (
    "The reformer: campaign, cold_start, load_changes, trip, shutdown, drift, oscillation, steady, operation or demo. "
    "The agricultural plant: farm, farm_loads, farm_trips or farm_steady."
)
DURATION_HELP = "Plant time, such as 12h or 28d, or 'forever' with --mqtt or --opcua. Default: the scenario's own."
START_HELP = (
    "The first reading's time: ISO 8601, 'now', or how long ago (2d). "
    "Default: 2025-01-01 in a file; else early enough never to pass the clock."
)
FAULTS_HELP = "all, none, or some of spikes,drop_outs,freezes,gaps."
BIAS_HELP = "A meter that reads high or low: TAG=3%, or TAG=-3%@2d from the third day on."
DRIFT_HELP = "A meter that drifts by this much a day: TAG=0.2%, or TAG=0.2%@2d."


def simulate(
    scenario: Annotated[str, typer.Argument(metavar="[SCENARIO]", help=SCENARIO_HELP)] = "campaign",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write it, and FILE.truth.csv beside it.")
    ] = None,
    mqtt: Annotated[str | None, typer.Option(metavar="URL", help="Publish to this broker, a topic a tag.")] = None,
    opcua: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Serve it over OPC UA on 127.0.0.1.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same readings.")] = 0,
    duration: Annotated[str | None, typer.Option(metavar="D", help=DURATION_HELP)] = None,
    period: Annotated[str, typer.Option(metavar="D", help="The time between samples, from 1s to 6h.")] = "1min",
    speed: Annotated[str | None, typer.Option(metavar="X", help="Times real time, or 'max'. Default: 60.")] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help=START_HELP)] = None,
    faults: Annotated[str, typer.Option(metavar="LIST", help=FAULTS_HELP)] = "all",
    bias: Annotated[list[str] | None, typer.Option(metavar="TAG=SHARE", help=BIAS_HELP)] = None,
    drift: Annotated[list[str] | None, typer.Option(metavar="TAG=SHARE", help=DRIFT_HELP)] = None,
    username: Annotated[str | None, typer.Option(metavar="NAME", help="For the broker.")] = None,
    password_file: Annotated[str | None, typer.Option(metavar="FILE", help="Holds the broker's password.")] = None,
    password_env: Annotated[str | None, typer.Option(metavar="NAME", help="Or this variable does.")] = None,
    ca_file: Annotated[str | None, typer.Option(metavar="FILE", help="Who signed the broker's certificate.")] = None,
    cert_file: Annotated[str | None, typer.Option(metavar="FILE", help="A client certificate.")] = None,
    key_file: Annotated[str | None, typer.Option(metavar="FILE", help="Its key.")] = None,
) -> None:
    """Simulate a biogas plant, to CSV, MQTT or OPC UA."""
    from steadywatch.agent.connectors.simulator.paced import start_in_the_past
    from steadywatch.agent.times import wall_clock
    from steadywatch.detectors.durations import parse_duration
    from steadywatch.sim import START, Simulation

    if sum(place is not None for place in (out, mqtt, opcua)) != 1:
        raise UserError("say where the readings go: either --out FILE.csv or --mqtt URL or --opcua PORT")
    if out and speed:
        raise UserError("--speed is for --mqtt and --opcua, and a file is written at once: leave it out")
    with as_user_error():
        name, pace = scenario.lower().replace("-", "_"), _speed(speed or "60")
        length = _length(duration, Simulation(name).duration)
        default_start = START if out else start_in_the_past(pace, length)
        meters = [_meter(kind, text) for kind, texts in (("bias", bias), ("drift", drift)) for text in texts or ()]
        first = _start(start, wall_clock()) if start else default_start
        simulation = Simulation(name, seed, _faults(faults, meters), first, parse_duration(period))
    if out:
        _write(simulation, length, out)
    elif opcua is not None:
        _serve(simulation, length, pace, opcua)
    else:
        broker = {"url": mqtt, "username": username, "password_file": password_file, "password_env": password_env}
        broker |= {"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file}
        _publish(simulation, length, pace, {key: it for key, it in broker.items() if it is not None})


def _write(simulation: "Simulation", length: int | None, out: Path) -> None:
    from steadywatch.agent.connectors.simulator.outputs import write_csv
    from steadywatch.agent.files.true_states import truth_path
    from steadywatch.detectors.durations import DAY

    if length is None or length > LONGEST_FILE_YEARS * 366 * DAY:
        raise UserError(f"a file holds at most {LONGEST_FILE_YEARS} years: give a shorter --duration, or use --mqtt")
    if length > MOST_FILE_ROWS * simulation.period:
        raise UserError(f"a file holds at most {MOST_FILE_ROWS:,} rows: give a shorter --duration or a longer --period")
    if out.suffix.lower() in (".parquet", ".xlsx", ".gz"):
        raise UserError(f"simulate writes plain CSV, not {out.suffix}: end the name in .csv")
    out = Path("/dev/stdout") if str(out) == "-" else out
    truth = out.parent != Path("/dev") and (out.is_file() or not out.exists())
    rows = write_csv(simulation, length, out, truth=truth)
    beside = f", and their true states to {truth_path(out)}" if truth else ""
    print(f"Wrote {rows:,} rows of {len(simulation.tags)} tags to {out}{beside}", file=sys.stderr)


def _publish(simulation: "Simulation", length: int | None, speed: float, keys: dict[str, str]) -> None:
    from steadywatch.agent.connectors.simulator.outputs import MqttPublisher
    from steadywatch.agent.settings import parse_settings
    from steadywatch.agent.times import iso, wall_clock

    try:
        broker = parse_settings({"mqtt": keys}).mqtt
    except UserError as error:
        raise UserError(str(error).replace("the settings: mqtt.url", "--mqtt").removeprefix("the settings: ")) from None
    assert broker is not None
    publisher = MqttPublisher(simulation, broker, _stop_on_signal())
    root = next(iter(simulation.tags)).partition("/")[0]
    print(f"Publishing {root}/# to {broker.url}, from plant time {iso(simulation.start)}", file=sys.stderr)
    publisher.run(speed, length, behind_clock=simulation.start <= wall_clock())
    print(f"The broker confirmed {publisher.confirmed:,} readings", file=sys.stderr)


def _serve(simulation: "Simulation", length: int | None, speed: float, port: int) -> None:
    from steadywatch.agent.connectors.opcua.plant_server import serve
    from steadywatch.agent.connectors.simulator.paced import paced
    from steadywatch.agent.times import wall_clock
    from steadywatch.detectors.durations import SECOND, format_duration

    if (interval := round(simulation.period / speed)) < SECOND // 20:
        fastest = 20 * simulation.period // SECOND
        raise UserError(f"a subscription sees at most 20 samples a second: give --opcua a --speed of {fastest} or less")

    def ready(url: str) -> None:
        print("Serving the plant until Ctrl-C. These settings read it:", file=sys.stderr)
        keys = f'url = "{url}"\nsecurity = "none"\ninterval = "{format_duration(interval)}"\nbrowse = {{ match = "*" }}'
        print(f"[[opcua]]\n{keys}", flush=True)

    instants = paced(simulation, speed, length, stop=_stop_on_signal(), behind_clock=simulation.start <= wall_clock())
    serve(port, {name: tag.options.unit for name, tag in simulation.tags.items()}, instants, ready)


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, as the handler may interrupt a wait that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def _length(text: str | None, default: int) -> int | None:
    from steadywatch.detectors.durations import parse_duration

    if text is None:
        return default
    return None if text.lower() in ("forever", "inf") else parse_duration(text)


def _speed(text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise ValueError(f"--speed {text} is not a speed: write a number above zero, such as 60, or max")
    return speed


def _start(text: str, now: int) -> int:
    from steadywatch.detectors.durations import SECOND, parse_duration

    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            return (now - (0 if text == "now" else parse_duration(text.removesuffix("ago")))) // SECOND * SECOND
        except ValueError:
            raise ValueError(
                f"--start {text} is not a time: write 2025-01-31T14:30Z, now, or how long ago: 2d"
            ) from None
    if not 1900 <= moment.year <= 2200:
        raise ValueError(f"--start {text} must lie between the years 1900 and 2200")
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * SECOND)


def _meter(kind: str, text: str) -> "MeterFault":
    from steadywatch.detectors.durations import parse_duration
    from steadywatch.sim import MeterFault

    written = re.fullmatch(r"(.+?) *= *([-+]?\d{0,3}\.?\d+) *% *(?:@(.+))?", text.strip())
    if not written:
        raise ValueError(f"--{kind} {text} is not a meter's fault: write TAG=3%, or TAG=3%@2d to begin after two days")
    share, after = float(written[2]) / 100, parse_duration(written[3]) if written[3] else 0
    return MeterFault(written[1], after=after, **{kind: share})


def _faults(text: str, meters: list["MeterFault"]) -> "Faults":
    from dataclasses import fields

    from steadywatch.sim import Faults

    known = [field.name for field in fields(Faults) if field.type is bool]
    named = {name.strip().replace("-", "_") for name in text.lower().split(",")}
    if strangers := named.difference(known, ("all", "none")):
        raise ValueError(
            f"there is no fault {min(strangers)!r}: --faults takes all, none, or some of {','.join(known)}"
        )
    return Faults(**{name: name in named or "all" in named for name in known}, meters=tuple(meters))
