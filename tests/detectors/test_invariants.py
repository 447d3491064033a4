"""What holds for any readings whatever."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadywatch.detectors import tuning
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.events import LABELS, REASONS, Final, Outlier, Period, Sample, StateChange
from steadywatch.detectors.state import DamagedState, OptionsChanged
from tests.detectors.streams import judge, minutes, noisy, options

OPTIONS = st.sampled_from(
    [
        options(window=None),
        options(window=20, tolerance=1),
        options(window=200, tolerance="1%", gap=2 * MINUTE),
        options(window=20, tolerance=1, longest_silence=2 * HOUR),
        options(window=20, outlier_detector="half_space_trees"),
        options(window=None, cycle=7 * MINUTE),
        options(window=20, totaliser=True),
        options(window=20, totaliser=True, cycle=30 * MINUTE, longest_silence=HOUR),
    ]
)


@st.composite
def readings(draw):
    """Plateaus, ramps, freezes, spikes, any float at all, gaps and repeated times."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    parts = []
    for _ in range(draw(st.integers(1, 8))):
        count, sigma, rate = random.integers(1, 150), random.choice([0, 0.3, 0.3, 3]), random.choice([0, 0, 0.3])
        parts.append(random.choice([0, 50, 60]) + sigma * random.standard_normal(count) + rate * np.arange(count))
    values = np.concatenate(parts)
    for odd in draw(st.lists(st.floats() | st.just(-32768.0), max_size=8)):
        values[(start := random.integers(len(values))) : start + random.integers(1, 6)] = odd
    steps = random.choice([MINUTE, 0, 1, 3 * MINUTE, 5 * HOUR], len(values), p=[0.96, 0.01, 0.01, 0.015, 0.005])
    return np.cumsum(steps), values


def in_blocks(times, values, chosen, cuts=(), restoring=False):
    detector, blocks = Detector(chosen), []
    for part in np.split(np.arange(len(times)), sorted(cuts)):
        blocks.append(detector.feed(times[part], values[part]))
        if restoring:
            detector = Detector.restore(detector.save(), chosen)
    blocks.append(detector.finish())
    samples = [row for block in blocks for row in block.samples.tolist()]
    finals = [row for block in blocks for row in block.finals[["time", "value", "label", "reason"]].tolist()]
    return samples, finals, [c for block in blocks for c in block.changes], [p for b in blocks for p in b.periods]


@settings(max_examples=100)
@given(readings(), OPTIONS, st.lists(st.integers(0, 700), max_size=8), st.booleans())
def test_block_size_and_restores_change_nothing(data, chosen, cuts, restoring):
    assert repr(in_blocks(*data, chosen, cuts, restoring)) == repr(in_blocks(*data, chosen))


@given(readings(), OPTIONS)
def test_one_by_one_gives_the_same_as_a_block(data, chosen):
    detector = Detector(chosen)
    events = [event for reading in zip(*data, strict=True) for event in detector.update(*reading)]
    events += detector.finish_events()
    samples, finals, changes, periods = in_blocks(*data, chosen)

    def of(kind):
        return [event for event in events if isinstance(event, kind)]

    assert [(e.live, e.reason) for e in of(Sample)] == [(LABELS[row[2]], REASONS[row[3]]) for row in samples]
    assert [(e.time, e.label) for e in of(Final)] == [(row[0], LABELS[row[2]]) for row in finals]
    assert repr((of(StateChange), of(Period))) == repr((changes, periods))
    assert [e.time for e in of(Outlier)] == [e.time for e in of(Final) if e.label == "outlier"]


@settings(max_examples=200)
@given(readings(), st.sampled_from([None, 1]), st.sampled_from([None, 5, 30]))
def test_labels_and_periods_agree(data, tolerance, window):
    times, values = data
    result = judge(values, times, tolerance=tolerance, window=window)
    assert ((result.live == "unknown") == (result.reason != "")).all()
    assert ((result.label == "unknown") == (result.final_reason != "")).all()
    if window and tolerance:  # otherwise hindsight may find that a slow move had begun
        assert set(result.label[(result.live == "steady") & (result.final_reason != "frozen")]) <= {"steady"}
    for period in result.periods:
        inside = (times >= period.start) & (times <= period.end)
        assert "transient" not in result.label[inside]
        assert period.samples == (result.label[inside] == "steady").sum()
        assert period.outliers == (result.label[inside] == "outlier").sum()
        assert np.isfinite(period[5:-1]).all()


@settings(max_examples=150)
@given(st.lists(st.floats(), min_size=1, max_size=200), st.sampled_from([0, 3, 200]), st.sampled_from([None, 1]))
def test_no_value_crashes_or_poisons_a_tag(odd, start, tolerance):
    values = noisy(1400) + 10 * (np.arange(1400) >= 1200)
    values[start : start + len(odd)] = odd
    result = judge(values, tolerance=tolerance)
    assert set(result.live[1100:1200]) == set(result.live[1270:]) == {"steady"}
    assert "steady" not in result.live[1200:1259]


def test_memory_does_not_grow_with_the_stream():
    detector, sizes = Detector(options(window=90)), []
    for part in np.split(np.arange(200_000), 4):
        detector.feed(part * MINUTE, noisy(len(part)))
        sizes.append(len(detector.save()))
    assert max(sizes) - min(sizes) < 100
    assert max(sizes) < 36_000


def test_pending_labels_are_bounded_and_none_is_lost():
    detector, count = Detector(options()), tuning.MOST_PENDING + 5000
    block = detector.feed(np.arange(count), noisy(count))
    pending = len(detector.finish().finals)
    assert pending <= tuning.MOST_PENDING
    assert len(block.finals) + pending == count


def test_times_must_be_in_order():
    detector = Detector()
    with pytest.raises(ValueError, match="sort"):
        detector.feed(np.array([2, 1]), np.zeros(2))
    detector.update(5, 1.0)
    with pytest.raises(ValueError, match="before"):
        detector.update(4, 1.0)


def test_a_state_is_refused_when_damaged_or_for_other_options():
    detector = Detector(options())
    detector.feed(minutes(100), noisy(100))
    saved = detector.save()
    for damaged in (b"", saved[:-1], saved[:4] + b"\x01" + saved[5:], saved[:900] + b"x" + saved[901:]):
        with pytest.raises(DamagedState):
            Detector.restore(damaged, options())
    with pytest.raises(OptionsChanged):
        Detector.restore(saved, options(totaliser=True))
    assert Detector.restore(saved, options(unit="bar")).state.state == "steady"
