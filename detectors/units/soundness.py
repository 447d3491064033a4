"""Whether a tag's mean stands for the whole of a unit period."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.events import StateChange, Unsound
from steadywatch.detectors.units.backlog import Terms
from steadywatch.detectors.units.spans import FOREVER

MOST_LOST = 0.05  # of a period
USUAL_PAUSE = 5  # sample periods: a spike that is left out makes four
_FAULTS = {"frozen": "was frozen", "bad_value": "gave bad values", "flat": "lay at exactly zero, off or dead,"}


@dataclass(slots=True)
class FaultLog:
    """Each entry is a fault's name, when it was noticed, its end, and how long it had lasted unnoticed."""

    entries: list[tuple[str, int, int, int]] = field(default_factory=list)

    def follow(self, change: StateChange, sample_period: int) -> None:
        fault = "flat" if change.flat else change.reason
        if self.entries and self.entries[-1][2] == FOREVER:
            before, since, _, unnoticed = self.entries[-1]
            if before == fault:
                return
            self.entries[-1] = (before, since, change.since - 1, unnoticed)
        if fault in _FAULTS:
            unnoticed = 0 if fault == "bad_value" else change.window - sample_period
            self.entries.append((fault, change.since, FOREVER, unnoticed))

    def unnoticed(self, end: int) -> Counter[str]:
        """How long each fault had lasted by `end`, of those that were noticed only after it."""
        late = (entry for entry in self.entries if entry[1] - entry[3] < end < entry[1])
        return Counter({fault: end - since + unnoticed for fault, since, _, unnoticed in late})

    def drop(self, after: int, until: int) -> None:
        self.entries = [entry for entry in self.entries if entry[1] <= after or entry[2] > until]


@dataclass(slots=True)
class Coverage:
    """Of the open period: the tag's rows, the `longest` pause between two, and the time that each fault has `lost`."""

    first: int = 0
    last: int = 0
    rows: int = 0
    longest: int = 0
    lost: dict[str, int] = field(default_factory=dict)
    last_merged: int = 1

    def add(self, terms: Terms, faults: FaultLog, start: int, end: int) -> None:
        """Take the rows and the faults from `start` to `end`."""
        for fault, since, until, unnoticed in faults.entries:
            if (length := min(until, end) + 1 - max(since, start)) > 0:
                self.lost[fault] = self.lost.get(fault, 0) + length + unnoticed * (since >= start)
        if len(times := terms.times):
            if not self.rows:
                self.first = self.last = int(times[0])
            pauses = np.diff(times, prepend=self.last) // np.append(self.last_merged, terms.merged[:-1])
            self.longest, self.rows = max(self.longest, int(pauses.max())), self.rows + int(terms.merged.sum())
            self.last, self.last_merged = int(times[-1]), int(terms.merged[-1])

    def flaws(self, tag: str, start: int, end: int, silence: int, unnoticed: Counter[str]) -> list[Unsound]:
        """One, or none. With too few rows to tell the tag's rate, it may pause for `silence`."""
        allowed = MOST_LOST * (end - start)
        usual = USUAL_PAUSE * (self.last - self.first - self.longest) / (self.rows - 2) if self.rows > 2 else silence
        silent = self.rows > 0 and max(self.first - start, self.longest, end - self.last) > max(allowed, usual)
        if (lost := Counter(self.lost) + unnoticed).total() > allowed:
            reason = f"{tag} {_FAULTS[max(lost, key=lost.__getitem__)]} in this period"
            return [Unsound(tag, reason, not silent and lost.total() - lost["flat"] <= allowed)]
        return [Unsound(tag, f"{tag} was silent for part of this period")] if silent else []
