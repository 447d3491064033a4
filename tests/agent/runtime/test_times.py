"""Wrong clocks, buffers and queues: every reading gets the label that it would have got in order, or is counted."""

import math
import random
from itertools import pairwise

import pytest

from steadywatch.agent.decoded import Decoded
from steadywatch.agent.runtime.order.clock import TagClock
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.events import Final, Period
from tests.support.decoding import NOW

YEAR_2099 = 4_070_908_800 * SECOND
PAST = NOW - 2000 * DAY
STEP = 10 * SECOND
SETTINGS = '[defaults]\nwindow = "5min"\ntolerance = 0.5'


@pytest.fixture
def bench(bench_with):
    return bench_with(SETTINGS)


def series(start, count, step=STEP, seed=0):
    """Steady, with a trip in the middle."""
    noise = random.Random(f"{seed} {start}")
    level = lambda at: 5 if count // 2 <= at < count // 2 + count // 10 else 20  # noqa: E731
    return [(start + at * step, level(at) + noise.gauss(0, 0.05)) for at in range(count)]


def burst(bench, readings, **told):
    for reading in readings:
        bench.send(*reading, **told)


def live(bench, readings, step=STEP):
    for reading in readings:
        bench.wait(step)
        bench.send(*reading)


def in_order(bench, *eras):
    """The live labels of a detector that gets each series of readings whole."""
    detectors = [Detector(bench.settings.plan().options("a")) for _ in eras]
    return [each.update(*reading)[0][1:4] for each, era in zip(detectors, eras, strict=True) for reading in era]


def labels(bench):
    return [sample[1:4] for sample in bench.said()]


@pytest.mark.parametrize("way", [burst, live])
@pytest.mark.parametrize("off", [HOUR, HOUR + 3 * SECOND, 10 * MINUTE, DAY, 400 * DAY, -DAY, YEAR_2099 - NOW, -NOW])
def test_one_stray_time_costs_only_itself(bench, way, off):
    readings = series(NOW - 500 * STEP if way is burst else NOW + STEP, 500)
    way(bench, readings[:50])
    bench.send(readings[50][0] + off, 99.0)
    way(bench, readings[50:])
    bench.wait(MINUTE)
    assert labels(bench) == in_order(bench, readings)
    assert sum(bench.rejected.values()) == 1


@pytest.mark.parametrize(
    "stray", [5 * SECOND, NOW + DAY, NOW - DAY, NOW - HOUR + 5 * MINUTE + SECOND, NOW - 10 * MINUTE]
)
def test_a_stray_first_time_costs_no_other_reading(bench, stray):
    readings = series(NOW - HOUR, 360)
    burst(bench, [(stray, 99.0), *readings], queued=True)
    bench.wait(MINUTE)
    assert set(bench.times()) >= {when for when, _ in readings}


@pytest.mark.parametrize("newest", [1, 5])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_buffer_that_follows_the_newest_readings_is_judged_in_its_place(bench, newest, order):
    readings = series(NOW - 500 * STEP, 501)
    burst(bench, readings[:100] + readings[-newest:] + readings[100:-newest][::order])
    bench.wait(5 * SECOND)
    assert (labels(bench), bench.rejected) == (in_order(bench, readings), {})


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_a_buffer_that_comes_long_after_gets_labels_and_changes_no_state(bench, order):
    readings = series(NOW - 500 * STEP, 560)
    burst(bench, readings[:100])
    live(bench, readings[500:])
    state, buffer = bench.state(), readings[100:500][::order]
    for part in (buffer[:150], buffer[150:]):
        burst(bench, part)
        bench.commit()
        bench.start()
        bench.wait(11 * SECOND)
    assert sorted(bench.times()) == [when for when, _ in readings]
    finals = {final.time: final.label for final in bench.said(Final)}
    assert [finals[readings[at][0]] for at in (120, 300, 480)] == ["steady"] * 3
    assert {sample.time: sample.live for sample in bench.said()}[readings[290][0]] != "steady"
    assert any(period.start > readings[99][0] and period.end < readings[280][0] for period in bench.said(Period))
    assert (bench.state()[:3], bench.rejected) == (state[:3], {})
    burst(bench, buffer)
    bench.wait(11 * SECOND)
    assert (len(bench.times()), bench.rejected) == (len(readings), {"late": len(buffer)})


@pytest.mark.parametrize("back", [10 * MINUTE, HOUR, HOUR + SECOND, 300 * DAY, NOW - 2 * HOUR])
@pytest.mark.parametrize("way", ["live", "queued"])
def test_a_clock_that_steps_back_loses_nothing(bench, back, way):
    start = NOW - 100 * STEP
    before, after = series(start, 100), series(NOW - back, 400, seed=1)
    burst(bench, before)
    bench.commit()
    bench.start()
    if way == "live":
        live(bench, after)
    else:
        burst(bench, after, queued=True)
        bench.wait(5 * SECOND)
        assert not bench.rejected
    assert labels(bench) == in_order(bench, before, after)
    assert len(bench.said(Final)) >= len(before)


@pytest.mark.parametrize(("back", "lost"), [(4 * MINUTE, 0), (30 * SECOND, 30)])
def test_a_step_back_is_waited_out_only_if_that_is_quicker_than_a_warm_up(bench_with, back, lost):
    bench = bench_with('[defaults]\nwindow = "1min"\ntolerance = 0.5')
    before, after = series(NOW, 300, SECOND), series(NOW + 300 * SECOND - back, 400, SECOND, 1)
    live(bench, before + after, SECOND)
    assert labels(bench) == (in_order(bench, before + after[lost:]) if lost else in_order(bench, before, after))
    assert sum(bench.rejected.values()) == lost


@pytest.mark.parametrize("told", [{}, {"queued": True}, {"queued": True, "resent": "duplicate"}])
def test_readings_that_are_sent_again_restart_nothing(bench, told):
    readings = series(NOW - 400 * STEP, 400)
    burst(bench, readings[:300])
    bench.commit()
    bench.start()
    burst(bench, readings, **told)
    bench.wait(MINUTE)
    assert (labels(bench), sum(bench.rejected.values())) == (in_order(bench, readings), 300)


def test_a_slow_backfill_of_what_is_known_restarts_nothing(bench):
    readings = series(PAST, 200, MINUTE)
    live(bench, readings + readings, SECOND)
    assert (labels(bench), sum(bench.rejected.values())) == (in_order(bench, readings), 200)


@pytest.mark.parametrize("start", [0, PAST, NOW - 5 * MINUTE, NOW + 2 * HOUR])
def test_a_fast_stream_with_gaps_loses_nothing_wherever_it_starts(bench, start):
    readings = series(start, 20) + series(start + DAY, 20) + series(start + 500 * DAY, 20)
    burst(bench, readings)
    bench.wait(11 * SECOND)
    assert (labels(bench), bench.rejected) == (in_order(bench, readings), {})


@pytest.mark.parametrize(("ahead", "skew"), [(2 * HOUR, 0), (0, -NOW)], ids=["sender ahead", "own clock unset"])
def test_times_that_are_all_ahead_wait_only_once(bench, ahead, skew):
    bench.skew, readings = skew, series(NOW + ahead, 50)
    live(bench, readings)
    assert (labels(bench), bench.rejected) == (in_order(bench, readings), {})


def test_a_clock_that_was_ahead_and_is_put_right_is_followed(bench):
    eras = series(NOW, 50) + series(NOW + 50 * STEP + DAY, 50), series(NOW + 100 * STEP, 50)
    live(bench, eras[0] + eras[1])
    assert labels(bench) == in_order(bench, *eras)


def test_a_last_reading_from_the_future_is_taken_when_its_time_has_come(bench):
    burst(bench, [(NOW, 1.0), (NOW + HOUR, 1.0)])
    bench.wait(30 * MINUTE)
    assert bench.times() == [NOW]
    bench.wait(30 * MINUTE)
    assert (bench.times(), bench.rejected) == ([NOW, NOW + HOUR], {})


@pytest.mark.parametrize("stray", [5 * SECOND, NOW + 400 * DAY])
def test_a_lone_stray_time_is_never_taken_and_is_counted_in_the_end(bench, stray):
    bench.send(stray)
    bench.wait(8 * DAY)
    assert (bench.times(), bench.rejected, bench.pipeline.order.waiting) == ([], {"implausible_time": 1}, {})


@pytest.mark.parametrize("start", [NOW - 2 * HOUR, PAST, NOW + DAY], ids=["today", "past", "future"])
def test_a_stray_that_still_waits_holds_up_nothing_after_a_gap(bench, start):
    readings = series(start, 40, SECOND) + series(start + HOUR, 40, SECOND)
    live(bench, [*readings[:20], (start + 300 * DAY, 99.0), *readings[20:]], SECOND)
    assert (labels(bench), bench.rejected) == (in_order(bench, readings), {"implausible_time": 1})
    live(bench, [(start + MINUTE, 20.0), *series(start + HOUR + 40 * SECOND, 12, SECOND)], SECOND)
    assert start + MINUTE in bench.times()


def test_a_few_readings_that_were_overtaken_get_labels_once(bench):
    readings = series(NOW - 100 * STEP, 100)
    burst(bench, readings[:50] + readings[52:55] + readings[50:52] + readings[55:])
    bench.wait(11 * SECOND)
    burst(bench, readings[50:52])
    bench.wait(11 * SECOND)
    assert (sorted(bench.times()), bench.rejected) == ([when for when, _ in readings], {"late": 2})


@pytest.mark.parametrize("skipped", [1, 2, 3])
@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("step", [SECOND // 4, STEP])
def test_short_buffers_that_follow_the_newest_reading_are_judged_in_their_place(bench, skipped, order, step):
    readings, sent = series(NOW + step, 100, step), 0
    for at in (40, 46, 51, 70):  # some follow each other closely
        live(bench, readings[sent:at], step)
        bench.wait((skipped + 1) * step)
        burst(bench, [readings[at + skipped], *readings[at : at + skipped][::order]])
        sent = at + skipped + 1
    live(bench, readings[sent:], step)
    assert (labels(bench), bench.rejected) == (in_order(bench, readings), {})


def test_a_reading_after_a_lost_one_waits_one_beat_at_most(bench):
    readings = series(NOW + SECOND, 50, SECOND)
    live(bench, readings[:-2], SECOND)
    live(bench, readings[-1:], 2 * SECOND)
    bench.wait(SECOND)
    assert bench.times()[-1] == readings[-1][0]


def test_lost_readings_leave_an_earlier_outage_open_for_its_buffer(bench):
    readings = series(NOW - 400 * STEP, 400)
    burst(bench, readings[:50] + [reading for at, reading in enumerate(readings[100:]) if at % 10 != 5])
    bench.wait(MINUTE)
    burst(bench, readings[50:100])
    bench.wait(MINUTE)
    assert (len(bench.times()), bench.rejected) == (370, {})


def test_a_wait_that_began_while_the_wall_clock_was_ahead_still_ends(bench):
    before, after = series(NOW + 200 * DAY, 20, SECOND), series(NOW + 21 * SECOND, 15, SECOND)
    live(bench, before, SECOND)
    for at, reading in enumerate(after):
        bench.now, bench.skew = bench.now + SECOND, DAY * (at == 0)
        bench.send(*reading)
    assert labels(bench) == in_order(bench, before, after)


def test_waiting_readings_are_bounded(bench, monkeypatch):
    monkeypatch.setattr("steadywatch.agent.runtime.order.orderer.MOST_WAITING", 100)
    burst(bench, series(NOW - 10 * STEP, 10) + series(PAST, 1000))
    assert bench.rejected["late"] >= 900


@pytest.mark.parametrize("queued", [600, 300, 1500], ids=["all", "the broker dropped some", "more than fit"])
def test_readings_without_a_time_that_waited_get_the_times_that_they_missed(bench_with, queued):
    bench = bench_with()
    live(bench, [(None, value) for _, value in series(0, 200)], SECOND)
    bench.commit()
    bench.now += 600 * SECOND
    bench.start()
    burst(bench, [(None, value) for _, value in series(1, queued)], queued=True)
    live(bench, [(None, value) for _, value in series(2, 200)], SECOND)
    assert (len(set(bench.times())), bench.rejected) == (400 + queued, {})
    judged = [sample.time for sample in bench.said() if sample.live != "unknown"]
    assert len(judged) > 400
    assert min(later - earlier for earlier, later in pairwise(judged)) > 0.7 * SECOND
    assert all(period.end - period.start > 20 * SECOND for period in bench.said(Period))


def test_readings_without_a_time_keep_their_arrival_after_a_real_pause(bench):
    arrivals = []
    for pause in [*[SECOND] * 20, HOUR, *[SECOND] * 20]:
        bench.wait(pause)
        bench.send(None)
        arrivals.append(bench.now)
    assert bench.times() == arrivals


@pytest.mark.parametrize("step", [3 * MINUTE, HOUR])
def test_the_wall_clock_stepping_back_loses_no_reading_without_a_time(bench, step):
    live(bench, [(None, 1.0)] * 5, MINUTE)
    bench.skew = -step
    live(bench, [(None, 1.0)] * 40, MINUTE)
    times = bench.times()
    assert (len(times), times[-1]) == (45, bench.now - step)
    assert sum(not 54 * SECOND <= later - earlier <= MINUTE for earlier, later in pairwise(times)) <= 1


def test_bare_words_among_readings_with_their_own_time_blind_nothing(bench):
    readings = series(PAST, 20)
    bench.send(None, 1.0)
    live(bench, readings[:5], 4 * SECOND)
    for reading in readings[5:]:
        burst(bench, [(None, math.nan), (None, 1.0), reading])
    assert bench.times() == [NOW, *(when for when, _ in readings)]


def test_a_sender_that_stops_telling_the_time_is_followed(bench):
    bench.send(PAST)
    live(bench, [(None, 1.0)] * 5, MINUTE)
    assert bench.times() == [PAST, *range(NOW + MINUTE, NOW + 6 * MINUTE, MINUTE)]


def test_the_history_after_a_birth_is_judged_before_it(bench_with):
    bench = bench_with(SETTINGS + '\nlongest_silence = "1d"')
    readings = series(NOW - 100 * STEP, 100)
    burst(bench, readings[:20])
    bench.take(Decoded(deaths=["a"]))
    burst(bench, readings[-1:] + readings[20:-1])
    bench.wait(5 * SECOND)
    assert labels(bench) == in_order(bench, readings)


@pytest.mark.parametrize("saved", [b"", b"[]", b"1[", b"1[1]", b"1[true, null, 0, null]", b'[{"gaps": 1}]'])
def test_a_damaged_clock_is_refused(saved):
    with pytest.raises(ValueError, match=r"."):
        TagClock.restore(saved)


def faulty(chance):
    """Each era of a sender's clock, and its messages as (when sent, time, value), with strays and buffers.

    No wrong time falls in a gap, where nothing tells it from a reading that fills the gap.
    """
    eras, messages, offset, sent = [[]], [], 0, NOW
    for _ in range(6):
        fault = chance.choice(["none", "stray", "strays", "buffer", "again", "outage", "back", "forward"])
        if fault == "back" and eras[-1]:
            offset -= chance.choice([7 * MINUTE, 19 * MINUTE, 400 * DAY]) + SECOND
            eras.append([])
        elif fault == "forward" and offset < 0:
            offset = 0
        elif fault == "outage":
            sent += chance.randrange(5, 500) * STEP
        readings = series(sent + offset, 120, seed=chance.random())
        stretch = [(when - offset, when, value) for when, value in readings]
        eras[-1] += readings
        sent += 120 * STEP
        at = chance.randrange(40, 60)
        if fault in ("stray", "strays"):
            off = chance.choice([5 * MINUTE, 3000 * DAY, -3000 * DAY]) + 3 * SECOND
            count = 1 if fault == "stray" else 2
            stretch[at:at] = [(stretch[at][0], stretch[at][1] + off + each * STEP, -1.0) for each in range(count)]
        elif fault == "buffer":
            end = at + chance.randrange(6, 50)
            buffer = [(stretch[end][0], *message[1:]) for message in stretch[at:end]]
            stretch[at : end + 1] = [stretch[end], *buffer[:: chance.choice([1, -1])]]
        elif fault == "again":
            stretch[at:at] = [(stretch[at - 1][0], *message[1:]) for message in stretch[chance.randrange(at) : at]]
        messages += stretch
    return eras, messages


@pytest.mark.parametrize("seed", range(25))
def test_clock_faults_delays_and_kills_in_any_mix_change_no_label(bench, seed):
    chance = random.Random(seed)
    eras, messages = faulty(chance)
    position = acknowledged = delivered = 0
    back_at = NOW  # from when the agent runs again
    while position < len(messages):
        sent, *reading = messages[position]
        if sent > bench.now:
            bench.wait(sent - bench.now)
        bench.send(*reading, queued=sent < back_at, resent="duplicate" if position < delivered else None)
        if bench.events and bench.pipeline.states() and bench.pipeline.states()[0].state == "steady":
            assert bench.now - bench.pipeline.latest("a") < 7 * MINUTE, "a stale steady"
        position += 1
        delivered = max(delivered, position)
        if chance.random() < 0.1:
            bench.commit()
            acknowledged = position if chance.random() < 0.9 else acknowledged
        if chance.random() < 0.01:
            back_at = bench.now = bench.now + chance.choice([5 * SECOND, 10 * MINUTE, 3 * HOUR])
            position = acknowledged
            bench.start()
    bench.wait(MINUTE)
    assert list(dict.fromkeys(labels(bench))) == in_order(bench, *eras)
