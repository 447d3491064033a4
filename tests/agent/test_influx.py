"""The sink and the source against a real InfluxDB. A scripted server stands in for status codes only."""

import itertools
import math
import re
import socket
import ssl
import struct
import threading
import time
from contextlib import closing, contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from steadywatch.agent.connectors.influx.history import read_influx
from steadywatch.agent.connectors.influx.http import Answer, InfluxHttp
from steadywatch.agent.connectors.influx.lines import block_lines
from steadywatch.agent.connectors.influx.sink import InfluxSink
from steadywatch.agent.errors import UserError
from steadywatch.agent.ports import Accepted, Refused, Retry
from steadywatch.agent.settings import parse_settings
from steadywatch.detectors.blocks import FINAL, SAMPLE
from steadywatch.detectors.columns import columns
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import Final, Period, Sample, StateChange, TagMean, UnitChange, UnitPeriod
from tests.support.servers import InfluxDB, free_port, make_certificates

T = 1_700_000_000_123_456
AWKWARD = ["a b,c=d", "C:\\", "C:%5C", "two\nlines", r"\\pi\FT 1", "x\\ y\\,z", 'say "hi', "' OR 1=1 --", "Nm³/h", "#1"]


def influx_settings(url, bucket="steadywatch", **more):
    return parse_settings({"influxdb": {"url": url, "bucket": bucket, **more}}).influxdb


def sample(tag="FT101", time=T, value=7.0, **changes):
    verdicts = ("transient", "", "steady", "transient", "steady", "steady")
    return Sample(tag, time, value, *verdicts, 1.0, -2.5, 0.5, 3.0, 7.0, 0.25, 90 * MINUTE)._replace(**changes)


def deliver(settings, happened, unit=""):
    with closing(InfluxSink(settings, lambda _tag: unit)) as sink:
        return sink.write(sink.encode(happened))


def write_lines(settings, lines):
    with closing(InfluxSink(settings)) as sink:
        return sink.write([line.encode() for line in lines])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with InfluxDB(tmp_path_factory.mktemp("influx"), extra="max-body-size = 200000\nmax-row-limit = 5000") as running:
        yield running


@pytest.fixture
def db(server, request):
    server.bucket, server.token = request.node.name, None
    server.query(f'CREATE DATABASE "{server.bucket}"')
    return server


@pytest.fixture
def settings(db):
    return influx_settings(db.url, db.bucket)


def test_a_point_is_there_when_write_returns_and_the_final_label_fills_it_in(db, settings):
    sink = InfluxSink(settings, lambda _tag: 'in"\\')
    lines = sink.encode([sample(live="unknown", reason="warming_up"), Final("FT101", T, 7.0, "steady", "")])
    for _ in range(2):
        assert isinstance(sink.write(lines), Accepted)
        [point] = db.query("SELECT * FROM steadywatch")
        assert (
            point.items()
            >= (
                {"time": T, "tag": "FT101", "value": 7, "unit": 'in"\\', "label": "steady"}
                | {"live": "unknown", "reason": "warming_up", "window_seconds": 5400}
                | {"kelly": "steady", "slope": "transient", "forest": "steady", "spread": "steady"}
                | {"kelly_share": 1, "slope_t": -2.5, "forest_score": 0.5, "spread_range": 3}
                | {"level": 7, "tolerance": 0.25, "band_low": 6.75, "band_high": 7.25}
            ).items()
        )
    assert [row["tagKey"] for row in db.query("SHOW TAG KEYS FROM steadywatch")] == ["tag"]


def test_numbers_are_always_floats_and_never_nan(db, settings):
    values = [7, 7.5, math.nan, 1e300, -1e-300, 0.1 + 0.2]
    happened = [sample(time=T + i, value=value, slope_t=math.inf, level=math.nan) for i, value in enumerate(values)]
    assert isinstance(deliver(settings, happened), Accepted)
    assert [row["value"] for row in db.query("SELECT value, live FROM steadywatch")] == [*values[:2], None, *values[3:]]
    assert {row["fieldType"] for row in db.query("SHOW FIELD KEYS")} == {"float", "string"}


def test_periods_and_states(db, settings):
    happened = [
        Period("FT101", T, T + MINUTE, 60, 1, 5.0, 0.1, 4.0, 6.0, math.nan, MINUTE, 0.3),
        StateChange("FT101", "transient", T, "", "rising 4.2 Nm³/h per hour", MINUTE, 0.3),
        UnitChange("gas train", "transient", T, ("a", "b"), T + 5),
        UnitPeriod("gas train", T, T + MINUTE, (TagMean("a", 60, 5.0, 0.01), TagMean("b", 60, 6.0, math.nan))),
    ]
    assert isinstance(deliver(settings, happened), Accepted)
    [period] = db.query("SELECT * FROM steadywatch_period")
    assert (period["time"], period["end"], period["mean"]) == (T, "2023-11-14T22:14:20.123456Z", 5)
    assert db.query("SELECT why FROM steadywatch_state") == [{"time": T, "why": "rising 4.2 Nm³/h per hour"}]
    [unit] = db.query("SELECT * FROM steadywatch_unit")
    assert (unit["time"], unit["unit"], unit["state"], unit["blocking"]) == (T + 5, "gas train", "transient", "a, b")
    means = db.query("SELECT * FROM steadywatch_unit_period")
    assert [(row["tag"], row["mean"], row["std_error"]) for row in means] == [("a", 5, 0.01), ("b", 6, None)]


def test_blocks_give_the_same_points_as_events(db, settings):
    samples = [sample("live"), sample("live", value=9.0, live="unknown", reason="duplicate_time")]
    samples.append(sample("live", T + 1, math.nan, live="unknown", reason="bad_value", level=math.nan, window=0))
    finals = [
        Final("live", each.time, each.value, "unknown" if each.reason else "steady", each.reason) for each in samples
    ]
    deliver(settings, samples + finals, "bar")

    def rows(happened, dtype):
        table = np.zeros(len(happened), dtype)
        for name in set(dtype.names) & set(happened[0]._fields):
            words = next(column.words for column in columns(type(happened[0])) if column.field == name)
            cells = [getattr(event, name) for event in happened]
            table[name] = [words.index(cell) if isinstance(cell, str) else cell for cell in cells]
        return table

    with closing(InfluxSink(settings)) as sink:
        for lines in block_lines("replayed", "bar", rows(samples, SAMPLE), rows(finals, FINAL)):
            sink.write_all(lines)
    points = db.query("SELECT * FROM steadywatch GROUP BY *")
    assert [point.pop("tag") for point in points] == ["live", "live", "replayed", "replayed"]
    assert points[:2] == points[2:]
    assert [point["value"] for point in points[:2]] == [7, None]


def test_any_tag_name_survives_writing_and_reading(settings):
    assert isinstance(deliver(settings, [sample(tag, value=i) for i, tag in enumerate(AWKWARD)]), Accepted)
    with read_influx(settings) as history:
        assert {tag: history.read(tag)[1].tolist() for tag in history.tags} == {t: [i] for i, t in enumerate(AWKWARD)}


def test_only_the_bad_lines_are_set_aside(db, settings):
    write_lines(settings, ["m v=0 0"])
    lines = [f"m v={i} {i}000" for i in range(100)]
    lines[13], lines[77] = 'm v="text" 13000', "m v= 77000"
    outcome = write_lines(settings, lines)
    assert isinstance(outcome, Refused)
    assert outcome.records == [lines[13].encode(), lines[77].encode()]
    assert db.query("SELECT count(v) FROM m")[0]["count"] == 98


def test_a_batch_that_is_too_large_is_split(db, settings):
    assert isinstance(deliver(settings, [sample(time=T + i) for i in range(3000)]), Accepted)
    assert db.query("SELECT count(value) FROM steadywatch")[0]["count"] == 3000


def test_a_missing_bucket_or_write_path_keeps_the_data(db):
    for wrong in (influx_settings(db.url, "absent"), influx_settings(db.direct_url, db.bucket)):
        outcome = deliver(wrong, [sample()])
        assert isinstance(outcome, Retry)
        assert "404" in outcome.problem
        with pytest.raises(UserError, match="create the bucket"):
            InfluxSink(wrong).probe()


def test_a_wrong_token_keeps_the_data_and_a_renewed_one_is_picked_up(db, tmp_path):
    db.token = "new-secret"
    (tmp_path / "token").write_text("old-secret\n")
    sink = InfluxSink(influx_settings(db.url, db.bucket, token_file=str(tmp_path / "token")))
    lines = sink.encode([sample()])
    (tmp_path / "token").write_text("new-secret\n")
    outcome = sink.write(lines)
    assert isinstance(outcome, Retry)
    assert "check the token" in outcome.problem
    assert isinstance(sink.write(lines), Accepted)


def test_nothing_listening():
    outcome = deliver(influx_settings(f"http://127.0.0.1:{free_port()}"), [sample()])
    assert isinstance(outcome, Retry)
    assert "Connection refused" in outcome.problem


@contextmanager
def scripted(script, tls=None):
    """`script(body)` gives the status, headers and body of the answer, or None to reset the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            answer = script(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if answer is None:
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return
            status, headers, body = answer
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as fake:
        if tls:
            fake.socket = tls.wrap_socket(fake.socket, server_side=True)
        threading.Thread(target=fake.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{fake.server_port}"
        finally:
            fake.shutdown()


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_in_seconds_or_as_a_date(status):
    for header, least, most in (("7", 7, 7), (formatdate(time.time() + 900, usegmt=True), 600, 900), ("soon", 0, 0)):
        with scripted(lambda _body, header=header: (status, {"Retry-After": header}, b"")) as url:
            outcome = write_lines(influx_settings(url), ["m v=1"])
        assert isinstance(outcome, Retry)
        assert least <= outcome.after <= most


@pytest.mark.parametrize("status", [301, 400, 401, 403, 404, 500])
def test_a_refused_request_keeps_the_data_and_never_quotes_the_token(status, monkeypatch):
    monkeypatch.setenv("INFLUX_TOKEN", "user:hunter2")
    with scripted(lambda _body: (status, {}, b"\xff you sent Token user:hunter2")) as url:
        outcome = write_lines(influx_settings(url, token_env="INFLUX_TOKEN"), ["m v=1", "m v=2"])
    assert isinstance(outcome, Retry)
    assert str(status) in outcome.problem
    assert "hunter2" not in outcome.problem


@pytest.mark.parametrize("refusal", [(400, {}, b"parsing for line protocol failed"), (422, {}, b"no"), (413, {}, b"")])
def test_a_server_that_refuses_whole_batches_gets_every_good_line_in_order(refusal):
    taken = []
    lines = ["bad" if i % 3 == 0 else f"m v={i}" for i in range(100)]
    with scripted(lambda body: refusal if b"bad" in body else taken.extend(body.splitlines()) or (204, {}, b"")) as url:
        outcome = write_lines(influx_settings(url), lines)
    assert outcome.records == [b"bad"] * 34
    assert taken == [line.encode() for line in lines if line != "bad"]


@pytest.mark.parametrize(
    ("status", "fault"),
    [
        (400, "write buffer error: wal is shutdown and not accepting writes"),
        (400, "error writing wal file: could not parse the store's reply"),
        (422, "Adding a new database would exceed limit of 5 databases"),
    ],
)
def test_the_servers_own_fault_sets_nothing_aside(status, fault):
    with scripted(lambda body: (status, {}, fault.encode()) if body else (400, {}, b"incoming write was empty")) as url:
        assert isinstance(write_lines(influx_settings(url), ["m v=1", "m v=2"]), Retry)


def test_a_slow_link_that_keeps_failing_gets_every_line_through_once():
    taken, requests = [], itertools.count()

    def link(body):
        if len(lines := body.splitlines()) > 200:
            over.wait(60)
            return None
        if next(requests) % 2:
            taken.extend(lines)
            return 204, {}, b""
        return 502, {}, b""

    lines, over = [f"m v={i}".encode() for i in range(1000)], threading.Event()
    with scripted(link) as url, closing(InfluxSink(influx_settings(url, timeout="1s"))) as sink:
        assert any(isinstance(sink.write(lines), Accepted) for _ in range(100))
        over.set()
    assert taken == lines


def test_a_web_page_is_no_receipt():
    with scripted(lambda _body: (200, {}, b"<!doctype html>")) as url:
        assert isinstance(write_lines(influx_settings(url), ["m v=1"]), Retry)


def test_a_reset_splits_the_batch_but_sets_nothing_aside():
    taken = []
    lines = [f"m v={i}" for i in range(40)]
    with scripted(lambda body: None if len(body) > 50 else taken.extend(body.splitlines()) or (204, {}, b"")) as url:
        assert isinstance(write_lines(influx_settings(url), lines), Accepted)
    assert taken == [line.encode() for line in lines]
    with scripted(lambda _body: None) as url:
        assert isinstance(write_lines(influx_settings(url), lines), Retry)


def test_tls_with_a_client_certificate(tmp_path):
    made = make_certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=made.ca)
    context.load_cert_chain(made.server_cert, made.server_key)
    context.verify_mode = ssl.CERT_REQUIRED
    client = {"cert_file": str(made.client_cert), "key_file": str(made.client_key)}
    with scripted(lambda _body: (204, {}, b""), context) as url:
        assert isinstance(write_lines(influx_settings(url, ca_file=str(made.ca), **client), ["m v=1"]), Accepted)
        assert isinstance(write_lines(influx_settings(url, ca_file=str(made.ca)), ["m v=1"]), Retry)
        assert "set ca_file" in write_lines(influx_settings(url, **client), ["m v=1"]).problem


def test_reading_the_agents_own_measurement_in_pages(settings):
    values = [math.nan if i % 10 == 3 else i / 7 for i in range(100)]
    deliver(settings, [sample(tag, T + i * MINUTE, value) for tag in "ab" for i, value in enumerate(values)], "bar")
    told = []
    span = T + 5 * MINUTE, T + 95 * MINUTE
    with read_influx(settings, *span, tags=["b*"], progress=lambda *now: told.append(now), page=30) as history:
        assert {tag: info.unit for tag, info in history.tags.items()} == {"b": "bar"}
        assert history.read("b")[0].tolist() == list(range(*span, MINUTE))
        np.testing.assert_array_equal(history.read("b")[1], values[5:95])
    assert told == [(rows, 90) for rows in range(10, 91, 10)]


def test_reading_from_a_server_that_takes_only_a_few_days_at_a_time(settings, monkeypatch):
    """As InfluxDB 3 Core, whose limit counts the files that hold the range."""
    times = [T * 1000 + hour * 3600 * 10**9 for hour in range(400)]
    write_lines(settings, [f"flow,at=x value={i} {time}" for i, time in enumerate(times)])
    query = InfluxHttp.series

    def limited(http, influxql):
        span = [int(each) for each in re.findall(r"time [<>=]+ (-?\d+)", influxql)]
        if span and sum(span[0] <= time < span[1] for time in times) > 72:
            raise UserError(http.explain(Answer(500, "Query would exceed file limit of 432 parquet files")))
        return query(http, influxql)

    monkeypatch.setattr(InfluxHttp, "series", limited)
    with read_influx(settings, measurement="flow", page=50) as history:
        assert history.read("x")[1].tolist() == list(range(400))


def test_reading_past_the_servers_row_limit(settings):
    write_lines(settings, [f"flow value={i} {i}000000000" for i in range(12_000)])
    with read_influx(settings, measurement="flow") as history:
        assert history.read("flow")[1].tolist() == list(range(12_000))


def test_reading_any_measurement(db, settings):
    name = r'gas";\ DROP\ MEASUREMENT\ x'
    lines = [f'{name},line=A,site=x ch4=54.1,n=3i,on=true,note="hi" 1000', f"{name},line=A,site=x ch4=54.2 2000"]
    write_lines(settings, [*lines, f"{name},line=B value=1,line=2 1000"])
    with read_influx(settings, measurement=name.replace("\\", "")) as history:
        found = {tag: history.read(tag)[1].tolist() for tag in history.tags}
        assert found == {"A/x/ch4": [54.1, 54.2], "A/x/n": [3], "A/x/on": [1], "B": [1], "B/line": [2]}
        assert history.left_out == [("note", "it holds text")]


def test_series_that_would_share_a_name_stay_apart(settings):
    write_lines(settings, ["m,a=x value=1 1000", "m,b=x value=2 1000"])
    with read_influx(settings, measurement="m") as history:
        assert {tag: history.read(tag)[1].tolist() for tag in history.tags} == {"a=x/value": [1], "b=x/value": [2]}


def test_mistakes_in_reading(db, settings):
    deliver(settings, [sample()])
    for wrong, message in (
        ({"measurement": "gas"}, "it has steadywatch"),
        ({"tags": ["FT9"]}, "there are FT101"),
        ({"start": T + 1}, "widen the range"),
        ({"start": T, "end": T}, "before its end"),
    ):
        with pytest.raises(UserError, match=message):
            read_influx(settings, **wrong)
    with pytest.raises(UserError, match="bucket"):
        read_influx(influx_settings(db.url, "absent"))
