import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from steadywatch.detectors.compiling import NOTICE, when_compiling
from steadywatch.detectors.detector import Detector, warm_up
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import Final, Period, Sample, StateChange, Symptom, UnitChange, UnitEvent
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions
from steadywatch.detectors.state import DamagedState, OptionsChanged
from tests.support.units import arrivals, by_update, levels, options, plan, rough

UNIT = plan(UnitOptions(("*",)))


def running():
    engine = Engine(UNIT)
    for row in arrivals({"a": levels((100, 1)), "b": levels((100, 2))}):
        engine.update(*row)
    return engine


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_other_tags_presence_changes_no_label(seed):
    random = np.random.default_rng(seed)
    readings = {tag: rough(random, 800, on_change=tag == "held") for tag in ("a", "b", "held")}
    together = [event for event in by_update(UNIT, readings) if not isinstance(event, UnitEvent | Symptom)]
    with ThreadPoolExecutor(2) as pool:
        blocks = Engine(UNIT).feed(readings, pool.map).blocks
    for tag, arrays in readings.items():
        detector = Detector(options(tag), tag)
        alone = [event for _, *row in arrivals({tag: arrays}) for event in detector.update(*row)]
        assert repr([event for event in together if event.tag == tag]) == repr(alone)
        block = Detector(options(tag), tag).feed(*arrays)
        assert blocks[tag].samples["live"].tolist() == block.samples["live"].tolist()
        assert blocks[tag].finals["label"].tolist() == block.finals["label"].tolist()


def test_each_tag_gets_its_own_last_labels_at_the_end():
    engine = Engine(UNIT)
    engine.feed({"a": levels((100, 1)), "b": levels((100, 7))})
    assert {tag: set(block.finals["value"].round()) for tag, block in engine.finish().blocks.items()} == {
        "a": {1},
        "b": {7},
    }


def test_stale_is_said_once_and_changes_no_label():
    engine, twin = running(), running()
    change, _ = engine.mark_stale("a", 900 * SECOND)
    assert (change.state, change.reason, change.since) == ("unknown", "stale", 900 * SECOND)
    assert engine.mark_stale("a", 901 * SECOND) == []
    assert change in engine.states()
    events, expected = engine.update("a", 100 * SECOND, 1.0), twin.update("a", 100 * SECOND, 1.0)
    assert repr([event for event in events if not isinstance(event, StateChange | UnitChange)]) == repr(expected)
    assert [event.state for event in events if isinstance(event, StateChange)] == ["steady"]


def test_a_retired_tag_has_a_final_label_for_every_reading_and_is_forgotten():
    engine = Engine(UNIT)
    events = [event for row in arrivals({"a": levels((100, 1))}) for event in engine.update(*row)] + engine.retire("a")
    kinds = [type(event) for event in events]
    assert (kinds.count(Sample), kinds.count(Final), kinds.count(Period)) == (100, 100, 1)
    assert not engine.detectors
    assert engine.retire("a") == engine.mark_stale("a", 0) == engine.advance("a", 0) == []


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b"\2" + b[1:], lambda b: b[:40] + b[41:]]
)
def test_damaged_state_is_refused_and_changes_nothing(damage):
    engine = running()
    before = engine.states()
    with pytest.raises(DamagedState):
        engine.restore_tag("a", damage(engine.save_tag("a")))
    with pytest.raises(DamagedState):
        engine.restore_unit("unit", damage(engine.save_unit("unit")))
    assert engine.states() == before


def test_state_saved_under_other_settings_is_refused():
    engine, changed = running(), Engine(Plan(lambda _: TagOptions(totaliser=True), {"unit": UnitOptions(("a",))}))
    with pytest.raises(OptionsChanged):
        changed.restore_tag("a", engine.save_tag("a"))
    with pytest.raises(OptionsChanged):
        changed.restore_unit("unit", engine.save_unit("unit"))


def test_a_unit_is_restored_even_if_one_of_its_tags_starts_afresh():
    old, engine = running(), Engine(UNIT)
    engine.restore_tag("a", old.save_tag("a"))
    engine.restore_unit("unit", old.save_unit("unit"))
    readings = {"a": levels((200, 1), start=100), "b": levels((200, 2), start=100)}
    events = [event for row in arrivals(readings) for event in engine.update(*row)]
    assert [event.state for event in events if isinstance(event, UnitChange)] == ["unknown", "steady"]
    last = engine.finish().units[-1]
    assert (last.start, last.end, len(last.means)) == (100 * SECOND, 299 * SECOND, 2)


def test_compiling_is_said_only_when_it_happens():
    said = []
    warm_up()
    warm_up(said.append)
    assert said == []
    with when_compiling(said.append):
        njit(lambda: 1)()
    assert (said, gc.isenabled()) == ([NOTICE], True)
