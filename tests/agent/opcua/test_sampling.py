"""From a subscription's messages to readings, and the settings. Times here are seconds from some noon."""

import math
import tomllib

import pytest

from steadywatch.agent.connectors.opcua.certificates import identity
from steadywatch.agent.connectors.opcua.point import MonitoredItem, Notification, Sampler
from steadywatch.agent.connectors.opcua.values import Value
from steadywatch.agent.errors import UserError
from steadywatch.agent.settings import parse_settings
from steadywatch.detectors.durations import SECOND

NOON = 1_800_000_000


def at(seconds):
    return None if seconds is None else round((NOON + seconds) * SECOND)


def sampled(*messages, last=None):
    """A message is the server's time, or that and (number, source time, server time) for each change."""
    sampler, readings = Sampler({"a": MonitoredItem("a", at(last) or 0)}, SECOND, 8 * SECOND), []
    for each in messages:
        clock, *changes = each if isinstance(each, tuple) else (each,)
        message = Notification(at(clock), [("a", Value(number, at(own), at(seen))) for number, own, seen in changes])
        readings += [*sampler.changes(message), *sampler.repeats(message)]
    return [(round(time / SECOND - NOON, 3), "bad" if math.isnan(value) else value) for _, time, value in readings]


def test_a_value_that_changes_at_every_look_is_never_repeated():
    changes = [(second + 0.5, (float(second), second, second)) for second in range(9)]
    assert sampled(*changes) == [(second, second) for second in range(9)]


def test_an_old_set_point_is_repeated_from_now_on_and_not_over_its_past():
    assert sampled((0, (7, -9000, 0)), 1, 2, 3, 4) == [(-9000, 7), (0, 7), (1, 7), (2, 7), (3, 7)]


def test_the_servers_time_stands_in_for_one_that_is_missing_overtaken_or_absurd():
    for source_time in (None, 1.5, -120, 10**9):
        assert sampled((0, (7, 0, 0)), 3, (4, (8, source_time, 3.5)), 5, 6)[-3:] == [(2, 7), (3.5, 8), (4.5, 8)]


def test_a_bad_status_that_keeps_its_old_source_time_counts_from_now():
    assert sampled((0, (7, -9000, 0)), 3, (4, (math.nan, -9000, 3.5)), 6)[-2:] == [(3.5, "bad"), (4.5, "bad")]


def test_repeats_follow_the_variables_own_clock():
    readings = sampled((0, (7, -300, 0)), (1, (8, -299, 1)), 2, 3, 4)
    assert readings == [(-300, 7), (-299, 8), (-298, 8), (-297, 8)]


@pytest.mark.parametrize("jump", [3600, -3600])
def test_no_repeat_spans_a_jump_of_the_servers_clock(jump):
    assert sampled((0, (7, 0, 0)), 3, jump, jump + 1, jump + 2) == [(0, 7), (1, 7), (2, 7), (jump, 7), (jump + 1, 7)]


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
