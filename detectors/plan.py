"""Which options each tag has, and which tags form units."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

from steadywatch.detectors.balances.formulas import Formula, parse_formula
from steadywatch.detectors.columns import POINT_FIRST, POINT_LAST, error_column
from steadywatch.detectors.options import TagOptions
from steadywatch.toml_file import quoted

MOST_FORMULAS = 200  # of each kind, in one unit


def matches(tag: str, pattern: str) -> bool:
    """A pattern is a name or a glob. Only `*` and `?` are special, as tag names often hold brackets."""
    return fnmatchcase(tag, pattern.replace("[", "[[]")) if is_glob(pattern) else tag == pattern


def matches_any(tag: str, patterns: Iterable[str]) -> bool:
    return any(matches(tag, pattern) for pattern in patterns)


def unmet(patterns: Iterable[str], tags: Collection[str]) -> list[str]:
    """The patterns that match none of the tags."""
    return [it for it in dict.fromkeys(patterns) if it not in tags and not any(matches(tag, it) for tag in tags)]


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@dataclass(frozen=True, slots=True)
class Condition:
    """It holds while the tag's reading is above `above` and below `below` or, with `changes`, when it changes."""

    tag: str
    above: float | None = None
    below: float | None = None
    changes: bool = False

    def __post_init__(self) -> None:
        if "*" in self.tag:
            raise ValueError("tag must name one tag, not a glob")
        if self.changes != (self.above is None and self.below is None):
            cure = "give changes, or above and below, not both" if self.changes else "add above or below"
            raise ValueError(f'{cure}, as in {{ tag = "FT101", above = 2.0 }}')
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(f"no reading is above {self.above:g} and below {self.below:g}: swap them, or drop one")

    def holds(self, value: Any) -> Any:
        """For a reading or an array of them. A bad one meets no condition."""
        above, below = self.above, self.below
        return (value > (-math.inf if above is None else above)) & (value < (math.inf if below is None else below))

    def __str__(self) -> str:
        sides = (("above", self.above), ("below", self.below))
        limits = " and ".join(f"{side} {limit:g}" for side, limit in sides if limit is not None)
        return f"{self.tag} changes" if self.changes else f"{self.tag} is {limits}"


RunningWhen = Condition


@dataclass(frozen=True, slots=True)
class UnitOptions:
    """`tags` and `optional` hold names or globs; a tag that matches both is optional.

    running_when: one condition or several. The unit runs while all hold.
    planned_when: the same. While any holds, the plant itself asks for a stop or a change of load.
    kpis, balances: formulas and equations by name, over the means of the unit's tags.
    unmeasured: streams that the balances name, and that no tag measures.
    kpi_interval: how often an open period's results are given, where the plan asks for them.
    load: the tag that KPIs are plotted against.
    """

    tags: tuple[str, ...]
    optional: tuple[str, ...] = ()
    running_when: Condition | Sequence[Condition] | None = None
    min_period: int = 0
    planned_when: Condition | Sequence[Condition] | None = None
    kpis: Mapping[str, str] = field(default_factory=dict, hash=False)
    balances: Mapping[str, str] = field(default_factory=dict, hash=False)
    unmeasured: tuple[str, ...] = ()
    kpi_interval: int | None = None
    load: str | None = None

    def __post_init__(self) -> None:
        for name in ("running_when", "planned_when"):
            object.__setattr__(self, name, _several(getattr(self, name)))
        if any(condition.changes for condition in self.running):
            raise ValueError("running_when: changes serves planned_when only: give above or below")
        if self.load and not matches_any(self.load, (*self.tags, *self.optional)):
            raise ValueError(f"load: {self.load!r} is none of the unit's tags: write the full name of one")
        self._check_formulas()

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Self:
        """From plain data, such as a table of the settings or `asdict`. Durations are microseconds."""
        given = dict(fields)
        for name in given.keys() & {"tags", "optional", "unmeasured"}:
            given[name] = _several(given[name])
        for name in given.keys() & {"running_when", "planned_when"}:
            given[name] = [Condition(**each) if isinstance(each, Mapping) else each for each in _several(given[name])]
        return cls(**given)

    @property
    def running(self) -> tuple[Condition, ...]:
        return _several(self.running_when)

    @property
    def planned(self) -> tuple[Condition, ...]:
        return _several(self.planned_when)

    @property
    def switches(self) -> tuple[str, ...]:
        """The tags that say whether the unit runs, or was asked to stop."""
        return tuple(dict.fromkeys(condition.tag for condition in (*self.running, *self.planned)))

    @property
    def patterns(self) -> tuple[str, ...]:
        """The names and globs of all tags whose readings bear on the unit."""
        return (*self.tags, *self.optional, *self.switches)

    @property
    def equations(self) -> dict[str, Formula]:
        return {name: parse_formula(text, equation=True) for name, text in self.balances.items()}

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: parse_formula(text) for name, text in self.kpis.items()}

    @property
    def named(self) -> list[str]:
        """The tags in its balances and KPIs."""
        return self.measured([*self.equations.values(), *self.formulas.values()])

    @property
    def load_tag(self) -> str:
        """By default a balance's first tag, as that is what comes in, or else a KPI's last, as that is its base."""
        likely = self.measured(self.equations.values()) or self.measured(list(self.formulas.values())[:1])[::-1]
        return self.load or (likely[0] if likely else "")

    def lacks(self, tags: Collection[str]) -> list[str]:
        """The names and globs that it can't do without, and that match none of these."""
        required = [pattern for pattern in self.tags if pattern not in self.optional] or self.tags
        named = [tag for tag in self.named if tag not in self.optional]
        return unmet([*required, *(condition.tag for condition in self.running), *named], tags)

    def follows(self, tag: str) -> bool:
        return matches_any(tag, self.patterns)

    def measured(self, formulas: Iterable[Formula]) -> list[str]:
        """The tags that these name."""
        names = dict.fromkeys(name for formula in formulas for name in formula.names)
        return [name for name in names if name not in self.unmeasured]

    def has_periods_of(self, other: "UnitOptions") -> bool:
        """Whether a period that is open under the other options can go on under these."""
        mine, theirs = ((set(each.tags), set(each.optional), set(each.running)) for each in (self, other))
        return mine == theirs

    def _check_formulas(self) -> None:
        for kind, texts in (("kpis", self.kpis), ("balances", self.balances)):
            if len(texts) > MOST_FORMULAS:
                raise ValueError(f"{kind}: there are {len(texts):,}, and the limit is {MOST_FORMULAS}: split the unit")
            for name, text in texts.items():
                try:
                    self._check_names(name, parse_formula(text, equation=kind == "balances"))
                except ValueError as error:
                    raise ValueError(f"{kind}.{name[:200]}: {error}") from None
        balanced = {name for equation in self.equations.values() for name in equation.names}
        for name in self.unmeasured:
            if name not in balanced or name in self.patterns:
                raise ValueError(f"unmeasured: {name!r} must stand in a balance, and be none of the unit's tags")
        taken = {*POINT_FIRST, *POINT_LAST, *map(error_column, self.kpis), *self.patterns, *self.named, *balanced}
        if clashes := taken.intersection(self.kpis):
            raise ValueError(f"kpis.{min(clashes)}: a tag or another column has that name: choose another")

    def _check_names(self, name: str, formula: Formula) -> None:
        if not 0 < len(name) <= 200 or not name.isprintable():
            raise ValueError("name it with 1 to 200 printable characters")
        for tag in self.measured([formula]):
            if "*" in tag or not matches_any(tag, (*self.tags, *self.optional)):
                cure = "write its full name, and list it in tags, optional or unmeasured"
                raise ValueError(f"{{{tag}}} is none of the unit's tags: {cure}")


def _several(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)


@dataclass(frozen=True, slots=True)
class Plan:
    """`options` is asked once for each tag, when it first appears. With `interims`, units also tell of open periods."""

    options: Callable[[str], TagOptions] = lambda _tag: TagOptions()
    units: Mapping[str, UnitOptions] = field(default_factory=dict)
    interims: bool = True
    _patterns: dict[str, list[tuple[str, str]]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        """Keyed by the text before the first wildcard, so that a tag isn't tried against a thousand units."""
        for name, unit in self.units.items():
            for pattern in unit.patterns:
                self._patterns.setdefault(pattern.partition("*")[0].partition("?")[0], []).append((pattern, name))

    def units_of(self, tag: str) -> list[str]:
        """The units on which the tag's readings bear, sorted."""
        candidates = (entry for end in range(len(tag) + 1) for entry in self._patterns.get(tag[:end], ()))
        return sorted({unit for pattern, unit in candidates if matches(tag, pattern)}) if self.units else []

    def check_accuracies(self) -> None:
        """Without them, a balance would be held to the noise of its means alone, and never close."""
        for name, unit in self.units.items():
            if bare := [tag for tag in unit.measured(unit.equations.values()) if not self.options(tag).accuracy]:
                cure = f'give each its instrument\'s error, as in [tags.{quoted(bare[0])}] with accuracy = "1%"'
                raise ValueError(f"units.{name}.balances: {', '.join(bare)} must have an accuracy: {cure}")
