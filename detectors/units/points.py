"""Operating points: the periods of a unit that are at the same load, however far apart in time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from steadywatch.detectors.events import Period, UnitPeriod
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.units.members import is_required

ROUNDING = 1e-9  # of a mean: a constant's tolerance is zero


def number_points(
    found: Sequence[UnitPeriod], units: Mapping[str, UnitOptions], periods: Iterable[Period]
) -> list[int]:
    """Each unit period's point, counted from 1 in each unit. `periods` are the tags', and both are in time order.

    Any two periods of a point agree within the tolerance in each required tag, so a slow drift can't chain them.
    A period joins the nearest point that it fits, and later readings change no number.
    """
    of_tag: dict[str, list[Period]] = defaultdict(list)
    for each in periods:
        of_tag[each.tag].append(each)
    numbers = {}
    for name, unit in units.items():
        own = {at: period for at, period in enumerate(found) if period.unit == name}
        tags = sorted(tag for tag in {it.tag for each in own.values() for it in each.means} if is_required(tag, unit))
        # Two means agree where their bands of half a tolerance meet. A point keeps what all its bands share.
        lows, highs, count = np.empty((len(own), len(tags))), np.empty((len(own), len(tags))), 0
        for at, period in own.items():
            by_tag = {mean.tag: mean.mean for mean in period.means}
            means = np.array([by_tag.get(tag, np.nan) for tag in tags])
            half = np.array([_tolerance(of_tag[tag], period) / 2 for tag in tags]) + ROUNDING * abs(means)
            low, high = np.maximum(lows[:count], means - half), np.minimum(highs[:count], means + half)
            fits = np.flatnonzero(((low <= high) | (np.isnan(means) & np.isnan(lows[:count]))).all(axis=1))
            if len(fits):
                off = abs((lows[fits] + highs[fits]) / 2 - means) / np.where(half > 0, half, 1)
                point = int(fits[np.nansum(off, axis=1).argmin()])
                lows[point], highs[point] = low[point], high[point]
            else:
                point, count = count, count + 1
                lows[point], highs[point] = means - half, means + half
            numbers[at] = point + 1
    return [numbers[at] for at in range(len(found))]


def _tolerance(periods: Sequence[Period], within: UnitPeriod) -> float:
    """That of the tag's own period, in which the unit's lies."""
    at = bisect_right(periods, (within.start + within.end) // 2, key=lambda period: period.start)
    return periods[at - 1].tolerance if at else 0.0
