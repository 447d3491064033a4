"""The `steadywatch` command."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from steadywatch import __version__
from steadywatch.agent.cli.check import check
from steadywatch.agent.cli.compare import compare
from steadywatch.agent.cli.demo import demo
from steadywatch.agent.cli.digest import digest
from steadywatch.agent.cli.explore import explore
from steadywatch.agent.cli.fleet import fleet
from steadywatch.agent.cli.hazard import hazard
from steadywatch.agent.cli.plain import PlainCommand
from steadywatch.agent.cli.replay import replay
from steadywatch.agent.cli.run import run
from steadywatch.agent.cli.simulate import simulate
from steadywatch.agent.cli.suggest import suggest
from steadywatch.agent.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for _command in (demo, suggest, explore, replay, run, check, digest, simulate, compare):
    app.command(cls=PlainCommand)(_command)
app.add_typer(fleet, name="fleet")
app.add_typer(hazard, name="hazard")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"steadywatch {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Label every sensor sample as steady, transient or outlier. It only watches: it is no safety system."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal without UTF-8 must not crash on Nm³/h
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin at the start, and our matrices are small
    gc.set_threshold(50_000)  # at the usual 700, searching the libraries for garbage takes a fifth of a start
    try:
        app(prog_name="steadywatch")
    except UserError as error:
        print(f"steadywatch: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # ... and of an end
