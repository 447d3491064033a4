"""What the alerts need across a restart. It is committed along with the readings and the outboxes."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from steadywatch.detectors.alerts.plant import PlantAlerts
from steadywatch.detectors.alerts.spikes import Spike
from steadywatch.detectors.alerts.standing import Alert, AlertKey
from steadywatch.detectors.alerts.units import Imbalance
from steadywatch.detectors.upsets.course import Course
from steadywatch.detectors.upsets.starts import Start

UNIT_NOTES, SENSOR_NOTES, ALERT_NOTES = "metrics/", "sensors/", "alerts/"
FORMAT = 1


@dataclass(frozen=True, slots=True)
class _SavedUnits:
    format: int
    units: dict[str, Course]
    starts: dict[str, Start] = field(default_factory=dict)
    due: int | None = None
    imbalance: Imbalance | None = None


class _SavedSensor(NamedTuple):
    highest: float = 0.0
    spikes: tuple[Spike, ...] = ()
    until: int | None = None
    left: float | None = None
    zero_at: int | None = None


_UNITS, _SENSOR, _ALERT = TypeAdapter(_SavedUnits), TypeAdapter(_SavedSensor), TypeAdapter(Alert)


class AlertNotes:
    """`changed` collects the alerts that have started or cleared. Each `restore_` raises ValueError."""

    def __init__(self, plant: PlantAlerts) -> None:
        self._plant = plant
        self._saved: dict[str, bytes | None] = {}
        self.changed: set[AlertKey] = set()

    def save(self) -> dict[str, bytes | None]:
        """The notes that have changed."""
        upsets, spikes, notes = self._plant.upsets, self._plant.spikes, {}
        for unit in upsets.changed:
            if (note := self._unit(unit)) != self._saved.get(unit):
                notes[UNIT_NOTES + unit] = self._saved[unit] = note
        for tag in spikes.changed | (levels := upsets.levels).changed:
            spiking = spikes.spikes.get(tag, ()), spikes.until.get(tag)
            found = _SavedSensor(levels.highest.get(tag, 0.0), *spiking, levels.left.get(tag), levels.zero_at.get(tag))
            notes[SENSOR_NOTES + tag] = _SENSOR.dump_json(found) if any(found) else None
        for key in self.changed:
            alert = self._plant.standing.alerts.get(key)
            notes[ALERT_NOTES + "/".join(key)] = json.dumps(alert._asdict()).encode() if alert else None
        upsets.changed, upsets.levels.changed, spikes.changed, self.changed = set(), set(), set(), set()
        return notes

    def _unit(self, unit: str) -> bytes | None:
        upsets, units = self._plant.upsets, self._plant.units
        if not ((course := upsets.courses.get(unit)) and (start := upsets.starts.get(unit))):
            return None
        saved = _SavedUnits(FORMAT, {unit: course}, {unit: start}, units.due.get(unit), units.imbalances.get(unit))
        return _UNITS.dump_json(saved)

    def restore_units(self, key: str, note: bytes, now: float) -> None:
        """A note may hold several units; those that have left the settings are dropped."""
        found, upsets, units = _UNITS.validate_json(note), self._plant.upsets, self._plant.units
        if found.format != FORMAT:
            raise ValueError(f"the units' upsets are saved in format {found.format}, and this version reads {FORMAT}")
        self._saved[key] = note
        upsets.changed |= {key, *found.units}
        for unit in found.units.keys() & upsets.starts.keys():
            upsets.resume(unit, found.units[unit], found.starts.get(unit) or Start(), now)
            units.due |= {} if found.due is None else {unit: found.due}
            units.imbalances |= {unit: found.imbalance} if found.imbalance else {}

    def restore_sensor(self, tag: str, note: bytes) -> None:
        found, spikes, levels = _SENSOR.validate_json(note), self._plant.spikes, self._plant.upsets.levels
        levels.highest[tag] = found.highest
        levels.left |= {} if found.left is None else {tag: found.left}
        levels.zero_at |= {} if found.zero_at is None else {tag: found.zero_at}
        spikes.spikes |= {tag: found.spikes} if found.spikes else {}
        spikes.until |= {} if found.until is None else {tag: found.until}

    def restore_alert(self, _key: str, note: bytes) -> None:
        alert = _ALERT.validate_json(note)
        self._plant.standing.alerts[alert.key] = alert
