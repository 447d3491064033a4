"""Formats 1 and 2 had no ladder and no path. Both are made from the readings that a tag held: it needs no warm-up."""

from typing import Any

import numpy as np

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import Rows, Times, Values
from steadywatch.detectors.events import FROZEN, OUTLIER, STEADY, TRANSIENT
from steadywatch.detectors.state.records import copy_by_name

_MOST_TICKS = 4096


def prime(new: Rows, old: Rows, entries: Rows, queue: Rows) -> None:
    """`new` is one tag, with all that kept its name in `old`."""
    tag = new[0]
    if "said" in (old.dtype.names or ()):
        copy_by_name(old["said"], new["sample"])
        tag["checks"]["lenient_until"] = old[0]["verdict"]["lenient_until"]
    verdict, noise, state, was = tag["verdict"], tag["noise"], tag["queue"], old[0]["noise"]
    tag["checks"]["calm"], tag["checks"]["tolerance"] = verdict["state"] == STEADY, verdict["tolerance"]
    verdict["window"], tag["sample"]["steady_chance"] = tag["clock"]["window"], np.nan
    noise["count"] = noise["total"] = min(noise["count"], tuning.NOISE_HISTORY)
    noise["recent"] = noise["usual"]
    if noise["surveys"]:
        tag["span"]["highs"], tag["span"]["lows"] = was["range_high"], was["range_low"]
    rows = queue.take(range(state["tail"], state["cursor"]), mode="wrap")
    labels = rows["label"][: state["decided"] - state["tail"]]
    steady = [tag["period"]["open"], *(labels[np.isin(labels, (STEADY, TRANSIENT))] == STEADY)][-1]
    tag["path"]["steady"], tag["path"]["lead"] = steady, tuning.SWITCH_COST * steady
    tag["path"]["since"], tag["path"]["left_level"] = state["decided"], verdict["steady_level"]
    waiting = np.arange(state["decided"], state["cursor"]) % len(queue)
    queue["rise"][waiting[queue["time"][waiting] <= verdict["steady_until"]]] = 0
    window = entries.take(range(tag["window"]["tail"], tag["window"]["head"]), mode="wrap")
    if len(window):
        rows = rows[(rows["label"] != OUTLIER) & (rows["reason"] != FROZEN) & np.isfinite(rows["judged"])]
        rows = rows[rows["time"] < window["time"][0]]
        times, values = np.r_[rows["time"], window["time"]], np.r_[rows["judged"], window["value"]]
        _fill(tag["ladder"], max(int(tag["clock"]["window"]) // tuning.WINDOW_PERIODS, 1), times, values)


def _fill(ladder: Any, tick: int, times: Times, values: Values) -> None:
    """As if it had taken these samples. A tick without one holds the one before."""
    ages = (times[-1] + tick // 2 - times) // tick
    ticks, newest = min(int(ages[0]) + 1, _MOST_TICKS), values[-1]
    places, values = ticks - 1 - ages[ages < ticks], values[ages < ticks] - newest
    counts, sums, squares = (np.bincount(places, weights, ticks) for weights in (None, values, values**2))
    held = np.flatnonzero(counts)[(np.cumsum(counts > 0) - 1).clip(0)]
    means, squares = sums[held] / counts[held], squares[held] / counts[held]
    ladder["ticks"], ladder["end"], ladder["newest"] = ticks, times[-1] + tick + (tick + 1) // 2, newest
    for rung, shift in zip(ladder["rungs"], tuning.RUNG_SHIFTS, strict=True):
        if boxes := ticks >> shift:
            mean, square = (it[: boxes << shift].reshape(boxes, -1).mean(axis=1) for it in (means, squares))
            kept = np.arange(boxes)[-tuning.BOXES :]
            rung["means"][kept % tuning.BOXES] = newest + mean[kept]
            rung["variances"][kept % tuning.BOXES] = (square - mean**2)[kept].clip(0)
