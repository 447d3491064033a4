"""Ray contacts outside servers by default, so whatever runs it is shut in a namespace with nothing but loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
# With a process namespace too, nothing of the cluster outlives the command.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def _shut_in(*command):
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return [*UNSHARE, *user, "sh", "-c", 'ip link set lo up && "$@"', "sh", *command]


def can_shut_in():
    return shutil.which("unshare") and not subprocess.run(_shut_in("true"), capture_output=True).returncode


def run_shut_in(home, *command):
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="ray") as short:  # socket paths are limited in length
        environment = {
            **{name: value for name, value in os.environ.items() if not name.upper().startswith(("RAY_", "PYTEST_"))},
            "HOME": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": short,
        }
        command = _shut_in(*command)
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=1200)


def assert_shut_in():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must only run through run_shut_in"
    assert (Path.home() / "ray_bootstrap_config.yaml").exists()
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"


def two_workers():
    """A Ray cluster of a head and two nodes with a core each."""
    assert_shut_in()
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    for _ in range(2):
        cluster.add_node(num_cpus=1)
    return cluster
