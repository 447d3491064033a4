"""How soon the command answers, by the wall clock. Usage: python -m benchmarks.startup [--quick]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, table

STEADYWATCH = [sys.executable, "-m", "steadywatch.agent"]
BASELINE = [sys.executable, "-c", "import sklearn.ensemble"]
FIRST_SECONDS = 30


def elapsed(command: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def measure(quick: bool) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "flow.csv")
        rows = (f"2025-01-01T{n // 60:02}:{n % 60:02}:00,{10 + n * 7 % 11 / 100}\n" for n in range(600))
        source.write_text("time,flow\n" + "".join(rows))
        replay = [*STEADYWATCH, "replay", str(source), "--labels", str(Path(folder, "labels.csv"))]
        commands = [BASELINE, replay, [*STEADYWATCH, "--help"]]
        # The first round fills the caches, of compiled code among them.
        rounds = [[elapsed(command) for command in commands] for _ in range(2 if quick else 10)][1:]
        first = [] if quick else [elapsed(replay, NUMBA_CACHE_DIR=str(Path(folder, "empty")))]
    base, labelled, helped = map(statistics.median, zip(*rounds, strict=True))
    return [
        Figure(
            work,
            f"importing `sklearn.ensemble`: {base:.2f} s",
            f"{taken / base:.2f} times ({taken:.2f} s)",
            f"at most {target} times",
            taken <= target * base,
        )
        for work, taken, target in (
            ("Start to first label: a whole `replay` of 600 rows, compiled code cached", labelled, 1.5),
            *(("The same after installing", taken, round(FIRST_SECONDS / base)) for taken in first),
            ("`--help`", helped, 0.3),
        )
    ]


if __name__ == "__main__":
    print(table(measure("--quick" in sys.argv)))
