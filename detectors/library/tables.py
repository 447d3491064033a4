"""Label a pandas or polars table. The results are tables of the same library."""

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from steadywatch.detectors.alerts.recorded import RecordedAlerts
from steadywatch.detectors.batches import batches, cuts
from steadywatch.detectors.blocks import Block, join_rows
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import UnitChange, UnitPeriod
from steadywatch.detectors.library.config import Config, UnitTerms, aliases_in, make_plan, read_config
from steadywatch.detectors.library.conversion import as_library
from steadywatch.detectors.library.frames import Frames, OffTimes, Piece, pieces
from steadywatch.detectors.library.plots import Panel, figure
from steadywatch.detectors.library.readings import read_table
from steadywatch.detectors.library.terms import Duration, Terms, read_times, read_values
from steadywatch.detectors.logbook.spells import find_spells
from steadywatch.detectors.plan import matches_any


class TableLabels(NamedTuple):
    """Each table but `unit_states` has the columns that `replay` writes with the option of its name."""

    labels: Any
    periods: Any
    unit_periods: Any
    unit_states: Any
    left_out: list[str]
    operating_points: Any
    changes: Any
    events: Any
    sensors: Any
    alerts: Any

    def plot(self, *tags: str) -> Any:
        """A plotly figure of the tags with these names or globs, or of all."""
        (times, clock), owners = read_times(self.labels["time"]), np.asarray(self.labels["tag"])
        values, judged = read_values(self.labels["value"]), read_values(self.labels["judged"])
        outliers = np.asarray(self.labels["label"] == "outlier")
        ends = (read_times(self.periods[end])[0].tolist() for end in ("start", "end"))
        periods = list(zip(self.periods["tag"], zip(*ends, self.periods["mean"], strict=True), strict=True))
        panels = []
        for tag in (tag for tag in dict.fromkeys(owners) if not tags or matches_any(tag, tags)):
            rows, own = owners == tag, [period for owner, period in periods if owner == tag]
            panels.append(Panel(tag, times[rows], values[rows], judged[rows], outliers[rows], own))
        if tags and not panels:
            raise ValueError(f"no tag matches {tags[0]!r}; the tags are {list(dict.fromkeys(owners))}")
        return figure(panels, clock)


def label_table(
    table: Any,
    *,
    time: str | None = None,
    every: Duration | None = None,
    config: Config | None = None,
    tags: Mapping[str, Terms] | None = None,
    units: Mapping[str, UnitTerms] | None = None,
    **terms: Any,
) -> TableLabels:
    """Label each numeric column of a table, or each tag of one that has the columns `tag` and `value`.

    time: the column of times. It is found if it is the only one of datetimes, the index, or is named `time`.
    every: the sample period, for a table without times.
    config: a settings file, or its tables. The other arguments win over its [defaults], [tags] and [units].
    tags: terms for single tags, by name or glob. Later ones win, and all win over `terms`.
    units: for each unit its table as in the settings, or only its tags, or `UnitOptions`.
    """
    given, settings = read_table(table, time, every, less_units=config is not None), read_config(config)
    given.join(aliases_in(settings, tags or {}, units or {}))
    plan = make_plan(given.units, settings, terms, tags or {}, units or {})
    engine = Engine(plan)
    frames, alerts = Frames(plan.options, None), RecordedAlerts(plan)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        fed, rest = engine.feed(dict(sorted(given.readings.items())), pool.map, given.last), engine.finish()
        for batch in (fed, rest):
            alerts.add(batch.blocks, batch.units, {tag: it.silence for tag, it in engine.detectors.items()})
        changes = [it for tag, block in fed.blocks.items() for it in block.changes + rest.blocks[tag].changes]
        periods = [it for tag, block in fed.blocks.items() for it in block.periods + rest.blocks[tag].periods]
        parts = batches(_taken_from(fed.blocks, rest.blocks), lambda piece: len(piece.samples))
        labels = pl.concat(list(pool.map(frames.labels, parts)) or [frames.labels([])])
    events = sorted(fed.units + rest.units, key=lambda event: event.unit)
    states = [event for event in events if isinstance(event, UnitChange)]
    unit_periods = [event for event in events if isinstance(event, UnitPeriod)]
    happened = sorted(fed.frames + rest.frames, key=lambda event: event.unit)
    spells = find_spells([*fed.symptoms, *rest.symptoms], list(engine.lives()), happened, plan.units_of)
    found = {
        "alerts": frames.alerts(alerts.found),
        "labels": labels.drop("unit").insert_column(labels.columns.index("reason"), labels["unit"]),
        "periods": frames.periods(periods, OffTimes(plan.units, states)),
        "unit_periods": frames.unit_periods(unit_periods, plan.units.values()),
        "unit_states": frames.unit_states(states),
        "operating_points": frames.operating_points(unit_periods, plan.units, periods),
        "changes": frames.changes(changes),
        "events": frames.events(happened),
        "sensors": frames.sensors(spells),
    }
    tables = {name: as_library(frame, given.library, given.clock) for name, frame in found.items()}
    return TableLabels(left_out=given.left_out, **tables)


def _taken_from(fed: dict[str, Block], rest: Mapping[str, Block]) -> Iterator[Piece]:
    """It empties `fed`, so that each tag's memory is free once its labels are in a table."""
    for tag in list(fed):
        first, last = fed.pop(tag), rest[tag]
        finals = join_rows((first.finals, last.finals))
        parts = ((first.samples[cut], finals[cut]) for cut in cuts(len(finals)))
        yield from pieces(tag, first.changes + last.changes, parts)
