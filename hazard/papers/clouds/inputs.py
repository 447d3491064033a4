"""The study file: what is uncertain and how, the design of runs over it, and draws from it."""

import itertools
import math
import warnings
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator
from scipy import stats

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.errors import HazardError, require
from steadywatch.hazard.site import Site, load_site
from steadywatch.hazard.tables import Checked
from steadywatch.hazard.weather import CLASSES

TAIL = 0.0005  # the design leaves out this share at each end of an input that has no end
FEWEST_POINTS = 20
MOST_CELLS = 2_000_000
Pair = tuple[float, float]
Columns = dict[str, Floats]  # the class is a place in CLASSES


class Spread(Checked):
    """Normal or lognormal, by the value's own mean and standard deviation, or uniform between two ends."""

    normal: Pair | None = None
    lognormal: Pair | None = None
    uniform: Pair | None = None
    min: float = -math.inf
    max: float = math.inf

    @model_validator(mode="after")
    def _holds_something(self) -> Self:
        if [self.normal, self.lognormal, self.uniform].count(None) != 2:
            raise HazardError("give one of normal = [mean, sd], lognormal = [mean, sd] and uniform = [from, to]")
        if (self.lognormal and min(self.lognormal) <= 0) or not np.diff(self._whole().cdf([self.min, self.max])) > 1e-6:
            raise HazardError("it holds no values: give an sd above 0, and ends in rising order with values between")
        return self

    def _whole(self) -> Any:
        if self.uniform:
            return stats.uniform(self.uniform[0], self.uniform[1] - self.uniform[0])
        if self.lognormal:
            factor = 1 + (self.lognormal[1] / self.lognormal[0]) ** 2
            return stats.lognorm(math.sqrt(math.log(factor)), scale=self.lognormal[0] / math.sqrt(factor))
        return stats.norm(*self.normal or ())

    def quantiles(self, shares: Floats) -> Floats:
        low, high = self._whole().cdf([self.min, self.max])
        return np.asarray(self._whole().ppf(low + shares * (high - low)))

    @property
    def ends(self) -> Floats:
        return self.quantiles(np.array([0.0, 1.0] if self.uniform else [TAIL, 1 - TAIL]))


Input = Annotated[
    Annotated[Spread, Tag("distribution")] | Annotated[list[float], Field(min_length=1), Tag("list")],
    Discriminator(lambda given: "distribution" if isinstance(given, dict | Spread) else "list"),
    BeforeValidator(lambda given: [given] if isinstance(given, int | float) else given),
]


class Inputs(Checked):
    wind_speed: Input  # m/s at the site's mast
    wind_direction: Input  # that it comes from
    stability: list[Literal["A", "B", "C", "D", "E", "F"]] = Field(min_length=1)
    air_temperature: Input
    air_pressure: Input  # Pa
    leak_x: Input
    leak_y: Input
    leak_z: Input
    leak_azimuth: Input  # that it points to
    leak_rise: Input  # the sine of its angle above the level
    reservoir_bar: Input  # absolute
    reservoir_temperature: Input
    hole_mm: Input

    @field_validator("wind_speed", "air_pressure", "reservoir_bar", "hole_mm")
    @classmethod
    def _cut_at_zero(cls, given: Spread | list[float]) -> Spread | list[float]:
        if isinstance(given, list):
            return given
        return Spread.model_validate(given.model_dump(exclude_unset=True) | {"min": max(given.min, 0)})

    @property
    def spreads(self) -> dict[str, Spread]:
        return {name: it for name, it in self if isinstance(it, Spread)}

    @property
    def combinations(self) -> int:
        return math.prod(map(len, self._lists.values()))

    @property
    def _lists(self) -> dict[str, list[float]]:
        lists = {name: it for name, it in self if isinstance(it, list)}
        lists["stability"] = [list(CLASSES).index(name) for name in self.stability]
        return {name: sorted(set(values)) for name, values in lists.items()}

    def crossed(self, points: Columns) -> Columns:
        """Each point with every combination of the lists, point by point."""
        lists = np.array(list(itertools.product(*self._lists.values())), dtype=float)
        listed = np.tile(lists, (len(next(iter(points.values()))), 1)).T
        return dict(zip(self._lists, listed, strict=True)) | {k: it.repeat(len(lists)) for k, it in points.items()}

    def draws(self, count: int, random: np.random.Generator, winds: Floats | None) -> Columns:
        """From the true distributions. `winds` holds recorded pairs of speed and direction."""
        points = {name: it.quantiles(random.random(count)) for name, it in self.spreads.items()}
        if winds is not None:
            points["wind_speed"], points["wind_direction"] = random.choice(winds, count).T
        return points


class Box(Checked):
    """The space in which the cloud is counted. Its floor is the ground or a deck."""

    x: Pair
    y: Pair
    z: Pair


class StudySettings(Checked):
    budget: int = Field(1000, le=3000)  # runs
    methane: float = Field(100, ge=20, le=100)  # %; the rest is CO2
    leak_seconds: float = Field(15, gt=0)
    seconds: float = Field(30, gt=0, le=600)
    cell: float = Field(1, ge=0.1)  # m
    box: Box
    site: Site = Site()
    inputs: Inputs

    @field_validator("site", mode="before")
    @classmethod
    def _read(cls, given: Any, info: ValidationInfo) -> Any:
        return load_site(info.context / given) if isinstance(given, str) and info.context else given

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if not self.inputs.spreads:
            raise HazardError("nothing varies: give at least one input a distribution")
        least = FEWEST_POINTS * self.inputs.combinations
        require(f"the budget for {self.inputs.combinations} combinations of the lists", self.budget, least, math.inf)
        require("leak_seconds", self.leak_seconds, self.seconds / 10, self.seconds, "s")
        counts = {axis: (high - low) / self.cell for axis, (low, high) in self.box}
        for axis, count in counts.items():
            require(f"the box's number of cells in {axis}", count, 4, 1000)
        require("the number of cells", math.prod(counts.values()), 0, MOST_CELLS)
        ranges = {f"leak_{axis}": ends for axis, ends in self.box} | {"leak_rise": (-1, 1)}
        for name, (low, high) in ranges.items():
            given = getattr(self.inputs, name)
            for value in given.ends if isinstance(given, Spread) else given:
                require(f"{name}, at one end of its range,", round(value, 9), low, high)
        return self

    def with_winds(self, winds: Floats) -> "StudySettings":
        """The study whose design covers a record of the wind."""
        speed = Spread(uniform=(0, max(float(np.quantile(winds[:, 0], 1 - TAIL)), 1)))
        inputs = self.inputs.model_copy(update={"wind_speed": speed, "wind_direction": Spread(uniform=(0, 360))})
        return self.model_copy(update={"inputs": inputs})

    def design(self, seed: int) -> Columns:
        """Sobol points, uniform over each input's range, crossed with the lists."""
        spreads, count = self.inputs.spreads, self.budget // self.inputs.combinations
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that the count is no power of two
            shares = stats.qmc.Sobol(len(spreads), rng=seed).random(count).T
        points = {name: np.interp(at, (0, 1), spreads[name].ends) for name, at in zip(spreads, shares, strict=True)}
        return self.inputs.crossed(points)
