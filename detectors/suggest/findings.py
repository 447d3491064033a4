"""One tag's suggested settings with their reasons: what is kept of its study."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import DAY, HOUR, format_duration
from steadywatch.detectors.suggest.limits import WINDOWS
from steadywatch.detectors.suggest.study import Study
from steadywatch.detectors.suggest.trace import Mask, covered, runs
from steadywatch.detectors.suggest.trial import Choice, Trial

WORTH_A_NOTE = 0.25  # the share of its moves that pass as steady


class Setting(NamedTuple):
    """`value` is as a settings file has it."""

    value: Any
    why: str = ""


class Advice(NamedTuple):
    """One table of a settings file, with remarks on the whole of it."""

    settings: dict[str, Setting]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Finding:
    """`levels` and `holds` are at moments that all tags share. A level is NaN where there was no reading."""

    unit: str
    kind: dict[str, Any]
    noise: float
    choice: Choice
    trial: Trial
    levels: Values
    holds: Mask
    advice: Advice


def finding(study: Study, unit: str, choice: Choice, trial: Trial, moments: Times) -> Finding:
    trace, segments, (window, tolerance, every_scale) = study.trace, study.segments, choice
    points = trace.times.searchsorted(moments).clip(max=len(trace.times) - 1)
    known = np.abs(trace.times[points] - moments) <= trace.step
    levels = np.where(known, trace.values[points], np.nan)
    holds = known & covered(segments.holds[:, 0], segments.holds[:, 1], len(trace.times))[points]
    rate_unit = f"{unit or 'counts'}/h" if study.kind.get("totaliser") else unit
    settings = {"unit": Setting(unit, "As the file names it.")} if unit else {}
    settings |= _kind_settings(study)
    if not every_scale:
        settings["window"] = Setting(format_duration(window), _why_window(study, window, rate_unit))
    settings["tolerance"] = Setting(_plain(tolerance), _why_tolerance(study, window, tolerance, rate_unit))
    advice = Advice(settings, _notes(study, choice, trial))
    return Finding(unit, study.kind, segments.noise, choice, trial, levels, holds, advice)


def _kind_settings(study: Study) -> dict[str, Setting]:
    settings = {}
    if silence := study.kind.get("longest_silence"):
        why = "Readings come when the value changes. It holds through a silence of up to this long."
        settings["longest_silence"] = Setting(format_duration(silence), why)
    if study.kind.get("totaliser"):
        settings["totaliser"] = Setting(True, "It only counts up, so its rate per hour is judged.")
    if cycle := study.kind.get("cycle"):
        why = f"It repeats every {format_duration(cycle)} all through the record, so its mean over a cycle is judged."
        settings["cycle"] = Setting(format_duration(cycle), why)
    return settings


def _why_window(study: Study, window: int, unit: str) -> str:
    trace, segments = study.trace, study.segments
    moves, holds = runs(segments.moving > 0), f"its holds, which last about {_about(study.limits.hold)}"
    if not len(moves):
        return f"The record shows no ramp or swing to go by. This fits its sampling and {holds}."
    slowest = min(np.ptp(trace.values[max(start - 1, 0) : end + 1]) / (end - start) for start, end in moves)
    size, name = (HOUR, "an hour") if study.limits.hold < 3 * DAY else (DAY, "a day")
    shown = f"Long enough to show its moves (the slowest: {_figure(slowest * size / trace.step, unit)} {name})"
    fits = np.diff(segments.holds).sum() >= 0.15 * len(trace.values) and window < study.limits.hold
    return f"{shown}, and short beside {holds}." if fits else f"{shown}. It hardly ever holds for so long."


def _why_tolerance(study: Study, window: int, tolerance: float, unit: str) -> str:
    most = study.limits.most[WINDOWS.searchsorted(window)]
    noise = f"Covers its wander and noise (σ = {_figure(study.segments.noise, unit)})"
    if tolerance < most < np.inf:
        return f"{noise}. From ±{_figure(most, unit)}, its slower moves would pass as steady."
    return f"{noise}. Widen it if a larger change doesn't matter."


def _notes(study: Study, choice: Choice, trial: Trial) -> list[str]:
    notes = [f"Steady for {100 * trial.steady:.0f} % of its readings with these settings."]
    if choice.every_scale:
        best = format_duration(choice.window)
        notes.append(f"It has no window, so every time scale is judged: even {best}, the best, lets slow moves pass.")
    elif trial.false > WORTH_A_NOTE and np.count_nonzero(study.segments.moving) * study.trace.step > 2 * choice.window:
        notes.append("Some of its moves pass as steady: no window shows them and also fits in its holds.")
    changes = study.times[1:][np.diff(study.values) != 0]
    idle = study.times[-1] - changes[-1]
    if len(changes) > 100 and idle > max(0.1 * np.ptp(study.times), 5 * np.diff(changes).max()):
        notes.append(f"It has read {study.values[-1]:.10g} for the last {_about(idle)}: it may be off or dead.")
    return notes


def _about(duration: float) -> str:
    return format_duration(int(WINDOWS[np.abs(np.log(WINDOWS / duration)).argmin()]))


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and number < 1e15 else number


def _figure(value: float, unit: str) -> str:
    return f"{_plain(float(f'{value:.2g}')):,} {unit}".rstrip()
