"""Every output agrees on what is current, and the page forgets nothing, through kills and restarts too."""

import json
import random

import pytest

from steadywatch.agent.connectors.mqtt.topics import Topics, split_record
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.health import Health
from steadywatch.agent.runtime.freshness import Hearing
from steadywatch.agent.state.outbox import Outbox
from steadywatch.agent.views.api import Api
from steadywatch.detectors.durations import HOUR, MINUTE, SECOND
from steadywatch.detectors.events import Outlier, Period, Sample
from steadywatch.hazard.tables import example
from tests.support.bench import Bench

STEP, STALE_AFTER = 5 * SECOND, 4 * MINUTE
USUAL = {"h2s": 3000, "methane": 55, "level": 80, "wind_speed": 4, "power": 0, "flow": 20}
UNITS = {"gas": ["h2s", "methane"], "engine": ["power"]}  # the tags that each one's state rests on
PLANT = f"""
[defaults]
window = "2min"
tolerance = "5%"
stale_after = "4min"
[units.gas]
tags = ["h2s", "methane", "level"]
optional = ["level"]
kpis = {{ ratio = "{{h2s}} / {{methane}}" }}
[units.engine]
tags = ["flow"]
running_when = {{ tag = "power", above = 50 }}
[hazard]
site = '{example("site")}'
h2s = "h2s"
methane = "methane"
level = "level"
wind_speed = "wind_speed"
"""


class Outputs(Bench):
    """With the retained topics, and the reach. It is its own drain."""

    keeps_history = False

    def __init__(self, *arguments):
        self.retained, self.taken, self._noise = {}, {}, random.Random(0)
        super().__init__(*arguments)

    def nudge(self):
        pass

    def on_start(self, pipeline):
        self.outbox, self._topics = Outbox(self.store, "test"), Topics("p", False, pipeline.overdue)
        pipeline.publisher.drains.append(self)
        self.open_observers(pipeline)

    def open_observers(self, pipeline):
        pipeline.publisher.observers.clear()
        if self.settings.hazard:
            pipeline.publisher.observers["hazard"] = self.settings.hazard.open(pipeline).observer
        self.metrics.observers = list(pipeline.publisher.observers.values())

    def add(self, news):
        self.taken |= {event.tag: self.now for event in news if type(event) is Sample}
        for topic, payload, retain in map(split_record, self._topics.encode(news)):
            if retain:
                self.retained[topic.decode()[2:]] = json.loads(payload or "null")

    def page(self, path, **query):
        return Api(self.board, Health).answer(f"/api/{path}", query)

    def run(self, steps, silent=(), **values):
        for _ in range(steps):
            self.wait(STEP)
            noisy = {tag: value * self._noise.gauss(1, 0.002) for tag, value in USUAL.items()} | values
            self.take(Decoded([(tag, self.now, value) for tag, value in noisy.items() if tag not in silent]))
            self.commit()

    def wait(self, duration):
        for _ in range(duration // SECOND):
            super().wait(SECOND)
            self.commit()

    @property
    def reach(self):
        return self.retained["hazard/gas holder"]


@pytest.fixture
def plant(tmp_path, monkeypatch):
    plant = Outputs(tmp_path, monkeypatch, PLANT)
    plant.run(80)
    yield plant
    plant.close()


def expected(plant, tag):
    silence = max(plant.now - plant.taken[tag], plant.now - MINUTE - plant.pipeline.latest(tag))
    return "stale" if silence > STALE_AFTER else "overdue" if silence > 3 * STEP else ""


def check(plant, *, stuck=False):
    """What a pipeline that is `stuck` has retained can only expire."""
    late, gauges = {tag: expected(plant, tag) for tag in USUAL}, plant.gauges()
    for tag, how in late.items():
        assert gauges.get(("tag_overdue", tag), 0) == (how == "overdue")
        assert gauges["tag_state", "steady", tag] == (
            how != "stale" and plant.pipeline.detector(tag).state.state == "steady"
        )
        page, retained = plant.page("tag", name=tag), plant.retained[f"state/{tag}"]
        assert (page["overdue_seconds"] is not None) == bool(how)
        assert not how or page["group"] in ("overdue", "fault")
        assert stuck or (retained["overdue"], retained["reason"] == "stale") == (how == "overdue", how == "stale")
    for page in plant.page("units")["units"]:
        unit, retained = page["name"], plant.retained[f"unit/{page['name']}"]
        tags = UNITS[unit] + ["flow"] * (unit == "engine" and page["state"] != "off")
        overdue = sorted(tag for tag in tags if late[tag] == "overdue")
        assert (page["overdue"], gauges["unit_overdue", unit], gauges["unit_state", page["state"], unit]) == (
            overdue,
            bool(overdue),
            1,
        )
        assert stuck or (retained["overdue"], retained["state"]) == (overdue, page["state"])
        assert page["state"] == "unknown" or "stale" not in map(late.get, tags)
    assert not (gauges.get(("unit_kpi_current", "gas")) and any(map(late.get, UNITS["gas"])))
    for name in filter(late.get, list(USUAL)[:4]):
        assert gauges["hazard_input_assumed", "gas holder", name] == 1
        assert stuck or name in plant.reach["worst_case"]


@pytest.mark.parametrize("seed", range(6))
def test_every_output_marks_what_is_overdue_and_lost_data_never_shortens_the_reach(plant, seed):
    chance, shortest = random.Random(seed), 0.93 * plant.reach["reach_m"]
    for _ in range(12):
        silent = chance.sample(list(USUAL), chance.randrange(4))
        dead = {
            tag: chance.choice([0, 0.02, -3, float("nan")])
            for tag in chance.sample(list(USUAL)[:4], chance.randrange(2))
        }
        plant.run(chance.choice([1, 3, 5, 55]), silent, **dead)
        event = chance.choice(["", "kill", "stop", "reload", "stall"])
        if event == "reload":
            plant.reload()
        elif event == "stall":
            plant.now += 31 * SECOND
            check(plant, stuck=True)
        elif event:
            plant.commit(100 * (event == "stop"))
            plant.now += chance.choice([1, 31, 600]) * SECOND
            plant.start()
            plant.add(plant.pipeline.states())  # as a drain does once it is connected
            check(plant)
        plant.wait(SECOND)
        check(plant)
        assert plant.reach["reach_m"] >= shortest


def test_dead_tags_are_not_counted_as_steady(plant):
    assert plant.gauge("unit_kpi_current") == 1
    plant.run(5, ["h2s", "flow"])
    status = plant.page("status")
    assert (status["tags"]["overdue"], status["tags"]["steady"], status["units"]["steady"]) == (2, 4, 0)


def test_a_reading_above_the_worst_case_still_counts_after_a_restart(plant):
    plant.run(10, h2s=20_000, wind_speed=4.0)
    before = plant.reach["reach_m"]
    plant.commit()
    plant.start()
    plant.run(10, h2s=0.3, wind_speed=4.0)
    assert (plant.reach["reach_m"] >= 0.98 * before, "h2s" in plant.reach["worst_case"]) == (True, True)


def test_a_reach_that_is_no_longer_computed_is_withdrawn(plant):
    plant.reload(PLANT.partition("[hazard]")[0])
    assert plant.reach is None


@pytest.mark.parametrize("snapshots", [0, 100])
@pytest.mark.parametrize("units", [True, False], ids=["singly", "in blocks"])
def test_a_kill_takes_nothing_that_was_acknowledged_from_the_page(tmp_path, monkeypatch, snapshots, units):
    plant = Outputs(tmp_path, monkeypatch, PLANT if units else PLANT.partition("[units")[0])
    plant.run(60)
    plant.commit(snapshots)
    plant.run(1, h2s=9000)
    plant.run(20)
    plant.run(100, methane=70)
    plant.run(1, h2s=9000, methane=70)
    plant.run(3, methane=70)
    plant.commit()
    before = [plant.page("tag", name=tag) for tag in ("h2s", "methane")]
    assert (len(plant.said(Outlier, "h2s")), len(plant.said(Period, "methane"))) == (2, 1)
    plant.start()
    for was in before:
        now = plant.page("tag", name=was["name"])
        assert now["trend"] == was["trend"]
        assert now == was
    plant.close()


def test_a_gateway_that_sends_in_batches_is_overdue_only_once_it_misses_them(bench_with):
    bench = bench_with('[defaults]\nwindow = "2h"')
    for pause in (1, 1, 1, 1, 20, 1):
        bench.wait(pause * MINUTE)
        bench.take(Decoded([("a", bench.now - back * SECOND, 20.0) for back in range(pause * 60)]))
    bench.wait(170 * SECOND)
    assert bench.pipeline.staleness("a") == ""
    bench.wait(20 * SECOND)
    assert bench.pipeline.staleness("a") == "overdue"


def test_a_tag_is_not_stale_between_its_usual_batches(bench_with):
    bench = bench_with("")
    for _ in range(4):
        bench.wait(60 * MINUTE)
        bench.take(Decoded([("a", bench.now - back * MINUTE, 20.0) for back in reversed(range(60))]))
    bench.wait(70 * MINUTE)
    assert bench.state().state == "steady"
    bench.wait(25 * MINUTE)
    assert bench.state().reason == "stale"


def test_outages_of_a_fast_tag_do_not_make_long_pauses_usual(bench_with):
    bench = bench_with('[defaults]\nwindow = "2h"')
    for _ in range(4):
        bench.wait(5 * MINUTE)
        for _ in range(100):
            bench.wait(SECOND // 2)
            bench.send(bench.now)
    bench.wait(11 * SECOND)
    assert bench.pipeline.staleness("a") == "overdue"


def test_a_tag_that_is_sent_on_change_is_overdue_only_while_a_change_would_be_missed(bench_with):
    bench = bench_with('[defaults]\nwindow = "2h"\nlongest_silence = "1d"')
    bench.send(bench.now)
    bench.wait(HOUR)
    assert bench.pipeline.staleness("a") == ""
    bench.pipeline.pass_time({"test": Hearing(False, -11 * SECOND)})
    assert bench.pipeline.staleness("a") == "overdue"
