"""The whole settings file."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from steadywatch.agent.connectors.hazard.settings import HazardSettings
from steadywatch.agent.connectors.influx.settings import InfluxSettings
from steadywatch.agent.connectors.mqtt.settings import MqttSettings
from steadywatch.agent.connectors.notify.settings import HeartbeatSettings, NotifySettings
from steadywatch.agent.connectors.opcua.settings import OpcUaSettings
from steadywatch.agent.connectors.simulator.settings import SimulatorSettings
from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Location, OneOrMore, Table, Zone, split_address
from steadywatch.agent.limits import Limits
from steadywatch.agent.ports import Connector
from steadywatch.agent.settings.tags import TagSettings
from steadywatch.agent.settings.units import UnitSettings
from steadywatch.detectors.aliases import Aliases
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, is_glob, matches
from steadywatch.toml_file import quoted


class AgentSettings(Table):
    state_dir: Location = Field(default="state", validate_default=True)
    listen: str = "127.0.0.1:8642"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    timezone: Zone | None = None
    playback: bool = False

    @property
    def link(self) -> str | None:
        """The status page's address, if `listen` says what another device would call it."""
        host, port = split_address(self.listen)
        unknown = host in ("localhost", "0.0.0.0", "::", "::1") or host.startswith("127.") or not port
        return None if unknown else f"http://{self.listen}/"

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, listen: str) -> str:
        host, port = split_address(listen)
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Settings(Table):
    """Durations are microseconds. `parse_settings({})` gives the defaults."""

    agent: AgentSettings = Field(default={}, validate_default=True)
    limits: Limits = Field(default_factory=Limits)
    mqtt: MqttSettings | None = None
    opcua: Annotated[tuple[OpcUaSettings, ...], OneOrMore] = ()
    simulator: SimulatorSettings | None = None
    influxdb: InfluxSettings | None = None
    hazard: HazardSettings | None = None
    notify: Annotated[tuple[NotifySettings, ...], OneOrMore] = ()
    heartbeat: HeartbeatSettings | None = None
    defaults: TagSettings = Field(default_factory=TagSettings)
    tags: dict[str, TagSettings] = Field(default_factory=dict)
    units: dict[str, UnitSettings] = Field(default_factory=dict)

    @property
    def connectors(self) -> dict[str, Connector]:
        """By the name of its table. Those of a list count from 1."""
        tables: dict[str, object] = {}
        for key, given in self:
            listed = isinstance(given, tuple)
            tables |= {f"{key}[{number}]": each for number, each in enumerate(given, 1)} if listed else {key: given}
        return {name: table for name, table in tables.items() if isinstance(table, Connector)}

    def require_source(self) -> None:
        """The agent needs one; a replay doesn't."""
        if not any(connector.reads for connector in self.connectors.values()):
            raise UserError(
                'the settings name no source: add [[mqtt.subscribe]] with topic = "plant/#", '
                "[[opcua]] with nodes, or [simulator]"
            )

    def plan(
        self,
        *,
        units: Mapping[str, str] | None = None,
        declared: Callable[[str], Mapping[str, Any] | None] = lambda _tag: None,
        **overrides: Any,
    ) -> Plan:
        """Any field of `TagOptions` given here, and not None, wins over the file.

        `units` holds tags' engineering units, for those to which the file gives none. `declared` gives the
        options that a tag's source has told, over which the file wins too.
        """
        chosen = {key: value for key, value in overrides.items() if value is not None}

        def options(tag: str) -> TagOptions:
            given = {**self._given(tag), **chosen}
            given.pop("stale_after", None)
            told = {"unit": (units or {}).get(tag, ""), **(declared(tag) or {})}
            try:
                return TagOptions(**told | given)
            except ValueError:  # what the source told may not fit the file
                return TagOptions(**{"unit": told["unit"]} | given)

        return Plan(options, {name: unit.options() for name, unit in self.units.items()})

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases({name: table.aliases for name, table in self.tags.items()}, self.plan().units)

    def stale_after(self, tag: str) -> int | None:
        """The silence, by the wall clock, that makes the tag stale. None leaves it to the tag's own gap."""
        stale_after: int | None = self._given(tag).get("stale_after")
        return stale_after

    def _given(self, tag: str) -> dict[str, Any]:
        """Key by key: [defaults], then each matching glob in the file's order, then the exact name."""
        given = self.defaults.given()
        for pattern in self._globs:
            if matches(tag, pattern):
                given |= self.tags[pattern].given()
        return given | self.tags[tag].given() if tag in self.tags else given

    @cached_property
    def _globs(self) -> list[str]:
        return list(filter(is_glob, self.tags))

    def _surely_has_window(self, pattern: str) -> bool:
        wider = [glob for glob in self._globs if "?" not in glob or "*" not in pattern]
        tables = [self.defaults, self.tags[pattern], *(self.tags[glob] for glob in wider if matches(pattern, glob))]
        return any(table.window for table in tables)

    @field_validator("mqtt")
    @classmethod
    def _on_the_plants_clock(cls, mqtt: MqttSettings | None, info: ValidationInfo) -> MqttSettings | None:
        if not (mqtt and (zone := getattr(info.data.get("agent"), "timezone", None))):
            return mqtt
        rules = (rule.model_copy(update={"timezone": rule.timezone or zone}) for rule in mqtt.subscribe)
        return mqtt.model_copy(update={"subscribe": tuple(rules)})

    @field_validator("notify")
    @classmethod
    def _linked_to_the_page(cls, tables: tuple[NotifySettings, ...], info: ValidationInfo) -> Any:
        if len({table.name for table in tables}) < len(tables):
            raise ValueError("two tables have one url_env, or a url_file of one name: give each receiver its own")
        link = getattr(info.data.get("agent"), "link", None)
        return tuple(table.model_copy(update={"link": table.link or link}) for table in tables)

    @field_validator("units")
    @classmethod
    def _publishable(cls, units: dict[str, UnitSettings]) -> dict[str, UnitSettings]:
        for name in units:
            if not 0 < len(name) <= 200 or not name.isprintable():
                raise ValueError(f"{name[:40]!r} cannot name a unit: use 1 to 200 printable characters")
        return units

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """Each table with those that it inherits from. Globs that only overlap can clash in a tag not yet known."""
        tables = [("defaults", self.defaults.given(), bool(self.defaults.window))]
        tables += [(f"tags.{quoted(name)}", self._given(name), self._surely_has_window(name)) for name in self.tags]
        for key, given, has_window in (table for table in tables if "longest_silence" in table[1]):
            if not has_window:
                cure = "a tag that is sent on change has no sample period to learn a window from: add window"
                raise ValueError(f"{key}.longest_silence: {cure}")
            try:
                TagOptions(window=given["window"], longest_silence=given["longest_silence"])
            except ValueError as error:
                raise ValueError(f"{key}.longest_silence: {error}: shorten it, or lengthen the window") from None
        if strangers := {unit for table in self.notify for unit in table.units or ()} - self.units.keys():
            raise ValueError(f"notify.units: there is no unit {min(strangers)!r}: use the names under [units]")
        if self.defaults.aliases:
            raise ValueError('defaults.aliases: they belong to one sensor: move them to its [tags."NAME"]')
        _ = self.aliases
        self.plan().check_accuracies()
        return self
