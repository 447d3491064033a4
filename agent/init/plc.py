"""Browse a PLC with the best security that it offers."""

import asyncio
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from steadywatch.agent.connectors.opcua.certificates import identity
from steadywatch.agent.connectors.opcua.nodes import find
from steadywatch.agent.connectors.opcua.session import described, on_offer, session
from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.errors import UserError
from steadywatch.agent.init.survey import SourceSurvey, key_lines, tag_lines
from steadywatch.agent.settings import parse_settings
from steadywatch.agent.settings.writing import comment
from steadywatch.agent.words import some

MOST_VARIABLES = 2_000  # each is a monitored item, which costs a PLC cycle time
LISTED = 30


def browse(keys: dict[str, str], only: Sequence[str], folder: Path) -> SourceSurvey:
    """`keys` are those of [[opcua]]. The agent's certificate is made in the state folder of a file in `folder`."""
    url = parse_settings({"opcua": keys}, source="init").opcua[0].url
    try:
        return asyncio.run(_browse(keys | {"url": url}, only, folder))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"lost {url} ({described(error)}): try again, and see the server's log") from None


async def _browse(given: dict[str, str], only: Sequence[str], folder: Path) -> SourceSurvey:
    url, offered = given["url"], await on_offer(given["url"])
    keys, notes = _secured(given, offered)
    match = [f"{path.strip('/*')}/*" for path in only] or ["*"]
    settings = parse_settings({"opcua": keys | {"browse": {"match": match}}}, folder, source="init")
    plc = settings.opcua[0]
    try:
        async with session(plc, identity(plc, settings.agent.state_dir)) as client:
            variables, problems = await find(client, plc, settings.limits.tags)
    except UserError as error:
        if "have it trust" not in str(error):
            raise
        plain = ". Or do without security, which it allows, with --security none" * ("none" in offered)
        raise UserError(f"{error}, and type this again{plain}") from None
    if not variables:
        cure = "give --only a folder's path, with its capitals" if only else "have it publish some, or give a login"
        raise UserError(f"{url}: {problems[0]}: {cure}")
    if problems:
        raise UserError(f"{url} has too many nodes to browse: write a template, and name a node as `browse.under`")
    if len(variables) > MOST_VARIABLES:
        raise UserError(
            f"{url} has {len(variables):,} numbers, and init takes up to {MOST_VARIABLES:,}, to spare the PLC: "
            f"choose with --only from {_folders(list(variables))}"
        )
    lines = [*(line for note in notes for line in comment(note)), "[[opcua]]"]
    lines += [*key_lines(keys), 'interval = "1s"  # how often the PLC looks at each variable']
    lines += ["", *tag_lines(list(variables), LISTED), "[[opcua.browse]]", *key_lines({"match": match})]
    numbers = {tag: Value.of(variable.value).number for tag, variable in variables.items() if tag.isprintable()}
    return SourceSurvey(lines, {tag: [it] * math.isfinite(it) for tag, it in numbers.items()}, set(numbers), notes)


def _secured(given: dict[str, str], offered: dict[str, str]) -> tuple[dict[str, Any], list[str]]:
    """The keys with `security` and the fingerprint, and notes. A password goes only where the user has said so."""
    url, has_password = given["url"], "password_env" in given
    pinned = given.get("server_fingerprint")
    security = given.get("security") or (
        "encrypt" if pinned and [*offered] == ["none"] else next(iter(offered), "encrypt")
    )
    if security not in offered:
        others = f", or use --security {' or '.join(offered)}" if offered else ""
        raise UserError(f"{url} doesn't offer the security {security!r}: switch on Basic256Sha256 there{others}")
    keys = given | {"security": security}
    if security == "none":
        if has_password and "security" not in given:
            cure = "switch on Basic256Sha256 there, or accept that with --security none"
            raise UserError(f"{url} offers no security, so others on the network could get the password: {cure}")
        return keys, [f"{url} offers no security, so the readings travel unsigned."] * ("security" not in given)
    theirs = offered[security]
    if pinned:
        return keys, []
    if has_password:
        cure = f"if the server itself shows this SHA-256 fingerprint, add --fingerprint {theirs}"
        raise UserError(f"{url} is not trusted with a password yet: {cure}")
    note = f"The file trusts the certificate that {url} showed. Compare its SHA-256 with the PLC's own: {theirs}"
    return keys | {"server_fingerprint": theirs}, [note]


def _folders(tags: Sequence[str]) -> str:
    """The first level at which they part, with the number of tags in each folder."""
    for depth in range(1, max(tag.count("/") for tag in tags) + 1):
        sizes = Counter("/".join(tag.split("/")[:depth]) for tag in tags if tag.count("/") >= depth)
        if max(sizes.values()) <= MOST_VARIABLES:
            return some([f"{path!r} ({size:,})" for path, size in sizes.most_common()], LISTED)
    return "a smaller folder, or write a template and name the nodes"
