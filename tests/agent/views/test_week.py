from playwright.sync_api import expect

from tests.agent.test_digest import MINUTES, SETTINGS, play
from tests.support.bench import Bench
from tests.support.boards import small_plant
from tests.support.browser import PHONE, fits


def test_the_page_tells_the_weeks_trips_and_sensors(site, page, tmp_path, monkeypatch):
    with monkeypatch.context() as clocks:
        bench = Bench(tmp_path, clocks, SETTINGS)
        play(bench, 0, MINUTES)
        bench.commit()
        bench.close()
    site.board.apply(small_plant())
    site.board.logbook = bench.board.logbook
    page.set_viewport_size(PHONE)
    page.goto(site.server.url)
    unit, sensors = (page.locator("#week .card").nth(place) for place in (0, 1))
    expect(unit).to_contain_text("Available88.")
    expect(unit.locator("strong")).to_have_text(["Upset", "Shutdown"])
    expect(unit.locator("rect.trip")).to_have_count(2)
    expect(sensors).to_contain_text("level silent, 2 h 1 min")
    assert fits(page)
