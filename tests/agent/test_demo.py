import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from steadywatch.sim import TAGS
from tests.support.servers import wait_for

COMMAND = [sys.executable, "-m", "steadywatch.agent", "demo"]
ANY_PORT = ["--listen", "127.0.0.1:0"]


@pytest.fixture
def home(tmp_path):
    """The demo's working and temporary folder, which it must leave empty."""
    folder = tmp_path / "home"
    folder.mkdir()
    yield {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder), "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}}
    assert list(folder.iterdir()) == []


@contextmanager
def running(home, stdout, *options):
    with subprocess.Popen([*COMMAND, *ANY_PORT, *options], stdout=stdout, stderr=subprocess.PIPE, **home) as demo:
        try:
            yield demo
        finally:
            demo.kill()


def finish(home, *options):
    return subprocess.run([*COMMAND, *options], capture_output=True, text=True, timeout=600, **home)


def test_every_tag_changes_state_in_the_output_and_on_the_page(home, tmp_path, page):
    output = tmp_path / "output"
    changes = [rf"{tag} +{state} +\w.*tolerance ±" for tag in TAGS for state in ("steady", "transient")]
    with output.open("w") as file, running(home, file, "--speed", "3000") as demo:
        wait_for(lambda: all(re.search(change, output.read_text()) for change in changes), "every change", 600)
        page.goto(re.search(r"Status page: (\S+)", output.read_text())[1])
        expect(page.locator(".pill")).to_have_text("Live")
        expect(page.locator(".unit")).to_have_count(2)
        expect(page.locator(".row", has_text="furnace")).to_contain_text("°C")
        page.goto("about:blank")
        demo.send_signal(signal.SIGTERM)
        assert demo.wait(120) == 0
    assert re.search(r"unit reformer +transient +blocked by \w", output.read_text())
    assert "\x1b" not in output.read_text()


def test_a_terminal_gets_a_live_table_and_its_cursor_back_after_ctrl_c(home):
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", buffering=0) as terminal, running(home, theirs) as demo:
        os.close(theirs)
        seen = b""
        while not re.search(rb"State +Since +Value +Why.*furnace +steady .*\xc2\xb0C +held", plain(seen), re.DOTALL):
            seen += terminal.read(65536)
        demo.send_signal(signal.SIGINT)
        while b"\x1b[?25h" not in seen:
            seen += terminal.read(65536)
        assert demo.wait(120) == 0
        assert b"Traceback" not in demo.stderr.read()


def plain(screen):
    return re.sub(rb"\x1b\[[\d;?]*\w", b"", screen)


def test_a_reader_that_leaves_ends_it_quietly(home):
    with running(home, subprocess.PIPE) as demo:
        assert b"simulated biogas plant" in demo.stdout.readline()
        demo.stdout.close()
        demo.wait(120)
        assert b"Error" not in demo.stderr.read()


def test_the_first_start_says_that_it_compiles_and_can_be_interrupted(home, tmp_path):
    home["env"]["NUMBA_CACHE_DIR"] = str(tmp_path / "empty-cache")
    with running(home, subprocess.DEVNULL, "--duration", "1s") as demo:
        assert demo.stderr.readline().startswith(b"Compiling the detectors")
        demo.send_signal(signal.SIGINT)
        assert demo.wait(120) == 0
        assert demo.stderr.read() == b""


def test_it_stops_by_itself_after_the_duration(home):
    done = finish(home, "--duration", "1s", *ANY_PORT)
    assert done.returncode == 0
    assert "Status page: http://127.0.0.1:" in done.stdout


def test_a_port_in_use_gets_one_clear_message(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = finish(home, "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert done.returncode == 2
    assert "the port is in use" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("option", "cure"), [("--duration=30", "such as 60s"), ("--listen=8642", "127.0.0.1:8642"), ("--speed=0", "from 1")]
)
def test_a_mistyped_option_is_named_with_the_cure(home, option, cure):
    done = finish(home, option)
    assert done.returncode == 2
    assert option.partition("=")[0] in done.stderr
    assert cure in done.stderr
