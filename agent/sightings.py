"""The tags that the sources have shown to `steadywatch check`."""

import re
from collections.abc import Iterable, Mapping

from steadywatch.detectors.plan import is_glob, matches


class Sightings:
    """`awaited` holds the names and globs of the settings that no tag has met yet.

    complete: the sources have no other tags. A PLC lists its own, but a broker only passes on what is sent.
    silent: for each subscription that brought nothing, the names that it could bring.
    """

    def __init__(self, patterns: Iterable[str], aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self.awaited = set(patterns)
        self.tags: dict[str, str] = {}  # each with its topic, if it has one
        self.complete = True
        self.silent: list[re.Pattern[str]] = []
        self._globs = set(filter(is_glob, self.awaited))

    def add(self, tags: Iterable[str], topic: str = "") -> None:
        for tag in (self._aliases.get(name, name) for name in tags):
            if tag not in self.tags:
                self.tags[tag] = topic
                met = {glob for glob in self._globs if matches(tag, glob)}
                self._globs -= met
                self.awaited -= {tag, *met}
