"""The rules of Prometheus and Grafana. They repeat what the agent has decided, and notice when it is dead."""

from typing import NamedTuple

from steadywatch.detectors.alerts import kinds

# Both programs expand .Labels, and Grafana's provisioning can't mistake it for a variable, as it could $labels.
UNIT, TAG, AT = "{{ .Labels.unit }}", "{{ .Labels.tag }}", " at {{ .Labels.instance }}"


class Rule(NamedTuple):
    """Each series that `expr` returns is one alert, once it has been there for `wait`."""

    name: str
    severity: kinds.Severity
    wait: str
    expr: str
    summary: str
    check: str


def _repeated(name: str) -> Rule:
    """A missed scrape or a restart of the agent must not clear an alert, only to raise it again."""
    kind = kinds.KINDS[name]
    series = f'last_over_time(steadywatch_alert{{alert="{name}"}}[10m]) == 1'
    summary = kind.title.replace("Steadywatch", f"Steadywatch{AT}")
    if name.startswith("Sensor"):
        grouping, summary = f"by (instance, tag{', reason' * bool(kind.label)})", f"{TAG} {summary}"
    elif kind.label in ("reason", "cause"):
        grouping = f"by (instance, {kind.label})"
    else:
        grouping, summary = "without (alert, severity)", f"{UNIT} {summary}" if name in kinds.PLANT else summary
    if name == "UnitLostSteadyState":
        summary += f"; {TAG} moved first"
    elif kind.label and not name.startswith("Sensor"):
        summary += f" ({{{{ .Labels.{kind.label} }}}})"
    return Rule(name, kind.severity, "0s", f"max {grouping} ({series})", summary, kind.advice)


DOWN = Rule(
    "AgentDown",
    "critical",
    "5m",
    'up{job="steadywatch"} == 0 or absent(up{job="steadywatch"})',
    "Steadywatch{{ with .Labels.instance }} at {{ . }}{{ end }} can't be reached, so the plant is not watched",
    "Check that its machine is on, that the agent and Prometheus run, and read the agent's log.",
)
# An agent whose pipeline hangs decides nothing.
STUCK = _repeated("AgentStuck")._replace(wait="5m", expr="steadywatch_healthy == 0")

GROUPS = {
    "steadywatch-plant": tuple(map(_repeated, kinds.PLANT)),
    "steadywatch-agent": (DOWN, *(STUCK if name == STUCK.name else _repeated(name) for name in kinds.AGENT)),
}
ALERTS = tuple(rule for group in GROUPS.values() for rule in group)
