"""The symptoms of one sensor. Whether it is to blame for them depends on the rest of the plant: see `spells.py`."""

from array import array
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from steadywatch.detectors.blocks import FINAL, SAMPLE, Rows
from steadywatch.detectors.events import BAD_VALUE, DUPLICATE_TIME, FROZEN, OUTLIER, Final, Period, Symptom
from steadywatch.detectors.logbook.noise import BATCH, NoiseHistory
from steadywatch.detectors.logbook.rows import is_gap, may_be_gaps, turning
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.tuning import LONGEST_SPIKE
from steadywatch.detectors.units.spans import FEW, NEVER, Flags, differs, fields

if TYPE_CHECKING:
    from steadywatch.detectors.detector import Detector

SPIKES, RECENT = 8, 200  # this many separate spikes within this many readings are no chance
DEGREES = ("°", "deg")

_LIVE = fields(SAMPLE, "time", "reason", "window")
_FINAL = fields(FINAL, "time", "value", "label", "reason", "held")


class Life(NamedTuple):
    """A tag's first and last reading so far. A pause of more than `gap` is a silence; it is 0 until that is learned."""

    tag: str
    first: int
    last: int
    gap: int


@dataclass(slots=True)
class Watch:
    """`heard` and `heard_reason` tell of the last live reading, and the rest of final ones.

    gaps: the last readings before those that the final labels have yet to cross.
    stuck: [the reason, since when, until when, how many readings] of the bad or frozen ones that go on.
    spikes: [the reading's number, its time] of the last few.
    spiking: [since when, until when, how many spikes, the last one's number].
    """

    tag: str
    first: int = NEVER
    heard: int = NEVER
    heard_reason: int = 0
    gaps: list[int] = field(default_factory=list)
    readings: int = 0
    value: float = 0.0
    in_spike: bool = False
    stuck: list[int] = field(default_factory=list)
    spikes: list[list[int]] = field(default_factory=list)
    spiking: list[int] = field(default_factory=list)
    noise: NoiseHistory = field(default_factory=NoiseHistory)

    def take(self, samples: Rows, settled: Rows, events: Iterable[Any], options: TagOptions) -> list[Symptom]:
        """What the detector has just said. Returns the symptoms that have ended."""
        ended = [Symptom(self.tag, "flat", it.start, it.end) for it in events if type(it) is Period and it.flat]
        for skipped, row in turning(samples, lambda rows: may_be_gaps(rows, options)):
            time, reason, window = _LIVE(row)
            if self.first == NEVER:
                self.first = time
            elif not skipped and is_gap(time - self.heard, reason, self.heard_reason, window, options):
                ended.append(Symptom(self.tag, "silent", self.heard, time))
                self.gaps.append(self.heard)
            self.heard, self.heard_reason = time, self.heard_reason if reason == DUPLICATE_TIME else reason
        smooth, singly = not _has_noise(options), len(settled) <= FEW
        spans = [] if smooth or singly else list(self.noise.extend(*_plain(settled)))
        for skipped, row in turning(settled, self._turns):
            time, value, label, reason, held = _FINAL(row)
            self.readings += skipped + 1
            if self.stuck or self.gaps or reason in (BAD_VALUE, FROZEN):
                ended += self._follow_stuck(time, reason, skipped, options)
            if self.spiking and self.readings - self.spiking[3] >= RECENT:
                ended += self._spiking()
                self.spiking = []
            if label == OUTLIER:
                if not (self.in_spike or held or crosses_north(options, value - self.value)):
                    self._count_spike(time)
            elif reason not in (BAD_VALUE, DUPLICATE_TIME):
                self.value = value
                spans += self.noise.add(time, value) if singly and not smooth else []
            self.in_spike = label == OUTLIER
        return ended + [Symptom(self.tag, "noisier", span[0], span[1]) for span in spans] if spans else ended

    def goes_on(self, events: list[Any], options: TagOptions) -> bool:
        """The short way for the usual reading, which shows nothing and settles a plain one. Else `take` it."""
        if len(events) != 2 or self.stuck or self.gaps or self.spiking or self.heard_reason or options.longest_silence:
            return False
        sample, final = events
        is_plain = type(final) is Final and final.label in ("steady", "transient")
        if sample.reason or not is_plain or self.first == NEVER or len(self.noise.values) == BATCH - 1:
            return False
        self.heard, self.value, self.in_spike, self.readings = sample.time, final.value, False, self.readings + 1
        if _has_noise(options):
            self.noise.add(final.time, final.value)
        return True

    def ongoing(self, detector: "Detector") -> list[Symptom]:
        """Those that haven't ended, as far as the labels are final. A silence shows only in the tag's `life`."""
        found = self._stuck(self.stuck[2], detector.options) + self._spiking() if self.stuck else self._spiking()
        if detector.lies_flat and (period := detector.open_period):
            found.append(Symptom(self.tag, "flat", period.start, period.end))
        return [*found, Symptom(self.tag, "noisier", span[0], span[1])] if (span := self.noise.spell) else found

    def life(self, detector: "Detector") -> Life:
        """A tag from a state that kept no symptoms begins with its latest reading."""
        last = detector.latest or 0
        return Life(self.tag, last if self.first == NEVER else self.first, last, detector.silence)

    def save(self) -> dict[str, Any]:
        saved = asdict(self)
        saved["noise"]["values"] = self.noise.values.tolist()
        return saved

    @classmethod
    def restore(cls, tag: str, saved: dict[str, Any] | None) -> Self:
        if not saved:
            return cls(tag)
        noise = NoiseHistory(**saved["noise"] | {"values": array("d", saved["noise"]["values"])})
        return replace(cls(**saved), tag=tag, noise=noise)

    def _follow_stuck(self, time: int, reason: int, skipped: int, options: TagOptions) -> list[Symptom]:
        """It lasts until the next good reading, or up to a silence. A spike doesn't show that the sensor is alive."""
        ended: list[Symptom] = []
        if reason == DUPLICATE_TIME:
            return ended
        after_gap = bool(self.gaps) and self.gaps[0] < time
        self.gaps = [gap for gap in self.gaps if gap >= time]
        if self.stuck and (after_gap or reason != self.stuck[0]):
            ended, self.stuck = self._stuck(self.stuck[2] if after_gap else time, options), []
        if reason in (BAD_VALUE, FROZEN):
            _, since, _, count = self.stuck or (reason, time, time, 0)
            self.stuck = [reason, since, time, count + skipped + 1]
        return ended

    def _stuck(self, end: int, options: TagOptions) -> list[Symptom]:
        """A few bad readings are no spell, unless each holds until the next."""
        reason, start, _, count = self.stuck
        lasted = end - start > (options.window or 0) // 4 if options.longest_silence else count > LONGEST_SPIKE
        fault = Symptom(self.tag, "frozen" if reason == FROZEN else "bad_value", start, end)
        return [fault] if end > start and (lasted or reason == FROZEN) else []

    def _count_spike(self, time: int) -> None:
        self.spikes = [*self.spikes[1 - SPIKES :], [self.readings, time]]
        if len(self.spikes) == SPIKES and self.readings - self.spikes[0][0] < RECENT:
            since = self.spiking[0] if self.spiking else self.spikes[0][1]
            count = self.spiking[2] + sum(it[0] > self.spiking[3] for it in self.spikes) if self.spiking else SPIKES
            self.spiking = [since, time, count, self.readings]

    def _spiking(self) -> list[Symptom]:
        return [Symptom(self.tag, "spiking", self.spiking[0], self.spiking[1], self.spiking[2])] if self.spiking else []

    def _turns(self, rows: Rows) -> Flags:
        marks = differs(rows["label"] == OUTLIER) | differs(rows["reason"].copy())
        return marks | differs(np.searchsorted(self.gaps, rows["time"])) if self.gaps else marks


def crosses_north(options: TagOptions, jump: float) -> bool:
    """A bearing then jumps by nearly a full turn, which is no fault of the vane."""
    return options.unit in DEGREES and abs(jump) > 180


def _has_noise(options: TagOptions) -> bool:
    """Of its own, and such as can be measured."""
    return not (options.cycle or options.totaliser or options.longest_silence or options.unit in DEGREES)


def _plain(settled: Rows) -> tuple[Any, Any]:
    reasons = settled["reason"].copy()
    good = (settled["label"] != OUTLIER) & (reasons != BAD_VALUE) & (reasons != DUPLICATE_TIME)
    return settled["time"][good], settled["value"][good]
