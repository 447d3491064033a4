"""`steadywatch compare`"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import as_user_error
from steadywatch.agent.files.read_options import ReadOptions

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
    from steadywatch.agent import comparing
    from steadywatch.agent.files.atomic import atomic, check_outputs
    from steadywatch.agent.files.exports import read_files
    from steadywatch.agent.files.true_states import true_states_of, truth_path
    from steadywatch.agent.replay.judging import tag_pool
    from steadywatch.agent.replay.local_times import clock_of
    from steadywatch.agent.views.comparison import Drawing, comparison_page, drawing
    from steadywatch.detectors.library.terms import tag_options

    with as_user_error():
        options = tag_options({"window": window, "tolerance": tolerance})
    outputs = (report,) if report else ()
    with read_files(files, replace(reading, true_durations=bool(window), outputs=outputs)) as history:
        inputs = [*files, *history.files, *map(truth_path, history.files)]
        check_outputs(outputs, inputs)
        tags, states = comparing.usable_tags(history), true_states_of(history)
        left_out = [f"Left out {column}: {why}" for column, why in history.left_out]
        for note in [*history.notes, *left_out]:
            print(note, file=sys.stderr)

        def one(tag: str) -> tuple[comparing.TagCounts, list[Drawing]]:
            done = comparing.compare_tag(history, tag, options, states.get(tag))
            return comparing.counts_of(done), [drawing(done, len(tags))] if report else []

        counts, drawings = {}, []
        with tag_pool(history, bytes_a_reading=140) as pool:
            for tag, (counted, drawn) in zip(tags, pool.map(one, tags), strict=True):
                counts[tag] = counted
                drawings += drawn
                print(comparing.tag_text(counted), flush=True)
        print(comparing.totals_text(history, counts), end="")
        if report:
            page = comparison_page(list(counts.values()), drawings, history.files, clock_of(history), left_out)
            with atomic(report, inputs) as draft:
                draft.write_text(page, encoding="utf-8")
