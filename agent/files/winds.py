"""A record of the wind, from a plant's export."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import read_files
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.detectors.blocks import Values
from steadywatch.hazard.live import QUANTITIES
from steadywatch.hazard.weather import STRONGEST

FEWEST = 100
LEAST, MOST = (0, -180), (STRONGEST, 540)  # vanes also count from -180°, or on past north


def read_winds(files: Sequence[Path], reading: ReadOptions, speed: str, direction: str) -> Values:
    """Rows of speed in m/s and direction, at even times, so that a tag that is stored on change counts by time."""
    with read_files(files, replace(reading, tags=())) as history:
        factors = []
        for tag, quantity in ((speed, QUANTITIES["wind_speed"]), (direction, QUANTITIES["wind_direction"])):
            if tag not in history.tags:
                some = ", ".join(sorted(history.tags, key=lambda name: "wind" not in name.lower())[:10])
                raise UserError(f"the export has no tag {tag!r}: give --wind-speed and --wind-direction. It has {some}")
            factors.append(quantity.factor(unit := history.tags[tag].unit))
            if math.isnan(factors[-1]):
                raise UserError(f"{tag} is in {unit}: give it in one of {', '.join(quantity.units)}")
        records = [history.read(tag) for tag in (speed, direction)]
    start, end = max(times[0] for times, _ in records), max(times[-1] for times, _ in records)
    moments = np.linspace(start, end, max(len(times) for times, _ in records)).round()
    columns = []
    for times, values in records:
        latest = np.searchsorted(times, moments, side="right") - 1
        longest = 10 * np.quantile(np.diff(times), 0.9) if len(times) > 1 else 0  # a longer silence is a gap
        columns.append(np.where(moments - times[latest] <= longest, values[latest], np.nan))
    winds = np.column_stack(columns) * factors
    good: Values = winds[((winds >= LEAST) & (winds <= MOST)).all(axis=1)] % 360
    if len(good) < FEWEST:
        raise UserError(
            f"{speed} and {direction} are both good at {len(good)} times: give a record with {FEWEST} or more"
        )
    return good
