"""The report of `hazard distance`."""

import math
from collections.abc import Sequence

from steadywatch.hazard.plan import plan
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.report import Drawing, Part, Report, Table
from steadywatch.hazard.screening import Conditions, Finding
from steadywatch.hazard.site import Site

HEADER = ("Source", "Release", "Limit", "Reach", "Weather", "Neighbours within it")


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


def distance_report(site: Site, findings: Sequence[Finding], known: Conditions) -> Report:
    open_ones = [name for name, it in (("wind speed", known.wind), ("stability class", known.stability)) if it is None]
    note = "Toxic limits hold at up to 1.5 m above the ground, and the flammable one at any height."
    if open_ones:
        note += f" Each row takes its worst {' and '.join(open_ones)}."
    parts: list[Part] = [Table("How far downwind", HEADER, [_row(site, it) for it in findings], note)]
    parts += filter(None, [" ".join(dict.fromkeys(flag for finding in findings for flag in finding.flags))])
    parts += [Drawing("The surroundings", plan(site, findings)), Drawing("The plant", plan(site, findings, close=True))]
    return Report(f"Reach of a gas leak: {site.name}", parts)
