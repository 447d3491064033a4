"""Replay's judging, as Ray tasks. They run replay's own code, so the output is the same."""

from collections.abc import Iterator, Mapping
from typing import Any

import ray

from steadywatch import __version__
from steadywatch.agent.files.history import History
from steadywatch.agent.fleet.cluster import check_version, most_tasks
from steadywatch.agent.replay.judging import BUNDLE, Judged, bundles, judge, slices
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, UnitOptions


def judge_on_cluster(history: History, plan: Plan) -> Iterator[Judged]:
    """A task for each bundle of tags. If its node dies Ray runs it again, and passes on only what is new."""
    task, most = ray.remote(_judge_bundle), most_tasks()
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
    check_version(version)
    yield from judge((ray.get(part) for part in parts), Plan(options.__getitem__, units))
