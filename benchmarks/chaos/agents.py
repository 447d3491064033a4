"""Real agents that start in a blink: each is forked from a process that has imported and compiled everything."""

import multiprocessing
import os
import re
import resource
import signal
import threading
import time
from pathlib import Path
from typing import Any

from steadywatch.agent.connectors.influx import sink  # noqa: F401
from steadywatch.agent.connectors.mqtt import source  # noqa: F401
from steadywatch.agent.runtime import agent, pipeline  # noqa: F401
from steadywatch.agent.runtime.service import serve
from steadywatch.detectors.detector import warm_up
from tests.support.agents import microseconds

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload([__name__])
_FORKING = threading.Lock()

warm_up()


def _limit_files(pid: int, full: bool) -> None:
    """No write to any file succeeds: a full disk that needs no root."""
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0 if full else resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def _run(config: Path, clock_error: Any, rejected: Any, disk_full: Any) -> None:
    os.dup2(os.open(config.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    true_time, reject = time.time_ns, pipeline.Pipeline.reject
    time.time_ns = lambda: true_time() + clock_error.value * 10**9
    time.time = lambda: time.time_ns() / 1e9

    def count(self: Any, reason: Any, detail: str) -> None:
        """Which readings it counts: its own counter starts from zero after each kill."""
        if named := re.search(r" at (\S+Z) ", detail):
            rejected[0] += 1
            rejected[rejected[0]] = microseconds(named[1])
        reject(self, reason, detail)

    pipeline.Pipeline.reject = count
    _limit_files(0, disk_full.value)
    serve(config)


class Supervised:
    """An agent that is started again when it ends, as by systemd. `clock_error` is its wall clock's, in seconds."""

    def __init__(self, config: Path) -> None:
        self.clock_error, self._disk_full = FORKS.RawValue("q"), FORKS.RawValue("q")
        self.rejected = FORKS.RawArray("q", 1_000_000)  # their number, and then their times
        self.crashes = 0
        self.ended_at: float | None = None
        self._config, self._had_full_disk = config, False
        self.start()

    def start(self) -> None:
        shared = self._config, self.clock_error, self.rejected, self._disk_full
        self._process = FORKS.Process(target=_run, args=shared, daemon=True)
        with _FORKING:
            self._process.start()
        self.ended_at, self._had_full_disk = None, bool(self._disk_full.value)

    def end(self, how: signal.Signals) -> None:
        if self._process.is_alive():
            os.kill(self._process.pid, how)
        self._process.join()
        self.ended_at = time.time()

    def supervise(self) -> None:
        """It may refuse to start on a full disk. Any other end is a crash."""
        if self.ended_at is None and not self._process.is_alive():
            self.crashes += not self._had_full_disk
            self.start()

    def fill_disk(self, full: bool) -> None:
        self._disk_full.value = full
        self._had_full_disk |= full
        if self.ended_at is None and self._process.is_alive():
            _limit_files(self._process.pid, full)
