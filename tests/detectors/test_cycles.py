"""Tags that cycle by design, and totalisers."""

import re

import numpy as np
import pytest

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, parse_duration
from steadywatch.sim import Simulation
from tests.detectors.streams import judge, minutes, noisy

HOURLY = {"cycle": HOUR, "window": 360, "tolerance": "3%"}


def feed(hours, jitter=0, per_minute=1, missed=()):
    """Three minutes at about 20 in every hour, so a mean of 1."""
    random = np.random.default_rng(0)
    values = np.zeros(hours * 60 * per_minute)
    for hour in set(range(hours)) - set(missed):
        first = (60 * hour + 10 + random.integers(-jitter, jitter + 1)) * per_minute
        values[first : first + 3 * per_minute] = random.normal(20, 0.2, 3 * per_minute)
    return values


@pytest.mark.parametrize("settings", [HOURLY, {"cycle": HOUR, "window": None}], ids=["told", "untold"])
@pytest.mark.parametrize(("jitter", "per_minute"), [(0, 1), (5, 1), (3, 12)])
def test_a_cyclic_tag_is_steady_and_its_mean_includes_the_pulses(jitter, per_minute, settings):
    values = feed(72, jitter, per_minute)
    result = judge(values, np.arange(len(values)) * MINUTE // per_minute, **settings)
    assert (result.live[len(values) // 4 :] == "steady").mean() > (0.999 if "tolerance" in settings else 0.95)
    assert "outlier" not in result.label
    assert result.periods[-1].end - result.periods[-1].start > 60 * HOUR
    assert result.periods[-1].mean == pytest.approx(1, rel=0.005)
    assert result.periods[-1].std < 0.02


def test_a_missed_feeding_is_a_transient_and_lies_in_no_period():
    result = judge(feed(48, jitter=3, missed={24}), **HOURLY)
    before, after = result.periods
    assert before.end < 24 * HOUR + 20 * MINUTE < after.start
    assert "steady" not in result.live[25 * 60 : 30 * 60]
    assert [before.mean, after.mean] == pytest.approx([1, 1], rel=0.01)


def test_a_hole_that_may_hide_a_pulse_is_a_gap_and_no_missed_feeding():
    kept = np.r_[: 24 * 60, 24 * 60 + 40 : 48 * 60]
    result = judge(feed(48)[kept], kept * MINUTE, **HOURLY)
    assert ("gap" in result.reason, "transient" in result.live) == (True, False)


def test_a_cycle_that_is_a_little_off_still_gives_the_true_mean():
    values = 20.0 * (np.arange(5000) % 55 < 3)
    (period,) = judge(values, **HOURLY).periods
    assert period.mean == pytest.approx(60 / 55, rel=0.01)


@pytest.mark.parametrize(
    ("values", "period", "window"),
    [
        (feed(48, jitter=2), MINUTE, None),
        (feed(24, per_minute=30), 2 * SECOND, None),
        (feed(48), MINUTE, 90),
        (noisy(2000, 0.05, 2) + 10 * (np.arange(2000) % 30 < 6), 2 * MINUTE, 180),
        (noisy(3000) + 8 * np.sin(np.arange(3000) * np.pi / 30), MINUTE, 360),
    ],
)
def test_an_undeclared_cycle_is_named_with_the_line_to_add(values, period, window):
    result = judge(values, np.arange(len(values)) * period, window=window)
    assert any(change.why.endswith('set cycle = "1h" to judge its mean') for change in result.changes)
    assert "cycles every 1h" in result.changes[-1].why
    assert "steady" not in result.label[len(values) // 2 :]


@pytest.mark.parametrize("window", [None, 60])
@pytest.mark.parametrize("cycle", [10, 20, 45, 120])
def test_an_oscillation_is_called_one_with_its_period_and_size(cycle, window):
    swing = 5 * np.sin(2 * np.pi * np.arange(1500) / cycle) * (np.arange(1500) > 200)
    words = judge(noisy(1500, 0.05) + swing, window=window, tolerance=0.3, finish=False).detector.why
    size, length = re.match(r"oscillates over a range of ([\d.]+), and cycles every (\w+)", words).groups()
    assert (float(size), parse_duration(length)) == (pytest.approx(10, rel=0.2), cycle * MINUTE)


def farm(tag):
    signal = Simulation("farm", 1).record(6 * DAY)[f"farm/{tag}"]
    return judge(signal.values, signal.times, window=None)


def test_a_thermostats_swing_is_not_learned_as_noise():
    result = farm("digester/heating")
    assert (result.label == "steady").mean() < 0.1
    assert "set cycle" in result.changes[-1].why


def test_a_pulsed_feed_is_given_its_own_cycle_and_a_schedule_none():
    cycles = farm("digester/feed").samples["cycle"]
    assert {round(cycle / HOUR) for cycle in cycles[cycles > 0]} == {1}
    heat = farm("chp/heat")
    assert not any("cycle" in change.why for change in heat.changes)
    assert min(period.end - period.start for period in heat.periods) > 20 * MINUTE


def test_a_switch_is_no_totaliser():
    assert not any("totaliser" in change.why for change in judge(np.arange(20_000) // 400 % 2, window=None).changes)


def counted(per_hour, step=0.1, start=5000.0):
    return np.floor((start + np.cumsum(per_hour / 60)) / step) * step


RATES = np.repeat([300.0, 420], 1500) * noisy(3000, 0.01, 1)


@pytest.mark.parametrize("settings", [{"window": 180, "tolerance": "2%"}, {"window": None}], ids=["told", "untold"])
@pytest.mark.parametrize(
    "count",
    [
        counted(RATES),
        counted(RATES, 1),
        counted(RATES, 1, 60_000) % 65_536,
        counted(RATES) - np.repeat(counted(RATES)[::600], 600),
        np.where(np.arange(3000) % 400 == 399, 0, counted(RATES)),
        np.where(np.arange(3000) % 400 > 395, np.nan, counted(RATES)),
    ],
    ids=["plain", "whole counts", "wraps", "resets", "drop-outs", "holes"],
)
def test_a_totaliser_is_judged_by_its_rate(count, settings):
    first, second = judge(count, totaliser=True, **settings).periods
    assert [first.mean, second.mean] == pytest.approx([300, 420], rel=0.003)
    assert first.end - first.start + second.end - second.start > 47 * HOUR
    assert first.amount == pytest.approx(
        RATES[first.start // MINUTE + 1 : first.end // MINUTE + 1].sum() / 60, rel=0.002
    )


def test_coarse_counts_add_no_noise_and_a_stop_is_seen():
    result = judge(counted(np.r_[np.full(4000, 7.3), np.zeros(2000)], 1), totaliser=True, window=480, tolerance=0.15)
    assert [period.mean for period in result.periods] == pytest.approx([7.3, 0], abs=0.05)
    assert "steady" not in result.live[4040:4400]


def test_a_gap_is_no_burst_of_counts():
    times = minutes(2000) + DAY * (np.arange(2000) >= 1000)
    result = judge(300 * times / HOUR, times, totaliser=True, tolerance="1%")
    assert [period.mean for period in result.periods] == pytest.approx([300, 300])
    assert "transient" not in result.live
    assert result.detector.state.why.startswith("the rate held at 300 per hour")
