"""How the compiled loop leaves word of rare events."""

from steadywatch.detectors.compiled import Record, Records, compiled
from steadywatch.detectors.layout import OUTLIER_NOTE


@compiled
def new_note(tag: Record, notes: Records, kind: int, time: int) -> Record:
    note = notes[tag.call.notes]
    tag.call.notes += 1
    note.kind, note.time = kind, time
    note.window, note.tolerance = tag.clock.window, tag.verdict.tolerance
    return note


@compiled
def note_outlier(tag: Record, notes: Records, row: Record) -> None:
    if not row.held:
        new_note(tag, notes, OUTLIER_NOTE, row.time).value = row.value
