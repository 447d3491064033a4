"""Data reconciliation: the values nearest to the measured ones, by weighted least squares, that meet the balances.

The balances are linearised, the unmeasured streams projected out of them (Crowe's method), and both repeated until
nothing moves. Everything counts in standard errors, so that the units of tags and equations don't matter.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from steadywatch.detectors.balances.formulas import Formula, Undefined
from steadywatch.detectors.blocks import Values

NEGLIGIBLE = 1e-7  # of a singular value or a share that would be about 1 if it mattered
_MOST_ROUNDS = 100
_SETTLED = 1e-8  # standard errors that a value may still move
_ROUNDING = 1e-12  # of an equation's largest term
_FIRST_GUESS = 0.37  # for an unmeasured value: a possible share, at which no usual formula is singular


class Unmet(Undefined):
    """The balances have values, but none that meet them all."""


class Estimate(NamedTuple):
    value: float
    error: float


class Solution(NamedTuple):
    """The rows of `values`, `response` and `loose` go by `names`: the measured, then the unmeasured.

    shifts: the measured values' corrections, in standard errors.
    redundancy: the shifts' covariance. It is a projection, whose rank is the degrees of freedom.
    response: how each value follows one standard error of each meter.
    loose: the ways in which the values can move without breaking a balance or changing a measured one.
    doubts: the biases, in standard errors, of which one is real, though the balances can't tell which.
    """

    names: list[str]
    values: Values
    shifts: Values
    redundancy: Values
    response: Values
    loose: Values
    doubts: Values

    @property
    def degrees_of_freedom(self) -> int:
        return round(float(np.trace(self.redundancy)))

    def estimate(self, formula: Formula) -> Estimate:
        """The formula's value, and its error to first order, widened by the worst of the doubts. Raises `Undefined`."""
        if missing := [name for name in formula.names if name not in self.names]:
            raise Undefined(f"{missing[0]} has no value in this period")
        value, slopes = formula.evaluate(dict(zip(self.names, self.values.tolist(), strict=True)))
        gradient = np.array([slopes.get(name, 0.0) for name in self.names])
        with np.errstate(all="ignore"):
            if (np.abs(gradient @ self.loose) > NEGLIGIBLE * (np.abs(gradient) @ np.abs(self.loose))).any():
                free = [name for name in slopes if self.loose[self.names.index(name)].any()]
                raise Undefined(f"the balances don't fix {', '.join(free)}")
            effects = gradient @ self.response
            return Estimate(
                value, float(np.hypot.reduce(effects, initial=np.abs(effects * self.doubts).max(initial=0)))
            )


class _Linearised(NamedTuple):
    """Each equation is scaled so that its standard error is about 1. `sizes` are those of their terms."""

    residuals: Values
    sizes: Values
    by_measured: Values
    by_unknown: Values


def reconcile(equations: Sequence[Formula], measured: Mapping[str, Estimate], near: Solution | None = None) -> Solution:
    """Every other name in the equations is unmeasured, and is sought from its value in `near`. Raises `Undefined`."""
    try:
        with np.errstate(all="ignore"):
            return _solve(equations, measured, near)
    except ValueError:  # scipy's word for a number that isn't finite
        raise Undefined("the numbers are too large, or a balance is infinitely steep at them") from None


def _solve(equations: Sequence[Formula], measured: Mapping[str, Estimate], near: Solution | None) -> Solution:
    unknown = list(dict.fromkeys(name for each in equations for name in each.names if name not in measured))
    names = [*measured, *unknown]
    means, errors = np.array(list(measured.values()), np.float64).reshape(-1, 2).T
    first: Values = np.full(len(unknown), _FIRST_GUESS) + np.arange(len(unknown)) / 1000
    if near:
        first = near.values[[near.names.index(name) for name in unknown]]
    shifts, guesses = np.zeros(len(means)), _guess(equations, dict(zip(measured, means, strict=True)), unknown, first)
    for _ in range(_MOST_ROUNDS):
        values = np.append(means + errors * shifts, guesses)
        residuals, sizes, by_measured, by_unknown = _linearise(equations, names, values, errors)
        spans = _lengths(by_unknown.T)
        to_unknown = linalg.pinv(by_unknown / spans, atol=NEGLIGIBLE, rtol=0)
        unexplained = np.eye(len(equations)) - by_unknown / spans @ to_unknown
        to_measured = linalg.pinv(unexplained @ by_measured, atol=NEGLIGIBLE, rtol=0) @ unexplained
        wanted = by_measured @ shifts - residuals
        before, shifts = shifts, to_measured @ wanted
        guesses = guesses + to_unknown @ (wanted - by_measured @ shifts) / spans
        rounding = _ROUNDING * sizes.max(initial=0)
        met = (np.abs(residuals) <= _SETTLED * by_measured.any(axis=1) + _ROUNDING * sizes).all()
        if met and np.abs(shifts - before).max(initial=0) <= _SETTLED + rounding:
            break
    else:
        raise Unmet("no values meet all the balances: they may contradict each other")
    redundancy = to_measured @ by_measured
    kept = np.eye(len(means)) - redundancy
    response = np.vstack([errors[:, None] * kept, -(to_unknown @ by_measured @ kept) / spans[:, None]])
    loose = np.eye(len(unknown)) - to_unknown @ (by_unknown / spans)
    loose = np.vstack([np.zeros((len(means), len(unknown))), loose * (np.abs(loose) > NEGLIGIBLE) / spans[:, None]])
    return Solution(names, values, shifts, redundancy, response, loose, np.zeros(len(means)))


def _linearise(equations: Sequence[Formula], names: list[str], values: Values, errors: Values) -> _Linearised:
    residuals, slopes = _evaluate(equations, dict(zip(names, values.tolist(), strict=True)), names)
    by_measured, by_unknown = slopes[:, : len(errors)] * errors, slopes[:, len(errors) :]
    scales = np.where(by_measured.any(axis=1), _lengths(by_measured), _lengths(by_unknown))
    sizes = np.abs(slopes) @ np.abs(values)
    return _Linearised(residuals / scales, sizes / scales, by_measured / scales[:, None], by_unknown / scales[:, None])


def _evaluate(equations: Sequence[Formula], values: Mapping[str, float], by: list[str]) -> tuple[Values, Values]:
    """Each equation's residual, and its derivative by each of the names in `by`."""
    found = [equation.evaluate(values) for equation in equations]
    slopes = np.array([[slopes.get(name, 0.0) for name in by] for _, slopes in found]).reshape(len(found), len(by))
    return np.array([residual for residual, _ in found]), slopes


def _guess(equations: Sequence[Formula], means: Mapping[str, float], unknown: list[str], first: Values) -> Values:
    """Values for the unmeasured that fit the means roughly, found with steps that can't overshoot."""
    equations = [equation for equation in equations if not means.keys() >= set(equation.names)]

    def at(guesses: Values) -> tuple[Values, Values]:
        return _evaluate(equations, {**means, **dict(zip(unknown, guesses.tolist(), strict=True))}, unknown)

    def residuals(guesses: Values) -> Values:
        try:
            return at(guesses)[0]
        except Undefined:
            return np.full(len(equations), np.inf)

    if not unknown:
        return first
    at(first)  # for its reason, if it has no value
    return np.asarray(optimize.least_squares(residuals, first, lambda x: at(x)[1], x_scale="jac").x)


def _lengths(rows: Values) -> Values:
    """Of each row, or 1 for a row of zeros."""
    lengths: Values = np.hypot.reduce(rows, axis=1, initial=0.0)
    return np.where(lengths > 0, lengths, 1.0)
