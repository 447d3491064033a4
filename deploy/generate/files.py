"""Each generated file's path under deploy/, and its text."""

import json
from pathlib import Path
from typing import Any

import yaml

from deploy.generate import dashboards
from deploy.generate.panels import plain
from deploy.generate.rules import grafana_rules, prometheus_rules

DEPLOY = Path(__file__).parents[1]


class _Readable(yaml.SafeDumper):
    """Writes a query of several lines as a block."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(content: dict[str, Any]) -> str:
    notice = "# Generated: edit deploy/generate/alerts.py, then run `python -m deploy.generate`.\n"
    return notice + yaml.dump(content, Dumper=_Readable, sort_keys=False, width=110)


def generated() -> dict[str, str]:
    files = {
        "prometheus/rules.yml": _yaml(prometheus_rules()),
        "grafana/provisioning/alerting/rules.yml": _yaml(grafana_rules()),
    }
    for build in (dashboards.plant, dashboards.tag, dashboards.agent):
        board = plain(build())
        for number, panel in enumerate(board["panels"], 1):
            panel["id"] = number
        files[f"grafana/dashboards/{build.__name__}.json"] = json.dumps(board, indent=1, sort_keys=True) + "\n"
    return files
