"""Telling agents' output from a plant's readings: a label that is read as a tag would be labelled in turn."""

import re
from collections.abc import Iterable
from contextlib import suppress

from steadywatch.agent.connectors.mqtt.topics import topic_name
from steadywatch.agent.connectors.mqtt.wire import Message
from steadywatch.agent.decoded import Rejected
from steadywatch.agent.payloads.mapping import parse

USUAL_PREFIX = "steadywatch"
_KINDS = {"live": ("tag", "live"), "state": ("tag", "since"), "unit": ("unit_name", "blocking")}
_KIND = re.compile(f"/({'|'.join(_KINDS)})/")


def output_prefixes(messages: Iterable[Message]) -> set[str]:
    """Of the agents that publish here, or have left retained messages."""
    prefixes: set[str] = set()
    for message in messages:
        topic = message.topic
        if topic.startswith(f"{USUAL_PREFIX}/"):
            prefixes.add(USUAL_PREFIX)
        elif _KIND.search(topic):
            with suppress(Rejected):
                told = parse(message.payload, 4)
                for kind, (name, mark) in _KINDS.items():
                    if type(told) is dict and mark in told and type(told.get(name)) is str:
                        prefixes |= {topic.removesuffix(f"/{kind}/{topic_name(told[name])}")} - {topic}
    return prefixes


def free_prefix(messages: Iterable[Message]) -> str:
    """Two agents can't share one. Below the usual one, the first agent doesn't read the second's output."""
    taken = {it.topic.removesuffix("/status") for it in messages if it.payload == b"online"}
    others = (f"{USUAL_PREFIX}/{number}" for number in range(2, len(taken) + 2))
    return next(prefix for prefix in (USUAL_PREFIX, *others) if prefix not in taken)
