"""What the readings tell about the sensor itself: dead, stuck, coarse, holding each value, or counting."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.readings.derived import is_derived
from steadywatch.detectors.state.layout import NEVER, Clock, Options, Sensor, Tag

_SINGLE_PRECISION = 2e-7


@compiled
def _is_dead_code(value: float) -> bool:
    matches = 0
    for code in tuning.DEAD_CODES:
        matches += abs(value - code) <= _SINGLE_PRECISION * abs(code)
    return matches > 0


@inlined
def is_bad(sensor: Sensor, options: Options, value: float) -> bool:
    if not (abs(value) < tuning.LARGEST_VALUE and options.lowest <= value <= options.highest):
        return True
    if abs(value - sensor.accepted) <= tuning.DEAD_CODE_DISTANCE * abs(value):
        return False
    # The codes are the ends of registers, and a counter gets there from the other end too.
    wrapped = min(abs(sensor.accepted), abs(value + sensor.accepted)) <= tuning.WRAP_DISTANCE * abs(value)
    return _is_dead_code(value) and not (options.totaliser and wrapped)


@inlined
def is_alike(one: float, other: float) -> bool:
    return abs(one - other) <= tuning.ALIKE * abs(other)


@inlined
def _follow_quantum(sensor: Sensor, change: float, quick: bool) -> None:
    """A sensor is coarse if it soon takes back its smallest change, more than once. A set point's steps don't."""
    size = abs(change)
    if not is_alike(size, sensor.finest):
        if not size > sensor.finest:
            sensor.finest, sensor.toggles, sensor.quantum = size, 0, 0.0
    elif quick and is_alike(change, -sensor.last_change):
        sensor.toggles += 1
        if sensor.toggles >= 2 and size <= tuning.SMALL_CHANGE * abs(sensor.value):
            sensor.quantum = size


@inlined
def _follow_updates(sensor: Sensor, change: float, held_for: int) -> None:
    """An analyser changes a little, and on a beat. It may give the same value twice, or more."""
    beats = round(held_for / max(sensor.update, 1))
    on_beat = 1 <= beats <= tuning.LONGEST_SPIKE and is_alike(held_for / beats, sensor.update)
    sensor.updated = on_beat and sensor.flat_count > tuning.LONGEST_SPIKE
    small = abs(change) <= 2 * tuning.SMALL_CHANGE * abs(sensor.value)
    sensor.punctual = min(sensor.punctual + small, tuning.FEWEST_CHANGES) if on_beat else sensor.punctual - 2
    if sensor.punctual < 0:
        sensor.update, sensor.punctual = held_for, 0


@inlined
def update_interval(sensor: Sensor) -> int:
    return sensor.update if 2 * sensor.punctual >= tuning.FEWEST_CHANGES and sensor.update <= tuning.LONGEST_BEAT else 0


@inlined
def _follow_climb(sensor: Sensor, change: float, time: int) -> None:
    if change > 0:
        sensor.climbing_since = sensor.climbing_since if sensor.rises > 0 else time
        sensor.climbed = sensor.climbed + change if sensor.rises > 0 else change
        sensor.rises += 1
    else:
        sensor.rises -= tuning.FEWEST_CHANGES if -change > sensor.value / 2 else tuning.RISES_A_FALL  # a reset, or not


@inlined
def counting_rate(tag: Tag, time: int) -> float:
    """The mean rate of a tag that has climbed for most of its life, never fallen, and is still at it; else 0.

    It is a totaliser that nobody declared, and its count is no level, however slowly it rises.
    """
    sensor, window = tag.sensor, tag.clock.window
    lasted = time - sensor.climbing_since
    if sensor.rises < tuning.FEWEST_CHANGES or 2 * lasted < time - sensor.born or is_derived(tag.options):
        return 0.0
    lately = time - sensor.flat_since < max(window, tuning.FEWEST_PERIODS * lasted // sensor.rises)
    dying_away = sensor.last_change * sensor.rises < tuning.ALIKE**2 * sensor.climbed
    return sensor.climbed / lasted if lately and not dying_away else 0.0


@inlined
def is_set(tag: Tag, time: int) -> bool:
    """Whether `time` lies in a whole window's hold of a set point: a tag that has only ever stepped, far and seldom."""
    sensor = tag.sensor
    held = time < sensor.flat_since or tag.clock.last_good - sensor.flat_since >= tag.clock.window
    return sensor.steps > 0 and held and not (sensor.stirred or is_derived(tag.options))


@inlined
def _note_turn(sensor: Sensor) -> None:
    """The means take clipped values, so that one ramp or stall doesn't change what is normal."""
    sensor.turns += 1
    weight, clip = 1.0 / min(sensor.turns, tuning.TURN_MEMORY), 3.0
    sensor.turn_spacing += weight * (min(sensor.since_turn, clip * tuning.NOISY_SPACING) - sensor.turn_spacing)
    sensor.turn_quanta += weight * (
        min(abs(sensor.value - sensor.turned_at) / sensor.finest, clip) - sensor.turn_quanta
    )
    # Squared, since a dead band gives quick turns too, but with long waits among them.
    sensor.squared_wait += weight * (min(sensor.flat_count, clip * tuning.NOISY_SPACING) ** 2 - sensor.squared_wait)
    sensor.since_turn, sensor.turned_at = 0, sensor.value


@inlined
def follow_sensor(sensor: Sensor, window: int, ordinary: float, time: int, value: float) -> None:
    """Take a good reading. Changes up to `ordinary` are noise."""
    sensor.born = time if sensor.born == NEVER else sensor.born
    sensor.since_turn += 1
    sensor.away += 1
    if value == sensor.value:
        sensor.flat_count += 1
        return
    # A drop-out doesn't show that a stuck sensor is alive.
    returns = value == sensor.stuck_at and sensor.away <= tuning.LONGEST_SPIKE
    change = value - sensor.value
    if not returns and sensor.flat_count >= tuning.FEWEST_CHANGES and abs(change) > ordinary:
        sensor.stuck_at, sensor.stuck_since, sensor.stuck_count = sensor.value, sensor.flat_since, sensor.flat_count
        sensor.away = 0
    if not math.isnan(change):
        _follow_quantum(sensor, change, time - sensor.flat_since < window // 2)
        _follow_updates(sensor, change, time - sensor.flat_since)
        _follow_climb(sensor, change, time)
        large = abs(change) > 2 * tuning.SMALL_CHANGE * max(abs(value), abs(sensor.value))
        sensor.steps += 1
        sensor.stirred = sensor.stirred or not (large and time - sensor.flat_since >= 2 * window)
        if change * sensor.last_change < 0 and max(abs(change), abs(sensor.last_change)) <= ordinary and not returns:
            _note_turn(sensor)
        sensor.last_change = change
    sensor.value = value
    sensor.flat_since, sensor.flat_count = (sensor.stuck_since, sensor.stuck_count) if returns else (time, 1)


@inlined
def is_noisy(sensor: Sensor) -> bool:
    """It normally turns every few samples, and by more than its last digit."""
    restless = sensor.turns >= tuning.FEWEST_CHANGES and sensor.turn_spacing <= tuning.NOISY_SPACING
    return restless and sensor.turn_quanta > tuning.NOISY_QUANTA and sensor.squared_wait <= tuning.NOISY_WAIT**2


@inlined
def stuck_for(sensor: Sensor, clock: Clock, time: int) -> int:
    """How long a normally noisy tag has sat on one value; 0 for any other tag."""
    if sensor.flat_count < tuning.FEWEST_CHANGES or clock.held_until != NEVER:
        return 0
    by_chance = sensor.flat_count < tuning.FEWEST_CHANGES * math.sqrt(sensor.squared_wait)
    return time - sensor.flat_since + clock.period if is_noisy(sensor) and not by_chance else 0
