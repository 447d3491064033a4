"""OPC UA's part of `steadywatch check`."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from urllib.parse import quote

from asyncua import ua

from steadywatch.agent.connectors.opcua.certificates import fingerprint, identity
from steadywatch.agent.connectors.opcua.claims import Claims
from steadywatch.agent.connectors.opcua.nodes import Variable, find
from steadywatch.agent.connectors.opcua.session import described, read, session
from steadywatch.agent.connectors.opcua.settings import Browse, OpcUaSettings
from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.decoded import Decoded
from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Trial

LISTED = 50  # variables
_PLAIN = " :/?#[]@!$&'()*+,="  # in a URI; `;` and `%` are escaped (OPC 10000-6, 5.1.12)
MOST_BROWSED = 500  # in the sense of limits.tags, when the whole server is listed


def check(settings: OpcUaSettings, trial: Trial) -> Iterator[str]:
    lines: list[str] = []
    try:
        asyncio.run(_look(settings, trial, lines))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"lost {settings.url} ({described(error)}): try again, and see the server's log") from None
    finally:
        yield from lines


async def _look(settings: OpcUaSettings, trial: Trial, lines: list[str]) -> None:
    me = identity(settings, trial.state_dir)
    async with session(settings, me) as client:
        lines.append(f'connected to {settings.url} with security = "{settings.security}"')
        if me:
            lines.append(f"The server's fingerprint is the pinned one, {settings.server_fingerprint}.")
            lines.append(f"The agent's certificate is {me.path}, with the fingerprint {fingerprint(me.certificate)}.")
        variables, problems = await find(client, settings, trial.limits.tags)
        problems += Claims.of(trial).take(settings.url, variables)
        trial.sightings.add(variables)
        lines += _listed(variables, partial(_reading, trial))
        if variables:
            levels = await read(client, [variable.node for variable in variables.values()], ua.AttributeIds.AccessLevel)
            kept = sum(bool((level.Value.Value or 0) & ua.AccessLevel.HistoryRead.mask) for level in levels)
            lines.append(f"The server keeps a history of {kept:,} of these {len(variables):,}, to fill an outage from.")
        if problems or not variables:
            namespaces = await client.get_namespace_array()
            everything = settings.model_copy(update={"nodes": {}, "browse": (Browse(),)})
            choices = _listed((await find(client, everything, MOST_BROWSED))[0], partial(_setting, namespaces))
            offer = "It has these numbers. Name some under [opcua.nodes], or all with [[opcua.browse]]:"
            lines += [offer, *choices] if choices else ["It shows no numbers under Objects."]
        if problems:
            raise UserError("; ".join(problems[:LISTED]))


def _reading(trial: Trial, tag: str, variable: Variable) -> str:
    """With no time, as that of a value which holds may be old."""
    _, data, declared = variable
    line = trial.describe(Decoded([(tag, None, Value.of(data).number)], declared={tag: declared}))[0]
    status = "" if data.StatusCode.is_good() else f"; {data.StatusCode.name}"
    valid = "; valid from {:g} to {:g}".format(*declared["valid_range"]) if "valid_range" in declared else ""
    return line.replace(" on arrival", "", 1) + status + valid


def _setting(namespaces: Sequence[str], tag: str, variable: Variable) -> str:
    """By its namespace's URI, as the index may change. A JSON string is a TOML string, and can't steer the terminal."""
    uri, identifier = namespaces[variable.node.NamespaceIndex], variable.node.to_string().partition(";")[2]
    node = f"nsu={quote(uri, safe=_PLAIN)};{identifier}"
    return " = ".join(json.dumps(it, ensure_ascii=not it.isprintable()) for it in (tag, node))


def _listed(variables: dict[str, Variable], line: Callable[[str, Variable], str]) -> list[str]:
    lines = [line(*each) for each in list(variables.items())[:LISTED]]
    return lines + [f"and {len(variables) - LISTED:,} more"] * (len(variables) > LISTED)
