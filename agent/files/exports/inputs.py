"""The files behind what a user names: folders, archives and pipes. Each is read as a grid of cells."""

import gzip
import io
import re
import shutil
import sys
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from steadywatch.agent.errors import UserError

LARGEST_WHOLE = 1 << 30  # bytes of a workbook or a Parquet file, unpacked
LARGEST_ARCHIVE = 16 << 30  # bytes, unpacked
SUFFIXES = ".csv .tsv .txt .dat .log .lvm .prn .tab .asc .xlsx .xlsm .xlsb .xls .ods .parquet .pq .jsonl .ndjson"
Batches = Iterator[tuple[pl.DataFrame, float]]  # rows of cells, and the share of the grid that is then done


class NoTableError(UserError):
    """No readings here. Beside files or sheets that do hold some, it is only a note."""


class NoRowsError(NoTableError):
    """Empty, or only a header."""


@dataclass
class Grid:
    batches: Callable[[], Batches]  # all the rows from the first
    names: Sequence[str] = ()  # where the format keeps them apart from the rows
    sheet: str = ""
    separator: str = ""
    unpivoted: bool = False  # a row of the file is several here
    notes: Sequence[str] = ()  # complete once all is read


@dataclass(frozen=True, eq=False)
class Input:
    path: Path
    size: int
    content: Path | bytes  # the file, or a copy of it
    file: Path | None  # the user's file that holds it, which no output may replace
    in_folder: bool = False

    @property
    def name(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    @cached_property
    def stem(self) -> str:
        name = re.sub(r"(?i)\.gz$", "", unicodedata.normalize("NFC", self.path.name))
        return Path(name).stem if Path(name).suffix.lower() in SUFFIXES.split() else name

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, and the file under it, whose position shows the progress."""
        raw = io.BytesIO(self.content) if isinstance(self.content, bytes) else io.FileIO(self.content)
        with io.BufferedReader(raw) as file:
            packed = file.peek(2)[:2] == b"\x1f\x8b"
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if packed else file, file

    def whole(self) -> bytes:
        with self.open() as (content, _):
            data = b"".join(islice(iter(partial(content.read, 1 << 20), b""), 1 + (LARGEST_WHOLE >> 20)))
        if len(data) > LARGEST_WHOLE:
            raise UserError(f"it holds more than {LARGEST_WHOLE >> 20} MB: unpack it, or save it as CSV")
        return data


def find_inputs(paths: Sequence[Path | str], stack: ExitStack, notes: list[str]) -> list[Input]:
    try:
        found = [it for path in paths for it in _inputs_at(Path(path), stack, notes)]
    except OSError as error:
        name = error.filename or "the input"
        raise UserError(f"can't read {name}: {error.strerror}. Check the path and its permissions") from error
    return list({it.path.resolve(): it for it in found}.values())


def _inputs_at(path: Path, stack: ExitStack, notes: list[str]) -> list[Input]:
    if str(path) == "-" or not (path.is_file() or path.is_dir()):
        return [_spooled(path, sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb")), stack)]
    if path.is_file() and path.suffix.lower() == ".zip":
        return _unzipped(path, stack, notes)
    files = [path] if path.is_file() else _tables_among([it for it in path.rglob("*") if it.is_file()], path, notes)
    return [Input(file, file.stat().st_size, file, file, in_folder=file != path) for file in files]


def _unzipped(path: Path, stack: ExitStack, notes: list[str]) -> list[Input]:
    """An archive is read as a folder is. The names in it only name tags: nothing is written under them."""
    try:
        with zipfile.ZipFile(path) as archive:
            items = {path / it.filename.lstrip("/"): it for it in archive.infolist() if not it.is_dir()}
            files = _tables_among(list(items), path, notes)
            if sum(items[file].file_size for file in files) > LARGEST_ARCHIVE:
                raise UserError(f"{path} unpacks to more than {LARGEST_ARCHIVE >> 30} GB: unpack it first")
            copies = [_spooled(file, stack.enter_context(archive.open(items[file])), stack) for file in files]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{path} is damaged, has a password, or is packed in an unusual way: unpack it") from error
    return [replace(copy, in_folder=True, file=path) for copy in copies]


def _tables_among(files: list[Path], path: Path, notes: list[str]) -> list[Path]:
    files = [it for it in files if not any(part.startswith((".", "~$", "__")) for part in it.relative_to(path).parts)]
    others = {file for file in files if Path(file.name.lower().removesuffix(".gz")).suffix not in SUFFIXES.split()}
    others |= {file for file in files if file.name.endswith(".truth.csv")}  # the simulator's true states
    if len(others) == len(files):
        raise UserError(f"{path} holds no file that ends in {SUFFIXES}: name the files themselves")
    if others:
        notes.append(f"{path}: passed over {len(others)} files of other kinds, such as {min(others).name}")
    return sorted(set(files) - others, key=lambda it: re.sub(r"\d+", lambda number: number[0].zfill(20), str(it)))


def _spooled(path: Path, stream: IO[bytes], stack: ExitStack) -> Input:
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="steadywatch-")), "input")
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return Input(path, copy.stat().st_size, copy, None)
