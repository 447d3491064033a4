"""`steadywatch init` against real servers. What it writes goes unchanged to `check` and to the agent."""

import json
import os
import subprocess
import threading
import time
import tomllib
from contextlib import contextmanager

import pytest

from steadywatch.agent.checkup import check_up
from steadywatch.agent.errors import UserError
from steadywatch.agent.init.start import start
from steadywatch.agent.init.survey import SourceSurvey
from steadywatch.agent.init.units import find_units, unit_lines
from steadywatch.agent.payloads.sparkplug_schema import Payload
from steadywatch.agent.runtime.agent import Agent
from steadywatch.agent.settings import load_settings
from steadywatch.detectors.events import Sample
from tests.agent.opcua.servers import Plc
from tests.support.agents import COMMAND, client_of, send
from tests.support.servers import Mosquitto, free_port, make_certificates, wait_for


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in ("ALERT_URL", "MQTT_PASSWORD", "OPCUA_PASSWORD"):
        monkeypatch.setenv(name, "")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "steadywatch.toml"


def init(out, url, only=(), seconds=0.5, **keys):
    said = "\n".join(start(url, out, keys, list(only), seconds))
    return tomllib.loads(out.read_text(encoding="utf-8")), said


def topics(file):
    return [table["topic"] for table in file["mqtt"]["subscribe"]]


@contextmanager
def sending(broker, messages):
    stop = threading.Event()

    def repeat():
        with client_of(broker) as client:
            while not stop.wait(0.05):
                for topic, payload in messages():
                    client.send(topic, payload)
                client.flush()

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def assert_labels(out, expected):
    settings = load_settings(out)
    settings = settings.model_copy(update={"agent": settings.agent.model_copy(update={"listen": "127.0.0.1:0"})})
    assert check_up(settings, 1, 30) == []
    events = []

    def labelled():
        return {event.tag for event in events if type(event) is Sample}

    with Agent(settings, on_events=events.extend):
        wait_for(lambda: labelled() >= expected, lambda: f"{expected - labelled()}", 300)
    assert labelled() == expected


def mixed_plant():
    now = time.time_ns() // 10**6
    kepware = {"values": [{"id": f"Plc.Dryer.{name}", "v": 3.5, "q": True, "t": now} for name in ("Flow", "Temp")]}
    birth = Payload(timestamp=now, seq=0)
    for name in (b"flow", b"ch4"):
        birth.metrics.add(name=name, datatype=10, double_value=54.0)
    return [
        *[("site/chp/power", "800"), ("site/chp/running", "true"), ("site/chp/hours", "12"), ("site/chp/note", "ok!")],
        *[(f"site/gw{number}/data", json.dumps(kepware)) for number in (1, 2)],
        *[('site/Kühler "A"/T[1]*', '{"value": 4}'), ('site/Kühler "A"/on?', "1")],
        ("site/other/live/site/chp/power", '{"tag": "site/chp/power", "value": 800, "live": "steady"}'),
        ("site/other/period/site/chp/power", '{"mean": 800}'),
        ("spBv1.0/gas/NBIRTH/edge", birth.SerializeToString()),
        ("chat/room", "hello"),
    ]


def test_a_mixed_broker_gives_a_file_that_labels_its_tags_and_no_agents_output(mosquitto, out):
    with sending(mosquitto, mixed_plant):
        file, said = init(out, mosquitto.url, seconds=1)
        assert_labels(
            out,
            {f"site/chp/{name}" for name in ("power", "running", "hours")}
            | {f"site/gw{number}/data/Plc.Dryer.{name}" for number in (1, 2) for name in ("Flow", "Temp")}
            | {'site/Kühler "A"/T[1]*', 'site/Kühler "A"/on?', "gas/edge/flow", "gas/edge/ch4"},
        )
    assert file["units"]["chp"] == {
        "tags": ["site/chp/*"],
        "optional": ["site/chp/hours"],
        "running_when": {"tag": "site/chp/running", "above": 0.5},
    }
    assert set(file["units"]) == {"chp", "Kühler_A", "edge", "gw1_data_Plc_Dryer", "gw2_data_Plc_Dryer"}
    assert "chat/#" not in topics(file)
    assert "2 topics gave no number" in said
    assert f"steadywatch run {out}" in said.splitlines()[-1]


def test_thousands_of_retained_topics_give_a_short_file(mosquitto, out):
    record = json.dumps({"values": [{"id": name, "v": 1} for name in "ab"]})
    plain = [(f"plant/line{line}/{name}", "1") for line in range(180) for name in ("running", *"abcdefghi")]
    send(mosquitto, [*plain, *((f"plant/gw{number}/data/all", record) for number in range(200))], retain=True)
    file, said = init(out, mosquitto.url, seconds=1.5)
    assert topics(file) == ["plant/+/data/all", "plant/#"]
    assert len(out.read_text().splitlines()) < 130
    assert not any("running_when" in unit for unit in file["units"].values())
    for words in ("2,200 tags", "360 more units", "Only retained messages"):
        assert words in said
    out.unlink()
    assert list(init(out, f"{mosquitto.url}/plant/line7")[0]["units"]) == ["line7"]


def test_a_quality_of_0_is_good_only_for_values_that_move(mosquitto, out):
    def readings():
        return [("live/a", json.dumps({"v": time.monotonic(), "q": 0})), ("dead/a", '{"v": 5, "q": 0}')]

    with sending(mosquitto, readings):
        file, said = init(out, mosquitto.url)
    assert {it["topic"]: it.get("good") for it in file["mqtt"]["subscribe"]} == {"live/#": [0], "dead/#": None}
    assert "dead/# count as bad" in said


def test_a_silent_broker_and_one_that_has_an_agent(mosquitto, out):
    file, said = init(out, mosquitto.url, seconds=0.1)
    assert (topics(file), "No readings came" in said) == (["#"], True)
    send(mosquitto, [("steadywatch/status", "online"), ("steadywatch/state/FT1", '{"tolerance": 1}')], retain=True)
    send(mosquitto, [("FT1", "1"), ("FT2", "2")], retain=True)
    out.unlink()
    file, said = init(out, mosquitto.url)
    assert (topics(file), file["mqtt"]["prefix"]) == (["+"], "steadywatch/2")
    assert "2 tags" in said


def test_a_login_over_tls_leaves_the_password_in_no_file_and_no_message(tmp_path, out):
    tls = make_certificates(tmp_path)
    with Mosquitto(tmp_path, users={"me": "hunter/2#@"}, tls=tls) as broker:
        url = broker.url.replace("//", "//me:hunter/2#@@")
        for wrong, keys, cure in [
            (url, {}, "set --ca-file to"),
            (url.replace("/2", "/3"), {"ca_file": str(tls.ca)}, "set MQTT_PASSWORD"),
            (url.replace("mqtts", "http"), {}, "write the URL like"),
            (url.rpartition("@")[0], {}, "write the URL like"),
            ("mqtt://me:hunter", {}, "write an address"),
            (f"{broker.url}?password=hunter", {}, "write the URL like"),
        ]:
            with pytest.raises(UserError, match=cure) as raised:
                init(out, wrong, **keys)
            assert "hunter" not in str(raised.value)
            assert not out.exists()
        command = [*COMMAND, "init", url, "--ca-file", tls.ca.name, "--wait", "100ms"]
        env = os.environ | {"MQTT_PASSWORD": "", "ALERT_URL": ""}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        assert "hunter" not in done.stdout + done.stderr + out.read_text()
        assert "export MQTT_PASSWORD=" in done.stdout
        os.environ["MQTT_PASSWORD"] = "hunter/2#@"
        assert check_up(load_settings(out), 0, 0) == []


def test_the_template_is_valid_and_nothing_is_overwritten(out, monkeypatch):
    assert "notify" not in init(out, None)[0]
    assert out.read_text().endswith('# [[notify]]\n# url_env = "ALERT_URL"\n')
    load_settings(out).require_source()
    out.write_text("mine")
    (link := out.with_name("link.toml")).symlink_to("nowhere")
    for taken in (out, link):
        with pytest.raises(UserError, match="never overwrites"):
            init(taken, f"mqtt://127.0.0.1:{free_port()}")
    assert out.read_text() == "mine"

    monkeypatch.setenv("ALERT_URL", "json://127.0.0.1/hunter2")
    file, said = init(out := out.with_name("rings.toml"), None)
    assert len(load_settings(out).notify) == 1
    assert file["notify"] == [{"url_env": "ALERT_URL"}]
    assert "hunter2" not in said + out.read_text()


@pytest.fixture(scope="module")
def plc(tmp_path_factory):
    (server := Plc("asyncua", tmp_path_factory.mktemp("plc"))).start()
    yield server
    server.kill()


def test_a_plc_is_read_with_the_best_security_that_it_offers(plc, out):
    with pytest.raises(UserError, match=r"trust the agent's certificate, .*opcua-client\.der, and type this again"):
        init(out, plc.url)
    plc.trust(out.parent / "state/opcua-client.der")
    file, said = init(out, plc.url)
    assert (file["opcua"][0]["security"], file["opcua"][0]["server_fingerprint"]) == ("encrypt", plc.fingerprint)
    assert plc.fingerprint in said
    assert file["units"]["Plant"]["running_when"] == {"tag": "Plant/Running", "above": 0.5}
    assert_labels(out, {"Plant/Line/Flow", "Plant/Line/Pressure", "Plant/SetPoint", "Plant/Running"})

    out.unlink()
    login = plc.url.replace("//", "//plant:s3cret@")
    with pytest.raises(UserError, match=f"add --fingerprint {plc.fingerprint}"):
        init(out, login)
    with pytest.raises(UserError, match="another certificate"):
        init(out, login, server_fingerprint="0" * 64)
    file, said = init(out, login, ["Plant/Line"], server_fingerprint=plc.fingerprint)
    assert list(file["units"]) == ["Line"]
    assert "s3cret" not in said + out.read_text()


def test_a_plc_without_security_gets_no_password_unasked(out):
    url = f"opc.tcp://127.0.0.1:{(port := free_port())}"
    command = [*COMMAND, "simulate", "farm", "--opcua", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            server.stdout.readline()
            with pytest.raises(UserError, match="could get the password"):
                init(out, url.replace("//", "//me:secret@"))
            file, said = init(out, url)
        finally:
            server.kill()
    assert (file["opcua"][0]["security"], "offers no security" in said) == ("none", True)
    assert set(file["units"]) == {"chp", "digester"}


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["FT101", "TT201"], {"plant": ["*"]}),
        (["FT1", "FT2", "a/lone"], {"plant": ["FT1", "FT2"]}),
        (
            [*(f"FT{number}" for number in range(100, 141)), "FT201", "TT-202A", "20-PT-1", "20PT2", "lone_one"],
            {"area_2": ["FT201", "TT-202A"], "area_20": ["20-PT-1", "20PT2"]},
        ),
        (
            [*(f"a/{number}" for number in range(41)), "a/CHP_Power", "a/CHP_Gas", "a/Weather_Wind", "a/Weather_Rain"],
            {"CHP": ["a/CHP_Gas", "a/CHP_Power"]},
        ),
        (["a/x", "a/y", "a/b/x", "a/b/y"], {"a": ["a/x", "a/y"], "b": ["a/b/*"]}),
        (["a/x/value", "a/y/value"], {"a": ["a/*"]}),
        (["air/PM2.5", "air/PM10"], {"air": ["air/*"]}),
        (["line/1/x", "line/1/y"], {"line_1": ["line/1/*"]}),
        (["a*/x", "a*/y", "ab/x", "ab/y"], {"ab": ["ab/*"]}),
        (["a*/x", "a*/y", "abc/x"], {"a": ["a?/*"]}),
        (["Wetterau/x", "Wetterau/y", "site/weather/x", "site/weather/y"], {"Wetterau": ["Wetterau/*"]}),
        (["a/total_power", "a/power_total", "b/flow", "b/gas_total"], {"a": ["a/*"]}),
        ([f"a/{number}" for number in range(41)], {}),
    ],
)
def test_a_unit_takes_in_no_other_folders_tags(tags, expected):
    survey = SourceSurvey([], {tag: [2.0] for tag in tags})
    units = tomllib.loads("\n".join(unit_lines(find_units(survey), survey))).get("units", {})
    assert {name: unit["tags"] for name, unit in units.items()} == expected
