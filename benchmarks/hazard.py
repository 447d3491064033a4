"""The speed of gas dispersion. The `hazard` commands score the surrogates. Usage: python -m benchmarks hazard"""

import tempfile
from pathlib import Path

from benchmarks.figures import Figure
from steadywatch.agent.replay.progress import no_progress
from steadywatch.hazard import reach
from steadywatch.hazard.papers.clouds.inputs import StudySettings
from steadywatch.hazard.papers.clouds.runs import run
from steadywatch.hazard.papers.progress import timed
from steadywatch.hazard.screening import Conditions, screen
from steadywatch.hazard.site import load_site
from steadywatch.hazard.tables import example, load


def measure(quick: bool) -> list[Figure]:
    site, study = load_site(), load(StudySettings, example("study"))
    holder, weather = site.holders[0], site.weather(2, "F")
    one = min(timed(lambda: reach(holder.release(weather), weather, 9000))[1] for _ in range(20))
    worst = min(timed(screen, site, holder, Conditions())[1] for _ in range(5)) / len(
        screen(site, holder, Conditions())
    )
    design = {name: values[: 9 if quick else None] for name, values in study.design(0).items()}
    with tempfile.TemporaryDirectory() as folder:
        (curves, _), runs = timed(run, study, design, study.cell, Path(folder), no_progress)
    return [
        Figure("One distance", "", f"{1000 * one:.2f} ms", "under 50 ms", one < 0.05),
        Figure("One distance in the worst weather", "", f"{1000 * worst:.0f} ms", "under 50 ms", worst < 0.05),
        Figure(
            f"{len(curves)} runs of the 3-D model", "", f"{runs:.0f} s of processor time", "under 600 s", runs < 600
        ),
    ]
