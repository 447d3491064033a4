"""The state of a tag that has seen nothing yet."""

import math
from functools import lru_cache

import numpy as np

from steadywatch.detectors.blocks import FINAL
from steadywatch.detectors.compiled import Record
from steadywatch.detectors.events import WARMING_UP
from steadywatch.detectors.layout import ENTRY, NEVER, TAG
from steadywatch.detectors.options import CHECKS, TagOptions
from steadywatch.detectors.snapshot import Snapshot
from steadywatch.detectors.tuning import FOREST_SEED, HELD_PER_WINDOW

_FIRST_RING = 128


def write_options(record: Record, options: TagOptions) -> None:
    for name in ("window", "gap", "longest_silence", "min_period"):
        record[name] = getattr(options, name) or 0
    if options.tolerance:
        record["tolerance_share" if options.tolerance.relative else "tolerance"] = options.tolerance.size
    record["lowest"], record["highest"] = options.valid_range
    for check in CHECKS:
        record[f"use_{check}"] = check not in options.without
    record["scored_outside"] = options.outlier_detector == "half_space_trees"


def fresh_state(options: TagOptions) -> Snapshot:
    return _pattern(options).copy()


@lru_cache(maxsize=64)
def _pattern(options: TagOptions) -> Snapshot:
    state = np.zeros(1, TAG)
    tag = state[0]
    write_options(tag["options"], options)
    clock, window, verdict, sensor = tag["clock"], tag["window"], tag["verdict"], tag["sensor"]
    clock["window"] = options.window if options.longest_silence else 0
    clock["period"] = max(clock["window"] // HELD_PER_WINDOW, 1) if options.longest_silence else 0
    clock["latest"] = clock["last_good"] = clock["start"] = clock["held_until"] = window["last_bin"] = NEVER
    window["box_size"], window["high"], window["low"] = 1, -math.inf, math.inf
    verdict["judged_until"] = verdict["steady_until"] = tag["noise"]["next_survey"] = tag["call"]["through"] = NEVER
    verdict["waiting"], verdict["announced"] = WARMING_UP, -1
    verdict["tolerance"] = tag["options"]["tolerance"] or math.nan
    sensor["accepted"] = sensor["value"] = sensor["stuck_at"] = sensor["finest"] = math.nan
    tag["noise"]["smooth"] = tag["noise"]["box"] = 1.0
    tag["noise"]["quietest"] = math.inf
    tag["forest"]["random"] = FOREST_SEED
    return Snapshot(state, np.zeros(_FIRST_RING, ENTRY), np.zeros(_FIRST_RING, FINAL), None)
