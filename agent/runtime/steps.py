"""What the stages decide. `Pipeline` carries it out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from steadywatch.agent.decoded import Rejection
from steadywatch.detectors.events import Final, Outlier, Period, Sample

Origin = tuple[str, str, bool]  # the source, the place in it, and whether it plays back the past on purpose


class Take(NamedTuple):
    """The tag's next reading."""

    tag: str
    time: int
    value: float
    after_gap: bool = False
    waited: bool = False  # its arrival says nothing of its age
    held: bool = False  # as in `Decoded`
    labelled: bool = False  # its live label is out


class Restart(NamedTuple):
    """The tag's clock has stepped back, and this is its first reading since."""

    tag: str
    time: int
    value: float


class Backfill(NamedTuple):
    """Readings that get their `results` from a detector of their own, and so change no state."""

    tag: str
    readings: Sequence[tuple[int, float]]
    results: tuple[type, ...] = (Sample, Final, Outlier, Period)


class Lapse(NamedTuple):
    """What silence does to a tag at `time`, by the tag's own clock: its value holds, or it goes stale."""

    tag: str
    kind: Literal["advance", "stale"]
    time: int


class Retire(NamedTuple):
    """For good: its labels are settled, and nothing of it is kept."""

    tag: str


Step = Take | Restart | Backfill | Lapse | Retire | Rejection
