"""What can be checked of deploy/ without Docker, Grafana or a running systemd."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import paho.mqtt.client as paho
import pytest
import yaml

from deploy.generate.alerts import ALERTS
from deploy.generate.files import DEPLOY, generated
from steadywatch.agent.settings import load_settings
from steadywatch.sim import TAGS, recommended_plan
from tests.support.servers import HOST, Server, require, wait_for

ROOT = DEPLOY.parent
PROVISIONING = DEPLOY / "grafana/provisioning"
SECRETS = ("MQTT_PASSWORD", "INFLUXDB_PASSWORD", "INFLUXDB_TOKEN", "GRAFANA_PASSWORD")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def read(path):
    return yaml.safe_load(path.read_text())


def test_the_generated_files_match_their_source():
    stale = [name for name, text in generated().items() if (DEPLOY / name).read_text() != text]
    assert not stale, "run python -m deploy.generate"


def test_no_timeline_paints_an_outage_with_the_last_state():
    """With `insertNulls`, Grafana no longer leaves Prometheus's gaps blank. InfluxQL's are blank only with it."""
    boards = [json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").glob("*.json")]
    timelines = [panel for board in boards for panel in board["panels"] if panel["type"] == "state-timeline"]
    found = {
        (each["datasource"]["type"], each["fieldConfig"]["defaults"]["custom"].get("insertNulls")) for each in timelines
    }
    assert found == {("prometheus", None), ("influxdb", 3_600_000)}


def test_promtool_accepts_the_settings_and_passes_the_rule_tests():
    run(require("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run(require("promtool"), "test", "rules", DEPLOY / "prometheus/rules_test.yml")


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert.name)
def test_every_alert_has_a_rule_test_and_a_runbook_entry(alert):
    assert f'alertname="{alert.name}"' in (DEPLOY / "prometheus/rules_test.yml").read_text()
    assert f"\n### {alert.name}\n" in (ROOT / "docs/alerts.md").read_text()


def test_grafana_has_the_same_alerts_as_prometheus_and_all_that_they_refer_to():
    ours = [rule for group in read(DEPLOY / "prometheus/rules.yml")["groups"] for rule in group["rules"]]
    theirs = [rule for group in read(PROVISIONING / "alerting/rules.yml")["groups"] for rule in group["rules"]]
    (contact,) = read(PROVISIONING / "alerting/contact-point.yml")["contactPoints"]
    sources = {source["uid"] for source in read(PROVISIONING / "datasources/steadywatch.yml")["datasources"]}
    for rule, twin in zip(ours, theirs, strict=True):
        query = twin["data"][0]
        assert (twin["title"], query["model"]["expr"], twin["for"]) == (rule["alert"], rule["expr"], rule["for"])
        assert (twin["labels"], twin["annotations"]) == (rule["labels"], rule["annotations"])
        assert query["datasourceUid"] in sources
        assert twin["notification_settings"]["receiver"] == contact["name"]
        assert twin["noDataState"] == "OK"
        assert twin["execErrState"] == ("Alerting" if rule["alert"] == "AgentDown" else "KeepLast")
        assert len(twin["uid"]) <= 40  # Grafana's limit
    for board in (DEPLOY / "grafana/dashboards").iterdir():
        assert {panel["datasource"]["uid"] for panel in json.loads(board.read_text())["panels"]} <= sources


def test_the_example_settings_load_also_with_every_optional_line(tmp_path):
    example = DEPLOY / "steadywatch.toml"
    assert set(load_settings(example).units) == {"reformer", "digester"}
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^#(?=\S)", "", example.read_text()))
    everything = load_settings(tmp_path / "all.toml")
    assert everything.influxdb.bucket == "steadywatch"
    assert len(everything.mqtt.subscribe) == 2


def test_the_stacks_settings_are_those_of_the_simulated_plant():
    plan, wanted = load_settings(DEPLOY / "compose.toml").plan(), recommended_plan()
    assert plan.units == wanted.units
    assert [plan.options(tag) for tag in TAGS] == [wanted.options(tag) for tag in TAGS]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))


def compose_config(folder):
    command = [require("docker-compose"), "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture
def services(folder):
    run(folder / "new-secrets.sh")
    done = compose_config(folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_the_stack_has_no_default_password(folder):
    run(folder / "new-secrets.sh")
    lines = (folder / ".env").read_text().splitlines()
    for secret in SECRETS:
        (folder / ".env").write_text("\n".join(line for line in lines if not line.startswith(secret)))
        refused = compose_config(folder)
        assert refused.returncode != 0
        assert secret in refused.stderr


def test_secrets_are_random_private_and_never_overwritten(folder):
    run(folder / "new-secrets.sh")
    text = (folder / ".env").read_text()
    assert len(set(re.findall(r"=([0-9a-f]{48})\n", text))) == len(SECRETS)
    assert (folder / ".env").stat().st_mode & 0o077 == 0
    assert subprocess.run([folder / "new-secrets.sh"], capture_output=True, check=False).returncode == 1
    assert (folder / ".env").read_text() == text


def test_the_stack_is_pinned_checked_and_on_loopback(services):
    assert set(services) == {"mosquitto", "simulator", "agent", "influxdb", "tokens", "prometheus", "grafana"}
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert "healthcheck" in service or ("HEALTHCHECK" in (DEPLOY / "Dockerfile").read_text() and name == "agent")
        assert all(port["host_ip"] == HOST for port in service.get("ports", [])), name
        mounts = service.get("volumes", [])
        assert name == "simulator" or any(mount["type"] == "volume" for mount in mounts), name
        for mount in (mount for mount in mounts if mount["type"] == "bind"):
            assert mount["read_only"]
            assert (ROOT / mount["source"]).exists()


def test_grafana_is_given_every_variable_that_its_provisioning_uses(services):
    files = [file for file in PROVISIONING.glob("*/*.yml") if file.name != "rules.yml"]
    used = {name for file in files for name in re.findall(r"\$([A-Z_]+)\b", file.read_text())}
    assert used == {"ALERT_WEBHOOK_URL"}
    assert used <= set(services["grafana"]["environment"])


def test_a_mail_server_in_the_secrets_switches_on_grafanas_e_mail(services, folder):
    assert not services["grafana"]["environment"]["GF_SMTP_ENABLED"]
    given = {"HOST": "mail.example:587", "FROM": "plant@example.com", "USER": "plant", "PASSWORD": "s3cret"}
    secrets = folder / ".env"
    secrets.write_text(re.sub(r"SMTP_(\w+)=", lambda found: found[0] + given[found[1]], secrets.read_text()))
    environment = json.loads(compose_config(folder).stdout)["services"]["grafana"]["environment"]
    keys = ("ENABLED", "HOST", "FROM_ADDRESS", "USER", "PASSWORD")
    assert [environment[f"GF_SMTP_{key}"] for key in keys] == ["true", *given.values()]


def test_only_influxdb_and_the_token_maker_hold_the_admin_token(services):
    admin = services["influxdb"]["environment"]["DOCKER_INFLUXDB_INIT_ADMIN_TOKEN"]
    assert {name for name, service in services.items() if admin in json.dumps(service)} == {"influxdb", "tokens"}


def test_each_token_has_one_right_and_is_made_once(tmp_path):
    """InfluxDB 2 can't be run here, so a script stands in for its command, and echoes the right as the token."""
    answers = """case $1 in bucket) printf 'b1\\tsteadywatch\\n';; auth) echo "{\\"token\\": \\"$5 $6\\"}";; esac"""
    (tmp_path / "influx").write_text(f"#!/bin/sh\n{answers}\n")
    (tmp_path / "influx").chmod(0o755)
    tokens = [tmp_path / name / "token" for name in ("agent", "grafana")]
    for token in tokens:
        token.parent.mkdir()
    user = str(os.getuid())
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "AGENT_UID": user, "GRAFANA_UID": user}
    for _ in range(2):
        run("sh", DEPLOY / "influxdb/tokens.sh", tmp_path, env=environment)
        assert [token.read_text() for token in tokens] == ["--write-bucket b1\n", "--read-bucket b1\n"]
        assert all(token.stat().st_mode & 0o077 == 0 for token in tokens)
        (tmp_path / "influx").write_text("#!/bin/sh\nexit 1\n")


def test_the_stacks_broker_needs_its_password_and_keeps_a_whole_simulated_day(tmp_path, monkeypatch):
    """The broker's and the simulator's own commands, with only paths, the address and the pace changed."""
    services = read(DEPLOY / "compose.yml")["services"]
    broker = Server(tmp_path, "sh")
    settings = (DEPLOY / "mosquitto/mosquitto.conf").read_text().replace("1883", f"{broker.port} {HOST}")
    settings += "user root\n" if os.geteuid() == 0 else ""
    (broker.folder / "mosquitto.conf").write_text(settings.replace("/mosquitto/data", str(broker.folder)))
    _, flags, script = services["mosquitto"]["command"]
    script = re.sub("/mosquitto/(data|config)", ".", script).replace("$$", "$")
    broker.arguments = [flags, script.replace("exec mosquitto", f"exec {require('mosquitto')}")]
    monkeypatch.setenv("MQTT_PASSWORD", "for this test")
    simulate = shlex.split(services["simulator"]["command"].replace("mosquitto:1883", f"{HOST}:{broker.port}"))
    answers, received = [], []

    def listen(password, until):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, "absent", clean_session=False)
        client.username_pw_set("steadywatch", password)
        client.on_connect = lambda _client, _data, _flags, code, _properties: answers.append(str(code))
        client.on_subscribe = lambda *_: answers.append("subscribed")
        client.on_message = lambda _client, _data, message: received.append(message.mid)
        client.connect(HOST, broker.port)
        client.subscribe("plant/#", qos=1)
        client.loop_start()
        try:
            wait_for(until, lambda: f"the broker, which gave {answers} and {len(received)} messages")
        finally:
            client.disconnect()
            client.loop_stop()

    with broker:
        listen("wrong", lambda: "Not authorized" in answers)
        listen("for this test", lambda: "subscribed" in answers)
        run(sys.executable, "-m", "steadywatch.agent", *simulate, "--speed=max", "--duration=1d", "--faults=none")
        broker.restart()
        listen("for this test", lambda: len(received) == len(TAGS) * 1440)


def test_the_image_copies_files_that_exist_and_is_not_root():
    text = (DEPLOY / "Dockerfile").read_text()
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in re.findall(r"(?m)^COPY (?!--from)(.*)", text):
        for source in line.split()[:-1]:
            assert (ROOT / source).exists()
            assert f"!{source}" in allowed
    assert int(re.search(r"(?m)^USER (\d+)", text)[1]) > 0
    assert re.search(r"NUMBA_CACHE_DIR=(\S+)", text)[1] in re.search(r"install -d -o steadywatch .*", text)[0].split()


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "steadywatch.service"
    text = (DEPLOY / unit.name).read_text().replace("#LoadCredential", "LoadCredential")
    unit.write_text(text.replace("/opt/steadywatch/bin/steadywatch", sys.executable))  # verify looks for the program
    # An unknown key is only a warning, so any word about the unit counts.
    assert unit.name not in run(require("systemd-analyze"), "verify", unit).stderr
    run(require("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)
