"""The spells in which a sensor was at fault: its symptoms, less the time in which the plant explains them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate

from steadywatch.detectors.events import EventFrame, EventKind, Spell, Symptom
from steadywatch.detectors.logbook.watch import SPIKES, Life
from steadywatch.detectors.units.spans import NEVER
from steadywatch.detectors.units.stretches import Stretch, merged, outside, total, within

_RUNNING: tuple[EventKind, ...] = ("steady", "upset", "start_up", "shutdown")
_DISTURBED: tuple[EventKind, ...] = ("off", "upset", "start_up", "shutdown")


def find_spells(
    symptoms: Iterable[Symptom],
    lives: Collection[Life],
    events: Iterable[EventFrame],
    units_of: Callable[[str], Sequence[str]],
) -> list[Spell]:
    """By tag, and then by time. `lives` are those of the whole plant."""
    now = max((life.last for life in lives), default=NEVER)
    dead = (Symptom(it.tag, "silent", it.last, now) for it in lives if 0 < it.gap < now - it.last)
    symptoms = [*symptoms, *dead]
    plant, times = _Witnesses(symptoms, lives), _UnitTimes(events, units_of)
    noisy: dict[str, list[Stretch]] = defaultdict(list)
    for it in sorted(it for it in symptoms if it.fault == "noisier"):
        noisy[it.tag].append((it.start, it.end))

    def blamed(symptom: Symptom) -> list[Stretch]:
        tag, fault, start, end, spikes = symptom
        if fault == "silent":
            return plant.reported(start, end, tag)
        if fault == "spiking":
            pieces = outside(merged([*times.in_all(tag, _DISTURBED, start, end), *noisy[tag]]), start, end)
            return pieces if spikes * total(pieces) > (SPIKES - 0.5) * (end - start) else []
        return outside(times.in_all(tag, ("off",), start, end), start, end) if fault == "noisier" else [(start, end)]

    spells = [Spell(it.tag, it.fault, *piece) for it in symptoms if it.fault != "flat" for piece in blamed(it)]
    spells += _flat_spells([it for it in symptoms if it.fault == "flat"], times)
    return sorted(spells, key=lambda spell: (spell.tag, spell.start, spell.fault))


def _flat_spells(flats: Iterable[Symptom], times: "_UnitTimes") -> Iterator[Spell]:
    """A flow is rightly zero while its unit trips. So are several that come on only some time after a start."""
    late: dict[int, list[Spell]] = defaultdict(list)  # by the start
    for tag, _, start, end, _ in flats:
        for piece in within(times.in_any(tag, _RUNNING), start, end):
            if not within(times.in_any(tag, ("steady",)), *piece):
                continue
            if piece[0] > start and piece[1] == end and within(times.in_any(tag, _RUNNING), end, end + 1):
                late[piece[0]].append(Spell(tag, "flat", *piece))
            else:
                yield Spell(tag, "flat", *piece)
    yield from (spells[0] for spells in late.values() if len(spells) == 1)


def _rounded_up(gap: int) -> int:
    """To four binary digits."""
    step = 1 << max(gap.bit_length() - 4, 0)
    return -(-gap // step) * step


class _Witnesses:
    """Whether any tag reported. One that is slower than a silence is long can't tell."""

    def __init__(self, symptoms: Iterable[Symptom], lives: Iterable[Life]) -> None:
        silences: dict[str, list[Stretch]] = defaultdict(list)
        for it in symptoms:
            silences[it.tag] += [(it.start, it.end)] * (it.fault == "silent")
        runs: dict[int, list[Stretch]] = defaultdict(list)  # by their tags' gaps, rounded up to a few values
        self._gaps = {life.tag: life.gap for life in lives}
        for life in (life for life in lives if life.gap):
            runs[_rounded_up(life.gap)] += outside(merged(silences[life.tag]), life.first, life.last)
        self._paces = sorted(runs)
        quicker = accumulate((merged(runs[pace]) for pace in self._paces), lambda a, b: merged(a + b))
        self._reporting: list[list[Stretch]] = [[], *quicker]

    def reported(self, start: int, end: int, tag: str) -> list[Stretch]:
        """When all fall silent, one is the first by a moment. That is shorter than its gap."""
        reporting = self._reporting[bisect_right(self._paces, end - start)]
        pieces, gap = within(reporting, start, end), self._gaps.get(tag, 0)
        return [it for it in pieces if it == (start, end) or it[1] - it[0] > gap]


class _UnitTimes:
    """When a tag's units were in events of some kinds."""

    def __init__(self, events: Iterable[EventFrame], units_of: Callable[[str], Sequence[str]]) -> None:
        self._events: dict[str, list[EventFrame]] = defaultdict(list)
        for event in events:
            self._events[event.unit].append(event)
        self._units_of, self._shared = cache(lambda tag: tuple(units_of(tag))), cache(self._stretches)

    def in_any(self, tag: str, kinds: tuple[EventKind, ...]) -> list[Stretch]:
        return self._shared(self._units_of(tag), kinds)

    def in_all(self, tag: str, kinds: tuple[EventKind, ...], start: int, end: int) -> list[Stretch]:
        """Between two times."""
        units = self._units_of(tag)
        pieces = [(start, end)] if units else []
        for unit in units:
            pieces = [part for piece in pieces for part in within(self._shared((unit,), kinds), *piece)]
        return pieces

    def _stretches(self, units: tuple[str, ...], kinds: tuple[EventKind, ...]) -> list[Stretch]:
        return merged((it.start, it.end) for unit in units for it in self._events[unit] if it.kind in kinds)
