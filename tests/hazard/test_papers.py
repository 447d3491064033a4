import json
import math
from collections import Counter

import numpy as np
import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.files.winds import read_winds
from steadywatch.agent.replay.progress import no_progress
from steadywatch.hazard import NOTICE, HazardError
from steadywatch.hazard.papers.clouds import teacher
from steadywatch.hazard.papers.clouds.inputs import Spread, StudySettings
from steadywatch.hazard.papers.clouds.runs import run
from steadywatch.hazard.papers.clouds.space import Space
from steadywatch.hazard.papers.clouds.study import divergence
from steadywatch.hazard.papers.clouds.surrogates import GprRnn
from steadywatch.hazard.papers.distances.cases import grid, held_out
from steadywatch.hazard.papers.distances.learners import Task, winner
from steadywatch.hazard.papers.maps.scheme import CELL, LEAK_STEPS, SHAPE
from steadywatch.hazard.papers.maps.teacher import solve_flow
from steadywatch.hazard.tables import example, load
from steadywatch.hazard.weather import Weather
from tests.hazard.test_distance import hazard

STUDY = load(StudySettings, example("study"))
SMALL = example("study").read_text(encoding="utf-8").replace("= 1000 ", "= 60 ").replace("cell = 1 ", "cell = 2 ")


def row(said, title, name):
    """The words after `name`, in its first row below `title`."""
    return next(line for line in said.partition(title)[2].splitlines() if line.startswith(name))[len(name) :].split()


def test_the_grid_and_its_test_rows_are_the_papers():
    cases = grid()
    tested = [case for case, held in zip(cases, held_out(cases, np.random.default_rng(0)), strict=True) if held]
    assert (len(set(cases)), len(tested)) == (102_060, 21_600)
    assert set(Counter(case._replace(wind=0, roughness=0, air=0) for case in tested).values()) == {5, 6}


def test_the_search_passes_over_the_setting_that_overfits_most():
    validation, training = np.arange(20.0), np.append(-50, np.arange(19.0))
    assert winner(validation, training) == 1


def test_the_search_finds_a_better_setting_than_it_starts_from():
    random = np.random.default_rng(0)
    features = random.random((400, 1))
    noisy = Task(False, features, 1000 * features[:, 0] + random.normal(0, 300, 400))
    assert noisy.search("kNN", {}, settings=5, rows=400, seed=0)["n_neighbors"] > 3


def test_safety_distances_lie_near_alohas_and_are_learned(tmp_path):
    said = hazard("safety-distances", "--cases", 1500, "--settings", 0, "--report", tmp_path / "out.html")
    assert all(0.5 < float(row(said, "Table 5", name)[10]) < 2 for name in ("ammonia", "chlorine", "ethylene oxide"))
    assert float(row(said, "Table 6", "forest")[6]) > 0.6
    assert float(row(said, "Off the grid", "forest")[6]) > 0.4
    assert (tmp_path / "out.html").read_text(encoding="utf-8").count("Figure 2.") == 2


def test_the_design_is_even_and_the_draws_are_not():
    design, drawn = STUDY.design(0), STUDY.inputs.draws(10_000, np.random.default_rng(0), None)
    assert Counter(design["stability"].tolist()) == {3: 333, 4: 333, 5: 333}
    assert np.std(design["air_temperature"]) == pytest.approx(2 * 3.29 * 5 / math.sqrt(12), rel=0.02)
    assert np.std(drawn["air_temperature"]) == pytest.approx(5, rel=0.03)
    assert min(design["wind_speed"].min(), drawn["wind_speed"].min()) >= 0


def test_a_lognormal_has_its_own_mean_and_can_be_cut():
    shares = (np.arange(20_000) + 0.5) / 20_000
    values = Spread(lognormal=(10, 4)).quantiles(shares)
    assert (values.mean(), values.std()) == pytest.approx((10, 4), rel=0.01)
    assert Spread(lognormal=(10, 4), max=12).quantiles(shares).max() == pytest.approx(12, rel=0.001)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[9, 3]", "[9, -3]", "wind_speed.*sd above 0"),
        ("[10, 30]", "[30, 10]", "hole_mm.*rising order"),
        ('["D", "E", "F"]', "{ uniform = [1, 6] }", "stability.*list"),
        ("[11, 16]", "[11, 60]", "leak_z, at one end of its range, is 60"),
        ("budget = 60", "budget = 10", "budget"),
        ("cell = 2", "cell = 0.1", "number of cells"),
    ],
)
def test_mistakes_in_a_study_are_named(tmp_path, old, new, cause):
    (tmp_path / "study.toml").write_text(SMALL.replace(old, new), encoding="utf-8")
    with pytest.raises(HazardError, match=cause):
        load(StudySettings, tmp_path / "study.toml")


def test_a_study_takes_its_obstacles_from_the_site_file(tmp_path):
    (tmp_path / "site.toml").write_text(hazard("example"), encoding="utf-8")
    inline = SMALL[SMALL.index("[site]") : SMALL.index("[inputs]")]
    (tmp_path / "study.toml").write_text(SMALL.replace(inline, 'site = "site.toml"\n'), encoding="utf-8")
    assert load(StudySettings, tmp_path / "study.toml").site.holders[0].name == "gas holder"


def test_q9_is_the_volume_of_a_stoichiometric_cloud():
    exact = 0.105 / 1.105
    assert teacher.q9(np.array([exact, 0.03, 0.3]), np.full(3, 8.0), 1.0) == pytest.approx(8)
    assert 0 < teacher.q9(np.array([0.06]), np.ones(1), 1.0) < 0.2


def test_the_3d_model_keeps_its_air_and_its_gas():
    space = Space(STUDY.box, STUDY.site, 1.0)
    given = {name: float(values.mean()) for name, values in STUDY.design(0).items()}
    leak = teacher.leak_of(STUDY, given | {"leak_rise": -1.0})  # at the deck
    rates, (_, source) = teacher.exchange(space, space.flow("E"), leak), teacher.jet_stage(space, leak, 1.0)
    assert np.abs(rates.sum(axis=0)).max() < 1e-3 * rates.max()
    assert source.sum() * leak.jet.release.gas.density(293.15, 1e5) == pytest.approx(leak.jet.release.rate, rel=0.01)
    assert not source[space.solid].any()
    weights, gas = (rates / -rates[0].min()).astype(np.float32), source.astype(np.float32)
    weights[0] += space.free
    moved = teacher.advance(gas.copy(), weights, np.zeros_like(gas), space.strides, 3)
    assert moved.sum() == pytest.approx(gas.sum(), rel=1e-4)
    assert np.average(np.arange(len(gas)), weights=moved) > np.average(np.arange(len(gas)), weights=gas)  # eastwards


def test_runs_resume_after_a_cut_and_are_made_anew_after_a_change(tmp_path):
    design, told = {name: values[:6] for name, values in STUDY.design(0).items()}, []
    whole, _ = run(STUDY, design, 2, tmp_path, no_progress)
    (tmp_path / "runs.jsonl").write_bytes((tmp_path / "runs.jsonl").read_bytes()[:-20])
    again, _ = run(STUDY, design, 2, tmp_path, lambda _, done, total: told.append((done, total)))
    assert (told, again.tolist()) == ([(6, 6)], whole.tolist())
    assert run(STUDY.model_copy(update={"methane": 60}), design, 2, tmp_path, no_progress)[0].tolist() != whole.tolist()


def test_divergence_runs_from_nothing_to_log_two():
    edges, values = np.geomspace(1, 1000, 10), np.array([1.0, 2, 3])
    assert (divergence(values, values, edges), divergence(values, 1e6 * values, edges)) == pytest.approx(
        (0, math.log(2))
    )


def test_gpr_rnn_learns_a_scale_and_a_shape():
    random, leaking = np.random.default_rng(0), np.arange(20) < 10
    inputs, times = random.uniform(-0.5, 0.5, (140, 2)), np.arange(1, 21)
    shapes = np.minimum(times / 10, np.exp((10 - times) * (0.6 + inputs[:, 1:])))
    curves = (200 + 300 * inputs[:, :1]) * shapes
    model = GprRnn(inputs[:120], curves[:120], leaking, random)
    assert np.abs(model.means(inputs[120:]) - curves[120:]).mean() < 0.15 * curves.mean()
    assert model.samples(inputs[120:], 50, random)[1].mean() == pytest.approx(curves[120:].mean(), rel=0.15)


@pytest.fixture
def mast(tmp_path):
    lines = [f"2026-03-01 {n // 60:02}:{n % 60:02},{3.6 * (2 + n % 5)},{n % 360}" for n in range(600)]
    lines[1] = "2026-03-01 00:01,10.8,-90"
    lines[7] = "2026-03-01 00:07,-9999,7"
    (tmp_path / "mast.csv").write_text("\n".join(["time,speed [km/h],vane [°]", *lines]), encoding="utf-8")
    return tmp_path / "mast.csv"


def test_the_wind_of_an_export_is_paired_in_metres_a_second(mast):
    winds = read_winds([mast], ReadOptions(), "speed", "vane")
    assert (len(winds), winds[:2].round(9).tolist()) == (599, [[2, 0], [3, 270]])
    with pytest.raises(UserError, match=r"no tag 'wind'.*speed, vane"):
        read_winds([mast], ReadOptions(), "wind", "vane")


def test_cloud_volumes_run_on_the_plants_own_wind(tmp_path, monkeypatch, mast, page):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(SMALL, encoding="utf-8")
    wind = ["--wind", mast, "--wind-speed", "speed", "--wind-direction", "vane"]
    said = hazard("cloud-volumes", "study.toml", "--draws", 300, *wind)
    assert row(said, "The tails", "wind_speed")[:6] == ["0", "to", "6", "2", "to", "6"]
    assert all(0 <= float(it) <= math.log(2) for it in row(said, "hold-outs of 9 runs", "GPR-RNN, pooled"))
    assert (
        len([json.loads(it) for it in (tmp_path / "cloud-runs/runs.jsonl").read_text().split("\n")[1:]]) == 60 + 2 * 16
    )
    page.goto((tmp_path / "cloud-volumes.html").as_uri())
    assert page.locator(".js-plotly-plot").count() == 9
    assert NOTICE in page.inner_text("body")


def test_the_2d_teacher_has_a_wake_and_keeps_its_mass():
    solid = np.zeros(SHAPE, bool)
    solid[20:25, 14:22] = True
    flow = solve_flow(solid, Weather(4), 3, (5, 18))
    assert flow.speeds[0][26:30, 17].min() < 0
    assert flow.diffusivity[32, 17] > 2 * flow.ambient == pytest.approx(2 * flow.diffusivity[0, 0], rel=0.01)
    last = flow.solve(flow.diffusivity, 90)[-1]
    assert last.sum() * CELL**2 == pytest.approx(LEAK_STEPS * flow.step, rel=1e-3)
    assert (last.min(), last[solid].max()) == (0, 0)


def test_both_surrogates_beat_a_flow_with_no_learned_mixing(tmp_path):
    said = hazard("concentration-maps", "--layouts", 5, "--report", tmp_path / "out.html")
    automaton, learned, plain = (
        float(row(said, "not trained on", name)[4]) for name in ("CA-ANN ", "ANN-ADE", "open air's Dt everywhere")
    )
    assert max(automaton, learned) < plain
    assert "Figure 8" in (tmp_path / "out.html").read_text(encoding="utf-8")
