import csv
import io
import re
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from steadywatch import __version__
from steadywatch.agent.views import assets
from steadywatch.agent.views import report as report_module
from steadywatch.agent.views.report import data, sections
from steadywatch.agent.views.report.parts import Plot, Points, ReportTable, Section
from steadywatch.agent.words import length
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import CHECKS
from tests.agent.replay.exports import GIVEN, SPIKE, UNIT, flow, heat, noise, rows, write_export, write_settings
from tests.support.browser import PHONE, downloaded, fits, label_at, on_paper, plotted

MARCH = 1_740_787_200_000_000
LAST = 659  # minute of the small export


@pytest.fixture
def report(replay, page):
    def show(*arguments):
        page.summary = replay(*arguments, "--report", "report.html").stdout
        page.goto(Path("report.html").resolve().as_uri())
        page.wait_for_selector("body[data-drawn=all]")
        return page

    return show


def plot(page, tag=0):
    return page.locator(f"#tag-{tag} .values .drawing")


def labels(strip, *minutes):
    return [label_at(strip, minute / LAST) for minute in minutes]


def position(page, share, tag=0):
    plot(page, tag).scroll_into_view_if_needed()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box = plot(page, tag).bounding_box()
    return box["x"] + box["width"] * share, box["y"] + 100


def tip_at(page, minute, tag=0):
    page.mouse.move(*position(page, minute / LAST, tag))
    return page.locator("#tip")


def drag(page, start, end):
    page.mouse.move(*position(page, start))
    page.mouse.down()
    page.mouse.move(*position(page, end))
    page.mouse.up()


def test_it_shows_trends_strips_units_periods_and_settings(report):
    page = report(write_export("in.csv"), *write_settings(UNIT), *GIVEN)
    ((where, value),) = plotted(plot(page), "mark-outlier")
    assert (where * LAST, value) == pytest.approx((SPIKE, 14), abs=0.4)
    line = [value for _, value in plotted(plot(page), "line")]
    assert line == pytest.approx(np.delete(flow(), SPIKE), abs=0.02)
    assert [value for _, value in plotted(plot(page), "band")] == pytest.approx([10.3, 20.3], abs=0.03)

    strips = page.locator("#tag-0 .lane:not(.values, .axis)")
    expect(strips).to_have_text(["Final label", "Live label", *(check.title for check in CHECKS)])
    final, live, _, slope, forest, *_ = strips.locator(".drawing").all()
    assert labels(final, 10, 330, 375) == ["steady", "transient", "steady"]
    assert labels(live, 10, 100, 375) == ["unknown", "steady", "transient"]
    assert labels(slope, 345) + labels(forest, 100) == ["transient", "steady"]

    assert labels(page.locator("#units .drawing").first, 100, 330) == ["steady", "transient"]
    assert labels(page.locator(".blocker", has_text="flow").locator(".drawing"), 100, 330) == ["blank", "transient"]
    expect(page.locator("#periods tbody td:first-child")).to_have_text(["flow", "flow", "heat"])
    expect(page.locator("#unit-periods tbody tr")).to_have_count(4)
    expect(page.locator("#settings")).to_contain_text("30min given±0.3 given")
    expect(page.locator("footer")).to_contain_text(f"Steadywatch {__version__}")


def test_it_zooms_sorts_and_searches(report):
    page = report(write_export("in.csv"), *GIVEN)
    expect(tip_at(page, SPIKE + 1)).to_contain_text("14 kg/h · outlier")
    drag(page, 400.5 / LAST, 500.5 / LAST)
    expect(page.locator("#range")).to_contain_text("2025-03-01 06:4")
    assert 100 <= len(plotted(plot(page), "line")) <= 105
    expect(page.locator("#periods tbody tr")).to_have_count(2)

    page.click("#reset")
    page.get_by_role("button", name="Length").press("Enter")
    expect(page.locator("#periods tbody td").first).to_have_text("heat")
    expect(page.locator(":focus")).to_have_text("Length")
    page.locator("#settings").get_by_role("button", name="Steady").click()
    expect(page.locator("#settings tbody td:first-child")).to_have_text(["flow", "heat"])
    page.fill("#search", "FLO")
    expect(page.locator(".trend:visible h3")).to_have_text(["flow kg/h"])
    page.locator("#periods tbody tr").first.click()
    expect(page.locator("#reset")).to_be_enabled()


def test_paper_has_the_figures_of_the_range_shown_and_names_that_can_be_told_apart(report):
    names = ["W" * 99 + end for end in "12"]
    page = report(write_export("in.csv", {names[0]: flow(), names[1]: heat(), "other": heat()}), *GIVEN)
    drag(page, 310.5 / LAST, 350.5 / LAST)
    page.fill("#search", "www")
    on_paper(page)
    expect(page.locator("#scope")).to_contain_text("2025-03-01 05:10")
    expect(page.locator("#scope")).to_contain_text("a part of the record) · only tags that match “www”")
    expect(page.locator("#figures li")).to_contain_text(["80 readings of 2 tags", "50.0% of readings steady"])
    expect(page.locator("#overview .lane:visible .figure")).to_have_text(["0% steady", "100% steady", ""])
    expect(page.locator("#tag-1 .axis")).to_contain_text("1 Mar 2025")
    cut_off = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).length"
    assert page.locator(".label:visible, .scroll, td, h3:visible").evaluate_all(cut_off) == 0
    assert fits(page)
    points = "(cell) => 0.75 * parseFloat(getComputedStyle(cell).fontSize) * cell.currentCSSZoom"
    assert page.locator("td").first.evaluate(points) >= 8


def test_users_text_stays_text_on_the_page_and_in_a_download(report):
    names = ["</script><script>window.ran=1</script>", '"><img src=x onerror=window.ran=1>', "=1+$title,&amp;<b>x"]
    write_export("<i>in.csv", dict.fromkeys(names, flow()))
    page = report("<i>in.csv", *write_settings('[units."<u>"]\ntags = "*"\n'), *GIVEN, "--periods", "periods.csv")
    expect(page.locator("h1")).to_have_text("Steady periods in <i>in.csv")
    expect(page.locator(":is(.unit, .trend) h3")).to_have_text(["<u>", *sorted(names)])
    assert set(page.locator("#periods td:first-child").all_inner_texts()) == set(names)
    page.locator("#units .drawing").first.hover()
    expect(page.locator("#tip")).to_contain_text(names[0])
    assert page.evaluate("window.ran") is None
    expect(page.locator("img, i, u")).to_have_count(0)

    got = list(csv.DictReader(io.StringIO(downloaded(page, page.locator("#periods").get_by_text("Download CSV")))))
    assert got[-1]["tag"] == f"'{names[2]}"
    for row, written in zip(got, rows("periods.csv"), strict=True):
        assert row.keys() == written.keys()
        assert [row[name] for name in ("tag", "start", "end")] == [written[name] for name in ("tag", "start", "end")]
        assert float(row["mean"]) == pytest.approx(float(written["mean"]), rel=1e-11)


def test_a_phone_shows_every_figure_and_a_tap_explains(report, page):
    page.set_viewport_size(PHONE)
    report(write_export("in.csv"), *write_settings(UNIT), *GIVEN)
    for figure in page.locator(".lane:not(.axis) > .figure:not(:empty)").all():
        box = figure.bounding_box()
        assert 20 < box["width"] <= PHONE["width"] - box["x"]
    page.touchscreen.tap(*position(page, SPIKE / LAST))
    expect(page.locator("#tip")).to_be_visible()
    expect(page.locator("#tip")).to_contain_text("14 kg/h · outlier")
    assert fits(page)
    expect(page.locator("#periods").get_by_text("scroll sideways")).to_be_visible()


def test_awkward_tags_are_drawn_truly(report):
    fine, steps = 1e9 + noise(4).round(3), np.repeat([10, 20, 30], 220) + noise(5)
    columns = {"a": [*heat()[:200], *[""] * 200, *heat()[400:]], "b": fine, "c": [5, *[""] * LAST], "d": [0] * 660}
    settings = write_settings("[tags.e]\nvalid_range = [0, 1]\n")
    page = report(write_export("in.csv", columns | {"e": heat(), "f": steps}), *settings, *GIVEN)
    assert labels(page.locator("#overview .drawing").first, 100, 300) == ["steady", "blank"]
    assert max(value for _, value in plotted(plot(page, 1), "line")) == pytest.approx(fine.max(), abs=0.003)
    assert plotted(plot(page, 2), "dots") == [(0, pytest.approx(5))]
    plot(page, 4).scroll_into_view_if_needed()
    expect(plot(page, 4)).to_have_text("No good readings")
    plateaus = page.locator("#overview [data-tag=f]")
    assert labels(plateaus, 100) == ["steady"]
    assert plateaus.locator(".caps").get_attribute("d").count("M") == 6


def test_a_long_record_fits_its_size_with_every_spike_and_all_of_a_short_trip(report, monkeypatch):
    count, spikes, trip = 182 * 1440, [77_777, 200_003], 123_456
    monkeypatch.setattr(report_module, "PACKED_SIZE", 0)
    monkeypatch.setattr(data, "LEAST_FOR_TRENDS", 150_000)
    values = 50 + noise(0, count)
    values[spikes], values[trip : trip + 6] = [53, 47], [41, 36, 33, 32, 38, 44]
    times = pl.Series("time", MARCH + np.arange(count) * MINUTE).cast(pl.Datetime("us"))
    pl.DataFrame({"time": times, "T": values}).write_parquet("in.parquet")
    page = report("in.parquet", "--window", "90min", "--tolerance", "0.3")
    assert Path("report.html").stat().st_size < 300_000
    drawn = [where * count for where, _ in plotted(plot(page), "mark-outlier")]
    assert all(any(abs(where - spike) < 100 for where in drawn) for spike in spikes)
    drag(page, (trip - 2000) / count, (trip + 2000) / count)
    drag(page, 0.45, 0.55)
    low = [value for _, value in plotted(plot(page), "line") if value < 45]
    assert low == pytest.approx([41, 36, 33, 32, 38, 44], abs=0.1)


def test_the_figures_of_a_zoom_count_the_readings_that_are_not_drawn(report, monkeypatch):
    monkeypatch.setattr(report_module, "PACKED_SIZE", 0)
    monkeypatch.setattr(data, "LEAST_FOR_TRENDS", 0)
    values = 50 + noise(0, 30_000)
    values[np.random.default_rng(0).integers(10_000, 20_000, 60)] += np.linspace(5, 9, 60)
    page = report(write_export("in.csv", {"T": values.round(3)}), *GIVEN)
    whole = page.locator("#figures li").last.inner_text()
    assert int(whole.split()[0]) > 40
    drag(page, 0.2, 0.8)
    expect(page.locator("#scope")).to_contain_text("a part of the record")
    expect(page.locator("#figures li").last).to_have_text(whole)


def test_a_held_value_is_the_one_in_force_and_its_shares_are_of_time(report):
    write_export("in.csv", {"flow": flow(), "target": [50, *[""] * 599, 60, 61, 62, 63, *[""] * 56]})
    page = report("in.csv", *write_settings('[tags.target]\nwindow = "30min"\nlongest_silence = "1d"\n'))
    expect(tip_at(page, 480, tag=1)).to_contain_text("50 · steady")
    assert labels(page.locator("#tag-1 .thin .drawing").first, 10, 200, 615) == ["unknown", "steady", "transient"]
    expect(page.locator("#overview .figure").nth(1)).to_have_text("98.8% steady")
    assert "98.8%" in page.summary


def test_people_get_the_plants_clock_and_machines_utc(report):
    write_export("in.csv", zone="")
    page = report("in.csv", *GIVEN, "--timezone", "Europe/Rome", "--periods", "periods.xlsx")
    for text in (page.summary, page.locator("#scope").inner_text()):
        assert "2025-03-01 00:00:00 to 2025-03-01 10:59:00 Europe/Rome" in text
    expect(tip_at(page, SPIKE)).to_contain_text("2025-03-01 02:30:00 Europe/Rome")
    expect(page.locator("#periods tbody td").nth(1)).to_have_text("2025-03-01 00:00:00")
    names = ["start", "start_local", "local_zone"]
    assert pl.read_excel("periods.xlsx")[names].row(0) == (datetime(2025, 2, 28, 23), datetime(2025, 3, 1), "UTC+01:00")
    with zipfile.ZipFile("periods.xlsx") as book:
        formats = re.findall(r'formatCode="(.*?)"', book.read("xl/styles.xml").decode())
    assert formats == ["yyyy-mm-dd hh:mm:ss &quot;UTC&quot;", "yyyy-mm-dd hh:mm:ss"]  # the plant's clock is no UTC
    row = next(csv.DictReader(io.StringIO(downloaded(page, page.locator("#periods").get_by_text("Download CSV")))))
    assert [row[name] for name in names] == ["2025-02-28T23:00:00Z", "2025-03-01 00:00:00", "UTC+01:00"]


def test_the_axis_follows_the_clocks_going_forward(report):
    times = pl.Series("time", MARCH + (29 * 1440 + np.arange(240)) * MINUTE).cast(pl.Datetime("us", "UTC"))
    pl.DataFrame({"time": times, "T": heat()[:240]}).write_parquet("in.parquet")
    page = report("in.parquet", *GIVEN, "--timezone", "Europe/Rome")
    expect(page.locator("#overview .axis")).to_contain_text("01:3003:0003:30")


def test_a_tip_has_the_offset_of_its_own_reading(report):
    times = pl.Series("time", MARCH + (239 * 1440 + np.arange(120)) * MINUTE).cast(pl.Datetime("us", "UTC"))
    pl.DataFrame({"time": times, "T": heat()[:120]}).write_parquet("in.parquet")
    page = report("in.parquet", *GIVEN, "--timezone", "Europe/Rome")
    for minute, offset in [(30, "+02:00"), (90, "+01:00")]:
        expect(tip_at(page, minute * LAST / 119)).to_contain_text(f"2025-10-26 02:30:00 UTC{offset}")


def test_the_axis_skips_the_weeks_between_runs(report):
    starts = np.repeat([0, 20, 85], 220) * 1440
    times = pl.Series("time", MARCH + (starts + np.arange(660) % 220) * MINUTE).cast(pl.Datetime("us"))
    pl.DataFrame({"time": times, "flow": flow()}).write_parquet("in.parquet")
    page = report("in.parquet", *GIVEN)
    expect(page.locator("#scope")).to_contain_text("skip 2 pauses with no readings, 84d 17h in all")
    expect(page.locator("#overview .axis")).to_contain_text(re.compile("1 Mar 2025.*21 Mar 2025.*25 May 2025"))
    strip = page.locator("#overview .drawing").first
    assert [label_at(strip, share) for share in (0.15, 0.33, 0.5, 0.85)] == ["steady", "blank", "transient", "steady"]
    ((where, _),) = plotted(plot(page), "mark-outlier")
    expect(tip_at(page, where * LAST)).to_contain_text("14 · outlier2025-03-01 02:30:00")
    expect(tip_at(page, 0.33 * LAST)).to_contain_text("No reading")
    drag(page, 0.5, 0.85)
    expect(page.locator("#range")).to_contain_text(re.compile("2025-03-21 01:[45].* to 2025-05-25 01:5"))
    page.click("#earlier")
    expect(page.locator("#range")).to_contain_text(re.compile("to 2025-0(3-21 03:3|[45])"))


def test_lengths_are_those_of_the_terminal(page):
    lengths = [round(1.37**power) * 1000 for power in range(75)] + [90 * MINUTE, 3570 * MINUTE, 59_990_000]
    script = f"(lengths) => {{ {assets.script('shared/words.js')}; return lengths.map((it) => lasting(it / 1000)); }}"
    assert page.evaluate(script, lengths) == list(map(length, lengths))


def test_a_further_section_needs_no_script(report, monkeypatch):
    points = Points("yield", [MARCH, MARCH + LAST * MINUTE, MARCH], [0.5, 0.7, None], [0.01, None, 0.1])
    table = ReportTable("yields", pl.DataFrame({"yield": [0.51234, None], "closes": [True, False]}))
    parts = ["<b>A note", Plot("Yield", "", "m³/t", [points], over_time=True), table]
    wide = ReportTable("wide", pl.DataFrame({f"{'W' * 40}{number}": [123456.789] for number in range(30)}))
    made = [Section("yields", "Yields", "Lead", parts), Section("wide", "Wide", "", [wide])]
    monkeypatch.setattr(sections, "SECTIONS", [lambda _results, it=it: it for it in made])
    page = report(write_export("in.csv"), *GIVEN)
    page.get_by_role("link", name="Yields").click()
    expect(page.locator("#yields tbody tr")).to_have_text(["0.5123yes", "no"])
    expect(page.locator("#yields p.card")).to_have_text("<b>A note")
    drawn = plotted(page.locator("#yields .values"), "points")
    assert [value for _, value in drawn] == pytest.approx([0.5, 0.49, 0.7, 0.7], abs=0.002)
    on_paper(page)
    expect(page.locator("#wide")).to_contain_text(re.compile(r"No room on paper for W+([5-9]|1\d), .*W29."))
    assert fits(page)


def test_each_sentence_is_true_of_the_reading_that_it_is_shown_for(report):
    minutes = np.arange(660)
    furnace = np.interp(minutes, [100, 160, 280], [500, 740, 340]) + noise(1)
    furnace[400:] += 5 * np.sin(minutes[400:] * 2 * np.pi / 20)
    furnace[60] += 9
    page = report(write_export("in.csv", {"furnace [°C]": furnace.round(3)}), "--window", "60min", "--tolerance", "0.3")
    for minute, truth in [
        (60, r"A spike, (8\.9|9|9\.1) °C above"),
        (150, r"Rising 2[34]\d °C per hour"),
        (190, r"Falling (19|20)\d °C per hour"),
        (300, "mean 340.0. °CNot yet called steady"),
        (600, r"Rising 9\d °C per hour"),  # the steepest point of a swing: 94
        (610, r"Falling [89]\d °C per hour"),
    ]:
        expect(tip_at(page, minute)).to_contain_text(re.compile(truth))


def test_cycles_totalisers_and_dead_sensors_are_shown_as_what_they_are(report):
    pulses, counter = 10 * (np.arange(660) % 30 < 6) + 2 + noise(3), np.cumsum(2 + noise(4)).round(3)
    stopping = np.where(np.arange(660) < 200, heat(), 0)
    columns = {"a [kg]": pulses, "b [m³]": counter, "c": stopping, "hint1": pulses, "hint2": counter}
    settings = '[defaults]\nwindow = "90min"\n[tags.a]\ncycle = "30min"\n[tags.b]\ntotaliser = true\n'
    page = report(write_export("in.csv", columns), *write_settings(settings))
    assert {round(value) for _, value in plotted(plot(page), "judged")[60:]} == {4}
    expect(tip_at(page, 400, tag=1)).to_contain_text(re.compile(r"mean 1(19|20)\.\d+ m³/h, 1\d\d\d m³ in all"))
    expect(tip_at(page, 500, tag=2)).to_contain_text("flat: off or dead")
    for text in (page.summary, page.locator("#settings").inner_text()):
        assert 'hint1: cycles every 30min; set cycle = "30min" to judge its mean' in text
        assert "hint2: only counts up; set totaliser = true" in text
        assert "so off or dead: c (7h" in text
    expect(page.locator("#tag-3 .warning")).to_contain_text('set cycle = "30min"')


def test_the_tolerance_shown_is_that_of_the_time_when_the_tag_ran(replay):
    ran = np.concatenate([80 + 10 * noise(2, 600), np.abs(noise(3, 2400)) / 50])
    whole, start = (replay(write_export("in.csv", {"a": values}), "--window", "30min") for values in (ran, ran[:600]))
    learned = [float(re.search(r"±([\d.]+) learned", done.stdout)[1]) for done in (whole, start)]
    assert learned[0] == pytest.approx(learned[1], rel=0.2)


def test_an_exports_own_offset_is_the_plants_clock(replay):
    assert "2025-03-01 10:59:00 UTC+02:00" in replay(write_export("in.csv", zone="+02:00"), *GIVEN).stdout
