"""`steadywatch suggest`"""

import shutil
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.files.read_options import ReadOptions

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
    from steadywatch.agent.settings.writing import settings_text
    from steadywatch.agent.suggesting import suggest_for
    from steadywatch.agent.words import counted, some

    out = STANDARD_OUTPUT if out is None or out == Path("-") else out
    check_outputs([out], files)
    reading = replace(reading, true_durations=True, outputs=(out,))
    with progress_bar() as progress, read_files(files, reading) as history:
        found = suggest_for(history, progress)
    source = some([file.name for file in history.files])
    text = settings_text(found.tags, found.units, [line.format(files=source) for line in HEADING])
    notes = [*history.notes, *(f"Left out {column}: {why}" for column, why in history.left_out)]
    with atomic(out, history.files) as draft:
        draft.write_bytes(text.encode())
        notes += _keep_copy(out, text) if out != STANDARD_OUTPUT else []
    notes += (f"{tag}: {why}" for tag, why in found.unusable.items())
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
