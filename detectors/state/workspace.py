"""What the loop uses beside the tag's own record. All the tags of a thread share one, and none of it is stored."""

from typing import Annotated, Any

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import FINAL, SAMPLE
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.compiled.memory import Ring
from steadywatch.detectors.state.layout import Entry, Ladder, OpenPeriod, Point, Raw, Row, Summary
from steadywatch.detectors.state.records import Array, Record

# One step of the loop writes far fewer than half of NOTES.
CHANGE_NOTE, PERIOD_NOTE, OUTLIER_NOTE, SILENCE_NOTE = range(4)
NOTES = 256

MOST_INPUTS = 320
MOST_WEIGHTS = 1 << 16


class Call(Record):
    """Progress through one call. `Detector` reads and writes it as an array."""

    position: int
    settled: int
    notes: int
    through: int
    finishing: int


class Note(Record):
    """A rare result, which Python turns into an event."""

    kind: int
    flat: bool
    sample: Annotated[Any, SAMPLE]
    period: OpenPeriod


class Example(Record):
    """A network's inputs for the rows from `start` to `end`, both times. The fit sets `end` to ask for them."""

    start: int
    end: int
    inputs: Annotated[Array, ("f4", MOST_INPUTS)]


class Network(Record):
    """`widths` are those of the inputs and of each layer. While the fit wants `examples`, it only collects those."""

    widths: Annotated[Array, ("i8", 4)]
    weights: Annotated[Array, ("f4", MOST_WEIGHTS)]
    examples: Ring[Example]
    collected: int


class Cell(Record):
    """Rows that get one verdict in hindsight, up to but not including `end`; and the signal that follows them.

    The checks next find a window calm at `calm_from`, and go on doing so up to `calm_until`. Of the rows that follow,
    the live verdict was sure that `sure_share` are steady.
    """

    end: int
    weight: int
    ticks_ahead: int
    calm_from: int
    calm_until: int
    sure_share: float
    ahead: Annotated[list[Summary], tuning.AHEAD_RUNGS]


class Workspace(Record):
    call: Call
    entries: Ring[Entry]
    queue: Ring[Row]
    raws: Ring[Raw]
    trail: Ring[Point]
    settled: Ring[Annotated[Any, FINAL]]
    notes: Annotated[list[Note], NOTES]
    scratch: Annotated[Array, ("f8", tuning.WINDOW_BINS)]
    inputs: Annotated[Array, ("f4", MOST_INPUTS)]
    hidden: Annotated[Array, ("f4", MOST_INPUTS)]
    ahead: Ladder
    cells: Annotated[list[Cell], tuning.MOST_CELLS]
    live: Network
    hindsight: Network


@compiled
def new_note(work: Workspace, kind: int) -> Note:
    note = work.notes[work.call.notes]
    work.call.notes += 1
    note.kind = kind
    return note
