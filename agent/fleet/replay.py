"""Replay's reading and judging, as Ray tasks. They run replay's own code, so the output is the same."""

import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from steadywatch import __version__
from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.groups import Advance, Contents, FileGroup, read_group
from steadywatch.agent.files.history import History, HistoryBuilder
from steadywatch.agent.replay.judging import BUNDLE, Judged, bundles, judge, slices
from steadywatch.agent.words import some
from steadywatch.detectors.batches import batches
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions

_TASKS_PER_CORE = 2
_MOST_SENT = 128 << 20  # bytes of a group that the nodes can't see; a task would hold them whole
Files = dict[Path, tuple[int, ...]]


def _most_tasks() -> int:
    if not (cores := int(ray.cluster_resources().get("CPU", 0))):
        raise UserError("the Ray cluster has no cores for tasks: add a node")
    return _TASKS_PER_CORE * cores


def _check_version(version: str) -> None:
    if version != __version__:
        raise RuntimeError(f"a node has steadywatch {__version__}, not {version}")


def read_on_cluster(groups: list[FileGroup], builder: HistoryBuilder, advance: Advance) -> Iterator[Contents]:
    task, most = ray.remote(_read_group), _most_tasks()
    paths = {it: it.content.resolve() for group in groups for it in group.inputs if isinstance(it.content, Path)}
    shared = _seen_by_all(list(paths.values()))
    if unseen := [it.name for it, path in paths.items() if path not in shared]:
        print(f"This node reads the files that not all nodes see: {some(unseen)}", file=sys.stderr)

    def start(group: FileGroup) -> Any:
        seen = {it: paths[it] for it in group.inputs if paths[it] in shared}
        if sum(it.size for it in group.inputs if it not in seen) <= _MOST_SENT:
            with suppress(OSError):  # reading it here gives the usual message
                inputs = [replace(it, content=seen.get(it) or paths[it].read_bytes()) for it in group.inputs]
                return task.remote(replace(group, inputs=inputs), {it: shared[it] for it in seen.values()}, __version__)
        return iter(())

    running = deque(map(start, groups[:most]))
    for place, group in enumerate(groups):
        answers = map(ray.get, running.popleft())
        running.extend(map(start, groups[place + most : place + most + 1]))
        yield _received(answers, builder) or read_group(group, builder, advance)
        for source in group.inputs:
            advance(source, 1)


def _identities(paths: list[Path]) -> Files:
    """Of those that can be read. A copy at the same path has another inode or time of change, whatever it holds."""
    found: Files = {}
    for path in paths:
        with suppress(OSError), path.open("rb", 0) as file:  # opening makes NFS ask its server
            status = os.fstat(file.fileno())
            found[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return found


def _seen_by_all(paths: list[Path]) -> Files:
    """The files that are the very same here and on every node that runs tasks."""
    ask = ray.remote(num_cpus=0)(_identities)
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")] if paths else []
    places = (NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes)
    theirs = ray.get([ask.options(scheduling_strategy=place).remote(paths) for place in places])
    return {path: ours for path, ours in _identities(paths).items() if all(it.get(path) == ours for it in theirs)}


def _read_group(group: FileGroup, files: Files, version: str) -> Iterator[object]:
    """The contents, and then their readings, some at a time. Nothing, if a file has changed or the node is new."""
    _check_version(version)
    if _identities(list(files)) != files:
        return
    with closing(HistoryBuilder()) as builder:
        try:
            contents = read_group(group, builder, lambda *_: None)
        except UserError as error:
            yield error
            return
        yield contents
        for batch in batches((piece for part in contents.parts for piece in part.shelf), lambda piece: piece.size):
            yield [builder.peek([piece], piece.first, piece.last + 1) for piece in batch]


def _received(answers: Iterator[Any], builder: HistoryBuilder) -> Contents | None:
    """None if the answers end early, as when a task is tried again on a file that has grown."""
    readings = (map(np.copy, piece) for batch in answers for piece in batch)  # out of Ray's shared memory
    with suppress(StopIteration):
        contents: Contents | UserError = next(answers)
        if isinstance(contents, UserError):
            raise contents
        for part in contents.parts:
            part.shelf = [piece for _ in part.shelf for piece in builder.shelve(*next(readings))]
        return contents
    return None


def judge_on_cluster(history: History, plan: Plan) -> Iterator[Judged]:
    """A task for each bundle of tags. If its node dies Ray runs it again, and passes on only what is new."""
    task, most = ray.remote(_judge_bundle), _most_tasks()
    running: list[Any] = []
    for bundle in bundles(list(history.tags), plan.units, size=min(BUNDLE, len(history.tags) // most) or 1):
        parts = [ray.put(part) for part in slices(history, bundle.tags)]
        running.append(task.remote(parts, {tag: plan.options(tag) for tag in bundle.tags}, bundle.units, __version__))
        yield from _results(running, until=most - 1)
    yield from _results(running, until=0)


def _results(running: list[Any], until: int) -> Iterator[Judged]:
    while len(running) > until:
        [ready], _ = ray.wait(running)
        if (result := next(ready, None)) is None:
            running.remove(ready)
        else:
            yield ray.get(result)


def _judge_bundle(
    parts: list[Any], options: Mapping[str, TagOptions], units: Mapping[str, UnitOptions], version: str
) -> Iterator[Judged]:
    _check_version(version)
    yield from judge((ray.get(part) for part in parts), Plan(options.__getitem__, units))
