"""The paper's figures 7 and 8, its speed-ups and its mass drift, on layouts that the networks never saw."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.papers.maps import networks
from steadywatch.hazard.papers.maps.networks import SigmoidNetwork
from steadywatch.hazard.papers.maps.scheme import CELL, LEAK_STEPS, SHAPE, Flow
from steadywatch.hazard.papers.maps.teacher import random_flow
from steadywatch.hazard.papers.progress import Progress, timed
from steadywatch.hazard.report import Figure, Part, Report, TextTable, line

STEPS, SHOWN = 400, 200  # in all, and the one whose maps are drawn
TOLD = (10, 100, 200, 400)
AUTOMATON_NEURONS, DIFFUSIVITY_NEURONS = 6, 10
ROWS_A_LAYOUT, MOST_ROWS = 150, 6000
TEACHER, AUTOMATON, LEARNED = "teacher", "CA-ANN", "ANN-ADE"


class LayoutErrors(NamedTuple):
    """For each method on one layout: a row of errors and one of mass drifts, by step, and its seconds."""

    errors: dict[str, Floats]
    drifts: dict[str, Floats]
    seconds: dict[str, float]


def _methods(flow: Flow, rule: SigmoidNetwork, mixing: SigmoidNetwork) -> dict[str, tuple[Floats, float]]:
    return {
        TEACHER: timed(flow.solve, flow.diffusivity, STEPS),
        AUTOMATON: timed(networks.automaton, rule, flow, STEPS),
        f"{AUTOMATON}, mass balanced": timed(networks.automaton, rule, flow, STEPS, balanced=True),
        LEARNED: timed(lambda: flow.solve(networks.learned_diffusivity(mixing, flow), STEPS)),
        "open air's Dt everywhere": timed(flow.solve, flow.ambient * ~flow.solid, STEPS),
    }


def _trial(flow: Flow, methods: dict[str, tuple[Floats, float]]) -> LayoutErrors:
    true, released = methods[TEACHER][0], flow.step * np.minimum(np.arange(1, STEPS + 1), LEAK_STEPS)
    return LayoutErrors(
        {name: np.abs(maps - true).sum(axis=(1, 2)) * CELL**2 / released for name, (maps, _) in methods.items()},
        {name: (maps - true).sum(axis=(1, 2)) * CELL**2 / released for name, (maps, _) in methods.items()},
        {name: seconds for name, (_, seconds) in methods.items()},
    )


def _scores(trials: list[LayoutErrors], flow_seconds: float) -> Iterator[Part]:
    names, steps = [name for name in trials[0].errors if name != TEACHER], np.arange(1, STEPS + 1)
    errors = {name: np.mean([it.errors[name] for it in trials], axis=0) for name in names}
    drifts = {name: np.abs([it.drifts[name] for it in trials]).max(axis=0) for name in names}
    seconds = {name: np.mean([it.seconds[name] for it in trials]) for name in trials[0].seconds}
    rows, gas_seconds = [], seconds[TEACHER]
    for name in names:
        shares = [f"{100 * it:.2g} %" for it in (*errors[name][np.subtract(TOLD, 1)], drifts[name].max())]
        speed_ups = [f"{it / seconds[name]:.2f}" for it in (gas_seconds, gas_seconds + flow_seconds)]
        rows.append([name, *shares, f"{1000 * seconds[name]:.0f}", *speed_ups])
    told = f"Error at step {TOLD[0]}", *map(str, TOLD[1:])
    header = "", *told, "Most drift", "ms", "Speed-up", "... if the wind is free"
    note = (
        "The error is the summed difference from the teacher's map, and the drift that in the plane's mass, both over "
        f"the mass released. The teacher takes {1000 * flow_seconds:.0f} ms for the wind and {1000 * gas_seconds:.0f} "
        "ms for the gas. Both surrogates need that wind, so the first speed-up is the fair one: under 1, a surrogate "
        "is slower than its teacher. The automaton learns a sum that the scheme does exactly, and ANN-ADE runs the "
        "same scheme. No trial has validated this flow round obstacles."
    )
    yield TextTable(f"{len(trials)} layouts that were not trained on", header, rows, note)
    traces = [line(it, steps[1:], errors[it][1:]) for it in names]
    yield Figure("Figure 7. Error against steps", "Step", "Mean error", traces, "y")
    yield Figure("Mass drift", "Step", "Largest drift, %", [line(it, steps, 100 * drifts[it]) for it in names])


def _pictures(flow: Flow, methods: dict[str, tuple[Floats, float]], learned: Floats) -> Iterator[Figure]:
    maps = {name: methods[name][0][SHOWN - 1] for name in (TEACHER, AUTOMATON, LEARNED)}
    wrong = {f"Dt × {factor:g}": flow.solve(factor * flow.diffusivity, SHOWN)[-1] for factor in (0.5, 2)}
    row, x = maps[TEACHER].max(axis=0).argmax(), CELL * np.arange(SHAPE[0])
    shown = {name: it for name, it in (maps | wrong).items() if name != AUTOMATON}
    traces = [line(name, x, np.where(flow.solid, np.nan, it)[:, row]) for name, it in shown.items()]
    yield Figure(f"Figure 8. Along the wind through the peak at step {SHOWN}, with a wrong Dt", "m", "kg/m²", traces)
    panels = [(f"Concentration at step {SHOWN}, kg/m²: {name}", it, maps[TEACHER].max()) for name, it in maps.items()]
    mixing = {TEACHER: flow.diffusivity, LEARNED: learned}
    panels += [(f"Dt, m²/s: {name}", it, flow.diffusivity.max()) for name, it in mixing.items()]
    for title, field, most in panels:
        heat = {"type": "heatmap", "z": np.where(flow.solid, np.nan, field).T, "dx": CELL, "dy": CELL}
        yield Figure(title, "m", "m", [heat | {"zmin": 0, "zmax": float(most), "colorscale": "Viridis"}], to_scale=True)


def concentration_maps(layouts: int, seed: int, progress: Progress) -> Report:
    """Of so many layouts, three fifths train the networks, a fifth stops their training, and a fifth tests them."""
    random, flows, seconds, cells = np.random.default_rng(seed), [], [], []
    for number in range(layouts):
        progress("Flows", number, layouts)
        flow, took = timed(random_flow, random)
        flows.append(flow)
        seconds.append(took)
        taught = networks.automaton_examples(flow, flow.solve(flow.diffusivity, STEPS))
        cells.append(networks.sample([taught], MOST_ROWS, random))
    fifth, rows = layouts // 5, min(ROWS_A_LAYOUT * layouts, MOST_ROWS)
    sets, lines = (slice(2 * fifth, None), slice(fifth, 2 * fifth), slice(fifth)), []
    trained: list[SigmoidNetwork] = []
    for name, neurons, examples in (
        (f"{AUTOMATON}: next concentration", AUTOMATON_NEURONS, cells),
        (f"{LEARNED}: log Dt", DIFFUSIVITY_NEURONS, [networks.diffusivity_examples(flow) for flow in flows]),
    ):
        progress("Networks", len(trained), 2)
        train, stop, test = (networks.sample(examples[chosen], rows, random) for chosen in sets)
        network, took = timed(SigmoidNetwork, neurons, train, stop)
        trained.append(network)
        lines.append([name, str(neurons), *(f"{network.error(it):.2g}" for it in (train, stop, test)), f"{took:.1f}"])
    rule, mixing = trained
    trials = [_trial(flow, _methods(flow, rule, mixing)) for flow in flows[:fifth]]
    header = ("", "Neurons", "Training", "Stop set", "Test", "Seconds to train")
    parts = [
        TextTable(f"The networks' error over the targets' spread, from {layouts - 2 * fifth} layouts", header, lines),
        *_scores(trials, float(np.mean(seconds))),
        *_pictures(flows[0], _methods(flows[0], rule, mixing), networks.learned_diffusivity(mixing, flows[0])),
    ]
    return Report("Concentration maps, after Lauret et al. (2014)", parts)
