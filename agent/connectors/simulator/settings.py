"""[simulator]."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field, field_validator

from steadywatch.agent.fields import Duration, Text
from steadywatch.agent.ports import Connector, Host, Parts, Trial


class SimulatorSettings(Connector):
    """The simulated plant as the source. With no `duration` it runs without end."""

    scenario: Text = "campaign"
    seed: Annotated[int, Field(ge=0)] = 0
    speed: Annotated[float, Field(gt=0)] = 1.0
    duration: Duration | None = None

    @property
    def reads(self) -> bool:
        return True

    def declared(self) -> Mapping[str, Mapping[str, Any]]:
        from steadywatch.sim import Simulation

        return {name: {"unit": tag.options.unit} for name, tag in Simulation(self.scenario).tags.items()}

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.simulator.source import simulated_plant

        return Parts(simulated_plant(self, host))

    def check(self, trial: Trial) -> Iterator[str]:
        trial.sightings.add(self.declared())
        yield f"{self.scenario}, at {self.speed:g} times real time"

    @field_validator("scenario")
    @classmethod
    def _known(cls, scenario: str) -> str:
        from steadywatch.sim import SCENARIOS

        if scenario not in SCENARIOS:
            raise ValueError(f"there is no {scenario!r}: write one of {', '.join(SCENARIOS)}")
        return scenario
