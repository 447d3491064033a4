"""Retained states that an agent has left at the broker, and has since forgotten along with its state folder."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress

from steadywatch.agent.connectors.mqtt.connection import connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.topics import topic_name
from steadywatch.agent.connectors.mqtt.wire import Message
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.events import StateChange, UnitChange

QUIET_SECONDS = 0.05  # MQTT doesn't say when the last retained message has come


def find_leftovers(broker: MqttSettings) -> list[StateChange | UnitChange]:
    """An `unknown` for each that says otherwise. It connects on its own, as a broker may hang up on the request."""
    retained: list[Message] = []
    with suppress(BrokerError), connect(broker) as connection:
        for kind in ("state", "unit"):
            connection.subscribe(f"{broker.prefix}/{kind}/#", qos=0)
        while more := [message for message in connection.poll(QUIET_SECONDS) if message.retain]:
            retained += more
    return list(_withdrawals(broker.prefix, retained, wall_clock()))


def _withdrawals(prefix: str, retained: list[Message], now: int) -> Iterable[StateChange | UnitChange]:
    for message in retained:
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            fields = json.loads(message.payload)
            if fields["state"] == "unknown":
                continue
            if "tag" in fields and message.topic == f"{prefix}/state/{topic_name(fields['tag'])}":
                yield StateChange(fields["tag"], "unknown", now, "stale", "its saved state is gone", 0, math.nan)
            elif message.topic == f"{prefix}/unit/{topic_name(fields['unit_name'])}":
                yield UnitChange(fields["unit_name"], "unknown", now, (), now)
