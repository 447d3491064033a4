"""The direction, size and time in a sentence agree with the readings that it is shown for."""

import re

import numpy as np
import pytest

from steadywatch.detectors.durations import HOUR, MINUTE, parse_duration
from steadywatch.detectors.explain import sentence
from steadywatch.detectors.readout import sample_of
from tests.detectors.streams import judge, minutes

NUMBER, LENGTH = r"(-?[\d.]+(?:e[-+]\d+)?)", r"([\d.]+[a-z]+)"
SIGNS = {"rising": 1, "up": 1, "above": 1, "rose": 1, "falling": -1, "down": -1, "below": -1, "fell": -1}


def near(said, seen, slack, factor=1.5):
    return seen / factor - slack <= said <= seen * factor + slack


def within(times, values, length):
    return values[times > times[-1] - parse_duration(length)]


def is_rate(times, values, slack, word, size, per):
    """A line through the last readings has that slope, and none through fewer of them plainly has another."""
    ages, rises = (times[-1] - times[::-1]) / (HOUR if per == "hour" else MINUTE), values[-1] - values[::-1]
    counts, rate = np.arange(1, len(ages) + 1), float(size)
    squares = (np.cumsum(ages**2) - np.cumsum(ages) ** 2 / counts)[1:]
    slopes = SIGNS[word] * (np.cumsum(ages * rises) - np.cumsum(ages) * np.cumsum(rises) / counts)[1:] / squares
    doubts = slack / np.sqrt(squares)
    belied = (slopes < rate / 4 - doubts) | (slopes > 4 * rate + doubts)
    return ((abs(slopes - rate) < rate / 2) & (np.cumsum(belied) == 0)).any()


def is_step(times, values, slack, word, size):
    """The readings jumped by that much, and are still there."""
    before, after = SIGNS[word] * values[:-4], SIGNS[word] * values[4:]
    jumped = [near(float(size), jump, slack) for jump in (after - before)[-400:]]
    return any(near(float(size), SIGNS[word] * values[-1] - start, slack, 2) for start in before[-400:][jumped])


def is_jump(times, values, slack, word, size):
    return any(near(float(size), SIGNS[word] * (values[-1] - before), slack, 1.1) for before in values[-5:-1])


def is_range(times, values, slack, size, length):
    return near(float(size), np.ptp(within(times, values, length)), slack)


def is_cycle(times, values, slack, size, length):
    last = values[times > times[-1] - 1.5 * parse_duration(length)]
    return near(float(size), np.ptp(last), slack, 2)


def is_held(times, values, slack, level, length, tolerance):
    return abs(np.median(within(times, values, length)) - float(level)) <= slack + 2 * float(tolerance)


def is_pause(times, values, slack, length, tolerance):
    """Little beside the tolerance, and beside all that the signal has done."""
    return np.ptp(within(times, values, length)) <= 2 * slack + min(4 * float(tolerance), np.ptp(values) / 2)


def is_noise(times, values, slack, size):
    return near(float(size), np.std(values[-60:]), 0, 2)


CLAIMS = {
    rf"(rising|falling) {NUMBER} per (hour|minute)": is_rate,
    rf"stepped (up|down) by {NUMBER}": is_step,
    rf"just (rose|fell) by {NUMBER}": is_jump,
    rf"a spike, (?=\S+ (above|below)){NUMBER}": is_jump,
    rf"moved over a range of {NUMBER} within {LENGTH}": is_range,
    rf"oscillates over a range of {NUMBER}, and cycles every {LENGTH}": is_cycle,
    rf"held at {NUMBER} for {LENGTH}; tolerance ±{NUMBER}": is_held,
    rf"moved little within {LENGTH},.*±{NUMBER}": is_pause,
    rf"the noise alone, with a deviation of {NUMBER}": is_noise,
    r"only counts up": lambda times, values, slack: np.diff(values[-10:]).min() >= 0,
}


def verdicts(times, values, sigma, **settings):
    """For each reading that was judged: its position, its sentence, and whether that is true. Spikes are no moves."""
    result = judge(values, times, **settings)
    clean = np.isfinite(values) & (result.label != "outlier") & (result.reason != "duplicate_time")
    for at in np.flatnonzero(result.live != "unknown"):
        said = sentence(sample_of("", result.samples[at].item()), result.detector.options)
        ((check, found),) = [(check, found) for claim, check in CLAIMS.items() if (found := re.match(claim, said))]
        seen = np.append(np.flatnonzero(clean[:at] | (check is is_jump)), at)
        yield at, said, check(times[seen], values[seen], 6 * sigma, *found.groups())


def process(seed):
    """Holds, steps, ramps, approaches and swings that follow each other at once, under noise and a few spikes."""
    random, parts, level = np.random.default_rng(seed), [np.full(150, 50.0)], 50.0
    for _ in range(10):
        along = np.linspace(0, 1, random.choice([4, 10, 25, 60, 150]) + 1)[1:]
        waves = np.sin(2 * np.pi * along * max(len(along) // 25, 1))
        shapes = [0 * along, 0 * along, np.ones_like(along), along, 1 - np.exp(-5 * along), waves]
        parts.append(level + random.choice([-1, 1]) * 10 ** random.uniform(0, 1.3) * shapes[random.integers(6)])
        level = parts[-1][-1]
    values, sigma = np.concatenate(parts), 10 ** random.uniform(-2.5, -0.7)
    values[random.integers(100, len(values), 2)] += 30
    return values + random.normal(0, sigma, len(values)), sigma


MISLEADING = {
    "a ramp begins in a hold": 43,
    "the range lies in single readings": 102,
    "a step misses a wild forecast": 134,
    "a pause has a wide tolerance": 153,
    "a cycle is left": 171,
    "a wild stretch passes for noise": 183,
    "a trend has ended": 190,
    "a cycle has stopped": 390,
}


@pytest.mark.parametrize("told", [{"window": None}, {"window": 60}, {"window": 30, "tolerance": "0.3"}])
def test_each_sentence_is_true_of_its_reading(told):
    cases = {seed: process(seed) for seed in (*range(25), *MISLEADING.values())}
    said = [(seed, *each) for seed, case in cases.items() for each in verdicts(minutes(len(case[0])), *case, **told)]
    assert [each for *each, true in said if not true] == []
