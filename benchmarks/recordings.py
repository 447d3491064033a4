"""Errors on recordings with known states: `python -m benchmarks.recordings FOLDER`. Only means are printed.

The folder has `cases.json`, which gives each NAME its `window`; `NAME.csv`, with `time` and `value`; and
`NAME.truth.csv`, with `live` and `label` for each row, empty where it isn't scored.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy import Case, labels
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import parse_duration
from steadywatch.detectors.events import LABELS, STEADY, TRANSIENT
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.paper import kelly_hedengren
from steadywatch.sim.scoring import balanced_error, false_steady
from steadywatch.sim.truth import UNSCORED, Codes, Signal

CHANCES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
METHODS = ("kelly", "slope", "forest")


def read_cases(folder: Path) -> Iterator[Case]:
    for name, case in json.loads((folder / "cases.json").read_text()).items():
        table = pl.read_csv(folder / f"{name}.csv", try_parse_dates=True, infer_schema_length=None)
        truth = pl.read_csv(folder / f"{name}.truth.csv", infer_schema=False)
        codes = {label: code for code, label in enumerate(LABELS)}
        states = (np.array([codes.get(it, UNSCORED) for it in truth[kind]], np.uint8) for kind in ("live", "label"))
        times, values = table["time"].cast(pl.Datetime("us")).dt.epoch("us"), table["value"].cast(float).to_numpy()
        yield Signal(times.to_numpy(), values, values, *states), TagOptions(parse_duration(case["window"]))


def as_published(signal: Signal, options: TagOptions) -> tuple[Codes, Codes]:
    """Kelly-Hedengren, with blocks of one window."""
    good, said = np.isfinite(signal.values), np.full((2, len(signal.values)), TRANSIENT, np.uint8)
    verdicts = kelly_hedengren(signal.values[good], max(round(options.window / np.median(np.diff(signal.times))), 3))
    said[:, good] = np.where([verdicts.live, verdicts.steady], STEADY, TRANSIENT)
    return said[0], said[1]


def _row(name: str, cases: list[Case], method=labels, **changes: object) -> str:
    errors = []
    for signal, options in cases:
        live, final = method(signal, replace(options, **changes))
        wrong = balanced_error(signal.live, live), balanced_error(signal.label, final)
        errors.append((*wrong, false_steady(signal.label, final)))
    return f"| {name} | {' | '.join(f'{100 * it:.1f} %' for it in np.nanmean(errors, axis=0))} |"


def errors_table(cases: list[Case]) -> Iterator[str]:
    yield "| Method | Live | Final | False steady |\n|---|---|---|---|"
    yield _row("Kelly-Hedengren as published, with the window", cases, as_published)
    for told, changes in (("No settings", {"window": None}), ("With the window", {})):
        yield _row(told, cases, **changes)
        for without in (*({method} for method in METHODS), set(METHODS)):
            yield _row(f"... without {', '.join(sorted(without))}", cases, **changes, without=frozenset(without))


def calibration_table(cases: list[Case]) -> Iterator[str]:
    """With no settings. Each recording weighs the same, and so do its two states."""
    chances, steady, weights = [], [], []
    for signal, _ in cases:
        said = Detector().feed(signal.times, signal.values).samples["steady_chance"]
        for state in (STEADY, TRANSIENT):
            chances.append(some := said[(signal.live == state) & np.isfinite(said)])
            steady.append(np.full(len(some), state == STEADY))
            weights.append(np.full(len(some), 1 / max(len(some), 1)))
    chance, truth, weight = map(np.concatenate, (chances, steady, weights))
    total, said, true = (np.histogram(chance, CHANCES, weights=weight * it)[0] for it in (1, chance, truth))
    yield "| `steady_chance` | Share of samples | Its mean | Truly steady |\n|---|---|---|---|"
    for at in np.flatnonzero(total):
        shares = total[at] / total.sum(), said[at] / total[at], true[at] / total[at]
        yield f"| {CHANCES[at]} to {CHANCES[at + 1]} | {' | '.join(f'{100 * it:.0f} %' for it in shares)} |"


if __name__ == "__main__":
    found = list(read_cases(Path(sys.argv[1])))
    print(*errors_table(found), "", *calibration_table(found), sep="\n")
