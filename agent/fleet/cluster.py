"""Joining a Ray cluster."""

import importlib.util
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from steadywatch.agent.errors import UserError

_CONNECT_SECONDS = 10
_CURE = "start one as docs/agent.md says, and run this on one of its nodes with --address HOST:PORT"


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Join a running cluster. None is ever started here: a head with Ray's defaults contacts outside servers."""
    if importlib.util.find_spec("ray") is None:
        raise UserError("fleet needs Ray: install the extra steadywatch[fleet], on every node")
    if address != "auto":
        _knock(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.pop("RAY_ADDRESS", None)  # it is in `address` already, and Ray would let it override "auto"
    import ray

    try:
        ray.init(address, logging_level="error")
    except ConnectionError as error:
        raise UserError(f"found no Ray cluster at {address!r}: {_CURE}") from error
    except (RuntimeError, ray.exceptions.RayError) as error:  # another version of Ray or Python, or a missing token
        raise UserError(f"can't join the Ray cluster at {address!r}: {error}") from error
    try:
        yield
    except ray.exceptions.RayError as error:
        last_line = str(error).strip().splitlines()[-1]
        raise UserError(f"the cluster failed ({last_line}): check its nodes, and that all have this version") from error
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself would go on trying a wrong address for minutes."""
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise UserError(f"{address!r} is not the address of a Ray cluster: {_CURE}")
    try:
        socket.create_connection((parts[1], int(parts[2])), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UserError(f"found no Ray cluster at {address!r} ({error}): {_CURE}") from None
