"""Which columns name a row's tag. Two sensors in one tag are worse than one sensor in two."""

from dataclasses import dataclass, replace

import polars as pl

from steadywatch.agent.files.exports import words
from steadywatch.agent.files.exports.cells import Kind, as_text
from steadywatch.agent.files.exports.columns import ExportColumn
from steadywatch.agent.files.exports.layout import Layout
from steadywatch.agent.files.exports.stamps import NO_TIME
from steadywatch.agent.files.exports.table import ExportTable
from steadywatch.agent.files.read_options import DateOrder

SAMPLE = 200_000  # rows
_NAMING = words.TAG | words.SOURCE
_LAST_IN_A_NAME = ("field", "measurename", "metric", "parameter", "variable")


def with_keys(table: ExportTable, order: DateOrder, elsewhere: set[str]) -> Layout:
    """The table's layout, with the columns that its rows show to tell series apart. Other tables list `elsewhere`."""
    layout = table.layout
    generic = any(words.key(it.name) in words.VALUE and it.column.kind is not Kind.TEXT for it in layout.signals)
    sample = _Sample(_some_rows(table, order), [*layout.keys], layout.long, generic)
    # In a long table, a text beside a value says whose it is, unless it is a remark.
    long = (layout.long or generic) and not table.grid.unpivoted
    texts = [it for it in layout.maybe_keys if it.kind is not Kind.NUMBER]
    naming = [it for it in texts if (long or it.key in words.PLACE) and not sample.is_remark(it)]
    sure = [it for it in layout.maybe_keys if it.names_source or it in naming]
    most = max(2, sample.rows.height / 2)
    sample.keys += [it for it in layout.maybe_keys if it.varies and sample.is_roster(it, elsewhere)][: not sample.keys]
    candidates = [it for it in layout.maybe_keys if it.declared or sample.cells(it).n_unique() <= most]
    rank = {it: (it in texts + sure, sample.moments(it), it.key in _NAMING, it in sure) for it in candidates}
    for column in sorted(candidates, key=rank.__getitem__, reverse=True):
        if (series := sample.series(column)) > sample.series() and (
            column.declared
            or sample.explains_repeats(column, [it for it in candidates if it in texts])
            or (series <= most and column.names_source and (long or column.key != "name"))
            or (series <= (most if column in sure else max(2, most / 2)) and sample.takes_turns(column, column in sure))
        ):
            sample.keys.append(column)
    keys, fixed = sample.keys, [it for it in sure if sample.series(it) == sample.series()]
    labels = sorted({*keys, *fixed}, key=lambda it: (it.key in _LAST_IN_A_NAME, it.index))
    signals = [it for it in layout.signals if it.column not in keys] or layout.signals
    numeric = [it for it in signals if it.column.kind is not Kind.TEXT]
    left_out = {it: why for it, why in layout.left_out.items() if it not in keys}
    if keys and (generic or any(it.key not in words.SOURCE for it in keys)) and len(numeric) == 1:
        left_out |= {it.column: "text" for it in signals if it not in numeric}
        layout, signals = replace(layout, long=True), numeric
    return replace(layout, signals=signals, keys=keys, labels=labels, left_out=left_out)


def _some_rows(table: ExportTable, order: DateOrder) -> pl.DataFrame:
    """Every row of some of the times, with a value that varies."""
    layout, timing = table.layout, table.layout.timings[0]
    columns = [it.column for it in layout.signals]
    value = max(columns, key=lambda it: (it.kind is Kind.NUMBER, it not in layout.maybe_keys, it.varies))
    kept, every = pl.DataFrame(), 1
    for batch in table.batches():
        rows = batch.cells.with_columns(time=timing.read(batch.cells, order).times, file=batch.files)
        rows = rows.filter(pl.col("time").hash() % every == 0, pl.col("time") != NO_TIME)
        values = as_text(rows[:, value.index]).str.replace(",", ".").str.extract(r"^([-+\d.eE]+)")
        labels = (as_text(rows[:, it.index]) for it in layout.keys + layout.maybe_keys)
        kept = kept.vstack(rows.select(*labels, "time", "file", value=values.cast(pl.Float64, strict=False)))
        while kept.height > SAMPLE and (every := 2 * every) < 1 << 20:
            kept = kept.filter(pl.col("time").hash() % every == 0)
    return kept


@dataclass
class _Sample:
    rows: pl.DataFrame
    keys: list[ExportColumn]
    long: bool
    generic: bool  # its values are called `Value` or the like

    def cells(self, column: ExportColumn) -> pl.Series:
        return self.rows[str(column.index)]

    def series(self, *more: ExportColumn) -> int:
        return self.rows.n_unique([*{str(it.index) for it in (*self.keys, *more)}]) if self.keys or more else 1

    def moments(self, *more: ExportColumn) -> int:
        return self.rows.n_unique(["file", "time", *{str(it.index) for it in (*self.keys, *more)}])

    def explains_repeats(self, column: ExportColumn, texts: list[ExportColumn]) -> bool:
        """Whether rows that share a time differ in it. Other texts may help a text; whole numbers must do so alone."""
        before, after = self.moments(), self.moments(column)
        if column not in texts and self.cells(column).n_unique() > 1.5 * after / before:
            return False
        return after >= 1.3 * before and self.moments(column, *texts * (column in texts)) >= 0.9 * self.rows.height

    def is_remark(self, column: ExportColumn) -> bool:
        """By its name, or because it is often empty or tells a state, such as `Running`."""
        cells = self.cells(column).str.to_lowercase()
        said = [it for it in words.words(column.name) if it not in ("name", "id", "no", "nr", "number", "code")]
        named = bool({column.key, *said[-1:]} & (words.REMARK | words.VALUE | words.UNIT))
        named |= words.names_time(column.name)
        states = cells.is_in(list(words.STATES)) | cells.str.contains(r"^(pt\d+[hms]|\d+ ?min)$")
        return named or (cells == "").sum() > len(cells) / 10 or states.sum() > len(cells) / 3

    def is_roster(self, column: ExportColumn, elsewhere: set[str]) -> bool:
        """Each sheet or file has a row or two for each sensor, as two of three signs show."""
        cells, label = self.cells(column), str(column.index)
        again = self.rows.select(pl.col("file").n_unique().over(label) > 1).to_series() | cells.is_in(list(elsewhere))
        brief = self.rows.n_unique(["file", label]) * (4 if column.kind is Kind.TEXT else 1) >= len(cells)
        at_once = self.rows.n_unique(["file", "time"]) == self.rows["file"].n_unique() < len(cells)
        named = column.kind is Kind.TEXT or column.key in words.SOURCE | words.PLACE or column.names_source
        return brief and named + at_once + (2 * again.sum() > len(cells)) > 1 and not self.is_remark(column)

    def takes_turns(self, column: ExportColumn, likely: bool) -> bool:
        """Whether its labels behave as sensors do that share no times, and not as steps, states or counts."""
        group, label = ["file", *(str(it.index) for it in self.keys)], str(column.index)
        move, step = pl.col("value").diff().abs(), pl.col("time").diff().over(group)
        turn = (pl.col(label) != pl.col(label).shift()).over(group)
        turns, once, starts_again, jumps, in_step = self.rows.select(
            turns=turn.mean().fill_null(0),
            once=turn.sum() < pl.struct(*group, label).n_unique(),
            starts_again=step.sign().filter(turn).mean() * step.sign().filter(~turn).mean() < -0.5,
            jumps=move.over(group).filter(turn).mean() > 3 * move.over(*group, label).mean(),
            in_step=(step.filter(turn) / step.filter(~turn).median()).is_between(0, 4, "right").mean() > 0.7,
        ).row(0)
        if likely:  # unless they come in stretches, and neither the time nor the value notices a change
            return not (turns < 0.25 and in_step and not jumps)
        if self.cells(column).str.to_lowercase().is_in(list(words.STATES)).any() or column.key.endswith("value"):
            return False
        # `time,value,description`: each text has one stretch, and nothing else says whose the value is.
        if self.generic and not self.keys and column.key in words.DESCRIPTION and once and self.cells(column).min():
            return bool(turns)
        if not (remark := self.is_remark(column)) and column.kind is Kind.TEXT:
            return bool(starts_again or turns > 0.95 or (jumps and turns > 0.1))
        return bool(starts_again or (jumps and (turns > 0.6 or (self.long and once and not remark))))
