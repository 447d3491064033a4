"""One sensor under several names. Where they have readings at once, one name is heard: a mix would look like noise."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.plan import UnitOptions, is_glob
from steadywatch.toml_file import quoted

SILENT_STEPS = 3  # sample periods, after which the next name takes over


class Aliases:
    """Each tag's names in their order of precedence: its own, and then its aliases as listed."""

    def __init__(self, tables: Mapping[str, Sequence[str]], units: Mapping[str, UnitOptions]) -> None:
        """`tables` has the aliases, if any, of each [tags.NAME]."""
        self.names = {tag: (tag, *dict.fromkeys(its)) for tag, its in tables.items() if its}
        self.owners: dict[str, str] = {}
        for tag, (_, *aliases) in self.names.items():
            for alias in aliases:
                if mistake := self._mistake(tag, alias, alias in tables):
                    raise ValueError(f"tags.{quoted(tag)}.aliases: {mistake}")
                self.owners[alias] = tag
        for name, unit in units.items():
            for alias in filter(self.owners.__contains__, (*unit.patterns, *unit.named)):
                raise ValueError(f"units.{name}: {alias!r} is an alias: write {self.owners[alias]!r}")

    def _mistake(self, tag: str, alias: str, has_table: bool) -> str:
        if is_glob(tag) or is_glob(alias):
            return "they join the names of one sensor: write each in full, with no * or ?"
        if alias == tag:
            return "it lists the tag's own name: remove that"
        if alias in self.owners:
            return f"{alias!r} is an alias of {self.owners[alias]!r} too: a name belongs to one sensor, so remove one"
        cure = f"remove [tags.{quoted(alias)}], and keep its settings here"
        return f"{alias!r} has a table of its own: {cure}" if has_table else ""

    def tag(self, name: str) -> str:
        return self.owners.get(name, name)

    def among(self, present: Iterable[str]) -> dict[str, list[str]]:
        """The tags with an alias among these names, and all their names that are."""
        there = set(present)
        found = {tag: [name for name in names if name in there] for tag, names in self.names.items()}
        return {tag: names for tag, names in found.items() if set(names) - {tag}}


def heard(records: Sequence[tuple[Times, Values]]) -> list[NDArray[np.bool_]]:
    """Which readings count, of the sorted records of one sensor's names. A good reading goes before a bad one."""
    kept = [np.zeros(len(times), np.bool_) for times, _ in records]
    for good in (True, False):
        for place, (times, values) in enumerate(records):
            free = np.isfinite(values) == good
            for other, (its_times, _) in enumerate(records):
                if other != place:
                    free &= ~_covered(times, its_times[kept[other]])
            kept[place] |= free
    return kept


def joined(records: Sequence[tuple[Times, Values]], kept: Sequence[NDArray[np.bool_]]) -> tuple[Times, Values]:
    times, values = (np.concatenate([it[part][its] for it, its in zip(records, kept, strict=True)]) for part in (0, 1))
    order = np.argsort(times, kind="stable")
    return times[order].astype(np.int64), values[order].astype(np.float64)


def unit_of(tag: str, units: Mapping[str, str]) -> str:
    """The engineering unit that a sensor's names share."""
    names = {unit: name for name, unit in units.items() if unit}
    if not are_one_unit(names):
        which = " and ".join(f"{name} is in {unit}" for unit, name in names.items())
        raise ValueError(f"tags.{quoted(tag)}.aliases: {which}: export them in one unit, or remove the alias")
    return next(iter(names), "")


def are_one_unit(units: Iterable[str]) -> bool:
    return len({re.sub(r"\W|deg", "", unit.lower().replace("³", "3")) for unit in units}) <= 1


def _covered(times: Times, by: Times) -> NDArray[np.bool_]:
    steps = np.diff(np.unique(by))
    reach = SILENT_STEPS * np.median(steps) if len(steps) >= SILENT_STEPS else 0
    around = np.concatenate(([-np.inf], by, [np.inf]))
    after = by.searchsorted(times) + 1
    return np.asarray((around[after] == times) | (around[after] - around[after - 1] <= reach))


@dataclass
class _Voice:
    first: int
    latest: int
    step: int = 0  # its sample period, which one gap doesn't stretch


class Handover:
    """The same rule for readings as they come. It can't look ahead, so a name gives way from its second reading on."""

    def __init__(self, aliases: Aliases) -> None:
        self.aliases = aliases
        self.in_use: dict[str, str] = {}  # the name that each tag was last heard by
        self._voices: dict[str, _Voice] = {}  # of good readings

    def hears(self, name: str, time: int, value: float) -> bool:
        if not (names := self.aliases.names.get(tag := self.aliases.tag(name))):
            return True
        own, good = self._voices.get(name), bool(np.isfinite(value))
        rivals = [self._voices.get(it) for it in names[: names.index(name) if good else None] if it != name]
        # A rival that has not spoken since this name began was replaced by it.
        rivals = [it for it in rivals if it and (not good or it.latest == time or (own and it.latest >= own.first))]
        if good and own:
            interval = time - own.latest
            own.latest, own.step = time, min(interval, 2 * own.step or interval) if interval > 0 else own.step
        elif good:
            self._voices[name] = _Voice(time, time)
        if any(it and abs(time - it.latest) <= SILENT_STEPS * (it.step or (own or it).step) for it in rivals):
            return False
        self.in_use[tag] = name
        return True
