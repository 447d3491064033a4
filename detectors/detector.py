"""One tag's detector: the Python side of the compiled loop."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from steadywatch.detectors.blocks import FINAL, SAMPLE, Block, Rows, Times, Values
from steadywatch.detectors.compiling import when_compiling
from steadywatch.detectors.core import loop
from steadywatch.detectors.core.bench import bench, compiled_loop
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.events import LABELS, REASONS, Final, Outlier, Period, StateChange, TagEvent
from steadywatch.detectors.explain import sentence
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.outliers.half_space import HalfSpaceTrees
from steadywatch.detectors.readings.sensor import is_noisy
from steadywatch.detectors.readout import period_of, sample_of, state_of
from steadywatch.detectors.state import OptionsChanged, snapshot
from steadywatch.detectors.state.layout import NEVER
from steadywatch.detectors.state.packed import PackedRows
from steadywatch.detectors.state.records import repeated
from steadywatch.detectors.state.settings import as_record, same_signal
from steadywatch.detectors.state.snapshot import Saved, Snapshot
from steadywatch.detectors.state.workspace import OUTLIER_NOTE, PERIOD_NOTE, SILENCE_NOTE

# About 10,000 years either way, which leaves room for sums of times in 64 bits.
FARTHEST_TIME = 3_660_000 * DAY

BLOCK_READINGS = 1 << 15  # their results take about 8 MB
PACKED_QUEUES = (256, 512, 1024)  # rows: a shorter one saves too little, and a longer one takes too long

_POSITION, _SETTLED, _NOTES, _THROUGH, _FINISHING = range(5)
_ENTRIES, _QUEUE, _RAWS = loop.WINDOW_FULL, loop.QUEUE_FULL, loop.RAWS_FULL
_NO_TIMES, _NO_VALUES, _NO_SAMPLES, _NO_FINALS = (
    np.zeros(0, np.int64),
    np.zeros(0),
    np.zeros(0, SAMPLE),
    np.zeros(0, FINAL),
)
_DEFAULTS = TagOptions()


class Detector:
    """Labels one tag's readings, one at a time or in blocks, with the same results.

    Times are microseconds and must not decrease. A reading of bad quality is given as NaN.
    After `update`, `sampled` holds its row of `SAMPLE` and `settled` the rows that it settled, until the
    thread next calls any detector. A `frugal` one packs the readings that it holds, which trades time for memory.

    >>> detector = Detector()
    >>> block = detector.feed(np.arange(100) * 60_000_000, np.full(100, 38.0))
    >>> detector.state.state, detector.state.why
    ('steady', 'held at 38 for 1h; tolerance ±0.038')
    """

    def __init__(self, options: TagOptions = _DEFAULTS, tag: str = "", *, frugal: bool = False) -> None:
        self.options, self.tag = options, tag
        self.sampled, self.settled = _NO_SAMPLES, _NO_FINALS
        self.stale_since: int | None = None  # set by the engine, which hears of silences
        self.saved_watch: dict[str, Any] | None = None
        self._frugal = frugal
        self._adopt(snapshot.fresh(window_given=bool(options.window)))

    def _adopt(self, saved: Snapshot) -> None:
        """Go on from `saved`, under the present options."""
        self._keep(saved.arrays)
        self.state = saved.state
        self._record: Any = saved.arrays[0][0]
        latest = int(self._record["clock"]["latest"])
        self.latest = None if latest == NEVER else latest
        self._half_space: HalfSpaceTrees | None = None
        self._before_advance: Snapshot | None = None
        self._advanced_to = NEVER
        self._write_options()

    def _keep(self, arrays: list[Rows]) -> None:
        self._kept: list[Any] = arrays
        if self._frugal and len(arrays[_QUEUE]) in PACKED_QUEUES:
            self._kept = [PackedRows(it) if ring in (_ENTRIES, _QUEUE) else it for ring, it in enumerate(arrays)]

    def _arrays(self) -> list[Rows]:
        """It changes nothing, as other threads read them too."""
        kept = self._kept
        if type(kept[_QUEUE]) is not PackedRows:
            return kept
        return [it.unpacked() if type(it) is PackedRows else it for it in kept]

    def _room_for(self, readings: int) -> Rows:
        """For their final labels, and for those that are pending."""
        pending = int(self._record["queue"]["head"] - self._record["queue"]["tail"])
        return np.empty(1 << (readings + pending).bit_length(), FINAL)

    def _write_options(self) -> None:
        wanted, record = as_record(self.options), self._record
        if record["options"].item() != wanted.item():
            record["options"], record["retuned"] = wanted[0], True
            if self.latest is None:
                record["verdict"]["tolerance"] = record["options"]["tolerance"] or np.nan

    @property
    def window(self) -> int:
        """The shortest window in force, or 0 until it is learned."""
        return int(self._record["clock"]["window"]) or self.options.window or 0

    @property
    def tolerance(self) -> float:
        """The tolerance in force, in the tag's units, or NaN until it is learned."""
        return float(self._record["verdict"]["tolerance"])

    @property
    def sample_period(self) -> int:
        return int(self._record["clock"]["period"])

    @property
    def stalled_at(self) -> int | None:
        """When a noisy sensor last moved, if it hasn't since and may yet turn out to be stuck."""
        sensor, latest = self._record["sensor"], self.latest or 0
        since = min(int(sensor["flat_since"]), int(self._record["saturation"]["since"]))
        in_doubt = since < latest and not (sensor["frozen"] or sensor["flat"])
        is_stalled = in_doubt and is_noisy(sensor.view((np.record, sensor.dtype)))
        return max(since, latest - self.window) if is_stalled else None

    def holds(self, value: float) -> bool:
        """Whether that is its last reading, for which `HELD` stands."""
        last = float(self._record["sensor"]["given"])
        return self.latest is not None and (last == value or (math.isnan(last) and math.isnan(value)))

    @property
    def silence(self) -> int:
        """A longer silence is a gap. 0 until it is learned."""
        return self.options.longest_silence or int(self._record["clock"]["gap"])

    @property
    def why(self) -> str:
        """The sentence that is true now; `state.why` is that of the moment at which the state changed."""
        sample = self._record["sample"]
        if self.state is None or self.state.flat or not sample["window"]:
            return self.state.why if self.state else ""
        return sentence(sample_of(self.tag, sample.item()), self.options)

    @property
    def open_period(self) -> Period | None:
        """The period that hasn't ended yet, as far as its labels are final."""
        record = self._record["period"]
        return period_of(self.tag, record, self.options) if record["open"] else None

    @property
    def lies_flat(self) -> bool:
        """Whether `open_period` is a flat one, which is far quicker to ask."""
        record = self._record["period"]
        return bool(record["flat"] and record["open"])

    @property
    def pending(self) -> Rows:
        """The time and value of the readings that wait for their final labels, oldest first."""
        waiting = range(self._record["queue"]["tail"], self._record["queue"]["head"])
        rows, raws = (ring.take(waiting, mode="wrap") for ring in self._arrays()[_QUEUE : _RAWS + 1])
        values = raws["value"] if self.options.cycle or self.options.totaliser else rows["judged"]
        return np.rec.fromarrays([rows["time"], values], [("time", "i8"), ("value", "f8")])

    def stale(self, since: int) -> StateChange:
        """Its state when readings stop. No window is in force until its sample period is known."""
        window = self.window if self.silence else 0
        return StateChange(self.tag, "unknown", since, "stale", "no readings arrive", window, self.tolerance)

    def update(self, time: int, value: float) -> list[TagEvent]:
        """Judge one reading. The first event is its `Sample`."""
        self._begin(time, time)
        times, values, self.sampled = bench.time, bench.value, bench.sampled
        times[0], values[0] = time, value
        events = self._drive(times, values, self.sampled)
        return [sample_of(self.tag, self.sampled.item(0)), *self._finals(), *events]

    def feed(self, times: Times, values: Values, through: int | None = None, *, outliers: bool = False) -> Block:
        """Judge a block of readings. `through` promises that no more will come up to and including that time.

        Its outliers are among its rows, once those are final. `outliers` also lists them as they are confirmed.
        """
        times, values = np.require(times, np.int64, ["C", "A", "W"]), np.require(values, np.float64, ["C", "A", "W"])
        if times.ndim != 1 or times.shape != values.shape:
            raise ValueError(f"times and values must be flat and equally long, not {times.shape} and {values.shape}")
        if (times[1:] < times[:-1]).any():
            raise ValueError("the times must not decrease: sort the readings first")
        if len(times):
            self._begin(int(times[0]), int(times[-1]))
        samples, room = np.empty(len(times), SAMPLE), self._room_for(len(times))
        unwanted = None if outliers else OUTLIER_NOTE
        events = self._drive(times, values, samples, NEVER if through is None else through, room, unwanted=unwanted)
        return self._block(samples, events)

    def judge_record(self, times: Times, values: Values) -> Iterator[Block]:
        """Feed a whole record and finish it, in blocks of bounded size."""
        for first in range(0, len(times), BLOCK_READINGS):
            yield self.feed(times[first : first + BLOCK_READINGS], values[first : first + BLOCK_READINGS])
        yield self.finish()

    def advance(self, time: int) -> list[TagEvent]:
        """Let time pass for a tag that is sent on change.

        This changes no label: if a reading then comes from before `time`, the detector goes back to its last reading,
        and may repeat some events.
        """
        if not self.options.longest_silence or self.latest is None:
            self.settled = _NO_FINALS
            return []
        self._before_advance = self._before_advance or self._snapshot().copy()
        self._advanced_to = max(self._advanced_to, min(int(time), FARTHEST_TIME))
        events = self._drive(_NO_TIMES, _NO_VALUES, _NO_SAMPLES, self._advanced_to)
        return [*self._finals(), *events]

    def retune(self, options: TagOptions) -> list[TagEvent]:
        """Judge the readings that are held by new options, at once.

        Raises `OptionsChanged` if they make it another signal: by its cycle, its counting, or being sent on change.
        """
        if not same_signal(as_record(options)[0], self._record["options"]):
            raise OptionsChanged("the new options judge another signal")
        self.options = options
        self._write_options()
        events = self._drive(_NO_TIMES, _NO_VALUES, _NO_SAMPLES)
        return [*self._finals(), *events]

    def finish(self) -> Block:
        """Settle the pending labels from the windows seen so far, and close the period."""
        return self._block(_NO_SAMPLES, self._finish())

    def finish_events(self) -> list[TagEvent]:
        events = self._finish()
        return [*self._finals(), *events]

    def save(self, watch: dict[str, Any] | None = None) -> bytes:
        """`watch` is the engine's own memory of the sensor. `restore` leaves it in `saved_watch`."""
        return snapshot.dump(Saved(self._snapshot(), self._before_advance, self._advanced_to, self.stale_since, watch))

    @classmethod
    def restore(cls, saved: bytes, options: TagOptions = _DEFAULTS, tag: str = "", *, frugal: bool = False) -> Self:
        """Go on from `save`; under other options, as after `retune`. Raises `UnusableState`."""
        detector = cls(options, tag, frugal=frugal)
        state, before_advance, advanced_to, detector.stale_since, detector.saved_watch = snapshot.load(saved)
        if not same_signal(as_record(options)[0], state.arrays[0][0]["options"]):
            raise OptionsChanged("the state was saved under options that judge another signal")
        detector._adopt(state)
        detector._before_advance, detector._advanced_to = before_advance, advanced_to
        return detector

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._arrays(), self.state)

    def _begin(self, first: int, last: int) -> None:
        if self.latest is not None and first < self.latest:
            raise ValueError(f"the time {first} lies before the tag's latest, {self.latest}")
        if first < -FARTHEST_TIME or last > FARTHEST_TIME:
            raise ValueError("times are microseconds since 1970, and must lie within 10,000 years of it")
        if self._before_advance is not None:
            if first <= self._advanced_to:
                self._adopt(self._before_advance)
            self._before_advance, self._advanced_to = None, NEVER
        if self.options.longest_silence and first < self._record["clock"]["last_good"]:
            raise ValueError(f"the time {first} lies before one that `through` said had passed")
        self.latest = last

    def _finish(self) -> list[TagEvent]:
        events = self._drive(_NO_TIMES, _NO_VALUES, _NO_SAMPLES, room=self._room_for(0), finishing=True)
        self._before_advance = None
        return events

    def _drive(
        self,
        times: Times,
        values: Values,
        samples: Rows,
        through: int = NEVER,
        room: Rows | None = None,
        *,
        finishing: bool = False,
        unwanted: int | None = SILENCE_NOTE,
    ) -> list[TagEvent]:
        """Run the loop to its end. The settled rows go into `room`, or onto the bench."""
        call, run, arrays = bench.progress, compiled_loop(), self._arrays()
        self._kept = arrays
        settled = bench.settled if room is None else room
        events: list[TagEvent] = []
        call[_POSITION] = call[_SETTLED] = call[_NOTES] = 0
        call[_THROUGH], call[_FINISHING] = through, finishing
        while True:
            status = run(*arrays, bench.workspace, times, values, samples, settled)
            if call[_NOTES]:
                written = bench.notes[: call[_NOTES]]
                events += map(self._event, written[written["kind"] != unwanted])
                call[_NOTES] = 0
            if status == loop.DONE:
                break
            if status == loop.SETTLED_FULL:
                settled = repeated(settled, 2)
            elif status == loop.SCORE_WANTED:
                self._score_outside()
            elif status != loop.NOTES_WAIT:
                arrays[status] = repeated(arrays[status], 2)
        self._keep(arrays)
        self.settled = settled[: call[_SETTLED]]
        if room is None:
            bench.settled = settled
        return events

    def _score_outside(self) -> None:
        if self._half_space is None or self._half_space.is_outdated():
            self._half_space = HalfSpaceTrees(self._record["forest"])
        screen = self._record["screen"]
        screen["score"] = self._half_space.score(*screen["asked"])

    def _finals(self) -> list[Final]:
        return [
            Final(self.tag, time, value, LABELS[label], REASONS[reason])
            for time, value, *_, label, reason, held in self.settled.tolist()
            if not held
        ]

    def _event(self, note: Any) -> TagEvent:
        if note["kind"] == PERIOD_NOTE:
            return period_of(self.tag, note["period"], self.options)
        if note["kind"] == OUTLIER_NOTE:
            return Outlier(self.tag, int(note["sample"]["time"]), float(note["sample"]["value"]))
        if note["kind"] == SILENCE_NOTE:
            return self.stale(int(note["sample"]["time"]))
        self.state = state_of(sample_of(self.tag, note["sample"].item()), bool(note["flat"]), self.options, self.state)
        return self.state

    def _block(self, samples: Rows, events: list[TagEvent]) -> Block:
        settled, self.settled = self.settled, _NO_FINALS
        changes = [event for event in events if isinstance(event, StateChange) and event.reason != "stale"]
        silences = [event for event in events if isinstance(event, StateChange) and event.reason == "stale"]
        periods = [event for event in events if isinstance(event, Period)]
        outliers = [event for event in events if isinstance(event, Outlier)]
        return Block(samples, settled, changes, periods, outliers, silences)


def warm_up(say: Callable[[str], object] = lambda _notice: None) -> None:
    """Load or compile the loop, so that no reading has to wait for it."""
    with when_compiling(say):
        Detector().update(0, 0.0)
