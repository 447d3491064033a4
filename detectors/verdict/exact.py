"""The exact rule: a window is calm only if none of the checks objects."""

from steadywatch.detectors import tuning
from steadywatch.detectors.checks.kelly import kelly_floor, kelly_share
from steadywatch.detectors.checks.slope import slope_error, slope_is_steep
from steadywatch.detectors.checks.spread import smooth_range, spread_is_wide
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.compiled.memory import Ring
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.noise.tolerance import tolerance_at
from steadywatch.detectors.state.layout import NEVER, Checks, Entry, Options, Tag

_LARGEST_T = 1e9  # of a perfect line


@inlined
def is_exact(options: Options) -> bool:
    """Whether this rule gives the labels. Otherwise its statistics are inputs of the fitted verdict."""
    return options.window > 0 and options.tolerance + options.tolerance_share > 0


@inlined
def _one_way_move(checks: Checks, level: float, drift: float) -> float:
    """How far the signal has gone since its `drift` over a window last fell under half a tolerance, or turned."""
    direction = int(drift > checks.tolerance / 2) - int(drift < -checks.tolerance / 2)
    if direction != checks.direction:
        checks.direction, checks.move_from = direction, level - drift / 2
    return direction * (level + drift / 2 - checks.move_from)


@inlined
def check_window(tag: Tag, entries: Ring[Entry], time: int) -> None:
    """Write each check's verdict into the sample, and their joint one into `checks`.

    Limits are lenient for a while after the strict ones were met. That stops chatter, yet is soon forgotten.
    """
    sample, options, checks, fit, noise, window = (
        tag.sample,
        tag.options,
        tag.checks,
        tag.fit,
        tag.noise,
        tag.clock.window,
    )
    tolerance = checks.tolerance = max(tolerance_at(options, noise, fit.mean), tuning.TINY)
    sample.slope_t = fit.slope / max(slope_error(fit), abs(fit.slope) / _LARGEST_T, tuning.TINY)
    sample.spread_range = smooth_range(tag.window, entries)
    on_its_way = _one_way_move(checks, fit.mean, fit.slope * window) >= tuning.PLAIN_MOVE * tolerance
    for lenient in range(1 + int(time <= checks.lenient_until)):
        sample.kelly_share = kelly_share(tag.window, entries, fit, kelly_floor(tolerance, noise.sigma, lenient))
        kelly = sample.kelly_share < tuning.KELLY_SHARE
        slope = slope_is_steep(fit, noise, window, tolerance, 0.0 if on_its_way else tuning.SLOPE_LIMITS[lenient])
        spread = spread_is_wide(tag.window, entries, fit, noise, tolerance, lenient)
        sample.kelly = TRANSIENT if kelly else STEADY
        sample.slope = TRANSIENT if slope else STEADY
        sample.spread = TRANSIENT if spread else STEADY
        checks.calm = not ((kelly & options.use_kelly) | (slope & options.use_slope) | (spread & options.use_spread))
        if checks.calm:
            checks.lenient_until = checks.lenient_until if lenient else time + int(tuning.LENIENT_WINDOWS * window)
            return
    checks.lenient_until = NEVER
