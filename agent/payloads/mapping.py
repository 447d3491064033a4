"""Bare values and JSON, by a subscription's mapping. It knows no broker, so files are read with it too."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic_core import from_json

from steadywatch.agent.decoded import Rejected, Rejection
from steadywatch.agent.payloads import usual
from steadywatch.agent.payloads.found import MOST_READINGS, Found
from steadywatch.agent.payloads.paths import ABSENT, Match, Scope, look_up, matches
from steadywatch.agent.payloads.subscription import GOOD_CODES, PLACEHOLDER, Subscription
from steadywatch.agent.payloads.values import place_in_zone, read_time, read_value
from steadywatch.detectors.durations import DAY, HOUR

_LONGEST_BARE_VALUE = 100
_MOST_REMARKS = 100
_MOST_NAMES = 100_000
_NO_ZONE = "its times have no offset and are read as UTC: if they are local, set timezone under [agent]"
_COMMA = "a number has a comma, which may mark decimals or thousands: have the sender write 1234.5"
_ASK_CHECK = "`steadywatch check` prints a mapping that fits"


def parse(payload: bytes, nesting: int) -> Any:
    """The JSON in a payload, or its bare value."""
    try:
        message = from_json(payload.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0"))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise _too_deep(nesting) from None
        if payload.lstrip(b"[ \r\n").startswith(b"{"):
            raise Rejected("unreadable", f"the payload's JSON is broken ({str(error).partition(' at ')[0]})") from None
        return payload.decode("utf-8-sig", "replace").rstrip("\0") if len(payload) <= _LONGEST_BARE_VALUE else ""
    if payload.count(b"{") + payload.count(b"[") > nesting:
        level = [message]
        for _ in range(nesting):
            parents = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
            level = [child for parent in parents for child in parent if type(child) in (dict, list)]
        if level:
            raise _too_deep(nesting)
    return message


def _too_deep(nesting: int) -> Rejected:
    return Rejected("too_deep", f"the payload nests deeper than {nesting} levels (limits.nesting)")


def _has_comma(given: object) -> bool:
    return type(given) is str and read_value(given.replace(",", "")) is not None


class _Sensors:
    """Notices when the readings of several named sensors would become one tag."""

    def __init__(self) -> None:
        self._first: dict[str, int] = {}
        self._renamed: set[str] = set()
        self._shared: set[str] = set()

    def share(self, tag: str, name: tuple[object, ...]) -> bool:
        """Another name may be a new one for the same sensor, until the first comes back."""
        if len(self._first) > _MOST_NAMES:
            self._first, self._renamed, self._shared = {}, set(), set()
        if self._first.setdefault(tag, hash(name)) != hash(name):
            self._renamed.add(tag)
        elif tag in self._renamed:
            self._shared.add(tag)
        return tag in self._shared


class JsonMapping:
    """Time, quality and the parts of the tag are sought beside the value, and then in the objects around it.

    `latest` gives a tag's latest time, or None if it is no tag yet. `remarks` gathers what the user should be told
    of readings that were taken.
    """

    def __init__(self, subscription: Subscription, latest: Callable[[str], int | None]) -> None:
        self.plain = subscription.plain
        self.remarks: dict[str, None] = {}
        self.saw_local_time = False
        self._rule, self._latest = subscription, latest
        self._guesses_value = "value" not in subscription.model_fields_set
        self._template = PLACEHOLDER.split(subscription.tag or "{topic}")
        self._time_path = subscription.time and subscription.time.rpartition("*.")[2]
        self._quality_path = subscription.quality and subscription.quality.rpartition("*.")[2]
        self._zone = ZoneInfo(subscription.timezone or "UTC")
        self._good = {usual.code_of(code) for given in subscription.good for code in GOOD_CODES.get(given, (given,))}
        taken = {self._time_path or "", self._quality_path or "", *self._template[1::2]} - {"topic", "field"}
        self._taken = {key: path for path in taken for key in (path, path.rpartition(".")[2])}  # these are no values
        self._sensors = _Sensors()

    def read(self, topic: str, message: Any, arrived: int) -> Found:
        """It gives a reading or a rejection, or raises `Rejected`."""
        found = Found()
        if type(message) not in (dict, list):
            value = read_value(message)
            if value is None:
                why = _COMMA if _has_comma(message) else "the payload is neither a number nor JSON"
                raise Rejected("unreadable", why)
            if self._rule.time or self._rule.many_fields:
                raise Rejected("unmapped", "the payload is a bare value, and the mapping expects JSON")
            found.readings.append((self._tag(topic, "value", False, Scope(None, None)), None, value))
            return found
        around = Scope(message, None, outermost=True)
        sources: dict[object, object] = {}
        for item in self._items(message):
            try:
                scope = around if item is message else Scope(item, around, outermost=True)
                self._read_item(topic, item, scope, arrived, sources, found)
            except Rejected as rejected:
                found.rejections.append(rejected.rejection)
        if None in sources.values():
            found.readings = [reading for reading in found.readings if sources[reading[0]] is not None]
            cure = f"set the subscription's tag; {_ASK_CHECK}"
            found.rejections.append(Rejection("unmapped", f"several sensors would share one tag: {cure}"))
        if not (found.readings or found.rejections):
            raise Rejected("unreadable", _COMMA if _COMMA in self.remarks else "the payload holds no number")
        return found

    def _items(self, message: Any) -> list[Any]:
        items = look_up(message, self._rule.list) if self._rule.list else message
        if type(items) is not list:
            return [message if items is ABSENT else items]
        if len(items) > MOST_READINGS:
            raise Rejected("too_large", f"the payload lists more than {MOST_READINGS:,} items")
        return items

    def _read_item(
        self, topic: str, item: Any, scope: Scope, arrived: int, sources: dict[object, object], found: Found
    ) -> None:
        """`sources` holds whose readings each tag got in this message, or None where they were of several."""
        every_number = self._guesses_value and type(item) is dict and self._lacks_value(item)
        paths = ("*",) if every_number else self._rule.value
        several, fits = every_number or self._rule.many_fields, False
        for path in paths:
            for match in matches(item, path, scope):
                if type(match.given) is list and path.endswith("*"):
                    problem = f"the list at {match.field[:100] or path} is not read: {_ASK_CHECK}"
                    found.rejections.append(Rejection("unmapped", problem))
                elif self._is_value(match):
                    tag = self._tag(topic, match.field if "*" in path else path, several, match.scope)
                    if reading := self._reading(tag, match, arrived, every_number):
                        self._note_source(tag, reading[1], path, match.scope, sources)
                        found.readings.append(reading)
                else:
                    continue
                fits = True
                if len(found.readings) + len(found.rejections) > MOST_READINGS:
                    raise Rejected("too_large", f"the payload holds more than {MOST_READINGS:,} readings")
        if not fits:
            raise Rejected("unmapped", f"the payload has no number at {' or '.join(paths)}: {_ASK_CHECK}")

    def _lacks_value(self, item: dict[str, Any]) -> bool:
        """An item that the tag's template names is one sensor's: without its value, the rest is an error code."""
        names_one = self._rule.tag and "field" not in self._template[1::2] and self._rule.tag != "{topic}"
        return type(item.get("value", {})) in (dict, list) and not names_one

    def _is_value(self, match: Match) -> bool:
        _, given, scope, key = match
        if given is ABSENT:  # OPC UA leaves out a bad value
            return self._quality(scope)[1] is not ABSENT and not self._is_good(scope)
        if key and scope.table.get(key, ABSENT) is given:
            return not (
                (key in self._taken and scope.nearest(self._taken[key]) is given)
                or (key in scope.time_keys and not self._time_path)
                or (key in scope.quality_keys and self._quality_path is None)
                or (type(given) is str and usual.word(key) in usual.NAMES)
            )
        return type(given) not in (dict, list)

    def _reading(
        self, tag: str, match: Match, arrived: int, only_numbers: bool
    ) -> tuple[str, int | None, float] | None:
        """Text never starts a tag, which would be bad for ever."""
        value = math.nan if match.given is ABSENT else read_value(match.given)
        if value is None and _has_comma(match.given):
            self.remarks[_COMMA] = None
        if (value is None or (only_numbers and math.isnan(value))) and self._latest(tag) is None:
            return None
        time = self._time(match.scope, tag, arrived)
        good = self._is_good(match.scope)
        return tag, time, value if good and value is not None else math.nan

    def _note_source(self, tag: str, time: int | None, path: str, scope: Scope, sources: dict[object, object]) -> None:
        here, lasting = ((), ()) if self._rule.tag else scope.sensor_names
        if sources.setdefault(tag, (path, here)) != (path, here) or (lasting and self._sensors.share(tag, lasting)):
            sources[tag] = None
        elif not self._rule.tag and sources.setdefault((tag, time), scope.texts) != scope.texts:
            sources[tag] = None  # two readings of one moment, with other words beside them

    def _time(self, scope: Scope, tag: str, arrived: int) -> int | None:
        if self._time_path:
            written = scope.nearest(self._time_path)
            if written is ABSENT or written is None:
                raise Rejected("bad_time", f"the payload has no {self._rule.time}: check the subscription's time")
        elif (written := scope.usual_time) is None or self._time_path is False:
            return None

        def place(moment: datetime) -> int:
            self.saw_local_time = True
            time = place_in_zone(moment, self._zone, arrived, self._latest(tag))
            if not self._rule.timezone and HOUR // 2 < abs(time - arrived) < DAY:
                self.remarks[_NO_ZONE] = None
            return time

        return read_time(written, self._rule.time_unit, place)

    def _quality(self, scope: Scope) -> tuple[str, Any]:
        if self._quality_path is None:
            return scope.usual_quality
        return (self._quality_path, scope.nearest(self._quality_path)) if self._quality_path else ("", ABSENT)

    def _is_good(self, scope: Scope) -> bool:
        key, quality = self._quality(scope)
        if quality is ABSENT:
            return True  # many senders give the quality only when it is not good
        code = usual.code_of(quality)
        if self._good:
            return code in self._good
        good = usual.verdict(key, code)
        if good is None and len(self.remarks) < _MOST_REMARKS:
            cure = f"set good to the good codes or to one of {', '.join(GOOD_CODES)}, or set quality = false"
            shown = f"{key[:40]} = {code}" if code.isdecimal() else f"this {key[:40]}"
            self.remarks[f"systems disagree on whether {shown} is good, so such readings are bad: {cure}"] = None
        return bool(good)

    def _tag(self, topic: str, field: str, several: bool, scope: Scope) -> str:
        parts = self._template.copy()
        for index in range(1, len(parts), 2):
            path = parts[index]
            part = topic if path == "topic" else field if path == "field" else scope.nearest(path)
            if part is ABSENT and path.startswith("topic."):
                part = look_up(topic.split("/"), path.removeprefix("topic."))
            if type(part) not in (str, int):
                raise Rejected("unmapped", f"the payload has no text at {path}: check the subscription's tag")
            parts[index] = str(part)
        tag = "".join(parts)
        if several and field and "field" not in self._template[1::2]:
            return f"{tag}/{field}" if tag else field
        return tag or field
