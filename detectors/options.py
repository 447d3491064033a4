"""What steady means for one tag."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, Self, get_args

from steadywatch.detectors.durations import DAY, SECOND, format_duration
from steadywatch.detectors.events import CHECK_NAMES

SHORTEST_WINDOW = SECOND // 100
LONGEST_WINDOW = 366 * DAY
MOST_SILENT_WINDOWS = 50_000  # each silent window costs 60 samples' work
ABLATIONS = (*CHECK_NAMES, "screen")

Duration = Annotated[int, "microseconds"]
Range = tuple[float, float]
OutlierDetector = Literal["forest", "half_space_trees"]


@dataclass(frozen=True, slots=True)
class Tolerance:
    """The ± band that doesn't matter: in the tag's units, or (`relative`) as a fraction of the reading."""

    size: float
    relative: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.size) and self.size > 0):
            raise ValueError(f"the tolerance must be a number above zero, not {self}")

    @classmethod
    def parse(cls, given: str | float) -> Self:
        """Read `0.3`, `"±0.3"` or `"0.75%"`."""
        text = str(given).strip().removeprefix("±")
        try:
            size = float(text.removesuffix("%"))
        except ValueError:
            raise ValueError(f"{given!r} is not a tolerance: write a number such as 0.3, or a share: 0.75%") from None
        return cls(size / 100, relative=True) if text.endswith("%") else cls(size)

    def __str__(self) -> str:
        return f"{self.size * 100:g}%" if self.relative else f"{self.size:g}"


@dataclass(frozen=True, slots=True)
class TagOptions:
    """Durations are microseconds, and None means learned from the signal.

    window: how long the signal must hold.
    tolerance: the band that doesn't matter.
    gap: a longer silence restarts the window.
    longest_silence: declares the tag as sent on change; its value holds for this long.
    valid_range: readings outside it are bad values.
    min_period: shorter steady periods are not reported.
    unit: the engineering unit, for the sentences that explain a change.
    accuracy: the instrument's error at 95 %, for balances.
    cycle: the tag repeats by design; its mean over one cycle is judged.
    totaliser: the tag counts up or down; its rate per hour is judged.
    foresee: whether to estimate the time until steady, which changes no label.
    without: checks to ignore, for ablation. Without the forest a plain gate finds spikes; without "screen", nothing.
    """

    window: Duration | None = None
    tolerance: Tolerance | None = None
    gap: Duration | None = None
    longest_silence: Duration | None = None
    valid_range: Range = (-math.inf, math.inf)
    min_period: Duration = 0
    outlier_detector: OutlierDetector = "forest"
    unit: str = ""
    accuracy: Tolerance | None = None
    cycle: Duration | None = None
    totaliser: bool = False
    foresee: bool = True
    without: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for name, length in (("window", self.window), ("cycle", self.cycle)):
            if length is not None and not SHORTEST_WINDOW <= length <= LONGEST_WINDOW:
                limits = f"{format_duration(SHORTEST_WINDOW)} and {format_duration(LONGEST_WINDOW)}"
                raise ValueError(f"the {name} is {format_duration(length)}; it must lie between {limits}")
        if self.longest_silence is not None and self.window is None:
            raise ValueError("a tag that is sent on change has no sample period to learn a window from: give a window")
        if self.longest_silence and self.window and self.longest_silence > MOST_SILENT_WINDOWS * self.window:
            raise ValueError(
                f"the longest silence is {format_duration(self.longest_silence)}; it may be at most "
                f"{MOST_SILENT_WINDOWS:,} windows, here {format_duration(MOST_SILENT_WINDOWS * self.window)}"
            )
        if not self.valid_range[0] < self.valid_range[1]:
            raise ValueError(f"the valid range {list(self.valid_range)} must be [lowest, highest]")
        if self.outlier_detector not in get_args(OutlierDetector):
            raise ValueError(f"the outlier detector is 'forest' or 'half_space_trees', not {self.outlier_detector!r}")
        if strangers := self.without.difference(ABLATIONS):
            raise ValueError(f"there is no check named {min(strangers)!r}; the checks are {', '.join(ABLATIONS)}")

    @property
    def judged_unit(self) -> str:
        return f"{self.unit or 'counts'}/h" if self.totaliser else self.unit


def _kind(hint: Any) -> Any:
    return get_args(hint)[0] if type(None) in get_args(hint) else hint


# What users may set, and the kind of each. The settings file, the library and the stored state all follow from this.
TERMS = {field.name: _kind(field.type) for field in fields(TagOptions) if field.name not in ("foresee", "without")}
