"""Brokers with limits and habits of their own, power cuts, and two agents on one broker."""

import json
import select
import socket
import socketserver
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from steadywatch.agent.connectors.mqtt.wire import Wire
from steadywatch.agent.limits import Limits
from steadywatch.agent.payloads.sparkplug_schema import Payload
from steadywatch.agent.sightings import Sightings
from steadywatch.detectors.durations import SECOND
from tests.support.agents import Listener, mqtt_settings, publish, retained, running, send, settings_in
from tests.support.servers import HOST, Mosquitto, wait_for

STEADY = '[defaults]\nwindow = "60s"\ntolerance = 1\nstale_after = "1h"\n[units.u]\ntags = ["plant/a"]\n'


def lately(count, tag="plant/a", ago=0):
    now = time.time_ns() // 1000 - ago * SECOND
    return [(tag, now - (count - number) * SECOND, 10 + 0.01 * (number % 3)) for number in range(count)]


def losses(agent):
    return {cause: loss.total for cause, loss in agent.health().losses.items()}


def state(broker, topic="state/plant/a"):
    return (retained(broker, topic) or {}).get("state")


@contextmanager
def relayed(broker, upwards=bytes, downwards=bytes):
    """A broker whose input and output pass through these. One that returns nothing hangs up."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            relay.connections += 1
            with socket.create_connection((HOST, broker.port)) as upstream, suppress(OSError):
                routes = {self.request: (upstream, upwards), upstream: (self.request, downwards)}
                while data := (ready := select.select(list(routes), [], [])[0][0]).recv(65536):
                    if not (data := routes[ready][1](data)):
                        return
                    routes[ready][0].sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        relay = SimpleNamespace(url=f"mqtt://{HOST}:{server.server_address[1]}", connections=0)
        yield relay
        server.shutdown()


def test_what_is_retained_lasts_while_the_agent_lives_and_expires_after_a_power_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.connectors.mqtt.sink.STATES_A_TURN", 1)  # so the unit waits for its turn
    with Mosquitto(tmp_path) as broker, Listener(broker) as listener:
        with running(tmp_path, mqtt_settings(broker, 'keepalive = "2s"') + STEADY):
            publish(broker, lately(100))
            wait_for(lambda: [each["state"] for each in listener.messages("state/plant/a")].count("steady") >= 3)
            wait_for(lambda: retained(broker, "status") == "online" and state(broker, "unit/u") == "steady")
            for topic in ("state/plant/a", "unit/u"):
                assert listener.messages(topic)[-1] == listener.messages(topic)[-2]
            saved = broker.folder / "mosquitto.db"
            broker.process.send_signal(10)  # SIGUSR1: save now
            wait_for(saved.exists)
            broker.stop(kill=True)
        assert b"online" in saved.read_bytes()
        broker.start()
        wait_for(lambda: not any(retained(broker, topic) for topic in ("status", "state/plant/a", "unit/u")))


def test_where_nothing_expires_states_say_when_they_do_and_a_stopping_agent_withdraws_them(tmp_path, broker):
    with running(tmp_path, mqtt_settings(broker, 'protocol = "3.1.1"\nkeepalive = "2s"') + STEADY):
        publish(broker, lately(100))
        wait_for(lambda: state(broker) == state(broker, "unit/u") == "steady")
        for topic in ("state/plant/a", "unit/u"):
            first = retained(broker, topic)["expires"]
            assert datetime.fromisoformat(first).timestamp() <= time.time() + 3
            wait_for(lambda topic=topic, first=first: retained(broker, topic)["expires"] > first)
    wait_for(lambda: retained(broker, "status") == "offline")
    assert state(broker) == state(broker, "unit/u") == "unknown"


def test_a_backlog_is_not_retained_and_online_follows_the_current_states(tmp_path):
    broker = Mosquitto(tmp_path, extra="log_type debug")
    readings = [*lately(100, ago=20), *(("plant/a", when, 50.0) for _, when, _ in lately(10))]
    with running(tmp_path, f'[mqtt]\nurl = "{broker.url}"\n{STEADY}', readings=lambda *_: iter([readings])) as agent:
        wait_for(lambda: agent.health().readings == 110)
        with broker:
            wait_for(lambda: "r1, m" in broker.log and "'steadywatch/status'" in broker.log and agent.wait(0))
    sent = [line for line in broker.log.splitlines() if "Received PUBLISH" in line]
    kept = [line.split("'")[1].removeprefix("steadywatch/") for line in sent if ", r1," in line]
    assert sum("state/plant/a" in line for line in sent) > 3
    assert kept[:3] == ["state/plant/a", "unit/u", "status"]


def test_an_agent_whose_output_falls_behind_is_not_online(tmp_path, mosquitto):
    slow = threading.Event()

    def link(data):
        time.sleep(0.2 * slow.is_set())
        return data

    with (
        relayed(mosquitto, upwards=link) as far,
        Listener(mosquitto) as listener,
        running(tmp_path, mqtt_settings(far, 'keepalive = "3s"')),
    ):
        wait_for(lambda: listener.last("status") == "online")
        slow.set()
        publish(mosquitto, lately(5000))
        wait_for(lambda: listener.last("status") == "offline")
        slow.clear()
        wait_for(lambda: listener.last("status") == "online")
        assert len(listener.labels("live", "plant/a")) == 5000


@pytest.mark.parametrize(
    ("limit", "cost"),
    [("retain_available false", "no retained"), ("max_qos 0", "no QoS 1"), ("max_qos 0\nretain_available false", "no")],
)
def test_a_brokers_limits_are_honoured_and_their_cost_is_said(tmp_path, caplog, limit, cost):
    with (
        Mosquitto(tmp_path, extra=limit) as broker,
        Listener(broker) as listener,
        running(tmp_path, mqtt_settings(broker)),
    ):
        publish(broker, lately(20))
        wait_for(lambda: len(listener.messages("live/plant/a")) == 20 and listener.last("state/plant/a"))
    assert f"has {cost}" in caplog.text
    assert "ended" not in caplog.text


def test_a_topic_that_the_broker_hangs_up_on_is_named_and_remembered(tmp_path, mosquitto, caplog):
    deep = "plant/1/2/3/4/5/6"
    with (
        relayed(mosquitto, upwards=lambda data: b"" if deep.encode() in data else data) as strict,
        Listener(mosquitto) as listener,
        running(tmp_path, mqtt_settings(strict)) as agent,
    ):
        publish(mosquitto, [reading for pair in zip(lately(60, deep), lately(60), strict=True) for reading in pair])
        wait_for(lambda: len(listener.labels("live", "plant/a")) == 60 and not agent.health().sinks["mqtt"].waiting)
        assert agent.health().sinks["mqtt"].refused >= 60
        assert strict.connections < 20
    assert f"hangs up on the topic 'steadywatch/live/{deep}'" in caplog.text
    assert "client id" not in caplog.text


def test_a_broker_that_hangs_up_on_every_message_gets_none_set_aside(tmp_path, mosquitto):
    with (
        relayed(mosquitto, upwards=lambda data: b"" if data[0] >> 4 == 3 else data) as strict,
        running(tmp_path, f'[mqtt]\nurl = "{strict.url}"', readings=lambda *_: iter([lately(5)])) as agent,
    ):
        wait_for(lambda: strict.connections >= 6)
        assert agent.health().sinks["mqtt"].refused == 0


@pytest.mark.parametrize(("seconds", "told"), [(3600, True), (0, True), (7 * 86400, False)])
def test_a_session_that_the_broker_shortens_is_reported(tmp_path, mosquitto, caplog, seconds, told):
    def shorten(data):
        if data[0] != 0x20:
            return data
        return bytes([0x20, data[1] + 5, *data[2:4], data[4] + 5, 0x11]) + seconds.to_bytes(4) + data[5:]

    with relayed(mosquitto, downwards=shorten) as forgetful:
        with running(tmp_path, mqtt_settings(forgetful)) as agent:
            wait_for(lambda: not agent.health().problem)
        broker = settings_in(tmp_path, mqtt_settings(forgetful)).mqtt
        checked = " ".join(
            broker.check(SimpleNamespace(limits=Limits(), may_publish=False, messages=0, sightings=Sightings([], {})))
        )
    assert [text.count("of mqtt.session_expiry") for text in (caplog.text, checked)] == [told, told]


def test_a_broker_that_never_owns_to_a_session_has_lost_none(tmp_path, mosquitto):
    with relayed(mosquitto, downwards=lambda data: data.replace(b"\x20\x02\x01\x00", b"\x20\x02\0\0")) as activemq:
        settings = mqtt_settings(activemq, 'protocol = "3.1.1"')
        with running(tmp_path, settings):
            pass
        publish(mosquitto, lately(30))
        with running(tmp_path, settings) as agent:
            wait_for(lambda: agent.health().readings == 30)
            assert not losses(agent)


@pytest.mark.parametrize(("queue", "lost"), [(200, {"broker_queue": pytest.approx(400, abs=60)}), (0, {})])
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_that_ends_in_a_gap_is_a_loss(tmp_path, protocol, queue, lost):
    with Mosquitto(tmp_path, extra=f"max_queued_messages {queue}") as broker:
        settings = mqtt_settings(broker, f'protocol = "{protocol}"')
        with running(tmp_path, settings):
            pass
        readings = sorted(lately(301) + lately(301, "plant/b"), key=lambda reading: reading[1])
        publish(broker, readings[:600])
        with running(tmp_path, settings) as agent:
            wait_for(lambda: agent.health().readings >= (queue or 600))
            time.sleep(0.3)  # the backlog ends with a silence
            before = agent.health().readings
            publish(broker, readings[600:])
            wait_for(lambda: agent.health().readings == before + 2)
            assert losses(agent) == lost


@pytest.mark.parametrize(("protocol", "queue"), [("5", 1000), ("3.1.1", 0)])
def test_a_backlog_without_times_is_a_loss_if_it_just_fills_mosquittos_default_queue(tmp_path, protocol, queue):
    with Mosquitto(tmp_path, extra=f"max_queued_messages {queue}") as broker:
        settings = mqtt_settings(broker, f'protocol = "{protocol}"')
        with running(tmp_path, settings):
            pass
        send(broker, [("plant/a", "1.5")] * 1200)
        with running(tmp_path, settings) as agent:
            wait_for(lambda: agent.health().readings >= (queue or 1200))
            time.sleep(1.2)  # the backlog ends with a silence
            send(broker, [("plant/b", "1.5")])
            wait_for(lambda: agent.health().readings > (queue or 1200))
            assert losses(agent) == ({"broker_queue": 1} if queue else {})


def test_a_session_outlasts_the_agent(tmp_path, broker):
    with running(tmp_path, mqtt_settings(broker)):
        pass
    publish(broker, lately(300))
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker)) as agent:
        wait_for(lambda: len(listener.labels("live", "plant/a")) == 300)
        assert (agent.health().readings, losses(agent)) == (300, {})


def test_two_agents_with_one_prefix_say_so(tmp_path, broker):
    with running(tmp_path / "1", mqtt_settings(broker)) as one:
        with running(tmp_path / "2", mqtt_settings(broker, 'prefix = "other"')):
            wait_for(lambda: retained(broker, "status") == "online")
        assert not losses(one)
        with running(tmp_path / "3", mqtt_settings(broker)) as three:
            wait_for(lambda: losses(one) == losses(three) == {"shared_prefix": 1})
            wait_for(lambda: "own mqtt.prefix" in one.health().sinks["mqtt"].problem)
        wait_for(lambda: retained(broker, "status") == "online")


def test_two_agents_with_one_client_id_are_unhealthy(tmp_path, broker):
    shared = mqtt_settings(broker, 'client_id = "same"')
    with running(tmp_path / "1", shared) as one, running(tmp_path / "2", shared) as two:
        for agent in (one, two):
            wait_for(lambda agent=agent: "mqtt.client_id" in agent.health().problem)
            assert "shared_client_id" in losses(agent)


def test_a_huge_message_is_counted_and_never_held(tmp_path, broker):
    with running(tmp_path, mqtt_settings(broker) + '[limits]\npayload_size = "1MB"') as agent:
        send(broker, [("plant/camera", bytes(20_000_000))])
        publish(broker, lately(5))
        wait_for(lambda: agent.health().readings == 5)
        assert agent.health().rejected["too_large"] == 1


def test_a_huge_message_that_is_slow_to_come_holds_up_no_session(tmp_path, mosquitto, monkeypatch):
    with running(tmp_path, mqtt_settings(mosquitto)):
        pass
    send(mosquitto, [("plant/camera", bytes(5_000_000))])
    publish(mosquitto, lately(5))
    monkeypatch.setattr("steadywatch.agent.connectors.mqtt.connection.ANSWER_SECONDS", 1)
    with (
        relayed(mosquitto, downwards=lambda data: time.sleep(len(data) / 2_000_000) or data) as far,
        running(tmp_path, mqtt_settings(far)) as agent,
    ):
        wait_for(lambda: agent.health().readings == 5)


def test_sparkplug_and_other_topics_with_dots(tmp_path, broker):
    """RabbitMQ turns the dots into slashes."""
    birth = Payload(timestamp=int(time.time() * 1000), metrics=[{"name": b"flow", "datatype": 10, "double_value": 1}])
    more = '[[mqtt.subscribe]]\ntopic = "plc.1/#"\ntag = "{id}"'
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker, topic="spBv1.0/#") + more):
        send(
            broker,
            [("spBv1.0/g/NBIRTH/n", birth.SerializeToString()), ("plc.1/a", json.dumps({"id": "x", "value": 1}))],
        )
        wait_for(lambda: listener.last("live/g/n/flow") and listener.last("live/x"))


def framed(messages, protocol):
    """As paho itself sends them."""
    stream = bytearray()
    client = Client(CallbackAPIVersion.VERSION2, protocol=protocol)
    client._sock, client._sock_send = True, lambda data: stream.extend(data) or len(data)
    client.max_inflight_messages_set(0)
    mids = [client.publish(*message).mid for message in messages]
    client._sock = None
    return bytes(stream), mids


def unframed(chunks, protocol, largest):
    def receive(_size):
        if (chunk := next(chunks, None)) is None:
            raise BlockingIOError
        return chunk

    wire = Wire(CallbackAPIVersion.VERSION2, protocol=protocol)
    wire.prepare(largest)
    wire._sock = SimpleNamespace(recv=receive, close=lambda: None)
    for _ in range(1000):
        assert not wire.read_some()
    return wire


PAYLOADS = st.binary(max_size=300) | st.sampled_from([20_000, 201_000, 300_000]).map(bytes)
MESSAGES = st.tuples(st.text("a/é", min_size=1, max_size=200), PAYLOADS, st.integers(0, 1), st.booleans())


@given(st.lists(MESSAGES, max_size=5), st.sampled_from([MQTTv5, MQTTv311]), st.lists(st.integers(1, 9), max_size=60))
def test_messages_are_framed_as_paho_frames_them_however_the_stream_is_cut(messages, protocol, cuts):
    stream, mids = framed(messages, protocol)
    edges = [sum(cuts[:count]) for count in range(len(cuts))] + list(range(sum(cuts), len(stream) + 30_000, 30_000))
    wire = unframed(filter(None, (stream[start:end] for start, end in pairwise(edges))), protocol, 1000)
    assert [(m.topic, m.payload[:1001], m.qos, m.retain) for m in wire.messages] == [
        (topic, payload[:1001], *flags) for topic, payload, *flags in messages
    ]
    for (topic, payload, qos, retain), mid in zip(messages, mids, strict=True):
        wire.queue_message(topic.encode(), payload, mid * qos, retain, 0)
    assert wire.output == stream


def test_200_megabytes_pass_through_a_few():
    head = b"\x30\x80\x84\xaf\x5f\0\x01a"  # 200,000,000 bytes follow the length
    chunks = (head + bytes(19_997) if number == 0 else bytes(20_000) for number in range(10_000))
    tracemalloc.start()
    wire = unframed(chunks, MQTTv311, 1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [message.topic for message in wire.messages] == ["a"]
    assert peak < 5_000_000
