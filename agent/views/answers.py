"""Each unit's latest KPIs and balances, for the status page and Prometheus. They outlast a restart."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass

from prometheus_client.core import Metric
from pydantic import TypeAdapter

from steadywatch.agent.present import Present
from steadywatch.agent.times import iso
from steadywatch.agent.views.families import gauge
from steadywatch.detectors.alerts.units import imbalance
from steadywatch.detectors.columns import Row, row
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Interim, UnitPeriod
from steadywatch.detectors.plan import UnitOptions

ANSWER_NOTES = "answers/"


@dataclass(frozen=True, slots=True)
class Latest:
    """`unbalanced` is the steady time for which the balances have not closed, over this period and those before."""

    start: int
    end: int
    open: bool
    kpis: list[Row]
    closure: Row | None
    meters: list[Row]
    unbalanced: int


class Answers:
    """The pipeline's thread writes, and replaces each `Latest` whole. `units` gives those in the settings now."""

    def __init__(self, units: Callable[[], Mapping[str, UnitOptions]]) -> None:
        self._units = units
        self._latest: dict[str, Latest] = {}
        self._unsaved: set[str] = set()

    def take(self, event: UnitPeriod | Interim) -> None:
        period = event.period if isinstance(event, Interim) else event
        if not (period.kpis or period.closure):
            return
        before = self._latest.get(period.unit)
        _, unbalanced = imbalance((before.end, before.unbalanced) if before else None, period)
        meters = [row(mean) for mean in period.means if math.isfinite(mean.reconciled)]
        kpis, closure = list(map(row, period.kpis)), period.closure and row(period.closure)
        self._latest[period.unit] = Latest(
            period.start, period.end, period is not event, kpis, closure, meters, unbalanced
        )
        self._unsaved.add(period.unit)

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed."""
        changed, self._unsaved = self._unsaved, set()
        found = ((unit, self._latest.get(unit)) for unit in changed)
        return {ANSWER_NOTES + unit: json.dumps(asdict(latest)).encode() if latest else None for unit, latest in found}

    def restore(self, unit: str, note: bytes) -> None:
        """Raises ValueError."""
        if unit in self._units():
            self._latest[unit] = TypeAdapter(Latest).validate_json(note)
        else:
            self._unsaved.add(unit)

    def document(self, unit: str, present: Present) -> Row | None:
        """Less the KPIs and balances that have left the settings."""
        latest, options = self._latest.get(unit), self._units().get(unit)
        if not (latest and options and (options.kpis or options.balances)):
            return None
        balance = latest.closure and latest.closure | {"open_seconds": latest.unbalanced / SECOND}
        return {
            "start": iso(latest.start),
            "end": iso(latest.end),
            "open": latest.open,
            "current": latest.open and present.is_steady(unit),
            "kpis": [kpi for kpi in latest.kpis if kpi["name"] in options.kpis],
            "balance": balance | {"meters": latest.meters} if balance and options.balances else None,
        }

    def metrics(self, present: Present) -> Iterator[Metric]:
        rows: dict[str, list[tuple[tuple[str, ...], float]]] = {name: [] for name in _GAUGES}
        for unit, latest in self._latest.copy().items():
            if document := self.document(unit, present):
                for name, labels, value in [("kpi_time_seconds", [], latest.end / SECOND), *_samples(document)]:
                    rows[name] += [] if value is None else [((unit, *labels), value)]
        return (gauge(f"unit_{name}", meaning, labels, rows[name]) for name, (labels, meaning) in _GAUGES.items())


_GAUGES = {
    "kpi": ("unit kpi", "The KPI over the unit's latest period, or as much of it as is final."),
    "kpi_std_error": ("unit kpi", "Its standard error."),
    "kpi_time_seconds": ("unit", "The end of the time that the KPIs and balances cover."),
    "kpi_current": ("unit", "1 while that period goes on, and its readings are not overdue."),
    "balance_closes": ("unit", "1 if that period passes the global test, else 0."),
    "balance_open_seconds": ("unit", "Steady time since the balances last closed."),
    "meter_correction": ("unit tag", "The reconciled value less the measured one."),
    "meter_suspect": ("unit tag", "1 for a meter that may be why the balances don't close."),
}


def _samples(document: Row) -> Iterator[tuple[str, list[str], float | None]]:
    yield "kpi_current", [], document["current"]
    for kpi in document["kpis"]:
        yield "kpi", [kpi["name"]], kpi["value"]
        yield "kpi_std_error", [kpi["name"]], kpi["std_error"]
    if balance := document["balance"]:
        yield "balance_closes", [], balance["closes"]
        yield "balance_open_seconds", [], balance["open_seconds"]
        for meter in (meter for meter in balance["meters"] if meter["mean"] is not None):
            yield "meter_correction", [meter["tag"]], meter["correction"]
            yield "meter_suspect", [meter["tag"]], meter["suspect"]
