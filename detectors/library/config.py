"""From `label_table`'s arguments, and the tables of a settings file, to the engine's plan."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from steadywatch.detectors.aliases import Aliases
from steadywatch.detectors.library.terms import Terms, duration, tag_options
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions, is_glob, matches, unmet
from steadywatch.toml_file import read_tables

Config = str | PathLike[str] | Mapping[str, Any]
UnitTerms = UnitOptions | Mapping[str, Any] | Sequence[str]
_CONNECTORS = {"mqtt", "opcua", "simulator", "influxdb", "hazard", "notify", "heartbeat"}
TABLES = {"defaults", "tags", "units", "agent", "limits", *_CONNECTORS}
_DURATIONS = {"min_period", "kpi_interval"}


def read_config(config: Config | None) -> Mapping[str, Any]:
    settings = read_tables(Path(config)) if isinstance(config, str | PathLike) else config or {}
    if strays := settings.keys() - TABLES:
        raise ValueError(f"unknown key {min(strays)!r}: options go under [defaults], [tags.NAME] or [units.NAME]")
    return settings


def aliases_in(settings: Mapping[str, Any], tags: Mapping[str, Terms], units: Mapping[str, UnitTerms]) -> Aliases:
    tables = [*settings.get("tags", {}).items(), *tags.items()]
    listed = {name: () for name, _ in tables} | {name: its["aliases"] for name, its in tables if "aliases" in its}
    return Aliases(
        {name: [its] if isinstance(its, str) else its for name, its in listed.items()}, _units(settings, units)
    )


def make_plan(
    present: Mapping[str, str],
    settings: Mapping[str, Any],
    terms: Terms,
    tags: Mapping[str, Terms],
    units: Mapping[str, UnitTerms],
) -> Plan:
    """`present` holds the tags and their engineering units. The arguments win over the settings."""
    defaults, tables = settings.get("defaults", {}), settings.get("tags", {})
    groups = _units(settings, units)
    lacking = {name: unit.lacks(present) for name, unit in groups.items()}
    if strangers := unmet(tags, present) + [pattern for name in units for pattern in lacking[name]]:
        raise ValueError(f"no tag matches {strangers[0]!r}; the tags are {list(present)}")
    for name in filter(lacking.__getitem__, lacking):
        warnings.warn(f"left out the unit {name}: no tag matches {lacking[name][0]!r}", stacklevel=3)
        del groups[name]

    @cache
    def options(tag: str) -> TagOptions:
        layers = [{"unit": present.get(tag, "")}, defaults]
        layers += [
            _less_aliases(tables[name]) for name in sorted(tables, key=is_glob, reverse=True) if matches(tag, name)
        ]
        layers += [terms, *(_less_aliases(own) for pattern, own in tags.items() if matches(tag, pattern))]
        # Only the running agent has a clock for `stale_after`.
        return tag_options({key: value for layer in layers for key, value in layer.items() if key != "stale_after"})

    plan = Plan(options, groups, interims=False)
    plan.check_accuracies()
    return plan


def _less_aliases(terms: Terms) -> Terms:
    return {key: value for key, value in terms.items() if key != "aliases"}


def _units(settings: Mapping[str, Any], units: Mapping[str, UnitTerms]) -> dict[str, UnitOptions]:
    return {name: _unit(name, unit) for name, unit in {**settings.get("units", {}), **units}.items()}


def _unit(name: str, unit: UnitTerms) -> UnitOptions:
    if isinstance(unit, UnitOptions):
        return unit
    given = dict(unit) if isinstance(unit, Mapping) else {"tags": unit}
    known = [field.name for field in fields(UnitOptions)]
    if strangers := given.keys() - known:
        raise TypeError(f"the unit {name} has no option {min(strangers)!r}; the options are {', '.join(known)}")
    try:
        return UnitOptions.of(given | {key: duration(key, given[key]) for key in given.keys() & _DURATIONS})
    except (ValueError, TypeError) as error:
        raise ValueError(f"units.{name}: {error}") from None
