"""[[notify]] and [heartbeat]. Their addresses are secrets."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from steadywatch.agent.connectors.server import WithSecrets, split_url
from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Duration, Location, OneOrMore, Text
from steadywatch.agent.ports import Host, Parts, Trial
from steadywatch.detectors.alerts.kinds import Severity
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import DAY, MINUTE, SECOND


def _is_web_address(url: str) -> bool:
    return bool((parts := split_url(url)) and parts.scheme in ("http", "https"))


class _SecretAddress(WithSecrets):
    url_file: Location | None = None
    url_env: Text | None = None

    @property
    def name(self) -> str:
        """Of its outbox, which so follows the receiver when the tables are reordered."""
        return f"{self.TABLE}:{self.url_file.name if self.url_file else self.url_env}"

    def url(self) -> str:
        return (self._secret("url") or "").strip()

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url_file) == bool(self.url_env):
            raise ValueError('give url_env or url_file, as in url_env = "ALERT_URL": the address is a secret')
        return self


class NotifySettings(_SecretAddress):
    TABLE = "notify"

    severity: Severity = "critical"
    units: Annotated[tuple[Text, ...], OneOrMore, Field(min_length=1)] | None = None
    link: Text | None = None
    digest: Literal["weekly"] | None = None

    @field_validator("link")
    @classmethod
    def _opens_in_a_browser(cls, link: str) -> str:
        if not _is_web_address(link):
            raise ValueError('write the status page\'s address, such as "http://192.168.1.20:8642"')
        return link

    def wants(self, alert: Alert) -> bool:
        grave = self.severity in ("warning", alert.severity)
        return grave and (self.units is None or not set(self.units).isdisjoint(alert.units))

    def verify(self) -> None:
        from steadywatch.agent.connectors.notify.sink import service

        service(self)

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.notify.drain import NotifyDrain

        return Parts(drain=NotifyDrain(self, host))

    def check(self, trial: Trial) -> Iterator[str]:
        from steadywatch.agent.connectors.notify.messages import TEST
        from steadywatch.agent.connectors.notify.sink import send, service

        receiver = service(self)
        name = receiver.service_name
        if trial.may_notify:
            send(receiver, TEST)
        yield f"sent a test message by {name}" if trial.may_notify else f"{name}; `check --notify` sends a test message"


class HeartbeatSettings(_SecretAddress):
    TABLE = "heartbeat"

    every: Annotated[Duration, Field(ge=SECOND, le=DAY)] = MINUTE

    def verify(self) -> None:
        if not _is_web_address(self.url()):
            raise UserError("heartbeat: the url must begin with https:// or http://, and name a host")

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.notify.heartbeat import Heartbeat

        return Parts(drain=Heartbeat(self, host))

    def check(self, trial: Trial) -> Iterator[str]:
        from steadywatch.agent.connectors.notify.heartbeat import Pulse

        self.verify()
        if trial.may_notify:
            Pulse(self).probe()
        yield "sent one" if trial.may_notify else "`check --notify` sends one"
