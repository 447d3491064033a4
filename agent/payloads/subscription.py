"""[[mqtt.subscribe]]: a topic filter, and how its payloads map to readings."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from steadywatch.agent.fields import Names, OneOrMore, Table, Text, Zone
from steadywatch.agent.payloads.usual import word

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
GOOD_CODES: dict[str, tuple[int, ...]] = {
    "opc_da": tuple(range(192, 256)),
    "opc_ua": (0,),
    "ip21": (0,),
    "wincc": (1,),
}
_JSON_KEYS = ("list", "value", "time", "time_unit", "timezone", "quality", "good")
_SPARKPLUG_NAMES = ("group", "node", "device", "metric")


def _path_or_off(given: object) -> object:
    if given is not False and not (isinstance(given, str) and given):
        raise ValueError("write the path of a key in quotes, or false to read none")
    return given


PathOrOff = Annotated[str | Literal[False] | None, BeforeValidator(_path_or_off)]


class Subscription(Table):
    """Paths into JSON are keys joined by dots. `tag` is a template: `{topic}`, `{field}` or any `{path}`."""

    topic: Text
    qos: Annotated[int, Field(ge=0, le=1)] = 1
    format: Literal["json", "sparkplug"] = "json"
    list: Text | None = None
    tag: Text | None = None
    value: Annotated[Names, Field(min_length=1)] = ("value",)
    time: PathOrOff = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    timezone: Zone | None = None
    quality: PathOrOff = None
    good: Annotated[tuple[Any, ...], OneOrMore] = ()
    rebirth: bool = False

    @property
    def plain(self) -> bool:
        """Whether it has no mapping."""
        return self.model_fields_set <= {"topic", "qos", "format", "timezone"}

    @property
    def many_fields(self) -> bool:
        return len(self.value) > 1 or "*" in self.value[0]

    @model_validator(mode="before")
    @classmethod
    def _sparkplug_by_topic(cls, given: Any) -> Any:
        if isinstance(given, dict) and str(given.get("topic")).startswith("spBv1.0/"):
            return {"format": "sparkplug", **given}
        return given

    @field_validator("topic")
    @classmethod
    def _valid_filter(cls, topic: str) -> str:
        *parents, last = topic.split("/")
        if topic.startswith(("$share/", "$queue/")):
            raise ValueError("a shared subscription deals a tag's readings out among agents: give each its own topics")
        if "#" in parents or any(len(level) > 1 and set(level) & set("+#") for level in [*parents, last]):
            raise ValueError('+ and # must each be a whole level, and # the last, as in "plant/+/flow" or "plant/#"')
        if "*" in [*parents, last]:
            raise ValueError("MQTT has no * wildcard: write + for one level, or # for all below")
        if not topic.isprintable() or topic != topic.strip() or len(topic) > 1000:
            raise ValueError("write a topic of at most 1,000 printable characters, with no space around it")
        return topic

    @field_validator("good")
    @classmethod
    def _plain_codes(cls, good: tuple[Any, ...]) -> tuple[Any, ...]:
        if not good or not all(isinstance(code, int | str) for code in good):
            raise ValueError(f"list the good codes, such as [192, 216], or name one of {', '.join(GOOD_CODES)}")
        for code in good:
            if close := [name for name in GOOD_CODES if name != code and word(name) == word(str(code))]:
                raise ValueError(f"did you mean {close[0]}?")
        return good

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.tag and set(PLACEHOLDER.sub("", self.tag)) & set("{}"):
            raise ValueError('tag has an unmatched brace: write it like "{topic}/{id}"')
        names = PLACEHOLDER.findall(self.tag or "")
        if self.format == "sparkplug":
            self._check_sparkplug(names)
        else:
            self._check_json(names)
        return self

    def _check_sparkplug(self, names: Any) -> None:
        if strangers := [key for key in _JSON_KEYS if key in self.model_fields_set]:
            raise ValueError(f"{strangers[0]} maps JSON, and Sparkplug B needs no mapping: remove it")
        if self.tag and ("metric" not in names or not set(names) <= set(_SPARKPLUG_NAMES)):
            raise ValueError("for Sparkplug B, tag must hold {metric}, and may hold {group}, {node} and {device}")
        if self.topic.split("/")[:3][-1] not in ("+", "#"):
            raise ValueError('the topic must take in births and deaths too: write it like "spBv1.0/GROUP/#"')

    def _check_json(self, names: Any) -> None:
        if self.rebirth:
            raise ValueError('rebirth is for Sparkplug B: remove it, or add format = "sparkplug"')
        if self.good and self.quality is False:
            raise ValueError("good has no use with quality = false: remove one")
        if any("*" in path for path in (self.list or "", *names)):
            raise ValueError('a * belongs in value, as in value = "Payload.*.Value"; in tag, {field} stands for it')
        if self.tag and not names and (self.list or set(self.topic) & set("+#")):
            raise ValueError(f'all readings would share one tag: for a payload\'s key, write tag = "{{{self.tag}}}"')
        if self.tag and (len(self.value) > 1 or self.value[0].endswith("*")) and "field" not in names:
            raise ValueError('value names several fields, so tag must hold {field}, as in "{topic}/{field}"')
