"""A simulated biogas reforming plant, with the true state of every sample."""

from steadywatch.sim.scenarios import SCENARIOS
from steadywatch.sim.sensors import ALL_FAULTS, NO_FAULTS, Faults
from steadywatch.sim.simulation import START, Chunk, Simulation, Trip
from steadywatch.sim.tags import SAMPLE_PERIOD, TAGS, UNITS, mass_balance, recommended_plan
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
    "Signal",
    "Simulation",
    "Trip",
    "mass_balance",
    "recommended_plan",
]
