"""[[opcua]]."""

import re
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from steadywatch.agent.connectors.server import WithLogin, split_url
from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Duration, Location, Names, OneOrMore, Table, Text
from steadywatch.agent.ports import Host, Parts, Trial
from steadywatch.detectors.durations import DAY, HOUR, SECOND
from steadywatch.detectors.plan import matches

OBJECTS = "i=85"  # the folder in which every server has its own nodes
PORT = 4840
PLAYBACK = "urn:steadywatch:playback"  # a server with this namespace plays back the past on purpose

_NODE_ID = re.compile(r"(ns=\d{1,5};|nsu=[^;]+;)?(i=\d{1,10}|s=.+|g=[0-9a-fA-F-]{36}|b=[A-Za-z0-9+/=]+)")


def _node_id(text: str) -> str:
    if not _NODE_ID.fullmatch(text.strip()):
        raise ValueError("""write a node id such as "ns=2;s=Flow", "ns=2;i=1001" or 'ns=3;s="DB1"."Flow"'""")
    return text.strip()


NodeId = Annotated[str, AfterValidator(_node_id)]


class Browse(Table):
    """The variables below a node whose paths match. A tag is `prefix` and the path: browse names joined by slashes."""

    under: NodeId = OBJECTS
    match: Annotated[Names, Field(min_length=1)] = ("*",)
    prefix: str = ""

    def names(self, tag: str) -> bool:
        path = tag.removeprefix(self.prefix)
        return tag.startswith(self.prefix) and any(matches(path, pattern) for pattern in self.match)


class OpcUaSettings(WithLogin):
    TABLE: ClassVar[str] = "opcua"

    url: str
    nodes: dict[Text, NodeId] = Field(default_factory=dict)
    browse: Annotated[tuple[Browse, ...], OneOrMore] = ()
    interval: Duration = SECOND
    history: Duration = DAY
    security: Literal["encrypt", "sign", "none"] = "encrypt"
    server_fingerprint: str | None = None
    cert_file: Location | None = None
    key_file: Location | None = None

    @property
    def reads(self) -> bool:
        return bool(self.nodes or self.browse)

    def carries(self, tag: str, origin: str) -> bool:
        return origin == self.url and (tag in self.nodes or any(rule.names(tag) for rule in self.browse))

    def verify(self) -> None:
        self.password()
        if self.reads and self.security != "none" and not self.server_fingerprint:
            cure = "run `steadywatch check`, which shows it, and add it to [[opcua]]"
            raise UserError(f"opcua.server_fingerprint is missing, so {self.url} can't be trusted: {cure}")

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.opcua.source import OpcUaSource

        return Parts(OpcUaSource(self, host) if self.reads else None)

    def check(self, trial: Trial) -> Iterator[str]:
        from steadywatch.agent.connectors.opcua.check import check

        return check(self, trial)

    @field_validator("url")
    @classmethod
    def _usable_url(cls, url: str) -> str:
        if "@" in url:
            raise ValueError("leave credentials out of the address: give username, and password_file or password_env")
        if not (parts := split_url(url)) or parts.scheme != "opc.tcp":
            raise ValueError(f'write an address such as "opc.tcp://192.168.0.10:{PORT}"')
        return parts._replace(netloc=parts.netloc if parts.port else f"{parts.netloc}:{PORT}").geturl()

    @field_validator("interval")
    @classmethod
    def _possible_interval(cls, interval: int) -> int:
        if not SECOND // 20 <= interval <= HOUR:
            raise ValueError("it must lie between 50ms and 1h")
        return interval

    @field_validator("server_fingerprint")
    @classmethod
    def _sha256(cls, written: str) -> str:
        digits = re.sub(r"^sha-?256|[\s:-]", "", written.strip().lower())
        if not re.fullmatch("[0-9a-f]{64}", digits):
            raise ValueError("write the 64 digits of the certificate's SHA-256, which `steadywatch check` shows")
        return digits

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if self.security == "none" and (unused := given & {"server_fingerprint", "cert_file", "key_file"}):
            raise ValueError(f'{min(unused)} has no use with security = "none": remove one of them')
        if ("cert_file" in given) != ("key_file" in given):
            raise ValueError("cert_file and key_file go together: give both, or neither to have them made")
        return self
