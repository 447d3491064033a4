"""The manual's links, and its walk-throughs, run as they are written.

A `sh` block is typed. A block that begins with `# NAME` is added to that file. A `text` block must then show in the
output, with `...` for anything.
"""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

from steadywatch import __version__
from tests.support.servers import free_port, require, wait_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PATIENCE_SECONDS = 300


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def shows(output, expected):
    squeezed = re.sub(" +", " ", output)
    lines = (" ".join(line.split()).split("...") for line in expected.splitlines())
    return all(re.search(".*".join(map(re.escape, parts)), squeezed) for parts in lines)


class Newcomer:
    """Has an empty folder."""

    def __init__(self, folder):
        self.folder, self.left_running = folder, []
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
        self.shell = {"shell": True, "cwd": folder, "env": os.environ | {"PATH": path}, "stderr": subprocess.STDOUT}

    def follow(self, page):
        blocks = BLOCK.findall(page)
        for (kind, text), (next_kind, expected) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
            if kind == "sh":
                self.type(text, expected if next_kind == "text" else "")
            elif name := re.match(r"# (\S+\.\w+)\n", text):
                with (self.folder / name[1]).open("a", encoding="utf-8") as file:
                    file.write(f"\n{text}")

    def start(self, commands):
        for command in commands.splitlines():
            with (self.folder / "terminals.log").open("ab") as log:
                self.left_running.append(subprocess.Popen(command, stdout=log, start_new_session=True, **self.shell))

    def type(self, commands, expected):
        """Once something is left running, it may not be ready: so ask until the answer comes."""
        deadline = time.monotonic() + PATIENCE_SECONDS * bool(self.left_running)
        while True:
            ran = subprocess.run(f"set -e\n{commands}", stdout=subprocess.PIPE, encoding="utf-8", **self.shell)
            if ran.returncode == 0 and shows(ran.stdout, expected):
                return
            assert all(each.poll() is None for each in self.left_running), (self.folder / "terminals.log").read_text()
            assert time.monotonic() < deadline, f"\n{commands}should show\n{expected}but gave\n{ran.stdout}"
            time.sleep(2)

    def leave(self):
        for process in self.left_running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def newcomer(tmp_path):
    newcomer = Newcomer(tmp_path)
    yield newcomer
    newcomer.leave()


def test_from_an_export_to_operating_points(newcomer):
    page = read("docs/first-export.md")
    newcomer.follow(page)
    points = pl.read_csv(newcomer.folder / "points.csv", infer_schema_length=None).filter(unit_name="digester")
    truth = [200 if feed > 1.1 else 207.5 for feed in points["farm/digester/feed"]]
    assert set(truth) == {200, 207.5}
    assert points["gas_per_feed"].to_list() == pytest.approx(truth, rel=0.02)
    assert "gas_per_feed" in (newcomer.folder / "farm.html").read_text(encoding="utf-8")

    in_short = next(text for _, text in BLOCK.findall(read("README.md")) if "farm_loads" in text)
    for line in re.sub(r"echo '|' >> farm.toml| +#.*", "", in_short).splitlines():
        assert line in page, "the README's example has left the walk-through"


def test_from_last_months_export_to_mondays_report(newcomer, webhook):
    # A free port and a local ntfy server are all that differs from the page.
    page = read("docs/first-report.md").replace("[agent]\n", f'[agent]\nlisten = "127.0.0.1:{free_port()}"\n')
    page, receivers = re.subn(r"ntfys://ntfy\.sh", f"ntfy://{webhook.address.split('/')[0]}", page)
    assert receivers == 1
    newcomer.follow(page)
    assert (newcomer.folder / "alerts.csv").read_text(encoding="utf-8").count("UnitLostSteadyState") == 4
    assert len(webhook.posts) == 1


@pytest.mark.parametrize("other_source", ["With a broker", "With a PLC"], ids=["plc", "broker"])
def test_from_an_empty_folder_to_a_phone_that_rings(newcomer, webhook, other_source):
    require("mosquitto")
    page, cuts = re.subn(rf"### {other_source}\n.*?(?=^##)", "", read("docs/first-alert.md"), flags=re.S | re.M)
    assert cuts == 1
    (_, plant), (_, commands), (_, message) = BLOCK.findall(page)
    # Free ports, a local ntfy server, a faster plant and a shorter look at it are all that differs from the page.
    changes = {port: str(free_port()) for port in ("1883", "4840")} | {"--speed 300": "--speed 1200"}
    changes |= {"ntfys://ntfy.sh": f"ntfy://{webhook.address.split('/')[0]}", " init ": " init --wait 2s "}
    plant, commands = (re.sub("|".join(changes), lambda found: changes[found[0]], it) for it in (plant, commands))
    export, init, run = commands.splitlines()
    newcomer.start(plant)
    newcomer.type(f"{export}\n{init}", "reformer")
    settings = newcomer.folder / "steadywatch.toml"
    settings.write_text(settings.read_text().replace(":8642", f":{free_port()}"))
    newcomer.start(f"{export}; {run}")
    wait_for(lambda: any(shows(f"{it['title']}\n{it['message']}", message) for it in webhook.posts), "it to ring", 300)


def test_from_a_site_plan_to_a_distance(newcomer):
    newcomer.follow(read("docs/first-distance.md"))
    assert "school" in (newcomer.folder / "reach.html").read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for to, _ in links(PAGES[0])}


def test_the_changelog_begins_with_this_version():
    assert re.search(r"^## (.*)", read("CHANGELOG.md"), re.MULTILINE)[1] == __version__
