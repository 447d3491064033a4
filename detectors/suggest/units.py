"""Units to propose: tags that stop together, and tags under one name that hold together."""

import re
from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.durations import DAY, format_duration
from steadywatch.detectors.suggest.figures import rounded
from steadywatch.detectors.suggest.findings import Advice, Setting, TagFinding
from steadywatch.detectors.suggest.kin import grouped
from steadywatch.detectors.suggest.trace import Mask, runs

STOPPED = 0.1  # of the running level
CLEAR = 0.01  # of the running level: noise below this can't be taken for a start
TOGETHER = 0.8  # the share of two tags' stops that they have in common
PERIOD_CYCLES = 8
FEWEST = 3
HOLDING = 0.5  # the share of the time for which the tags of a unit must all hold


def propose_units(findings: Mapping[str, TagFinding]) -> dict[str, Advice]:
    folders: dict[str, dict[str, TagFinding]] = {}
    for name, found in findings.items():
        folders.setdefault(re.sub(r"(^|[/.\\:])[^/.\\:]*$", "", name), {})[name] = found
    # A folder with one tag says nothing, and that tag may stop with any other.
    loose = {name: found for tags in folders.values() if len(tags) == 1 for name, found in tags.items()}
    folders = {folder: tags for folder, tags in folders.items() if len(tags) > 1}
    folders[""] = folders.get("", {}) | loose
    units: dict[str, Advice] = {}
    for folder, tags in folders.items():
        for advice in _units_of(folder, tags):
            cycles = (tags[name].kind.get("cycle", 0) for name in advice.settings["tags"].value)
            if cycle := max(cycles):
                why = "A mean over fewer cycles than this is too rough to use."
                advice.settings["min_period"] = Setting(format_duration(PERIOD_CYCLES * cycle), why)
            short = re.sub(r"\W+", "_", re.split(r"[/.\\:]", folder)[-1])[:60] or "unit"
            numbered = (f"{short}_{number}" if number > 1 else short for number in range(1, len(units) + 2))
            units[next(name for name in numbered if name not in units)] = advice
    return units


def _units_of(folder: str, tags: Mapping[str, TagFinding]) -> list[Advice]:
    measured = {name: found for name, found in tags.items() if not _is_switch(found)}
    groups = _stopping_together(measured)
    holding = [name for name, found in measured.items() if found.holds.mean() >= HOLDING]
    under = f"They are named under {folder}, and mostly hold together."
    if folder and len(groups) == 1 and set(holding) - set(groups[0]):
        members = [name for name in measured if name in holding or name in groups[0]]
        return [_stopping_unit(Setting(members, under), groups[0], tags)]
    if groups:
        return [_stopping_unit(Setting(group, "They stop and start together."), group, tags) for group in groups]
    # With no stop to go by, a unit needs more evidence: each one that is proposed can ring a phone.
    holding = [name for name in holding if _is_calm(tags[name])]
    if folder and len(holding) >= FEWEST and np.all([tags[it].holds for it in holding], axis=0).mean() >= HOLDING:
        return [Advice({"tags": Setting(holding, under)}, [])]
    return []


def _stopping_unit(members: Setting, stopping: list[str], tags: Mapping[str, TagFinding]) -> Advice:
    """The clearest of the plain readings says whether it runs: a rate or a cycle's mean is no reading."""
    settings, notes = {"tags": members}, []
    if plain := [name for name in stopping if not {"cycle", "totaliser"} & set(tags[name].kind)]:
        lead = min(plain, key=lambda name: max(tags[name].noise / _running_level(tags[name]), CLEAR))
        stops, level = _stops(tags[lead]), _running_level(tags[lead])
        why = f"It runs at about {level:.3g} {tags[lead].unit}".rstrip()
        why += f", and is near zero for {100 * stops.mean():.0f} % of the record (stops: {len(runs(stops))})."
        settings["running_when"] = Setting({"tag": lead, "above": rounded(STOPPED * level)}, why)
        for name, found in tags.items():
            if _is_switch(found) and _overlap(stops, found.levels == 0) >= TOGETHER:
                notes.append(f"{name} is 0 in its stops. If that is a request, and stays 1 in a trip, add this line:")
                notes.append(f'planned_when = {{ tag = "{name}", below = 0.5 }}')
    return Advice(settings, notes)


def _stopping_together(tags: Mapping[str, TagFinding]) -> list[list[str]]:
    stops = {name: stopped for name, found in tags.items() if 0.005 < (stopped := _stops(found)).mean() < 0.95}
    groups = grouped({name: tags[name] for name in stops}, lambda a, b: _overlap(stops[a], stops[b]) >= TOGETHER)
    return [list(group) for group in groups]


def _running_level(found: TagFinding) -> float:
    levels = np.nan_to_num(found.levels).clip(0)
    return float(np.median(levels[levels >= np.quantile(levels, 0.98) / 3]))


def _stops(found: TagFinding) -> Mask:
    """Near zero; but a signal that only passes through zero doesn't stop."""
    level = _running_level(found)
    near = np.abs(found.levels) < STOPPED * level
    return near & bool(found.holds[near].sum() > 0.3 * near.sum() and np.mean(found.levels < -STOPPED * level) < 0.01)


def _overlap(one: Mask, other: Mask) -> float:
    return int((one & other).sum()) / max(int((one | other).sum()), 1)


def _is_calm(found: TagFinding) -> bool:
    """It is mostly steady, and neither rests at zero nor follows the day, as a gas holder and the weather do."""
    rests = _stops(found) | (found.levels == 0)
    return bool(found.holds.mean() >= HOLDING and rests.mean() < 1 - TOGETHER and found.kind.get("cycle", 0) < DAY)


def _is_switch(found: TagFinding) -> bool:
    return bool(np.mean(np.isin(found.levels, (0, 1)) | np.isnan(found.levels)) > 0.99 and (found.levels == 1).any())
