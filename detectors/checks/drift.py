"""The drift check: is a move going on that is too slow to show in one window?

A stretch of the ladder is cut into five parts. It drifts if all four steps between them go one way, at an even pace:
so neither a step nor a move that has ended keeps it objecting. It misses swings, which are left to the other checks
and to the hold that `moves` asks for.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import compiled, seldom
from steadywatch.detectors.readings.ladder import box_mean, kept, width
from steadywatch.detectors.state.layout import Move, Rung
from steadywatch.detectors.state.records import Ring

_PARTS = 5


@compiled
def _even_move(rung: Rung, boxes: int) -> tuple[float, float]:
    """From the oldest part of `boxes` boxes to the newest, or 0 if the pace isn't even; and the last step."""
    newest = later = last = 0.0
    least, most = 1 / tuning.TINY, -1 / tuning.TINY
    for part in range(_PARTS):
        total = 0.0
        for age in range(part * boxes, (part + 1) * boxes):
            total += box_mean(rung, age)
        if part:
            least, most = min(least, later - total), max(most, later - total)
            if least * most <= 0:
                return 0.0, 0.0
        last = later - total if part == 1 else last
        newest, later = newest if part else total, total
    move = newest - later
    even = min(abs(least), abs(most)) * (_PARTS - 1) >= tuning.EVEN_PACE * abs(move)
    return move / boxes if even else 0.0, last / boxes


@seldom
def measure_drift(rung: Rung, shortest: int, longest: int) -> None:
    """Find the largest even move on a rung whose box has just closed."""
    rung.move = 0.0
    for boxes in tuning.PART_BOXES:
        part = boxes * width(rung)
        if _PARTS * boxes <= kept(rung) and shortest < _PARTS * part <= longest:
            move, last_step = _even_move(rung, boxes)
            if abs(move) > rung.move:
                rung.move, rung.rate, rung.reach = abs(move), last_step / part, _PARTS * part


@seldom
def find_drift(ladder: Ring[Rung], move: Move, limit: float, tolerance: float, time: int, quiet: int) -> None:
    """Set the rate and reach of the quickest drift over `limit`, and any cycle, that the present calm doesn't belie.

    `quiet` is how long the window has been free of movement, which its mean alone doesn't show.
    """
    calm = time - move.calm_since
    move.rate, move.cycle = 0.0, 0
    for step in range(len(ladder) - 1, -1, -1):
        rung = ladder[step]
        rate, cycle = rung.rate, rung.cycle
        if rung.move > limit and abs(rate) * calm < tuning.PLAIN_MOVE * tolerance:
            move.rate, move.reach = rate, rung.reach
        lately = time - rung.cycled_at < 2 * cycle + tuning.SURVEY_BOXES * width(rung)
        if lately and rung.swing > 2 * limit and min(calm, quiet) < cycle * (1 + tuning.CYCLE_JITTER):
            move.cycle, move.swing = int(cycle), rung.swing
