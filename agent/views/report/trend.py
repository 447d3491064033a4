"""A tag's trend in the report: its readings, how many of each label a point stands for, and its sentence."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.agent.replay.results import Labelled, TagResult
from steadywatch.agent.views.packing import GAP_FOLLOWS, Bytes, PackedTrend, Thinning, pack, shortened, thin, within
from steadywatch.detectors.events import CHECK_NAMES, FROZEN, LABELS, OUTLIER, REASONS, STEADY, UNKNOWN
from steadywatch.detectors.explain import round_as_said, sentence
from steadywatch.detectors.readout import sample_of

STRIPS = ("live", *CHECK_NAMES)  # after that of the final labels
UNSAID_BITS = 44  # what is left holds a number to 0.4 %

NOT_YET_LIVE = "not yet called steady at the time, as that takes a whole window"
PROVED_MOVING = "called steady at the time, but the readings after it show that it was on the move"
CAME_BACK = "a spike: the signal was back within three readings"


class _Kept(NamedTuple):
    rows: Labelled
    counts: NDArray[np.intp]  # a row for each final label
    labels: Bytes


def pack_trend(tag: TagResult, rows: Callable[[], Iterable[Labelled]], budget: int) -> PackedTrend:
    ends = [time for period in tag.periods for time in (period.start, period.end)]
    moments = np.unique(np.array([*ends, *(change.since for change in tag.changes)], np.int64))
    return within(budget, tag.info.count, moments, tag.gap or math.inf, partial(_pack, tag, rows))


def _pack(tag: TagResult, parts: Callable[[], Iterable[Labelled]], thinning: Thinning) -> PackedTrend:
    kept = [_thin(part, "judged" if tag.options.totaliser else "value", thinning) for part in parts()]
    for before, after in pairwise(kept):
        if after.rows.samples["time"][0] - before.rows.samples["time"][-1] > thinning.gap:
            before.labels[0, -1] |= GAP_FOLLOWS
    rows, tolerance = Labelled.joined([part.rows for part in kept]), tag.tally.typical.tolerance
    numbers = {
        "steps": np.diff(rows.samples["time"], prepend=tag.info.first),
        "values": shortened(rows.samples["value"].copy(), 0 if tag.options.totaliser else tolerance),
        **dict(zip(LABELS, np.hstack([part.counts for part in kept]), strict=True)),
    }
    if tag.options.cycle or tag.options.totaliser:
        numbers["judged"] = shortened(rows.samples["judged"].copy(), tolerance)
    return pack(numbers, np.hstack([part.labels for part in kept]), thinning.bucket, _sentences(tag, rows))


def _sentences(tag: TagResult, rows: Labelled) -> list[str]:
    """What each reading was doing. For a steady one its period says that, and not the window before it."""
    sentences = np.where(rows.samples["live"] == STEADY, "", NOT_YET_LIVE).astype(object)
    wanted = np.flatnonzero(rows.finals["label"] != STEADY)
    samples, finals = rows.samples.take(wanted), rows.finals.take(wanted)
    # A sentence has two figures, so readings that agree more closely than that share one.
    round_as_said(samples)
    alike = [samples[name].astype(float).view(np.int64) >> UNSAID_BITS for name in ("size", "tolerance", "cycle")]
    alike += [samples["window"], samples["movement"], samples["live"], finals["label"], finals["reason"]]
    alike.append(np.where(finals["reason"] == FROZEN, samples["value"], 0).view(np.int64))
    keys = np.column_stack(alike).view(f"V{8 * len(alike)}").ravel()
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    pairs = zip(samples.take(firsts).tolist(), finals.take(firsts).tolist(), strict=True)
    distinct = [_sentence(tag, sample, *final) for sample, final in pairs]
    sentences[wanted] = np.array(distinct, object)[kinds]
    return list(sentences)


def _sentence(tag: TagResult, row: tuple[Any, ...], label: int, reason: int) -> str:
    sample = sample_of(tag.name, row)
    if label == UNKNOWN:
        sample = sample._replace(live="unknown", reason=REASONS[reason])
    if label == OUTLIER and sample.movement != "spike":
        return CAME_BACK
    return PROVED_MOVING if sample.live == "steady" else sentence(sample, tag.options, LABELS[label]).replace("\n", " ")


def _thin(rows: Labelled, drawn: str, thinning: Thinning) -> _Kept:
    samples, finals = rows
    strips = [finals["label"], *(samples[name] for name in STRIPS)]
    keep, labels = thin(samples["time"], samples[drawn], strips, thinning)
    counts = np.add.reduceat(strips[0] == np.arange(len(LABELS))[:, None], keep, axis=1, dtype=np.intp)
    return _Kept(Labelled(samples.take(keep), finals.take(keep)), counts, labels)
