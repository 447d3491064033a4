"""Run by test_cluster.py alone: a head and two workers, in a namespace that has nothing but loopback."""

import os
import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from tests.support.agents import COMMAND, Listener, microseconds, mqtt_settings, publish
from tests.support.namespace import assert_shut_in, two_workers
from tests.support.servers import Mosquitto, fetch, wait_for

WINDOW = '[defaults]\nwindow = "1h"\n'
UNIT = '[units.reformer]\ntags = ["plant/reformer/*"]\n'


@pytest.fixture(scope="module", autouse=True)
def _shut_in():
    assert_shut_in()


@pytest.fixture(scope="module")
def cluster():
    cluster = two_workers()
    yield cluster
    cluster.shutdown()


def steadywatch(*arguments, cwd=None):
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, cwd=cwd, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("address", ["auto", "local", "127.0.0.1:9"])
def test_no_cluster_is_ever_started(address):
    command = [*COMMAND, "fleet", "replay", __file__]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"RAY_ADDRESS": address})
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert "docs/agent.md" in result.stderr


def test_fleet_replay_writes_what_replay_writes(cluster, tmp_path):
    steadywatch("simulate", "operation", "--duration", "80d", "--out", tmp_path / "all.csv")
    header, *rows = (tmp_path / "all.csv").read_text().splitlines(keepends=True)
    (tmp_path / "in").mkdir()
    for start in range(0, len(rows), 50_000):
        (tmp_path / "in" / f"{start}.csv").write_text(header + "".join(rows[start : start + 50_000]))
    (tmp_path / "plant.toml").write_text(UNIT)
    names = ["labels", "periods", "unit-periods", "changes"]
    arguments = ["replay", "in", "--config", "plant.toml", *(f"--{name}={name}.csv" for name in names)]

    def outputs(*command):
        return [steadywatch(*command, cwd=tmp_path), *((tmp_path / f"{name}.csv").read_bytes() for name in names)]

    here, there = outputs(*arguments), outputs("fleet", *arguments, "--address", cluster.address)
    assert [ours == theirs for ours, theirs in zip(here, there, strict=True)] == [True] * 5
    assert all(table.count(b"\n") > 20 for table in here[1:])


def test_files_are_read_on_the_nodes(cluster, tmp_path, monkeypatch, capsys):
    from steadywatch.agent.errors import UserError
    from steadywatch.agent.files.exports import read_files
    from steadywatch.agent.fleet import replay
    from steadywatch.agent.fleet.cluster import joined

    monkeypatch.setattr("steadywatch.agent.files.exports.reader.GROUP_BYTES", 100)
    monkeypatch.setattr("steadywatch.agent.files.exports.groups._GroupReader", None)  # here, and not on the nodes
    monkeypatch.setattr(replay, "_MOST_SENT", 0)
    monkeypatch.chdir(tmp_path)
    for day in range(9, 15):  # only the last two show which is the day
        (tmp_path / f"{day}.csv").write_text(f"time;flow\n{day}/03/2025 10:00;{day},5\n")
    with joined(cluster.address):
        with read_files(["."], read_groups=replay.read_on_cluster) as history:
            times, values = history.read("flow")
        (tmp_path / "15.csv").write_text("time;flow\n03/15/2025 10:00;1,5\n15/03/2025 10:00;1,5\n")
        with pytest.raises(UserError, match=r"15\.csv: .*--date-order"):
            read_files([tmp_path], read_groups=replay.read_on_cluster)
    assert times.tolist() == [microseconds(f"2025-03-{day:02}T10:00:00Z") for day in range(9, 15)]
    assert values.tolist() == [day + 0.5 for day in range(9, 15)]
    assert "This node reads" not in capsys.readouterr().err


def test_another_file_at_the_same_path_is_not_read(cluster, tmp_path):
    """Only the command sees `ours`, at the path where the nodes see a file of the same size and age."""
    for folder, value in (("ours", 1.5), ("in", 2.5)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.csv").write_text(f"time,flow\n2025-03-14 10:00,{value}\n")
        os.utime(tmp_path / folder / "a.csv", (0, 0))
    apart = ["unshare", "--mount", "sh", "-c", 'mount --bind ours in && "$@"', "sh"]
    command = [*apart, *COMMAND, "fleet", "replay", "in", "--labels", "-", "--address", cluster.address]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=600)
    assert "2025-03-14T10:00:00,flow,1.5," in result.stdout, result.stderr
    assert "This node reads the files that not all nodes see: in/a.csv" in result.stderr


class Plant:
    """A simulated plant with a broker of its own, and the labels that `replay` gives it."""

    def __init__(self, folder, seed):
        folder.mkdir()
        self.broker, self.config = Mosquitto(folder).start(), folder / "plant.toml"
        self.listener = Listener(self.broker)
        self.config.write_text(
            f'[agent]\nlisten = "127.0.0.1:0"\nplayback = true\n{mqtt_settings(self.broker)}{WINDOW}{UNIT}'
        )
        steadywatch("simulate", "trip", "--seed", str(seed), "--duration", "16h", "--out", folder / "in.csv")
        steadywatch("replay", folder / "in.csv", "--window", "1h", "--labels", folder / "labels.csv")
        self.table = pl.read_csv(folder / "labels.csv").sort("time", maintain_order=True)
        self.readings = [(tag, microseconds(at), value) for tag, at, value in self.table["tag", "time", "value"].rows()]

    def send(self, part):
        """A third of the readings, over a few seconds."""
        third = self.readings[part * len(self.readings) // 3 : (part + 1) * len(self.readings) // 3]
        for start in range(0, len(third), 100):
            publish(self.broker, third[start : start + 100])
            time.sleep(0.1)

    def heard(self, kind):
        tags = self.table["tag"].unique()
        return {(tag, at): said[0] for tag in tags for at, said in self.listener.labels(kind, tag).items()}

    def replayed(self, kind):
        return {(tag, microseconds(at)): said for tag, at, said in self.table["tag", "time", kind].rows()}


@contextmanager
def fleet_run(cluster, plants, log):
    with log.open("w") as output:
        command = [*COMMAND, "fleet", "run", *(plant.config for plant in plants), "--address", cluster.address]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        assert process.wait(120) == 0, log.read_text()


def running_in(log, plant, *, other_than=None):
    def process():
        found = re.findall(rf"{re.escape(str(plant.config))}: running.*\(process (\d+)", log.read_text())
        return found and int(found[-1]) != other_than and int(found[-1])

    return wait_for(process, log.read_text, timeout=300)


def node_of(cluster, process):
    parent = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return next(node for node in cluster.worker_nodes if node.all_processes["raylet"][0].process.pid == parent)


def test_every_label_arrives_though_an_actor_and_then_a_node_die_under_load(cluster, tmp_path):
    plants, log = [Plant(tmp_path / name, seed) for seed, name in enumerate(["north", "south"])], tmp_path / "log"
    victim = plants[0]
    blows = {
        "actor": lambda process: os.kill(process, signal.SIGKILL),
        "node": lambda process: cluster.remove_node(node_of(cluster, process), allow_graceful=False),
    }
    with fleet_run(cluster, plants, log) as fleet:
        for plant in plants:
            running_in(log, plant)
        fleet.send_signal(signal.SIGHUP)
        urls = set(re.findall(r"running, status at (http://[\d.:]+)", log.read_text()))
        assert len(urls) == len(plants)
        for url in urls:
            wait_for(lambda url=url: b'reloads_total{result="ok"} 1' in fetch(f"{url}/metrics")[1], log.read_text)
        for part, (name, blow) in enumerate(blows.items()):
            process, heard = running_in(log, victim), len(victim.heard("live"))
            load = [threading.Thread(target=plant.send, args=(part,)) for plant in plants]
            for thread in load:
                thread.start()
            wait_for(lambda heard=heard: len(victim.heard("live")) > heard + 300, log.read_text)
            struck = time.monotonic()
            blow(process)
            running_in(log, victim, other_than=process)
            print(f"running again {time.monotonic() - struck:.0f} s after its {name} was killed")
            for thread in load:
                thread.join()
        with fleet_run(cluster, [victim], tmp_path / "second"):
            wait_for(lambda: "another agent is using" in (tmp_path / "second").read_text(), "the second copy to wait")
            for plant in plants:
                plant.send(2)
            for plant in plants:
                wait_for(lambda plant=plant: len(plant.heard("live")) == len(plant.readings), log.read_text)
            assert ": running" not in (tmp_path / "second").read_text()
    for plant in plants:
        assert plant.heard("live") == plant.replayed("live")
        pending = plant.readings[-1][1] - 90 * 60_000_000  # stopping settles none of the labels that wait
        final = plant.heard("label")
        assert final.items() <= plant.replayed("label").items()
        assert {key for key in plant.replayed("label") if key[1] < pending} <= final.keys()
        assert plant.listener.last("status") == "offline"
        print(len(plant.readings), "labels")
        plant.broker.stop()
