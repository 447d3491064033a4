import csv
import io
import json
import shlex
import subprocess
import tomllib
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener
from urllib.request import Request as HttpRequest

import numpy as np
import pytest
from playwright.sync_api import expect

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import read_files
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.request import Request
from steadywatch.agent.views.explore.draft import Draft
from steadywatch.agent.views.explore.server import ExploreServer
from steadywatch.agent.views.explore.session import Session
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.suggest import make_steady
from tests.agent.replay.exports import UNIT, flow, heat, noise, rows, write_export
from tests.agent.replay.test_report import LAST, drag, labels
from tests.detectors.streams import judge, minutes
from tests.support.agents import COMMAND
from tests.support.browser import PHONE, downloaded, fits

SETTINGS = f'# Mine\n[defaults]\nwindow = "30min"\ntolerance = 0.3\n\n{UNIT}'
NOTE = "# To get what explore showed: replay in.csv\n"


@pytest.fixture
def server(tmp_path):
    pulses = (10 * (np.arange(660) % 30 < 6) + 2 + noise(3)).round(3)
    file = write_export(tmp_path / "in.csv", {"flow": flow(), "heat": heat(), "pulses": pulses})
    with read_files([file], ReadOptions()) as history:
        session = Session(Request((file,)), history, Draft(SETTINGS), ["replay", "in.csv"])
        with ExploreServer("127.0.0.1:0").serving(session) as started:
            yield started


@pytest.fixture
def explore(server, page):
    page.goto(server.url)
    expect(page.locator("#pattern")).to_have_value("flow")
    return page


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def test_controls_change_the_labels_and_the_downloads_give_the_same_in_replay(explore, replay):
    page, outcome, final = explore, explore.locator("#outcome"), explore.locator("#overview .drawing").first
    expect(outcome).to_contain_text("1 tag, 2 periods")
    enter(page, "#tolerance", "20")
    expect(outcome).to_contain_text("1 tag, 1 period.")
    assert labels(final, 330) == ["steady"]
    expect(page.locator("#unit-periods tbody tr")).to_have_count(2)
    page.click("#undo")
    expect(page.locator("#tolerance")).to_have_value("0.3")
    assert labels(final, 330) == ["transient"]

    enter(page, "#pattern", "*")
    expect(page.locator(".trend:visible")).to_have_count(3)
    page.press("#window-slider", "ArrowRight")
    expect(page.locator(".trend .heading .note:last-child:not(h3 *)")).to_contain_text(["window 45min given"] * 3)
    page.locator("#overview").get_by_role("link", name="pulses").click()
    expect(outcome).to_contain_text("1 tag, 0 periods")
    enter(page, "#cycle", "30min")
    expect(outcome).to_contain_text("1 tag, 1 period.")

    text = downloaded(page, page.locator("#save"))
    assert text.startswith(NOTE + SETTINGS)
    assert tomllib.loads(text)["tags"] == {"*": {"window": "45min"}, "pulses": {"cycle": "30min"}}
    Path("mine.toml").write_text(text, encoding="utf-8")
    replay("in.csv", "--config", "mine.toml", "--periods", "periods.csv")
    shown = csv.DictReader(io.StringIO(downloaded(page, page.locator("#save-periods"))))
    same = [[(row["tag"], row["start"], row["end"]) for row in table] for table in (shown, rows("periods.csv"))]
    assert same[0] == same[1]


def test_a_stretch_that_is_called_steady_becomes_steady(explore):
    page = explore
    drag(page, 250 / LAST, 320 / LAST)
    page.get_by_role("button", name="This is steady").click()
    expect(page.locator("#undo")).to_be_enabled()
    assert labels(page.locator("#overview .drawing").first, 260, 315) == ["steady", "steady"]
    assert 0.3 < float(page.input_value("#tolerance")) <= 5


def test_a_stretch_of_a_trends_axis_belongs_to_its_tag(explore):
    enter(explore, "#pattern", "*")
    axis = explore.locator("#tag-1 .axis .drawing")
    axis.drag_to(axis, source_position={"x": 50, "y": 10}, target_position={"x": 200, "y": 10})
    explore.get_by_role("button", name="This is steady").click()
    expect(explore.locator("#pattern")).to_have_value("heat")


def test_quick_changes_each_reach_their_own_tag(explore):
    explore.evaluate(
        """(steps) => steps.forEach(([id, value]) =>
          Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event("change")))""",
        [["window", "1h"], ["tolerance", "2"], ["pattern", "heat"], ["window", "2h"]],
    )
    expect(explore.locator("#settings-text")).to_contain_text("2h")
    tags = tomllib.loads(explore.text_content("#settings-text"))["tags"]
    assert tags == {"flow": {"window": "1h", "tolerance": "2"}, "heat": {"window": "2h"}}


def tags_saved(page):
    return tomllib.loads(downloaded(page, page.locator("#save"))).get("tags")


def test_a_download_holds_what_is_typed_and_undo_goes_one_step_back(explore):
    for tolerance in "12":
        explore.fill("#tolerance", tolerance)
        assert tags_saved(explore) == {"flow": {"tolerance": tolerance}}
    explore.click("#undo")
    assert tags_saved(explore) == {"flow": {"tolerance": "1"}}
    box = explore.locator("#window-slider").bounding_box()
    explore.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    explore.mouse.down()
    explore.mouse.move(box["x"] + box["width"], box["y"] + 5, steps=5)
    explore.mouse.up()
    explore.click("#undo")
    assert tags_saved(explore) == {"flow": {"tolerance": "1"}}


def test_a_page_shows_what_another_tab_changed(explore, server):
    edit = json.dumps({"pattern": "flow", "edits": {"tolerance": "20"}}).encode()
    enter(explore, "#pattern", "heat")
    expect(explore.locator(".trend:visible h3")).to_have_text(["heat"])
    assert status_of(f"{server.url}api/change", edit, Origin=server.url.rstrip("/")) == 200
    enter(explore, "#window", "1h")
    assert tags_saved(explore) == {"flow": {"tolerance": "20"}, "heat": {"window": "1h"}}
    expect(explore.locator("#overview .figure").first).to_have_text("100% steady")


def test_a_large_change_shows_the_trends_in_sight_first_and_then_the_rest(explore, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.views.explore.session.READINGS_AT_ONCE", 0)
    explore.set_viewport_size({"width": 1200, "height": 500})
    enter(explore, "#pattern", "*")
    expect(explore.locator(".trend:visible")).to_have_count(3)
    with explore.expect_response("**/change") as answer:
        enter(explore, "#tolerance", "20")
    assert "pulses" in answer.value.json()["later"]
    saved = csv.DictReader(io.StringIO(downloaded(explore, explore.locator("#save-periods"))))
    assert [(row["tag"], float(row["tolerance"])) for row in saved] == [("flow", 20), ("heat", 20), ("pulses", 20)]
    expect(explore.locator(".trend .heading .note:last-child:not(h3 *)")).to_contain_text(["±20 given"] * 3)
    expect(explore.locator("#outcome")).to_contain_text("3 tags, 3 periods")
    expect(explore.locator(".old, .tags-old")).to_have_count(0)


def test_a_search_opens_its_tag_and_a_hint_goes_once_it_is_taken(explore):
    explore.fill("#search", "puls")
    expect(explore.locator(".trend:visible h3")).to_have_text(["pulses"])
    expect(explore.locator("main")).to_contain_text('set cycle = "30min"')
    enter(explore, "#cycle", "30min")
    expect(explore.locator("main")).not_to_contain_text("set cycle")
    enter(explore, "#pattern", "heat")
    expect(explore.locator(".trend:visible h3")).to_have_text(["heat"])


def test_a_stretch_is_one_period_in_the_whole_record():
    values, options = np.arange(3000) / 1000 + noise(0, 3000) / 10, TagOptions(window=30 * MINUTE)
    for start in range(1500, 2400, 200):
        _, tolerance = make_steady(minutes(3000), values, start * MINUTE, (start + 300) * MINUTE, options)
        periods = judge(values, window=30, tolerance=str(tolerance)).periods
        assert sum(it.start <= (start + 300) * MINUTE and it.end >= start * MINUTE for it in periods) == 1


def test_the_table_of_shares_shows_what_a_click_on_it_gives(explore):
    page = explore
    page.set_viewport_size(PHONE)
    expect(page.locator(".shares button").last).not_to_have_text("·")
    cell = page.get_by_role("button", name="Window 30min, tolerance 0.5", exact=True)
    promised = int(cell.inner_text())
    assert promised < int(page.get_by_role("button", name="Window 30min, tolerance 2", exact=True).inner_text())
    cell.click()
    expect(cell).to_have_attribute("aria-pressed", "true")
    shown = page.locator("#overview .figure").first.inner_text()
    assert float(shown.partition("%")[0]) == pytest.approx(promised, abs=0.55)
    assert fits(page)


@pytest.mark.parametrize("beyond", ["50", "0.005"])
def test_the_table_of_shares_moves_only_for_a_pair_that_lies_beyond_it(explore, beyond):
    page, pressed = explore, explore.locator(".shares [aria-pressed=true]")
    expect(page.locator(".shares button").last).not_to_have_text("·")
    headings = page.locator(".shares th").all_inner_texts()
    enter(page, "#tolerance", "2")
    expect(pressed).to_have_attribute("data-tolerance", "2")
    assert page.locator(".shares th").all_inner_texts() == headings
    assert beyond not in headings
    enter(page, "#tolerance", beyond)
    expect(pressed).to_have_attribute("data-tolerance", beyond)


def test_a_mistake_is_named_and_changes_nothing(explore):
    page = explore
    page.expected_errors.append("status of 400")
    for field, text, cause in [("#window", "90", "a number and a unit"), ("#pattern", "none*", "No tag matches")]:
        enter(page, field, text)
        expect(page.get_by_role("alert")).to_contain_text(cause)
    assert downloaded(page, page.locator("#save")) == NOTE + SETTINGS
    expect(page.locator("#window")).to_have_value("30min")


def test_a_glob_wins_over_the_tables_that_would_shadow_it():
    text = '[tags."a*"]\ngap = "1h"\n[tags."*2"]\nwindow = "1min"\n[tags.a1]\nwindow = "2min"  # why\nunit = "K"\n'
    draft = Draft(text).edited("a*", ["a1", "a2", "a3"], {"window": "1h"})
    options = draft.settings.plan().options
    assert [options(tag).window for tag in ("a1", "a2", "a3", "b2")] == [HOUR, HOUR, HOUR, MINUTE]
    assert (options("a1").unit, "why" in draft.text) == ("K", False)
    name = 'a"]\n[agent'
    assert Draft().edited(name, [name], {"window": "1h"}).settings.plan().options(name).window == HOUR


def status_of(url, body=None, **headers):
    try:
        return build_opener(ProxyHandler({})).open(HttpRequest(url, body, headers), timeout=120).status
    except HTTPError as refusal:
        return refusal.status


def test_only_its_own_page_is_answered(server):
    own, ask, body = server.url.rstrip("/"), f"{server.url}api/choose", json.dumps({"pattern": "*"}).encode()
    assert status_of(ask, body, Origin=own) == 200
    assert status_of(ask, body, Origin="http://elsewhere.example") == status_of(ask, body) == 403
    assert status_of(ask, body, Origin="http://elsewhere.example", Host="elsewhere.example") == 403
    assert status_of(server.url, Host="elsewhere.example") == 403
    assert status_of(ask) == 404
    assert [status_of(ask, bad, Origin=own) for bad in (b"[", b'{"pattern": 1}', b"[" * 9999)] == [400] * 3
    with pytest.raises(UserError, match="this machine only"):
        ExploreServer("0.0.0.0:0")


def test_the_command_prints_its_address_names_its_replay_and_stops_cleanly(tmp_path, page):
    file, options = str(write_export(tmp_path / "my in.csv", zone="")), ["--tag", "fl*", "--timezone", "Europe/Rome"]
    (tmp_path / "old.toml").write_text(NOTE + SETTINGS)
    command = [*COMMAND, "explore", file, *options, "--config", tmp_path / "old.toml", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline().split()[-1])
            expect(page.locator("#pattern")).to_have_value("flow")
            note, _, rest = downloaded(page, page.locator("#save")).partition("\n")
            whole = ["steadywatch", "replay", file, *options, "--config", "steadywatch.toml"]
            assert (shlex.split(note.partition(": ")[2]), rest) == (whole, SETTINGS)
        finally:
            page.expected_errors.append("net::ERR_")  # it may still be asking
            process.terminate()
        assert process.wait(60) == 0
