"""The report of `hazard distance`."""

import math
from typing import Any

from steadywatch.hazard.dispersion import Zone
from steadywatch.hazard.errors import HazardError
from steadywatch.hazard.gases import PPM
from steadywatch.hazard.plan import plan
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.report import Drawing, Part, Report, TextTable
from steadywatch.hazard.screening import Conditions, Finding, screen
from steadywatch.hazard.site import BLOCKED, Leak, Site, Source
from steadywatch.hazard.tables import checked

HEADER = ("Limit", "Reach", "Case", "Neighbours within it")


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


def _reach(zone: Zone) -> str:
    if zone.reach:
        return f"{'over ' if zone.reach >= FARTHEST else ''}{math.ceil(zone.reach):,} m"
    peak, unit = (100 * zone.peak / PPM, "%") if zone.limit.kind == "flammable" else (zone.peak, "ppm")
    return f"not reached: peak {round(float(f'{peak:.3g}'), 4):,.10g} {unit}"


def _case(finding: Finding) -> str:
    weather = finding.zone.weather
    stability = f"{'near ' if weather.offset else ''}class {weather.stability}"
    return ", ".join(filter(None, [stability, f"{weather.wind:.3g} m/s", finding.way]))


def _table(site: Site, findings: list[Finding]) -> TextTable:
    """Of one source. A pool's rate follows the weather, and is given for the furthest reach."""
    source, release = findings[0].source, max(findings, key=lambda it: it.zone.reach).release
    gas = f"biogas with {source.h2s:,g} ppm H2S" if release.gas.name == "biogas" else release.gas.name
    rows = [[it.zone.limit.name, _reach(it.zone), _case(it), ", ".join(it.neighbours(site))] for it in findings]
    return TextTable(f"{source.name}: {gas}, {release.rate:.3g} kg/s for {release.duration:,.0f} s", HEADER, rows)


def distance_report(site: Site, name: str | None, new: dict[str, Any], known: Conditions, ppm: float | None) -> Report:
    by_source = [screen(site, source, known, ppm) for source in _sources(site, name, new)]
    findings = [finding for some in by_source for finding in some]
    notes = ["Toxic limits hold at up to 1.5 m above the ground, and the flammable one at any height."]
    if unknown := [what for what, it in (("wind speed", known.wind), ("class", known.stability)) if it is None]:
        notes.append(f"Each row takes its worst {' and '.join(unknown)}.")
    if any(BLOCKED in it.way and it.source.jet is None for it in findings):
        notes.append('A blocked jet reaches further: where nothing stands in its way, give the source jet = "free".')
    notes += dict.fromkeys(flag for finding in findings for flag in finding.flags)
    parts: list[Part] = [*(_table(site, some) for some in by_source), " ".join(notes)]
    parts += [Drawing("The surroundings", plan(site, findings)), Drawing("The plant", plan(site, findings, close=True))]
    return Report(f"Reach of a gas leak: {site.name}", parts)
