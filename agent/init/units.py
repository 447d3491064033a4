"""Units from the tags' names alone: a folder of tags is a unit or, if it is too large, each of its areas."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import tomlkit

from steadywatch.agent.init.survey import SourceSurvey
from steadywatch.agent.payloads.usual import word
from steadywatch.agent.settings.writing import comment, toml_value
from steadywatch.detectors.plan import is_glob, matches
from steadywatch.detectors.proposing import STOPPED, rounded, unused_name

MOST_UNITS = 20
LARGEST_UNIT = 40  # more tags than this are hardly ever steady all at once

# A dot between digits is part of a name, as in PM2.5. A last level such as `value` names no sensor.
_LEAF = re.compile(r"(.*?)((?:[^/.\\]|(?<=\d)\.(?=\d))*)((?:[/.](?:value|val|pv|state))?)", re.IGNORECASE)
# As in FT101 or 20-FT-101, whose areas are 1 and 20; or the first word, as in CHP_Power.
_AREA = re.compile(
    r"(?P<prefix>\d+)[-_ ]?[A-Z]{1,5}[-_ ]?\d|[A-Z]{1,5}[-_ ]?(?P<hundreds>\d+)\d\d(?!\d)|(?P<word>[^\W_]+)[-_ ]"
)
_RUNNING = {"running", "isrunning", "inoperation", "inbetrieb"}
_REQUESTS = {"runrequest", "startrequest", "runcommand"}
_POWER = {"power", "activepower", "electricalpower", "kw", "leistung", "wirkleistung"}
# A folder's whole name or last word. Weather and a gas holder move all day, and each unit can ring a phone.
_NO_UNIT = re.compile(
    r"(?<![a-z])(weather|wetter|meteo|(gas)?holder|gasspeicher|diagnostics|statistics|homeassistant|deviceset)[/.\\]",
    re.IGNORECASE,
)
# How a name ends. A total power or flow is a sum of readings, not a counter.
_NEVER_STILL = re.compile(
    r"(^(?!.*(power|flow)).*total|totali[sz]er|count(er)?|hours|energy|kwh|z(ae|ä)hler|stunden|uptime|runtime"
    r"|heartbeat|watchdog|rssi|linkquality|holder.?level)$|^(ambient|outdoor)",
    re.IGNORECASE,
)
_EXAMPLE = """\
# [units.chp]
# tags = ["plant/chp/*"]
# running_when = { tag = "plant/chp/power", above = 50 }"""


class Folder(NamedTuple):
    """`path` ends in its separator, or is empty. `leaves` holds each tag's own name within it."""

    path: str
    leaves: dict[str, str]
    area: str = ""


def find_units(survey: SourceSurvey) -> dict[str, Folder]:
    """By name. Those with the most current tags come first."""
    folders: dict[str, Folder] = {}
    for tag in sorted(survey.tags):
        if parts := _LEAF.fullmatch(tag):
            folders.setdefault(parts[1], Folder(parts[1], {})).leaves[tag] = parts[2]
    fitting = [part for folder in folders.values() for part in _parts(folder) if _is_unit(part, survey)]
    fitting.sort(key=lambda folder: -len(survey.current.intersection(folder.leaves)))
    return dict(zip(_names([it.path + it.area or "plant" for it in fitting]), fitting, strict=True))


def _measured(folder: Folder) -> int:
    return sum(not _NEVER_STILL.search(leaf) for leaf in folder.leaves.values())


def _parts(folder: Folder) -> list[Folder]:
    if _measured(folder) <= LARGEST_UNIT:
        return [folder]
    areas: dict[str, Folder] = {}
    for tag, leaf in folder.leaves.items():
        if found := _AREA.match(leaf):
            area = found["word"] or f"area_{found['prefix'] or found['hundreds']}"
            own_name = leaf[found.end() :] if found["word"] else leaf
            areas.setdefault(area, Folder(folder.path, {}, f"{area}/")).leaves[tag] = own_name
    return list(areas.values())


def _is_unit(folder: Folder, survey: SourceSurvey) -> bool:
    """A * or ? can't be escaped, so a name with one must not take in another folder's tags."""
    if not 2 <= _measured(folder) <= LARGEST_UNIT or _NO_UNIT.search(folder.path + folder.area):
        return False
    globs = [_literal(tag) for tag in folder.leaves if is_glob(tag)]
    return all(tag in folder.leaves for glob in globs for tag in survey.tags if matches(tag, glob))


def _literal(name: str) -> str:
    return name.replace("*", "?")


def _names(paths: Sequence[str]) -> list[str]:
    """The last level of each, or as many as tell it from the others.

    >>> _names(["farm/chp/", "east/pump/", "west/pump/", "west.pump."])
    ['chp', 'east_pump', 'west_pump', 'west_pump_2']
    """
    levels = [[re.sub(r"\W+", "_", it).strip("_") for it in re.split(r"[/.\\]", path)] for path in paths]
    levels = [[it for it in each if it] or ["unit"] for each in levels]
    endings: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
    for each in levels:
        for count in range(1, len(each) + 1):
            endings.setdefault(tuple(each[-count:]), set()).add(tuple(each))
    names: dict[str, None] = {}
    for each in levels:
        tails = (each[-count:] for count in range(1, len(each)))
        name = "_".join(next((it for it in tails if len(endings[tuple(it)]) == 1 and not it[0].isdigit()), each))[-60:]
        names[unused_name(name, names)] = None
    return list(names)


def unit_lines(units: Mapping[str, Folder], survey: SourceSurvey) -> Iterator[str]:
    yield "# A unit is steady when all its tags are, and a trip rings once for it. With `running_when`, it can be off."
    if not units:
        yield _EXAMPLE
    for index, (name, folder) in enumerate(units.items()):
        if index:
            yield ""
        yield f"[units.{tomlkit.key(name).as_string()}]"
        yield f"tags = {toml_value(_patterns(folder, survey))}"
        if restless := [tag for tag, leaf in folder.leaves.items() if _NEVER_STILL.search(leaf) and not is_glob(tag)]:
            yield from comment("By their names, these never hold still or say nothing of the unit:")
            yield f"optional = {toml_value(restless)}"
        yield from _conditions(folder, survey)


def _patterns(folder: Folder, survey: SourceSurvey) -> list[str]:
    """A glob also takes in the slow tags that were not seen, but it would take in the folders below too."""
    glob = f"{_literal(folder.path)}*"
    if all(tag in folder.leaves for tag in survey.tags if matches(tag, glob)):
        return [glob]
    return [_literal(tag) for tag in folder.leaves]


def _conditions(folder: Folder, survey: SourceSurvey) -> Iterator[str]:
    """Only a flag that says so, and keeps coming, is well founded: one that goes stale would leave the unit unknown."""
    values = {tag: survey.tags[tag] for tag in folder.leaves if not is_glob(tag)}
    flags = [tag for tag, seen in values.items() if seen and set(seen) <= {0, 1}]
    running = [tag for tag in flags if word(folder.leaves[tag]) in _RUNNING]
    power = [tag for tag, seen in values.items() if word(folder.leaves[tag]) in _POWER and seen]
    if len(running) == 1 and running[0] in survey.current:
        yield f"running_when = {toml_value({'tag': running[0], 'above': 0.5})}"
    elif running:
        yield f"# running_when = {toml_value({'tag': running[0], 'above': 0.5})}  # if it is sent regularly"
    elif power:
        now = max(values[power[0]])
        condition = {"tag": power[0], "above": rounded(STOPPED * now) if now > 0 else 1}
        yield f"# running_when = {toml_value(condition)}  # it read {now:g}; a tenth of its load will do"
    else:
        yield '# running_when = { tag = "NAME", above = 0.5 }'
    for tag in [tag for tag in flags if word(folder.leaves[tag]) in _REQUESTS][:1]:
        yield f"# planned_when = {toml_value({'tag': tag, 'below': 0.5})}  # if it stays 1 in a trip"
