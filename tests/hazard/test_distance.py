import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from steadywatch.agent.cli.app import app
from steadywatch.agent.errors import UserError
from steadywatch.hazard import NOTICE, Release, Weather, concentration, reach
from steadywatch.hazard.screening import Conditions, screen
from steadywatch.hazard.site import Leak, load_site

SITE = load_site()
HOLDER = SITE.holders[0]


def hazard(*arguments):
    return CliRunner().invoke(app, ["hazard", *map(str, arguments)], catch_exceptions=False).stdout


def toxic(known, **changes):
    return screen(SITE, HOLDER.model_copy(update=changes), known)[0]


def test_h2s_decides_between_nothing_and_a_kilometre():
    assert toxic(Conditions(), h2s=200).zone.reach == 0
    assert 1000 < toxic(Conditions(), h2s=6000).zone.reach < 2000
    assert toxic(Conditions(), level=0).zone.reach == 0


def test_a_holders_wake_brings_down_gas_that_would_pass_overhead():
    torn = HOLDER.model_copy(update={"height": 12, "h2s": 2000})
    weather = SITE.weather(1, "F")
    assert concentration(torn.release(weather), weather, range(0, 2000, 10), averaging=60).max() < 13_500
    assert (
        0.7
        < toxic(Conditions(), height=12, h2s=2000).zone.reach / toxic(Conditions(), height=0, h2s=2000).zone.reach
        < 1
    )


@pytest.mark.parametrize(("gas", "rate", "height", "ppm"), [("NH3", 0.1, 10, 160), ("H2S", 0.02, 10, 27)])
def test_a_raised_source_fades_out_with_the_wind_and_is_gone_only_at_half_the_limit(gas, rate, height, ppm):
    release, weathers = (
        Release(gas, rate, height=height),
        [Weather(it, stability="F") for it in np.geomspace(1, 5, 200)],
    )
    reaches = np.array([reach(release, it, ppm) for it in weathers])
    peaks = np.array([concentration(release, it, range(0, 3000, 20), averaging=60).max() for it in weathers])
    assert reaches[0] > 900
    assert np.abs(np.diff(reaches)).max() < 100
    assert reaches[reaches > 0].min() < 20
    assert reaches[peaks > 0.55 * ppm].min() > reaches[peaks < 0.5 * ppm].max() == 0


@pytest.mark.parametrize(
    ("x", "y", "height", "comes_down"),
    [(-36, 0, 8, True), (-70, 0, 12, True), (-10, -60, 10, True), (-36, 0, 30, False), (-36, 200, 8, False)],
    ids=["on a tank", "beside it", "behind a building", "far above", "in the open"],
)
def test_a_leak_near_a_tank_or_a_building_reaches_as_far_as_one_on_the_ground(x, y, height, comes_down):
    raised, low = (Leak(name="it", x=x, y=y, gas="NH3", rate=0.1, height=it) for it in (height, 0))
    ours, theirs = (screen(SITE, it, Conditions(3))[0].zone.reach for it in (raised, low))
    assert (ours >= theirs > 300) == comes_down


@pytest.mark.parametrize(("away", "height", "way"), [(2, 8, "blocked"), (2, 3, "free"), (11, 8, "free")])
def test_a_holders_jet_may_hit_a_tank_that_stands_close(away, height, way):
    tank = SITE.tanks[0].model_copy(update={"x": -25 - away, "height": height})
    site = SITE.model_copy(update={"tanks": [tank]})
    reaches = {it: screen(site, HOLDER.model_copy(update={"jet": it}), Conditions(2))[0] for it in ("free", "blocked")}
    assert reaches["blocked"].zone.reach > 1.2 * reaches["free"].zone.reach
    assert screen(site, HOLDER, Conditions(2))[0].zone.reach == reaches[way].zone.reach


@given(st.floats(0, 25), st.sampled_from([1000, 4000]))
def test_the_worst_weather_is_the_worst(wind, h2s):
    assert toxic(Conditions(wind), h2s=h2s).zone.reach <= 1.01 * toxic(Conditions(), h2s=h2s).zone.reach


POOL = {"gas": "C2H4O", "hole_mm": 20, "temperature": 5, "vessel": {"diameter": 2, "length": 5}}


@pytest.mark.parametrize(
    ("source", "mast"),
    [
        (HOLDER, 10),
        (HOLDER, 40),
        (SITE.leaks[0], 2),
        (Leak(name="heavy", x=0, y=0, gas="CO2", rate=5), 10),
        (Leak(name="pool", x=0, y=0, **POOL), 10),
    ],
)
def test_the_reach_has_no_cliff_where_a_class_ends(source, mast):
    site = SITE.model_copy(update={"wind_height": mast})
    ends = {end / site.weather(10, name).wind_at(10) * 10 for name in "ABCDEF" for end in (3, 5, 8, 12)}
    for wind in ends:
        below, above = ([it.zone.reach for it in screen(site, source, Conditions(wind * by))] for by in (0.997, 1.003))
        assert above == pytest.approx(below, rel=0.04, abs=2)


@pytest.mark.parametrize("name", "ABCDEF")
def test_a_class_holds_in_full_while_it_occurs_and_then_fades_to_neutral(name):
    weathers = [SITE.weather(wind, name) for wind in np.arange(1, 12.6, 0.1)]
    assert all(it.faded() == it for it in weathers if it.occurs and it.wind < 12)
    inverses = np.abs([it.faded().air.inverse_length for it in weathers])
    assert inverses[-1] == 0
    assert all(0 <= step <= 0.05 * inverses[0] for step in -np.diff(inverses))
    assert not any(it.faded().flags for it in weathers)


@pytest.mark.parametrize(
    "leak",
    [
        {"hole_mm": 25, "pressure_bar": 8, "height": 1},
        {"gas": "CH4", "hole_mm": 20, "rate": 0.5},
        {"gas": "NH3", "hole_mm": 5, "vessel": {"diameter": 1, "length": 2}},
    ],
)
def test_a_jet_may_be_blocked_unless_the_site_says(leak):
    free, blocked, unsaid = (
        np.array([it.zone.reach for it in screen(SITE, Leak(name="it", x=0, y=0, **leak, **jet), Conditions(1.5))])
        for jet in ({"jet": "free"}, {"jet": "blocked"}, {})
    )
    assert unsaid.tolist() == np.maximum(free, blocked).tolist()
    assert blocked[-1] > 2 * free[-1]


def test_the_table_says_when_a_blocked_jet_sets_the_reach():
    flange = "distance", "--source", "compressor flange", "--h2s", 2000
    assert re.search(r"H2S 27 ppm +28\d m .* jet blocked", hazard(*flange))
    assert re.search(r"H2S 27 ppm +2\d m", free := hazard(*flange, "--jet", "free"))
    assert "blocked" not in free


def test_a_limit_that_is_not_reached_gets_the_peak_of_its_own_substance():
    holder = "distance", "--source", "gas holder", "--h2s", 100
    peak = float(re.search(r"H2S 27 ppm +not reached: peak ([\d.]+) ppm", hazard(*holder))[1])
    under, over = (screen(SITE, HOLDER.model_copy(update={"h2s": 100}), Conditions(), by * peak) for by in (0.98, 1.02))
    assert under[-1].zone.reach > over[-1].zone.reach == 0
    assert hazard(*holder, "--level", 0).count("not reached: peak 0 ") == 3


def test_help_keeps_each_summary_whole():
    assert len(re.findall(r"Learn .*\(\w+ \d{4}\)\.", hazard("--help"))) == 3


@pytest.mark.parametrize(
    ("wind", "direction", "named"),
    [
        (2, 240, ["farmhouse"]),
        (2, 265, ["farmhouse", "village"]),
        (2, 130, ["stables"]),
        (2, 0, []),
        (2, None, ["farmhouse", "stables", "village"]),
        (0.3, 0, ["farmhouse", "stables", "village"]),  # a vane says nothing in a calm
    ],
)
def test_neighbours_are_those_downwind(wind, direction, named):
    assert toxic(Conditions(wind, "F", direction), h2s=5000).neighbours(SITE) == named


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_example_file_gives_the_built_in_answer(tmp_path, encoding):
    (tmp_path / "site.toml").write_text(hazard("example").replace("\n", "\r\n").replace("= ", "=\xa0"), encoding)
    said = hazard("distance")
    assert hazard("distance", tmp_path / "site.toml") == said
    assert all(part in said for part in (NOTICE, "gas holder", "compressor flange", "class F", "farmhouse"))


def test_options_change_the_sources_that_they_fit_and_leave_the_others(tmp_path):
    tank = "[[leaks]]\nname = 'tank'\nx = 0\ny = 0\ngas = 'NH3'\nhole_mm = 5\nvessel = { diameter = 1, length = 2 }"
    (tmp_path / "site.toml").write_text(hazard("example") + tank, encoding="utf-8")
    plain, changed = (
        hazard("distance", tmp_path / "site.toml", "--wind", 2, *it) for it in ([], ["--h2s", 70, "--height", 0])
    )
    assert changed.count("biogas with 70 ppm H2S") == 2
    assert [it.split() for it in plain.splitlines() if "NH3" in it] == [
        it.split() for it in changed.splitlines() if "NH3" in it
    ]
    assert "NH3, 2 kg/s" in hazard("distance", tmp_path / "site.toml", "--source", "tank", "--rate", 2)


def test_a_limit_of_ones_own_is_one_of_h2s_in_biogas():
    usual, *_, own = screen(SITE, HOLDER, Conditions(2), ppm=27)
    assert (own.zone.limit.name, own.zone.reach) == (usual.zone.limit.name, pytest.approx(usual.zone.reach))
    assert screen(SITE, HOLDER.model_copy(update={"h2s": 0}), Conditions(2), ppm=27)[-1].zone.reach == 0


def test_a_leak_of_ones_own_is_flagged_where_it_leaves_the_model():
    said = hazard("distance", "--gas", "chlorine", "--rate", 20, "--wind", 0).replace("\n", " ")
    assert all(part in said for part in ("Cl2 2 ppm", "over 10,000 m", "A calm", "where the model ends"))


def test_the_page_draws_the_footprint_and_keeps_names_as_text(tmp_path, page):
    name = "</text><script>alert(1)</script> $title"
    (tmp_path / "site.toml").write_text(hazard("example").replace("farmhouse", name), encoding="utf-8")
    hazard("distance", tmp_path / "site.toml", "--wind", 2, "--direction", 240, "--report", tmp_path / "reach.html")
    page.goto((tmp_path / "reach.html").as_uri())
    plan = page.locator("svg").first
    footprint, house = plan.locator("polygon").first.bounding_box(), plan.get_by_text(name).bounding_box()
    assert footprint["y"] < house["y"] < footprint["y"] + footprint["height"]
    assert NOTICE in page.inner_text("body")


def test_on_a_phone_the_plan_shows_why_a_neighbour_is_named_and_no_labels_overlap(tmp_path, page):
    barn = "[[neighbours]]\nname = 'barn'\nx = 165\ny = 95"
    (tmp_path / "site.toml").write_text(hazard("example") + barn, encoding="utf-8")
    hazard("distance", tmp_path / "site.toml", "--direction", 255, "--report", tmp_path / "reach.html")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "reach.html").as_uri())
    plan = page.locator("svg").first
    within = """svg => [...svg.querySelectorAll("circle[r='4']:not([stroke])")].map(dot =>
        svg.querySelector("[stroke-dasharray]").isPointInFill({x: dot.cx.baseVal.value, y: dot.cy.baseVal.value}))"""
    assert plan.evaluate(within) == [True, False, True, True]  # all but the stables
    assert {"● neighbour within reach", "barn", "farmhouse"} <= set(plan.locator("text").all_text_contents())
    for drawing in page.locator("svg").all():
        boxes = [it.bounding_box() for it in drawing.locator("text").all()]
        for a, b in itertools.combinations(boxes, 2):
            sides = (("x", "width"), ("y", "height"))
            assert min(min(a[at] + a[size], b[at] + b[size]) - max(a[at], b[at]) for at, size in sides) < 1


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        ("tear_m2", "tear", [], "holders no. 1, tear: unknown key"),
        ("methane = 55", "methane = 550", [], "holders no. 1, methane: .* 100"),
        ("methane = 55", "methane = 0.55", [], "0.55 looks like a fraction: give it in %, as 55"),
        ("h2s = 3000", "h2s = -1", [], "gas holder: h2s is -1"),
        ("hole_mm = 25", "", [], "a hole with a pressure"),
        ('"compressor flange"', '"gas holder"', [], "named 'gas holder' is 2"),
        ("x = 0", "x = ", [], "not valid TOML"),
        ("", "", ["--source", "dome"], "give one of gas holder, compressor flange"),
        ("", "", ["--stability", "X"], "A to F"),
        ("", "", ["--direction", "400"], "0 to 360"),
        ("", "", ["--gas", "NH3"], "give a rate"),
        ("", "", ["--gas", "NH3", "--rate", "1", "--level", "5"], "level: not for this source"),
        ("", "", ["--source", "gas holder", "--hole", "5"], "hole_mm: not for this source"),
        ("", "", ["--gas", "CO2", "--hole", "5", "--pressure", "70"], "CO2 is a liquid"),
        ("", "", ["--jet", "wall"], "jet: .*free.* or .*blocked"),
        ("", "", ["--gas", "NH3", "--rate", "1", "--jet", "free"], "jet has no bearing"),
        ("", "", ["--report", "site.toml"], "also an input"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, old, new, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(hazard("example").replace(old, new), encoding="utf-8")
    with pytest.raises(UserError, match=cause):
        hazard("distance", "site.toml", *options)


def test_it_costs_nothing_where_it_is_not_used():
    code = "import sys, steadywatch.agent.cli.app, steadywatch.agent.settings.model; print(*sys.modules)"
    assert "steadywatch.hazard" not in subprocess.check_output([sys.executable, "-c", code], text=True)
