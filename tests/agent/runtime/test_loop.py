"""The order of the loop's work, on a hand clock."""

from types import SimpleNamespace
from unittest.mock import MagicMock

from steadywatch.agent.ports import Status
from steadywatch.agent.runtime import loop


def test_after_a_stall_silence_is_noticed_before_any_state_is_repeated(monkeypatch):
    clock, said = SimpleNamespace(now=100.0, thread_time=lambda: 0.0), []
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(loop, "time", clock)

    def pass_time(*_, **__):
        said.append("silence")
        clock.now += 12  # the machine was busy with something else

    source, drain = (MagicMock(status=lambda: Status(True, busy=True), read=list) for _ in range(2))
    drain.pump = lambda **_: said.append("states")
    pipeline = MagicMock(store=MagicMock(downtime=0), journal=MagicMock(steps=[]), pass_time=pass_time, readings=0)
    pipeline.publisher.drains = [drain]
    running = loop.Loop({"source": source}, pipeline)
    said.clear()
    running._turn()
    assert said[:2] == ["silence", "states"]
