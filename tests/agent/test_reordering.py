"""Sparkplug messages that overtake each other."""

from itertools import permutations

import pytest

from steadywatch.agent.payloads.reordering import MOST_HELD, REORDER_SECONDS, Numbered, Reorderer
from steadywatch.agent.payloads.sparkplug_schema import Payload
from tests.support.agents import Listener, mqtt_settings, running, send
from tests.support.servers import wait_for


def put(reorderer, steps, before=0, born=(), node="n"):
    """A step is a message's time. Its number counts from the latest birth."""
    given = []
    for step in steps:
        seq = (step - max((birth for birth in born if birth <= step), default=0)) % 256
        given += reorderer.put(step, Numbered(node, "NBIRTH" if step in born else "NDATA", seq, step, before), 0.0)
    return given


@pytest.mark.parametrize("first", [1, 254])
def test_every_order_is_put_right_without_waiting(first):
    steps = list(range(first, first + 5))
    assert all(put(Reorderer(9), order, first - 1) == steps for order in permutations(steps))


@pytest.mark.parametrize("before", [None, 57, 250])
def test_data_wait_for_the_birth_that_they_overtook(before):
    assert put(Reorderer(9), [1002, 1001, 1000, 1003], before, born=[1000]) == [1000, 1001, 1002, 1003]


def test_a_gap_is_given_up_after_the_timeout_and_holds_up_no_other_node():
    reorderer = Reorderer(9)
    assert put(reorderer, [1, 4, 3, 1]) + put(reorderer, [1, 2], node="other") == [1, 1, 1, 2]
    assert not list(reorderer.overdue(0.9 * REORDER_SECONDS))
    assert list(reorderer.overdue(REORDER_SECONDS)) == [3, 4]
    assert put(reorderer, [2, 5]) == [2, 5]


def test_a_later_round_or_session_fills_no_gap():
    assert put(Reorderer(9), range(2, 300)) == list(range(2, 300))
    assert len(put(Reorderer(9), range(2, 3 + MOST_HELD))) == 1 + MOST_HELD
    reorderer = Reorderer(9)
    assert put(reorderer, [4, 103, 104, 105, 106], before=3, born=[100]) == [4]
    assert list(reorderer.overdue(REORDER_SECONDS)) == [103, 104, 105, 106]
    assert put(Reorderer(9), [1, 3, 50, 51], born=[50]) == [1, 3, 50, 51]


def test_the_agent_loses_nothing_to_a_swap_and_reports_a_true_gap(tmp_path, mosquitto):
    def message(seq):
        metric = {"alias": 1, "double_value": seq} | ({} if seq else {"name": b"flow", "datatype": 10})
        payload = Payload(timestamp=1_700_000_000_000 + 1000 * seq, seq=seq, metrics=[metric])
        return f"spBv1.0/g/{'NDATA' if seq else 'NBIRTH'}/n", payload.SerializeToString()

    settings = mqtt_settings(mosquitto, topic="spBv1.0/#") + "rebirth = true\n"
    with Listener(mosquitto) as listener, running(tmp_path, settings) as agent:
        send(mosquitto, map(message, [0, 1, 3, 2, 4]))
        wait_for(lambda: [each["value"] for each in listener.messages("live/g/n/flow")] == [0, 1, 2, 3, 4])
        assert not agent.health().losses
        send(mosquitto, [message(7)])
        wait_for(lambda: agent.health().losses)
        assert agent.health().losses["sparkplug_sequence"].total == 2
