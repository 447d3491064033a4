"""Whether the names in the settings are those of the sources. Only evidence fails: a tag may just be slow."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import Settings
from steadywatch.agent.sightings import Sightings
from steadywatch.agent.words import counted, some
from steadywatch.detectors.plan import is_glob, matches
from steadywatch.toml_file import quoted

LISTED = 20
_SEPARATOR = re.compile(r"[/.\\:]")


class _Twin(NamedTuple):
    """A tag that a name would match but for a prefix. The tag has `more` in front, or the name has `less`."""

    name: str
    tag: str
    more: str = ""
    less: str = ""


def named_tags(settings: Settings) -> dict[str, list[str]]:
    """The names and globs in the settings, by the key that holds them."""
    named = {"tags": list(settings.tags)}
    for name, table in settings.units.items():
        unit = table.options()
        keys = {
            "tags": unit.tags,
            "optional": unit.optional,
            "running_when": [condition.tag for condition in unit.running],
            "planned_when": [condition.tag for condition in unit.planned],
            "kpis": unit.measured(unit.formulas.values()),
            "balances": unit.measured(unit.equations.values()),
            "load": [unit.load] if unit.load else [],
        }
        named |= {f"units.{name}.{key}": list(names) for key, names in keys.items()}
    return {key: names for key, names in named.items() if names}


def compare_names(named: dict[str, list[str]], seen: Sightings) -> Iterator[str]:
    """Raises UserError on evidence of a mismatch."""
    places: dict[str, list[str]] = {}
    for key, names in named.items():
        for name in names:
            places.setdefault(name, []).append(key)
    unmet = {name: f"{quoted(name)} (in {some(keys)})" for name, keys in places.items() if name in seen.awaited}
    if twins := _twins(named, seen):
        raise UserError(f"{_difference(twins, seen)}. Not met: {some(list(unmet.values()))}")
    listed, tags = some(list(unmet.values()), LISTED), some([quoted(tag) for tag in seen.tags])
    if unmet and seen.complete:
        raise UserError(f"no source has {listed}: correct or remove each, or have a source read it. They have {tags}")
    may_come = any(names.fullmatch(name) for names in seen.silent for name in unmet)
    if seen.tags and len(unmet) == len(places) and not may_come:
        raise UserError(
            f"no tag table and no unit matches any tag that came, such as {tags}. The settings name "
            f"{some(list(unmet.values()))}: write the names as they come or, if these tags are slow, raise --wait"
        )
    yield f"{counted(len(seen.tags), 'tag')} seen, which meet {len(places) - len(unmet):,} of the {len(places):,} named"
    if unmet:
        yield f"Not yet seen, and perhaps just slow: {listed}."


def _twins(named: dict[str, list[str]], seen: Sightings) -> list[_Twin]:
    """None for a name whose folder is there, or that is listed beside its twin: that is another sensor."""
    whole = {tag.casefold(): (tag, "") for tag in seen.tags}
    tails = {tail.casefold(): (tag, head) for tag in seen.tags for head, tail in _cuts(tag)} | whole
    folders = {head for tag in seen.tags for head, _ in _cuts(tag)}
    twins: dict[str, _Twin] = {}
    for names in named.values():
        for name in (name for name in names if name in seen.awaited):
            cuts = _cuts(name)
            placed = bool(cuts) and cuts[-1][0] in folders
            found = [_Twin(name, tag, more=head) for tag, head in _look_up(name, whole if placed else tails)]
            for head, tail in cuts if not placed else ():
                found += [_Twin(name, tag, less=head) for tag, _ in _look_up(tail, whole) if _is_specific(tail)]
            if twin := next((each for each in found if each.tag not in names), None):
                twins[name] = twin
    return list(twins.values())


def _cuts(name: str) -> list[tuple[str, str]]:
    """
    >>> _cuts("a/b.c")
    [('a/', 'b.c'), ('a/b.', 'c')]
    """
    return [(name[: cut.end()], name[cut.end() :]) for cut in _SEPARATOR.finditer(name)]


def _is_specific(pattern: str) -> bool:
    """What is left of `chp/*` without its folder would match anything."""
    return not is_glob(pattern[:1])


def _look_up(pattern: str, index: dict[str, tuple[str, str]]) -> list[tuple[str, str]]:
    pattern = pattern.casefold()
    if is_glob(pattern):
        return [found for name, found in index.items() if matches(name, pattern)]
    return [index[pattern]] if pattern in index else []


def _difference(twins: list[_Twin], seen: Sightings) -> str:
    """The commonest one, and its cure."""
    (more, less), count = Counter((twin.more, twin.less) for twin in twins).most_common(1)[0]
    alike = [twin for twin in twins if (twin.more, twin.less) == (more, less)]
    example = f"the settings have {quoted(alike[0].name)} where the tag is {quoted(alike[0].tag)}"
    example += f", and {count - 1:,} more like it" * (count > 1)
    if less:
        return f"{example}: take the prefix {quoted(less)} off those names"
    if not more:
        return f"{example}: write the same capitals"
    cure = f"put the prefix {quoted(more)} before those names"
    # One mapping is less work than a file full of names.
    depths, first = {twin.tag.count("/") + 1 for twin in alike}, more.count("/")
    are_topics = more.endswith("/") and all(seen.tags[twin.tag] == twin.tag for twin in alike)
    if are_topics and len(depths) == 1 and count > 1:
        levels = range(first, depths.pop())
        topic, tag = more + "/".join("+" for _ in levels), "/".join(f"{{topic.{level}}}" for level in levels)
        cure += f", or take it off the tags with topic = {quoted(topic)} and tag = {quoted(tag)} in [[mqtt.subscribe]]"
    return f"{example}: {cure}"
