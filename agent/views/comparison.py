"""The page of `compare --report`: one file that opens offline, with a panel a method."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from steadywatch import __version__
from steadywatch.agent.clock import PlantClock
from steadywatch.agent.comparing import LEGEND, Comparison, Labels, pooled, table
from steadywatch.agent.views import assets
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.events import OUTLIER, STEADY, TRANSIENT
from steadywatch.detectors.library.plots import extremes

BINS = 4_000  # a longer record is drawn from each bin's extremes, and shaded by each bin's share
PAGE_BINS = 80_000  # over all tags
GAP = 10  # sample periods: a longer silence breaks the line


def comparison_page(
    comparisons: Sequence[Comparison], sources: Sequence[Path], clock: PlantClock, left_out: Sequence[str] = ()
) -> str:
    bins = min(BINS, PAGE_BINS // len(comparisons))
    sections = [_section(number, comparison) for number, comparison in enumerate(comparisons)]
    if len(comparisons) > 1:
        sections.insert(0, f"<section><h2>All {len(comparisons)} tags</h2>{_table(*pooled(comparisons))}</section>")
    return assets.page(
        "comparison.html",
        style=assets.styles(),
        left_out="".join(f"<li>{escape(line)}</li>" for line in left_out),
        sources=escape(", ".join(source.name for source in sources)),
        version=__version__,
        times=f"Times are {escape(clock.name)}." if clock.name else "Times are as in the file.",
        legend=escape(LEGEND) if any(comparison.truth for comparison in comparisons) else "",
        sections="\n".join(sections),
        # Numbers and our own method names only: no text from a file reaches a script.
        figures=to_json_plotly([_figure(comparison, bins, clock) for comparison in comparisons]),
        plotly=get_plotlyjs(),
    )


def _panels(comparison: Comparison) -> list[Labels]:
    return [labels for labels in (comparison.truth, *comparison.methods) if labels and labels.shown]


def _section(number: int, comparison: Comparison) -> str:
    return (
        f"<section><h2>{escape(comparison.title)}</h2>"
        f"<p>{len(comparison.times):,} readings. {escape(comparison.remark)}.</p>"
        f'<div class="figure" data-number="{number}" style="--panels:{len(_panels(comparison))}"></div>'
        f"<details open><summary>Every setting</summary>{_table(comparison.truth, comparison.methods)}"
        "</details></section>"
    )


def _table(truth: Labels | None, methods: Sequence[Labels]) -> str:
    header, *rows = table(truth, methods)
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return f'<div class="wide"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def _figure(comparison: Comparison, bins: int, clock: PlantClock) -> dict[str, object]:
    times, values = comparison.times, comparison.values
    size = 1 if len(times) <= 2 * bins else -(-len(times) // bins)
    steps = np.diff(times)
    breaks = np.flatnonzero(steps > GAP * np.median(steps)) + 1
    if len(breaks) > bins:
        breaks = breaks[:0]
    starts = np.union1d(np.arange(0, len(times), size), breaks)
    drawn = extremes(values, starts)
    at = np.searchsorted(drawn, breaks)
    if clock.is_shifted:
        since, offsets = np.array(clock.offsets).T
        times = times + offsets[np.maximum(np.searchsorted(since, times, "right") - 1, 0)]
        comparison = comparison._replace(times=times)
    return {
        "x": np.insert(times[drawn], at, times[breaks]) / 1000,
        "y": np.insert(values[drawn], at, np.nan),
        "panels": [_panel(comparison, labels, starts, breaks, drawn) for labels in _panels(comparison)],
    }


def _panel(comparison: Comparison, labels: Labels, starts: Times, breaks: Times, drawn: Times) -> dict[str, object]:
    times, counts = comparison.times, np.diff(starts, append=len(labels.label))

    def shading(state: int) -> list[Values]:
        """The corners of a staircase, which drops to zero in a gap."""
        share = np.add.reduceat(labels.label == state, starts, dtype=np.int64) / counts
        at = np.searchsorted(starts, breaks)
        corners, share = np.insert(times[starts], at, times[breaks - 1]), np.insert(share.round(2), at, 0)
        changes = np.diff(share, prepend=-1) != 0
        return [np.append(corners[changes], times[-1]) / 1000, np.append(share[changes], 0)]

    outliers = drawn[labels.label[drawn] == OUTLIER]
    return {
        "title": f"<b>{labels.method}</b> {labels.setting}",
        "steady": shading(STEADY),
        "transient": shading(TRANSIENT) if labels is comparison.truth else None,
        "outliers": [times[outliers] / 1000, comparison.values[outliers]],
    }
