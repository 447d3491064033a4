"""Events as MQTT messages. In the outbox, a message is a flag, its topic, a tab and its payload."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from steadywatch.agent.connectors.mqtt.outlooks import Outlooks
from steadywatch.agent.ports import Gone, News, Result
from steadywatch.agent.times import iso
from steadywatch.detectors.columns import event_row, mean_rows, point_row, row
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.events import (
    EventFrame,
    Final,
    Interim,
    Outlier,
    Period,
    Sample,
    StateChange,
    UnitChange,
    UnitPeriod,
)

DEEPEST_NAME = 50  # levels; brokers hang up on a very deep topic
_RETAINED, _PASSING = "R", "-"
_SPECIAL = re.compile(r"[+#]|%(?=2[35BF])")

Overdue = Callable[[StateChange | UnitChange], Sequence[str]]


def topic_name(name: str) -> str:
    """A tag's or a unit's name within a topic. Different names give different results.

    >>> topic_name("plant/CH4 %"), topic_name("pump #2 A+B")
    ('plant/CH4 %', 'pump %232 A%2BB')
    """
    escaped = _SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", name)
    return escaped.replace("/", "%2F") if name.count("/") >= DEEPEST_NAME else escaped


@lru_cache(maxsize=4096)
def _spellings(tag: str) -> tuple[str, str]:
    return topic_name(tag), json.dumps(tag)


def split_record(record: bytes) -> tuple[bytes, bytes, bool]:
    """The topic, the payload, and whether it is retained."""
    head, _, payload = record.partition(b"\t")
    return head[1:], payload, head[0] == ord(_RETAINED)


def _tag_row(event: StateChange | Period) -> dict[str, Any]:
    return row(event, iso) | {"window": format_duration(event.window) if event.window else None}


class Topics:
    def __init__(self, prefix: str, final_labels: bool, overdue: Overdue = lambda _state: ()) -> None:
        self.status = f"{prefix}/status"
        self._prefix, self._final_labels, self._overdue = prefix, final_labels, overdue
        self.lasting: dict[bytes, bytes] = {}  # by topic, the retained records that are not states
        self._outlooks = Outlooks()

    def encode(self, events: Iterable[News]) -> list[bytes]:
        records = []
        for event in events:
            if type(event) is Sample:
                records.append(self._reading("live", event, f',"live":"{event.live}","reason":"{event.reason}"'))
                records += map(self._state, self._outlooks.hear(event))
            elif type(event) is Final:
                if self._final_labels:
                    records.append(self._reading("label", event, f',"label":"{event.label}","reason":"{event.reason}"'))
            elif type(event) is Outlier:
                records.append(self._reading("outlier", event, ""))
            elif isinstance(event, StateChange | UnitChange):
                records.append(self._state(event))
            elif type(event) is Period:
                records.append(self._record(_PASSING, "period", event.tag, _tag_row(event)))
            elif isinstance(event, UnitPeriod | Interim):
                records += self._unit_period(event)
            elif type(event) is EventFrame:
                records.append(self._record(_PASSING, "event", event.unit, event_row(event, iso)))
            elif isinstance(event, Result | Gone):
                records.append(self._other(event))
        return records

    def _reading(self, kind: str, event: Sample | Final | Outlier, rest: str) -> bytes:
        """Written out, as it runs for every sample and `json.dumps` takes three times as long."""
        tag, when, value = event[:3]
        names = _spellings(tag)
        payload = f'{{"time":"{iso(when)}","tag":{names[1]},"value":{value if math.isfinite(value) else "null"}{rest}}}'
        return f"{_PASSING}{self._prefix}/{kind}/{names[0]}\t{payload}".encode()

    def _state(self, event: StateChange | UnitChange) -> bytes:
        outlook, overdue = self._outlooks.note(event), self._overdue(event)
        if isinstance(event, UnitChange):
            return self._record(_RETAINED, "unit", event.unit, row(event, iso) | outlook | {"overdue": overdue})
        return self._record(_RETAINED, "state", event.tag, _tag_row(event) | outlook | {"overdue": bool(overdue)})

    def _unit_period(self, event: UnitPeriod | Interim) -> Iterator[bytes]:
        period = event.period if isinstance(event, Interim) else event
        if period is event:
            yield self._record(_PASSING, "unit_period", period.unit, mean_rows(period, iso))
        if period.kpis or period.closure:
            point = point_row(period, iso) | {"open": period is not event}
            yield self._record(_PASSING, "operating_point", period.unit, point)

    def _record(self, flag: str, kind: str, name: str, content: object) -> bytes:
        payload = "" if content is None else json.dumps(content, separators=(",", ":"), ensure_ascii=False)
        return f"{flag}{self._prefix}/{kind}/{topic_name(name)}\t{payload}".encode()

    def _other(self, news: Result | Gone) -> bytes:
        """An empty message removes a retained one."""
        if isinstance(news, Gone):
            self._outlooks.forget(news.kind, news.name)
            return self._record(_RETAINED, "state" if news.kind == "tag" else "unit", news.name, None)
        fields = {key: it if isinstance(it, str) or math.isfinite(it) else None for key, it in news.fields.items()}
        content = {**news.names, "time": iso(news.time), **fields} if fields else None
        flag = _RETAINED if news.lasting else _PASSING
        record = self._record(flag, news.kind, "/".join(news.names.values()), content)
        if news.lasting and fields:
            self.lasting[split_record(record)[0]] = record
        elif news.lasting:
            self.lasting.pop(split_record(record)[0], None)
        return record

    def withdrawals(self, states: Iterable[StateChange | UnitChange], now: int) -> list[tuple[bytes, bytes]]:
        """For an agent that stops: each state as `unknown`, and each other retained message removed."""
        unknown = [
            UnitChange(state.unit, "unknown", now, (), now)
            if isinstance(state, UnitChange)
            else StateChange(state.tag, "unknown", now, "stale", "the agent has stopped", state.window, state.tolerance)
            for state in states
            if state.state != "unknown"
        ]
        return [split_record(record)[:2] for record in self.encode(unknown)] + [(topic, b"") for topic in self.lasting]
