"""Slow drift of a meter, as the trend of its correction over a unit's periods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from steadywatch.detectors.durations import DAY
from steadywatch.detectors.events import TagMean, UnitPeriod

FEWEST_PERIODS = 5
FALSE_ALARMS = 0.01  # for the unit as a whole


class Drift(NamedTuple):
    """`per_week` is how the correction grows, as a share of the value. The meter itself drifts the other way."""

    tag: str
    periods: int
    per_week: float


def corrections(periods: Sequence[UnitPeriod]) -> dict[str, list[tuple[int, TagMean]]]:
    """For each meter that the balances correct, the middle of each period and its mean there.

    A stream that can't be told from zero is left out, as a share of it would mean nothing.
    """
    found: dict[str, list[tuple[int, TagMean]]] = {}
    for period in periods:
        for mean in period.means:
            if abs(mean.correction) > 0 and min(abs(mean.mean), abs(mean.reconciled)) > 3 * mean.reconciled_std_error:
                found.setdefault(mean.tag, []).append(((period.start + period.end) // 2, mean))
    return found


def drifts(periods: Sequence[UnitPeriod]) -> list[Drift]:
    """The clearest first. A balance shares a drift among its meters, so the others in it show a part.

    A trend counts if it is significant, and has moved the correction by half the reconciled value's error.
    """
    series = {tag: rows for tag, rows in corrections(periods).items() if len(rows) >= FEWEST_PERIODS}
    found = []
    for tag, rows in series.items():
        weeks = np.array([time - rows[0][0] for time, _ in rows]) / (7 * DAY)
        shares, errors = np.array([(it.correction, it.reconciled_std_error) for _, it in rows]).T
        sizes = np.abs([mean.reconciled for _, mean in rows])
        fit = stats.linregress(weeks, shares / sizes)
        moved = abs(fit.slope) * np.ptp(weeks) / np.min(errors / sizes)  # the drift itself may widen the later errors
        if fit.pvalue < FALSE_ALARMS / len(series) and moved > 0.5:
            found.append((moved, Drift(tag, len(rows), float(fit.slope))))
    return [drift for _, drift in sorted(found, reverse=True)]
