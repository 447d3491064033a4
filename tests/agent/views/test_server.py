import json
import math
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
import yaml

from deploy.generate.files import DEPLOY
from steadywatch.agent.errors import UserError
from steadywatch.agent.health import Health
from steadywatch.agent.settings import load_settings
from steadywatch.agent.views import listener
from steadywatch.agent.views.board import Board
from steadywatch.agent.views.server import WebServer
from steadywatch.detectors.events import UnitChange
from tests.support.boards import change, many_tags, sample, small_plant


def names(rows):
    return [row["name"] for row in rows]


def connect(site):
    host, port = site.server.address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


def test_status_counts_tags_and_units(site):
    site.board.apply(small_plant())
    site.wait(30)
    status = site.api("status")
    assert (status["newest"], status["now"], status["stale"]) == ("2025-01-01T03:00:00Z", "2025-01-01T03:00:30Z", None)
    assert status["tags"] == {"fault": 1, "overdue": 0, "transient": 1, "waiting": 0, "steady": 1}
    assert status["units"] == {"overdue": 0, "transient": 1, "unknown": 0, "steady": 1, "off": 1}
    assert status["health"]["sinks"]["mqtt"]["delivered"] == 543


def test_units_say_since_when_and_which_tag_and_why(site):
    site.board.apply(small_plant())
    units = site.api("units")["units"]
    assert names(units) == ["reformer", "digester", "flare"]
    assert units[0]["since"] == "2025-01-01T02:00:00Z"
    assert names(units[0]["causes"]) == ["reformer/furnace", "reformer/feed"]
    assert units[0]["causes"][1]["why"] == "rising 4.2 kg/h per hour; tolerance ±0.3"


def test_the_tag_that_moved_first_is_named_first(site):
    site.board.apply([change("a", "transient", 9), change("b", "transient", 2)])
    site.board.apply([UnitChange("u", "transient", 0, ("a", "absent", "b"), 0)])
    assert names(site.api("units")["units"][0]["causes"]) == ["b", "a", "absent"]


def test_a_unit_whose_tags_never_report_is_unknown_not_missing(site):
    (unit,) = site.api("units", q="flare")["units"]
    assert (unit["state"], unit["since"]) == ("unknown", None)


def test_tags_come_problems_first_and_can_be_filtered(site):
    site.board.apply([*many_tags(300), *small_plant()])
    assert names(site.api("tags", limit=3)["tags"]) == ["reformer/furnace", "reformer/feed", "digester/gas"]
    assert names(site.api("tags", q="ft0299 SITE")["tags"]) == ["site02/FT0299"]
    assert names(site.api("tags", unit="reformer", group="transient")["tags"]) == ["reformer/feed"]
    last = site.api("tags", offset=302)
    assert (last["total"], names(last["tags"])) == (303, ["site02/FT0299"])


def test_a_tag_with_any_name_and_value_gives_strict_json(site):
    name = 'Gärrest/a&b=c #1+"x" 100%'
    site.board.apply([sample(name, 0), sample(name, 1, math.nan, "unknown", "bad_value", slope_t=math.inf)])
    tag = site.api("tag", name=name)
    assert (tag["name"], tag["unit"], tag["window_seconds"]) == (name, "kg/h", 3600)
    assert (tag["sample"]["value"], tag["sample"]["slope_t"]) == (None, None)
    assert (tag["trend"]["low"], tag["trend"]["live"]) == ([10, None], ["steady", "unknown"])


@pytest.mark.parametrize(
    ("path", "status", "cure"),
    [
        ("api/tags?limit=ten", 400, "whole number from 0 to 1000"),
        ("api/tags?offset=-1", 400, "whole number"),
        ("api/tags?group=odd", 400, "fault, overdue, transient, waiting, steady"),
        ("api/tags?serach=x", 400, "it takes q,"),
        ("api/tags?points=720", 400, "lower limit or points"),
        ("api/tags?q=" + "x" * 201, 400, "the most is 200"),
        ("api/tags?unit=none", 404, "/api/units lists them"),
        ("api/tag", 400, "name the tag"),
        ("api/tag?name=%ff", 404, "/api/tags lists them"),
        ("../server.py", 404, "the API has"),
    ],
)
def test_a_wrong_request_is_told_the_cure(site, path, status, cure):
    site.board.apply(many_tags(100))
    code, text = site.request(path)
    assert code == status
    assert cure in json.loads(text)["error"]


def test_healthz_fails_while_the_pipeline_is_stuck(site):
    assert site.request("healthz") == (200, "ok\n")
    assert site.request("healthz", "HEAD") == (200, "")
    site.feel(problem="the disk is full")
    assert site.request("healthz") == (503, "the disk is full\n")
    assert site.request("metrics") == (200, "steadywatch_up 1\n")


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_nothing_can_be_written(site, method):
    assert site.request("api/tags", method)[0] == 501


@pytest.mark.parametrize("path", ["api/status", "metrics", "metrics?name=x"])
def test_on_loopback_the_data_go_only_to_its_own_names(site, path):
    hosts = ["localhost:1", "127.0.0.1", "[::1]:8642", "elsewhere.example:8642"]
    assert [site.request(path, headers={"Host": host})[0] for host in hosts] == [200, 200, 200, 403]


def test_the_stacks_prometheus_may_scrape_the_agent_by_its_name():
    [job] = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [target] = job["static_configs"][0]["targets"]
    host = load_settings(DEPLOY / "compose.toml").agent.listen.rpartition(":")[0]
    server = WebServer(f"{host}:0", Board(), Health, lambda: iter([b""]))
    server.start()
    try:
        with closing(HTTPConnection("127.0.0.1", int(server.address.rpartition(":")[2]))) as link:
            link.request("GET", "/metrics", headers={"Host": target})
            assert link.getresponse().status == 200
    finally:
        server.stop()


def test_a_port_in_use_is_named_with_the_cure(site):
    with pytest.raises(UserError, match=f"{site.server.address}: the port is in use.*choose another port"):
        WebServer(site.server.address, Board(), Health, bytes).start()


@pytest.mark.parametrize("listen", ["8642", "localhost", "localhost:99999", "http://localhost:8642"])
def test_a_mistyped_address_gets_an_example(listen):
    with pytest.raises(UserError, match=r"such as .127\.0\.0\.1:8642"):
        WebServer(listen, Board(), Health, bytes)


def test_a_viewer_that_hangs_holds_up_nobody(site):
    site.board.apply(many_tags(1000, minutes=20))
    with connect(site) as mute, connect(site) as deaf:
        mute.sendall(b"GET /api/sta")
        deaf.sendall(b"GET /api/tags?limit=1000&points=20 HTTP/1.0\r\n\r\n")
        assert deaf.recv(12) == b"HTTP/1.0 200"
        site.board.apply([change("late", "transient")])
        assert names(site.api("tags", limit=1)["tags"]) == ["late"]


def test_the_pipeline_and_healthz_go_on_while_an_answer_is_worked_out(site, monkeypatch):
    begun, finish = threading.Event(), threading.Event()

    def slowly(*_):
        begun.set()
        finish.wait(120)
        return []

    monkeypatch.setattr("steadywatch.agent.views.history.Packed.points", slowly)
    site.board.apply([sample("a", 0)])
    viewer = threading.Thread(target=site.api, args=["tag"], kwargs={"name": "a"})
    viewer.start()
    assert begun.wait(60)
    site.board.apply([sample("a", 1)])
    assert site.request("healthz")[0] == 200
    assert viewer.is_alive()
    finish.set()
    viewer.join()


def test_slow_clients_give_way_to_a_new_one_however_many_they_are(site):
    with ExitStack() as stack:
        slow = [stack.enter_context(connect(site)) for _ in range(listener.MOST_CONNECTIONS + 20)]
        for client in slow[30:]:
            client.sendall(b"GET / HTTP/1.1\r\nX: ")
        assert site.request("healthz") == (200, "ok\n")
        assert site.request("metrics")[0] == 200
        assert slow[0].recv(1) == b""
