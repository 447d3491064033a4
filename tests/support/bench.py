"""The agent's pipeline and state folder with no threads, on a clock that the test moves."""

import time
import tomllib
from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families

from steadywatch.agent.alerts.alerter import Alerter
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.health import Health
from steadywatch.agent.runtime.freshness import Hearing
from steadywatch.agent.runtime.pipeline import Pipeline
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.state.recovery import adopt, recover
from steadywatch.agent.state.store import Store
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.metrics import Metrics
from steadywatch.detectors.durations import HOUR, SECOND
from steadywatch.detectors.events import Sample, StateChange, UnitChange
from tests.support.decoding import NOW


class Bench:
    """`events` holds all that the outputs were shown, across restarts. `skew` is the wall clock's error."""

    def __init__(self, folder, monkeypatch, text=""):
        self.now, self.skew, self.events, self.store = NOW, 0, [], None
        self.rejected = defaultdict(int)
        self._folder, self.settings = folder, parse_settings(tomllib.loads(text))
        monkeypatch.setattr(time, "time_ns", lambda: (self.now + self.skew) * 1000)
        monkeypatch.setattr(time, "time", lambda: (self.now + self.skew) / SECOND)
        monkeypatch.setattr(time, "monotonic", lambda: (self.now - NOW) / SECOND + 1e6)
        self.start()

    def start(self):
        """As after `kill -9`: what wasn't committed is gone."""
        self.close()
        self.store = Store(self._folder)
        self.store.open()
        self.store.db.execute("PRAGMA synchronous = OFF")
        plan = self.settings.plan()
        self.board = Board(plan, time.monotonic)
        self.metrics = Metrics(Health, Alerter(Health, plan, time.monotonic), self.board.answers)
        recovered = recover(self.store, plan, self.board)
        self.pipeline = Pipeline(self.settings, self.store, recovered, self.board, self.metrics, {})
        self.pipeline.publisher.on_events = self.events.extend
        self.on_start(self.pipeline)
        self.pipeline.take_over(recovered, self.settings)

    def on_start(self, pipeline):
        self.open_observers(pipeline)

    def open_observers(self, pipeline):
        """In place of the connectors."""

    def reload(self, text=None):
        self.commit()
        self.settings = self.settings if text is None else parse_settings(tomllib.loads(text))
        recovered = adopt(self.pipeline.journal, self.settings.plan())
        self.open_observers(self.pipeline)
        self.pipeline.take_over(recovered, self.settings)

    def close(self):
        if self.store:
            self.store.close()

    def send(self, when, value=20.0, tag="a", **told):
        self.take(Decoded([(tag, when, value)], **told))

    def take(self, *messages):
        self._counting(self.pipeline.accept, "test", messages)
        self.pipeline.publisher.hand_on()

    def wait(self, duration):
        """With the source caught up. The agent looks more often than this, which changes nothing."""
        for part in (1, 3, 7, duration // SECOND):
            if (step := min(part * SECOND, duration)) > 0:
                self.now, duration = self.now + step, duration - step
                self._counting(self.pipeline.pass_time, {"test": Hearing(True, HOUR)})
        self.now += duration

    def _counting(self, call, *arguments):
        before = self.pipeline.rejected.copy()
        call(*arguments)
        for reason, count in (self.pipeline.rejected - before).items():
            self.rejected[reason] += count

    def commit(self, snapshots=0):
        self.pipeline.commit(snapshots)

    def said(self, kind=Sample, tag="a"):
        return [event for event in self.events if type(event) is kind and event[0] == tag]

    def times(self, tag="a"):
        return [sample.time for sample in self.said(Sample, tag)]

    def state(self, name="a"):
        """The last that was shown, which every output must agree on."""
        (state,) = (state for state in self.pipeline.states() if state[0] == name)
        assert (self.said(type(state), name)[-1:] or [state])[0][:3] == state[:3]
        kind, page = ("tag", self.board.tag(name).change) if type(state) is StateChange else ("unit", None)
        page = page or next(unit for unit in self.board.units() if unit.unit == name)
        assert type(page) in (StateChange, UnitChange)
        assert page[:3] == state[:3]
        labels = {kind: name, "state": state.state}
        assert self.gauge(f"{kind}_state", **labels) == 1
        return state

    def _series(self):
        families = text_string_to_metric_families(b"".join(self.metrics.render()).decode())
        return [each for family in families for each in family.samples]

    def gauge(self, name, **labels):
        samples = (each for each in self._series() if each.name == f"steadywatch_{name}")
        return next((each.value for each in samples if labels.items() <= each.labels.items()), None)

    def gauges(self):
        """By their short names and their labels' values."""
        return {(each.name.removeprefix("steadywatch_"), *each.labels.values()): each.value for each in self._series()}
