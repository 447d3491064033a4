"""Listen to a broker, and find the subscriptions that read what came."""

import math
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from steadywatch.agent.connectors.mqtt.check import passing_client_id
from steadywatch.agent.connectors.mqtt.connection import connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.wire import Message
from steadywatch.agent.decoded import Rejected
from steadywatch.agent.init.outputs import USUAL_PREFIX, free_prefix, output_prefixes
from steadywatch.agent.init.survey import SourceSurvey, key_lines, tag_lines
from steadywatch.agent.limits import Limits
from steadywatch.agent.payloads.decoder import Decoder, topic_pattern
from steadywatch.agent.payloads.found import Found
from steadywatch.agent.payloads.mapping import parse
from steadywatch.agent.payloads.proposals import Keys, is_level, mappings, table_lines
from steadywatch.agent.payloads.sparkplug import NAMESPACE
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.times import wall_clock
from steadywatch.agent.words import counted, some

MOST_TOPICS = 20_000
MOST_BYTES = 50_000_000
REPEATS, REPEATED_BYTES = 10_000, 500_000  # of the messages that follow each topic's first two
MOST_BRANCHES = 8  # beyond these, one subscription takes in the whole broker
LISTED = 30  # tags, in all
_LIMITS = Limits()
_REBIRTH = "# rebirth = true  # lets the agent ask a node for the names behind its aliases; this writes to the node"


def listen(keys: dict[str, str], only: Sequence[str], seconds: float) -> SourceSurvey:
    """`keys` are those of [mqtt]. It publishes nothing."""
    asked = list(dict.fromkeys(it if it.endswith(("#", "+")) else f"{it.rstrip('/')}/#" for it in only))
    broker = parse_settings({"mqtt": keys | {"subscribe": [{"topic": it} for it in asked]}}, source="init").mqtt
    assert broker
    messages, notes = _hear(broker, asked, seconds)
    outputs = output_prefixes(messages)
    if (prefix := free_prefix(messages)) != USUAL_PREFIX:
        notes.append(f"Another agent is online under {USUAL_PREFIX}/, so this one publishes under {prefix}/.")
    foreign = outputs - {prefix}
    messages = [it for it in messages if not it.topic.startswith(tuple(f"{each}/" for each in outputs))]
    filters = asked or _branches({it.topic for it in messages}, foreign)
    rules = _rules(filters, messages)
    lines = ["[mqtt]", *key_lines(keys | {"url": broker.url} | ({} if prefix == USUAL_PREFIX else {"prefix": prefix}))]
    survey = SourceSurvey(lines, notes=notes)
    tags = _read(rules, messages, survey)

    # What gave no number is left out, unless all did: those topics may yet bring one.
    if tags and not asked:
        for branch in (it for it in filters if not it.startswith(NAMESPACE)):
            if not any(map(topic_pattern(branch).fullmatch, tags)):
                del rules[branch]
    rules = rules or {"plant/#" if foreign else "#": {}}
    by_rule: dict[str, list[str]] = defaultdict(list)
    for topic, its_tags in tags.items():
        by_rule[next(it for it in rules if topic_pattern(it).fullmatch(topic))] += its_tags
    for topic, mapping in rules.items():
        lines += ["", *tag_lines(by_rule[topic], max(4, LISTED // len(rules))), *table_lines(topic, mapping)]
        # 0 is also what a dead device sends, with its last value.
        if mapping.get("good") == [0] and all(len(set(survey.tags[tag])) < 2 for tag in by_rule[topic]):
            lines[-1] = f"# {lines[-1]}"
            del mapping["good"]
            notes.append(f"The readings of {topic} count as bad until you confirm their quality code: see `good`.")
        lines += [_REBIRTH] * topic.startswith(NAMESPACE)
    notes += _advice(rules, messages, foreign, seconds)
    return survey


def _hear(broker: MqttSettings, filters: Sequence[str], seconds: float) -> tuple[list[Message], list[str]]:
    """The messages in their order, and a note if there were too many."""
    kept: list[Message] = []
    topics: Counter[str] = Counter()
    size = repeats = repeated_size = 0
    with connect(broker, passing_client_id(), largest=_LIMITS.payload_size) as connection:
        try:
            for topic_filter in filters or ["#"]:
                connection.subscribe(topic_filter, qos=0)
        except BrokerError as error:
            raise BrokerError(f"{error}, or name a topic with --only") from None
        with suppress(BrokerError):  # a user that may not read it
            for topic_filter in [f"{USUAL_PREFIX}/status", f"{USUAL_PREFIX}/+/status"] if filters else []:
                connection.subscribe(topic_filter, qos=0)
        print(f"Listening to {broker.url} for {seconds:g} s", file=sys.stderr, flush=True)
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            for message in connection.poll(min(left, 0.5)):
                topics[message.topic] += 1
                if topics[message.topic] > 2:
                    repeats, repeated_size = repeats + 1, repeated_size + len(message.payload)
                    if repeats > REPEATS or repeated_size > REPEATED_BYTES:
                        continue
                kept.append(message)
                if (size := size + len(message.payload)) > MOST_BYTES or len(topics) >= MOST_TOPICS:
                    most = f"{MOST_TOPICS:,} topics or {MOST_BYTES // 10**6} MB"
                    return kept, [f"It stopped listening at {most}, and may have missed some: choose with --only."]
    return kept, []


def _branches(topics: Collection[str], foreign: Collection[str]) -> list[str]:
    """Wide filters, so as to take in the slow tags too, but none that takes in another agent's output."""
    around = {"/".join(it.split("/")[:depth]) for it in foreign for depth in range(1, it.count("/") + 2)}
    branches = set()
    for topic in topics:
        levels, depth = topic.split("/"), 2 if topic.startswith(f"{NAMESPACE}/") else 1
        while depth < len(levels) and "/".join(levels[:depth]) in around:
            depth += 1
        if levels[:2] != [NAMESPACE, "STATE"]:
            last = ["+"] if depth == len(levels) or not is_level(levels[depth - 1]) else [levels[depth - 1]]
            upper = [level if is_level(level) else "+" for level in levels[: depth - 1]]
            branches.add("/".join([*upper, *last, *["#"] * (depth < len(levels))]))
    sparkplug = sorted(it for it in branches if it.startswith(f"{NAMESPACE}/"))
    others = sorted(branches.difference(sparkplug), key=lambda it: (it.startswith("+"), it))
    others = [it for it in others if not any(_takes_in(it, prefix) for prefix in foreign)]
    if len(sparkplug) > MOST_BRANCHES:
        sparkplug = [f"{NAMESPACE}/#"]
    return [*sparkplug, *(["#"] if len(others) > MOST_BRANCHES and not foreign else others)]


def _takes_in(topic_filter: str, prefix: str) -> bool:
    return bool(topic_pattern(topic_filter).fullmatch(f"{prefix}/live/tag"))


def _rules(filters: Sequence[str], messages: Sequence[Message]) -> dict[str, Keys]:
    """Each subscription's mapping, in the file's order."""
    parsed: dict[str, list[Any]] = defaultdict(list)
    for message in messages:
        with suppress(Rejected):
            payload = parse(message.payload, _LIMITS.nesting)
            parsed[message.topic].append(payload)
    rules: dict[str, Keys] = {}
    for topic_filter in filters:
        rule = Subscription(topic=topic_filter)
        seen = {it: parsed.pop(it) for it in list(filter(topic_pattern(topic_filter).fullmatch, parsed))}
        found = mappings(rule, seen, wall_clock()) if rule.format == "json" else {}
        if topic_filter == "+" and len(seen) == 1 and is_level(lone := next(iter(seen))):
            found = dict.fromkeys([lone], found["+"]) if found else {}  # one gateway says nothing of other topics
        rules |= found
        rules.setdefault(topic_filter, {})
    return rules


def _read(rules: dict[str, Keys], messages: Sequence[Message], survey: SourceSurvey) -> dict[str, list[str]]:
    """Read the messages as the agent would, into the survey. Returns the tags that each topic began."""
    decoder = Decoder([Subscription(topic=topic, **keys) for topic, keys in rules.items()], USUAL_PREFIX, _LIMITS)
    tags: dict[str, list[str]] = defaultdict(list)
    live: Counter[str] = Counter()
    unread: dict[str, str] = {}
    read: set[str] = set()
    for message in messages:
        found = decoder.decode(message.topic, message.payload, message.retain, wall_clock())
        for tag, _, value in found.readings:
            if tag.isprintable() and 0 < len(tag) <= _LIMITS.tag_length:
                if tag not in survey.tags:
                    tags[message.topic].append(tag)
                survey.tags.setdefault(tag, []).extend([value] * math.isfinite(value))
                live[tag] += not message.retain
                read.add(message.topic)
        if found.rejections:
            unread[message.topic] = found.rejections[0].detail
        survey.notes += (
            f"Under {message.topic!r}, {it}." for it in (found.remarks if isinstance(found, Found) else ())
        )
    survey.current = {tag for tag, count in live.items() if count > 1}
    if reasons := [why for topic, why in unread.items() if topic not in read]:
        survey.notes.append(f"{counted(len(reasons), 'topic')} gave no number, such as {reasons[0]}.")
    if retained := [tag for tag, count in live.items() if not count]:
        survey.notes.append(f"Only retained messages came for {some(retained)}: their states need new readings.")
    return tags


def _advice(rules: dict[str, Keys], messages: Sequence[Message], foreign: set[str], seconds: float) -> Iterator[str]:
    if not messages:
        yield (
            f"No readings came in {seconds:g} s, so it subscribes to {some([*rules])}. If your tags are slow, delete "
            "the file and raise --wait. If they are not, check the broker's access list."
        )
    if guessed := [topic for topic, keys in rules.items() if "good" in keys]:
        yield f"The quality code of {some(guessed)} is taken to mean good: confirm it, at `good` in the file."
    if any(topic.startswith(NAMESPACE) for topic in rules):
        yield "A Sparkplug node that sends aliases is read only from its next birth: restart it, or see `rebirth`."
    for prefix in sorted(foreign):
        if wide := [topic for topic in rules if _takes_in(topic, prefix)]:
            yield f"{wide[0]} takes in another agent's output under {prefix!r}: subscribe to less."
