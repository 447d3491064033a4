"""Settings for a history, for the command and for Python."""

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.replay.judging import tag_pool
from steadywatch.agent.replay.progress import Progress, no_progress
from steadywatch.agent.words import some
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.detector import warm_up
from steadywatch.detectors.suggest import Recording, Suggestion, suggest

MOST_TAGS = 5_000
MOST_READINGS = 3_000_000  # of one tag; the latest are used


def suggest_for(history: History, progress: Progress = no_progress) -> Suggestion:
    """It adds to the history's notes."""
    if len(history.tags) > MOST_TAGS:
        raise UserError(f"suggest takes up to {MOST_TAGS:,} tags, not {len(history.tags):,}: choose some with --tag")
    if cut := [tag for tag, info in history.tags.items() if info.count > MOST_READINGS]:
        history.notes.append(f"Only about the latest {MOST_READINGS:,} readings were studied of {some(cut)}")
    warm_up(lambda notice: progress(notice, 0, 0))
    begun: set[str] = set()

    def read(tag: str) -> tuple[Times, Values]:
        progress("Studying the tags", len(begun), len(history.tags))
        begun.add(tag)
        info = history.tags[tag]
        return history.read(tag, info.last - (info.last - info.first) * min(MOST_READINGS, info.count) // info.count)

    infos = history.tags.values()
    units = {tag: info.unit for tag, info in history.tags.items()}
    record = Recording(units, read, min(info.first for info in infos), max(info.last for info in infos))
    with tag_pool(history, bytes_a_reading=80) as pool:
        return suggest(record, pool.map)
