"""The results of a replay, gathered slice by slice. The labels of single readings wait in a temporary file."""

import math
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History, TagInfo
from steadywatch.agent.replay.judging import Judged, members
from steadywatch.agent.replay.local_times import clock_of
from steadywatch.agent.replay.tally import Tally
from steadywatch.detectors.alerts.recorded import RecordedAlerts
from steadywatch.detectors.alerts.standing import clock_time
from steadywatch.detectors.batches import batches, cuts
from steadywatch.detectors.blocks import SAMPLE, Block, Rows, join_rows
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import (
    FROZEN,
    EventFrame,
    Interim,
    Period,
    StateChange,
    Symptom,
    UnitChange,
    UnitPeriod,
)
from steadywatch.detectors.library.frames import VERDICT
from steadywatch.detectors.logbook.answers import Happenings, happenings
from steadywatch.detectors.logbook.spells import find_spells
from steadywatch.detectors.logbook.watch import Life
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions

IN_MEMORY = 32 << 20  # bytes of labelled rows


class Labelled(NamedTuple):
    """Readings of one tag: `samples` (blocks.SAMPLE) as judged at once, and `finals` (VERDICT) row for row."""

    samples: Rows
    finals: Rows

    @staticmethod
    def joined(parts: Sequence["Labelled"]) -> "Labelled":
        return Labelled(join_rows([part.samples for part in parts]), join_rows([part.finals for part in parts]))


@dataclass
class TagResult:
    """`window`, `tolerance` and `gap` are those in force at the end."""

    name: str
    info: TagInfo
    options: TagOptions
    window: int = 0
    tolerance: float = math.nan
    gap: int = 0
    bad: int = 0  # with those outside the valid range, and dead-sensor codes
    frozen: int = 0
    periods: list[Period] = field(default_factory=list)
    changes: list[StateChange] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tally = Tally(self.info, self.options)

    @property
    def counts(self) -> list[int]:
        return [int(count) for count in self.tally.counts]


@dataclass
class UnitResult:
    name: str
    options: UnitOptions
    tags: list[str]
    last: int  # the time of its tags' last reading
    periods: list[UnitPeriod] = field(default_factory=list)
    changes: list[UnitChange] = field(default_factory=list)
    interims: list[Interim] = field(default_factory=list)
    events: list[EventFrame] = field(default_factory=list)

    def spans(self) -> Iterator[tuple[UnitChange, int]]:
        """Each change, and the time until which it held."""
        ends = [change.time for change in self.changes[1:]]
        return zip(self.changes, [*ends, self.last], strict=False)


class Results:
    """Tags and units are in the order of their names. Without `keep_rows`, single readings are only counted."""

    def __init__(self, history: History, plan: Plan, *, keep_rows: bool) -> None:
        self.tags = {tag: TagResult(tag, history.tags[tag], plan.options(tag)) for tag in sorted(history.tags)}
        self.units: dict[str, UnitResult] = {}
        for name, unit in sorted(plan.units.items()):
            tags = members(unit, self.tags)
            self.units[name] = UnitResult(name, unit, tags, max(history.tags[tag].last for tag in tags))
        self.zoned, self.files, self.left_out = history.zoned, history.files, history.left_out
        self.notes = list(history.notes)
        self.first = min(info.first for info in history.tags.values())
        self.last = max(info.last for info in history.tags.values())
        self.clock = clock_of(history)
        self.readings = sum(info.count for info in history.tags.values())
        self.fractional = False  # whether any time has a part of a second
        self.alerts: RecordedAlerts | None = None
        self._keep_rows, self._units_of = keep_rows, plan.units_of
        self._symptoms: list[Symptom] = []
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY, prefix="steadywatch-")  # noqa: SIM115
        self._stored: dict[str, list[tuple[int, int]]] = {tag: [] for tag in self.tags}  # offset, rows
        self._pending: dict[str, Rows] = {}
        self._reading = threading.Lock()

    def follow_alerts(self, plan: Plan) -> None:
        """Before the first `add`."""
        zone = " UTC" * (self.clock.name == "UTC")
        self.alerts = RecordedAlerts(plan, lambda time: clock_time(time + self.clock.offset(time)) + zone)

    def add(self, judged: Judged) -> None:
        if self.alerts:
            self.alerts.add(judged.blocks, judged.units, {tag: it[2] for tag, it in judged.in_force.items()})
        for tag, block in judged.blocks.items():
            self._add_block(self.tags[tag], block)
        for tag, in_force in judged.in_force.items():
            result = self.tags[tag]
            result.window, result.tolerance, result.gap = in_force
        self._symptoms += judged.symptoms
        for event in judged.units:
            if isinstance(event, UnitPeriod):
                self.units[event.unit].periods.append(event)
            elif isinstance(event, Interim):
                self.units[event.unit].interims.append(event)
            elif isinstance(event, EventFrame):
                self.units[event.unit].events.append(event)
            else:
                self.units[event.unit].changes.append(event)

    @cached_property
    def happenings(self) -> Happenings:
        """Once all is added: the events, the sensors' spells, and the answers from both."""
        events = [event for unit in self.units.values() for event in unit.events]
        lives = [Life(name, tag.info.first, tag.info.last, tag.gap) for name, tag in self.tags.items()]
        return happenings(events, find_spells(self._symptoms, lives, events, self._units_of))

    def rows(self, tag: str) -> Iterator[Labelled]:
        """The tag's readings in time order, a bounded number at once. Threads may read at once."""
        for batch in batches(self._stored[tag], lambda stored: stored[1]):
            yield Labelled.joined([self._load(*stored) for stored in batch])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _load(self, offset: int, count: int) -> Labelled:
        with self._reading:
            self._file.seek(offset)
            samples = np.frombuffer(self._file.read(count * SAMPLE.itemsize), SAMPLE)
            return Labelled(samples, np.frombuffer(self._file.read(count * VERDICT.itemsize), VERDICT))

    def _add_block(self, tag: TagResult, block: Block) -> None:
        finals = block.finals
        tag.tally.add(block)
        tag.periods += block.periods
        tag.changes += block.changes
        tag.bad += int(np.count_nonzero(np.isnan(finals["value"])))
        tag.frozen += int(np.count_nonzero(finals["reason"] == FROZEN))
        times = finals["time"]
        self.fractional = self.fractional or bool((times // SECOND * SECOND != times).any())
        if self._keep_rows:
            self._keep(tag.name, block.samples, finals)

    def _keep(self, tag: str, samples: Rows, finals: Rows) -> None:
        """Final labels lag by about a window, so the samples that have none yet wait for the next block."""
        if tag in self._pending:
            samples = join_rows((self._pending.pop(tag), samples))
        if len(samples) > len(finals):
            self._pending[tag] = samples[len(finals) :].view("u1").copy().view(SAMPLE)
        verdicts = np.empty(len(finals), VERDICT)
        verdicts["label"], verdicts["reason"] = finals["label"], finals["reason"]
        try:
            for cut in cuts(len(finals)):
                self._stored[tag].append((self._file.tell(), cut.stop - cut.start))
                self._file.write(samples[cut].view("u1").data)
                self._file.write(verdicts[cut].view("u1").data)
            self._file.flush()
        except OSError as error:
            raise UserError(
                f"can't keep the labels in the temporary folder ({error.strerror}): "
                f"set TMPDIR to a folder with room for {SAMPLE.itemsize + VERDICT.itemsize} bytes a reading"
            ) from error
