"""The sentence that is true of one sample, or of a tag's present state."""

import math
from functools import lru_cache

import numpy as np

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, format_duration
from steadywatch.detectors.events import TREND, Label, Reason, Sample
from steadywatch.detectors.options import TagOptions

_UNKNOWN: dict[Reason, str] = {
    "warming_up": "warming up: the first window isn't full yet",
    "gap": "readings were missing; waiting for a full window of {window}",
    "bad_value": "the readings are bad values",
    "frozen": "stuck at {value} for {window}, though normally noisy",
    "duplicate_time": "the tag already has a reading at this time",
    "stale": "no readings arrive",
}
FLAT = "exactly zero, though normally noisy: off or dead"

# Plants set their timers to round figures, and a measured cycle is good to a few per cent.
_ROUND_CYCLES = [n * size for size in (SECOND, MINUTE) for n in (5, 10, 15, 20, 30, 40, 45, 60, 90, 120)]
_ROUND_CYCLES += [n * HOUR for n in (3, 4, 6, 8, 12, 24)] + [7 * DAY]
_CYCLE_ERROR = 0.05
_BY_THE_HOUR = 10 * MINUTE  # a shorter window's trend is told by the minute


@lru_cache(maxsize=4096)
def _figure(value: float, scale: float = 0.0) -> str:
    """A number to two figures, or to two figures of `scale`, in plain digits where they are few."""
    size = abs(scale or value)
    if not (1e-6 < size < 1e12 and abs(value) < 1e12):
        return f"{value:z.3g}"
    text = f"{value:z.{max(1 - math.floor(math.log10(size)), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def round_as_said(samples: Rows) -> None:
    """Round their sizes and tolerances as a sentence does, so that many of them are alike."""
    by_minute = (samples["movement"] == TREND) & (samples["window"] < _BY_THE_HOUR)
    per = np.where(by_minute, 60, 1)
    figures = np.stack([samples["size"] / per, samples["tolerance"]])
    plain = (np.abs(figures) > 1e-5) & (np.abs(figures) < 1e11)  # well within those that get plain digits
    scales = 10 ** (1 - np.floor(np.log10(np.where(plain, np.abs(figures), 1)))).clip(0)
    sizes, samples["tolerance"] = np.where(plain, np.rint(figures * scales) / scales, figures)
    samples["size"] = sizes * per


def round_cycle(cycle: float) -> str:
    """
    >>> round_cycle(58.3 * MINUTE), round_cycle(7.04 * MINUTE)
    ('1h', '7min')
    """
    nearest = min(_ROUND_CYCLES, key=lambda each: abs(each - cycle))
    size = next(size for size in (DAY, HOUR, MINUTE, SECOND, 1) if cycle >= 2 * size or size == 1)
    return format_duration(
        nearest if abs(nearest - cycle) <= _CYCLE_ERROR * cycle else size * float(f"{cycle / size:.2g}")
    )


def hint(sample: Sample, options: TagOptions) -> str:
    """The line to add to the settings, where the signal shows a cycle or a count that they don't declare."""
    if sample.movement == "count":
        return "set totaliser = true to judge its rate"
    if sample.movement == "cycle" and not options.cycle:
        return f'set cycle = "{round_cycle(sample.cycle)}" to judge its mean'
    return ""


def _movement(sample: Sample, unit: str) -> str:
    size, window = f"{_figure(abs(sample.size))} {unit}".rstrip(), format_duration(sample.window)
    match sample.movement:
        case "trend":
            per, name = (1, "hour") if sample.window >= _BY_THE_HOUR else (60, "minute")
            rate = f"{_figure(abs(sample.size) / per)} {unit}".rstrip()
            return f"{'rising' if sample.size > 0 else 'falling'} {rate} per {name}"
        case "spike":  # it may yet prove a step, or a part of a steep ramp
            return f"just {'rose' if sample.size > 0 else 'fell'} by {size}"
        case "step":
            return f"stepped {'up' if sample.size > 0 else 'down'} by {size}"
        case "cycle":
            return f"oscillates over a range of {size}, and cycles every {round_cycle(sample.cycle)}"
        case "count":
            return f"only counts up, by {size} per hour on average"
        case "noise":
            return f"the noise alone, with a deviation of {size}, is too large"
        case "pause":
            return f"moved little within {window}, but has not held for long enough to be sure"
    return f"moved over a range of {size} within {window}"


def sentence(sample: Sample, options: TagOptions, label: Label | None = None) -> str:
    """Why the sample got its live label. Given the final `label`, a suspect is told as what it proved to be."""
    if sample.live == "unknown":
        value = f"{sample.value:.10g} {options.unit}".rstrip()
        return _UNKNOWN[sample.reason].format(window=format_duration(sample.window), value=value)
    unit = f"{options.unit} per hour".lstrip() if options.totaliser else options.unit
    subject = "the rate " if options.totaliser else "the mean over a cycle " if options.cycle else ""
    if sample.live == "steady" and not sample.movement:
        level = f"{_figure(sample.level, sample.tolerance)} {unit}".rstrip()
        what = f"{subject}held at {level} for {format_duration(sample.window)}"
    elif sample.movement == "spike" and (label or sample.live) == "outlier":
        size = f"{_figure(abs(sample.size))} {unit}".rstrip()
        what = f"a spike, {size} {'above' if sample.size > 0 else 'below'} the readings before it"
    else:
        what = f"{subject.rstrip()}: {_movement(sample, unit)}".removeprefix(": ")
    return "; ".join(filter(None, (what, f"tolerance ±{_figure(sample.tolerance)}", hint(sample, options))))
