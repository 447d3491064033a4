import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Condition, Plan, UnitOptions
from steadywatch.detectors.units.backlog import Terms
from steadywatch.detectors.units.means import RunningMean
from tests.support.units import by_feed, periods, unit_events


def terms(times, values):
    return Terms(times, values, np.ones_like(times), np.ones_like(times))


def mean_of(values, times=None):
    mean = RunningMean(step=0 if times is None else 100)
    mean.add(terms(np.arange(len(values)) if times is None else times, values))
    return mean.result()


def autoregressive(random, count, memory):
    return lfilter([1], [1, -memory], random.normal(size=count + 300))[300:] * math.sqrt(1 - memory**2)


NOISES = {
    "white": lambda random, count: autoregressive(random, count, 0.0),
    "AR(1) 0.5": lambda random, count: autoregressive(random, count, 0.5),
    "AR(1) 0.8": lambda random, count: autoregressive(random, count, 0.8),
    "AR(1) 0.95": lambda random, count: autoregressive(random, count, 0.95),
    "held for 10": lambda random, count: random.normal(size=count // 10).repeat(10),
    "wander under noise": lambda random, count: autoregressive(random, count, 0.95) / 2 + random.normal(size=count),
}


@pytest.mark.parametrize("count", [90, 300, 5000])
@pytest.mark.parametrize("noise", NOISES)
def test_the_error_covers_the_true_mean_without_being_wide(noise, count):
    random = np.random.default_rng(0)
    means, errors = np.array([mean_of(NOISES[noise](random, count)) for _ in range(1000)]).T
    coverage, width = np.mean(np.abs(means) < 1.96 * errors), np.median(errors) / means.std()
    print(f"{noise}, {count} samples: covers {coverage:.0%}, {width:.2f} times the true error")
    assert coverage >= 0.9
    assert width < (1.4 if noise == "white" else 2.1 if count == 90 else 1.6)


@pytest.mark.parametrize("count", [5, 12, 29])
def test_a_few_readings_count_as_one(count):
    values = np.random.default_rng(0).normal(size=count)
    assert mean_of(values)[1] >= values.std() * 0.999


@given(st.lists(st.integers(1, 999), unique=True), st.booleans())
def test_block_size_changes_no_bit(cuts, by_time):
    random = np.random.default_rng(1)
    times, values = np.cumsum(random.integers(1, 100, 1000)), random.normal(50, 1, 1000)
    mean = RunningMean(100 * by_time)
    for part in np.split(np.arange(1000), sorted(cuts)):
        mean.add(terms(times[part], values[part]))
    assert mean.result() == mean_of(values, times if by_time else None)
    expected = np.average(values[:-1], weights=np.diff(times)) if by_time else values.mean()
    assert mean.result()[0] == pytest.approx(expected, rel=1e-14)


def test_a_constant_has_no_error_and_four_readings_an_unknown_one():
    assert mean_of(np.full(500, 0.1)) == (0.1, 0.0)
    mean, error = mean_of(np.arange(4.0))
    assert (mean, math.isnan(error)) == (1.5, True)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1.0), (0.0, 1e-200), (0.0, 1e200)])
def test_the_error_follows_the_scale_and_ignores_the_level(offset, scale):
    values = np.random.default_rng(2).normal(size=700)
    assert mean_of(offset + scale * values)[1] / scale == pytest.approx(mean_of(values)[1], rel=1e-5)


def pulsed_plant(seed, seconds):
    """A feeder that runs 6 s in 60, a little early or late, and a counter of its gas that wraps around."""
    random = np.random.default_rng(seed)
    starts = np.arange(0, seconds, 60) + random.integers(0, 4, -(-seconds // 60))
    feed = np.zeros(seconds + 70)
    feed[(starts[:, None] + np.arange(6)).ravel()] = random.normal(10, 0.1, len(starts) * 6)
    gas = np.floor(np.cumsum(random.normal(2, 0.2, seconds))) % 5000
    return {tag: (np.arange(seconds) * SECOND, values[:seconds]) for tag, values in (("feed", feed), ("gas", gas))}


def test_a_cycle_and_a_totaliser_give_their_true_means_and_honest_errors():
    terms = {"feed": {"cycle": 60 * SECOND}, "gas": {"totaliser": True}}
    unit = UnitOptions(("feed", "gas"), running_when=[Condition("feed", above=0.5), Condition("gas", below=9000)])
    plan = Plan(lambda tag: TagOptions(360 * SECOND, Tolerance(0.1, relative=True), **terms[tag]), {"unit": unit})
    found = [periods(unit_events(by_feed(plan, pulsed_plant(seed, 3000 + 7 * seed)))) for seed in range(20)]
    assert {len(each) for each in found} == {1}
    means, errors = np.array([[mean[2:4] for mean in period.means] for [period] in found]).transpose(2, 0, 1)
    misses = means - [1, 7200]
    assert (np.abs(misses) < [0.005, 72]).all()
    assert (np.mean(np.abs(misses) < 1.96 * errors, axis=0) >= 0.9).all()
    assert (np.median(errors, axis=0) < [0.01, 72]).all()  # the pulses alone would give 0.05 for the feed
