"""Dates, and the evidence for the order of their day, month and year."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, lru_cache
from itertools import pairwise

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.cells import MONTHS
from steadywatch.agent.files.read_options import DateOrder
from steadywatch.detectors.durations import DAY, HOUR

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
FIRST_YEAR, LAST_YEAR = 1900, 2200
_EPOCH = date(1970, 1, 1).toordinal()


@lru_cache(16384)
def readings(text: str) -> dict[DateOrder, int]:
    """The start of the day that `text` means in each order that can read it."""
    parts = re.findall(r"\d+|[a-zà-û]{3,}", text)
    found = {order: _day(*_arranged(parts, order)) for order in ORDERS if len(parts) in (1, 3)}
    return {order: day for order, day in found.items() if day is not None}


def _arranged(parts: list[str], order: DateOrder) -> tuple[str, str, str]:
    """Year, month and day. A month's name or a leading year of four digits overrules `order`."""
    if len(parts) == 1:
        digits = parts[0]
        if order == "ymd" or (len(digits) == 8 and _day(digits[:4], digits[4:6], digits[6:]) is not None):
            return digits[:-4], digits[-4:-2], digits[-2:]
        parts = [digits[:2], digits[2:4], digits[4:]]
    first, second, third = parts
    if not first.isdigit():
        return third, first, second
    if len(first) == 4 or (order == "ymd" and len(third) < 4):
        return first, second, third
    if not second.isdigit() or order == "dmy":
        return third, second, first
    return (third, first, second) if order == "mdy" else ("", "", "")


def _day(year: str, month: str, day: str) -> int | None:
    """Two-digit years from 69 are in the 1900s, as in POSIX."""
    try:
        full = int(year) if len(year) == 4 else int(year) + (1900 if int(year) >= 69 else 2000)
        ordinal = date(full, int(month) if month.isdigit() else MONTHS.get(month, 0), int(day)).toordinal()
    except ValueError:
        return None
    return (ordinal - _EPOCH) * DAY if len(year) in (2, 4) and FIRST_YEAR <= full <= LAST_YEAR else None


def start_of_day(text: str, order: DateOrder) -> int | None:
    found = readings(text)
    other: DateOrder = "mdy" if order == "dmy" else "dmy"
    if order not in found and other in found and (order != "ymd" or re.search(r"\d{4}$", text)):
        cure = "check --date-order, or export all the dates in one order"
        raise UserError(f"the date {text!r} can't be read as {order}, but can as {other}: {cure}")
    return found.get(order)


def order_in_header(name: str) -> DateOrder | None:
    """From a name such as `Date (dd/mm/yyyy)`."""
    firsts: dict[DateOrder, str] = {"mdy": "mm", "dmy": "dd|tt|gg|jj(?=.*aa)", "ymd": "yy|aa|jj(?=jj)"}
    pattern = r"\b({})[yja]?[yja]?[-/.](dd|mm|tt|gg)[-/.]"
    return next((order for order, first in firsts.items() if re.search(pattern.format(first), name.lower())), None)


@dataclass
class OrderEvidence:
    """Each date as written, with its earliest and latest time of day."""

    days: dict[str, tuple[int, int]] = field(default_factory=dict)

    def add(self, dates: Iterable[tuple[str, int, int]]) -> None:
        for text, earliest, latest in dates:
            low, high = self.days.get(text, (earliest, latest))
            self.days[text] = min(low, earliest), max(high, latest)
        self.__dict__.pop("order", None)

    def candidates(self) -> list[DateOrder]:
        """The orders that read the most dates, less those that read them all alike."""
        read = {order: [readings(text).get(order) for text in self.days] for order in ORDERS}
        fewest = min(days.count(None) for days in read.values())
        best = [order for order in ORDERS if read[order].count(None) == fewest]
        return [order for place, order in enumerate(best) if all(read[order] != read[it] for it in best[:place])]

    @cached_property
    def order(self) -> DateOrder | None:
        """Where the dates settle it."""
        if len(orders := self.candidates()) == 1:
            return orders[0] if self.days else None
        crossings = {order: self._midnights(order) for order in orders}
        best = max(orders, key=crossings.__getitem__)
        return best if all(crossings[best] > 2 * crossings[order] for order in orders if order != best) else None

    def by_custom(self) -> DateOrder | None:
        """Where only the place of a two-digit year is open: the order that keeps the dates together, or year last."""
        if len(orders := self.candidates()) != 2 or orders[1] != "ymd":
            return None
        last, first = (days[-1][0] // DAY - days[0][0] // DAY for days in map(self._read, orders))
        if max(last, first) > 10 * min(last, first):
            return orders[0] if last < first else "ymd"
        return None if re.fullmatch(r"\d+-\d+-\d+|\d+.", self.example()) else orders[0]

    def example(self) -> str:
        return next((text for text in self.days if len(set(readings(text).values())) > 1), "")

    def refusal(self) -> UserError:
        found = readings(self.example())
        ways = [order for order in self.candidates() if order in found]
        days = " or ".join(f"{date.fromordinal(found[order] // DAY + _EPOCH):%d %B %Y}" for order in ways)
        options = " or ".join(f"--date-order {order}" for order in ways)
        if len(ways) < 2:
            return UserError("some dates have the day first and some the month: export them in one --date-order")
        return UserError(f"nothing in it shows whether {self.example()!r} is {days}: give {options}")

    def _read(self, order: DateOrder) -> list[tuple[int, int]]:
        starts = ((readings(text).get(order), clock) for text, clock in self.days.items())
        return sorted((start + low, start + high) for start, (low, high) in starts if start is not None)

    def _midnights(self, order: DateOrder) -> int:
        """How often time runs on from one date into the next."""
        pairs = pairwise(self._read(order))
        return sum(first // DAY > last // DAY and first - last <= 12 * HOUR for (_, last), (first, _) in pairs)
