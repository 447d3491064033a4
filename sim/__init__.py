"""Two simulated biogas plants, with the true state of every sample. `TAGS` and `UNITS` are the reformer's."""

from steadywatch.sim.reformer.tags import TAGS, UNITS, mass_balance
from steadywatch.sim.sensors import ALL_FAULTS, NO_FAULTS, Faults, MeterFault
from steadywatch.sim.simulation import SAMPLE_PERIOD, SCENARIOS, START, Chunk, Simulation, Trip, recommended_plan
from steadywatch.sim.truth import UNSCORED, Signal

__all__ = [
    "ALL_FAULTS",
    "NO_FAULTS",
    "SAMPLE_PERIOD",
    "SCENARIOS",
    "START",
    "TAGS",
    "UNITS",
    "UNSCORED",
    "Chunk",
    "Faults",
    "MeterFault",
    "Signal",
    "Simulation",
    "Trip",
    "mass_balance",
    "recommended_plan",
]
