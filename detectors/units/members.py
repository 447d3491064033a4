"""What a unit remembers of one tag until its other tags have caught up."""

from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.blocks import FINAL, NO_PERIOD, SAMPLE, Rows
from steadywatch.detectors.events import DUPLICATE_TIME, STEADY
from steadywatch.detectors.plan import UnitOptions, matches_any
from steadywatch.detectors.units.backlog import Backlog, Terms
from steadywatch.detectors.units.gate import Gate, is_good
from steadywatch.detectors.units.means import RunningMean
from steadywatch.detectors.units.soundness import Coverage, FaultLog
from steadywatch.detectors.units.spans import FEW, FOREVER, NEVER, Flags, Spans, differs, fields, notable

_VERDICT = fields(FINAL, "time", "period", "label", "reason")


def is_required(tag: str, unit: UnitOptions) -> bool:
    return matches_any(tag, unit.tags) and not matches_any(tag, unit.optional)


def is_needed(tag: str, unit: UnitOptions) -> bool:
    """Whether the unit can't be steady while the tag is silent."""
    return is_required(tag, unit) or any(gate.tag == tag for gate in unit.running)


@dataclass(slots=True)
class Member:
    """A tag in a unit: `required`, `optional`, or neither when it only says whether the unit runs or should.

    A required tag is followed by its final labels. The other roles go by live labels, so that the unit never waits
    for the last labels of a tag that has died. `step` spaces the repeats of a tag that is sent on change, else is 0.
    """

    required: bool
    optional: bool
    joined: int
    step: int = 0
    left: int = FOREVER
    window: int = 0
    silence: int = 0
    min_period: int = 0
    given_window: int = 0
    latest: int = NEVER
    settled: int = NEVER
    heard: int = NEVER  # up to here, no live reading is still to come
    sure: int = FOREVER  # later rows were settled by passing time alone, and a late reading may yet change them
    periods: Spans = field(default_factory=Spans)
    gate: Gate | None = None
    mean: RunningMean | None = None
    kept: Backlog = field(default_factory=Backlog)
    faults: FaultLog = field(default_factory=FaultLog)
    coverage: Coverage | None = None  # of what the mean holds
    _unsifted: bytearray = field(default_factory=bytearray, init=False)  # rows as the detector gave them

    @property
    def backlog(self) -> Backlog:
        self.sift()
        return self.kept

    @property
    def has_ended(self) -> bool:
        """Whether a span waits to be worked off."""
        return self.periods.closed > 0 or (self.gate is not None and self.gate.spans.closed > 0)

    def sift(self) -> None:
        """Single rows are sifted only when they are needed, as that takes no longer for a hundred than for one."""
        if self._unsifted:
            rows, self._unsifted = self._unsifted, bytearray()
            self._keep(np.frombuffer(rows, FINAL if self.required else SAMPLE))

    def conditions(self) -> list[Spans]:
        return ([self.periods] if self.required else []) + ([self.gate.spans] if self.gate else [])

    def take(self, samples: Rows, settled: Rows) -> None:
        if self.required:
            for row in notable(settled, _turns):
                self._settle(*_VERDICT(row))
        elif not self.optional:
            return
        rows = settled if self.required else samples
        if len(rows) > FEW:
            self.sift()
            self._keep(rows)
        else:
            self._unsifted += rows.tobytes()

    def pass_time(self, until: int) -> None:
        """A tag that is sent on change has sent nothing up to `until`."""
        self.heard = max(self.heard, until)
        if self.gate:
            self.gate.pass_time(self.heard)

    def pour(self, start: int, end: int) -> None:
        """Add the rows from `start` to `end` to the mean."""
        terms = self.backlog.between(start, end, and_before=self._repeats)
        if self._repeats:
            terms = terms.repeated(self.step, self.silence, start, min(end, self.left))
        good = terms.at(~bad) if (bad := np.isnan(terms.values)).any() else terms
        mean = self.mean = self.mean or RunningMean(self.step)
        self.coverage = self.coverage or Coverage(mean.first or 0, mean.last, mean.terms)  # older states lack it
        # A rate that is still warming up has no value, but is no fault.
        self.coverage.add(good if self._repeats else terms, self.faults, start, end)
        if len(good.times):
            mean.add(good)

    def close(self, until: int) -> None:
        """No more rows will come. Other tags' readings reach to `until`."""
        self.pass_time(until)
        for condition in self.conditions():
            condition.key, condition.decided = NO_PERIOD, FOREVER
        self.heard = self.sure = FOREVER

    def drop(self, after: int, until: int) -> None:
        self.backlog.drop(after, until, but_last=self._repeats)
        self.faults.drop(after, until)
        for condition in self.conditions():
            condition.drop(after, until)

    @property
    def _repeats(self) -> bool:
        """Only settled rows bring the repeats of a value that holds."""
        return self.optional and self.step > 0

    def _keep(self, rows: Rows) -> None:
        if self.required:
            counts = (rows["label"] == STEADY) & (rows["period"] != NO_PERIOD)
        else:
            counts = is_good(rows["reason"], rows["forest"], self.step > 0)
        times, values = rows["time"][counts], rows["term" if self.required else "judged"][counts]
        ones = np.ones(len(times), np.int32)
        self.kept.add(Terms(times, values, ~rows["held"][counts] if self.required else ones, ones))

    def _settle(self, time: int, period: int, label: int, reason: int) -> None:
        if reason == DUPLICATE_TIME:
            return
        if time <= self.settled:  # a reading came from before a time that had passed, so some rows are said again
            self.periods.rewind(time, period)
            self.backlog.drop(time - 1, FOREVER)
        self.settled = time
        if period == NO_PERIOD or label == STEADY:
            self.periods.extend(period, time)


def _turns(settled: Rows) -> Flags:
    return differs(settled["period"]) | differs(settled["label"]) | differs(settled["reason"])
