"""`steadywatch check`"""

from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.errors import UserError, as_user_error

MESSAGES_HELP = "Show what this many messages map to; 0 only tries the subscriptions."
QUEUE_HELP = "Publish 5,000 messages under the prefix, to see whether the broker keeps them for an absent client."


def check(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="The settings file.")],
    messages: Annotated[int, typer.Option(metavar="N", min=0, help=MESSAGES_HELP)] = 10,
    wait: Annotated[str, typer.Option(metavar="D", help="Wait this long for the messages.")] = "5s",
    notify: Annotated[bool, typer.Option("--notify", help="Send each receiver a test message.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Only validate the file.")] = False,
    measure_queue: Annotated[bool, typer.Option("--measure-queue", help=QUEUE_HELP)] = False,
) -> None:
    """Validate the settings, and try each connection.

    It shows what the first messages map to. Unasked, it publishes and writes nothing. A running agent is left alone.
    """
    from steadywatch.agent.checkup import check_up
    from steadywatch.agent.settings import load_settings
    from steadywatch.detectors.durations import SECOND, parse_duration

    with as_user_error("--wait"):
        seconds = parse_duration(wait) / SECOND
    settings = load_settings(config)
    if notify and (offline or not (settings.notify or settings.heartbeat)):
        cure = "leave out --offline" if offline else 'add [[notify]] with url_env = "ALERT_URL"'
        raise UserError(f"--notify has nobody to send to: {cure}")
    if failed := check_up(settings, messages, seconds, offline=offline, may_publish=measure_queue, notify=notify):
        raise UserError(f"the check failed for {' and '.join(failed)}")
