"""Which tags are sensors of one kind, and should be judged alike."""

import re
from collections.abc import Callable, Mapping
from statistics import median_high

from steadywatch.detectors.suggest.findings import TagFinding
from steadywatch.detectors.suggest.trial import Choice

RATIOS = 2.5, 6.0, 4.0  # by which their noises, windows and tolerances may differ


def grouped(findings: Mapping[str, TagFinding], belongs: Callable[[str, str], bool]) -> list[dict[str, TagFinding]]:
    """Groups of two or more. Each tag joins the first group with whose first tag it `belongs`."""
    groups: dict[str, dict[str, TagFinding]] = {}
    for name, found in findings.items():
        groups.setdefault(next((first for first in groups if belongs(first, name)), name), {})[name] = found
    return [group for group in groups.values() if len(group) > 1]


def like_sensors(findings: Mapping[str, TagFinding]) -> list[dict[str, TagFinding]]:
    """They share an engineering unit, or else a name but for its numbers; and they behave much the same."""
    families = {
        name: (it.unit or re.sub(r"\d+|[_ -][a-zA-Z]$", "", name), it.kind.get("cycle"), tuple(it.kind))
        for name, it in findings.items()
    }
    return grouped(findings, lambda a, b: families[a] == families[b] and _alike(findings[a], findings[b]))


def _alike(one: TagFinding, other: TagFinding) -> bool:
    if not (one.choice and other.choice):
        return False
    pairs = zip((one.noise, *one.choice), (other.noise, *other.choice), strict=True)
    return all(max(pair) <= ratio * min(pair) for pair, ratio in zip(pairs, RATIOS, strict=True))


def shared_settings(group: list[TagFinding]) -> list[Choice]:
    """Windows and tolerances to try on all of them, the most likely first."""
    windows, tolerances = zip(*(found.choice for found in group if found.choice), strict=True)
    middle = median_high(windows)
    pairs = (middle, median_high(tolerances)), (middle, max(tolerances)), (max(windows), max(tolerances))
    return [Choice(*pair) for pair in dict.fromkeys(pairs)]
