"""The agent and `check` against asyncua's server and node-opcua's."""

import asyncio
import math
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from asyncua import ua

from steadywatch.agent.checkup import check_up
from steadywatch.agent.connectors.opcua.history import Outage
from steadywatch.detectors.events import Sample, StateChange
from tests.agent.opcua.servers import Cable, Plc
from tests.support.agents import COMMAND, Listener, mqtt_settings, publish, running, settings_in
from tests.support.servers import wait_for

NODES = "\n".join(f'nodes.{name} = "nsu=urn:test:plant;s={name}"' for name in ("Flow", "Pressure", "SetPoint"))
PLAIN = 'security = "none"'
SHORT = '[defaults]\nwindow = "2s"\ntolerance = 1'


@pytest.fixture(scope="module", params=["asyncua", "node-opcua"])
def plc(request, tmp_path_factory):
    server = Plc(request.param, tmp_path_factory.mktemp("plc"))
    server.start()
    yield server
    server.kill()


def table(url, *keys):
    return "\n".join([f'[[opcua]]\nurl = "{url}"\ninterval = "100ms"', *keys, ""])


class Watch:
    def __init__(self):
        self.events = []

    def samples(self, tag):
        return {event.time: event for event in self.events if type(event) is Sample and event.tag == tag}

    def state(self, tag):
        changes = [event for event in self.events if type(event) is StateChange and event.tag == tag]
        return changes and (changes[-1].reason or changes[-1].state)

    def until(self, tag, state):
        wait_for(lambda: self.state(tag) == state, lambda: f"{tag} to be {state}, not {self.state(tag)}", 60)

    def sample(self, tag, time):
        return wait_for(
            lambda: self.samples(tag).get(time), lambda: f"{tag} at {time} in {[*self.samples(tag)][:20]}", 30
        )

    def lost(self):
        return {cause: loss.total for cause, loss in self.agent.health().losses.items()}


@contextmanager
def watching(folder, text):
    watch = Watch()
    with running(folder, text, playback=False, on_events=watch.events.extend) as watch.agent:
        yield watch


def checked(folder, text, capsys):
    failed = check_up(settings_in(folder, text), 5, 5)
    return failed, capsys.readouterr().out


def test_it_reads_values_qualities_units_and_ranges_and_asks_for_nothing_else(plc, tmp_path):
    browse = 'browse = { under = "nsu=urn:test:plant;s=Plant", match = ["Line/*", "R*", "Name"], prefix = "chp/" }'
    flow, pressure = "chp/Line/Flow", "chp/Line/Pressure"
    with Cable(plc) as cable, watching(tmp_path, table(cable.url, PLAIN, browse) + SHORT) as watch:
        watch.until("chp/Running", "steady")
        assert {event.tag for event in watch.events if type(event) is Sample} == {flow, pressure, "chp/Running"}
        watch.until(flow, "steady")
        assert any("m³/h" in event.why for event in watch.events if type(event) is StateChange)
        for tag, value, status, read_as in [
            (flow, 51.5, "Good", 51.5),
            (flow, 52.0, "BadSensorFailure", math.nan),
            (flow, 53.0, "GoodLocalOverride", 53.0),
            (flow, 54.0, "UncertainLastUsableValue", math.nan),
            (flow, 0.0, "Good", 0.0),  # outside what is usual, and still a reading
            (flow, 500.0, "Good", math.nan),
            (pressure, 10.5, "Good", math.nan),
            (pressure, 2.0, "Good", 2.0),
            (flow, 50.0, "Good", 50.0),
        ]:
            seen = len(watch.events)
            plc.set(tag.rpartition("/")[2], value, status)
            wait_for(lambda t=tag, v=read_as, n=seen: any(repr((e[0], e[2])) == repr((t, v)) for e in watch.events[n:]))
        assert watch.lost() == {}
        asked = {ua.ObjectIdNames[number].partition("Request")[0] for number in cable.requests()}
    sessions = {"GetEndpoints", "CreateSession", "ActivateSession"}
    assert asked - {"HistoryRead"} == sessions | {
        "Browse",
        "Read",
        "CreateSubscription",
        "CreateMonitoredItems",
        "Publish",
    }


@pytest.mark.parametrize("away", ["the network", "the agent"])
def test_an_outage_is_stale_then_filled_from_the_history_and_the_rest_reported(plc, tmp_path, away):
    def change():
        times = {}
        for number in range(10):
            times[plc.set("Flow", 60.0 + number)] = 60.0 + number
            plc.set("Pressure", 3.0 + number / 10)
            time.sleep(0.1)
        return times

    with Cable(plc) as cable:
        settings = table(cable.url, PLAIN, NODES) + SHORT
        with watching(tmp_path, settings) as watch:
            watch.until("SetPoint", "steady")
            if away == "the network":
                with cable.pulled():
                    watch.until("SetPoint", "stale")
                    missed = change()
                assert_filled(watch, missed)
        if away == "the agent":
            missed = change()
            with watching(tmp_path, settings) as watch:
                assert_filled(watch, missed)


def assert_filled(watch, missed):
    assert {time: watch.sample("Flow", time).value for time in missed} == missed
    watch.until("Pressure", "steady")
    during = lambda tag: [each for time, each in watch.samples(tag).items() if min(missed) < time < max(missed)]  # noqa: E731
    assert during("Pressure") == during("SetPoint") == []
    assert len(watch.samples("SetPoint")) == 1
    assert watch.lost() == {"opcua_outage": 2}
    assert not any(watch.agent.health().rejected.values())


def test_live_readings_go_ahead_of_a_slow_fill(plc, tmp_path, monkeypatch):
    settings, stored = table(plc.url, PLAIN, NODES) + SHORT, Outage._stored
    with watching(tmp_path, settings) as watch:
        watch.until("Flow", "steady")
    time.sleep(0.5)
    missed = {time.sleep(0.05) or plc.set("Flow", 70.0 + number): 70.0 + number for number in range(5)}

    async def once_live(*arguments):
        while not live.is_set():
            await asyncio.sleep(0.05)
        return await stored(*arguments)

    live = threading.Event()
    monkeypatch.setattr(Outage, "_stored", once_live)
    monkeypatch.setattr("steadywatch.agent.connectors.opcua.source.FILL_FIRST_SECONDS", 0.5)
    monkeypatch.setattr("steadywatch.agent.connectors.opcua.source.OVERTAKING_SECONDS", 0)
    monkeypatch.setattr("steadywatch.agent.runtime.order.rule.PROOF_TIME", 500_000)
    with watching(tmp_path, settings) as watch:
        watch.sample("Flow", plc.set("Flow", 80.0))
        live.set()
        assert {time: watch.sample("Flow", time).value for time in missed} == missed
        assert not any(watch.agent.health().rejected.values())


def test_a_node_that_is_made_again_is_read_again(plc, tmp_path, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.connectors.opcua.source.FIRST_SEARCH_SECONDS", 0.2)
    with Cable(plc) as cable, watching(tmp_path, table(cable.url, PLAIN, NODES) + SHORT) as watch:
        watch.until("Pressure", "steady")

        def monitored():
            return list(cable.requests()).count(ua.ObjectIds.CreateMonitoredItemsRequest_Encoding_DefaultBinary)

        before = monitored()
        plc.set("Pressure", 0.0, "BadNodeIdUnknown")
        wait_for(lambda: monitored() > before, "the node to be monitored anew")
        plc.set("Pressure", 2.5)
        wait_for(lambda: 2.5 in {sample.value for sample in watch.samples("Pressure").values()}, "its new value")


def test_two_servers_never_share_a_tag_unnoticed(plc, tmp_path, capsys):
    with Cable(plc) as other:
        settings = table(plc.url, PLAIN, NODES) + table(other.url, PLAIN, 'nodes.Flow = "ns=2;s=SetPoint"') + SHORT
        failed, said = checked(tmp_path, settings, capsys)
        assert (failed, f"Flow would come from both {plc.url} and {other.url}" in said) == (["opcua[2]"], True)
        with watching(tmp_path, settings) as watch:
            watch.until("Flow", "steady")
            wait_for(lambda: watch.lost() == {"opcua_shared_tag": 1})
            assert len(watch.samples("Flow")) == 1


def test_a_link_that_falls_silent_is_lost_and_made_again(plc, tmp_path, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.connectors.opcua.subscription.LATE", 2_000_000)
    monkeypatch.setattr("steadywatch.agent.connectors.opcua.session.ANSWER_SECONDS", 3)
    with Cable(plc) as cable, watching(tmp_path, table(cable.url, PLAIN, NODES) + SHORT) as watch:
        watch.until("SetPoint", "steady")
        with cable.pulled("silent"):
            wait_for(lambda: not watch.agent.health().source_connected, "the loss to be noticed")
            watch.until("SetPoint", "stale")
        watch.until("SetPoint", "steady")


def test_check_lists_the_numbers_and_names_what_is_missing(plc, tmp_path, capsys):
    failed, said = checked(tmp_path, table(plc.url, PLAIN), capsys)
    assert not failed
    assert '"Plant/Line/Flow" = "nsu=urn:test:plant;s=Flow"' in said
    assert "Name" not in said.partition("[[opcua.browse]]")[2]
    wrong = 'nodes.a = "ns=2;s=Flwo"\nnodes.b = "ns=2;s=Name"\nnodes.c = "nsu=other;i=1"\nbrowse = { match = "Tank/*" }'
    failed, said = checked(tmp_path, table(plc.url, PLAIN, NODES, wrong), capsys)
    assert failed == ["opcua[1]"]
    for words in (
        "m³/h",
        "history of 1 of these 3",
        "a = ns=2;s=Flwo is no",
        "b = ns=2;s=Name is not",
        "c = ",
        "Tank/*",
    ):
        assert words in said


def test_trust_is_given_on_both_sides_and_ends_with_the_servers_certificate(plc, tmp_path, capsys, caplog, monkeypatch):
    monkeypatch.setenv("PLC_PASSWORD", "s3cret")
    keys = f'{NODES}\nusername = "plant"\npassword_env = "PLC_PASSWORD"'
    failed, said = checked(tmp_path, table(plc.url, keys), capsys)
    assert failed
    pin = f'server_fingerprint = "{plc.fingerprint}"'
    assert pin in said
    mine = tmp_path / "state/opcua-client.der"
    assert (tmp_path / "state/opcua-client.key").stat().st_mode & 0o077 == 0
    assert f"trust the agent's certificate, {mine}" in checked(tmp_path, table(plc.url, keys, pin), capsys)[1]

    with Cable(plc) as cable, watching(tmp_path, table(cable.url, keys, pin) + SHORT) as watch:
        plc.trust(mine)
        watch.until("SetPoint", "steady")
        assert not any(word in stream for stream in cable.sent for word in (b"SetPoint", b"s3cret"))
        assert checked(tmp_path / "other", table(plc.url, keys, pin), capsys)[0]
        assert not checked(tmp_path, table(plc.url, keys, pin, 'security = "sign"'), capsys)[0]
        monkeypatch.setenv("PLC_PASSWORD", "wrong")
        assert "check the username and password" in checked(tmp_path, table(plc.url, keys, pin), capsys)[1]

        plc.kill()
        watch.until("SetPoint", "stale")
        plc.renew_certificate()
        plc.start()
        wait_for(lambda: "has another certificate than the pinned one" in caplog.text, "the refusal")
        assert (watch.state("SetPoint"), watch.agent.health().source_connected) == ("stale", False)
    assert "s3cret" not in caplog.text


def test_nothing_is_held_over_a_restart_of_the_server(plc, tmp_path, mosquitto):
    """With MQTT beside it, which carries on."""
    settings = mqtt_settings(mosquitto) + table(plc.url, PLAIN, NODES) + SHORT
    with Listener(mosquitto) as listener, watching(tmp_path, settings) as watch:
        watch.until("SetPoint", "steady")
        plc.kill()
        killed = time.time_ns() // 1000
        watch.until("SetPoint", "stale")
        publish(mosquitto, [("plant/level", killed, 1.0)])
        watch.sample("plant/level", killed)
        time.sleep(1)
        restarted = time.time_ns() // 1000
        plc.start()
        watch.until("SetPoint", "steady")
        wait_for(lambda: (listener.last("state/SetPoint") or {}).get("state") == "steady")
        assert not [time for tag in ("SetPoint", "Flow") for time in watch.samples(tag) if killed < time < restarted]
        assert watch.lost() == {"opcua_outage": 3}


def test_the_simulator_serves_its_plant_and_says_how_to_read_it(tmp_path):
    command = [*COMMAND, "simulate", "farm_steady", "--opcua", "0", "--speed", "300", "--faults", "none"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as simulator:
        try:
            settings = "".join(simulator.stdout.readline() for _ in range(5))
            with watching(tmp_path, settings) as watch:
                tag = "farm/digester/temperature"
                wait_for(lambda: sum(time % 60_000_000 == 0 for time in watch.samples(tag)) > 10, "plant time")
                assert watch.agent.health().behind == 0
                assert all(30 < sample.value < 50 for sample in watch.samples(tag).values())
        finally:
            simulator.terminate()
    assert simulator.returncode == 0


def test_asyncua_is_imported_only_to_connect():
    code = (
        "import sys, steadywatch.agent.runtime.agent, steadywatch.agent.cli.app; "
        "from steadywatch.agent.settings import parse_settings; "
        "parse_settings({'opcua': [{'url': 'opc.tcp://127.0.0.1', 'security': 'none'}]}); "
        "sys.exit('asyncua' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
