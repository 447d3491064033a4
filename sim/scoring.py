"""How far labels are from the true states. Labels are positions in `LABELS`."""

import math
from typing import NamedTuple, Self

import numpy as np

from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT
from steadywatch.sim.truth import UNSCORED, Codes, Signal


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


class Mistakes(NamedTuple):
    """Of so many `transient` and `steady` samples, how many were called steady, and anything else. They add up."""

    transient: int
    called_steady: int
    steady: int
    missed: int

    @classmethod
    def of(cls, truth: Codes, predicted: Codes) -> Self:
        transient, steady, said = truth == TRANSIENT, truth == STEADY, predicted == STEADY
        return cls(*(int(np.count_nonzero(it)) for it in (transient, transient & said, steady, steady & ~said)))

    @property
    def false_steady(self) -> float:
        return self.called_steady / self.transient if self.transient else math.nan

    @property
    def missed_steady(self) -> float:
        return self.missed / self.steady if self.steady else math.nan

    @property
    def balanced_error(self) -> float:
        shares = [share for share in (self.false_steady, self.missed_steady) if not math.isnan(share)]
        return sum(shares) / len(shares) if shares else math.nan


def false_steady(truth: Codes, predicted: Codes) -> float:
    """The share of transient samples that were called steady; NaN if there are none."""
    return Mistakes.of(truth, predicted).false_steady


def balanced_error(truth: Codes, predicted: Codes) -> float:
    """The mean of that and the share of steady ones that were missed, so that one answer for all scores 0.5."""
    return Mistakes.of(truth, predicted).balanced_error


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
