"""A tag's state, as records that the compiled loop changes in place. They are stored by field name.

Rings are indexed by counters that only grow, masked by the ring's size, which is a power of two.
"""

import math
from typing import Annotated, Any

from steadywatch.detectors import tuning
from steadywatch.detectors.blocks import SAMPLE
from steadywatch.detectors.events import WARMING_UP
from steadywatch.detectors.state.records import Array, Code, Record, Single

NEVER = -(1 << 62)

# The two filtered series whose range the spread check takes.
SMOOTH, BOXED = range(2)

NEAR_CELLS = 11
_NODES = (tuning.TREES, 1 << tuning.DEPTH)


class Options(Record):
    """Filled from `TagOptions` by name. Zero means not given."""

    window: int
    gap: int
    longest_silence: int
    min_period: int
    cycle: int
    tolerance: float
    tolerance_share: float
    lowest: float
    highest: float
    totaliser: bool
    foresee: bool
    scored_outside: bool
    use_kelly: bool
    use_slope: bool
    use_forest: bool
    use_spread: bool
    use_screen: bool


class Clock(Record):
    window: int
    period: int
    gap: int
    bin: int
    latest: int = NEVER
    last_good: int = NEVER
    start: int = NEVER
    intervals_seen: int
    mismatches: int
    next_held: int
    held_until: int = NEVER
    unevenness: float
    intervals: Annotated[Array, ("f8", tuning.INTERVALS)]


class Sensor(Record):
    given: float = math.nan  # the last reading, good or bad
    accepted: float = math.nan
    value: float = math.nan
    last_change: float
    flat_since: int
    flat_count: int
    # A coarse sensor
    finest: float = math.nan
    quantum: float
    toggles: int
    # How restless it normally is
    turns: int
    since_turn: int
    turned_at: float
    turn_spacing: float
    turn_quanta: float
    squared_wait: float
    # Where it was stuck before a drop-out
    stuck_at: float = math.nan
    stuck_since: int
    stuck_count: int
    away: int
    # An analyser that holds its value between updates
    update: int
    punctual: int
    updated: bool
    # A set point: how often it has changed, and whether ever by less than a large step after a long hold
    steps: int
    stirred: bool
    # A totaliser that nobody declared
    born: int = NEVER
    climbing_since: int
    rises: int
    climbed: float
    frozen: bool
    flat: bool


class Saturation(Record):
    """`noise` is that of so many surveys of `plateaus`. The last `count` readings lay close around `level`."""

    highest: float = -math.inf
    lowest: float = math.inf  # of the plateaus
    plateaus: int
    noise: float
    since: int
    count: int
    level: float
    variance: float
    away: int


class Derived(Record):
    """The running total behind a cycle's mean or a totaliser's rate. `tail` and `head` index the trail."""

    tail: int
    head: int
    since: int = NEVER
    time: int
    value: float
    total: float
    mean: float = math.nan
    judged: float = math.nan
    slots: int
    next_slot: int
    means: Annotated[Array, ("f8", tuning.CYCLE_SLOTS)]
    # A totaliser's last gain, and the next one that is expected: by the microsecond, and how far off it tends to be
    gain: float
    gains: int
    counted_at: int
    heading: float  # a fading sum of them, whose sign is the direction
    pace: float
    noise: float
    largest_miss: float
    # What the last jumps took from the count, and how many in a row went backward
    fall: float
    fell_at: int
    backward: int
    # The first and the latest zero after a jump. `value` stays the count before them
    dropped_at: int = NEVER
    zero_at: int


class Extremes(Record):
    """Of the entries from `oldest` on. `high` and `low` are of those from `split` on."""

    oldest: int
    split: int
    high: float = -math.inf
    low: float = math.inf


class Window(Record):
    tail: int
    head: int
    origin_time: int
    last_bin: int = NEVER
    box_size: int = 1
    seen: int
    origin: float
    t: float
    x: float
    tt: float
    tx: float
    xx: float
    peak: float
    box_sum: float
    previous: float
    before_previous: float
    high: float = -math.inf
    low: float = math.inf
    ceiling: float = math.inf  # no entry's value lies beyond these two
    floor: float = -math.inf
    smooth: Extremes
    boxed: Extremes


class Fit(Record):
    count: int
    mean: float
    mean_t: float
    tt: float
    tx: float
    xx: float
    slope: float


class Summary(Record):
    """Of one rung's stretch. `nearest` is the mean of its newest quarter."""

    mean: float
    nearest: float
    deviation: float
    # Sizes, as logarithms
    spread: Single
    within: Single
    roughness: Single
    residual: Single
    last_step: Single
    usual: Single
    quietest: Single
    # Shapes, in deviations or as shares
    trend: Single
    ending: Single
    evenness: Single
    jump: Single


class Rung(Record):
    """The summary is out of date once `summarised` boxes have closed. Its `usual` weighs `learned` boxes."""

    means: Annotated[Array, ("f8", tuning.BOXES)]
    variances: Annotated[Array, ("f8", tuning.BOXES)]
    summarised: int
    learned: int
    summary: Summary


class Ladder(Record):
    """`ticks` have closed since the last gap. The open one lasts until `end`, and has `count` samples so far."""

    ticks: int
    end: int = NEVER
    count: int
    mean: float
    squares: float
    newest: float
    rungs: Annotated[list[Rung], len(tuning.RUNG_SHIFTS)]


class Span(Record):
    """The extremes of the level in the present block of time and in the one before, for each length of block."""

    boxes: int
    highs: Annotated[Array, ("f8", (len(tuning.SPAN_BLOCKS), 2))] = -math.inf  # type: ignore[assignment]
    lows: Annotated[Array, ("f8", (len(tuning.SPAN_BLOCKS), 2))] = math.inf  # type: ignore[assignment]


class Swing(Record):
    """The signal goes in `direction` from `start`, and has got to `extreme`. `even` counts cycles of one `length`."""

    direction: int = 1
    start: float = math.nan
    extreme: float = math.nan
    height: float
    turned_at: int = NEVER
    rose_at: int = NEVER
    length: int
    even: int


class Survey(Record):
    crossings: int
    mean: float
    spread: float
    residual: float
    slope: float
    half_cycle: float
    jitter: float
    smooth: float
    box: float
    correlation: float
    reversals: float
    jumpiness: float
    two_levels: float
    repeats: float
    trending: bool


class Noise(Record):
    sigma: float
    next_survey: int = NEVER
    surveys: int
    # The latest windows that were noise, their usual size and shape, and how many have failed since
    count: int
    total: int
    recent: Annotated[Array, ("f8", tuning.NOISE_HISTORY)]
    usual: float
    jitter: float
    smooth: float = 1.0
    box: float = 1.0
    correlation: float
    crossings: float
    repeats: float
    misses: int
    # For the checks
    span: float
    range_factor: float
    t_critical: float


class Screen(Record):
    time: int
    level: float
    rate: float
    activity: float
    started: bool
    # The sample at the cursor
    gate: float
    plain_gate: float
    miss: float
    residual: float
    offset: float
    score: float
    farthest: Annotated[Array, ("i8", 2)]
    asked: Annotated[Array, ("i8", 2)]
    suspect: bool
    # Suspects
    held: int
    rows: Annotated[Array, ("i8", tuning.LONGEST_SPIKE)]
    recent: int
    unsettled_until: int
    step: float
    stepped_to: float
    stepped_at: int = NEVER


class Habit(Record):
    """The last excursion, the quiet samples since, and how many like it came on time."""

    time: int
    size: float
    quiet: int
    interval: int
    alike: int
    usual: bool


class Forest(Record):
    seen: int
    next_fit: int
    random: int = tuning.FOREST_SEED
    unusual: float = 0.8  # for a score from outside
    points: Annotated[Array, ("i1", (tuning.FOREST_HISTORY, 2))]
    cut: Annotated[Array, ("i1", _NODES)]
    length: Annotated[Array, ("u1", _NODES)]
    near_lengths: Annotated[Array, ("u2", (NEAR_CELLS, NEAR_CELLS))]


class Checks(Record):
    """What the exact rule says of the window since `changed_at`. A one-way move in `direction` began at `move_from`."""

    calm: bool
    changed_at: int = NEVER
    tolerance: float = math.nan
    lenient_until: int = NEVER
    direction: int
    move_from: float


class Verdict(Record):
    """`level` ± `tolerance` is the band over the last `window`. The model was last asked at `asked_tick`."""

    state: int
    reason: int
    waiting: int = WARMING_UP
    announced: int = -1
    explained: bool
    judged_until: int = NEVER
    steady_since: int = NEVER
    steady_until: int = NEVER
    steady_level: float
    level: float
    tolerance: float = math.nan
    window: int
    odds: float = math.nan
    asked_tick: int
    asked_range: float


class Path(Record):
    """The cheapest path of final labels. From the row `since` on they may still turn, at an edge with this band."""

    steady: bool
    lead: float
    since: int
    level: float
    band: float
    left_level: float


class Outlook(Record):
    """When and where a settling tag is expected to be steady, and its value at the last fit."""

    next_fit: int = NEVER
    steady_at: int = NEVER
    level: float
    value: float


class OpenPeriod(Record):
    """`mean`, `tt`, `tx` and `xx` are of the judged values; `counted` is the true mean, or a totaliser's amount."""

    start: int
    end: int
    samples: int
    outliers: int
    trailing: int
    window: int
    weight: float
    mean: float
    mean_t: float
    tt: float
    tx: float
    xx: float
    min: float
    max: float
    last: float
    tolerance: float
    counted: float
    first_total: float
    open: bool
    flat: bool


class Queue(Record):
    """Rows before `tail` are settled, before `decided` labelled, before `cursor` judged, and before `head` taken."""

    tail: int
    decided: int
    cursor: int
    head: int
    good: int
    opened: bool
    prepared: bool


class Tag(Record):
    retuned: bool
    options: Options
    clock: Clock
    queue: Queue
    sensor: Sensor
    saturation: Saturation
    derived: Derived
    screen: Screen
    habit: Habit
    window: Window
    fit: Fit
    survey: Survey
    noise: Noise
    ladder: Ladder
    span: Span
    swing: Swing
    checks: Checks
    verdict: Verdict
    outlook: Outlook
    sample: Annotated[Any, SAMPLE]
    delayed: Ladder
    path: Path
    period: OpenPeriod
    forest: Forest


class Row(Record):
    """A reading that waits for its final label. The steady window that starts at it lies `rise` above it.

    `rise` is NaN where there is no such window, and infinite where the row is the first after a step. Until the
    row is decided, it is 0 if the checks found the window that ends at it calm, and `label` is steady if the live
    verdict was sure of that.
    """

    time: int
    judged: float
    rise: Single = math.nan
    label: Code
    reason: Code
    held: bool
    flat: bool


class Raw(Record):
    """The reading of a row that is judged by its mean or rate; and the plain mean, or the count without its resets."""

    value: float
    counted: float


class Entry(Record):
    """A sample in the window. Each series' `bounds`, high and low, count from its value."""

    time: int
    value: float
    bounds: Annotated[Array, ("f4", (2, 2))]


class Point(Record):
    time: int
    total: float
