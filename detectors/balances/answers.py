"""A unit period with its reconciled means, the verdict on its balances, and its KPIs."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from steadywatch.detectors.balances.formulas import Formula, Undefined
from steadywatch.detectors.balances.reconcile import Estimate, Solution, Unmet, reconcile
from steadywatch.detectors.balances.suspects import Groups, Suspect, limit, suspects
from steadywatch.detectors.events import Closure, Kpi, TagMean, UnitPeriod
from steadywatch.detectors.options import Tolerance

COVERAGE = 1.96  # standard deviations in an instrument's stated accuracy


def answer(
    period: UnitPeriod,
    equations: Mapping[str, Formula],
    formulas: Mapping[str, Formula],
    unmeasured: Sequence[str],
    accuracy: Callable[[str], Tolerance | None],
) -> UnitPeriod:
    """A tag that has no mean in the period counts as unmeasured."""
    balanced = dict.fromkeys(name for equation in equations.values() for name in equation.names)
    named = {*balanced, *(name for formula in formulas.values() for name in formula.names)}.difference(unmeasured)
    measured = {mean.tag: _estimate(mean, accuracy(mean.tag)) for mean in period.means if mean.tag in named}
    means = {mean.tag: mean for mean in period.means}
    try:
        whole = reconcile(list(equations.values()), measured)
        groups = suspects(whole)
        solution = _without(groups, list(equations.values()), measured, whole)
    except Undefined as reason:
        solution = reconcile([], measured)
        closure = Closure(False if isinstance(reason, Unmet) else None, math.nan, math.nan, 0, str(reason))
    else:
        biases = {name: bias * measured[name].error for group in reversed(groups) for name, bias in group}
        # Corrections are those with every meter in: a trend in them must not jump when one is left out.
        for name, value in zip(whole.names, whole.values.tolist(), strict=True):
            if name in balanced:
                mean = means.get(name) or TagMean(name, 0, math.nan, math.nan)
                means[name] = _reconciled(mean._replace(correction=value - mean.mean), solution, biases)
        loose = [name for name in balanced if math.isnan(means[name].reconciled)]
        closure = _closure(whole, [_blame(group, measured) for group in groups], loose)
    kpis = tuple(_kpi(name, formula, solution) for name, formula in formulas.items())
    return period._replace(means=tuple(sorted(means.values())), kpis=kpis, closure=closure if equations else None)


def _without(groups: Groups, equations: list[Formula], measured: Mapping[str, Estimate], whole: Solution) -> Solution:
    """A meter that is suspect alone counts as unmeasured. Those that can't be told apart stay, and widen the errors."""
    faulty = {group[0].name for group in groups if len(group) == 1}
    kept = {name: it for name, it in measured.items() if name not in faulty}
    biases = {name: bias for group in reversed(groups) for name, bias in group}
    solution = reconcile(equations, kept, whole) if faulty else whole
    return solution._replace(doubts=np.array([biases.get(name, 0.0) for name in kept]))


def _estimate(mean: TagMean, accuracy: Tolerance | None) -> Estimate:
    instrument = accuracy.size * (abs(mean.mean) if accuracy.relative else 1) / COVERAGE if accuracy else 0.0
    noise = mean.std_error if math.isfinite(mean.std_error) else 0.0  # an optional tag may have too few readings
    return Estimate(mean.mean, math.hypot(instrument, noise))


def _reconciled(mean: TagMean, solution: Solution, biases: Mapping[str, float]) -> TagMean:
    _, value, error, _ = _kpi(mean.tag, Formula((mean.tag,)), solution)
    mean = mean._replace(reconciled=value, reconciled_std_error=error)
    return mean._replace(suspect=True, bias=biases[mean.tag]) if mean.tag in biases else mean


def _kpi(name: str, formula: Formula, solution: Solution) -> Kpi:
    try:
        return Kpi(name, *solution.estimate(formula), "")
    except Undefined as reason:
        return Kpi(name, math.nan, math.nan, str(reason))


def _closure(solution: Solution, faults: list[str], loose: list[str]) -> Closure:
    freedom = solution.degrees_of_freedom
    unfixed = [f"the balances don't fix {', '.join(loose)}"] if loose else []
    if not freedom:
        return Closure(None, math.nan, math.nan, 0, "; ".join(["no meter is checked by another", *unfixed]))
    chi_square = float(solution.shifts @ solution.shifts)
    return Closure(not faults, chi_square, limit(freedom), freedom, "; ".join(faults + unfixed))


def _blame(group: list[Suspect], measured: Mapping[str, Estimate]) -> str:
    def by(name: str, bias: float) -> str:
        value, size = measured[name].value, bias * measured[name].error
        share = f" ({abs(size / (value - size)):.1%})" if abs(value - size) > abs(size) / 10 else ""
        return f"{name} reads {float(f'{abs(size):.3g}'):g}{share} too {'high' if size > 0 else 'low'}"

    told = ", or ".join(by(*suspect) for suspect in group)
    return f"likely {told}, and is left out" if len(group) == 1 else f"the balances can't tell these apart: {told}"
