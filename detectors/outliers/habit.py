"""Excursions that keep their size and their time, as a feed's pulses do, are the process.

The forest can't tell them from drop-outs, which are as frequent and as alike: it sees no times.
"""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.state.layout import Habit


@inlined
def follow_habit(habit: Habit, miss: float, gate: float, window: int, time: int) -> None:
    """Take each sample's miss. An excursion lasts until a few samples in a row have been within the gate."""
    quiet, habit.quiet = habit.quiet, habit.quiet + 1 if abs(miss) <= gate else 0
    if habit.quiet or quiet < tuning.LONGEST_SPIKE:
        return
    interval = time - habit.time
    same_size = abs(miss - habit.size) < tuning.CYCLE_JITTER * abs(miss)
    on_time = abs(interval - habit.interval) < tuning.CYCLE_JITTER / 2 * interval
    if interval >= tuning.HABIT_WINDOWS * window:
        habit.alike = 0
    elif same_size and on_time:
        habit.alike = min(habit.alike + 1, 2 * tuning.HABIT)
        habit.interval += (interval - habit.interval) // (habit.alike + 1)
    else:
        habit.alike = habit.alike - 1 if habit.alike >= tuning.HABIT else 0
    if habit.alike == 0:
        habit.interval = interval
    # One odd excursion, such as a step, doesn't replace a habit.
    if same_size or habit.alike == 0:
        habit.size, habit.time = miss, time
    habit.usual = same_size


@inlined
def is_habitual(habit: Habit) -> bool:
    """Whether the sample lies in such an excursion, or in the return from it."""
    return habit.alike >= tuning.HABIT and habit.usual and habit.quiet < tuning.LONGEST_SPIKE
