"""Lines that are not yet a table: as a program or a serial monitor logs them, or recorded messages."""

import re
from collections.abc import Iterator
from copy import copy
from itertools import tee

import polars as pl

from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import TIMES, kind_of
from steadywatch.agent.files.exports.inputs import Batches, Grid, NoTableError
from steadywatch.agent.files.exports.text import LEAD, Text
from steadywatch.agent.files.read_options import ReadOptions

LARGEST_JSON = 256 << 20  # where messages have several lines
_WORD = r"[^\W\d][\w./%°()\[\]-]{0,60}"
_LABEL = re.compile(rf"(?<![^\s,;|])({_WORD}(?: (?:{_WORD}|[(\[][^\s=:]{{1,20}})){{0,5}}) ?[=:] *")
_ONE_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?( ?[^\d\s.,;|][^\s,;|]*)?")  # and so no cells after a tag such as `AI:1`
_LIST = re.compile(r"[\[(]([^,]+(?:, ?[^,]+)+)[\])]")
_BETWEEN = " \t,;|"


def message_grid(text: Text, options: ReadOptions) -> Grid | None:
    if "{" not in (start := text.first[:100_000]):
        return None
    from steadywatch.agent.payloads import recorded

    def read() -> Batches:
        schema = {str(at): pl.Float64 if at == 3 else pl.String for at in range(len(grid.names))}
        for number, (chunk, share) in enumerate(text.chunks()):
            cells, grid.notes = pl.DataFrame(list(recording.rows(chunk)), schema, orient="row"), recording.notes
            if not number and not cells.height:
                raise NoTableError(f"its JSON gives no reading ({'; '.join(grid.notes)}): export it as CSV")
            if not number and (cells["0"] == "").all():
                raise NoTableError("its messages have no times: record them with mosquitto_sub -F %j")
            yield cells, share

    if recorded.is_indented(start):
        text.join(LARGEST_JSON)
    if not recorded.holds_json(start):
        return None
    recording = recorded.MessageLog(text.first, options.subscriptions)
    [kept] = tee(read(), 1)  # mapping is too slow to be done in each pass
    grid: Grid = Grid(lambda: copy(kept), ["time", "device id", "tag", "value", *recording.labels], unpivoted=True)
    return grid


def log_grid(text: Text) -> Grid | None:
    """Where many lines are a time and then readings such as `Temp=21.5` or `Flow: 3 l/min`."""
    if any(map(words.names_only_time, re.split("[,;\t]", text.lines[0])[:20])):
        return None  # a header
    some = [list(_readings(line[:2000])) for line in text.lines[:: 1 + len(text.lines) // 24]]
    numbers = [rows for rows in some if 2 * sum(bool(_ONE_NUMBER.fullmatch(it[2])) for it in rows) >= len(rows) > 0]
    timed = sum(kind_of(rows[0][0]) in TIMES for rows in numbers)
    return Grid(lambda: _logged(text), ("time", "tag", "value")) if 2 * timed > len(some) - some.count([]) / 2 else None


def _logged(text: Text) -> Batches:
    for chunk, share in text.chunks():
        rows = [row for line in chunk.split("\n") for row in _readings(line)]
        yield pl.DataFrame(rows, schema=dict.fromkeys("012", pl.String), orient="row"), share


def _readings(line: str) -> Iterator[tuple[str, str, str]]:
    """The time, tag and value of each reading in a line."""
    parts = _LABEL.split(LEAD.sub(r"\1\2| ", line))
    for place in range(1, len(parts), 2):
        first, _, rest = parts[place].partition(" ")
        # In `21.5 C Humidity=40` and `10:00 PM Temp=21.5`, the first word belongs to what stands before it.
        is_tail = words.is_unit(first) if place > 1 else first in ("AM", "PM", "UTC", "GMT")
        if rest and is_tail and re.search(r"\d $", parts[place - 1]):
            parts[place - 1 : place + 1] = parts[place - 1] + first, rest
    time = parts[0].strip(_BETWEEN + '"-:')
    for tag, written in zip(parts[1::2], parts[2::2], strict=True):
        name, unit = words.split_unit(tag)
        listed = _LIST.fullmatch(written := written.strip(_BETWEEN))
        for place, value in enumerate(listed[1].split(",") if listed else [written]):
            yield time, f"{name}[{place}]" if listed else name, f"{value} {unit}".replace("*C", "°C").strip()
