"""Settings for all the tags of a record."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.suggest.findings import Advice, Setting, TagFinding, finding
from steadywatch.detectors.suggest.kin import like_sensors, shared_settings
from steadywatch.detectors.suggest.study import Study, Unusable, good_readings, study
from steadywatch.detectors.suggest.trial import Choice, attempt, nearest
from steadywatch.detectors.suggest.units import propose_units
from steadywatch.detectors.words import some

MOMENTS = 5000  # at which the tags are compared
SAMPLED_TAGS = 20  # that show when there are readings


class Recording(NamedTuple):
    """`units` has each tag's engineering unit, or "". `read` gives a tag's times and values, a bad one as NaN."""

    units: Mapping[str, str]
    read: Callable[[str], tuple[Times, Values]]
    first: int
    last: int


class Suggestion(NamedTuple):
    """`unusable` says, for each tag that could not be studied, why not."""

    tags: dict[str, Advice]
    units: dict[str, Advice]
    unusable: dict[str, str]


def suggest(record: Recording, map: Callable[..., Any] = map) -> Suggestion:
    """Only one tag's readings are held at a time, or one for each thread of `map`."""
    moments = _moments(record)
    found = dict(zip(record.units, map(lambda name: _find(record, name, moments), record.units), strict=True))
    findings = {name: it for name, it in found.items() if isinstance(it, TagFinding)}
    for shared in map(lambda group: _share(record, group, moments), like_sensors(findings)):
        found |= shared
    tags = {
        name: it.advice if isinstance(it, TagFinding) else Advice({"unit": Setting(unit)} if unit else {}, [it])
        for (name, it), unit in zip(found.items(), record.units.values(), strict=True)
    }
    return Suggestion(tags, propose_units(findings), {name: it for name, it in found.items() if isinstance(it, str)})


def _moments(record: Recording) -> Times:
    """Evenly spread over the time with readings: the weeks between two runs would leave few for the runs."""
    some = (record.read(name)[0] for name in list(record.units)[:: 1 + len(record.units) // SAMPLED_TAGS])
    times = np.unique(np.concatenate([[record.first, record.last], *(it[:: 1 + len(it) // MOMENTS] for it in some)]))
    steps = np.diff(times, append=times[-1])
    spent = np.cumsum(np.minimum(steps, 3 * np.quantile(steps, 0.99)), dtype=np.float64)
    return np.asarray(np.interp(np.linspace(0, spent[-1], MOMENTS), np.r_[0, spent[:-1]], times), np.int64)


def _study(record: Recording, name: str) -> Study:
    return study(name, record.units[name], *good_readings(*record.read(name)))


def _find(record: Recording, name: str, moments: Times) -> TagFinding | str:
    try:
        studied = _study(record, name)
    except Unusable as why:
        return str(why)
    return finding(studied, record.units[name], nearest(studied), moments)


def _share(record: Recording, group: Mapping[str, TagFinding], moments: Times) -> dict[str, TagFinding]:
    """The group under the settings that suit most of it. A tag that they would harm keeps its own."""
    best: dict[str, TagFinding] = {}
    for choice in shared_settings(list(group.values())):
        suited = {name: it for name, own in group.items() if (it := _under(record, name, own, choice, moments))}
        best = max(best, suited, key=len)
        if len(best) == len(group):
            break
    if len(best) < 2:
        return {}
    for name, it in best.items():
        others = [other for other in best if other != name]
        it.advice.notes.append(f"Its settings are shared with like sensors: {some(others, 3)}.")
    return best


def _under(record: Recording, name: str, own: TagFinding, choice: Choice, moments: Times) -> TagFinding | None:
    if choice == own.choice:
        return own
    studied = _study(record, name)
    trial = attempt(studied, choice)
    return finding(studied, own.unit, trial, moments) if trial.agrees else None
