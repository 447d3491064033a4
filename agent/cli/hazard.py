"""`steadywatch hazard`."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadywatch.agent.cli.plain import PlainCommand
from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions

if TYPE_CHECKING:
    from steadywatch.hazard.report import Report
    from steadywatch.hazard.site import Site, Source

hazard = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Estimate how far a gas leak would reach.\n\nA screening estimate: no safety system, and no siting study.",
)
PROGRESS_EVERY = 5.0  # s


def _number(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


Page = Annotated[Path, typer.Option(metavar="OUT.html", help="The page with the tables and figures.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="For everything that is random.")]


class Progress:
    """A line on stderr every few seconds."""

    def __init__(self) -> None:
        self._told = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._told >= PROGRESS_EVERY:
            print(f"{stage}: {done:,} of {total:,}", file=sys.stderr, flush=True)
            self._told = time.monotonic()


@contextmanager
def _reporting(page: Path | None, inputs: Sequence[Path | None] = ()) -> Iterator["list[Report]"]:
    """Check the page's place before the work, and afterwards print and write the report that the block adds."""
    from steadywatch.agent.files.atomic import atomic, check_outputs
    from steadywatch.hazard import HazardError

    check_outputs([page] if page else [], filter(None, inputs))
    reports: list[Report] = []
    try:
        yield reports
    except HazardError as error:
        raise UserError(str(error)) from None
    print(reports[0].text())
    if page:
        with atomic(page) as draft:
            draft.write_text(reports[0].html(), encoding="utf-8")
        print(f"Wrote {page}", file=sys.stderr)


def _sources(site: "Site", name: str | None, changes: dict[str, Any]) -> "list[Source]":
    """The sources as the options change them. A gas or a rate makes a new leak out of the first."""
    from pydantic import ValidationError

    from steadywatch.hazard.site import Leak
    from steadywatch.hazard.tables import explain

    chosen = [it for it in site.sources if name in (None, it.name)]
    if not chosen:
        names = ", ".join(it.name for it in site.sources)
        raise UserError(
            f"no source is named {name!r}: give one of {names}" if names else "add a holder or a leak to the site"
        )
    try:
        if changes.keys() & {"gas", "rate"}:
            kept = {"x", "y"} if "gas" in changes else {"x", "y", "gas", "methane", "h2s"}
            return [Leak(name="leak", **chosen[0].model_dump(include=kept, exclude_unset=True) | changes)]
        taken = [changes.keys() & type(it).model_fields.keys() - it.idle_keys for it in chosen]
        if unused := set(changes).difference(*taken):
            raise UserError(f"{min(unused)}: not for this source: leave it out, or choose another with --source")
        pairs = zip(chosen, taken, strict=True)
        return [
            type(it)(**it.model_dump(exclude_unset=True) | {key: changes[key] for key in keys}) for it, keys in pairs
        ]
    except ValidationError as error:
        raise UserError(explain(error).replace("unknown key: check its spelling", "not for this source")) from None


@hazard.command(cls=PlainCommand)
def distance(
    site: Annotated[Path | None, typer.Argument(metavar="SITE", help="A site file. Default: the example.")] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="One holder or leak. Default: each.")] = None,
    wind: Annotated[float | None, _number("M/S", "At the mast. Default: the worst.")] = None,
    stability: Annotated[str | None, typer.Option(metavar="A-F", help="Pasquill class. Default: the worst.")] = None,
    direction: Annotated[float | None, _number("DEGREES", "Where the wind comes from. Default: anywhere.")] = None,
    h2s: Annotated[float | None, _number("PPM", "In the biogas.", "--h2s")] = None,
    methane: Annotated[float | None, _number("%", "In the biogas.")] = None,
    level: Annotated[float | None, _number("%", "Of a holder.")] = None,
    gas: Annotated[str | None, typer.Option(metavar="NAME", help="A leak of your own, such as NH3.")] = None,
    rate: Annotated[float | None, _number("KG/S", "Of that leak; or give --hole and --pressure.")] = None,
    hole: Annotated[float | None, _number("MM", "The hole's diameter.")] = None,
    pressure: Annotated[float | None, _number("BAR", "Gauge, behind the hole.")] = None,
    duration: Annotated[float | None, _number("SECONDS", "Until the leak is stopped. Default: an hour.")] = None,
    height: Annotated[float | None, _number("M", "Of the leak or the tear.")] = None,
    limit: Annotated[float | None, _number("PPM", "One more toxic limit; in biogas, of H2S.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Draw it on the site plan.")] = None,
) -> None:
    """The reach to toxic and flammable limits."""
    from steadywatch.hazard.distance import distance_report
    from steadywatch.hazard.screening import Conditions, screen
    from steadywatch.hazard.site import load_site

    given = {"h2s": h2s, "methane": methane, "level": level, "gas": gas, "rate": rate, "hole_mm": hole}
    given |= {"pressure_bar": pressure, "duration": duration, "height": height}
    with _reporting(report, [site]) as reports:
        plant, known = load_site(site), Conditions(wind, stability, direction)
        sources = _sources(plant, source, {key: value for key, value in given.items() if value is not None})
        findings = [finding for it in sources for finding in screen(plant, it, known, limit)]
        reports.append(distance_report(plant, findings, known))


@hazard.command(cls=PlainCommand)
def example(kind: Annotated[str, typer.Argument(metavar="KIND", help="site or study.")] = "site") -> None:
    """Print a site file or a study file to start from."""
    from steadywatch.hazard.tables import example

    if kind not in ("site", "study"):
        raise UserError(f"there is no example {kind!r}: give site or study")
    sys.stdout.buffer.write(example(kind).read_bytes())


@hazard.command(cls=PlainCommand)
def safety_distances(
    cases: Annotated[int, typer.Option(metavar="N", min=500, max=102_060, help="Of the paper's grid.")] = 102_060,
    settings: Annotated[
        int, typer.Option(metavar="N", min=0, max=1000, help="Random settings a learner. The paper tries 300.")
    ] = 8,
    search_rows: Annotated[
        int, typer.Option(metavar="N", min=300, help="Training rows that the search uses. The paper uses all.")
    ] = 5000,
    seed: Seed = 0,
    report: Page = Path("safety-distances.html"),
) -> None:
    """Learn safety distances (Papadaki et al. 2024)."""
    from steadywatch.hazard.papers.distances.study import safety_distances

    with _reporting(report) as reports:
        reports.append(safety_distances(cases, settings, search_rows, seed, Progress()))


@hazard.command(cls=PlainCommand)
@with_reading_options
def cloud_volumes(
    reading: ReadOptions,
    study: Annotated[Path | None, typer.Argument(metavar="STUDY", help="A study file. Default: the paper's.")] = None,
    runs: Annotated[Path, typer.Option(metavar="FOLDER", help="Keeps the runs, to resume from.")] = Path("cloud-runs"),
    draws: Annotated[int, typer.Option(metavar="N", min=100, max=100_000, help="In each batch.")] = 10_000,
    wind: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Take the wind from this export, read as by replay.")
    ] = None,
    wind_speed: Annotated[str, typer.Option(metavar="TAG", help="In the export.")] = "wind_speed",
    wind_direction: Annotated[str, typer.Option(metavar="TAG", help="In the export.")] = "wind_direction",
    seed: Seed = 0,
    report: Page = Path("cloud-volumes.html"),
) -> None:
    """Learn cloud volumes (Mackie et al. 2025)."""
    from steadywatch.agent.files.winds import read_winds
    from steadywatch.hazard.papers.clouds.inputs import Study
    from steadywatch.hazard.papers.clouds.study import cloud_volumes
    from steadywatch.hazard.tables import example, load

    with _reporting(report, [study, *(wind or ())]) as reports:
        plan = load(Study, study or example("study"))
        winds = read_winds(wind, reading, wind_speed, wind_direction) if wind else None
        reports.append(cloud_volumes(plan, runs, draws, winds, seed, Progress()))


@hazard.command(cls=PlainCommand)
def concentration_maps(
    layouts: Annotated[int, typer.Option(metavar="N", min=5, max=1000, help="A fifth are kept for the test.")] = 40,
    seed: Seed = 0,
    report: Page = Path("concentration-maps.html"),
) -> None:
    """Learn concentration maps (Lauret et al. 2014)."""
    from steadywatch.hazard.papers.maps.study import concentration_maps

    with _reporting(report) as reports:
        reports.append(concentration_maps(layouts, seed, Progress()))
