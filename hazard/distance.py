"""The report of `hazard distance`."""

import math
from typing import Any

from steadywatch.hazard.errors import HazardError
from steadywatch.hazard.plan import plan
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.report import Drawing, Part, Report, Table
from steadywatch.hazard.screening import Conditions, Finding, screen
from steadywatch.hazard.site import Leak, Site, Source
from steadywatch.hazard.tables import checked

HEADER = ("Source", "Release", "Limit", "Reach", "Weather", "Neighbours within it")


def _sources(site: Site, name: str | None, changes: dict[str, Any]) -> list[Source]:
    """Each with those of the changes that fit it. A gas or a rate makes a new leak out of the first."""
    chosen = [it for it in site.sources if name in (None, it.name)]
    if not chosen:
        names = ", ".join(it.name for it in site.sources)
        raise HazardError(f"no source is named {name!r}: give one of {names}" if names else "add a holder or a leak")
    if changes.keys() & {"gas", "rate"}:
        kept = {"x", "y"} if "gas" in changes else {"x", "y", "gas", "methane", "h2s"}
        given = {key: it for key, it in changes.items() if key in Leak.model_fields}
        chosen = [checked(Leak, {"name": "leak"} | chosen[0].model_dump(include=kept, exclude_unset=True) | given)]
    taken = [{key: changes[key] for key in changes.keys() & it.in_use} for it in chosen]
    if unused := set(changes).difference(*taken):
        raise HazardError(f"{min(unused)}: not for this source: leave it out, or choose another with --source")
    return [checked(type(it), it.model_dump(exclude_unset=True) | new) for it, new in zip(chosen, taken, strict=True)]


def _row(site: Site, finding: Finding) -> list[str]:
    release, zone = finding.release, finding.zone
    reach = f"{'over ' if zone.reach >= FARTHEST else ''}{math.ceil(zone.reach):,} m"
    gas = f"biogas with {finding.source.h2s:,g} ppm H2S" if release.gas.name == "biogas" else release.gas.name
    return [
        finding.source.name,
        f"{gas}, {release.rate:.3g} kg/s for {release.duration:,.0f} s",
        zone.limit.name,
        reach if zone.reach else "not reached",
        f"class {zone.weather.stability}, {zone.weather.wind:.3g} m/s" if zone.reach else "",
        ", ".join(finding.neighbours(site)),
    ]


def distance_report(
    site: Site, name: str | None, changes: dict[str, Any], known: Conditions, ppm: float | None
) -> Report:
    findings = [found for source in _sources(site, name, changes) for found in screen(site, source, known, ppm)]
    open_ones = [name for name, it in (("wind speed", known.wind), ("stability class", known.stability)) if it is None]
    note = "Toxic limits hold at up to 1.5 m above the ground, and the flammable one at any height."
    if open_ones:
        note += f" Each row takes its worst {' and '.join(open_ones)}."
    parts: list[Part] = [Table("How far downwind", HEADER, [_row(site, it) for it in findings], note)]
    parts += filter(None, [" ".join(dict.fromkeys(flag for finding in findings for flag in finding.flags))])
    parts += [Drawing("The surroundings", plan(site, findings)), Drawing("The plant", plan(site, findings, close=True))]
    return Report(f"Reach of a gas leak: {site.name}", parts)
