"""The Python side of the loop's workspace, and the loop's machine code."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from steadywatch.detectors.blocks import FINAL, SAMPLE
from steadywatch.detectors.compiled import source_files
from steadywatch.detectors.compiled.cache import digest, load
from steadywatch.detectors.core import loop
from steadywatch.detectors.state import snapshot
from steadywatch.detectors.state.workspace import Workspace
from steadywatch.detectors.verdict import network

_ROOT = Path(loop.__file__).parent.parent
_DECLARATIONS = ("blocks", "durations", "events", "tuning", "state/layout", "state/records", "compiled/__init__")
_SOURCE = digest({*source_files, *(f"{_ROOT / name}.py" for name in _DECLARATIONS)})
_loading = threading.Lock()


class Bench(threading.local):
    """What a call needs only while it runs. All the tags of a thread share it."""

    def __init__(self) -> None:
        self.time, self.value, self.sampled = np.zeros(1, np.int64), np.zeros(1), np.zeros(1, SAMPLE)
        self.workspace, self.settled = np.zeros(1, Workspace.dtype), np.zeros(1, FINAL)
        self.progress, self.notes = self.workspace.view(np.int64).data, self.workspace[0]["notes"]
        network.install(self.workspace[0], network.shipped())


bench = Bench()


@cache
def _load() -> Callable[..., int]:
    no_readings = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, SAMPLE), np.zeros(1, FINAL)
    return load(loop.run, (*snapshot.fresh().arrays, np.zeros(1, Workspace.dtype), *no_readings), _SOURCE)


@cache
def compiled_loop() -> Callable[..., int]:
    with _loading:  # else each thread that asks meanwhile would load it again
        return _load()
