from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from steadywatch import __version__
from steadywatch.detectors.durations import MINUTE
from tests.agent.replay.exports import GIVEN, SPIKE, UNIT, at, flow, heat, noise, write_export, write_settings
from tests.support.browser import PHONE

COLOURS = {"53,165,138": "steady", "243,181,74": "transient", "204,212,217": "unknown", "0,0,0": "blank"}


@pytest.fixture
def report(replay, page):
    def show(*arguments):
        replay(*arguments, "--report", "report.html")
        page.goto(Path("report.html").resolve().as_uri())
        page.wait_for_selector("body[data-drawn=all]")
        return page

    return show


def trace(page, name, tag=0):
    """The points that the plot holds, as (time, value)."""
    plot = page.locator(f"#tag-{tag} .plot")
    plot.scroll_into_view_if_needed()
    expect(plot.locator("svg").first).to_be_visible()
    found = plot.evaluate("(plot, name) => plot.data.find(it => it.name === name)", name)
    return list(zip(found["x"], found["y"], strict=True))


def plotted(minute):
    return at(minute, ".000").replace("T", " ")


def painted(canvas, minute):
    pixel = canvas.evaluate(
        "(it, share) => [...it.getContext('2d').getImageData(it.width * share, it.height / 2, 1, 1).data]", minute / 659
    )
    return COLOURS[",".join(map(str, pixel[:3]))]


def position(page, minute):
    """Where a minute of the whole record lies on the first trend."""
    page.locator("#tag-0").scroll_into_view_if_needed()
    lane = page.locator("#tag-0 canvas").first.bounding_box()
    return lane["x"] + lane["width"] * minute / 659, lane["y"] - 100


def test_it_shows_trends_strips_units_periods_and_settings(report):
    page = report(write_export("in.csv"), *write_settings(UNIT), *GIVEN)
    assert trace(page, "outliers") == [(plotted(SPIKE), 14)]
    line = trace(page, "value")
    assert [value for _, value in line] == pytest.approx(np.delete(flow(), SPIKE), rel=1e-7)
    assert trace(page, "steady")[0][0] == plotted(0)
    band = [value for _, value in trace(page, "tolerance") if value]
    assert band == pytest.approx([9.7, 9.7, 10.3, 10.3, 19.7, 19.7, 20.3, 20.3], abs=0.03)

    strips = page.locator("#tag-0 .lane")
    expect(strips).to_have_text(
        ["Final label", "Live label", "Kelly-Hedengren", "Slope test", "Isolation Forest", "Spread check"]
    )
    final, live, _, slope, forest, _ = strips.locator("canvas").all()
    assert [painted(final, minute) for minute in (10, 330, 375)] == ["steady", "transient", "steady"]
    assert [painted(live, minute) for minute in (10, 100, 375)] == ["unknown", "steady", "transient"]
    assert (painted(slope, 345), painted(forest, 100)) == ("transient", "steady")

    assert [painted(page.locator("#units canvas").first, minute) for minute in (100, 330)] == ["steady", "transient"]
    assert [painted(page.locator("[data-blocker=flow]"), minute) for minute in (100, 330)] == ["blank", "transient"]
    expect(page.locator("#period-table tbody td:first-child")).to_have_text(["flow", "flow", "heat"])
    expect(page.locator("#unit-period-table tbody tr")).to_have_count(4)
    expect(page.locator("#settings")).to_contain_text("30min given±0.3 given")
    expect(page.locator("footer")).to_contain_text(f"Steadywatch {__version__}")


def test_it_zooms_explains_and_searches(report):
    page = report(write_export("in.csv"), *GIVEN)
    page.mouse.move(*position(page, SPIKE + 1))
    expect(page.locator("#tip")).to_contain_text("14 kg/h · outlier")
    page.mouse.move(*position(page, 330))
    expect(page.locator("#tip")).to_contain_text("tolerance ±0.3")

    page.mouse.move(*position(page, 400.5))
    page.mouse.down()
    page.mouse.move(*position(page, 500.5))
    page.mouse.up()
    expect(page.locator("#range")).to_contain_text("2025-03-01 06:4")
    assert 100 <= len(trace(page, "value")) <= 105
    expect(page.locator("#period-table tbody tr")).to_have_count(2)

    page.click("#reset")
    page.click("#period-table th:has-text('Length')")
    expect(page.locator("#period-table tbody td").first).to_have_text("heat")
    page.fill("#search", "FLO")
    expect(page.locator(".trend:visible h3")).to_have_text(["flow kg/h"])
    page.locator("#period-table tbody tr").first.click()
    expect(page.locator("#reset")).to_be_enabled()


def test_users_text_stays_text(report):
    names = ["</script><script>window.ran=1</script>", '"><img src=x onerror=window.ran=1>', "$title &amp; <b>x"]
    write_export("<i>in.csv", dict.fromkeys(names, flow()))
    page = report("<i>in.csv", *write_settings('[units."<u>"]\ntags = "*"\n'), *GIVEN)
    expect(page.locator("h1")).to_have_text("Steady periods in <i>in.csv")
    expect(page.locator("h3")).to_have_text(["<u>", *sorted(names)])
    assert set(page.locator("#period-table td:first-child").all_inner_texts()) == set(names)
    page.locator("#units canvas").first.hover()
    expect(page.locator("#tip")).to_contain_text(names[0])
    assert page.evaluate("window.ran") is None
    expect(page.locator("img, i, u")).to_have_count(0)


def test_awkward_tags_are_drawn_truly_even_on_a_phone(report, page):
    page.set_viewport_size(PHONE)
    fine = 1e9 + noise(4).round(3)
    columns = {"a": [*heat()[:200], *[""] * 200, *heat()[400:]], "b": fine, "c": [5, *[""] * 659], "d": [0] * 660}
    report(write_export("in.csv", columns))
    assert [time for time, _ in trace(page, "value")].count(None) == 1
    assert painted(page.locator("#tag-0 canvas").first, 300) == "blank"
    assert max(value for _, value in trace(page, "value", 1)) == pytest.approx(fine.max(), abs=0.002)
    assert trace(page, "readings", 2) == [(plotted(0), 5)]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_six_months_of_20_tags_are_small_and_hide_no_spike(report):
    count, spikes = 182 * 1440, {77_777: 53.0, 200_003: 47.0}
    columns = {f"T{index:02}": 50 + noise(index, count) for index in range(20)}
    columns["T00"][list(spikes)] = list(spikes.values())
    columns["T01"][123_456:123_461] = 60  # too long for an outlier
    times = pl.Series("time", 1_740_787_200_000_000 + np.arange(count) * MINUTE).cast(pl.Datetime("us"))
    pl.DataFrame({"time": times, **columns}).write_parquet("in.parquet")
    page = report("in.parquet", "--window", "90min")
    assert Path("report.html").stat().st_size < 15_000_000
    assert {(plotted(minute), value) for minute, value in spikes.items()} <= set(trace(page, "outliers"))
    line = trace(page, "value", 1)
    assert max(value for _, value in line if value) == 60
    assert len(line) < 2 * 1280


def test_a_held_value_shows_its_live_state_between_readings(report):
    write_export("in.csv", {"flow": flow(), "target": [5, *[""] * 299, 6, *[""] * 359]})
    page = report("in.csv", *write_settings('[tags.target]\nwindow = "60min"\nlongest_silence = "1d"\n'))
    live = page.locator("#tag-1 canvas").nth(1)
    live.scroll_into_view_if_needed()
    page.wait_for_selector("body[data-drawn=all]")
    assert [painted(live, minute) for minute in (20, 200, 330, 600)] == ["unknown", "steady", "transient", "steady"]
