"""A move of tags that are sent on change rings as in a replay, also if all of it lies in a backlog."""

import numpy as np
import pytest

from steadywatch.agent.decoded import Decoded
from steadywatch.detectors.alerts.standing import latest
from steadywatch.detectors.durations import DAY, MINUTE
from tests.support.alerts import AlertTap, recorded_alerts, scans
from tests.support.bench import Bench
from tests.support.decoding import NOW

SETTINGS = """
[defaults]
window = "30min"
tolerance = 5
[tags."held*"]
longest_silence = "6h"
[units.chp]
tags = ["*"]
"""
STEP = {0: 800, 120: 800, 200: 400, 320: 400, 440: 400}
DIP = {0: 800, 120: 800, 200: 400, 220: 800, 340: 800, 440: 800}
POLLED = dict.fromkeys(range(441), 50)


@pytest.mark.parametrize(
    "plant",
    [{"held": STEP}, {"held": DIP}, {"held": STEP, "held too": STEP}, {"held": STEP, "polled": POLLED}],
    ids=["step", "dip", "two tags", "beside a polled one"],
)
def test_it_rings_once(tmp_path, monkeypatch, plant):
    bench = Bench(tmp_path, monkeypatch, SETTINGS)
    bench.pipeline.publisher.drains.append(tap := AlertTap(bench.store))
    signals = {
        tag: (NOW - DAY + np.array([*it]) * MINUTE, np.array([*it.values()], float)) for tag, it in plant.items()
    }
    for scan in scans(signals):
        bench.take(Decoded(scan))
    bench.wait(MINUTE)
    bench.close()
    live, replayed = (
        [(it.start, it.end, it.text) for it in alerts if it.alert == "UnitLostSteadyState"]
        for alerts in (latest(tap.news), recorded_alerts(signals, bench.settings.plan()))
    )
    assert len(replayed) == 1
    assert live == replayed
