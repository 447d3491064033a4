import subprocess
import sys

import pytest

from steadywatch.agent.cli.app import main
from steadywatch.agent.replay import progress


@pytest.fixture
def replay(tmp_path, monkeypatch, capsys):
    """Run the command in the test's folder. Unless `refused`, it must succeed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "IN_A_LOG", (3600, 3600))  # so that a slow machine adds nothing to standard error

    def run(*arguments, refused=False):
        monkeypatch.setattr(sys, "argv", ["steadywatch", "replay", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        done = subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
        assert bool(done.returncode) == refused, done.stderr
        return done

    return run
