"""A totaliser that wraps, drops out, steps back or is reset gives the rate of a clean one."""

import numpy as np
import pytest

from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.suggest.kinds import is_counter
from tests.detectors.streams import judge, minutes, noisy, options
from tests.detectors.test_invariants import in_blocks
from tests.detectors.test_suggest import settings_of

ROWS = np.arange(2400)
GAINS = np.repeat([100.0, 50], 1200) * noisy(2400, 0.01, 1)
COUNT = np.cumsum(GAINS).round()
TOLD = {"window": 60, "tolerance": "2%", "totaliser": True}
UNTOLD = {"window": None, "totaliser": True}


def signed(count, bits):
    return (count + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def zeroed(count, length, starts=(500, 1800)):
    return np.where(sum((start <= ROWS) & (start + length > ROWS) for start in starts), 0, count)


def faults(count):
    """The same gains, whether they are positive or negative."""
    way, high = np.sign(count[-1]), 1e6 + count
    return {
        "none": high,
        "16 bits": count % 2**16,
        "16 bits, signed": signed(count, 16),
        "16 bits, in tenths": signed(10 * count, 16) / 10,
        "32 bits": (count - way * 50_000) % 2**32,
        "32 bits, signed": signed(count + 2**31 - way * 50_000, 32),
        "five digits": count % 100_000,
        "reset or refilled": count - count[ROWS // 350 * 350] + (way < 0) * 54_321,
        "reset between readings": np.where(ROWS < 700, high, count - count[700] + way * 37),
        "reset from below zero": np.where(ROWS < 700, count - 1e6, count - count[700]),
        "one zero": zeroed(high, 1),
        "five zeros": zeroed(high, 5),
        "forty zeros": zeroed(high, 40),
        "zeros below zero": zeroed(count - 1e6, 8),
        "zeros over a wrap": zeroed(count % 2**16, 10, [650]),
        "steps back": high - way * 130 * (ROWS // 170),
        "steps far back": high - way * 2000 * (ROWS // 170),
        "dips": high - way * 130 * (ROWS % 70 == 69),
        "long dips": high - way * 450 * (ROWS % 170 > 163),
    }


CASES = pytest.mark.parametrize("fault", faults(COUNT))
WAYS = pytest.mark.parametrize("way", [1, -1], ids=["up", "down"])


@CASES
@WAYS
@pytest.mark.parametrize("settings", [TOLD, UNTOLD], ids=["told", "untold"])
@pytest.mark.parametrize("holes", [[], [*range(653, 658), *range(490, 502), *range(1700, 1803)]], ids=["whole", "gaps"])
def test_the_periods_are_those_of_a_clean_counter(fault, way, settings, holes):
    kept = np.delete(ROWS, holes)
    clean, faulty = (judge(faults(way * COUNT)[it][kept], kept * MINUTE, **settings) for it in ("none", fault))
    assert {round(period.mean / 100) for period in faulty.periods} == {60 * way, 30 * way}
    assert len(faulty.periods) == len(clean.periods)
    for ours, theirs in zip(faulty.periods, clean.periods, strict=True):
        assert ours.mean == pytest.approx(theirs.mean, rel=0.001)
        assert ours.tolerance < 1.5 * theirs.tolerance
        assert ours.end - ours.start > theirs.end - theirs.start - HOUR
    assert np.nanmax(np.abs(faulty.samples["judged"] / clean.samples["judged"] - 1)) < 0.01


@CASES
@WAYS
def test_blocks_and_restores_change_nothing(fault, way):
    data = minutes(2400) + 3 * HOUR * (ROWS > 1802), faults(way * COUNT)[fault], options(**TOLD)
    cuts = [1, 170, 171, 500, 501, 503, 520, 655, 656, 700, 701, 1803]
    assert repr(in_blocks(*data, cuts, restoring=True)) == repr(in_blocks(*data))


@CASES
@WAYS
def test_suggest_knows_it_for_a_counter(fault, way):
    assert all(is_counter("x", unit, faults(way * COUNT)[fault]) for unit in ("", "kWh"))


@pytest.mark.parametrize("fault", ["16 bits, signed", "forty zeros", "steps back"])
@WAYS
def test_suggest_finds_no_cycle_in_the_faults(fault, way):
    settings = settings_of(faults(way * COUNT)[fault], minutes(2400))
    assert settings.keys() - {"window", "tolerance"} == {"totaliser"}


@WAYS
@pytest.mark.parametrize("sigma", [0.4, 0.6, 2])
def test_a_measured_ramp_is_no_counter_but_has_its_true_rate_if_declared_one(way, sigma):
    weight = noisy(2400, sigma, 5000) + way * ROWS
    assert not is_counter("x", "kg", weight)
    (period,) = judge(weight, totaliser=True, window=480, tolerance="15%").periods
    assert period.mean == pytest.approx(60 * way, rel=0.005)


@pytest.mark.parametrize("back", [-0.1, -1, -50])
def test_a_net_meter_may_turn_round(back):
    result = judge(1e7 + np.cumsum(noisy(2400, 1) * np.repeat([1, back, 1], 800)), **TOLD)
    assert [period.mean for period in result.periods] == pytest.approx([6000, 6000 * back, 6000], rel=0.005)
    assert "steady" not in result.live[806:860]


@WAYS
def test_a_slow_counter_may_rest_on_the_ends_of_its_register(way):
    count = way * (ROWS // 8 - 150)
    for values in (signed(count + 2**15, 16), count % 2**16):
        result = judge(values, totaliser=True, window=480, tolerance=0.1)
        assert [period.mean for period in result.periods] == pytest.approx([7.5 * way], rel=0.01)
        assert "bad_value" not in result.reason


def test_a_wrap_in_a_pulse_loses_no_count():
    count = np.cumsum(noisy(6000, 0.2, 20) * (np.arange(6000) % 60 < 3)).round(1) + 65_536 - 3010
    clean, wrapped = (judge(it, **TOLD | {"window": 360}, cycle=HOUR) for it in (count, count % 2**16))
    assert wrapped.samples["judged"] == pytest.approx(clean.samples["judged"], nan_ok=True)


@pytest.mark.parametrize("settings", [TOLD, UNTOLD], ids=["told", "untold"])
def test_a_long_drop_out_is_a_gap(settings):
    result = judge(zeroed(1e6 + 100 * ROWS + noisy(2400), 200, [1000]), **settings)
    assert [period.mean for period in result.periods] == pytest.approx([6000, 6000], rel=0.001)
    assert set(result.final_reason[1000:1200]) == set(result.reason[1016:1200]) == {"gap"}
    assert "transient" not in result.label


def test_a_counter_that_is_reset_as_it_stops_is_not_steady_at_its_old_rate():
    running, stopped = judge(np.where(ROWS < 1000, COUNT, 0), **TOLD).periods
    assert (running.end, stopped.mean, stopped.flat) == (999 * MINUTE, 0, True)
    assert 4 * HOUR < stopped.start - running.end < 5 * HOUR


def test_a_reset_at_rest_is_nothing_and_the_next_start_is_seen_at_once():
    result = judge(np.r_[COUNT[:500], np.full(300, COUNT[499]), np.zeros(400), COUNT[:500]], **TOLD)
    assert [round(period.mean, -2) for period in result.periods] == [6000, 0, 6000]
    assert (set(result.live[600:1200]), result.samples["judged"][1200] > 0) == ({"steady"}, True)


@pytest.mark.parametrize("values", [zeroed(1e6 + COUNT, 5, [0]), zeroed(1e6 + COUNT, 3, [1]), (COUNT - 150) % 2**16])
def test_a_fault_in_the_first_readings_gives_no_false_rate(values):
    result = judge(values, **TOLD)
    assert [period.mean for period in result.periods] == pytest.approx([6000, 3000], rel=0.002)
    assert np.nanmax(np.abs(result.samples["judged"][:1200] - 6000)) < 100


@WAYS
@pytest.mark.parametrize("back", [1, 2])
@pytest.mark.parametrize("lasts", [1, 3, 2400], ids=["dips", "long dips", "steps back"])
def test_a_slow_counter_keeps_its_rate_wherever_it_falls_between_two_counts(way, back, lasts):
    starts = 8 * 37 * np.arange(1, 8) + np.arange(1, 8)
    fallen = sum((start <= ROWS) & (start + lasts > ROWS) for start in starts)
    result = judge(1000 + way * (ROWS // 8 - back * fallen), totaliser=True, window=480, tolerance=0.2)
    (period,) = result.periods
    assert period.mean == pytest.approx(7.5 * way, rel=0.003)
    assert period.end - period.start == 2280 * MINUTE
