"""Sparkplug B: births declare names, types and aliases, which data then rely on, until a death."""

import json
import math
import sys
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from steadywatch.agent.decoded import Rejected, Rejection
from steadywatch.agent.limits import Limits
from steadywatch.agent.payloads.births import Birth, Node
from steadywatch.agent.payloads.found import MOST_READINGS, Found
from steadywatch.agent.payloads.reordering import Numbered
from steadywatch.agent.payloads.sparkplug_schema import Payload
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.detectors.durations import MINUTE, SECOND

NAMESPACE = "spBv1.0"
REBIRTH_PAUSE = MINUTE
_QUEUED = 2 * SECOND  # a message this old has waited at the broker, which would have kept a birth too
_COMPRESSED = b"SPBV1.0_COMPRESSED"
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32
_SESSIONS_KEPT = 8
_DECLARED_PER_TAG = 10  # births also declare text, controls and other metrics that never become tags

_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_BOOLEAN = 11
_NUMBERS = range(1, _BOOLEAN + 1)
_INTEGER_HOLDERS = ("int_value", "long_value")
_REAL_HOLDERS = ("float_value", "double_value")
_HOLDERS = {9: _REAL_HOLDERS, 10: _REAL_HOLDERS, _BOOLEAN: ("boolean_value",)}
_HOUSEKEEPING = ("Node Control/", "Device Control/", "Properties/")
_GOOD = range(192, 256)
_LEVELS = {"NBIRTH": 4, "NDATA": 4, "NDEATH": 4, "DBIRTH": 5, "DDATA": 5, "DDEATH": 5}


class _Address(NamedTuple):
    """`device` is empty for the edge node itself."""

    group: str
    node: str
    device: str = ""

    @property
    def edge(self) -> str:
        return f"{self.group}/{self.node}"


class Sparkplug:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._nodes: dict[str, Node] = {}
        self._declared = 0
        self._changed: set[_Address] = set()
        self._heard: set[str] = set()  # the nodes that have changed
        self._asked: dict[str, int] = {}

    def read(self, rule: Subscription, topic: str, payload: bytes, retained: bool, arrived: int) -> Found:
        found = Found()
        if not (sender := _sender(topic)):
            return found
        (kind, address), message = sender, _parse(payload, self.limits.payload_size)
        node = self._nodes.get(address.edge) or Node()
        away = node.away
        if not retained and kind not in ("NBIRTH", "NDEATH"):
            found.lost = node.follow(message.seq, message.timestamp * 1000, _hears_all(rule))
            # A node that can be asked leaves nothing to chance.
            if rule.rebirth and (found.lost or (away and arrived - node.time < _QUEUED)):
                node.doubt([])
        if kind.endswith("DEATH"):
            if address.device or node.births.get("", Birth()).ends_with(_session(message)):
                found.deaths = [tag for dead in self._drop(node, address).items() for tag in _signals(rule, *dead)]
            return found
        if kind.endswith("BIRTH"):
            self._learn(node, address, message, retained)
        self._read_metrics(rule, address, self._trusted(node, address, message), message, found)
        if found.rejections and node.in_doubt.get(address.device) is False:
            node.in_doubt[address.device] = True
            found.deaths = _signals(rule, address, node.births.get(address.device, Birth()))
        if node.births:
            self._heard.add(address.edge)
        unsure = node.in_doubt or address.device not in node.births
        if rule.rebirth and kind != "NBIRTH" and (away or unsure or found.rejections):
            self._ask_rebirth(address, arrived, found)
        if kind.endswith("DATA") and not (found.readings or found.rejections):
            found.rejections.append(Rejection("unreadable", "the message holds no number"))
        return found

    def number(self, rule: Subscription, topic: str, payload: bytes) -> Numbered | None:
        """None where the numbers say nothing. Raises `Rejected`."""
        if not (_hears_all(rule) and (sender := _sender(topic))):
            return None
        (kind, address), message = sender, _parse(payload, self.limits.payload_size)
        before = self._nodes.get(address.edge, Node()).seq
        return Numbered(address.edge, kind, message.seq, message.timestamp, before)

    def interrupt(self) -> None:
        for node in self._nodes.values():
            node.interrupt()

    def save(self) -> dict[str, bytes | None]:
        """What has changed since the last call: births by GROUP/NODE/DEVICE, and nodes by GROUP/NODE."""
        changes: dict[str, Any] = {}
        for address in self._changed:
            birth = self._nodes.get(address.edge, Node()).births.get(address.device)
            changes["/".join(address)] = birth and asdict(birth)
        for edge in self._heard:
            node = self._nodes.get(edge)
            changes[edge] = node and [node.seq, node.time, node.pause, node.in_doubt]
        self._changed, self._heard = set(), set()
        return {key: state and json.dumps(state).encode() for key, state in changes.items()}

    def restore(self, key: str, saved: bytes) -> None:
        stored, address = json.loads(saved.removeprefix(b"1")), _Address(*key.split("/"))
        node = self._nodes.setdefault(address.edge, Node(away=True))
        if key == address.edge:
            seq, time, pause, in_doubt = stored
            node.seq, node.time, node.pause = seq and int(seq), int(time), int(pause)
            node.in_doubt = dict(in_doubt)
            return
        if isinstance(stored, list):  # format 1
            stored = dict(zip(("names", "types", "session"), stored, strict=False))
        types = {sys.intern(name): int(kind) for name, kind in stored["types"].items()}
        names = {int(alias): sys.intern(name) for alias, name in stored["names"].items()}
        birth = node.births[address.device] = Birth(names, types, stored["session"], [*stored.get("earlier", ())], True)
        self._declared += birth.size

    def _learn(self, node: Node, address: _Address, message: Any, retained: bool) -> None:
        birth = Birth(session=_session(message))
        for name, metric in self._flattened(message.metrics, Birth()):
            if name and len(name) <= self.limits.tag_length:
                birth.types[name] = metric.datatype
                if metric.HasField("alias"):
                    birth.names[metric.alias] = name
        # A node's birth begins a session, whose devices declare themselves anew. Retained ones come in any order.
        before = self._drop(node, address, devices_too=not retained).get(address)
        if before and before.session is not None:
            birth.earlier = [*before.earlier, before.session][-_SESSIONS_KEPT:]
        if self._declared + birth.size > _DECLARED_PER_TAG * self.limits.tags:
            raise Rejected("too_many_tags", "the births declare too many metrics: raise limits.tags")
        if retained:  # it is the latest birth, however many messages have followed it
            node.seq, node.time, node.away = None, 0, False
        elif not address.device:
            node.seq, node.time, node.away = message.seq, message.timestamp * 1000, False
        node.births[address.device], self._nodes[address.edge] = birth, node
        self._declared += birth.size
        self._changed.add(address)

    def _drop(self, node: Node, address: _Address, devices_too: bool = True) -> dict[_Address, Birth]:
        devices = [each for each in node.births if each == address.device or (devices_too and not address.device)]
        dropped = {address._replace(device=device): node.births.pop(device) for device in devices}
        node.in_doubt = {device: told for device, told in node.in_doubt.items() if device in node.births}
        self._declared -= sum(birth.size for birth in dropped.values())
        self._changed.update(dropped)
        if address.edge in self._nodes:
            self._heard.add(address.edge)
            if not node.births:
                del self._nodes[address.edge]
        return dropped

    def _trusted(self, node: Node, address: _Address, message: Any) -> Birth:
        """The sender's birth, without its aliases if they are in doubt."""
        birth = node.births.get(address.device, Birth())
        if birth.dated and address.device not in node.in_doubt and self._contradicts(birth, message):
            node.doubt([])
        return Birth(types=birth.types) if address.device in node.in_doubt else birth

    def _contradicts(self, birth: Birth, message: Any) -> bool:
        """Whether an alias is new, or has another name or type than the birth gave it."""
        for name, metric in self._flattened(message.metrics, birth):
            if metric.HasField("alias"):
                if birth.names.get(metric.alias) != name:
                    return True
                declared, holder = birth.types.get(name, 0), metric.WhichOneof("value")
                if holder and declared in _NUMBERS and holder not in _HOLDERS.get(declared, _INTEGER_HOLDERS):
                    return True
        return False

    def _read_metrics(self, rule: Subscription, address: _Address, birth: Birth, message: Any, found: Found) -> None:
        for name, metric in self._flattened(message.metrics, birth):
            kind = metric.datatype or birth.types.get(name, 0)
            holder = metric.WhichOneof("value")
            if not kind and holder in (*_REAL_HOLDERS, "boolean_value"):
                kind = _BOOLEAN if holder == "boolean_value" else 10
            if not name or (not kind and holder in _INTEGER_HOLDERS):
                cure = "" if rule.rebirth else ": restart the node, or set rebirth = true"
                found.rejections.append(
                    Rejection("unknown_alias", f"the birth of this metric may have been missed{cure}")
                )
            elif _is_signal(name, kind):
                found.stored |= metric.is_historical
                time = (metric.timestamp or message.timestamp) * 1000 or None
                found.readings.append((_tag(rule, address, name), time, _value(metric, holder, kind)))

    def _flattened(self, metrics: Any, birth: Birth, parent: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
        """Each metric with its name, which is empty if not known. A template's members are named below it."""
        if depth > self.limits.nesting:
            raise Rejected("too_deep", f"templates nest deeper than {self.limits.nesting} levels (limits.nesting)")
        for metric in metrics:
            if metric.name:
                name = parent + metric.name.decode(errors="replace")
            else:
                name = birth.names.get(metric.alias, "") if metric.HasField("alias") else ""
            yield name, metric
            if name and metric.HasField("template_value") and not metric.template_value.is_definition:
                yield from self._flattened(metric.template_value.metrics, birth, f"{name}/", depth + 1)

    def _ask_rebirth(self, address: _Address, arrived: int, found: Found) -> None:
        if abs(arrived - self._asked.get(address.edge, 0)) < REBIRTH_PAUSE:
            return
        if len(self._asked) >= self.limits.tags:
            self._asked.clear()
        self._asked[address.edge] = arrived
        request = Payload(timestamp=(now := arrived // 1000))
        request.metrics.add(name=b"Node Control/Rebirth", timestamp=now, datatype=_BOOLEAN, boolean_value=True)
        found.requests.append((f"{NAMESPACE}/{address.group}/NCMD/{address.node}", request.SerializeToString()))


def _sender(topic: str) -> tuple[str, _Address] | None:
    """The kind of message, and whose it is. None for a host's."""
    levels = topic.replace("spBv1/0/", f"{NAMESPACE}/", 1).split("/")  # RabbitMQ turns dots into slashes
    if levels[0] == NAMESPACE and (levels[1:2] == ["STATE"] or levels[2:3] in (["NCMD"], ["DCMD"])):
        return None
    if levels[0] != NAMESPACE or len(levels) < 4 or _LEVELS.get(levels[2]) != len(levels) or not all(levels):
        raise Rejected("unmapped", f"the topic is not {NAMESPACE}/GROUP/TYPE/NODE[/DEVICE]")
    return levels[2], _Address(levels[1], *levels[3:])


def _hears_all(rule: Subscription) -> bool:
    """The numbers run over all of a node's messages, its devices' too."""
    return rule.topic.endswith("#") and rule.topic.count("/") <= 4


def _parse(payload: bytes, largest: int) -> Any:
    try:
        message = Payload.FromString(payload)
        if message.uuid == _COMPRESSED:
            inflater = zlib.decompressobj(_ZLIB_OR_GZIP)
            inner = inflater.decompress(message.body, largest + 1)
            if len(inner) > largest:
                raise Rejected("too_large", f"the payload unpacks to over {largest:,} bytes (limits.payload_size)")
            if not inflater.eof:
                raise DecodeError
            message.ClearField("metrics")  # it names the algorithm, as the body's own header does
            message.MergeFromString(inner)
    except (DecodeError, zlib.error):
        raise Rejected("unreadable", "the payload is not Sparkplug B") from None
    if len(message.metrics) > MOST_READINGS:
        raise Rejected("too_large", f"the payload holds more than {MOST_READINGS:,} metrics")
    return message


def _session(message: Any) -> int | None:
    return next((metric.long_value or metric.int_value for metric in message.metrics if metric.name == b"bdSeq"), None)


def _is_signal(name: str, kind: int) -> bool:
    return kind in _NUMBERS and name != "bdSeq" and not name.startswith(_HOUSEKEEPING)


def _signals(rule: Subscription, address: _Address, birth: Birth) -> list[str]:
    return [_tag(rule, address, name) for name, kind in birth.types.items() if _is_signal(name, kind)]


def _tag(rule: Subscription, address: _Address, name: str) -> str:
    template = rule.tag or "{group}/{node}/{device}/{metric}"
    if not address.device:
        template = template.replace("{device}/", "")
    return template.format(group=address.group, node=address.node, device=address.device, metric=name)


def _value(metric: Any, holder: str | None, kind: int) -> float:
    if metric.is_null or holder in (None, "template_value"):
        return math.nan
    if metric.HasField("properties"):
        for key, quality in zip(metric.properties.keys, metric.properties.values, strict=False):
            if key == b"Quality" and (quality.int_value or quality.long_value) not in _GOOD:
                return math.nan
    value = getattr(metric, str(holder))
    if kind in _SIGNED_BITS and type(value) is int:
        # Signed integers travel in unsigned fields; some senders extend the sign to the field's width, some don't.
        half = 1 << (_SIGNED_BITS[kind] - 1)
        value = (value + half) % (2 * half) - half
    return float(value) if math.isfinite(value) else math.nan
