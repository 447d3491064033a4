"""Whether a period's balances close, and which meters are to blame if they don't."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from steadywatch.detectors.balances.reconcile import Solution

FALSE_ALARMS = 0.05  # of the global test
_FURTHER = 0.01  # the same, for blaming one more meter
_UNCHECKED = 1e-12  # a meter with less redundancy has none
_ALIKE = 2.0  # in chi-square: meters whose bias explains the imbalance this nearly as well can't be told apart


class Suspect(NamedTuple):
    """If this meter is the faulty one, it reads too high by `bias`, in its own standard errors."""

    name: str
    bias: float


Groups = list[list[Suspect]]


def limit(degrees_of_freedom: int, false_alarms: float = FALSE_ALARMS) -> float:
    return float(special.chdtri(degrees_of_freedom, false_alarms))


def suspects(solution: Solution) -> Groups:
    """A group for each fault, of the meters that can't be told apart, the likeliest first.

    The meter whose bias would explain most is taken out, and then the next, until the rest close.
    """
    shifts, redundancy, freedom = solution.shifts, solution.redundancy, solution.degrees_of_freedom
    groups: list[list[int]] = []
    while freedom and shifts @ shifts > limit(freedom, _FURTHER if groups else FALSE_ALARMS):
        shares = np.diag(redundancy)
        explained = np.where(shares > _UNCHECKED, shifts**2 / np.maximum(shares, _UNCHECKED), -np.inf)
        ranked = np.argsort(-explained.round(6), kind="stable").tolist()
        groups.append([meter for meter in ranked if explained[meter] >= explained.max() - _ALIKE])
        along = redundancy[:, ranked[0]] / shares[ranked[0]]
        shifts, redundancy = shifts - along * shifts[ranked[0]], redundancy - np.outer(along, redundancy[ranked[0]])
        freedom -= 1
    return [
        [_blamed(solution, meter, [other[0] for other in groups if other is not group]) for meter in group]
        for group in groups
    ]


def _blamed(solution: Solution, meter: int, others: list[int]) -> Suspect:
    faulty = list(dict.fromkeys([meter, *others]))
    biases = linalg.lstsq(solution.redundancy[:, faulty], -solution.shifts)[0]
    return Suspect(solution.names[meter], float(biases[0]))
