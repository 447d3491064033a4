"""The mathematics and the engine, free of I/O. Start with `label`, `label_table` or `Stream`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadywatch.detectors.detector import Detector
    from steadywatch.detectors.engine import Engine
    from steadywatch.detectors.library.arrays import Stream, label
    from steadywatch.detectors.library.tables import label_table
    from steadywatch.detectors.options import TagOptions, Tolerance
    from steadywatch.detectors.plan import Plan, RunningWhen, UnitOptions

__all__ = [
    "Detector",
    "Engine",
    "Plan",
    "RunningWhen",
    "Stream",
    "TagOptions",
    "Tolerance",
    "UnitOptions",
    "label",
    "label_table",
]

# Loaded on first use, so that the command line can read options and events without waiting for numba.
_MODULES = {
    "Detector": "detector",
    "Engine": "engine",
    "Plan": "plan",
    "RunningWhen": "plan",
    "Stream": "library.arrays",
    "TagOptions": "options",
    "Tolerance": "options",
    "UnitOptions": "plan",
    "label": "library.arrays",
    "label_table": "library.tables",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
