"""Label one signal: a whole array with `label`, or sample by sample with `Stream`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import NO_PERIOD, Rows, Times, join_rows
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import (
    BAD_VALUE,
    LABELS,
    OUTLIER,
    REASONS,
    STEADY,
    Final,
    Label,
    Period,
    Reason,
    Sample,
    StateChange,
)
from steadywatch.detectors.library.plots import Panel, figure
from steadywatch.detectors.library.terms import (
    Duration,
    TimeKind,
    clock_of,
    duration,
    read_time,
    read_times,
    read_values,
    same_kind,
    tag_options,
)


@dataclass(frozen=True)
class Labels:
    """What `label` found. The labels have a row for each value, in the order given, and a pandas series' index.

    `periods` and `changes` are the engine's events, with times and windows of the kind that was given. `samples`
    holds each detector's verdict (as a position in `events.LABELS`) and statistic.
    """

    periods: list[Period]
    changes: list[StateChange]
    window: Any
    tolerance: float
    samples: Rows = field(repr=False)
    finals: Rows = field(repr=False)
    _series: Any = field(repr=False)
    _plot: Callable[[], Any] = field(repr=False)

    @cached_property
    def label(self) -> Any:
        """The final labels."""
        return self._as_given("label", np.array(LABELS).take(self.finals["label"]))

    @cached_property
    def live(self) -> Any:
        """What could be said at the time of each sample."""
        return self._as_given("live", np.array(LABELS).take(self.samples["live"]))

    @cached_property
    def reason(self) -> Any:
        """Why the final label is `unknown`; else empty."""
        return self._as_given("reason", np.array(REASONS).take(self.finals["reason"]))

    @cached_property
    def steady(self) -> Any:
        """A mask: the final label is `steady`."""
        return self._as_given("steady", self.finals["label"] == STEADY)

    def plot(self) -> Any:
        """A plotly figure of the signal, its periods and its outliers."""
        return self._plot()

    def _as_given(self, name: str, column: NDArray[Any]) -> Any:
        return column if self._series is None else type(self._series)(column, self._series.index, name=name)


def label(values: Any, times: Any = None, *, every: Duration | None = None, **terms: Any) -> Labels:
    """Label every value of one signal as steady, transient, outlier or unknown.

    values: an array, a list, or a pandas or polars series. NaN is no reading, and gets `unknown`.
    times: datetimes, or seconds, in any order. A pandas series' time index serves too.
    every: the sample period, in place of times. With neither, durations are numbers of samples.
    terms: `window`, `tolerance` and the other fields of `TagOptions`. Those left out are learned from the signal.

    >>> flow = np.r_[np.full(300, 10.0), np.full(300, 14.0)] + np.random.default_rng(0).normal(0, 0.05, 600)
    >>> [round(period.mean) for period in label(flow, every="1min", window="90min", tolerance=0.3).periods]
    [10, 14]

    With a window and a tolerance, a drift of under half a tolerance a window is steady.
    """
    numbers = read_values(values)
    index = getattr(values, "index", None)
    if times is None and every is None and getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m"):
        times = index
    stamps, clock = timeline(len(numbers), times, every)
    order = np.argsort(stamps, kind="stable")
    read = order[~np.isnan(numbers[order])]
    options = replace(tag_options(terms, positions=clock.kind == "position"), foresee=False)
    detector = Detector(options, str(getattr(values, "name", "") or ""))
    fed, rest = detector.feed(stamps[read], numbers[read], int(stamps.max()) if len(read) else None), detector.finish()
    samples, finals, periods = fed.samples, join_rows((fed.finals, rest.finals)), fed.periods + rest.periods
    spans = [(period.start, period.end, period.mean) for period in periods]
    panel = Panel(detector.tag, samples["time"], samples["value"], samples["judged"], finals["label"] == OUTLIER, spans)
    return Labels(
        [_told_period(period, clock) for period in periods],
        [_told_change(change, clock) for change in fed.changes + rest.changes],
        clock.span(detector.window),
        detector.tolerance,
        _in_place(samples, read, stamps),
        _in_place(finals, read, stamps),
        values if hasattr(values, "iloc") else None,
        partial(figure, [panel], clock),
    )


def _in_place(rows: Rows, positions: NDArray[np.intp], stamps: Times) -> Rows:
    """The rows at the positions of their values, and a bad reading's wherever there was none."""
    if len(rows) == len(stamps) and (positions[1:] > positions[:-1]).all():
        return rows
    placed = np.zeros(len(stamps), rows.dtype)
    for name in rows.dtype.names or ():
        placed[name] = math.nan if rows.dtype[name].kind == "f" else NO_PERIOD if name == "period" else 0
    placed["time"], placed["reason"] = stamps, BAD_VALUE
    placed[positions] = rows
    return placed


class Step(NamedTuple):
    """What one reading gave. `finals` and `periods` are those that it settled, about a window after their time."""

    live: Label
    reason: Reason
    change: StateChange | None
    finals: list[Final]
    periods: list[Period]
    sample: Sample | None


class Stream:
    """Label one signal as it arrives. It takes the terms of `label`, and gives the same labels.

    >>> stream = Stream(window="60s", tolerance=0.3)
    >>> [stream.update(second, 20.0).live for second in range(100)][::99]
    ['unknown', 'steady']

    To go on after a restart, pass what `save` returned as `saved`, with the same terms.
    """

    def __init__(self, tag: str = "", *, saved: bytes | None = None, **terms: Any) -> None:
        options = tag_options(terms)
        self.detector = Detector(options, tag) if saved is None else Detector.restore(saved, options, tag)
        self._mark: tzinfo | str | None = "no time yet"
        self._clock: TimeKind | None = None

    def update(self, time: Any, value: float | None) -> Step:
        """`time` is a datetime, ISO 8601 text or seconds, and must not go back. None or NaN is a bad reading."""
        return self._step(self.detector.update(self._read(time), math.nan if value is None else float(value)))

    def advance(self, time: Any) -> Step:
        """Time passes without a reading. It matters only to a signal with a `longest_silence`."""
        return self._step(self.detector.advance(self._read(time)))

    def finish(self) -> Step:
        """The signal has ended: settle the last labels and close the period."""
        return self._step(self.detector.finish_events())

    def save(self) -> bytes:
        return self.detector.save()

    def _read(self, time: Any) -> int:
        stamp, mark = read_time(time)
        if mark is not self._mark:
            if self._clock and not same_kind(mark, self._mark):
                raise ValueError(f"{time!r} is not of the same kind as the earlier times, or only one has a time zone")
            self._mark, self._clock = mark, clock_of(mark)
        return stamp

    def _step(self, events: list[Any]) -> Step:
        clock = self._clock or TimeKind("datetime")
        sample, change, finals, periods = None, None, [], []
        for event in events:
            kind = type(event)
            if kind is Sample:
                sample = event
            elif kind is Final:
                finals.append(Final(event.tag, clock.tell(event.time), event.value, event.label, event.reason))
            elif kind is StateChange:
                change = _told_change(event, clock)
            elif kind is Period:
                periods.append(_told_period(event, clock))
        if sample:
            return Step(sample.live, sample.reason, change, finals, periods, sample)
        if state := self.detector.state:
            return Step(state.state, state.reason, change, finals, periods, None)
        return Step("unknown", "warming_up", change, finals, periods, None)


def timeline(count: int, times: Any, every: Duration | None) -> tuple[Times, TimeKind]:
    if times is None:
        step = SECOND if every is None else duration("every", every)
        return np.arange(count, dtype=np.int64) * step, TimeKind("position" if every is None else "elapsed")
    if every is not None:
        raise ValueError("give times or every=, not both")
    stamps, clock = read_times(times)
    if len(stamps) != count:
        raise ValueError(f"there are {count} values but {len(stamps)} times")
    return np.ascontiguousarray(stamps), clock


def _told_period(period: Period, clock: TimeKind) -> Period:
    return period._replace(start=clock.tell(period.start), end=clock.tell(period.end), window=clock.span(period.window))


def _told_change(change: StateChange, clock: TimeKind) -> StateChange:
    return change._replace(since=clock.tell(change.since), window=clock.span(change.window))
