"""`steadywatch fleet`."""

from pathlib import Path
from typing import Annotated

import typer

from steadywatch.agent.cli.plain import PlainCommand
from steadywatch.agent.cli.replay import run_and_tell, with_replay_options
from steadywatch.agent.replay.request import Request

fleet = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Run or replay on a Ray cluster.\n\nIt needs the extra steadywatch[fleet], and a cluster that is running.",
)

Address = Annotated[
    str, typer.Option(metavar="HOST:PORT", envvar="RAY_ADDRESS", help="The cluster's head; auto finds this node's.")
]


@fleet.command(cls=PlainCommand)
def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG", help="One settings file for each plant.")],
    address: Address = "auto",
    cpus: Annotated[float, typer.Option(metavar="X", min=0.01, max=1, help="A plant's share of a core.")] = 0.25,
) -> None:
    """Keep an agent running for each plant, until stopped.

    Every node must see the settings files and state folders at the same paths, on storage with file locks.
    """
    from steadywatch.agent.fleet.cluster import joined
    from steadywatch.agent.fleet.plants import load_plants, proof_of_sharing

    plants = load_plants(configs)
    with joined(address), proof_of_sharing(plants) as proof:
        from steadywatch.agent.fleet.run import keep_running

        keep_running(plants, proof, cpus)


@fleet.command(cls=PlainCommand)
@with_replay_options
def replay(request: Request, address: Address = "auto") -> None:
    """Replay on the cluster, with the output of `replay`."""
    from steadywatch.agent.fleet.cluster import joined

    with joined(address):
        from steadywatch.agent.fleet.replay import judge_on_cluster, read_on_cluster

        run_and_tell(request, judge_on_cluster, read_on_cluster)
