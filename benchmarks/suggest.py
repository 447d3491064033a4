"""Errors with the settings that `suggest` finds: `python -m benchmarks.suggest [FIRST_SEED]`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.accuracy import UNTOLD, labels
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, parse_duration
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.suggest import Recording, suggest
from steadywatch.sim import historian
from steadywatch.sim.processes import Process
from steadywatch.sim.scoring import balanced_error, false_steady
from steadywatch.sim.truth import Signal

SEEDS = 10
Kind = Callable[[int], Signal]


def _kind(deliver: Callable[[Signal], Signal] = lambda signal: signal, **how: float) -> Kind:
    return lambda seed: deliver(Process(**{"base": 100, "span": 100} | how).generate(seed))


def _pulsed(signal: Signal) -> Signal:
    return signal._replace(values=10 * signal.values * (signal.times % HOUR < 6 * MINUTE))


def _rippling(signal: Signal) -> Signal:
    return signal._replace(values=signal.values + 5 * np.sin(2 * np.pi * (signal.times % HOUR) / HOUR))


def _counted(signal: Signal) -> Signal:
    return signal._replace(values=np.floor(np.cumsum(signal.values) / 6) / 10)


USUAL: dict[str, Kind] = {name: lambda seed, make=make: make(seed)[0][0] for name, make in UNTOLD.items()}
AWKWARD: dict[str, Kind] = {
    "Noise of 3 % of the span": _kind(period=20 * SECOND, noise=0.03),
    "Noise of 1.5 %, every minute": _kind(noise=0.015),
    "Wander of 1.5 %": _kind(period=20 * SECOND, wander=0.015),
    "Every 15 min": _kind(period=15 * MINUTE, scale=12 * HOUR, noise=0.008),
    "Steps of 2 %": _kind(partial(historian.coarse, step=2), period=30 * SECOND, noise=0.004),
    "Held for 10 samples": _kind(partial(historian.held, every=10), period=10 * SECOND, noise=0.01),
    "Interpolated": _kind(partial(historian.interpolated, every=10), period=10 * SECOND, noise=0.005),
    "Sent on change": _kind(partial(historian.sent_on_change, band=1, longest_silence=10 * MINUTE), period=10 * SECOND),
    "Noise that grows with the level": _kind(
        partial(historian.noise_by_level, ratio=4), period=20 * SECOND, noise=0.01
    ),
    "Pulsed": _kind(_pulsed, period=2 * MINUTE, scale=DAY, noise=0.01),
    "Rippling": _kind(_rippling, period=2 * MINUTE, scale=DAY, noise=0.005),
    "Counted": _kind(_counted, scale=6 * HOUR, noise=0.01),
}


def suggested(signal: Signal) -> TagOptions:
    record = Recording({"x": ""}, lambda _: (signal.times, signal.values), signal.times[0], signal.times[-1])
    settings = {key: it.value for key, it in suggest(record).tags["x"].settings.items()}
    given = {key: parse_duration(it) if isinstance(it, str) else it for key, it in settings.items()}
    return TagOptions(**given | {"tolerance": Tolerance(given["tolerance"]) if "tolerance" in given else None})


def errors(signal: Signal) -> list[float]:
    """Live, final and false steady: with the suggested settings, and then with only those that say what the tag is."""
    options, found = suggested(signal), []
    window = options.window if options.longest_silence else None
    for live, final in (labels(signal, it) for it in (options, replace(options, window=window, tolerance=None))):
        found += (
            balanced_error(signal.live, live),
            balanced_error(signal.label, final),
            false_steady(signal.label, final),
        )
    return found


def main(first: int) -> None:
    def row(name: str, found: list[list[float]]) -> None:
        print(f"| {name} | {' | '.join(f'{100 * it:.2f} %' for it in np.mean(found, axis=0))} |", flush=True)

    print("| Process | Live | Final | False steady | No limits: live | final | false steady |\n" + "|---" * 7 + "|")
    for title, kinds in (("All usual ones", USUAL), ("All awkward ones", AWKWARD)):
        every = []
        for name, make in kinds.items():
            every += [errors(make(seed)) for seed in range(first + len(every), first + len(every) + SEEDS)]
            row(name, every[-SEEDS:])
        row(title, every)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
