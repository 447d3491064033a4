"""All that runs Ray is in cluster_cases.py, shut in a network namespace."""

import importlib.util
import os
import sys
from pathlib import Path

import pytest

from tests.support.namespace import can_shut_in, run_shut_in
from tests.support.servers import require


def test_fleet_on_a_cluster_with_nothing_but_loopback(tmp_path):
    if not can_shut_in():
        pytest.skip("no loopback-only network namespace can be made here (it needs unshare and ip)")
    if importlib.util.find_spec("ray") is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("ray is not installed")
    require("mosquitto")
    options = "-xsq", "--durations=5", f"--basetemp={tmp_path}/t"
    result = run_shut_in(
        tmp_path, sys.executable, "-m", "pytest", *options, Path(__file__).with_name("cluster_cases.py")
    )
    print(result.stdout, result.stderr[-5000:])
    assert result.returncode == 0
    assert "skipped" not in result.stdout.splitlines()[-1]
