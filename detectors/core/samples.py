"""What the loop says of each reading, and of each change of state."""

import math
from typing import Any

from steadywatch.detectors.checks.movement import describe, question_hold
from steadywatch.detectors.checks.settling import foresee
from steadywatch.detectors.compiled import compiled, inlined
from steadywatch.detectors.compiled.memory import at
from steadywatch.detectors.events import (
    COUNT,
    CYCLE,
    NO_MOVEMENT,
    NOISE,
    OUTLIER,
    SPIKE,
    STEADY,
    TRANSIENT,
    UNKNOWN,
    WARMING_UP,
)
from steadywatch.detectors.readings.derived import is_derived, reading_at
from steadywatch.detectors.state.layout import Tag
from steadywatch.detectors.state.workspace import CHANGE_NOTE, Workspace, new_note


@compiled
def _blank(sample: Any, window: int) -> None:
    sample.live = sample.kelly = sample.slope = sample.forest = sample.spread = UNKNOWN
    sample.kelly_share = sample.slope_t = sample.forest_score = sample.spread_range = math.nan
    sample.level = sample.steady_chance = sample.size = sample.settles_at = math.nan
    sample.movement, sample.cycle, sample.steady_in, sample.window = NO_MOVEMENT, 0, 0, window


@compiled
def announce(tag: Tag, work: Workspace, time: int) -> None:
    """Complete the tag's sample. Leave a note if the state is new, or a lasting cause of it has come to light."""
    sample, verdict = tag.sample, tag.verdict
    sample.level, sample.window = verdict.level, verdict.window
    sample.steady_chance = 1 / (1 + math.exp(-verdict.odds))
    sample.movement, sample.size, sample.cycle, sample.steady_in, sample.settles_at = (
        NO_MOVEMENT,
        math.nan,
        0,
        0,
        math.nan,
    )
    if verdict.state == UNKNOWN:
        _blank(sample, tag.clock.window)
    sample.time, sample.value, sample.tolerance = time, tag.sensor.value, verdict.tolerance
    sample.live, sample.reason = verdict.state, verdict.reason
    if verdict.state == TRANSIENT:
        describe(tag, work, time)
        if tag.options.foresee:
            foresee(tag, work, time)
    standing = verdict.state << 4 | verdict.reason << 1 | tag.sensor.flat
    lasting = sample.movement == CYCLE or sample.movement == COUNT or sample.movement == NOISE
    if standing != verdict.announced or (lasting and not verdict.explained):
        verdict.announced, verdict.explained = standing, lasting
        note = new_note(work, CHANGE_NOTE)
        note.sample, note.flat = sample, tag.sensor.flat
    if verdict.state == STEADY:  # after the note, whose words stand for as long as the state does
        question_hold(tag, work.entries, time)


@inlined
def write_sample(tag: Tag, work: Workspace, sample: Any, number: int, judged: bool) -> None:
    """Of the row with this number. A suspect isn't in the window, so the other checks' verdicts stand as they were."""
    row, state, screen = at(work.queue, number), tag.verdict.state, tag.screen
    sample.value = reading_at(tag.options, work, number) if tag.queue.opened else row.judged
    if not judged:
        _blank(sample, tag.clock.window)
        sample.time, sample.reason, sample.tolerance = row.time, row.reason or WARMING_UP, tag.verdict.tolerance
        sample.judged = math.nan if is_derived(tag.options) else sample.value
        return
    sample.judged, sample.forest_score = row.judged, screen.score
    sample.forest = OUTLIER if screen.suspect else UNKNOWN if state == UNKNOWN else STEADY
    if screen.held:
        sample.movement, sample.size = SPIKE, row.judged - tag.window.previous
        if state == STEADY or (state == TRANSIENT and number > screen.unsettled_until):
            sample.live = OUTLIER
