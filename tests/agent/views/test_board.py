import math
import tracemalloc
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadywatch.agent.health import Health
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
    board.detector = lambda _tag: SimpleNamespace(latest=at(9))
    board.apply([sample("a", 0), sample("a", 9, 9.0), sample("a", 4, 4.0), Final("a", at(4), 4.0, "steady", "")])
    shown = board.trend(board.tag("a")).points(10)
    assert [(point.high, point.label) for point in shown] == [(10, None), (4, "steady"), (9, None)]
    assert board.tag("a").sample.value == 9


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
    board.forget("site00/FT0000")
    board.apply([Final("site00/FT0000", at(1), 1.0, "steady", "")])
    assert [card.name for card in board.tags()] == ["site00/FT0001"]


@pytest.mark.parametrize(
    ("tag", "silence", "health", "stale"),
    [
        ("a", 170, Health(), ""),
        ("a", 190, Health(), "silent"),
        ("setpoint", 3000, Health(), ""),
        ("a", 0, Health(problem="the disk is full"), "stuck"),
        ("a", 0, Health(problem=STARTING), "starting"),
        ("a", 0, Health(source_connected=False), "disconnected"),
        ("a", 0, Health(lag_seconds=45), "lagging"),
    ],
)
def test_the_plant_is_stale_when_its_states_may_be_old(tag, silence, health, stale):
    board = Board(PLAN, iter([0, silence]).__next__)
    board.apply([sample(tag, 0), sample(tag, 1)])
    assert survey(board, health).stale == stale


def test_the_plant_is_stale_before_any_reading_and_when_every_tag_is_silent():
    board = Board(PLAN)
    board.apply([change("setpoint", "steady")])
    assert survey(board, Health()).stale == "no_data"
    board.apply([sample("setpoint", 0), change("setpoint", "unknown", 60, "stale")])
    assert survey(board, Health()).stale == "silent"


def test_a_gateway_that_sends_in_batches_is_not_taken_for_silent():
    board = Board(PLAN, clock=iter([0, 60, 120, 4000, 4059, 4200]).__next__)
    for minute in range(4):
        board.apply([sample("a", minute + second / 60) for second in range(60)])
    assert [survey(board, Health()).stale for _ in range(2)] == ["", "silent"]


def test_history_is_stored_some_minutes_after_a_change_at_a_bounded_rate(site):
    site.board.apply(many_tags(100, minutes=300))
    assert site.board.save() == {}
    site.wait(board_module.SAVE_SECONDS)
    first = site.board.save()
    assert 0 < sum(map(len, first.values())) < 3 * board_module.SAVED_BYTES_A_SECOND
    site.board.forget("site00/FT0000")
    rest = site.board.save(leaving=True)
    assert (len(first | rest), rest["board/site00/FT0000"]) == (100, None)


def test_after_a_crash_the_time_that_was_not_stored_is_a_gap():
    before, after = Board(), Board()
    before.apply([sample("a", 0), sample("a", 1)])
    after.detector = lambda _tag: SimpleNamespace(latest=at(8))
    after.restore("a", before.save(leaving=True)["board/a"])
    after.apply([sample("a", 9), sample("a", 10)])
    assert [point.gap for point in after.trend(after.tag("a")).points(9)] == [False, False, True, False]
    with pytest.raises(ValueError, match="no tag's history"):
        after.restore("a", b"{}\n")
