"""With NUMBA_DISABLE_JIT=1 the engine is plain Python, for a debugger."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from steadywatch.detectors.durations import HOUR, MINUTE
from tests.detectors.streams import judge, minutes, noisy

SETTINGS = [{"window": None}, {"window": 30}, {"window": 30, "tolerance": 1}, {"window": 30, "cycle": 5 * MINUTE}]


def all_labels():
    values = noisy(700) + np.interp(np.arange(700), [150, 230, 400, 401], [0, 30, 30, 10])
    values[[100, 320]] = 130, np.nan
    results = [judge(values, minutes(700) + 3 * HOUR * (np.arange(700) > 600), **settings) for settings in SETTINGS]
    return [[it.live.tolist(), it.label.tolist(), [[p.start, p.end] for p in it.periods]] for it in results]


def test_it_gives_the_same_labels_and_periods():
    script = f"import json; from {__name__} import all_labels; print(json.dumps(all_labels()))"
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[2]
    ran = subprocess.run([sys.executable, "-c", script], env=environment, cwd=root, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout) == all_labels()
    assert {"steady", "transient", "outlier", "unknown"} == set(all_labels()[0][1])
