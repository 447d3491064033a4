"""When a unit gives its KPIs and balances, and with which accuracies."""

from collections.abc import Callable, Iterable

from steadywatch.detectors.durations import HOUR, SECOND
from steadywatch.detectors.events import Interim, UnitEvent, UnitPeriod
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions

SHORTEST_INTERVAL, LONGEST_INTERVAL = 5 * SECOND, HOUR  # by default


def interim_interval(unit: UnitOptions, plan: Plan) -> int:
    """By default the longest window among the formulas' tags, as a fast process wants its answers sooner."""
    if not (unit.named and plan.interims):
        return 0
    window = max(plan.options(tag).window or LONGEST_INTERVAL for tag in unit.named)
    return unit.kpi_interval or min(max(window, SHORTEST_INTERVAL), LONGEST_INTERVAL)


def answered(
    found: Iterable[UnitPeriod | Interim], unit: UnitOptions, options: Callable[[str], TagOptions]
) -> list[UnitEvent]:
    if not (unit.kpis or unit.balances):
        return list(found)
    from steadywatch.detectors.balances.answers import answer  # scipy is slow to load

    def solved(period: UnitPeriod) -> UnitPeriod:
        named = {mean.tag for mean in period.means}.intersection(unit.named)
        ranges = {tag: options(tag).valid_range for tag in named if not options(tag).totaliser}
        return answer(period, unit.equations, unit.formulas, unit.unmeasured, lambda tag: options(tag).accuracy, ranges)

    return [Interim(it.unit, solved(it.period)) if isinstance(it, Interim) else solved(it) for it in found]
