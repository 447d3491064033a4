"""`fleet replay` on two Ray nodes that share this machine's cores, which shows what the cluster itself costs."""

import importlib.util
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.replay import COMMAND, cost
from benchmarks.scale import DAYS, GB, simulate_farm
from tests.support.namespace import can_shut_in, run_shut_in, two_workers


def figures(folder: Path, lengths: list[int]) -> list[Figure]:
    cluster, found = two_workers(), []
    for days in lengths:
        export = folder / f"farm{days}.csv"
        simulate_farm(export, days)
        replay = "replay", export, "--periods", folder / "periods.csv"
        here, there = cost(*COMMAND, *replay), cost(*COMMAND, "fleet", *replay, "--address", cluster.address)
        measured = f"{there.seconds:.1f} s, {there.seconds / here.seconds:.1f} times; {there.memory / GB:.2f} GB"
        found.append(Figure(f"`fleet replay`: {days:,} days of the farm", f"`replay`: {here.seconds:.1f} s", measured))
    return found


def measure(quick: bool) -> list[Figure]:
    if not (importlib.util.find_spec("ray") and can_shut_in()):
        return [Figure("`fleet replay`", "", "not measured: it needs the extra `fleet`, unshare and ip")]
    with tempfile.TemporaryDirectory() as folder:
        lengths = ["2"] if quick else [str(DAYS), str(10 * DAYS)]
        result = run_shut_in(Path(folder), sys.executable, "-m", "benchmarks.fleet", folder, *lengths)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return [Figure(*row) for row in json.loads(result.stdout.splitlines()[-1])]


if __name__ == "__main__":
    print(json.dumps(figures(Path(sys.argv[1]), list(map(int, sys.argv[2:])))))
