"""The simulated plant through a real broker, and `steadywatch replay` as the judge of what comes out."""

import csv
import random
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from steadywatch.agent.times import iso
from steadywatch.detectors.durations import MINUTE
from steadywatch.sim import Simulation
from tests.support.agents import COMMAND, as_messages, client_of, microseconds

WINDOW = 30 * MINUTE
PLANT = """
[defaults]
window = "30min"
[tags."plant/reformer/*"]
tolerance = "0.75%"
[units.reformer]
tags = ["plant/reformer/*"]
running_when = { tag = "plant/reformer/furnace", above = 300 }
"""


def plant_readings(minutes, scenario="demo"):
    """(tag, time, value) in time order, with spikes, gaps and bad readings."""
    record = Simulation(scenario, seed=3).record(minutes * MINUTE)
    readings = [
        (tag, when, value)
        for tag, signal in record.items()
        for when, value in zip(signal.times.tolist(), signal.values.tolist(), strict=True)
    ]
    return sorted(readings, key=lambda reading: reading[1])


def influx_settings(influxdb):
    return f'[influxdb]\nurl = "{influxdb.url}"\norg = "{influxdb.org}"\nbucket = "{influxdb.bucket}"\n'


class Replayed(NamedTuple):
    """`labels` is {tag: {time: row}}. `due` is the time up to which a live agent has settled everything."""

    labels: dict
    periods: list
    unit_periods: list
    due: int
    events: list


def replay(folder, readings, settings=PLANT, window=WINDOW):
    with (folder / "readings.csv").open("w", newline="") as file:
        rows = [(iso(when), tag, value) for tag, when, value in readings]
        csv.writer(file).writerows([("time", "tag", "value"), *rows])
    (folder / "replay.toml").write_text(settings)
    names = ["labels", "periods", *(["unit-periods", "events"] if "[units." in settings else [])]
    outputs = [word for name in names for word in (f"--{name}", f"{name}.csv")]
    command = [*COMMAND, "replay", "readings.csv", "--config", "replay.toml", *outputs]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    tables = {name: list(csv.DictReader((folder / f"{name}.csv").read_text("utf-8").splitlines())) for name in names}
    labels = defaultdict(dict)
    for row in tables["labels"]:
        labels[row["tag"]][microseconds(row["time"])] = row
    due = min(max(rows) for rows in labels.values()) - 3 * window
    return Replayed(dict(labels), tables["periods"], tables.get("unit-periods", []), due, tables.get("events", []))


def _spans(rows):
    return {(row["tag"], microseconds(row["start"]), microseconds(row["end"]), int(row["samples"])) for row in rows}


def _compare(what, got, wanted, due):
    """`due` must be there, and nothing but what is `wanted`."""
    return [f"missing {what} {each}" for each in due - got] + [f"wrong {what} {each}" for each in got - wanted]


def mqtt_faults(listener, replayed):
    """Every way in which the agent's output so far falls short of the replay's."""
    faults = []
    for tag, rows in replayed.labels.items():
        for kind in ("live", "label"):
            wanted = {(tag, when, row[kind]) for when, row in rows.items()}
            got = {(tag, when, label) for when, (label, _) in listener.labels(kind, tag).items()}
            faults += _compare(kind, got, wanted, {each for each in wanted if kind == "live" or each[1] < replayed.due})
    heard = {kind: [] for kind in ("period", "unit_period", "event")}
    for topic in listener.topics:
        if (kind := topic.split("/")[0]) in heard:
            heard[kind] += listener.messages(topic)
    unit_rows = [row for rows in heard["unit_period"] for row in rows]
    for what, got, rows in (("period", heard["period"], replayed.periods), ("unit", unit_rows, replayed.unit_periods)):
        wanted = _spans(rows)
        faults += _compare(what, _spans(got), wanted, {span for span in wanted if span[2] < replayed.due})
    return faults + _event_faults(heard["event"], replayed)


def _event_faults(rows, replayed):
    """An event is told once the next is sure, which for a steady one takes another window."""
    got, wanted = (
        {(microseconds(it["end"]), it["kind"], it["first_tag"] or "") for it in each}
        for each in (rows, replayed.events)
    )
    return _compare("event", got, wanted, {each for each in wanted if each[0] < replayed.due - WINDOW})


def influx_faults(influxdb, replayed):
    points = influxdb.query('SELECT "live", "label" FROM steadywatch GROUP BY "tag"')
    faults = []
    for kind in ("live", "label"):
        wanted = {(tag, when, row[kind]) for tag, rows in replayed.labels.items() for when, row in rows.items()}
        got = {(point["tag"], point["time"], point[kind]) for point in points if point[kind]}
        faults += _compare(kind, got, wanted, {each for each in wanted if kind == "live" or each[1] < replayed.due})
    return faults + _event_faults(influxdb.query("SELECT * FROM steadywatch_event"), replayed)


def settle(find_faults, patience=60):
    """The faults that are left when there are none, or when their number has stopped changing."""
    faults, changed = find_faults(), time.monotonic()
    while faults and time.monotonic() - changed < patience:
        time.sleep(0.3)
        before, faults = len(faults), find_faults()
        changed = changed if len(faults) == before else time.monotonic()
    return sorted(faults)


def publish_through_kills(broker, agent, readings, kills, seed=0):
    """Kill the agent at random moments: mostly while readings stream in, and now and then while it starts."""
    chance = random.Random(seed)
    messages = as_messages(readings)

    def stream(part):
        with client_of(broker) as client:
            for number, message in enumerate(part):
                client.send(*message)
                if number % 10 == 0:
                    time.sleep(0.7 * 10 / len(part))
            client.flush()

    with ThreadPoolExecutor(1) as publisher:
        for kill in range(kills):
            first, last = (len(messages) * edge // kills for edge in (kill, kill + 1))
            streaming = publisher.submit(stream, messages[first:last])
            time.sleep(chance.uniform(0, 0.7))
            agent.kill()
            agent.start(wait=chance.random() > 0.15)
            streaming.result()
