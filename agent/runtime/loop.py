"""The agent's one working thread: read, judge, hand on, commit, acknowledge."""

import select
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from steadywatch.agent.logs import log
from steadywatch.agent.ports import Drain, Source
from steadywatch.agent.runtime.freshness import Hearing
from steadywatch.agent.runtime.pipeline import Pipeline
from steadywatch.agent.state.store import DiskError
from steadywatch.detectors.durations import SECOND

# Labels don't wait for a commit, only acknowledgements do. So commits can be few, which spares flash memory.
COMMIT_SECONDS = 0.2
IDLE_COMMIT_SECONDS = 5.0  # when no reading has arrived
COMMIT_STEPS = 5_000
MOST_UNSAVED_STEPS = 20_000  # while the disk fails
DISK_RETRY_SECONDS = 1.0
SILENCE_SECONDS = 0.5
BACKLOG_SECONDS = 2.0  # after connecting, what the peer kept may still be on its way
DIAL_SECONDS = 10.0
WAIT_SECONDS = 0.05
SHUTDOWN_SECONDS = 3.0  # for the sinks, and again for the snapshots
_SNAPSHOTS_AT_SHUTDOWN = 250


class Loop:
    """Any thread may read `inputs` and `outputs`, and add to `changes`: each runs between two commits."""

    def __init__(self, sources: Mapping[str, Source], pipeline: Pipeline) -> None:
        self._sources, self.pipeline, self.drains = sources, pipeline, pipeline.publisher.drains
        self.changes: deque[Callable[[], None]] = deque()
        self._started = time.monotonic()
        self.beat = time.monotonic()  # when the last turn ended
        self.disk_problem = ""
        self.disk_errors = 0
        self.ready = False  # every peer has been tried once: a reading sent from now on is heard, if it can be
        self._committed_at = self._watch_at = 0.0
        self._readings_committed = 0
        self._behind_since: float | None = None
        self._changed = dict.fromkeys(sources, (False, self.beat - pipeline.store.downtime))  # connected, since when
        self._poll_statuses()

    @property
    def lag(self) -> float:
        """A backlog at the peer can't be seen, so this is how long ago nothing was left to read."""
        since = self._behind_since
        return max(time.monotonic() - (self.beat + WAIT_SECONDS if since is None else since), 0.0)

    def run(self, stop: threading.Event) -> None:
        """Until `stop`, or until the sources have finished and all their results are delivered."""
        self._commit()
        while not stop.is_set() and not self._is_done():
            self._turn()
        self._shut_down()

    def _poll_statuses(self) -> None:
        self.inputs = {name: source.status() for name, source in self._sources.items()}
        self.outputs = {drain.outbox: drain.status() for drain in self.drains}
        self._statuses = [*self.inputs.values(), *self.outputs.values()]
        self.ready = self.ready or all(each.connected is not None for each in self._statuses)
        for name, status in self.inputs.items():
            if name not in self._changed or bool(status.connected) != self._changed[name][0]:
                self._changed[name] = bool(status.connected), time.monotonic()

    def _turn(self) -> None:
        pipeline = self.pipeline
        if self.disk_problem and self._unsaved() >= MOST_UNSAVED_STEPS:
            for source in self._sources.values():
                source.pause()
            time.sleep(WAIT_SECONDS)
        else:
            if not any(status.busy for status in self._statuses):
                select.select([each for status in self._statuses for each in status.wake_on], [], [], WAIT_SECONDS)
            for name, source in self._sources.items():
                pipeline.accept(name, source.read())
        if time.monotonic() >= self._watch_at:  # first: after a stall, a drain would repeat states that have run out
            self._poll_statuses()
            self._pass_time()
        pipeline.publisher.hand_on()
        for drain in self.drains:
            drain.pump()
        self._poll_statuses()
        behind = any(status.busy for status in self.inputs.values())
        self._behind_since = self._behind_since or time.monotonic() if behind else None
        if self._commit_due():
            for drain in self.drains:
                drain.pump(until_confirmed=True)  # what is confirmed needn't be stored
            self._commit()
            self._poll_statuses()
        if self.changes and not self.disk_problem:
            self._change()
        self.beat = time.monotonic()

    def _change(self) -> None:
        """Every reading is judged wholly before it or after it, also when a crash has it read again."""
        self._commit()
        if not self.disk_problem:
            self.changes.popleft()()
            self._poll_statuses()
            self._pass_time()
            self._commit()

    def _pass_time(self) -> None:
        now, worked, hearing = time.monotonic(), time.thread_time(), {}
        for name, status in self.inputs.items():
            connected, since = self._changed[name]
            if connected:
                settled = status.finished or (now - since >= BACKLOG_SECONDS and not (status.busy or status.queued))
            else:
                settled = now - max(since, self._started) >= DIAL_SECONDS
            hearing[name] = Hearing(settled, round((now - since) * (SECOND if connected else -SECOND)))
        self.pipeline.pass_time(hearing, for_good=all(status.finished for status in self.inputs.values()))
        # It looks at every tag, so it takes no more than a tenth of the time however many there are.
        soonest = 0.0 if self.pipeline.freshness.unseen else SILENCE_SECONDS
        self._watch_at = now + max(soonest, 10 * (time.thread_time() - worked))

    def _unsaved(self) -> int:
        return max(len(self.pipeline.journal.steps), *(status.owed for status in self.inputs.values()))

    def _commit_due(self) -> bool:
        inputs, pipeline, waited = self.inputs.values(), self.pipeline, time.monotonic() - self._committed_at
        if self.disk_problem:
            return waited >= DISK_RETRY_SECONDS
        if pipeline.notes or pipeline.readings > self._readings_committed or any(status.owed for status in inputs):
            return waited >= COMMIT_SECONDS or self._unsaved() >= COMMIT_STEPS or any(each.stalled for each in inputs)
        if waited < IDLE_COMMIT_SECONDS and not any(outbox.urgent for outbox in self.outputs):
            return False
        pipeline.take_notes()
        return bool(pipeline.journal.steps or pipeline.notes) or any(drain.outbox.unsaved for drain in self.drains)

    def _commit(self, snapshots: int = 0) -> None:
        """Only what is on the disk is acknowledged."""
        try:
            self.pipeline.commit(snapshots)
        except DiskError as error:
            self.disk_errors += 1
            self.disk_problem = f"can't write the state ({error})"
            log.error("%s. No reading is acknowledged until it works: check the disk's free space", self.disk_problem)
        else:
            if self.disk_problem:
                log.info("the state can be written again")
            self.disk_problem, self._readings_committed = "", self.pipeline.readings
            for source in self._sources.values():
                source.acknowledge()
        self._committed_at = time.monotonic()

    def _is_done(self) -> bool:
        finished = all(status.finished for status in self.inputs.values()) and not self.pipeline.order.waiting
        return finished and all(drain.outbox.done == drain.outbox.end for drain in self.drains)

    def _shut_down(self) -> None:
        """Nothing is settled, and nothing here is needed for safety: it spares repeats and a slow start."""
        self._commit()
        for source in self._sources.values():
            source.close()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while time.monotonic() < deadline and (busy := [drain for drain in self.drains if _is_busy(drain)]):
            for drain in busy:
                drain.pump()
            time.sleep(0.001)
        for drain in self.drains:
            drain.settle(max(deadline + SHUTDOWN_SECONDS - time.monotonic(), 0))
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        self._commit(_SNAPSHOTS_AT_SHUTDOWN)
        while not self.disk_problem and self.pipeline.journal.behind and time.monotonic() < deadline:
            self._commit(_SNAPSHOTS_AT_SHUTDOWN)


def _is_busy(drain: Drain) -> bool:
    return bool(drain.status().connected) and drain.outbox.done < drain.outbox.end
