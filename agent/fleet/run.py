"""`fleet run`: a restartable actor for each plant, for as long as this process lives."""

import signal
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ray

from steadywatch.agent.fleet.keeper import Keeper
from steadywatch.agent.runtime.service import STOP_SECONDS

_ASK_SECONDS = 1.0
_UNPLACED = "not running: waiting for Ray to place it on a node with a free core"


def keep_running(configs: Iterable[Path], proof: str, cpus: float) -> None:
    """Until SIGTERM or Ctrl-C; SIGHUP reloads. Each change of a plant's status is a line on standard output."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: signals.append(received))
    actor: Any = ray.remote(num_cpus=cpus, max_restarts=-1, scheduling_strategy="SPREAD")(Keeper)
    keepers = {config: actor.remote(config, proof) for config in configs}
    asked: dict[Path, Any] = {}
    logged: dict[Path, str] = {}
    while not set(signals) - {signal.SIGHUP}:
        if signal.SIGHUP in signals:
            signals.remove(signal.SIGHUP)
            for keeper in keepers.values():
                keeper.reload.remote()
        for config, status in _statuses(keepers, asked).items():
            if logged.get(config) != status:
                logged[config] = status
                print(f"{config}: {status}", flush=True)
    stopping = [
        keeper.stop.remote() for config, keeper in keepers.items() if logged.get(config, _UNPLACED) != _UNPLACED
    ]
    ray.wait(stopping, num_returns=len(stopping), timeout=STOP_SECONDS)


def _statuses(keepers: Mapping[Path, Any], asked: dict[Path, Any]) -> dict[Path, str]:
    """A keeper is asked again only once it has answered, so that questions don't pile up while it is away."""
    asked.update({config: keeper.status.remote() for config, keeper in keepers.items() if config not in asked})
    time.sleep(_ASK_SECONDS)
    answered = set(ray.wait(list(asked.values()), num_returns=len(asked), timeout=_ASK_SECONDS)[0])
    statuses = dict.fromkeys(keepers, _UNPLACED)
    for config in [config for config, question in asked.items() if question in answered]:
        try:
            statuses[config] = ray.get(asked.pop(config))
        except ray.exceptions.ActorUnavailableError:
            continue
    return statuses
