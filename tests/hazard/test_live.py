import json
import math
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Gone
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import Sample, StateChange
from steadywatch.detectors.options import TagOptions
from steadywatch.hazard.live import if_torn
from steadywatch.hazard.screening import Conditions, screen
from steadywatch.hazard.tables import example
from tests.hazard.test_distance import HOLDER, SITE
from tests.support.agents import Listener, mqtt_settings, publish, running, settings_in
from tests.support.servers import fetch, wait_for

USUAL = {"h2s": 3000, "methane": 55, "level": 80, "wind_speed": 2, "wind_direction": 240}
TABLE = f"[hazard]\nsite = '{example('site')}'\n" + "".join(f'{name} = "plant/{name}"\n' for name in USUAL)


class Plant:
    """The observer alone, and a host for it."""

    def __init__(self, folder, table=TABLE, units=None, stored=()):
        self.times, self.notes, self.late = {}, {}, {}
        host = SimpleNamespace(
            notes=self.notes,
            restore=lambda _, take: [take(name, b"1") for name in stored],
            staleness=lambda tag: self.late.get(tag, ""),
            options=lambda tag: TagOptions(unit=(units or {}).get(tag, "")),
        )
        self.observer = settings_in(folder, table).hazard.open(host).observer
        self.results = []
        self.tell()

    def tell(self, *news):
        self.results += self.observer.observe(news)
        return self.results[-1].fields

    def read(self, live="steady", reason="", after=MINUTE, **values):
        samples = []
        for name, value in values.items():
            now = self.times[f"plant/{name}"] = self.times.get(f"plant/{name}", 100) + after
            given = {"tag": f"plant/{name}", "time": now, "value": value, "live": live, "reason": reason}
            samples.append(Sample(**dict.fromkeys(Sample._fields, 0) | given))
        return self.tell(*samples)

    def state(self, name, reason):
        return self.tell(StateChange(f"plant/{name}", "unknown", 0, reason, "", 0, 0))


def test_it_starts_from_the_worst_case_and_then_gives_the_physics(tmp_path):
    plant = Plant(tmp_path)
    first, now = plant.tell(), plant.read(**USUAL)
    assert first["worst_case"] == ", ".join(f"{name} (missing)" for name in USUAL)
    assert first["reach_m"] > 1000
    physics = screen(SITE, HOLDER.model_copy(update={"level": 80}), Conditions(2))[0].zone.reach
    assert (now["reach_m"], now["neighbours"], now["worst_case"]) == (math.ceil(physics), "farmhouse", "")
    assert "no safety system" in now["notice"]


def test_outliers_and_repeats_change_nothing(tmp_path):
    plant = Plant(tmp_path)
    plant.read(**USUAL)
    for h2s in (0, 9000, 500):
        plant.read("outlier", h2s=h2s, wind_speed=30)
    plant.read(**USUAL)
    assert len(plant.results) == 2


@pytest.mark.parametrize(
    ("name", "value", "lengthens"),
    [("h2s", 9000, True), ("h2s", 500, False), ("wind_speed", 9, False), ("level", 5, False)],
)
def test_a_slow_sensors_jump_counts_at_once_but_never_shortens_the_reach(tmp_path, name, value, lengthens):
    plant = Plant(tmp_path)
    before, jumped = plant.read(**USUAL), plant.read("outlier", after=30 * MINUTE, **{name: value})
    confirmed = plant.read("transient", **{name: value})
    assert (
        jumped["reach_m"]
        == (confirmed if lengthens else before)["reach_m"]
        != (before if lengthens else confirmed)["reach_m"]
    )
    assert jumped["worst_case"] == f"{name} ({min(value, USUAL[name])} or {max(value, USUAL[name])})"
    assert plant.read(**USUAL) == before


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_jump_counts_though_no_reading_follows_it(tmp_path, monkeypatch, confirmed):
    plant, later = Plant(tmp_path), time.monotonic() + 300
    before = plant.read(**USUAL)
    assert plant.read("outlier", h2s=9000) == before
    if confirmed:
        plant.tell(StateChange("plant/h2s", "transient", 0, "", "", 0, 0))
    else:
        monkeypatch.setattr("steadywatch.agent.connectors.hazard.reach.time", SimpleNamespace(monotonic=lambda: later))
    assert plant.tell()["reach_m"] > 2 * before["reach_m"]


@pytest.mark.parametrize("name", USUAL)
def test_every_way_to_lose_an_input_is_named_and_never_shortens_the_reach(tmp_path, name):
    plant = Plant(tmp_path)
    before = plant.read(**USUAL)
    for why, lose in {
        "stale": lambda: plant.state(name, "stale") and plant.read(**{name: USUAL[name] / 2}),
        "frozen": lambda: plant.read("unknown", "frozen", **{name: USUAL[name]}),
        "bad_value": lambda: plant.read("unknown", "bad_value", **{name: math.nan}),
        "can't be -9999": lambda: plant.read(**{name: -9999}),
        "missing": lambda: plant.tell(Gone("tag", f"plant/{name}")),
    }.items():
        after = lose()
        assert after["worst_case"] == f"{name} ({why})"
        assert after["reach_m"] >= before["reach_m"]
        assert ("stables" in after["neighbours"]) == name.startswith("wind")
        plant.state(name, "")
        assert plant.read(**USUAL) == before


@settings(max_examples=15)
@given(
    st.fixed_dictionaries(
        {
            "h2s": st.floats(500, 10_000),
            "methane": st.floats(20, 100),
            "level": st.floats(1, 100),
            "wind_speed": st.floats(0, 8),
        }
    ),
    st.sets(st.sampled_from(["h2s", "methane", "level", "wind_speed"]), min_size=1),
)
def test_an_input_that_was_never_read_covers_whatever_it_is(true, lost):
    true = {name: [value] for name, value in true.items()}
    seen = {name: value for name, value in true.items() if name not in lost}
    pairs = zip(if_torn(SITE, HOLDER, true, ()), if_torn(SITE, HOLDER, seen, lost), strict=True)
    assert all(known.zone.reach <= guessed.zone.reach for known, guessed in pairs)


@pytest.mark.parametrize(("height", "roughness", "wind"), [(12, 0.1, 2.6), (0, 1, 8.8)])
def test_lost_methane_covers_a_gas_that_is_just_heavy_enough_to_sink(height, roughness, wind):
    site, holder = SITE.model_copy(update={"roughness": roughness}), HOLDER.model_copy(update={"height": height})
    seen = {"h2s": [1270], "level": [58], "wind_speed": [wind]}
    guessed = if_torn(site, holder, seen, ["methane"])
    for methane in np.arange(30.5, 55, 1.5):
        pairs = zip(if_torn(site, holder, seen | {"methane": [methane]}, ()), guessed, strict=True)
        assert all(known.zone.reach <= worst.zone.reach for known, worst in pairs)


def test_the_live_reach_has_no_cliff_where_class_f_ends(tmp_path):
    plant = Plant(tmp_path)
    reaches = [plant.read(**USUAL | {"wind_speed": wind})["reach_m"] for wind in (2.9, 3.0, 3.1, 3.2)]
    assert reaches == sorted(reaches, reverse=True)
    assert reaches[-1] > 0.8 * reaches[0]


def test_a_dead_analyser_is_not_clean_gas(tmp_path):
    plant = Plant(tmp_path)
    plant.read(**USUAL)
    assert [plant.read(h2s=it)["worst_case"] for it in (0, 0.3, 25, 200)] == [
        *(f"h2s (can't be {it})" for it in (0, 0.3, 25)),
        "",
    ]
    said = plant.tell(StateChange("plant/h2s", "steady", 0, "", "", 0, 0, flat=True))
    assert (said["worst_case"], said["reach_m"] > 1000) == ("h2s (flat at zero)", True)


def test_a_slow_sensors_jump_out_of_its_range_is_a_lost_input(tmp_path):
    plant = Plant(tmp_path)
    before, after = plant.read(**USUAL), plant.read("outlier", after=30 * MINUTE, level=103)
    assert (after["worst_case"], after["reach_m"] > before["reach_m"]) == ("level (out of range)", True)


def test_gas_that_gets_clean_over_days_is_believed(tmp_path):
    plant = Plant(tmp_path)
    plant.read(**USUAL)
    hours = [plant.read(after=60 * MINUTE, h2s=3000 * 0.97**hour) for hour in range(400)]
    assert {said["worst_case"] for said in hours} == {""}
    assert hours[-1]["h2s"] == 10


def test_units_are_converted_or_the_reading_is_not_believed(tmp_path):
    said = Plant(tmp_path, units={"plant/wind_speed": "km/h", "plant/level": "m³"}).read(**USUAL | {"wind_speed": 7.2})
    assert (said["wind_speed"], said["worst_case"]) == (2, "level (can't be 80 m³)")


def test_a_holder_may_have_its_own_tags_and_one_that_left_is_withdrawn(tmp_path):
    plant = Plant(tmp_path, TABLE + '[hazard.holders."gas holder"]\nh2s = "plant/own"\n', stored=["old dome"])
    assert plant.read(**USUAL, own=500)["h2s"] == 500
    assert (plant.results[0].names, plant.results[0].fields) == ({"holder": "old dome"}, {})
    assert {key: bool(note) for key, note in plant.notes.items()} == {
        "hazard/old dome": False,
        "hazard/gas holder": True,
    }


@pytest.mark.parametrize(
    ("table", "cause"),
    [("[hazard]\nsite = 'lost.toml'", "can't read"), (TABLE + "[hazard.holders.dome]", "write one of gas holder")],
)
def test_mistakes_stop_the_start(tmp_path, table, cause):
    with pytest.raises(UserError, match=cause):
        settings_in(tmp_path, table).hazard.verify()


def test_the_agent_publishes_the_reach_and_falls_back_when_the_mast_goes_silent(tmp_path, mosquitto, page):
    stale = '[defaults]\nstale_after = "1h"\n[tags."plant/wind_speed"]\nstale_after = "5s"\n'
    with Listener(mosquitto) as heard, running(tmp_path, mqtt_settings(mosquitto) + stale + TABLE) as agent:
        publish(mosquitto, [(f"plant/{name}", time.time_ns() // 1000, value) for name, value in USUAL.items()])

        def said(worst_case):
            return next((it for it in heard.messages("hazard/gas holder") if it["worst_case"] == worst_case), None)

        wait_for(lambda: said("wind_speed (stale)"), "the mast to go stale")
        known, after = said(""), said("wind_speed (stale)")
        assert (known["neighbours"], after["neighbours"]) == ("farmhouse", "farmhouse, stables, village")
        assert after["reach_m"] > known["reach_m"]
        metrics = fetch(f"{agent.url}metrics")[1].decode()
        assert f'hazard_reach_meters{{holder="gas holder",limit="toxic"}} {after["toxic_m"]}' in metrics
        assert 'hazard_input_assumed{holder="gas holder",input="wind_speed"} 1' in metrics
        assert json.loads(fetch(f"{agent.url}api/hazard")[1])["holders"][0]["reach_m"] == after["reach_m"]
        page.goto(agent.url)
        panel = page.get_by_role("region", name="If a gas holder tore now")
        panel.get_by_text("wind speed (stale)").wait_for()
        assert f"{after['reach_m']:,} m" in panel.inner_text()
        assert panel.locator("svg polygon").count() > 0
        assert "rounded up, in steps of 10 ppm, 0.5 %" in panel.inner_text()
        assert "Wind from" in panel.inner_text()
        page.fill("#search", "level")
        panel.wait_for(state="detached")
