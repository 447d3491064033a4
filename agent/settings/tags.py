"""[defaults] and [tags."glob"]."""

from typing import Annotated, Any

from pydantic import BeforeValidator, create_model, field_validator

from steadywatch.agent.fields import Band, Duration, Names, Table
from steadywatch.detectors import options


def _two_ends(given: Any) -> tuple[float, float]:
    numbers = isinstance(given, list) and len(given) == 2 and all(type(end) in (int, float) for end in given)
    if not (numbers and given[0] < given[1]):
        raise ValueError("write [lowest, highest], such as [0, 100] or [0, inf]")
    return given[0], given[1]


_AS_WRITTEN: dict[Any, Any] = {
    options.Duration: Duration,
    options.Tolerance: Band,
    options.Range: Annotated[options.Range, BeforeValidator(_two_ends)],
}
_KEYS: dict[str, Any] = {name: (_AS_WRITTEN.get(kind, kind) | None, None) for name, kind in options.TERMS.items()}


class TagSettings(create_model("TagTerms", __base__=Table, **_KEYS)):  # type: ignore[misc]
    """The fields of `TagOptions`, `aliases`, and `stale_after` for the running agent. None is not given."""

    stale_after: Duration | None = None
    aliases: Names = ()

    @field_validator("window")
    @classmethod
    def _possible_window(cls, window: int) -> int:
        options.TagOptions(window=window)
        return window

    def given(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.model_fields_set - {"aliases"}}
