"""One export under changing settings. Each answer is a document for the page; a mistake is a UserError."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean

from steadywatch.agent.errors import UserError
from steadywatch.agent.files.history import History
from steadywatch.agent.replay.judging import judge_here, members
from steadywatch.agent.replay.pipeline import gather
from steadywatch.agent.replay.planning import make_plan
from steadywatch.agent.replay.progress import Progress, no_progress
from steadywatch.agent.replay.request import Request
from steadywatch.agent.replay.results import Results
from steadywatch.agent.views.explore import shares
from steadywatch.agent.views.explore.draft import Draft, Edits
from steadywatch.agent.views.report import data, report_page
from steadywatch.agent.views.report.parts import Document
from steadywatch.detectors.durations import format_duration, parse_duration
from steadywatch.detectors.plan import Plan, matches
from steadywatch.detectors.suggest import make_steady

CONTROLS = ("window", "tolerance", "cycle", "totaliser")
PACKED_SIZE = 2_000_000  # of the trends that one change renews
READINGS_AT_ONCE = 200_000  # about a quarter of a second
MOST_UNDONE = 100


class Session:
    """For any thread. Changes are made one at a time. `command` replays the same readings."""

    def __init__(self, request: Request, history: History, draft: Draft, command: Sequence[str]) -> None:
        self._request, self._history, self._command = request, history, command
        self.draft = draft
        self._before: list[tuple[Draft, str]] = []  # with the pattern that was changed
        self._revision = 0  # by which a page knows that another has changed the settings
        self._page: tuple[Draft, str] | None = None
        self._lock = threading.Lock()

    def page(self, progress: Progress = no_progress) -> str:
        with self._lock:
            if self._page is None or self._page[0] is not self.draft:
                plan, notes = make_plan(self._request, self.draft.settings, self._history)
                with self._judged(plan, list(self._history.tags), progress=progress) as results:
                    results.notes += notes
                    self._page = self.draft, report_page(results, progress, controls=True)
            return self._page[1]

    def choose(self, pattern: str) -> Document:
        """The tags that the pattern matches, and the settings that all of them share."""
        tags, plan = self._matching(pattern), self._plan(self.draft)
        given = [_written(plan, tag) for tag in tags]
        return {
            "pattern": pattern,
            "tags": tags,
            "settings": {key: given[0][key] for key in CONTROLS},
            "differ": [key for key in CONTROLS if any(each[key] != given[0][key] for each in given)],
            "studied": {tag: start / 1000 for tag, start in shares.studied(self._history, tags).items()},
            "text": self.draft.with_command(self._command),
            "revision": self._revision,
            "can_undo": bool(self._before),
        }

    def change(self, pattern: str, edits: Edits, continued: bool = False, in_sight: Sequence[str] = ()) -> Document:
        """One that is `continued`, as by a slider that is still held, is undone with the one before it.

        Of a large change, only the tags `in_sight` are answered. The page asks for the `trends` of the others later.
        """
        if strangers := set(edits).difference(CONTROLS):
            raise UserError(f"{min(strangers)!r} can't be changed here; {', '.join(CONTROLS)} can")
        with self._lock:
            before = self.draft
            answer = self._adopt(before.edited(pattern, self._matching(pattern), edits), pattern, in_sight)
            if not (continued and self._before):
                self._before = [*self._before[1 - MOST_UNDONE :], (before, pattern)]
            return answer | {"can_undo": True}

    def undo(self) -> Document:
        with self._lock:
            if not self._before:
                raise UserError("there is nothing to undo")
            draft, pattern = self._before.pop()
            return self._adopt(draft, pattern)

    def catch_up(self, pattern: str) -> Document:
        """As `choose`, with every tag, for a page that has missed a change."""
        with self._lock:
            return self.choose(pattern) | {"packed": self._packed(self.draft, sorted(self._history.tags))}

    def make_steady(self, tag: str, start: float, end: float) -> Document:
        """`start` and `end` are milliseconds."""
        if tag not in self._history.tags:
            raise UserError(f"there is no tag named {tag!r}")
        options = self._plan(self.draft).options(tag)
        window, tolerance = make_steady(*self._history.read(tag), round(start * 1000), round(end * 1000), options)
        return self.change(tag, {"window": format_duration(window), "tolerance": f"{tolerance:g}"})

    def trends(self, tags: Sequence[str]) -> Document:
        """Those that a change has left for later. It holds up no further change."""
        with self._lock:
            draft, revision = self.draft, self._revision
        if not (known := sorted(self._history.tags.keys() & tags)):
            raise UserError("there are no such tags")
        return {"packed": self._packed(draft, known), "revision": revision}

    def units(self) -> Document:
        """Asked for apart from a change, as a unit's other tags would hold that up."""
        with self._lock:
            draft, revision = self.draft, self._revision
        plan = self._plan(draft)
        tags = {tag for unit in plan.units.values() for tag in members(unit, self._history.tags)}
        if not tags:
            raise UserError("the settings have no unit")
        with self._judged(plan, sorted(tags), keep_rows=False) as results:
            return {
                "packed": data.pack(data.describe_units(results) | data.describe_tables(results), None),
                "revision": revision,
            }

    def shares(self, pattern: str, window: str, tolerances: Sequence[str]) -> Document:
        """One row of the table of steady shares."""
        plan, history, length = self._plan(self.draft), self._history, parse_duration(window)
        studied = shares.studied(history, self._matching(pattern)).items()
        return {
            "shares": [
                fmean(
                    shares.steady_share(history, tag, start, plan.options(tag), length, size) for tag, start in studied
                )
                for size in tolerances
            ]
        }

    def _adopt(self, draft: Draft, pattern: str, in_sight: Sequence[str] = ()) -> Document:
        tags = self._matching(pattern)
        is_large = sum(self._history.tags[tag].count for tag in tags) > READINGS_AT_ONCE
        first = [tag for tag in tags if is_large and tag in in_sight] or tags
        packed = self._packed(draft, first)
        self.draft, self._revision = draft, self._revision + 1
        return self.choose(pattern) | {"packed": packed, "later": sorted(set(tags).difference(first))}

    def _packed(self, draft: Draft, tags: list[str]) -> str:
        with self._judged(replace(self._plan(draft), units={}), tags) as results:
            return data.pack(data.describe_tags(results) | data.describe_tables(results), results, PACKED_SIZE)

    def _plan(self, draft: Draft) -> Plan:
        return make_plan(self._request, draft.settings, self._history)[0]

    def _matching(self, pattern: str) -> list[str]:
        if tags := sorted(tag for tag in self._history.tags if matches(tag, pattern)):
            return tags
        raise UserError(f"no tag matches {pattern!r}: choose one from the list, or write a glob such as *flow*")

    @contextmanager
    def _judged(
        self, plan: Plan, tags: list[str], *, keep_rows: bool = True, progress: Progress = no_progress
    ) -> Iterator[Results]:
        some = replace(self._history, tags={tag: self._history.tags[tag] for tag in tags})
        with Results(some, plan, keep_rows=keep_rows) as results:
            gather(judge_here(self._history, plan, tags), results, progress)
            yield results


def _written(plan: Plan, tag: str) -> dict[str, str | bool | None]:
    options = plan.options(tag)
    return {
        "window": format_duration(options.window) if options.window else None,
        "tolerance": str(options.tolerance) if options.tolerance else None,
        "cycle": format_duration(options.cycle) if options.cycle else None,
        "totaliser": options.totaliser or None,
    }
