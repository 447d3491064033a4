"""The engine alone: one sample at a time, an array, a long window, and many tags.

Each side of a ratio is processor time in the same run. Usage: python -m benchmarks.engine [--quick]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.figures import Figure, table
from steadywatch.detectors import Engine, Plan, TagOptions, label
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.detector import warm_up
from steadywatch.detectors.durations import SECOND

WINDOW = 90
INDSL = "indsl==8.9.0"
INDSL_HOME = Path(__file__).parent.parent / ".venv-indsl"
INDSL_SCRIPT = """
import sys, time, numpy, pandas
from indsl.detect import ssid
values = numpy.load(sys.argv[1])
series = pandas.Series(values, pandas.date_range("2025-01-01", periods=len(values), freq="s"))
ssid(series[:1000])
start = time.process_time()
ssid(series)
print(time.process_time() - start)
"""


def signal(count: int, window: int = WINDOW, seed: int = 0) -> Values:
    """Plateaus of four windows and ramps of one, with noise, and a spike in every 500 samples."""
    random = np.random.default_rng(seed)
    plateaus = count // (5 * window) + 2
    corners = (np.arange(plateaus)[:, None] * 5 * window + [0, 4 * window]).ravel()
    values = np.interp(np.arange(count), corners, random.uniform(80, 120, plateaus).repeat(2))
    return np.asarray(values + random.normal(0, 0.2, count) + 8.0 * (random.random(count) < 1 / 500))


def cost(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def cost_of_update(window: int, count: int) -> float:
    """Seconds a sample through `Engine.update`, after two windows of warm-up."""
    engine = Engine(Plan(lambda _tag: TagOptions(window=window * SECOND)))
    readings = list(enumerate(signal(2 * window + count, window).tolist()))

    def feed(part: list[tuple[int, float]]) -> None:
        for second, value in part:
            engine.update("flow", second * SECOND, value)

    feed(readings[: 2 * window])
    return cost(lambda: feed(readings[2 * window :])) / count


def cost_of_libraries(count: int) -> float:
    """Seconds a sample for the three methods as one would first write them. Fitting the forest is not counted."""
    from scipy.stats import linregress
    from sklearn.ensemble import IsolationForest

    values = signal(max(WINDOW + count, 1000))
    forest = IsolationForest(random_state=42).fit(values[:, None])
    t = np.arange(1, WINDOW + 1)

    def judge(x: Values) -> tuple[float, float, float]:
        slope = (x[-1] - x[0]) / (WINDOW - 1)
        level = (x.sum() - slope * t.sum()) / WINDOW
        sigma = np.sqrt(np.sum((x - slope * t - level) ** 2) / (WINDOW - 2))
        return np.mean(np.abs(x - level) <= 2 * sigma), linregress(t, x).pvalue, forest.score_samples(x[-1:, None])[0]

    judge(values[:WINDOW])
    return cost(lambda: [judge(values[start : start + WINDOW]) for start in range(count)]) / count


def one_at_a_time(quick: bool) -> Figure:
    ours, theirs = cost_of_update(WINDOW, 10_000 if quick else 200_000), cost_of_libraries(50 if quick else 1000)
    return Figure(
        "Engine, one sample at a time",
        f"numpy Kelly-Hedengren, scipy `linregress` and scikit-learn per sample: {theirs * 1e3:.1f} ms",
        f"{theirs / ours:.0f} times faster ({ours * 1e6:.1f} µs)",
        "200 times faster",
        theirs / ours >= 200,
    )


def cost_of_indsl(values: Values) -> float:
    """indsl is no dependency of ours, so it gets an environment of its own, which is kept for the next run."""
    python = INDSL_HOME / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", INDSL_HOME], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", INDSL], check=True, stdout=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values.npy")
        np.save(path, values)
        return float(subprocess.check_output([python, "-I", "-W", "ignore", "-c", INDSL_SCRIPT, path]))


def array(quick: bool) -> Figure:
    values = signal(20_000 if quick else 100_000)
    ours = float(np.median([cost(lambda: label(values, every="1s", window=f"{WINDOW}s").label) for _ in range(5)]))
    theirs = cost_of_indsl(values)
    return Figure(
        f"Engine, a {len(values):,}-sample array",
        f"indsl's `ssid`: {theirs:.2f} s",
        f"{theirs / ours:.0f} times faster ({ours * 1e3:.0f} ms)",
        "20 times faster",
        theirs / ours >= 20,
    )


def long_window(quick: bool) -> list[Figure]:
    def cost_in_array(window: int, count: int) -> float:
        values = signal(count, window)
        return cost(lambda: label(values, window=window)) / count

    figures = []
    for way, measure_cost, count in (("one at a time", cost_of_update, 27_000), ("an array", cost_in_array, 216_000)):
        rounds = [[measure_cost(window, count) for window in (WINDOW, 5400)] for _ in range(1 if quick else 7)]
        short, long = np.median(rounds, axis=0).tolist()
        figures.append(
            Figure(
                f"Window of 5,400 samples, {way}",
                f"window of {WINDOW}: {short * 1e6:.2f} µs a sample",
                f"{long / short:.2f} times the cost",
                "at most 2 times",
                long <= 2 * short,
            )
        )
    return figures


def run_tags(tags: int) -> tuple[float, float, float, float]:
    """Six windows of tags that all start together, taking turns.

    Returns the seconds a sample, the peak bytes, and the seconds of the first round of all tags and of the slowest
    later one. That is how long the last tag's label is held up when all appear, or fit their forests, at once.
    """
    warm_up()
    engine = Engine(Plan(lambda _tag: TagOptions(window=WINDOW * SECOND)))
    names = [f"plant{number // 10}/tag{number % 10}" for number in range(tags)]
    values = np.stack([signal(6 * WINDOW, seed=seed) for seed in range(tags)], axis=1)
    rounds = []
    for second, row in enumerate(values):
        readings, now, start = row.tolist(), second * SECOND, time.process_time()
        for name, value in zip(names, readings, strict=True):
            engine.update(name, now, value)
        rounds.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return sum(rounds) / values.size, peak, rounds[0], max(rounds[1:])


def many_tags(quick: bool) -> list[Figure]:
    few, many = (100, 1000) if quick else (1000, 10_000)
    # A process for each run, for its peak memory; the short run comes before and after, as a machine's speed drifts.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        before, (ours, peak, first, stall), after = pool.map(run_tags, [few, many, few])
    base = (before[0] + after[0]) / 2
    work = f"{many:,} tags, window of {WINDOW} samples"
    return [
        Figure(
            work,
            f"{few:,} tags: {base * 1e6:.1f} µs a sample",
            f"{ours / base:.2f} times the cost",
            "at most 1.2 times",
            ours <= 1.2 * base,
        ),
        Figure(f"{work}: all appear at once", "", f"{first:.2f} s"),
        Figure(f"{work}: peak memory", "", f"{peak / 1e6:.0f} MB", "under 1 GB", peak < 1e9),
        Figure(f"{work}: longest stall after that", "", f"{stall:.2f} s", "at most 1 s", stall <= 1),
    ]


def measure(quick: bool) -> list[Figure]:
    warm_up()
    return [one_at_a_time(quick), array(quick), *long_window(quick), *many_tags(quick)]


if __name__ == "__main__":
    print(table(measure("--quick" in sys.argv)))
