import math
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from steadywatch.agent.health import SinkHealth
from steadywatch.agent.views.answers import Answers
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import CHECKS, Final, Kpi, UnitChange, UnitPeriod
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions
from tests.support.boards import PLAN, Site, at, change, many_tags, period, sample, small_plant
from tests.support.browser import PHONE, fits, label_at, plotted


@pytest.fixture
def plant(site, page):
    site.board.apply(small_plant())
    page.goto(site.server.url)
    expect(page.locator(".pill")).to_have_text("Live")
    return site


def test_units_answer_at_a_glance_and_follow_the_plant(plant, page):
    units = page.locator(".unit")
    expect(units.locator("h3")).to_have_text(["reformer", "digester", "flare"])
    expect(units.locator(".state")).to_have_text(["Transient", "Steady", "Off"])
    expect(units.nth(0)).to_contain_text("reformer/feed Rising 4.2 kg/h per hour")
    expect(units.nth(1)).to_contain_text("since 00:30 · 2 h 30 min")
    expect(units.nth(2)).to_contain_text("It runs while flare/flame is above 2.")
    page.get_by_role("link", name="reformer", exact=True).focus()
    plant.board.apply([UnitChange("reformer", "steady", at(180), (), at(180))])
    expect(units.locator("h3")).to_have_text(["digester", "reformer", "flare"])
    expect(page.locator(":focus")).to_have_text("reformer")


def test_each_state_has_its_own_word_and_shape(plant, page):
    states = page.locator(".row .state")
    expect(states).to_have_text(["Frozen", "Transient", "Steady"])
    shapes = [use.get_attribute("href") for use in states.locator("use").all()]
    assert shapes == ["#is-fault", "#is-transient", "#is-steady"]
    expect(page.locator(".row").nth(1).locator(".icon")).to_have_count(1)


def test_a_tag_opens_with_its_trend_periods_and_verdicts(plant, page):
    plant.board.apply([period("digester/gas", 0, 170, 10.0)])
    page.locator(".row", has_text="digester/gas").click()
    expect(page.locator("#plant")).to_be_hidden()
    chart, spike = page.locator(".chart"), page.locator(".values .mark-outlier")
    for part in (".line", ".values .band", "[data-strip=live] .mark-outlier"):
        expect(chart.locator(part)).to_be_visible()
    expect(chart.locator(".lane:has([data-strip])")).to_have_text(
        ["Final label", "Live label", *(check.title for check in CHECKS)]
    )
    assert chart.locator(".values .band").bounding_box()["height"] > 50, "the spike flattened the trend"
    spike.hover(force=True)
    expect(page.locator(".readout")).to_contain_text("01:40:00 UTC · 99.00 kg/h · live: outlier")
    page.get_by_role("link", name="1 h").click()
    expect(spike).to_be_hidden()
    page.go_back()
    expect(spike).to_be_visible()
    page.get_by_role("link", name="All tags").click()
    expect(page.locator(".row").first).to_be_visible()


def test_no_steady_is_shown_once_data_or_the_agent_stops(plant, page):
    page.expected_errors.append("net::ERR_")
    banner, digester = page.get_by_role("alert"), page.locator(".unit", has_text="digester").locator(".state")
    plant.wait(600)
    plant.miss("digester/gas", "reformer/feed", "reformer/furnace", seconds=600)
    for health, headline in [
        ({}, "No new data for 10 min"),
        ({"source_connected": False}, "No connection to the data source"),
        ({"problem": "the disk is full"}, "The agent is stuck The disk is full."),
    ]:
        plant.feel(**health)
        expect(banner).to_contain_text(headline)
        expect(digester).to_have_text("Last seen: steady")
    plant.wait(-600)
    plant.miss(seconds=0)
    plant.feel(source_connected=True, problem="")
    expect(digester).to_have_text("Steady")
    plant.server.stop()
    expect(banner).to_contain_text("No answer from the agent")
    expect(page).to_have_title("Not live · Steadywatch")
    expect(page.locator(".state.steady")).to_have_count(0)
    plant.server.start()
    expect(banner).to_be_empty()


def test_an_agent_that_hangs_turns_the_page_stale(site, page):
    site.board.apply(small_plant())
    page.clock.install()
    page.goto(site.server.url)
    expect(page.locator(".pill")).to_have_text("Live")
    page.route("**/api/status*", lambda _unanswered: None)
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_contain_text("No answer from the agent")


def test_a_failing_sink_shows_above_the_units(plant, page):
    plant.feel(sinks={"influxdb": SinkHealth(False, waiting=12_345, lost=7, problem="connection refused")})
    expect(page.locator("#trouble")).to_have_text(
        "InfluxDB output is not connected; 12,345 results waiting · 7 results lost for InfluxDB"
    )
    expect(page.locator("#health")).to_contain_text("Connection refused")


def test_among_2000_tags_problems_come_first_and_search_finds_the_rest(site, page):
    site.board.apply([*many_tags(2000), change("site19/FT1987", "transient")])
    page.goto(site.server.url)
    rows = page.locator(".row .name")
    expect(rows).to_have_count(25)
    expect(rows.first).to_have_text("site19/FT1987")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("26–50 of 2,000")
    page.get_by_role("searchbox").fill("ft1234")
    expect(rows).to_have_text(["site12/FT1234"])
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("ft1234")
    page.get_by_role("link", name="Transient 1").click()
    expect(page.locator("#tags")).to_contain_text("No tag matches under “Transient”.")
    page.get_by_role("link", name="Search all tags").click()
    expect(rows).to_have_text(["site12/FT1234"])
    site.board.apply([sample("Ku\u0308hler", 2)])
    page.get_by_role("searchbox").fill("kühler")
    expect(rows).to_have_text(["Ku\u0308hler"])


def test_names_stay_text_and_fit_a_phone(plant, page):
    name = '<b id="bold">&amp;</b>#?+%' + "W" * 150
    plant.board.apply(
        [sample(name, 180), change(name, "transient", why=name), UnitChange(name, "transient", at(9), (name,), at(9))]
    )
    plant.feel(sinks={name: SinkHealth(False, problem=name)}, rejected={name: 1})
    page.set_viewport_size(PHONE)
    expect(page.locator(".unit h3").first).to_have_text(name)
    expect(page.locator("#health .problem")).to_have_text(name)
    assert fits(page)
    assert page.locator("#bold").count() == 0
    page.locator(".row", has_text="WWW").click()
    expect(page.locator("#detail h2")).to_have_text(name)
    assert fits(page)


def test_no_strip_says_steady_across_a_gap(site, page):
    for minute in [*range(10), *range(90, 100)]:
        live = ("unknown", "gap") if minute >= 90 else ("steady", "")
        site.board.apply([sample("a", minute, 10.0, *live), Final("a", at(minute), 10.0, "steady", "")])
    page.goto(f"{site.server.url}#tag=a")
    strip = page.locator("[data-strip=label]")
    assert [label_at(strip, share) for share in (0.05, 0.5, 0.95)] == ["steady", "blank", "steady"]


def test_a_tag_sent_on_change_shows_its_state_between_readings(site, page):
    site.board.apply([sample("setpoint", 0), change("setpoint", "steady", 0), sample("setpoint", 60, 20.0, "outlier")])
    site.board.apply([change("setpoint", "transient", 60), change("setpoint", "steady", 120)])
    site.wait(180 * 60)
    page.goto(f"{site.server.url}#tag=setpoint")
    strip = page.locator("[data-strip=live]")
    assert [label_at(strip, minute / 240) for minute in (55, 65, 115, 125, 235)] == [
        *("steady", "transient", "transient", "steady", "steady")
    ]


def test_odd_signals_are_drawn_without_an_error(site, page):
    unlearned = {"level": math.nan, "tolerance": math.nan, "window": 0}
    signals = {"one": [5.0], "zero": [0.0] * 3, "bad": [math.nan] * 3, "wild": [1e308, -1e308, 1], "tiny": [0, 5e-324]}
    page.goto(site.server.url)
    expect(page.get_by_role("alert")).to_contain_text("Waiting for the first reading")
    for tag, values in {**signals, "setpoint": [1.0, 2.0]}.items():
        site.board.apply(sample(tag, minute, value, "unknown", **unlearned) for minute, value in enumerate(values))
        page.goto(f"{site.server.url}#tag={tag}")
        expect(page.locator("#detail h2")).to_have_text(tag)
        expect(page.locator(".chart")).to_be_visible()
        assert "NaN" not in page.locator("#detail").inner_html()


def test_a_tag_whose_clock_is_ahead_misleads_no_other(plant, page):
    plant.board.apply([sample("ahead", 300), change("ahead", "steady", 290)])
    ahead, gas = (page.locator(".row", has_text=name) for name in ("ahead", "digester/gas"))
    expect(ahead).to_contain_text("Its clock is 2 h ahead")
    expect(ahead).to_contain_text("since 04:50 · 10 min")
    expect(gas).to_contain_text("since 00:30 · 2 h 30 min")
    plant.wait(60)
    plant.board.apply([sample("digester/gas", 181)])
    expect(page.locator("#pulse")).to_contain_text("03:01:00 UTC")


def test_a_fast_tag_that_dies_is_one_old_row_on_a_live_page(site, page):
    for second in range(91):
        site.board.apply([sample("fast", second / 60)] if second <= 62 else [])
        site.board.apply(sample(f"slow{number}", second / 60) for number in range(3) if second % 30 == 0)
        site.wait(1)
    site.board.apply(change(card.name, "steady") for card in site.board.tags())
    site.wait(27)
    site.miss("fast", seconds=56)
    page.goto(site.server.url)
    expect(page.locator(".row .state")).to_have_text(["Last seen: steady", "Steady", "Steady", "Steady"])
    expect(page.locator(".row").first).to_contain_text("Last reading 56 s ago")
    expect(page.locator("#filters .chip")).to_have_text(["All4", "Overdue1", "Steady3"])
    expect(page.locator(".pill")).to_have_text("Live")


@pytest.mark.parametrize(
    ("unit", "tag", "state"),
    [
        ("digester", "digester/gas", "steady"),
        ("reformer", "reformer/feed", "transient"),
        ("flare", "flare/flame", "off"),
    ],
)
def test_a_units_state_is_only_the_last_seen_while_one_of_its_tags_is_overdue(plant, page, unit, tag, state):
    plant.miss(tag, seconds=200, **{unit: (tag,)})
    card = page.locator(".unit", has_text=unit)
    expect(card.locator(".verdict .state")).to_have_text(f"Last seen: {state}")
    expect(card).to_contain_text(f"No recent reading of {tag}")
    expect(card.locator(".verdict")).not_to_contain_text("·")
    expect(page.locator(".pill")).to_have_text("Live")


def test_an_agent_that_starts_blames_no_name(site, page):
    page.expected_errors.append("404")
    site.feel(problem="starting")
    page.goto(f"{site.server.url}#tag=digester/gas")
    expect(page.locator("#mistake")).to_contain_text("Starting")
    page.goto(f"{site.server.url}#")
    expect(page.locator(".unit .note:not(:empty)")).to_have_text(["Starting"] * 3)


def test_the_axis_shows_all_of_a_long_number(site, page):
    site.board.apply(sample("a", n, 123456.7 + 0.05 * math.sin(n), level=123456.7, tolerance=0.05) for n in range(60))
    page.goto(f"{site.server.url}#tag=a")
    assert all(123456.6 < value < 123456.8 for _, value in plotted(page.locator(".values"), "line"))
    edge = page.locator("figure").bounding_box()["x"]
    assert all(caption.bounding_box()["x"] > edge for caption in page.locator(".caption").all())


def test_plateaus_joined_by_steps_are_marked_one_by_one(site, page):
    site.board.apply(sample("a", n, 10.0 * (1 + n // 60), level=10.0 * (1 + n // 60)) for n in range(180))
    site.board.apply([change("a", "steady", 170), period("a", 0, 59, 10.0), period("a", 60, 119, 20.0)])
    detector = SimpleNamespace(options=PLAN.options("a"), open_period=period("a", 120, 170, 30.0))
    site.board.detector = lambda _tag: detector
    page.goto(f"{site.server.url}#tag=a")
    expect(page.locator(".mean")).to_have_text(["10.00", "20.00", "30.00"])
    assert page.locator("[data-strip=label] .caps").get_attribute("d").count("M") == 5
    expect(page.locator("section", has_text="Steady periods")).to_contain_text("Since 02:00mean 30.00 kg/hstill open")


def test_the_view_and_the_address_agree_while_the_agent_is_down(plant, page):
    page.expected_errors.append("net::ERR_")
    plant.server.stop()
    expect(page.get_by_role("alert")).to_contain_text("No answer from the agent")
    page.locator(".row").first.click()
    expect(page.locator("main")).to_contain_text("This can be shown once the agent answers again", use_inner_text=True)
    expect(page.locator("#plant")).to_be_hidden()
    page.go_back()
    expect(page.locator(".row").first).to_be_visible()


def test_a_misspelt_tag_and_a_wrong_address_get_their_real_cause(plant, page):
    page.expected_errors.append("status of 40")
    plant.board.apply([UnitChange("digester", "unknown", at(1), ("digestor/gas",), at(1))])
    expect(page.locator(".unit", has_text="digestor")).to_contain_text("did you mean digester/gas?")
    for address, cause in [("group=bogus", "not 'bogus'"), ("tag=none", "no tag named 'none'")]:
        page.goto(f"{plant.server.url}#{address}")
        expect(page.locator("#mistake")).to_contain_text(cause)
        expect(page.locator(".pill")).to_have_text("Live")


def test_times_are_on_the_plants_clock_where_the_settings_name_it(plant, page):
    plant.board.zone = "Asia/Kolkata"
    expect(page.locator("#pulse")).to_contain_text("1 Jan 2025, 08:30:00 UTC+05:30")
    expect(page.locator(".unit", has_text="digester")).to_contain_text("since 06:00")


def test_a_row_shows_what_is_judged_and_a_flat_tag(page):
    options = {"feed": TagOptions(cycle=HOUR, unit="t/h"), "gas": TagOptions(totaliser=True, unit="m³")}
    with Site(Plan(lambda tag: options.get(tag, TagOptions()))) as site:
        site.board.apply([sample("feed", 0, 0.0, judged=1.5), sample("gas", 0, 987654.0, judged=300.0)])
        site.board.apply([sample("dead", 0, 0.0), change("dead", "steady")._replace(flat=True)])
        site.board.apply(change(tag, "steady") for tag in options)
        page.goto(site.server.url)
        expect(page.locator(".row .value")).to_have_text(["0.00", "1.50 t/h60 min mean", "300.00 m³/h"])
        expect(page.locator(".row .state")).to_have_text(["Steady, but flat", "Steady", "Steady"])


def test_a_settling_tag_says_how_long_and_its_unit_once_all_its_tags_do(plant, page):
    expect(page.locator(".unit").first).to_contain_text("No settling time can be told yet")
    plant.board.apply([sample("reformer/feed", 181, 14.0, "transient", steady_in=at(43) - at(0), settles_at=15.02)])
    expect(page.locator(".row .outlook")).to_have_text("Settling: about 40 min, to 15.02 kg/h")
    expect(page.locator(".unit .outlook")).to_have_text("Settling: at least 40 min")
    plant.board.apply([UnitChange("reformer", "transient", at(120), ("reformer/feed",), at(181))])
    expect(page.locator(".unit .outlook")).to_have_text("Settling: about 40 min")


def test_a_search_needs_no_accents(site, page):
    site.board.apply([sample(name, 0) for name in ("Gärbehälter/Außen", "Garage")])
    page.goto(f"{site.server.url}#q=garbehalter+aussen")
    expect(page.locator(".row .name")).to_have_text(["Gärbehälter/Außen"])


def test_a_period_that_began_on_another_day_has_both_dates(plant, page):
    kpis, units = (
        (Kpi("share", 0.5, 0.01, ""),),
        {"digester": UnitOptions(("digester/*",), kpis={"share": "{digester/gas}"})},
    )
    plant.board.answers = Answers(lambda: units)
    plant.board.answers.take(UnitPeriod("digester", at(-600), at(60), (), kpis))
    expect(page.locator(".answers")).to_contain_text("of 31 Dec 2024, 14:00 to 1 Jan, 01:00.")
