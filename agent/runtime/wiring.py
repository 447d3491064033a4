"""The connectors that the settings name, opened, and changed when the settings are."""

from typing import Any

from steadywatch.agent.fields import Table
from steadywatch.agent.logs import log
from steadywatch.agent.ports import Connector, Drain, Source
from steadywatch.agent.runtime.pipeline import Pipeline
from steadywatch.agent.settings import Settings

_NEED_A_RESTART = {"agent": {"state_dir", "listen"}, "limits": {"payload_size", "nesting"}}


class Wiring:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._publisher = pipeline, pipeline.publisher
        self.connectors: dict[str, Connector] = {}
        self.sources: dict[str, Source] = {}
        self._drains: dict[str, Drain] = {}

    def follow(self, settings: Settings) -> None:
        """Given settings that `split_off_restart` has passed."""
        wanted = settings.connectors
        for name, old in list(self.connectors.items()):
            new = wanted.get(name)
            if new is not None and new != old and new.LIVE_KEYS:
                self.connectors[name] = new
                self.sources[name].follow(new)
            elif new != old or name in self._publisher.observers:  # an observer's own files may have changed
                self._close(name)
        for name in [name for name in wanted if name not in self.connectors]:
            self._open(name, wanted[name])
        self._publisher.drains[:] = self._drains.values()

    def carries(self, tag: str) -> bool:
        """Whether the settings still read it. One whose source isn't a table of theirs is left alone."""
        source, origin, _ = self._pipeline.admission.origin(tag) or ("", "", False)
        table = source.partition("[")[0]
        alike = (connector for name, connector in self.connectors.items() if name.partition("[")[0] == table)
        return table not in Settings.model_fields or any(connector.carries(tag, origin) for connector in alike)

    def warn_of_orphans(self) -> None:
        for sink, count in self._pipeline.store.db.execute("SELECT sink, sum(stop - start) FROM outbox GROUP BY sink"):
            if all(sink != drain.outbox.sink for drain in self._publisher.drains):
                log.warning("%d results for %s are kept until the settings name it again", count, sink)

    def close(self) -> None:
        for name in [*self.sources, *self._drains]:
            self._close(name)

    def _open(self, name: str, connector: Connector) -> None:
        source, drain, observer = connector.open(self._pipeline)
        self.connectors[name] = connector
        if drain:
            self._drains[name] = drain
        if source:
            self.sources[name] = source
        if observer:
            self._publisher.observers[name] = observer

    def _close(self, name: str) -> None:
        self.connectors.pop(name, None)
        self._publisher.observers.pop(name, None)
        if source := self.sources.pop(name, None):
            source.close()
        if drain := self._drains.pop(name, None):
            drain.close()


def split_off_restart(old: Settings, new: Settings) -> tuple[Settings, list[str]]:
    """The new settings with the old values of the keys that need a restart, and those keys."""
    tables: dict[str, Any] = {}
    keys: list[str] = []
    for name, after in new:
        before = getattr(old, name)
        if before == after:
            continue
        if isinstance(either := before or after, Connector) and either.LIVE_KEYS is not None:
            if before is None or after is None:
                tables[name] = before
                keys.append(f"[{name}]")
                continue
            fixed = type(either).model_fields.keys() - (either.LIVE_KEYS if either.reads else set())
        else:
            fixed = _NEED_A_RESTART.get(name, set())
        if kept := _changed(before, after, fixed):
            tables[name] = after.model_copy(update=kept)
            keys += [f"{name}.{key}" for key in kept]
    return new.model_copy(update=tables), keys


def _changed(before: Table, after: Table, keys: set[str]) -> dict[str, Any]:
    return {key: getattr(before, key) for key in sorted(keys) if getattr(before, key) != getattr(after, key)}
