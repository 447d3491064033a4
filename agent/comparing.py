"""The paper's methods and the hybrid on the same readings, and the table that sets them side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.files.true_states import TrueStates
from steadywatch.agent.words import aligned, printable
from steadywatch.detectors import paper
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.events import STEADY, TRANSIENT, UNKNOWN
from steadywatch.detectors.options import TagOptions
from steadywatch.sim.scoring import Mistakes
from steadywatch.sim.truth import Codes, Mask

MOST_TAGS = 200
MOST_READINGS = 20_000_000  # of one tag
FEWEST_READINGS = 3
HYBRID = "Hybrid"
LEGEND = (
    "False steady: the share of transient readings called steady. Missed: of steady ones called anything else. "
    "Error: the mean of the two, for the final labels. Live: the same for what a method could say at the time."
)


class MethodLabels(NamedTuple):
    """What one method, or the truth, says of each reading. `shown` marks those that get a panel."""

    method: str
    setting: str
    label: Codes
    live: Codes | None
    shown: bool = True


class Comparison(NamedTuple):
    title: str
    block: int  # readings in one of Kelly-Hedengren's
    times: Times
    values: Values
    truth: MethodLabels | None
    methods: list[MethodLabels]
    remark: str


class MethodCounts(NamedTuple):
    """A row of the table. The mistakes need true states."""

    method: str
    setting: str
    readings: int
    steady: int
    final: Mistakes | None
    live: Mistakes | None


class TagCounts(NamedTuple):
    """What is kept of a `Comparison`, so that only one tag's readings are held at a time."""

    title: str
    block: int
    readings: int
    bad: int
    methods: list[MethodCounts]
    remark: str

    @property
    def scored(self) -> bool:
        return self.methods[0].final is not None


def usable_tags(history: History) -> list[str]:
    """The others are added to those left out."""
    readings = max(info.count for info in history.tags.values())
    if len(history.tags) > MOST_TAGS or readings > MOST_READINGS:
        raise UserError(
            f"compare takes up to {MOST_TAGS} tags of {MOST_READINGS:,} readings each, and these are "
            f"{len(history.tags):,} of up to {readings:,}: choose some with --tag, or use replay"
        )
    if not (usable := [tag for tag, info in history.tags.items() if info.count - info.bad >= FEWEST_READINGS]):
        raise UserError(f"no tag has {FEWEST_READINGS} good readings: give a longer record")
    history.left_out += [(it, f"fewer than {FEWEST_READINGS} good readings") for it in history.tags if it not in usable]
    return usable


def compare_tag(history: History, tag: str, options: TagOptions, states: TrueStates | None) -> Comparison:
    """The paper's methods see the good readings only; a bad one is not steady for any of them."""
    (times, values), info, truth = history.read(tag), history.tags[tag], None
    step = info.sample_period
    block = max(round(options.window / step), FEWEST_READINGS) if options.window and step else paper.BLOCK
    if states:
        live, label = states.at(times)
        truth = MethodLabels("True state", "", label, live)
        options = replace(
            options,
            window=options.window or states.options.window,
            tolerance=options.tolerance or states.options.tolerance,
        )
    good = np.isfinite(values)
    methods = [
        MethodLabels(method, setting, _codes(steady, good), None if online is None else _codes(online, good), shown)
        for method, setting, (steady, online), shown in paper.trials(values[good], block)
    ]
    learned, detector = _hybrid(times, values, replace(options, tolerance=None))
    methods.append(learned)
    window = format_duration(detector.window) if detector.window else "unknown"
    remark = f"Hybrid: window {window}" + ("" if options.window else " (learned)")
    if options.tolerance:
        methods.append(_hybrid(times, values, options)[0])
        remark += f", tolerance ±{options.tolerance} given"
    if math.isfinite(detector.tolerance):
        remark += f", ±{detector.tolerance:.2g} learned by the end"
    return Comparison(f"{tag} [{info.unit}]" if info.unit else tag, block, times, values, truth, methods, remark)


def _codes(steady: Mask, good: Mask) -> Codes:
    codes = np.full(len(good), UNKNOWN, dtype=np.uint8)
    codes[good] = np.where(steady, STEADY, TRANSIENT)
    return codes


def _hybrid(times: Times, values: Values, options: TagOptions) -> tuple[MethodLabels, Detector]:
    detector = Detector(options)
    blocks = detector.judge_record(times, values)
    labels, lives = zip(*((it.finals["label"].copy(), it.samples["live"].copy()) for it in blocks), strict=True)
    setting = "tolerance given" if options.tolerance else "tolerance learned"
    return MethodLabels(HYBRID, setting, np.concatenate(labels), np.concatenate(lives)), detector


def counts_of(done: Comparison) -> TagCounts:
    def mistakes(truth: Codes | None, said: Codes | None) -> Mistakes | None:
        return None if truth is None or said is None else Mistakes.of(truth, said)

    readings, (label, live) = len(done.times), (done.truth.label, done.truth.live) if done.truth else (None, None)
    methods = [
        MethodCounts(
            it.method,
            it.setting,
            readings,
            int(np.count_nonzero(it.label == STEADY)),
            mistakes(label, it.label),
            mistakes(live, it.live),
        )
        for it in done.methods
    ]
    return TagCounts(done.title, done.block, readings, int(np.isnan(done.values).sum()), methods, done.remark)


def pooled(tags: Sequence[TagCounts]) -> list[MethodCounts]:
    """All tags' readings as one record, for the settings that every tag has."""

    def total(parts: Sequence[Mistakes | None]) -> Mistakes | None:
        return Mistakes(*map(sum, zip(*filter(None, parts), strict=True))) if all(parts) else None

    def join(parts: Sequence[MethodCounts]) -> MethodCounts:
        methods, settings, readings, steady, finals, lives = zip(*parts, strict=True)
        setting = settings[0] if len(set(settings)) == 1 else "each tag's own blocks"
        return MethodCounts(methods[0], setting, sum(readings), sum(steady), total(finals), total(lives))

    return [join(parts) for parts in zip(*(tag.methods for tag in tags), strict=False)]


def _steady_together(history: History, tags: Sequence[str], block: int) -> str:
    """Kelly and Hedengren's verdict on several signals, which needs them on the same times; else nothing."""
    times = history.read(tags[0])[0]
    if not all(np.array_equal(history.read(tag)[0], times) for tag in tags):
        return ""
    good = reduce(np.logical_and, (np.isfinite(history.read(tag)[1]) for tag in tags))
    signals = (np.clip(history.read(tag)[1][good], -paper.LARGEST, paper.LARGEST) for tag in tags)
    steady = int(paper.kelly_hedengren_together(signals, len(tags), block).sum())
    method = f"Kelly-Hedengren on all tags at once (Šidák, alpha={paper.JOINT_ALPHA})"
    return f"{method}: steady at {steady:,} of {len(good):,} times\n"


def table(methods: Sequence[MethodCounts]) -> list[list[str]]:
    """The header, then a row a method. The first two columns are text."""
    errors = ["False steady", "Missed", "Error", "Live"] if methods[0].final else []
    rows = [["Method", "Setting", "Steady", "Share", *errors]]
    for method, setting, readings, steady, final, live in methods:
        shares = [steady / readings]
        if final:
            shares += [final.false_steady, final.missed_steady, final.balanced_error]
            shares.append(live.balanced_error if live else math.nan)
        rows.append([method, setting, f"{steady:,}", *map(_percent, shares)])
    return rows


def tag_text(tag: TagCounts) -> str:
    counts = f"{tag.readings:,} readings" + (f", {tag.bad:,} bad" if tag.bad else "")
    return f"{printable(tag.title)}: {counts}\n{_table_text(tag.methods)}\n{tag.remark}\n"


def totals_text(history: History, counts: Mapping[str, TagCounts]) -> str:
    tags = list(counts.values())
    legend = LEGEND.replace("else. ", "else.\n") + "\n" if any(tag.scored for tag in tags) else ""
    if len(tags) == 1:
        return legend
    title = f"All {len(tags)} tags: {sum(tag.readings for tag in tags):,} readings"
    together = _steady_together(history, list(counts), max(tag.block for tag in tags))
    return f"{title}\n{_table_text(pooled(tags))}\n{together}\n{legend}"


def _table_text(methods: Sequence[MethodCounts]) -> str:
    rows = table(methods)
    return "\n".join(aligned(rows, "<<".ljust(len(rows[0]), ">")))


def _percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.2%}"
