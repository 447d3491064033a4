"""Which alerts ring in simulated weeks: `python -m benchmarks.alerts [--quick] [SEED]`.

Each plant's readings go through the live agent, and through `replay --alerts`. Both must give the same alerts.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import polars as pl

from benchmarks.figures import Figure, table
from steadywatch.agent.settings import load_settings
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.sim import TAGS, UNITS, Faults, Simulation, recommended_plan
from steadywatch.sim.farm.tags import RUN_REQUEST
from steadywatch.sim.reformer.tags import BIOGAS
from tests.support.agents import COMMAND
from tests.support.alerts import live_alerts, recorded_alerts

WEEK = 7 * DAY
SETTLING = 6 * HOUR  # after a trip's set points are back, an alert still counts as that trip's

# A second reformer, judged by its feed, shows a trip that goes straight to off.
BY_FEED = UnitOptions(("plant/reformer/*",), running_when=Condition(BIOGAS, above=2.0))
GIVEN = Plan(recommended_plan().options, {**UNITS, "reformer_by_feed": BY_FEED})
LEARNED = Plan(units=GIVEN.units)
TRIPPING = ("reformer", "reformer_by_feed")
AGREEMENT: Counter[str] = Counter()


def episodes(simulation: Simulation, duration: int, plan: Plan) -> list[Alert]:
    signals = {tag: (it.times, it.values) for tag, it in simulation.record(duration).items()}
    live, replayed = live_alerts(signals, plan), recorded_alerts(signals, plan)
    AGREEMENT.update("same" if alert in live else "other" for alert in replayed)
    AGREEMENT["other"] += max(len(live) - len(replayed), 0)
    for alert in set(live) ^ set(replayed):
        print("only in", "run" if alert in live else "replay", alert, file=sys.stderr)
    return live


def _simulation(scenario: str, seed: int, faults: Faults, duration: int) -> Simulation:
    return Simulation(scenario, seed, faults, start=(wall_clock() - duration) // DAY * DAY - DAY)


def _tally(found: list[Alert]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(e.alert for e in found).most_common()) or "none"


def steady_running(setting: str, plan: Plan, weeks: int, seed: int) -> list[Figure]:
    sound = _simulation("steady", seed, Faults(freezes=False, gaps=False), weeks * WEEK)
    faulty = _simulation("steady", seed + 1, Faults(), weeks * WEEK)
    quiet, noisy = episodes(sound, weeks * WEEK, plan), episodes(faulty, weeks * WEEK, plan)
    about_units = [episode for episode in noisy if episode.alert.startswith("Unit")]
    work = f"Alerts in {weeks} steady weeks of {len(TAGS)} tags, {setting}"
    return [
        Figure(f"{work}; stray spikes and drop-outs", "", _tally(quiet), "none", not quiet),
        Figure(f"{work}; also freezes and gaps", "", _tally(noisy), "none about a unit", not about_units),
    ]


def trips(setting: str, plan: Plan, weeks: int, seed: int) -> list[Figure]:
    simulation = _simulation("operation", seed + 2, Faults(), weeks * WEEK)
    found = [episode for episode in episodes(simulation, weeks * WEEK, plan) if episode.alert.startswith("Unit")]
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


def measure(quick: bool, seed: int = 11) -> list[Figure]:
    weeks = 1 if quick else 6
    plans = {"tolerances given": GIVEN, "all learned": LEARNED}
    figures = [it for part in (steady_running, trips) for name in plans for it in part(name, plans[name], weeks, seed)]
    figures += planned_stops(weeks, seed + 10)
    agreed = f"{AGREEMENT['same']} of {AGREEMENT.total()}"
    return [
        *figures,
        Figure("Alerts alike in run and replay, in every column", "", agreed, "all", not AGREEMENT["other"]),
    ]


if __name__ == "__main__":
    print(table(measure("--quick" in sys.argv, *(int(each) for each in sys.argv[1:] if each.isdecimal()))))
