"""The plant at one moment: tags and units with problems first, and whether any of it can still be believed."""

from collections import Counter
from dataclasses import dataclass

from steadywatch.agent.health import STARTING, Health
from steadywatch.agent.present import Present
from steadywatch.agent.times import wall_clock
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.card import TagCard
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import UnitChange

GROUPS = ("fault", "overdue", "transient", "waiting", "steady")
UNIT_STATES = ("transient", "unknown", "steady", "off")
LONGEST_LAG_SECONDS = 30.0
MOST_AHEAD = 30 * MINUTE  # senders that batch their readings differ by less; a wrong zone by more


def group(card: TagCard, present: Present) -> str:
    """Unknown is two things to an operator: a sensor to see to (`fault`), or a window still filling (`waiting`)."""
    change, staleness = card.change, present.tags.get(card.name)
    if change is None or staleness in ("old", "undated"):
        return "waiting"
    if change.state == "unknown" and change.reason not in ("warming_up", "gap"):
        return "fault"
    return "overdue" if staleness else "waiting" if change.state == "unknown" else change.state


@dataclass(frozen=True, slots=True)
class Overview:
    """`now` is the plant's time, and `at` the monotonic clock's. `stale` is a cause, or empty.

    `overdue` names the tags whose readings have stopped. `ahead` says by how much a tag's clock is, where it is wrong.
    """

    health: Health
    tags: list[TagCard]
    units: list[UnitChange]
    counts: Counter[str]
    overdue: set[str]
    present: Present
    ahead: dict[str, int]
    newest: int | None
    now: int
    at: float
    stale: str


def survey(board: Board, health: Health) -> Overview:
    at, cards, present = board.clock(), board.tags(), board.present()
    units = [present.units.get(unit.unit, unit) for unit in board.units()]
    units.sort(key=lambda unit: (not present.overdue.get(unit.unit), UNIT_STATES.index(unit.state), unit.unit))
    blocking = {tag for unit in units for tag in unit.blocking}
    overdue = {tag for tag, staleness in present.tags.items() if staleness in ("overdue", "silent")}
    groups: dict[str, list[TagCard]] = {name: [] for name in GROUPS}
    for card in cards:
        groups[group(card, present)].append(card)
    tags = [
        card
        for members in groups.values()
        for card in sorted(members, key=lambda card: (card.name not in blocking, card.name not in overdue, card.name))
    ]
    heard = [card for card in cards if card.sample and card.name not in present.tags]
    clocks = {card.name: own for card in heard or cards if (own := card.own_time(at)) is not None}
    now = _plant_time(sorted(clocks.values()))
    ahead = {name: own - now for name, own in clocks.items() if own - now > MOST_AHEAD}
    newest = max((card.sample.time for card in cards if card.sample and card.name not in ahead), default=None)
    counts = Counter({name: len(members) for name, members in groups.items()})
    stale = _trouble(health) or (_lack_of_news(board, cards, heard, present) if clocks else "no_data")
    return Overview(health, tags, units, counts, overdue, present, ahead, newest, now, at, stale)


def _plant_time(clocks: list[int]) -> int:
    """The middle one of the tags' clocks, so that one wrong clock misleads no other. Of two, the nearer to ours."""
    ours = wall_clock()
    clocks = clocks or [ours]
    return min(clocks[(len(clocks) - 1) // 2], clocks[len(clocks) // 2], key=lambda own: abs(own - ours))


def _trouble(health: Health) -> str:
    if health.problem:
        return "starting" if health.problem == STARTING else "stuck"
    if not health.source_connected:
        return "disconnected"
    return "lagging" if health.lag_seconds > LONGEST_LAG_SECONDS else ""


def _lack_of_news(board: Board, cards: list[TagCard], heard: list[TagCard], present: Present) -> str:
    """The plant is silent if all tags that report regularly are overdue, and the rest have said nothing since."""
    behind = sum(staleness in ("old", "undated") for staleness in present.tags.values())
    if behind > len(heard):
        return "catching_up"
    if heard and len(present.tags) == behind:
        return ""
    last = max((card.heard for card in cards if card.name in present.tags), default=0.0)
    return "silent" if all(board.options(card).longest_silence and card.heard <= last for card in heard) else ""
