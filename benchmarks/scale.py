"""Every command that takes readings, on a simulated farm and on ten times as much of it."""

import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.replay import COMMAND, Cost, cost

DAYS, GB = 100, 10**9
MOST_REPORT_MB = 15

_UNTIL_SERVED = """
import subprocess, sys
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as explore:
    assert explore.stdout.readline()
    explore.terminate()
"""


def simulate_farm(export: Path, days: int) -> Cost:
    return cost(*COMMAND, "simulate", "farm", "--duration", f"{days}d", "--out", export)


def costs(folder: Path, days: int) -> dict[str, Cost]:
    export, settings = folder / f"farm{days}.csv", folder / f"farm{days}.toml"
    tables = ("periods", "unit-periods", "operating-points", "events", "sensors", "alerts", "changes")
    files = {**{name: f"{name}.csv" for name in tables}, "labels": "labels.parquet", "report": "report.html"}
    outputs = [word for name, file in files.items() for word in (f"--{name}", folder / file)]
    explore = (*COMMAND, "explore", export, "--config", settings, "--no-browser", "--listen", "127.0.0.1:0")
    return {
        "`simulate`": simulate_farm(export, days),
        "`suggest`": cost(*COMMAND, "suggest", export, "--out", settings),
        "`replay` to periods": cost(*COMMAND, "replay", export, *outputs[:2]),
        "`replay` with units, to every output": cost(*COMMAND, "replay", export, "--config", settings, *outputs),
        "`explore`, until it serves": cost(sys.executable, "-c", _UNTIL_SERVED, *explore),
        "`compare`, with a report": cost(*COMMAND, "compare", export, "--report", folder / "both.html"),
    }


def measure(quick: bool) -> list[Figure]:
    days = 2 if quick else DAYS
    with tempfile.TemporaryDirectory() as folder:
        shorter, longer = (costs(Path(folder), length) for length in (days, 10 * days))
        size = Path(folder, "report.html").stat().st_size / 10**6
    figures = [
        Figure(
            f"{work}: {10 * days:,} days of the farm",
            f"a tenth of them: {small.memory / GB:.2f} GB, {small.seconds:.1f} s",
            f"{large.memory / GB:.2f} GB, {large.seconds / small.seconds:.1f} times as long",
            "under 1 GB, at most 10",
            large.memory < GB and large.seconds <= 10 * small.seconds,
        )
        for (work, small), large in zip(shorter.items(), longer.values(), strict=True)
    ]
    return [*figures, Figure("Its report", "", f"{size:.1f} MB", f"under {MOST_REPORT_MB} MB", size < MOST_REPORT_MB)]
