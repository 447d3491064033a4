import re

import numpy as np
import pytest
from playwright.sync_api import expect

from steadywatch.agent.replay import pipeline
from steadywatch.agent.replay.request import Outputs, Request
from steadywatch.agent.replay.summary import summary
from tests.agent.replay.exports import noise, write_export
from tests.support.browser import PHONE, fits, on_paper, plotted

SETTINGS = """
[defaults]
window = "20min"
tolerance = 1
[units."<i>engine"]
tags = ["power", "heat"]
running_when = { tag = "power", above = 10 }
planned_when = { tag = "request", below = 0.5 }
"""
RISES = [20, 20, 60, 20, 20]  # minutes that the heat takes, in each run of five hours


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """Each run is off for its first hour. The second ends in a trip, which the heat begins."""
    folder, ages = tmp_path_factory.mktemp("answers"), np.tile(np.arange(300) - 60, 5)
    request = (ages >= 0).astype(int)
    power = 100 * request + noise(1, 1500)
    heat = 80 * np.clip(ages / np.repeat(RISES, 300), 0, 1) + noise(2, 1500)
    heat[590:600] -= 5 * np.arange(1, 11)
    request[600:660] = 1
    spare = 50 + noise(3, 1500)
    spare[1000:1120] = spare[1000]
    write_export(folder / "in.csv", {"power [kW]": power, "heat [kW]": heat, "request": request, "spare": spare})
    (folder / "plant.toml").write_text(SETTINGS)
    outputs = Outputs(report=folder / "report.html")
    return outputs.report, pipeline.run(Request((folder / "in.csv",), config=folder / "plant.toml", outputs=outputs))


@pytest.fixture
def report(replayed, page):
    page.goto(replayed[0].as_uri())
    page.wait_for_selector("body[data-drawn=all]")
    return page


def test_it_opens_with_the_answers_of_the_summary(report, replayed):
    engine, sensors = report.locator("main section").first.locator(".facts").all()
    expect(engine.locator("h3")).to_have_text("<i>engine")
    figures = engine.locator(".figures b").all_inner_texts()
    assert figures == [*re.search(r"<i>engine +\d +(\S+) +(\S+)", summary(replayed[1])).groups(), "1", "5"]
    assert float(figures[0][:-1]) == pytest.approx(100 * 20 / 21, abs=0.2)
    expect(engine).to_contain_text(re.compile(r"Slowest start-up2025-03-01 11:0\d (5\dmin|1h).*on the move: heat"))
    expect(engine).to_contain_text(re.compile(r"09:[45]\d Shut down, then off for (59min|1h).*First to move: heat"))
    expect(sensors).to_contain_text(
        re.compile(r"1 of 4.*spare (1h 59min|2h) in 1 spell: frozen. Check the transmitter")
    )
    report.set_viewport_size(PHONE)
    assert fits(report)
    on_paper(report)
    assert fits(report)


@pytest.mark.parametrize(("search", "shown"), [("spare", False), ("engine", True), ("heat", True)])
def test_the_search_keeps_a_unit_only_by_its_name_or_a_tags(report, search, shown):
    report.fill("#search", search)
    for part in ("#operating-points .table", "#events tbody tr", "#units .unit", ".overlay"):
        expect(report.locator(part).first).to_be_visible(visible=shown)
    report.fill("#search", "")
    expect(report.locator(".overlay .longest").first).to_be_visible()


def test_start_ups_lie_over_each_other_with_the_slowest_outside_the_band(report):
    card = report.locator(".overlay", has_text="start-ups")
    plot = card.locator(".values .drawing")
    expect(card.locator(".legend")).to_contain_text("slowest: 2025-03-01 11:0")
    # The axis runs from -0.1 to 1.2 of the longest, so this is a third of its way.
    third = (0.1 + 1 / 3) / 1.3
    heights = [np.interp(third, *zip(*plotted(plot, kind), strict=True)) for kind in ("longest", "median")]
    assert heights == pytest.approx([80 / 3, 80], abs=4)
    box = plot.bounding_box()
    report.mouse.move(box["x"] + third * box["width"], box["y"] + 0.7 * box["height"])
    expect(report.locator("#tip")).to_contain_text(
        re.compile(r"2025-03-01 11:0.*2\d\.\d kW.*Usually (7[6-9]|80)\.\d kW")
    )
    card.locator("select").select_option("power")
    assert plotted(plot, "longest")[-1][1] == pytest.approx(100, abs=1)
    expect(report.locator(".overlay h3")).to_have_text(["<i>engine: start-ups", "<i>engine: trips to off"])


def test_the_tags_that_block_a_unit_follow_the_zoom_and_the_final_labels(report, replayed):
    blockers = report.locator("#units .blocker:visible").filter(has=report.locator(".name"))
    tag, time = re.search(r"<i>engine .* \d+ +(\w+) \((.+?)\)", summary(replayed[1])).groups()
    expect(blockers.first).to_have_text(tag + time)
    report.locator("#happened").get_by_role("button", name="2025-03-01 11:0").click()
    expect(blockers).to_have_text([re.compile("heat(5.min|1h)")])
    report.locator("#happened").get_by_role("button", name="spare").click()
    expect(report.locator("#tag-3")).to_be_in_viewport()
    expect(report.locator("#sensors tbody tr")).to_contain_text(["sparefrozen"])
