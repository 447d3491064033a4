"""A tag's readings, thinned to fit a report without hiding a spike or a trip, and packed for the browser."""

import math
import zlib
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.agent.replay.results import Labelled, TagResult
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.events import CHECK_NAMES, FROZEN, LABELS, OUTLIER, REASONS, STEADY, UNKNOWN
from steadywatch.detectors.explain import sentence
from steadywatch.detectors.readout import sample_of

STRIPS = ("label", "live", *CHECK_NAMES)
BYTES_A_POINT = 7  # a first guess, once compressed
GAP_FOLLOWS = 4  # a flag beside the point's own label
SPARE_BITS = 25  # of a float64's 52: what is left holds eight figures
UNSAID_BITS = 44  # what is left holds a number to 0.4 %

NOT_YET_LIVE = "not yet called steady at the time, as that takes a whole window"
PROVED_MOVING = "called steady at the time, but the readings after it show that it was on the move"
CAME_BACK = "a spike: the signal was back within three readings"

Bytes = NDArray[np.uint8]


class Trend(NamedTuple):
    """`packed` is zlib over planes of `points` bytes each, and then a line of text for each point: its sentence.

    Each of `numbers` takes eight planes, as little-endian float64: the steps in time, the values, how many readings of
    each final label a point stands for and, where that is no value, what is judged.
    One plane has each point's final label and GAP_FOLLOWS. Then one for each of STRIPS has a bit
    for every label given from the point to the next.
    """

    packed: bytes
    points: int
    numbers: tuple[str, ...]
    bucket: int  # readings of which at least the lowest and the highest are kept; 1 means that all are kept


class _Thinning(NamedTuple):
    bucket: int
    moments: Times  # changes of state and ends of periods, sorted
    reach: int  # readings kept on either side of each
    gap: float
    drawn: str  # the field whose extremes matter


class _Kept(NamedTuple):
    rows: Labelled
    counts: NDArray[np.intp]  # a row for each final label
    labels: Bytes


def pack_trend(tag: TagResult, rows: Callable[[], Iterable[Labelled]], budget: int) -> Trend:
    """The finest trend found that takes at most `budget` bytes. Half its points lie round changes of state."""
    ends = [time for period in tag.periods for time in (period.start, period.end)]
    moments = np.unique(np.array([*ends, *(change.since for change in tag.changes)], np.int64))
    count, points = tag.info.count, budget // BYTES_A_POINT
    drawn = "judged" if tag.options.totaliser else "value"
    while True:
        bucket = 1 if count <= points else math.ceil(4 * count / points)
        thinning = _Thinning(bucket, moments, points // (4 * max(1, len(moments))), tag.gap or math.inf, drawn)
        trend = _pack(tag, [_thin(part, thinning) for part in rows()], thinning)
        if len(trend.packed) <= budget or bucket >= count:
            return trend
        points = max(1, int(0.9 * min(points, count) * budget / len(trend.packed)))


def _pack(tag: TagResult, kept: list[_Kept], thinning: _Thinning) -> Trend:
    for before, after in pairwise(kept):
        if after.rows.samples["time"][0] - before.rows.samples["time"][-1] > thinning.gap:
            before.labels[0, -1] |= GAP_FOLLOWS
    rows, tolerance = Labelled.joined([part.rows for part in kept]), tag.tally.typical.tolerance
    numbers = {
        "steps": np.diff(rows.samples["time"], prepend=tag.info.first),
        "values": _shortened(rows.samples["value"].copy(), 0 if tag.options.totaliser else tolerance),
        **dict(zip(LABELS, np.hstack([part.counts for part in kept]), strict=True)),
    }
    if tag.options.cycle or tag.options.totaliser:
        numbers["judged"] = _shortened(rows.samples["judged"].copy(), tolerance)
    planes = np.concatenate([*map(_bytes_apart, numbers.values()), np.hstack([part.labels for part in kept])])
    text = "\n".join(_sentences(tag, rows)).encode(errors="replace")
    return Trend(zlib.compress(planes.tobytes() + text, 4), planes.shape[1], tuple(numbers), thinning.bucket)


def _sentences(tag: TagResult, rows: Labelled) -> list[str]:
    """What each reading was doing. For a steady one its period says that, and not the window before it."""
    sentences = np.where(rows.samples["live"] == STEADY, "", NOT_YET_LIVE).astype(object)
    wanted = np.flatnonzero(rows.finals["label"] != STEADY)
    samples, finals = rows.samples[wanted], rows.finals[wanted]
    # A sentence has two figures, so readings that agree more closely than that share one.
    alike = [samples[name].astype(float).view(np.int64) >> UNSAID_BITS for name in ("size", "tolerance", "cycle")]
    alike += [samples["window"], samples["movement"], samples["live"], finals["label"], finals["reason"]]
    alike.append(np.where(finals["reason"] == FROZEN, samples["value"], 0).view(np.int64))
    keys = np.column_stack(alike).view(f"V{8 * len(alike)}").ravel()
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    said = [_sentence(tag, samples[first].item(), *finals[first].item()) for first in firsts]
    sentences[wanted] = np.array(said, object)[kinds]
    return list(sentences)


def _sentence(tag: TagResult, row: tuple[Any, ...], label: int, reason: int) -> str:
    sample = sample_of(tag.name, row)
    if label == UNKNOWN:
        sample = sample._replace(live="unknown", reason=REASONS[reason])
    if label == OUTLIER and sample.movement != "spike":
        return CAME_BACK
    return PROVED_MOVING if sample.live == "steady" else sentence(sample, tag.options, LABELS[label]).replace("\n", " ")


def _thin(rows: Labelled, thinning: _Thinning) -> _Kept:
    samples, finals = rows
    labels = finals["label"]
    before_gap = np.append(np.diff(samples["time"]) > thinning.gap, False)
    keep = np.flatnonzero(_chosen(rows, before_gap, thinning)) if thinning.bucket > 1 else np.arange(len(labels))
    flags = labels[keep] | before_gap[keep] * np.uint8(GAP_FOLLOWS)
    verdicts = [labels, *(samples[name] for name in STRIPS[1:])]
    seen = [np.bitwise_or.reduceat(np.uint8(1) << verdict, keep) for verdict in verdicts]
    counts = np.add.reduceat(labels == np.arange(len(LABELS))[:, None], keep, axis=1, dtype=np.intp)
    return _Kept(Labelled(samples[keep], finals[keep]), counts, np.stack([flags, *seen]))


def _chosen(rows: Labelled, before_gap: NDArray[np.bool_], thinning: _Thinning) -> NDArray[np.bool_]:
    """All that is near a moment; and of each bucket, the extremes, a bad reading, a gap and an outlier's end."""
    times, values, bucket = rows.samples["time"].copy(), rows.samples[thinning.drawn].copy(), thinning.bucket
    moments = thinning.moments[(thinning.moments >= times[0]) & (thinning.moments <= times[-1])]
    at, positions = np.searchsorted(times, moments), np.arange(len(times))
    chosen = np.searchsorted(at, positions + thinning.reach) > np.searchsorted(at, positions - thinning.reach)
    bad, outlier = np.isnan(values), rows.finals["label"] == OUTLIER
    gaps = _firsts(before_gap, bucket)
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


def _shortened(values: Values, tolerance: float) -> Values:
    """Round off the bits that no plot can show, unless the tolerance is so fine that it needs them."""
    bits = values.view(np.uint64)
    rounded = ((bits + np.uint64(1 << SPARE_BITS - 1)) >> np.uint64(SPARE_BITS) << np.uint64(SPARE_BITS)).view(float)
    return np.where(np.abs(rounded - values) <= tolerance / 100, rounded, values)


def _bytes_apart(numbers: NDArray[Any]) -> Bytes:
    """Like bytes side by side compress far better."""
    return numbers.astype("<f8").view(np.uint8).reshape(-1, 8).T
