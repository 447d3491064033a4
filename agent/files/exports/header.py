"""Where a table starts, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import ADDRESS, TIMES, Kind, kind_of, kinds_of
from steadywatch.agent.files.exports.inputs import NoRowsError, NoTableError
from steadywatch.agent.files.exports.stated import stated_unit

Row = list[str]
_BARE = re.compile(r"^-$|^\(None\)$|^[\[(] *(.*?) *[\])]$")
_START_OR_END = re.compile(r"(?i)\W*(start|end|stop) ?(time|date|zeit)")  # of an export, which may hold nothing else
_AXIS = words.TIME | {"x"}  # `Time unit` and `X unit` head no row of units
_TAG_CODE = re.compile(r"(?:\S*[-_.\d])?[AFJLPQSTW][DFQ]?[EIT][RC]{0,2}[-_]?\d\S*")  # FT101 and 10-TIC-2, not CH1


@dataclass
class Header:
    start: int  # the first row of data
    names: Row  # "" where a column has none
    units: Row
    others: list[Row]  # the other rows that may name columns, the nearest first
    written: Row  # the row of names, as in the file
    title: str = ""
    above: list[Row] = field(default_factory=list)  # every row before the data

    def row(self, *labels: str) -> Row | None:
        """The one that starts with such a word, as `Tag name, FT101, TT201` does above a row of descriptions."""
        return next((row for row in self.others if words.key(row[0]) in labels), None)

    def qualifier(self, columns: list[int], first: int) -> tuple[Row, bool]:
        """What the row that best tells these columns apart calls them, and whether it stands below the names."""
        rows = [row for row in self.others if sum(map(bool, row)) > 1 or row[columns[0]] or not (first or row[0])]
        if words.key([*self.written, ""][0]) in words.NAMES_ROW:  # its properties go before the export's details
            rows.sort(key=lambda row: list(map(bool, row)) != list(map(bool, self.written)))
        found = [([_spanning(row, it, first) for it in columns], row) for row in rows]
        cells, row = max(found, key=lambda it: len(set(it[0]) - {""}), default=([""] * len(columns), []))
        return cells, row in self.above and self.written in self.above[: self.above.index(row)]

    @cached_property
    def legend(self) -> dict[str, str]:
        """The tags' names by their numbers, from a table that FactoryTalk puts above the readings."""
        for place, row in enumerate(self.above):
            keys = [words.key(cell).replace("ttag", "tag") for cell in row[:10]]
            if "tagname" in keys and "tagindex" in keys:
                return {it[keys.index("tagindex")]: it[keys.index("tagname")] for it in self.above[place + 1 :]}
        return {}


def find_header(rows: list[Row]) -> Header:
    """Rows above the data are titles, export details, names or units."""
    head = _Head(rows)
    start, blank = head.first_data_row(), [""] * len(rows[0])
    used = [index for index in range(len(blank)) if any(row[index] for row in rows[start:])]
    numeric, beside = ([it for it in columns if it not in head.anchors] for columns in (head.numeric, used))
    values = numeric or beside or used
    labelled = head.labelled_names(start, values)
    first, last = ({words.key(row[at]) for row in rows[:start]} for at in (0, used[-1]))
    if head.marks != TIMES and last & {*words.NAMES_ROW} and last & (words.UNIT | words.OTHER_ROW) - first:
        raise NoTableError("its header's rows have their labels last: move that column, with its times, to the front")
    if not (above := [place for place in range(start) if head.may_name(place, values) or place in labelled]):
        return Header(start, blank, [*blank], [], [], above=rows[:start])
    place = _names_row(head, above, labelled, values, used)
    near = [it for it in sorted(range(start), key=lambda it: abs(it - place - 0.1)) if it != place and it > place - 12]
    said = [it for it in near if words.UNIT & (label := set(words.words(rows[it][0]))) and not label & _AXIS]
    said += [it for it in near if -1 <= it - place <= 3 and _mostly_units(rows[it], values)]
    units = next((it for it in said if any(rows[it][index] for index in values)), None)
    names = [" ".join(cell.split()) for cell in rows[place]]
    bare_times = head.marks != TIMES and units is not None and words.key(rows[units][0]) in words.UNIT
    labelled += [place] * (bare_times and not words.names_time(names[0]))
    if place in labelled:  # then a label stands above each column of times, and a channel's number fills in for a name
        time = next((rows[it][0] for it in near if it > place and words.names_only_time(rows[it][0])), "elapsed time")
        filled = (next(filter(None, cells), "") for cells in zip(names, *(rows[it] for it in labelled), strict=True))
        names = [name if name != names[0] else time if 0 in head.anchors else "" for name in filled]
    # Rows of numbers under the names are readings whose time can't be read. They are counted, not passed over.
    while not labelled and place < start - 1 != units and head.has_numbers(start - 1, values):
        if any(map(words.is_unit, set(rows[start - 1]) - {"1", "-"})):
            break
        start -= 1
    others = [rows[it] for it in near if it != units and it < start and any(rows[it])]
    title = next((cell for row in rows[:place][::-1][:2] for cell in reversed(row) if cell), "")
    names[0] = re.sub(r"^([#;] ?|%)(?=\w)", "", names[0])
    bare = blank if units is None else [_BARE.sub(r"\1", it) for it in rows[units]]
    return Header(start, names, bare, others, rows[place], title, rows[:start])


class _Head:
    """A table's first rows. `anchors` are the columns that mark a row as data, with the `marks` that do so."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.kinds = rows, list(map(kinds_of, rows))
        columns = list(zip(*self.kinds, strict=True))
        numbers, times = [it.count(Kind.NUMBER) for it in columns], [sum(map(it.count, TIMES)) for it in columns]
        most_numbers, most_times = max(numbers, default=0), max(times, default=0)
        self.numeric = [at for at, count in enumerate(numbers) if count > times[at] and 10 * count >= most_numbers]
        self.marks = TIMES if most_times and 3 * most_times >= most_numbers else (Kind.NUMBER,)
        self.anchors = [at for at, count in enumerate(times) if 2 * count > most_times]
        if self.marks != TIMES:
            self.anchors = [at for at in self.numeric if 4 * numbers[at] > most_numbers][:1]
        firsts = (row[0] for row, kinds in zip(rows, self.kinds, strict=True) if max(kinds) > Kind.TEXT)
        if all(map(_START_OR_END.match, firsts)) if self.anchors else sum(map(any, rows)) <= 3:
            raise NoRowsError("it has no rows of readings: export it again")
        if not self.anchors:
            raise NoTableError(f"its first {len(rows)} rows hold no table of times and numbers")
        for (row, kinds), at in product(zip(rows[:50], self.kinds, strict=False), self.numeric):
            kinds[at] = Kind.TEXT if ADDRESS.fullmatch(row[at]) else kinds[at]

    def first_data_row(self) -> int:
        marked = [place for place, row in enumerate(self.kinds) if any(row[at] in self.marks for at in self.anchors)]
        usual_first = Counter(self.kinds[place][0] for place in marked[len(marked) // 2 :]).most_common(1)[0][0]
        labelled = usual_first in TIMES or 0 in self.anchors  # then text in the first cell is a label, as in `Start:`
        labels = {it for it in marked if self.kinds[it][0] is Kind.TEXT and not ADDRESS.fullmatch(self.rows[it][0])}
        fitting = [place for place in marked if not (labelled and place in labels)] or marked
        for place in fitting:
            names = next(filter(self._is_all_names, range(place + 1, min(place + 30, fitting[-1]))), None)
            above = (self.rows[it] for it in range(max(0, place - 4), place) if self._is_all_names(it))
            named = any(words.names_only_time(row[self.anchors[0]]) for row in above)
            full = sum(place <= it < (names or 0) and self.has_numbers(it, self.numeric) for it in fitting)
            if names is None or (self.has_numbers(place, self.numeric) and (named or full > 8)):
                return place
        return fitting[0]

    def has_numbers(self, place: int, columns: list[int]) -> bool:
        return 2 * sum(self.kinds[place][index] is Kind.NUMBER for index in columns) >= max(1, len(columns))

    def labelled_names(self, start: int, values: list[int]) -> list[int]:
        """In a header with a row for each property, the rows whose first cell says that they hold names."""
        full = [at for at in range(start) if 2 * sum(bool(self.rows[at][it]) for it in values) > len(values)]
        labels = {at: words.key(row[0]) for at in full[::-1] if (row := self.rows[at])[self.anchors[0]] in ("", row[0])}
        return [at for label in words.NAMES_ROW for at in labels if labels[at] == label and len(full) > 1]

    def _is_all_names(self, place: int) -> bool:
        row, kinds, columns = self.rows[place], self.kinds[place], {*self.anchors, *self.numeric}
        named = sum(kinds[index] is Kind.TEXT and not words.BAD_TEXT.match(row[index]) for index in columns)
        return 2 * named > len(columns) and not any(kind in TIMES for kind in kinds)

    def may_name(self, place: int, values: list[int]) -> bool:
        row, kinds = self.rows[place], self.kinds[place]
        is_rule = all(re.fullmatch(r"[-=:_*`]*", cell) for cell in row) or row[0].lower().startswith("sep=")
        is_detail = stated_unit(" ".join(row[:2])) or (Kind.NUMBER in kinds and any(it.endswith(":") for it in row))
        if is_rule or is_detail or set(kinds) & set(TIMES):
            return False
        timed = any(map(words.names_only_time, row[:50])) and sum(map(bool, row)) > 1
        named = sum(kinds[index] is Kind.TEXT or bool(re.search(r"\d[A-Za-z]", row[index])) for index in values)
        paired = len(self.anchors) > 1 and all(kinds[index] is Kind.TEXT for index in self.anchors)
        filled = not row[self.anchors[0]] and all(row[index] for index in values)
        return timed or paired or filled or 2 * named >= len(values)


def _names_row(head: _Head, above: list[int], labelled: list[int], values: list[int], used: list[int]) -> int:
    def merit(place: int) -> tuple[int, ...]:
        row, first_above = head.rows[place], head.rows[place - 1][used[0]]
        covers = 2 * sum(bool(row[index]) for index in used) > len(used)
        # `Time zone` and `Sample time` may be labels too.
        is_last = not labelled or (place == above[-1] and Kind.NUMBER not in kinds_of(row))
        cells = [row[index] for index in used[:50] if not labelled or index not in values]
        timed = any(map(words.names_time if is_last else words.names_only_time, cells))
        # `time, T, flow` holds names, though T could be tonnes.
        letters = timed and all(len(row[it]) < 2 and row[it].isalpha() for it in values if words.is_unit(row[it]))
        letters &= not any(words.names_only_time(head.rows[place - 1][it]) for it in used[:50]) or not place
        # Units stand under names, and not under details such as `Site, North`.
        led = len(used) > 2 or not first_above or words.names_time(first_above) or words.key(first_above) in words.TAG
        spanned = timed and any(row[it] and not head.rows[place - 1][it] for it in values)  # by names of groups
        led &= not spanned or all(words.is_unit(row[it]) for it in values)
        units = not letters and _mostly_units(row, values) and led
        types = all(words.DATA_TYPE.fullmatch(row[it]) or (labelled and row[it] == "Value") for it in values)
        other = words.key(row[head.anchors[0]] or row[0]) in words.OTHER_ROW and (bool(labelled) or not timed)
        other |= 0 not in used and words.key(row[0]) in words.OTHER_ROW  # the labels have a column of their own
        follows = place - 1 in above or (units and words.key(row[0]) in words.UNIT and place > above[0])
        is_names = not ((units or types or other) and follows)
        distinct = 0 if timed else len({row[index] for index in values})
        coded = not timed and all(_TAG_CODE.fullmatch(words.stem(row[it])) for it in values)
        return is_names, covers and timed, [place] == labelled[:1], covers, distinct, coded, place

    return max(above, key=merit)


def _mostly_units(row: Row, values: list[int]) -> bool:
    cells = [row[index] for index in values if row[index]]
    details = any(re.fullmatch(r"-?\d\d+\.\d+", cell) for cell in cells)  # such as a latitude
    mostly = 2 * sum(map(words.is_unit, cells)) >= len(cells) or row[:2] == ["TS", "RN"]
    return mostly and not details and not all(map(str.isdigit, cells))


def _spanning(row: Row, column: int, first: int) -> str:
    """A name that spans merged cells stands in the first of them."""
    found = next((row[index] for index in range(column, first - 1, -1) if row[index]), "")
    return found if kind_of(found) in (Kind.TEXT, Kind.NUMBER) and words.key(found) not in words.VALUE else ""
