"""A sensor that was renamed is one tag: in files, in the library and live."""

import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import steadywatch
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import parse_settings
from steadywatch.detectors.durations import MINUTE
from tests.agent.replay.conftest import replay  # noqa: F401
from tests.support.bench import Bench

UNIT = '[defaults]\nwindow = "20min"\ntolerance = 1\n[units.rig]\ntags = ["new", "heat"]\n'
ALIAS = '[tags.new]\naliases = ["old"]\n'
START = datetime(2025, 3, 14, tzinfo=UTC)


def run(minutes, **levels):
    noise = np.random.default_rng(minutes[0]).normal(0, 0.05, len(minutes)).round(3)
    times = [START + timedelta(minutes=int(it)) for it in minutes]
    return pl.DataFrame({"time": times, **{name: level + noise for name, level in levels.items()}})


@pytest.fixture
def campaign(replay):  # noqa: F811
    run(range(120), old=40, heat=300).write_csv("a.csv")
    run(range(14400, 14520), new=60, heat=350).write_csv("b.csv")

    def replayed(settings, *more, refused=False):
        Path("s.toml").write_text(settings)
        return replay("a.csv", "b.csv", "--config", "s.toml", *more, refused=refused)

    return replayed


def test_replay_names_the_tag_and_the_time_that_a_unit_lacks(campaign):
    [line] = [it for it in campaign(UNIT).stdout.splitlines() if "lacks" in it]
    assert "rig lacks new for 1h 59min from 2025-03-14 00:00:00 to 2025-03-14 01:59:00, and has no operating" in line


def test_an_outage_of_all_tags_blames_none(campaign):
    run([*range(120), *range(180, 300)], new=40, heat=300).write_csv("a.csv")
    assert "lacks" not in campaign(UNIT + '[tags.heat]\nwindow = "2h"').stdout


def test_an_alias_gives_the_operating_points_of_both_runs(campaign):
    assert "lacks" not in campaign(UNIT + ALIAS, "--operating-points", "p.csv").stdout
    assert pl.read_csv("p.csv")["new"].round().to_list() == [40, 60]
    table = steadywatch.read(["a.csv", "b.csv"])
    assert steadywatch.label_table(table, config="s.toml").operating_points["new"].round().to_list() == [40, 60]


def test_a_tag_is_chosen_with_its_aliases(campaign):
    assert "Read 240 readings of 1 tag" in campaign(ALIAS, "--tag", "new").stdout


def test_names_in_different_units_are_refused(campaign):
    run(range(120), **{"old [l/h]": 40}).write_csv("a.csv")
    run(range(200, 320), **{"new [t/h]": 40}).write_csv("b.csv")
    assert "new is in t/h and old is in l/h" in campaign(ALIAS, refused=True).stderr


@pytest.mark.parametrize("lag", [0, 30], ids=["at the same times", "by turns"])
def test_where_both_names_have_readings_the_tags_own_is_heard(campaign, lag):
    run(range(120), old=40).write_csv("a.csv")
    run(range(60, 180), new=60).with_columns(pl.col("time") + timedelta(seconds=lag)).write_csv("b.csv")
    said = campaign(ALIAS, "--labels", "l.csv").stdout
    expected = [40] * (60 + bool(lag)) + [60] * 120
    assert pl.read_csv("l.csv")["value"].round().to_list() == expected
    assert f"Left out {60 - bool(lag)} readings of old from 2025-03-14 01:0" in said
    found = steadywatch.label_table(steadywatch.read(["a.csv", "b.csv"]), tags={"new": {"aliases": "old"}})
    assert found.labels["value"].round().to_list() == expected


def test_a_good_reading_goes_before_a_bad_one(campaign):
    table = run(range(120), old=40, new=60).with_row_index()
    early = pl.col("index") < 50
    table = table.with_columns(
        new=pl.when(early).then(pl.lit("Pt Created")).otherwise("new"),
        old=pl.when(early).then("old").otherwise(pl.lit("#N/A")),
    )
    table.drop("index").write_csv("a.csv")
    campaign(ALIAS, "--labels", "l.csv", "--end", "2025-03-15")
    assert pl.read_csv("l.csv")["value"].round().to_list() == [40] * 50 + [60] * 70


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ALIAS + '[tags.other]\naliases = ["old"]', "'old' is an alias of 'new' too"),
        (ALIAS + '[tags.old]\naliases = ["older"]', "'old' has a table of its own"),
        ('[tags.new]\naliases = ["new"]', "own name"),
        ('[tags."FT*"]\naliases = ["old"]', "write each in full"),
        ('[tags.new]\naliases = ["ol?"]', "write each in full"),
        (ALIAS + '[units.rig]\ntags = ["old"]', "units.rig: 'old' is an alias: write 'new'"),
    ],
)
def test_aliases_that_conflict_are_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_settings(tomllib.loads(text))
    with pytest.raises(ValueError, match=message):
        steadywatch.label_table(run(range(9), new=1), config=tomllib.loads(text))


def test_defaults_take_no_aliases():
    with pytest.raises(UserError, match="belong to one sensor"):
        parse_settings({"defaults": {"aliases": ["old"]}})


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path, monkeypatch, ALIAS)
    yield bench
    bench.close()


def play(bench, *stretches):
    """Each stretch is a number of minutes, and the names that send in each of them."""
    for minutes, *names in stretches:
        for _ in range(minutes):
            for name in names:
                bench.send(bench.now, {"old": 40.0, "new": 60.0}[name], name)
            bench.wait(MINUTE)
    assert not bench.said(tag="old")
    return [sample.value for sample in bench.said(tag="new")]


@pytest.mark.parametrize(("first", "then"), [("old", "new"), ("new", "old")])
def test_a_live_renaming_loses_no_reading(bench, first, then):
    assert len(play(bench, (20, first), (20, then))) == 40
    assert not bench.rejected


@pytest.mark.parametrize("both", [("old", "new"), ("new", "old")])
def test_live_one_name_is_heard_at_a_time(bench, both):
    values = play(bench, (20, "old"), (20, *both), (20, "old"))
    assert values[:20] + values[21:40] + values[-17:] == [40] * 20 + [60] * 19 + [40] * 17
    assert len(values) == 57
    assert set(bench.rejected) == {"duplicate"}


def test_the_death_of_a_name_that_is_not_heard_changes_nothing(bench):
    play(bench, (20, "new", "old"))
    bench.take(Decoded(deaths=["old"]))
    assert bench.state("new").reason != "stale"
    bench.take(Decoded(deaths=["new"]))
    assert bench.state("new").reason == "stale"
