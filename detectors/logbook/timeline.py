"""A unit's events, from its periods and its tags' final labels. They come out the same however the readings arrive."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter, itemgetter

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.events import EventFrame
from steadywatch.detectors.logbook.cutter import Cutter, Doing
from steadywatch.detectors.logbook.orders import Orders
from steadywatch.detectors.logbook.track import ABSENT, BLIND, CALM, MOVING, OFF, Track
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Condition, unmet
from steadywatch.detectors.units.spans import FOREVER, NEVER, Span

MOST_TURNS = 128  # of one tag that wait for a silent one, whose last window then stays without data
SLIVERS_A_WINDOW = 30  # tags that begin or end this close together do so at once


@dataclass(slots=True)
class Timeline:
    """All before `done` has gone to the cutter. `periods` are the unit's, as far as they reach beyond that."""

    cutter: Cutter
    moves: dict[str, Track] = field(default_factory=dict)
    gates: dict[str, Track] = field(default_factory=dict)
    periods: list[Span] = field(default_factory=list)
    done: int = NEVER

    @property
    def tracks(self) -> list[Track]:
        return [*self.moves.values(), *self.gates.values()]

    @property
    def has_news(self) -> bool:
        return any(map(attrgetter("turns"), self.tracks))

    def ongoing(self) -> EventFrame | None:
        """The event that hasn't ended, as far as its labels are final."""
        end = min(self.done, self.cutter.calm_since or FOREVER) if self.cutter.doing == "steady" else self.done
        return self.cutter.ongoing(end) if self.cutter.doing and end > self.cutter.start else None

    def without(self, silent: Collection[str], clock: int, needed: Sequence[str]) -> list[EventFrame]:
        """The events that wait for `silent` tags or `needed` ones, should those never report. It changes nothing."""
        draft = deepcopy(self)
        if sum(it.give_up(clock) for it in draft.tracks if it.tag in silent) or not draft._is_whole(needed):
            return [*draft.cut(clock, needed), *filter(None, [draft.ongoing()])]
        return []

    def take(
        self,
        tag: str,
        required: bool,
        gate: Sequence[Condition] | None,
        samples: Rows,
        settled: Rows,
        options: TagOptions,
    ) -> None:
        """`gate` is what `running_when` asks of the tag."""
        for tracks in [self.moves] * required + [self.gates] * bool(gate):
            if len(samples):
                (tracks.get(tag) or tracks.setdefault(tag, Track(tag, tracks is self.gates))).hear(samples, options)
            if len(settled) and (track := tracks.get(tag)) and track.state != ABSENT:
                track.settle(settled, gate or (), options)

    def hear_orders(self, tag: str, conditions: Sequence[Condition], samples: Rows, options: TagOptions) -> None:
        self.cutter.orders.setdefault(tag, Orders()).hear(samples, conditions, options)

    def leave(self, tag: str, time: int) -> None:
        for track in (tracks[tag] for tracks in (self.moves, self.gates) if tag in tracks):
            track.leave(time)

    def anew(self) -> "Timeline":
        """For a clock that has stepped back. The usual lengths stay."""
        return Timeline(Cutter(self.cutter.unit, lengths=self.cutter.lengths))

    def add_period(self, start: int, end: int) -> None:
        """One that is open is given again as it grows."""
        self.periods = [*(period for period in self.periods if period[1] < start), [start, end]]

    def cut(self, until: int, needed: Sequence[str]) -> list[EventFrame]:
        """Every unit period before `until` has been added. The unit can't be judged without the `needed` tags."""
        tracks = self.tracks
        self._work_off(tracks, until, needed)
        crowded = max((it.turns[-MOST_TURNS // 2][0] for it in tracks if len(it.turns) > MOST_TURNS), default=None)
        if crowded is not None and (sum(it.give_up(crowded) for it in tracks) or not self._is_whole(needed)):
            self._work_off(tracks, crowded, needed)
        for kept in (self.moves, self.gates):
            for tag in [tag for tag, track in kept.items() if track.state == ABSENT and not track.turns]:
                del kept[tag]
        self.cutter.forget_orders(self.done)
        ended, self.cutter.ended = self.cutter.ended, []
        return ended

    def finish(self, needed: Sequence[str]) -> list[EventFrame]:
        """The record ends, and cuts the last event short."""
        end = max((track.time if track.state == ABSENT else track.known for track in self.tracks), default=NEVER)
        sliver = self._sliver(end)
        for track in self.tracks:
            if track.state != ABSENT:
                track.leave(end)
        ended, cutter = self.cut(end, needed), self.cutter
        if cutter.doing == "steady" and cutter.calm_since is not None:
            cutter.go("no_data", end)
            ended, cutter.ended = ended + cutter.ended, []
        last = self.ongoing()
        if last and last.kind == "no_data" and last.end - last.start <= sliver and ended:
            return [*ended[:-1], ended[-1]._replace(open=True)]
        return [*ended, last] if last else ended

    def _sliver(self, time: int) -> int:
        begun = (it for it in self.tracks if it.taken[1] != ABSENT or (it.turns and it.turns[0][0] <= time))
        return max((track.window for track in begun), default=0) // SLIVERS_A_WINDOW

    def _work_off(self, tracks: list[Track], until: int, needed: Sequence[str]) -> None:
        until = min(until, *(track.decided for track in tracks)) if tracks else NEVER
        if not self.done < until < FOREVER:
            return
        cutter, whole = self.cutter, None
        within = {(gate, state): set[str]() for gate in (False, True) for state in range(5)}
        for track in tracks:
            within[track.gate, track.taken[1]].add(track.tag)
        for time, moments in groupby(sorted(self._moments(tracks, until), key=itemgetter(0)), key=itemgetter(0)):
            for track, turn in (moment[1] for moment in moments if moment[1]):
                whole = None if ABSENT in (track.taken[1], turn[1]) else whole
                within[track.gate, track.taken[1]].remove(track.tag)
                within[track.gate, turn[1]].add(track.tag)
                track.taken = turn
                if not track.gate:
                    cutter.follow(track.tag, turn[1] == MOVING, time)
            whole = self._is_whole(needed) if whole is None else whole
            while self.periods and self.periods[0][1] <= time:
                del self.periods[0]
            self._go(self._doing(time, within, whole), time, within[False, MOVING], within[True, OFF])
        self.done = until

    def _is_whole(self, needed: Sequence[str]) -> bool:
        return not unmet(needed, {track.tag for track in self.tracks if track.taken[1] != ABSENT})

    def _moments(self, tracks: list[Track], until: int) -> Iterator[tuple[int, tuple[Track, list[int]] | None]]:
        """The times at which anything may change. A turn that comes too late counts from now."""
        for track in tracks:
            due = sum(turn[0] < until for turn in track.turns)
            yield from ((max(turn[0], self.done), (track, turn)) for turn in track.turns[:due])
            del track.turns[:due]
        edges = (max(edge, self.done) for period in self.periods for edge in period)
        yield from ((edge, None) for edge in edges if edge < until)

    def _doing(self, time: int, within: dict[tuple[bool, int], set[str]], whole: bool) -> Doing:
        """As the live state goes: one moving tag settles the matter, whatever is unknown about the others."""
        if self.periods and self.periods[0][0] <= time:
            return "steady"
        if within[True, OFF]:
            return "off"
        if within[True, BLIND] or not whole:
            return "no_data"
        return "moving" if within[False, MOVING] else "no_data" if within[False, BLIND] else "calm"

    def _go(self, doing: Doing, time: int, moving: Iterable[str], off: Iterable[str]) -> None:
        cutter = self.cutter
        is_first = cutter.doing == "no_data" != doing and not cutter.lengths
        if is_first and time - cutter.start <= self._sliver(time):
            cutter.doing = cutter.calm_since = None
        if doing == "off" and cutter.doing != "off":
            for tag in off:
                cutter.blame(tag, time, True)
        suspect = self._only_unwatched(cutter.start) if (cutter.doing, doing) == ("no_data", "moving") else ""
        cutter.go(doing, time, self._sliver(time) if doing == "off" else 0)
        if doing == "moving" and not (cutter.first and int(cutter.first[0]) <= time):  # else none can be earlier
            for tag in moving:
                shown = self.moves[tag].taken[2]
                cutter.blame(tag if shown != NEVER or tag == suspect else "", shown, tag in self.gates)
        elif doing == "off":
            cutter.first = []

    def _only_unwatched(self, since: int) -> str:
        """If all other tags were seen to stay calm, it moved first, although nobody saw when."""
        tags = [tag for tag, track in self.moves.items() if track.taken[1] != CALM or track.taken[0] > since]
        return tags[0] if len(tags) == 1 and self.cutter.origin == "steady" else ""
