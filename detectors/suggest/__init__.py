"""Settings from a whole record, each with its reason.

A tag is put on a grid (`trace`), told apart by kind (`kinds`, `cycles`), and judged by the fitted verdict (`study`).
Then a window and a tolerance are sought with which the exact rule says the same (`trial`).
"""

from steadywatch.detectors.suggest.findings import Advice, Setting
from steadywatch.detectors.suggest.plant import Recording, Suggestion, suggest
from steadywatch.detectors.suggest.stretch import make_steady

__all__ = ["Advice", "Recording", "Setting", "Suggestion", "make_steady", "suggest"]
