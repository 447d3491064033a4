"""A window and a tolerance are suggested only where, on the record, they say what the fitted verdict says."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.durations import DAY
from steadywatch.detectors.events import Period
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.proposing import WINDOWS, rounded, rounded_window
from steadywatch.detectors.suggest.study import Study
from steadywatch.detectors.suggest.trace import Mask, runs
from steadywatch.detectors.suggest.verdicts import StatesAt, verdicts
from steadywatch.detectors.tuning import TOLERANCE_NOISES

READINGS_TRIED = 1_000_000  # for each tag, over all its trials
FEWEST_TRIALS, MOST_TRIALS = 4, 24
STEP = 1.5  # from one tolerance to the next
LONGEST_WAIT = 2 * DAY  # a tag is unknown for a window after every gap
PATIENCE = 0.1  # the share of a hold that may pass before it is called steady
EDGE = 0.04  # the share of a move, at either end, that is arguable
PLAIN_MOVE = 5.0  # deviations of the hold before it
MOST_DISAGREEMENT = 0.02


class Choice(NamedTuple):
    window: int
    tolerance: float


class Disagreement(NamedTuple):
    """How the exact rule differs from the fitted verdict, in shares.

    lenient: of the moves, what it calls steady, live or in the end; and of the holds, those that it joins.
    strict: of the holds, what it doesn't call steady, live or in the end, or cuts off from their main period.
    steady: of the record, what it calls steady.
    """

    choice: Choice
    lenient: float
    strict: float
    steady: float

    @property
    def disagreement(self) -> float:
        return 2 * self.lenient + self.strict  # a false steady is the worst error

    @property
    def agrees(self) -> bool:
        return self.disagreement <= MOST_DISAGREEMENT


def attempt(study: Study, choice: Choice) -> Disagreement:
    options, fitted = TagOptions(choice.window, Tolerance(choice.tolerance), **study.kind), study.fitted
    exact = verdicts(study.times, study.values, options, study.moments)
    in_move, in_hold = _progress(fitted.moving), _progress(fitted.within)
    moving, holding = _plain_moves(fitted) & (np.abs(in_move - 0.5) < 0.5 - EDGE), fitted.holding
    both = holding & exact.holding
    pairs, shared = np.unique(fitted.within[both] * len(exact.periods) + exact.within[both], return_counts=True)
    ours, theirs = np.divmod(pairs, max(len(exact.periods), 1))
    main = np.zeros(len(fitted.periods))
    np.maximum.at(main, ours, shared)
    mains = zip(ours[shared == main[ours]], theirs[shared == main[ours]], strict=True)
    apart = [_differ(fitted.periods[a], fitted.periods[b]) for (a, one), (b, other) in pairwise(mains) if one == other]
    joined = sum(apart) / max(len(fitted.periods) - 1, 1)
    lenient = _share(exact.holding[moving]) + _share(exact.calm[moving & ~fitted.calm]) + joined
    strict = 1 - main.sum() / max(holding.sum(), 1) + _share(~exact.calm[holding & fitted.calm & (in_hold > PATIENCE)])
    return Disagreement(choice, lenient, float(strict), _share(exact.holding))


def _differ(one: Period, other: Period) -> bool:
    return abs(one.mean - other.mean) > TOLERANCE_NOISES * max(one.std, other.std)


def _plain_moves(fitted: StatesAt) -> Mask:
    """Those that leave the band of the hold before them. The rest are doubts, which a tolerance is there to end."""
    moving, before = fitted.moving.copy(), np.maximum.accumulate(fitted.within).clip(0)
    for start, end in runs(moving):
        hold = fitted.periods[before[start]]
        moving[start:end] = np.abs(fitted.levels[start:end] - hold.mean).max() > PLAIN_MOVE * hold.std
    return moving


def nearest(study: Study) -> Disagreement | None:
    """Step from window to window and from tolerance to tolerance while they agree better. None with no hold."""
    if not study.fitted.periods:
        return None
    budget = np.clip(READINGS_TRIED // len(study.times), FEWEST_TRIALS, MOST_TRIALS)
    window = rounded_window(max(min(PATIENCE * study.hold, 2 * study.fitted.window, LONGEST_WAIT), study.shortest))
    shortest, longest = min(study.shortest, window), max(LONGEST_WAIT, window)
    best = attempt(study, Choice(window, rounded(study.band)))
    tried = {best.choice}
    while best.disagreement > MOST_DISAGREEMENT / 2 and len(tried) < budget:
        untried = [it for it in _neighbours(best) if it not in tried and shortest <= it.window <= longest]
        if not untried:
            break
        tried.add(untried[0])
        best = min(best, attempt(study, untried[0]), key=lambda trial: trial.disagreement)
    return best


def _neighbours(trial: Disagreement) -> list[Choice]:
    """The likelier cure first."""
    (window, tolerance), at = trial.choice, int(WINDOWS.searchsorted(trial.choice.window))
    longer, shorter = int(WINDOWS[min(at + 1, len(WINDOWS) - 1)]), int(WINDOWS[max(at - 1, 0)])
    wider, narrower = rounded(tolerance * STEP), rounded(tolerance / STEP)
    stricter = [Choice(longer, tolerance), Choice(window, narrower), Choice(rounded_window(3 * window), wider)]
    milder = [Choice(window, wider), Choice(shorter, tolerance), Choice(longer, rounded(wider * STEP))]
    return stricter + milder if trial.lenient > trial.strict else milder + stricter


def _progress(series: np.ndarray) -> np.ndarray:
    """How far through its run of equal values each one is, from 0 to 1."""
    edges = np.r_[0, np.flatnonzero(np.diff(series)) + 1, len(series)]
    lengths = np.diff(edges)
    return np.asarray((np.arange(len(series)) + 0.5 - np.repeat(edges[:-1], lengths)) / np.repeat(lengths, lengths))


def _share(found: Mask) -> float:
    return float(found.mean()) if len(found) else 0.0
