"""Small routines that the compiled loop needs, none of which allocates."""

from steadywatch.detectors.blocks import Values
from steadywatch.detectors.compiled import compiled, inlined


@inlined
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inlined
def middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@compiled
def ranked(values: Values, count: int, rank: int) -> float:
    """The value at `rank` among the first `count`, were they sorted. Counting needs no branches and moves nothing."""
    found = values[0]
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += values[j] < values[i]
            equal += values[j] == values[i]
        if below <= rank < below + equal:
            return float(values[i])
    return float(found)
