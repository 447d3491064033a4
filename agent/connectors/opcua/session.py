"""A session with a server that is trusted, and what to tell the user when there is none."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto

from steadywatch.agent.connectors.opcua.certificates import Identity, fingerprint
from steadywatch.agent.connectors.opcua.settings import OpcUaSettings
from steadywatch.agent.errors import UserError

ANSWER_SECONDS = 15.0
SESSION_SECONDS = 60  # a PLC has few sessions, and keeps a broken one for this long
FAREWELL_SECONDS = 1.0
NODES_A_REQUEST = 200

# Best first. Those with SHA-1 have been withdrawn from the standard.
_POLICIES = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyBasic256Sha256,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
)
_MODES = {
    "encrypt": ua.MessageSecurityMode.SignAndEncrypt,
    "sign": ua.MessageSecurityMode.Sign,
    "none": ua.MessageSecurityMode.None_,
}

logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)  # it logs tracebacks for what it also raises

Item = TypeVar("Item")


@asynccontextmanager
async def session(settings: OpcUaSettings, me: Identity | None) -> AsyncIterator[Client]:
    """Raises UserError if it can't be opened."""
    client = Client(settings.url, ANSWER_SECONDS, watchdog_intervall=ANSWER_SECONDS)
    client.name = client.description = "Steadywatch"
    client.product_uri = "urn:steadywatch"
    client.application_uri = me.uri if me else client.product_uri
    client.session_timeout = SESSION_SECONDS * 1000
    if settings.username:
        client.set_user(settings.username)
        client.set_password(settings.password() or "")
    try:
        await _open(client, settings, me)
        yield client
    finally:
        with suppress(Exception):
            await asyncio.wait_for(client.disconnect(), FAREWELL_SECONDS)
        client.disconnect_socket()


async def _open(client: Client, settings: OpcUaSettings, me: Identity | None) -> None:
    policy, endpoint = _choose(settings, await _endpoints(client, settings.url))
    try:
        if me:
            theirs = uacrypto.CertProperties(_trusted(settings, endpoint, me), "der")
            mine = (uacrypto.CertProperties(part, "der") for part in (me.certificate, me.key))
            await client.set_security(policy, *mine, None, theirs, endpoint.SecurityMode)
        await client.connect()
    except UserError:
        raise
    except Exception as error:
        name = described(error)
        raise UserError(f"{settings.url} refuses a session ({name}): {_cure(name, settings, me)}") from None


async def _endpoints(client: Client, url: str) -> Sequence[Any]:
    try:
        endpoints: Sequence[Any] = await client.connect_and_get_server_endpoints()
    except Exception as error:
        cure = "check that its OPC UA server is switched on, and the address"
        raise UserError(f"can't connect to {url} ({described(error)}): {cure}") from None
    return endpoints


async def on_offer(url: str) -> dict[str, str]:
    """Each `security` that the server and the agent share, best first, with the server's fingerprint."""
    endpoints = await _endpoints(Client(url, ANSWER_SECONDS), url)
    offers = {security: _offers(security, endpoints) for security in _MODES}
    return {security: fingerprint(_certificate(found[0][1])) for security, found in offers.items() if found}


def _offers(security: str, endpoints: Sequence[Any]) -> list[tuple[Any, Any]]:
    policies = (security_policies.SecurityPolicyNone,) if security == "none" else _POLICIES
    fitting = [endpoint for endpoint in endpoints if endpoint.SecurityMode == _MODES[security]]
    return [(policy, each) for policy in policies for each in fitting if each.SecurityPolicyUri == policy.URI]


def _certificate(endpoint: Any) -> bytes:
    chain: bytes = endpoint.ServerCertificate or b""
    return chain[: 4 + int.from_bytes(chain[2:4])]  # its issuers' may follow it


def _choose(settings: OpcUaSettings, endpoints: Sequence[Any]) -> tuple[Any, Any]:
    """The best policy of the wanted security. A server that lacks it gets nothing weaker."""
    if found := _offers(settings.security, endpoints):
        return found[0]
    others = " or ".join(f'"{security}"' for security in _MODES if _offers(security, endpoints))
    cure = "switch on Basic256Sha256 there" if settings.security != "none" else "allow it there"
    cure += f", or write security = {others}" if others else ""
    raise UserError(f'{settings.url} doesn\'t offer security = "{settings.security}": {cure}')


def _trusted(settings: OpcUaSettings, endpoint: Any, me: Identity) -> bytes:
    """The server's certificate, if it is the pinned one. Opening the channel then proves that it has the key."""
    certificate = _certificate(endpoint)
    if fingerprint(certificate) == settings.server_fingerprint:
        return certificate
    problem = "has another certificate than the pinned one" if settings.server_fingerprint else "is not trusted yet"
    raise UserError(
        f"{settings.url} {problem}. If the server itself shows this SHA-256 fingerprint, write in [[opcua]]: "
        f'server_fingerprint = "{fingerprint(certificate)}". The server must in turn trust {me.path}'
    )


def _cure(name: str, settings: OpcUaSettings, me: Identity | None) -> str:
    if "User" in name or "Identity" in name:
        return f"check {settings.login}, and that this user may read"
    if "TooMany" in name:
        return "close another client's session, or raise the server's limit"
    return f"have it trust the agent's certificate, {me.path}" if me else "see the server's log"


def described(error: BaseException) -> str:
    """Without the server's own words, which could be anything."""
    if isinstance(error, ua.UaStatusCodeError):
        return str(ua.StatusCode(error.code).name)
    if isinstance(error, TimeoutError):
        return "no answer"
    return f"{type(error).__name__}: {error}"[:200] if str(error) else type(error).__name__


async def in_batches(ask: Callable[[list[Item]], Awaitable[list[Any]]], items: Sequence[Item]) -> list[Any]:
    """A result for each item, in requests as small as the server wants them."""
    results: list[Any] = []
    size = NODES_A_REQUEST
    while len(results) < len(items):
        batch = list(items[len(results) : len(results) + size])
        try:
            answers = await ask(batch)
        except (ua.uaerrors.BadTooManyOperations, ua.uaerrors.BadResponseTooLarge):
            if not (size := len(batch) // 2):
                raise
            continue
        if len(answers or ()) != len(batch):
            raise ua.UaError("the server left part of a request unanswered")
        results += answers
    return results


async def read(client: Client, nodes: Sequence[Any], attribute: int = ua.AttributeIds.Value) -> list[Any]:
    """A `DataValue` for each node."""

    def ask(batch: list[Any]) -> Any:
        return client.uaclient.read(ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both, NodesToRead=batch))

    return await in_batches(ask, [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node in nodes])
