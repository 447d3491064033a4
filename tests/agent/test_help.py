import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from steadywatch.agent.cli.app import app

COMMANDS = [
    "demo",
    "suggest",
    "replay",
    "init",
    "run",
    "check",
    "simulate",
    "compare",
    "fleet run",
    "fleet replay",
    "hazard distance",
    "hazard cloud-volumes",
]


def shown(command):
    result = CliRunner().invoke(app, [*command.split(), "--help"], terminal_width=80)
    assert result.exit_code == 0
    return result.output


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_no_python_type_and_no_doubled_dots(command):
    assert not re.search(r"<(list|path|str|int|float)|\{CONFIG|\.\.\.[]}]\.\.\.", shown(command))


@pytest.mark.parametrize("group", ["", "fleet", "hazard"])
def test_no_summary_is_cut_short(group):
    assert "..." not in shown(group).partition("\n")[2]


def test_every_command_and_every_option_of_replay_has_its_job():
    assert "Other commands" not in shown("")
    assert re.findall(r"--[\w-]+", shown("replay").partition("Other options:")[2]) == ["--help"]


def test_the_usual_options_are_on_the_first_screen():
    screen = "\n".join(shown("replay").splitlines()[:24])
    assert all(f"  --{name} " in screen for name in ("window", "tolerance", "config", "report", "periods"))


def test_help_and_the_import_load_nothing_heavy():
    code = "import sys, steadywatch, steadywatch.agent.cli.app; print(*sys.modules)"
    assert not {"numba", "numpy", "polars"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
