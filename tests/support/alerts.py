"""The alerts of some signals, as the running agent and as a replay decide them."""

import tempfile
from dataclasses import replace
from heapq import merge
from itertools import groupby, repeat
from pathlib import Path

import numpy as np

from steadywatch.agent.ports import Drain, Status
from steadywatch.agent.replay.judging import Slice, judge
from steadywatch.agent.runtime.agent import Agent
from steadywatch.agent.state.outbox import Outbox
from steadywatch.detectors.alerts.kinds import PLANT
from steadywatch.detectors.alerts.recorded import RecordedAlerts
from steadywatch.detectors.alerts.standing import Alert, clock_time, latest
from tests.support.agents import settings_in
from tests.support.servers import wait_for


class AlertTap(Drain):
    """Collects the alerts that a sink would get."""

    def __init__(self, store):
        self.outbox, self.news = Outbox(store, "tap"), []

    def add(self, news):
        self.news += [each for each in news if type(each) is Alert]

    def pump(self, until_confirmed=False):
        pass

    def status(self):
        return Status(True)

    def close(self):
        pass


def scans(signals):
    """The readings of each time."""
    each = (zip(times.tolist(), repeat(tag), values.tolist()) for tag, (times, values) in signals.items())
    return ([(tag, time, value) for time, tag, value in scan] for _, scan in groupby(merge(*each), lambda it: it[0]))


def live_alerts(signals, plan):
    taps = []

    def readings(_after, _stopping):
        publisher = wait_for(lambda: agent._loop).pipeline.publisher
        agent._loop.changes.append(lambda: (taps.append(AlertTap(agent._store)), publisher.drains.extend(taps)))
        wait_for(lambda: taps)
        yield from scans(signals)

    with tempfile.TemporaryDirectory() as folder:
        agent = Agent(settings_in(Path(folder), ""), plan=plan, readings=readings)
        with agent:
            agent.wait()
    return [alert for alert in latest(taps[0].news) if alert.alert in PLANT]


def recorded_alerts(signals, plan, slices=7):
    times = np.concatenate([times for times, _ in signals.values()])
    cuts = np.linspace(times.min(), times.max() + 1, slices + 1).astype(np.int64)
    cuts[-1] = times.max() + 1

    def part(start, end):
        rows = {tag: slice(*np.searchsorted(times, (start, end))) for tag, (times, _) in signals.items()}
        return Slice(
            {tag: (t[rows[tag]], v[rows[tag]]) for tag, (t, v) in signals.items() if len(t[rows[tag]])}, end - 1
        )

    alerts = RecordedAlerts(plan, lambda time: f"{clock_time(time)} UTC")
    for each in judge(map(part, cuts[:-1].tolist(), cuts[1:].tolist()), replace(plan, interims=True)):
        alerts.add(each.blocks, each.units, {tag: it[2] for tag, it in each.in_force.items()})
    return alerts.found


class Notes(dict):
    """In place of the state folder."""

    downtime = 0.0

    def restore_notes(self, prefix, take):
        for key, note in self.items():
            if key.startswith(prefix) and note is not None:
                take(key.removeprefix(prefix), note)
