"""Recorded messages, a line each: JSON lines, or what `mosquitto_sub` and its like print."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from steadywatch.agent.decoded import Rejected
from steadywatch.agent.payloads import usual
from steadywatch.agent.payloads.decoder import topic_pattern
from steadywatch.agent.payloads.found import Found
from steadywatch.agent.payloads.mapping import JsonMapping, parse
from steadywatch.agent.payloads.proposals import fit
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.payloads.values import is_time, read_time, read_value
from steadywatch.agent.times import iso

NESTING = 32
SAMPLE = 200  # messages of a topic, to fit a mapping to
MOST_LABELS = 50
_TIME_KEYS = ("tst", "timestamp", "time", "ts", "datetime", "createdat", "createat", "receivedat", "zeit", "date")
_NEXT = r'[\]"]?(?: *[\t,;|] *| [-:] |:? +)'
_TIME = r"\d[\d./-]{7,20}(?:[T _][\d:.]{4,20}\d(?:,\d{3}\b)?(?: [AP]M)?Z?(?:[-+][\d:]+)?)?"
_OBJECT = re.compile(r'[\s\[]*\{\s*"')
# A time and a topic, where there are any, and then JSON or a bare value.
_LINE = re.compile(
    rf'(?:[\["]?({_TIME}){_NEXT})?(?:"?((?=[^\s,;|]*[A-Za-z/])[^\s,;|"{{\[]+?){_NEXT})?("?[{{\[].*[]}}]"?|[^\s,;|]+)'
)


class RecordedMessage(NamedTuple):
    time: str  # when it was recorded, as written
    topic: str
    payload: Any


def holds_json(text: str) -> bool:
    """Whether it starts as JSON does, or most early lines with JSON in them are messages, and not a table's rows."""
    payloads = [_parts(line.strip())[2] for line in text.split("\n", 100)[:100] if "{" in line]
    return bool(_OBJECT.match(text)) or 2 * sum(bool(_OBJECT.match(it)) for it in payloads) > len(payloads)


def is_indented(text: str) -> bool:
    """Whether it is JSON with messages of several lines, which must be read in one piece."""
    return bool(re.match(r"\s*[\[{][\s\[{]*\n", text))


class MessageLog:
    """Gives a row for each reading: time, sender, tag, value, and the message's other texts, by `labels`."""

    def __init__(self, start: str, rules: Sequence[Subscription]) -> None:
        self._rules = [it for it in rules if it.format == "json"]
        self._fitted: dict[str, Subscription] = {}
        self._latest: dict[str, int] = {}
        self._unread: Counter[str] = Counter()
        self._remarks: dict[str, None] = {}
        # One mapping for all senders would refuse their readings, for sharing a tag.
        self._mapping = lru_cache(4096)(lambda topic, _sender: JsonMapping(self._fitted[topic], self._latest.get))
        payloads = [it.payload for it in _messages(start if is_indented(start) else start[: 1 << 20])]
        self.labels = list(dict.fromkeys(key for it in payloads for key in _texts(it)))[:MOST_LABELS]
        ids = Counter(path for path, _ in {pair for it in payloads for pair in _names(it)} if path.lower() == "id")
        self._serials = [key for key, count in ids.items() if count > max(10, 0.9 * len(payloads))]  # of messages

    @property
    def notes(self) -> list[str]:
        guesses = {f"the quality {it.good[0]} is read as good" for it in self._fitted.values() if len(it.good) == 1}
        return [*self._remarks, *guesses, *(f"{n:,} left out: {why}" for why, n in self._unread.most_common(3))]

    def rows(self, text: str) -> Iterator[tuple[Any, ...]]:
        messages = _messages(text)
        for message, key in product(messages, self._serials):
            if type(message.payload) is dict:
                message.payload.pop(key, None)
        self._fit(messages)
        for recorded, topic, payload in messages:
            sender = "/".join(name for _, name in _names(payload))
            mapping, texts = self._mapping(topic, sender), list(map(_texts(payload).get, self.labels))
            mapping.saw_local_time = False
            try:
                found = mapping.read(topic, payload, 0)
            except Rejected as rejected:
                found = Found(rejections=[rejected.rejection])
            self._unread.update(it.detail for it in found.rejections)
            self._remarks |= mapping.remarks
            zoned = bool(self._fitted[topic].timezone) or not mapping.saw_local_time
            for tag, time, value in found.readings:
                self._latest[tag] = time or 0
                tag = sender if sender and tag == "value" else tag if topic else tag.lstrip("/")
                yield recorded if time is None else _iso(time, zoned), sender, tag, value, *texts

    def _fit(self, messages: list[RecordedMessage]) -> None:
        by_topic = defaultdict(list)
        for message in messages:
            by_topic[message.topic].append(message.payload)
        for topic in by_topic.keys() - self._fitted.keys():
            rules = (it for it in self._rules if not topic or topic_pattern(it.topic).fullmatch(topic))
            rule = next(rules, None) or Subscription(topic="#")
            self._fitted[topic] = fit(rule, topic or "file", by_topic[topic][:SAMPLE], 0) if rule.plain else rule


def _iso(time: int, zoned: bool = True) -> str:
    with suppress(OverflowError):
        return iso(time, zoned=zoned)
    return ""


def _parsed(text: str) -> Any:
    with suppress(Rejected):
        return parse(text.encode(), NESTING)
    return ""


def _parts(line: str) -> tuple[str, str, str]:
    """The time, the topic and the payload."""
    plain = _LINE.fullmatch(line.rstrip(","))
    time, topic, payload = plain.groups("") if plain else ("", "", "")
    if "{" in line and not re.match(r'"?[\s\[]*\{', payload):
        # A program's log has more around it. With a reading beside the JSON, it is a table's row instead.
        start, end = line.index("{"), line.rfind("}") + 1
        payload, around = line[start:end], f"{line[:start]} {line[max(start, end) :]}"[:1000]
        time = next(iter(re.findall(rf"{_TIME}|\d\d:\d\d:[\d.]+", around)), "")
        words = re.findall(r"[^\s,;|'\"]+", around.replace(time, ""))
        topic = next((it.rstrip(":") for it in words if "/" in it), "")
        if not (topic or re.search("INFO|DEBUG", around)) or any(read_value(it) not in (None, 0, 1, 2) for it in words):
            return "", "", ""
    payload = payload.strip('"').replace('""', '"') if re.match(r'"|\{""', payload) else payload
    return time, topic, payload.replace("'", '"') if payload.startswith("{'") else payload  # as Python prints it


def _messages(text: str) -> list[RecordedMessage]:
    messages = []
    for piece in filter(None, map(str.strip, re.split(r"\n(?=[\[{])" if is_indented(text) else "\n", text))):
        time, topic, payload = _parts(piece.replace("\n", " "))
        whole = _parsed(payload)
        for message in map(_opened, whole if type(whole) is list and not topic else [whole]):
            messages.append(RecordedMessage(message.time or _written(time), message.topic or topic, message.payload))
    return messages


def _opened(payload: Any) -> RecordedMessage:
    """Recorders wrap a message as `{"tst": ..., "topic": ..., "payload": ...}`."""
    table = payload if type(payload) is dict else {}
    time = next(filter(None, (_written(table[key]) for key in usual.keys_of(table, _TIME_KEYS))), "")
    if re.fullmatch(r"[\d:.]+", time):  # only the time of day
        time = " ".join([*(str(table[key]) for key in usual.keys_of(table, ("date",))), time])
    inner = next((table[key] for key in ("payload", "message", "msg") if key in table), None)
    if inner is None or type(table.get("topic")) is not str:
        return RecordedMessage(time, "", payload)
    # A retained message without a time of its own may be of any age.
    time = "" if read_value(table.get("retain", 0)) else time
    return RecordedMessage(time, table["topic"], _parsed(inner) if type(inner) is str else inner)


def _written(time: object) -> str:
    if read_value(time) is not None:
        return _iso(read_time(time)) if is_time(time) else ""
    return re.sub("Z(?=[-+])", "", time) if type(time) is str else ""  # Mosquitto writes local times as `Z+0100`


def _names(payload: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """What a message says of its sender, at any depth, and where."""
    for key, it in payload.items() if type(payload) is dict else ():
        if type(it) is dict:
            yield from _names(it, f"{path}{key}.")
        elif path == "tags." or usual.sensor_name({key: it}, ids=True):  # Telegraf's tags are all names
            yield path + key, str(it)


def _texts(payload: Any) -> dict[str, str]:
    table = payload if type(payload) is dict else {}
    spoken_for = {*usual.keys_of(table, (*_TIME_KEYS, *usual.VALUES, *usual.NAMES)), *usual.quality_keys(table)}
    texts = {key: it for key, it in table.items() if type(it) is str and key not in spoken_for}
    return {key: it for key, it in texts.items() if read_value(it) is None and not is_time(it)}
