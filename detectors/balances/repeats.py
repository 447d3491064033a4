"""Which balances only say again what earlier ones do, perhaps in other units and with a rounded factor.

Held to the letter, `a = b` and `0.2778 * a = b / 3.6` are met by zero alone.
"""

import numpy as np

from steadywatch.detectors.blocks import Values

_ROUNDED = 0.01  # of a balance: about what a factor that is 2 % off changes


def independent(residuals: Values, slopes: Values, values: Values) -> list[int]:
    """The positions of the balances that are no combination of earlier ones, by Gram-Schmidt."""
    terms = slopes * np.where(values != 0, np.abs(values), 1.0)
    sizes = lengths(terms)
    terms = terms / sizes[:, None]
    terms /= lengths(terms.T)  # a small stream sets a balance apart as well as a large one does
    scales = lengths(terms)
    rows = np.column_stack([terms, residuals / sizes]) / scales[:, None]
    kept, basis = [], np.zeros((0, rows.shape[1]))
    for position, row in enumerate(rows):
        rest = row - (basis[:, :-1] @ row[:-1]) @ basis
        if (new := np.linalg.norm(rest[:-1])) > _ROUNDED or np.isnan(new):  # the solver names an infinite slope
            basis = np.vstack([basis, rest / new])
        elif abs(rest[-1]) * scales[position] <= 2 * _ROUNDED and row[:-1].any():  # else it contradicts them
            continue
        kept.append(position)
    return kept


def lengths(rows: Values) -> Values:
    """Of each row, or 1 for a row of zeros."""
    found: Values = np.hypot.reduce(rows, axis=1, initial=0.0)
    return np.where(found > 0, found, 1.0)
