"""A window at a noisy tag's highest, with under a twentieth of the noise of its other plateaus, is frozen."""

import numpy as np
import pytest

from steadywatch.detectors.durations import HOUR, MINUTE
from tests.detectors.streams import judge, minutes, noisy, options, steady_share
from tests.detectors.test_invariants import in_blocks

SETTINGS = pytest.mark.parametrize(("window", "tolerance"), [(None, None), (60, None), (None, 2), (90, 2)])


def plateaus(*parts, seed=0):
    """600 readings for each level and deviation."""
    levels, deviations = np.repeat(parts, 600, axis=0).T
    return levels + deviations * noisy(len(levels), 1, 0, seed)


@SETTINGS
@pytest.mark.parametrize("share", [0, 1 / 1000, 1 / 50, 1 / 28])
@pytest.mark.parametrize("seed", range(3))
def test_a_top_that_lost_its_noise_is_frozen(window, tolerance, share, seed):
    values = plateaus((60, 0.5), (80, 0.5), (100, 0.5 * share), (70, 0.5), seed=seed)
    result = judge(values, window=window, tolerance=tolerance)
    assert set(result.final_reason[1200:1800]) == set(result.reason[1290:1800]) == {"frozen"}
    assert "steady" not in result.live[1200:1800]
    assert [round(period.mean) for period in result.periods] == [60, 80, 70]


@SETTINGS
@pytest.mark.parametrize(
    "values",
    [
        plateaus((60, 0.5), (80, 0.5), (100, 0.5)),
        plateaus((60, 0.5), (80, 0.5), (100, 0.5 / 10)),
        plateaus((60, 0.5), (80, 0.5), (100, 0.5 / 15)),
        plateaus((60, 0.5), (100, 0.5), (80, 0.005)),
        plateaus((60, 0.5), (60, 0.5), (60, 0.005)),
        plateaus((60, 0), (80, 0), (100, 0)),
        plateaus((60, 0.005), (80, 0.005), (100, 0.005)),
        plateaus((60, 0.9), (80, 0.9), (100, 0.25)).round(),
        plateaus((-60, 0.5), (-80, 0.5), (0, 0)),
    ],
    ids=["noisy", "a tenth", "a 15th", "below the top", "no higher", "set point", "quiet", "coarse", "off"],
)
def test_other_plateaus_stay_steady(values, window, tolerance):
    result = judge(values, window=window, tolerance=tolerance)
    assert "frozen" not in {*result.reason, *result.final_reason}
    assert steady_share(result.label[1300:]) > 0.95


@SETTINGS
def test_a_signal_that_ramps_into_its_range_end_is_frozen_there_despite_spikes(window, tolerance):
    true = noisy(2000, 0.5, 0) + np.interp(np.arange(2000), [600, 900], [70, 115])
    values = np.minimum(true, noisy(2000, 0.01, 100, seed=1)).round(2)
    values[300], values[900::45] = 150, 0
    result = judge(values, window=window, tolerance=tolerance)
    assert "steady" not in {*result.live[815:], *result.label[815:]}
    assert (result.final_reason[815:] == "frozen").mean() > 0.95


@SETTINGS
def test_a_set_point_has_one_period_for_each_value(window, tolerance):
    result = judge(np.repeat([60, 80, 100, 40], 600), window=window, tolerance=tolerance)
    assert [period.mean for period in result.periods] == [60, 80, 100, 40]
    assert set(result.live.reshape(4, 600)[:, 100:].flat) == {"steady"}


def test_a_record_that_begins_in_saturation_knows_the_next_one():
    result = judge(plateaus((100, 0.01), (70, 0.5), (100, 0.01)))
    assert set(result.final_reason[1200:]) == {"frozen"}


def test_a_quiet_climb_beyond_the_top_is_a_move():
    result = judge(np.r_[noisy(600), noisy(600, 0.005, 110) + np.arange(600) / 50], tolerance=0.2)
    assert set(result.label[600:]) == {"transient"}


def test_it_lasts_through_gaps_blocks_and_restores():
    times = minutes(1200) + 5 * HOUR * (np.arange(1200) > 900)
    data = times, plateaus((60, 0.5), (100, 0.01)), options()
    assert repr(in_blocks(*data, [300, 601, 630, 659, 660, 901], restoring=True)) == repr(in_blocks(*data))
    assert [period.end for period in judge(data[1], times).periods] == [599 * MINUTE]


@pytest.mark.parametrize("window", [None, 30])
@pytest.mark.parametrize("calm", [0, 600])
def test_a_wild_stretch_does_not_make_a_saturation_of_the_next_plateau(calm, window):
    values = np.concatenate([noisy(calm, 0.04, 2.7), noisy(70, 1.0, 3.4, seed=1), noisy(900, 0.04, 2.6, seed=2)])
    assert "frozen" not in set(judge(values, window=window).reason)
