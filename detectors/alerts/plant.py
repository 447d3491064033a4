"""All alerts about the plant, from what the engine says."""

import math
from collections.abc import Callable, Iterable, Mapping

from steadywatch.detectors.alerts import sensors, spikes, units
from steadywatch.detectors.alerts.standing import Standing
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Interim, Outlier, Sample, StateChange, UnitChange, UnitPeriod
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import UnitOptions
from steadywatch.detectors.upsets.tracker import Upsets

REVIEW_EVERY = 30 * SECOND


class PlantAlerts:
    """`now` is in seconds, on any clock that never steps back. By it, a tag's time runs on when its readings stop."""

    def __init__(self, standing: Standing, options: Callable[[str], TagOptions]) -> None:
        self.standing, self.upsets = standing, Upsets({})
        self.units = units.UnitAlerts(self.upsets, standing, options)
        self.sensors = sensors.SensorAlerts(self.upsets, standing)
        self.spikes = spikes.SpikeAlerts(self.upsets, standing, options)
        self._failed_at: dict[str, float] = {}
        self._review_at = -math.inf

    def follow(self, plan: Mapping[str, UnitOptions], time: int = 0) -> None:
        """Take new settings."""
        for alert in list(self.standing.alerts.values()):
            unit = plan.get(alert.unit)
            if alert.alert in units.NAMES and not (unit and (unit.balances or alert.alert != units.UNBALANCED)):
                self.standing.withdraw([alert.alert], alert.unit, time)
        self.upsets.follow(plan)

    def hear(self, events: Iterable[object], now: float) -> None:
        """In the order of the readings."""
        for event in events:
            if isinstance(event, Sample):
                self._sample(event, now)
            elif type(event) is StateChange:
                if event.tag not in self.sensors.open and event.reason in sensors.NAMES:
                    self._failed_at[event.tag] = now
                self.sensors.turn(event)
            elif type(event) is UnitChange:
                self._turn(event, now)
            elif type(event) is Outlier:
                self.spikes.confirm(event)
            elif isinstance(event, UnitPeriod | Interim):
                period = event.period if isinstance(event, Interim) else event
                if period.closure:
                    self.units.balance(period)

    def _sample(self, sample: Sample, now: float) -> None:
        tag, time, due, upsets = sample.tag, sample.time, self.units.due, self.upsets
        for unit in upsets.units_of(tag):
            if unit in due and due[unit] < time:
                self.units.advance(unit, time)
        if tag in self.spikes.until:
            self.spikes.advance(tag, time)
        if sample.live == "outlier" and (before := upsets.last(tag)) and before.live != "outlier":
            self.spikes.suspect(sample, before)
        for unit in upsets.hear(sample, now):
            due[unit] = min(due.get(unit, time), time)
        if self.sensors.has_outages:
            self.sensors.hear(tag, time)
            self.keep_up(time, now)

    def keep_up(self, time: int, now: float, *, at_once: bool = False) -> None:
        """Old readings outrun `pass_time`. A review looks at every outage, so they get one only now and then."""
        if self.sensors.has_outages and (at_once or time >= self._review_at):
            self._review_sensors(now)
            self._review_at = time + REVIEW_EVERY

    def _turn(self, change: UnitChange, now: float) -> None:
        change = self.upsets.dated(change, now)
        unit, before = change.unit, self.upsets.courses.get(change.unit)
        self.units.advance(unit, change.time)
        self.upsets.turn(change, now)
        if self.upsets.courses[unit] is not before:
            self.units.due[unit] = change.time
        if before and before.state == "off" != change.state:
            self.sensors.run_again(self.upsets.members.get(unit, ()), change.time)

    def pass_time(self, now: float) -> None:
        """Decide what has fallen due without a reading."""
        for unit in list(self.units.due):
            self.units.advance(unit, self.upsets.unit_time(unit, now))
        for tag in list(self.spikes.until):
            if (time := self.upsets.tag_time(tag, now)) is not None:
                self.spikes.advance(tag, time)
        self._review_sensors(now)
        self._review_at = -math.inf

    def _review_sensors(self, now: float) -> None:
        def clock(outage: sensors.SensorOutage) -> int:
            known = outage.since + round((now - self._failed_at.get(outage.tag, now)) * SECOND)
            return max(known, self.upsets.tag_time(outage.tag, now) or known)

        self.sensors.review(clock)

    def forget(self, tag: str, time: int) -> None:
        """The tag was retired."""
        self.standing.withdraw([*sensors.NAMES.values(), spikes.NAME], tag, time)
        self.sensors.open.pop(tag, None)
        self._failed_at.pop(tag, None)
        self.spikes.forget(tag)
        self.upsets.forget(tag)
