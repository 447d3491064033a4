"""The alerts about the agent itself, from its health."""

from collections import deque
from collections.abc import Iterator, Mapping

from steadywatch.agent.health import Health
from steadywatch.detectors.alerts.kinds import AGENT
from steadywatch.detectors.alerts.standing import Alert, AlertKey, Standing
from steadywatch.detectors.durations import SECOND

# All in seconds.
WAITS = {
    "AgentStuck": 300,
    "AgentLagging": 600,
    "AgentDisconnected": 300,
    "AgentHasNoTags": 1800,
    "SettingsRefused": 600,
    "AgentRejectingReadings": 1800,
    "AgentLosingData": 0,
    "SinkBackingUp": 300,
}
LONGEST_LAG = 60
LONGEST_IN_OUTBOX = 600
LOSS_STANDS = 3600
REJECTED_OVER = 900
MOST_REJECTED = 0.05  # of the accepted readings
HARMLESS = ("duplicate", "retained", "unmapped")
_ACCEPTED = ""


class OwnAlerts:
    """`now` is in seconds on a clock that never steps back, and `time` is the wall clock's."""

    def __init__(self, standing: Standing) -> None:
        self._standing = standing
        self._since: dict[AlertKey, float] = {}
        self._counts: deque[tuple[float, Mapping[str, int]]] = deque()
        self._disk_errors = (0, 0)  # their count, and the time of the last

    def review(self, health: Health, tags: int, now: float, time: int) -> None:
        found = {(name, subject): why for name, subject, why in self._troubles(health, tags, now, time)}
        self._since = {key: self._since.get(key, now) for key in found}
        for key in [key for key in self._standing.alerts if key[0] in AGENT and key not in found]:
            self._standing.clear(key, time, "That was over at")
        for (name, subject), why in found.items():
            if (waited := now - self._since[name, subject]) >= WAITS[name]:
                since = self._standing.moment(time - round(waited * SECOND))
                text = f"{AGENT[name].title} ({subject})" if subject else AGENT[name].title
                self._standing.ring(Alert(name, subject, time, f"{text}, since {since}{why}.", detail=subject))

    def _troubles(self, health: Health, tags: int, now: float, time: int) -> Iterator[tuple[str, str, str]]:
        """One cause gives one alert."""
        connected = health.source_connected
        if health.problem:
            yield "AgentStuck", "", f": {health.problem}"
        elif health.lag_seconds > LONGEST_LAG:
            yield "AgentLagging", "", ""
        if not connected:
            yield "AgentDisconnected", "", ""
        elif not tags:
            yield "AgentHasNoTags", "", ""
        if health.reloads.problem:
            yield "SettingsRefused", "", ""
        yield from (("AgentRejectingReadings", reason, "") for reason in self._rejected(health, now))
        yield from (("AgentLosingData", cause, "") for cause in self._lost(health, time))
        for name, sink in health.sinks.items():
            if sink.oldest_waiting_seconds > LONGEST_IN_OUTBOX and (connected or name != "mqtt"):
                yield "SinkBackingUp", name, ""

    def _rejected(self, health: Health, now: float) -> Iterator[str]:
        counts = {**health.rejected, _ACCEPTED: health.readings}
        self._counts.append((now, counts))
        while self._counts[0][0] < now - REJECTED_OVER:
            self._counts.popleft()
        if health.uptime_seconds < REJECTED_OVER:  # too soon after a restart to say that one is over
            yield from (reason for name, reason in self._standing.alerts if name == "AgentRejectingReadings")
        grown = {reason: count - self._counts[0][1].get(reason, 0) for reason, count in counts.items()}
        for reason in sorted(health.rejected.keys() - HARMLESS):
            if grown[reason] > (0 if reason == "too_many_tags" else MOST_REJECTED * grown[_ACCEPTED]):
                yield reason

    def _lost(self, health: Health, time: int) -> Iterator[str]:
        if health.disk_errors > self._disk_errors[0]:
            self._disk_errors = health.disk_errors, time
        last = {cause: loss.last for cause, loss in health.losses.items()}
        last |= {"disk_errors": self._disk_errors[1] / SECOND} if health.disk_errors else {}
        return (cause for cause, when in last.items() if time / SECOND - when < LOSS_STANDS)
