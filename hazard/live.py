"""The reach if a holder tore now, from readings of which any may be lost."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from steadywatch.hazard.screening import Conditions, Finding, screen
from steadywatch.hazard.site import Holder, Site
from steadywatch.hazard.weather import STRONGEST, Weather

METHANES = (20, 40, 55, 75, 100)  # %, tried for a lost reading: more burns further, and less is heavier
HEAVY_METHANES = range(21, 60)  # % at which the gas may sink: there a little more or less moves its landing far
SEARCHED = frozenset({"methane", "wind_speed"})  # their worst case is no extreme
COARSE = 1.04
MARGIN = 0.95  # on the limits, where the worst case is searched for: it may lie between the values that are tried


class Quantity(NamedTuple):
    least: float
    most: float
    step: float  # a finer change isn't worth a new answer
    units: Mapping[str, float]
    near_zero: float = 0.0  # the most that a sensor reads when it has died

    def read(self, value: float, unit: str, high: float) -> float | None:
        """None for a reading that can't be true, or whose unit isn't known. `high` is the highest of late."""
        value *= self.factor(unit)
        if not self.least <= value <= self.most or (
            value < min(high / 100, self.near_zero) and high > 2 * self.near_zero
        ):
            return None
        return round(math.ceil(value / self.step - 1e-6) * self.step, 1)

    def factor(self, unit: str) -> float:
        """From this unit to the first, which also stands for none. NaN for one that isn't known."""
        return self.units.get(unit.lower().replace(" ", ""), math.nan) if unit else 1


PERCENT = dict.fromkeys(("%", "vol%", "vol.%", "vol-%", "%vol", "%v/v", "mol%"), 1.0)
MG_A_CUBIC_METRE = dict.fromkeys(("mg/m³", "mg/m3", "mg/nm³", "mg/nm3"), 0.706)  # of H2S at 20 °C; 7 % less at 0 °C
KNOTS = dict.fromkeys(("kn", "kt", "kts", "knots"), 0.5144)
SPEEDS = {"m/s": 1, "km/h": 1 / 3.6, "kph": 1 / 3.6, "mph": 0.447, **KNOTS}
QUANTITIES = {
    "h2s": Quantity(0, 1e5, 10, {"ppm": 1, "ppmv": 1, "%": 1e4, **MG_A_CUBIC_METRE}, near_zero=50),
    "methane": Quantity(METHANES[0], METHANES[-1], 0.5, PERCENT),
    "level": Quantity(0, 100, 1, PERCENT, near_zero=1),
    "wind_speed": Quantity(0, STRONGEST, 0.1, SPEEDS, near_zero=0.1),
    "wind_direction": Quantity(0, 360, 1, {"°": 1, "deg": 1, "degrees": 1, "grad": 1}),
}


def first_high(holder: Holder, quantity: str) -> float:
    """Before any reading. A site file's H2S is a design figure, so it rules out only what is under 10 ppm."""
    return {"h2s": min(holder.h2s, 1000), "level": 100, "wind_speed": 10}.get(quantity, 0)


def coarsened(seen: Mapping[str, Collection[float]], lost: Collection[str]) -> dict[str, tuple[float, ...]]:
    """A search for the worst methane or wind takes up to a second. So H2S and level are then rounded up, and a noisy
    one asks for few searches."""
    values = {name: tuple(each) for name, each in seen.items() if name != "wind_direction"}
    if SEARCHED.intersection(lost):
        for name in values.keys() & {"h2s", "level"}:
            steps = (math.ceil(math.log(max(value, 1), COARSE)) for value in values[name])
            values[name] = tuple(min(COARSE**step, QUANTITIES[name].most) for step in steps)
    return values


def if_torn(site: Site, holder: Holder, seen: Mapping[str, Collection[float]], lost: Collection[str]) -> list[Finding]:
    """The furthest finding of each kind, with the direction left open.

    `seen` holds the values that each quantity may have. For one that is `lost`, its worst case is tried as well.
    """

    def tried(name: str, *worst: Any) -> set[Any]:
        return {*seen.get(name, ()), *(worst if name in lost else ())}

    h2s, level = max(tried("h2s", holder.worst_h2s, holder.h2s)), max(tried("level", 100))
    margin = MARGIN if SEARCHED.intersection(lost) else 1
    furthest: dict[str, Finding] = {}

    def consider(methane: float, wind: float | None, among: Sequence[Weather] = ()) -> None:
        torn = holder.model_copy(update={"h2s": h2s, "level": level, "methane": methane})
        for found in screen(site, torn, Conditions(wind), among=among):
            limit = found.zone.limit
            widened = replace(found, zone=replace(found.zone, limit=limit._replace(ppm=margin * limit.ppm)))
            furthest[limit.kind] = max(furthest.get(limit.kind, widened), widened, key=lambda it: it.zone.reach)

    for methane, wind in product(tried("methane", *METHANES), tried("wind_speed", None)):
        consider(methane, wind)
    if "methane" in lost:
        weathers = list(dict.fromkeys(it.zone.weather for it in furthest.values()))
        for methane in HEAVY_METHANES:
            consider(methane, None, weathers)
    return list(furthest.values())
