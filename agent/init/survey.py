"""What a look at a source has found."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from steadywatch.agent.settings.writing import comment, toml_value
from steadywatch.agent.words import counted, some


@dataclass(slots=True)
class SourceSurvey:
    """lines: the source's tables, as TOML.

    tags: the good values that each has had.
    current: those that the agent can count on hearing from: they came again and again, or are a PLC's.
    notes: what the user must know before trusting the file.
    """

    lines: list[str]
    tags: dict[str, list[float]] = field(default_factory=dict)
    current: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def key_lines(keys: Mapping[str, object]) -> list[str]:
    return [f"{key} = {toml_value(given)}" for key, given in keys.items()]


def tag_lines(tags: Sequence[str], most: int) -> Iterable[str]:
    return comment(f"{counted(len(tags), 'tag')}: {some(sorted(tags), most)}") if tags else ()
