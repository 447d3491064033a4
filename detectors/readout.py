"""The compiled loop's records, as the events that Python sees."""

import math
from typing import Any

from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import LABELS, MOVEMENTS, REASONS, Period, Sample, StateChange
from steadywatch.detectors.explain import FLAT, sentence
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.tuning import TINY

_NAMES = {"reason": REASONS, "movement": MOVEMENTS}
_CODED = [
    (i, _NAMES.get(name, LABELS))
    for i, (name, hint) in enumerate(Sample.__annotations__.items())
    if hint not in (str, int, float)
]


def sample_of(tag: str, row: Any) -> Sample:
    """From a row of `SAMPLE`, as `item` or `tolist` gives it."""
    fields: list[Any] = [tag, *row]
    for i, names in _CODED:
        fields[i] = names[fields[i]]
    return Sample._make(fields)


def state_of(sample: Sample, flat: bool, options: TagOptions, before: StateChange | None) -> StateChange:
    """A state that only has a new explanation keeps its `since`."""
    sample = sample._replace(window=sample.window or options.window or 0)
    state = "transient" if sample.live == "outlier" else sample.live
    told = (state, sample.reason, flat)
    since = before.since if before and (before.state, before.reason, before.flat) == told else sample.time
    why = FLAT if flat and state == "steady" else sentence(sample, options)
    return StateChange(sample.tag, state, since, sample.reason, why, sample.window, sample.tolerance, flat)


def period_of(tag: str, record: Any, options: TagOptions) -> Period:
    """From an `OpenPeriod`."""
    p = dict(zip(record.dtype.names, record.item(), strict=True))
    amount = p["counted"] - p["first_total"] if options.totaliser else math.nan
    true_mean = HOUR * amount / max(p["end"] - p["start"], 1) if options.totaliser else p["counted"]
    freedom = p["weight"] if options.longest_silence else p["weight"] - 1
    return Period(
        tag=tag,
        mean=true_mean if options.totaliser or options.cycle else p["mean"],
        std=math.sqrt(p["xx"] / max(freedom, 1)),
        slope_per_hour=HOUR * p["tx"] / max(p["tt"], TINY),
        amount=amount,
        **{name: p[name] for name in Period._fields if name in p and name != "mean"},
    )
