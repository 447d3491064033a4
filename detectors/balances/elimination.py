"""Serial elimination: reconcile within bounds, leave out the meters that are to blame, and reconcile again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.balances.formulas import Formula
from steadywatch.detectors.balances.reconcile import NEGLIGIBLE, Estimate, Solution, Unmet, reconcile
from steadywatch.detectors.balances.repeats import lengths
from steadywatch.detectors.balances.suspects import FALSE_ALARMS, FURTHER, Groups, Suspect, suspects
from steadywatch.detectors.options import Range

_DEAD = 0.1  # a meter that reads less than this share of the truth
_ZERO = 3.0  # standard errors within which a reading can't be told from zero


class Findings(NamedTuple):
    """`whole` has every meter in, and is what the global test judges. `best` does without those `left_out`."""

    whole: Solution
    best: Solution
    left_out: Groups
    doubted: Groups
    held: dict[str, float]


def reads_zero(reading: Estimate) -> bool:
    return abs(reading.value) <= _ZERO * reading.error


def eliminate(equations: Sequence[Formula], measured: Mapping[str, Estimate], bounds: Mapping[str, Range]) -> Findings:
    """Meters that can't be told apart stay and widen the errors, unless one may be dead. Raises `Undefined`."""
    kept = dict(measured)
    left_out: Groups = []
    whole: Solution | None = None
    while True:
        free = reconcile(equations, kept, whole)
        if whole is None:
            _refuse_forced_zeros(free, measured)
        false_alarms = FURTHER if left_out else FALSE_ALARMS
        # Bounds come second: a value that is held would blur the trace of a meter that fails the test anyway.
        tested, groups = free, suspects(free, false_alarms)
        if not (faulty := _faulty(groups, free, kept)):
            bounded, held = _bounded(equations, kept, bounds, free)
            tested = free._replace(values=bounded.values) if groups else bounded
            groups = groups or suspects(bounded, false_alarms)
            faulty = _faulty(groups, tested, kept)
        whole = whole or tested
        if not faulty:
            biases = {name: bias for group in reversed(groups) for name, bias in group}
            best = free._replace(values=tested.values, doubts=np.array([biases.get(name, 0.0) for name in kept]))
            return Findings(whole, best, left_out, groups, held)
        left_out += faulty
        names = {name for group in faulty for name, _ in group}
        kept = {name: reading for name, reading in kept.items() if name not in names}


def _faulty(groups: Groups, solution: Solution, measured: Mapping[str, Estimate]) -> Groups:
    def is_dead(suspect: Suspect) -> bool:
        reading = measured[suspect.name].value
        return abs(reading) < _DEAD * abs(reading - suspect.bias)

    return [group for group in groups if len(group) == 1 or (solution.is_gross and any(map(is_dead, group)))]


def _refuse_forced_zeros(solution: Solution, measured: Mapping[str, Estimate]) -> None:
    """`a = b` beside `a = 1.1 * b` makes both zero whatever the meters read, which is no fault of theirs."""
    largest = max((abs(reading.value) for reading in measured.values()), default=0.0)
    for (name, reading), value, gains in zip(measured.items(), solution.values, solution.gains, strict=False):
        forced = (np.abs(gains) * largest <= NEGLIGIBLE * abs(reading.value)).all()
        if forced and abs(value) <= NEGLIGIBLE * abs(reading.value) and not reads_zero(reading):
            raise Unmet(f"the balances hold only if {name} is zero: they may contradict each other")


def _bounded(
    equations: Sequence[Formula], measured: Mapping[str, Estimate], bounds: Mapping[str, Range], solution: Solution
) -> tuple[Solution, dict[str, float]]:
    """Holds one value after another at its bound, the farthest out first, as that may bring the others back."""
    held: dict[str, float] = {}
    free, errors = solution, lengths(solution.gains * solution.errors)
    while True:
        beyond = [
            (abs(value - bound) / error, name, bound)
            for name, value, error, loose in zip(free.names, solution.values.tolist(), errors, free.loose, strict=True)
            if name in bounds and not loose.any()
            if (bound := min(max(value, bounds[name][0]), bounds[name][1])) != value
        ]
        if not beyond:
            return solution, held
        _, name, bound = max(beyond)
        held[name] = bound
        solution = reconcile(equations, measured, solution, held)
