"""What a replay adds up for one tag as its blocks pass: its labels' shares, and the settings typical of it."""

import math
from typing import NamedTuple

import numpy as np

from steadywatch.agent.files.history import TagInfo
from steadywatch.detectors.blocks import SAMPLE, Block, Rows, join_rows
from steadywatch.detectors.events import COUNT, CYCLE, LABELS, STEADY, TRANSIENT
from steadywatch.detectors.explain import hint, round_cycle
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.readout import sample_of

READINGS_SAMPLED = 500
STOPPED_BELOW = 0.05  # of the tag's high level
HABIT = 0.25  # a tag that cycles or counts for this share of its time does so by design


class Stretch(NamedTuple):
    start: int
    end: int
    label: int


class Typical(NamedTuple):
    window: int = 0
    tolerance: float = math.nan


class Tally:
    """`counts` has the final labels, as in LABELS; `stretches` has them over time, for a tag that is sent on change."""

    def __init__(self, info: TagInfo, options: TagOptions) -> None:
        self.stretches: list[Stretch] = []
        self._options = options
        self.counts = np.zeros(len(LABELS), np.int64)
        self._stride, self._seen = 1 + info.count // READINGS_SAMPLED, 0
        self._sampled = np.zeros(0, SAMPLE)  # of those that could be judged

    def add(self, block: Block) -> None:
        some = block.samples[-self._seen % self._stride :: self._stride]
        self._seen += len(block.samples)
        self._sampled = join_rows([self._sampled, some[(some["live"] == STEADY) | (some["live"] == TRANSIENT)]])
        self.counts += np.bincount(block.finals["label"], minlength=len(LABELS))
        if self._options.longest_silence and len(block.settled):
            self._follow(block.settled, self._options.longest_silence)

    def _follow(self, rows: Rows, longest: int) -> None:
        """A row's label holds until the next row, unless a gap lies between."""
        times, labels = rows["time"], rows["label"]
        turns = np.flatnonzero((labels[1:] != labels[:-1]) | (np.diff(times) > longest)) + 1
        for first, last in zip([0, *turns], [*(turns - 1), -1], strict=True):
            start, end, label = int(times[first]), int(times[last]), int(labels[first])
            if self.stretches and start - self.stretches[-1].end <= longest:
                before = self.stretches.pop()
                if before.label == label:
                    start = before.start
                else:
                    self.stretches.append(before._replace(end=start))
            self.stretches.append(Stretch(start, end, label))

    @property
    def shares(self) -> list[int]:
        """Each label's part, as in LABELS: in readings or, for a tag that is sent on change, in time."""
        spent = [sum(it.end - it.start for it in self.stretches if it.label == label) for label in range(len(LABELS))]
        return spent if any(spent) else self.counts.tolist()

    @property
    def typical(self) -> Typical:
        """The median window and tolerance while the tag ran. After a shutdown, both are learned from nothing."""
        rows = self._running()
        if not len(rows):
            return Typical()
        window, tolerance = (np.sort(rows[name])[(len(rows) - 1) // 2] for name in Typical._fields)
        return Typical(int(window), float(tolerance))

    @property
    def hint(self) -> str:
        """What the tag does that its settings don't declare, and the line to add."""
        rows = self._sampled
        for movement in (COUNT, CYCLE):
            showing = rows[rows["movement"] == movement]
            if len(showing) > HABIT * len(rows):
                sample = sample_of("", showing[np.argsort(showing["cycle"])[len(showing) // 2]].item())
                habit = "only counts up" if movement == COUNT else f"cycles every {round_cycle(sample.cycle)}"
                return (line := hint(sample, self._options)) and f"{habit}; {line}"
        return ""

    def _running(self) -> Rows:
        size = np.nan_to_num(np.abs(self._sampled["level"]))
        return (
            self._sampled[size >= STOPPED_BELOW * np.quantile(size, 0.98, method="lower")]
            if len(size)
            else self._sampled
        )
