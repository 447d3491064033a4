"""What a source gives the agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Reading = tuple[str, int, float]  # tag, time, value; a bad reading is NaN

RejectReason = Literal[
    "unreadable",
    "too_large",
    "too_deep",
    "bad_tag",
    "bad_time",
    "implausible_time",
    "duplicate",
    "retained",
    "unmapped",
    "unknown_alias",
    "too_many_tags",
    "late",
    "internal_error",
]


class Rejection(NamedTuple):
    """`reason` labels the counter. `detail` is for the log, and never quotes a value from the payload."""

    reason: RejectReason
    detail: str


class Rejected(Exception):
    def __init__(self, reason: RejectReason, detail: str) -> None:
        self.rejection = Rejection(reason, detail)


@dataclass(slots=True)
class Decoded:
    """One message. The agent judges its names and times, so a source passes them on as they are.

    readings: in any order. A time of None stands for the arrival.
    held: they are no new readings: their values are known to have held until then. Those keep a tag current and its
        period going, and reach no sink.
    deaths: tags whose sender has gone. They are stale until their next readings.
    missed: changes may have been missed, so all this source's tags that are sent on change are stale.
    declared: fields of `TagOptions` by tag, such as `unit` and `valid_range`. They are kept, and the settings win.
    origin: where in the source it came from, for `Connector.carries`.
    resent: why the peer sent it again, if it said so. It is the reason under which an old reading is counted.
    queued: it has waited at the peer, so its arrival says nothing about its time.
    stored: the sender says that they are from its buffer, so they may lie before the first that it sent.
    playback: it plays back the past on purpose, and in order. Its readings count as current when they arrive.
    """

    readings: Sequence[tuple[str, int | None, float]] = ()
    rejections: Sequence[Rejection] = ()
    held: bool = False
    deaths: Sequence[str] = ()
    missed: bool = False
    declared: Mapping[str, Mapping[str, Any]] | None = None
    origin: str = ""
    resent: Literal["duplicate", "retained"] | None = None
    queued: bool = False
    playback: bool = False
    stored: bool = False
