"""Settings that change while the agent runs."""

import json
import signal
from contextlib import ExitStack, contextmanager

import pytest

from steadywatch.agent.runtime.wiring import split_off_restart
from steadywatch.agent.state.store import DiskError
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import Sample
from steadywatch.sim import START
from tests.support.agents import AgentProcess, Listener, mqtt_settings, publish, running, settings_in
from tests.support.servers import fetch, wait_for

PLANT = '[defaults]\nwindow = "30min"\ntolerance = {}\n[units.u]\ntags = ["*/a"]\n'
OTHER = '[[mqtt.subscribe]]\ntopic = "other/#"\n'


def swing(first, last, tag="plant/a"):
    """Transient within ±0.1, and steady within ±3."""
    return [(tag, START + minute * MINUTE, 5 + abs(minute % 20 - 10) / 10) for minute in range(first, last)]


def reload(agent, folder, text):
    before = agent.health().reloads
    agent.reload(lambda: settings_in(folder, text))
    return wait_for(lambda: agent.wait(0) or ((now := agent.health().reloads) != before and now))


def test_sighup_takes_a_sound_file_and_refuses_a_broken_one(tmp_path, mosquitto):
    settings = mqtt_settings(mosquitto) + PLANT
    with Listener(mosquitto) as listener, AgentProcess(tmp_path, settings.format(0.1)) as agent:

        def reloads():
            return json.loads(fetch(f"{agent.url}/api/status")[1])["health"]["reloads"]

        def hang_up(text, outcome):
            agent.configure(text)
            agent.process.send_signal(signal.SIGHUP)
            return agent.wait_for(lambda: (told := reloads())[outcome] and told, "the reload")

        publish(mosquitto, swing(0, 100))
        wait_for(lambda: (listener.last("unit/u") or {}).get("state") == "transient")
        assert "defaults.tolerance" in hang_up(settings.format('"wide"'), "failed")["problem"]
        assert [agent.metric(name) for name in ("settings_refused", "healthy", 'reloads_total{result="failed"}')] == [
            1
        ] * 3
        assert "the old ones still hold" in agent.log
        publish(mosquitto, swing(100, 200))
        told = hang_up(mqtt_settings(mosquitto, 'prefix = "new"') + PLANT.format(3), "done")
        assert (told["problem"], told["need_restart"], agent.metric("settings_refused")) == ("", ["mqtt.prefix"], 0)
        assert "need a restart, and have no effect until then: mqtt.prefix" in agent.log
        publish(mosquitto, swing(200, 300))
        wait_for(lambda: len(listener.messages("live/plant/a")) == 300 and listener.last("unit/u")["state"] == "steady")
        assert listener.messages("status")[-1:] == ["online"]
        assert "offline" not in listener.messages("status")


@pytest.mark.parametrize("how", ["reload", "restart"])
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_tag_whose_subscription_is_removed_stops_blocking_its_unit(tmp_path, mosquitto, how, protocol):
    one = mqtt_settings(mosquitto, f'protocol = "{protocol}"')

    @contextmanager
    def changed():
        with running(tmp_path, one + PLANT.format(3)) as agent:
            reload(agent, tmp_path, one + OTHER + PLANT.format(3))
            wait_for(lambda: publish(mosquitto, swing(0, 5, "other/a")) or agent.health().readings)
            publish(mosquitto, swing(0, 60))
            wait_for(lambda: listener.last("unit/u") and listener.last("unit/u")["blocking"] == ["other/a"])
            if how == "reload":
                reload(agent, tmp_path, one + PLANT.format(3))
                yield agent
                return
        with running(tmp_path, one + PLANT.format(3)) as agent:
            yield agent

    with Listener(mosquitto) as listener, changed() as agent:
        wait_for(lambda: listener.last("unit/u")["state"] == "steady" and listener.last("state/other/a") is None)
        assert len(listener.labels("label", "other/a")) == len(listener.labels("live", "other/a"))
        assert b"other/a" not in b"".join(agent.metrics.render())
        publish(mosquitto, swing(60, 61, "other/a") + swing(60, 61))
        wait_for(lambda: len(listener.labels("live", "plant/a")) == 61)
        assert agent.board.tag("other/a") is None


@pytest.mark.parametrize("change", [("0.1", "3"), ('"30min"', '"6min"')], ids=["tolerance", "window"])
@pytest.mark.parametrize("how", ["reload", "restart"])
def test_new_options_judge_the_readings_already_held(tmp_path, mosquitto, how, change):
    before = mqtt_settings(mosquitto) + PLANT.format(0.1)
    with Listener(mosquitto) as listener, ExitStack() as stack:
        agent = stack.enter_context(running(tmp_path, before))
        publish(mosquitto, swing(0, 100) + [("plant/a", START + minute * MINUTE, 6.0) for minute in range(100, 110)])
        wait_for(lambda: agent.health().readings == 110 and listener.last("unit/u"))
        wait_for(lambda: listener.last("unit/u")["state"] == "transient")
        after = mqtt_settings(mosquitto) + PLANT.format(0.1).replace(*change)
        if how == "reload":
            reload(agent, tmp_path, after)
        else:
            stack.close()
            stack.enter_context(running(tmp_path, after))
        wait_for(lambda: listener.last("unit/u")["state"] == listener.last("state/plant/a")["state"] == "steady")


def test_units_come_and_go(tmp_path, mosquitto):
    settings = mqtt_settings(mosquitto) + PLANT.format(3)
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        publish(mosquitto, swing(0, 100))
        wait_for(lambda: agent.health().readings == 100)
        reload(agent, tmp_path, settings.replace("units.u", "units.v"))
        wait_for(lambda: listener.last("unit/v") and listener.last("unit/u") is None)
        assert (listener.last("unit/v")["state"], len(listener.messages("unit_period/u"))) == ("steady", 1)
        assert [unit.unit for unit in agent.board.units()] == ["v"]
        assert b'unit="u"' not in b"".join(agent.metrics.render())
        assert b'steadywatch_unit_state{state="steady",unit="v"} 1' in b"".join(agent.metrics.render())


def test_a_source_is_added_and_removed_beside_another(tmp_path, mosquitto):
    with running(tmp_path, mqtt_settings(mosquitto)) as agent:
        reload(agent, tmp_path, mqtt_settings(mosquitto) + "[simulator]\nspeed = 600")
        publish(mosquitto, swing(0, 3))
        wait_for(lambda: len(agent.board.tags()) == 10)
        reload(agent, tmp_path, mqtt_settings(mosquitto))
        wait_for(lambda: [card.name for card in agent.board.tags()] == ["plant/a"])
        assert "no source" in reload(agent, tmp_path, "").problem


@pytest.mark.parametrize("commits", [0, 1, 2])
def test_a_crash_during_a_reload_changes_no_label(tmp_path, mosquitto, commits):
    """The agent dies at the commit before the change, at the one after it, or at the next."""
    settings, events = mqtt_settings(mosquitto) + PLANT, []
    with running(tmp_path / "unbroken", settings.format(0.1), on_events=events.extend) as agent:
        publish(mosquitto, swing(0, 100))
        wait_for(lambda: agent.health().readings == 100)
        reload(agent, tmp_path / "unbroken", settings.format(3))
        publish(mosquitto, swing(100, 200))
        wait_for(lambda: agent.health().readings == 200)
    wanted, events = [event[1:5] for event in events if type(event) is Sample], []
    left = iter(range(commits))

    def dying(commit):
        return lambda *arguments: commit(*arguments) if next(left, None) is not None else 1 / 0

    with pytest.raises(ZeroDivisionError), running(tmp_path, settings.format(0.1), on_events=events.extend) as agent:  # noqa: PT012
        publish(mosquitto, swing(0, 100))
        wait_for(lambda: agent.health().readings == 100 and not agent._pipeline.journal.steps)
        agent._loop.changes.append(lambda: None)
        wait_for(lambda: not agent._loop.changes)
        agent._pipeline.commit = dying(agent._pipeline.commit)
        agent.reload(lambda: settings_in(tmp_path, settings.format(3)))
        agent.wait(60 if commits < 2 else 1)
    publish(mosquitto, swing(100, 200))
    with running(tmp_path, settings.format(3), on_events=events.extend) as agent:
        wait_for(lambda: agent.health().readings == 100)
    assert [event[1:5] for event in events if type(event) is Sample] == wanted


def test_a_reload_waits_for_a_disk_that_fails(tmp_path, mosquitto, monkeypatch):
    def fail(*_):
        raise DiskError("full")

    with running(tmp_path, mqtt_settings(mosquitto)) as agent:
        with monkeypatch.context() as patch:
            patch.setattr(agent._pipeline, "commit", fail)
            agent.reload(lambda: settings_in(tmp_path, mqtt_settings(mosquitto) + PLANT.format(3)))
            wait_for(lambda: agent.health().disk_errors > 1)
            assert not agent.health().reloads.done
        wait_for(lambda: agent.health().reloads.done)


def test_settings_that_clash_in_a_live_tag_change_nothing(tmp_path, mosquitto):
    clash = '[defaults]\nwindow = "1h"\n[tags."*a"]\nwindow = "1s"\n[tags."plant/*"]\nlongest_silence = "1d"'
    with running(tmp_path, mqtt_settings(mosquitto)) as agent:
        publish(mosquitto, swing(0, 3))
        wait_for(lambda: agent.health().readings == 3)
        before = agent.settings
        assert "plant/a clash" in reload(agent, tmp_path, mqtt_settings(mosquitto) + clash).problem
        assert agent.settings is before


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        ("", 'state_dir = "elsewhere"\nlog_level = "debug"', ["agent.state_dir"]),
        ("", '[limits]\npayload_size = "1MB"\ntags = 5', ["limits.payload_size"]),
        ("", '[influxdb]\nurl = "http://127.0.0.1"\nbucket = "b"', ["[influxdb]"]),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"', "", ["[mqtt]"]),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"\n', '[mqtt]\nurl = "mqtt://127.0.0.1"\n' + OTHER, ["mqtt.subscribe"]),
        ('[mqtt]\nurl = "mqtt://127.0.0.1"\n' + OTHER, '[mqtt]\nurl = "mqtt://127.0.0.1:1"', ["mqtt.url"]),
        ("", "[simulator]\n" + PLANT.format(1), []),
    ],
)
def test_keys_that_need_a_restart_are_named_and_keep_their_values(tmp_path, old, new, keys):
    old, new = settings_in(tmp_path, old), settings_in(tmp_path, new)
    taken, named = split_off_restart(old, new)
    assert named == keys
    assert split_off_restart(old, taken)[1] == []
    assert split_off_restart(taken, new) == (taken, keys)
