"""Which names are tags, and where each comes from.

A sender that puts a counter in its names makes a new one with every reading. So a name that has had one reading holds
no claim: only some of them get a detector, and they give way to names that come again.
"""

import re
import sys
from collections.abc import Callable

from pydantic import BaseModel, ConfigDict

from steadywatch.agent.decoded import Rejected
from steadywatch.agent.limits import Limits

NOTES = "roster/"
MOST_SINGLES = 5_000

# Control characters and non-characters: a broker hangs up on a topic that holds one.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_UNPUBLISHABLE = re.compile(rf"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")

Origin = tuple[str, str, bool]  # the source, the place in it, and whether it plays back the past on purpose
First = tuple[int, float] | None  # a name's first reading, or None if that was rejected


class _Saved(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    origin: Origin | None = None
    single: bool = False
    outside: bool = False
    first: First = None


def check_name(tag: str, limits: Limits) -> None:
    if not 0 < len(tag) <= limits.tag_length or _UNPUBLISHABLE.search(tag):
        cure = f"a tag's name is 1 to {limits.tag_length} printable characters (limits.tag_length)"
        raise Rejected("bad_tag", f"{tag[:60]!r}: {cure}")


class Roster:
    """Both `singles` and `outside` have had one reading, and are listed oldest first. Only singles have a detector."""

    def __init__(self, note: Callable[[str, bytes | None], None]) -> None:
        self.origins: dict[str, Origin] = {}
        self.singles: dict[str, None] = {}
        self.outside: dict[str, First] = {}
        self._note = note

    def plays_back(self, tag: str) -> bool:
        return tag in self.origins and self.origins[tag][2]

    def forget(self, tag: str) -> None:
        for table in (self.origins, self.singles, self.outside):
            table.pop(tag, None)
        self._note(NOTES + tag, None)

    def save(self, tag: str) -> None:
        saved = _Saved(
            origin=self.origins.get(tag),
            single=tag in self.singles,
            outside=tag in self.outside,
            first=self.outside.get(tag),
        )
        self._note(NOTES + tag, saved.model_dump_json(exclude_defaults=True).encode())

    def restore(self, tag: str, text: bytes) -> None:
        saved = _Saved.model_validate_json(text)
        if saved.origin:
            source, place, playback = saved.origin
            self.origins[tag] = sys.intern(source), sys.intern(place), playback
        if saved.single:
            self.singles[tag] = None
        if saved.outside:
            self.outside[tag] = saved.first
