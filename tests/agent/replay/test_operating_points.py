import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from steadywatch.agent.errors import UserError
from steadywatch.agent.replay import pipeline
from steadywatch.agent.replay.request import Outputs, Request
from steadywatch.agent.replay.summary import summary
from steadywatch.detectors import label_table
from tests.support.browser import plotted

SETTINGS = """
[defaults]
window = "30min"
tolerance = "2%"
[tags.FT2]
accuracy = "1%"
[tags."FT*"]
accuracy = "0.75%"
[units.gas]
tags = ["FT*", "hours", "=x"]
running_when = [{ tag = "FT1", above = 50 }, { tag = "FT2", above = 10 }]
unmeasured = ["loss"]
[units.gas.balances]
mass = "{FT1} = {FT2} + {FT3}"
heat = "0.1 * {FT2} = {loss}"
[units.gas.kpis]
share = "{FT2} / {FT1}"
never = "{FT1} / {hours}"
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("points"), np.random.default_rng(0)
    levels = {"FT1": [100, 20, 200], "FT2": [60, 12, 150], "FT3": [40, 8, 60], "hours": [0] * 3, "=x": [5] * 3}
    columns = {tag: np.repeat(each, 300) * random.normal(1, 0.002, 900) for tag, each in levels.items()}
    table = pl.DataFrame({"time": np.arange("2025-03-01", "2025-03-01T15", dtype="M8[m]").astype("M8[us]"), **columns})
    table = table.rename({"FT1": "FT1 [m³/h]"})
    table.write_csv(folder / "in.csv")
    (folder / "plant.toml").write_text(SETTINGS)
    return folder, table


def replay(folder, config="plant.toml", **outputs):
    paths = {option: folder / name for option, name in outputs.items()}
    return pipeline.run(Request((folder / "in.csv",), config=folder / config, outputs=Outputs(**paths)))


@pytest.mark.parametrize(
    ("ending", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("xlsx", pl.read_excel)]
)
def test_one_row_a_period_in_each_format(plant, ending, read):
    results = replay(plant[0], operating_points=f"points.{ending}")
    points = read(plant[0] / f"points.{ending}")
    formula = "'=x" if ending == "csv" else "=x"
    assert points.columns[:12] == [
        *("unit_name", "start", "end", "hours"),
        *(formula, "FT1", "FT2", "FT3", "hours (tag)", "loss", "share", "never"),
    ]
    assert points["FT1"].to_list() == pytest.approx((points["FT2"] + points["FT3"]).to_list())
    assert points["loss"].to_list() == pytest.approx((points["FT2"] / 10).to_list())
    assert points["share"][0] == pytest.approx(0.6, abs=0.001)
    assert (points["closes"].to_list(), points["never"].null_count()) == ([True, False], 2)
    assert points["why"][0] == "never: division by zero"
    assert "share 0.600" in summary(results, periods=False)
    assert "close in 1 of 2 periods" in summary(results)
    assert "Suspect: FT1 or FT2 or FT3 in 1" in summary(results)


def test_the_library_gives_the_tables_of_a_replay(plant):
    folder, table = plant
    names = ("labels", "periods", "unit_periods", "operating_points", "changes")
    replay(folder, **{name: f"{name}.parquet" for name in names})
    found = label_table(table, config=folder / "plant.toml")
    for name in names:
        written = pl.read_parquet(folder / f"{name}.parquet")
        assert getattr(found, name).cast({pl.Enum: pl.String}).select(written.columns).equals(written)
        assert getattr(found, name).width == written.width
    assert found.unit_periods.filter("suspect")["tag"].to_list() == ["FT1", "FT2", "FT3"]
    assert found.periods.filter(tag="FT1")["unit_off"].to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('accuracy = "0.75%"', "", "units.gas.balances: FT1, FT3 must have an accuracy"),
        ("{FT2} / {FT1}", "{FT2} / FT1", "units.gas: kpis.share: 'FT1' at character 9"),
        ("{FT2} / {FT1}", "{FT2} / {FT9}", "left out the unit gas: no tag matches FT9"),
    ],
)
def test_a_mistake_is_named(plant, old, new, message):
    (plant[0] / "wrong.toml").write_text(SETTINGS.replace(old, new))
    with pytest.raises(UserError, match=message):
        replay(plant[0], "wrong.toml", operating_points="wrong.csv")


def test_the_report_has_the_table_the_kpis_and_the_corrections(plant, page):
    replay(plant[0], report="report.html")
    page.goto((plant[0] / "report.html").as_uri())
    section = page.locator("#operating-points")
    expect(section.locator("tbody tr")).to_contain_text(["0.6000", "0.709"])
    for text in ("share over time", "share against load", "FT1 (m³/h)", "Corrections", "division by zero"):
        section.get_by_text(text.split(" (")[0]).last.scroll_into_view_if_needed()
        expect(section).to_contain_text(text)
    expect(section.locator("thead")).to_contain_text("FT1m³/h")
    against_load = section.locator(".plot", has_text="share against load").locator(".values")
    assert len(plotted(against_load, "points")) == 4  # a mark and a bar each
    section.locator("tbody tr").first.click()
    assert [value for _, value in plotted(against_load, "points")] == pytest.approx([0.6, 0.6], abs=0.01)


def points_of(loads, tolerance=1, **unit):
    random = np.random.default_rng(0)
    columns = {"load": loads, "level": np.arange(len(loads)) * 50.0}
    table = {tag: np.repeat([(0, it) for it in each], 60) for tag, each in columns.items()}
    table["load"] = table["load"] + random.normal(0, 0.01, len(table["load"]))
    units = {"a": {"tags": "*", "running_when": {"tag": "load", "above": 5}, **unit}}
    found = label_table(pl.DataFrame(table), every="1min", window="20min", tolerance=tolerance, units=units)
    return found.operating_points["point"].to_list()


def test_periods_share_a_point_where_all_required_tags_agree_and_a_drift_chains_none():
    loads = [100, 200, 100.5, 200.9, 101.2, 100.2, 100.9, 150]
    assert points_of(loads, optional="level") == [1, 2, 1, 2, 3, 1, 3, 4]
    assert points_of(loads, "2%", optional="level") == [1, 2, 1, 2, 1, 1, 1, 3]
    assert points_of(loads) == [1, 2, 3, 4, 5, 6, 7, 8]
