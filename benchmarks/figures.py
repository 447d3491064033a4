"""A measured figure, and the table that shows it."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    """One row of results. All but `met` are text, as printed; `met` is None where there is no target.

    Figure("Window of 5,400 samples", "window of 90", f"{ratio:.2f} times the cost", "at most 2", ratio <= 2)
    """

    work: str
    baseline: str
    measured: str
    target: str = ""
    met: bool | None = None


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def table(figures: Iterable[Figure]) -> str:
    """Markdown, with the hardware below it."""
    lines = ["| Work | Baseline | Measured | Target | Met |", "|---|---|---|---|---|"]
    for *cells, met in figures:
        verdict = "" if met is None else "yes" if met else "**no**"
        lines.append(f"| {' | '.join(map(str, cells))} | {verdict} |")
    return "\n".join([*lines, "", f"Measured on: {hardware()}."])
