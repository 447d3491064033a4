"""From the command line and the settings file to the engine's plan."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from steadywatch.agent.files.history import History
from steadywatch.agent.replay.request import Request
from steadywatch.agent.words import some
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions, unmet

if TYPE_CHECKING:
    from steadywatch.agent.settings import Settings


def make_plan(request: Request, settings: "Settings | None", history: History) -> tuple[Plan, list[str]]:
    """The plan, and notes on the settings that fit none of the tags read."""
    asked = {"window": request.window, "tolerance": request.tolerance, "min_period": request.min_period}
    given: dict[str, Any] = {name: value for name, value in asked.items() if value}
    given["foresee"] = bool(request.outputs.labels or request.outputs.influxdb)
    measured_in = {tag: info.unit for tag, info in history.tags.items()}
    if settings is None:
        return Plan(cache(lambda tag: TagOptions(unit=measured_in[tag], **given))), []
    plan = settings.plan(units=measured_in, **given)
    units, notes = _complete_units(plan.units, history)
    if request.min_period:
        units = {name: replace(unit, min_period=request.min_period) for name, unit in units.items()}
    if request.reading.tags and units:
        notes.append("units hold only the tags that --tag chose")
    if not request.reading.tags and (unused := unmet(settings.tags, history.tags)):
        notes.append(f"settings that match no tag, and have no effect: {some(unused)}")
    outputs = request.outputs
    rings = bool(outputs.alerts or outputs.report) and any(unit.balances for unit in units.values())
    return Plan(cache(plan.options), units, interims=outputs.influxdb or rings), notes


def _complete_units(units: Mapping[str, UnitOptions], history: History) -> tuple[dict[str, UnitOptions], list[str]]:
    """A unit that lacks a required tag is left out: judged on the rest, it could be falsely steady."""
    complete, notes = {}, []
    for name, unit in units.items():
        if missing := unit.lacks(history.tags):
            notes.append(f"left out the unit {name}: no tag matches {some(missing)}")
        else:
            complete[name] = unit
            if unread := unmet((condition.tag for condition in unit.planned), history.tags):
                notes.append(f"no stop of the unit {name} is planned by {some(unread)}, which was not read")
    return complete, notes
