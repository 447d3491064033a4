"""Steady, transient or outlier, for every sensor sample. Start with `read`, `suggest` and `label_table`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadywatch.agent.notebooks import read, suggest
    from steadywatch.detectors import Stream, label, label_table

__version__ = "0.3.0"
__all__ = ["Stream", "label", "label_table", "read", "suggest"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "agent.notebooks" if name in ("read", "suggest") else "detectors"
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
