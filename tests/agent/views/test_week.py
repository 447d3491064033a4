from playwright.sync_api import expect

from steadywatch.agent.decoded import Decoded
from steadywatch.agent.digest import digest
from steadywatch.detectors.durations import DAY
from tests.agent.test_digest import MINUTES, SETTINGS, play
from tests.detectors.test_trips import START, by_minute
from tests.support.alerts import scans
from tests.support.bench import Bench
from tests.support.boards import small_plant
from tests.support.browser import PHONE, fits
from tests.support.decoding import NOW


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


def test_a_trip_in_a_start_up_is_marked_where_its_stop_began(site, page, tmp_path, monkeypatch):
    with monkeypatch.context() as clocks:
        bench = Bench(tmp_path, clocks, SETTINGS)
        for scan in scans(by_minute(power=[*START, (300, 0)], flow=[(420, 10)])):
            bench.now = NOW + scan[0][1]
            bench.take(Decoded([(tag, bench.now, value) for tag, _, value in scan]))
        bench.commit()
        bench.close()
    assert "1 trip, 1 of them to off" in digest(tmp_path, DAY)
    site.board.apply(small_plant())
    site.board.logbook = bench.board.logbook
    page.goto(site.server.url)
    expect(page.locator("#week strong")).to_have_text(["Off, tripped"])
    expect(page.locator("#week .card rect.trip")).to_have_attribute("width", "0.5%")
