import numpy as np
import pytest

from steadywatch.detectors import detector as detector_module
from steadywatch.detectors import engine as engine_module
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import BAD_VALUE
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan
from steadywatch.detectors.state.packed import PackedRows
from steadywatch.detectors.suggest.study import good_readings
from steadywatch.detectors.tuning import DEAD_CODES


def readings(count=1500):
    random = np.random.default_rng(0)
    values = np.interp(np.arange(count), [0, 600, 700, count], [10, 10, 14, 14]) + random.normal(0, 0.1, count)
    values[[300, 900]], values[400] = 25, np.nan
    return np.arange(count) * MINUTE + random.integers(0, 999_999, count), values


@pytest.mark.parametrize(
    "options", [TagOptions(), TagOptions(cycle=10 * MINUTE), TagOptions(HOUR, longest_silence=HOUR)]
)
def test_packed_readings_change_no_result_and_no_stored_byte(options, monkeypatch):
    monkeypatch.setattr(engine_module, "ROOMY_TAGS", 0)
    plain, engine, packed = Detector(options, "flow"), Engine(Plan(lambda _tag: options)), 0
    for number, (time, value) in enumerate(zip(*(it.tolist() for it in readings()), strict=True)):
        assert repr(engine.update("flow", time, value)) == repr(plain.update(time, value))
        assert repr(engine.advance("flow", time + 2 * MINUTE)) == repr(plain.advance(time + 2 * MINUTE))
        packed += PackedRows in map(type, engine.detectors["flow"]._kept)
        if number % 500 == 499:
            assert engine.detectors["flow"].pending.tobytes() == plain.pending.tobytes()
            assert engine.detectors["flow"].save() == plain.save()
            engine.restore_tag("flow", plain.save())
    assert repr(engine.retire("flow")) == repr(plain.finish_events())
    assert packed > 1000


def test_a_record_in_blocks_gets_the_labels_of_one_block(monkeypatch):
    monkeypatch.setattr(detector_module, "BLOCK_READINGS", 97)
    whole = Detector()
    expected = np.concatenate([whole.feed(*readings()).finals, whole.finish().finals])
    finals = np.concatenate([block.finals for block in Detector().judge_record(*readings())])
    assert finals[["time", "label", "period"]].tolist() == expected[["time", "label", "period"]].tolist()


def test_suggest_drops_the_readings_that_the_engine_calls_bad():
    random = np.random.default_rng(1)
    codes = np.array([*DEAD_CODES, *np.float32(DEAD_CODES), np.nan, 3.4e38])
    values = random.choice(codes, 1000).repeat(5) * random.choice([1, 1, 1, 0.9, 0.1], 5000)
    times = np.cumsum(random.integers(0, 9, 5000)) * MINUTE
    good = (Detector().feed(times, values).samples["reason"] != BAD_VALUE) & (np.diff(times, prepend=-1) > 0)
    assert 0 < np.isin(values[good], codes).sum() < np.isin(values, codes).sum()
    assert [it.tolist() for it in good_readings(times, values)] == [times[good].tolist(), values[good].tolist()]
