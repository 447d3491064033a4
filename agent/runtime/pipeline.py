"""From the engine's events to the outboxes and the views, and the commit that makes all survive a power cut."""

import time
from collections.abc import Callable, Sequence

from steadywatch.agent.logs import log
from steadywatch.agent.ports import Drain, Gone, News, Observer, Result
from steadywatch.agent.runtime.present import Present
from steadywatch.agent.runtime.roster import Roster
from steadywatch.agent.runtime.silence import Silence
from steadywatch.agent.settings import Settings
from steadywatch.agent.state.journal import Journal
from steadywatch.agent.state.outbox import Outbox, fit
from steadywatch.agent.state.recovery import Recovered, unit_states
from steadywatch.agent.state.store import Store
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.events import Event, Final, StateChange, UnitChange
from steadywatch.detectors.options import TagOptions


class Pipeline:
    """Results go out at once, before the commit: after a crash, the unacknowledged readings give them again.

    It is the connectors' `Host`.
    """

    def __init__(self, settings: Settings, store: Store, journal: Journal, board: Board, metrics: Metrics) -> None:
        self.journal, self.store, self.limits = journal, store, settings.limits
        self._board, self._metrics = board, metrics
        self.drains: list[Drain] = []
        self.observers: dict[str, Observer] = {}
        self.on_events: Callable[[Sequence[Event]], None] | None = None
        self.notes: dict[str, bytes | None] = {}  # for the next commit
        self.roster = Roster(self.notes.__setitem__)
        self.silence = Silence(journal, settings, self.roster.plays_back)
        self.present = Present(journal, self.silence)
        metrics.plays_back, metrics.lapsed = self.silence.plays_back, self.silence.lapsed
        # Not yet handed on:
        self.events: list[Event] = []
        self.bygone: list[Event] = []  # results that bear on no state, such as those of readings that fill a gap
        self.gone: list[Gone] = []
        self.units_owed = False  # whether the units' changes were left out of `events`
        self._newcomers = True  # whether a view or an observer has yet to hear the current states

    def restore(self, prefix: str, take: Callable[[str, bytes], None]) -> None:
        for key, saved in self.store.each_note(prefix):
            try:
                take(key, saved)
            except ValueError as error:
                self.store.set_aside(f"note {prefix}{key}", saved, error)
                self.notes[prefix + key] = None

    def latest(self, tag: str) -> int | None:
        if detector := self.journal.engine.detectors.get(tag):
            return detector.latest
        return first[0] if (first := self.roster.outside.get(tag)) else None

    def options(self, tag: str) -> TagOptions:
        detector = self.journal.engine.detectors.get(tag)
        return detector.options if detector else self.journal.plan.options(tag)

    def states(self) -> list[StateChange | UnitChange]:
        return self.present.states()

    def take_over(self, recovered: Recovered) -> None:
        """The engine has been restored, or has new settings."""
        self.events += recovered.events
        self.gone += [Gone("unit", unit) for unit in recovered.removed_units]
        self._board.follow(self.journal.plan)
        self._metrics.follow(self.journal.plan.units)
        self.present.review()
        self._newcomers = True

    def hand_on(self) -> None:
        if not (self.events or self.bygone or self.gone or self.present.has_news or self._newcomers):
            return
        history, bygone, gone = self.events, self.bygone, self.gone
        self.events, self.bygone, self.gone = [], [], []
        if self.units_owed:
            history += unit_states(self.journal.engine)
        retired = [name for kind, name in gone if kind == "tag"]
        shown = self.present.show(history, time.time_ns() // 1000, retired)
        past, present = history, shown
        if self._newcomers:
            past, present = [*history, *self.journal.engine.states()], [*shown, *self.states()]
        self.units_owed = self._newcomers = False
        rest: list[News] = [*bygone, *gone, *self._observe([*present, *gone])]
        recorded = self.present.for_the_record(history)
        for drain in self.drains:
            drain.add([*(recorded if drain.keeps_history else shown), *rest])
        self._board.apply([*present, *(event for event in bygone if event[0] in self.journal.heard)])
        self._metrics.apply([*past, *(event for event in bygone if type(event) is Final)], present)
        for tag in retired:
            self._board.forget(tag)
            self._metrics.forget(tag)
        if self.on_events and (shown or bygone):
            self.on_events(shown + bygone)

    def _observe(self, news: Sequence[News]) -> list[Result]:
        results: list[Result] = []
        for name, observer in self.observers.items():
            try:
                results += observer.observe(news)
            except Exception:  # the labels matter more
                log.exception("%s failed", name)
        return results

    @property
    def outboxes(self) -> list[Outbox]:
        return [drain.outbox for drain in self.drains]

    def commit(self, snapshots: int = 0) -> None:
        """Raises DiskError, and then keeps everything for the next try."""
        self.hand_on()
        self.notes |= self._metrics.save()
        outboxes = self.outboxes
        fit(outboxes, self.store, self.limits.outbox_size)
        with self.store.transaction():
            for outbox in outboxes:
                outbox.write()
            self.journal.write(snapshots)
            self.store.write_notes(self.notes)
        for outbox in outboxes:
            outbox.committed()
        self.journal.committed()
        self.notes.clear()
