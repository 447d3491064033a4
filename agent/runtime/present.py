"""What may be shown as the present: a state is current only while its tag's newest reading is recent.

The engine says what happened at each reading's own time, and that is history. Every output that shows "now" gets it
through here, where a tag with no recent reading is stale, and blocks its units.
"""

from collections.abc import Sequence

from steadywatch.agent.runtime.silence import Silence
from steadywatch.agent.state.journal import Journal
from steadywatch.agent.state.recovery import unit_states
from steadywatch.detectors.events import Event, Sample, StateChange, UnitChange
from steadywatch.detectors.units.members import is_needed

SILENT = "no readings arrive"
OLD = "its readings are old: they are a backlog, or their sender's clock is behind"
UNDATED = "its last reading has waited, and lies in the future: check this machine's clock and the sender's"


class Present:
    def __init__(self, journal: Journal, silence: Silence) -> None:
        self._journal, self._silence = journal, silence
        self.hidden: dict[str, StateChange] = {}  # what is shown in place of these tags' own states
        self.unproven: set[str] = set()  # those of them whose newest reading is of an unknown age
        self._shown: dict[str, UnitChange] = {}
        self._true: dict[str, UnitChange] = {}
        self._hidden_in: dict[str, set[str]] = {}  # by unit: of the tags that it can't do without
        self._units_due: dict[str, None] = {}
        self._unsaid: list[Event] = []
        states = (state for state in journal.engine.states() if isinstance(state, StateChange))
        self._stale_at = {state.tag: state.since for state in states if state.reason == "stale"}

    def states(self) -> list[StateChange | UnitChange]:
        states = self._journal.engine.states()
        tags = [self.hidden.get(state.tag, state) for state in states if isinstance(state, StateChange)]
        return [*tags, *self._shown.values()]

    @property
    def has_news(self) -> bool:
        return bool(self._unsaid or self._units_due)

    def behind(self) -> int:
        """How many tags get only old readings. For any thread."""
        return sum(change.why is OLD for change in list(self.hidden.values()))

    def review(self) -> None:
        """Take the units as the engine has them: at the start, and under new settings."""
        self._true = {state.unit: state for state in unit_states(self._journal.engine)}
        self._shown = {unit: shown for unit, shown in self._shown.items() if unit in self._true}
        self._hidden_in, self._units_due = {}, dict.fromkeys(self._true)
        for tag in self.hidden:
            self._tell_units(tag)

    def hide(self, tag: str, since: int, why: str) -> None:
        """Until its next recent reading."""
        if tag not in self.hidden or (why is OLD and self.hidden[tag].why is not OLD):
            detector = self._journal.engine.detectors[tag]
            self.hidden[tag] = StateChange(tag, "unknown", since, "stale", why, detector.window, detector.tolerance)
            self._unsaid.append(self.hidden[tag])
            self._tell_units(tag)

    def _uncover(self, tag: str) -> None:
        if self.hidden.pop(tag, None):
            self._tell_units(tag)

    def show(self, events: Sequence[Event], now: int, retired: Sequence[str]) -> list[Event]:
        """`now` is the wall clock."""
        shown = self._unsaid
        hidden, surely_recent = self.hidden, now - self._silence.skew
        back: dict[str, bool] = {}  # hidden tags whose newest reading is recent, unless they have died since
        for event in events:
            if type(event) is Sample:
                if event.time < surely_recent and (since := self._silence.old_since(event.tag, event.time, now)):
                    self.hide(event.tag, since, OLD)
                    back[event.tag] = False
                elif event.tag in hidden:
                    back[event.tag] = event.tag not in self.unproven
                shown.append(event)
            elif type(event) is StateChange:
                if event.tag not in hidden:
                    shown.append(event)
                elif event.reason == "stale":
                    back[event.tag], hidden[event.tag] = False, event
                    shown.append(event)
            elif type(event) is UnitChange:
                self._true[event.unit], self._units_due[event.unit] = event, None
                shown += self._units()
            else:
                shown.append(event)
        for tag in filter(back.get, back):
            self._uncover(tag)
            if (detector := self._journal.engine.detectors.get(tag)) and detector.state:
                shown.append(detector.state)
        for tag in retired:
            self._stale_at.pop(tag, None)
            self.unproven.discard(tag)
            self._uncover(tag)
        self._unsaid = []
        return shown + self._units() if self._units_due else shown

    def for_the_record(self, events: Sequence[Event]) -> Sequence[Event]:
        """A state keeps its `since` across a silence. In a history, it must come after the stale that it ends."""
        if StateChange not in map(type, events):
            return events
        dated, read_at = list(events), 0
        for place, event in enumerate(events):
            if type(event) is Sample:
                read_at = event.time
            elif type(event) is StateChange and event.reason == "stale":
                self._stale_at[event.tag] = event.since
            elif type(event) is StateChange and (stale_at := self._stale_at.pop(event.tag, None)):
                dated[place] = event if event.since > stale_at else event._replace(since=max(read_at, stale_at))
        return dated

    def _tell_units(self, tag: str) -> None:
        for name in sorted(self._journal.units_of([tag])):
            if is_needed(tag, self._journal.plan.units[name]):
                members = self._hidden_in.setdefault(name, set())
                (members.add if tag in self.hidden else members.discard)(tag)
                self._units_due[name] = None

    def _units(self) -> list[Event]:
        changes: list[Event] = []
        for unit in filter(self._true.__contains__, self._units_due):
            before, change = self._shown.get(unit), self._doubted(self._true[unit])
            if before and before.state == change.state == "unknown":
                change = change._replace(since=before.since)
            if not before or before._replace(time=change.time) != change:
                self._shown[unit] = change
                changes.append(change)
        self._units_due = {}
        return changes

    def _doubted(self, change: UnitChange) -> UnitChange:
        """As the engine judges a unit with stale tags: off needs current gates, and transient a current tag too."""
        if not (hidden := self._hidden_in.get(change.unit)):
            return change
        gated = any(gate.tag in hidden for gate in self._journal.plan.units[change.unit].running)
        if change.state == "off" and not gated:
            return change
        blocking = tuple(sorted(hidden.union(change.blocking)))
        states = (self._journal.engine.detectors.get(tag) for tag in change.blocking if tag not in hidden)
        moving = any(each and each.state and each.state.state == "transient" for each in states)
        if change.state == "transient" and moving and not gated:
            return change._replace(blocking=blocking)
        since = min(self.hidden[tag].since for tag in hidden)
        return change._replace(state="unknown", since=since, blocking=blocking, time=max(since, change.time))
