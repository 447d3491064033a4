"""[hazard]."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field

from steadywatch.agent.errors import UserError
from steadywatch.agent.fields import Location, Table, Text
from steadywatch.agent.ports import Connector, Host, Parts, Trial

if TYPE_CHECKING:
    from steadywatch.hazard.site import Site


class InputTags(Table):
    """The tag that gives each."""

    h2s: Text | None = None
    methane: Text | None = None
    level: Text | None = None
    wind_speed: Text | None = None
    wind_direction: Text | None = None


class HazardSettings(Connector, InputTags):
    """Its own tags serve every holder of the site, except where `holders` names others."""

    site: Location
    holders: dict[str, InputTags] = Field(default_factory=dict)

    def tags(self, holder: str) -> dict[str, str | None]:
        own = self.holders.get(holder, self)
        return {name: getattr(own, name) or getattr(self, name) for name in InputTags.model_fields}

    def load(self) -> "Site":
        from steadywatch.hazard import HazardError
        from steadywatch.hazard.site import load_site

        try:
            site = load_site(self.site)
        except HazardError as error:
            raise UserError(f"hazard.site: {error}") from None
        names = [holder.name for holder in site.holders]
        if not names:
            raise UserError(f"hazard.site: {self.site} has no holder: add [[holders]], as `hazard example` shows")
        if strangers := self.holders.keys() - names:
            raise UserError(f"hazard.holders: {self.site} has no {min(strangers)!r}: write one of {', '.join(names)}")
        return site

    def verify(self) -> None:
        self.load()

    def open(self, host: Host) -> Parts:
        from steadywatch.agent.connectors.hazard.reach import LiveReach

        return Parts(observer=LiveReach(self, host))

    def check(self, trial: Trial) -> Iterator[str]:
        for holder in self.load().holders:
            tags = (f"{name} from {tag or 'its worst case'}" for name, tag in self.tags(holder.name).items())
            yield f"{holder.name}: {', '.join(tags)}"
