"""Keeps one plant's agent running. In a fleet, each actor is one of these."""

import os
import socket
import threading
import time
from pathlib import Path

from steadywatch.agent.errors import UserError
from steadywatch.agent.health import STARTING
from steadywatch.agent.logs import log, log_to_stderr
from steadywatch.agent.runtime.agent import Agent
from steadywatch.agent.runtime.service import STOP_SECONDS
from steadywatch.agent.settings import load_settings

RETRY_SECONDS = 2.0
GIVE_UP_SECONDS = 120.0  # of a stuck pipeline


class Keeper:
    """`proof` names a file that `fleet run` has just put in the state folder.

    A node that doesn't see it has a folder of its own at that path, whose lock would keep no other copy out.
    """

    def __init__(self, config: Path, proof: str) -> None:
        self._config, self._proof = config, proof
        self._status, self._logging = STARTING, False
        self._stop, self._reload = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name="keeper", daemon=True)
        self._thread.start()

    def status(self) -> str:
        return f"{self._status} (process {os.getpid()} on {socket.gethostname()})"

    def reload(self) -> None:
        self._reload.set()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _keep(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch(self._start())
                self._status = "ended"
                return
            except UserError as error:
                self._status = f"waiting: {error}"
            except Exception as error:
                log.exception("the agent of %s failed", self._config)
                self._status = f"starting again after {error!r}"
            self._stop.wait(RETRY_SECONDS)

    def _start(self) -> Agent:
        settings = load_settings(self._config)
        if not self._logging:
            log_to_stderr(settings.agent.log_level)
            self._logging = True
        folder = settings.agent.state_dir
        if not (folder / self._proof).exists():
            raise UserError(f"{folder} is not the folder that fleet run sees: put it on storage that all nodes share")
        agent = Agent(settings)
        agent.start()
        return agent

    def _watch(self, agent: Agent) -> None:
        healthy = time.monotonic()
        while not agent.wait(0.2):
            if self._stop.is_set():
                agent.stop(STOP_SECONDS)
                return
            problem = agent.health().problem
            if self._reload.is_set() and problem != STARTING:
                self._reload.clear()
                agent.reload(lambda: load_settings(self._config))
            self._status = problem or f"running, status at {agent.url}"
            if problem in ("", STARTING):
                healthy = time.monotonic()
            elif time.monotonic() - healthy > GIVE_UP_SECONDS:
                log.error("%s: ending this process, for Ray to start another", problem)
                os._exit(1)  # a stuck thread can't be stopped, and holds the lock
