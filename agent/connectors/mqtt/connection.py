"""One connection to an MQTT broker, driven by its caller's thread.

A `Connection` is never reopened. What is queued in memory and the acknowledgements still owed end with it, so the
caller decides what is sent again. No code of the caller's runs inside a paho callback.
"""

import select
import socket
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, Self

from paho.mqtt.client import Client, ConnectFlags, error_string
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from steadywatch.agent.connectors.mqtt.handshake import (
    BrokerError,
    Hello,
    VersionRefusedError,
    WillRefusedError,
    refusal,
    say_hello,
    session_seconds,
)
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.wire import DISCONNECT, PING, Message
from steadywatch.detectors.durations import SECOND, format_duration

ANSWER_SECONDS = 10.0
MOST_IN_FLIGHT = 1_000
IN_FLIGHT_311 = 100
# A near broker confirms one message at a time, and a round for each would cost more than judging its reading.
FEW_IN_FLIGHT, GATHER_SECONDS = 10, 0.0001
_MESSAGE_IDS = range(1_000, 65_536)  # paho numbers the subscriptions from 1


def connect(
    broker: MqttSettings,
    client_id: str = "",
    *,
    persistent: bool = False,
    will: tuple[str, str] | None = None,
    largest: int = 4_000_000,
) -> "Connection":
    """Connect with MQTT 5, or 3.1.1 where the broker has no more.

    `will` is a topic and a retained text. A payload of over `largest` bytes arrives cut short, but still too large.
    """

    def attempt(five: bool) -> Connection:
        for qos, retain in ((1, True), (0, True)):
            with suppress(WillRefusedError):
                return Connection(broker, Hello(client_id, five, persistent, will and (*will, qos, retain)), largest)
        return Connection(broker, Hello(client_id, five, persistent, will and (*will, 0, False)), largest)

    if broker.protocol == "auto":
        # Twice, since a broker that is restarting hangs up just as an old one does.
        for _ in range(2):
            with suppress(VersionRefusedError):
                return attempt(five=True)
    return attempt(five=broker.protocol == "5")


class Connection:
    """Made by `connect`. Every method raises `BrokerError` once the connection is lost.

    `subscribe`, then `poll` for messages and `acknowledge` them; or `send` messages, and `close`.
    """

    def __init__(self, broker: MqttSettings, hello: Hello, largest: int) -> None:
        self.address = broker.url
        self.version = "5" if hello.five else "3.1.1"
        self.session_present = False
        self.patience = ANSWER_SECONDS
        self.limits: Properties | None = None  # what an MQTT 5 broker said of itself
        self.retains = self.confirms = True  # whether it has retained messages, and QoS 1
        self._most_in_flight = self._in_flight = 0
        self._ids = cycle(_MESSAGE_IDS)
        self._unwritten: list[int] = []  # with no QoS 1, a message counts as confirmed once it is written
        self._keepalive, self._pinged_at = broker.keepalive / SECOND, time.monotonic()
        self._verdict: ReasonCode | None = None
        self._granted: dict[int, list[ReasonCode]] = {}
        self._asked: dict[int, str] = {}
        self._farewell = ""
        self._session_asked = session_seconds(broker) if hello.persistent else 0
        self._client = client = say_hello(broker, hello, largest)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_subscribe = lambda _client, _data, mid, codes, _properties: self._granted.update({mid: codes})
        try:
            self._await_verdict(broker)
        except BaseException:
            self.abandon()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _await_verdict(self, broker: MqttSettings) -> None:
        try:
            self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._wait_until(lambda: self._verdict is not None)
        except BrokerError as error:
            if self._verdict is None:
                cure = "check whether the port is for mqtt:// or mqtts://, and whether it needs a client certificate"
                raise VersionRefusedError(f"{error} before it accepted us: {cure}") from None
        if self._verdict is not None and self._verdict.is_failure:
            raise refusal(broker, self.version, self._verdict)

    def _connected(self, _c: Client, _d: None, flags: ConnectFlags, code: ReasonCode, told: Properties | None) -> None:
        self._verdict, self.session_present, self.limits = code, flags.session_present, told
        most = getattr(told, "ReceiveMaximum", MOST_IN_FLIGHT) if self.version == "5" else IN_FLIGHT_311
        self._most_in_flight = min(most, MOST_IN_FLIGHT)
        self._keepalive = getattr(told, "ServerKeepAlive", 0) or self._keepalive
        self.retains, self.confirms = (getattr(told, limit, 1) > 0 for limit in ("RetainAvailable", "MaximumQoS"))

    def _disconnected(self, _c: Client, _d: None, _f: object, code: ReasonCode, _p: Properties | None) -> None:
        if code.is_failure and code != "Unspecified error":
            self._farewell = str(code)

    def _socket(self) -> Any:
        if (open_socket := self._client.socket()) is None:
            raise self._lost("closed")
        return open_socket

    def _lost(self, cause: object) -> BrokerError:
        return BrokerError(f"the connection to {self.address} ended ({self._farewell or str(cause).rstrip('.')})")

    def _call(self, step: Callable[[], Any]) -> None:
        try:
            code = step()
        except OSError as error:
            raise self._lost(error.strerror or error) from None
        except Exception as error:  # paho raises many kinds for bytes that are no MQTT
            raise self._lost(repr(error)) from error
        if code:
            raise self._lost(error_string(code))

    def _wait_until(self, done: Callable[[], object]) -> None:
        began = time.monotonic()
        while not done():
            # The answer may stand behind one huge message.
            since = max(began, self._client.heard_at) if self._client.within_packet else began
            if time.monotonic() > since + self.patience:
                raise self._lost(f"no answer in {self.patience:g} s")
            self.exchange(0.1)

    def fileno(self) -> int:
        """For `select`; -1 once the connection has ended."""
        return open_socket.fileno() if (open_socket := self._client.socket()) else -1

    @property
    def buffered(self) -> bool:
        """Whether messages are waiting that `select` wouldn't show."""
        return bool(self._client.messages)

    @property
    def flooded(self) -> bool:
        """Whether the last read suggests that more has arrived."""
        return self._client.flooded

    @property
    def lacks(self) -> list[str]:
        """What the broker has said that it can't do, and what that costs."""
        costs = {
            "has no retained messages, so a new subscriber learns a state only when it is next said": self.retains,
            "has no QoS 1, so readings and results that are on their way in an outage are lost": self.confirms,
        }
        return [f"{self.address} {cost}" for cost, has in costs.items() if not has]

    @property
    def session_shortfall(self) -> str:
        """A sentence, if the broker has said that it keeps the session for less time than was asked."""
        granted = getattr(self.limits, "SessionExpiryInterval", self._session_asked)
        if granted >= self._session_asked:
            return ""
        kept, asked = (format_duration(seconds * SECOND) for seconds in (granted, self._session_asked))
        return (
            f"{self.address} keeps an absent agent's session for {kept}, not the {asked} of mqtt.session_expiry, "
            "so the readings of a longer outage are lost: raise the broker's limit"
        )

    @property
    def room(self) -> int:
        """How many more messages may be published before receipts are taken."""
        return self._most_in_flight - self._in_flight

    def write(self) -> None:
        """What a closed connection still holds is read first, and then `exchange` says so."""
        with suppress(OSError):
            self._client.write_buffer()

    def exchange(self, timeout: float = 0.0) -> None:
        """Write what is queued, wait up to `timeout` seconds for input, and read some."""
        client = self._client
        self.write()
        if timeout:
            if self._in_flight - len(client.receipts) >= FEW_IN_FLIGHT:
                time.sleep(GATHER_SECONDS)
            select.select([self._socket()], [self._socket()] if client.output else [], [], timeout)
        self._call(client.read_some)
        if self._unwritten and not client.output:
            client.receipts += [(message_id, "") for message_id in self._unwritten]
            self._unwritten = []
        self._keep_alive()
        if sys.platform == "linux":
            # Mosquitto by default holds small packets back until the last one is acknowledged, for up to 40 ms.
            self._socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _keep_alive(self) -> None:
        """Any input will do for an answer: the broker's own may stand behind a long backlog."""
        if self._verdict is not None and time.monotonic() - self._pinged_at > 0.75 * self._keepalive:
            if self._client.heard_at < min(self._pinged_at, time.monotonic() - 2 * self._keepalive):
                raise self._lost("no answer to a ping")
            self._pinged_at = time.monotonic()
            self._client.output += PING
            self._call(self._client.write_buffer)

    def poll(self, timeout: float = 0.0) -> list[Message]:
        """The messages that have arrived, or none after `timeout` seconds."""
        self.exchange(0 if self.buffered else timeout)
        self._check_grants()
        return self.salvage()

    def salvage(self) -> list[Message]:
        """The messages that were read so far, also if the connection has ended since."""
        messages, self._client.messages = self._client.messages, []
        return messages

    def acknowledge(self, *message_ids: int) -> None:
        """Let the broker forget QoS 1 messages. Until then, a persistent session gets them again."""
        self._client.queue_acknowledgements(message_ids)
        self.write()

    def subscribe(self, topic_filter: str, qos: int = 1, identifier: int | None = None) -> int:
        """Returns the QoS that was granted. An MQTT 5 broker marks the filter's messages with `identifier`."""
        if self.version == "5":
            properties = Properties(PacketTypes.SUBSCRIBE)  # type: ignore[no-untyped-call]
            if identifier and getattr(self.limits, "SubscriptionIdentifierAvailable", True):
                properties.SubscriptionIdentifier = identifier
            options = SubscribeOptions(qos, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
            _, mid = self._client.subscribe(topic_filter, options=options, properties=properties)
        else:
            _, mid = self._client.subscribe(topic_filter, qos)
        self._asked[mid or 0] = topic_filter
        # The answer may stand behind a backlog of any length. `poll` then checks it.
        self._wait_until(lambda: mid in self._granted or (self.session_present and self._client.messages))
        granted = self._granted[mid][0].value if mid in self._granted else qos
        self._check_grants()
        return granted

    def _check_grants(self) -> None:
        while self._granted:
            mid, codes = self._granted.popitem()
            topic_filter = self._asked.pop(mid, "")
            if codes[0].is_failure:
                cure = "let this user read it in the broker's access list"
                raise BrokerError(f"{self.address} refused the subscription to {topic_filter!r} ({codes[0]}): {cure}")

    def unsubscribe(self, topic_filters: Sequence[str]) -> None:
        self._client.unsubscribe(list(topic_filters))

    def publish(self, topic: bytes, payload: bytes, retain: bool = False, lifetime: int = 0) -> int:
        """Publish with the next `exchange`, while there is `room`. Returns the id of its receipt.

        It is at QoS 1 and retained as far as the broker can. With MQTT 5, it expires after `lifetime` seconds.
        """
        message_id = next(self._ids)
        self._in_flight += 1
        self._client.queue_message(topic, payload, message_id * self.confirms, retain and self.retains, lifetime)
        if not self.confirms:
            self._unwritten.append(message_id)
        return message_id

    def take_receipts(self) -> list[tuple[int, str]]:
        """The id of each message that the broker has answered for, with its refusal or nothing."""
        receipts, self._client.receipts = self._client.receipts, []
        self._in_flight -= len(receipts)
        return receipts

    def request(self, topic: str, payload: bytes) -> None:
        """Publish at QoS 0."""
        self._client.queue_message(topic.encode(), payload, 0, False, 0)

    def send(self, topic: str, payload: str | bytes, *, retain: bool = False) -> None:
        """Publish at QoS 1, waiting for room first. `flush` waits for the last confirmations."""
        self._await_receipts(self._most_in_flight - 1)
        self.publish(topic.encode(), payload.encode() if isinstance(payload, str) else payload, retain)
        self._call(self._client.write_buffer)

    def flush(self) -> None:
        """Wait until the broker has confirmed everything."""
        self._await_receipts(0)

    def _await_receipts(self, left: int) -> None:
        self._wait_until(lambda: self._in_flight - len(self._client.receipts) <= left)
        if refusals := [code for _, code in self.take_receipts() if code]:
            raise BrokerError(f"{self.address} refused a message ({refusals[0]}): check the broker's access list")

    def close(self) -> None:
        """Say goodbye, so that the broker drops the will. Never raises."""
        self._client.output += DISCONNECT  # paho's own would close the socket on the buffer
        self.write()
        self.abandon()

    def abandon(self) -> None:
        """Hang up; the broker publishes the will."""
        if open_socket := self._client.socket():
            open_socket.close()
