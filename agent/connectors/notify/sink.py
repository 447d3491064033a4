"""Sends one message through Apprise."""

import json
import logging
from collections.abc import Sequence
from typing import Any

from apprise import Apprise, NotifyBase, NotifyFormat
from pydantic import TypeAdapter

from steadywatch.agent.connectors.notify.messages import Notification, single, summary, weekly
from steadywatch.agent.connectors.notify.settings import NotifySettings
from steadywatch.agent.digest import digest
from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Accepted, Host, News, Outcome, Retry, Sink
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import DAY

LONGEST_BODY = 3_000
LONGEST_PAUSE_SECONDS = 120.0  # a provider may block an address that keeps failing
ANSWER_SECONDS = 30.0  # one that takes a message, and says so too late, would get it again and again
DIGEST = b"digest "  # a record that asks for that of the week up to the time which follows
_BACKSLASHED = {ord(char): f"\\{char}" for char in "\\*_~`[]<>#|"}
_ENTITIES = {ord(char): f"&#{ord(char)};" for char in "*~`[]<>#|$&"}
# These draw Markdown in what Apprise sends them as plain text. Each has the escapes of its title and of its body.
ESCAPES: dict[str, tuple[dict[int, str], dict[int, str]]] = {
    **dict.fromkeys(("Mattermost", "Discord", "Guilded", "Nextcloud Talk"), (_BACKSLASHED, _BACKSLASHED)),
    **dict.fromkeys(("Stoat", "Ryver", "Fluxer", "HumHub"), (_BACKSLASHED, _BACKSLASHED)),  # Stoat was Revolt
    "ServerChan": ({}, _BACKSLASHED),
    "Zulip": ({}, _ENTITIES),  # it would show a backslash, and draw the Markdown all the same
}
# Where it sends these Markdown, Apprise escapes the body, but not the title.
MARKDOWN_TITLES = ("Power Automate / Workflows (for MSTeams)", "Discord", "Guilded", "Fluxer", "DingTalk")
_ALERT = TypeAdapter(Alert)

# Their lines quote the address. So do those of the library beneath, when it fails to parse an answer.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False


def service(settings: NotifySettings) -> NotifyBase:
    found: Any = Apprise.instantiate(settings.url())
    if not (found and found.enabled):
        cure = "write one such as ntfys://ntfy.sh/TOPIC or mailtos://USER:PASSWORD@example.com"
        raise UserError(f"{settings.name} holds no Apprise URL that can be used here: {cure}")
    return found  # type: ignore[no-any-return]


def _escapes(receiver: NotifyBase) -> tuple[dict[int, str], dict[int, str]]:
    name, sent_as = str(receiver.service_name), receiver.resolve_format(NotifyFormat.TEXT)
    if sent_as == NotifyFormat.MARKDOWN and name in MARKDOWN_TITLES:
        return _BACKSLASHED, {}
    return ESCAPES[name] if sent_as == NotifyFormat.TEXT and name in ESCAPES else ({}, {})


def send(receiver: NotifyBase, message: Notification) -> None:
    """Apprise escapes the text for a service that takes HTML or Markdown."""
    receiver.socket_read_timeout = max(receiver.socket_read_timeout, ANSWER_SECONDS)
    title, body = map(str.translate, message[:2], _escapes(receiver))
    if not Apprise(receiver).notify(body, title, message.kind, body_format=NotifyFormat.TEXT):
        cure = "check its address and login, and this machine's network"
        raise UserError(f"{receiver.service_name} didn't take the message: {cure}")


def alert_of(record: bytes) -> Alert:
    return _ALERT.validate_json(record)


class NotifySink(Sink):
    """Several records in one write are one summary."""

    def __init__(self, settings: NotifySettings, host: Host) -> None:
        self._settings, self._host, self._pause = settings, host, 0.0

    def encode(self, news: Sequence[News]) -> list[bytes]:
        return [json.dumps(it._asdict()).encode() for it in news if type(it) is Alert and self._settings.wants(it)]

    def write(self, records: Sequence[bytes]) -> Outcome:
        try:
            receiver = service(self._settings)
            room = receiver.body_maxlen // (2 if _escapes(receiver)[1] else 1)
            send(receiver, self._message(records, min(room, LONGEST_BODY)))
        except UserError as error:
            self._pause = min(1.5 * self._pause + 0.5, LONGEST_PAUSE_SECONDS)
            return Retry(str(error), self._pause)
        self._pause = 0.0
        return Accepted()

    def _message(self, records: Sequence[bytes], room: int) -> Notification:
        link, host = self._settings.link, self._host
        if not records[0].startswith(DIGEST):
            alerts = list(map(alert_of, records))
            return single(alerts[0], link) if len(alerts) == 1 else summary(alerts, link, room)
        until, units = int(records[0].removeprefix(DIGEST)), self._settings.units or ()
        try:
            return weekly(digest(host.store.folder, 7 * DAY, zone=host.zone, units=units, now=until), link, room)
        except UserError as error:  # it must not hold up the alerts behind it
            return weekly(f"Steadywatch has no digest this week\n{error}", link, room)

    def probe(self) -> None:
        """Only a message can try a receiver."""

    def close(self) -> None:
        """Each message has a connection of its own."""
