"""Ray contacts outside servers by default, so all that runs it is in cluster_cases.py, shut in a network namespace."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.servers import require

ROOT = Path(__file__).parents[3]
# With a process namespace too, nothing of the cluster outlives the test.
UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def shut_in(*command):
    user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return [*UNSHARE, *user, "sh", "-c", 'ip link set lo up && "$@"', "sh", *command]


def test_fleet_on_a_cluster_with_nothing_but_loopback(tmp_path):
    if not shutil.which("unshare") or subprocess.run(shut_in("true"), capture_output=True).returncode:
        pytest.skip("no loopback-only network namespace can be made here (it needs unshare and ip)")
    if importlib.util.find_spec("ray") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("ray is not installed")
    require("mosquitto")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="ray") as short:  # socket paths are limited in length
        environment = {
            **{name: value for name, value in os.environ.items() if not name.upper().startswith(("RAY_", "PYTEST_"))},
            "HOME": str(tmp_path),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": short,
        }
        cases = Path(__file__).with_name("cluster_cases.py")
        command = shut_in(sys.executable, "-m", "pytest", "-xsq", "--durations=5", f"--basetemp={tmp_path}/t", cases)
        result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=1200)
    print(result.stdout, result.stderr[-5000:])
    assert result.returncode == 0
    assert "skipped" not in result.stdout.splitlines()[-1]
