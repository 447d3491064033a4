"""`steadywatch run`."""

from pathlib import Path
from typing import Annotated

import typer


def run(config: Annotated[Path, typer.Argument(help="The settings file (TOML).", show_default=False)]) -> None:
    """Run the always-on agent, until SIGTERM or Ctrl-C.

    It labels readings from MQTT or the simulator, publishes the results, and serves a status page, /metrics and
    /healthz. Try the settings first with `steadywatch check`.
    """
    from steadywatch.agent.runtime.service import serve

    serve(config)
