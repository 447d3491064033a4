"""A settings file from advice, with the reasons as comments."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tomlkit

from steadywatch.agent.words import printable

if TYPE_CHECKING:  # `init` writes settings too, and needs no engine
    from steadywatch.detectors.suggest import Advice

WIDTH = 116


def settings_text(tags: Mapping[str, "Advice"], units: Mapping[str, "Advice"], heading: Sequence[str] = ()) -> str:
    """The keys of `tags` are names or globs."""
    blocks = [[line for text in heading for line in comment(text)]]
    for section, tables in (("tags", tags), ("units", units)):
        blocks += (list(_table(section, name, advice)) for name, advice in tables.items())
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _table(section: str, name: str, advice: "Advice") -> Iterator[str]:
    yield f"[{section}.{tomlkit.key(name).as_string()}]"
    for note in advice.notes:
        yield from comment(note)
    for key, (value, why) in advice.settings.items():
        line = f"{key} = {toml_value(value)}"
        if why and len(line) + len(why) < WIDTH - 4:
            yield f"{line}  {next(comment(why))}"
        else:
            yield from (*comment(why), line)


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml_value(it)}' for key, it in value.items())} }}"
    item = tomlkit.item(value)
    if isinstance(item, tomlkit.items.Array):
        item.multiline(len(item.as_string()) > WIDTH - 10)
    return str(item.as_string())


def comment(text: str) -> Iterator[str]:
    """A tag's name may hold anything, and a line break in a comment would begin a setting."""
    lines = textwrap.wrap(printable(text), WIDTH, break_long_words=False, break_on_hyphens=False)
    return (f"# {line}" for line in lines)
