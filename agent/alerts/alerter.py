"""Gives the alerts their clocks, and says which are news."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from zoneinfo import ZoneInfo

from steadywatch.agent.alerts.notes import ALERT_NOTES, SENSOR_NOTES, UNIT_NOTES, AlertNotes
from steadywatch.agent.alerts.own import OwnAlerts
from steadywatch.agent.clock import zone_offset
from steadywatch.agent.health import STARTING, Health
from steadywatch.agent.logs import log
from steadywatch.agent.ports import LATE, Gone
from steadywatch.agent.state.store import Store
from steadywatch.agent.times import UNSET, wall_clock
from steadywatch.detectors.alerts.plant import PlantAlerts
from steadywatch.detectors.alerts.standing import Alert, Standing, clock_time
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import Event, Sample
from steadywatch.detectors.plan import Plan

GRACE_SECONDS = 2.0  # for the other readings of a scan
CLEARED_SECONDS = 660.0  # for so long a cleared alert is still scraped, as 0


class Alerter:
    """The pipeline's thread drives it. Others may read `standing`, `cleared` and `plant`, from copies."""

    def __init__(self, health: Callable[[], Health], plan: Plan, clock: Callable[[], float] = time.monotonic) -> None:
        self._health, self._plan, self._clock, self._zone = health, plan, clock, ""
        self.standing = Standing(self._moment)
        self.plant = PlantAlerts(self.standing, lambda tag: self._plan.options(tag))
        self.plant.follow(plan.units)
        self.cleared: dict[Alert, float] = {}
        self.plays_back: Callable[[str], bool] = lambda _tag: True  # else a time from the future counts as now
        self._own, self._notes = OwnAlerts(self.standing), AlertNotes(self.plant)
        self.save = self._notes.save
        self._looked_at, self._deaf_for, self._is_deaf = clock(), 0.0, True

    def now(self) -> float:
        """It stands still while a source is cut off: what the plant did meanwhile may yet arrive."""
        return self._clock() - self._deaf_for

    def restore(self, store: Store) -> None:
        store.restore_notes(UNIT_NOTES, partial(self._notes.restore_units, now=self.now()))
        store.restore_notes(SENSOR_NOTES, self._notes.restore_sensor)
        store.restore_notes(ALERT_NOTES, self._notes.restore_alert)
        self.plant.sensors.deaf = wall_clock() - round(store.downtime * SECOND), wall_clock()

    def follow(self, plan: Plan, zone: str | None) -> None:
        """Take new settings."""
        self._plan, self._zone = plan, zone or ""
        self.plant.follow(plan.units, wall_clock())

    def hear(self, events: Sequence[Event | Gone]) -> list[Alert]:
        ahead = wall_clock() + MINUTE
        if ahead > UNSET and any(isinstance(it, Sample) and it.time > ahead for it in events):
            events = [self._not_ahead(it, ahead) if isinstance(it, Sample) else it for it in events]
        self.plant.upsets.present = ahead
        with _errors_logged():
            self.plant.hear(events, self.now())
        for gone in (it for it in events if type(it) is Gone and it.kind == "tag"):
            self.plant.forget(gone.name, wall_clock())
        return self._news()

    def _not_ahead(self, sample: Sample, ahead: int) -> Sample:
        is_ahead = sample.time > ahead and not self.plays_back(sample.tag)
        return sample._replace(time=ahead - MINUTE) if is_ahead else sample

    def pass_time(self, tags: int) -> list[Alert]:
        health, before, self._looked_at, sensors = self._health(), self._looked_at, self._clock(), self.plant.sensors
        was_deaf, self._is_deaf = self._is_deaf, not health.source_connected
        if self._is_deaf:
            self._deaf_for += self._looked_at - before
            sensors.deaf = sensors.deaf[0] if was_deaf else wall_clock(), wall_clock()
        with _errors_logged():
            self.plant.pass_time(self.now() - GRACE_SECONDS)
        if health.problem != STARTING:
            self._own.review(health, tags, self._looked_at, wall_clock())
        self.cleared = {it: at for it, at in self.cleared.items() if self._looked_at - at < CLEARED_SECONDS}
        return self._news()

    def _news(self) -> list[Alert]:
        news, self.standing.news = self.standing.news, []
        self._notes.changed.update(alert.key for alert in news)
        self.cleared.update({alert: self._clock() for alert in news if alert.end is not None})
        return [alert._replace(late=self._is_late(alert)) for alert in news]

    def _is_late(self, alert: Alert) -> bool:
        members = (tag for unit in alert.units for tag in self.plant.upsets.members.get(unit, ()))
        return (alert.end or alert.start) < wall_clock() - LATE and not self.plays_back(alert.tag or next(members, ""))

    def _moment(self, when: int) -> str:
        if not self._zone:
            return f"{clock_time(when)} UTC"
        return clock_time(when + zone_offset(ZoneInfo(self._zone), when))


@contextmanager
def _errors_logged() -> Iterator[None]:
    """An agent that ended here would get the same readings again at every start."""
    try:
        yield
    except Exception:
        log.exception("the alerts failed")
