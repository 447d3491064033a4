"""Alerts as a title and a few lines, for a locked phone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from steadywatch.agent.words import printable
from steadywatch.detectors.alerts.kinds import KINDS
from steadywatch.detectors.alerts.standing import Alert, latest

MOST_LISTED = 20
_MARKUP = re.compile(r"@(?=(?:everyone|here|channel|all|room)\b)|<(?=[!@])|\](?=\()", re.IGNORECASE)


class Notification(NamedTuple):
    """`kind` is Apprise's, and chooses the colour or the icon."""

    title: str
    body: str
    kind: str = "info"


TEST = Notification("Steadywatch test message", "Alerts will arrive like this. Nothing is wrong at the plant.")


def _plain(text: str) -> str:
    """A tag's name can't begin a header or a line, nor be a link or call a whole chat where plain text can."""
    return _MARKUP.sub("\\g<0>\u2060", printable(text))


def _notification(title: str, lines: Sequence[str], link: str | None, standing: Sequence[Alert]) -> Notification:
    kind = "failure" if any(it.severity == "critical" for it in standing) else "warning" if standing else "success"
    return Notification(_plain(title), "\n".join(map(_plain, filter(None, [*lines, link]))), kind)


def single(alert: Alert, link: str | None) -> Notification:
    if alert.end is None:
        return _notification(alert.title, [alert.text, KINDS[alert.alert].advice], link, [alert])
    if not alert.mended:  # "Cleared" at a glance would say that all is well
        lines = [f"No more will be sent, so this alert is cleared: {alert.text}"]
        return _notification(alert.outcome.removesuffix("."), lines, link, [])._replace(kind="info")
    return _notification(f"Cleared: {alert.title}", [alert.outcome, f"The alert was: {alert.text}"], link, [])


def weekly(text: str, link: str | None, room: int) -> Notification:
    """The digest's first line is its title."""
    title, *lines = text.splitlines()
    body = "\n".join(map(_plain, lines)).strip() or title
    room -= len(link or "") + 3
    body = body if len(body) <= room else body[:room].rpartition("\n")[0] + "\n…"
    return Notification(_plain(title), f"{body}\n{link or ''}".strip())


def summary(news: Sequence[Alert], link: str | None, room: int) -> Notification:
    """What still stands comes first, and the gravest of that. It has `room` characters."""
    alerts = sorted(latest(news), key=lambda it: (it.end is not None, it.severity != "critical"))
    standing = [alert for alert in alerts if alert.end is None]
    lines: list[str] = []
    room -= len(link or "") + len("And 10,000 more.  ")
    for alert in alerts[:MOST_LISTED]:
        line = alert.text if alert.end is None else f"Cleared: {alert.text} {alert.outcome}"
        if (room := room - len(line) - 1) < 0 and lines:
            break
        lines.append(line)
    lines += [f"And {len(alerts) - len(lines):,} more."] * (len(lines) < len(alerts))
    counts = {"standing": len(standing), "cleared": len(alerts) - len(standing)}
    title = f"{len(alerts):,} alerts: " + ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return _notification(title if len(alerts) > 1 else single(alerts[0], link).title, lines, link, standing)
