"""How far labels are from the true states. Labels are positions in `LABELS`."""

import math
from typing import NamedTuple

import numpy as np

from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT
from steadywatch.sim.truth import UNSCORED, Codes, Mask, Signal


class Score(NamedTuple):
    live_error: float
    final_error: float
    outlier_error: float
    chatter: float


def score(truth: Signal, live: Codes, label: Codes) -> Score:
    return Score(
        balanced_error(truth.live, live),
        balanced_error(truth.label, label),
        outlier_error(truth.label, label),
        chatter(truth.live, live),
    )


def false_steady(truth: Codes, predicted: Codes) -> float:
    """The share of transient samples that were called steady; NaN if there are none."""
    return _share(predicted[truth == TRANSIENT] == STEADY)


def missed_steady(truth: Codes, predicted: Codes) -> float:
    """The share of steady samples that were called anything else; NaN if there are none."""
    return _share(predicted[truth == STEADY] != STEADY)


def balanced_error(truth: Codes, predicted: Codes) -> float:
    """The mean of both shares, so that always giving one answer scores 0.5 however rare the other state is."""
    shares = [
        share for share in (false_steady(truth, predicted), missed_steady(truth, predicted)) if not math.isnan(share)
    ]
    return sum(shares) / len(shares) if shares else math.nan


def outlier_error(truth: Codes, predicted: Codes) -> float:
    """1 - F1 of `outlier` over the scored samples; 0 where there are none and none were claimed."""
    real, claimed = truth == OUTLIER, (predicted == OUTLIER) & (truth != UNSCORED)
    return int((real ^ claimed).sum()) / max(int(real.sum() + claimed.sum()), 1)


def chatter(truth: Codes, predicted: Codes) -> float:
    """Changes between steady and transient from the first scored sample on, over the true number (at least 1)."""
    started = np.logical_or.accumulate(truth != UNSCORED)
    return _changes(predicted[started]) / max(_changes(truth), 1)


def _changes(labels: Codes) -> int:
    return int(np.count_nonzero(np.diff(labels[np.isin(labels, (STEADY, TRANSIENT))])))


def _share(wrong: Mask) -> float:
    return float(wrong.mean()) if len(wrong) else math.nan
