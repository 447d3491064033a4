"""One tag's suggested settings with their reasons: what is kept of its study."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import format_duration
from steadywatch.detectors.proposing import rounded_window
from steadywatch.detectors.suggest.study import Study
from steadywatch.detectors.suggest.trace import Mask, resolution
from steadywatch.detectors.suggest.trial import Choice, Disagreement

STEPPED = 0.01  # the share of its readings at which a set point changes


class Setting(NamedTuple):
    """`value` is as a settings file has it."""

    value: Any
    why: str = ""


class Advice(NamedTuple):
    """One table of a settings file, with remarks on the whole of it."""

    settings: dict[str, Setting]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class TagFinding:
    """`levels` and `holds` are at moments that all tags share. A level is NaN where there was no reading.

    With no `choice`, it is left to the fitted verdict. A `stepped` tag has no noise, as a set point has none.
    """

    unit: str
    kind: dict[str, Any]
    noise: float
    choice: Choice | None
    levels: Values
    holds: Mask
    advice: Advice
    stepped: bool

    @property
    def known(self) -> Mask:
        return ~np.isnan(self.levels)


def finding(study: Study, unit: str, trial: Disagreement | None, moments: Times) -> TagFinding:
    points = study.moments.searchsorted(moments).clip(max=len(study.moments) - 1)
    known = np.abs(study.moments[points] - moments) <= study.step
    levels, holds = np.where(known, study.fitted.levels[points], np.nan), known & study.fitted.holding[points]
    rate_unit = f"{unit or 'counts'}/h" if study.kind.get("totaliser") else unit
    settings = {"unit": Setting(unit, "As the file names it.")} if unit else {}
    settings |= _kind_settings(study)
    choice = trial.choice if trial and trial.agrees else None
    if choice:
        why = f"Shows the moves in the record, and is short beside its holds, which last {_about(study.hold)} or more."
        settings["window"] = Setting(format_duration(choice.window), why)
        why = f"Covers its wander and noise (σ = {_figure(study.noise, rate_unit)}). Widen it if more doesn't matter."
        settings["tolerance"] = Setting(_plain(choice.tolerance), why)
    elif "longest_silence" in study.kind:
        why = "A tag that is sent on change needs one. This fits how often its readings come."
        settings["window"] = Setting(format_duration(study.fitted.window), why)
    advice = Advice(settings, _notes(study, trial))
    stepped = np.mean(np.diff(study.values) != 0) < STEPPED and not (study.kind or resolution(study.values))
    return TagFinding(unit, study.kind, study.noise, choice, levels, holds, advice, bool(stepped))


def _kind_settings(study: Study) -> dict[str, Setting]:
    settings = {}
    if silence := study.kind.get("longest_silence"):
        why = "Readings come when the value changes. It holds through a silence of up to this long."
        settings["longest_silence"] = Setting(format_duration(silence), why)
    if study.kind.get("totaliser"):
        settings["totaliser"] = Setting(True, "It only counts one way, so its rate per hour is judged.")
    if cycle := study.kind.get("cycle"):
        why = f"It repeats every {format_duration(cycle)} all through the record, so its mean over a cycle is judged."
        settings["cycle"] = Setting(format_duration(cycle), why)
    return settings


def _notes(study: Study, trial: Disagreement | None) -> list[str]:
    steady = trial.steady if trial and trial.agrees else study.fitted.holding.mean()
    notes = [f"Steady for {100 * steady:.0f} % of the record with these settings."]
    if not trial:
        notes.append("It never holds, so the record shows no tolerance.")
    elif not trial.agrees:
        window, tolerance = format_duration(trial.choice.window), _plain(trial.choice.tolerance)
        fault = "let moves pass" if trial.lenient > trial.strict else "cut its holds short"
        notes.append("It is left to the fitted verdict, as no window and tolerance that were tried say the same.")
        notes.append(f'The nearest, window = "{window}" and tolerance = {tolerance}, {fault}.')
    changes = study.times[1:][np.diff(study.values) != 0]
    idle = study.times[-1] - changes[-1]
    if len(changes) > 100 and idle > max(0.1 * np.ptp(study.times), 5 * np.diff(changes).max()):
        notes.append(f"It has read {study.values[-1]:.10g} for the last {_about(idle)}: it may be off or dead.")
    return notes


def _about(duration: float) -> str:
    return format_duration(rounded_window(duration))


def _plain(number: float) -> float:
    return int(number) if number.is_integer() and number < 1e15 else number


def _figure(value: float, unit: str) -> str:
    return f"{_plain(float(f'{value:.2g}')):,} {unit}".rstrip()
