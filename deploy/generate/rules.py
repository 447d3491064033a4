"""The alerts in each program's format."""

from typing import Any

from grafana_foundation_sdk.builders import alerting, expr, prometheus
from grafana_foundation_sdk.models.alerting import RelativeTimeRange
from grafana_foundation_sdk.models.common import DataSourceRef

from deploy.generate.alerts import GROUPS, Rule
from deploy.generate.panels import PROMETHEUS, plain

CONTACT_POINT = "steadywatch-operator"
EXPRESSION = DataSourceRef(type_val="__expr__", uid="__expr__")


def _annotations(alert: Rule) -> dict[str, str]:
    return {"summary": alert.summary, "description": alert.check, "runbook": f"docs/alerts.md#{alert.name.lower()}"}


def _prometheus_rule(alert: Rule) -> dict[str, Any]:
    return {
        "alert": alert.name,
        "expr": alert.expr,
        "for": alert.wait,
        "labels": {"severity": alert.severity},
        "annotations": _annotations(alert),
    }


def prometheus_rules() -> dict[str, Any]:
    return {"groups": [{"name": name, "rules": list(map(_prometheus_rule, group))} for name, group in GROUPS.items()]}


def _grafana_rule(alert: Rule) -> dict[str, Any]:
    query = prometheus.Dataquery().ref_id("A").datasource(PROMETHEUS).expr(alert.expr).instant()
    # Prometheus alerts on any series that comes back, even one whose value is 0; Grafana on a value that is not 0.
    present = expr.TypeMath().ref_id("B").datasource(EXPRESSION).expression("is_number($A)")
    rule = (
        alerting.Rule(alert.name)
        .uid(f"steadywatch-{alert.name}")
        .with_query(
            alerting.Query("A").datasource_uid("prometheus").relative_time_range(RelativeTimeRange(600, 0)).model(query)
        )
        .with_query(
            alerting.Query("B").datasource_uid("__expr__").relative_time_range(RelativeTimeRange(0, 0)).model(present)
        )
        .condition("B")
        .for_val(alert.wait)
        .labels({"severity": alert.severity})
        .annotations(_annotations(alert))
        # An empty answer means that all is well: AgentDown's own query covers missing series. It alone reports a
        # Prometheus that doesn't answer, while the others stay as they were.
        .no_data_state("OK")
        .exec_err_state("Alerting" if alert.name == "AgentDown" else "KeepLast")
        .notification_settings(
            alerting.NotificationSettings()
            .receiver(CONTACT_POINT)
            .group_by(["grafana_folder", "alertname", "instance"])
            .group_wait("10s")
            .group_interval("1m")
            .repeat_interval("24h")
        )
    )
    # In a provisioning file, the group gives these.
    return {key: value for key, value in plain(rule).items() if key not in ("folderUID", "orgID", "ruleGroup")}


def grafana_rules() -> dict[str, Any]:
    common = {"orgId": 1, "folder": "Steadywatch", "interval": "30s"}
    groups = [{"name": name, **common, "rules": list(map(_grafana_rule, group))} for name, group in GROUPS.items()]
    return {"apiVersion": 1, "groups": groups}
