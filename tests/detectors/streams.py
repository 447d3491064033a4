"""Short ways to make a signal and to label it."""

from types import SimpleNamespace

import numpy as np

from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import LABELS, REASONS
from steadywatch.detectors.options import TagOptions, Tolerance


def minutes(count):
    return np.arange(count, dtype=np.int64) * MINUTE


def noisy(count, sigma=0.5, level=100.0, seed=0, correlation=0.0):
    noise = np.random.default_rng(seed).standard_normal(count)
    for i in range(1, count if correlation else 0):
        noise[i] = correlation * noise[i - 1] + np.sqrt(1 - correlation**2) * noise[i]
    return level + sigma * noise


def steady_share(labels):
    return (labels == "steady").mean()


def options(window=60, tolerance=None, **more):
    return TagOptions(window=window and window * MINUTE, tolerance=tolerance and Tolerance.parse(tolerance), **more)


def judge(values, times=None, finish=True, **settings):
    detector = Detector(options(**settings))
    block = detector.feed(minutes(len(values)) if times is None else times, np.asarray(values, dtype=float))
    end = (detector if finish else Detector.restore(detector.save(), detector.options)).finish()
    finals = np.concatenate([block.finals, end.finals])
    names = {name: np.array(LABELS)[block.samples[name]] for name in ("live", "kelly", "slope", "forest", "spread")}
    return SimpleNamespace(
        **names,
        label=np.array(LABELS)[finals["label"]],
        reason=np.array(REASONS)[block.samples["reason"]],
        final_reason=np.array(REASONS)[finals["reason"]],
        samples=block.samples,
        periods=block.periods + end.periods,
        changes=block.changes + end.changes,
        detector=detector,
        pending=len(end.finals),
    )
