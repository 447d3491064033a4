"""What a fleet does without Ray."""

import pytest

from steadywatch.agent.errors import UserError
from steadywatch.agent.fleet import keeper
from steadywatch.agent.fleet.plants import load_plants, proof_of_sharing
from tests.support.servers import wait_for

MQTT = '[mqtt]\nurl = "mqtt://127.0.0.1:9"\nclient_id = "one"\n[[mqtt.subscribe]]\ntopic = "#"\n'


def write(folder, name, state=None, port=0, source="[simulator]\n"):
    path = folder / f"{name}.toml"
    path.write_text(f'[agent]\nstate_dir = "{state or name}"\nlisten = "127.0.0.1:{port}"\n{source}')
    return path


@pytest.mark.parametrize(
    ("shared", "message"),
    [({"state": "state"}, "state_dir"), ({"port": 8642}, "port"), ({"source": MQTT}, "client_id")],
)
def test_two_plants_may_not_share_what_only_one_can_have(tmp_path, shared, message):
    with pytest.raises(UserError, match=rf"north\.toml and .*south\.toml have the same .*{message}"):
        load_plants([write(tmp_path, "north", **shared), write(tmp_path, "south", **shared)])


def test_a_node_with_a_folder_of_its_own_at_that_path_writes_nothing(tmp_path):
    (tmp_path / "north").mkdir()
    kept = keeper.Keeper(write(tmp_path, "north"), "fleet-unseen")
    wait_for(lambda: "storage that all nodes share" in kept.status(), kept.status)
    kept.stop()
    assert not list((tmp_path / "north").iterdir())


def test_a_second_copy_waits_until_the_first_has_gone(tmp_path):
    config = write(tmp_path, "north")
    with proof_of_sharing(load_plants([config])) as proof:
        first = keeper.Keeper(config, proof)
        wait_for(lambda: first.status().startswith("running"), first.status)
        second = keeper.Keeper(config, proof)
        wait_for(lambda: "another agent is using" in second.status(), second.status)
        first.stop()
        wait_for(lambda: second.status().startswith("running"), second.status)
        second.stop()
    assert not list((tmp_path / "north").glob("fleet-*"))


@pytest.fixture(autouse=True)
def _leave_the_log_alone(monkeypatch):
    monkeypatch.setattr(keeper, "log_to_stderr", lambda level: None)
