"""Follows each holder's tags, and gives its reach to the sinks, Prometheus and the status page."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prometheus_client.core import GaugeMetricFamily, Metric

from steadywatch.agent.connectors.hazard.settings import HazardSettings
from steadywatch.agent.ports import Gone, Host, News, Result
from steadywatch.detectors.durations import MINUTE, SECOND
from steadywatch.detectors.events import Sample, StateChange
from steadywatch.hazard import NOTICE
from steadywatch.hazard.live import QUANTITIES, if_torn
from steadywatch.hazard.plan import HEIGHT, WIDTH, plan
from steadywatch.hazard.screening import Finding
from steadywatch.hazard.site import Holder

KIND = "hazard"
FAULTS = ("stale", "bad_value", "frozen")
PATIENCE = 5 * MINUTE  # for which the last good reading holds against outliers, which may be the start of a real jump


@dataclass
class _Input:
    quantity: str
    tag: str | None
    last: float | None = None  # the last good value
    time: int = 0  # of the newest reading
    believed: int = 0  # and of the newest that was no outlier
    reading: str = "missing"  # what is wrong with the newest reading, if anything
    state: str = ""  # and with the tag
    outliers: list[float] = field(default_factory=list)  # since the last good value
    due: float = 0.0  # when they count, by the monotonic clock

    @property
    def fault(self) -> str:
        return self.state or self.reading

    @property
    def values(self) -> list[float]:
        """Those that it may have now."""
        jumps = self.outliers if self.due <= time.monotonic() else []
        return sorted({*jumps, *([] if self.last is None else [self.last])})

    def take(self, news: Sample | StateChange | Gone, host: Host) -> None:
        if isinstance(news, Gone):
            self.reading, self.state = "missing", ""
        elif isinstance(news, StateChange):
            self.state = news.reason if news.reason in FAULTS else "flat at zero" if news.flat else ""
            if news.state == "transient":  # a tag that is sent on change may confirm a jump with no further reading
                self.due = 0.0
        elif not news.time <= self.time <= (host.latest(news.tag) or 0):  # not a back-fill
            self.time, unit = news.time, host.options(news.tag).unit
            value = QUANTITIES[self.quantity].read(news.value, unit, self.last)
            if news.live == "outlier":
                self.outliers += [] if value is None else [value]
                self.due = time.monotonic() + (self.believed + PATIENCE - news.time) / SECOND
                return
            if value is not None:
                self.last, self.outliers = value, []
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


@dataclass
class _Watch:
    holder: Holder
    inputs: list[_Input]
    asked: object = None  # what `findings` were worked out for
    findings: list[Finding] = field(default_factory=list)
    answer: _Answer | None = None  # replaced whole, since other threads read it


class LiveReach:
    kind = KIND

    def __init__(self, settings: HazardSettings, host: Host) -> None:
        self._site, self._host = settings.load(), host
        self._watches = [
            _Watch(holder, [_Input(*pair) for pair in settings.tags(holder.name).items()])
            for holder in self._site.holders
        ]
        self._readers: dict[str | None, list[_Input]] = {}
        for each in (each for watch in self._watches for each in watch.inputs):
            self._readers.setdefault(each.tag, []).append(each)
        # A holder that has left the site must not keep its retained reach.
        self._left: list[str] = []
        host.restore(f"{KIND}/", lambda name, _: self._left.append(name))
        names = {holder.name for holder in self._site.holders}
        host.notes |= {f"{KIND}/{name}": b"1" if name in names else None for name in (*self._left, *names)}
        self._left, self._started = [name for name in self._left if name not in names], False

    def observe(self, news: Sequence[News]) -> Iterator[Result]:
        changed, self._started = not self._started, True
        for item in news:
            if isinstance(item, Sample | StateChange) or (isinstance(item, Gone) and item.kind == "tag"):
                for each in self._readers.get(item.name if isinstance(item, Gone) else item.tag, ()):
                    each.take(item, self._host)
                    changed = True
        now = time.time_ns() // 1000
        while self._left:
            yield Result(KIND, {"holder": self._left.pop()}, now, {}, lasting=True)
        for watch in self._watches:
            if (changed or any(it.outliers for it in watch.inputs)) and (answer := self._new_answer(watch)):
                watch.answer = answer
                yield Result(KIND, {"holder": watch.holder.name}, now, _fields(answer), lasting=True)

    def _new_answer(self, watch: _Watch) -> _Answer | None:
        seen = {it.quantity: it.values for it in watch.inputs}
        lost = {it.quantity: it.fault for it in watch.inputs if it.fault}
        unsure = {name: " or ".join(f"{it:g}" for it in some) for name, some in seen.items() if len(some) > 1} | lost
        known = {name: values[0] for name, values in seen.items() if name not in unsure}
        asked = {**seen, "wind_direction": None}, lost.keys()
        if asked != watch.asked:
            watch.asked, watch.findings = asked, if_torn(self._site, watch.holder, seen, lost)
        # With no speed it may be calm, and then the vane says nothing.
        direction = known.get("wind_direction") if "wind_speed" in known else None
        findings = [replace(it, direction=None if it.zone.weather.calm else direction) for it in watch.findings]
        metres = {"toxic": 0} | {it.zone.limit.kind: math.ceil(it.zone.reach) for it in findings}
        if watch.answer and (metres, known, unsure) == (watch.answer.metres, watch.answer.known, watch.answer.unsure):
            return None
        neighbours = dict.fromkeys(name for it in findings for name in it.neighbours(self._site))
        return _Answer(findings, metres, list(neighbours), known, unsure)

    def _answers(self) -> dict[str, _Answer]:
        return {watch.holder.name: answer for watch in self._watches if (answer := watch.answer)}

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
        return {"holders": holders, "size": [WIDTH, HEIGHT]}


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
