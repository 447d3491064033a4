import tomllib

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import steadywatch
from benchmarks.alerts import suggested_plan
from steadywatch.agent.cli.app import app
from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import load_settings, parse_settings
from steadywatch.agent.settings.writing import settings_text
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.suggest import Advice, Setting
from steadywatch.sim import Faults, Simulation
from steadywatch.sim.farm import tags

KPI = '[units.digester.kpis]\ngas_per_feed = "{farm/digester/gas} / {farm/digester/feed}"\n'


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    command("simulate", "farm_loads", "--out", folder / "farm.csv")
    (folder / "farm.truth.csv").unlink()
    return folder, command("suggest", folder / "farm.csv", "--out", folder / "farm.toml")


def test_the_farms_export_alone_gives_gas_per_feed_at_both_loads(farm):
    folder, _ = farm
    command("replay", folder / "farm.csv", "--config", folder / "farm.toml", "--periods", folder / "periods.csv")
    periods = pl.read_csv(folder / "periods.csv", infer_schema_length=None)
    for moment, expected in (("2025-01-03T12", 200), ("2025-01-12T12", 207.5)):
        means = dict(periods.filter(pl.col("start") < moment, pl.col("end") > moment).select("tag", "mean").rows())
        assert means[tags.GAS] / means[tags.FEED] == pytest.approx(expected, rel=0.02)


def test_a_kpi_of_the_proposed_unit_gives_it_too(farm):
    folder, _ = farm
    (folder / "kpi.toml").write_text((folder / "farm.toml").read_text("utf-8") + KPI, "utf-8")
    command("replay", folder / "farm.csv", "--config", folder / "kpi.toml", "--operating-points", folder / "points.csv")
    points = pl.read_csv(folder / "points.csv", infer_schema_length=None).filter(unit_name="digester")
    expected = [200 if feed > 1.1 else 207.5 for feed in points[tags.FEED]]
    assert set(expected) == {200, 207.5}
    assert points["gas_per_feed"].to_list() == pytest.approx(expected, rel=0.02)


def test_the_units_of_a_written_file_read_back_as_they_were(farm):
    command("suggest", farm[0] / "farm.csv", "--tag", "*/digester/*", "--out", farm[0] / "part.toml")
    options = load_settings(farm[0] / "part.toml").plan().options
    assert (options(tags.GAS).unit, options(tags.HEATING).unit) == ("m³", "°C")


def test_each_of_the_farms_tags_is_known_for_what_it_is(farm):
    folder, result = farm
    text = (folder / "farm.toml").read_text("utf-8")
    written = tomllib.loads(text)
    cycles = {tag: it["cycle"] for tag, it in written["tags"].items() if "cycle" in it and it["cycle"] != "1d"}
    assert cycles == {tags.FEED: "1h", tags.MIXER: "30min", tags.HEATING: "40min", tags.GAS: "1h"}
    assert [tag for tag, it in written["tags"].items() if it.get("totaliser")] == [tags.GAS]
    assert written["tags"][tags.POWER]["unit"] == "kW"
    assert set(written["units"]) == {"digester", "chp"}
    assert written["units"]["chp"]["tags"] == [tags.CHP_GAS, tags.POWER, tags.HEAT]
    assert written["units"]["chp"]["running_when"]["tag"] in (tags.CHP_GAS, tags.POWER)
    assert f'\n# planned_when = {{ tag = "{tags.RUN_REQUEST}", below = 0.5 }}\n' in text
    assert f"{tags.FLARE}: It is constant at 0" in result.stderr
    parse_settings(tomllib.loads(text + '[simulator]\nscenario = "farm"\n')).require_source()


def test_without_out_it_prints_the_settings_of_the_chosen_tags(farm, capfd):
    command("suggest", farm[0] / "farm.csv", "--tag", "*/temperature")
    assert list(tomllib.loads(capfd.readouterr().out)["tags"]) == [tags.TEMPERATURE]


def test_it_loses_neither_its_input_nor_anybodys_settings(farm):
    export, own = farm[0] / "farm.csv", farm[0] / "own.toml"
    with pytest.raises(UserError, match="also an input"):
        command("suggest", export, "--out", export)
    own.write_text("# mine")
    for _ in range(2):
        command("suggest", export, "--tag", "*/flare", "--out", own)
    assert [copy.read_text() for copy in farm[0].glob("own.toml.*")] == ["# mine"]


@pytest.mark.parametrize("name", ['a"b', "a.b", "a\\b", "x]\n[mqtt", "Nm³ \x7f\u2028 #", "'''", "😀"])
def test_any_name_stays_text(name):
    tag = Advice({"unit": Setting(name, name), "tolerance": Setting(1e-7, name * 40)}, [name])
    unit = Advice({"tags": Setting([name] * 30), "running_when": Setting({"tag": name, "above": 2})}, [])
    assert tomllib.loads(settings_text({name: tag}, {name: unit}, [name])) == {
        "tags": {name: {"unit": name, "tolerance": 1e-7}},
        "units": {name: {"tags": [name] * 30, "running_when": {"tag": name, "above": 2}}},
    }


def test_a_tag_that_warns_of_one_rare_failure_is_required_and_no_unit_has_stops_for_trips():
    weeks = 6 * 7 * DAY
    units = suggested_plan(Simulation("farm_trips", 522, Faults(freezes=False, gaps=False)), weeks).units
    assert (set(units), "farm/digester/temperature" in units["digester"].tags) == ({"digester", "chp"}, True)


@pytest.mark.parametrize("name", ['"DB1"."RunRequest"', r"\\server\run_request"])
def test_a_line_to_copy_is_toml_whatever_the_tags_name(name):
    running = np.resize(np.repeat([1.0, 0.0], [600, 200]), 2400)
    noise = np.random.default_rng(0).normal(0, 0.2, (2, 2400))
    table = pl.DataFrame({"gas": 50 * running + noise[0], "power": 90 * running + noise[1], name: running})
    text = steadywatch.suggest(table, every="1min").text
    (line,) = (line.removeprefix("# ") for line in text.splitlines() if line.startswith("# planned_when"))
    assert tomllib.loads(line) == {"planned_when": {"tag": name, "below": 0.5}}
