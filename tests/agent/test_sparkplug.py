"""Sparkplug B as pysparkplug encodes it. STEADYWATCH_SPARKPLUG_PYTHON names a Python that has that library."""

import gzip
import json
import os
import subprocess
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadywatch.agent.limits import Limits
from steadywatch.agent.payloads.sparkplug_schema import Payload
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.detectors.durations import MINUTE, SECOND
from tests.support.agents import AgentProcess, Listener, client_of, mqtt_settings
from tests.support.decoding import BAD, NOW, make_decoder, told
from tests.support.servers import Mosquitto

MS = 1_700_000_000_000
T = MS * 1000
EXTREMES = {"INT8": -128, "INT16": -2, "INT32": -(2**31), "INT64": -5, "UINT8": 255, "UINT16": 65535}
EXTREMES |= {"UINT32": 2**32 - 1, "UINT64": 2**63, "FLOAT": 0.5, "DOUBLE": 0.1, "BOOLEAN": True}


def message(kind, step, *metrics, **more):
    return {"kind": kind, "timestamp": MS + step, "seq": step, "metrics": metrics, **more}


def session(number):
    return {"name": "bdSeq", "datatype": "INT64", "value": number}


FLOW = {"name": "flow", "alias": 0, "value": 350.5}
CH4 = {"name": "gas/ch4", "alias": 7, "value": 54.1}
CONTROL = {"name": "Node Control/Rebirth", "datatype": "BOOLEAN", "value": False}
SERIAL = {"name": "serial", "alias": 9, "datatype": "STRING", "value": "A1"}
TYPED = [{"datatype": kind, "alias": i, "value": value} for i, (kind, value) in enumerate(EXTREMES.items())]
MESSAGES = {
    "birth": message("NBirth", 0, session(3), CONTROL, FLOW, SERIAL),
    "device birth": message("DBirth", 1, CH4),
    "data": message("NData", 2, {"alias": 0, "value": 351.0, "timestamp": MS + 50}, SERIAL | {"name": None}),
    "device data": message("DData", 3, {"alias": 7, "value": 54.2}),
    "null": message("NData", 4, {"alias": 0, "timestamp": MS + 60}),
    "named": message("NData", 5, {"name": "flow", "value": 1.5}, {"name": "count", "datatype": "INT16", "value": -1}),
    "qualities": message("NBirth", 0, *({"name": name, "value": 1.0} for name in "abc"), quality=[192, 0, 500]),
    "rebirth": message("NBirth", 9, session(4), {"name": "level", "alias": 0, "value": 2.0}),
    "flow data": message("NData", 10, {"alias": 0, "value": 7.0}),
    "new alias": message("NData", 1, {"alias": 0, "value": 7.0}, {"alias": 1, "value": 8.0}),
    "new type": message("NData", 1, {"alias": 0, "datatype": "BOOLEAN", "value": True}),
    "new name": message("NData", 1, {"alias": 0, "name": "level", "value": 7.0}),
    "death": {"kind": "NDeath", "timestamp": None, "metrics": [session(3)]},
    "later death": {"kind": "NDeath", "timestamp": None, "metrics": [session(4)]},
    "device death": message("DDeath", 2),
    "typed birth": message("NBirth", 0, *(each | {"name": each["datatype"]} for each in TYPED)),
    "typed data": message("NData", 1, *TYPED),
    "template birth": message("NBirth", 0, {"name": "rpm", "value": 9.0}, template={"name": "pump", "alias": 4}),
    "template data": message("NData", 1, {"name": "rpm", "value": 8.0}, template={"alias": 4}),
}


def topic_of(name):
    kind = MESSAGES[name]["kind"].upper()
    return f"spBv1.0/plant/{kind}/edge" + ("/analyser" if kind.startswith("D") else "")


def pysparkplug(*arguments, given=""):
    python = os.environ.get("STEADYWATCH_SPARKPLUG_PYTHON")
    if not python:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("STEADYWATCH_SPARKPLUG_PYTHON is not set")
    script = Path(__file__).parents[1] / "support" / "sparkplug_encoder.py"
    command = [python, "-I", script, *arguments]
    return json.loads(subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout)


@pytest.fixture(scope="module")
def payloads():
    return {name: bytes.fromhex(text) for name, text in pysparkplug(given=json.dumps(MESSAGES)).items()}


@pytest.fixture
def send(payloads):
    def send(decoder, *names, arrived=NOW):
        for name in names:
            decoded = decoder.decode(topic_of(name), payloads[name], False, arrived)
        return decoded

    return send


def sparkplug(saved=None, **rule):
    return make_decoder({"topic": "spBv1.0/#", **rule}, saved=saved)


def test_births_name_the_tags_and_data_use_the_aliases(send):
    decoder = sparkplug()
    assert told(send(decoder, "birth")) == [("plant/edge/flow", T, 350.5)]
    assert told(send(decoder, "device birth")) == [("plant/edge/analyser/gas/ch4", T + 1000, 54.1)]
    assert told(send(decoder, "data")) == [("plant/edge/flow", T + 50_000, 351.0)]
    assert told(send(decoder, "device data")) == [("plant/edge/analyser/gas/ch4", T + 3000, 54.2)]
    assert told(send(decoder, "null")) == [("plant/edge/flow", T + 60_000, BAD)]


def test_every_type_of_number(send):
    decoded = send(sparkplug(tag="{metric}"), "typed birth", "typed data")
    assert {tag: value for tag, _, value in decoded.readings} == EXTREMES


def test_quality_and_templates(send):
    assert told(send(sparkplug(tag="{metric}"), "qualities")) == [("a", T, 1), ("b", T, BAD), ("c", T, BAD)]
    assert told(send(sparkplug(tag="{metric}"), "template birth", "template data")) == [("pump/rpm", T + 1000, 8)]


def test_without_a_birth_nothing_is_guessed(send):
    assert told(send(sparkplug(), "device data")) == ["unknown_alias"]
    assert told(send(sparkplug(), "named")) == ["unknown_alias", ("plant/edge/flow", T + 5000, 1.5)]


def test_aliases_survive_a_restart(send):
    before = sparkplug()
    send(before, "birth", "device birth", "data")
    after = sparkplug(before.save())
    assert told(send(after, "device data")) == [("plant/edge/analyser/gas/ch4", T + 3000, 54.2)]
    assert sorted(send(after, "death").deaths) == ["plant/edge/analyser/gas/ch4", "plant/edge/flow"]
    assert list(after.save().values()) == [None, None, None]


def test_a_new_birth_replaces_the_aliases_and_outlives_the_old_will(send):
    decoder = sparkplug()
    assert not send(decoder, "birth", "device birth", "rebirth", "death").deaths
    assert told(send(decoder, "device data")) == ["unknown_alias"]
    assert told(send(decoder, "flow data")) == [("plant/edge/level", T + 10_000, 7.0)]


@pytest.mark.parametrize("data", ["new alias", "new type", "new name"])
def test_saved_aliases_that_the_data_contradict_are_dropped(send, data):
    before = sparkplug()
    send(before, "birth")
    after = sparkplug(before.save())
    first, second = send(after, data), send(after, "data")
    assert [*first.deaths, *second.deaths] == ["plant/edge/flow"]
    assert "plant/edge/flow" not in [tag for tag, *_ in first.readings + second.readings]
    assert told(send(after, "rebirth", "flow data")) == [("plant/edge/level", T + 10_000, 7.0)]


def node_says(decoder, seq, second, *born, delay=0):
    """A birth gives these names the aliases 0 and 1. Data are for both aliases."""
    metrics = [{"alias": alias, "double_value": alias} for alias in range(2)]
    for metric, name in zip(metrics, born, strict=False):
        metric |= {"name": name.encode(), "datatype": 10}
    payload = Payload(timestamp=MS + 1000 * second, seq=seq, metrics=metrics).SerializeToString()
    topic = f"spBv1.0/g/{'NBIRTH' if born else 'NDATA'}/n"
    return decoder.decode(topic, payload, False, T + (second + delay) * SECOND)


def named(decoded):
    return [tag.removeprefix("g/n/") for tag, *_ in decoded.readings]


def after_five_messages(interruption, **rule):
    decoder = sparkplug(**rule)
    node_says(decoder, 0, 0, "a", "b")
    for number in range(1, 5):
        node_says(decoder, number, number)
    if interruption == "reconnection":
        decoder.decoder.interrupt()
    assert not decoder.decoder.follow([Subscription(**{"topic": "spBv1.0/#"} | rule)], Limits())  # as a reload does
    return sparkplug(decoder.save(), **rule) if interruption == "restart" else decoder


@pytest.mark.parametrize("interruption", ["restart", "reconnection", "none"])
@pytest.mark.parametrize(("seq", "lost"), [(1, 1), (4, 4)])
def test_after_a_missed_birth_no_alias_counts_until_the_next_birth(interruption, seq, lost):
    decoder = after_five_messages(interruption)
    decoded = node_says(decoder, seq, 10)
    assert (named(decoded), decoded.deaths, decoded.lost, decoded.requests) == ([], ["g/n/a", "g/n/b"], lost, [])
    assert "rebirth = true" in decoded.rejections[0].detail
    assert not any(named(node_says(decoder, (seq + step) % 256, 10 + step)) for step in range(1, 300))
    node_says(decoder, 0, 400, "b", "a")
    assert named(node_says(decoder, 1, 401)) == ["b", "a"]


def test_doubt_outlasts_a_restart():
    before = after_five_messages("none")
    node_says(before, 2, 7)
    assert not named(node_says(sparkplug(before.save()), 3, 8))


@pytest.mark.parametrize("interruption", ["restart", "reconnection"])
@pytest.mark.parametrize("topic", ["spBv1.0/#", "spBv1.0/g/+/n"])
def test_aliases_count_after_an_interruption_only_if_number_and_time_follow_on(interruption, topic):
    cases = [(5, 30), (6, 6), (200, 200), (5, 3600), (200, 3600), (3, 300)]
    found = [named(node_says(after_five_messages(interruption, topic=topic), *case)) for case in cases]
    assert found == [["a", "b"]] * 3 + [[]] * 3


def test_a_message_that_comes_twice_or_is_overtaken_leaves_the_aliases():
    decoder = after_five_messages("restart")
    found = [len(named(node_says(decoder, number % 256, number))) for number in (3, 4, 5, 7, 6, 255, 257, 256, 258)]
    assert found == [2, 2, 2, 2, 2, 2, 0, 2, 2]


def test_numbers_that_say_nothing_are_no_gap():
    unnumbered = sparkplug()
    node_says(unnumbered, 0, 0, "a", "b")
    assert named(node_says(unnumbered, 0, 1)) == ["a", "b"]
    assert named(node_says(after_five_messages("none", topic="spBv1.0/g/+/n"), 9, 9)) == ["a", "b"]


def test_with_rebirth_only_a_backlog_is_trusted_after_a_restart():
    for delay, expected in [(0, []), (30, ["a", "b"])]:
        decoded = node_says(after_five_messages("restart", rebirth=True), 5, 5, delay=delay)
        assert (named(decoded), len(decoded.requests)) == (expected, 1)


def test_the_running_agent_follows_births_and_deaths_also_while_it_is_down(tmp_path, payloads):
    def node_sends(*names):
        with client_of(broker) as client:
            for name in names:
                client.request(topic_of(name), payloads[name])
            client.send("end", b"")
            client.flush()

    def values(metric):
        return {message["value"] for message in listener.messages(f"live/plant/edge/{metric}")}

    with (
        Mosquitto(tmp_path, extra="queue_qos0_messages true") as broker,
        Listener(broker) as listener,
        AgentProcess(tmp_path, mqtt_settings(broker, topic="spBv1.0/#")) as agent,
    ):
        node_sends("birth", "device birth", "data", "device data")
        agent.wait_for(lambda: values("analyser/gas/ch4") == {54.1, 54.2}, "the readings")
        assert agent.stop() == 0
        agent.start()
        node_sends("null")
        agent.wait_for(lambda: values("flow") == {350.5, 351.0, None}, "a reading under a saved alias")
        assert agent.stop() == 0
        node_sends("rebirth", "flow data")
        agent.start()
        agent.wait_for(lambda: values("level") == {2.0, 7.0}, "readings under the new alias")
        node_sends("later death")
        agent.wait_for(lambda: listener.last("state/plant/edge/level")["reason"] == "stale", "the death")
        assert values("flow") == {350.5, 351.0, None}


def test_only_the_death_of_the_living_session_counts_unless_a_birth_may_have_been_missed(send):
    assert not send(sparkplug(), "birth", "later death").deaths
    rebooted = sparkplug()
    assert not send(rebooted, "rebirth", "birth", "later death").deaths
    assert not send(sparkplug(rebooted.save()), "later death").deaths
    assert send(rebooted, "death").deaths == ["plant/edge/flow"]
    assert send(sparkplug(), "birth", "null", "later death").deaths == ["plant/edge/flow"]


@pytest.mark.parametrize("pack", [zlib.compress, gzip.compress])
def test_a_compressed_payload_is_read_within_the_limit(payloads, pack):
    def decode(body):
        wrapped = Payload(uuid=b"SPBV1.0_COMPRESSED", body=body, metrics=[{"name": b"algorithm", "datatype": 12}])
        return told(sparkplug().decode("spBv1.0/plant/NBIRTH/edge", wrapped.SerializeToString(), False, NOW))

    assert decode(pack(payloads["birth"])) == [("plant/edge/flow", T, 350.5)]
    assert decode(pack(payloads["birth"])[:-9]) == decode(b"junk") == ["unreadable"]
    assert decode(pack(bytes(5_000_000))) == ["too_large"]


def test_a_devices_death_leaves_its_node_alive(send):
    decoder = sparkplug()
    assert send(decoder, "birth", "device birth", "device death").deaths == ["plant/edge/analyser/gas/ch4"]
    assert told(send(decoder, "data")) == [("plant/edge/flow", T + 50_000, 351.0)]


def test_rebirth_is_asked_only_if_allowed_and_once_a_minute(send):
    assert not send(sparkplug(), "data").requests
    decoder = sparkplug(rebirth=True)
    [(topic, request)] = send(decoder, "data").requests
    assert topic == "spBv1.0/plant/NCMD/edge"
    assert pysparkplug(request.hex()) == {"Node Control/Rebirth": True}
    assert told(decoder.decode(topic, request, False, NOW)) == []
    assert not send(decoder, "data").requests
    assert send(decoder, "data", arrived=NOW + MINUTE).requests


def test_a_lost_message_asks_for_rebirth(send):
    decoder = sparkplug(rebirth=True)
    assert not any(send(decoder, name).requests for name in ("birth", "device birth", "data"))
    after_a_gap = send(decoder, "null")
    assert (len(after_a_gap.requests), after_a_gap.lost) == (1, 1)
    assert send(decoder, "data").lost == 0


def test_other_payloads_on_sparkplug_topics():
    assert told(sparkplug().decode("spBv1.0/STATE/scada", b'{"online": true}', True, NOW)) == []
    assert told(sparkplug().decode("spBv1.0/plant/NDATA/edge", b"\xff\xff", False, NOW)) == ["unreadable"]
    assert told(sparkplug().decode("spBv1.0/plant", b"", False, NOW)) == ["unmapped"]


@given(st.sampled_from(list(MESSAGES)), st.integers(0, 200), st.binary(max_size=4))
def test_damaged_payloads_never_raise(payloads, name, place, damage):
    decoder = sparkplug(rebirth=True)
    payload = payloads[name][:place] + damage + payloads[name][place + len(damage) :]
    for kind in ("NBIRTH", "NDATA", "NDEATH"):
        assert all(
            tag.startswith("g/n/") for tag, *_ in decoder.decode(f"spBv1.0/g/{kind}/n", payload, False, NOW).readings
        )
        sparkplug(decoder.save())
