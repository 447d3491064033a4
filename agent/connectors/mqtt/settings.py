"""[mqtt]."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from steadywatch.agent.connectors.server import Server, WithLogin
from steadywatch.agent.fields import Duration, OneOrMore, Text
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.ports import Host, Parts, Trial
from steadywatch.detectors.durations import DAY, HOUR, SECOND


class MqttSettings(Server, WithLogin):
    """With no `subscribe`, the broker is for output only. With no `client_id`, one is made and kept with the state."""

    TABLE = "mqtt"
    LIVE_KEYS = frozenset({"subscribe"})
    PORTS: ClassVar[dict[str, int]] = {"mqtt": 1883, "mqtts": 8883}
    EXAMPLE = "mqtt://127.0.0.1:1883"

    prefix: str = "steadywatch"
    final_labels: bool = False
    client_id: Text | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    keepalive: Duration = 30 * SECOND
    session_expiry: Duration = 7 * DAY
    subscribe: Annotated[tuple[Subscription, ...], OneOrMore] = ()

    @property
    def reads(self) -> bool:
        return bool(self.subscribe)

    def carries(self, tag: str, origin: str) -> bool:
        from steadywatch.agent.payloads.decoder import topic_pattern

        return any(topic_pattern(rule.topic).fullmatch(origin) for rule in self.subscribe)

    def verify(self) -> None:
        self.tls_context()
        self.password()

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.mqtt.sink import MqttDrain
        from steadywatch.agent.connectors.mqtt.source import MqttSource

        client_id = self.client_id or host.store.client_id
        source = MqttSource(self, client_id, host) if self.subscribe else None
        return Parts(source, MqttDrain(self, client_id + "o", host, source))

    def check(self, trial: Trial) -> Iterator[str]:
        from steadywatch.agent.connectors.mqtt.check import check

        return check(self, trial)

    @field_validator("protocol", mode="before")
    @classmethod
    def _as_text(cls, protocol: Any) -> str:
        return str(protocol).removesuffix(".0")

    @field_validator("prefix")
    @classmethod
    def _publishable(cls, prefix: str) -> str:
        prefix = prefix.rstrip("/")
        if not 0 < len(prefix) <= 200 or set(prefix) & set("+#") or prefix[0] == "$" or not prefix.isprintable():
            raise ValueError('write the start of a topic, without + # or a leading $, such as "steadywatch"')
        return prefix

    @field_validator("keepalive")
    @classmethod
    def _possible_keepalive(cls, keepalive: int) -> int:
        if not SECOND <= keepalive <= 18 * HOUR:
            raise ValueError('write a duration from "1s" to "18h"')
        return keepalive

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        topics = [subscription.topic for subscription in self.subscribe]
        if repeated := [topic for topic in topics if topics.count(topic) > 1]:
            raise ValueError(f"subscribe lists {repeated[0]!r} twice: keep one, as a message has one mapping")
        if own := [topic for topic in topics if f"{topic}/".startswith(f"{self.prefix}/")]:
            raise ValueError(f"{own[0]!r} lies under the agent's own output, which it never reads: change the prefix")
        return self
