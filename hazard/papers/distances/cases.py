"""The paper's cases, on its grid and between its points, and what our physics makes of them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.compiled import Floats, Mask
from steadywatch.hazard.dispersion import Limit, limits, plume_zone
from steadywatch.hazard.gases import GASES
from steadywatch.hazard.outflow import Vessel, liquid_leak
from steadywatch.hazard.papers.progress import Progress
from steadywatch.hazard.weather import Weather


class Substance(NamedTuple):
    name: str
    cold: float  # °C of cold storage
    alert: float | None  # AEGL-1, ppm
    tanks: tuple[tuple[float, float], ...]  # diameter and length


SUBSTANCES = {
    "NH3": Substance("ammonia", -33, 30, ((0.8, 2), (1.4, 6.2), (2.6, 7.6), (2.8, 8.8), (3.6, 13.6), (3.8, 16.29))),
    "Cl2": Substance("chlorine", -34, 0.5, ((1.2, 3.98), (1.6, 4.4), (2, 5.65), (2.4, 8), (2.6, 10.36), (3, 10.25))),
    "C2H4O": Substance(
        "ethylene oxide", 5, None, ((0.94, 2.12), (1.2, 3.98), (1.8, 5.25), (2.2, 7.1), (2.8, 7.11), (3, 10.25))
    ),
}
CLASSES = "ABCDDEF"  # D by day, then by night
WINDS = ((1,), (1, 2), (3, 4, 5), (4, 5, 6, 8), (3, 5, 7), (1, 2, 3, 5), (1, 1.5, 2, 2.5))
ROUGHNESSES, AIRS, FILLS, HOLES = (0.03, 0.1, 1), (-5, 15, 35), (5, 50, 85), (5, 15, 25, 35, 45)
FEATURES = ("class", "wind", "roughness", "air", "substance", "volume", "process temperature", "fill", "hole")
TEST_SHARE = 21_600 / 102_060


class LeakCase(NamedTuple):
    stability: int  # a place in CLASSES
    wind: float
    roughness: float
    air: float
    gas: str
    tank: tuple[float, float]
    cold: bool
    fill: float  # %
    hole: float  # mm

    @property
    def vessel(self) -> Vessel:
        return Vessel(self.gas, *self.tank, self.fill / 100, SUBSTANCES[self.gas].cold if self.cold else self.air)

    @property
    def features(self) -> tuple[float, ...]:
        weather, vessel = (self.stability + 1, self.wind, self.roughness, self.air), self.vessel
        return *weather, 1000 * GASES[self.gas].molar_mass, vessel.volume, vessel.temperature, self.fill, self.hole


def grid() -> list[LeakCase]:
    return [
        LeakCase(stability, wind, roughness, air, gas, tank, cold, fill, hole)
        for gas, substance in SUBSTANCES.items()
        for stability, winds in enumerate(WINDS)
        for wind, roughness, air, tank in itertools.product(winds, ROUGHNESSES, AIRS, substance.tanks)
        for cold, fill, hole in itertools.product((True, False), FILLS, HOLES)
    ]


def between(shares: Floats) -> LeakCase:
    """The case at nine independent shares of the grid's ranges, in the order of FEATURES."""

    def within(values: Sequence[float], share: float) -> float:
        return float(np.interp(share, np.linspace(0, 1, len(values)), values))

    stability, wind, roughness, air, gas, tank, cold, fill, hole = shares.tolist()
    stability, gas = int(stability * len(CLASSES)), list(SUBSTANCES)[int(gas * len(SUBSTANCES))]
    diameter, length = (within(sizes, tank) for sizes in zip(*SUBSTANCES[gas].tanks, strict=True))
    weather = within(WINDS[stability], wind), within(ROUGHNESSES, roughness), within(AIRS, air)
    return LeakCase(stability, *weather, gas, (diameter, length), cold < 0.5, within(FILLS, fill), within(HOLES, hole))


def zones(case: LeakCase) -> tuple[float, float]:
    """The intervention zone (to AEGL-2) and the alert zone (to AEGL-1, where there is one), in m."""
    weather = Weather(case.wind, 10, case.roughness, case.air, CLASSES[case.stability])
    release = liquid_leak(case.vessel, case.hole / 1000, weather)
    intervention = plume_zone(release, weather, limits(GASES[case.gas])[0])
    alert = SUBSTANCES[case.gas].alert
    return intervention.reach, replace(intervention, limit=Limit("AEGL-1", alert)).reach if alert else math.nan


def teach(cases: Sequence[LeakCase], progress: Progress) -> Floats:
    """A row of `zones` for each case."""
    rows = []
    for case in cases:
        rows.append(zones(case))
        progress(f"Physics of {len(cases):,} cases", len(rows), len(cases))
    return np.array(rows)


def held_out(cases: Sequence[LeakCase], random: np.random.Generator) -> Mask:
    """Test rows, as many for each substance, class, storage, tank, hole and fill as can be."""
    turns: dict[object, int] = {}
    rank = np.empty(len(cases))
    for row in random.permutation(len(cases)):
        stratum = cases[row]._replace(wind=0, roughness=0, air=0)
        turns[stratum] = turns.get(stratum, 0) + 1
        rank[row] = turns[stratum] + random.random()
    return np.asarray(rank < np.sort(rank)[round(TEST_SHARE * len(cases))])
