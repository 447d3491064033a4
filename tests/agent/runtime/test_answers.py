"""KPIs and balances from the running agent."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from steadywatch.agent.times import wall_clock
from steadywatch.detectors import label_table
from steadywatch.detectors.durations import HOUR, MINUTE
from tests.support.agents import Listener, microseconds, mqtt_settings, publish, running
from tests.support.browser import PHONE, fits
from tests.support.plant_runs import influx_settings
from tests.support.servers import fetch, require, wait_for

PLANT = """
[defaults]
window = "30min"
tolerance = "2%"
accuracy = "1%"
[units.gas]
tags = ["plant/*"]
kpi_interval = "1h"
balances = { mass = "{plant/in} = {plant/chp} + {plant/flare}" }
kpis = { "<b>share" = "{plant/chp} / {plant/in}", never = "1 / ({plant/in} - {plant/in})" }
"""


def test_every_output_has_the_kpis_of_a_replay_also_for_the_open_period(tmp_path, mosquitto, influxdb, page):
    random, times = np.random.default_rng(0), wall_clock() // MINUTE * MINUTE - np.arange(660)[::-1] * MINUTE
    levels = {"plant/in": [100, 200], "plant/chp": [60, 150], "plant/flare": [40, 60]}
    columns = {tag: np.repeat(each, 330) * random.normal(1, 0.002, 660) for tag, each in levels.items()}
    readings = [(tag, int(time), float(columns[tag][row])) for row, time in enumerate(times) for tag in columns]
    (tmp_path / "plant.toml").write_text(PLANT)
    table = pd.DataFrame(columns, times.astype("M8[us]"))
    settings = mqtt_settings(mosquitto) + influx_settings(influxdb) + PLANT

    def replayed(until):
        points = label_table(table[times <= microseconds(until)], config=tmp_path / "plant.toml").operating_points
        return points.iloc[-1].drop(["start", "end", "never", "never_std_error", "point"]).to_dict()

    with Listener(mosquitto) as listener:
        with running(tmp_path, settings) as agent:
            publish(mosquitto, readings)
            wait_for(lambda: agent.health().readings == len(readings), "the readings")
        with running(tmp_path, settings) as agent:
            wait_for(lambda: not any(sink.waiting for sink in agent.health().sinks.values()), "the sinks")
            metrics = fetch(f"{agent.url}/metrics")[1]
            [unit] = json.loads(fetch(f"{agent.url}/api/units")[1])["units"]
            page.expected_errors.append("net::ERR_")  # it goes on asking after the agent has stopped
            page.set_viewport_size(PHONE)
            page.goto(agent.url)
            expect(page.locator(".answers dt")).to_have_text(["<b>share", "never", "Balances"])
            expect(page.locator(".answers dd").last).to_contain_text("Open: the balances can't tell these apart")
            assert fits(page)
        wait_for(lambda: (listener.last("operating_point/gas") or {}).get("end") == unit["answers"]["end"], "the last")
    points = list({(it["end"], it["open"]): it for it in listener.messages("operating_point/gas")}.values())
    [ended], last = [point for point in points if not point["open"]], points[-1]
    assert (ended["closes"], last["closes"], last["open"], len(points) >= 9) == (True, False, True, True)
    assert times[-1] - microseconds(last["end"]) < 2 * HOUR
    for point in ended, last:
        assert replayed(point["end"]).items() <= point.items()
    assert [row["suspect"] for row in listener.last("unit_period/gas")] == [False] * 3
    stored = influxdb.query("SELECT value FROM steadywatch_kpi WHERE kpi = '<b>share' ORDER BY time DESC")
    assert stored[0]["value"] == unit["answers"]["kpis"][0]["value"] == pytest.approx(last["<b>share"], rel=1e-15)
    assert influxdb.query("SELECT closes FROM steadywatch_balance ORDER BY time DESC")[0]["closes"] == 0
    assert f'steadywatch_unit_kpi{{kpi="<b>share",unit="gas"}} {last["<b>share"]}'.encode() in metrics
    assert unit["answers"]["balance"]["open_seconds"] == pytest.approx(last["hours"] * 3600)
    subprocess.run([require("promtool"), "check", "metrics"], input=metrics, check=True)
