"""A mapping for messages that the settings don't read, or read badly. One is proposed only once it has read them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from steadywatch.agent.decoded import Rejected
from steadywatch.agent.payloads import usual
from steadywatch.agent.payloads.decoder import topic_pattern
from steadywatch.agent.payloads.mapping import JsonMapping
from steadywatch.agent.payloads.paths import Match, Scope, look_up, matches
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.payloads.values import is_time, read_time, read_value
from steadywatch.detectors.durations import DAY

Keys = dict[str, Any]
_HOLDERS = ("decodedpayload", "fields", "values", "measurements", "readings", "payload", "data", "object")
_KEPT = {"qos", "timezone", "time_unit", "good"}
_COMMENTS = {"good": "  # the commonest code: confirm in the gateway's manual that it means good"}


def propose(rule: Subscription, seen: dict[str, list[Any]], now: int) -> list[str]:
    """Lines of TOML for the JSON messages that `rule` got, by topic. None where it does as well itself."""
    found = mappings(rule, seen, now)
    lines = [line for topic, keys in found.items() for line in table_lines(topic, keys)]
    if rule.topic in found:
        return ["# This fits the messages. Use it in place of that subscription:", *lines]
    return lines and [f"# These fit the messages. Put them before the subscription to {rule.topic}:", *lines]


def mappings(rule: Subscription, seen: dict[str, list[Any]], now: int) -> dict[str, Keys]:
    """By topic filter: one in place of `rule`, or narrower ones to stand before it. Like topics share a filter."""
    best = {topic: _better(rule, topic, messages, now) for topic, messages in seen.items()}
    alike: dict[tuple[str, int], list[str]] = {}
    for topic in filter(best.get, best):
        alike.setdefault((repr(best[topic]), topic.count("/")), []).append(topic)

    def fits(keys: Keys, topic_filter: str) -> bool:
        others = (topic for topic in filter(topic_pattern(topic_filter).fullmatch, seen) if best[topic] != keys)
        return all(_read_alike(keys, best[topic] or rule, topic, seen[topic], now) for topic in others)

    found: dict[str, Keys] = {}
    for topics in alike.values():
        keys = best[topics[0]] or {}
        if fits(keys, rule.topic):
            return {rule.topic: keys}
        shared = _shared_filter(topics)
        found |= dict.fromkeys([shared] if fits(keys, shared) else [_shared_filter([it]) for it in topics], keys)
    return found


def _shared_filter(topics: list[str]) -> str:
    """
    >>> _shared_filter(["site/1/data", "site/2/data"])
    'site/+/data'
    """
    levels = zip(*(topic.split("/") for topic in topics), strict=True)
    return "/".join(names[0] if len(set(names)) == 1 and is_level(names[0]) else "+" for names in levels)


def is_level(name: str) -> bool:
    """Whether a subscription can spell this level of a topic."""
    return name.isprintable() and name == name.strip() and name != "*" and len(name) <= 100


def fit(rule: Subscription, topic: str, messages: list[Any], now: int) -> Subscription:
    """`rule`, or one that reads these messages better."""
    keys = _better(rule, topic, messages, now)
    return Subscription(topic=rule.topic, **keys) if keys else rule


def table_lines(topic: str, keys: Keys) -> Iterator[str]:
    yield "[[mqtt.subscribe]]"
    for key, given in ({"topic": topic} | keys).items():
        text = json.dumps(given, ensure_ascii=not str(given).isprintable())
        yield f"{key} = {text}{_COMMENTS.get(key, '') if isinstance(given, list) else ''}"


def _trial(rule: Subscription | Keys, topic: str, messages: Sequence[Any], now: int) -> tuple[list[str], int]:
    """The tags and times that it reads, and the number of its complaints."""
    mapping = JsonMapping(rule if isinstance(rule, Subscription) else Subscription(topic=topic, **rule), lambda _: None)
    read: list[str] = []
    complaints = 0
    for message in messages:
        try:
            found = mapping.read(topic, message, now)
        except Rejected:
            complaints += 1
        else:
            read += map(repr, found.readings)
            complaints += len(found.rejections)
    return read, complaints + len(mapping.remarks)


def _read_alike(one: Keys, other: Subscription | Keys, topic: str, messages: list[Any], now: int) -> bool:
    return _trial(one, topic, messages, now) == _trial(other, topic, messages, now)


def _better(rule: Subscription, topic: str, messages: list[Any], now: int) -> Keys | None:
    before, complaints = _trial(rule, topic, messages, now)
    if before and not complaints and not rule.plain:
        return None
    keys = _fitted(messages, now) | {key: getattr(rule, key) for key in sorted(_KEPT & rule.model_fields_set)}
    for attempt in (keys, keys | {"time": False}):
        try:
            after, left = _trial(attempt, topic, messages, now)
        except ValueError:  # a key with a brace or a star in it
            return None
        if after:
            gains = not before or left < complaints or (left == complaints and bool({"tag", "time"} & set(keys)))
            return attempt if gains else None
    return None


def _fitted(messages: list[Any], now: int) -> Keys:
    listed = Counter(path for message in messages for path in _lists(message)).most_common(1)
    list_path = listed[0][0] if listed else ""
    items = [(item, Scope(each, None, outermost=True)) for each in messages for item in _items(each, list_path)]
    values = Counter(path for item, _ in items if (path := _value_path(item))).most_common(1)
    value = values[0][0] if values else "*"
    found = [
        match
        for item, around in items
        for match in matches(item, value, Scope(item, around, outermost=True))
        if read_value(match.given) is not None
    ]
    keys: Keys = {"list": list_path, "value": value, "tag": _tag(found, value, bool(list_path))}
    keys |= {"time": _time_path(found, now), "good": _good(found)}
    return {key: given for key, given in keys.items() if given}


def _items(message: Any, list_path: str) -> list[dict[str, Any]]:
    items = look_up(message, list_path)
    return [item for item in (items if type(items) is list else [message]) if type(item) is dict]


def _lists(within: Any, path: str = "") -> Iterator[str]:
    """The paths of lists of records, unless the message keeps its numbers elsewhere."""
    if type(within) is list and usual.holds_records(within):
        yield path
    elif type(within) is dict and not (usual.keys_of(within, usual.VALUES) or _holder(within)):
        for key, member in within.items():
            yield from _lists(member, f"{path}.{key}" if path else key)


def _holder(table: dict[str, Any]) -> str:
    return next((key for key in usual.keys_of(table, _HOLDERS) if type(table[key]) is dict), "")


def _value_path(item: dict[str, Any]) -> str:
    numbers = [key for key, given in item.items() if type(given) in (int, float) and not is_time(given)]
    # Beside a current and a power, "V" is a voltage.
    values = [key for key in usual.keys_of(item, usual.VALUES) if key != "V" or len(numbers) < 3]
    values += [key for key in usual.keys_of(item, ("data", "datavalue")) if read_value(item[key]) is not None]
    inner = next(iter(values), "") or _holder(item)
    members = {key: each for key, each in item.items() if type(each) is dict}
    if inner in members:
        return f"{inner}.{_value_path(members[inner]) or '*'}"
    if inner and type(item[inner]) is not list:
        return inner
    if records := next(_lists(item), ""):
        return f"{records}.*.{_value_path(_items(item, records)[0]) or '*'}"
    paths = Counter(filter(None, map(_value_path, members.values())))
    if len(paths) == 1 and "*" not in (path := next(iter(paths))):
        return f"*.{path}"
    return next((f"{key}.{path}" for key, each in members.items() if "*" in (path := _value_path(each))), "")


def _tag(found: list[Match], value: str, listed: bool) -> str:
    """A name for an item that is one sensor's, and each further name that tells readings apart."""
    scopes = [scope for match in found for scope in match.scope.outwards()]
    keys = dict.fromkeys(key for scope in scopes for key in _naming_keys(scope, listed and scope.outer is not None))
    has_fields = any(match.field for match in found)
    chosen: list[str] = []
    names: list[tuple[Any, ...]] = [()] * len(found)
    for key in keys:
        parts = [match.scope.nearest(key) for match in found]
        if all(type(part) in (str, int) for part in parts):
            longer = [(*name, part) for name, part in zip(names, parts, strict=True)]
            needs_one = listed and usual.word(key) == "name" if has_fields else listed or value != "value"
            if len(set(longer)) > len(set(names)) or (needs_one and not chosen):
                chosen, names = [key, *chosen], longer
    return "/".join(f"{{{part}}}" for part in ["topic", *chosen, *["field"] * has_fields]) if chosen else ""


def _naming_keys(scope: Scope, others: bool) -> list[str]:
    """A message's own `id` or other text may change with each message, and would make a tag of each."""
    table = scope.table
    known = usual.sensor_name(table, ids=others)
    named = [key for key in usual.keys_of(table, usual.NAMES) if table[key] in known]
    telegraf = [f"tags.{key}" for key in table["tags"]] if type(table.get("tags")) is dict else []
    texts = [key for key, given in table.items() if type(given) is str and read_value(given) is None]
    spoken_for = {*scope.quality_keys, *scope.time_keys}
    unnamed = [key for key in texts if others and not named and key not in spoken_for and not is_time(table[key])]
    return named + telegraf + unnamed[:1]


def _time_path(found: list[Match], now: int) -> str:
    """Where no usual key holds the time: any that is within a day of now."""
    scopes = list(found[0].scope.outwards()) if found else []
    if not any(scope.time_keys for scope in scopes):
        for scope in scopes:
            for path, given, *_ in matches(scope.table, "*", scope):
                if is_time(given) and abs(read_time(given) - now) < DAY and found[0].scope.nearest(path) is given:
                    return path
    return ""


def _good(found: list[Match]) -> list[int | str]:
    """The commonest of the codes that systems disagree on, unless a code that is surely good has come too."""
    qualities = (match.scope.usual_quality for match in found)
    codes = [(code := usual.code_of(given), usual.verdict(key, code)) for key, given in qualities if key]
    doubtful = Counter(code for code, good in codes if good is None)
    if any(good for _, good in codes):
        return []
    return [int(code) if code.isdecimal() else code for code, _ in doubtful.most_common(1)]
