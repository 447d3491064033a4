"""Asking a broker for a connection, and what each kind of refusal means."""

import ssl
from typing import Any, NamedTuple

from paho.mqtt.client import MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.mqtt.wire import Wire
from steadywatch.agent.errors import UserError
from steadywatch.detectors.durations import SECOND

MOST_UNACKNOWLEDGED = 65_535
_UNSUPPORTED_VERSION = 132
_NOT_ALLOWED = (134, 135)
_NO_SUCH_WILL = (154, 155)
_FOR_EVER = 0xFFFFFFFF


class BrokerError(UserError):
    """The broker can't be reached, refused something, or went away. Trying again may help."""


class VersionRefusedError(BrokerError):
    """What a broker without MQTT 5 does: it says so, or just hangs up."""


class WillRefusedError(BrokerError):
    """The broker has no retain, or no QoS 1."""


class Hello(NamedTuple):
    """`will` is its topic, its text, its QoS, and whether it is retained."""

    client_id: str
    five: bool
    persistent: bool
    will: tuple[str, str, int, bool] | None


def session_seconds(broker: MqttSettings) -> int:
    return min(max(broker.session_expiry // SECOND, 1), _FOR_EVER)


def say_hello(broker: MqttSettings, hello: Hello, largest: int) -> Wire:
    """An open socket, with the request queued."""
    client = Wire(
        CallbackAPIVersion.VERSION2,
        hello.client_id,
        clean_session=None if hello.five else not hello.persistent,
        protocol=MQTTv5 if hello.five else MQTTv311,
        reconnect_on_failure=False,
    )
    client.prepare(largest)
    if broker.username:
        client.username_pw_set(broker.username, broker.password())
    if context := broker.tls_context():
        client.tls_set_context(context)
    if hello.will:
        client.will_set(*hello.will)
    session: dict[str, Any] = {}
    if hello.five:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = MOST_UNACKNOWLEDGED
        if hello.persistent:
            properties.SessionExpiryInterval = session_seconds(broker)
        session = {"clean_start": not hello.persistent, "properties": properties}
    try:
        client.connect(broker.host, broker.port, broker.keepalive // SECOND, **session)
    except ssl.SSLCertVerificationError as error:
        cure = "set ca_file to the authority that signed it, and use the host name that it was made for"
        raise BrokerError(f"the certificate of {broker.url} fails ({error.verify_message}): {cure}") from None
    except OSError as error:
        cure = "check that the broker runs there, and whether the port is for mqtt:// or mqtts://"
        raise BrokerError(f"can't connect to {broker.url} ({error.strerror or error}): {cure}") from None
    return client


def refusal(broker: MqttSettings, version: str, verdict: ReasonCode) -> BrokerError:
    what = f"{broker.url} refused the MQTT {version} connection ({verdict})"
    if verdict.value == _UNSUPPORTED_VERSION:
        return VersionRefusedError(what)
    if verdict.value in _NO_SUCH_WILL:
        return WillRefusedError(what)
    cure = f"check {broker.login}" if verdict.value in _NOT_ALLOWED else "see the broker's log"
    return BrokerError(f"{what}: {cure}")
