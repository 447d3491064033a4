"""The paper's comparison of surrogates, and its use of the best, with our 3-D model in the place of FLACS."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import r2_score

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.errors import HazardError
from steadywatch.hazard.papers.clouds.inputs import Columns, StudySettings
from steadywatch.hazard.papers.clouds.runs import run
from steadywatch.hazard.papers.clouds.surrogates import INTERPOLATORS, GprRnn, features, interpolate
from steadywatch.hazard.papers.clouds.teacher import leaking
from steadywatch.hazard.papers.progress import Progress, timed
from steadywatch.hazard.report import Figure, Part, Report, TextTable, diagonal, dots, line

HOLD_OUTS, HELD_SHARE = 5, 0.15
MEANS, POOLED = "GPR-RNN, means", "GPR-RNN, pooled"
POOLED_SAMPLES = 100
BINS = 30
SETTLED, MOST_BATCHES = 0.02, 10  # the change in the 99th percentile at which the draws stop
ROWS_AT_ONCE = 5000
GRID_RUNS, GRID_FACTORS = 16, (2, 2 / 3)
Q9, PEAK, EXCEEDS = "Q9, m³", "highest Q9, m³", "Chance of more"


class HoldOut(NamedTuple):
    true: Floats
    predicted: dict[str, Floats]
    band: tuple[Floats, Floats]  # 1.96 standard deviations either side of the Gaussian process's peaks


def divergence(true: Floats, predicted: Floats, edges: Floats) -> float:
    """Jensen-Shannon divergence, in nats, between the densities of log Q9. The end bins take what lies beyond."""
    counts = [np.histogram(it.clip(edges[0], edges[-1]), edges)[0] for it in (true, predicted)]
    return float(jensenshannon(*counts) ** 2)


def exceedance(values: Floats, levels: Floats) -> Floats:
    return np.asarray(1 - np.searchsorted(np.sort(values, axis=None), levels, side="right") / values.size)


def _brief(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _hold_out(study: StudySettings, known: Floats, curves: Floats, random: np.random.Generator) -> HoldOut:
    """Whole Sobol points are held out: a run's twin in another class would give its answer away."""
    points = len(known) // study.inputs.combinations
    held = (random.permutation(points) < round(HELD_SHARE * points)).repeat(study.inputs.combinations)
    predicted = {name: interpolate(name, known[~held], curves[~held], known[held]) for name in INTERPOLATORS}
    model, asked = GprRnn(known[~held], curves[~held], leaking(study), random), known[held]
    predicted |= {MEANS: model.means(asked), POOLED: model.samples(asked, POOLED_SAMPLES, random)[1]}
    return HoldOut(curves[held], predicted, (model.peaks(asked, -1.96), model.peaks(asked, 1.96)))


def _comparison(tests: list[HoldOut], edges: Floats) -> Iterator[Part]:
    true = np.concatenate([it.true for it in tests])
    pooled = {name: np.concatenate([it.predicted[name] for it in tests]) for name in tests[0].predicted}
    jsd = {name: [divergence(it.true, it.predicted[name], edges) for it in tests] for name in pooled}
    peaks = true.max(axis=1)
    low, high = np.concatenate([it.band for it in tests], axis=1)
    fits = {name: f"{r2_score(peaks, pooled[name].max(axis=1)):z.2f}" for name in (*INTERPOLATORS, MEANS)}
    rows = [[name, *(f"{it:.4f}" for it in (*jsd[name], np.mean(jsd[name]))), fits.get(name, "")] for name in pooled]
    header = ["", *(f"JSD {number + 1}" for number in range(len(tests))), "Mean JSD", "R² of the highest Q9"]
    note = f"The Gaussian process's 95 % band holds {np.mean((low <= peaks) & (peaks <= high)):.0%} of the true peaks."
    yield TextTable(f"{len(tests)} hold-outs of {len(tests[0].true)} runs", header, rows, note)

    axes = f"3-D model's {PEAK}", f"Surrogate's {PEAK}"
    for name in (*INTERPOLATORS, MEANS):
        traces = [dots("", peaks.clip(edges[0]), pooled[name].max(axis=1).clip(edges[0])), diagonal(*edges[[0, -1]])]
        yield Figure(f"Parity: {name}", *axes, traces, "xy")
    first = slice(len(tests[0].true))
    middle = tests[0].predicted[MEANS].max(axis=1)
    bars = {"array": high[first] - middle, "arrayminus": middle - low[first], "thickness": 0.5, "width": 0}
    traces = [dots("", peaks[first], middle) | {"error_y": bars}, diagonal(0, peaks[first].max())]
    yield Figure("Parity: GPR-RNN with ±1.96σ, first hold-out", *axes, traces)
    levels = np.geomspace(edges[0], edges[-1], 200)
    for title, names in (("means", [*INTERPOLATORS, MEANS]), ("pooled distributions", [POOLED])):
        traces = [line(f"{it}, JSD {np.mean(jsd[it]):.3f}", levels, exceedance(pooled[it], levels)) for it in names]
        traces.append(line("3-D model", levels, exceedance(true, levels), color="#1c2530"))
        yield Figure(f"Exceedance over all times: {title}", Q9, EXCEEDS, traces, "xy")


def _draw(study: StudySettings, design: Columns, model: GprRnn, points: Columns, random: np.random.Generator) -> Floats:
    asked = features(study.inputs.crossed(points), design)
    batches = np.array_split(asked, len(asked) // ROWS_AT_ONCE + 1)
    return np.concatenate([model.samples(batch, 1, random)[0] for batch in batches])


def _use(
    study: StudySettings, drawn: list[Columns], peaks: list[Floats], change: float, edges: Floats
) -> Iterator[Part]:
    every, count = np.concatenate(peaks), sum(len(next(iter(it.values()))) for it in drawn)
    shares = (0.5, 0.1, 0.01, 0.001)
    rows = [[PEAK, *(_brief(float(np.quantile(every, 1 - share))) for share in shares)]]
    note = f"The last batch moved the 1 % figure by {change:.1%}{'' if change < SETTLED else ': it has not settled'}."
    header = EXCEEDS, *(f"{100 * it:g} %" for it in shares)
    yield TextTable(f"{count:,} draws from the true distributions", header, rows, note)
    rows = []
    for name, spread in study.inputs.spreads.items():
        values, (low, high) = np.concatenate([it[name] for it in drawn]), spread.ends
        ranges = [f"{_brief(a)} to {_brief(b)}" for a, b in ((low, high), (values.min(), values.max()))]
        covered = min(np.mean(values <= low + 0.1 * (high - low)), np.mean(values >= high - 0.1 * (high - low))) > 0
        rows.append([name, *ranges, "yes" if covered else "no", f"{np.mean((values < low) | (values > high)):.2%}"])
    yield TextTable("The tails", ("", "Runs", "Draws", "Draws reach both ends", "Draws beyond the runs"), rows)
    density, steps = np.histogram(every, 60, (0, float(np.quantile(every, 0.999))), density=True)
    traces = [line("", steps[1:] - steps[1] / 2, density)]
    yield Figure("Figure 5. Density of the highest Q9", PEAK, "Density, 1/m³", traces)
    levels = np.geomspace(edges[0], edges[-1], 200)
    traces = [line(name, levels, exceedance(it, levels)) for name, it in (("first batch", peaks[0]), ("all", every))]
    yield Figure("Figure 5. Exceedance of the highest Q9", PEAK, EXCEEDS, traces, "xy")


def _grid_effect(study: StudySettings, design: Columns, curves: Floats, folder: Path, progress: Progress) -> TextTable:
    chosen, rows = np.arange(GRID_RUNS) * study.inputs.combinations, []
    usual = curves[chosen].max(axis=1)
    for cell in (study.cell * factor for factor in GRID_FACTORS):
        other, seconds = run(study, {name: it[chosen] for name, it in design.items()}, cell, folder, progress)
        changes = np.abs(other.max(axis=1) - usual) / np.maximum(usual, 1e-9)
        total = other.max(axis=1).sum() / max(usual.sum(), 1e-9) - 1
        shares = f"{total:+z.0%}", f"{np.median(changes):.0%}", f"{changes.max():.0%}"
        rows.append([f"{cell:.3g} m", *shares, f"{seconds / GRID_RUNS:.3f}"])
    title = f"The grid's effect on the highest Q9, against cells of {study.cell:g} m, over {GRID_RUNS} runs"
    return TextTable(title, ("Cells", "Change in the mean", "Median change", "Largest change", "Seconds a run"), rows)


def cloud_volumes(
    study: StudySettings, folder: Path, draws: int, winds: Floats | None, seed: int, progress: Progress
) -> Report:
    """Runs are kept in `folder`. `winds`, rows of recorded speed and direction, take the place of the study's."""
    study = study if winds is None else study.with_winds(winds)
    design, random = study.design(seed), np.random.default_rng(seed)
    curves, seconds = run(study, design, study.cell, folder, progress)
    if not curves.any():
        raise HazardError("no run has a cloud that can burn inside the box: check the leak and the obstacles")
    known, edges = features(design, design), curves.max() * np.geomspace(1e-3, 2, BINS + 1)
    tests = []
    for number in range(HOLD_OUTS):
        progress("Hold-outs", number, HOLD_OUTS)
        tests.append(_hold_out(study, known, curves, random))

    model, fitting = timed(GprRnn, known, curves, leaking(study), random)
    drawn: list[Columns] = []
    peaks, tails, change = [], [], np.inf
    while change >= SETTLED and len(drawn) < MOST_BATCHES:
        drawn.append(study.inputs.draws(draws, random, winds))
        batch, drawing = timed(_draw, study, design, model, drawn[-1], random)
        peaks.append(batch)
        tails.append(max(np.quantile(np.concatenate(peaks), 0.99), 1e-9))
        change = abs(tails[-1] / tails[-2] - 1) if len(tails) > 1 else np.inf
    parts = [
        f"{len(curves)} runs took {seconds:.0f} s of processor time, {1000 * seconds / len(curves):.0f} ms each. "
        f"GPR-RNN took {fitting:.0f} s to fit, and takes {1000 * drawing / len(batch):.2f} ms a case. No trial has "
        "validated a cloud volume or the flow round obstacles, and the 3-D model has no wakes and no buoyancy.",
        _grid_effect(study, design, curves, folder, progress),
        *_comparison(tests, edges),
        *_use(study, drawn, peaks, change, edges),
    ]
    return Report(f"Cloud volumes, after Mackie et al. (2025): {study.site.name}", parts)
