"""The engine's thresholds and sizes. docs/detection.md tells how they work together."""

from steadywatch.detectors.durations import MINUTE

TINY = 1e-100  # stands in for a scale of zero
ALIKE = 0.1  # two sizes that differ by this share are the same
PLAIN_NOISES = 4.0  # deviations that are beyond chance
MEMORY = 20  # of a running mean, in samples or surveys

# The shortest window, where none is given; and gaps
WINDOW_PERIODS = 60
WINDOW_UPDATES = 16  # of an analyser that holds its value
WINDOW_CYCLES = 6
FEWEST_PERIODS = 5  # in any window, or gap
FEWEST_JUDGED = 3  # a line through fewer samples has no residuals
GAP_WINDOWS = 0.25
PAUSE = 16  # times the usual interval between readings, or its unevenness
INTERVALS = 16  # how many of them the sample period is taken from
RATE_CHANGE = 2.5  # the window follows a sample rate that differs by this factor
RATE_CHANGE_CHECKS = 4  # ... for this many times INTERVALS
OPENING = 7  # readings that a forecast needs

# Size
WINDOW_BINS = 7200
MOST_PENDING = 1 << 20

# Cycles and totalisers
CYCLE_SLOTS = 15  # means in a cycle, of which the median is judged
CYCLE_JITTER = 0.3  # how far the cycles, or the pulses, of one habit may differ
RATE_WINDOWS = 0.25  # a totaliser's rate is taken over so much of the window
REGISTERS = (2.0**16, 2.0**32, 1.0)  # a counter wraps around at one of these, times a power of ten
ON_TIME = 1.5  # a count is due within this factor of its usual wait
JUMP_MISSES = 6.0  # a step back by so many mean misses of the expected gain is no noise
WRAP_MISSES = 30.0  # ... and a wrap-around is this many times what a gain can be off by
ZERO_WINDOWS = 4  # a running counter that falls to zero has stopped, once it has lain there for so long
LONGEST_BEAT = 130 * MINUTE  # a slower cycle may have real plateaus, and slower updates are a set point's
FEWEST_CYCLES = 2  # that were as long as the one before, for a cycle to be named

# The ladder. A tick is a window over WINDOW_PERIODS
BOXES = 8
RUNG_SHIFTS = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 13, 15)  # a rung's boxes are 2 ** shift ticks wide
SHORTEST_RUNG, WINDOW_RUNG = 1, 3
SHORTEST_TICKS = BOXES << RUNG_SHIFTS[SHORTEST_RUNG]
USUAL_BOXES = 128  # a rung's memory
SPAN_BLOCKS = (1 << 7, 1 << 10, 1 << 13)  # of four ticks

# The fitted verdict. Odds are natural logarithms, in favour of steady
PRIOR_ODDS = (0.6, 0.1)  # with no window given, and with one: plants are steadier than the fit's even examples
ENTER_ODDS, LEAVE_ODDS = 0.0, -1.5  # of the live label
PLAIN_STEP = 0.03  # of the reading. No earlier excursion makes it small
CELL_TICKS = 4  # how often a network is asked
SURE_TICKS, SURE_ODDS = 16, 2.5  # ... and how often while it is this sure
RANGE_JUMP = 1.25  # ... but at once where the window's range changes by this factor
STRAYED = 4.0  # tolerances from a steady level; a reading beyond that has the network asked at once
WIDE_TICKS = 40  # the widest cell of hindsight, where the live verdict was sure of steady
SWITCH_COST, MOST_ODDS = 3.0, 6.0  # of a change of the final label, and what one cell can add to pay for it
EDGE_TICKS, EDGE_DEVIATIONS, EDGE_TOLERANCES = 8, 3.5, 1.5  # how far a plateau reaches on, and within what band
CREEP_TOLERANCES, CREEP_OF_SPAN = 2.0, 0.03  # a learned period ends where its level has moved by both
# In windows, with none given and with one: the least and the most hindsight that a row is reviewed with, and its delay
HINDSIGHT = ((5.0, 7.0, 8.0), (1.0, 1.2, 1.4))
MOST_CELLS = 32
AHEAD_RUNGS, BEHIND_RUNGS = 7, 9

# Outliers
LONGEST_SPIKE = 3
GATE_NOISES = 3.0  # the forest decides from here
FAR_GATES = 3.0  # ... to here; beyond, the size alone
PLAIN_GATE_NOISES = 5.5  # this decides until the forest has grown
GATE_TOLERANCES = 1.5
ASKED_SHARE = 0.5
HABIT = 4  # spikes that were on time
HABIT_WINDOWS = 8  # ... and no further apart than this
LEVEL_GAIN = 0.6
CROWD = ((7, 5), (16, 7), (32, 10))  # so many suspects among so many rows are no spikes: the signal oscillates
RETURN_RATIO = 2.0  # a spike is at least this much larger than the change of level across it

# Isolation Forest
TREES = 25
DEPTH = 6
TREE_SAMPLES = 64
FOREST_HISTORY = 256
FOREST_BLOCK = 8  # samples, of which it learns two
FOREST_SEED = 42
UNUSUAL_DEVIATIONS = 2.0  # of the scores of the points that it grew from

# Verdicts, in tolerances: the first of a pair is strict, the second lenient
PLAIN_MOVE = 4.0  # which must be transient
SPREAD_LIMITS = (2.0, 2.6)
SLOPE_LIMITS = (2.0, 2.3)
KELLY_LIMITS = (1.75, 2.2)
DEVIATION_LIMITS = (1.75, 2.0)
NOISE_RANGE_MARGINS = (-1.3, 1.0)  # deviations to add to the bound on the range of noise
LENIENT_WINDOWS = 2.5
SLOPE_NULL = 1.2
SLOPE_NULL_CORRELATED = 2.0
KELLY_T = 2.0
KELLY_SHARE = 0.85
KELLY_COUNTED = 100  # in a longer window the share is counted on this many evenly spaced samples
BOXES_PER_WINDOW = 8
SWING_NOISES = 1.6
EDGE_LEAN = 0.3

# The checks' tolerance, where none is given
TOLERANCE_NOISES = 2.0
TOLERANCE_OF_READING, TOLERANCE_OF_SPAN = 0.001, 0.004
FLOOR_NOISES = 5.0  # ... but at most so many, once the noise is known

# The shape of noise
TREND_SHARE = 0.45  # of the variance, for a trend to be dominant
CROSSING_BAND = 0.6  # deviations to either side of the trend
FEWEST_CROSSINGS = 3
MANY_CROSSINGS = 5
WHITE_REVERSALS = 0.35  # the share of samples at which it turns; 2/3 for white noise
RHYTHM = (0.82, 0.65)  # the autocorrelation that marks an oscillation, with few crossings and with many
JUMPY = 2.0
TWO_LEVELS = 0.85
HELD_REPEATS = 0.2  # the share of exact repeats that shows a historian's hand
NOISE_HISTORY = 6  # windows
WIDER_RATIO = 2.5
SLOW_NOISE_TOLERANCES = 0.6  # slow noise is allowed for up to here
MOST_JITTERS = 2.5  # spread over roughness, as noise correlated at 0.8 has it

# Sensors
LARGEST_VALUE = 1e37  # gateways send the largest 32-bit float, 3.4e38, for "no value"
DEAD_CODES = (
    *(code / 10**places for code in (-32768, -32767, 32767, 65535) for places in range(4)),
    *map(float, (-999999, -99999, -9999, -999.9, -999.25, -999, 9999, 99999)),
)
DEAD_CODE_DISTANCE = 0.25  # of the code
WRAP_DISTANCE = 1e-4  # ... and for a counter, from the other end of its register
SMALL_CHANGE = 0.05  # of the reading
FEWEST_CHANGES = 12  # before a sensor's ways count as known
RISES_A_FALL = 1000  # a totaliser's
NOISY_SPACING = 6.0  # a noisy tag turns at least once in so many samples
NOISY_WAIT = 3.5  # ... after repeating its value at most about so often
NOISY_QUANTA = 1.25  # ... and on average it swings by more than so many of its smallest steps
SATURATED_NOISE = 1 / 20  # of the other plateaus'
SATURATED_SLACK = 1.1  # ... and this much more ends a saturation
TOP_NOISES = 2.0  # a level so near the highest reading is at the top
TOP_SHARE = 0.25  # ... if that is no more than this share of the way down to the lowest plateau
TURN_MEMORY = 64
QUANTUM_NOISE = 0.3
