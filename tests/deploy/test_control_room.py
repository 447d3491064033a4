"""The shipped rules and dashboards, against real servers that the real agent fills."""

import json
import math
import re
import subprocess
import sys

import pytest
import yaml

from deploy.generate.files import DEPLOY
from steadywatch.agent.connectors.simulator.paced import paced
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.alerts import kinds
from steadywatch.detectors.durations import DAY, HOUR, MINUTE
from steadywatch.sim import Faults, Simulation
from steadywatch.sim.reformer.tags import SYNGAS
from tests.support.agents import AgentProcess, mqtt_settings, publish, send
from tests.support.servers import Alertmanager, InfluxDB, Mosquitto, Prometheus, fetch, require, wait_for

START = (wall_clock() - DAY) // MINUTE * MINUTE
PLANT = "[tags]" + (DEPLOY / "compose.toml").read_text().partition("\n[tags]")[2]
RULES = DEPLOY / "prometheus/rules.yml"
GRAFANA_RULES = yaml.safe_load((DEPLOY / "grafana/provisioning/alerting/rules.yml").read_text())
QUERIES = {rule["title"]: rule["data"][0]["model"]["expr"] for g in GRAFANA_RULES["groups"] for rule in g["rules"]}
ODD_TAG = 'odd/it\'s "FT.1" (a|b)'


def trip(first_hour, last_hour):
    """The reformer trips 6 hours in."""
    plant = Simulation("trip", seed=1, faults=Faults(freezes=False, gaps=False), start=START)
    instants = paced(plant, duration=last_hour * HOUR, after=START + first_hour * HOUR - 1)
    return [reading for readings in instants for reading in readings]


def play(broker, agent, prometheus, readings):
    """Return once the rules have been evaluated on all of the readings."""
    total = agent.metric("readings_total") + len(readings)
    publish(broker, readings)
    agent.wait_for(lambda: prometheus.query(f"steadywatch_readings_total >= {total}"), "the readings to be scraped")
    for _ in range(3):  # the first may have begun before that scrape
        before = evaluated(prometheus)
        wait_for(lambda before=before: evaluated(prometheus) != before, "the rules to be evaluated")


def evaluated(prometheus):
    groups = json.loads(fetch(f"{prometheus.url}/api/v1/rules")[1])["data"]["groups"]
    return next(group["lastEvaluation"] for group in groups if group["name"] == "steadywatch-plant")


def alerts(prometheus):
    listed = json.loads(fetch(f"{prometheus.url}/api/v1/alerts")[1])["data"]["alerts"]
    return [alert for alert in listed if alert["state"] == "firing"]


def test_a_trip_fires_the_shipped_rule_once_and_it_clears(tmp_path, webhook):
    with Mosquitto(tmp_path) as broker, Alertmanager(tmp_path, f"http://{webhook.address}") as manager:
        agent = AgentProcess(tmp_path, mqtt_settings(broker) + PLANT)
        with Prometheus(tmp_path, [agent.address], rule_files=[RULES], manager=manager) as prometheus, agent:
            play(broker, agent, prometheus, trip(0, 6))
            assert len(prometheus.query('steadywatch_unit_state{state="steady"} == 1')) == 2
            assert alerts(prometheus) == []

            play(broker, agent, prometheus, trip(6, 7))
            (alert,) = alerts(prometheus)
            assert (alert["labels"]["alertname"], alert["labels"]["unit"]) == ("UnitLostSteadyState", "reformer")
            assert alert["annotations"]["summary"].startswith("reformer lost its steady state; plant/reformer/")

            assert agent.stop() == 0
            agent.start()
            wait_for(lambda: prometheus.query("steadywatch_readings_total == 0 and steadywatch_healthy == 1"))
            play(broker, agent, prometheus, trip(7, 8))
            assert [each["activeAt"] for each in alerts(prometheus)] == [alert["activeAt"]], "the restart broke it"

            play(broker, agent, prometheus, trip(8, 16))
            assert alerts(prometheus) == []
            ever = prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])')
            assert [labels["alertname"] for labels, _ in ever] == ["UnitLostSteadyState"]
            wait_for(lambda: len(webhook.posts) > 1, "Alertmanager to tell that it has cleared")
            told = [(post["status"], post["commonLabels"]["unit"]) for post in webhook.posts]
            assert told == [("firing", "reformer"), ("resolved", "reformer")]

            metrics = fetch(f"{agent.url}/metrics")[1]
            subprocess.run([require("promtool"), "check", "metrics"], input=metrics, check=True)
            probe = json.loads(re.search(r'CMD (\["python".*)', (DEPLOY / "Dockerfile").read_text())[1])
            probe = [sys.executable, "-c", probe[2].replace("8642", agent.address.split(":")[1])]
            assert subprocess.run(probe, check=False).returncode == 0
            agent.kill()
            assert subprocess.run(probe, check=False, capture_output=True).returncode == 1


TROUBLES = """
[tags."odd/*"]
window = "30min"
tolerance = 0.5
valid_range = [0, 1000]
accuracy = "1%"

[units.restless]
tags = ["odd/ramp"]

[units.idle]
tags = ["odd/power"]
running_when = { tag = "odd/power", above = 50 }
planned_when = { tag = "odd/request", below = 0.5 }

[units.started]
tags = ["odd/motor"]
running_when = { tag = "odd/motor", above = 50 }

[units.leaky]
tags = ["odd/in", "odd/out"]
balances = { mass = "{odd/in} = {odd/out}" }
kpis = { kept = "{odd/out} / {odd/in}" }
"""


def troubles():
    """Fourteen hours of tags that each have something wrong."""
    for minute in range(14 * 60):
        time, calm = START + minute * MINUTE, 10 + 0.1 * math.sin(minute**2)
        yield "odd/ramp", time, calm + minute / 2
        yield from (("odd/in", time, calm), ("odd/out", time, calm - 1))
        yield from (("odd/power", time, calm), ("odd/request", time, float(minute > 600)))
        yield "odd/motor", time, calm + 100 * (minute > 100)
        yield "odd/frozen", time, calm if minute < 600 else 10.0
        yield "odd/bad", time, calm if minute < 600 else -5.0
        yield ODD_TAG, time, calm + 20 * (minute**2 % 29 == 7) + 5 * (minute > 300)
        yield from [("odd/silent", time, calm)] * (not 60 <= minute < 800)


@pytest.fixture
def room(tmp_path):
    with Mosquitto(tmp_path) as broker, InfluxDB(tmp_path) as influxdb:
        sink = f'[influxdb]\nurl = "{influxdb.url}"\nbucket = "{influxdb.bucket}"\n'
        agent = AgentProcess(tmp_path, mqtt_settings(broker, topic="#") + sink + PLANT + TROUBLES)
        agent.state_dir.mkdir()
        (agent.state_dir / "client-id").write_bytes(b"\xff damaged")
        with Prometheus(tmp_path, [agent.address], rule_files=[RULES]) as prometheus, agent:
            yield broker, agent, prometheus, influxdb


def test_every_alerts_and_every_panels_query_returns_data(room):
    broker, agent, prometheus, influxdb = room
    untried = dict(QUERIES)

    def returns(name, **labels):
        query = untried.pop(name)
        found = wait_for(lambda: prometheus.query(query), f"data from {name}'s query")
        assert [{key: each[key] for key in labels} for each, _ in found] == [labels], name

    returns("AgentLosingData", cause="damaged_state")
    play(broker, agent, prometheus, trip(0, 7))
    returns("UnitLostSteadyState", unit="reformer")
    play(broker, agent, prometheus, [*trip(7, 16), *troubles()])
    returns("UnitTransientTooLong", unit="restless")
    returns("UnitFailedToStart", unit="idle")
    returns("BalanceOpen", unit="leaky")
    returns("SensorSpiking", tag=ODD_TAG)
    returns("SensorFrozen", tag="odd/frozen")
    returns("SensorBadValues", tag="odd/bad")
    untried["SensorSilent"] = untried["SensorSilent"].replace("== 1", ">= 0")  # its silence is over
    returns("SensorSilent", tag="odd/silent")
    send(broker, [("odd/noise", b"\xff{")] * 15)
    # These take minutes of the wall clock to provoke. Tests of the agent decide them, and promtool tests their rules.
    for name in ("ManySensorsFailed", *kinds.AGENT.keys() - {"AgentLosingData"}):
        assert prometheus.query(untried.pop(name)) == []

    agent.wait_for(lambda: agent.metric('outbox_depth{sink="influxdb"}') == 0, "InfluxDB to have it all")
    check_panels(prometheus, influxdb, agent.address)

    agent.kill()
    returns("AgentDown", instance=agent.address)
    assert not untried


def expanded(query, instance, tag):
    """As Grafana fills in its variables."""
    escaped = re.sub(r"([\\^$*+?.()|[\]{}/])", r"\\\1", tag)
    variables = {"$instance": instance, "$__rate_interval": "1m", "$__range": "1h", "$__interval": "5m"}
    for name, value in (variables | {"$timeFilter": "time > now() - 2d", "${tag:regex}": escaped}).items():
        query = query.replace(name, value)
    return query


def check_panels(prometheus, influxdb, instance):
    boards = [json.loads(file.read_text()) for file in (DEPLOY / "grafana/dashboards").iterdir()]
    assert len(boards) == 3
    for board in boards:
        (variable,) = board["templating"]["list"]
        if variable["name"] == "tag":
            assert {SYNGAS, ODD_TAG} <= {row["value"] for row in influxdb.query(variable["query"])}
        else:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert [labels[label] for labels, _ in prometheus.query(series)] == [instance]
        for target in (each["target"] for each in board["annotations"].get("list", ())):
            check_influxql(influxdb, expanded(target["query"], instance, ""))
        for panel in board["panels"]:
            assert panel["targets"]
            for target in panel["targets"]:
                if target["datasource"]["uid"] == "prometheus":
                    check_promql(prometheus, target, expanded(target["expr"], instance, ""))
                else:
                    for tag in (SYNGAS, ODD_TAG):
                        check_influxql(influxdb, expanded(target["query"], instance, tag))
    (units_now,) = [panel for board in boards for panel in board["panels"] if panel["title"] == "Units now"]
    words = units_now["fieldConfig"]["defaults"]["mappings"][0]["options"]
    codes = prometheus.query(expanded(units_now["targets"][0]["expr"], instance, ""))
    shown = {labels["unit"]: words[f"{code:g}"]["text"] for labels, code in codes}
    assert shown == dict.fromkeys(("digester", "leaky", "reformer", "started"), "steady") | {
        "idle": "off",
        "restless": "transient",
    }


def check_promql(prometheus, target, query):
    if target["instant"]:
        found = [labels for labels, _ in prometheus.query(query)]
    else:
        form = {"query": query, "start": wall_clock() / 1e6 - 60, "end": wall_clock() / 1e6, "step": 1}
        answer = json.loads(fetch(f"{prometheus.url}/api/v1/query_range", form)[1])
        found = [series["metric"] for series in answer["data"]["result"]]
    assert found, query
    for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
        assert all(label in labels for labels in found), query


def check_influxql(influxdb, query):
    """InfluxDB answers a misspelt field with an empty column, not with an error."""
    rows = influxdb.query(query)
    assert rows, query
    assert [column for column in rows[0] if all(row[column] is None for row in rows)] == [], query
