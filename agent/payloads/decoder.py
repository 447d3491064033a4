"""From MQTT messages to readings."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from pydantic_core import from_json

from steadywatch.agent.decoded import Decoded, Rejected, Rejection
from steadywatch.agent.limits import Limits
from steadywatch.agent.payloads.found import Found
from steadywatch.agent.payloads.mapping import JsonMapping, parse
from steadywatch.agent.payloads.reordering import Numbered
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.payloads.values import read_time

if TYPE_CHECKING:
    from steadywatch.agent.payloads.sparkplug import Sparkplug

_SHORT_PAYLOAD = 200


class _Route(NamedTuple):
    rule: Subscription
    topics: re.Pattern[str]
    mapping: JsonMapping


@cache
def topic_pattern(topic_filter: str) -> re.Pattern[str]:
    """A dot also matches a slash, which RabbitMQ turns it into.

    >>> [bool(topic_pattern("plant/+/#").fullmatch(topic)) for topic in ("plant/a", "plant/a/b/c", "plant")]
    [True, True, False]
    """
    levels = ["[^/]*" if level == "+" else re.escape(level).replace(r"\.", "[./]") for level in topic_filter.split("/")]
    pattern = "/".join(levels).replace(r"/\#", "(?:/.*)?").replace(r"\#", ".*")
    return re.compile(rf"(?!\$){pattern}" if topic_filter[0] in "+#" else pattern, re.DOTALL)


def _needs_its_zone(_moment: object) -> NoReturn:
    raise ValueError("a time with no offset takes the full path")


class Decoder:
    """No payload makes it raise. `latest` gives a tag's latest time, or None if the agent has no such tag."""

    def __init__(
        self,
        rules: Sequence[Subscription],
        own_prefix: str,
        limits: Limits,
        latest: Callable[[str], int | None] = lambda _tag: None,
    ) -> None:
        self._latest, self._own_output = latest, (f"{own_prefix}/", f"{own_prefix}/".replace(".", "/"))
        self._sparkplug: Sparkplug | None = None
        self.follow(rules, limits)

    def follow(self, rules: Sequence[Subscription], limits: Limits) -> bool:
        """New settings. Returns whether Sparkplug is new among them, so that its saved births are to be restored."""
        self._limits, self._short = limits, min(_SHORT_PAYLOAD, limits.payload_size)
        self._routes = [_Route(rule, topic_pattern(rule.topic), JsonMapping(rule, self._latest)) for rule in rules]
        self._plain: set[str] = set()  # topics that need no mapping and are tags already
        place = _needs_its_zone if any(rule.timezone for rule in rules) else None
        self._read_time = lru_cache(256, typed=True)(partial(read_time, place=place))  # a scan's tags share a time
        before, self._sparkplug = self._sparkplug, None
        if any(rule.format == "sparkplug" for rule in rules):
            from steadywatch.agent.payloads.sparkplug import Sparkplug

            self._sparkplug = before or Sparkplug(limits)
            self._sparkplug.limits = limits
        return bool(self._sparkplug and not before)

    def decode(self, topic: str, payload: bytes, retained: bool, arrived: int) -> Decoded:
        if topic in self._plain and len(payload) <= self._short:
            # Nearly every message is {"time": ..., "value": ...} for a known tag. Anything else takes the full path.
            try:
                message = from_json(payload)
                if type(message) is dict and len(message) == 2 and type(message["value"]) in (float, int):
                    time, value = self._read_time(message["time"]), float(message["value"])
                    if math.isfinite(value):
                        return Decoded([(topic, time, value)], origin=topic)
            except (ValueError, TypeError, KeyError, OverflowError, Rejected):
                pass
        if topic.startswith(self._own_output):
            return Decoded()
        try:
            found = self._read(topic, payload, retained, arrived)
        except Rejected as rejected:
            found = Found(rejections=[rejected.rejection])
        found.origin = topic
        found.rejections = [Rejection(reason, f"{topic[:200]!r}: {why}") for reason, why in found.rejections]
        return found

    def number(self, topic: str, payload: bytes) -> Numbered | None:
        """The place of a Sparkplug message among its node's. It changes nothing."""
        if not self._sparkplug or len(payload) > self._limits.payload_size:
            return None
        rule = next((route.rule for route in self._routes if route.topics.fullmatch(topic)), None)
        try:
            return self._sparkplug.number(rule, topic, payload) if rule and rule.format == "sparkplug" else None
        except Rejected:
            return None

    def interrupt(self) -> None:
        """The connection was lost, and messages may have been."""
        if self._sparkplug:
            self._sparkplug.interrupt()

    def save(self) -> dict[str, bytes | None]:
        """What has changed since the last call of what Sparkplug senders have declared. None removes an entry."""
        return self._sparkplug.save() if self._sparkplug else {}

    def restore(self, sender: str, saved: bytes) -> None:
        """Raises ValueError if it is damaged."""
        try:
            if self._sparkplug:
                self._sparkplug.restore(sender, saved)
        except (TypeError, LookupError, AttributeError, OverflowError) as error:
            raise ValueError(f"the birth of {sender!r} is damaged") from error

    def _read(self, topic: str, payload: bytes, retained: bool, arrived: int) -> Found:
        if len(payload) > self._limits.payload_size:
            raise Rejected("too_large", f"it has over {self._limits.payload_size:,} bytes (limits.payload_size)")
        for rule, topics, mapping in self._routes:
            if not topics.fullmatch(topic):
                continue
            if self._sparkplug and rule.format == "sparkplug":
                return self._sparkplug.read(rule, topic, payload, retained, arrived)
            if mapping.plain and topic not in self._plain and self._latest(topic) is not None:
                if len(self._plain) >= self._limits.tags:  # some have been retired
                    self._plain.clear()
                self._plain.add(topic)
            told = len(mapping.remarks)
            found = mapping.read(topic, message := parse(payload, self._limits.nesting), arrived)
            found.playback = type(message) is dict and message.get("playback") is True
            if len(mapping.remarks) > told:
                found.remarks = list(mapping.remarks)[told:]
            return found
        raise Rejected("unmapped", "no subscription in the settings matches the topic")
