"""Takes each reading one way: order, admit, the engine, freshness, publish. A stage may read what the engine and the
earlier stages know, but changes only its own state.

A reading that is dropped becomes a `Rejection`, in its source's decoder, in `order/` or in `admit.py`, and ends in
`Pipeline.reject`; one on which the engine fails is counted in `Pipeline._each`. They are acknowledged like any other.
"""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, get_args

from steadywatch.agent.decoded import Decoded, Rejection, RejectReason
from steadywatch.agent.logs import log
from steadywatch.agent.losses import LOSS_NOTES
from steadywatch.agent.ports import Gone, HeldSample
from steadywatch.agent.renaming import Renamer
from steadywatch.agent.runtime.admit import NAME_NOTES, Admission
from steadywatch.agent.runtime.freshness import Freshness, Hearing
from steadywatch.agent.runtime.order.orderer import CLOCK_NOTES, Orderer
from steadywatch.agent.runtime.publish import Publisher
from steadywatch.agent.runtime.steps import Backfill, Lapse, Origin, Restart, Retire, Step, Take
from steadywatch.agent.settings import Settings
from steadywatch.agent.state.outbox import fit
from steadywatch.agent.state.recovery import Recovered, adopt
from steadywatch.agent.state.store import Store
from steadywatch.agent.times import iso, wall_clock
from steadywatch.agent.views.answers import ANSWER_NOTES
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.blocks import HELD
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.events import Event, Sample, UnitChange
from steadywatch.detectors.options import TagOptions

DECLARED_NOTES = "declared/"
_REJECTED = {reason: f"rejected ({reason}): %s" for reason in get_args(RejectReason)}  # the log limits each on its own
_MOST_EXPLAINED = 10_000
SCAN_TAGS = 20  # more gain little, and leave a broker idle meanwhile

Declared = dict[str, Mapping[str, Any]]  # what sources have told of their tags
_Taken = tuple[str, int, bool, list[Event]]  # a reading's tag and time, whether it had waited, and what it gave
_Item = TypeVar("_Item", bound=tuple[Any, ...])
_Result = TypeVar("_Result")


def load_declared(store: Store) -> Declared:
    """JSON has no tuples, and options no lists."""
    return {
        tag: {key: tuple(value) if type(value) is list else value for key, value in json.loads(saved).items()}
        for tag, saved in store.notes(DECLARED_NOTES).items()
    }


class Pipeline:
    """It is the connectors' `Host`."""

    def __init__(
        self, settings: Settings, store: Store, recovered: Recovered, board: Board, metrics: Metrics, declared: Declared
    ) -> None:
        self.journal, self.store = recovered.journal, store
        self.limits, self.zone = settings.limits, settings.agent.timezone
        self._settings, self._declared, self._names = settings, declared, Renamer(settings.aliases)
        self.notes: dict[str, bytes | None] = board.keep(self.journal.heard)  # for the next commit
        self.readings, self.last_reading = 0, time.monotonic()
        self.rejected = Counter(dict.fromkeys(_REJECTED, 0))
        self._explained: set[str] = set()
        self._scan: dict[str, Take] = {}  # admitted, and not yet judged
        self.order = Orderer(self.limits, self._caught_up, self.latest)
        self.admission = Admission(self.limits, self.options, self.journal.heard)
        self.restore(NAME_NOTES, self.admission.restore)
        self.restore(CLOCK_NOTES, self.order.restore)
        fresh = self.freshness = Freshness(self.journal, self.admission.origin, settings, store.downtime)
        self.states, self.overdue, self.staleness = fresh.states, fresh.overdue, fresh.staleness
        self.publisher = Publisher(board, metrics, self.journal.engine.states())
        metrics.alerter.restore(store)
        self.restore(ANSWER_NOTES, board.answers.restore)
        self.restore(LOSS_NOTES, store.losses.restore)
        board.detector, board.present, metrics.present = self.detector, fresh.present, fresh.present
        metrics.alerter.plays_back = fresh.plays_back

    def accept(self, source: str, messages: Iterable[Decoded]) -> None:
        for message in messages:
            now = wall_clock()
            decoded = self._names.renamed(message, now)
            for rejection in decoded.rejections:
                self.reject(*rejection)
            if decoded.declared or decoded.held:
                self._judge_scan()
                self._declare(decoded.declared or {})
            if decoded.held:
                decoded.readings = [it for it in decoded.readings if self.freshness.needs(*it[:2])]
            self._line_up(self.order.judge(decoded, now), (source, decoded.origin, decoded.playback))
            if decoded.missed or decoded.deaths:
                self._judge_scan()
                dead = self._held_by(source) if decoded.missed else decoded.deaths
                self.run(self.order.release(now, dead, for_good=True))
                self.run(self.freshness.deaths(dead))
        self._judge_scan()

    def pass_time(self, hearing: Mapping[str, Hearing], *, for_good: bool = False) -> None:
        """`for_good`: the sources have finished."""
        self.freshness.listen(hearing)
        ready = (tag for tag in self.order.waiting if for_good or self.freshness.hearing(tag).settled)
        self.run(self.order.release(wall_clock(), ready, for_good=for_good))
        steps, changed = self.freshness.look()
        for vanished in (step.tag for step in steps if type(step) is Retire):
            log.info("%s has vanished, and is retired", vanished)
        self.run(steps)
        self.publisher.add([], self.freshness.show_anew(changed))
        self.publisher.hand_on()
        self.publisher.announce(self.publisher.alerter.pass_time(len(self.journal.heard)))

    def retire(self, tags: Sequence[str]) -> None:
        self.run(self.order.release(wall_clock(), tags, for_good=True))
        self.run(map(Retire, tags))

    def run(self, steps: Iterable[Step]) -> None:
        self._line_up(steps, None)
        self._judge_scan()

    def _line_up(self, steps: Iterable[Step], origin: Origin | None) -> None:
        """Readings of different tags wait for each other. Anything else waits for them."""
        for ordered in steps:
            for step in self.admission.admit(ordered, origin):
                if type(step) is not Take or step.tag in self._scan or len(self._scan) == SCAN_TAGS:
                    self._judge_scan()
                if type(step) is Take:
                    if lapses := self.freshness.before(step):
                        self.run(lapses)
                    self._scan[step.tag] = step
                else:
                    self._each(self._carry_out, [step])

    def _judge_scan(self) -> None:
        """Stage by stage: Python takes a third less time in several short loops than in one long one."""
        scan, self._scan = self._scan, {}
        self._each(self._show, self._each(self._take, scan.values()))
        for drain in self.publisher.drains if scan else ():
            drain.nudge()

    def _each(self, stage: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        results = []
        for item in items:
            try:
                results.append(stage(item))
            except Exception:  # the peer would send the reading again after every restart, and blind every tag
                self.rejected["internal_error"] += 1
                log.exception("the engine failed on %r", item)
                self._publish(item[0], [])
        return results

    def _carry_out(self, step: Step) -> None:
        tag = step[0]
        if type(step) is Restart:
            before = iso(self.latest(tag) or 0)
            log.warning("the clock of %s stepped back from %s, so the tag warms up anew", tag, before)
            self._show((tag, step.time, False, self.journal.restart(*step)))
            self.readings += 1
        elif type(step) is Lapse:
            self._publish(tag, self.journal.take((step.kind, tag, step.time, 0.0)))
        elif type(step) is Backfill:
            detector = Detector(self.options(tag), tag)
            events = [event for each in step.readings for event in detector.update(*each)] + detector.finish_events()
            self.publisher.backfill([event for event in events if type(event) in step.results])
            self.readings += len(step.readings) * (Sample in step.results)
            self.journal.urgent.update([tag] if self.detector(tag) else [])  # its history is saved with its snapshot
        elif type(step) is Retire:
            self._publish(tag, self.journal.take(("retire", tag, 0, 0.0)) if self.detector(tag) else [])
            self.run(self.order.forget(tag))
            self.publisher.add([Gone("tag", tag)], [Gone("tag", tag)])
        elif type(step) is Rejection:
            self.reject(*step)

    def _take(self, step: Take) -> _Taken:
        tag, when, value, _, waited, held, labelled = step
        held = held and self.journal.holds(tag, value)
        events = self.journal.take(("reading", tag, when, HELD if held else value))
        if held or labelled:
            return tag, when, waited, [HeldSample(*event) if type(event) is Sample else event for event in events]
        self.readings += 1
        return tag, when, waited, events

    def _show(self, taken: _Taken) -> None:
        tag, when, waited, events = taken
        self.last_reading = self.journal.heard[tag]
        if self.freshness.hear(tag, when, waited) and UnitChange not in map(type, events):
            self.publisher.add(events, events)
        else:
            self._publish(tag, events)

    def _publish(self, tag: str, events: Sequence[Event]) -> None:
        self.publisher.add(events, self.freshness.show(tag, events))

    def reject(self, reason: RejectReason, detail: str) -> None:
        self.rejected[reason] += 1
        if reason in ("duplicate", "retained") or detail in self._explained:
            log.debug(_REJECTED[reason], detail)
            return
        if len(self._explained) >= _MOST_EXPLAINED:
            self._explained.clear()
        self._explained.add(detail)
        log.warning(_REJECTED[reason], detail)

    def commit(self, snapshots: int = 0) -> None:
        """One transaction, after which the readings may be acknowledged. On DiskError all is kept for the next try."""
        self.publisher.hand_on()
        self.take_notes()
        outboxes = [drain.outbox for drain in self.publisher.drains]
        fit(outboxes, self.store, self.limits.outbox_size)
        with self.store.transaction():
            for outbox in outboxes:
                outbox.write()
            saved = self.journal.write(snapshots)
            self.store.write_notes(self.notes | self.publisher.board.save(saved))
        for outbox in outboxes:
            outbox.committed()
        self.journal.committed()
        self.notes.clear()

    def take_notes(self) -> None:
        publisher = self.publisher
        for part in (self.order, self.admission, publisher.alerter, publisher.board.answers, self.store.losses):
            self.notes |= part.save()

    def take_over(self, recovered: Recovered, settings: Settings) -> None:
        """The engine has been restored, or has new settings."""
        publisher, gone = self.publisher, [Gone("unit", unit) for unit in recovered.removed_units]
        self._settings, self._names.aliases, self.zone = settings, settings.aliases, settings.agent.timezone
        self.limits = self.order.limits = self.admission.limits = settings.limits
        publisher.board.follow(self.journal.plan)
        publisher.alerter.follow(self.journal.plan, settings.agent.timezone)
        publisher.add([*recovered.events, *gone], [*self.freshness.follow(settings, recovered.events), *gone])
        publisher.hand_on()
        publisher.introduce(self.journal.engine.states(), self.states())

    def _declare(self, declared: Mapping[str, Mapping[str, Any]]) -> None:
        changed = {tag: told for tag, told in declared.items() if told != self._declared.get(tag)}
        self._declared |= changed
        self.notes |= {DECLARED_NOTES + tag: json.dumps(told).encode() for tag, told in changed.items()}
        if changed.keys() & self.journal.heard.keys():
            self.take_over(adopt(self.journal, self.journal.plan), self._settings)

    def _held_by(self, source: str) -> list[str]:
        held = (tag for tag, detector in self.journal.engine.detectors.items() if detector.options.longest_silence)
        return [tag for tag in held if (self.admission.origin(tag) or (source,))[0] == source]

    def restore(self, prefix: str, take: Callable[[str, bytes], None]) -> None:
        self.store.restore_notes(prefix, take)

    def detector(self, tag: str) -> Detector | None:
        return self.journal.engine.detectors.get(tag)

    def _caught_up(self, tag: str) -> Detector | None:
        if tag in self._scan:
            self._judge_scan()
        return self.detector(tag)

    def latest(self, tag: str) -> int | None:
        if lined_up := self._scan.get(tag := self._names.tag(tag)):
            return lined_up.time
        detector, name = self.detector(tag), self.admission.names.get(tag)
        return detector.latest if detector else name.first[0] if name and name.first else None

    def origin(self, tag: str) -> str | None:
        return origin[1] if (origin := self.admission.origin(self._names.tag(tag))) else None

    def options(self, tag: str) -> TagOptions:
        return it.options if (it := self.detector(tag := self._names.tag(tag))) else self.journal.plan.options(tag)
