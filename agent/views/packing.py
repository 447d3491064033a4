"""A tag's readings, thinned to fit a page without hiding a spike or a trip, and packed for `shared/packed.js`."""

import json
import math
import zlib
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.events import OUTLIER

BYTES_A_POINT = 7  # a first guess, once compressed
GAP_FOLLOWS = 4  # a flag beside the point's own label
SPARE_BITS = 25  # of a float64's 52: what is left holds eight figures

Bytes = NDArray[np.uint8]


class PackedTrend(NamedTuple):
    """`packed` is zlib over planes of `points` bytes each, and then a line of text for each point: its sentence.

    Each of `numbers` takes eight planes, as little-endian float64; the first two are the steps in time and the values.
    One plane has each point's label and GAP_FOLLOWS. Then one for each strip has a bit for every label given from the
    point to the next.
    """

    packed: bytes
    points: int
    numbers: tuple[str, ...]
    bucket: int  # readings of which at least the lowest and the highest are kept; 1 means that all are kept


class Thinning(NamedTuple):
    bucket: int
    moments: Times  # changes of state and ends of periods, sorted
    reach: int  # readings kept on either side of each
    gap: float


def within(budget: int, count: int, moments: Times, gap: float, pack: Callable[[Thinning], PackedTrend]) -> PackedTrend:
    """The finest trend of `count` readings found that takes `budget` bytes at most. Half of it lies round `moments`."""
    points = budget // BYTES_A_POINT
    while True:
        bucket = 1 if count <= points else math.ceil(4 * count / points)
        trend = pack(Thinning(bucket, moments, points // (4 * max(1, len(moments))), gap))
        if len(trend.packed) <= budget or bucket >= count:
            return trend
        points = max(1, int(0.9 * min(points, count) * budget / len(trend.packed)))


def thin(times: Times, values: Values, strips: Sequence[Bytes], thinning: Thinning) -> tuple[NDArray[np.intp], Bytes]:
    """The readings to keep, and their planes of labels. The first strip has the labels that the line shows."""
    before_gap, keep = np.append(np.diff(times) > thinning.gap, False), np.arange(len(times))
    if thinning.bucket > 1:
        keep = np.flatnonzero(_chosen(times.copy(), values.copy(), strips[0] == OUTLIER, before_gap, thinning))
    seen = [np.bitwise_or.reduceat(np.uint8(1) << labels, keep) for labels in strips]
    return keep, np.stack([strips[0][keep] | before_gap[keep] * np.uint8(GAP_FOLLOWS), *seen])


def pack(numbers: Mapping[str, NDArray[Any]], labels: Bytes, bucket: int, sentences: Sequence[str] = ()) -> PackedTrend:
    planes = np.concatenate([*map(_bytes_apart, numbers.values()), labels])
    text = "\n".join(sentences).encode(errors="replace")
    return PackedTrend(zlib.compress(planes.tobytes() + text, 4), planes.shape[1], tuple(numbers), bucket)


def deflated(document: object) -> bytes:
    return zlib.compress(json.dumps(document, separators=(",", ":"), allow_nan=False).encode(), 4)


def embedded(document: bytes, trends: Sequence[PackedTrend]) -> str:
    """JSON without any of the users' text in the clear."""
    described = [trend._asdict() | {"packed": b64encode(trend.packed).decode()} for trend in trends]
    return json.dumps({"document": b64encode(document).decode(), "trends": described})


def _chosen(
    times: Times, values: Values, outlier: NDArray[np.bool_], before_gap: NDArray[np.bool_], thinning: Thinning
) -> NDArray[np.bool_]:
    """All that is near a moment; and of each bucket, the extremes, a bad reading, a gap and an outlier's end."""
    moments = thinning.moments[(thinning.moments >= times[0]) & (thinning.moments <= times[-1])]
    at, positions, bucket = np.searchsorted(times, moments), np.arange(len(times)), thinning.bucket
    chosen = np.searchsorted(at, positions + thinning.reach) > np.searchsorted(at, positions - thinning.reach)
    bad, gaps = np.isnan(values), _firsts(before_gap, bucket)
    chosen[np.concatenate([[0, -1], gaps, gaps + 1, _firsts(bad, bucket)])] = True
    chosen[_firsts(outlier[:-1] & ~outlier[1:], bucket) + 1] = True
    for among in (~bad & ~outlier, ~bad & outlier):
        for signed in (values, -values):
            chosen[_lowest(np.where(among, signed, np.inf), bucket)] = True
    return chosen


def _lowest(values: Values, bucket: int) -> NDArray[np.intp]:
    """Where each bucket has its lowest value, infinity aside."""
    bucket = min(bucket, len(values))
    padded = np.append(values, np.full(-len(values) % bucket, np.inf))
    lowest: NDArray[np.intp] = padded.reshape(-1, bucket).argmin(axis=1) + np.arange(0, len(padded), bucket)
    return lowest[padded[lowest] < np.inf]


def _firsts(marked: NDArray[np.bool_], bucket: int) -> NDArray[np.intp]:
    where = np.flatnonzero(marked)
    return where[np.diff(where // bucket, prepend=-1) > 0]


def shortened(values: Values, tolerance: float) -> Values:
    """Round off the bits that no plot can show, unless the tolerance is so fine that it needs them."""
    bits = values.view(np.uint64)
    rounded = ((bits + np.uint64(1 << SPARE_BITS - 1)) >> np.uint64(SPARE_BITS) << np.uint64(SPARE_BITS)).view(float)
    return np.where(np.abs(rounded - values) <= tolerance / 100, rounded, values)


def _bytes_apart(numbers: NDArray[Any]) -> Bytes:
    """Like bytes side by side compress far better."""
    return numbers.astype("<f8").view(np.uint8).reshape(-1, 8).T
