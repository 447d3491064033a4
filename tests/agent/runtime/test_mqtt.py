"""The ways in which paho and Mosquitto lose, double or invent messages by default, and the output topics."""

import json
import re
import select
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from itertools import groupby
from types import SimpleNamespace

import pytest

from steadywatch.agent.connectors.mqtt.connection import connect
from steadywatch.agent.connectors.mqtt.handshake import BrokerError
from steadywatch.agent.connectors.mqtt.source import overlap
from steadywatch.agent.connectors.mqtt.topics import topic_name
from steadywatch.agent.settings import parse_settings
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.engine import Engine
from steadywatch.sim import START
from tests.support.agents import Listener, client_of, mqtt_settings, publish, retained, running, send
from tests.support.servers import HOST, Mosquitto, wait_for


def series(count, tag="plant/a", first=0):
    return [(tag, START + number * MINUTE, 10.0) for number in range(first, first + count)]


def read_all(agent, broker, count):
    """The agent has `count` readings once a last one, published now, has come through."""
    publish(broker, series(1, f"plant/last{time.monotonic_ns()}"))
    wait_for(lambda: agent.health().readings >= count + 1, lambda: agent.health())
    assert agent.health().readings == count + 1
    return {reason: number for reason, number in agent.health().rejected.items() if number}


def test_every_topic(tmp_path, broker):
    values = [(10 if number < 100 else 20) + 0.01 * (number % 3) for number in range(160)]
    values[70], values[80] = 99.0, float("nan")
    settings = '[defaults]\nwindow = "30min"\ntolerance = 0.3\n[units."line #1"]\ntags = ["plant/a"]\n'
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker) + settings):
        publish(broker, [("plant/a", START + number * MINUTE, value) for number, value in enumerate(values)])
        wait_for(lambda: len(listener.messages("live/plant/a")) == 160 and listener.last("unit_period/line %231"))
        live = {"time": "2025-01-01T01:20:00Z", "tag": "plant/a", "value": None, "reason": "bad_value"}
        assert listener.messages("live/plant/a")[80] == live | {"live": "unknown"}
        assert listener.messages("label/plant/a")[80] == live | {"label": "unknown"}
        assert listener.messages("outlier/plant/a") == [{"time": "2025-01-01T01:10:00Z", "tag": "plant/a", "value": 99}]
        states = [state for state, _ in groupby(each | {"expires": 0} for each in listener.messages("state/plant/a"))]
        assert [state["state"] for state in states] == ["unknown", "steady", "transient", "steady"]
        assert (states[1]["window"], states[1]["window_seconds"], states[1]["tolerance"]) == ("30min", 1800, 0.3)
        assert "±0.3" in states[2]["why"]
        (period,) = listener.messages("period/plant/a")
        assert (period["samples"], period["outliers"], period["min"], period["max"]) == (98, 1, 10, 10.02)
        assert {"tag", "start", "end", "mean", "std", "slope_per_hour"} < period.keys()
        (row,) = listener.last("unit_period/line %231")
        assert row.keys() == {"unit_name", "start", "end", "tag", "samples", "mean", "std_error"}
        assert (row["unit_name"], row["end"]) == ("line #1", period["end"])
        assert ("transient", ["plant/a"]) in [(u["state"], u["blocking"]) for u in listener.messages("unit/line %231")]
        assert retained(broker, "state/plant/a") | {"expires": 0} == states[-1]
        assert retained(broker, "status") == "online"
        assert retained(broker, "unit/line %231")
        assert retained(broker, "live/plant/a") is retained(broker, "period/plant/a") is None


def test_names_stay_text(tmp_path, broker):
    names = ["a+b", "#", "a%2Bb", "CH4 %", 'say "x"\\', "Nm³/h", "/" * 300, "$SYS/x"]
    assert len({topic_name(name) for name in names}) == len(names)
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker) + 'tag = "{name}"') as agent:
        send(broker, [("plant/x", json.dumps({"name": name, "value": 1})) for name in names])
        for name in names:
            assert wait_for(lambda name=name: listener.last(f"live/{topic_name(name)}"))["tag"] == name
        assert agent.health().sinks["mqtt"].refused == 0


def test_it_never_reads_its_own_output(tmp_path, broker):
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker, topic="#")) as agent:
        publish(broker, series(50))
        wait_for(lambda: len(listener.messages("live/plant/a")) == 50)
        assert read_all(agent, broker, 50) == {}


def test_a_broker_that_forgets_gets_the_subscriptions_and_the_states_again(tmp_path, caplog):
    with Mosquitto(tmp_path, extra="persistence false") as broker, running(tmp_path, mqtt_settings(broker)) as agent:
        publish(broker, series(5))
        wait_for(lambda: agent.health().sinks["mqtt"].delivered >= 6)
        broker.restart(kill=True)
        with Listener(broker) as listener:
            wait_for(lambda: listener.last("status") == "online" and listener.last("state/plant/a"))
            wait_for(lambda: "has lost this agent's session" in caplog.text)
            read_all(agent, broker, 5)


def test_a_filter_that_left_the_settings_leaves_the_session(tmp_path, broker):
    with running(tmp_path, mqtt_settings(broker, topic="old/#")):
        pass
    with running(tmp_path, mqtt_settings(broker)) as agent:
        publish(broker, series(3, "old/a"))
        assert read_all(agent, broker, 0) == {}


def test_a_fault_on_one_reading_stops_nothing(tmp_path, broker, monkeypatch):
    update = Engine.update
    monkeypatch.setattr(Engine, "update", lambda self, tag, when, value: update(self, tag, when, 10 / (value - 7)))
    with running(tmp_path, mqtt_settings(broker)) as agent:
        publish(broker, [("plant/a", START - MINUTE, 7.0), *series(3)])
        assert read_all(agent, broker, 3) == {"internal_error": 1}


@pytest.mark.parametrize(("protocol", "in_flight"), [("5", 20), ("3.1.1", 20), ("3.1.1", 1)])
def test_the_session_lasts_and_nothing_read_comes_again(tmp_path, protocol, in_flight):
    with Mosquitto(tmp_path, extra=f"max_inflight_messages {in_flight}") as broker:
        settings = mqtt_settings(broker, f'protocol = "{protocol}"')
        with running(tmp_path, settings) as agent:
            send(broker, [("plant/bare", "1.5")] * 45 + [("plant/junk", "{")] * 45)
            assert read_all(agent, broker, 45) == {"unreadable": 45}
        publish(broker, series(1200))
        with running(tmp_path, settings) as agent:
            assert read_all(agent, broker, 1200) == {}


def test_a_busy_agent_loses_nothing_to_mosquittos_short_queue(tmp_path):
    busy = threading.Event()
    with (
        Mosquitto(tmp_path, extra="max_queued_messages 1000") as broker,
        running(tmp_path, mqtt_settings(broker), on_events=lambda _events: busy.wait(120)) as agent,
    ):
        publish(broker, series(3000))
        busy.set()
        read_all(agent, broker, 3000)


@pytest.mark.skipif(not hasattr(select, "POLLRDHUP"), reason="needs Linux, to see that all has arrived")
def test_what_has_arrived_is_read_even_if_the_broker_then_dies_and_forgets(tmp_path):
    busy = threading.Event()
    with (
        Mosquitto(tmp_path, extra="persistence false") as broker,
        running(tmp_path, mqtt_settings(broker), on_events=lambda _events: busy.wait(120)) as agent,
    ):
        hang_up = select.poll()
        hang_up.register(agent._loop._sources["mqtt"]._link.connection, select.POLLRDHUP)
        publish(broker, series(450))
        broker.stop(kill=True)
        assert hang_up.poll(60_000)  # it comes behind the data, which TCP may still be holding back
        busy.set()
        wait_for(lambda: agent.health().readings == 450 and not agent.health().source_connected)


def test_a_large_backlog_is_taken_in_parts(tmp_path, broker):
    settings = parse_settings({"mqtt": {"url": broker.url}}).mqtt
    with connect(settings, "backlog", persistent=True) as client:
        client.subscribe("plant/#")
    send(broker, [("plant/a", b"x" * 1_000_000)] * 20)
    with connect(settings, "backlog", persistent=True) as client:
        client.subscribe("plant/#")
        counts = []
        while sum(counts) < 20:
            messages = wait_for(lambda: client.poll(1))
            client.acknowledge(*(message.mid for message in messages))
            counts.append(len(messages))
    assert max(counts) < 10


def test_more_results_than_paho_could_hold_wait_for_the_broker_and_go_once(tmp_path, request):
    count = 33_500  # with the final labels, more than 65,535 messages
    mosquitto = Mosquitto(tmp_path, extra="log_type debug")
    request.addfinalizer(mosquitto.stop)
    settings = f'[mqtt]\nurl = "{mosquitto.url}"\nfinal_labels = true\nprotocol = "3.1.1"'
    with running(tmp_path, settings, readings=lambda *_: ([reading] for reading in series(count))) as agent:
        wait_for(lambda: agent.health().readings == count and agent.health().sinks["mqtt"].waiting > 65_535)
        waiting = agent.health().sinks["mqtt"]
        assert (waiting.connected, waiting.delivered, "can't connect" in waiting.problem) == (False, 0, True)
        mosquitto.start()
        assert agent.wait(120)
    assert agent.health().sinks["mqtt"].delivered == pytest.approx(waiting.waiting + 1, abs=1000)
    assert (agent.health().sinks["mqtt"].waiting, agent.health().sinks["mqtt"].lost) == (0, 0)
    assert len(re.findall("Received PUBLISH.*/live/", mosquitto.log)) == count


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_retained_message_invents_no_reading(tmp_path, mosquitto, protocol):
    send(mosquitto, [("plant/dead", "38.5")], retain=True)
    publish(mosquitto, series(1), retain=True)
    settings = mqtt_settings(mosquitto, f'protocol = "{protocol}"')
    with running(tmp_path, settings) as agent:
        assert read_all(agent, mosquitto, 1) == {"retained": 1}
    with running(tmp_path, settings) as agent:
        assert read_all(agent, mosquitto, 0) == ({} if protocol == "5" else {"retained": 2})


def test_duplicate_late_and_implausible_readings_reach_no_sink(tmp_path, broker):
    odd = [*series(1, first=9), *series(2, first=3), ("plant/a", 0, 1.0), ("plant/a", 4_070_908_800 * 10**6, 1.0)]
    with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker)) as agent:
        publish(broker, [*series(10), *odd, *series(5, first=10)])
        assert read_all(agent, broker, 15) == {"duplicate": 1, "late": 2, "implausible_time": 2}
        wait_for(lambda: len(listener.messages("live/plant/a")) >= 15)
        assert list(listener.labels("live", "plant/a")) == [when for _, when, _ in series(15)]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_overlapping_filters_give_one_reading(tmp_path, mosquitto, protocol):
    more = '[[mqtt.subscribe]]\ntopic = "plant/#"\n[[mqtt.subscribe]]\ntopic = "+/a"\n'
    with running(tmp_path, mqtt_settings(mosquitto, f'protocol = "{protocol}"', topic="plant/+/x") + more) as agent:
        send(mosquitto, [(topic, "1") for topic in ("plant/a", "plant/a", "plant/b/x", "other/a", "plant/b")])
        assert read_all(agent, mosquitto, 5) == {}


def test_which_filters_overlap():
    assert all(overlap(*pair) for pair in [("a/#", "a"), ("a/+", "+/b"), ("#", "a/b"), ("a/b/#", "a/+/c")])
    assert not any(overlap(*pair) for pair in [("a/+", "a"), ("a/+", "b/+"), ("a/+", "a/b/c"), ("a/b/#", "a")])


def test_a_broker_that_is_down_at_the_start_is_waited_for(tmp_path, mosquitto):
    mosquitto.stop()
    with running(tmp_path, mqtt_settings(mosquitto)) as agent:
        assert not agent.health().source_connected
        mosquitto.start()
        wait_for(lambda: agent.health().source_connected)
        read_all(agent, mosquitto, 0)


def test_what_the_broker_refuses_is_set_aside_and_blocks_nothing(tmp_path):
    (tmp_path / "acl").write_text("topic deny steadywatch/live/plant/secret\ntopic readwrite #\n")
    with Mosquitto(tmp_path, extra=f"acl_file {tmp_path}/acl") as broker:
        with Listener(broker) as listener, running(tmp_path, mqtt_settings(broker)) as agent:
            publish(broker, series(2, "plant/secret") + series(1))
            wait_for(lambda: listener.last("live/plant/a") and agent.health().sinks["mqtt"].refused == 2)
        assert (tmp_path / "state/refused-mqtt.txt").read_text().count("live/plant/secret") == 2


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_message_that_the_broker_hangs_up_on_is_set_aside(tmp_path, protocol, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.connectors.mqtt.link.LONGEST_PAUSE_SECONDS", 0.05)
    long = "plant/" + "x" * 300
    with Mosquitto(tmp_path, extra="max_packet_size 500") as broker, Listener(broker) as listener:
        with running(tmp_path, mqtt_settings(broker, f'protocol = "{protocol}"')) as agent:
            publish(broker, series(1, long) + series(1))
            wait_for(lambda: listener.last("live/plant/a"))
            assert agent.health().sinks["mqtt"].refused >= 1
        assert b"plant/a" not in (tmp_path / "state/refused-mqtt.txt").read_bytes()


@contextmanager
def old_broker(broker, answer):
    """Gives an MQTT 5 client `answer` and hangs up; passes any other to the broker."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            hello = self.request.recv(4096)
            if b"MQTT\x05" in hello:
                self.request.sendall(answer)
                return
            with socket.create_connection((HOST, broker.port)) as upstream, suppress(OSError):
                upstream.sendall(hello)
                other = {self.request: upstream, upstream: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield SimpleNamespace(url=f"mqtt://{HOST}:{server.server_address[1]}")
        server.shutdown()


@pytest.mark.parametrize("answer", [b"\x20\x02\x00\x01", b""], ids=["says so", "hangs up"])
def test_a_broker_without_mqtt_5(tmp_path, mosquitto, answer):
    with old_broker(mosquitto, answer) as old:
        with client_of(old) as client:
            assert client.version == "3.1.1"
        with Listener(mosquitto) as listener, running(tmp_path, mqtt_settings(old)):
            publish(mosquitto, series(50))
            wait_for(lambda: len(listener.messages("live/plant/a")) == 50)


def test_tls_with_a_client_certificate_and_a_password(tmp_path, certificates, monkeypatch):
    monkeypatch.setenv("RIGHT", "open sesame")
    monkeypatch.setenv("WRONG", "open barley")
    files = {"ca_file": certificates.ca, "cert_file": certificates.client_cert, "key_file": certificates.client_key}
    right = {key: str(path) for key, path in files.items()} | {"username": "plant", "password_env": "RIGHT"}
    with Mosquitto(tmp_path, tls=certificates, client_certificates=True, users={"plant": "open sesame"}) as broker:
        with running(tmp_path, mqtt_settings(broker, "\n".join(f'{k} = "{v}"' for k, v in right.items()))) as agent:
            publish(broker, series(500), **right)
            wait_for(lambda: agent.health().sinks["mqtt"].delivered > 500)
        for change, cure in [
            ({"password_env": "WRONG"}, "check the username and password"),
            ({"ca_file": None}, "set ca_file"),
            ({"cert_file": None, "key_file": None}, "client certificate"),
            ({"url": broker.url.replace("mqtts", "mqtt")} | dict.fromkeys(files), "mqtt:// or mqtts://"),
        ]:
            given = {key: value for key, value in ({"url": broker.url} | right | change).items() if value}
            with pytest.raises(BrokerError, match=cure) as raised:
                connect(parse_settings({"mqtt": given}).mqtt)
            assert "barley" not in str(raised.value)
