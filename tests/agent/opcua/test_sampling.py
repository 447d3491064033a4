"""From a subscription's messages to readings, and the settings. Times here are seconds from some noon."""

import math
import random
import tomllib

import pytest

from steadywatch.agent.connectors.opcua.certificates import identity
from steadywatch.agent.connectors.opcua.claims import Claims
from steadywatch.agent.connectors.opcua.sampling import MonitoredItem, NotificationMessage, Sampler
from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import parse_settings
from steadywatch.detectors.durations import SECOND

NOON = 1_800_000_000


def at(seconds):
    return None if seconds is None else round((NOON + seconds) * SECOND)


def run(item, *messages):
    """A message is the server's time, or that and (number, source time, server time) for each change."""
    sampler, readings, holds = Sampler({"a": item}, {"a": SECOND}, 8 * SECOND), [], []
    for each in messages:
        clock, *changes = each if isinstance(each, tuple) else (each,)
        message = NotificationMessage(
            at(clock), [("a", Value(number, at(own), at(seen))) for number, own, seen in changes]
        )
        readings += sampler.changes(message)
        holds += sampler.holds(message)
    plain = lambda time, value: (round(time / SECOND - NOON, 3), "bad" if math.isnan(value) else value)  # noqa: E731
    return [[plain(*each[1:]) for each in some] for some in (readings, holds)]


def sampled(*messages, last=None):
    """Readings and holds together."""
    readings, holds = run(MonitoredItem("a", at(last) or 0, filled=at(last) or 0), *messages)
    return sorted(readings + holds, key=lambda each: each[0])


def polled(values, every, silent):
    """The messages of a variable that takes these values, and then stands still."""
    changes = {every * poll: (value, every * poll, every * poll) for poll, value in enumerate(values)}
    return [(second, changes[second]) if second in changes else second for second in range(max(changes) + silent)]


def noise(count=40):
    chance = random.Random(1)
    return [chance.gauss(100, 0.3) for _ in range(count)]


@pytest.mark.parametrize("every", [1, 2, 5, 60])
def test_a_noisy_sensor_that_sticks_is_not_held_for_long_at_any_polling_rate(every):
    item, stuck = MonitoredItem("a", 0), 39 * every
    readings, holds = run(item, *polled(noise(), every, 5000))
    assert [value for _, value in readings] == noise()
    assert stuck < holds[-1][0] <= stuck + max(10 * every, 75)
    restarted = MonitoredItem("a", item.last, noisiness=item.noisiness)
    assert run(restarted, (9000, (noise()[-1], stuck, 9000)), *range(9001, 9020)) == [[], []]


@pytest.mark.parametrize(
    "values",
    [[*noise(), 0.0], [20.0, 21.0] * 20, [float(step) for step in range(40)], noise(6)],
    ids=["off", "a switch", "a ramp", "a set point"],
)
def test_any_other_value_is_held_for_good(values):
    messages = polled(values, 5, 2000)
    assert run(MonitoredItem("a", 0), *messages)[1][-1] == (messages[-1] - 1, values[-1])


@pytest.mark.parametrize("age", [0, 1000])
def test_changes_whose_times_stand_still_get_the_servers_clock(age):
    messages = [(age + second, (float(second), 0, 0)) for second in range(400)]
    readings, holds = run(MonitoredItem("a", 0), *messages)
    assert (readings[1:], holds) == ([(age + second, second) for second in range(1, 400)], [])


def test_a_value_that_changed_in_an_outage_and_kept_its_time_is_a_reading_of_now():
    item = MonitoredItem("a", 0)
    run(item, (0, (110, 0, 0)), 3)
    assert run(item, (60, (151, 0, 0)), 63) == [[(60, 151)], [(61, 151), (62, 151)]]


def test_a_tag_stays_with_the_server_that_had_it():
    claims = Claims()
    claims.tags = {"one": None, "two": None}
    found, origin = {"Power": 1, "Own": 2}, {"Power": "one"}.get
    (problem,) = claims.take("two", found, origin)
    assert ("Power would come from both one and two" in problem, list(found)) == (True, ["Own"])
    assert claims.take("one", {"Other": 1}, origin) == claims.take("two", {"Power": 1}, origin) == []


def test_a_value_that_changes_at_every_look_is_never_held():
    changes = [(second + 0.5, (float(second), second, second)) for second in range(9)]
    assert sampled(*changes) == [(second, second) for second in range(9)]


def test_an_old_set_point_is_held_from_now_on_and_not_over_its_past():
    assert sampled((0, (7, -9000, 0)), 1, 2, 3, 4) == [(-9000, 7), (0, 7), (1, 7), (2, 7), (3, 7)]


def test_the_servers_time_stands_in_for_one_that_is_missing_overtaken_or_absurd():
    for source_time in (None, 1.5, -120, 10**9):
        assert sampled((0, (7, 0, 0)), 3, (4, (8, source_time, 3.5)), 5, 6)[-3:] == [(2, 7), (3.5, 8), (4.5, 8)]


def test_a_bad_status_that_keeps_its_old_source_time_counts_from_now():
    assert sampled((0, (7, -9000, 0)), 3, (4, (math.nan, -9000, 3.5)), 6)[-2:] == [(3.5, "bad"), (4.5, "bad")]


def test_holds_follow_the_variables_own_clock():
    readings = sampled((0, (7, -300, 0)), (1, (8, -299, 1)), 2, 3, 4)
    assert readings == [(-300, 7), (-299, 8), (-298, 8), (-297, 8)]


@pytest.mark.parametrize("jump", [3600, -3600])
def test_no_hold_spans_a_jump_of_the_servers_clock(jump):
    holds = run(MonitoredItem("a", 0), (0, (7, 0, 0)), 3, jump, jump + 1, jump + 2)[1]
    assert holds == [(1, 7), (2, 7), (jump, 7), (jump + 1, 7)]


def test_what_the_history_gave_is_not_given_again():
    assert sampled((1, (6, -0.5, -0.5), (7, 0, 0), (8, 0.5, 0.5)), last=0) == [(0.5, 8)]


def opcua(keys):
    return parse_settings(tomllib.loads(f'[[opcua]]\nurl = "opc.tcp://127.0.0.1"\n{keys}')).opcua[0]


@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ('nodes = { flow = "Flow" }', "opcua[1].nodes.flow: write a node id"),
        ('server_fingerprint = "AB:CD"', "64 digits"),
        (f'security = "none"\nserver_fingerprint = "{"a" * 64}"', "has no use"),
        ('username = "a"\npassword = "b"', "use password_file or password_env"),
        ('cert_file = "a.pem"', "go together"),
        ('interval = "1ms"', "between 50ms and 1h"),
    ],
)
def test_a_mistake_in_the_settings_names_its_cure(keys, cure):
    with pytest.raises(UserError) as raised:
        opcua(keys)
    assert cure in str(raised.value)


def test_by_default_it_encrypts_and_needs_a_pinned_certificate():
    settings = opcua('nodes = { flow = "ns=2;s=Flow" }')
    assert (settings.url, settings.security) == ("opc.tcp://127.0.0.1:4840", "encrypt")
    with pytest.raises(UserError, match="run `steadywatch check`"):
        settings.verify()
    assert opcua(f'server_fingerprint = "{":".join(["AB"] * 32)}"').server_fingerprint == "ab" * 32


def test_the_agents_certificate_is_kept_until_it_is_damaged(tmp_path, caplog):
    first = identity(opcua(""), tmp_path)
    assert identity(opcua(""), tmp_path) == first
    first.path.write_bytes(b"")
    assert identity(opcua(""), tmp_path).uri != first.uri
    assert "must trust anew" in caplog.text
