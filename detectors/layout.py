"""A tag's state, as named records that the compiled loop changes in place.

Rings are indexed by counters that only grow, masked by the ring's size, which is a power of two.
"""

import numpy as np

from steadywatch.detectors.compiled import Record
from steadywatch.detectors.tuning import (
    DEPTH,
    FOREST_HISTORY,
    INTERVALS,
    LONGEST_SPIKE,
    NOISE_HISTORY,
    TREE_SAMPLES,
    TREES,
)

NEVER = -(1 << 62)


def _record(ints: str = "", floats: str = "", flags: str = "", **parts: Record) -> np.dtype[np.void]:
    plain = [(name, kind) for names, kind in ((ints, "i8"), (floats, "f8"), (flags, "?")) for name in names.split()]
    return np.dtype([*plain, *parts.items()], align=True)


# `series` holds what the spread check takes extremes of, and `leaders` the queues of the candidates for each.
HIGH, LOW, BOX_HIGH, BOX_LOW = range(4)
ENTRY = _record(ints="time", floats="value", series=("f8", 4), leaders=("i8", 4))

OPTIONS = _record(
    ints="window gap longest_silence min_period",
    floats="tolerance tolerance_share lowest highest",
    flags="use_kelly use_slope use_forest use_spread scored_outside",
)
CLOCK = _record(
    ints="window period gap bin latest last_good start intervals_seen mismatches next_held held_until",
    intervals=("f8", INTERVALS),
)
WINDOW = _record(
    ints="tail head origin_time last_bin box_size seen",
    floats="origin t x tt tx xx peak box_sum previous before_previous high low",
    first_leader=("i8", 4),
    end_leader=("i8", 4),
)
FIT = _record(ints="count", floats="mean mean_t tt tx xx slope")
SURVEY = _record(
    ints="crossings",
    flags="one_signed",
    floats="half_cycle spread jitter smooth box correlation reversals jumpiness repeats",
)
NOISE = _record(
    ints="next_survey count total surveys evidence louder wider narrower flat doubted_until",
    floats="sigma usual usual_level jitter smooth box correlation crossings quietest drifting repeats "
    "range_high range_low span range_factor t_critical",
    flags="suspect_change",
    spreads=("f8", NOISE_HISTORY),
    levels=("f8", NOISE_HISTORY),
)
SCREEN = _record(
    ints="time held recent unsettled_until",
    floats="level rate activity gate miss residual change previous score step",
    flags="started",
    rows=("i8", LONGEST_SPIKE),
)
FOREST = _record(
    ints="seen next_fit random",
    history=("f4", (FOREST_HISTORY, 2)),
    feature=("u1", (TREES, 1 << DEPTH)),
    threshold=("f4", (TREES, 1 << DEPTH)),
    path=("f4", (TREES, 1 << DEPTH)),
)
SENSOR = _record(
    ints="flat_since flat_count toggles turns since_turn stuck_since stuck_count away",
    floats="accepted value stuck_at last_change finest quantum turned_at turn_spacing squared_wait turn_quanta",
    flags="frozen",
)
VERDICT = _record(
    ints="state reason announced kelly slope spread waiting judged_until steady_until run",
    floats="kelly_share slope_t spread_range level tolerance steady_level steady_tolerance",
    flags="was_steady",
)
PERIOD = _record(
    ints="start end run samples outliers trailing",
    floats="weight mean mean_t tt tx xx min max level last tolerance",
    flags="open",
)
QUEUE = _record(ints="tail cursor head good", flags="opened prepared")

# Progress through one call.
CALL = _record(ints="position settled notes through", flags="finishing")

TAG = _record(
    call=CALL,
    options=OPTIONS,
    clock=CLOCK,
    window=WINDOW,
    fit=FIT,
    survey=SURVEY,
    noise=NOISE,
    screen=SCREEN,
    sensor=SENSOR,
    verdict=VERDICT,
    period=PERIOD,
    queue=QUEUE,
    forest=FOREST,
    scratch=("f8", 2 * TREE_SAMPLES + (1 << DEPTH) + 1),
)

# Rare results, which Python turns into events. One step of the loop writes fewer than half of NOTES.
CHANGE_NOTE, PERIOD_NOTE, OUTLIER_NOTE = range(3)
NOTES = 32
NOTE = _record(
    ints="kind time end state reason samples outliers window",
    floats="value std min max rate step tolerance",
)
