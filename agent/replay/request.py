"""What a user asks of a replay. Nothing heavy is imported here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from steadywatch.agent.files.read_options import ReadOptions

if TYPE_CHECKING:
    from steadywatch.detectors.options import Tolerance


@dataclass(frozen=True)
class Outputs:
    labels: Path | None = None
    periods: Path | None = None
    unit_periods: Path | None = None
    changes: Path | None = None
    report: Path | None = None
    influxdb: bool = False
    operating_points: Path | None = None
    events: Path | None = None
    sensors: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in vars(self).values() if isinstance(path, Path)]

    @property
    def of_units(self) -> str:
        """An option that was given and needs a unit, if any."""
        given = {
            "--unit-periods": self.unit_periods,
            "--operating-points": self.operating_points,
            "--events": self.events,
        }
        return next((option for option, path in given.items() if path), "")


@dataclass(frozen=True)
class InfluxRange:
    """From `start` up to but not including `end`. What is left out has no limit, or is the agent's own measurement."""

    start: int | None = None
    end: int | None = None
    measurement: str | None = None


@dataclass(frozen=True)
class Request:
    """`window`, `tolerance` and `min_period` go before the settings in `config`. Durations are microseconds."""

    files: tuple[Path, ...] = ()
    influxdb: InfluxRange | None = None  # read this instead of files
    reading: ReadOptions = field(default_factory=ReadOptions)
    config: Path | None = None
    window: int | None = None
    tolerance: "Tolerance | None" = None
    min_period: int | None = None
    outputs: Outputs = field(default_factory=Outputs)
    every_row: bool = False  # of the summary

    @property
    def inputs(self) -> list[Path]:
        return [*self.files, *([self.config] if self.config else [])]
