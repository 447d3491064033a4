"""Files of text, and delimited text as a grid."""

import io
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import chain, islice

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.cells import TIMES, Kind, kind_of
from steadywatch.agent.files.exports.inputs import Batches, Grid, Input, NoRowsError, NoTableError

CHUNK = 8 << 20
LONGEST_LINE = 4 << 20
HEAD_ROWS = 500
MOST_COLUMNS = 20_000
MOST_CELLS = 16_000_000  # in a frame
NEXT_FILE = "\x01"  # a row in place of the header of a file that was appended
_STAMP = re.compile(r"\d+[-./]\d+[-./]\d+[ T,;\t]+\d+:\d[\d:.]*")
_DATE_MARK = re.compile(r"\d([-./])\d+\1\d")  # another mark may mean another order of day and month
# `[2025-03-14 22:00:00] `, `22:00:00.123 -> ` and `2025-03-14 22:00:00,123 - main - INFO - `
_LOGGER = r"(?: +\[[^\]\n,]*\](?= )|:[\w.]+(?=:)| [-|] [\w.]+(?= [-|] ))?"
_LEVEL = rf"(?:[ :|-]+\[?[A-Za-z_][\w.]*\]?)?[ :|-]+\[?(?:INFO|DEBUG)\]?{_LOGGER}(?:[ :|]|- )+"
LEAD = re.compile(rf"(?m)^(?:\[([^\]\n]*\d:\d\d[^\]\n]*)\](?:{_LEVEL}| +)|(\d[\d:.,/ T-]{{4,30}}\d)(?: -> |{_LEVEL}))")
_WRAPPED = re.compile(r'(?m)^"([^"\n]*(?:""[^"\n]*)*)"[;,]*$')  # a spreadsheet had the whole row in one cell


class Text:
    def __init__(self, source: Input, encoding: str | None) -> None:
        self._source, self._encoding = source, encoding or _encoding_of(source)
        try:
            self.first, self.share = next(self._read(CHUNK), ("", 1.0))
        except LookupError:
            raise UserError(f"--encoding {encoding!r} is unknown: give a name such as cp1250 or shift_jis") from None
        if not (line := re.search(r"\S.{0,2000}", self.first)):
            raise NoRowsError("it is empty: export it again")
        if re.match(r"(?i)<\?xml|<!doctype|<html|%PDF|(.*?[\x01-\x08]){3}", line[0]):
            raise NoTableError("it is no table of text, workbook or Parquet file: export it as CSV")

    @cached_property
    def lines(self) -> list[str]:
        """The first ones that aren't blank."""
        return [line[0] for line in islice(re.finditer(r"(?m)^[^\S\n]*\S.*", self.first), HEAD_ROWS)]

    def chunks(self) -> Iterator[tuple[str, float]]:
        """Whole rows, with the share of the file that is then done."""
        return chain([(self.first, self.share)], islice(self._read(CHUNK), 1, None) if self.share < 1 else ())

    def join(self, most: int) -> None:
        """Make it one chunk."""
        self.first, self.share = next(self._read(most))
        if self.share < 1:
            raise UserError(f"it must be read in one piece, and is over {most >> 20} MB: save a message a line")

    def _read(self, size: int) -> Iterator[tuple[str, float]]:
        with self._source.open() as (content, file), io.TextIOWrapper(content, self._encoding, newline="") as text:
            try:
                while chunk := text.read(size):
                    last, lines, quotes = len(chunk) < size, [chunk], '"' in chunk and chunk.count('"')
                    while len(lines) == 1 or (quotes % 2 and len(lines) < 50):  # a cell in quotes may span lines
                        lines.append(text.readline(LONGEST_LINE))
                        quotes += lines[-1].count('"')
                        if len(lines[-1]) == LONGEST_LINE:
                            raise NoTableError(f"it has a line of more than {LONGEST_LINE >> 20} MB: export it as CSV")
                    yield _plain_lines("".join(lines)), 1 if last else min(0.999, file.tell() / self._source.size)
            except UnicodeError as error:
                raise UserError(f"it is not all {self._encoding} text: name its --encoding") from error


def _encoding_of(source: Input) -> str:
    """By the first megabyte that isn't ASCII, cut between two characters."""
    with source.open() as (content, _):
        if not (sample := next((it for it in iter(partial(content.read, 1 << 20), b"") if not it.isascii()), b"")):
            return "utf-8"
        sample = (sample + more).rstrip(bytes(range(128, 256))) if (more := content.read(8)) else sample
    from charset_normalizer import from_bytes

    found = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=1)
    if not (best := min(found, key=lambda it: it.encoding != "utf_8", default=None)):  # `mÂ³` can score over `m³`
        raise NoTableError("it is not UTF-8, UTF-16 or cp1252 text: name its --encoding, or export it as CSV")
    return best.encoding


def _plain_lines(chunk: str) -> str:
    for stray in "\0\x1a\ufeff":  # what a logger's power cut leaves, DOS's end of file, and byte order marks
        chunk = chunk.replace(stray, "") if stray in chunk else chunk
    chunk = chunk.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in chunk else chunk
    return chunk if chunk.endswith("\n") else chunk + "\n"


def split(text: str, separator: str) -> Iterator[pl.DataFrame]:
    """Lines as rows of cells, in frames as wide as their longest row."""
    if separator == " ":
        text = re.sub(r'"[^"\n]*"', lambda quoted: quoted[0].replace(" ", "\0"), text)
        text = pl.Series([text]).str.replace_all(r"(?m)^[ \t]+", "").str.replace_all(r"[ \t]+", "\t").item()
        text, separator = text.replace("\0", " "), "\t"
    data = (_well_quoted(text, separator) if '"' in text else text).encode()
    marks = data.translate(None, bytes(set(range(256)) - {ord(separator), ord("\n")}))
    widths = np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")), prepend=-1)
    width = min(int(widths.max()), MOST_COLUMNS + 1)
    if width * len(widths) > MOST_CELLS:
        middle = text.rfind("\n", 0, len(text) // 2) + 1 or text.find("\n") + 1
        yield from split(text[:middle], separator)  # so that one long row doesn't widen a million short ones
        yield from split(text[middle:], separator)
        return
    schema = {str(index): pl.String() for index in range(width)}
    ragged = partial(pl.read_csv, truncate_ragged_lines=True, missing_columns="insert", extra_columns="ignore")
    yield ragged(data, has_header=False, separator=separator, schema=schema, raise_if_empty=False)


def _well_quoted(text: str, separator: str) -> str:
    """Mend cells such as ` "a"`, `="0012"` and `5" pipe`, whose quote would swallow the rows after it."""
    ends = re.escape(separator) + r"\n"
    sound = rf'(?:[^"]*[{ends}]|"[^"]*+(?:""[^"]*+)*+"[{ends}])*+'
    odd = rf' *=?("[^"\n]*(?:""[^"\n]*)*") *(?=[{ends}])|([^{ends}]*)'

    def mended(match: re.Match[str]) -> str:
        return match[1] + (match[2] or (match[3] and '"{}"'.format(match[3].replace('"', '""'))))

    return re.sub(f"({sound})(?:{odd})", mended, text)


class DelimitedGrid(Grid):
    def __init__(self, text: Text) -> None:
        self._text, self._appended, lines = text, [text.first], text.lines
        self._first: list[pl.DataFrame] = []  # several passes start with these
        self._edits: list[Callable[[str], str]] = []  # they turn lines into delimited ones
        if _is_usual(_WRAPPED, lines):
            self._edits.append(partial(_WRAPPED.sub, lambda row: row[1].replace('""', '"')))
            lines = list(map(self._edits[-1], lines))
        has_leads = _is_usual(LEAD, lines)
        super().__init__(self._rows, separator=_separator([LEAD.sub("", it) for it in lines] if has_leads else lines))
        if has_leads:
            self._edits.append(partial(LEAD.sub, lambda lead: f'"{lead[1] or lead[2]}"{self.separator}'))
        elif self.separator == " " and (headings := _headings(lines)):
            self._edits.append(partial(re.sub, "|".join(map(re.escape, headings)), lambda line: headings[line[0]]))

    def append(self, text: Text, rows: int) -> bool:
        """Take in a small file whose first rows are the same as here, but for their times."""
        (*ours, data), (*its, rest) = (it.first.split("\n", rows) for it in (self._text, text))
        alike = [_STAMP.sub("", it) for it in ours] == [_STAMP.sub("", it) for it in its]
        alike &= _DATE_MARK.findall(data[:100])[:1] == _DATE_MARK.findall(rest[:100])[:1]
        small = self._text.share == text.share == 1 and sum(map(len, self._appended)) < 2 * CHUNK
        if fits := alike and small and not any(line.count('"') % 2 for line in its):
            self._appended.append(rest)
            self._first = []
        return fits

    def _rows(self) -> Batches:
        self._first = self._first or self._split(f"{NEXT_FILE}\n".join(self._appended))
        yield from ((cells, self._text.share) for cells in self._first)
        yield from ((it, share) for chunk, share in islice(self._text.chunks(), 1, None) for it in self._split(chunk))

    def _split(self, chunk: str) -> list[pl.DataFrame]:
        return list(split(reduce(lambda text, edit: edit(text), self._edits, chunk), self.separator))


def _is_usual(pattern: re.Pattern[str], lines: list[str]) -> bool:
    return 2 * len(list(filter(None, map(pattern.match, lines)))) > len(lines)


def _headings(lines: list[str]) -> dict[str, str]:
    """Headers that spaces would split into too many cells, with no-break spaces inside their names."""
    width = len(lines[-1].split())
    found = {}
    for line in lines[:50]:
        bare = re.sub(r"^[#%] +", "", line.strip())
        joined = re.sub(r" +(?=[\[(])", "\u00a0", bare)
        listed = " ".join(name.strip().replace(" ", "\u00a0") for name in bare.split(",")) if "," in bare else bare
        ways = [listed, bare, joined, re.sub(r"(?<=\S) (?=\S)", "\u00a0", joined)]
        fitting = [way for way in ways if len(re.findall(r"[^ \t]+", way)) in (width, width - 1)]
        if fitting and '"' not in line and kind_of(line.split()[0]) is Kind.TEXT:
            bracketed = joined in fitting and bare != joined and not bare.startswith(("[", "("))
            found[line] = joined if bracketed and "," not in bare else fitting[0]
    return {line: way for line, way in found.items() if way != line.strip()}


def _separator(lines: list[str]) -> str:
    """The one that leaves the most text in cells that are numbers or times."""
    if declared := re.match(r'"?sep=(.)', lines[0], re.I):
        return declared[1] if declared[1].isascii() and declared[1] != '"' else ","
    sample = "".join(line[:2000] + "\n" for line in lines[:: 1 + len(lines) // 12] + lines[-3:])
    sample = re.sub(r"(?<=:\d\d),(?=\d{3}[ \t]+[-+]?\d)", ".", sample)  # milliseconds
    scores = dict.fromkeys("\t;|, ", 0)
    for separator in scores.keys() & set(sample.replace("\t", "\t ")):
        rows = [row for cells in split(sample, separator) for row in cells.rows() if any(row[1:])]
        cells = [cell.strip() for row in rows for cell in row if cell]
        scores[separator] = sum(len(cell.replace(" ", "")) for cell in cells if _is_plain(cell))
    best = max("\t;|,", key=scores.__getitem__)
    return " " if scores[" "] > 1.5 * scores[best] else best if scores[best] else max(";,\t|", key=lines[0].count)


def _is_plain(cell: str) -> bool:
    if (kind := kind_of(cell)) is Kind.NUMBER:  # with the wrong separator, several cells can look like one with a unit
        return not re.search(r"[a-df-zA-DF-Z].*[,\t]|,$|\d [\d.,]{4}|,\d{1,2},", cell)
    return kind in TIMES and not re.search(r"[;|\t]|,.*[,.]" if kind is Kind.CLOCK else r"[;|\t]|,.*,.*,", cell)
