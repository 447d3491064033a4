from benchmarks.engine import WINDOW, signal
from benchmarks.figures import Figure, table
from steadywatch.detectors import label


def test_the_timed_signal_takes_the_engine_through_every_label():
    result = label(signal(20_000), window=WINDOW)
    assert set(result.live) == {"unknown", "steady", "transient", "outlier"}
    assert len(result.periods) > 20


def test_the_table_marks_a_missed_target():
    rows = table([Figure("a", "b", "3", "at most 2", False), Figure("c", "", "1")]).splitlines()
    assert rows[2:4] == ["| a | b | 3 | at most 2 | **no** |", "| c |  | 1 |  |  |"]
