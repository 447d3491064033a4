import math
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadywatch.agent.health import Health
from steadywatch.agent.ports import Gone
from steadywatch.agent.present import Present
from steadywatch.agent.runtime.agent import STARTING
from steadywatch.agent.views import board as board_module
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.overview import survey
from steadywatch.detectors.durations import DAY, HOUR
from steadywatch.detectors.events import Final
from tests.support.boards import PLAN, at, change, many_tags, sample


def points(events, most=10_000):
    board = Board()
    board.apply(events)
    return board.trend(board.tag("a")).points(most)


def test_a_point_has_its_readings_verdicts_and_later_its_final_label():
    first, second = points(
        [
            sample("a", 0, 7.0, "transient", kelly="steady", forest="outlier", spread="unknown"),
            sample("a", 1, 8.0, "unknown", "gap"),
            Final("a", at(0), 7.0, "steady", ""),
        ]
    )
    assert (first.time, first.low, first.high, first.gap, first.label) == (at(0), 7, 7, False, "steady")
    assert first.verdicts[:5] == ("transient", "steady", "transient", "outlier", "unknown")
    assert (second.gap, second.label) == (True, None)


@given(
    st.lists(st.floats(-1e9, 1e9) | st.just(math.nan), min_size=1, max_size=200),
    st.sampled_from([0.01, 0.1, 1]),
    st.integers(1, 50),
    st.data(),
)
def test_merging_hides_no_extreme_and_makes_no_false_steady(values, minutes, most, data):
    moving = data.draw(st.integers(0, len(values) - 1))
    shown = points(
        [sample("a", n * minutes, value, "transient" if n == moving else "steady") for n, value in enumerate(values)],
        most,
    )
    good = [value for value in values if not math.isnan(value)]
    assert len(shown) <= most
    assert min((p.low for p in shown if not math.isnan(p.low)), default=None) == min(good, default=None)
    assert max((p.high for p in shown if not math.isnan(p.high)), default=None) == max(good, default=None)
    assert next(p for p in shown if p.time >= at(moving * minutes)).verdicts[0] == "transient"


def test_a_bounded_trend_holds_four_windows_in_detail_and_a_week_with_its_spike():
    shown = points(sample("a", minute, 99.0 if minute == 5000 else 10.0) for minute in range(9 * 1440))
    assert len(shown) <= 1440
    assert [point.time for point in shown[-240:]] == [at(minute) for minute in range(9 * 1440 - 240, 9 * 1440)]
    assert shown[-1].time - shown[0].time >= 7 * DAY
    assert [(point.time - at(5000)) // HOUR for point in shown if point.high == 99] == [0]


def test_a_reading_that_fills_a_gap_goes_into_the_trend_and_is_not_the_last():
    board = Board()
    board.apply([sample("a", 0), sample("a", 9, 9.0)])
    board.backfill([sample("a", 4, 4.0), Final("a", at(4), 4.0, "steady", "")])
    shown = board.trend(board.tag("a")).points(10)
    assert [(point.high, point.label) for point in shown] == [(10, None), (4, "steady"), (9, None)]
    assert board.tag("a").sample.value == 9


def test_a_point_has_no_final_label_until_all_its_readings_have_one():
    events = [sample("a", 0), sample("a", 0.1), Final("a", at(0), 10.0, "steady", "")]
    assert [point.label for point in points(events)] == [None]
    assert [point.label for point in points([*events, Final("a", at(0.1), 10.0, "transient", "")])] == ["transient"]


def test_a_final_label_from_before_the_trend_marks_nothing():
    assert points([sample("a", 5), Final("a", at(4), 1.0, "outlier", "")])[0].label is None


def test_a_clock_that_was_set_back_takes_back_what_lay_ahead():
    assert [point.time for point in points(sample("a", minute) for minute in (1, 500, 501, 3))] == [at(1), at(3)]


def test_tags_share_one_budget_of_memory(monkeypatch):
    monkeypatch.setattr(board_module, "POINTS_IN_ALL", 5000)
    board = Board()
    tracemalloc.start()
    try:
        for minute in range(400):
            board.apply(sample(f"tag{number}", 5 * minute) for number in range(50))
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used < 90 * 5000


def test_a_retired_tag_is_forgotten_and_its_last_labels_do_not_bring_it_back():
    board = Board()
    board.apply(many_tags(2))
    board.apply([Gone("tag", "site00/FT0000"), Final("site00/FT0000", at(1), 1.0, "steady", "")])
    assert [card.name for card in board.tags()] == ["site00/FT0001"]


@pytest.mark.parametrize(
    ("staleness", "health", "stale"),
    [
        ({}, Health(), ""),
        ({"a": "overdue"}, Health(), "silent"),
        ({"a": "silent"}, Health(), "silent"),
        ({"a": "old"}, Health(), "catching_up"),
        ({}, Health(problem="the disk is full"), "stuck"),
        ({}, Health(problem=STARTING), "starting"),
        ({}, Health(source_connected=False), "disconnected"),
        ({}, Health(lag_seconds=45), "lagging"),
    ],
)
def test_the_plant_is_stale_when_its_states_may_be_old(staleness, health, stale):
    board = Board(PLAN)
    board.apply([change("a", "steady")])
    assert survey(board, Health()).stale == "no_data"
    board.apply([sample("a", 0), sample("a", 1)])
    board.present = lambda: Present(staleness)
    assert survey(board, health).stale == stale
