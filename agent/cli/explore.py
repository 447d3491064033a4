"""`steadywatch explore`"""

import signal
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.cli.reading import with_reading_options
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.replay.request import Request


@with_reading_options
def explore(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders, as for replay.")],
    reading: ReadOptions,
    config: Annotated[
        Path | None, typer.Option("--config", metavar="CONFIG", help="Settings to start from. The file is not changed.")
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="On this machine; port 0 is any.")] = "127.0.0.1:0",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Open the report in a browser, with live controls.

    Move a tag's window, tolerance or cycle, or mark a stretch as steady, and download the settings and the tables.
    """
    from steadywatch.agent.replay import pipeline
    from steadywatch.agent.replay.progress import progress_bar
    from steadywatch.agent.settings.loading import load_settings
    from steadywatch.agent.views.explore.draft import Draft
    from steadywatch.agent.views.explore.server import ExploreServer
    from steadywatch.agent.views.explore.session import Session
    from steadywatch.toml_file import read_text

    settings = load_settings(config) if config else None
    draft = Draft(read_text(config), config.absolute().parent) if config else Draft()
    request = Request(tuple(files), reading=replace(reading, true_durations=True), config=config)
    server = ExploreServer(listen)
    with progress_bar() as progress:
        history = pipeline.read_history(request, settings, progress)
        pipeline.check_tags(history, report=True)
        session = Session(request, history, draft, _replay_command(context, files))
        session.page(progress)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with history, server.serving(session), suppress(KeyboardInterrupt):
        print(f"Exploring at {server.url}\nDownload your settings before you stop it with Ctrl-C.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        threading.Event().wait()


def _replay_command(context: typer.Context, files: list[Path]) -> list[str]:
    command = ["steadywatch", "replay", *map(str, files)]
    for option in context.command.params:
        if option.name not in ("files", "config", "listen", "browser") and (given := context.params[option.name or ""]):
            for each in given if isinstance(given, list | tuple) else [given]:
                command += [option.opts[0], str(each)]
    return [*command, "--config", "steadywatch.toml"]
