"""How long `explore` takes from a changed setting to the redrawn page, by the wall clock. It needs Chromium."""

import shutil
import statistics

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.figures import Figure
from steadywatch.agent.files.history import HistoryBuilder
from steadywatch.agent.replay.request import Request
from steadywatch.agent.views.explore.draft import Draft
from steadywatch.agent.views.explore.server import ExploreServer
from steadywatch.agent.views.explore.session import Session
from steadywatch.detectors.durations import MINUTE
from tests.support.browser import FLAGS

_CHANGE = """async (value) => {
  const began = performance.now();
  Object.assign(document.getElementById("tolerance"), { value }).dispatchEvent(new Event("change"));
  const trend = document.querySelector(".trend");
  while (!trend.textContent.includes(`±${value} given`)) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return (performance.now() - began) / 1000;
}"""


def measure(quick: bool) -> list[Figure]:
    """A tag that never holds is the worst case: each of its readings gets a sentence."""
    count = 1440 * (1 if quick else 31)
    builder = HistoryBuilder()
    builder.add("flow", np.arange(count) * MINUTE, np.random.default_rng(0).normal(0, 1, count).cumsum())
    session = Session(Request(), builder.build(), Draft('[defaults]\nwindow = "1h"\n'), [])
    figures = []
    with ExploreServer("127.0.0.1:0").serving(session) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        page.goto(server.url, timeout=0)  # the first start compiles
        page.wait_for_selector(".shares button")
        for kind, size in (("steady", 1000), ("transient", 0.01)):
            spent = [page.evaluate(_CHANGE, f"{size * step:g}") for step in range(1, 6)]
            work = f"Explore, {count:,} {kind} readings: from a change to the redrawn page"
            measured = f"{statistics.median(spent):.2f} s; the longest of 5, {max(spent):.2f} s"
            figures.append(Figure(work, "", measured, "under 1 s", max(spent) < 1))
    return figures
