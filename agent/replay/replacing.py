"""Which earlier results a replay replaces: those of its own tags and units, over the time for which it has readings."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from steadywatch.agent.connectors.influx.earlier import StoredPoint, StoredSeries
from steadywatch.agent.connectors.influx.lines import place_of
from steadywatch.agent.replay.results import Results, UnitResult
from steadywatch.agent.words import some
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.units.members import is_needed

_TAG_KINDS = ("state", "period")


class Replacement:
    """`choices` flags the points to delete. What stays is not overwritten either: see `may_write`.

    `has_readings` says whether InfluxDB holds any of a tag between two times.
    """

    def __init__(
        self, results: Results, stored: Sequence[StoredSeries], has_readings: Callable[[str, int, int], bool]
    ) -> None:
        self._results, self._has_readings, self._stretches = results, cache(has_readings), cache(self._find_stretches)
        self.choices: list[tuple[StoredSeries, list[bool]]] = []
        self.notes: list[str] = []
        self._taken: dict[bytes, range] = {}  # by another unit of the same name
        of_units = defaultdict(list)
        for series in stored:
            if series.kind not in _TAG_KINDS:
                of_units[series.names.get("unit")].append(series)
            elif series.names.keys() == {"tag"} and (tag := series.names["tag"]) in results.tags:
                self.choices.append((series, [self._covers(tag, it) for it in series.points]))
        for unit in results.units.values():
            self._choose(unit, of_units[unit.name])
        self._kept = {
            series.key: {point.nanoseconds for point, chosen in zip(series.points, flags, strict=True) if not chosen}
            for series, flags in self.choices
        }

    def may_write(self, line: bytes) -> bool:
        key, time = place_of(line)
        return time not in self._kept.get(key, ()) and time not in self._taken.get(key, ())

    def _choose(self, unit: UnitResult, stored: list[StoredSeries]) -> None:
        periods: dict[tuple[int, int], set[str]] = defaultdict(set)  # and their tags
        for series in stored:
            for point in series.points if series.kind == "unit_period" else ():
                periods[point.start, point.end].update([series.names.get("tag", "")] * point.has_mean)
        foreign = [tags for tags in periods.values() if not self._are_own(unit, tags)]
        if strangers := set().union(*foreign) or self._strange_blockers(unit, stored):
            self._leave_alone(unit, stored, strangers)
            stored = [series for series in stored if series.key not in self._taken]
        covers = self._unit_coverage(unit, periods)
        kept = {span for span, tags in periods.items() if not self._has_period(tags, StoredPoint(0, *span), covers)}
        open_since = {start for start, _ in kept} - {start for start, _ in periods.keys() - kept}

        def replaced(kind: str, point: StoredPoint) -> bool:
            if kind == "unit_period":
                return (point.start, point.end) not in kept
            return covers(point) and (kind in ("unit", "event") or point.start not in open_since)

        for series in stored:
            if series.kind in ("unit", "unit_period", "event") or _is_answered(unit, series):
                self.choices.append((series, [replaced(series.kind, point) for point in series.points]))

    def _are_own(self, unit: UnitResult, tags: set[str]) -> bool:
        """A tag that the settings have since taken out of the unit is no stranger, as long as it is replayed."""
        return not tags or (tags <= self._results.tags.keys() and not tags.isdisjoint(unit.tags))

    def _strange_blockers(self, unit: UnitResult, stored: list[StoredSeries]) -> set[str]:
        """A unit that has had no period yet shows its tags only by naming those that block it."""
        blockers = {it for series in stored for point in series.points for it in point.blocking.split(", ")[:20] if it}
        known = {part for name in (*self._results.tags, *unit.options.patterns) for part in name.split(", ")}
        return blockers - known

    def _leave_alone(self, unit: UnitResult, stored: list[StoredSeries], strangers: set[str]) -> None:
        times = [1000 * time for series in stored for point in series.points for time in (point.start, point.end)]
        for series in stored:
            if (tag := series.names.get("tag")) in strangers or tag not in unit.tags:
                self._taken[series.key] = range(min(times), max(times) + 1000)
        self.notes.append(
            f"InfluxDB has another unit {unit.name} at these times, with {some(sorted(strangers))}. Its results stay, "
            "and this one's are left out where they would mix: rename the unit, or replay all of those tags"
        )

    def _unit_coverage(
        self, unit: UnitResult, periods: dict[tuple[int, int], set[str]]
    ) -> Callable[[StoredPoint], bool]:
        """A unit does without a glob's member until that appears, unless an earlier period shows that it was there."""
        since = {}
        for tag in (tag for tag in unit.tags if is_needed(tag, unit.options)):
            first = self._results.tags[tag].info.first
            known = tag in unit.options.patterns or any(
                tag in tags for (_, end), tags in periods.items() if end < first
            )
            since[tag] = self._results.first if known else first

        def covers(point: StoredPoint) -> bool:
            present = [tag for tag, first in since.items() if first <= point.end]
            return bool(present) and all(self._covers(tag, point) for tag in present)

        return covers

    def _has_period(self, tags: set[str], period: StoredPoint, covers: Callable[[StoredPoint], bool]) -> bool:
        """An optional tag may have had holes, but it must have some readings."""
        return covers(period) and all(tag in self._results.tags and self._touches(tag, period) for tag in tags)

    def _covers(self, tag: str, point: StoredPoint) -> bool:
        """Other settings made a period span what is now a gap, or made the `unknown` in a gap begin at another time.

        Such a result came from these very readings if InfluxDB has no others there.
        """
        starts, ends = self._stretches(tag)
        first, last = bisect_right(starts, point.start) - 1, bisect_right(starts, point.end) - 1
        if first < 0:
            return False
        if point.start > ends[first] or point.end > ends[last]:
            return point.is_unknown and self._is_empty(tag, ends[last], point.end)
        return all(self._is_empty(tag, ends[each], starts[each + 1]) for each in range(first, last))

    def _is_empty(self, tag: str, after: int, before: int) -> bool:
        return before - after < DAY and not self._has_readings(tag, after, before)

    def _touches(self, tag: str, point: StoredPoint) -> bool:
        starts, ends = self._stretches(tag)
        return (last := bisect_right(starts, point.end) - 1) >= 0 and ends[last] >= point.start

    def _find_stretches(self, name: str) -> tuple[list[int], list[int]]:
        """The starts and the ends of the tag's runs of readings without a gap."""
        tag = self._results.tags[name]
        holds = tag.options.longest_silence or 0
        starts, ends, latest = [tag.info.first], [], tag.info.first
        for rows in self._results.rows(name):
            times = np.append(latest, rows.samples["time"])
            gaps = np.flatnonzero(np.diff(times) > (holds or tag.gap))
            starts += times[gaps + 1].tolist()
            ends += (times[gaps] + holds).tolist()
            latest = int(times[-1])
        return starts, [*ends, min(latest + holds, self._results.last)]


def _is_answered(unit: UnitResult, series: StoredSeries) -> bool:
    """Whether the replay's settings still give this KPI, or these balances."""
    return series.names.get("kpi") in unit.options.kpis if series.kind == "kpi" else bool(unit.options.balances)
