"""Made-up plants, ways to drive the engine with them, and unit periods worked out the slow, obvious way."""

import numpy as np

from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitPeriod
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Plan

WINDOW = 30 * SECOND


def options(tag):
    """Tags with `held` in their name are sent on change."""
    return TagOptions(window=WINDOW, tolerance=Tolerance(0.5), longest_silence=200 * SECOND if "held" in tag else None)


def plan(unit):
    return Plan(options, {"unit": unit} if unit else {})


def levels(*stretches, start=0, seed=0):
    """A reading a second, from (seconds, level) pairs; a level of None is a silence."""
    values = np.concatenate([np.full(count, np.inf if level is None else float(level)) for count, level in stretches])
    values += np.random.default_rng(seed).normal(0, 0.05, len(values))
    return (start + np.flatnonzero(values != np.inf)) * SECOND, values[values != np.inf]


def rough(random, seconds, *, start=0, on_change=False):
    """Steps, spikes, bad readings, repeated times and a gap, at a rate and with an offset of its own."""
    count = seconds - start
    steps = np.cumsum(random.random(count) < 1 / 500)
    values = random.choice([0.0, 10.0, 20.0, 30.0], count)[steps] + random.normal(0, 0.05, count)
    times = (start + np.arange(count)) * SECOND + random.integers(0, 2) * random.integers(SECOND)
    if on_change:
        keep = (random.random(count) < 1 / 25) | (np.diff(steps, prepend=-1) > 0)
    else:
        values[random.random(count) < 0.01] += 7
        keep = np.arange(count) % random.integers(1, 3) == 0
    values[random.random(count) < 0.005] = np.nan
    gap = random.integers(count // 4, 2 * count)
    keep[gap : gap + random.integers(20, 300)] = False
    rows = np.repeat(np.flatnonzero(keep), 1 + (random.random(keep.sum()) < 0.005))
    return times[rows], values[rows]


def arrivals(readings, lags=None):
    """(tag, time, value) in order of arrival, each tag late by its lag."""
    rows = [(tag, *row) for tag, (t, v) in readings.items() for row in zip(t.tolist(), v.tolist(), strict=True)]
    return sorted(rows, key=lambda row: row[1] + (lags or {}).get(row[0], 0))


def restarted(engine, plan):
    fresh = Engine(plan)
    for tag in engine.detectors:
        fresh.restore_tag(tag, engine.save_tag(tag))
    for unit in plan.units:
        fresh.restore_unit(unit, engine.save_unit(unit))
    return fresh


def by_update(plan, readings, lags=None, restarts=()):
    engine, events = Engine(plan), []
    for position, row in enumerate(arrivals(readings, lags)):
        if position in restarts:
            engine = restarted(engine, plan)
        events += engine.update(*row)
    rest = engine.finish()
    return events + rest.units + rest.frames + rest.symptoms


def between(readings, start, end):
    return {tag: (t[(t >= start) & (t < end)], v[(t >= start) & (t < end)]) for tag, (t, v) in readings.items()}


def by_feed(plan, readings, cuts=(), *, restart=False):
    engine, batches, start = Engine(plan), [], -np.inf
    for end in [*sorted(cuts), np.inf]:
        batches.append(engine.feed(between(readings, start, end)))
        engine, start = restarted(engine, plan) if restart else engine, end
    return [*batches, engine.finish()]


def unit_events(batches):
    return [event for batch in batches for event in batch.units]


def periods(events):
    return [event for event in events if isinstance(event, UnitPeriod)]


def overlaps(batches, tags):
    """Every choice of one period a tag that has time in common."""
    common = [(-np.inf, np.inf)]
    for tag in tags:
        own = [period for batch in batches for period in batch.blocks[tag].periods]
        common = [(max(a, p.start), min(b, p.end)) for a, b in common for p in own if max(a, p.start) < min(b, p.end)]
    return sorted(common)
