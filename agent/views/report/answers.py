"""The report's section on operating points, KPIs and balances."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from steadywatch.agent.replay import frames
from steadywatch.agent.replay.answers import findings
from steadywatch.agent.replay.results import Results, UnitResult
from steadywatch.agent.replay.wording import number
from steadywatch.agent.views.report.parts import OfUnit, Plot, Points, ReportTable, Section
from steadywatch.detectors.columns import error_column

MOST_PLOTS = 60
MOST_POINTS = 6  # that a plot tells apart
_TITLES = {name: name.replace("_", " ").capitalize() for name in ("unit_name", "start", "end", "closes", "point")}
_TITLES |= {"chi_square": "χ²", "chi_square_limit": "Its limit", "hours": "", "why": "", "degrees_of_freedom": ""}


def operating_points(results: Results) -> Section | None:
    if not results.units:
        return None
    parts: list[OfUnit | str] = []
    plots_left = MOST_PLOTS
    for unit in results.units.values():
        if not unit.periods:
            parts.append(OfUnit(unit.name, f"{unit.name} has no unit period, and so no operating point."))
            continue
        frame = frames.operating_point_frame(results, [unit])
        plots = list(_plots(unit, frame["point"].to_list(), results))
        told: list[ReportTable | str] = [". ".join(findings(unit)), _table(unit, frame, results)]
        parts += (OfUnit(unit.name, part) for part in (*told, *plots[: max(plots_left, 0)]) if part)
        plots_left -= len(plots)
    if plots_left < 0:
        parts.append(f"A report draws {MOST_PLOTS} of these plots. The tables have the rest.")
    lead = (
        "One row a unit period. Those with the same point agree within the tolerances: sort by it to compare them. "
        "Values are reconciled where they can be, and ± is one standard error."
    )
    return Section("operating-points", "Operating points", lead, parts)


def _table(unit: UnitResult, frame: pl.DataFrame, results: Results) -> ReportTable:
    kpis = list(unit.options.kpis)
    first = ["start", "end", "hours", "point", *(column for kpi in kpis for column in (kpi, error_column(kpi)))]
    first += ["closes"] * bool(unit.options.balances)
    titles = _TITLES | dict.fromkeys(map(error_column, kpis), "±")
    tags = {f"{tag} (tag)" if f"{tag} (tag)" in frame.columns else tag: results.tags[tag] for tag in unit.tags}
    measures = {name: (tag.options.judged_unit, max(0, tag.tally.typical.tolerance)) for name, tag in tags.items()}
    scales = {column: [error_column(kpi)] for kpi in kpis for column in (kpi, error_column(kpi))}
    ordered = pl.DataFrame([frame[name] for name in dict.fromkeys(["unit_name", *first, *frame.columns])])
    return ReportTable(f"operating-points-{unit.name}", ordered, titles, scales, measures=measures)


def _by_point(points: Sequence[int], loads: Sequence[float], measured_in: str) -> dict[str, list[int]]:
    """The rows of the points that come back most, each under its load; and then all others."""
    common = sorted(point for point, count in Counter(points).most_common(MOST_POINTS) if count > 1)
    rows = {point: [at for at, each in enumerate(points) if each == point] for point in common}
    named = {f"point {point}: {number(loads[at[0]])} {measured_in}".rstrip(): at for point, at in rows.items()}
    others = [at for at, point in enumerate(points) if point not in rows]
    return named | ({"other points" if named else "periods": others} if others else {})


def _plots(unit: UnitResult, points: Sequence[int], results: Results) -> Iterator[Plot]:
    load, periods = unit.options.load_tag, unit.periods
    loads = [next((mean.best for mean in period.means if mean.tag == load), float("nan")) for period in periods]
    measured_in = results.tags[load].options.judged_unit if load in results.tags else ""
    groups, against = _by_point(points, loads, measured_in), f"{load} ({measured_in})" if measured_in else load

    def plotted(kpi: int, across: Sequence[float]) -> list[Points]:
        rows = [(x, *it.kpis[kpi][1:3], (it.start, it.end)) for x, it in zip(across, periods, strict=True)]
        return [Points(name, *zip(*(rows[at] for at in group), strict=True)) for name, group in groups.items()]

    times = [(period.start + period.end) // 2 for period in periods]
    for position, name in enumerate(unit.options.kpis):
        yield Plot(f"{name} over time", "", "", plotted(position, times), over_time=True)
        yield Plot(f"{name} against load", against, "", plotted(position, loads))
    if unit.options.balances:
        from steadywatch.detectors.balances.drift import corrections

        series = [
            Points(tag, [time for time, _ in rows], [100 * it.correction / abs(it.reconciled) for _, it in rows])
            for tag, rows in corrections(unit.periods).items()
        ]
        if series:
            yield Plot(f"Corrections to the meters of {unit.name}", "", "% of the value", series, over_time=True)
