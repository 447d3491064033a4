"""A replay's results as tables."""

from collections.abc import Collection, Iterator

import polars as pl

from steadywatch.agent.replay.results import Results, UnitResult
from steadywatch.detectors.batches import batches
from steadywatch.detectors.events import UnitPeriod
from steadywatch.detectors.library.frames import Frames, OffTimes, pieces
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import UnitOptions


def label_frames(results: Results) -> Iterator[pl.DataFrame]:
    """One row a reading, by tag and then time."""
    parts = (piece for name, tag in results.tags.items() for piece in pieces(name, tag.changes, results.rows(name)))
    return map(_frames(results).labels, batches(parts, lambda piece: len(piece.samples)))


def period_frame(results: Results) -> pl.DataFrame:
    changes = (change for unit in results.units.values() for change in unit.changes)
    off = OffTimes({name: unit.options for name, unit in results.units.items()}, changes)
    return _frames(results).periods([period for tag in results.tags.values() for period in tag.periods], off)


def change_frame(results: Results) -> pl.DataFrame:
    return _frames(results).changes(change for tag in results.tags.values() for change in tag.changes)


def alert_frame(results: Results) -> pl.DataFrame:
    return _frames(results).alerts(results.alerts.found if results.alerts else [])


def unit_period_frame(results: Results) -> pl.DataFrame:
    return _frames(results).unit_periods(*_periods_and_options(results.units.values()))


def operating_point_frame(results: Results, units: Collection[UnitResult] = ()) -> pl.DataFrame:
    """Of these units, or of all."""
    units = units or results.units.values()
    of_tags = (period for tag in {tag for unit in units for tag in unit.tags} for period in results.tags[tag].periods)
    periods = [period for unit in units for period in unit.periods]
    return _frames(results).operating_points(periods, {it.name: it.options for it in units}, of_tags)


def event_frame(results: Results) -> pl.DataFrame:
    return _frames(results).events(results.happenings.events)


def sensor_frame(results: Results) -> pl.DataFrame:
    return _frames(results).sensors(results.happenings.spells)


def _periods_and_options(units: Collection[UnitResult]) -> tuple[list[UnitPeriod], list[UnitOptions]]:
    return [period for unit in units for period in unit.periods], [unit.options for unit in units]


def _frames(results: Results) -> Frames:
    tags = results.tags  # an unmeasured stream is none of them
    return Frames(lambda tag: tags[tag].options if tag in tags else TagOptions(), "UTC" if results.zoned else None)
