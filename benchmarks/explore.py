"""How long `explore` takes from a changed setting to the redrawn page, by the wall clock. It needs Chromium."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.figures import Figure
from benchmarks.replay import write_export
from steadywatch.agent.files.exports import read_files
from steadywatch.agent.files.history import History, HistoryBuilder
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.request import Request
from steadywatch.agent.views.explore.draft import Draft
from steadywatch.agent.views.explore.server import ExploreServer
from steadywatch.agent.views.explore.session import Session
from steadywatch.detectors.durations import DAY, MINUTE
from tests.support.browser import FLAGS

_CHANGE = """async (value) => {
  const began = performance.now();
  Object.assign(document.getElementById("tolerance"), { value }).dispatchEvent(new Event("change"));
  const trends = [...document.querySelectorAll(".trend.chosen")];
  async function until(some) {
    while (!some.every((it) => it.textContent.includes(`±${value} given`))) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
  }
  return [await until(trends.slice(0, 1)), await until(trends)];
}"""


GLOB_TAGS = 17


@contextmanager
def _exploring(history: History, settings: str) -> Iterator[Page]:
    session = Session(Request(), history, Draft(settings), [])
    with ExploreServer("127.0.0.1:0").serving(session) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        page.goto(server.url, timeout=0)  # the first start compiles
        page.wait_for_selector(".shares button")
        yield page


def _changes(page: Page, what: str, tolerances: list[str]) -> Figure:
    spent, whole = zip(*(page.evaluate(_CHANGE, tolerance) for tolerance in tolerances), strict=True)
    measured = f"{statistics.median(spent):.2f} s; the longest of {len(spent)}, {max(spent):.2f} s"
    measured += f"; with the trends out of sight, {statistics.median(whole):.2f} s"
    met = max(*spent, statistics.median(whole)) < 1
    return Figure(f"Explore, {what}: from a change to the redrawn page", "", measured, "under 1 s", met)


def one_tag(days: int) -> Iterator[Figure]:
    """A tag that never holds is the worst case: each of its readings gets a sentence."""
    count, builder = 1440 * days, HistoryBuilder()
    builder.add("flow", np.arange(count) * MINUTE, np.random.default_rng(0).normal(0, 1, count).cumsum())
    with _exploring(builder.build(), '[defaults]\nwindow = "1h"\n') as page:
        for kind, size in (("steady", 1000), ("transient", 0.01)):
            yield _changes(page, f"{count:,} {kind} readings", [f"{size * step:g}" for step in range(1, 6)])


def glob(days: int) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        readings = write_export(export := Path(folder, "export.csv"), days * DAY, GLOB_TAGS)
        for how, settings in (("with a window", '[defaults]\nwindow = "90min"\n'), ("with none", "")):
            with read_files([export], ReadOptions()) as history, _exploring(history, settings) as page:
                with page.expect_response("**/choose"):
                    page.fill("#pattern", "*")
                    page.dispatch_event("#pattern", "change")
                what = f"a glob of {GLOB_TAGS} tags and {readings:,} readings, {how}"
                yield _changes(page, what, [f"{step / 4:g}%" for step in range(1, 6)])


def measure(quick: bool) -> list[Figure]:
    days = 1 if quick else 31
    return [*one_tag(days), *glob(days)]
