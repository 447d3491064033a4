"""A tag belongs to one server. Machines of one make have the same names, and their readings must not be mixed."""

import threading
from collections.abc import Callable
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

from steadywatch.agent.words import some


class Claims:
    """For any thread. Each server's tags are None until it has been asked for them."""

    _all: ClassVar["WeakKeyDictionary[object, Any]"] = WeakKeyDictionary()

    def __init__(self) -> None:
        self.tags: dict[str, set[str] | None] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, host: object) -> Self:
        """The one that all of an agent's servers share."""
        claims: Self = cls._all.setdefault(host, cls())
        return claims

    def take(
        self, url: str, found: dict[str, Any], origin: Callable[[str], str | None] = lambda _tag: None
    ) -> list[str]:
        """Removes from `found` what another server has, or had last time and has yet to be asked for. Says so."""
        problems = []
        with self._lock:
            for other, theirs in list(self.tags.items()):
                shared = [tag for tag in found if (origin(tag) == other if theirs is None else tag in theirs)]
                if shared and other != url:
                    cure = "give each server's browse a prefix, or its nodes other names"
                    problems.append(f"{some(shared)} would come from both {other} and {url}, which is not read: {cure}")
                    for tag in shared:
                        del found[tag]
            self.tags[url] = set(found)
        return problems
