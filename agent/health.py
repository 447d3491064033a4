"""How the running agent is doing: what `/healthz`, the metrics and the status page show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from steadywatch.agent.losses import Loss

STARTING = "starting"  # as a `problem`


@dataclass(frozen=True, slots=True)
class SinkHealth:
    """`waiting` results are in the outbox; `lost` ones were dropped at the disk bound; `refused` ones set aside."""

    connected: bool
    waiting: int = 0
    oldest_waiting_seconds: float = 0.0
    delivered: int = 0
    refused: int = 0
    lost: int = 0
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Reloads:
    """`problem` is why the last one failed. `need_restart` names the changed keys that have no effect yet."""

    done: int = 0
    failed: int = 0
    problem: str = ""
    need_restart: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Health:
    """A snapshot. `problem` says why the pipeline is stuck, and is empty while it works.

    `lag_seconds` is the time since the agent last had nothing left to read. `idle_seconds` is the time since
    the last accepted reading, or since the start. `behind` counts the tags that get only old readings.
    """

    problem: str = ""
    source_connected: bool = True
    uptime_seconds: float = 0.0
    idle_seconds: float = 0.0
    lag_seconds: float = 0.0
    readings: int = 0
    rejected: Mapping[str, int] = field(default_factory=dict)
    sinks: Mapping[str, SinkHealth] = field(default_factory=dict)
    state_bytes: int = 0
    disk_errors: int = 0
    states_set_aside: int = 0
    behind: int = 0
    reloads: Reloads = field(default_factory=Reloads)
    losses: Mapping[str, Loss] = field(default_factory=dict)
