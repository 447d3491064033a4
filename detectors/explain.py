"""The sentence that goes with each change of state."""

import math

from steadywatch.detectors.durations import HOUR, MINUTE, format_duration
from steadywatch.detectors.events import Reason

_UNKNOWN: dict[Reason, str] = {
    "warming_up": "warming up: the first window isn't full yet",
    "gap": "readings were missing; waiting for a full window of {window}",
    "bad_value": "the readings are bad values",
    "frozen": "stuck at {value} for {window}, though normally noisy",
}


def _figure(value: float, scale: float = 0.0) -> str:
    """A number to two figures, or to two figures of `scale`, in plain digits where they are few."""
    size = abs(scale or value)
    if not (1e-6 < size < 1e12 and abs(value) < 1e12):
        return f"{value:.3g}"
    text = f"{value:z.{max(1 - math.floor(math.log10(size)), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _with_unit(number: str, unit: str) -> str:
    return f"{number} {unit}".rstrip()


def why_unknown(reason: Reason, value: float, window: int, unit: str) -> str:
    return _UNKNOWN[reason].format(window=format_duration(window), value=_with_unit(f"{value:.10g}", unit))


def why_steady(level: float, tolerance: float, window: int, unit: str) -> str:
    """
    >>> why_steady(350.123, 0.3, 90 * MINUTE, "Nm³/h")
    'held at 350.12 Nm³/h for 90min; tolerance ±0.3'
    """
    held = _with_unit(_figure(level, tolerance), unit)
    return f"held at {held} for {format_duration(window)}; tolerance ±{_figure(tolerance)}"


def why_transient(step: float, rate: float, swing: float, tolerance: float, window: int, unit: str) -> str:
    """
    >>> why_transient(0, 4.23, 6, 0.3, 90 * MINUTE, "Nm³/h")
    'rising 4.2 Nm³/h per hour; tolerance ±0.3'
    """
    if step:
        movement = f"stepped {'up' if step > 0 else 'down'} by {_with_unit(_figure(abs(step)), unit)}"
    elif rate:
        size, per = (abs(rate), "hour") if window >= 10 * MINUTE else (abs(rate) * MINUTE / HOUR, "minute")
        movement = f"{'rising' if rate > 0 else 'falling'} {_with_unit(_figure(size), unit)} per {per}"
    else:
        movement = f"moved over a range of {_with_unit(_figure(swing), unit)} within {format_duration(window)}"
    return f"{movement}; tolerance ±{_figure(tolerance)}"
