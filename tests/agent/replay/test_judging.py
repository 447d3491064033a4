from pathlib import Path

import numpy as np

from steadywatch.agent.files.history import HistoryBuilder
from steadywatch.agent.replay import judging, results
from steadywatch.detectors import batches
from steadywatch.detectors.plan import RunningWhen, UnitOptions
from tests.agent.replay.exports import UNIT, flow, heat, write_export, write_settings


def test_the_size_of_slices_changes_no_output(replay, monkeypatch):
    late = [*[""] * 200, *heat()[200:400], *[""] * 100, *heat()[500:]]
    set_point = [5 + minute // 400 if minute % 100 == 0 else "" for minute in range(660)]
    write_export("in.csv", {"flow": flow(), "heat": heat(), "late": late, "alone": flow()[::-1], "set": set_point})
    others = '[units.other]\ntags = ["late", "heat", "set"]\n[tags.set]\nwindow = "30min"\nlongest_silence = "3h"\n'
    config = write_settings(UNIT + others)
    names = ["labels", "periods", "unit-periods", "changes"]

    def outputs():
        summary = replay("in.csv", *config, *(word for name in names for word in (f"--{name}", f"{name}.csv"))).stdout
        return "".join([summary, *(Path(f"{name}.csv").read_text(encoding="utf-8") for name in names)]).splitlines()

    whole = outputs()
    assert any(line.startswith("other,") for line in whole)
    monkeypatch.setattr(judging, "SLICE", 70)
    monkeypatch.setattr(judging, "MARK_EVERY", 7)
    monkeypatch.setattr(results, "IN_MEMORY", 1000)
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 13)
    assert outputs() == whole


def test_tags_that_units_tie_together_share_a_bundle():
    units = {
        "one": UnitOptions(("a*",)),
        "two": UnitOptions(("b",), optional=("a2",)),
        "three": UnitOptions(("c",), running_when=RunningWhen("e", above=1)),
    }
    found = judging.bundles(["a1", "b", "c", "d", "e", "a2"], units, size=1)
    assert [(sorted(it.tags), sorted(it.units)) for it in found] == [
        (["a1", "a2", "b"], ["one", "two"]),
        (["c", "e"], ["three"]),
        (["d"], []),
    ]


def test_slices_stay_small_when_one_time_lies_far_from_the_rest(monkeypatch):
    monkeypatch.setattr(judging, "SLICE", 4096)
    builder = HistoryBuilder()
    builder.add("flow", np.append(0, 10**15 + np.arange(100_000)), np.zeros(100_001))
    with builder.build() as history:
        sizes = [len(part.readings["flow"][0]) for part in judging.slices(history, ["flow"])]
    assert sum(sizes) == 100_001
    assert max(sizes) <= 2 * 4096
