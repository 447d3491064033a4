"""Loading the engine takes about as long as reading a large export, so a command does both at once."""

import sys
import threading

SWITCH_SECONDS = 0.0005  # the reader asks for the interpreter after each of many short calls, and would wait 5 ms


def _load() -> None:
    from steadywatch.detectors.core.bench import load_if_cached

    load_if_cached()


def preload_engine() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    threading.Thread(target=_load, name="preload").start()
