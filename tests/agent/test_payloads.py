import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadywatch.agent.files.exports import read_files
from steadywatch.agent.files.read_options import ReadOptions
from steadywatch.agent.times import iso
from steadywatch.detectors.durations import MINUTE, SECOND
from tests.support.decoding import BAD, NOW, make_decoder, told

S = NOW // SECOND - 5
MS, T = S * 1000, S * SECOND
KEPWARE = {"list": "values", "tag": "{id}", "value": "v", "time": "t", "quality": "q"}
TELEGRAF = {"list": "metrics", "tag": "{tags.line}/{name}/{field}", "value": "fields.*"}
METRIC = {"name": "gas", "tags": {"line": "A"}, "fields": {"ch4": 54.1, "note": "hi"}, "timestamp": S}


def decode(payload, rule=None, retained=False, topic="plant/a", **limits):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return told(make_decoder(rule or {}, **limits).decode(topic, payload, retained, NOW))


@pytest.mark.parametrize(
    ("payload", "value"),
    [(b"38.5", 38.5), (b" +38.5\r\n", 38.5), (b'"38.5"', 38.5), (b"\xef\xbb\xbf7\0", 7), (b"ON", 1), (b"false", 0)]
    + [(word, BAD) for word in (b"nan", b"NaN", b"-inf", b"1e999", b"unavailable", b"null", b"9" * 400)],
)
def test_bare_values_are_stamped_on_arrival(payload, value):
    assert decode(payload) == [("plant/a", NOW, value)]


@pytest.mark.parametrize("payload", [b"", b"\xff\xfe1", b"38,5", b"1_0", b"pump 2", b'{"value": 1', b'{"value": "x"}'])
def test_unreadable(payload):
    assert decode(payload) == ["unreadable"]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b'[{"a": 1,}]', "broken (trailing comma)"),
        *((each, "a number has a comma") for each in (b"38,5", b'{"value": "38,5"}', b'{"a": "1.238,5", "b": 1}')),
    ],
)
def test_a_senders_slip_is_named(payload, cause):
    decoded = make_decoder().decode("a", payload, False, NOW)
    assert cause in str([*decoded.rejections, *decoded.remarks])


@pytest.mark.parametrize(
    ("rule", "payload", "expected"),
    [
        ({}, {"time": iso(T), "value": 3}, [("plant/a", T, 3)]),
        ({}, {"time": S, "value": "I/O Timeout"}, ["unreadable"]),
        ({}, {"value": 23.5}, [("plant/a", NOW, 23.5)]),
        ({}, {"value": 23.5, "timestamp_ms": MS}, [("plant/a", T, 23.5)]),
        ({}, [{"time": S + 1, "value": 2}, {"time": S, "value": 1}], [("plant/a", T, 1), ("plant/a", T + SECOND, 2)]),
        ({}, {"ch4": 54.1}, [("plant/a/ch4", NOW, 54.1)]),
        ({}, [], ["unreadable"]),
        ({"value": "v"}, {"ch4": 54.1}, ["unmapped"]),
        ({}, {"time": "yesterday", "value": 1}, ["bad_time"]),
        ({}, {"time": True, "value": 1}, ["bad_time"]),
        ({"time": "t"}, {"value": 1}, ["bad_time"]),
        ({"tag": "{tagName}"}, {"timestamp": MS, "value": 23.5, "tagName": "TT1"}, [("TT1", T, 23.5)]),
        ({"tag": "{tagName}"}, {"value": 23.5}, ["unmapped"]),
        ({"tag": "{topic.1}"}, 5, [("a", NOW, 5)]),
        (
            {"value": "*"},
            {"time": S, "ch4": 54.1, "id": "x", "o2": None},
            [("plant/a/ch4", T, 54.1), ("plant/a/o2", T, BAD)],
        ),
        ({"value": ["a.b", "c"], "tag": "{field}"}, {"a": {"b": 1}, "c": 2, "d": 3}, [("a.b", NOW, 1), ("c", NOW, 2)]),
        (TELEGRAF, METRIC, [("A/gas/ch4", T, 54.1)]),
        (TELEGRAF, {"metrics": [METRIC, 5]}, ["unmapped", ("A/gas/ch4", T, 54.1)]),
        (
            KEPWARE,
            {"timestamp": 1, "values": [{"id": f"Ch.{q}", "v": 38.5, "q": q, "t": MS} for q in (True, False)]},
            [("Ch.True", T, 38.5), ("Ch.False", T, BAD)],
        ),
        ({"list": "v", "tag": "{site}/{id}"}, {"site": "x", "ts": S, "v": [{"id": 4, "value": 1}]}, [("x/4", T, 1)]),
    ],
)
def test_shapes(rule, payload, expected):
    assert decode(payload, rule) == expected


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"quality": "quality", "good": "opc_da"}, [192, "216", 255.0], [0, 64, 191, None, True]),
        ({"quality": "quality", "good": "opc_ua"}, [0], [192, 0x80000000, False]),
        ({"quality": "quality", "good": "wincc"}, [1], [0]),
        ({"quality": "quality", "good": [3, "Valid"]}, [3, "VALID"], [0, "Good"]),
        ({"quality": "quality"}, [True, "Good", "GOOD_LOCAL_OVERRIDE"], [False, "Uncertain", "", None]),
        ({}, [True, "Good", 192], [False, "Bad_Stale", "uncertain"]),
    ],
)
def test_quality_codes(rule, good, bad):
    values = [decode({"value": 5, "quality": code}, rule)[0][2] for code in good + bad]
    assert values == [5] * len(good) + [BAD] * len(bad)


def test_a_numeric_quality_code_is_never_guessed():
    assert decode({"value": 5, "q": 0}, {"quality": "q"}) == [("plant/a", NOW, BAD)]


def test_a_retained_message_needs_its_own_time():
    assert decode(38.5, retained=True) == decode({"value": 38.5}, retained=True) == ["retained"]
    assert decode({"time": S, "value": 38.5}, retained=True) == [("plant/a", T, 38.5)]


def test_own_output_is_never_input_and_the_first_matching_subscription_maps():
    assert decode({"time": S, "value": 1}, topic="steadywatch/live/a") == []
    decoder = make_decoder({"topic": "plant/+/x", "value": "v"}, {"topic": "plant/#"})
    topics = ("plant/a/x", "plant/a/b/x", "plants")
    found = [told(decoder.decode(topic, b'{"v": 1, "value": 2}', False, NOW)) for topic in topics]
    assert found == [[("plant/a/x", NOW, 1)], [("plant/a/b/x", NOW, 2)], ["unmapped"]]


def test_limits():
    assert decode(b"1" + b" " * 1000, payload_size="1kB") == ["too_large"]
    assert decode({"value": 1, "a": [[1], {}, "[[[["]}, nesting=3) == [("plant/a", NOW, 1)]
    assert decode({"value": 1, "a": [[[1]]]}, nesting=3) == decode(b"[" * 100_000) == ["too_deep"]
    assert decode([0] * 100_001) == ["too_large"]
    assert decode(1, topic="a" * 501) == decode(1, topic="a\nb") == decode(1, topic="a\uffff") == ["bad_tag"]
    assert decode(1, topic="gas\u00a0flow") == [("gas\u00a0flow", NOW, 1)]


@given(st.integers(10**15, NOW))
def test_every_spelling_of_a_time_gives_the_same_microsecond(time):
    spellings = [
        iso(time),
        iso(time, zoned=False),
        time / 1e6,
        time / 1e3,
        time,
        time * 1000 + 999,
        f"{time / 1e6:.6f}",
    ]
    assert {decode({"time": each, "value": 1})[0][1] for each in spellings} == {time}


@pytest.mark.parametrize(
    "spell",
    [
        iso,
        lambda t: iso(t)[:-1] + "987Z",
        lambda t: t / 1e6,
        lambda t: t // 1000,
        lambda t: t / 1e3,
        lambda t: t * 1000 + 987,
    ],
)
def test_times_equal_replays(tmp_path, spell):
    times = [spell(1_700_000_000_000_001 + i * 1_234_567) for i in range(200)]
    (tmp_path / "a.csv").write_text("time,a\n" + "".join(f"{time},{i}.5\n" for i, time in enumerate(times)))
    decoder = make_decoder()
    live = [decoder.decode("a", json.dumps({"time": time, "value": 1}).encode(), False, NOW) for time in times]
    with read_files([tmp_path / "a.csv"], ReadOptions()) as history:
        assert [each.readings[0][1] for each in live] == history.read("a")[0].tolist()


@pytest.mark.parametrize("delay", [SECOND, 60 * MINUTE, 400 * 1440 * MINUTE])
@pytest.mark.parametrize(("own", "plants"), [({"timezone": "Europe/Berlin"}, "Asia/Tokyo"), ({}, "Europe/Berlin")])
def test_local_times_run_on_through_the_repeated_autumn_hour(own, plants, delay):
    decoder = make_decoder(own, agent={"timezone": plants})
    start = 1_729_985_400 * SECOND  # 2024-10-27 01:30 in Berlin
    for step, clock in enumerate(["01:30", "01:50", *["02:10", "02:30", "02:50"] * 2, "03:10"]):
        payload = json.dumps({"time": f"2024-10-27 {clock}:00", "value": 1}).encode()
        time = start + step * 20 * MINUTE
        assert told(decoder.decode("a", payload, False, time + delay)) == [("a", time, 1)]


def test_local_times_with_no_zone_are_remarked_on():
    payloads = (json.dumps({"time": iso(T + hours * 60 * MINUTE, zoned=False), "value": 1}) for hours in (0, 2))
    utc, local = (make_decoder().decode("a", payload.encode(), False, NOW).remarks for payload in payloads)
    assert not utc
    assert "set timezone" in local[0]


KEYS = st.sampled_from(["time", "value", "values", "id", "v", "t", "fields", "name", "metrics"])
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just(S)
ANY_JSON = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=12)
PAIRS = st.fixed_dictionaries({"time": LEAVES, "value": LEAVES})


@given(st.lists(st.binary() | (ANY_JSON | PAIRS).map(lambda message: json.dumps(message).encode()), min_size=5))
def test_no_payload_raises_and_the_quick_path_changes_nothing(payloads):
    quick, full = make_decoder(), make_decoder({"good": "opc_da"})
    others = [make_decoder(rule) for rule in (KEPWARE, TELEGRAF, {"value": "*", "timezone": "Asia/Tokyo"})]
    for payload in [b'{"time": 1700000000, "value": 1}', b'{"time": 1700000001, "value": 1}', *payloads]:
        assert told(quick.decode("a", payload, False, NOW)) == told(full.decode("a", payload, False, NOW))
        for decoder in others:
            assert all(type(time) is int for _, time, _ in decoder.decode("a", payload, False, NOW).readings)
