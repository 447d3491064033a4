"""The status page's data, as JSON documents. docs/connections.md lists every field."""

import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from http import HTTPStatus
from typing import Any
from zoneinfo import ZoneInfo

from steadywatch import __version__
from steadywatch.agent.clock import PlantClock
from steadywatch.agent.health import Health
from steadywatch.agent.times import iso
from steadywatch.agent.views.board import MOST_POINTS, Board
from steadywatch.agent.views.card import TagCard
from steadywatch.agent.views.documents import Document, history_document, tag_document, unit_document
from steadywatch.agent.views.history import WEEK, WINDOWS_IN_DETAIL
from steadywatch.agent.views.listener import RefusedError
from steadywatch.agent.views.overview import GROUPS, UNIT_STATES, Overview, group, survey
from steadywatch.agent.views.week import week_document
from steadywatch.detectors.alerts.kinds import KINDS
from steadywatch.detectors.durations import DAY, SECOND
from steadywatch.detectors.events import CHECKS
from steadywatch.detectors.plan import is_glob, matches_any

MOST_ROWS = 1000
MOST_ALERTS = 100
MOST_POINTS_IN_REPLY = 20_000
LONGEST_SEARCH = 200
MOST_POINTS_IN_A_LIST = 720
FRESH_SECONDS = 0.25

Query = Mapping[str, str]
Route = tuple[Callable[[Overview, Query], Document], tuple[str, ...]]  # what answers, and its parameters


class Api:
    """Answers one request at a time. Viewers share one survey of the plant for `FRESH_SECONDS`."""

    def __init__(self, board: Board, health: Callable[[], Health]) -> None:
        self._board = board
        self._health = health
        self._surveyed: tuple[float, Overview] | None = None
        self._panels: dict[str, Any] = {}
        self.routes: dict[str, Route] = {
            "/api/status": (self._status, ()),
            "/api/units": (self._units, ("q", "limit", "offset")),
            "/api/tags": (self._tags, ("q", "group", "unit", "limit", "offset", "points", "seconds")),
            "/api/tag": (self._tag, ("name", "points", "seconds")),
            "/api/events": (lambda view, _query: week_document(board.logbook, view.now), ()),
        }

    def include(self, observers: Iterable[Any]) -> None:
        """In place of the earlier ones. An observer with a `panel` gives the document of /api/ and its `kind`."""
        kept = {path: route for path, route in self.routes.items() if path not in self._panels}
        self._panels = {f"/api/{each.kind}": each for each in observers if hasattr(each, "panel")}
        self.routes = kept | {path: (partial(_panel, each), ()) for path, each in self._panels.items()}

    def answer(self, path: str, query: Query) -> Document:
        routes = self.routes
        if path not in routes:
            raise RefusedError(f"there is no such address; the API has {', '.join(routes)}", HTTPStatus.NOT_FOUND)
        route, parameters = routes[path]
        if strangers := set(query).difference(parameters):
            raise RefusedError(
                f"{path} has no parameter {min(strangers)!r}; it takes {', '.join(parameters) or 'none'}"
            )
        view = self._overview()
        return {"now": iso(view.now), "stale": view.stale or None, **route(view, query)}

    def _overview(self) -> Overview:
        if self._surveyed is None or time.monotonic() - self._surveyed[0] > FRESH_SECONDS:
            view = survey(self._board, self._health())
            self._surveyed = time.monotonic(), view
        return self._surveyed[1]

    def _status(self, view: Overview, _query: Query) -> Document:
        units = Counter("overdue" if view.present.overdue.get(it.unit) else it.state for it in view.units)
        zone = self._board.zone
        alerts = sorted(self._board.alerts.copy().values(), key=lambda it: (it.severity != "critical", -it.start))
        losses = {
            cause: {"total": loss.total, "last": iso(round(loss.last * SECOND))}
            for cause, loss in view.health.losses.items()
        }
        return {
            "version": __version__,
            "newest": None if view.newest is None else iso(view.newest),
            "tags": {name: view.counts[name] for name in GROUPS},
            "units": {state: units[state] for state in ("overdue", *UNIT_STATES)},
            "health": asdict(view.health) | {"losses": losses},
            "checks": {check.name: check.title for check in CHECKS},
            "offsets": _offsets(zone, view.now // DAY) if zone else None,
            "routes": list(self.routes),
            "alerts": [it.row(iso) | {"advice": KINDS[it.alert].advice} for it in alerts[:MOST_ALERTS]],
            "alerts_total": len(alerts),
        }

    def _units(self, view: Overview, query: Query) -> Document:
        wanted = _search(query)
        units = [unit for unit in view.units if wanted(unit.unit)]
        return {"total": len(units), "units": [unit_document(self._board, view, unit) for unit in units[_rows(query)]]}

    def _tags(self, view: Overview, query: Query) -> Document:
        cards = view.tags
        if query.get("q"):
            wanted = _search(query)
            cards = [card for card in cards if wanted(card.name)]
        if name := query.get("group"):
            if name not in GROUPS:
                raise RefusedError(f"group is one of {', '.join(GROUPS)}, not {name!r}")
            cards = [card for card in cards if group(card, view.present) == name]
        if name := query.get("unit"):
            cards = self._members(name, cards)
        shown, points = cards[_rows(query)], _whole(query, "points", 0, MOST_POINTS_IN_A_LIST)
        if len(shown) * points > MOST_POINTS_IN_REPLY:
            raise RefusedError(f"a reply holds at most {MOST_POINTS_IN_REPLY} points: lower limit or points")
        return {"total": len(cards), "tags": [self._card(view, card, points, query) for card in shown]}

    def _members(self, unit: str, cards: list[TagCard]) -> list[TagCard]:
        options = self._board.plan.units.get(unit)
        if options is None:
            raise RefusedError(f"there is no unit named {unit!r}; /api/units lists them", HTTPStatus.NOT_FOUND)
        names = set(options.patterns)
        globs = list(filter(is_glob, names))
        return [card for card in cards if card.name in names or matches_any(card.name, globs)]

    def _tag(self, view: Overview, query: Query) -> Document:
        if "name" not in query:
            raise RefusedError("name the tag: /api/tag?name=...")
        card = self._board.tag(query["name"])
        if card is None and view.stale == "starting":
            raise RefusedError("the agent is starting, and has yet to read its tags", HTTPStatus.NOT_FOUND)
        if card is None:
            raise RefusedError(f"there is no tag named {query['name']!r}; /api/tags lists them", HTTPStatus.NOT_FOUND)
        return self._card(view, card, _whole(query, "points", MOST_POINTS, MOST_POINTS), query, whole=True)

    def _card(self, view: Overview, card: TagCard, points: int, query: Query, *, whole: bool = False) -> Document:
        document = tag_document(self._board, view, card)
        if not points:
            return document
        usual = None if whole or not card.sample else WINDOWS_IN_DETAIL * card.sample.window or WEEK
        lasting = _whole(query, "seconds", 0, 10**9) * SECOND or usual
        return document | history_document(self._board, card, points, lasting)


@lru_cache(maxsize=1)
def _offsets(zone: str, day: int) -> list[tuple[int, int]]:
    """In milliseconds, over the last year."""
    clock = PlantClock.of_zone(ZoneInfo(zone), (day - 366) * DAY, (day + 2) * DAY)
    return [(since // 1000, offset // 1000) for since, offset in clock.offsets]


def _folded(text: str) -> str:
    """Without case or accents, which are slow to type on a phone."""
    return "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))


def _search(query: Query) -> Callable[[str], bool]:
    text = query.get("q", "")
    if len(text) > LONGEST_SEARCH:
        raise RefusedError(f"q is {len(text)} characters long; the most is {LONGEST_SEARCH}")
    words = _folded(text).split()
    return lambda name: all(map(_folded(name).__contains__, words))


def _rows(query: Query) -> slice:
    offset = _whole(query, "offset", 0, 10**9)
    return slice(offset, offset + _whole(query, "limit", 100, MOST_ROWS))


def _whole(query: Query, name: str, default: int, most: int) -> int:
    text = query.get(name, str(default))
    if not (text.isdecimal() and len(text) <= 10 and int(text) <= most):
        raise RefusedError(f"{name} is a whole number from 0 to {most}, not {text[:20]!r}")
    return int(text)


def _panel(observer: Any, _view: Overview, _query: Query) -> Any:
    return observer.panel()
