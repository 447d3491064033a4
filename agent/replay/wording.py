"""Results in words, shared by the summary and the report."""

import math
from collections import Counter
from collections.abc import Iterable

from steadywatch.agent.replay.results import Results, TagResult
from steadywatch.agent.words import counted, length, share, some, tallied
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT, UNKNOWN


def number(value: float, scale: float = math.nan) -> str:
    """Three figures, or enough to show the first two of `scale`."""
    if not math.isfinite(value):
        return "-"
    if not value:
        return "0"
    size = math.floor(math.log10(abs(value)))
    if not -6 <= size < 15:
        return f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else 0
    return f"{value:.{min(max(decimals, 2 - size, 0), 12 - min(size, 12))}f}"


def span(results: Results) -> str:
    clock = results.clock
    between = f"{clock.moment(results.first)} to {clock.moment(results.last)} {clock.name}".rstrip()
    return f"{between} ({length(results.last - results.first)})"


def shares(tag: TagResult) -> list[str]:
    """Steady, transient, outlier and unknown."""
    parts = tag.tally.shares
    return [share(parts[label], sum(parts)) for label in (STEADY, TRANSIENT, OUTLIER, UNKNOWN)]


def sample_period(tag: TagResult) -> str:
    return format_duration(tag.info.sample_period) if tag.info.sample_period else "-"


def judged(tag: TagResult) -> str:
    """Empty for a tag whose own readings are judged."""
    cycle = f"mean over {format_duration(tag.options.cycle)}" if tag.options.cycle else ""
    return ", ".join(filter(None, ("rate" if tag.options.totaliser else "", cycle)))


def window(tag: TagResult) -> str:
    if tag.options.window:
        return f"{format_duration(tag.options.window)} given"
    learned = tag.tally.typical.window or tag.window
    return f"{format_duration(learned)} learned" if learned else "not learned"


def tolerance(tag: TagResult) -> str:
    if tag.options.tolerance:
        return f"±{tag.options.tolerance} given"
    learned = tag.tally.typical.tolerance
    return f"±{number(learned)} learned" if math.isfinite(learned) else "not learned"


def remarks(results: Results, *, judged: bool = True) -> list[str]:
    """What the user should know about the readings, beyond their count; with `judged`, also from their labels."""
    tags = results.tags.values()
    labelled = list(tags) if judged else []
    lines = []
    if bad := {tag.name: tag.bad for tag in tags if tag.bad}:
        lines.append(f"{counted(sum(bad.values()), 'bad reading')}, kept as unknown / bad_value: {_by_tag(bad)}")
    if frozen := {tag.name: tag.frozen for tag in labelled if tag.frozen}:
        lines.append(f"{counted(sum(frozen.values()), 'frozen reading')}, kept as unknown / frozen: {_by_tag(frozen)}")
    if repeated := {tag.name: tag.info.repeated for tag in tags if tag.info.repeated}:
        cure = "" if results.zoned else ". If the clocks went back, give --timezone"
        total = counted(sum(repeated.values()), "repeated time")
        lines.append(f"{total}, kept as unknown / duplicate_time: {_by_tag(repeated)}{cure}")
    if short := [tag.name for tag in labelled if _is_short(tag)]:
        lines.append(
            f"Shorter than one window, so not judged: {some(short)}. Give a shorter --window, or more readings"
        )
    flat = {tag.name: sum(period.end - period.start for period in tag.periods if period.flat) for tag in labelled}
    if named := [f"{tag} ({length(time)})" for tag, time in Counter(flat).most_common() if time]:
        lines.append(f"Flat at exactly zero, though normally noisy, so off or dead: {some(named)}")
    hints = _grouped((tag.name, tag.tally.hint) for tag in labelled)
    lines += [f"{some(names)}: {hint}" for hint, names in hints if hint]
    if held := [tag.name for tag in tags if tag.options.longest_silence]:
        lines.append(f"Sent on change, so their shares are of time, not of readings: {some(held)}")
    lines += [f"Left out {some(names, 12)}: {why}" for why, names in _grouped(dict.fromkeys(results.left_out))]
    return lines + [note[:1].upper() + note[1:] for note in results.notes]


def _grouped(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, list[str]]]:
    """The names that share each text."""
    names: dict[str, list[str]] = {}
    for name, text in pairs:
        names.setdefault(text, []).append(name)
    return names.items()


def _is_short(tag: TagResult) -> bool:
    return not any(change.state != "unknown" for change in tag.changes) and (
        tag.info.last - tag.info.first < (tag.window or math.inf)
    )


def _by_tag(counts: dict[str, int]) -> str:
    return tallied(Counter(counts).most_common())
