"""Labelled signals as a plotly figure, for a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.library.terms import TimeKind

MOST_POINTS = 6000  # of one line; beyond it, the lowest and the highest of every few are drawn
MOST_PANELS = 30
_INK, _STEADY, _SHADE, _OUTLIER = "#16252e", "#35a58a", "rgba(53, 165, 138, 0.2)", "#c81e4a"


class Panel(NamedTuple):
    """One signal in time order, and the start, end and mean of each of its periods."""

    title: str
    times: Times
    values: Values
    judged: Values
    outliers: NDArray[np.bool_]
    periods: Sequence[tuple[int, int, float]]

    @property
    def is_derived(self) -> bool:
        return bool((np.abs(self.values - self.judged) > 0).any())


def figure(panels: Sequence[Panel], clock: TimeKind) -> Any:
    from plotly.subplots import make_subplots

    if len(panels) > MOST_PANELS:
        raise ValueError(f"a plot holds {MOST_PANELS} tags, and there are {len(panels)}: name some, as in plot('FT*')")
    rows = max(len(panels), 1)
    titles = [escape(panel.title) + " (mean over a cycle, or rate per hour)" * panel.is_derived for panel in panels]
    plot = make_subplots(rows, 1, shared_xaxes=True, subplot_titles=titles, vertical_spacing=0.25 / rows)
    for number, panel in enumerate(panels, 1):
        for trace in _traces(panel, clock):
            plot.add_scatter(**trace, legendgroup=trace["name"], showlegend=number == 1, row=number, col=1)
    plot.update_xaxes(title={"elapsed": "hours", "seconds": "seconds"}.get(clock.kind), row=rows, col=1)
    plot.update_annotations(x=0, xanchor="left", font_size=13)
    legend = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "traceorder": "normal"}
    return plot.update_layout(
        template="plotly_white", height=140 + 200 * rows, legend=legend, margin={"t": 50, "r": 20}
    )


def _traces(panel: Panel, clock: TimeKind) -> list[dict[str, Any]]:
    def axis(times: Sequence[int | None]) -> list[Any]:
        return [None if time is None else time / HOUR if elapsed else clock.tell(time) for time in times]

    def points(rows: NDArray[np.bool_]) -> dict[str, Any]:
        kept = np.flatnonzero(rows)
        kept = kept[extremes(panel.judged[kept], np.arange(0, len(kept), 1 + 2 * len(kept) // MOST_POINTS))]
        return {"x": axis(panel.times[kept].tolist()), "y": panel.judged[kept]}

    elapsed, good = clock.kind == "elapsed", ~np.isnan(panel.judged)
    usual = panel.judged[good & ~panel.outliers]
    low, high = (usual.min(), usual.max()) if len(usual) else (0, 0)
    boxes = {
        "x": axis([time for start, end, _ in panel.periods for time in (start, start, end, end, None)]),
        "y": [low, high, high, low, None] * len(panel.periods),
    }
    means = {
        "x": axis([time for start, end, _ in panel.periods for time in (start, end, None)]),
        "y": [level for *_, mean in panel.periods for level in (mean, mean, None)],
    }
    return [
        {**boxes, "name": "steady", "mode": "none", "fill": "toself", "fillcolor": _SHADE, "hoverinfo": "skip"},
        {**means, "name": "period mean", "mode": "lines", "line": {"color": _STEADY, "width": 5}},
        {**points(good & ~panel.outliers), "name": "readings", "mode": "lines", "line": {"color": _INK, "width": 1}},
        {**points(good & panel.outliers), "name": "outlier", "mode": "markers", "marker": {"color": _OUTLIER}},
    ]


def extremes(values: Values, starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows of the lowest and the highest value from each start to the next, so that no spike is hidden."""
    bins = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    return np.union1d(np.lexsort((values, bins))[starts], np.lexsort((-values, bins))[starts])
