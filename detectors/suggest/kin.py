"""Which tags are sensors of one kind, and should be judged alike."""

import re
from collections.abc import Callable, Mapping
from statistics import median_high

from steadywatch.detectors.suggest.findings import Finding
from steadywatch.detectors.suggest.trial import Choice

NOISE_RATIO, TOLERANCE_RATIO, WINDOW_RATIO = 2.5, 4.0, 6.0


def grouped(findings: Mapping[str, Finding], belongs: Callable[[str, str], bool]) -> list[dict[str, Finding]]:
    """Groups of two or more. Each tag joins the first group with whose first tag it `belongs`."""
    groups: dict[str, dict[str, Finding]] = {}
    for name, found in findings.items():
        groups.setdefault(next((first for first in groups if belongs(first, name)), name), {})[name] = found
    return [group for group in groups.values() if len(group) > 1]


def like_sensors(findings: Mapping[str, Finding]) -> list[dict[str, Finding]]:
    """They share an engineering unit, or else a name but for its numbers; and they behave much the same."""
    families = {
        name: (it.unit or re.sub(r"\d+|[_ -][a-zA-Z]$", "", name), it.kind.get("cycle"), tuple(it.kind))
        for name, it in findings.items()
    }
    return grouped(findings, lambda a, b: families[a] == families[b] and _alike(findings[a], findings[b]))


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
