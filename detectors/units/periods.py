"""Unit periods: the overlap of the members' periods, found once every member has caught up."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from steadywatch.detectors.durations import HOUR
from steadywatch.detectors.events import Interim, TagMean, UnitPeriod, Unsound
from steadywatch.detectors.tuning import SHORTEST_TICKS
from steadywatch.detectors.units.means import FEWEST_ROWS
from steadywatch.detectors.units.members import Member
from steadywatch.detectors.units.spans import FOREVER, NEVER, Span, Spans, intersection
from steadywatch.detectors.units.stretches import merged

KEPT_ROWS = 64  # stay out of the means, in case a new member's first reading is that late
MOST_ROWS = 8192  # that wait for a slower tag's final labels; beyond it, neighbours are merged
PATIENCE_ROWS = 512  # how far a tag may run ahead of one that is overdue, before its older rows are merged
PATIENCE_SPANS = 256  # periods and runs that may end meanwhile, before the unit stops waiting
UNLEARNED_SILENCE = 6 * HOUR  # when a tag is overdue that has had too few readings to learn its rate

Found = UnitPeriod | Interim


@dataclass(slots=True)
class Overlap:
    """All up to `done` is reported or in the members' means. An open period is told at each multiple of `interval`.

    `awaited` holds each required name or glob that no tag meets, and since when; `waits` how long the others went
    unmet. No unit period reaches into those, or into the `holes`, where rows were not kept. Both run from after their
    first time to their second.
    """

    unit: str
    min_period: int = 0
    interval: int = 0
    done: int = NEVER
    countdown: int = 0  # readings until the next look at all members
    rounds: int = 0  # such looks so far
    members: dict[str, Member] = field(default_factory=dict)
    awaited: dict[str, int] = field(default_factory=dict)
    waits: dict[str, Span] = field(default_factory=dict)
    holes: list[Span] = field(default_factory=list)

    @property
    def clock(self) -> int:
        return max((member.latest for member in self.members.values()), default=NEVER)

    def collect(self, silent: set[str], *, tidy: bool) -> list[Found]:
        """Report the periods that have ended. With `tidy`, also cut the backlogs down."""
        if tidy:
            self._wait_for_overdue()
        elif not (self.interval or any(member.has_ended for member in self.members.values())):
            return []
        decided = self._decided(silent)
        limit = max((spans.last_end(decided) for spans in self._conditions()), default=NEVER)
        if self.interval and decided != FOREVER:
            limit = max(limit, (decided - 1) // self.interval * self.interval)
        if tidy and self._rows_back(2 * KEPT_ROWS) > NEVER:
            limit = max(limit, min(decided - 1, self._rows_back(KEPT_ROWS)))
        found = list(self._work_off(limit)) if limit > self.done else []
        if tidy:
            self._thin(MOST_ROWS)
        return found

    def known(self, silent: set[str]) -> tuple[int, Span | None]:
        """Just after `collect`: a time before which no other period can begin, and the open one if it will stand."""
        decided = self._decided(silent)
        start, end = next((piece for piece in self._pieces() if piece[1] > self.done), (FOREVER, FOREVER))
        if start > decided:
            return decided, None
        required = [it for it in self.members.values() if it.required and it.joined <= decided <= it.left]
        spans = []
        for member in required:
            mean = member.mean if start <= self.done else None
            times = member.backlog.between(max(start, self.done + 1), min(end, decided)).times
            ends = [*([mean.first, mean.last] if mean and mean.first is not None else []), *times[:1], *times[-1:]]
            if (terms := len(times) + (mean.terms if mean else 0)) < FEWEST_ROWS:
                return start, None
            spans.append((int(ends[0]), int(ends[-1]), terms))
        if not spans:
            return start, None
        firsts, lasts, counts = zip(*spans, strict=True)
        first, last = min(firsts), max(lasts)
        # As long as a window, it stands even if another tag joins.
        stands = self._is_long_enough(required, last - first, max(counts), joining=True)
        return (last, [first, last]) if stands else (start, None)

    def finish(self) -> list[Found]:
        end = max((max(member.latest, member.settled) for member in self.members.values()), default=NEVER)
        for member in self.members.values():
            member.close(end)
        for since in self.awaited.values():
            self._add_hole(since, FOREVER)
        return list(self._work_off(FOREVER))

    def meet(self, pattern: str, time: int) -> None:
        """A tag with this name or glob has its first reading. One that arrives later may have an earlier one."""
        if pattern in self.awaited:
            if pattern in self.waits:
                self._add_hole(*self.waits[pattern])
            self.waits[pattern] = [self.awaited.pop(pattern), time - 1]
        elif pattern in self.waits:
            self.waits[pattern][1] = min(self.waits[pattern][1], time - 1)

    def _conditions(self) -> list[Spans]:
        return [spans for member in self.members.values() for spans in member.conditions()]

    def _add_hole(self, after: int, until: int) -> None:
        holes = [*((start, end) for start, end in self.holes), (after, max(after, until))]
        self.holes = [list(hole) for hole in merged(holes)]

    def _rows_back(self, rows: int) -> int:
        backlogs = (member.backlog.times for member in self.members.values())
        return max((times[-rows] for times in backlogs if len(times) >= rows), default=NEVER)

    def _wait_for_overdue(self) -> None:
        """An overdue tag has a gap, or a buffer that is yet to come. So the others' rows wait, in bounded memory."""
        runs = (member.gate.spans.spans for member in self.members.values() if member.gate)
        started = (spans[-PATIENCE_SPANS][0] for spans in runs if len(spans) >= PATIENCE_SPANS)
        horizon, overdue = max([self._rows_back(PATIENCE_ROWS), *started]), list(self.awaited.values())
        for member in self.members.values():
            last_good = max(member.gate.time, member.joined) if member.gate else member.latest
            due = last_good + (member.silence or UNLEARNED_SILENCE)
            if due < horizon and member.left == FOREVER:
                member.pass_time(horizon)
                overdue += [due] if member.conditions() else []
        if not overdue or (after := min(overdue)) >= horizon:
            return
        ends = sorted(end for spans in self._conditions() for _, end in spans.spans if after < end <= horizon)
        if len(ends) > PATIENCE_SPANS:
            self._add_hole(after, ends[-PATIENCE_SPANS])
            for member in self.members.values():
                member.drop(after, ends[-PATIENCE_SPANS])
        self._thin(PATIENCE_ROWS, after, horizon)

    def _thin(self, most: int, after: int = NEVER, until: int = FOREVER) -> None:
        """A tag is waited for, however late its labels are. The others' rows make room."""
        if full := [member for member in self.members.values() if member.backlog.count(after, until) > most]:
            spans = (span for spans in self._conditions() for span in spans.spans)
            edges = np.unique(np.array([(start - 1, end) for start, end in spans], np.int64))
            for member in full:
                member.backlog.thin(after, until, most // 2, edges, by_time=member.step > 0)

    def _decided(self, silent: set[str]) -> int:
        decided = min(self.awaited.values(), default=FOREVER)
        for tag, member in self.members.items():
            if member.required:
                decided = min(decided, member.periods.decided, member.sure)
            elif member.optional and (member.step or tag not in silent):
                decided = min(decided, member.heard)
            if member.gate:
                decided = min(decided, member.gate.spans.decided)
        return decided

    def _pieces(self) -> list[Span]:
        if not any(member.required for member in self.members.values()):
            return []
        edges = [NEVER - 1, *(time for hole in self.holes for time in hole), FOREVER]
        pieces = [[after + 1, until] for after, until in zip(edges[0::2], edges[1::2], strict=True)]
        for after, until in self.waits.values():
            pieces = intersection(pieces, [[NEVER, after], [max(after, until) + 1, FOREVER]])
        for member in self.members.values():
            for condition in member.conditions():
                absent = [[member.left + 1, FOREVER]] if member.left != FOREVER else []
                pieces = intersection(pieces, condition.so_far() + absent)
        return pieces

    def _work_off(self, limit: int) -> Iterator[Found]:
        for start, end in self._pieces():
            if end <= self.done:  # said again by a detector that went back
                continue
            if start > self.done:
                yield from self._close(self.done)
            if start > limit:
                break
            yield from self._pour(max(start, self.done + 1), min(end, limit), end)
            if end > limit:
                break
            yield from self._close(end)
        self.done = limit
        self.waits = {pattern: wait for pattern, wait in self.waits.items() if wait[1] > limit}
        self.holes = [hole for hole in self.holes if hole[1] > limit]
        for member in self.members.values():
            member.drop(NEVER - 1, limit)
        self.members = {tag: member for tag, member in self.members.items() if member.left >= limit or member.mean}

    def _pour(self, start: int, until: int, end: int) -> Iterator[Interim]:
        """Add the rows from `start` to `until` to the means of a period that goes on to `end`."""
        counted = [member for member in self.members.values() if member.required or member.optional]
        last = min(until, end - 1, max(member.settled for member in counted))
        for due in range(start + -start % self.interval, last + 1, self.interval) if self.interval else ():
            for member in counted:
                member.pour(start, due)
            yield from (Interim(self.unit, so_far) for so_far in self._period(due) if so_far.end > due - self.interval)
            start = due + 1
        for member in counted:
            member.pour(start, until)

    def _close(self, end: int) -> list[UnitPeriod]:
        periods = self._period(end)
        for member in self.members.values():
            member.mean = member.coverage = None
        return periods

    def _period(self, end: int) -> list[UnitPeriod]:
        """The period that the means hold, if it is long enough to tell."""
        means = {tag: mean for tag, member in self.members.items() if (mean := member.mean) and mean.first is not None}
        required = {tag: m for tag, m in self.members.items() if m.required and m.joined <= end <= m.left}
        if not required or any(tag not in means or means[tag].terms < FEWEST_ROWS for tag in required):
            return []
        first = min(means[tag].first or 0 for tag in required)
        last = max(means[tag].last for tag in required)
        joining = any(member.required and member.joined == end + 1 for member in self.members.values())
        terms = max(means[tag].terms for tag in required)
        if not self._is_long_enough(required.values(), last - first, terms, joining=joining):
            return []
        rows = (TagMean(tag, mean.readings, *mean.result()) for tag, mean in sorted(means.items()))
        known = tuple(row for row in rows if math.isfinite(row.mean))
        return [UnitPeriod(self.unit, first, last, known, unsound=tuple(self._unsound(first, last, end)))]

    def _is_long_enough(self, required: Collection[Member], length: int, terms: int, *, joining: bool) -> bool:
        asked = max(self.min_period, *(member.min_period for member in required))
        shortest = asked or max(member.given_window for member in required)
        if not shortest and terms < SHORTEST_TICKS:
            return False  # two tags that step a moment apart leave such a sliver
        if joining:  # the tags that come first must not pass for the whole unit while the rest are still appearing
            shortest = max(shortest, *(member.window for member in required))
        return length >= max(shortest, 1)

    def _unsound(self, start: int, end: int, cut: int) -> Iterator[Unsound]:
        """A required tag was steady throughout, so it can only have been flat. The means hold all up to `cut`."""
        for tag, member in sorted(self.members.items()):
            if member.coverage:
                unnoticed = member.faults.unnoticed(NEVER if member.required else cut)
                flaws = member.coverage.flaws(tag, start, end, member.silence or UNLEARNED_SILENCE, unnoticed)
                yield from (flaw for flaw in flaws if flaw.flat or not member.required)
