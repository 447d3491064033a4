"""Follows each holder's tags, and gives its reach to the sinks, Prometheus and the status page."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric
from pydantic import TypeAdapter

from steadywatch.agent.connectors.hazard.settings import HazardSettings
from steadywatch.agent.ports import Gone, Host, News, Result
from steadywatch.agent.present import STALE
from steadywatch.agent.times import wall_clock
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.events import Sample, StateChange
from steadywatch.hazard import NOTICE
from steadywatch.hazard.live import QUANTITIES, coarsened, first_high, if_torn
from steadywatch.hazard.plan import HEIGHT, WIDTH, plan
from steadywatch.hazard.screening import Finding
from steadywatch.hazard.site import Holder, Site

KIND = "hazard"
FAULTS = ("stale", "bad_value", "frozen")
HALF_LIFE = DAY  # of the highest reading, against which one near zero is a dead sensor
PATIENCE = 5 * MINUTE  # for which the last good reading holds against outliers, which may be the start of a real jump


@dataclass
class _Input:
    quantity: str
    tag: str
    high: float  # the highest good value, which fades while good values come
    last: float | None = None  # the last good value
    believed: int = 0  # the time of the newest reading that was no outlier
    reading: str = "missing"  # what is wrong with the newest reading, if anything
    state: str = ""  # and with the tag
    outliers: list[float] = field(default_factory=list)  # since the last good value; NaN if it can't be true
    due: float = 0.0  # when they count, by the monotonic clock

    def fault(self, host: Host) -> str:
        late = host.staleness(self.tag) if self.reading != "missing" else ""
        impossible = "out of range" if any(map(math.isnan, self._jumps())) else ""
        return self.state or ("stale" if late in STALE else late) or self.reading or impossible

    def _jumps(self) -> list[float]:
        return self.outliers if self.due <= time.monotonic() else []

    @property
    def values(self) -> list[float]:
        """Those that it may have now."""
        return sorted({value for value in (*self._jumps(), self.last) if value is not None and not math.isnan(value)})

    def take(self, news: Sample | StateChange | Gone, host: Host) -> None:
        if isinstance(news, Gone):
            self.reading, self.state = "missing", ""
        elif isinstance(news, StateChange):
            self.state = news.reason if news.reason in FAULTS else "flat at zero" if news.flat else ""
            if news.state == "transient":  # a tag that is sent on change may confirm a jump with no further reading
                self.due = 0.0
        else:
            unit = host.options(news.tag).unit
            value = QUANTITIES[self.quantity].read(news.value, unit, self.high)
            if news.live == "outlier":
                self.outliers = [*self.outliers, math.nan if value is None else value]
                self.due = time.monotonic() + (self.believed + PATIENCE - news.time) / SECOND
                return
            if value is not None:
                passed = 0 if self.reading else min(max(news.time - self.believed, 0), HOUR)
                self.last, self.outliers, self.high = value, [], max(value, self.high * 0.5 ** (passed / HALF_LIFE))
            self.believed = news.time
            self.reading = "" if value is not None else f"can't be {news.value:g} {unit}".rstrip()
            if news.reason in FAULTS:
                self.reading = news.reason


class _Answer(NamedTuple):
    findings: list[Finding]
    metres: dict[str, int]  # by the kind of limit
    neighbours: list[str]
    known: dict[str, float]
    unsure: dict[str, str]  # why


class _SavedHighs(NamedTuple):
    """They hold only while the site file gives the same H2S: changing that tells of a gas that has become clean."""

    h2s: float
    highs: dict[str, float]


_SAVED = TypeAdapter(_SavedHighs | int)  # format 2 has only a 1


@dataclass
class _HolderWatch:
    holder: Holder
    inputs: list[_Input]
    published: _Answer | None = None
    saved: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _Plot:
    """A site that can be a key, so that what was found for it outlasts a reload."""

    text: str
    site: Site = field(compare=False)


@lru_cache(maxsize=512)
def _findings(
    plot: _Plot, name: str, seen: Iterable[tuple[str, Sequence[float]]], lost: frozenset[str]
) -> list[Finding]:
    return if_torn(plot.site, next(it for it in plot.site.holders if it.name == name), dict(seen), lost)


class LiveReach:
    kind = KIND

    def __init__(self, settings: HazardSettings, host: Host) -> None:
        self._site, self._host = settings.load(), host
        self._watches = {
            holder.name: _HolderWatch(
                holder,
                [_Input(name, tag or "", first_high(holder, name)) for name, tag in settings.tags(holder.name).items()],
            )
            for holder in self._site.holders
        }
        self._readers: dict[str, list[_Input]] = {}
        for each in (each for watch in self._watches.values() for each in watch.inputs):
            self._readers.setdefault(each.tag, []).append(each)
        self._left: list[str] = []  # a holder that has left the site must not keep its retained reach
        self._plot = _Plot(self._site.model_dump_json(), self._site)
        host.restore(f"{KIND}/", self._restore)

    def _restore(self, name: str, note: bytes) -> None:
        saved, watch = _SAVED.validate_json(note), self._watches.get(name)
        if watch is None:
            self._left.append(name)
        elif isinstance(saved, _SavedHighs) and saved.h2s == watch.holder.h2s:
            for each in (each for each in watch.inputs if each.quantity in saved.highs):
                each.high = saved.highs[each.quantity]
                each.last = each.high if each.quantity == "h2s" else None  # it may be above `worst_h2s`

    def _save(self, watch: _HolderWatch) -> None:
        """With the readings that raised them; as they fade, only now and then."""
        highs = {each.quantity: each.high for each in watch.inputs}
        if not all(
            0.8 * watch.saved.get(name, -1) <= high <= watch.saved.get(name, -1) for name, high in highs.items()
        ):
            self._host.notes[f"{KIND}/{watch.holder.name}"] = _SAVED.dump_json(_SavedHighs(watch.holder.h2s, highs))
            watch.saved = highs

    def observe(self, news: Sequence[News]) -> Iterator[Result]:
        changed = False
        for item in news:
            if isinstance(item, Sample | StateChange) or (isinstance(item, Gone) and item.kind == "tag"):
                for each in self._readers.get(item.name if isinstance(item, Gone) else item.tag, ()):
                    each.take(item, self._host)
                    changed = True
        now = wall_clock()
        while self._left:
            self._host.notes[f"{KIND}/{self._left[-1]}"] = None
            yield Result(KIND, {"holder": self._left.pop()}, now, {}, lasting=True)
        for name, watch in self._watches.items():
            if changed or not watch.published or any(it.outliers for it in watch.inputs):
                self._save(watch)
                before, watch.published = watch.published, self._answer(watch)
                if not before or before[1:] != watch.published[1:]:
                    yield Result(KIND, {"holder": name}, now, _fields(watch.published), lasting=True)

    def _answer(self, watch: _HolderWatch) -> _Answer:
        """For any thread, so that a pipeline that is stuck shows the worst case too."""
        seen = {it.quantity: it.values for it in watch.inputs}
        lost = {it.quantity: fault for it in watch.inputs if (fault := it.fault(self._host))}
        unsure = {name: " or ".join(f"{it:g}" for it in some) for name, some in seen.items() if len(some) > 1} | lost
        known = {name: values[0] for name, values in seen.items() if name not in unsure}
        found = _findings(self._plot, watch.holder.name, tuple(coarsened(seen, lost).items()), frozenset(lost))
        # With no speed it may be calm, and then the vane says nothing.
        direction = known.get("wind_direction") if "wind_speed" in known else None
        findings = [replace(it, direction=None if it.zone.weather.calm else direction) for it in found]
        metres = {"toxic": 0} | {it.zone.limit.kind: math.ceil(it.zone.reach) for it in findings}
        if (last := watch.published) and (metres, known, unsure) == (last.metres, last.known, last.unsure):
            return last
        neighbours = dict.fromkeys(name for it in findings for name in it.neighbours(self._site))
        return _Answer(findings, metres, list(neighbours), known, unsure)

    def _answers(self) -> dict[str, _Answer]:
        return {name: self._answer(watch) for name, watch in self._watches.items()}

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, text: str, label: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"steadywatch_hazard_{name}", f"{text} {NOTICE}", labels=["holder", label])

        reach = gauge("reach_meters", "How far the gas would reach if the holder tore now.", "limit")
        within = gauge("neighbour_within", "1 if the neighbour lies downwind within that reach.", "neighbour")
        assumed = gauge("input_assumed", "1 if the input is lost or in doubt, and its worst case stands in.", "input")
        for holder, answer in self._answers().items():
            for kind, metres in answer.metres.items():
                reach.add_metric([holder, kind], metres)
            for name in dict.fromkeys(spot.name for spot in self._site.neighbours):
                within.add_metric([holder, name], name in answer.neighbours)
            for name in QUANTITIES:
                assumed.add_metric([holder, name], name in answer.unsure)
        yield from (reach, within, assumed)

    def panel(self) -> dict[str, Any]:
        holders = [
            {"name": name, **_fields(answer), "plan": plan(self._site, answer.findings)}
            for name, answer in self._answers().items()
        ]
        steps = {name: quantity.step for name, quantity in QUANTITIES.items()}
        return {"holders": holders, "size": [WIDTH, HEIGHT], "steps": steps}


def _fields(answer: _Answer) -> dict[str, float | str]:
    furthest = max(answer.findings, key=lambda it: it.zone.reach)
    return {
        "reach_m": max(answer.metres.values()),
        **{f"{kind}_m": metres for kind, metres in answer.metres.items()},
        "neighbours": ", ".join(answer.neighbours),
        "worst_case": ", ".join(f"{name} ({why})" for name, why in answer.unsure.items()),
        **{name: float(value) for name, value in answer.known.items()},
        "stability": furthest.zone.weather.stability or "",
        "notice": " ".join([*furthest.flags, NOTICE]),
    }
