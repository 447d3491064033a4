"""Which tags are sensors of one kind, and should be judged alike."""

import re
from collections.abc import Mapping
from statistics import median_high

from steadywatch.detectors.suggest.findings import Finding
from steadywatch.detectors.suggest.trial import Choice

NOISE_RATIO, TOLERANCE_RATIO, WINDOW_RATIO = 2.5, 4.0, 6.0


def like_sensors(findings: Mapping[str, Finding]) -> list[list[str]]:
    """They share an engineering unit, or else a name but for its numbers; and they behave much the same."""
    families: dict[object, list[list[str]]] = {}
    for name, found in findings.items():
        family = found.unit or re.sub(r"\d+|[_ -][a-zA-Z]$", "", name), found.kind.get("cycle"), tuple(found.kind)
        groups = families.setdefault(family, [])
        group = next((group for group in groups if _alike(findings[group[0]], found)), [])
        if not group:
            groups.append(group)
        group.append(name)
    return [group for groups in families.values() for group in groups if len(group) > 1]


def _alike(one: Finding, other: Finding) -> bool:
    return (
        _within(one.noise, other.noise, NOISE_RATIO)
        and _within(one.choice.tolerance, other.choice.tolerance, TOLERANCE_RATIO)
        and _within(one.choice.window, other.choice.window, WINDOW_RATIO)
    )


def _within(one: float, other: float, ratio: float) -> bool:
    return max(one, other) <= ratio * min(one, other)


def shared_settings(group: list[Finding]) -> list[Choice]:
    """Windows and tolerances to try on all of them, the most likely first."""
    windows, tolerances, scales = zip(*(found.choice for found in group), strict=True)
    middle = median_high(windows)
    pairs = (middle, median_high(tolerances)), (middle, max(tolerances)), (max(windows), max(tolerances))
    return [Choice(*pair, every) for every in sorted(set(scales), reverse=True) for pair in dict.fromkeys(pairs)]
