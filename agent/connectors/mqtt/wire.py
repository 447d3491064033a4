"""paho's client, with messages and their confirmations framed here. paho keeps the handshake, TLS and subscriptions.

paho holds a whole message in memory, three times over and whatever its size, and the objects that it makes for each
cost more than judging the reading does.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

_TLS_RECORD = 16_384
CHUNK = 2 * _TLS_RECORD  # so that OpenSSL keeps no input back
PING, DISCONNECT = b"\xc0\x00", b"\xe0\x00"
_PUBLISH, _PUBACK = 0x30, 0x40
_RETAIN, _QOS_1, _DUP = 1, 2, 8
_FAILURE = 0x80
_LONGEST_HEAD = 200_000  # a message's topic and properties
_MOST_SKIPPED = 128 * CHUNK  # in one turn


class Message(NamedTuple):
    """Of a payload beyond the limit, only enough is kept to show that."""

    topic: str
    payload: bytes
    qos: int
    retain: bool
    dup: bool
    mid: int
    properties: bytes

    @property
    def sent_for(self) -> Sequence[int]:
        """The identifiers of the subscriptions that it was sent for."""
        return _identifiers(self.properties) if self.properties else ()


@lru_cache(maxsize=256)
def _identifiers(packed: bytes) -> Sequence[int]:
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    with suppress(Exception):  # the rest is the sender's, and none of our business
        properties.unpack(packed)  # type: ignore[no-untyped-call]
    return getattr(properties, "SubscriptionIdentifier", ())


@lru_cache(maxsize=256)
def _expiry(seconds: int) -> bytes:
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    if seconds:
        properties.MessageExpiryInterval = seconds
    return bytes(properties.pack())  # type: ignore[no-untyped-call]


_length = lru_cache(maxsize=4096)(VariableByteIntegers.encode)


def _read_length(data: bytes, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends. Raises IndexError if it isn't all there."""
    if data[start] < 0x80:
        return data[start], start + 1
    length = 0
    for place in range(4):
        length |= (data[start + place] & 0x7F) << 7 * place
        if data[start + place] < 0x80:
            return length, start + place + 1
    raise ValueError("a length of over four bytes")


class Wire(Client):
    """Nothing is sent before `write_buffer`. The caller empties `messages` and `receipts`."""

    def prepare(self, largest_payload: int) -> None:
        self.messages: list[Message] = []
        self.receipts: list[tuple[int, str]] = []  # a message's id, and any refusal
        self.output = bytearray()
        self.heard_at = time.monotonic()
        self.flooded = False
        self._five = self.protocol == MQTTv5
        self._most_kept = largest_payload + _LONGEST_HEAD
        self._chunks: list[bytes] = []  # of a packet that isn't whole yet
        self._missing = 0  # how much more of it is to be kept
        self._skipping = 0  # and how much after that is not
        self._for_paho = b""

    @property
    def within_packet(self) -> bool:
        return bool(self._missing or self._skipping)

    def queue_message(self, topic: bytes, payload: bytes, mid: int, retain: bool, lifetime: int) -> None:
        """An id of 0 is QoS 0. An MQTT 5 broker drops it after `lifetime` seconds, unless that is 0."""
        body = b"%b%b%b%b%b" % (
            len(topic).to_bytes(2),
            topic,
            mid.to_bytes(2) if mid else b"",
            _expiry(lifetime) if self._five else b"",
            payload,
        )
        self.output += b"%c%b%b" % (_PUBLISH | (_QOS_1 if mid else 0) | retain, _length(len(body)), body)

    def queue_acknowledgements(self, mids: Sequence[int]) -> None:
        self.output += b"".join(b"%c\x02%b" % (_PUBACK, mid.to_bytes(2)) for mid in mids)

    def write_buffer(self) -> None:
        """As much as the socket takes now. Raises OSError."""
        with suppress(BlockingIOError):
            while self.output:
                del self.output[: super()._sock_send(bytes(self.output[:CHUNK]))]

    def read_some(self) -> MQTTErrorCode:
        """Read what has come, until a packet is whole. Raises OSError."""
        skipped = 0
        while skipped < _MOST_SKIPPED:
            try:
                chunk = super()._sock_recv(CHUNK)
            except BlockingIOError:
                self.flooded = False
                break
            if not chunk:
                return MQTTErrorCode.MQTT_ERR_CONN_LOST
            self.heard_at, self.flooded = time.monotonic(), len(chunk) >= _TLS_RECORD
            kept = min(self._missing, len(chunk))
            dropped = min(self._skipping, len(chunk) - kept)
            if dropped < len(chunk):
                self._chunks.append(chunk[:kept] + chunk[kept + dropped :] if dropped else chunk)
            self._missing -= kept
            self._skipping -= dropped
            skipped += dropped
            if not self.within_packet:
                return self._take_packets(b"".join(self._chunks))
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _take_packets(self, data: bytes) -> MQTTErrorCode:
        start, code = 0, MQTTErrorCode.MQTT_ERR_SUCCESS
        while start < len(data) and not code:
            try:
                length, body = _read_length(data, start + 1)
            except IndexError:
                break
            if length > self._most_kept:
                # Its length is rewritten to what will be kept, so that it is then read like any other.
                head = data[start : start + 1] + _length(self._most_kept)
                self._skipping = length - self._most_kept
                data, start = head + data[body:], 0
                continue
            if (end := body + length) > len(data):
                self._missing = end - len(data)
                break
            if (kind := data[start] & 0xF0) == _PUBLISH:
                self.messages.append(self._message(data, data[start], body, end))
            elif kind == _PUBACK:
                failed = length > 2 and data[body + 2] >= _FAILURE
                refusal = str(ReasonCode(PacketTypes.PUBACK, identifier=data[body + 2])) if failed else ""
                self.receipts.append((data[body] << 8 | data[body + 1], refusal))
            else:
                self._for_paho = data[start:end]
                code = self.loop_read()
            start = end
        self._chunks = [data[start:]]
        return code

    def _message(self, data: bytes, flags: int, start: int, end: int) -> Message:
        place = start + 2 + (data[start] << 8 | data[start + 1])
        try:
            topic = data[start + 2 : place].decode()
        except UnicodeDecodeError:
            topic = "\0"  # no broker should pass it on; as a tag, it is rejected
        mid, properties = 0, b""
        if qos := flags >> 1 & 3:
            mid, place = data[place] << 8 | data[place + 1], place + 2
        if self._five:
            if data[place]:
                length, first = _read_length(data, place)
                properties = data[place : first + length]
            place += len(properties) or 1
        return Message(topic, data[place:end], qos, bool(flags & _RETAIN), bool(flags & _DUP), mid, properties)

    def _sock_recv(self, bufsize: int) -> bytes:
        if not self._for_paho:
            raise BlockingIOError
        taken, self._for_paho = self._for_paho[:bufsize], self._for_paho[bufsize:]
        return taken

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.output += buf
        return len(buf)
