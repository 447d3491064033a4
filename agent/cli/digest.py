"""`steadywatch digest`"""

from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.errors import UserError, as_user_error


def digest(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The agent's settings file.")],
    since: Annotated[str, typer.Option(metavar="D", help="How far to look back, up to 366d.")] = "7d",
) -> None:
    """Say what the agent saw: availability, trips and sensors.

    It reads the state folder, whether the agent runs or not.
    """
    from steadywatch.agent import digest
    from steadywatch.agent.settings import load_settings
    from steadywatch.agent.state.logbook import KEPT
    from steadywatch.detectors.durations import format_duration, parse_duration

    with as_user_error("--since"):
        span = parse_duration(since)
    if span > KEPT:
        raise UserError(f"--since: the agent keeps {format_duration(KEPT)} of events, not {since}: give less")
    agent = load_settings(config).agent
    if not agent.state_dir.is_dir():
        raise UserError(f"there is no state folder {agent.state_dir}: start the agent first, or check agent.state_dir")
    print(digest.digest(agent.state_dir, span, zone=agent.timezone), end="")
