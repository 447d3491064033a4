"""The agent as a process: signals, the log and systemd's watchdog."""

import gc
import logging
import os
import signal
import socket
import time
from pathlib import Path

from steadywatch.agent.health import STARTING
from steadywatch.agent.logs import log, log_to_stderr
from steadywatch.agent.settings import load_settings

STOP_SECONDS = 30.0
_LOOK_SECONDS = 0.1
_REPORT_SECONDS = 1.0
_STARTING_SECONDS = 600  # compiling, or replaying the journal, on a slow machine


def notify(news: str) -> None:
    """Tell systemd, if that started the agent."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(news.encode(), "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.warning("can't notify systemd: %s", error)


def report(problem: str) -> str:
    """Without WATCHDOG, systemd restarts the agent in the end."""
    return f"STATUS={problem}" if problem else "WATCHDOG=1\nSTATUS=running"


def serve(config: Path) -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _frame: signals.append(received))
    hang_ups: list[int] = []
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda received, _frame: hang_ups.append(received))
    settings = load_settings(config)
    log_to_stderr(settings.agent.log_level)
    notify(f"EXTEND_TIMEOUT_USEC={_STARTING_SECONDS * 1_000_000}")

    from steadywatch.agent.runtime.agent import Agent

    agent = Agent(settings)
    agent.start()
    ready, reported = False, 0.0
    while not signals and not agent.wait(_LOOK_SECONDS):
        if ready and hang_ups:
            hang_ups.clear()
            agent.reload(lambda: load_settings(config))
        if ready and time.monotonic() - reported < _REPORT_SECONDS:
            continue
        reported = time.monotonic()
        if (problem := agent.health().problem) == STARTING:
            continue
        if not ready:
            ready = True
            gc.freeze()  # else each full collection walks all the libraries, and holds up the labels
            notify("READY=1")
        notify(report(problem))
    notify("STOPPING=1")
    starting = agent.health().problem == STARTING
    if not agent.stop(1.0 if starting else STOP_SECONDS):
        # The state is safe at any moment, and the interpreter can't be shut down under a thread that compiles.
        log.log(logging.INFO if starting else logging.ERROR, "stopped without waiting for the pipeline")
        os._exit(0 if starting else 1)
    log.info("stopped")
