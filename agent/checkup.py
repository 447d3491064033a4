"""Tries what the agent will need, stage by stage, and changes nothing."""

import errno
import math
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from steadywatch.agent.decoded import Decoded, Reading, Rejected
from steadywatch.agent.errors import UserError, as_user_error
from steadywatch.agent.fields import split_address
from steadywatch.agent.mismatch import compare_names, named_tags
from steadywatch.agent.runtime.order.orderer import check_reading
from steadywatch.agent.settings import Settings
from steadywatch.agent.sightings import Sightings
from steadywatch.agent.times import iso, wall_clock
from steadywatch.detectors.durations import SECOND, format_duration
from steadywatch.detectors.plan import matches

_SHOWN = 12  # lines about one message


def check_up(
    settings: Settings,
    messages: int,
    seconds: float,
    *,
    offline: bool = False,
    may_publish: bool = False,
    notify: bool = False,
) -> list[str]:
    """Print each stage's findings, and return the stages that failed. One that fails doesn't stop the others."""
    stages: dict[str, Callable[[], Iterator[str]]] = {"settings": partial(_settings, settings)}
    failed: list[str] = []
    if not offline:
        stages |= {"state_dir": partial(_state_dir, settings), "listen": partial(_listen, settings)}
        trial = _Trial(settings, messages, seconds, may_publish, notify)
        stages |= {name: partial(connector.check, trial) for name, connector in settings.connectors.items()}
        stages["names"] = partial(_names, settings, trial.sightings, failed)
    for name, stage in stages.items():
        try:
            for index, finding in enumerate(stage()):
                print(f"        {finding}" if index else f"ok      {name}: {finding}", flush=True)
        except UserError as error:
            print(f"FAILED  {name}: {error}", flush=True)
            failed.append(name)
    return failed


def _settings(settings: Settings) -> Iterator[str]:
    if settings.mqtt:
        settings.require_source()
    yield "valid"
    if not any(connector.reads for connector in settings.connectors.values()):
        yield "They name nothing to read yet. replay needs no more; run needs a topic, OPC UA nodes or [simulator]."


def _state_dir(settings: Settings) -> Iterator[str]:
    folder = settings.agent.state_dir
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not (os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()):
        raise UserError(f"agent.state_dir: {nearest} is not a folder that this user can write to: choose one that is")
    yield f"{folder} is writable" if nearest == folder else f"{folder} will be made"


def _listen(settings: Settings) -> Iterator[str]:
    listen = settings.agent.listen
    host, port = split_address(listen)
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
            # Bound like this and never listening, it keeps nobody from the port.
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind((host, port))
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) != errno.EADDRINUSE:
            cure = "use an address of this machine, and a port above 1023"
            raise UserError(f"agent.listen: cannot listen on {listen} ({error}): {cure}") from None
        yield f"{listen} is in use; unless that is this agent, choose another port"
    else:
        yield f"{listen} is free"


def _names(settings: Settings, sightings: Sightings, failed: list[str]) -> Iterator[str]:
    """A source that has failed may hold any of them."""
    sources = {name for name, connector in settings.connectors.items() if connector.reads}
    if sources and sources.isdisjoint(failed) and (named := named_tags(settings)):
        yield from compare_names(named, sightings)


class _Trial:
    def __init__(self, settings: Settings, messages: int, seconds: float, may_publish: bool, notify: bool) -> None:
        self._settings, self.limits, self.messages, self.seconds = settings, settings.limits, messages, seconds
        self.state_dir, self.may_publish, self.may_notify = settings.agent.state_dir, may_publish, notify
        self.sightings = Sightings(chain(*named_tags(settings).values()), settings.aliases.owners)
        self._declared: dict[str, Mapping[str, Any]] = {}
        self._plan = settings.plan(declared=self._declared.get)

    def describe(self, decoded: Decoded) -> list[str]:
        self._declared |= decoded.declared or {}
        arrived = wall_clock()
        refused = list(decoded.rejections)
        readings: list[str] = []
        played = decoded.playback or self._settings.agent.playback
        for tag, when, value in decoded.readings:
            try:
                check_reading(tag, when, decoded, self.limits, arrived)
                reading = (tag, when or arrived, value)
                readings.append(self._reading(reading, arrived, played) if len(readings) < _SHOWN else "")
            except Rejected as rejected:
                refused.append(rejected.rejection)
                if rejected.rejection.reason == "retained":
                    readings.append(f"if sent now: {self._reading((tag, arrived, value), arrived, played)}")
        lines = [*dict.fromkeys(f"rejected as {why}: {how.partition(': ')[2]}" for why, how in refused), *readings]
        if decoded.deaths:
            lines.append(f"a death: {len(decoded.deaths):,} tags go stale")
        if len(lines) > _SHOWN:
            lines[_SHOWN:] = [f"and {len(lines) - _SHOWN:,} more"]
        return lines or ["no readings"]

    def _reading(self, reading: Reading, arrived: int, played_back: bool) -> str:
        tag, when, value = reading
        with as_user_error(f"the settings of {tag} clash"):  # tables that are each sound may clash in one tag
            options = self._plan.options(tag)
        window = f"window {format_duration(options.window)}" if options.window else "every time scale"
        notes = [window, f"tolerance {options.tolerance or 'learned'}"]
        for name, unit in self._settings.units.items():
            if any(matches(tag, pattern) for pattern in (*unit.tags, *unit.optional)):
                notes.append(f"unit {name}")
        shown = "bad value" if math.isnan(value) else f"{value:.12g} {options.unit}".rstrip()
        line = f"{tag} = {shown} {'on arrival' if when == arrived else f'at {iso(when)}'} ({', '.join(notes)})"
        off = when - arrived
        if (off if played_back else abs(off)) > self.limits.clock_ahead:
            off_by = format_duration(abs(off) // SECOND * SECOND)
            side = f"{off_by} ahead of this machine's clock" if off > 0 else f"{off_by} old, so it may count as stale"
            line += f"; {side}: check the sender's clock and timezone"
        return line
