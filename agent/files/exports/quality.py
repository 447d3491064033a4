"""Quality columns. The same code is good in one system and bad in another, so the whole column is the evidence."""

import re
import unicodedata
from collections import Counter

import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import as_text
from steadywatch.agent.files.exports.columns import ExportColumn
from steadywatch.agent.files.exports.numbers import Flags
from steadywatch.agent.files.read_options import ReadOptions

OPC_DA = range(192, 256)
OPC_DA_NOT_GOOD = range(4, 96, 4)  # and 0
OPC_UA_NOT_GOOD = 1 << 30
USUAL_GOOD_CODES = (0, 1, 100, 128)  # OPC UA and IP.21; WinCC panels; a percentage; WinCC
_FLAGS = {"true": 1, "yes": 1, "wahr": 1, "false": 0, "no": 0, "falsch": 0}
_BAD_LETTERS = {"e", "u", "s", "d"}  # FactoryTalk: error, uninitialised, stale, disabled; it leaves good ones empty


def code_of(text: str) -> int | None:
    if match := re.fullmatch(r"(?i)(?:0x|16#)([0-9a-f]{1,8})", text):
        return int(match[1], 16)
    if re.fullmatch(r"[-+]?\d{1,10}([.,]\d*)?(e[-+]?0*\d)?", text):
        number = float(text.replace(",", "."))
        return int(number) % (1 << 32) if number.is_integer() else None
    return None


def is_verdict(text: str) -> bool:
    return bool(words.GOOD_TEXT.match(text) or words.BAD_TEXT.match(text))


class Quality:
    def __init__(self, column: ExportColumn, values: list[int], keys: list[int], options: ReadOptions) -> None:
        """It speaks of the columns `values`, and `keys` may name a row's tag."""
        self.column, self.name, self.values, self.keys = column.index, column.label, values, keys
        self.given, self.demanded = options.good_quality, bool(options.quality_column)
        self.counts, self.codes, self.good = Counter[str](), Counter[int](), range(0)
        self.moving: set[int | None] = set()  # codes under which a tag has more than two values
        key, said = words.key(self.name), words.words(self.name)
        # The same for `FT101 quality` and `TT201 quality`, which one system wrote.
        self.kind, last = next((it for it in reversed(said) if it in words.QUALITY), key), {key, *said[-1:]}
        self._by_name = range(1, 2) if last & words.TRUE_IS_GOOD else range(1) if last & words.TRUE_IS_BAD else None

    def gather(self, batch: pl.DataFrame) -> None:
        for cell, count in as_text(batch.to_series(self.column)).value_counts(name="n").head(1000).iter_rows():
            self.counts[unicodedata.normalize("NFKC", cell.lower())] += count
            self.codes.update({} if (code := code_of(cell.lower())) is None else {code: count})
        if not self.certain and self._usual not in (None, *self.moving):
            most = pl.max_horizontal(pl.col(str(it)).n_unique() for it in self.values)
            groups = batch.group_by(pl.col(str(it)).alias(f"by {it}") for it in {self.column, *self.keys}).agg(n=most)
            self.moving.update(map(code_of, as_text(groups.filter(pl.col("n") > 2)[f"by {self.column}"]).unique()))

    @property
    def _usual(self) -> int | None:
        return next((it for it in USUAL_GOOD_CODES if self.codes[it] >= 0.75 * self.codes.total() > 0), None)

    @property
    def shown_good(self) -> int | None:
        """A dead sensor's code is the usual one too, but its value holds. OPC DA, where 0 is bad, says `quality`."""
        if any(code in OPC_DA for code in self.codes):
            return OPC_DA[0]
        if self._usual == 0 and not re.search("qual|calidad|^q$", self.kind):
            return 0
        is_opc_da = self._usual == 0 and any(code in OPC_DA_NOT_GOOD for code in self.codes)
        return self._usual if self._usual in self.moving and not is_opc_da else None

    @property
    def certain(self) -> bool:
        """More rows would change nothing."""
        worded = any(map(words.GOOD_TEXT.match, self.counts))
        return bool(self.given or worded or self.shown_good == OPC_DA[0] or self._by_name)

    def settle(self, shown: set[int | None]) -> str:
        """Choose the good codes, and say which, if it tells a quality. Columns of its kind have `shown` some."""
        codes, texts, empty = self.codes, self.counts.keys() - {""}, self.counts[""]
        flags = texts <= _FLAGS.keys() and "qual" in self.name.lower()
        letters = texts <= _BAD_LETTERS and empty > self.counts.total() / 2
        verdicts = 2 * sum(self.counts[it] for it in texts if is_verdict(it)) > self.counts.total() - empty
        if self.given:
            return f"{' and '.join(self.given)} as good"
        if codes and (OPC_DA[0] in shown or "opcquality" in words.key(self.name)):
            self.good, rule = OPC_DA, "192 to 255 as good"
        elif self._by_name:
            self.good, rule = self._by_name, f"{self._by_name[0]} as good"
        elif any(code >= OPC_UA_NOT_GOOD for code in codes):
            self.good, rule = range(OPC_UA_NOT_GOOD), "OPC UA status codes"
        elif (usual := self._usual) is not None and shown - {None} == {usual}:
            self.good, rule = range(usual, usual + 1), f"{usual}, its usual code, as good (if not, give --good-quality)"
        elif not codes and (flags or letters or verdicts):
            self.good, rule = range(1, 2), "words such as Good and Bad"
        elif codes or self.demanded or (len(texts) > 1 and "qual" in self.name.lower()):
            seen = ", ".join(text for text, _ in self.counts.most_common(6) if text)
            cure = "give --good-quality CODE (192 for OPC DA, 0 for OPC UA), or --quality-column none"
            raise UserError(f"nothing in it shows which codes of the column {self.name!r} ({seen}) mean good: {cure}")
        return rule if self.good else ""

    def bad(self, batch: pl.DataFrame) -> Flags:
        cells = as_text(batch.to_series(self.column))
        texts = cells.unique() if self.good or self.given else ()  # otherwise it tells no quality
        return cells.is_in([text for text in texts if text and not self._is_good(text.lower())]).to_numpy()

    def _is_good(self, text: str) -> bool:
        code = code_of(text := unicodedata.normalize("NFKC", text))
        if self.given:
            return any(text == it.lower() or (code is not None and code == code_of(it.lower())) for it in self.given)
        if (code := _FLAGS.get(text, code)) is None:
            return bool(words.GOOD_TEXT.match(text))
        return code in self.good or (self.good == OPC_DA and code < 1 << 16 and code & 0xFF in OPC_DA)
