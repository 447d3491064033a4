import subprocess

import numpy as np
import polars as pl

from tests.support.agents import COMMAND
from tests.support.units import levels

SETTINGS = """
[defaults]
window = "30min"
tolerance = 0.5
[units.chp]
tags = ["power", "flow"]
running_when = { tag = "power", above = 5 }
"""


def test_two_runs_months_apart(replay, tmp_path):
    power, flow = levels((300, 50), (100, 0), (400, 50))[1], levels((800, 10), seed=1)[1]
    flow[600:700] = flow[600]
    minutes = np.arange(800) + 85 * 1440 * (np.arange(800) >= 500)
    times = (np.datetime64("2025-03-01T00:00") + minutes).astype("M8[us]")
    pl.DataFrame({"time": times, "power": power, "flow": flow}).write_csv(tmp_path / "in.csv")
    (tmp_path / "plant.toml").write_text(SETTINGS)
    said = replay("in.csv", "--config", "plant.toml", "--events", "events.csv", "--sensors", "sensors.csv").stdout
    events = pl.read_csv(tmp_path / "events.csv")
    assert events.columns == [
        "unit_name",
        "kind",
        "start",
        "end",
        "hours",
        "first_tag",
        "planned",
        "usual_hours",
        "trip",
    ]
    assert events.row(2)[:5] == ("chp", "off", "2025-03-01T05:00:00", "2025-03-01T06:40:00", 100 / 60)
    assert pl.read_csv(tmp_path / "sensors.csv").select("tag", "fault").rows() == [("flow", "frozen")]
    row = next(line.split() for line in said.splitlines() if line.startswith("chp  "))
    assert row[2] == "85.7%"
    assert float(row[3].rstrip("%")) > 99
    assert row[-2:] == ["power", "(1min)"], "the months between the runs blame no tag"
    assert "chp: 1 trip, 1 of them to off; the last at 2025-03-01 04:59. First to move: power (1)" in said
    assert "--events needs a unit" in replay("in.csv", "--events", "events.csv", refused=True).stderr


def test_a_second_replay_of_a_folder_reads_none_of_the_first_ones_tables(tmp_path):
    def replay(*options):
        ran = subprocess.run([*COMMAND, "replay", ".", *options], cwd=tmp_path, check=True, capture_output=True)
        return ran.stdout.splitlines()[0]

    rows = (f"{60 * minute},{(20 + minute**2 % 7 / 10) * (minute < 99)},{minute**2 % 7}" for minute in range(190))
    (tmp_path / "export.csv").write_text("\n".join(["time,flow,level", *rows]))
    (tmp_path / "plant.toml").write_text('[defaults]\nwindow = "20min"\n[units.plant]\ntags = ["flow"]\n')
    tables = ("events", "sensors", "alerts", "changes", "periods", "unit-periods", "operating-points", "labels")
    first = replay("--config", "plant.toml", "--time-unit", "s", *(f"--{name}={name}.csv" for name in tables))
    assert replay("--time-unit", "s") == first == b"Read 380 readings of 2 tags from export.csv"
