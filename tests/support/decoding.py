"""A decoder for given subscriptions, and what it says in a form that compares."""

import math

from steadywatch.agent.decoded import Rejected
from steadywatch.agent.payloads.decoder import Decoder
from steadywatch.agent.runtime.order.orderer import check_reading
from steadywatch.agent.settings import parse_settings

NOW = 1_800_000_000_000_000
BAD = "bad"


class Guarded:
    """A decoder, with the agent's first checks behind it. Its readings are in order, and stamped if need be."""

    def __init__(self, settings, latest):
        self._limits, self._latest = settings.limits, dict(latest)
        self.decoder = Decoder(settings.mqtt.subscribe, settings.mqtt.prefix, settings.limits, self._latest.get)
        self.save, self.restore = self.decoder.save, self.decoder.restore

    def decode(self, topic, payload, retained, arrived):
        decoded = self.decoder.decode(topic, payload, retained, arrived)
        decoded.resent = "retained" if retained else None
        given, decoded.readings, decoded.rejections = decoded.readings, [], list(decoded.rejections)
        for tag, time, value in sorted(given, key=lambda reading: reading[1] or arrived):
            try:
                check_reading(tag, time, decoded, self._limits, arrived)
            except Rejected as rejected:
                decoded.rejections.append(rejected.rejection)
            else:
                self._latest[tag] = arrived if time is None else time
                decoded.readings.append((tag, self._latest[tag], value))
        return decoded


def make_decoder(*subscriptions, latest=None, saved=None, agent=None, **limits):
    mqtt = {"url": "mqtt://127.0.0.1", "subscribe": [{"topic": "#", **each} for each in subscriptions or [{}]]}
    decoder = Guarded(parse_settings({"mqtt": mqtt, "limits": limits, "agent": agent or {}}), latest or {})
    for key, state in (saved or {}).items():
        if state is not None:
            decoder.restore(key, state)
    return decoder


def told(decoded):
    """The reasons for its rejections, then its readings."""
    readings = [(tag, time, BAD if math.isnan(value) else value) for tag, time, value in decoded.readings]
    return [reason for reason, _ in decoded.rejections] + readings
