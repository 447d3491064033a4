"""The alert about a sensor that keeps spiking."""

from collections.abc import Callable
from statistics import median_low
from typing import NamedTuple

from steadywatch.detectors.alerts.standing import Alert, Standing
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import Outlier, Sample
from steadywatch.detectors.logbook.watch import RECENT, SPIKES, crosses_north
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.upsets.levels import AT_REST
from steadywatch.detectors.upsets.tracker import Upsets

NAME = "SensorSpiking"
QUIET = 3 * HOUR  # after the count has fallen


class Spike(NamedTuple):
    time: int
    interval: int  # between the readings around it


def _counted_for(spikes: tuple[Spike, ...]) -> int:
    """The time that `RECENT` readings take."""
    return RECENT * median_low(spike.interval for spike in spikes)


def recent(spikes: tuple[Spike, ...], time: int) -> tuple[Spike, ...]:
    since = time - _counted_for(spikes) if spikes else time
    return tuple(spike for spike in spikes if spike.time > since)


class SpikeAlerts:
    """`until` says when each standing alert clears. `changed` collects the tags with something to save."""

    def __init__(self, upsets: Upsets, standing: Standing, options: Callable[[str], TagOptions]) -> None:
        self._upsets, self._standing, self._options = upsets, standing, options
        self.spikes: dict[str, tuple[Spike, ...]] = {}
        self.until: dict[str, int] = {}
        self.changed: set[str] = set()
        self._suspects: dict[str, Spike] = {}

    def suspect(self, sample: Sample, before: Sample) -> None:
        """The first reading of what may be a spike."""
        self._suspects[sample.tag] = Spike(sample.time, sample.time - before.time)

    def confirm(self, outlier: Outlier) -> None:
        """The readings of one spike are confirmed together, so only the first finds a suspect."""
        tag = outlier.tag
        spike, last = self._suspects.pop(tag, None), self._upsets.last(tag)
        if not (spike and last) or self._upsets.excuses(tag) or self._is_no_fault(outlier, last):
            return
        spikes = self.spikes[tag] = recent((*self.spikes.get(tag, ()), spike), spike.time)
        self.changed.add(tag)
        if len(spikes) >= SPIKES:
            self.until[tag] = spikes[-SPIKES].time + _counted_for(spikes) + QUIET
            units = self._upsets.units_of(tag)
            text = f"{tag} has spiked {len(spikes)} times since {self._standing.moment(spikes[0].time)}."
            self._standing.ring(Alert(NAME, tag, last.time, text, units[0] if units else "", tag, units=units))

    def _is_no_fault(self, outlier: Outlier, last: Sample) -> bool:
        """A signal that flickers at rest, or a bearing that crosses north."""
        turned = crosses_north(self._options(outlier.tag), outlier.value - last.level)
        return turned or abs(last.level) < AT_REST * abs(outlier.value) or self._upsets.rests(outlier.tag)

    def advance(self, tag: str, time: int) -> None:
        if (until := self.until.get(tag, time)) < time:
            self.forget(tag)
            self._standing.clear((NAME, tag), until, f"{tag} has stopped spiking by")

    def forget(self, tag: str) -> None:
        for each in (self.spikes, self.until, self._suspects):
            each.pop(tag, None)
        self.changed.add(tag)
