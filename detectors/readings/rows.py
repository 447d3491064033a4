"""The rows that wait for their final labels."""

import math

from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.events import BAD_VALUE, DUPLICATE_TIME, FROZEN, OUTLIER
from steadywatch.detectors.state.layout import Row


@inlined
def is_judged(row: Row) -> bool:
    """Whether it is to be steady or transient."""
    unjudged = row.reason == BAD_VALUE or row.reason == DUPLICATE_TIME or row.reason == FROZEN
    return not (unjudged or row.label == OUTLIER or math.isnan(row.judged))
