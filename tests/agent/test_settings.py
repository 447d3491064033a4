import dataclasses
import re
import subprocess
from pathlib import Path

import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.payloads.subscription import Subscription
from steadywatch.agent.settings import Settings, load_settings
from steadywatch.agent.settings.tags import TagSettings
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.library import config
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import RunningWhen, UnitOptions
from tests.support.servers import make_certificates, require

DOCS = Path(__file__).parents[2] / "docs"
MQTT = '[mqtt]\nurl = "mqtt://127.0.0.1"\n'
SUBSCRIBE = MQTT + '[[mqtt.subscribe]]\ntopic = "plant/#"\n'
INFLUX = '[influxdb]\nurl = "http://127.0.0.1:8086"\nbucket = "b"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "plant.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "plant.toml")

    return load


def test_defaults_are_safe_and_paths_start_at_the_file(load, tmp_path):
    settings = load("")
    assert (settings.agent.state_dir, settings.agent.listen) == (tmp_path / "state", "127.0.0.1:8642")
    assert settings.plan().options("a") == TagOptions()
    with pytest.raises(UserError, match="no source"):
        settings.require_source()


def test_every_option_of_a_tag_can_be_set():
    assert {field.name for field in dataclasses.fields(TagOptions)} - set(TagSettings.model_fields) == {
        "foresee",
        "without",
    }


def test_precedence_goes_key_by_key(load):
    settings = load("""
        [tags."a/FT[1]"]
        tolerance = "0.75%"
        [tags."a/*"]
        window = "2h"
        tolerance = 1
        valid_range = [0, inf]
        [tags."*/FT*"]
        window = "3h"
        stale_after = "5min"
        [defaults]
        window = "1h"
        unit = "bar"
    """)
    options = settings.plan(units={"a/FT[1]": "kg"}).options
    assert options("a/FT[1]") == TagOptions(3 * HOUR, Tolerance(0.0075, True), valid_range=(0, 1e999), unit="bar")
    assert (options("a/TT").window, options("a/TT").tolerance, options("b").window) == (2 * HOUR, Tolerance(1), HOUR)
    assert (settings.stale_after("a/FT2"), settings.stale_after("b")) == (5 * MINUTE, None)
    assert settings.plan(window=MINUTE).options("a/FT[1]").window == MINUTE


def test_units(load):
    text = '[units.u]\ntags = "a/*"\noptional = ["a/x"]\nmin_period = "1h"\nrunning_when = { tag = "a/f", above = 2 }'
    assert load(text).plan().units == {"u": UnitOptions(("a/*",), ("a/x",), RunningWhen("a/f", 2.0), HOUR)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("unit", ["Nm³/h", "°C", "µS/cm"])
def test_as_windows_saves_it(load, encoding, unit):
    assert load(f'[defaults]\r\nunit = "{unit}"\r\n', encoding).defaults.unit == unit


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[defaults]\nwindo = "1h"', "defaults.windo: unknown key: did you mean window?"),
        ('[default]\nwindow = "1h"', "default: unknown key: did you mean defaults?"),
        ('window = "1h"', "it belongs under [defaults]"),
        ("[defaults]\nwindow = 90", "defaults.window: write a duration in quotes"),
        ("[defaults]\nwindow = 90min", "line 2, column 12): text and durations need quotes"),
        ('[defaults]\nwindow = "900d"', "defaults.window: the window is 900d"),
        ('[tags."a/b"]\ntolerance = -1', 'tags."a/b".tolerance: the tolerance must be a number above zero'),
        ("[tags.Ch.Dev]\ntolerance = 1", 'needs quotes, as in [tags."Ch.Dev"]'),
        ("[tags.a/b]", "needs quotes"),
        ("[tags]\na = 1", "tags.a: must be a table"),
        ("[tags.a]\nvalid_range = [5, 1]", "tags.a.valid_range: write [lowest, highest]"),
        ('[tags.a]\nlongest_silence = "1h"', "longest_silence: a tag that is sent on change"),
        ('[defaults]\nwindow = "1s"\nlongest_silence = "1d"', "defaults.longest_silence: the longest silence is"),
        ('[defaults]\nwindow = "1s"\n[tags."a*"]\nlongest_silence = "1d"', 'tags."a*".longest_silence: the longest'),
        ('[tags.a]\noutlier_detector = "x"', "write 'forest' or 'half_space_trees'"),
        ("[units.u]\ntags = []", "units.u.tags: is empty"),
        ('[units.u]\ntags = ["a"]\nrunning_when = { tag = "a" }', "units.u.running_when[1]: add above or below"),
        ('[agent]\nlisten = "8642"', "agent.listen: write a host and a port"),
        ('[limits]\noutbox_size = "lots"', "limits.outbox_size: write a size"),
        ('[simulator]\nscenario = "fire"', "simulator.scenario: there is no 'fire': write one of campaign"),
        ("[mqtt]", "mqtt.url: is missing"),
        ('[mqtt]\nurl = "broker:1883"', 'mqtt.url: write an address such as "mqtt://'),
        (MQTT + 'ca_file = "ca.pem"', "start the url with mqtts://"),
        (MQTT + 'password_env = "P"', "needs a username"),
        (MQTT + 'final_labels = "yes"', "mqtt.final_labels: write true or false"),
        (SUBSCRIBE.replace("plant/#", "plant#"), "mqtt.subscribe[1].topic: + and # must each be a whole level"),
        (SUBSCRIBE.replace("plant/#", "plant/*"), "MQTT has no * wildcard"),
        (SUBSCRIBE.replace("plant/#", "$share/g/#"), "shared subscription"),
        (SUBSCRIBE.replace("plant/#", "steadywatch/#"), "change the prefix"),
        (SUBSCRIBE.replace("plant/#", "spBv1.0/g/DDATA/#"), "births and deaths too"),
        (SUBSCRIBE + 'tag = "id"', 'write tag = "{id}"'),
        (SUBSCRIBE + 'tag = "{id}"\nvalue = "*"', "tag must hold {field}"),
        (SUBSCRIBE + 'timezone = "Mars"', "is not a time zone"),
        (SUBSCRIBE + 'quality = "q"\ngood = "opcua"', "did you mean opc_ua?"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_mistake_gives_its_key_and_cure(load, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        MQTT + 'password = "hunter2"',
        MQTT + "password = hunter2",
        '[mqtt]\nurl = "mqtt://me:hunter2@broker"',
        INFLUX + 'token = "hunter2"',
        INFLUX + 'token_env = "hunter2"',
        INFLUX + 'token_file = "hunter2"',
    ],
)
def test_a_misplaced_secret_is_refused_and_not_repeated(load, text):
    with pytest.raises(UserError) as refusal:
        load(text).influxdb.token()
    assert "hunter2" not in str(refusal.value)


def test_the_library_knows_the_same_tables():
    assert set(Settings.model_fields) == config.TABLES
    with pytest.raises(ValueError, match=r"unknown key 'window': options go under \[defaults\]"):
        config.read_config({"window": "1h"})


def test_secrets_are_read_only_when_asked_for(load, tmp_path, monkeypatch):
    settings = load(f'{MQTT}username = "me"\npassword_file = "pw"\n{INFLUX}token_env = "INFLUX_TOKEN"')
    monkeypatch.delenv("INFLUX_TOKEN", raising=False)
    with pytest.raises(UserError, match=r"influxdb\.token_env: the environment variable INFLUX_TOKEN is not set"):
        settings.influxdb.token()
    monkeypatch.setenv("INFLUX_TOKEN", "hunter2")
    (tmp_path / "pw").write_bytes(b"\xef\xbb\xbfhunter2 \r\n")
    assert (settings.mqtt.password(), settings.influxdb.token()) == ("hunter2 ", "hunter2")
    assert "hunter2" not in repr(settings)
    assert "ends with a space" in settings.mqtt.login
    for encoding in ("utf-8", "utf-16", "cp1252"):
        (tmp_path / "pw").write_text("Gärrest³\r\n  \r\n", encoding)
        assert settings.mqtt.password() == "Gärrest³"


def test_an_encrypted_key_needs_its_password(load, tmp_path, monkeypatch):
    key = make_certificates(tmp_path).client_key
    locking = ["pkey", "-in", key, "-aes128", "-passout", "pass:hunter2", "-out", tmp_path / "locked.key"]
    subprocess.run([require("openssl"), *locking], check=True)
    text = '[mqtt]\nurl = "mqtts://127.0.0.1"\ncert_file = "client.crt"\nkey_file = "locked.key"\n'
    with pytest.raises(UserError, match="key_password_file"):
        load(text).mqtt.tls_context()
    monkeypatch.setenv("KEY", "hunter2")
    assert load(text + 'key_password_env = "KEY"').mqtt.tls_context().check_hostname


def test_the_manual_names_every_key_and_its_examples_load(load):
    pages = "".join(
        (DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("settings", "connections", "alerts", "hazard")
    )
    tables = [table["properties"] for table in Settings.model_json_schema()["$defs"].values()]
    assert Subscription.model_fields.keys() in [table.keys() for table in tables]
    assert [key for table in tables for key in table if f"`{key}`" not in pages] == []
    for example in re.findall("```toml\n(.*?)```", pages, re.DOTALL):
        load(MQTT + example if example.startswith("[[mqtt") else example)


def test_spaces_pasted_from_a_page_are_spaces_but_in_a_name(tmp_path):
    (tmp_path / "plant.toml").write_text('[tags."a\u00a0b"]\n\u00a0window =\u00a0"1h"', encoding="utf-8")
    assert load_settings(tmp_path / "plant.toml").plan().options("a\u00a0b").window == 3600 * 10**6
