"""A replay's results as one HTML file that opens offline."""

from html import escape
from pathlib import Path

from steadywatch import __version__
from steadywatch.agent.replay import wording
from steadywatch.agent.replay.progress import Progress, no_progress
from steadywatch.agent.replay.results import Results
from steadywatch.agent.replay.summary import ROWS_ON_A_SCREEN, summary
from steadywatch.agent.views import assets
from steadywatch.agent.views.report import data
from steadywatch.agent.words import counted, some

PACKED_SIZE = 8_500_000  # bytes before base64, which adds a third: the file stays under 12 MB, and fits in an e-mail


def write_report(path: Path, results: Results, progress: Progress = no_progress) -> None:
    path.write_text(report_page(results, progress), encoding="utf-8", errors="replace")


def report_page(results: Results, progress: Progress = no_progress, *, controls: bool = False) -> str:
    """With `controls`, it is the page of `explore`, and may ask the server that gave it."""
    names = [path.name for path in results.files]
    source = some(names, 2) if names else counted(len(results.tags), "tag")
    parts = (data.describe_record, data.describe_tags, data.describe_tables)
    document = {key: value for describe in parts for key, value in describe(results).items()}
    document |= data.describe_units(results, sensors=not controls)
    return assets.page(
        "report/page.html",
        title=escape(f"Steady periods in {source}"),
        kind="explore" if controls else "report",
        connect="'self'" if controls else "'none'",
        longest_name=max(map(len, results.tags)),
        version=__version__,
        summary=escape(summary(results, most=ROWS_ON_A_SCREEN)),
        read="".join(f"<li>{escape(line)}</li>" for line in _what_was_read(results, controls)),
        style=assets.styles("report/report.css", *["explore/explore.css"] * controls),
        script=assets.script("explore/main.js" if controls else "report/main.js"),
        packed=data.pack(document, results, PACKED_SIZE, progress),
    )


def _what_was_read(results: Results, controls: bool) -> list[str]:
    """What the `controls` can change would soon be out of date."""
    files = [f"Files: {some([path.name for path in results.files], 30)}"] if results.files else []
    zone = f"Times are {results.clock.name}" if results.zoned else "The times have no zone, and are shown as written"
    return [*files, f"The whole record: {wording.span(results)}", zone, *wording.remarks(results, judged=not controls)]
