"""The hybrid's thresholds and sizes. docs/detection.md tells how they work together."""

TINY = 1e-100  # stands in for a scale of zero
LARGEST_VALUE = 1e37  # gateways send the largest 32-bit float, 3.4e38, for "no value"

# Time
DEFAULT_WINDOW_PERIODS = 60
FEWEST_WINDOW_PERIODS = 5
FEWEST_JUDGED = 3  # a line through fewer samples has no residuals
GAP_WINDOWS = 0.25
GAP_PERIODS = 5
INTERVALS = 16  # how many of them the sample period is taken from
RATE_CHANGE = 2.5  # the window follows a sample rate that differs by this factor
RATE_CHANGE_CHECKS = 4  # ... for this many times INTERVALS
OPENING = 7  # readings that a new tag collects before it judges any
OPENING_ROWS = 64  # ... unless this many rows, good or bad, come first
HELD_PER_WINDOW = 60

# Size
WINDOW_BINS = 7200
MOST_PENDING = 1 << 20

# Outliers
LONGEST_SPIKE = 3
GATE_NOISES = 5.5
GATE_TOLERANCES = 1.5
GATE_ACTIVITY = 4.5  # times the mean miss of the recent forecasts
GATE_CAUTION = 12.0  # after this many samples, the first window's gate is twice as wide as it will be
MOST_ACTIVITY = 5.0  # times the window's spread or the tolerance
ACTIVITY_WEIGHT = 1 / 24
CERTAIN_GATES = 2.0  # a forest scores ten sigma and a million alike, so beyond this the size alone decides
LEVEL_GAIN = 0.6
RATE_GAIN = 0.25
CROWD = ((7, 5), (16, 7), (32, 10))  # so many suspects among so many rows are no spikes: the signal oscillates
UNSETTLED_ROWS = 8  # after a sudden move the forecast is poor, and a suspect is not called an outlier live
RETURN_RATIO = 2.0  # a spike is at least this much larger than the change of level across it

# Isolation Forest
TREES = 25
DEPTH = 6
TREE_SAMPLES = 64
FOREST_HISTORY = 256
FOREST_REFIT = 4096
FOREST_SEED = 42
FOREST_SCORE = 0.55

# Verdicts, in tolerances: the first of a pair applies on the way into steady, the second on the way out
SPREAD_LIMITS = (2.0, 2.6)
SLOPE_LIMITS = (2.0, 2.3)
SLOPE_NULL = 1.2
SLOPE_NULL_CORRELATED = 2.0
KELLY_LIMITS = (1.75, 2.2)
ERROR_ALLOWANCE = (0.65, 1.0)  # the share of its allowance for noise that Kelly-Hedengren or the slope test gets
NOISE_RANGE_MARGINS = (-1.3, 1.0)  # deviations to add to the bound on the range of noise
KELLY_NOISES = 4.5
KELLY_T = 2.0
KELLY_SHARE = 0.85
KELLY_COUNTED = 100  # in a longer window the share is counted on this many evenly spaced samples
SLOPE_Z = 2.5758293035489  # the normal quantile for alpha = 0.01, two-sided
BOXES_PER_WINDOW = 8
INDEPENDENT_BOXES = 20  # a sliding mean has about as many chances of an extreme
SWING_NOISES = 1.6
EDGE_NOISES = 3.5

# The learned tolerance
TOLERANCE_NOISES = 2.0
TOLERANCE_OF_READING = 0.001
TOLERANCE_OF_RANGE = 0.004
FINEST_INSTRUMENT = 1e-7  # noise below this share of the reading means that the zero is arbitrary
RANGE_FADE = 0.007  # a survey: a half-life of 50 windows
WILD_RANGE_NOISES = 10.0  # a range that would give a tolerance above this and the next is forgotten
WILD_RANGE_OF_READING = 0.01

# The shape of a window
TREND_SHARE = 0.45  # of the variance, for a trend to be dominant
CROSSING_BAND = 0.6  # deviations to either side of the trend
FEWEST_CROSSINGS = 3
WHITE_REVERSALS = 0.35  # the share of samples at which it turns; 2/3 for white noise
WHITE_JITTER = 0.6  # roughness over spread; 1 for white noise
RHYTHM = 0.65  # the autocorrelation that marks an oscillation
SHORT_RHYTHM = 0.82  # over fewer than three cycles, noise often looks rhythmic by chance
LONGEST_CYCLE = 0.6  # of the window
RHYTHM_LAGS = 40
HUM_CYCLES = 12  # an oscillation with this many cycles a window, present from the start, is the tag's noise
JUMPY = 2.0
HELD_REPEATS = 0.2  # the share of exact repeats that shows a historian's hand
HELD_TOLERANCES = 1.75  # held noise is smaller than this, or than the next
HELD_OF_READING = (0.05, 0.2)  # with fewer changes a window than the next, and with more
HELD_CHANGES = 10
DOUBTED_SURVEYS = 3

# The history of the noise; ratios are to its usual spread
NOISE_HISTORY = 48
SHAPE_MEMORY = 16
YOUNG_HISTORY = 6
YOUNG_MARGIN = 0.25
EVIDENCE_CROSSINGS = 5  # in all, before the noise counts as learned
NOISE_CREEP = 1.1  # up to here a window needs no test for rhythm
NOISE_JUMP = 1.5  # from here it is a change
CHANGE_SURVEYS = 6  # ... which ADWIN is asked about if it shows in nearly all of so many
LOUDER_SURVEYS = 2  # ... and which white noise must show in so many
SMOOTHER = 0.6  # of the usual roughness for its spread
WIDER_RATIO = 2.5  # from here, noise that isn't white must last ...
WIDER_QUARTERS = 16  # ... so many quarters of a window
QUIETEST_RATIO = 4.0
QUIETEST_FADE = 1.05  # a survey
NARROWER_SURVEYS = 3
FLAT_SURVEYS = 6
FLAT_OF_READING = 0.0025

# The noise in force
JITTER_ERROR = 2.0  # over the root of the count: how far roughness varies between windows by chance
ROUGH_OF_READING = 0.15  # the most noise that a higher level explains, if it is rough; and if it isn't
SMOOTH_OF_READING = 0.02
UNSEEN_WANDER = 4.0  # over the square of the crossings
UNSEEN_DRIFT = 1.2  # times the share of windows with a trend
SLOW_CROSSINGS = 5
SLOW_NOISE_TOLERANCES = 0.6
MOST_JITTERS = 2.5  # spread over roughness, as noise correlated at 0.8 has it

# Sensors
DEAD_CODES = (
    -32768.0,
    -32767.0,
    -9999.0,
    -99999.0,
    -999999.0,
    -999.0,
    -999.9,
    -999.25,
    32767.0,
    65535.0,
    9999.0,
    99999.0,
)
DEAD_CODE_DISTANCE = 0.25  # of the code
NOISY_SPACING = 6.0  # a noisy tag turns at least once in so many samples
NOISY_WAIT = 3.5  # ... after repeating its value at most about so often
FROZEN_WAITS = 12
NOISY_QUANTA = 1.25  # ... and on average it swings by more than so many of its smallest steps
FEWEST_TURNS = 12
TURN_MEMORY = 64
FEWEST_FROZEN = 8
QUANTUM_NOISE = 0.3
QUANTUM_TOLERANCES = 3.5  # a given tolerance this much finer than the resolution makes every toggle count
COARSEST_QUANTUM = 0.05  # of the reading

# Periods
CREEP_WEIGHT = 0.4
CREEP_NOISES = 4.0
STRAY_NOISES = 4.0
