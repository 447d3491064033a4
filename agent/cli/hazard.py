"""`steadywatch hazard`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadywatch.agent.cli.plain import PlainCommand
from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.progress import Progress, progress_bar

if TYPE_CHECKING:
    from steadywatch.hazard.report import Report

hazard = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Estimate how far a gas leak would reach.\n\nA screening estimate: no safety system, and no siting study.",
)


def _option(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **limits)


Page = Annotated[Path, _option("OUT.html", "The page with the tables and figures.")]
Seed = Annotated[int, _option("N", "For everything that is random.", min=0, max=2**31)]


def _tell(work: "Callable[[Progress], Report]", page: Path | None, *inputs: Path | None) -> None:
    """Check the page's place before the work, and afterwards print and write its report."""
    from steadywatch.agent.files.atomic import atomic, check_outputs
    from steadywatch.hazard import HazardError

    check_outputs([page] if page else [], filter(None, inputs))
    try:
        with progress_bar() as progress:
            progress("Calculating", 0, 0)
            report = work(progress)
    except HazardError as error:
        raise UserError(str(error)) from None
    print(report.text())
    if page:
        with atomic(page) as draft:
            draft.write_text(report.html(), encoding="utf-8")
        print(f"Wrote {page}", file=sys.stderr)


@hazard.command(cls=PlainCommand)
def distance(
    site: Annotated[Path | None, typer.Argument(metavar="SITE", help="A site file. Default: the example.")] = None,
    source: Annotated[str | None, _option("NAME", "One holder or leak. Default: each.")] = None,
    wind: Annotated[float | None, _option("M/S", "At the mast. Default: the worst.")] = None,
    stability: Annotated[str | None, _option("A-F", "Pasquill class. Default: the worst.")] = None,
    direction: Annotated[float | None, _option("DEGREES", "Where the wind comes from. Default: anywhere.")] = None,
    h2s: Annotated[float | None, _option("PPM", "In the biogas.", "--h2s")] = None,
    methane: Annotated[float | None, _option("%", "In the biogas.")] = None,
    level: Annotated[float | None, _option("%", "Of a holder.")] = None,
    gas: Annotated[str | None, _option("NAME", "A leak of your own, such as NH3.")] = None,
    rate: Annotated[float | None, _option("KG/S", "Of that leak; or give --hole and --pressure.")] = None,
    hole: Annotated[float | None, _option("MM", "The hole's diameter.")] = None,
    pressure: Annotated[float | None, _option("BAR", "Gauge, behind the hole.")] = None,
    duration: Annotated[float | None, _option("SECONDS", "Until the leak is stopped. Default: an hour.")] = None,
    height: Annotated[float | None, _option("M", "Of the leak or the tear.")] = None,
    jet: Annotated[str | None, _option("free|blocked", "Whether it hits something. Default: the worse.")] = None,
    limit: Annotated[float | None, _option("PPM", "One more toxic limit; in biogas, of H2S.")] = None,
    report: Annotated[Path | None, _option("OUT.html", "Draw it on the site plan.")] = None,
) -> None:
    """The reach to toxic and flammable limits."""
    from steadywatch.hazard.distance import distance_report
    from steadywatch.hazard.screening import Conditions
    from steadywatch.hazard.site import load_site

    given = {"h2s": h2s, "methane": methane, "level": level, "gas": gas, "rate": rate, "hole_mm": hole}
    given |= {"pressure_bar": pressure, "duration": duration, "height": height, "jet": jet}
    changes = {key: value for key, value in given.items() if value is not None}
    weather = wind, stability, direction
    _tell(lambda _: distance_report(load_site(site), source, changes, Conditions(*weather), limit), report, site)


@hazard.command(cls=PlainCommand)
def example(kind: Annotated[str, typer.Argument(metavar="KIND", help="site or study.")] = "site") -> None:
    """Print a site file or a study file to start from."""
    from steadywatch.hazard.tables import example

    if kind not in ("site", "study"):
        raise UserError(f"there is no example {kind!r}: give site or study")
    sys.stdout.buffer.write(example(kind).read_bytes())


@hazard.command(cls=PlainCommand)
def safety_distances(
    cases: Annotated[int, _option("N", "Of the paper's grid.", min=500, max=102_060)] = 102_060,
    settings: Annotated[int, _option("N", "Random settings a learner. The paper tries 300.", min=0, max=1000)] = 8,
    search_rows: Annotated[int, _option("N", "Training rows for the search. The paper uses all.", min=300)] = 5000,
    seed: Seed = 0,
    report: Page = Path("safety-distances.html"),
) -> None:
    """Learn safety distances (Papadaki 2024)."""
    from steadywatch.hazard.papers.distances.study import safety_distances

    _tell(lambda progress: safety_distances(cases, settings, search_rows, seed, progress), report)


@hazard.command(cls=PlainCommand)
@with_reading_options
def cloud_volumes(
    reading: ReadOptions,
    study: Annotated[Path | None, typer.Argument(metavar="STUDY", help="A study file. Default: the paper's.")] = None,
    runs: Annotated[Path, _option("FOLDER", "Keeps the runs, to resume from.")] = Path("cloud-runs"),
    draws: Annotated[int, _option("N", "In each batch.", min=100, max=100_000)] = 10_000,
    wind: Annotated[list[Path] | None, _option("FILE", "Take the wind from this export, read as by replay.")] = None,
    wind_speed: Annotated[str, _option("TAG", "In the export.")] = "wind_speed",
    wind_direction: Annotated[str, _option("TAG", "In the export.")] = "wind_direction",
    seed: Seed = 0,
    report: Page = Path("cloud-volumes.html"),
) -> None:
    """Learn cloud volumes (Mackie 2025)."""
    from steadywatch.agent.files.winds import read_winds
    from steadywatch.hazard.papers.clouds.inputs import StudySettings
    from steadywatch.hazard.papers.clouds.study import cloud_volumes
    from steadywatch.hazard.tables import example, load

    def work(progress: Progress) -> "Report":
        plan = load(StudySettings, study or example("study"))
        winds = read_winds(wind, replace(reading, outputs=(report,)), wind_speed, wind_direction) if wind else None
        return cloud_volumes(plan, runs, draws, winds, seed, progress)

    _tell(work, report, study, *(wind or ()))


@hazard.command(cls=PlainCommand)
def concentration_maps(
    layouts: Annotated[int, _option("N", "A fifth are kept for the test.", min=5, max=1000)] = 40,
    seed: Seed = 0,
    report: Page = Path("concentration-maps.html"),
) -> None:
    """Learn concentration maps (Lauret 2014)."""
    from steadywatch.hazard.papers.maps.study import concentration_maps

    _tell(lambda progress: concentration_maps(layouts, seed, progress), report)
