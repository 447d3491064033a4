"""A web server over a board that a test fills by hand."""

import json
import math
from dataclasses import replace
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from steadywatch.agent.health import Health, SinkHealth
from steadywatch.agent.present import Present
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.server import WebServer
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.events import Period, Sample, StateChange, UnitChange
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.plan import Plan, RunningWhen, UnitOptions

MIDNIGHT = 1_735_689_600_000_000  # 2025-01-01
PLAN = Plan(
    lambda tag: TagOptions(window=HOUR, unit="kg/h", longest_silence=HOUR if "setpoint" in tag else None),
    {
        "reformer": UnitOptions(("reformer/*",)),
        "digester": UnitOptions(("digester/*",)),
        "flare": UnitOptions(("flare/*",), running_when=RunningWhen("flare/flame", above=2.0)),
    },
)


def at(minute):
    return MIDNIGHT + round(minute * MINUTE)


def sample(tag, minute, value=10.0, live="steady", reason="", **fields):
    plain = Sample(tag, at(minute), value, live, reason, live, live, "steady", live, 0.9, 1, 0.4, 1, 10.0, 0.3, HOUR)
    return plain._replace(**fields)


def change(tag, state, minute=0, reason="", why="within ±0.3 kg/h"):
    return StateChange(tag, state, at(minute), reason, why, HOUR, 0.3)


def period(tag, start, end, mean):
    return Period(tag, at(start), at(end), end - start + 1, 0, mean, 0.05, mean - 0.1, mean + 0.1, 0.0, HOUR, 0.3)


def small_plant():
    """Three hours: a steady digester, a flare that is off, and a reformer with a rising feed and a frozen sensor."""
    for minute in range(181):
        wobble = 0.1 * math.sin(minute * 2.1)
        spike = minute == 100
        yield sample("digester/gas", minute, 99.0 if spike else 10 + wobble, "outlier" if spike else "steady")
        rise = max(0, minute - 120) * 0.07
        live = "transient" if rise else "steady"
        yield sample("reformer/feed", minute, 10 + rise + wobble, live, kelly="steady", movement="trend", size=4.2)
        yield sample("reformer/furnace", minute, 10.0, *(("unknown", "frozen") if minute > 150 else ("steady", "")))
    yield change("digester/gas", "steady", 30)
    yield change("reformer/feed", "transient", 120, why="stepped down by 1 kg/h")
    yield change("reformer/furnace", "unknown", 150, "frozen", "stuck on 10 kg/h for a whole window")
    yield UnitChange("digester", "steady", at(30), (), at(30))
    yield UnitChange("flare", "off", at(0), (), at(0))
    yield UnitChange("reformer", "transient", at(120), ("reformer/feed", "reformer/furnace"), at(150))


def many_tags(count, minutes=3):
    for number in range(count):
        tag = f"site{number // 100:02}/FT{number:04}"
        yield from (sample(tag, minute) for minute in range(minutes))
        yield change(tag, "steady")


class Site:
    def __init__(self, plan=PLAN):
        self.seconds = 0.0
        self.board = Board(plan, lambda: self.seconds)
        self.health = Health(readings=543, uptime_seconds=7500, sinks={"mqtt": SinkHealth(True, delivered=543)})
        self.server = WebServer("127.0.0.1:0", self.board, lambda: self.health, lambda: iter([b"steadywatch_up 1\n"]))

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *_):
        self.server.stop()

    def wait(self, seconds):
        self.seconds += seconds

    def miss(self, *tags, seconds, **units):
        """These tags are overdue, as are the units that are given with theirs."""
        present = Present(dict.fromkeys(tags, "overdue"), {}, units, dict.fromkeys(tags, seconds))
        self.board.present = lambda: present

    def feel(self, **fields):
        self.health = replace(self.health, **fields)

    def request(self, path, method="GET", headers=None):
        request = Request(self.server.url + path, method=method, headers=headers or {})
        try:
            reply = build_opener(ProxyHandler({})).open(request, timeout=60)
        except HTTPError as refusal:
            reply = refusal
        with reply:
            return reply.status, reply.read().decode()

    def api(self, path, **query):
        _, text = self.request(f"api/{path}?{urlencode(query)}")
        return json.loads(text, parse_constant=_not_json)


def _not_json(constant):
    raise AssertionError(f"{constant} is not JSON")
