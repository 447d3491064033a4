"""What a replay says of a unit's KPIs and balances, in the summary and the report."""

from collections import Counter
from collections.abc import Iterable, Iterator

from steadywatch.agent.replay.results import UnitResult
from steadywatch.agent.replay.wording import number
from steadywatch.agent.words import counted
from steadywatch.detectors.events import Kpi, UnitPeriod


def findings(unit: UnitResult) -> Iterator[str]:
    """Sentences on the balances and on KPIs without a value, over all the unit's periods."""
    if unit.options.balances and unit.periods:
        yield from _on_balances(unit)
    empty = Counter((kpi.name, kpi.reason) for period in unit.periods for kpi in period.kpis if kpi.reason)
    for (name, reason), count in empty.most_common(5):
        yield f"{name} of {unit.name} is empty in {counted(count, 'period')}: {reason}"


def _on_balances(unit: UnitResult) -> Iterator[str]:
    from steadywatch.detectors.balances.drift import drifts
    from steadywatch.detectors.balances.suspects import FALSE_ALARMS

    tested = [period.closure.closes for period in unit.periods if period.closure and period.closure.closes is not None]
    if not tested:
        yield f"The balances of {unit.name} test nothing: {(last := unit.periods[-1].closure) and last.why}"
        return
    chance = "" if all(tested) else f"; sound meters fail {FALSE_ALARMS:.0%} by chance"
    yield f"The balances of {unit.name} close in {sum(tested):,} of {counted(len(tested), 'period')}{chance}"
    blamed = Counter(tuple(mean.tag for mean in period.means if mean.suspect) for period in unit.periods)
    if told := [f"{' or '.join(tags)} in {count:,}" for tags, count in blamed.most_common(4) if tags]:
        yield f"Suspect: {'; '.join(told)}"
    if failed := [period.closure.why for period in unit.periods if period.closure and period.closure.closes is False]:
        yield f"In the last that is open, {failed[-1]}"
    if drifting := drifts(unit.periods):
        rates = ", ".join(f"{drift.tag} {drift.per_week:+.2%}" for drift in drifting)
        yield f"At least one of these meters drifts, as their corrections grow each week: {rates}"


def kpi_text(kpis: Iterable[Kpi]) -> str:
    def told(kpi: Kpi) -> str:
        return f"({kpi.reason})" if kpi.reason else f"{number(kpi.value, kpi.std_error)} ± {kpi.std_error:.2g}"

    return ", ".join(f"{kpi.name} {told(kpi)}" for kpi in kpis)


def closure_text(period: UnitPeriod) -> str:
    if period.closure is None or period.closure.closes is None:
        return ""
    suspects = [mean.tag for mean in period.means if mean.suspect]
    blamed = " or ".join(suspects) if 0 < len(suspects) <= 2 else counted(len(suspects), "suspect")
    return "closed" if period.closure.closes else f"open: {blamed}"
