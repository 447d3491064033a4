import re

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
    assert "..." not in shown(group).partition("Commands:")[2]
