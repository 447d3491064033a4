import re
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from typer.testing import CliRunner

from steadywatch.agent.cli.app import app
from steadywatch.agent.clock import PlantClock
from steadywatch.agent.comparing import Comparison, MethodLabels, counts_of
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.true_states import read_true_states
from steadywatch.agent.times import iso
from steadywatch.agent.views.comparison import comparison_page, drawing
from steadywatch.detectors import paper
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.sim import START, Simulation, scoring
from steadywatch.sim.reformer import tags

NASTY = "</script><img src=x onerror=alert(1)>$x"


def steadywatch(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def rows(text):
    cells = [re.split(r"\s{2,}", line) for line in text.splitlines()]
    return {(row[0], row[1]): row[2:] for row in cells if len(row) > 3}


def write(path, columns):
    cells = zip(*columns.values(), strict=True)
    lines = [",".join([iso(START + at * MINUTE), *map(str, row)]) for at, row in enumerate(cells)]
    path.write_text("\n".join([",".join(["time", *columns]), *lines]), encoding="utf-8")
    return path


@pytest.fixture
def one_forest(monkeypatch):
    monkeypatch.setattr(paper, "FORESTS", paper.FORESTS[:1])


def test_the_simulated_campaign_gets_counts_and_error_rates(tmp_path):
    steadywatch("simulate", "--out", tmp_path / "plant.csv")
    table = rows(steadywatch("compare", tmp_path / "plant.csv", "--tag", tags.SYNGAS))
    signal = Simulation().record()[tags.SYNGAS]
    steady = next(paper.slope_tests(signal.values, 50, [0.01])).steady
    error = scoring.balanced_error(signal.label, np.where(steady, STEADY, TRANSIENT))
    row = table["Slope t-test", "n=50, alpha=0.01"]
    assert (row[0], row[4]) == (f"{steady.sum():,}", f"{error:.2%}")
    assert len(table) == 1 + 21 + 2
    errors = {name: float(row[4].rstrip("%")) for name, row in table.items() if name[0] != "Method"}
    hybrid = errors.pop(("Hybrid", "tolerance given"))
    assert hybrid < min(error for (method, _), error in errors.items() if method != "Hybrid")


def test_any_file_gets_counts_and_a_page(tmp_path, page, one_forest):
    noise = np.random.default_rng(1).normal(5, 0.1, 300).round(3).tolist()
    noise[100:110] = ["nan"] * 10
    file = write(tmp_path / "two.csv", {NASTY: noise, "constant": [7.5] * 300})
    text = steadywatch("compare", file, "--window", "30min", "--report", tmp_path / "out.html")
    first, second, both = (rows(part) for part in text.split("\n\n")[:3])
    assert "300 readings, 10 bad" in text
    assert first["Method", "Setting"] == ["Steady", "Share"]
    inliers = paper.inliers(paper.forest_scores(np.array(noise[:100] + noise[110:])), 0.5).steady
    assert first["Isolation Forest", "raw, c=0.5"][0] == str(inliers.sum())
    assert second["Kelly-Hedengren", "blocks of 30, t=2"] == ["300", "100.00%"]
    assert both["Hybrid", "tolerance learned"][0] == "590"
    page.goto((tmp_path / "out.html").as_uri())
    assert page.locator("h2").all_inner_texts() == ["All 2 tags", NASTY, "constant"]
    page.wait_for_selector(".methods .mark-steady")
    titles = page.locator(".methods").first.locator(".label b").all_text_contents()
    assert [title.split()[0] for title in titles] == ["Kelly-Hedengren", "Slope", "Isolation", "Hybrid"]


def test_the_page_names_what_was_left_out_and_shows_all_of_a_long_number(tmp_path, page, one_forest):
    fine = (123456.7 + np.random.default_rng(1).normal(0, 0.05, 90)).round(2).tolist()
    file = write(tmp_path / "in.csv", {"fine": fine, "empty": [""] * 90, "dead": [*["Bad"] * 89, 1.5]})
    steadywatch("compare", file, "--report", tmp_path / "out.html")
    page.goto((tmp_path / "out.html").as_uri())
    assert sorted(line.split()[2] for line in page.locator("li").all_inner_texts()) == ["dead:", "empty:"]
    tick = page.locator(".caption").first
    assert tick.text_content().startswith("123456.")
    assert tick.bounding_box()["x"] >= page.locator(".methods").bounding_box()["x"]


def test_a_folder_with_a_file_a_tag_finds_each_files_true_states(tmp_path, one_forest):
    for name, state in (("flow", "steady"), ("level", "transient")):
        write(tmp_path / f"{name}.csv", {"value": [7.5] * 90})
        (tmp_path / f"{name}.truth.csv").write_text("label\n" + f"{state}\n" * 90)
    flow, level = (rows(part) for part in steadywatch("compare", tmp_path).split("\n\n")[:2])
    assert flow["Kelly-Hedengren", "blocks of 90, t=2"][2:5] == ["-", "0.00%", "0.00%"]
    assert level["Kelly-Hedengren", "blocks of 90, t=2"][2:5] == ["100.00%", "-", "100.00%"]


def page_of(times, values, said, clock):
    done = Comparison("flow", 90, times, values, None, [said], "")
    return comparison_page([counts_of(done)], [drawing(done, 1)], [], clock)


def test_a_long_record_makes_a_small_page_that_keeps_its_spike(tmp_path, page):
    values = np.random.default_rng(1).normal(5, 0.1, 300_000).round(3)
    values[123_457], values[123_458] = 987.654, np.nan
    said = MethodLabels("Hybrid", "", np.random.default_rng(2).integers(1, 4, len(values), dtype=np.uint8), None)
    times = START + np.arange(len(values)) * MINUTE
    said.label[123_457] = STEADY
    file = tmp_path / "out.html"
    file.write_text(page_of(times, values, said, PlantClock()))
    page.goto(file.as_uri())
    page.wait_for_selector(".caption")
    assert max(float(text.replace(",", "")) for text in page.locator(".caption").all_text_contents()) >= 800
    assert file.stat().st_size < 500_000


def test_the_hour_that_comes_twice_is_drawn_twice(tmp_path, page):
    times = 1_761_436_800_000_000 + np.arange(121) * MINUTE  # from 02:00 on 26 October 2025 in Rome
    said, clock = (
        MethodLabels("Hybrid", "", np.ones(121, np.uint8), None),
        PlantClock.of_zone(ZoneInfo("Europe/Rome"), *times[[0, -1]].tolist()),
    )
    file = tmp_path / "out.html"
    file.write_text(page_of(times, np.arange(121.0), said, clock))
    page.goto(file.as_uri())
    page.wait_for_selector(".axis text")
    assert page.locator(".axis text").all_text_contents().count("02:30") == 2


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n2025-01-01T00:01:00Z,2025-01-01T00:02:00Z,steady\n2025-01-01T00:03Z,2025-01-02,transient\n",
        "\ufeffStart; End; Label\r\n2025-01-01T01:01+01:00;2025-01-01 00:02;Steady\r\n;;\r\n2025-01-01 00:03;2026-01-01;transient",  # noqa: E501
        "live,label\n,\n,steady\n,steady\n,transient\n",
    ],
)
def test_true_states_as_people_write_them(tmp_path, text):
    (tmp_path / "flow.truth.csv").write_text(text, encoding="utf-8")
    _, label = read_true_states([tmp_path / "flow.csv"])[""].at(START + np.arange(4) * MINUTE)
    assert label.tolist() == [0, STEADY, STEADY, TRANSIENT]


@pytest.mark.parametrize(
    ("truth", "arguments", "message"),
    [
        ("label\nstaedy\n", [], "line 2: 'staedy' is not a state"),
        ("label\nsteady\n", [], "1 rows for 5 readings"),
        ("start,end,label\n01/02/2025,01/03/2025,steady\n", [], "not an ISO 8601 time"),
        ("notes\n", [], "should hold true states"),
        ("label\n", ["--window", "90"], "a number and a unit"),
        ("label\n", ["--tolerance", "-1"], "above zero"),
        ("label\n", ["--report", "flow.truth.csv"], "also an input"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, truth, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.truth.csv").write_text(truth)
    with pytest.raises(UserError, match=message):
        steadywatch("compare", write(tmp_path / "flow.csv", {"flow": [1.5, 2.5, 1.5, 2.5, 1.5]}), *arguments)
