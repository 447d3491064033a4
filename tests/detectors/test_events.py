"""A unit's events, and the answers from them."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from benchmarks.events import SOUND, found, invented, score
from steadywatch.detectors import label_table
from steadywatch.detectors.durations import DAY, HOUR, SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import EventFrame, Symptom, UnitPeriod
from steadywatch.detectors.logbook.answers import happenings
from steadywatch.detectors.plan import Condition, UnitOptions
from steadywatch.sim import Simulation
from tests.support.units import arrivals, by_feed, by_update, levels, plan, rough

RUNS = Condition("power", above=5)
UNIT = UnitOptions(("power", "flow"), running_when=RUNS, planned_when=Condition("request", below=0.5))


def ramp(seconds, start, end):
    return [(1, level) for level in np.linspace(start, end, seconds)]


def told(unit, **tags):
    readings = {tag: levels(*stretches, seed=seed) for seed, (tag, stretches) in enumerate(tags.items())}
    events = found(plan(unit), readings)[0]
    assert found(plan(unit), readings, singly=True)[0] == events
    return events


def kinds(events):
    return [event.kind for event in events]


def test_each_kind_with_its_ends_its_first_mover_and_whether_it_was_planned():
    power = [(100, 0), *ramp(40, 6, 50), (400, 50), *ramp(20, 50, 6), (100, 0), *ramp(40, 6, 50), (200, 50), (100, 0)]
    flow = [(300, 10), *ramp(20, 10, 30), (680, 30)]
    events = told(UNIT, power=power, flow=flow, request=[(100, 1), (440, 1), (120, 0), (340, 1)])
    cycle = ["off", "start_up", "steady"]
    assert kinds(events) == [*cycle, "upset", "steady", "shutdown", *cycle, "shutdown", "off"]
    starts = [0, 100, 140, 300, 320, 540, 560, 660, 700, 899, 900]
    assert [event.start / SECOND for event in events] == pytest.approx(starts, abs=4)
    assert [(it.kind, it.first_tag) for it in events if it.is_trip] == [("upset", "flow"), ("shutdown", "power")]
    assert [it.kind for it in events if it.planned] == ["shutdown", "off", "start_up"]
    assert events[-2].end - events[-2].start == SECOND, "a drop straight to off is a shutdown of one reading"


def test_a_step_between_two_periods_is_an_upset_and_creep_is_none():
    alone = UnitOptions(("a",))
    assert kinds(told(alone, a=[(200, 10), (200, 20)])) == ["steady", "upset", "steady"]
    creep = levels(*ramp(3000, 10, 13))
    assert sum(type(it) is UnitPeriod for it in by_update(plan(alone), {"a": creep})) > 1
    assert kinds(found(plan(alone), {"a": creep})[0]) == ["steady"]


def test_no_data_counts_in_no_share_and_blames_no_tag():
    hole = [(200, 50), (1, 70), (5000, None), (200, 50)]  # the spike before it is never seen to end
    events = told(UNIT, power=hole, flow=hole)
    assert kinds(events) == ["steady", "no_data", "steady"]
    answers = happenings(events, []).units["unit"]
    assert (answers.availability, answers.steady_share, answers.trips, answers.moving) == (1, 1, [], [])


def test_a_unit_is_not_judged_before_its_last_tag_appears():
    events = told(UNIT, power=[(200, 50), *ramp(50, 50, 90), (350, 90)], flow=[(400, None), (200, 10)])
    assert [(it.kind, it.start // SECOND) for it in events] == [("no_data", 0), ("steady", 400)]


def test_stops_are_told_while_a_tag_is_dead():
    engine = Engine(plan(UnitOptions(("flow",), running_when=RUNS)))
    readings = {"power": levels(*[(10, 50), (10, 0)] * 150), "flow": levels((100, 10))}
    events = [it for row in arrivals(readings) for it in engine.update(*row) if type(it) is EventFrame]
    assert kinds(events).count("off") > 50


def test_the_usual_length_is_the_median_of_three_earlier_ones_or_more():
    stops = [stretch for seconds in (50, 90, 60, 200, 40) for stretch in ((100, 50), (seconds, 0))]
    events = told(UnitOptions(("power",), running_when=RUNS), power=stops)
    assert [it.usual / SECOND for it in events if it.kind == "off"] == [0, 0, 0, 60, 75]


def test_the_answers_leave_planned_stops_out_and_keep_to_their_span():
    rows = [("steady", 6), ("shutdown", 1, "a"), ("off", 2), ("start_up", 1), ("no_data", 5), ("off", 9, "", True)]
    starts = np.cumsum([0, *(row[1] * HOUR for row in rows)]).tolist()
    events = [EventFrame("u", row[0], a, b, *row[2:]) for row, (a, b) in zip(rows, pairwise(starts), strict=True)]
    answers = happenings(events, []).units["u"]
    assert (answers.availability, answers.steady_share, answers.first_movers) == (0.8, 0.75, [("a", 1)])
    assert answers.slowest_start_up is None, "nobody saw it end"
    later = happenings(events, [], 8 * HOUR, 20 * HOUR).units["u"]
    assert (later.availability, later.steady_share, later.trips) == (0.5, 0, [])


@pytest.mark.parametrize("seed", range(12))
def test_the_events_leave_no_hole_and_are_the_same_however_the_readings_come(seed):
    random = np.random.default_rng(seed)
    tags = ("power", "a", "held", "request")
    readings = {tag: rough(random, 2500, start=int(random.integers(50)), on_change=tag == "held") for tag in tags}
    required = ("a", "held", "power")[: 1 + seed % 3]
    rules = plan(UnitOptions(required, running_when=RUNS, planned_when=Condition("request", below=15)))
    whole = by_feed(rules, readings)
    events = [event for batch in whole for event in batch.frames]
    assert all(before.end == after.start and before.kind != after.kind for before, after in pairwise(events))
    steady = [event for event in events if event.kind == "steady"]
    periods = [it for batch in whole for it in batch.units if type(it) is UnitPeriod]
    assert all(any(it.start <= period.start and period.end <= it.end for it in steady) for period in periods)
    assert {it.start for it in steady} <= {it.start for it in periods}
    assert {it.end for it in steady} <= {it.end for it in periods}

    sliced = by_feed(rules, readings, random.integers(0, 2500 * SECOND, 8), restart=True)
    assert [event for batch in sliced for event in batch.frames] == events
    singly = by_update(rules, readings, restarts=set(random.integers(0, 5000, 5).tolist()))
    assert [it for it in singly if type(it) is EventFrame] == events
    symptoms = sorted(it for batch in whole for it in batch.symptoms)
    assert sorted(it for batch in sliced for it in batch.symptoms) == symptoms
    assert sorted(it for it in singly if type(it) is Symptom) == symptoms


@pytest.mark.parametrize(("scenario", "days"), [("operation", 14), ("farm_trips", 7)])
def test_the_simulated_plants_events_are_found(scenario, days):
    counts = score(Simulation(scenario, 901), days * DAY)
    assert counts["right"] >= 0.95 * counts["true"] > 20


@pytest.mark.parametrize("scenario", ["steady", "farm_steady"])
def test_nothing_is_invented_in_a_quiet_week(scenario):
    assert invented(Simulation(scenario, 902, SOUND), 7 * DAY, learned=False) == []


def test_the_library_gives_both_tables():
    values = levels((200, 50), (100, 0), (200, 50))[1]
    table = pd.DataFrame({"power": values, "flow": np.where(np.arange(500) // 100 == 3, np.nan, values)})
    table.index = pd.date_range("2025-03-01", periods=500, freq="s", tz="Europe/Rome")
    units = {"chp": {"tags": ["power"], "running_when": {"tag": "power", "above": 5}}}
    result = label_table(table, window="30s", tolerance=0.5, units=units)
    assert list(result.events["kind"][:3]) == ["steady", "shutdown", "off"]
    assert result.events["start"][2] == table.index[200]
    assert result.sensors.to_numpy().tolist() == [["flow", "silent", table.index[299], table.index[400], 101 / 3600]]
