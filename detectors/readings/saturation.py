"""An analyser that sits at the highest it has read, and has lost the noise of its other plateaus."""

import math

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.readings.derived import is_derived
from steadywatch.detectors.readings.sensor import is_noisy
from steadywatch.detectors.state.layout import NEVER, Tag


@inlined
def _highest(tag: Tag) -> float:
    """The span knows the past of a tag that was stored without its `highest`."""
    highs, longest = tag.span.highs, len(tuning.SPAN_BLOCKS) - 1
    return float(max(tag.saturation.highest, highs[longest, 0], highs[longest, 1]))


@inlined
def _is_at_top(tag: Tag, level: float) -> bool:
    """A wild stretch that passed for noise must not put every level at the top."""
    top, highest = tag.saturation, _highest(tag)
    return bool(highest - level <= min(tuning.TOP_NOISES * top.noise, tuning.TOP_SHARE * (highest - top.lowest)))


@compiled
def note_plateau(tag: Tag) -> None:
    """Take a survey that found noise. The mean is geometric, so that one wild stretch counts for little."""
    top, level, spread = tag.saturation, tag.survey.mean, tag.survey.spread
    if (
        is_derived(tag.options)
        or not is_noisy(tag.sensor)
        or (2 * spread < top.noise and _is_at_top(tag, level))
    ):
        return
    if 2 * tuning.SATURATED_NOISE * spread > top.noise and _highest(tag) - top.lowest <= tuning.PLAIN_GATE_NOISES * 2 * top.noise:
        top.plateaus = 0  # the record began in saturation
    top.plateaus, top.lowest = top.plateaus + 1, min(top.lowest, level)
    top.noise = spread * (top.noise / spread) ** (1 - 1 / min(top.plateaus, tuning.MEMORY))


@inlined
def follow_quiet(tag: Tag, time: int, value: float) -> None:
    """Take a good reading. A spike or a drop-out doesn't show that the sensor is alive."""
    top = tag.saturation
    off = value - top.level
    spike = abs(off) > tuning.PLAIN_GATE_NOISES * top.noise and top.count >= tuning.FEWEST_CHANGES
    top.away = top.away + 1 if spike and top.away < tuning.LONGEST_SPIKE else 0
    if top.away:
        return
    if abs(off) >= tuning.PLAIN_GATE_NOISES * tuning.SATURATED_NOISE * top.noise:
        top.since, top.count, top.level, top.variance = time, 1, value, 0.0
        return
    top.count += 1
    weight = max(1 / top.count, tag.clock.period / tag.clock.window / 2)
    top.level += weight * off
    top.variance = (1 - weight) * (top.variance + weight * off * off)


@inlined
def saturated_for(tag: Tag, time: int) -> int:
    """Or 0. One value alone is left to `stuck_for`, which knows how long it may last by chance, and what zero means."""
    top, sensor = tag.saturation, tag.sensor
    if top.count < tuning.FEWEST_CHANGES or top.away or tag.clock.held_until != NEVER:
        return 0
    one_value = sensor.flat_count >= (top.count if sensor.value else tuning.FEWEST_CHANGES)
    limit = tuning.SATURATED_NOISE * top.noise * (tuning.SATURATED_SLACK if sensor.frozen else 1.0)
    saturated = math.sqrt(top.variance) < limit and _is_at_top(tag, top.level) and not one_value
    return time - top.since + tag.clock.period if saturated else 0
