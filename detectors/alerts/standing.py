"""The alerts that stand. Each is announced once when it starts, and once when it clears."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from steadywatch.detectors.alerts.kinds import KINDS, Severity

AlertKey = tuple[str, str]  # its name, and the unit, tag, reason, cause or sink that it is about
COLUMNS = ("alert", "severity", "unit_name", "tag", "start", "end", "text", "outcome")


class Alert(NamedTuple):
    """`start` is when it rang. `end` and `outcome` come when it clears.

    units: all that it bears on, where `unit` is only the first.
    late: it was decided from old readings, as in a backlog.
    mended: it has cleared because all is well, and not just because there is no more to tell.
    """

    alert: str
    subject: str
    start: int
    text: str
    unit: str = ""
    tag: str = ""
    detail: str = ""
    units: tuple[str, ...] = ()
    end: int | None = None
    outcome: str = ""
    late: bool = False
    mended: bool = True

    @property
    def key(self) -> AlertKey:
        return self.alert, self.subject

    @property
    def severity(self) -> Severity:
        return KINDS[self.alert].severity

    @property
    def title(self) -> str:
        named = self.subject if self.unit or self.tag else ""
        return f"{named} {KINDS[self.alert].title}".strip()

    def row(self, time: Callable[[int], Any] = int) -> dict[str, Any]:
        """That of `--alerts`."""
        times = time(self.start), None if self.end is None else time(self.end)
        cells = self.alert, self.severity, self.unit, self.tag, *times, self.text, self.outcome
        return dict(zip(COLUMNS, cells, strict=True))


def latest(news: Iterable[Alert]) -> list[Alert]:
    """One row an alert, by their starts, from the news of its start and its end."""
    return [it for _, it in sorted({(it.start, it.key): it for it in news}.items())]


def clock_time(time: int) -> str:
    """
    >>> clock_time(1_800_000_000_000_000)
    '15 Jan 08:00'
    """
    moment = datetime(1970, 1, 1) + timedelta(microseconds=time)
    return f"{moment.day} {moment:%b %H:%M}"


class Standing:
    """`news` collects what has started or cleared. `moment` writes a time for people."""

    def __init__(self, moment: Callable[[int], str] = clock_time) -> None:
        self.moment = moment
        self.alerts: dict[AlertKey, Alert] = {}
        self.news: list[Alert] = []

    def __contains__(self, key: AlertKey) -> bool:
        return key in self.alerts

    def ring(self, alert: Alert) -> None:
        if alert.key not in self.alerts:
            self.alerts[alert.key] = alert
            self.news.append(alert)

    def clear(self, key: AlertKey, time: int, outcome: str, *, mended: bool = True) -> None:
        """`outcome` is a sentence that ends where its time follows."""
        if alert := self.alerts.pop(key, None):
            outcome = f"{outcome} {self.moment(time)}."
            self.news.append(alert._replace(end=max(time, alert.start), outcome=outcome, mended=mended))

    def withdraw(self, names: Iterable[str], subject: str, time: int) -> None:
        for name in names:
            self.clear((name, subject), time, f"{subject} is no longer watched since", mended=False)
