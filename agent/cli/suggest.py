"""`steadywatch suggest`"""

import shutil
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.read_options import ReadOptions

if TYPE_CHECKING:
    from steadywatch.agent.files.history import History
    from steadywatch.agent.replay.progress import Progress
    from steadywatch.detectors.blocks import Times, Values
    from steadywatch.detectors.suggest import Suggestion

MOST_TAGS = 5_000
MOST_READINGS = 3_000_000  # of one tag; the latest are used
HEADING = (
    "Suggested by steadywatch from {files}. They follow what each signal does. Change what matters to you.",
    "For `steadywatch run`, add a source such as [mqtt]. Its tags must have the names used here.",
)


@with_reading_options
def suggest(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders, as for replay.")],
    reading: ReadOptions,
    out: Annotated[Path | None, typer.Option(metavar="SETTINGS.toml", help="Write it here. Default: print it.")] = None,
) -> None:
    """Find settings for each tag of an export, with reasons.

    Writes a commented settings file that replay takes as it is, and run once you add a source.
    """
    from steadywatch.agent.files.atomic import STANDARD_OUTPUT, atomic, check_outputs
    from steadywatch.agent.files.exports import read_files
    from steadywatch.agent.replay.progress import progress_bar
    from steadywatch.agent.replay.wording import counted, some
    from steadywatch.agent.settings.writing import settings_text

    out = STANDARD_OUTPUT if out is None or out == Path("-") else out
    check_outputs([out], files)
    reading = replace(reading, true_durations=True, outputs=(out,))
    with progress_bar() as progress, read_files(files, reading) as history:
        found = _suggest(history, progress)
    source = some([file.name for file in history.files])
    text = settings_text(found.tags, found.units, [line.format(files=source) for line in HEADING])
    notes = [*history.notes, *(f"Left out {column}: {why}" for column, why in history.left_out)]
    with atomic(out, history.files) as draft:
        draft.write_bytes(text.encode())
        notes += _keep_copy(out, text) if out != STANDARD_OUTPUT else []
    notes += (f"{tag}: {why}" for tag, why in found.unusable.items())
    if cut := [tag for tag, info in history.tags.items() if info.count > MOST_READINGS]:
        notes.append(f"Only about the latest {MOST_READINGS:,} readings were studied of {some(cut)}")
    if out != STANDARD_OUTPUT:
        tags, units = counted(len(found.tags), "tag"), counted(len(found.units), "unit")
        notes.append(f"Wrote settings for {tags} and {units} to {out}")
    sys.stderr.writelines(f"{note}\n" for note in notes)


def _keep_copy(out: Path, text: str) -> list[str]:
    """The file that is replaced may hold hours of somebody's tuning."""
    if not out.is_file() or out.read_bytes() in (b"", text.encode()):
        return []
    copy = next(path for number in count(1) if not (path := out.with_name(f"{out.name}.{number}")).exists())
    shutil.copy2(out, copy)
    return [f"Kept the earlier {out.name} as {copy.name}"]


def _suggest(history: "History", progress: "Progress") -> "Suggestion":
    from steadywatch.agent.replay.judging import tag_pool
    from steadywatch.detectors import suggest as analysis
    from steadywatch.detectors.detector import warm_up

    if len(history.tags) > MOST_TAGS:
        raise UserError(f"suggest takes up to {MOST_TAGS:,} tags, not {len(history.tags):,}: choose some with --tag")
    warm_up(lambda notice: progress(notice, 0, 0))
    begun: set[str] = set()

    def read(tag: str) -> "tuple[Times, Values]":
        progress("Studying the tags", len(begun), len(history.tags))
        begun.add(tag)
        info = history.tags[tag]
        return history.read(tag, info.last - (info.last - info.first) * min(MOST_READINGS, info.count) // info.count)

    infos = history.tags.values()
    units = {tag: info.unit for tag, info in history.tags.items()}
    record = analysis.Recording(units, read, min(info.first for info in infos), max(info.last for info in infos))
    with tag_pool(history, bytes_a_reading=80) as pool:
        return analysis.suggest(record, pool.map)
