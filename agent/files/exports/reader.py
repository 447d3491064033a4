"""Read every table of every input, and say what was done."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.atomic import check_piped
from steadywatch.agent.files.exports.groups import Advance, Contents, FileGroup, read_group
from steadywatch.agent.files.exports.inputs import Input, find_inputs
from steadywatch.agent.files.exports.survey import Shared
from steadywatch.agent.files.exports.tags import Joiner
from steadywatch.agent.files.exports.zones import Clocks, parse_zone
from steadywatch.agent.files.history import History, HistoryBuilder
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.files.span import TimeRange

GROUP_BYTES = 8 << 20  # bytes of files that are read together
ReadGroups = Callable[[list[FileGroup], HistoryBuilder, Advance], Iterable[Contents]]


def read_here(groups: list[FileGroup], builder: HistoryBuilder, advance: Advance) -> Iterator[Contents]:
    return (read_group(group, builder, advance) for group in groups)


def read_files(
    paths: Sequence[Path | str],
    options: ReadOptions | None = None,
    progress: Callable[[int, int], None] = lambda _done, _total: None,
    read_groups: ReadGroups = read_here,
) -> History:
    """Read files, folders or `-`. `progress` is told the bytes done and the bytes in all."""
    options = options or ReadOptions()
    span, zone, builder = TimeRange.of(options), parse_zone(options.timezone), HistoryBuilder()
    with ExitStack() as stack, ExitStack() as on_error:
        on_error.callback(builder.close)
        notes: list[str] = []
        inputs = find_inputs(paths, stack, notes)
        check_piped(options.outputs, [it.content for it in inputs if not it.file and isinstance(it.content, Path)])
        done: Counter[Input | None] = Counter()
        total = sum(it.size for it in inputs)

        def advance(source: Input, share: float) -> None:
            done.update(dict.fromkeys((source, None), max(0, int(share * source.size) - done[source])))
            progress(done[None], total)

        all_contents = _read_all(inputs, options, lambda groups: read_groups(groups, builder, advance))
        progress(total, total)
        history = _joined(all_contents, builder, options, notes)
        if not history.tags:
            why = "; ".join(f"{name} is {why}" for name, why in history.left_out[:8]) or "no row has a time"
            raise UserError(f"{paths[0]} holds no readings ({why}): name the column of numbers with --value-column")
        results = {path for it in all_contents for path in it.results}
        history.files = list(dict.fromkeys(it.file for it in inputs if it.file and it.path not in results))
        history.zone = str(zone).replace("UTC+", "+").replace("UTC-", "-") if zone else None
        if span.has_zone and not history.zoned:
            raise UserError("the times have no zone, and --start or --end has one: leave it out, or give --timezone")
        history.cut(*span.times(zone, history.offsets))
        on_error.pop_all()
    return history


def _read_all(inputs: list[Input], options: ReadOptions, read: Callable[..., Iterable[Contents]]) -> list[Contents]:
    """Read in groups. One that leaves something open is read again, with what all of them show."""
    ends = zip(inputs, accumulate(it.size for it in inputs), strict=True)
    runs = groupby(ends, key=lambda it: (it[1] // GROUP_BYTES, it[0].size > GROUP_BYTES))
    files = [[it for it, _ in run] for _, run in runs]
    groups = [FileGroup(its, options, len(inputs) > 1, Shared() if len(files) == 1 else None) for its in files]
    all_contents, shared = list(read(groups)), Shared()
    for contents in all_contents:
        shared.add(contents.shared)
    reopened = [replace(group, shared=shared) for group, it in zip(groups, all_contents, strict=True) if it.is_open]
    again = iter(read(reopened))
    return [next(again) if it.is_open else it for it in all_contents]


def _joined(all_contents: list[Contents], builder: HistoryBuilder, options: ReadOptions, notes: list[str]) -> History:
    passed_over = [error for it in all_contents for error in it.passed_over]
    if not (tables := [table for it in all_contents for table in it.tables]):
        raise passed_over[0] if passed_over else UserError("name a file or a folder to read")
    joiner, clocks = Joiner(builder, options), Clocks()
    for contents in all_contents:
        clocks.add(contents.clocks)
        joiner.left_out |= contents.left_out
    joiner.join([part for it in all_contents for part in it.parts])
    notes += [f"passed over {error}" for error in passed_over]
    for note in dict.fromkeys(note for _, its, _ in tables for note in its):
        first, *more = (name for names, its, _ in tables if note in its for name in names)
        notes.append(f"{first} and {len(more)} more: {note}" if more else f"{first}: {note}" if tables[1:] else note)
    history = builder.build(zoned=True in clocks.tables, left_out=joiner.left_out.items())
    return replace(history, notes=[*notes, *dict.fromkeys(joiner.notes)], offsets=clocks.offsets())
