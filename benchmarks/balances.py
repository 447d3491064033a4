"""False alarms of the balances, and how often a biased meter is found: `python -m benchmarks balances`.

Each trial is a simulated plant of its own, with stray spikes and drop-outs. Its meters get calibration errors drawn
from their stated accuracy, the real engine finds its unit periods in 12 hours, and the longest counts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.figures import Figure
from steadywatch.detectors.balances.answers import COVERAGE
from steadywatch.detectors.balances.drift import drifts
from steadywatch.detectors.durations import DAY, HOUR
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitPeriod
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.sim import Faults, Simulation
from steadywatch.sim.farm.tags import BLOWER, CH4, CHP_GAS, FLARE, HEAT, POWER
from steadywatch.sim.reformer.tags import BIOGAS, CO2_REMOVED, CONDENSATE, SYNGAS, WATER
from steadywatch.sim.sensors import MeterFault

FUEL = f"9.97 * {{{CH4}}} / 100 * {{{CHP_GAS}}}"
ERRORS = 5
FIRST_SEED = 50_000


class Case(NamedTuple):
    title: str
    scenario: str
    unit: UnitOptions
    meters: tuple[str, ...]


REFORMER = Case(
    "Reformer, one mass balance of five meters",
    "steady",
    UnitOptions(
        meters := (BIOGAS, WATER, CONDENSATE, CO2_REMOVED, SYNGAS),
        balances={"mass": "{%s} + {%s} = {%s} + {%s} + {%s}" % meters},  # noqa: UP031
    ),
    meters,
)
CHP = Case(
    "CHP, a gas and two energy balances",
    "farm_steady",
    UnitOptions(
        (BLOWER, CHP_GAS, POWER, HEAT),
        optional=(CH4, FLARE),
        running_when=Condition(POWER, above=50),
        balances={
            "gas": f"{{{BLOWER}}} = {{{CHP_GAS}}} + {{{FLARE}}}",
            "power": f"{{{POWER}}} = 0.40 * {FUEL}",
            "heat": f"{{{HEAT}}} = 0.43 * {FUEL}",
        },
    ),
    (BLOWER, CHP_GAS, POWER, HEAT, CH4),
)


def _meters(case: Case, seed: int, biased: str, drifting: str = "") -> dict[str, MeterFault]:
    random, faults = np.random.default_rng(FIRST_SEED + seed), {}
    for tag in case.meters:
        error = Simulation(case.scenario).tags[tag].error / COVERAGE
        bias = random.normal() + ERRORS * random.choice([-1, 1]) * (tag == biased)
        faults[tag] = MeterFault(tag, error * bias, 0.005 / 7 * (tag == drifting))
    return faults


def periods(case: Case, seed: int, duration: int, biased: str = "", drifting: str = "") -> list[UnitPeriod]:
    meters = tuple(_meters(case, seed, biased, drifting).values())
    plant = Simulation(case.scenario, FIRST_SEED + seed, Faults(freezes=False, gaps=False, meters=meters))
    given = plant.plan().options

    def options(tag: str) -> TagOptions:
        return replace(given(tag), accuracy=Tolerance(plant.tags[tag].error, relative=True))

    engine = Engine(Plan(options, {"unit": case.unit}, interims=False))
    signals = plant.record(duration)
    fed = engine.feed({tag: (it.times, it.values) for tag, it in signals.items() if case.unit.follows(tag)})
    return [event for event in fed.units + engine.finish().units if isinstance(event, UnitPeriod)]


def _longest(case: Case, seed: int, biased: str = "") -> UnitPeriod:
    return max(periods(case, seed, 12 * HOUR, biased), key=lambda period: period.end - period.start)


def _outcome(case: Case, seed: int, biased: str) -> tuple[bool, bool, bool, bool]:
    means = {mean.tag: mean for mean in _longest(case, seed, biased).means}
    named, meter = [tag for tag, mean in means.items() if mean.suspect], means[biased]
    true = meter.mean / (1 + _meters(case, seed, biased)[biased].bias)
    covered = abs(meter.reconciled - true) < COVERAGE * meter.reconciled_std_error
    return bool(named), biased in named, named == [biased], covered


def _figures(case: Case, trials: int) -> list[Figure]:
    failed = np.mean([not _longest(case, seed).closure.closes for seed in range(10 * trials)])
    work = f"{case.title}: false alarms in {10 * trials:,} plants"
    figures = [Figure(work, "", f"{failed:.1%}", "5 % ± 2", 0.03 <= failed <= 0.07)]
    for number, tag in enumerate(case.meters, 10):
        shares = np.mean([_outcome(case, number * trials + seed, tag) for seed in range(trials)], axis=0)
        measured = "fails {:.0%}, named {:.0%}, named alone {:.0%}, true value within 1.96 errors {:.0%}".format(
            *shares
        )
        figures.append(Figure(f"{tag} off by {ERRORS} errors, in {trials} plants", "", measured))
    return figures


def _drift(trials: int) -> list[Figure]:
    sound, faulty = (
        [drifts(periods(CHP, 10_000 + seed, 21 * DAY, drifting=tag)) for seed in range(trials)] for tag in ("", BLOWER)
    )
    first = sum(bool(found) and found[0].tag == BLOWER for found in faulty)
    return [
        Figure(f"Drift reported in three weeks of {trials} sound CHPs", "", str(sum(map(bool, sound)))),
        Figure(f"The same with {BLOWER} drifting 0.5 % a week: named first", "", str(first)),
    ]


def measure(quick: bool) -> list[Figure]:
    trials = 2 if quick else 100
    return [*_figures(REFORMER, trials), *_figures(CHP, trials), *_drift(max(trials // 5, 1))]
