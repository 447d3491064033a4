"""What an earlier version stored opens in this one. Never rewrite the files in stored/: add one for each new format."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import MINUTE
from tests.detectors.streams import minutes, noisy, options

STORED = Path(__file__).parent / "stored"


def test_format_1_goes_on_without_a_new_warm_up():
    # Saved after the first 300 of these readings.
    times, values = minutes(400), noisy(400)
    detector = Detector.restore(gzip.decompress((STORED / "tag-format-1.gz").read_bytes()), options())
    assert (detector.state.state, detector.latest) == ("steady", 299 * MINUTE)
    assert 0.8 < detector.tolerance < 1.2
    block, end = detector.feed(times[300:], values[300:]), detector.finish()
    assert not block.changes
    unbroken = Detector(options()).feed(times, values).samples[300:]
    for name, slack in (("spread_range", 1e-5), ("slope_t", 1e-5), ("kelly_share", 0.02)):
        assert block.samples[name] == pytest.approx(unbroken[name], abs=slack)
    assert [*block.finals["time"], *end.finals["time"]] == list(times[240:])
    (period,) = end.periods
    assert (period.start, period.samples, round(period.mean, 9)) == (0, 400, round(values.mean(), 9))


def test_format_1_finds_a_slow_drift_once_no_window_is_given():
    detector = Detector.restore(gzip.decompress((STORED / "tag-format-1.gz").read_bytes()), options(window=None))
    detector.feed(minutes(3300)[300:], noisy(3000) + np.arange(3000) / 200)
    assert detector.state.why.startswith("rising")


def test_a_cycle_of_format_2_with_wide_rings_goes_on_as_if_unbroken():
    times, values, cyclic = minutes(400), noisy(400), options(cycle=10 * MINUTE)
    restored = Detector.restore(gzip.decompress((STORED / "cycle-format-2.gz").read_bytes()), cyclic)
    unbroken = Detector(cyclic)
    unbroken.feed(times[:300], values[:300])
    ours, theirs = (
        [*each.feed(times[300:], values[300:]).finals.tolist(), *each.finish().finals.tolist()]
        for each in (restored, unbroken)
    )
    assert len(ours) == 165  # those that it was waiting for, and the new ones
    assert ours == theirs[-len(ours) :]


@pytest.mark.parametrize("stored", ["untold-format-2", "untold-format-3"])
def test_a_tag_with_no_settings_keeps_its_pending_labels_and_its_open_period(stored):
    # Saved after the first 1,000 of these readings: the step still waited for its final labels.
    times, values = minutes(2000), noisy(2000) + 20 * (np.arange(2000) >= 800)
    detector = Detector.restore(gzip.decompress((STORED / f"{stored}.gz").read_bytes()))
    waiting = list(detector.pending["time"])
    block, end = detector.feed(times[1000:], values[1000:]), detector.finish()
    assert waiting[0] < 800 * MINUTE
    assert not block.changes
    assert [*block.finals["time"], *end.finals["time"]] == [*waiting, *times[1000:]]
    assert [(it.start // MINUTE, it.end // MINUTE) for it in block.periods + end.periods] == [(0, 799), (800, 1999)]
