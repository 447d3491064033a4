"""The report's section on KPIs and balances."""

from collections.abc import Iterator

import polars as pl

from steadywatch.agent.replay import frames
from steadywatch.agent.replay.answers import findings
from steadywatch.agent.replay.results import Results, UnitResult
from steadywatch.agent.views.report.parts import Plot, Points, ReportTable, Section
from steadywatch.detectors.columns import error_column

MOST_PLOTS = 60
_TITLES = {name: name.replace("_", " ").capitalize() for name in ("unit_name", "start", "end", "closes")}
_TITLES |= {"chi_square": "χ²", "chi_square_limit": "Its limit", "hours": "", "why": "", "degrees_of_freedom": ""}


def operating_points(results: Results) -> Section | None:
    units = [unit for unit in results.units.values() if unit.options.kpis or unit.options.balances]
    if not units:
        return None
    parts: list[ReportTable | Plot | str] = []
    plots_left = MOST_PLOTS
    for unit in units:
        if not unit.periods:
            parts.append(f"{unit.name} has no unit period, and so no operating point.")
            continue
        plots = list(_plots(unit, results))
        parts += filter(None, [". ".join(findings(unit))])
        parts += [_table(unit, results), *plots[: max(plots_left, 0)]]
        plots_left -= len(plots)
    if plots_left < 0:
        parts.append(f"A report draws {MOST_PLOTS} of these plots. The tables have the rest.")
    lead = "One row a unit period, with reconciled values where there are any. Bars reach ± one standard error."
    return Section("operating-points", "Operating points", lead, parts)


def _table(unit: UnitResult, results: Results) -> ReportTable:
    kpis = list(unit.options.kpis)
    frame = frames.operating_point_frame(results, [unit])
    first = ["start", "end", "hours", *(column for kpi in kpis for column in (kpi, error_column(kpi)))]
    first += ["closes"] * bool(unit.options.balances)
    titles = _TITLES | dict.fromkeys(map(error_column, kpis), "±")
    scales = {column: [error_column(kpi)] for kpi in kpis for column in (kpi, error_column(kpi))}
    ordered = pl.DataFrame([frame[name] for name in dict.fromkeys(["unit_name", *first, *frame.columns])])
    return ReportTable(f"operating-points-{unit.name}", ordered, titles, scales)


def _plots(unit: UnitResult, results: Results) -> Iterator[Plot]:
    load = unit.options.load_tag
    measured_in = results.tags[load].options.judged_unit if load in results.tags else ""
    times = [(period.start + period.end) // 2 for period in unit.periods]
    loads = [next((mean.best for mean in period.means if mean.tag == load), float("nan")) for period in unit.periods]
    for position, name in enumerate(unit.options.kpis):
        values, errors = zip(*(period.kpis[position][1:3] for period in unit.periods), strict=True)
        yield Plot(f"{name} over time", "", "", [Points(name, times, values, errors)], over_time=True)
        against = f"{load} ({measured_in})" if measured_in else load
        yield Plot(f"{name} against load", against, "", [Points(name, loads, values, errors)])
    if unit.options.balances:
        from steadywatch.detectors.balances.drift import corrections

        series = [
            Points(tag, [time for time, _ in rows], [100 * it.correction / abs(it.reconciled) for _, it in rows])
            for tag, rows in corrections(unit.periods).items()
        ]
        if series:
            yield Plot(f"Corrections to the meters of {unit.name}", "", "% of the value", series, over_time=True)
