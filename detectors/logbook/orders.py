"""When the plant asked for a stop or a change of load, by the tags in `planned_when`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.blocks import SAMPLE, Rows
from steadywatch.detectors.logbook.rows import turning
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Condition
from steadywatch.detectors.units.spans import Flags, Span, differs, fields
from steadywatch.detectors.units.state import RESPONSE

_READING = fields(SAMPLE, "time", "value", "window")


@dataclass(slots=True)
class Orders:
    """Of one tag. A request stands until the next reading, but no longer than a reading holds."""

    value: float = math.nan
    standing: list[Span] = field(default_factory=list)
    changes: list[Span] = field(default_factory=list)

    def hear(self, samples: Rows, conditions: Sequence[Condition], options: TagOptions) -> None:
        def turns(rows: Rows) -> Flags:
            asks = (differs(rows["value"] if each.changes else each.holds(rows["value"])) for each in conditions)
            return np.asarray(np.any([*asks, np.diff(rows["time"]) > RESPONSE], axis=0))

        for skipped, row in turning(samples, turns):
            time, value, window = _READING(row)
            # Rows that were left out went on as the one before them.
            goes_on = bool(self.standing) and (skipped > 0 or time <= self.standing[-1][1])
            if any(each.holds(value) for each in conditions if not each.changes):
                since = self.standing.pop()[0] if goes_on else time
                self.standing.append([since, time + (options.longest_silence or max(window, RESPONSE))])
            elif goes_on:
                self.standing[-1][1] = min(self.standing[-1][1], time - 1)
            if abs(value - self.value) > 0 and any(each.changes for each in conditions):
                recent = bool(self.changes) and time - self.changes[-1][1] <= RESPONSE
                self.changes.append([self.changes.pop()[0] if recent else time, time])
            self.value = self.value if math.isnan(value) else value

    def stands(self, time: int) -> bool:
        return any(first <= time <= last for first, last in self.standing)

    def came(self, start: int, end: int) -> bool:
        return any(first <= end and start <= last for first, last in (*self.standing, *self.changes))

    def forget(self, before: int) -> None:
        """The last stays, as it may go on."""
        for spans in (self.standing, self.changes):
            spans[:-1] = [span for span in spans[:-1] if span[1] >= before]
