"""How a row gets its time: from one column or several, as text or as a number."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.exports.cells import FIRST_DAY, MIDNIGHT, as_text
from steadywatch.agent.files.exports.numbers import POINT, Mark, read_numbers
from steadywatch.agent.files.exports.stamps import EARLIEST, LATEST, LOCAL, NO_TIME, Stamps, read_durations, read_stamps
from steadywatch.agent.files.exports.words import TIME_UNITS, size_in
from steadywatch.agent.files.exports.zones import to_utc
from steadywatch.agent.files.read_options import DateOrder, ReadOptions
from steadywatch.detectors.blocks import Times, Values
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND


class Scale(NamedTuple):
    """What a number counts, and from when."""

    meaning: str
    size: float  # microseconds
    origin: int = 0
    zoned: bool = False
    dated: bool = True


SERIAL = Scale("spreadsheet days", DAY, -25_569 * DAY)
# Numbers so large that their size tells what they count.
_BY_SIZE = (
    (25_000, 75_000, SERIAL),
    (718_960, 768_960, Scale("days, as MATLAB counts", DAY, -719_529 * DAY)),
    (6e8, 3e9, Scale("seconds since 1970", SECOND, zoned=True)),
    (3e9, 4.5e9, Scale("seconds since 1904, as LabVIEW counts", SECOND, -24_107 * DAY, zoned=True)),
    (3e10, 6e10, Scale("millionths of spreadsheet days", DAY / 1e6, SERIAL.origin)),
    (6e11, 4e12, Scale("milliseconds since 1970", 1000, zoned=True)),
    (6e14, 4e15, Scale("microseconds since 1970", 1, zoned=True)),
    (1.2e17, 1.5e17, Scale("Windows file times", 0.1, -134_774 * DAY, zoned=True)),
    (6.2e17, 6.6e17, Scale(".NET ticks", 0.1, -719_162 * DAY)),
    (6.6e17, 4e18, Scale("nanoseconds since 1970", 1e-3, zoned=True)),
)


def _step(numbers: Values) -> float:
    return float(np.median(steps)) if len(steps := np.diff(np.unique(numbers))) else 0.0


def calendar_of(numbers: Values) -> Scale | None:
    """Days are small enough to be something else, so they must also go up by less than an hour or so."""
    middle = np.median(numbers) if len(numbers) else 0
    scale = next((scale for low, high, scale in _BY_SIZE if low <= middle < high), None)
    return scale if scale and (scale.size < DAY or _step(numbers) < 0.05) else None


def choose_scale(name: str, numbers: Values, stated: float, period: float, options: ReadOptions) -> Scale:
    if (given := options.time_unit) == "excel":
        return SERIAL
    if given and not (given.isalpha() and size_in(given)):
        raise UserError(f"--time-unit {given!r} is unknown: give one of ns, us, ms, s, min, h, d or excel")
    size, calendar, step = size_in(given or name), calendar_of(numbers), _step(numbers)
    whatever_its_name = calendar and calendar.size < DAY and not calendar.zoned
    if calendar and (size == calendar.size < DAY if given else size in (0, calendar.size) or whatever_its_name):
        return calendar
    # Times that lie one period apart count some unit, or else the samples.
    fitting = (it for it in TIME_UNITS if abs(it * step - period) < 0.1 * period)
    if size := size or stated or next(fitting, period * (step == 1)):
        return Scale(f"{TIME_UNITS.get(size, ['samples'])[0]} since the start", size, dated=False)
    if 25_000 < numbers.min() < 75_000:
        if re.search("dat[eu]", name.lower()):
            return SERIAL
        raise UserError(f"the time {numbers[0]:g} may be days or seconds: give --time-unit excel or --time-unit s")
    if options.true_durations and step >= 100 and round(step) % 60:  # more likely milliseconds
        cure = "give --time-unit ms, s, min or h"
        raise UserError(f"its times go up by {step:g}, which is unlike seconds, and a window depends on that: {cure}")
    return Scale("seconds since the start (if not, give --time-unit)", SECOND, dated=False)


@dataclass(eq=False)
class Timing:
    """`stamp` joins its columns into one text; `parts` are year, month, day and so on; `clock` has no date.

    `days` are numbered days, and then the time of day. With a `year` column they are days of the year.
    """

    form: Literal["stamp", "parts", "days", "number", "clock", "rows"]
    columns: tuple[int, ...]
    scale: Scale = SERIAL
    clock_digits: int = 0  # of a time of day that is written as a number: 2 for hours, 4 or 6
    clock_size: int = 0  # the microseconds that it counts instead, as `22.5` counts hours
    year: int | None = None
    milliseconds: int | None = None  # a column to add
    start: Stamps | None = None  # from which times without a date count

    @property
    def dated(self) -> bool:
        own = self.year is not None if self.form == "days" else self.form != "clock" and self.scale.dated
        return own or self.start is not None

    def begin(self, start: Stamps, first: list[str], zone: tzinfo | None) -> None:
        """Count from a stated start. `first` is the first row's time, as written."""
        clock = (start.times + start.offsets * (start.offsets != LOCAL)) % DAY
        if self.form == "clock" and 2 * read_durations(pl.Series(first))[0] > clock[0]:  # they lack only the date
            self.start = start._replace(times=start.times - clock)
        else:  # elapsed time knows no change of the clocks
            self.start = Stamps(to_utc(start, zone)[0], np.zeros(1, np.int64)) if zone else start

    def rewind(self) -> None:
        self._date, self._rows = "", 0
        self._clock: tuple[int, int] | None = None

    def text(self, batch: pl.DataFrame) -> pl.Series:
        """Its columns as one stamp."""
        first = self._days(batch) if self.form == "days" else batch.to_series(self.columns[0])
        if len(self.columns) == 1:
            return first if first.dtype in (pl.String, pl.Datetime) else as_text(first)
        date, *clock = (as_text(batch.to_series(index)) for index in self.columns)
        if self.form == "clock":
            return reduce(lambda one, other: one + ":" + other, clock, date)
        if self.form == "parts":
            year, month, day, *clock = (text.str.replace(r"\.0+$", "") for text in (date, *clock))
            year = year.str.replace(r"^([0-6]?[0-9])$", "20${1}").str.replace(r"^([7-9][0-9])$", "19${1}")
            date = year + "-" + month + "-" + day
        elif self.form == "days":
            date = first.dt.to_string("%F")
        else:  # reports write the date only where it changes
            date = date.str.replace(MIDNIGHT, "").replace("", None).fill_null(strategy="forward").fill_null(self._date)
            self._date, date = date[-1], date.set(clock[0] == "", None)
        return reduce(lambda one, other: one + " " + other, [*map(self._time_of_day, clock[:1]), *clock[1:]], date)

    def _days(self, batch: pl.DataFrame) -> pl.Series:
        days = _decimals(batch.to_series(self.columns[0]))
        if self.year is not None:
            first = (as_text(batch.to_series(self.year)) + "-01-01").str.to_date("%Y-%m-%d", strict=False)
            days = days.set(~days.is_between(1, 367), None) - 1 + first.cast(pl.Int32)
        return ((days.clip(0, 10**5) * (DAY // SECOND)).round().cast(pl.Int64) * SECOND).cast(pl.Datetime("us"))

    def _time_of_day(self, cells: pl.Series) -> pl.Series:
        clock = cells.str.replace(rf"{FIRST_DAY}|^\d{{4}}-\d\d-\d\d[ T]", "")
        if not self.clock_size:
            return clock.str.zfill(self.clock_digits)
        step = SECOND if self.clock_size == HOUR else 1000  # hours come with few decimals
        since = (_decimals(clock).clip(-1, 10**6) * (self.clock_size // step)).round().cast(pl.Int64) * step
        since = since.set(~since.is_between(0, DAY), None)
        return (since // HOUR).cast(pl.String) + (since % HOUR * 1000).cast(pl.Time).dt.to_string(":%M:%S%.3f")

    def read(self, batch: pl.DataFrame, order: DateOrder, mark: Mark = POINT) -> Stamps:
        offsets = np.full(batch.height, self.start.offsets[0] if self.start else 0 if self.scale.zoned else LOCAL)
        if self.form == "number":
            times = self._from_numbers(batch, mark)
        elif self.form == "clock":
            times = self._from_clock(as_text(self.text(batch)))
        elif self.form == "rows":
            self._rows += batch.height
            times = np.rint(np.arange(self._rows - batch.height, self._rows) * self.scale.size).astype(np.int64)
        else:
            times, offsets = read_stamps(self.text(batch), order)
        if self.milliseconds is not None:
            extra = np.nan_to_num(read_numbers(batch.to_series(self.milliseconds)).values).clip(0, 999)
            times = times + ((times != NO_TIME) & (times % SECOND == 0)) * (extra * 1000).astype(np.int64)
        return Stamps(times + (times != NO_TIME) * self.start.times[0] if self.start else times, offsets)

    def _from_numbers(self, batch: pl.DataFrame, mark: Mark) -> Times:
        cells = [batch.to_series(index) for index in self.columns]
        numbers = np.sum([read_numbers(column, mark._replace(inferred=False)).values for column in cells], axis=0)
        size, origin = self.scale.size, self.scale.origin
        with np.errstate(over="ignore"):
            rough = numbers * size + origin
        readable = (rough >= (0 if self.scale.zoned else EARLIEST)) & (rough < LATEST)
        readable &= (numbers != 0) | (not self.scale.dated)
        if size < 1 and (whole := cells[0].cast(pl.Int64, strict=False)).null_count() == np.isnan(numbers).sum():
            times = whole.fill_null(0).to_numpy() // round(1 / size) + origin  # too many digits for a float
        else:
            times = np.rint(np.where(readable, numbers * size, 0)).astype(np.int64) + origin
        if origin and size in (DAY, DAY / 1e6):
            times = _snapped(times, numbers[readable], size)
        return np.where(readable, times, NO_TIME)

    def _from_clock(self, cells: pl.Series) -> Times:
        """A clock that steps back by more than a quarter of a turn has passed midnight."""
        times = read_durations(cells)
        if (rows := np.flatnonzero(times != NO_TIME)).size:
            turn = HOUR if re.fullmatch(r"\d+:\d\d[.,]\d+", cells[int(rows[0])]) else DAY
            last, turns = self._clock or (int(times[rows[0]]), 0)
            steps = np.diff(times[rows], prepend=last)
            way = -1 if np.sign(steps).sum() < -1 else 1
            wrapped = (way * steps < -turn // 4) & (times[rows] < turn) & (times[rows] - steps <= turn)
            passed = turns - np.cumsum(np.sign(steps) * wrapped)
            self._clock = int(times[rows[-1]]), int(passed[-1])
            times[rows] += passed * turn
        return times


def _decimals(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)


def _snapped(times: Times, numbers: Values, size: float) -> Times:
    """Days with a few decimals can't hit a minute exactly: take the roundest time that their digits allow."""
    decimals = next((places for places in range(11) if (np.round(numbers, places) == numbers).all()), 11)
    slack = max(500, 0.51 * size / 10**decimals)
    snapped = times
    for step in (1000, SECOND, MINUTE):
        nearest = (times + step // 2) // step * step
        snapped = np.where(np.abs(nearest - times) <= slack, nearest, snapped)
    return snapped
