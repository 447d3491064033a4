"""Whether a period's balances close, and which meters are to blame if they don't."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from steadywatch.detectors.balances.reconcile import NEGLIGIBLE, Solution
from steadywatch.detectors.balances.repeats import lengths

FALSE_ALARMS = 0.05  # of the global test
FURTHER = 0.01  # the same, for blaming one more meter
_ALIKE = 2.0  # in chi-square: meters whose bias explains the imbalance this nearly as well can't be told apart


class Suspect(NamedTuple):
    """If this meter is the faulty one, it reads too high by `bias`."""

    name: str
    bias: float


Groups = list[list[Suspect]]


def limit(degrees_of_freedom: int, false_alarms: float = FALSE_ALARMS) -> float:
    return float(special.chdtri(degrees_of_freedom, false_alarms))


def suspects(solution: Solution, false_alarms: float) -> Groups:
    """A group for each fault, of the meters that can't be told apart, the likeliest first.

    The meter whose bias would explain most is taken out, and then the next, until the rest close. Its own error plays
    no part in that: a share of a dead meter's reading is nothing.
    """
    imbalances, traces = solution.imbalances, solution.traces / lengths(solution.traces.T)
    chi_square, freedom = solution.chi_square, solution.degrees_of_freedom
    groups: list[list[int]] = []
    while freedom and chi_square > limit(freedom, FURTHER if groups else false_alarms):
        sizes = np.linalg.norm(traces, axis=0)
        directions = traces / np.maximum(sizes, NEGLIGIBLE)
        explained = np.where(sizes > NEGLIGIBLE, (imbalances @ directions) ** 2, -np.inf)
        ranked = np.argsort(-(explained / (explained.max() or 1)).round(9), kind="stable").tolist()
        groups.append([meter for meter in ranked if explained[meter] >= explained.max() - _ALIKE])
        along = directions[:, ranked[0]]
        imbalances, traces = imbalances - along * (along @ imbalances), traces - np.outer(along, along @ traces)
        chi_square, freedom = float(imbalances @ imbalances), freedom - 1
    return [
        [_blamed(solution, meter, [other[0] for other in groups if other is not group]) for meter in group]
        for group in groups
    ]


def _blamed(solution: Solution, meter: int, others: list[int]) -> Suspect:
    traces = solution.traces[:, list(dict.fromkeys([meter, *others]))]
    scales = lengths(traces.T)
    return Suspect(solution.names[meter], float(linalg.lstsq(traces / scales, solution.imbalances)[0][0] / scales[0]))
