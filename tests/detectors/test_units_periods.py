from dataclasses import replace

import numpy as np
import pytest

from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import STEADY, Interim, UnitPeriod
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan, RunningWhen, UnitOptions
from steadywatch.detectors.units.periods import MOST_ROWS
from steadywatch.sim import Simulation, mass_balance, recommended_plan
from tests.support.units import (
    WINDOW,
    arrivals,
    between,
    by_feed,
    by_update,
    levels,
    overlaps,
    periods,
    plan,
    restarted,
    rough,
    unit_events,
)

UNITS = [
    UnitOptions(("a", "b")),
    UnitOptions(("a", "b", "held"), optional=("late", "held2")),
    UnitOptions(("*",), optional=("b", "held*"), running_when=RunningWhen("a", above=5)),
    UnitOptions(("a", "l*"), running_when=RunningWhen("held", above=5), min_period=40 * SECOND),
    UnitOptions(("held*",), optional=("a",), running_when=RunningWhen("b", below=25)),
]


def rough_plant(random):
    readings = {tag: rough(random, 1500, on_change="held" in tag) for tag in ("a", "b", "held", "held2")}
    return readings | {"late": rough(random, 1500, start=random.integers(600))}


def fed_periods(unit, readings):
    return periods(unit_events(by_feed(plan(unit), readings)))


def seconds(found):
    return [(period.start // SECOND, period.end // SECOND) for period in found]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("seed", range(10))
def test_skew_slices_and_restarts_change_no_unit_period(unit, seed):
    random = np.random.default_rng(seed)
    readings = rough_plant(random)
    expected = repr(fed_periods(unit, readings))  # as text, in which NaN equals NaN
    lags = {tag: random.integers(20 * SECOND) for tag in readings}
    restarts = set(random.integers(4000, size=4).tolist())
    cuts = random.integers(1500 * SECOND, size=random.choice([3, 100]))
    assert repr(periods(by_update(plan(unit), readings, lags, restarts))) == expected
    assert repr(periods(unit_events(by_feed(plan(unit), readings, cuts, restart=len(cuts) == 3)))) == expected


@pytest.mark.parametrize("seed", range(30))
def test_a_unit_period_is_the_overlap_of_its_tags_periods_with_their_steady_means(seed):
    readings = rough_plant(np.random.default_rng(seed))
    batches = by_feed(plan(UnitOptions(("a", "b", "late"))), readings)
    finals = {tag: np.concatenate([batch.blocks[tag].finals for batch in batches]) for tag in ("a", "b", "late")}

    def steady(tag, start, end):
        rows = finals[tag]
        return rows["value"][(rows["label"] == STEADY) & (rows["time"] >= start) & (rows["time"] <= end)]

    long = [(start, end) for start, end in overlaps(batches, finals) if end - start >= WINDOW]
    expected = [span for span in long if all(len(steady(tag, *span)) >= 5 for tag in finals)]
    found = periods(unit_events(batches))
    assert [(period.start, period.end) for period in found] == expected
    for period in found:
        for mean in period.means:
            values = steady(mean.tag, period.start, period.end)
            assert (mean.samples, mean.mean) == (len(values), pytest.approx(values.mean()))


def test_a_period_is_published_soon_after_its_tags_period():
    engine = Engine(plan(UnitOptions(("a", "b"), optional=("c",))))
    readings = {"a": levels((200, 10), (200, 20)), "b": levels((400, 5)), "c": levels((400, 1))}
    said = [row[1] for row in arrivals(readings) if periods(engine.update(*row))]
    assert len(said) == 1
    assert said[0] < 270 * SECOND


def test_an_optional_tag_has_a_mean_but_ends_no_period():
    readings = {"a": levels((400, 10)), "b": levels((100, 0), (100, 10), (200, None))}
    [period] = fed_periods(UnitOptions(("*",), optional=("b",)), readings)
    assert seconds([period]) == [(0, 399)]
    assert [(mean.tag, round(mean.mean)) for mean in period.means] == [("a", 10), ("b", 5)]


def test_no_period_while_the_unit_is_off_and_a_drop_out_is_not_off():
    readings = {"a": levels((900, 10)), "motor": levels((150, 50), (1, 0), (149, 50), (300, 0), (300, 50))}
    first, second = seconds(fed_periods(UnitOptions(("a",), running_when=RunningWhen("motor", above=2)), readings))
    assert first == (0, 299)
    assert 600 <= second[0] <= 604


def test_a_tag_that_is_sent_on_change_is_weighted_by_time():
    times = np.r_[np.arange(0, 900, 100), np.arange(900, 1001)] * SECOND
    readings = {"a": levels((1001, 5)), "held": (times, np.where(times < 900 * SECOND, 10.0, 10.2))}
    for unit in UnitOptions(("*",)), UnitOptions(("a",), optional=("held",)):
        [period] = fed_periods(unit, readings)
        assert (period.means[1].samples, period.means[1].mean) == (110, pytest.approx(10.02))


def test_time_that_passes_too_far_changes_no_period():
    unit = UnitOptions(("a", "held"), optional=("held2",), running_when=RunningWhen("held3", above=5))
    random = np.random.default_rng(3)
    readings = {tag: rough(random, 4000, on_change="held" in tag) for tag in ("a", "held", "held2", "held3")}
    engine, events = Engine(plan(unit)), []
    end = min(times[-1] for times, _ in readings.values())
    for tag, time, value in arrivals(readings):
        events += engine.update(tag, time, value)
        for held in ("held", "held2", "held3") if tag == "a" and time + 5 * SECOND < end else ():
            events += engine.advance(held, time + 5 * SECOND)
    found = periods(events + engine.finish().units)
    assert len(found) > 3
    assert repr(found) == repr(fed_periods(unit, readings))


def test_a_set_point_holds_to_the_end_of_a_replay():
    readings = {"a": levels((150, 1)), "held": (np.array([0]), np.array([5.0]))}
    engine = Engine(plan(UnitOptions(("*",))))
    events = [
        event
        for end in range(10 * SECOND, 151 * SECOND, 10 * SECOND)
        for event in engine.feed(between(readings, end - 10 * SECOND, end), through=end - 1).units
    ]
    assert (events[-1].state, events[-1].since // SECOND) == ("steady", 29)
    assert seconds(engine.finish().units) == [(0, 149)]


def test_a_change_of_rate_in_the_tag_that_says_running_leaves_earlier_periods_whole():
    times = np.r_[np.arange(0, 4000, 20), np.arange(4000, 6000)] * SECOND
    readings = {"a": levels((6000, 1)), "motor": (times, levels((len(times), 50))[1])}
    learning = Plan(units={"unit": UnitOptions(("a",), running_when=RunningWhen("motor", above=2))})
    events = unit_events(by_feed(learning, readings))
    assert repr(periods(events)) == repr(periods(by_update(learning, readings)))
    assert periods(events)[0].end >= 3980 * SECOND
    assert len(events) < 8


def test_short_periods_are_left_out():
    readings = {"a": levels((100, 10), (300, 20))}
    assert len(fed_periods(UnitOptions(("a",)), readings)) == 2
    [period] = fed_periods(UnitOptions(("a",), min_period=200 * SECOND), readings)
    assert period.means[0].mean == pytest.approx(20, abs=0.05)


def test_a_new_member_starts_a_new_period_and_the_first_comer_gets_none_of_its_own():
    readings = {"a": levels((600, 1)), "b": levels((595, 2), start=5), "c": levels((300, 3), start=300)}
    found = fed_periods(UnitOptions(("*",)), readings)
    assert seconds(found) == [(5, 299), (300, 599)]
    assert [len(period.means) for period in found] == [2, 3]
    assert fed_periods(UnitOptions(("a", "missing/*")), readings) == []


def test_a_unit_goes_on_without_a_retired_member_of_a_glob():
    engine = Engine(plan(UnitOptions(("*",))))
    readings = {"a": levels((900, 1)), "b": levels((200, 2))}
    events = [event for row in arrivals(between(readings, 0, 500 * SECOND)) for event in engine.update(*row)]
    events += engine.retire("b")
    events += [event for row in arrivals(between(readings, 500 * SECOND, DAY)) for event in engine.update(*row)]
    assert seconds(periods(events + engine.finish().units)) == [(0, 199), (500, 899)]


@pytest.mark.parametrize(
    "unit",
    [
        UnitOptions(("a", "dead")),
        UnitOptions(("a", "never")),
        UnitOptions(("a",), optional=("dead",)),
        UnitOptions(("a",), running_when=RunningWhen("dead", above=0)),
    ],
)
def test_memory_is_bounded_when_a_member_dies_and_nothing_is_lost_when_it_returns(unit):
    readings = {"a": levels(*[(200, 10), (200, 20)] * 40), "dead": levels((300, 5), (15_200, None), (500, 5))}
    engine, events, sizes = Engine(plan(unit)), [], []
    for tag, time, value in arrivals(readings):
        events += periods(engine.update(tag, time, value))
        if time % (1000 * SECOND) == 0:
            sizes.append(len(engine.save_unit("unit")))
    assert max(sizes) < 40_000
    assert repr(events + engine.finish().units) == repr(fed_periods(unit, readings))
    assert len(events) >= (0 if "never" in unit.tags else 3)


@pytest.mark.parametrize("heard", [0, 300], ids=["from its first reading", "later"])
def test_a_member_whose_buffer_comes_hours_late_costs_no_period(heard):
    readings = {"a": levels(*[(2000, 10), (2000, 20)] * 3), "late": levels((5000, 5), (7000, 9))}
    unit, engine = UnitOptions(("a", "late")), Engine(plan(UnitOptions(("a", "late"))))
    rows = sorted(arrivals(readings), key=lambda row: row[0] == "late" and row[1] >= heard * SECOND)
    found = periods([event for row in rows for event in engine.update(*row)] + engine.finish().units)
    expected = fed_periods(unit, readings)
    assert np.array(seconds(found)) == pytest.approx(np.array(seconds(expected)), abs=50)
    for period, exact in zip(found, expected, strict=True):
        assert period.means[1] == exact.means[1]
        assert period.means[0].mean == pytest.approx(exact.means[0].mean, abs=0.001)


def test_memory_is_bounded_when_only_the_tag_that_says_running_lives_on():
    engine = Engine(plan(UnitOptions(("dead",), running_when=RunningWhen("motor", above=5))))
    for row in arrivals({"dead": levels((100, 1)), "motor": levels((20_000, 5))}):
        engine.update(*row)
    assert len(engine.save_unit("unit")) < 25_000  # with the stops that wait, and the events' usual lengths


def test_the_simulated_plants_mass_balance_closes_within_the_standard_errors():
    recommended = recommended_plan()
    scores = []
    for seed in range(4):
        signals = Simulation("operation", seed=seed).record(20 * DAY)
        batches = by_feed(
            Plan(recommended.options, {"reformer": recommended.units["reformer"]}),
            {tag: (signal.times, signal.values) for tag, signal in signals.items()},
        )
        for period in periods(unit_events(batches)):
            means = {mean.tag: mean.mean for mean in period.means}
            shifts = [imbalance(means | {m.tag: m.mean + m.std_error}) - imbalance(means) for m in period.means]
            scores.append(imbalance(means) / np.linalg.norm(shifts))
    assert len(scores) > 30
    assert np.mean(np.abs(scores) < 1.96) > 0.85
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.4


def imbalance(means):
    entering, leaving = mass_balance(means)
    return sum(entering.values()) - sum(leaving.values())


@pytest.mark.parametrize("jump", [-DAY, DAY])
@pytest.mark.parametrize("tags", ["a", "ab"])
def test_a_unit_goes_on_after_its_tags_clocks_have_stepped_back(tags, jump):
    engine, events = Engine(plan(UnitOptions(tuple(tags)))), []
    before = {tag: levels((200, 1), start=100_000) for tag in tags}
    wrong = {"a": levels((50, 1), start=100_200 + DAY // SECOND)} if jump > 0 else {}
    start = 100_300 + min(jump, 0) // SECOND
    for row in arrivals(before) + arrivals(wrong):
        events += engine.update(*row)
    waiting = set(wrong or tags)
    for tag, time, value in arrivals({tag: levels((200, 5), (200, 9), start=start) for tag in tags}):
        events += engine.retire(tag) if tag in waiting else []
        waiting.discard(tag)
        events += engine.update(tag, time, value)
    assert start + 200 < engine.states()[-1].since // SECOND < start + 300
    found = seconds(periods(events + engine.finish().units))
    assert found[0][0] == 100_000
    assert found[-2:] == [(start, start + 199), (start + 200, start + 399)]


def lagging(tag):
    return TagOptions(window=(20_000 if tag == "slow" else 30) * SECOND, tolerance=Tolerance(0.5))


def test_a_member_whose_final_labels_lag_costs_no_period_and_little_memory():
    times, values = levels((45_000, 5))
    readings = {"fast": levels(*[(5000, 10), (5000, 20)] * 4, (5000, 10)), "slow": (times[::100], values[::100])}
    slow = Plan(lagging, {"unit": UnitOptions(("*",), min_period=SECOND)})
    engine, events, sizes = Engine(slow), [], []
    for start in range(0, 45_000 * SECOND, 500 * SECOND):
        events += engine.feed(between(readings, start, start + 500 * SECOND)).units
        sizes.append(len(engine.save_unit("unit")))
    found, expected = periods(events + engine.finish().units), periods(unit_events(by_feed(slow, readings)))
    assert max(sizes) < 25 * MOST_ROWS
    assert seconds(found) == seconds(expected) == [(at, min(at + 4999, 44_900)) for at in range(0, 45_000, 5000)]
    # Only the slow tag ends the last one, at a time for which the other's rows had been merged.
    assert found[-1].means[0][1:3] == pytest.approx(expected[-1].means[0][1:3], rel=0.002)
    for period, exact in zip(found[:-1], expected[:-1], strict=True):
        assert period.means[0][1:3] == pytest.approx(exact.means[0][1:3], rel=1e-12)
        assert period.means[0].std_error == pytest.approx(exact.means[0].std_error, rel=0.4)


@pytest.mark.parametrize(
    ("window", "min_period", "count"), [(WINDOW, 0, 2), (None, 0, 2), (WINDOW, SECOND, 3), (None, SECOND, 3)]
)
def test_tags_that_step_a_moment_apart_leave_no_sliver_unless_one_is_asked_for(window, min_period, count):
    readings = {"a": levels((600, 10), (600, 20)), "b": levels((610, 10), (590, 20))}
    both = Plan(lambda _tag: TagOptions(window), {"unit": UnitOptions(("a", "b"), min_period=min_period)})
    assert len(periods(unit_events(by_feed(both, readings)))) == count


def test_the_unit_runs_while_all_its_conditions_hold():
    readings = {
        "a": levels((900, 1)),
        "gas": levels((300, 50), (100, 0), (500, 50)),
        "power": levels((700, 9), (200, 0)),
    }
    unit = UnitOptions(("a",), running_when=[RunningWhen("gas", above=2), RunningWhen("power", above=2)])
    (first, second) = seconds(found := fed_periods(unit, readings))
    assert (first, second[1]) == ((0, 299), 699)
    assert 400 <= second[0] <= 404
    assert repr(periods(by_update(plan(unit), readings))) == repr(found)


def test_options_that_change_no_period_leave_the_open_one_whole():
    readings = {"a": levels((600, 1)), "b": levels((600, 2)), "request": levels((600, 1))}
    changed = UnitOptions(
        ("b", "a"), min_period=SECOND, planned_when=RunningWhen("request", below=0.5), kpis={"ratio": "{b} / {a}"}
    )
    engine = Engine(plan(UnitOptions(("a", "b"))))
    engine.feed(between(readings, 0, 400 * SECOND))
    engine = restarted(engine, plan(changed))
    engine.feed(between(readings, 400 * SECOND, DAY))
    [period] = periods(engine.finish().units)
    assert seconds([period]) == [(0, 599)]
    assert period.kpis[0].value == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_an_open_period_is_told_at_intervals_however_its_readings_come(seed):
    random = np.random.default_rng(seed)
    readings = {tag: rough(random, 1500, on_change="held" in tag) for tag in ("a", "b", "held2")}
    unit = UnitOptions(("a", "b"), optional=("held2",), kpis={"sum": "{a} + {b} + {held2}"})

    def told(events):
        return [event for event in events if isinstance(event, Interim | UnitPeriod)]

    expected = told(unit_events(by_feed(plan(unit), readings)))
    assert repr(told(by_update(plan(unit), readings, {"b": 20 * SECOND}, {500, 1500}))) == repr(expected)
    silent = by_feed(replace(plan(unit), interims=False), readings)
    assert repr(told(unit_events(silent))) == repr(periods(expected))
    for period in periods(expected):
        ends = [it.period.end for it in expected if isinstance(it, Interim) and it.period.start == period.start]
        first, *later = np.diff([period.start, *ends, period.end])
        assert WINDOW <= first < 2.5 * WINDOW
        assert max(later, default=0) < 1.5 * WINDOW
