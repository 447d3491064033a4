"""Sends one message through Apprise."""

import json
import logging
import re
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
# These draw Markdown in what Apprise sends them as plain text.
DRAW_MARKDOWN = ("Mattermost", "Discord", "Guilded", "Nextcloud Talk")
_MARKDOWN = re.compile(r"[\\*_~`\[\]<>#|]")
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


def _draws_markdown(receiver: NotifyBase) -> bool:
    return receiver.service_name in DRAW_MARKDOWN and receiver.resolve_format(NotifyFormat.TEXT) == NotifyFormat.TEXT


def send(receiver: NotifyBase, message: Notification) -> None:
    """Apprise escapes the text for a service that takes HTML or Markdown."""
    receiver.socket_read_timeout = max(receiver.socket_read_timeout, ANSWER_SECONDS)
    title, body = (_MARKDOWN.sub(r"\\\g<0>", it) if _draws_markdown(receiver) else it for it in message[:2])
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
            room = receiver.body_maxlen // (2 if _draws_markdown(receiver) else 1)  # for the escapes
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
