"""The agent that `run`, `demo` and `fleet run` start."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Self

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.errors import UserError
from steadywatch.agent.health import STARTING, Health, Reloads
from steadywatch.agent.logs import log
from steadywatch.agent.runtime.loop import Loop
from steadywatch.agent.runtime.pipeline import Declared, Pipeline, load_declared
from steadywatch.agent.runtime.wiring import Wiring, split_off_restart
from steadywatch.agent.settings import Settings
from steadywatch.agent.state.recovery import Recovered, adopt, recover
from steadywatch.agent.state.store import Store
from steadywatch.agent.threads import Readings, playing
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.metrics import Metrics
from steadywatch.agent.views.server import WebServer
from steadywatch.detectors.detector import warm_up
from steadywatch.detectors.events import Event
from steadywatch.detectors.plan import Plan

STUCK_SECONDS = 30.0


class Agent:
    """Runs on a thread of its own, between `start` and `stop` or within a `with` block. It handles no signals.

    plan: in place of the settings' tags and units.
    readings: a source, beside any in the settings. An agent with no other ends once their results are delivered.
    on_events: called on the agent's thread with each batch of events.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        plan: Plan | None = None,
        readings: Readings | None = None,
        on_events: Callable[[Sequence[Event]], None] | None = None,
    ) -> None:
        self.settings, self._readings, self._on_events = settings, readings, on_events
        self._declared: Declared = {}
        self.plan = plan or settings.plan(declared=self._declared.get)
        self.board = Board(self.plan)
        self.board.zone = settings.agent.timezone
        self.metrics = Metrics(self.health, Alerter(self.health, self.plan), self.board.answers)
        self.board.alerts = self.metrics.alerter.standing.alerts
        self._web = WebServer(settings.agent.listen, self.board, self.health, self.metrics.render)
        self._started = time.monotonic()
        self._stop, self._ended = threading.Event(), threading.Event()
        self._ended.set()
        self._cleanup = ExitStack()
        self._loop: Loop | None = None
        self._reloads = Reloads()
        self._failure: BaseException | None = None

    @property
    def address(self) -> str:
        """HOST:PORT of the status page, /metrics and /healthz."""
        return self._web.address

    @property
    def url(self) -> str:
        return self._web.url

    def start(self) -> None:
        """Raises StateLocked if another agent has the folder, or another UserError. It waits for no peer."""
        self._declared |= self._verify(self.settings)
        with ExitStack() as cleanup:
            self._store = Store(self.settings.agent.state_dir)
            cleanup.callback(self._store.close)
            self._store.open()
            self._web.start()
            cleanup.callback(self._web.stop)
            self._cleanup = cleanup.pop_all()
        self._ended.clear()
        threading.Thread(target=self._run, name="pipeline", daemon=True).start()

    def wait(self, timeout: float | None = None) -> bool:
        """Whether the agent has ended. If an error ended it, that is raised."""
        ended = self._ended.wait(timeout)
        if ended and self._failure:
            raise self._failure
        return ended

    def stop(self, timeout: float | None = None) -> bool:
        """Commit, acknowledge and hang up; then as `wait`. No label is settled."""
        self._stop.set()
        return self.wait(timeout)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _run(self) -> None:
        try:
            with self._cleanup:
                warm_up(log.info)
                self._loop = self._assemble()
                self._loop.run(self._stop)
        except sqlite3.DatabaseError as error:
            cure = "check the disk, and start again: damaged state is then set aside"
            self._failure = UserError(f"the state in {self._store.folder} can't be read ({error}): {cure}")
        except BaseException as error:
            self._failure = error
        finally:
            self._ended.set()

    def _assemble(self) -> Loop:
        store = self._store
        self._declared |= load_declared(store)
        recovered = recover(store, self.plan, self.board)
        pipeline = self._pipeline = Pipeline(self.settings, store, recovered, self.board, self.metrics, self._declared)
        pipeline.publisher.on_events, self._wiring = self._on_events, Wiring(pipeline)
        self._cleanup.callback(self._wiring.close)
        self._take_over(recovered)
        if self._readings:
            self._wiring.sources["readings"] = playing(self._readings, map(pipeline.latest, pipeline.journal.heard))
        self._wiring.warn_of_orphans()
        log.info("started with %d tags from %s; status at %s", len(pipeline.journal.heard), store.folder, self.url)
        return Loop(self._wiring.sources, pipeline)

    def _take_over(self, recovered: Recovered) -> None:
        pipeline = self._pipeline
        pipeline.limits = self.settings.limits
        self._wiring.follow(self.settings)
        pipeline.take_over(recovered, self.settings)
        self.metrics.observers = list(pipeline.publisher.observers.values())
        self._web.api.include(self.metrics.observers)
        if unread := [tag for tag in pipeline.admission.names if not self._wiring.carries(tag)]:
            log.info("the settings no longer read %d tags, which are retired: %s", len(unread), ", ".join(unread[:5]))
            pipeline.retire(unread)

    def reload(self, load: Callable[[], Settings]) -> None:
        """Take new settings, soon and with no reading lost; `health` says how it went. Broken ones change nothing."""
        try:
            settings = load()
            self._verify(settings)
        except UserError as error:
            self._refuse(error)
        else:
            assert self._loop, "the agent has started"
            self._loop.changes.append(partial(self._change_to, settings))

    def _verify(self, settings: Settings) -> Declared:
        """Returns what their sources know of their tags beforehand."""
        if not self._readings:
            settings.require_source()
        for connector in settings.connectors.values():
            connector.verify()
        return {tag: told for each in settings.connectors.values() for tag, told in each.declared().items()}

    def _change_to(self, wanted: Settings) -> None:
        settings, later = split_off_restart(self.settings, wanted)
        plan = settings.plan(declared=self._declared.get)
        try:
            self._declared |= self._verify(settings)  # again, as a disk that fails may have kept it waiting
            recovered = adopt(self._pipeline.journal, plan)
        except UserError as error:
            self._refuse(error)
            return
        self.settings, self.plan, self.board.zone = settings, plan, settings.agent.timezone
        self._take_over(recovered)
        log.setLevel(settings.agent.log_level.upper())
        log.info("reloaded the settings")
        if later:
            log.warning("these changes need a restart, and have no effect until then: %s", ", ".join(later))
        self._reloads = Reloads(self._reloads.done + 1, self._reloads.failed, "", tuple(later))

    def _refuse(self, error: UserError) -> None:
        log.error("the settings were not reloaded, and the old ones still hold: %s", error)
        self._reloads = replace(self._reloads, failed=self._reloads.failed + 1, problem=str(error))

    def health(self) -> Health:
        """For any thread. It takes no lock, so it answers while the pipeline is stuck."""
        now, loop = time.monotonic(), self._loop
        uptime = now - self._started
        if loop is None:
            return Health(STARTING, source_connected=False, uptime_seconds=uptime, idle_seconds=uptime)
        pipeline = loop.pipeline
        if now - loop.beat > STUCK_SECONDS:
            problem = f"the pipeline has been stuck for {now - loop.beat:.0f} s"
        else:
            stuck = "; ".join(f"{name}: {each.problem}" for name, each in loop.inputs.items() if each.problem)
            problem = loop.disk_problem or stuck or ("" if loop.ready else STARTING)
        return Health(
            problem=problem,
            source_connected=all(status.connected for status in loop.inputs.values()),
            uptime_seconds=uptime,
            idle_seconds=now - pipeline.last_reading,
            lag_seconds=loop.lag,
            readings=pipeline.readings,
            rejected=dict(pipeline.rejected),
            sinks={box.sink: box.health(bool(it.connected), it.problem) for box, it in loop.outputs.items()},
            state_bytes=self._store.size(),
            disk_errors=loop.disk_errors,
            states_set_aside=self._store.set_aside_count,
            behind=pipeline.freshness.behind(),
            reloads=self._reloads,
            losses=self._store.losses.by_cause,
        )
