"""Readings from a persistent MQTT session, acknowledged only once they are committed."""

import json
import math
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations

from steadywatch.agent.connectors.mqtt.backlog import BacklogWatch
from steadywatch.agent.connectors.mqtt.connection import Connection, connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.link import Link
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.wire import Message
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.logs import log
from steadywatch.agent.payloads.decoder import Decoder, topic_pattern
from steadywatch.agent.payloads.found import Found
from steadywatch.agent.payloads.reordering import Reorderer
from steadywatch.agent.ports import Host, Source, Status
from steadywatch.agent.times import wall_clock

TURN_SECONDS = 0.1
FIRST_SECONDS = 1.0  # in which a backlog begins to come
FEW = 10  # messages at once: a backlog comes in larger helpings
REMINDER_SECONDS = 600.0
_BIRTHS = "decoder/birth/"
_QOS_0_CURE = "set the subscription's rebirth = true and, with Mosquitto, queue_qos0_messages true"
_CONTESTED = (
    "the broker keeps throwing the agent off, as it does when two clients have one id and each gets part of the "
    "readings: give each its own mqtt.client_id, and don't copy the state folder's client-id"
)


def overlap(one: str, other: str) -> bool:
    """Whether some topic matches both filters."""
    for mine, theirs in zip([*one.split("/"), None], [*other.split("/"), None], strict=False):
        if "#" in (mine, theirs):
            return True
        if mine != theirs and (None in (mine, theirs) or "+" not in (mine, theirs)):
            return False
    return True


class MqttSource(Source):
    def __init__(self, broker: MqttSettings, client_id: str, host: Host) -> None:
        self._client_id, self._host = client_id, host
        self._decoder = Decoder((), broker.prefix, host.limits, host.latest)
        self.follow(broker)
        self._asked = broker  # the settings whose subscriptions the broker was last asked for
        self._subscribed: list[str] = json.loads(host.store.notes("mqtt/").get("filters", b"[]"))
        self._link = Link("MQTT input", self._dial)
        self._in_hand: list[Message] = []  # received, and not yet read
        self._reorderer = Reorderer[tuple[Message, int]](host.limits.tags)  # each with its arrival
        self._received: list[int] = []  # ids, from that of the first message that is held
        self._owed: list[int] = []
        self._most_owed = 0
        self._dropped_once = False
        self._forgotten = False  # whether the broker had lost the session when it was last dialled
        self._backlog: BacklogWatch | None = None
        self._queued, self._greeted_at = False, 0.0  # whether what comes has waited at the broker
        self._contested_at = -math.inf

    def follow(self, settings: MqttSettings) -> None:
        """The next `read` changes the subscriptions on the open connection, so that the others miss nothing."""
        if self._decoder.follow(settings.subscribe, self._host.limits):
            self._host.restore(_BIRTHS, self._decoder.restore)
        self._filters = [subscription.topic for subscription in settings.subscribe]
        # Where filters overlap, a broker may send a copy for each. Their identifiers tell the copies apart.
        overlapping = any(overlap(*pair) for pair in combinations(self._filters, 2))
        self._identifiers = {each: zlib.crc32(each.encode()) % 2**27 + 1 for each in self._filters if overlapping}
        self._broker = settings

    def status(self) -> Status:
        connection, owed = self._link.connection, len(self._owed)
        busy = bool(self._in_hand or (connection and (connection.buffered or connection.flooded)))
        # The broker seems to wait for acknowledgements if it has never sent more than this many without them.
        stalled = not busy and 0 < owed == self._most_owed
        problem = _CONTESTED if self._link.contested else ""
        wake_on = [connection] if connection else ()
        return Status(self._link.connected, busy, wake_on, problem, owed, stalled, self._queued)

    def _dial(self) -> Connection:
        largest = self._host.limits.payload_size
        resume = partial(connect, self._broker, self._client_id, persistent=True, largest=largest)
        connection = resume()
        forgotten = bool(self._subscribed) and not connection.session_present
        if forgotten and connection.version != "5":
            # ActiveMQ never says that it has a session. One that does must own to the session that was just made.
            connection.close()
            connection = resume()
            forgotten = connection.session_present
        self._forgotten |= forgotten
        try:
            self._subscribe(connection)
        except BaseException:
            connection.abandon()
            raise
        return connection

    def _subscribe(self, connection: Connection) -> None:
        broker = self._asked = self._broker
        if dropped := [each for each in self._subscribed if all(each != rule.topic for rule in broker.subscribe)]:
            self._unsubscribe(connection, dropped)
        for rule in broker.subscribe:
            if connection.subscribe(rule.topic, rule.qos, self._identifiers.get(rule.topic)) < rule.qos:
                log.warning("the broker grants only QoS 0 for %s: readings in an outage are lost", rule.topic)

    def _unsubscribe(self, connection: Connection, filters: list[str]) -> None:
        """RabbitMQ 3 ends only what this connection has asked for. Asking may now be refused, so it is tried once."""
        if connection.version != "5" and not self._dropped_once:
            self._dropped_once = True
            for each in filters:
                connection.subscribe(each)
        connection.unsubscribe(filters)

    def _greet(self, connection: Connection) -> Iterator[Decoded]:
        yield from (self._decode(connection, *held) for held in self._reorderer.overdue(math.inf))
        if shortfall := connection.session_shortfall:
            log.warning("MQTT input: %s", shortfall)
        if self._forgotten:
            cure = "turn on its persistence, and check mqtt.session_expiry"
            what = f"the broker has lost this agent's session, and any readings that it kept for it: {cure}"
            self._host.store.losses.report("broker_session", what)
        if self._forgotten or (self._subscribed and not connection.session_present):
            yield Decoded(missed=True)
        self._decoder.interrupt()
        self._backlog = BacklogWatch(self._host, wall_clock())
        self._queued, self._greeted_at = connection.session_present, time.monotonic()
        self._most_owed, self._forgotten = 0, False
        self._keep_filters()

    def _keep_filters(self) -> None:
        self._subscribed = [rule.topic for rule in self._asked.subscribe]
        self._host.notes["mqtt/filters"] = json.dumps(self._subscribed).encode()

    def read(self) -> Iterator[Decoded]:
        if not self._in_hand:
            if not self._link.connection and (new := self._link.arrived()):
                yield from self._greet(new)
            try:
                if self._link.connection:
                    self._take_in(self._link.connection)
            except BrokerError as error:
                self._lose(error)
        connection, deadline, count = self._link.connection, time.monotonic() + TURN_SECONDS, 0
        for count, message in enumerate(self._in_hand, 1):  # noqa: B007 - counts those that were read
            if not (self._identifiers and self._is_copy(message.topic, message.sent_for)):
                arrival = message, wall_clock()
                if not message.retain and (place := self._decoder.number(message.topic, message.payload)):
                    for due in self._reorderer.put(arrival, place, time.monotonic()):
                        yield self._decode(connection, *due)
                else:
                    yield self._decode(connection, *arrival)
            if message.qos and connection:
                self._received.append(message.mid)
            if time.monotonic() > deadline:
                break
        del self._in_hand[:count]
        if not self._in_hand:  # else what is missing may be among them
            yield from (self._decode(connection, *held) for held in self._reorderer.overdue(time.monotonic()))
        self._owe()
        self._host.notes |= {_BIRTHS + sender: saved for sender, saved in self._decoder.save().items()}

    def _owe(self) -> None:
        """Acknowledgements go in the order of arrival, and none for a message that is still held."""
        held = {message.mid for message, _ in self._reorderer.held if message.qos}
        count = next((index for index, mid in enumerate(self._received) if mid in held), None) if held else None
        self._owed += self._received[:count]
        del self._received[:count]

    def _take_in(self, connection: Connection) -> None:
        if self._asked is not self._broker:
            self._subscribe(connection)
            self._keep_filters()
        self._in_hand = connection.poll()
        if self._queued and len(self._in_hand) < FEW and time.monotonic() - self._greeted_at > FIRST_SECONDS:
            self._queued = self.status().stalled and len(self._owed) >= FEW

    def _decode(self, connection: Connection | None, message: Message, now: int) -> Decoded:
        decoded = self._decoder.decode(message.topic, message.payload, message.retain, now)
        decoded.resent = "retained" if message.retain else "duplicate" if message.dup else None
        decoded.queued = self._queued
        if self._backlog and not message.retain:
            self._backlog.see(decoded.readings, self._queued, now)
            self._backlog = None if self._backlog.done else self._backlog
        if type(decoded) is Found:
            if decoded.lost:
                what = f"messages before one on {message.topic[:200]!r} never came: {_QOS_0_CURE}"
                self._host.store.losses.report("sparkplug_sequence", what, decoded.lost)
            for remark in decoded.remarks:
                log.warning("%r: %s", message.topic[:200], remark)
            if connection:
                for request in decoded.requests:
                    connection.request(*request)
        return decoded

    def _is_copy(self, topic: str, sent_for: Sequence[int]) -> bool:
        """The copy that counts is the one for the first filter that matches."""
        if not sent_for or not set(sent_for) <= set(self._identifiers.values()):
            return False
        first = next((each for each in self._filters if topic_pattern(each).fullmatch(topic)), None)
        return first is not None and self._identifiers[first] not in sent_for

    def _lose(self, cause: BrokerError | str) -> None:
        """Message ids mean nothing on the next connection. What is in hand is still read: it may not come again."""
        if self._link.connection:
            self._in_hand += self._link.connection.salvage()
        self._link.lose(cause)
        self._owed, self._received = [], []
        if self._link.contested and time.monotonic() - self._contested_at > REMINDER_SECONDS:
            self._contested_at = time.monotonic()
            self._host.store.losses.report("shared_client_id", _CONTESTED)

    def pause(self) -> None:
        self._lose("the agent hung up until it can write to its disk")

    def acknowledge(self) -> None:
        self._most_owed = max(self._most_owed, len(self._owed))
        if self._link.connection:
            self._link.connection.acknowledge(*self._owed)
        self._owed = []

    def close(self) -> None:
        if self._link.connection:
            # Closing on unread input resets the connection, which could discard the last acknowledgements.
            deadline = time.monotonic() + 0.1
            with suppress(BrokerError):
                while (left := deadline - time.monotonic()) > 0:
                    self._link.connection.poll(left)
        self._link.close()
