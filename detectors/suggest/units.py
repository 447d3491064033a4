"""Units to propose: tags that stop together, that follow each other, or that hold together under one name."""

import re
from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.durations import DAY, format_duration
from steadywatch.detectors.proposing import STOPPED, rounded, unused_name
from steadywatch.detectors.suggest.findings import Advice, Setting, TagFinding
from steadywatch.detectors.suggest.kin import grouped
from steadywatch.detectors.suggest.members import (
    RELATED,
    covers,
    defining,
    is_auxiliary,
    is_load,
    is_measured,
    is_switch,
    relation,
    says_running,
)
from steadywatch.detectors.suggest.trace import Mask, runs
from steadywatch.detectors.words import some
from steadywatch.toml_file import quoted

CLEAR = 0.01  # of the running level: noise below this can't be taken for a start
TOGETHER = 0.8  # the share of two tags' stops that they have in common
PERIOD_CYCLES = 8
FEWEST = 3
HOLDING = 0.5  # the share of the time for which the tags of a unit must all hold
LEAST_STEADY = 0.1  # the same, for tags that follow each other
RIG = 12  # so few tags, with a load among them, are one process
HUBS = 30  # tags that are tried as the one that the others follow

Findings = Mapping[str, TagFinding]


def propose_units(findings: Mapping[str, TagFinding]) -> dict[str, Advice]:
    folders: dict[str, dict[str, TagFinding]] = {}
    for name, found in findings.items():
        folders.setdefault(_folder(name), {})[name] = found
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
            units[unused_name(short, units)] = advice
    return units


def _units_of(folder: str, tags: Findings) -> list[Advice]:
    measured = {name: found for name, found in tags.items() if is_measured(name, found)}
    # Tags from several folders are no one plant, so only their stops can tie them together.
    one_plant = bool(folder) or len({_folder(name) for name in measured}) == 1
    leads = {_lead(group, tags): group for group in _stopping_together(measured)}
    if not leads and one_plant:
        leads = _stopping_alone(measured | {name: it for name, it in tags.items() if says_running(name, it)}, measured)
    members = {lead: dict.fromkeys(group) for lead, group in leads.items()}
    for name in measured.keys() - {name for group in leads.values() for name in group} if leads else ():
        share, lead = max((relation(tags[lead], tags[name]), lead) for lead in leads)
        if one_plant and (len(leads) == 1 or share >= RELATED):
            members[lead][name] = None
    if leads:
        return [_stopping_unit(lead, [it for it in measured if it in its], tags) for lead, its in members.items()]
    return _running_unit(folder, measured) if one_plant else []


def _running_unit(folder: str, tags: Findings) -> list[Advice]:
    """With no stop to go by, a unit needs more evidence: each one that is proposed can ring a phone."""
    if not (record := np.any([it.known for it in tags.values()], axis=0)).any():
        return []
    calm = [name for name, found in tags.items() if _is_calm(found)]
    named = folder and len(calm) >= FEWEST and _all_hold(calm, tags, record) >= HOLDING
    pool = {name: it for name, it in tags.items() if (name in calm if named else it.kind.get("cycle", 0) < DAY)}
    pool = {name: it for name, it in pool.items() if _resting(it) < 1 - TOGETHER}  # each of its stops would be a trip
    hubs = [name for name, it in pool.items() if covers(it, record) and not is_auxiliary(name)]
    hubs = [name for name in hubs if _all_hold([name], tags, record) >= LEAST_STEADY][:HUBS]
    if not hubs:
        return []
    loads = [name for name in hubs if is_load(name, tags[name])]
    hub = max(loads or hubs, key=lambda name: sum(relation(tags[name], tags[other]) for other in hubs))
    required = defining(hub, pool, record, 0 if named or (loads and len(tags) <= RIG) else RELATED)
    if len(required) < 2 or _all_hold(required, tags, record) < LEAST_STEADY:
        return []
    why = (
        f"They are named under {folder}, and mostly hold together."
        if named
        else "They hold together, and between them show its moves."
    )
    advice = _advice(Setting(required, why), tags, record)
    advice.notes.append("Its tags seldom fall to zero. If the unit can stop, add a running_when.")
    return [advice]


def _stopping_unit(lead: str, members: list[str], tags: Findings) -> Advice:
    stops, level = _stops(tags[lead]), _running_level(tags[lead])
    running, own = tags[lead].known & ~stops, {name: tags[name] for name in members}
    first = lead if lead in own else max(own, key=lambda name: relation(tags[lead], tags[name]))
    why = "They follow its starts and stops, and between them show its moves."
    advice = _advice(Setting(defining(first, own, running, RELATED), why), own, running)
    if _is_plain(tags[lead]):
        why = f"It runs at about {level:.3g} {tags[lead].unit}".rstrip()
        share, count = 100 * stops[tags[lead].known].mean(), len(runs(stops))
        why += f", and is near zero for {share:.0f} % of the record (stops: {count})."
        advice.settings["running_when"] = Setting({"tag": lead, "above": rounded(STOPPED * level)}, why)
        for name, found in tags.items():
            if name != lead and is_switch(found) and _overlap(stops, found.levels == 0) >= TOGETHER:
                advice.notes.append(
                    f"{name} is 0 in its stops. If that is a request, and stays 1 in a trip, add this line:"
                )
                advice.notes.append(f"planned_when = {{ tag = {quoted(name)}, below = 0.5 }}")
    return advice


def _advice(required: Setting, members: Findings, running: Mask) -> Advice:
    settings, notes = {"tags": required}, []
    if optional := [name for name in members if name not in required.value]:
        settings["optional"] = Setting(optional, "They get a mean in each period, and never block it.")
    if partial := [name for name in optional if not covers(members[name], running)]:
        notes.append(f"Part of the record lacks {some(partial)}. Join a renamed sensor with aliases.")
    return Advice(settings, notes)


def _all_hold(names: list[str], tags: Findings, within: Mask) -> float:
    return float(np.all([tags[name].holds for name in names], axis=0)[within].mean())


def _is_plain(found: TagFinding) -> bool:
    """A rate or a cycle's mean is no reading, so it can't say whether a unit runs."""
    return not {"cycle", "totaliser"} & set(found.kind)


def _lead(group: list[str], tags: Findings) -> str:
    """The clearest of the plain readings that are there all the time, and a load if it can be."""
    record = np.any([tags[name].known for name in group], axis=0)
    blur = {name: max(tags[name].noise / _running_level(tags[name]), CLEAR) for name in group}
    fit = {name: (_is_plain(it := tags[name]), covers(it, record), is_load(name, it)) for name in group}
    return max(group, key=lambda name: (fit[name], -blur[name]))


def _stopping(tags: Findings) -> dict[str, Mask]:
    stops = {name: _stops(found) for name, found in tags.items() if found.known.any()}
    return {name: its for name, its in stops.items() if 0.005 < its[tags[name].known].mean() < 0.95}


def _stopping_together(tags: Findings) -> list[list[str]]:
    stops = _stopping(tags)

    def together(one: str, other: str) -> bool:
        return _overlap(stops[one] & tags[other].known, stops[other] & tags[one].known) >= TOGETHER

    fullest_first = sorted(stops, key=lambda name: -round(tags[name].known.mean(), 1))
    return [list(group) for group in grouped({name: tags[name] for name in fullest_first}, together)]


def _stopping_alone(tags: Findings, measured: Findings) -> dict[str, list[str]]:
    """The load or run signal that most others follow without reaching zero. Any other tag at zero may just be dead."""
    follow = {
        lead: [name for name, found in measured.items() if relation(tags[lead], found) >= RELATED]
        for lead in [name for name in _stopping(tags) if is_load(name, tags[name]) or is_switch(tags[name])][:HUBS]
    }
    lead = max(follow, key=lambda name: len(follow[name]), default="")
    return {lead: follow[lead]} if len(follow.get(lead, ())) > 1 else {}


def _running_level(found: TagFinding) -> float:
    levels = np.nan_to_num(found.levels[found.known] if found.known.any() else found.levels).clip(0)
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
    holding = found.holds.sum() / max(found.known.sum(), 1)
    return bool(holding >= HOLDING and _resting(found) < 1 - TOGETHER and found.kind.get("cycle", 0) < DAY)


def _resting(found: TagFinding) -> float:
    return float((_stops(found) | (found.levels == 0)).sum() / max(found.known.sum(), 1))


def _folder(name: str) -> str:
    name = re.sub(r"(?i)[/.\\:](pv|sp|op|cv|mv|val|value)$", "", name)  # the parts of one loop
    return re.sub(r"(^|[/.\\:])[^/.\\:]*$", "", name)
