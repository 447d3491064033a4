"""Which alerts the shipped rules raise in simulated weeks: `python -m benchmarks.alerts [--quick]`.

The real engine judges the simulated plant, and the agent's metrics are read once a plant minute. Those scrapes are
loaded into a real Prometheus, which evaluates every rule's query at every minute.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
import yaml

from benchmarks.figures import Figure, table
from steadywatch.agent.connectors.simulator.paced import now, paced
from steadywatch.agent.health import Health
from steadywatch.agent.settings import load_settings
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.sim import TAGS, UNITS, Faults, Simulation, recommended_plan
from steadywatch.sim.farm.tags import RUN_REQUEST
from steadywatch.sim.reformer.tags import BIOGAS
from tests.support.agents import COMMAND
from tests.support.servers import Prometheus, fetch, require

RULES = Path(__file__).parents[1] / "deploy/prometheus/rules.yml"
GROUP = "steadywatch-plant"  # the other group is about the agent itself, which doesn't run here
WEEK = 7 * DAY
SETTLING = 6 * HOUR  # after a trip's set points are back, an alert still counts as that trip's

# A second reformer, judged by its feed, shows a trip that goes straight to off.
BY_FEED = UnitOptions(("plant/reformer/*",), running_when=Condition(BIOGAS, above=2.0))
GIVEN = Plan(recommended_plan().options, {**UNITS, "reformer_by_feed": BY_FEED})
LEARNED = Plan(units=GIVEN.units)
TRIPPING = ("reformer", "reformer_by_feed")


class Episode(NamedTuple):
    """One alert, from when it fires to its last minute."""

    name: str
    unit: str
    start: int
    end: int


def scrapes(simulation: Simulation, duration: int, plan: Plan, rules: str) -> Iterator[tuple[str, float, int]]:
    """Each series that the rules mention, with its value, at each minute."""
    engine, time = Engine(plan), simulation.start
    metrics = Metrics(Health, plan.units, clock=lambda: time / SECOND)
    metrics.unit_of = lambda tag: plan.options(tag).unit
    instants = {readings[0].time: readings for readings in paced(simulation, duration=duration)}
    stale: set[str] = set()
    for time in range(simulation.start, simulation.start + duration, MINUTE):
        for tag, _, value in instants.get(time, ()):
            metrics.apply(engine.update(tag, time, value))
            stale.discard(tag)
        for tag, detector in engine.detectors.items():
            if detector.silence and time - (detector.latest or time) > detector.silence and tag not in stale:
                metrics.apply(engine.mark_stale(tag, time))
                stale.add(tag)
        for family in metrics.collect():
            for sample in family.samples if family.name in rules else ():
                labels = ",".join(f'{key}="{text}"' for key, text in {"instance": "sim", **sample.labels}.items())
                yield f"{sample.name}{{{labels}}}", float(sample.value), time


def episodes(simulation: Simulation, duration: int, plan: Plan) -> list[Episode]:
    (group,) = [group for group in yaml.safe_load(RULES.read_text())["groups"] if group["name"] == GROUP]
    with tempfile.TemporaryDirectory() as folder:
        prometheus = Prometheus(folder, [])
        # Loaded history has no marks for series that vanish, so look back no further than the last scrape.
        prometheus.arguments += ["--query.lookback-delta=30s", "--storage.tsdb.retention.time=10y"]
        with (prometheus.folder / "scrapes").open("w") as file:
            for series, value, time in scrapes(simulation, duration, plan, str(group)):
                file.write(f"{series} {value} {time // SECOND}\n")
            file.write("# EOF\n")
        load = ["tsdb", "create-blocks-from", "--max-block-duration=2000h", "openmetrics", "scrapes", "data"]
        subprocess.run([require("promtool"), *load], cwd=prometheus.folder, check=True, capture_output=True)
        with prometheus:
            found = [each for rule in group["rules"] for each in _fired(prometheus, rule, simulation.start, duration)]
    return sorted(found, key=lambda episode: episode.start)


def _fired(prometheus: Prometheus, rule: dict[str, str], start: int, duration: int) -> Iterator[Episode]:
    """As Prometheus does: a series fires once it has been there, unbroken, for the rule's `for`."""
    wait = int(rule["for"][:-1]) * {"s": SECOND, "m": MINUTE, "h": HOUR}[rule["for"][-1]]
    minutes: dict[str, set[int]] = {}
    for first in range(start, start + duration, WEEK):  # a query returns at most 11,000 points
        last = min(first + WEEK, start + duration) - MINUTE
        form = {"query": rule["expr"], "start": first // SECOND, "end": last // SECOND, "step": 60}
        for series in json.loads(fetch(f"{prometheus.url}/api/v1/query_range", form)[1])["data"]["result"]:
            minutes.setdefault(json.dumps(series["metric"]), set()).update(t * SECOND for t, _ in series["values"])
    for labels, times in minutes.items():
        starts, ends = (sorted(t for t in times if t + step not in times) for step in (-MINUTE, MINUTE))
        for begin, end in zip(starts, ends, strict=True):
            if end - begin >= wait:
                yield Episode(rule["alert"], json.loads(labels).get("unit", ""), begin + wait, end)


def _simulation(scenario: str, seed: int, faults: Faults, duration: int) -> Simulation:
    return Simulation(scenario, seed, faults, start=(now() - duration) // DAY * DAY - DAY)


def _tally(found: list[Episode]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(e.name for e in found).most_common()) or "none"


def steady_running(setting: str, plan: Plan, weeks: int) -> list[Figure]:
    sound = _simulation("steady", 11, Faults(freezes=False, gaps=False), weeks * WEEK)
    faulty = _simulation("steady", 12, Faults(), weeks * WEEK)
    quiet, noisy = episodes(sound, weeks * WEEK, plan), episodes(faulty, weeks * WEEK, plan)
    about_units = [episode for episode in noisy if episode.name.startswith("Unit")]
    work = f"Alerts in {weeks} steady weeks of {len(TAGS)} tags, {setting}"
    return [
        Figure(f"{work}; stray spikes and drop-outs", "", _tally(quiet), "none", not quiet),
        Figure(f"{work}; also freezes and gaps", "", _tally(noisy), "none about a unit", not about_units),
    ]


def trips(setting: str, plan: Plan, weeks: int) -> list[Figure]:
    simulation = _simulation("operation", 13, Faults(), weeks * WEEK)
    found = [episode for episode in episodes(simulation, weeks * WEEK, plan) if episode.name.startswith("Unit")]
    happened = simulation.trips(weeks * WEEK - HOUR)
    figures, explained = [], set()
    for unit in TRIPPING:
        raised = {
            trip: [each for each in found if each.unit == unit and trip.time <= each.start <= trip.recovered + SETTLING]
            for trip in happened
        }
        explained.update(*raised.values())
        delays = [(alerts[0].start - trip.time) // MINUTE for trip, alerts in raised.items() if len(alerts) == 1]
        measured = f"{len(delays)} of {len(happened)}, within {max(delays, default=0)} min"
        work = f"Trips in {weeks} weeks with exactly one alert for {unit}, {setting}"
        figures.append(Figure(work, "", measured, "all", len(delays) == len(happened)))
    others = [episode for episode in found if episode not in explained]
    return [
        *figures,
        Figure(f"Other alerts about a unit in those weeks, {setting}", "", _tally(others), "none", not others),
    ]


def suggested_plan(simulation: Simulation, duration: int) -> Plan:
    """What `suggest` makes of the plant's export, with a `planned_when` for each unit that it finds to stop."""
    signals = simulation.record(duration)
    columns = {f"{tag} [{simulation.tags[tag].unit}]".removesuffix(" []"): it.values for tag, it in signals.items()}
    table = pl.DataFrame({"time": next(iter(signals.values())).times.astype("M8[us]"), **columns})
    with tempfile.TemporaryDirectory() as folder:
        table.fill_nan(None).write_csv(Path(folder, "farm.csv"))
        subprocess.run([*COMMAND, "suggest", "farm.csv", "--out", "farm.toml"], cwd=folder, check=True)
        plan = load_settings(Path(folder, "farm.toml")).plan()
    asked = Condition(RUN_REQUEST, below=0.5)
    units = {name: replace(unit, planned_when=asked) if unit.running else unit for name, unit in plan.units.items()}
    return replace(plan, units=units)


def planned_stops(weeks: int, seed: int) -> list[Figure]:
    """The farm's CHP stops twice a day by schedule. The sensors spike and drop out, but don't fail."""
    duration = weeks * WEEK
    simulation = _simulation("farm_trips", seed, Faults(freezes=False, gaps=False), duration)
    others = episodes(simulation, duration, suggested_plan(simulation, duration))
    figures, work = [], f"in {weeks} weeks of the farm with suggested settings, seed {seed}"
    # A digester shows a failed heater over hours.
    for kind, happened, patience in (
        ("CHP trips", simulation.trips(duration), HOUR // 2),
        ("Heater failures", simulation.trips(duration, "heater_failure"), DAY),
    ):
        raised = [[each for each in others if 0 <= each.start - event.time <= patience] for event in happened]
        others = [each for each in others if not any(each in alerts for alerts in raised)]
        delays = [
            (it[0].start - event.time) // MINUTE for event, it in zip(happened, raised, strict=True) if len(it) == 1
        ]
        measured = f"{len(delays)} of {len(happened)}, within {max(delays, default=0)} min"
        figures.append(
            Figure(f"{kind} with exactly one alert {work}", "", measured, "all", len(delays) == len(happened))
        )
    return [*figures, Figure(f"Other alerts {work}", "", _tally(others), "none", not others)]


def measure(quick: bool) -> list[Figure]:
    weeks = 1 if quick else 6
    plans = {"tolerances given": GIVEN, "all learned": LEARNED}
    figures = [it for part in (steady_running, trips) for name in plans for it in part(name, plans[name], weeks)]
    return figures + planned_stops(weeks, 21)


if __name__ == "__main__":
    print(table(measure("--quick" in sys.argv)))
