"""Records of several runs, between which a sensor may have been renamed, added or taken out."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from steadywatch.agent.errors import as_user_error
from steadywatch.agent.files.history import History
from steadywatch.agent.replay.local_times import clock_of
from steadywatch.agent.words import counted, length, some
from steadywatch.detectors.aliases import Aliases, heard, joined, unit_of
from steadywatch.detectors.blocks import Times
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, matches_any
from steadywatch.toml_file import quoted

ABSENT_STEPS = 20  # sample periods; a shorter silence is a sensor's drop-out
RENAMED = 0.05  # of the record: a tag that lacks less was hardly renamed
MOST_NOTES = 5  # for a unit


def join_aliases(history: History, aliases: Aliases) -> None:
    for tag, names in aliases.among(history.tags).items():
        with as_user_error():
            unit = unit_of(tag, {name: history.tags[name].unit for name in names})
        records = [history.read(name) for name in names]
        kept = heard(records)
        history.join(tag, names, joined(records, kept), unit)
        history.notes.append(f"{tag} includes the readings of {some([name for name in names if name != tag])}")
        for name, (times, values), its in zip(names, records, kept, strict=True):
            if len(lost := times[~its & np.isfinite(values)]):
                when = " to ".join(map(clock_of(history).moment, lost[[0, -1]].tolist()))
                why = f"where another name of {tag} has its own"
                history.notes.append(f"left out {counted(len(lost), 'reading')} of {name} from {when}, {why}")


def absences(history: History, plan: Plan) -> Iterator[str]:
    """Where a unit's other tags have readings, and one has none."""
    for name, unit in plan.units.items():
        tags = [tag for tag in history.tags if unit.follows(tag)]
        spans = {tag: _spans(history, tag) for tag in tags}
        record = _merged(np.concatenate(list(spans.values())), 0)
        lacking = defaultdict(list)
        for tag in tags:
            patience = _patience(history, tag, plan.options(tag))
            holes = _holes(record, spans[tag])
            if len(holes := holes[np.diff(holes)[:, 0] > patience]):
                needed = matches_any(tag, unit.tags) and not matches_any(tag, unit.optional)
                needed |= any(it.tag == tag for it in unit.running)
                lacking[not needed, -int(np.diff(holes).sum()), *holes.ravel().tolist()].append(tag)
        for (optional, lost, *ends), its in sorted(lacking.items())[:MOST_NOTES]:
            first, last = (clock_of(history).moment(it) for it in (ends[0], ends[-1]))
            times = f" in {len(ends) // 2} stretches" * (len(ends) > 2)
            effect = "" if optional else ", and has no operating points there"
            cure = f". If it was renamed, give [tags.{quoted(its[0])}] the other name in aliases"
            effect += cure * bool(-lost > RENAMED * np.diff(record).sum())
            yield f"the unit {name} lacks {some(its)} for {length(-lost)}{times} from {first} to {last}{effect}"
        if len(lacking) > MOST_NOTES:
            more = [tag for _, its in sorted(lacking.items())[MOST_NOTES:] for tag in its]
            yield f"the unit {name} also lacks {some(more)} for part of the record"


def _patience(history: History, tag: str, options: TagOptions) -> int:
    given = (options.window, options.gap, options.longest_silence)
    return max(ABSENT_STEPS * history.tags[tag].sample_period, *(it or 0 for it in given))


def _spans(history: History, tag: str) -> Times:
    """The start and the end of each stretch with good readings."""
    patience = ABSENT_STEPS * history.tags[tag].sample_period
    good = (times[~np.isnan(its)] for times, its in history.pieces(tag))
    pieces = [_merged(np.column_stack((times, times)), patience) for times in good]
    return _merged(np.concatenate(pieces), patience)


def _merged(spans: Times, within: int) -> Times:
    starts, ends = np.sort(spans[:, 0]), np.sort(spans[:, 1])
    breaks = np.flatnonzero(starts[1:] - ends[:-1] > within)
    return np.column_stack((np.r_[starts[:1], starts[breaks + 1]], np.r_[ends[breaks], ends[-1:]]))


def _holes(record: Times, spans: Times) -> Times:
    """What is left of the record without the spans, which lie within it."""
    return np.sort(np.concatenate((record.ravel(), spans.ravel()))).reshape(-1, 2)
