"""`steadywatch compare`"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions

if TYPE_CHECKING:
    from steadywatch.agent.comparing import Comparison
    from steadywatch.agent.files.history import History
    from steadywatch.agent.files.true_states import TrueStates
    from steadywatch.detectors.options import TagOptions

MOST_TAGS = 200
MOST_READINGS = 20_000_000
FEWEST_READINGS = 3
WINDOW_HELP = "The hybrid's window and Kelly-Hedengren's block. Default: every time scale, and 90 samples."
TOLERANCE_HELP = "The hybrid's band, such as 0.3 or 0.75%. The paper's methods take none."


@with_reading_options
def compare(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders, as for replay.")],
    reading: ReadOptions,
    report: Annotated[Path | None, typer.Option(metavar="OUT.html", help="Plot one panel a method.")] = None,
    window: Annotated[str | None, typer.Option(metavar="D", help=WINDOW_HELP)] = None,
    tolerance: Annotated[str | None, typer.Option(metavar="T", help=TOLERANCE_HELP)] = None,
) -> None:
    """Run the paper's three methods beside the hybrid.

    Prints how many readings each calls steady. Where NAME.truth.csv lies beside NAME.csv, as simulate leaves it, it
    adds error rates, and the hybrid's window and tolerance default to those in that file.
    """
    from steadywatch.agent.files.atomic import atomic, check_outputs
    from steadywatch.agent.files.exports import read_files
    from steadywatch.agent.files.true_states import truth_path

    options = _options(window, tolerance)
    with read_files(files, replace(reading, true_durations=bool(window))) as history:
        inputs = [*history.files, *map(truth_path, history.files)]
        check_outputs([report] if report else [], inputs)
        usable = _usable_tags(history)
        too_few = [(tag, f"fewer than {FEWEST_READINGS} good readings") for tag in history.tags if tag not in usable]
        left_out = [f"Left out {column}: {why}" for column, why in [*history.left_out, *too_few]]
        for note in [*history.notes, *left_out]:
            print(note, file=sys.stderr)
        comparisons = _compare_all(history, usable, options, _true_states(history, reading))
        _print_totals(comparisons, {_block(history, comparison.tag, options) for comparison in comparisons})
        if report:
            from steadywatch.agent.replay.local_times import clock_of
            from steadywatch.agent.views.comparison import comparison_page

            page = comparison_page(comparisons, history.files, clock_of(history), left_out)
            with atomic(report, inputs) as draft:
                draft.write_text(page, encoding="utf-8")


def _options(window: str | None, tolerance: str | None) -> "TagOptions":
    from steadywatch.detectors.durations import parse_duration
    from steadywatch.detectors.options import TagOptions, Tolerance

    try:
        return TagOptions(
            None if window is None else parse_duration(window),
            None if tolerance is None else Tolerance.parse(tolerance),
        )
    except ValueError as error:
        raise UserError(str(error)) from None


def _true_states(history: "History", reading: ReadOptions) -> "dict[str, TrueStates]":
    from datetime import UTC

    from steadywatch.agent.files.exports.zones import parse_zone
    from steadywatch.agent.files.true_states import read_true_states

    states = read_true_states(history.files, parse_zone(reading.timezone) or UTC, history.tags)
    if "" in states:
        if len(history.tags) > 1:
            raise UserError(f"{states[''].path} doesn't say which tag it is for: add a column 'tag', or give one --tag")
        return dict.fromkeys(history.tags, states[""])
    if states and not states.keys() & history.tags.keys():
        print(f"No error rates: {next(iter(states.values())).path} names none of these tags", file=sys.stderr)
    return states


def _usable_tags(history: "History") -> list[str]:
    readings = sum(info.count for info in history.tags.values())
    if len(history.tags) > MOST_TAGS or readings > MOST_READINGS:
        raise UserError(
            f"compare takes up to {MOST_TAGS} tags and {MOST_READINGS:,} readings, and these are "
            f"{len(history.tags):,} and {readings:,}: choose some with --tag, or use replay"
        )
    usable = [tag for tag, info in history.tags.items() if info.count - info.bad >= FEWEST_READINGS]
    if not usable:
        raise UserError(f"no tag has {FEWEST_READINGS} good readings: give a longer record")
    return usable


def _block(history: "History", tag: str, options: "TagOptions") -> int:
    from steadywatch.detectors.paper import BLOCK

    period = history.tags[tag].sample_period
    return max(round(options.window / period), FEWEST_READINGS) if options.window and period else BLOCK


def _compare_all(
    history: "History", tags: list[str], options: "TagOptions", states: "dict[str, TrueStates]"
) -> "list[Comparison]":
    """Each table is printed as it is done, as the forests take seconds a tag."""
    from steadywatch.agent.comparing import as_text, compare_tag, table

    comparisons = []
    for tag in tags:
        info, block = history.tags[tag], _block(history, tag, options)
        done = compare_tag(tag, *history.read(tag), replace(options, unit=info.unit), block, states.get(tag))
        title = "".join(char if char.isprintable() else " " for char in f"{tag} [{info.unit}]".removesuffix(" []"))
        print(f"{title}: {info.count:,} readings" + (f", {info.bad:,} bad" if info.bad else ""))
        print(as_text(table(done.truth, done.methods)), done.remark, sep="\n", end="\n\n", flush=True)
        comparisons.append(done)
    return comparisons


def _print_totals(comparisons: "list[Comparison]", blocks: set[int]) -> None:
    from steadywatch.agent.comparing import LEGEND, as_text, pooled, steady_together, table

    if len(comparisons) > 1:
        print(f"All {len(comparisons)} tags: {sum(len(done.times) for done in comparisons):,} readings")
        print(as_text(table(*pooled(comparisons))))
        if together := steady_together(comparisons, max(blocks)):
            print(together)
        print()
    if any(done.truth for done in comparisons):
        print(LEGEND.replace("else. ", "else.\n"))
