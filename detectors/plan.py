"""Which options each tag has, and which tags form units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from steadywatch.detectors.options import TagOptions


def matches(tag: str, pattern: str) -> bool:
    """A pattern is a name or a glob. Only `*` and `?` are special, as tag names often hold brackets."""
    return fnmatchcase(tag, pattern.replace("[", "[[]"))


@dataclass(frozen=True, slots=True)
class RunningWhen:
    """The unit runs while this tag's reading is above `above` and below `below`."""

    tag: str
    above: float | None = None
    below: float | None = None


@dataclass(frozen=True, slots=True)
class UnitOptions:
    """`tags` and `optional` hold names or globs; a tag that matches both is optional."""

    tags: tuple[str, ...]
    optional: tuple[str, ...] = ()
    running_when: RunningWhen | None = None
    min_period: int = 0

    def follows(self, tag: str) -> bool:
        """Whether the tag's readings bear on the unit."""
        switch = (self.running_when.tag,) if self.running_when else ()
        return tag in switch or any(matches(tag, pattern) for pattern in (*self.tags, *self.optional))


@dataclass(frozen=True, slots=True)
class Plan:
    """`options` is asked once for each tag, when it first appears."""

    options: Callable[[str], TagOptions] = lambda _tag: TagOptions()
    units: Mapping[str, UnitOptions] = field(default_factory=dict)
