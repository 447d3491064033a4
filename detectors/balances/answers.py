"""A unit period with its reconciled means, the verdict on its balances, and its KPIs."""

import math
from collections.abc import Callable, Mapping, Sequence

from steadywatch.detectors.balances.elimination import Findings, eliminate, reads_zero
from steadywatch.detectors.balances.formulas import Formula, Undefined
from steadywatch.detectors.balances.reconcile import Estimate, Solution, Unmet, reconcile
from steadywatch.detectors.balances.suspects import Suspect, limit
from steadywatch.detectors.events import Closure, Kpi, TagMean, UnitPeriod
from steadywatch.detectors.options import Range, Tolerance

COVERAGE = 1.96  # standard deviations in an instrument's stated accuracy


def answer(
    period: UnitPeriod,
    equations: Mapping[str, Formula],
    formulas: Mapping[str, Formula],
    unmeasured: Sequence[str],
    accuracy: Callable[[str], Tolerance | None],
    valid_ranges: Mapping[str, Range] | None = None,
) -> UnitPeriod:
    """A tag that has no mean in the period, or was unsound, counts as unmeasured."""
    balances = list(equations.values())
    balanced = dict.fromkeys(name for equation in balances for name in equation.names)
    named = {*balanced, *(name for formula in formulas.values() for name in formula.names)}.difference(unmeasured)
    means = {mean.tag: mean for mean in period.means}
    read = {tag: _estimate(mean, accuracy(tag)) for tag, mean in means.items() if tag in named}
    period = _less_checked_zeros(period, balances, read)
    reasons = {it.tag: it.reason for it in period.unsound}
    measured = {tag: reading for tag, reading in read.items() if tag not in reasons}
    bounds = {tag: _bounds(read[tag].value, (valid_ranges or {}).get(tag)) for tag in read.keys() & balanced}
    try:
        found = eliminate(balances, measured, bounds)
    except Undefined as reason:
        zeros = [tag for tag in balanced if tag in measured and reads_zero(measured[tag])]
        reasons |= {tag: f"{tag} reads zero, and may be dead" for tag in zeros}
        solution = reconcile([], {tag: reading for tag, reading in measured.items() if tag not in zeros})
        why = "; ".join([str(reason), *(reasons[tag] for tag in zeros)])
        closure = Closure(False if isinstance(reason, Unmet) else None, math.nan, math.nan, 0, why)
    else:
        solution = found.best
        biases = {name: bias for group in reversed(found.left_out + found.doubted) for name, bias in group}
        # Corrections are those with every meter in: a trend in them must not jump when one is left out.
        for name, value in zip(found.whole.names, found.whole.values.tolist(), strict=True):
            if name in balanced:
                mean = means.get(name) or TagMean(name, 0, math.nan, math.nan)
                correction = value - mean.mean if name in measured else math.nan
                means[name] = _reconciled(mean._replace(correction=correction), solution, biases)
        closure = _closure(found, measured, [name for name in balanced if math.isnan(means[name].reconciled)])
    kpis = tuple(_kpi(name, formula, solution, reasons) for name, formula in formulas.items())
    return period._replace(means=tuple(sorted(means.values())), kpis=kpis, closure=closure if equations else None)


def _less_checked_zeros(period: UnitPeriod, balances: list[Formula], read: Mapping[str, Estimate]) -> UnitPeriod:
    """A flat tag is off or dead. It counts as sound where other meters can tell which."""
    if not (balances and any(it.flat for it in period.unsound)):
        return period
    faulty = {it.tag for it in period.unsound if not it.flat}
    try:
        solution = reconcile(balances, {tag: reading for tag, reading in read.items() if tag not in faulty})
    except Undefined:
        return period
    checked = {name for name, trace in zip(solution.names, solution.traces.T, strict=False) if trace.any()}
    return period._replace(unsound=tuple(it for it in period.unsound if it.tag not in checked))


def _bounds(mean: float, valid_range: Range | None) -> Range:
    lowest, highest = valid_range or (-math.inf, math.inf)
    return max(lowest, 0.0) if mean >= 0 else lowest, highest


def _estimate(mean: TagMean, accuracy: Tolerance | None) -> Estimate:
    instrument = accuracy.size * (abs(mean.mean) if accuracy.relative else 1) / COVERAGE if accuracy else 0.0
    noise = mean.std_error if math.isfinite(mean.std_error) else 0.0  # an optional tag may have too few readings
    return Estimate(mean.mean, math.hypot(instrument, noise))


def _reconciled(mean: TagMean, solution: Solution, biases: Mapping[str, float]) -> TagMean:
    _, value, error, _ = _kpi(mean.tag, Formula((mean.tag,)), solution, {})
    mean = mean._replace(reconciled=value, reconciled_std_error=error)
    return mean._replace(suspect=True, bias=biases[mean.tag]) if mean.tag in biases else mean


def _kpi(name: str, formula: Formula, solution: Solution, reasons: Mapping[str, str]) -> Kpi:
    try:
        return Kpi(name, *solution.estimate(formula, reasons), "")
    except Undefined as reason:
        return Kpi(name, math.nan, math.nan, str(reason))


def _closure(found: Findings, measured: Mapping[str, Estimate], loose: list[str]) -> Closure:
    freedom = found.whole.degrees_of_freedom
    notes = [f"{name} is held at its limit of {bound:g}" for name, bound in found.held.items()]
    notes += [f"the balances don't fix {', '.join(loose)}"] if loose else []
    if not freedom:
        return Closure(None, math.nan, math.nan, 0, "; ".join(["no meter is checked by another", *notes]))
    faults = [f"{_blame(it, measured)}, and {'is' if len(it) == 1 else 'all are'} left out" for it in found.left_out]
    faults += [_blame(group, measured) for group in found.doubted]
    return Closure(not faults, found.whole.chi_square, limit(freedom), freedom, "; ".join(faults + notes))


def _blame(group: list[Suspect], measured: Mapping[str, Estimate]) -> str:
    def by(name: str, size: float) -> str:
        value = measured[name].value
        share = f" ({abs(size / (value - size)):.1%})" if abs(value - size) > abs(size) / 10 else ""
        return f"{name} reads {float(f'{abs(size):.3g}'):g}{share} too {'high' if size > 0 else 'low'}"

    told = ", or ".join(by(*suspect) for suspect in group)
    return f"likely {told}" if len(group) == 1 else f"the balances can't tell these apart: {told}"
