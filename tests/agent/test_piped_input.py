"""No command writes over the file that it reads through a pipe or a redirection."""

import io
import sys
from pathlib import Path

import pytest

from steadywatch.agent.cli.app import main
from tests.agent.replay.exports import write_export

COMMANDS = [
    *(f"replay - --{table}" for table in ("labels", "periods", "changes", "report")),
    "suggest - --out",
    "compare - --report",
    "hazard cloud-volumes --wind - --report",
]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("way", ["redirected", "redirected past its start", "piped", "piped in part"])
def test_an_output_that_is_the_piped_input_is_refused(tmp_path, monkeypatch, capsys, command, way):
    monkeypatch.chdir(tmp_path)
    before = Path(write_export("export")).read_bytes()
    name = Path("export").rename("export.html" if "report" in command else "export.csv")
    monkeypatch.setattr(sys, "argv", ["steadywatch", *command.split(), str(name)])
    piped = before[: len(before) // 2] if "part" in way else before
    with io.TextIOWrapper(io.BytesIO(piped) if "piped" in way else name.open("rb")) as stdin:
        stdin.buffer.read(1 if "past" in way else 0)
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(SystemExit) as ended:
            main()
    assert ended.value.code
    assert "is also an input" in capsys.readouterr().err
    assert name.read_bytes() == before
