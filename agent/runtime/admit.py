"""Stage 2: which names are tags, and where each comes from.

A sender that puts a counter in its names makes a new one with every reading. So a newcomer, which has had one reading,
holds no claim: only some newcomers get a detector, and they give way to names that come again.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter
from pydantic.dataclasses import dataclass

from steadywatch.agent.decoded import Rejection
from steadywatch.agent.limits import Limits
from steadywatch.agent.runtime.steps import Backfill, Origin, Restart, Retire, Step, Take
from steadywatch.detectors.events import Final, Sample
from steadywatch.detectors.options import TagOptions

NAME_NOTES = "roster/"
MOST_NEWCOMERS = 5_000  # with a detector


@dataclass(slots=True, config=ConfigDict(ser_json_inf_nan="constants"))
class Name:
    origin: Origin | None = None
    newcomer: Annotated[bool, Field(validation_alias=AliasChoices("newcomer", "single"))] = False  # "single": format 2
    admitted: bool = True  # whether it has a detector
    first: tuple[int, float] | None = None  # of one that has none: its reading, unless that was rejected


class Admission:
    """`options` raises ValueError for a name in which the settings clash."""

    def __init__(self, limits: Limits, options: Callable[[str], TagOptions], tags: Iterable[str]) -> None:
        self.limits, self._options = limits, options
        self.names = {tag: Name() for tag in tags}
        self._newcomers: dict[bool, dict[str, None]] = {True: {}, False: {}}  # by `admitted`, oldest first
        self._unsaved: set[str] = set()

    def admit(self, step: Step, origin: Origin | None) -> Sequence[Step]:
        """What is to be done for this step, in order."""
        if type(step) is Take or type(step) is Restart:
            name = self.names.get(step.tag)
            steps = (step,) if name and not name.newcomer else self._meet(step, name)
            if origin and self.names[step.tag].origin != origin:
                self.names[step.tag].origin = origin
                self._unsaved.add(step.tag)
            return steps
        return self._retire(step.tag) if type(step) is Retire else (step,)

    def origin(self, tag: str) -> Origin | None:
        return name.origin if (name := self.names.get(tag)) else None

    def _meet(self, step: Take | Restart, name: Name | None) -> Sequence[Step]:
        """A name's first or second reading."""
        tag, cap = step.tag, self.limits.tags
        if name and name.admitted:
            self._enter(tag, Name(name.origin))
            return [step]
        try:
            holds = self._options(tag).longest_silence  # such a tag may not come again for days
        except ValueError as error:
            return [Rejection("bad_tag", f"the settings of {tag} clash: {error}"), *self._remember(tag, None)]
        full, steps = len(self.names) - len(self._newcomers[False]) >= cap, []
        if full and name and self._newcomers[True]:
            steps = self._retire(next(iter(self._newcomers[True])))
        elif full:
            cure = f"{tag}: there are {cap:,} tags already: raise limits.tags"
            return [Rejection("too_many_tags", cure), *self._remember(tag, None)]
        elif not (name or holds or len(self._newcomers[True]) < MOST_NEWCOMERS):
            return [Backfill(tag, [step[1:3]], (Sample,)), *self._remember(tag, step[1:3])]
        self._enter(tag, Name(self.origin(tag), newcomer=not name))
        return [*steps, *([Take(tag, *name.first, labelled=True)] if name and name.first else []), step]

    def _remember(self, tag: str, first: tuple[int, float] | None) -> list[Step]:
        """A newcomer with no detector."""
        if tag in (waiting := self._newcomers[False]):
            return []
        self._enter(tag, Name(newcomer=True, admitted=False, first=first))
        return self._retire(next(iter(waiting))) if len(waiting) > max(self.limits.tags, MOST_NEWCOMERS) else []

    def _retire(self, tag: str) -> list[Step]:
        first = self.names.get(tag, Name()).first
        self._enter(tag, None)
        return [Backfill(tag, [first], (Final,)), Retire(tag)] if first else [Retire(tag)]

    def _enter(self, tag: str, name: Name | None) -> None:
        if before := self.names.pop(tag, None):
            self._newcomers[before.admitted].pop(tag, None)
        if name:
            self.names[tag] = name
        if name and name.newcomer:
            self._newcomers[name.admitted][tag] = None
        self._unsaved.add(tag)

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed."""
        names, self._unsaved = {NAME_NOTES + tag: self.names.get(tag) for tag in self._unsaved}, set()
        return {key: _NAME.dump_json(name, exclude_defaults=True) if name else None for key, name in names.items()}

    def restore(self, tag: str, saved: bytes) -> None:
        """Raises ValueError. The engine knows which names have a detector."""
        name = _NAME.validate_json(saved)
        name.admitted = tag in self.names
        name.newcomer |= not name.admitted
        name.origin = name.origin and (sys.intern(name.origin[0]), sys.intern(name.origin[1]), name.origin[2])
        self._enter(tag, name)
        self._unsaved.remove(tag)


_NAME = TypeAdapter(Name)
