"""Fit the verdict, and write its weights."""

import argparse
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from steadywatch.detectors.detector import warm_up
from steadywatch.detectors.verdict.network import NETWORKS, WEIGHTS
from steadywatch.sim.fitting.examples import examples_of, joined
from steadywatch.sim.fitting.networks import fit_network

PROCESSES, BATCH = 100_000, 250


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=PROCESSES, help="how many random processes to draw")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="by default, over the weights in use")
    asked = parser.parse_args()
    warm_up(print)
    seeds = range(asked.processes)
    with Parallel(n_jobs=-1) as parallel:
        batches = parallel(delayed(examples_of)(seeds[first : first + BATCH]) for first in seeds[::BATCH])
        examples = [joined(parts) for parts in zip(*batches, strict=True)]
        del batches
        print(*(f"{name}: {len(it.steady):,} examples" for name, it in zip(NETWORKS, examples, strict=True)), sep="\n")
        fitted = dict(zip(NETWORKS, parallel(delayed(fit_network)(it) for it in examples), strict=True))
    arrays = {f"{name}_{number}": layer for name, layers in fitted.items() for number, layer in enumerate(layers)}
    np.savez(asked.out, allow_pickle=False, **arrays)
    print(f"Wrote {asked.out}")


if __name__ == "__main__":
    main()
