"""Finding the variables that the settings name, and what the server knows about them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from asyncua import Client, ua

from steadywatch.agent.connectors.opcua.session import in_batches, read
from steadywatch.agent.connectors.opcua.settings import Browse, OpcUaSettings

NODES_A_TAG = 10  # browsing ends at this many times limits.tags

_IDS = ua.ObjectIds
_NUMBER_TYPES = {*range(_IDS.Boolean, _IDS.Double + 1), _IDS.Number, _IDS.Integer, _IDS.UInteger, _IDS.Enumeration}
_PROPERTIES = ("EngineeringUnits", "InstrumentRange", "EURange")
_DOWNWARDS = {
    "BrowseDirection": ua.BrowseDirection.Forward,
    "ReferenceTypeId": ua.NodeId(_IDS.HierarchicalReferences),
    "IncludeSubtypes": True,
    "NodeClassMask": ua.NodeClass.Object | ua.NodeClass.Variable,
    "ResultMask": ua.BrowseResultMask.All,
}


class Variable(NamedTuple):
    """`value` is its `DataValue`, and `declared` is for `Decoded.declared`."""

    node: Any
    value: Any
    declared: dict[str, Any]


async def find(client: Client, settings: OpcUaSettings, most_tags: int) -> tuple[dict[str, Variable], list[str]]:
    """The variables by tag, and sentences about what the settings name and the server lacks."""
    namespaces = await client.get_namespace_array()
    named = await _describe(client, {tag: _node_id(text, namespaces) for tag, text in settings.nodes.items()})
    variables = {tag: each for tag, each in named.items() if isinstance(each, Variable)}
    problems = [f"{tag} = {settings.nodes[tag]} {each}" for tag, each in named.items() if isinstance(each, str)]
    for rule in settings.browse:
        below, whole = await _browse(client, rule, _node_id(rule.under, namespaces), most_tags)
        numbers = {tag: each for tag, each in (await _describe(client, below)).items() if isinstance(each, Variable)}
        if not whole:
            problems.append(f"there are too many nodes under {rule.under}: browse a node further down")
        elif not numbers:
            problems.append(f"no number under {rule.under} matches {', '.join(rule.match)}")
        variables |= {tag: each for tag, each in numbers.items() if tag not in variables}
    return variables, problems


def _node_id(text: str, namespaces: Sequence[str]) -> Any:
    """A namespace's index may change when the PLC is programmed anew; its URI doesn't. An unknown one gives no node."""
    if text.startswith("nsu="):
        uri, _, identifier = text.removeprefix("nsu=").partition(";")
        if (uri := uri if uri in namespaces else unquote(uri)) not in namespaces:
            return ua.NodeId()
        text = f"ns={namespaces.index(uri)};{identifier}"
    node = ua.NodeId.from_string(text)
    fits = node.NamespaceIndex < len(namespaces) and not (type(node.Identifier) is int and node.Identifier >= 2**32)
    return node if fits else ua.NodeId()


async def _browse(client: Client, rule: Browse, root: Any, most_tags: int) -> tuple[dict[str, Any], bool]:
    """The variables that the rule names, and whether all nodes were seen."""
    wanted: dict[str, Any] = {}
    level, seen = [(rule.prefix, root)], {root}
    while level and len(seen) <= NODES_A_TAG * most_tags:
        parents, level = level, []
        for (path, _), children in zip(parents, await _children(client, [node for _, node in parents]), strict=True):
            for child in children:
                node, tag = _local(child.NodeId), f"{path}{child.BrowseName.Name}"
                # Namespace 0 holds the server's own diagnostics.
                if node.NamespaceIndex and node not in seen and child.ReferenceTypeId != ua.NodeId(_IDS.HasProperty):
                    seen.add(node)
                    level.append((f"{tag}/", node))
                    if child.NodeClass == ua.NodeClass.Variable and rule.names(tag):
                        wanted.setdefault(tag, node)
    return wanted, not level


def _local(node: Any) -> Any:
    return ua.NodeId(node.Identifier, node.NamespaceIndex)


async def _children(client: Client, nodes: Sequence[Any]) -> list[list[Any]]:
    """The references from each node to the objects and variables below it."""

    async def ask(batch: list[Any]) -> list[list[Any]]:
        wanted = [ua.BrowseDescription(NodeId=node, **_DOWNWARDS) for node in batch]
        results = await client.uaclient.browse(ua.BrowseParameters(NodesToBrowse=wanted))
        lists = [await _all_references(client, result) for result in results]
        if any(result.StatusCode.value == ua.StatusCodes.BadNoContinuationPoints for result in results):
            raise ua.uaerrors.BadTooManyOperations
        return lists

    return await in_batches(ask, nodes)


async def _all_references(client: Client, result: Any) -> list[Any]:
    references = list(result.References or ())
    while result.ContinuationPoint:
        rest = ua.BrowseNextParameters(ReleaseContinuationPoints=False, ContinuationPoints=[result.ContinuationPoint])
        (result,) = await client.uaclient.browse_next(rest)
        references += result.References or ()
    return [each for each in references if not getattr(each.NodeId, "ServerIndex", 0)]


async def _describe(client: Client, by_tag: dict[str, Any]) -> dict[str, Variable | str]:
    """A sentence stands for a node that gives no number."""
    nodes = list(by_tag.values())
    values, types = await read(client, nodes), await read(client, nodes, ua.AttributeIds.DataType)
    places = {
        (tag, child.BrowseName.Name): _local(child.NodeId)
        for tag, children in zip(by_tag, await _children(client, nodes), strict=True)
        for child in children
        if child.BrowseName.Name in _PROPERTIES
    }
    told = {key: data.Value.Value for key, data in zip(places, await read(client, [*places.values()]), strict=True)}
    return {
        tag: _objection(value, kind) or Variable(node, value, _declared(*(told.get((tag, it)) for it in _PROPERTIES)))
        for tag, node, value, kind in zip(by_tag, nodes, values, types, strict=True)
    }


def _objection(value: Any, kind: Any) -> str:
    """A variable whose device is away has no value, so then its declared type decides."""
    content, data_type = value.Value.Value, kind.Value.Value
    if isinstance(content, int | float):
        return ""
    if data_type is None:
        return f"is no variable of this server ({kind.StatusCode.name})"
    if value.StatusCode.value in (ua.StatusCodes.BadNotReadable, ua.StatusCodes.BadUserAccessDenied):
        return f"may not be read ({value.StatusCode.name})"
    is_number = content is None and data_type.NamespaceIndex == 0 and data_type.Identifier in _NUMBER_TYPES
    return "" if is_number else "is not a single number or truth value"


def _declared(unit: Any, instrument: Any, usual: Any) -> dict[str, Any]:
    """`InstrumentRange` is what the instrument can give. `EURange` is only what is usual (OPC 10000-8, 5.3.2).

    A trip leaves the usual range, and must not pass for a bad value. So that one is widened, and takes in zero.
    """
    declared: dict[str, Any] = {}
    if isinstance(unit, ua.EUInformation) and (text := unit.DisplayName.Text) and text.isprintable():
        declared["unit"] = text[:50]
    if _is_range(instrument):
        declared["valid_range"] = (instrument.Low, instrument.High)
    elif _is_range(usual):
        span = usual.High - usual.Low
        declared["valid_range"] = (min(usual.Low, 0.0) - span, max(usual.High, 0.0) + span)
    return declared


def _is_range(told: Any) -> bool:
    return isinstance(told, ua.Range) and -math.inf < told.Low < told.High < math.inf
