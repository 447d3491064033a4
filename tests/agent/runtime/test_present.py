"""No output shows the past as the present."""

import pytest

from steadywatch.agent.decoded import Decoded
from steadywatch.agent.runtime import freshness
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.events import Final, Period, StateChange, UnitChange, UnitPeriod
from tests.support.decoding import NOW

PLANT = '[defaults]\nwindow = "10min"\ntolerance = 0.5\n[units.u]\ntags = ["a", "b"]\n'
YEAR = 365 * DAY


@pytest.fixture
def bench(bench_with):
    return bench_with(PLANT)


def backlog(bench, end, count=60, tags="ab", value=lambda _minute: 20.0, **told):
    for minute in range(1 - count, 1):
        bench.take(Decoded([(tag, end + minute * MINUTE, value(minute)) for tag in tags], **told))


def live(bench, minutes, off=None, value=20.0):
    for _ in range(minutes):
        bench.wait(MINUTE)
        bench.take(Decoded([(tag, bench.now + (off or {}).get(tag, 0), value) for tag in "ab"]))


def shown(bench):
    return [event.state for event in bench.events if isinstance(event, StateChange | UnitChange)]


def test_tags_take_turns_to_be_looked_at_and_none_is_passed_over(bench, monkeypatch):
    monkeypatch.setattr(freshness, "TAGS_A_LOOK", 2)
    backlog(bench, NOW, tags="abcdefg")
    assert {bench.state(tag).state for tag in "abcdefg"} == {"steady"}
    bench.now += HOUR
    bench.events.clear()
    for stale in ("ab", "abcd", "abcdef", "abcdefg"):
        bench.pipeline.pass_time({"test": freshness.Hearing(True, HOUR)})
        assert "".join(it.tag for it in bench.events if type(it) is StateChange and it.reason == "stale") == stale


def test_yesterdays_buffer_is_labelled_and_never_steady_now(bench):
    backlog(bench, NOW - DAY)
    assert bench.said()[-1].live == "steady"
    assert set(shown(bench)) == {"unknown"}
    assert (bench.state().reason, bench.state("u").blocking, bench.pipeline.freshness.behind()) == (
        "stale",
        ("a", "b"),
        2,
    )
    assert bench.gauge("unit_held_seconds") is None
    bench.commit()
    bench.start()
    assert (bench.state().reason, bench.state("u").state, set(shown(bench))) == ("stale", "unknown", {"unknown"})


def test_a_backlog_that_reaches_the_present_shows_only_how_it_ends(bench):
    backlog(bench, NOW, 300, value=lambda minute: 20.0 + max(minute + 30, 0))
    assert "steady" not in shown(bench)
    assert (bench.state().state, bench.state("u").state, bench.pipeline.freshness.behind()) == (
        "transient",
        "transient",
        0,
    )
    assert bench.gauge("unit_held_seconds") > 4 * 3600


def test_a_sink_that_keeps_history_gets_the_states_of_a_backlog(bench):
    class Sink(list):
        add, keeps_history = list.extend, True

        def nudge(self):
            pass

    bench.pipeline.publisher.drains.append(history := Sink())
    backlog(bench, NOW - DAY)
    bench.wait(2 * MINUTE)
    states = [(event.state, event.reason) for event in history if type(event) is StateChange and event.tag == "a"]
    assert states == [("unknown", "warming_up"), ("steady", ""), ("unknown", "stale")]
    bench.send(NOW - DAY + MINUTE)
    stale, steady = [event for event in history if type(event) is StateChange and event.tag == "a"][-2:]
    assert (steady.state, steady.since) == ("steady", stale.since), "it takes the place of a stale that wasn't"


@pytest.mark.parametrize("how", ["the source", "the settings"])
def test_the_past_that_is_played_back_on_purpose_is_current_while_it_comes(bench_with, how):
    bench = bench_with(PLANT + "[agent]\nplayback = true" * (how == "the settings"))
    backlog(bench, NOW - YEAR, playback=how == "the source")
    bench.commit()
    bench.start()
    bench.wait(5 * SECOND)
    assert bench.state().state == bench.state("u").state == "steady"
    bench.wait(HOUR)
    assert bench.state().reason == "stale"


def test_after_a_stop_nothing_is_steady_until_the_queue_is_read_and_then_it_is_as_old_as_it_was(bench):
    live(bench, 30)
    before = bench.state(), bench.state("u")
    bench.commit()
    bench.now += 3 * HOUR
    bench.events.clear()
    bench.start()
    assert set(shown(bench)) == {"unknown"} == {state.state for state in bench.pipeline.states()}
    backlog(bench, bench.now, 180, queued=True)
    assert (bench.state(), bench.state("u")) == before


def test_an_agent_whose_own_clock_is_behind_takes_nothing_that_has_waited_for_recent(bench):
    live(bench, 30)
    bench.commit()
    stopped, bench.now, bench.skew = bench.now, bench.now + DAY, -YEAR
    bench.events.clear()
    bench.start()
    backlog(bench, stopped + HOUR, queued=True)
    bench.wait(MINUTE)
    backlog(bench, stopped + 3 * HOUR, 30)
    bench.wait(MINUTE)
    assert (bench.said()[-1].live, set(shown(bench))) == ("steady", {"unknown"})
    live(bench, 30)
    assert bench.state().state == bench.state("u").state == "steady"


def test_one_old_tag_blocks_its_unit_but_hides_no_move_of_another(bench):
    live(bench, 30, {"b": -HOUR})
    assert (bench.state().state, bench.state("u").state, bench.state("u").blocking) == ("steady", "unknown", ("b",))
    for minute in range(5):
        bench.wait(MINUTE)
        bench.take(Decoded([("a", bench.now, 30.0 + minute), ("b", bench.now - HOUR, 20.0)]))
    assert (bench.state("u").state, bench.state("u").blocking) == ("transient", ("a", "b"))


@pytest.mark.parametrize("tags", ["a", "ab"])
@pytest.mark.parametrize("jump", [9 * YEAR, DAY, -HOUR, HOUR - NOW])
def test_a_clock_that_jumps_and_is_put_right_adds_no_time_to_its_unit(bench, tags, jump):
    for off in (0, jump, 0):
        live(bench, 30, dict.fromkeys(tags, off))
        assert (bench.gauge("unit_held_seconds") or 0) <= 90 * 60
        assert not bench.gauge("unit_upset_seconds")
    assert bench.state("u").state == "steady"
    live(bench, 30, value=30.0)
    assert bench.now - 35 * MINUTE < bench.said(UnitPeriod, "u")[-1].end < bench.now


def one_offs(bench, count, first=0):
    bench.take(Decoded([(f"job/{number}", bench.now, 1.0) for number in range(first, first + count)]))


def test_names_that_come_once_get_labels_and_few_detectors(bench_with, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.runtime.admit.MOST_NEWCOMERS", 10)
    bench = bench_with(PLANT + "[limits]\ntags = 50")
    one_offs(bench, 200)
    assert (bench.pipeline.readings, len(bench.pipeline.journal.heard), len(bench.pipeline.admission.names)) == (
        200,
        10,
        60,
    )
    assert (len(bench.said(tag="job/199")), len(bench.said(Final, "job/20")), len(bench.board.tags())) == (1, 1, 10)
    live(bench, 1)
    bench.commit()
    bench.start()
    live(bench, 29)
    assert (len(set(bench.times())), len(bench.times()), bench.state("u").state, bench.rejected) == (
        30,
        30,
        "steady",
        {},
    )
    assert bench.said(Final)[0].time == bench.times()[0]


def test_names_that_came_once_give_way_when_there_is_no_room(bench_with):
    bench = bench_with(PLANT + "[limits]\ntags = 3")
    one_offs(bench, 5)
    bench.commit()
    bench.start()
    live(bench, 30)
    assert (bench.state("u").state, bench.rejected) == ("steady", {"too_many_tags": 4})
    backlog(bench, bench.now, 5, "cd")
    assert set(bench.pipeline.journal.heard) == set("abc")


def test_a_pipeline_that_has_stalled_leaves_no_gauge_steady(bench):
    live(bench, 30)
    bench.wait(SECOND)
    assert bench.gauge("tag_state", state="steady") == bench.gauge("unit_state", state="steady") == 1
    bench.now += HOUR
    assert bench.gauge("tag_state", state="unknown") == bench.gauge("unit_state", state="unknown") == 1
    assert bench.gauge("tag_fault") is None


def test_a_lower_limit_on_tags_rejects_a_name_that_waited_and_stops_nothing(bench_with, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.runtime.admit.MOST_NEWCOMERS", 0)
    bench = bench_with(PLANT + "[limits]\ntags = 10")
    live(bench, 2)
    one_offs(bench, 10)
    bench.reload(PLANT + "[limits]\ntags = 2")
    bench.wait(SECOND)
    one_offs(bench, 1)
    assert bench.rejected == {"too_many_tags": 1}


def test_readings_that_wait_get_their_labels_before_their_tag_is_retired(bench):
    live(bench, 5)
    bench.now += HOUR
    bench.send(bench.now)
    bench.pipeline.retire(["a"])
    bench.commit()
    assert len(bench.said(Final)) == 6


def test_a_value_that_holds_is_steady_with_no_rows_also_across_a_kill(bench_with):
    bench = bench_with()
    bench.send(bench.now, 40.0)
    for second in range(200):
        bench.wait(SECOND)
        bench.send(bench.now, 40.0, held=True)
        if second == 100:
            bench.commit()
            bench.start()
    assert (bench.state().state, bench.pipeline.staleness("a"), len(bench.times())) == ("steady", "", 1)
    bench.pipeline.retire(["a"])
    bench.commit()
    (period,) = bench.said(Period)
    assert (len(bench.said(Final)), period.samples, period.mean, period.end) == (1, 1, 40, bench.now)
