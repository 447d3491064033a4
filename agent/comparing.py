"""The paper's methods and the hybrid on the same readings, and the table that sets them side by side."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.files.true_states import TrueStates
from steadywatch.detectors import paper
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import Detector
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.events import STEADY, TRANSIENT, UNKNOWN
from steadywatch.detectors.options import TagOptions
from steadywatch.sim.scoring import balanced_error, false_steady, missed_steady
from steadywatch.sim.truth import Codes, Mask

MOST_TAGS = 200
MOST_READINGS = 20_000_000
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


def usable_tags(history: History) -> list[str]:
    """The others are added to those left out."""
    readings = sum(info.count for info in history.tags.values())
    if len(history.tags) > MOST_TAGS or readings > MOST_READINGS:
        raise UserError(
            f"compare takes up to {MOST_TAGS} tags and {MOST_READINGS:,} readings, and these are "
            f"{len(history.tags):,} and {readings:,}: choose some with --tag, or use replay"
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
    fed, rest = detector.feed(times, values), detector.finish()
    label = np.concatenate([fed.finals["label"], rest.finals["label"]])
    setting = "tolerance given" if options.tolerance else "tolerance learned"
    return MethodLabels(HYBRID, setting, label, fed.samples["live"].copy()), detector


def pooled(comparisons: Sequence[Comparison]) -> tuple[MethodLabels | None, list[MethodLabels]]:
    """All tags' readings as one record, for the settings that every tag has."""

    def join(parts: Sequence[MethodLabels]) -> MethodLabels:
        lives = [part.live for part in parts if part.live is not None]
        setting = parts[0].setting if len({part.setting for part in parts}) == 1 else "each tag's own blocks"
        label = np.concatenate([part.label for part in parts])
        return MethodLabels(parts[0].method, setting, label, np.concatenate(lives) if lives else None)

    truths = [comparison.truth for comparison in comparisons if comparison.truth]
    methods = [join(parts) for parts in zip(*(comparison.methods for comparison in comparisons), strict=False)]
    return join(truths) if len(truths) == len(comparisons) else None, methods


def _steady_together(comparisons: Sequence[Comparison]) -> str:
    """Kelly and Hedengren's verdict on several signals, which needs them on the same times; else nothing."""
    if not all(np.array_equal(comparison.times, comparisons[0].times) for comparison in comparisons):
        return ""
    good = np.logical_and.reduce([np.isfinite(comparison.values) for comparison in comparisons])
    signals = [np.clip(comparison.values[good], -paper.LARGEST, paper.LARGEST) for comparison in comparisons]
    steady = int(paper.kelly_hedengren_together(signals, max(it.block for it in comparisons)).sum())
    return f"Kelly-Hedengren on all tags at once (Šidák, alpha=0.05): steady at {steady:,} of {len(good):,} times\n"


def table(truth: MethodLabels | None, methods: Sequence[MethodLabels]) -> list[list[str]]:
    """The header, then a row a method. The first two columns are text."""
    rows = [["Method", "Setting", "Steady", "Share", *(["False steady", "Missed", "Error", "Live"] if truth else [])]]
    for labels in methods:
        steady = int(np.count_nonzero(labels.label == STEADY))
        shares = [steady / len(labels.label)]
        if truth:
            shares += [measure(truth.label, labels.label) for measure in (false_steady, missed_steady, balanced_error)]
            shares.append(
                math.nan if truth.live is None or labels.live is None else balanced_error(truth.live, labels.live)
            )
        rows.append([labels.method, labels.setting, f"{steady:,}", *map(_percent, shares)])
    return rows


def tag_text(done: Comparison) -> str:
    title, bad = "".join(char if char.isprintable() else " " for char in done.title), np.isnan(done.values).sum()
    counts = f"{len(done.times):,} readings" + (f", {bad:,} bad" if bad else "")
    return f"{title}: {counts}\n{_aligned(table(done.truth, done.methods))}\n{done.remark}\n"


def totals_text(comparisons: Sequence[Comparison]) -> str:
    legend = LEGEND.replace("else. ", "else.\n") + "\n" if any(done.truth for done in comparisons) else ""
    if len(comparisons) == 1:
        return legend
    title = f"All {len(comparisons)} tags: {sum(len(done.times) for done in comparisons):,} readings"
    return f"{title}\n{_aligned(table(*pooled(comparisons)))}\n{_steady_together(comparisons)}\n{legend}"


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[at]) if at < 2 else cell.rjust(widths[at]) for at, cell in enumerate(row))
        for row in rows
    )


def _percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.2%}"
