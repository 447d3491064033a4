"""A tag and a unit as the API gives them. docs/connections.md lists every field."""

import math
from dataclasses import asdict
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any

from steadywatch.agent.times import iso
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.card import TagCard
from steadywatch.agent.views.history import VERDICTS, HistoryPoint
from steadywatch.agent.views.overview import GROUPS, Overview, group
from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.events import Period, UnitChange
from steadywatch.detectors.explain import sentence
from steadywatch.detectors.plan import matches

BLOCKERS_NAMED = 5
MOST_NAMES_COMPARED = 2000

Document = dict[str, Any]


def unit_document(board: Board, view: Overview, unit: UnitChange) -> Document:
    options = board.plan.units.get(unit.unit)
    # A unit has no state of its own until one of its tags reports.
    awaited = options.tags if options and not unit.since and view.tags and view.stale != "starting" else ()
    conditions = [asdict(condition) for condition in options.running] if options else []
    causes = sorted(
        (board.tag(name) or TagCard(name) for name in unit.blocking or awaited), key=partial(_first_out, view)
    )
    waits = [_steady_in(view, card) for card in causes if unit.state == "transient"]
    return {
        "name": unit.unit,
        "state": unit.state,
        "since": iso(unit.since) if unit.since else None,
        "blocking": list(unit.blocking),
        "overdue": list(view.present.overdue.get(unit.unit, ())),
        "causes": [_cause(board, view, card) for card in causes[:BLOCKERS_NAMED]],
        "running_when": conditions[0] if len(conditions) == 1 else conditions or None,
        "planned": unit.planned,
        "steady_in_seconds": max(filter(None, waits)) if waits and all(waits) else None,
        "steady_in_least_seconds": max(filter(None, waits), default=None),
        "answers": board.answers.document(unit.unit, view.present),
    }


def _steady_in(view: Overview, card: TagCard) -> float | None:
    settling = card.sample and group(card, view.present) == "transient" and card.sample.steady_in
    return settling / SECOND if settling else None


def _first_out(view: Overview, card: TagCard) -> tuple[int, int]:
    """Sensor faults first; then the tag that moved first, which is most often the cause."""
    return GROUPS.index(group(card, view.present)), card.change.since if card.change else 0


def _cause(board: Board, view: Overview, card: TagCard) -> Document:
    if card.change or card.sample:
        return _state(board, view, card)
    names = frozenset(known.name for known in view.tags[:MOST_NAMES_COMPARED])
    return _state(board, view, card) | {"why": _why_absent(card.name, names), "absent": True}


@lru_cache(maxsize=64)
def _why_absent(pattern: str, names: frozenset[str]) -> str:
    if any(matches(name, pattern) for name in names):
        return "no reading has been judged yet"
    close = get_close_matches(pattern, names, 1, 0.8)
    guess = f"did you mean {close[0]}?" if close else "check the name in the unit's settings"
    return f"no tag of this name has reported; {guess}"


def _state(board: Board, view: Overview, card: TagCard) -> Document:
    change, (why, told_at) = card.change, _why(board, card)
    return {
        "name": card.name,
        "state": change.state if change else "unknown",
        "reason": change.reason if change else "warming_up",
        "group": group(card, view.present),
        "since": iso(change.since) if change else None,
        "why": why,
        "why_time": None if told_at is None else iso(told_at),
        "on_change": bool(change or card.sample) and board.options(card).longest_silence is not None,
        "flat": bool(change and change.flat),
    }


def _why(board: Board, card: TagCard) -> tuple[str, int | None]:
    """A sentence, and the time of which it is true. An unknown state's holds as long as that does."""
    change, sample = card.change, card.sample
    if change is None:
        return "no reading has been judged yet", None
    if change.state == "unknown" or change.flat:
        return change.why, None
    if sample is None or sample.time < change.since:  # a held value's state moves on between its readings
        return change.why, change.since
    return sentence(sample, board.options(card)), sample.time


def tag_document(board: Board, view: Overview, card: TagCard) -> Document:
    options, judged = board.options(card), card.sample or card.change
    return {
        **_state(board, view, card),
        "unit": options.unit,
        "judged_unit": options.judged_unit,
        "totaliser": options.totaliser,
        "cycle_seconds": options.cycle / SECOND if options.cycle else None,
        "window_seconds": judged.window / SECOND if judged and judged.window else None,
        "tolerance": _plain("tolerance", judged.tolerance) if judged else None,
        "steady_in_seconds": _steady_in(view, card),
        "overdue_seconds": view.present.ages.get(card.name) if card.name in view.overdue else None,
        "ahead_seconds": view.ahead[card.name] / SECOND if card.name in view.ahead else None,
        "sample": _event(card.sample),
        "last_outlier": _event(max(card.outliers, default=None)),
        "last_period": _event(max(card.periods, default=None)),
        "open_period": _event(_open_period(board, card)),
    }


def _open_period(board: Board, card: TagCard) -> Period | None:
    detector = board.detector(card.name)
    return detector.open_period if detector else None


def history_document(board: Board, card: TagCard, points: int, lasting: int | None) -> Document:
    """The trend over the time `lasting` up to the last reading, and what happened in it."""
    trend = board.trend(card).points(points, lasting)
    start = trend[0].time if trend else 0
    columns = {name: [_plain(name, point[at]) for point in trend] for at, name in enumerate(HistoryPoint._fields[:-1])}
    return {
        "states": [{"since": iso(since), "state": state} for since, state in card.states],
        "periods": [_event(period) for period in card.periods if period.end >= start],
        "outliers": [_event(outlier) for outlier in card.outliers if outlier.time >= start],
        "trend": columns | {name: [point.verdicts[at] for point in trend] for at, name in enumerate(VERDICTS)},
    }


def _event(event: Any) -> Document | None:
    if event is None:
        return None
    return {
        name: _plain(name, value)
        for name, value in event._asdict().items()
        if name not in ("tag", "window", "steady_in")
    }


def _plain(name: str, value: Any) -> Any:
    if name in ("time", "start", "end"):
        return iso(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
