"""Which of a unit's tags define its state, which only get a mean, and which are no measurements."""

import re
from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.suggest.findings import TagFinding
from steadywatch.detectors.suggest.trace import Mask, runs

RELATED = 0.5  # the correlation of two tags that follow one process
COVERED = 0.9  # of the running time, for which a required tag has readings
LEFT_STEADY = 0.5  # of the time for which the leading tag holds, once all the required tags have had their say
MINOR = 0.02  # of that time: a tag that shows fewer further moves adds little
EARLY = 3  # of the moments at which the tags are compared
FEW, MOST = 3, 5  # required tags

_SET_POINT = re.compile(r"\b(sp|sv|set|setp(oin)?t|\w*soll\w*|target|demand|cmd|command|consigne|limit)\b")
_SPARE = re.compile(r"\b(spare|reserved?|unused|not used|dummy|frei|riserva)\b")
_AUXILIARY = re.compile(
    r"\b(amb|ambient|outside|outdoor|au(ss|ß)en\w*|room|weather|wind|baro\w*|cabinet|cpu|batt\w*|rssi|vib\w*|"
    r"valve|mixer|stirrer|agitator|heating)\b|\b(op|mv)$"
)
_LOAD = re.compile(r"(feed|flow|flow ?rate|load|power|speed|gas|durchfluss|leistung|portata)( pv)?$|\bf[it]c?( pv)?$")
_LOAD_UNIT = re.compile(r"(?i).*/(h|hr|min|d)|[km]w|s?lpm|gpm|sccm")
_RUN_SIGNAL = re.compile(r"\b(run|running|on|betrieb|läuft)$")


def _spelled(name: str) -> str:
    """
    >>> _spelled("plant/TIC101.SetPoint_2")
    'plant tic set point'
    """
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def is_switch(found: TagFinding) -> bool:
    return bool(np.mean(np.isin(found.levels, (0, 1)) | np.isnan(found.levels)) > 0.99 and (found.levels == 1).any())


def says_running(name: str, found: TagFinding) -> bool:
    return is_switch(found) and bool(_RUN_SIGNAL.search(_spelled(name)))


def is_measured(name: str, found: TagFinding) -> bool:
    """It is no switch, set point or spare channel, by its name or by its readings."""
    own = _spelled(name)
    return not (found.stepped or is_switch(found) or _SET_POINT.search(own) or _SPARE.search(own))


def is_auxiliary(name: str) -> bool:
    """The weather or an actuator may move while the process holds."""
    return bool(_AUXILIARY.search(_spelled(name)))


def is_load(name: str, found: TagFinding) -> bool:
    """A flow or a power says how hard a unit works, and that it works at all."""
    return bool(_LOAD.search(_spelled(name)) or _LOAD_UNIT.fullmatch(found.unit)) and not is_auxiliary(name)


def relation(one: TagFinding, other: TagFinding) -> float:
    """The size of their correlation, where both have readings."""
    both = one.known & other.known
    levels = [it.levels[both] for it in (one, other)]
    return abs(float(np.min(np.corrcoef(levels)))) if both.sum() > 10 and all(map(np.ptp, levels)) else 0.0


def covers(found: TagFinding, running: Mask) -> bool:
    return bool(found.known[running].mean() >= COVERED)


def _warns(found: TagFinding, steady: Mask) -> bool:
    """It moves well before the others do. A failure may be rare, and that is when the tag matters."""
    moving = np.append(found.known & ~found.holds, False)
    return any(end - start >= EARLY and moving[end] for start, end in runs(steady & moving[:-1]))


def defining(lead: str, tags: Mapping[str, TagFinding], running: Mask, least: float) -> list[str]:
    """The lead, and then those that follow it by `least` or more and show moves that the others miss."""
    steady = running & tags[lead].holds
    chosen, whole = [lead], steady.sum()
    others = (name for name, it in tags.items() if name != lead and covers(it, running) and not is_auxiliary(name))
    follows = {name: share for name in others if (share := relation(tags[lead], tags[name])) >= least}
    while len(chosen) < MOST:
        left = {name: (steady & tags[name].holds).sum() for name in follows if name not in chosen}
        adds = {name: (steady.sum() - its) / max(whole, 1) for name, its in left.items() if its >= LEFT_STEADY * whole}
        wanted = (name for name in adds if len(chosen) < FEW or adds[name] > MINOR or _warns(tags[name], steady))
        if not (worth := list(wanted)):
            break
        loads = sum(is_load(name, tags[name]) for name in chosen)  # two: what goes in, and what comes out
        worth = [name for name in worth if loads < 2 and is_load(name, tags[name])] or worth
        chosen.append(max(worth, key=lambda name: follows[name] * (adds[name] + MINOR)))
        steady = steady & tags[chosen[-1]].holds
    return [name for name in tags if name in chosen]
