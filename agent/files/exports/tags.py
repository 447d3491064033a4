"""Each table's share of a tag, and the tags that these parts finally form."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.numbers import Numbers, in_one_unit
from steadywatch.agent.files.exports.zones import RepeatedHour
from steadywatch.agent.files.history import HistoryBuilder, Shelf
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.detectors.aliases import are_one_unit
from steadywatch.detectors.blocks import Values
from steadywatch.detectors.plan import matches, matches_any, unmet

_DATE_IN_NAME = re.compile(r"(?:^|[-_ .]+)(?:19|20)\d\d[-_.]?[01]\d(?:[-_.T ]?\d\d){0,4}(?=$|[-_ .])")
_CODE = re.compile(r"^(?:[AFLPQT][EIT]C?|[EGMOP]W|GWM|BH|PZ)[-_ ]?\d+")  # of an instrument, or of a well
# Sheets named like `TT101`, `MW-1` or `Tank 2` are different sensors, even where they follow each other in time.
_SENSOR = rf"{_CODE.pattern}|(?i:\b({'|'.join(words.PLACE | words.SOURCE)}|sensor)(\b|[\d_]))"


@dataclass(eq=False)
class Origin:
    """What a table can be called: by its file, sheet or title, and more fully."""

    short: str
    full: str
    single: bool  # it has one value column
    keys: list[str]  # the columns that tell its tags apart
    sheet: str  # if that may be a sensor's name

    @property
    def undated(self) -> str:
        """`FT101_2025-03` and `FT101_2025-04` are one tag."""
        return _DATE_IN_NAME.sub("", self.short).strip("-_ .")


@dataclass(eq=False, slots=True)
class Part:
    origin: Origin
    labels: dict[str, str]  # what its rows have in each column that may say whose they are
    column: str  # the name of its values
    long: bool  # then the labels are enough
    unit: str
    named_unit: str  # in the column's name
    row_units: list[str] = field(default_factory=list)  # in a column of units
    wanted: bool = True
    is_switch: bool = False
    shelf: Shelf = field(default_factory=list)
    autumn: RepeatedHour = field(default_factory=RepeatedHour)
    cell_unit: str = ""  # the usual one among its first numbers
    numbers: int = 0
    texts: int = 0
    foreign: int = 0  # cells in another unit

    def name(self, by: Collection[str] = ()) -> str:
        """By its own table's keys, and by these columns too."""
        texts = [text for key, text in self.labels.items() if text and (key in by or key in self.origin.keys)]
        bare = self.long or (texts and self.origin.single and words.key(self.column) in words.VALUE)
        return unicodedata.normalize("NFC", "/".join(filter(None, texts if bare else [*texts, self.column])))

    def choose(self, options: ReadOptions) -> None:
        """Other tables have a say in its name, so --tag must keep whatever may become the tag that it asks for."""
        if options.tags or options.switches:
            by_origin, name = (self.origin.short, self.origin.undated, self.origin.full, self.origin.sheet), self.name()
            names = {name, f"{name}/{self.column}", self.name(self.labels), *(self.name([key]) for key in self.labels)}
            names |= {f"{it}/{name}" for it in by_origin} | set(by_origin * self.origin.single)
            names |= {words.split_unit(it)[0] for it in names}
            names |= {options.aliases.get(it, it) for it in names}
            self.wanted = not options.tags or any(matches(a.lower(), b.lower()) for a in names for b in options.tags)
            self.is_switch = any(it.lower() in map(str.lower, options.switches) for it in names)

    def values(self, numbers: Numbers) -> Values:
        """Its next values, in one unit."""
        values, usual, foreign = in_one_unit(numbers, self.cell_unit if self.numbers else None, self.unit)
        self.cell_unit, self.numbers = usual, self.numbers + int(np.count_nonzero(~np.isnan(values)))
        self.texts += int(np.count_nonzero(numbers.text))
        self.foreign += foreign
        return values

    def span(self) -> tuple[int, int]:
        ends = [end for it in self.shelf for end in (it.first, it.last)] + [int(it[0][0]) for it in self.autumn.rows]
        return min(ends), max(ends)


def is_wanted(tag: str, options: ReadOptions) -> bool:
    return not options.tags or matches_any(options.aliases.get(tag, tag), options.tags)


@dataclass
class Joiner:
    """Names the tags, and hands them to the builder."""

    builder: HistoryBuilder
    options: ReadOptions
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def join(self, parts: list[Part]) -> None:
        by_name: dict[str, list[Part]] = defaultdict(list)
        telling, sheets = _telling_columns(parts), {it.origin for it in parts if it.origin.sheet}
        books = Counter(it.short for it in sheets)
        for origin in (it for it in sheets if books[it.short] > 1):  # a sheet goes on in the next workbook
            origin.short = origin.sheet
        for part in parts:
            by_name[part.name(telling)].append(part)
        self._unite(by_name)
        tags: dict[str, list[Part]] = defaultdict(list)
        for name, every in by_name.items():
            its = [it for it in every if it.wanted]
            if its and not (why := self._no_tag(name, its)):
                for tag, part in self._named(name, [it for it in its if it.shelf or it.autumn.rows], len(every) == 1):
                    tags[tag].append(part)
            elif its and (why != "empty" or not its[0].origin.keys):  # a header that comes again names no tag
                self.left_out[name] = why
        for pattern in unmet(self.options.tags, {self.options.aliases.get(it, it) for it in tags}):
            why = next((f" ({name} is {why})" for name, why in self.left_out.items() if matches(name, pattern)), "")
            known = [name for name in {**tags, **by_name} if name not in self.left_out | {**self.options.aliases}]
            cure = f"choose from {', '.join(known[:20])}" if known else "check --value-column"
            raise UserError(f"no tag with readings matches --tag {pattern!r}{why}: {cure}")
        for tag, its in tags.items():
            if is_wanted(tag, self.options):
                self._hand_over(tag, its)

    def _unite(self, by_name: dict[str, list[Part]]) -> None:
        """A tag goes on in a table that writes it in another case, or that has too few columns to need their names."""
        usual: dict[str, str] = {}
        for name in sorted(by_name, key=lambda it: (not is_wanted(it, self.options), -len(it), -len(by_name[it]))):
            other = usual.get(f"{name}/{by_name[name][0].column}".lower()) or usual.setdefault(name.lower(), name)
            both = [it for it in by_name[other] + by_name[name] if it.shelf] if other != name else []
            apart = len({it.origin for it in both}) < len(both) or not are_one_unit(it.unit for it in both if it.unit)
            if both and not (apart or self._conflict(both)):
                by_name[other] += by_name.pop(name)
                self.notes.append(f"{name} is read as {other}, as another table calls it")

    def _no_tag(self, name: str, parts: list[Part]) -> str:
        numbers, texts = sum(it.numbers for it in parts), sum(it.texts + it.foreign for it in parts)
        if not any(it.shelf or it.autumn.rows for it in parts):
            return "empty"
        if not numbers and (texts or re.fullmatch(r"column \d+", name)):
            return "text"
        demanded = self.options.value_columns or parts[0].origin.keys
        return "mostly text; --value-column reads it" if texts > 9 * numbers and not demanded else ""

    def _named(self, name: str, parts: list[Part], alone: bool) -> Iterator[tuple[str, Part]]:
        """Tables that share a name continue one tag, unless the name is only `Value` or they tell different stories."""
        generic = words.key(name) in words.VALUE | words.STATISTIC
        single = all(it.origin.single and not it.origin.keys for it in parts) or name == "value"
        sheets = list(dict.fromkeys(it.origin.sheet for it in parts if it.origin.sheet))
        sensors = (single and generic) or sum(bool(re.search(_SENSOR, it)) for it in sheets) > 1
        if alone or not (sensors or not is_wanted(name, self.options) or self._conflict(parts)):
            # A file's number may only count the logger's files, so it keeps nothing apart.
            files = list(dict.fromkeys(code for it in parts for code in _CODE.findall(it.origin.short)))
            for kind, names, cure in (("sheets", sheets, "with --sheet"), ("files", files * (not sheets[1:]), "alone")):
                if len(names) > 1 and not any(it.startswith(f"the {kind} ") for it in self.notes):
                    doubt = f"if they hold different sensors, read each {cure}"
                    self.notes.append(f"the {kind} {names[0]} and {names[1]} are joined into the same tags ({doubt})")
            yield from ((name, part) for part in parts)
            return
        by_origin: dict[str, list[Part]] = defaultdict(list)
        for part in parts:
            by_origin[part.origin.undated].append(part)
        for short, its in by_origin.items():
            apart, twins = len(its) > 1 and self._conflict(its), Counter(it.origin.short for it in its)
            for part in its:
                label = (part.origin.full if twins[part.origin.short] > 1 else part.origin.short) if apart else short
                label, unit = words.split_unit(label) if single else (label, "")
                part.unit = part.unit or unit
                yield (label or name) if single else f"{label}/{name}".lstrip("/"), part
        if not single:
            self.notes.append("several tables have other sensors under the same names, so each names its own")

    def _conflict(self, parts: list[Part]) -> bool:
        """Whether two of them cover mostly the same time with other readings. Exports that overlap agree."""
        (first, last, reach), *later = sorted(((*it.span(), it) for it in parts), key=lambda it: it[:2])
        for start, end, part in later:
            overlaps = (10 if part.origin.sheet else 2) * (min(end, last) - start) > min(end - start, last - first)
            if overlaps and self._differ(reach, part, start, min(end, last)):
                return True
            if end > last:
                first, last, reach = start, end, part
        return False

    def _differ(self, one: Part, other: Part, start: int, end: int) -> bool:
        end = min([end, *(piece.last for piece in other.shelf if piece.first == start)])
        (times, values), (its_times, its_values) = (self.builder.peek(it.shelf, start, end + 1) for it in (one, other))
        _, mine, its = np.intersect1d(times, its_times, return_indices=True)
        same = np.isclose(values[mine], its_values[its], rtol=1e-6, atol=0, equal_nan=True)
        return bool(same.sum() < 0.9 * min(len(np.unique(times)), len(np.unique(its_times))))

    def _hand_over(self, tag: str, parts: list[Part]) -> None:
        said = ([it.cell_unit] if it.cell_unit else [it.unit, it.named_unit, *it.row_units[:1]] for it in parts)
        stated = [list(dict.fromkeys(filter(None, its))) for its in said]
        units = list(dict.fromkeys(its[0] for its in stated if its))
        for its, where in [(units, "table"), *((list(filter(words.is_unit, it.row_units)), "row") for it in parts)]:
            if not are_one_unit(its):
                raise UserError(f"{tag} is in {its[0]} in one {where} and in {its[-1]} in another: export them apart")
        if doubt := next((its for its in stated if not are_one_unit(its)), None):
            self.notes.append(f"{tag} has no unit, as its table says {' and '.join(doubt)}: correct one")
        shelf = [piece for part in parts for piece in part.shelf]
        autumn = RepeatedHour([row for it in parts for row in it.autumn.rows], sum(it.autumn.direction for it in parts))
        for times, values in autumn.resolved(min((piece.first for piece in shelf), default=None)):
            shelf += self.builder.shelve(times, values)
        self.builder.assign(tag, shelf, units[0] if units and not doubt else "")
        if foreign := sum(it.foreign for it in parts):
            self.notes.append(f"{tag}: {foreign:,} cells have another unit or text after the number, and are bad")


def _telling_columns(parts: list[Part]) -> set[str]:
    """A column with one text in each table still tells sensors apart, where it differs between the tables."""
    telling = {key for part in parts for key in part.origin.keys}
    for key in dict.fromkeys(key for part in parts for key in part.labels if key not in telling):
        texts: dict[str, str] = {}
        if any(texts.setdefault(it.name(telling), text) != text for it in parts if (text := it.labels.get(key))):
            telling.add(key)
    return telling
