"""Settings tried on the record with the engine itself, which has the last word."""

from typing import NamedTuple

import numpy as np

from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.suggest.limits import WINDOWS, choose, rounded, settled
from steadywatch.detectors.suggest.segments import SLIGHT_NOISES
from steadywatch.detectors.suggest.study import Study
from steadywatch.detectors.suggest.trace import Mask

READINGS_TRIED = 1_000_000  # for each tag, over all its trials
FEWEST_TRIALS, MOST_TRIALS = 4, 24
STEP = 1.4
FINEST_NOISES = 0.6
FALSE_WEIGHT = 2.0  # a wrong label is worse than a late one
ANY_UPSET = 0.02  # even one rings a phone
FEWEST_WINDOWS = 2  # a shorter hold is as good as lost
PATIENCE = 0.3  # the share of a hold that may pass before it is called steady
WORTH_NO_WINDOW = 0.07  # of the moves; a window sees the foot of a move sooner, and is easier to reason about
WORTH_A_STEP, FEW_UPSETS, MANY_UPSETS = 0.01, 0.002, 0.02


class Choice(NamedTuple):
    """With `every_scale` the engine is given no window, and `window` is only the time in which it must know a hold."""

    window: int
    tolerance: float
    every_scale: bool = False


class Trial(NamedTuple):
    """Shares of the readings.

    false: of those in moves, that end as steady.
    upset: of those a whole window into a hold, that are called transient.
    late: of those in holds, that come after the hold should be known, and before a window can know it.
    lost: of those in holds, that don't end as steady.
    steady: of all, that end as steady.
    alarms: no share, but how often a hold turns transient.
    """

    false: float
    upset: float
    late: float
    lost: float
    steady: float
    alarms: int

    @property
    def cost(self) -> float:
        return FALSE_WEIGHT * (self.false + self.upset) + self.late + ANY_UPSET * (self.upset > 0)


def attempt(study: Study, choice: Choice) -> Trial:
    window, tolerance, every_scale = choice
    detector = Detector(TagOptions(None if every_scale else window, Tolerance(tolerance), foresee=False, **study.kind))
    block, trace, segments = detector.feed(study.times, study.values), study.trace, study.segments
    steady = np.concatenate([block.finals["label"], detector.finish().finals["label"]]) == STEADY
    lag = study.kind.get("cycle", 0) // 2  # the engine knows the mean over a cycle only at its end
    points = trace.times.searchsorted(study.times - lag).clip(max=len(trace.times) - 1)
    needed, lengths = (window + study.kind.get("cycle", 0)) // trace.step, np.diff(segments.holds)[:, 0]
    waits = np.where(lengths < FEWEST_WINDOWS * needed, lengths, (needed - PATIENCE * lengths).clip(0))
    late = waits.sum() / max(lengths.sum(), len(trace.times) / 3)
    holding, moving = settled(segments, needed)[points], block.samples["live"] == TRANSIENT
    alarms = int(np.count_nonzero((settled(segments, needed, 0)[points] & moving)[1:] & ~moving[:-1]))
    weights = segments.moving[points]
    # Without this, a record whose only move is slight would be judged by that move alone.
    slight = SLIGHT_NOISES * segments.noise * needed**0.5 * len(weights) / len(trace.times)
    false = weights[steady].sum() / (max(weights.sum(), slight) or 1)
    lost = _share(~steady[settled(segments, 0)[points]])
    return Trial(float(false), _share(moving[holding]), float(late), lost, _share(steady), alarms)


def settle(study: Study) -> tuple[Choice, Trial]:
    """The best window and tolerance, or no window where each lets moves pass.

    A steady window reaches over two tolerances into both ends of a move. In much noise, that is much of the move.
    """
    choice, trial = _refine(study, *choose(study.limits))
    if trial.false > WORTH_NO_WINDOW and "longest_silence" not in study.kind:  # a held value needs a window
        other = attempt(study, windowless := choice._replace(every_scale=True))
        gain = trial.false - other.false + trial.upset - other.upset + (trial.lost - other.lost) / FALSE_WEIGHT
        quiet = other.alarms <= trial.alarms + len(study.segments.holds) // 3  # it may flicker as a move ends
        if gain > WORTH_NO_WINDOW and quiet:
            return windowless, other
    return choice, trial


def _refine(study: Study, window: int, tolerance: float) -> tuple[Choice, Trial]:
    """Step to a neighbouring window or tolerance for as long as the labels get clearly better."""
    budget = np.clip(READINGS_TRIED // len(study.times), FEWEST_TRIALS, MOST_TRIALS)
    finest = min(max(tolerance / STEP**3.6, FINEST_NOISES * study.limits.noise), tolerance)
    widest, longest = tolerance * STEP**2.3, max(study.limits.longest, window)
    here = Choice(window, tolerance)
    tried = {here: attempt(study, here)}
    while True:
        for there, gain in _neighbours(here, tried[here], study.limits.shortest):
            # A few upsets may be real steps that were too small to mark, and must not be hidden.
            wide = there[1] > widest and tried[here].upset < MANY_UPSETS
            if there not in tried and len(tried) < budget and there[0] <= longest and there[1] >= finest and not wide:
                tried[there] = attempt(study, there)
                new, old = tried[there], tried[here]
                rings = there.tolerance < here.tolerance and new.alarms > old.alarms
                if new.cost < old.cost - gain and new.upset <= max(old.upset, FEW_UPSETS) and not rings:
                    here = there
                    break
        else:
            return here, tried[here]


def _neighbours(here: Choice, now: Trial, shortest: int) -> list[tuple[Choice, float]]:
    """Those that could mend what is wrong now, each with the gain that it must bring."""
    window, tolerance, _ = here
    at = int(WINDOWS.searchsorted(window))
    longer, shorter = int(WINDOWS[min(at + 1, len(WINDOWS) - 1)]), int(WINDOWS[max(at - 1, 0)])
    found = []
    if now.upset:
        # Where nothing is steady yet, the first steps gain nothing.
        found.append(((window, rounded(tolerance * STEP)), -WORTH_A_STEP if now.upset > 0.5 else 0.0))
    if FALSE_WEIGHT * now.false > WORTH_A_STEP:
        gain = -WORTH_A_STEP if now.false > 0.5 else WORTH_A_STEP  # the same where all is
        found += [((longer, tolerance), gain), ((window, rounded(tolerance / STEP)), WORTH_A_STEP)]
    if now.late + now.upset > WORTH_A_STEP and shortest <= shorter < window:
        found.append(((shorter, tolerance), WORTH_A_STEP))
    return [(Choice(*pair), gain) for pair, gain in found]


def _share(found: Mask) -> float:
    return float(found.mean()) if len(found) else 0.0
