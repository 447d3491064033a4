"""Chooses the time scale where no window is given: after a move, the signal must hold in proportion to it.

So the crest of a swing and a pause in a start-up are no plateaus, however many samples they have.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled
from steadywatch.detectors.state.layout import NEVER, Move, Rung, Tag
from steadywatch.detectors.state.records import Ring


@compiled
def begin_move(move: Move, start: int) -> None:
    move.since, move.bands = start, 0


@compiled
def is_brief(calm: int, moved: int) -> bool:
    """Whether a calm is too short, for the move before it, to part that move from the next."""
    return calm < tuning.HOLD_SHARE / 2 * moved


@compiled
def follow_calm(move: Move, level: float, tolerance: float, window: int, time: int) -> None:
    """`level` is the window's mean, which stands for the window's middle."""
    move.high, move.low, middle = max(move.high, level), min(move.low, level), time - window // 2
    if move.since == NEVER or move.high - move.low > tuning.SPREAD_LIMITS[0] * tolerance:
        # After a real pause a new move begins, or the hold that is asked for could grow for ever.
        calm, moved = middle - move.calm_since, move.calm_since - move.since
        paused = not is_brief(calm, moved) and float(calm) * move.bands > tuning.PAUSE_BANDS * moved > 0
        if move.since == NEVER or paused:
            begin_move(move, time - window)
        move.high, move.low, move.calm_since = level, level, middle
        move.bands += 1


@compiled
def end_move(move: Move, ladder: Ring[Rung], time: int) -> None:
    move.ended = time
    for step in range(len(ladder)):
        ladder[step].move = 0.0


@compiled
def window_in_force(tag: Tag) -> int:
    return tag.clock.window if tag.options.window else max(tag.clock.window, tag.move.hold)


@compiled
def hold_needed(move: Move) -> int:
    """A share of the move's duration; less for a large move, whose end is soon plain."""
    share = min(tuning.HOLD_SHARE, tuning.HOLD_BANDS / max(move.bands, 1))
    return int(min(share * max(move.calm_since - move.since, 0), tuning.LONGEST_SCALE))
