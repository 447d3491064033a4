"""The whole commands `replay`, `suggest` and `compare`.

python -m benchmarks.replay [--quick] [speed] [files] [suggest] [compare]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.figures import Figure, table
from steadywatch.detectors.durations import DAY
from steadywatch.sim import Simulation

TAGS = 20
FILES = 500
ZONE = "Europe/Berlin"
SIX_MONTHS = 182 * DAY
COMMAND = [sys.executable, "-m", "steadywatch.agent"]
PARTS = ("speed", "files", "suggest", "compare")
MOST_REPLAYS = {"suggest": 2.5, "compare": 8}

# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    memory: int  # peak resident bytes


def write_export(path: Path, duration: int, tags: int = TAGS) -> int:
    """A wide CSV of simulated plants in operation, a row a minute. Returns the number of readings."""
    plants = [Simulation("operation", seed=seed).chunks(duration, size=100_000) for seed in range(1 + tags // 9)]
    readings = 0
    with path.open("wb") as file:
        for index, chunks in enumerate(zip(*plants, strict=True)):
            columns = [
                pl.DataFrame({"time": signal.times, tag.replace("plant", f"plant{seed}"): signal.values}).fill_nan(None)
                for seed, chunk in enumerate(chunks)
                for tag, signal in chunk.items()
            ]
            frame = pl.concat(columns[:tags], how="align")
            readings += frame.drop("time").count().sum_horizontal().item()
            frame = frame.with_columns(pl.col("time").cast(pl.Datetime("us")), pl.exclude("time").round_sig_figs(6))
            frame.write_csv(file, include_header=not index, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return readings


def cost(*command: object, runs: int = 1) -> Cost:
    """The median time and the highest memory of some runs."""
    launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
    answers = [subprocess.run(launch, stdout=subprocess.PIPE, check=True).stdout.split() for _ in range(runs)]
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(statistics.median(float(it[0]) for it in answers), unit * max(int(it[1]) for it in answers))


def replay(export: Path, runs: int = 1) -> Cost:
    return cost(
        *COMMAND, "replay", export, "--window", "90min", "--periods", export.with_name("periods.csv"), runs=runs
    )


def forest_seconds(export: Path) -> float:
    """scikit-learn's scoring alone, on the value and the rate of change of each reading."""
    from sklearn.ensemble import IsolationForest

    seconds = 0.0
    for column in pl.read_csv(export, infer_schema_length=None).drop("time"):
        values = column.drop_nulls().to_numpy()
        rows = np.column_stack((values, np.diff(values, prepend=values[0]))).astype(np.float32)
        forest = IsolationForest(n_estimators=100, n_jobs=1, random_state=42).fit(rows)
        start = time.perf_counter()
        forest.score_samples(rows)
        seconds += time.perf_counter() - start
    return seconds


def speed(export: Path, readings: int, runs: int) -> list[Figure]:
    theirs = forest_seconds(export)
    told = replay(export, runs).seconds
    untold = cost(*COMMAND, "replay", export, "--periods", export.with_name("periods.csv"), runs=runs).seconds
    return [
        Figure(
            f"Whole `replay` {how}, CSV to periods: {readings:,} readings of {TAGS} tags",
            f"scikit-learn's `score_samples` alone: {theirs:.1f} s",
            f"{ours:.1f} s, {ours / theirs:.2f} times",
            f"at most {target}",
            ours <= target * theirs,
        )
        for how, ours, target in (("with a window", told, 0.18), ("with no settings", untold, 0.25))
    ]


def write_local_files(export: Path, folder: Path, count: int) -> None:
    """The export cut into files, as a German logger writes them: local dates, semicolons and decimal commas."""
    table = pl.read_csv(export, try_parse_dates=True, infer_schema_length=None)
    table = table.with_columns(pl.col("time").dt.convert_time_zone(ZONE).dt.to_string("%d.%m.%Y %H:%M:%S"))
    folder.mkdir()
    for number, (start, end) in enumerate(pairwise(np.linspace(0, table.height, count + 1, dtype=int).tolist())):
        table[start:end].write_csv(folder / f"log{number}.csv", separator=";", decimal_comma=True)


def files(export: Path, count: int, runs: int) -> list[Figure]:
    folder = export.with_name("files")
    write_local_files(export, folder, count)
    one = replay(export, runs).seconds
    periods = export.with_name("periods.csv")
    expected = periods.read_bytes()
    options = ("--window", "90min", "--timezone", ZONE, "--periods", periods)
    many = cost(*COMMAND, "replay", folder, *options, runs=runs).seconds
    if periods.read_bytes() != expected:
        raise RuntimeError("the files give other periods than the one export")
    work = f"The same readings in {count} files with local dates"
    return [
        Figure(
            work,
            f"one ISO file: {one:.1f} s",
            f"{many:.1f} s, {many / one:.2f} times",
            "at most 1.5",
            many <= 1.5 * one,
        )
    ]


def against_replay(export: Path, readings: int, command: str, runs: int) -> Figure:
    ours, most = cost(*COMMAND, command, export).seconds, MOST_REPLAYS[command]
    plain = cost(*COMMAND, "replay", export, "--periods", export.with_name("periods.csv"), runs=runs).seconds
    work, measured = f"`{command}`: {readings:,} readings of {TAGS} tags", f"{ours:.1f} s, {ours / plain:.1f} times"
    return Figure(work, f"`replay`: {plain:.1f} s", measured, f"at most {most}", ours <= most * plain)


def measure(quick: bool, parts: tuple[str, ...] = PARTS) -> list[Figure]:
    duration, runs = (10 * DAY, 1) if quick else (SIX_MONTHS, 3)
    with tempfile.TemporaryDirectory() as folder:
        export, tiny = Path(folder, "export.csv"), Path(folder, "tiny.csv")
        write_export(tiny, DAY, tags=1)
        replay(tiny)  # compiles the engine, where it isn't cached yet
        readings = write_export(export, duration)
        return [
            *(speed(export, readings, runs) if "speed" in parts else []),
            *(files(export, FILES * duration // SIX_MONTHS, runs) if "files" in parts else []),
            *(against_replay(export, readings, command, runs) for command in MOST_REPLAYS if command in parts),
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument("--quick", action="store_true", help="ten days instead of six months")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts).difference(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    print(table(measure(arguments.quick, tuple(arguments.parts) or PARTS)))
