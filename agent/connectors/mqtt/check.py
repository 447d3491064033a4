"""Try the broker, and show what its first messages map to."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from steadywatch.agent.connectors.mqtt.backlog import QUEUE_CURE
from steadywatch.agent.connectors.mqtt.connection import Connection, connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.wire import Message
from steadywatch.agent.decoded import Rejected
from steadywatch.agent.errors import UserError
from steadywatch.agent.payloads.decoder import Decoder, topic_pattern
from steadywatch.agent.payloads.found import Found
from steadywatch.agent.payloads.mapping import parse
from steadywatch.agent.payloads.proposals import propose
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.ports import Trial
from steadywatch.agent.times import wall_clock

QUEUE_TRIED = 5_000
QUIET_SECONDS = 3.0


def check(broker: MqttSettings, trial: Trial) -> Iterator[str]:
    with connect(broker, passing_client_id(), largest=trial.limits.payload_size) as connection:
        for subscription in broker.subscribe:
            connection.subscribe(subscription.topic, qos=0)
        topics = ", ".join(subscription.topic for subscription in broker.subscribe)
        purpose = f"subscribed to {topics}" if topics else "for output only"
        yield f"{broker.url}, MQTT {connection.version}, {purpose}"
        yield from (f"{lack}." for lack in connection.lacks)
        if connection.version != "5":
            yield "MQTT 3.1.1 keeps a dead agent's states: have their readers heed the `expires` in each."
        elif topics:
            yield from _session_shortfall(broker)
        if any(rule.format == "sparkplug" and not rule.rebirth for rule in broker.subscribe):
            yield "Without rebirth = true, an outage can leave a Sparkplug node's aliases unread until its birth."
        if trial.may_publish:
            yield _measure_queue(broker)
        elif topics:
            yield f"The broker must keep readings while the agent is away: {QUEUE_CURE}. --measure-queue tries it."
        trial.sightings.complete &= not topics
        if topics and trial.messages:
            yield from _first_messages(broker, connection, trial)
        else:
            trial.sightings.silent += map(_possible_names, broker.subscribe)


def _session_shortfall(broker: MqttSettings) -> list[str]:
    """Only a client that asks for a session is told how long it is kept."""
    client_id = passing_client_id()
    try:
        with connect(broker, client_id, persistent=True) as connection:
            shortfall = connection.session_shortfall
        connect(broker, client_id).close()  # which ends the session
    except BrokerError as error:
        return [f"How long the broker keeps a session could not be tried: {error}."]
    return [f"{shortfall}."] if shortfall else []


def _measure_queue(broker: MqttSettings) -> str:
    """Leave a session behind, publish to it, and count what it then holds."""
    client_id = passing_client_id()
    topic = f"{broker.prefix}/check/{client_id}"
    try:
        with connect(broker, client_id, persistent=True) as reader:
            reader.subscribe(topic)
        with connect(broker, passing_client_id()) as writer:
            for _ in range(QUEUE_TRIED):
                writer.send(topic, "null")
            writer.flush()
        kept, deadline = 0, time.monotonic() + QUIET_SECONDS
        with connect(broker, client_id, persistent=True) as reader:
            while kept < QUEUE_TRIED and time.monotonic() < deadline:
                if messages := reader.poll(0.1):
                    reader.acknowledge(*(message.mid for message in messages if message.qos))
                    kept, deadline = kept + len(messages), time.monotonic() + QUIET_SECONDS
    finally:
        connect(broker, client_id).close()  # which ends the session
    if kept < QUEUE_TRIED:
        raise UserError(f"the broker kept {kept:,} of {QUEUE_TRIED:,} messages for an absent client: {QUEUE_CURE}")
    return f"The broker kept all {QUEUE_TRIED:,} messages for an absent client."


def passing_client_id() -> str:
    """With the agent's own, the broker would throw the agent off and hand us its queued readings."""
    return f"steadywatchcheck{secrets.token_hex(3)}"


def _first_messages(broker: MqttSettings, connection: Connection, trial: Trial) -> Iterator[str]:
    decoder = Decoder(broker.subscribe, broker.prefix, trial.limits)
    silent = {subscription.topic: topic_pattern(subscription.topic) for subscription in broker.subscribe}
    seen: list[Message] = []
    deadline, shown = time.monotonic() + trial.seconds, 0
    while (shown < trial.messages or silent or trial.sightings.awaited) and (left := deadline - time.monotonic()) > 0:
        for message in connection.poll(min(left, 0.5)):
            topic = message.topic
            first_of = [name for name, pattern in silent.items() if pattern.fullmatch(topic)]
            decoded = decoder.decode(topic, message.payload, message.retain, wall_clock())
            trial.sightings.add((tag for tag, _, _ in decoded.readings), topic)
            if topic.startswith(f"{broker.prefix}/") or (shown >= trial.messages and not first_of):
                continue
            shown += 1
            seen.append(message)
            silent = {name: pattern for name, pattern in silent.items() if name not in first_of}
            decoded.resent = "retained" if message.retain else None
            yield (topic if topic.isprintable() else ascii(topic)) + (" (retained)" if message.retain else "")
            yield from (f"  {line}" for line in trial.describe(decoded))
            yield from (f"  {remark}" for remark in (decoded.remarks if isinstance(decoded, Found) else ()))
    cure = "check the topic and the broker's access list, or raise --wait"
    yield from (f"Nothing came on {name} in {trial.seconds:g} s: {cure}." for name in silent)
    trial.sightings.silent += (_possible_names(rule) for rule in broker.subscribe if rule.topic in silent)
    yield from _proposals(broker, seen, trial)


def _possible_names(rule: Subscription) -> re.Pattern[str]:
    """Unless a template gives it, a tag is its topic or lies below it."""
    named = rule.tag or rule.format == "sparkplug"
    return re.compile(".*" if named else f"{topic_pattern(rule.topic).pattern}(?:/.*)?")


def _proposals(broker: MqttSettings, seen: list[Message], trial: Trial) -> Iterator[str]:
    for rule in broker.subscribe:
        pattern = topic_pattern(rule.topic)
        parsed: dict[str, list[Any]] = defaultdict(list)
        for message in seen:
            if rule.format == "json" and pattern.fullmatch(message.topic):
                with suppress(Rejected):
                    parsed[message.topic].append(parse(message.payload, trial.limits.nesting))
        yield from propose(rule, parsed, wall_clock())
        seen = [message for message in seen if not pattern.fullmatch(message.topic)]
