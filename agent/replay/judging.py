"""Drive the engine over a history, in slices of bounded size. Nothing is written here."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from steadywatch.agent.files.history import History
from steadywatch.detectors.blocks import Block, Times, Values
from steadywatch.detectors.events import Symptom, UnitEvent
from steadywatch.detectors.plan import Plan, UnitOptions, matches_any

SLICE = 1 << 18  # readings judged at once: about 40 MB of results
BUNDLE = 64  # tags that share an engine, unless a unit ties more together
MARK_EVERY = 256  # readings
POOL_BYTES = 500_000_000  # for the whole tags that threads hold at once
MOST_THREADS = 4


class Slice(NamedTuple):
    """The readings of a stretch of time. Tags that are sent on change hold their value `through` its end."""

    readings: Mapping[str, tuple[Times, Values]]
    through: int


class Judged(NamedTuple):
    """What the engine said of one slice. `in_force` holds each tag's window, tolerance and gap after it."""

    blocks: Mapping[str, Block]
    units: Sequence[UnitEvent]
    in_force: Mapping[str, tuple[int, float, int]]
    symptoms: Sequence[Symptom] = ()


# Gives every tag's slices in time order. Different bundles may be interleaved.
Judge = Callable[[History, Plan], Iterable[Judged]]


class Bundle(NamedTuple):
    """Tags that can be judged apart from all others, and the units that they form."""

    tags: list[str]
    units: dict[str, UnitOptions]


def judge_here(history: History, plan: Plan, tags: Sequence[str] = ()) -> Iterator[Judged]:
    """Judge these tags, or every tag, in this process, on all cores, and one slice ahead of the caller."""
    with ThreadPoolExecutor(os.cpu_count()) as pool, ThreadPoolExecutor(1) as ahead:
        parts = (
            part
            for bundle in bundles(tags or list(history.tags), plan.units)
            for part in judge(slices(history, bundle.tags), replace(plan, units=bundle.units), pool.map)
        )
        coming = ahead.submit(next, parts, None)
        while part := coming.result():
            coming = ahead.submit(next, parts, None)
            yield part


@contextmanager
def tag_pool(history: History, bytes_a_reading: int) -> Iterator[ThreadPoolExecutor]:
    """Threads for work that holds all the readings of a tag: the longer the tags, the fewer."""
    fitting = POOL_BYTES // bytes_a_reading // max(info.count for info in history.tags.values())
    pool = ThreadPoolExecutor(max(min(os.cpu_count() or 1, MOST_THREADS, fitting), 1))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def judge(parts: Iterable[Slice], plan: Plan, map: Callable[..., Any] = map) -> Iterator[Judged]:
    """Judge the slices of one bundle, and settle what is pending at the end."""
    from steadywatch.detectors.engine import Engine

    engine = Engine(plan)
    for part in parts:
        batch = engine.feed(part.readings, map=map, through=part.through)
        in_force = {tag: (it.window, it.tolerance, it.silence) for tag, it in engine.detectors.items()}
        yield Judged(batch.blocks, [*batch.units, *batch.frames], in_force, batch.symptoms)
    batch = engine.finish()
    yield Judged(batch.blocks, [*batch.units, *batch.frames], {}, batch.symptoms)


def members(unit: UnitOptions, tags: Iterable[str]) -> list[str]:
    """The tags whose readings the unit needs."""
    patterns = unit.patterns
    return [tag for tag in tags if matches_any(tag, patterns)]


def bundles(tags: Sequence[str], units: Mapping[str, UnitOptions], size: int = BUNDLE) -> list[Bundle]:
    """Split the tags into bundles of about `size`, keeping those that units tie together in one."""
    group_of = {tag: Bundle([tag], {}) for tag in tags}
    for name, unit in units.items():
        joined = Bundle([], {name: unit})
        for group in _distinct(group_of[tag] for tag in members(unit, tags)):
            joined.tags.extend(group.tags)
            joined.units.update(group.units)
        group_of.update(dict.fromkeys(joined.tags, joined))
    packed: list[Bundle] = []
    for group in _distinct(group_of.values()):
        if not packed or len(packed[-1].tags) + len(group.tags) > size:
            packed.append(Bundle([], {}))
        packed[-1].tags.extend(group.tags)
        packed[-1].units.update(group.units)
    return packed


def _distinct(groups: Iterable[Bundle]) -> list[Bundle]:
    return list({id(group): group for group in groups}.values())


def slices(history: History, tags: Sequence[str]) -> Iterator[Slice]:
    """The tags' readings, cut at the same times into slices of about SLICE, however unevenly they are spread."""
    infos = [history.tags[tag] for tag in tags]
    cuts = [min(info.first for info in infos), max(info.last for info in history.tags.values()) + 1]
    if sum(info.count for info in infos) > SLICE:
        marks = np.sort(np.concatenate([_marks(history, tag) for tag in tags]))
        cuts = sorted({*cuts, *marks[:: max(1, SLICE // MARK_EVERY)].tolist()})
    for start, end in pairwise(cuts):
        part = {tag: history.read(tag, start, end) for tag in tags}
        yield Slice({tag: readings for tag, readings in part.items() if len(readings[0])}, end - 1)


def _marks(history: History, tag: str) -> Times:
    return np.concatenate([times[::MARK_EVERY].copy() for times, _ in history.pieces(tag)])
