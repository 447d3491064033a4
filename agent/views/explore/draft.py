"""The settings file that the controls edit. The page always shows what this very text gives."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit

from steadywatch.agent.settings import Settings, parse_settings
from steadywatch.detectors.plan import is_glob, matches
from steadywatch.toml_file import parse_tables

Edits = Mapping[str, str | bool | None]  # None removes a key
COMMAND_NOTE = "# To get what explore showed: "


@dataclass(frozen=True)
class Draft:
    """The user's own comments and other tables stay as they are."""

    text: str = ""
    folder: Path = Path()

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(parse_tables(self.text, self.folder), self.folder)

    def with_command(self, command: Sequence[str]) -> str:
        """The text below a comment with the whole command, as the settings don't say how the files were read."""
        line = "".join(char if char.isprintable() else "?" for char in shlex.join(command))
        return f"{COMMAND_NOTE}{line}\n" + re.sub(f"^{COMMAND_NOTE}.*\n", "", self.text)

    def edited(self, pattern: str, tags: Sequence[str], edits: Edits) -> "Draft":
        """`tags` are those that the pattern matches. One whose own table or a later glob would win is edited too."""
        document = tomlkit.parse(self.text)
        tables: Any = document.setdefault("tags", tomlkit.table(is_super_table=True))
        for key, value in edits.items():
            _put(tables, pattern, key, value)
            names = list(tables)
            later = [name for name in names[names.index(pattern) + 1 :] if is_glob(name)] if pattern in names else []
            for tag in tags if is_glob(pattern) else ():
                if any(key in tables.get(name, ()) and matches(tag, name) for name in (tag, *later)):
                    _put(tables, tag, key, value)
        return Draft(tomlkit.dumps(document), self.folder)


def _put(tables: Any, name: str, key: str, value: str | bool | None) -> None:
    if value is None and key not in tables.get(name, ()):
        return
    if name not in tables:
        tables[name] = {key: value}
        return
    # Taken out first, with its comment, which gave the reason for the old value.
    tables[name].pop(key, None)
    if value is not None:
        tables[name][key] = value
    elif not tables[name]:
        del tables[name]
