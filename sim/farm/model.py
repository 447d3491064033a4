"""The digester, the CHP and the weather together."""

from collections.abc import Mapping

import numpy as np

from steadywatch.detectors.blocks import Values
from steadywatch.sim.dynamics import Lags, Trajectory
from steadywatch.sim.farm import tags
from steadywatch.sim.farm.chp import Chp
from steadywatch.sim.farm.digester import Digester

# `feed` is a share of the design feed. `heater` and `engine` are 0 while they have failed.
DESIGN: Mapping[str, float] = {"feed": 1, "heater": 1, "engine": 1}


class Farm:
    def __init__(self, seed: int) -> None:
        biology, self._random = np.random.default_rng(seed).spawn(2)
        self._digester, self._chp, self._lag = Digester(biology), Chp(), Lags()

    def advance(self, minutes: Values, inputs: Mapping[str, Values]) -> Trajectory:
        digester, smooth = self._digester.advance(minutes, inputs)
        chp = self._chp.advance(minutes, inputs["engine"], digester[tags.GAS], smooth[tags.GAS], digester[tags.CH4])
        return Trajectory(digester | chp | self._weather(minutes), smooth)

    def _weather(self, minutes: Values) -> dict[str, Values]:
        """Spring in a west wind. Afternoons are warmer and windier, and fronts pass every day or two."""
        afternoon = np.cos(2 * np.pi * (minutes / 60 - 15) / 24)
        wind, veer, warmth = (
            self._lag(name, self._lag.wander(f"{name} front", self._random.standard_normal(len(minutes)), 1440), 90)
            for name in ("wind", "veer", "warmth")
        )
        return {
            tags.WIND_SPEED: 3.2 * np.exp(0.5 * wind + 0.25 * afternoon),
            tags.WIND_DIRECTION: 250 + 55 * veer,
            tags.AIR_TEMPERATURE: 10 + 4.5 * afternoon + 3 * warmth,
        }
