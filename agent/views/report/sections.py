"""The report's tables."""

import math
from collections.abc import Sequence

import polars as pl

from steadywatch.agent.replay import frames, wording
from steadywatch.agent.replay.results import Results
from steadywatch.agent.views.report import happened
from steadywatch.agent.views.report.answers import operating_points
from steadywatch.agent.views.report.parts import ReportTable, Section
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.options import TagOptions

TITLES = {
    **{name: name.capitalize() for name in ("tag", "start", "end", "samples", "outliers", "unit", "flat", "amount")},
    **{name: name.capitalize() for name in ("mean", "std", "min", "max", "tolerance", "reconciled", "suspect")},
    "unit_name": "Unit name",
    "slope_per_hour": "Slope/h",
    "std_error": "Standard error",
    "reconciled_std_error": "Its standard error",
    "correction": "Correction",
    "bias": "Likely bias",
    "unit_off": "Unit off",
    "unit_off_share": "",
    "window_seconds": "",
}
SCALES = {
    **dict.fromkeys(("mean", "min", "max"), ("std", "tolerance", "std_error")),
    **{name: (name,) for name in ("std", "tolerance", "slope_per_hour", "std_error", "reconciled_std_error")},
    **dict.fromkeys(("reconciled", "correction", "bias"), ("reconciled_std_error",)),
}


def periods(results: Results) -> ReportTable:
    first = ["tag", "start", "end", "mean", "unit"]
    return ReportTable(
        "periods", frames.period_frame(results).select(*first, pl.exclude(first)), TITLES, SCALES, rare=["flat"]
    )


def unit_periods(results: Results) -> Section | None:
    if not results.units:
        return None
    table = ReportTable("unit-periods", frames.unit_period_frame(results), TITLES, SCALES)
    lead = "Each tag's mean, with a standard error that allows for autocorrelation."
    return Section("unit-periods", "Unit periods", lead, [table])


def alerts(results: Results) -> Section | None:
    if results.alerts is None:
        return None
    frame = frames.alert_frame(results).select("text", "start", "end", pl.exclude("start", "end", "text"))
    titles = {"start": "Rang", "end": "Cleared", "text": "Message", "severity": "Severity", "alert": "Alert"}
    table = ReportTable("alerts", frame, titles | dict.fromkeys(("unit_name", "tag", "outcome"), ""))
    lead = "What the agent would have sent, with these settings." if frame.height else "None would have rung."
    return Section("alerts", "Alerts", lead, [table] * bool(frame.height))


SECTIONS = [happened.events, alerts, unit_periods, operating_points]


def tag_settings(results: Results) -> ReportTable:
    header = ["tag", "unit", "Window", "Tolerance", "Other settings", "Readings", "Every"]
    rows = [
        [
            *(tag.name, tag.options.unit, wording.window(tag), wording.tolerance(tag), _others(tag.options)),
            *(tag.info.count, wording.sample_period(tag), *wording.shares(tag)),
        ]
        for tag in results.tags.values()
    ]
    return _table("tags", [*header, "Steady", "Transient", "Outliers", "Unknown"], rows)


def unit_settings(results: Results) -> ReportTable:
    rows = [
        [
            *(unit.name, ", ".join(unit.options.tags), ", ".join(unit.options.optional)),
            " and ".join(map(str, unit.options.running)) or "always",
            " or ".join(map(str, unit.options.planned)),
            format_duration(unit.options.min_period) if unit.options.min_period else "",
        ]
        for unit in results.units.values()
    ]
    return _table("units", ["unit_name", "Tags", "Optional", "Runs when", "Planned when", "Shortest period"], rows)


def _table(name: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> ReportTable:
    return ReportTable(name, pl.DataFrame(rows, schema=header, orient="row"), TITLES)


def _others(options: TagOptions) -> str:
    durations = {name: getattr(options, name) for name in ("cycle", "gap", "longest_silence", "min_period")}
    given = [f"{name} {format_duration(duration)}" for name, duration in durations.items() if duration]
    if options.totaliser:
        given.append("totaliser")
    if any(map(math.isfinite, options.valid_range)):
        given.append("valid_range {:g} to {:g}".format(*options.valid_range))
    if options.outlier_detector != "forest":
        given.append(options.outlier_detector)
    return ", ".join(given)
