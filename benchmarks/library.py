"""What a notebook calls, against the command that does the same. Each is a whole process, from the file on."""

import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.replay import COMMAND, cost
from benchmarks.scale import DAYS, GB, simulate_farm

CALLS = {
    "`read`": ("sw.read(export)", ""),
    "`read`, wide, into pandas": ("sw.read(export, wide=True, library='pandas')", ""),
    "`read` and `label_table`": ("sw.label_table(sw.read(export))", "replay"),
    "The same with pandas": ("sw.label_table(sw.read(export, library='pandas'))", "replay"),
    "`suggest`": ("sw.suggest(export)", "suggest"),
}
_NOTEBOOK = "import sys, steadywatch as sw; export = sys.argv[1]; "


def figures(folder: Path, days: int, runs: int) -> list[Figure]:
    export = folder / f"farm{days}.csv"
    simulate_farm(export, days)
    tables = ("--labels", folder / "labels.parquet", "--periods", folder / "a.csv", "--alerts", folder / "b.csv")
    commands = {
        "replay": cost(*COMMAND, "replay", export, *tables, runs=runs).seconds,
        "suggest": cost(*COMMAND, "suggest", export, runs=runs).seconds,
    }
    found = []
    for work, (call, command) in CALLS.items():
        ours = cost(sys.executable, "-W", "ignore", "-c", _NOTEBOOK + call, export, runs=runs)
        baseline = f"`steadywatch {command}`: {commands[command]:.1f} s" if command else ""
        measured = f"{ours.seconds:.1f} s, {ours.memory / GB:.2f} GB"
        found.append(Figure(f"{work}: {days} days of the farm", baseline, measured))
    return found


def measure(quick: bool) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return [it for days in ((2,) if quick else (2, DAYS)) for it in figures(Path(folder), days, 1 if quick else 3)]
