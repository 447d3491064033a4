"""Run benchmarks and print one table. The exit status is 1 if a target is missed at full size."""

import argparse
import importlib
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.figures import Figure, table

SPEED = [
    "replay",
    "scale",
    "library",
    "fleet",
    "engine",
    "explore",
    "mqtt",
    "plant",
    "status",
    "digest",
    "recovery",
    "startup",
]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", default=SPEED, help=f"modules of benchmarks/ (default: {' '.join(SPEED)})")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that they run")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    measures = {}
    for name in arguments.names:
        try:
            measures[name] = importlib.import_module(f"benchmarks.{name}").measure
        except (ModuleNotFoundError, AttributeError) as error:
            parser.error(f"{name} can't be measured: {error}")
    figures: list[Figure] = []
    for name, measure in measures.items():
        print(f"Measuring {name}", file=sys.stderr)
        # In a process of its own, so that one benchmark's memory and threads don't reach into the next.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            figures += pool.submit(measure, arguments.quick).result()
    print(table(figures))
    return int(not arguments.quick and any(figure.met is not None and not figure.met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
