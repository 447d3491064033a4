import io

from steadywatch.agent.replay import pipeline, progress
from steadywatch.agent.replay.request import Outputs, Request
from tests.agent.replay.exports import write_export
from tests.support.servers import wait_for

HALF = "Judging              [###############---------------]  50%"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(stream):
    with progress.progress_bar(stream) as tell:
        tell("Judging", 50, 100)
        wait_for(lambda: HALF in stream.getvalue())
    return stream.getvalue()


def test_in_a_terminal_the_bar_is_wiped_at_the_end(monkeypatch):
    monkeypatch.setattr(progress, "IN_A_TERMINAL", (0.01, 0.01))
    assert shown(Terminal()).endswith(f"\r{HALF}\r{' ' * len(HALF)}\r")


def test_a_log_gets_whole_lines_and_none_twice(monkeypatch):
    monkeypatch.setattr(progress, "IN_A_LOG", (0.01, 0.001))
    assert shown(io.StringIO()).removeprefix("Reading\n") == f"{HALF}\n"


def test_short_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(progress, "IN_A_TERMINAL", (3600, 0.01))
    with progress.progress_bar(terminal := Terminal()) as tell:
        tell("Judging", 50, 100)
    assert terminal.getvalue() == ""


def test_every_stage_runs_to_its_end(tmp_path):
    told = {}
    request = Request((write_export(tmp_path / "in.csv"),), outputs=Outputs(labels=tmp_path / "labels.csv"))
    pipeline.run(request, progress=lambda stage, done, total: told.update({stage: done / total} if total else {}))
    assert told == {"Reading": 1, "Judging": 1, "Writing labels": 1}
