"""Results to MQTT, on a connection of their own so that their confirmations never queue behind a backlog of input."""

import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from steadywatch.agent.connectors.mqtt.connection import Connection, connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.hang_ups import HangUps
from steadywatch.agent.connectors.mqtt.leftovers import find_leftovers
from steadywatch.agent.connectors.mqtt.link import Link
from steadywatch.agent.connectors.mqtt.presence import OFFLINE, Presence
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.topics import Topics, split_record
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Drain, Host, News, Source, Status
from steadywatch.agent.state.outbox import RECORDS_A_ROW, Outbox
from steadywatch.agent.times import iso, wall_clock
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import StateChange, UnitChange

TURN_SECONDS = 0.05
PATIENCE_SECONDS = 0.002  # for a broker that is near; a far one's answers wake the agent's loop
LEFT_FOR_NUDGES = 500  # records, which the broker takes while the next readings are judged
FAREWELL_SECONDS = 1.0
STATES_A_TURN = 1_000
REPEATS_A_SECOND = 500  # beyond this, many tags' states live longer
_STATUS = (-1, b"", b"")  # in place of a record's number, its topic and the record
_PACKET_OVERHEAD = 16


class MqttDrain(Drain):
    """Only the present is retained. A backlog goes out unretained, then every current state, and then `online`.

    Retained messages expire, and the states are said again in time. MQTT 3.1.1 can only have them say when they do.
    """

    def __init__(self, broker: MqttSettings, client_id: str, host: Host, source: Source | None) -> None:
        self.outbox = outbox = Outbox(host.store, broker.TABLE)
        self._states, self._source = host.states, source
        self._topics = Topics(broker.prefix, broker.final_labels, host.overdue)
        self._presence = Presence(self._topics.status, broker.keepalive, host.store.losses)
        self._link = Link("MQTT output", self._dial)
        self._hang_ups = HangUps()
        self._broker, self._client_id = broker, client_id
        self._new_state = not host.states()
        self._leftovers: list[StateChange | UnitChange] = []
        self._next = outbox.done  # the number of the first record in `_ahead`
        self._ahead: deque[bytes] = deque()
        self._in_flight: dict[int, tuple[int, bytes, bytes]] = {}  # by message id, in the order sent
        self._behind = True
        self._mark, self._mark_due = 0, 0.0  # unless the outbox is sent up to here by then, we are behind again
        self._lifetime = self._presence.lifetime
        self._turns: deque[tuple[float, set[str]]] = deque()  # when to repeat the states of which names
        self._heard = False  # whether the source has been connected since the output was
        self._lost_at_last_states = outbox.lost
        self._largest: float = math.inf
        self._refusal = ""

    def status(self) -> Status:
        link, problem = self._link, self._link.problem or self._presence.problem or self._refusal
        busy = link.connection is not None and not self._in_flight and self._next < self.outbox.end
        return Status(link.connected, busy, [link.connection] if link.connection and self._in_flight else (), problem)

    def add(self, news: Sequence[News]) -> None:
        self.outbox.add(self._topics.encode(news))

    def pump(self, *, until_confirmed: bool = False) -> None:
        if self._link.connection is None and (new := self._link.arrived()):
            self._greet(new)
        if (connection := self._link.connection) is None:
            return
        deadline = time.monotonic() + TURN_SECONDS
        left = LEFT_FOR_NUDGES if not self._behind and self._source and self._source.status().busy else 0
        try:
            while True:
                if not self._behind and connection.room > 0:
                    self._keep_current(connection)
                self._send(connection)
                if self._behind and self._next >= self.outbox.end:
                    self._behind = False
                    self._publish_states()
                    continue
                more = self._next + left < self.outbox.end or (until_confirmed and bool(self._in_flight))
                connection.exchange(PATIENCE_SECONDS if more and self._in_flight else 0)
                if not (self._take_receipts(connection) and more) or time.monotonic() > deadline:
                    break
        except BrokerError as error:
            self._hung_up(connection, error)
        if connection.buffered and self._presence.listen(connection) and not self._behind:
            self._publish_states()

    def nudge(self) -> None:
        if self._next < self.outbox.end and (connection := self._link.connection):
            try:
                connection.exchange()
                self._take_receipts(connection)
                self._send(connection)
                connection.write()
            except BrokerError as error:
                self._hung_up(connection, error)

    def _dial(self) -> Connection:
        will = (self._topics.status, OFFLINE.decode())
        connection = connect(self._broker, self._client_id, will=will)
        try:
            connection.subscribe(self._topics.status, qos=0)
        except BrokerError:  # its access list may let us write only
            connection.close()
            connection = connect(self._broker, self._client_id, will=will)
        if self._new_state:
            self._new_state, self._leftovers = False, find_leftovers(self._broker)
        return connection

    def _greet(self, connection: Connection) -> None:
        self._next, self._behind, self._heard = self.outbox.done, True, False
        self._ahead.clear()
        self._presence.reconnected()
        self._largest = getattr(connection.limits, "MaximumPacketSize", math.inf)
        for lack in connection.lacks:
            log.warning("MQTT output: %s", lack)
        # An old `online` may still stand. And a broker that takes this doesn't hang up on everything.
        if self._hang_ups.strikes or (self._next < self.outbox.end and connection.version != "5"):
            self._publish_status(connection, online=False)

    def _keep_current(self, connection: Connection) -> None:
        overdue, states_sent = time.monotonic() >= self._mark_due, self._next >= self._mark
        if (overdue and not states_sent) or self.outbox.lost > self._lost_at_last_states:
            self._behind = True
            self._publish_status(connection, online=False)
            return
        if states_sent and self._presence.due:
            # `online` also promises that a reading published now is heard.
            self._heard = self._heard or not self._source or bool(self._source.status().connected)
            if self._heard:
                self._publish_status(connection, online=True)
        if overdue:
            self._publish_states(in_turns=True)
        elif self._turns and time.monotonic() >= self._turns[0][0]:
            names = self._turns.popleft()[1]
            self.add([state for state in self._states() if state[0] in names])

    def _publish_status(self, connection: Connection, online: bool) -> None:
        self._in_flight[self._presence.publish(connection, online)] = _STATUS

    def _publish_states(self, *, in_turns: bool = False) -> None:
        """`in_turns` spreads a large plant's over a quarter of their lifetime, as labels wait behind them."""
        states, now = self._states(), time.monotonic()
        at_once = STATES_A_TURN if in_turns else len(states)
        self._turns = deque(
            (now + self._lifetime / 4 * first / len(states), {it[0] for it in states[first : first + STATES_A_TURN]})
            for first in range(at_once, len(states), STATES_A_TURN)
        )
        known = {(type(state), state[0]) for state in states} if self._leftovers else set()
        self.add([*(each for each in self._leftovers if (type(each), each[0]) not in known), *states[:at_once]])
        self.outbox.add(list(self._topics.lasting.values()))
        self._leftovers, self._lost_at_last_states = [], self.outbox.lost
        self._lifetime = max(self._presence.lifetime, 2 * len(states) // REPEATS_A_SECOND)
        self._mark, self._mark_due = self.outbox.end, time.monotonic() + self._lifetime / 2

    def _send(self, connection: Connection) -> None:
        if self._next < self.outbox.done:
            self._next = self.outbox.done
            self._ahead.clear()
        hang_ups, in_flight, room = self._hang_ups, self._in_flight, connection.room
        # After a hang-up, records go singly until one is confirmed: that finds one which the broker can't bear.
        while room > 0 and self._next < self.outbox.end and not (hang_ups.strikes and in_flight):
            if not self._ahead:
                self._ahead.extend(self.outbox.read(self._next, RECORDS_A_ROW))
                if not self._ahead:
                    return
            topic, payload, retain = split_record(record := self._ahead.popleft())
            too_large = len(record) + _PACKET_OVERHEAD > self._largest
            if too_large or (hang_ups.shunned and hang_ups.shuns(topic)):
                if in_flight:  # the outbox is emptied in order
                    self._ahead.appendleft(record)
                    return
                cause = f"its limit is {self._largest} bytes a message" if too_large else _hung_up_on(topic)
                self._settle([record], cause, skipped=1)
            else:
                retain = retain and not (self._behind and payload)
                lifetime = self._lifetime if retain and payload else 0
                if lifetime and connection.version != "5":
                    payload = b'%b,"expires":"%b"}' % (payload[:-1], iso(int(time.time() + lifetime) * SECOND).encode())
                message_id = connection.publish(topic, payload, retain, lifetime)
                in_flight[message_id] = (self._next, topic, record)
                self._next += 1
                room -= 1

    def _take_receipts(self, connection: Connection) -> bool:
        if not (receipts := connection.take_receipts()):
            return False
        refused, cause = [], ""
        for message_id, refusal in receipts:
            if (sent := self._in_flight.pop(message_id, _STATUS)) is _STATUS:
                if refusal:
                    self._presence.refused(refusal)
                continue
            self._hang_ups.confirmed(sent[1])
            if refusal:
                refused.append(sent[2])
                cause = f"{refusal}: check the broker's access list"
        self._settle(refused, cause)
        return True

    def _settle(self, refused: list[bytes], cause: str, skipped: int = 0) -> None:
        """All before the first unconfirmed record leave the outbox."""
        self._next += skipped
        if cause or not self._hang_ups.shunned:
            self._refusal = cause
        unconfirmed = (sent[0] for sent in self._in_flight.values() if sent is not _STATUS)
        self.outbox.confirm(next(unconfirmed, self._next), refused, cause)

    def _hung_up(self, connection: Connection, error: BrokerError) -> None:
        self._take_receipts(connection)
        first = next(iter(self._in_flight.values()), _STATUS)
        self._in_flight.clear()
        if first is _STATUS:
            self._link.lose(error)
            return
        self._next, topic, record = first
        self._link.lose(error, f"while it was sent {topic.decode()!r}")
        if self._hang_ups.blames(topic):
            self._settle([record], _hung_up_on(topic), skipped=1)

    def close(self) -> None:
        if connection := self._link.connection:
            connection.patience = FAREWELL_SECONDS
            with suppress(BrokerError):
                if connection.version != "5":  # nothing would expire
                    for topic, payload in self._topics.withdrawals(self._states(), wall_clock()):
                        connection.send(topic.decode(), payload, retain=True)
                connection.send(self._topics.status, OFFLINE, retain=True)
                connection.flush()
                connection.close()
            connection.abandon()  # unless it has said goodbye, the will says it
        self._link.close()


def _hung_up_on(topic: bytes) -> str:
    return f"the broker hangs up on the topic {topic.decode()!r}: check its limits on topics and its access list"
