"""What the engine says. Times are microseconds since 1970; a number that isn't known yet is NaN."""

import math
from typing import Literal, NamedTuple, get_args

Label = Literal["unknown", "steady", "transient", "outlier"]
Reason = Literal["", "warming_up", "gap", "bad_value", "frozen", "duplicate_time", "stale"]
State = Literal["unknown", "steady", "transient"]
Movement = Literal["", "trend", "step", "cycle", "count", "noise", "range", "pause", "spike"]
UnitState = Literal["unknown", "steady", "transient", "off"]
EventKind = Literal["steady", "off", "start_up", "shutdown", "upset", "no_data"]
Fault = Literal["silent", "bad_value", "frozen", "flat", "spiking", "noisier"]

# Arrays hold a label or a reason as its position in these.
LABELS: tuple[Label, ...] = get_args(Label)
REASONS: tuple[Reason, ...] = get_args(Reason)
MOVEMENTS: tuple[Movement, ...] = get_args(Movement)
UNKNOWN, STEADY, TRANSIENT, OUTLIER = range(4)
NO_REASON, WARMING_UP, GAP, BAD_VALUE, FROZEN, DUPLICATE_TIME, STALE = range(7)
NO_MOVEMENT, TREND, STEP, CYCLE, COUNT, NOISE, RANGE, PAUSE, SPIKE = range(9)


class Sample(NamedTuple):
    """One reading, judged at once. `value` is NaN for a bad reading, and only then.

    Each of `CHECKS` has its own verdict and its statistic. The tolerance band is `level` ± `tolerance`, around what is
    `judged`: the value, its mean over a cycle, or a totaliser's rate per hour. `window` is the time scale in force, and
    0 until it has been learned. `steady_chance` is the fitted verdict's, and NaN where the exact rule decides.

    `movement` is what the signal is doing, also within its tolerance: its `size` is a rate per hour for a trend or a
    count, and else a height; `cycle` is the length of one. A signal that is settling is expected to be steady after
    `steady_in`, which is otherwise 0, and at the level `settles_at`.
    """

    tag: str
    time: int
    value: float
    live: Label
    reason: Reason
    kelly: Label
    slope: Label
    forest: Label
    spread: Label
    kelly_share: float
    slope_t: float
    forest_score: float
    spread_range: float
    level: float
    tolerance: float
    window: int
    steady_chance: float = math.nan
    judged: float = math.nan
    movement: Movement = ""
    size: float = math.nan
    cycle: int = 0
    steady_in: int = 0
    settles_at: float = math.nan


class Check(NamedTuple):
    """`name` and `statistic` are its fields in a `Sample`, and so in every table, message and page."""

    name: str
    statistic: str
    title: str


CHECKS = (
    Check("kelly", "kelly_share", "Kelly-Hedengren"),
    Check("slope", "slope_t", "Slope test"),
    Check("forest", "forest_score", "Isolation Forest"),
    Check("spread", "spread_range", "Spread check"),
)
CHECK_NAMES = tuple(check.name for check in CHECKS)


class Final(NamedTuple):
    """A reading's final label. Each reading gets exactly one, in the order of the readings."""

    tag: str
    time: int
    value: float
    label: Label
    reason: Reason


class Outlier(NamedTuple):
    """The signal came back, at most three samples later: this reading's final label will be `outlier`."""

    tag: str
    time: int
    value: float


class StateChange(NamedTuple):
    """A tag's state, or the reason why it is unknown, changed. `why` is a sentence in the tag's units.

    `flat` marks a normally noisy tag that lies at exactly zero: it is off or dead.
    """

    tag: str
    state: State
    since: int
    reason: Reason
    why: str
    window: int
    tolerance: float
    flat: bool = False


class Period(NamedTuple):
    """A stretch of final `steady` at one level, ends included. `samples` and the statistics leave outliers out.

    They are of the judged values, but `mean` includes a cycle's pulses. Only a totaliser has an `amount`.
    """

    tag: str
    start: int
    end: int
    samples: int
    outliers: int
    mean: float
    std: float
    min: float
    max: float
    slope_per_hour: float
    window: int
    tolerance: float
    flat: bool = False
    amount: float = math.nan


class UnitChange(NamedTuple):
    """A unit's state, or the tags that block it, changed. `since` is when the state began.

    `planned` says that the plant asked for the stop or the move. It stays so until the unit is steady again, or trips.
    """

    unit: str
    state: UnitState
    since: int
    blocking: tuple[str, ...]
    time: int
    planned: bool = False


class TagMean(NamedTuple):
    """A tag's mean over a unit period. `std_error` allows for autocorrelation.

    The rest is for those in a balance; an unmeasured stream has no `mean`. `correction` is `reconciled` less `mean`,
    had no suspect been left out, and `bias` how much too high a suspect meter likely reads.
    """

    tag: str
    samples: int
    mean: float
    std_error: float
    reconciled: float = math.nan
    reconciled_std_error: float = math.nan
    correction: float = math.nan
    suspect: bool = False
    bias: float = math.nan

    @property
    def best(self) -> float:
        return self.mean if math.isnan(self.reconciled) else self.reconciled


class Kpi(NamedTuple):
    """`reason` says why there is no value, where there is none."""

    name: str
    value: float
    std_error: float
    reason: str


class Closure(NamedTuple):
    """The global test of a period's balances. `closes` is None where they leave nothing to test."""

    closes: bool | None
    chi_square: float
    chi_square_limit: float
    degrees_of_freedom: int
    why: str


class Unsound(NamedTuple):
    """A tag whose mean doesn't stand for the whole period. One that is only `flat` may have been off, and right."""

    tag: str
    reason: str
    flat: bool = False


class UnitPeriod(NamedTuple):
    """The overlap of a unit's required tags' periods, while it runs."""

    unit: str
    start: int
    end: int
    means: tuple[TagMean, ...]
    kpis: tuple[Kpi, ...] = ()
    closure: Closure | None = None
    unsound: tuple[Unsound, ...] = ()


class Interim(NamedTuple):
    """A unit period that is still open, from its start up to now. Only a unit with KPIs or balances gives these."""

    unit: str
    period: UnitPeriod


class EventFrame(NamedTuple):
    """One of a unit's events, by the final labels. The next begins at its `end`.

    usual: the median length of the unit's earlier events of the kind, or 0 while they are fewer than three.
    moving: for a move, how long each tag took part in it, the longest first.
    open: it has not ended, or the record's end cut it short.
    """

    unit: str
    kind: EventKind
    start: int
    end: int
    first_tag: str = ""
    planned: bool = False
    usual: int = 0
    moving: tuple[tuple[str, int], ...] = ()
    open: bool = False

    @property
    def is_trip(self) -> bool:
        return self.kind in ("upset", "shutdown") and not self.planned


class Symptom(NamedTuple):
    """A stretch in which a sensor looked faulty. It is a `Spell` only where the plant doesn't explain it."""

    tag: str
    fault: Fault
    start: int
    end: int
    spikes: int = 0


class Spell(NamedTuple):
    """A stretch in which a sensor was at fault."""

    tag: str
    fault: Fault
    start: int
    end: int


TagEvent = Sample | Final | Outlier | StateChange | Period
UnitEvent = UnitChange | UnitPeriod | Interim | EventFrame
Event = TagEvent | Symptom | UnitEvent
