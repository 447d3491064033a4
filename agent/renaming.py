"""Messages with each sensor's aliases replaced by its tag."""

from dataclasses import replace

from steadywatch.agent.decoded import Decoded, Rejection
from steadywatch.detectors.aliases import Handover


class Renamer(Handover):
    def tag(self, name: str) -> str:
        return self.aliases.tag(name)

    def renamed(self, decoded: Decoded, now: int) -> Decoded:
        if not self.aliases.names:
            return decoded
        tag, readings, rejections = self.aliases.tag, [], [*decoded.rejections]
        # At one time, a tag's own name goes first.
        for name, time, value in sorted(decoded.readings, key=lambda it: (it[1] or now, tag(it[0]) != it[0])):
            if self.hears(name, time or now, value):
                readings.append((tag(name), time, value))
            elif not decoded.held:
                rejections.append(Rejection("duplicate", f"{name}: another name of {tag(name)} has readings too"))
        deaths = [tag(name) for name in decoded.deaths if self.in_use.get(tag(name), name) == name]
        declared = {tag(name): told for name, told in (decoded.declared or {}).items()}
        return replace(decoded, readings=readings, rejections=rejections, deaths=deaths, declared=declared)
