"""Stage 4: events go to the outboxes, the observers and the views, in their order. Backfilled ones go first."""

from collections.abc import Callable, Sequence

from steadywatch.agent.logs import log
from steadywatch.agent.ports import Drain, Gone, HeldSample, News, Observer, Result
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.events import Event, Final, Sample, StateChange


class Publisher:
    """`history` is what the engine said, and `present` what freshness shows of it. `states` are the engine's."""

    def __init__(self, board: Board, metrics: Metrics, states: Sequence[Event]) -> None:
        self.board, self.metrics, self.alerter = board, metrics, metrics.alerter
        self.drains: list[Drain] = []
        self.observers: dict[str, Observer] = {}
        self.on_events: Callable[[Sequence[Event]], None] | None = None
        self._history: list[Event | Gone] = []
        self._present: list[Event | Gone] = []
        self._backfilled: list[Event] = []
        self._lasting: dict[str, dict[tuple[str, ...], Result]] = {}  # by observer
        self._stale_at = {it.tag: it.since for it in states if isinstance(it, StateChange) and it.reason == "stale"}

    def add(self, history: Sequence[Event | Gone], present: Sequence[Event | Gone]) -> None:
        self._history += history
        self._present += present

    def backfill(self, events: Sequence[Event]) -> None:
        self._backfilled += events

    def hand_on(self) -> None:
        """Results go out before the commit: after a crash, the unacknowledged readings give them again."""
        history, present, backfilled = self._history, self._present, self._backfilled
        if not (history or present or backfilled):
            return
        self._history, self._present, self._backfilled = [], [], []
        dated, results = self._dated(history), self._observe(present)
        alerts = self.alerter.hear(dated)
        for drain in self.drains:
            drain.add([*backfilled, *(dated if drain.keeps_history else present), *results, *alerts])
        self.board.backfill(backfilled)
        self.board.apply(present)
        self.metrics.apply([*history, *(event for event in backfilled if type(event) is Final)], present)
        if self.on_events:
            self.on_events([*backfilled, *(event for event in present if not isinstance(event, Gone | HeldSample))])

    def introduce(self, history: Sequence[Event], present: Sequence[Event]) -> None:
        """Give every state to the views and the observers, which may be new. A closed one's results are withdrawn."""
        ended = [self._lasting.pop(name) for name in self._lasting.keys() - self.observers.keys()]
        results = [it._replace(fields={}) for each in ended for it in each.values()] + self._observe(present)
        self.announce([*results, *self.alerter.hear(history)])
        self.board.apply(present)
        self.metrics.apply(history, present)

    def announce(self, news: Sequence[News]) -> None:
        for drain in self.drains:
            drain.add(news)

    def _observe(self, news: Sequence[News]) -> list[Result]:
        results: list[Result] = []
        for name, observer in self.observers.items():
            try:
                results += (found := list(observer.observe(news)))
                self._lasting.setdefault(name, {}).update(
                    {(it.kind, *it.names.values()): it for it in found if it.lasting}
                )
            except Exception:  # the labels matter more
                log.exception("%s failed", name)
        return results

    def _dated(self, history: Sequence[Event | Gone]) -> Sequence[Event | Gone]:
        """A state keeps its `since` across a silence. In a history, it must come after the stale that it ends."""
        if {StateChange, Gone}.isdisjoint(map(type, history)):
            return history
        dated, read_at = list(history), {}
        for place, event in enumerate(history):
            if isinstance(event, Sample):
                read_at[event.tag] = event.time
            elif type(event) is Gone and event.kind == "tag":
                self._stale_at.pop(event.name, None)
            elif type(event) is StateChange and event.reason == "stale":
                self._stale_at[event.tag] = event.since
            elif type(event) is StateChange and (stale_at := self._stale_at.pop(event.tag, None)):
                since = event.since if event.since > stale_at else max(read_at.get(event.tag, 0), stale_at)
                dated[place] = event._replace(since=since)
        return dated
