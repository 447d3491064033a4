"""What a user can say about how files are read. Nothing heavy is imported here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from steadywatch.agent.payloads.subscription import Subscription

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    """What is left out is taken from the file. A column is given by its name, or by its number from 1."""

    tags: tuple[str, ...] = ()  # names or globs; none means all
    start: str | None = None  # as `span` reads them
    end: str | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None
    time_columns: tuple[str, ...] = ()  # one, or a date and a time of day
    time_unit: str | None = None  # of times that are plain numbers
    tag_columns: tuple[str, ...] = ()
    value_columns: tuple[str, ...] = ()
    quality_column: str | None = None
    good_quality: tuple[str, ...] = ()
    sample_period: str | None = None  # for a file without times
    true_durations: bool = False  # a window or the like is given, so the unit of the times can't be a guess
    switches: tuple[str, ...] = ()  # tags whose `ON` and `OFF` are 1 and 0; in others, `OFF` is no reading
    subscriptions: "tuple[Subscription, ...]" = ()  # mappings for JSON
    aliases: Mapping[str, str] = field(default_factory=dict, hash=False)  # the tag that each will be joined to
    outputs: tuple[Path, ...] = ()  # which must not be what a pipe brings
