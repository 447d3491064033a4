"""Where each tag has been steady, and so whether it is at rest now."""

import math

from steadywatch.detectors.durations import DAY, HOUR
from steadywatch.detectors.events import Sample

AT_REST = 0.05  # of the highest steady level


class Levels:
    """`left` is the level from which each tag last moved. `changed` collects the tags with something to save."""

    def __init__(self) -> None:
        self.left: dict[str, float] = {}
        self.highest: dict[str, float] = {}
        self.zero_at: dict[str, int] = {}
        self.changed: set[str] = set()

    def leave(self, last: Sample) -> None:
        """Its last steady sample."""
        self.left[last.tag] = last.level
        self.highest[last.tag] = max(self.highest.get(last.tag, 0.0), abs(last.level))
        self.changed.add(last.tag)

    def touch_zero(self, sample: Sample) -> None:
        if sample.time // HOUR != self.zero_at.get(sample.tag, -1) // HOUR:  # more often isn't worth saving
            self.changed.add(sample.tag)
        self.zero_at[sample.tag] = sample.time

    def rests(self, sample: Sample, *others: float) -> bool:
        """It flickers about zero, as the meters of an idle plant do. A fault code may have been its highest level, so
        a low reading alone is not enough."""
        near = AT_REST * self.highest.get(sample.tag, 0.0)
        was_zero = sample.time - self.zero_at.get(sample.tag, -math.inf) < DAY
        return was_zero and all(abs(value) < near for value in (sample.judged, *others))

    def forget(self, tag: str) -> None:
        for each in (self.left, self.highest, self.zero_at):
            each.pop(tag, None)
        self.changed.add(tag)
