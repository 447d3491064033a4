"""The file of true states that lies beside a file of readings: NAME.truth.csv, a row for each stretch."""

import csv
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.zones import parse_zone
from steadywatch.agent.files.history import History
from steadywatch.agent.times import iso
from steadywatch.detectors.blocks import Times
from steadywatch.detectors.durations import format_duration, parse_duration
from steadywatch.detectors.events import LABELS
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.sim.truth import UNSCORED, Codes, Signal

HEADER = "tag,start,end,live,label,window,tolerance"
_CODES = {"": UNSCORED} | {name: code for code, name in enumerate(LABELS)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def truth_path(readings: Path) -> Path:
    return readings.with_name(Path(readings.name.removesuffix(".gz")).stem + ".truth.csv")


def stretches(tag: str, signal: Signal, options: TagOptions) -> Iterator[str]:
    """The rows for one simulated tag."""
    changes = np.flatnonzero((signal.live[1:] != signal.live[:-1]) | (signal.label[1:] != signal.label[:-1])) + 1
    meaning = f"{format_duration(options.window or 0)},{options.tolerance}"
    for first, following in pairwise([0, *changes.tolist(), len(signal.times)] if len(signal.times) else []):
        states = ("" if codes[first] == UNSCORED else LABELS[codes[first]] for codes in (signal.live, signal.label))
        yield ",".join([tag, iso(int(signal.times[first])), iso(int(signal.times[following - 1])), *states, meaning])


class TrueStretch(NamedTuple):
    """Ends included. A row without times stands for the next reading."""

    span: tuple[int, int] | None
    live: int
    label: int


@dataclass
class TrueStates:
    """One tag's, with the window and tolerance that they are defined with, where the file says."""

    path: Path
    rows: list[TrueStretch] = field(default_factory=list)
    options: TagOptions = field(default_factory=TagOptions)

    def at(self, times: Times) -> tuple[Codes, Codes]:
        """The live and final state of each reading; unscored where no row covers it."""
        if any(row.span is None for row in self.rows) and len(self.rows) != len(times):
            counts = f"{len(self.rows):,} rows for {len(times):,} readings"
            raise UserError(f"{self.path} has {counts}: give a row a reading, or the columns start and end")
        live, label = np.full((2, len(times)), UNSCORED, dtype=np.uint8)
        for position, row in enumerate(self.rows):
            covered = slice(*np.searchsorted(times, (row.span[0], row.span[1] + 1))) if row.span else position
            live[covered], label[covered] = row.live, row.label
        return live, label


def read_true_states(files: Sequence[Path], zone: tzinfo = UTC, tags: Container[str] = ()) -> dict[str, TrueStates]:
    """By tag, from the files beside `files`. Rows that name no tag go by their file's name, or else ""."""
    found: dict[str, TrueStates] = {}
    for path in dict.fromkeys(truth_path(file) for file in files):
        if not path.is_file():
            continue
        name = path.name.removesuffix(".truth.csv")
        for line, row in _rows(path):
            states = found.setdefault(row.get("tag") or (name if name in tags else ""), TrueStates(path))
            try:
                states.rows.append(_stretch(row, zone))
                if len(states.rows) == 1:
                    window, tolerance = row.get("window"), row.get("tolerance")
                    states.options = TagOptions(
                        parse_duration(window) if window else None, Tolerance.parse(tolerance) if tolerance else None
                    )
            except ValueError as error:
                raise UserError(f"{path}, line {line}: {error}") from None
    return found


def true_states_of(history: History) -> dict[str, TrueStates]:
    states = read_true_states(history.files, parse_zone(history.zone) or UTC, history.tags)
    if "" in states:
        if len(history.tags) > 1:
            raise UserError(f"{states[''].path} doesn't say which tag it is for: add a column 'tag', or give one --tag")
        return dict.fromkeys(history.tags, states[""])
    if states and not states.keys() & history.tags.keys():
        history.notes.append(f"No error rates: {next(iter(states.values())).path} names none of these tags")
    return states


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = file.readline()
            delimiter = max(",;\t", key=header.count)
            names = [name.strip().lower() for name in next(csv.reader([header], delimiter=delimiter), [])]
            named = [name for name in names if name]
            if "label" not in named or len(set(named)) < len(named) or ("start" in named) != ("end" in named):
                raise UserError(f"{path} should hold true states: start it with the line {HEADER}, or rename it")
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                row = dict(zip(names, map(str.strip, cells), strict=False))
                if any(row.values()) or "start" not in names:
                    if len(cells) < len(named) or any(cell.strip() for cell in cells[len(names) :]):
                        raise csv.Error(f"line {reader.line_num + 1} has {len(cells)} cells for {len(names)} columns")
                    yield reader.line_num + 1, row
    except (OSError, UnicodeError, csv.Error) as error:
        raise UserError(f"can't read the true states in {path} ({error}): save it as UTF-8 CSV, or rename it") from None


def _stretch(row: dict[str, str], zone: tzinfo) -> TrueStretch:
    span = (_time(row["start"], zone), _time(row["end"], zone)) if "start" in row else None
    if span and span[0] > span[1]:
        raise ValueError("the stretch ends before it starts: swap start and end")
    return TrueStretch(span, _code(row.get("live", "")), _code(row.get("label", "")))


def _code(text: str) -> int:
    if text.lower() not in _CODES:
        raise ValueError(f"{text!r} is not a state: write steady, transient or outlier, or leave it empty")
    return _CODES[text.lower()]


def _time(text: str, zone: tzinfo) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not an ISO 8601 time: write it as 2025-01-31T14:30:00Z") from None
    return (moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // timedelta(microseconds=1)
