"""How the compiled loop leaves word of rare events."""

from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.state.layout import Note, Rings


@compiled
def new_note(rings: Rings, kind: int) -> Note:
    note = rings.notes[rings.call.notes]
    rings.call.notes += 1
    note.kind = kind
    return note
