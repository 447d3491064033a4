"""The events of many readings of one tag, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.events import Outlier, Period, Sample, StateChange

Times = NDArray[np.int64]
Values = NDArray[np.float64]
Rows = NDArray[np.void]

# In place of a value: the last one is known to hold at this time. It is judged as a reading is, and gets no labels.
HELD = -1.2345678912345e308
NO_PERIOD = int(np.iinfo(np.int64).min)

# The fields of `Sample`, with labels and reasons as codes.
SAMPLE = np.dtype(
    [(name, "u1" if get_args(hint) else hint) for name, hint in Sample.__annotations__.items() if name != "tag"],
    align=True,
)

# The fields of `Final`. `period` is the start of the period that is open at the row, or NO_PERIOD. `held` marks
# a row that is no reading: a tag that is sent on change repeats its value 60 times a window. `term` is what the row
# adds to a mean: what is judged, but for a cycle the plain mean of its values, in which every pulse counts.
FINAL = np.dtype(
    [
        ("time", "i8"),
        ("value", "f8"),
        ("judged", "f8"),
        ("term", "f8"),
        ("period", "i8"),
        ("label", "u1"),
        ("reason", "u1"),
        ("held", "?"),
    ],
    align=True,
)


def join_rows(parts: Sequence[Rows]) -> Rows:
    """As plain bytes, which numpy copies many times faster than fields."""
    return parts[0] if len(parts) == 1 else np.concatenate([part.view("u1") for part in parts]).view(parts[0].dtype)


class Block(NamedTuple):
    """`samples` has a row for each reading given. `settled` continues where the last block's stopped."""

    samples: Rows
    settled: Rows
    changes: list[StateChange]
    periods: list[Period]
    outliers: Sequence[Outlier] = ()  # only if asked for
    silences: Sequence[StateChange] = ()  # where the tag would have gone stale, had it been heard live

    @property
    def finals(self) -> Rows:
        """One row a reading: joined over all blocks and `finish`, they line up with the joined `samples`."""
        held = self.settled["held"]
        return self.settled[~held] if held.any() else self.settled
