"""Data reconciliation: the values nearest to the measured ones, by weighted least squares, that meet the balances.

The balances are linearised, the unmeasured streams projected out of them (Crowe's method), and both repeated until
nothing moves. Everything counts in standard errors, so that the units of tags and equations don't matter.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from steadywatch.detectors.balances.formulas import Formula, Undefined, equal_to
from steadywatch.detectors.balances.repeats import independent, lengths
from steadywatch.detectors.blocks import Values

NEGLIGIBLE = 1e-7  # of a singular value or a share that would be about 1 if it mattered
_GROSS = 10.0  # standard errors of a correction, which no calibration explains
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
    """The rows of `values`, `gains` and `loose` go by `names`: the measured, then the unmeasured.

    errors: the meters' standard errors. One that is a share of a reading of zero is zero.
    shifts: the measured values' corrections, in standard errors.
    imbalances: one for each degree of freedom. With sound meters they are independent, and standard normal.
    traces: what a bias of 1 in each meter, in its own units, adds to them. Zero for a meter that no other checks.
    gains: how each value follows each meter's reading.
    loose: the ways in which the values can move without breaking a balance or changing a measured one.
    doubts: the biases of which one is real, though the balances can't tell which.
    """

    names: list[str]
    values: Values
    errors: Values
    shifts: Values
    imbalances: Values
    traces: Values
    gains: Values
    loose: Values
    doubts: Values

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.imbalances)

    @property
    def chi_square(self) -> float:
        return float(self.shifts @ self.shifts)

    @property
    def is_gross(self) -> bool:
        return bool((np.abs(self.shifts) > _GROSS).any())

    def estimate(self, formula: Formula, reasons: Mapping[str, str]) -> Estimate:
        """The formula's value, and its error to first order, widened by the worst of the doubts.

        Raises `Undefined`, with the reason that a name it lacks has in `reasons`.
        """
        if missing := [name for name in formula.names if name not in self.names]:
            raise Undefined(reasons.get(missing[0], f"{missing[0]} has no value in this period"))
        value, slopes = formula.evaluate(dict(zip(self.names, self.values.tolist(), strict=True)))
        gradient = np.array([slopes.get(name, 0.0) for name in self.names])
        with np.errstate(all="ignore"):
            if (np.abs(gradient @ self.loose) > NEGLIGIBLE * (np.abs(gradient) @ np.abs(self.loose))).any():
                free = [name for name in slopes if self.loose[self.names.index(name)].any()]
                causes = [reasons[name] for name in free if name in reasons]
                raise Undefined(", and ".join([*causes, f"the balances don't fix {', '.join(free)}"]))
            effects = gradient @ self.gains
            doubt = np.abs(effects * self.doubts).max(initial=0)
            return Estimate(value, float(np.hypot.reduce(effects * self.errors, initial=doubt)))


class _Linearised(NamedTuple):
    """Each equation is scaled so that its standard error is about 1. `sizes` are those of their terms.

    `unexplained` keeps what the unmeasured can't take up of the residuals, and `to_unknown` gives their steps.
    """

    residuals: Values
    sizes: Values
    by_reading: Values
    unexplained: Values
    to_unknown: Values
    loose: Values


def reconcile(
    equations: Sequence[Formula],
    measured: Mapping[str, Estimate],
    near: Solution | None = None,
    held: Mapping[str, float] | None = None,
) -> Solution:
    """Every other name in the equations is unmeasured, and is sought from its value in `near`. Raises `Undefined`.

    `held` are values that the solution must have.
    """
    try:
        with np.errstate(all="ignore"):
            return _solve(equations, measured, near, held or {})
    except ValueError:  # scipy's word for a number that isn't finite
        raise Undefined("the numbers are too large, or a balance is infinitely steep at them") from None


def _solve(
    equations: Sequence[Formula], measured: Mapping[str, Estimate], near: Solution | None, held: Mapping[str, float]
) -> Solution:
    unknown = list(dict.fromkeys(name for each in equations for name in each.names if name not in measured))
    names = [*measured, *unknown]
    means, errors = np.array(list(measured.values()), np.float64).reshape(-1, 2).T
    first: Values = np.full(len(unknown), _FIRST_GUESS) + np.arange(len(unknown)) / 1000
    if near:
        first = near.values[[near.names.index(name) for name in unknown]]
    shifts, guesses = np.zeros(len(means)), _guess(equations, dict(zip(measured, means, strict=True)), unknown, first)
    as_read = np.append(means, guesses)
    distinct = independent(*_evaluate(equations, dict(zip(names, as_read.tolist(), strict=True)), names), as_read)
    equations = [*(equations[position] for position in distinct), *map(equal_to, held, held.values())]
    for _ in range(_MOST_ROUNDS):
        values = np.append(means + errors * shifts, guesses)
        model = _linearise(equations, names, values, errors)
        by_measured = model.by_reading * errors
        to_measured = linalg.pinv(model.unexplained @ by_measured, atol=NEGLIGIBLE, rtol=0) @ model.unexplained
        wanted = by_measured @ shifts - model.residuals
        before, shifts = shifts, to_measured @ wanted
        guesses = guesses + model.to_unknown @ (wanted - by_measured @ shifts)
        rounding = _ROUNDING * model.sizes.max(initial=0)
        met = (np.abs(model.residuals) <= _SETTLED * by_measured.any(axis=1) + _ROUNDING * model.sizes).all()
        if met and np.abs(shifts - before).max(initial=0) <= _SETTLED + rounding:
            break
    else:
        raise Unmet("no values meet all the balances: they may contradict each other")
    kept = np.eye(len(means)) - errors[:, None] * (to_measured @ model.by_reading)
    gains = np.vstack([kept, -model.to_unknown @ model.by_reading @ kept])
    loose = np.vstack([np.zeros((len(means), len(unknown))), model.loose])
    values[[names.index(name) for name in held]] = list(held.values())
    solution = Solution(names, values, errors, shifts, *_checks(model, errors, -wanted), gains, loose, 0 * errors)
    if solution.is_gross:  # far from the readings, the balances no longer show how the sound meters bear on each other
        model = _linearise(equations, names, as_read, errors)
        imbalances, traces = _checks(model, errors, model.residuals)
        return solution._replace(imbalances=imbalances, traces=traces)
    return solution


def _checks(model: _Linearised, errors: Values, residuals: Values) -> tuple[Values, Values]:
    """A solution's `imbalances` and `traces`."""
    by_reading = model.unexplained @ model.by_reading
    directions, spreads, _ = np.linalg.svd(by_reading * errors, full_matrices=False)
    whitening = (directions / spreads).T[spreads > NEGLIGIBLE]
    seen = np.linalg.norm(directions.T[spreads > NEGLIGIBLE] @ by_reading, axis=0)
    return whitening @ residuals, whitening @ by_reading * (seen > NEGLIGIBLE * lengths(model.by_reading.T))


def _linearise(equations: Sequence[Formula], names: list[str], values: Values, errors: Values) -> _Linearised:
    residuals, slopes = _evaluate(equations, dict(zip(names, values.tolist(), strict=True)), names)
    by_reading, by_unknown = slopes[:, : len(errors)], slopes[:, len(errors) :]
    scales = np.where((by_reading * errors).any(axis=1), lengths(by_reading * errors), lengths(by_unknown))
    by_unknown = by_unknown / scales[:, None]
    spans = lengths(by_unknown.T)
    inverse = linalg.pinv(by_unknown / spans, atol=NEGLIGIBLE, rtol=0)
    loose = np.eye(len(spans)) - inverse @ (by_unknown / spans)
    return _Linearised(
        residuals / scales,
        np.abs(slopes) @ np.abs(values) / scales,
        by_reading / scales[:, None],
        np.eye(len(equations)) - by_unknown / spans @ inverse,
        inverse / spans[:, None],
        loose * (np.abs(loose) > NEGLIGIBLE) / spans[:, None],
    )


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
