"""The page of `compare --report`: one file that opens offline, with a strip of labels for each method."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from steadywatch import __version__
from steadywatch.agent.clock import PlantClock
from steadywatch.agent.comparing import LEGEND, Comparison, MethodCounts, TagCounts, pooled, table
from steadywatch.agent.views import assets
from steadywatch.agent.views.packing import PackedTrend, Thinning, deflated, embedded, pack, shortened, thin, within

BYTES_A_TAG = 250_000
BYTES_IN_ALL = 5_000_000
GAP = 10  # sample periods: a longer silence breaks the line


Drawing = tuple[dict[str, object], PackedTrend]


def comparison_page(
    comparisons: Sequence[TagCounts],
    drawings: Sequence[Drawing],
    sources: Sequence[Path],
    clock: PlantClock,
    left_out: Sequence[str] = (),
) -> str:
    sections = [_section(comparison) for comparison in comparisons]
    if len(comparisons) > 1:
        sections.insert(0, _card(f"All {len(comparisons)} tags", _table(pooled(comparisons))))
    tags, trends = zip(*drawings, strict=True)
    document = {"tags": tags, "offsets": [(since / 1000, offset / 1000) for since, offset in clock.offsets]}
    return assets.page(
        "comparison.html",
        style=assets.styles("report/report.css"),
        left_out="".join(f"<li>{escape(line)}</li>" for line in left_out),
        sources=escape(", ".join(source.name for source in sources)),
        version=__version__,
        times=f"Times are {escape(clock.name)}." if clock.name else "Times are as in the file.",
        legend=escape(LEGEND) if any(comparison.scored for comparison in comparisons) else "",
        sections="\n".join(sections),
        script=assets.script("comparison.js"),
        packed=embedded(deflated(document), trends),
    )


def _card(title: str, body: str) -> str:
    return f'<section class="card padded"><h2>{escape(title)}</h2>{body}</section>'


def _section(comparison: TagCounts) -> str:
    facts = f'<p class="note">{comparison.readings:,} readings. {escape(comparison.remark)}.</p>'
    settings = f"<details open><summary>Every setting</summary>{_table(comparison.methods)}</details>"
    return _card(comparison.title, f'{facts}<div class="methods"></div>{settings}')


def _table(methods: Sequence[MethodCounts]) -> str:
    header, *rows = table(methods)
    lines = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    return f'<div class="scroll"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def drawing(comparison: Comparison, tags: int) -> Drawing:
    """As one of so many tags. The hybrid comes first, so the line shows its outliers."""
    times, values, budget = comparison.times, comparison.values, min(BYTES_A_TAG, BYTES_IN_ALL // tags)
    shown = [labels for labels in (*comparison.methods[::-1], comparison.truth) if labels and labels.shown]
    step = float(np.median(np.diff(times)))

    def packed(thinning: Thinning) -> PackedTrend:
        keep, labels = thin(times, values, [each.label.astype(np.uint8) for each in shown], thinning)
        numbers = {
            "steps": np.diff(times[keep], prepend=times[0]),
            "values": shortened(values[keep], float(np.nanstd(values))),
        }
        return pack(numbers, labels, thinning.bucket)

    moments = times[np.flatnonzero(np.diff(shown[0].label))]
    tag = {"first": times[0] / 1000, "step": step / 1000, "strips": [(it.method, it.setting) for it in shown]}
    return tag, within(budget, len(times), moments, GAP * step or np.inf, packed)
