"""The alerts: the one source of both Prometheus's rules and Grafana's."""

from typing import Literal, NamedTuple

from steadywatch.detectors.durations import SECOND
from steadywatch.detectors.upsets import course

# A unit's limits count in its readings' own time, so they need no `for`.
HELD, DELAY = course.HELD // SECOND, course.BLIP // SECOND
LONGEST_START = 30 * 60
LONGEST_TRANSIENT = 12 * 3600
LONGEST_EXCUSED = 7 * 24 * 3600  # by a plan or a long window: a digester takes days to settle after a change of feed
LONGEST_IMBALANCE = 12 * 3600  # of steady running
SPIKES = 8  # in a tag's last 200 readings
MANY = 5  # more sensors than this with one fault share one alert

# Both programs expand .Labels, and Grafana's provisioning can't mistake it for a variable, as it could $labels.
UNIT, TAG, SINK = "{{ .Labels.unit }}", "{{ .Labels.tag }}", "{{ .Labels.sink }}"
CAUSE = "{{ .Labels.cause }}"
REASON, AGENT = "{{ .Labels.reason }}", "Steadywatch at {{ .Labels.instance }}"


class Alert(NamedTuple):
    """Each series that `expr` returns is one alert, once it has been there for `wait`."""

    name: str
    severity: Literal["critical", "warning"]
    wait: str
    expr: str
    summary: str
    check: str


def _bridged(metric: str) -> str:
    """A missed scrape or a restart of the agent must not clear an alert, only to raise it again."""
    return f"last_over_time(steadywatch_{metric}[10m])"


def _unless_off(series: str) -> str:
    return f'{series}\nunless on (instance, unit) steadywatch_unit_state{{state="off"}} == 1'


def _indented(expr: str) -> str:
    return "(\n  " + expr.replace("\n", "\n  ") + "\n)"


def _faults(reasons: str) -> str:
    """One series a tag, however many units it is in."""
    return "max by (instance, tag, reason) " + _indented(_unless_off(f'steadywatch_tag_fault{{reason=~"{reasons}"}}'))


def _many(reasons: str) -> str:
    return f"count by (instance, reason) {_indented(_faults(reasons))} > {MANY}"


def _lone(reason: str) -> str:
    return f"{_faults(reason)}\nunless on (instance) {_many(reason)}\nunless on (instance) {_DISCONNECTED}"


_DISCONNECTED = "steadywatch_source_connected == 0"
_STUCK = "steadywatch_healthy == 0"
_LOST = f"""{_bridged("unit_upset_seconds")} > {DELAY}
and ({_bridged("unit_held_seconds")} >= {HELD} or {_bridged("unit_tripped")} == 1)"""
_UNSETTLED = _bridged("unit_transient_seconds")
_EXCUSED = f"""{_UNSETTLED} < {LONGEST_EXCUSED}
and ({_bridged("unit_planned")} == 1 or {_UNSETTLED} < 2 * {_bridged("unit_window_seconds")})"""
_TOO_LONG = f"{_UNSETTLED} > {LONGEST_TRANSIENT}\nunless {_indented(_EXCUSED)}\nunless {_indented(_LOST)}"
_FIRST_TAG = f"topk by (instance, unit) (1, {_bridged('unit_upset_start_time_seconds')})"


# `increase` misses what a counter had reached before its first scrape, and this one starts from 0 with the agent.
_DISK_ERRORS = """increase(steadywatch_disk_errors_total[1h]) > 0
or steadywatch_disk_errors_total > 0 and on (instance) steadywatch_uptime_seconds < 3600"""
_LOSSES = f"""time() - {_bridged("last_loss_time_seconds")} < 3600
or label_replace({_indented(_DISK_ERRORS)}, "cause", "disk_errors", "", "")"""

PLANT = (
    Alert(
        "UnitLostSteadyState",
        "critical",
        "0s",
        f"{_indented(_LOST)}\n+ on (instance, unit) group_left (tag) 0 * {_FIRST_TAG}",
        f"{UNIT} has lost its steady state; {TAG} moved first",
        "Unless a load change or a stop was planned, look in the control system for a trip, a lost feed or a swinging "
        "loop. The status page lists the tags that are moving, and how fast.",
    ),
    Alert(
        "UnitFailedToStart",
        "critical",
        "0s",
        f"{_bridged('unit_start_overdue_seconds')} > {LONGEST_START}",
        f"{UNIT} is still off, {LONGEST_START // 60} minutes after it was asked to run",
        "Look in the control system for an interlock or a failed start.",
    ),
    Alert(
        "UnitTransientTooLong",
        "warning",
        "0s",
        _TOO_LONG,
        f"{UNIT} has not settled in {LONGEST_TRANSIENT // 3600} hours",
        "See on the status page which tags block it. Look for a swinging loop or a drift. If the unit runs well, "
        "that tag's tolerance is too tight.",
    ),
    Alert(
        "BalanceOpen",
        "warning",
        "0s",
        f"{_bridged('unit_balance_open_seconds')} > {LONGEST_IMBALANCE}",
        f"The balances of {UNIT} have not closed in {LONGEST_IMBALANCE // 3600} hours of steady running",
        "The status page names the suspect meters and their likely bias. Check those, and look for a leak or an open "
        "bypass.",
    ),
    Alert(
        "SensorSpiking",
        "warning",
        "0s",
        "max by (instance, tag) "
        + _indented(_unless_off(f"max_over_time(steadywatch_tag_recent_spikes[3h]) >= {SPIKES}")),
        f"{TAG} keeps spiking",
        "Check its wiring, shield and supply, and look for bubbles or condensate at the sensor.",
    ),
    Alert(
        "SensorFrozen",
        "warning",
        "15m",
        _lone("frozen"),
        f"{TAG} is stuck on one value",
        "Compare it with the local display. Check for a blocked line, a forced value or a hung transmitter.",
    ),
    Alert(
        "SensorSilent",
        "warning",
        "10m",
        _lone("stale"),
        f"{TAG} has stopped sending",
        "Check the sensor's power and its link to the gateway. If it is sent only on change, give it a "
        "longest_silence in the settings.",
    ),
    Alert(
        "SensorBadValues",
        "warning",
        "10m",
        _lone("bad_value"),
        f"{TAG} sends only bad readings",
        "Look for a broken wire or a fault code on the transmitter, and check the tag's valid_range.",
    ),
    Alert(
        "ManySensorsFailed",
        "critical",
        "10m",
        f"{_many('bad_value|frozen|stale')}\nunless on (instance) {_DISCONNECTED}",
        f"More than {MANY} sensors have the same fault ({REASON})",
        "Check what they share: the gateway, the PLC, its network and its power. The status page lists them.",
    ),
)

SELF = (
    Alert(
        "AgentDown",
        "critical",
        "5m",
        'up{job="steadywatch"} == 0 or absent(up{job="steadywatch"})',
        "Steadywatch{{ with .Labels.instance }} at {{ . }}{{ end }} can't be reached, so the plant is not watched",
        "Check that its machine is on, that the agent and Prometheus run, and read the agent's log.",
    ),
    Alert(
        "AgentStuck",
        "critical",
        "5m",
        _STUCK,
        f"{AGENT} runs, but judges no readings",
        "Its /healthz page says why. Check the free space on its disk first.",
    ),
    Alert(
        "AgentLagging",
        "warning",
        "10m",
        f"steadywatch_lag_seconds > 60 unless {_STUCK}",
        f"{AGENT} is over a minute behind the plant",
        "Check its machine for a busy processor or a slow disk, and the broker for a flood of messages.",
    ),
    Alert(
        "AgentDisconnected",
        "critical",
        "5m",
        _DISCONNECTED,
        f"{AGENT} can't reach its broker or OPC UA server, so the plant is not watched",
        "Check that server and the network. `steadywatch check` tries the connection and names the cause.",
    ),
    Alert(
        "AgentHasNoTags",
        "warning",
        "30m",
        f"steadywatch_tags == 0 unless {_DISCONNECTED}",
        f"{AGENT} is connected, but has no readings to watch",
        "`steadywatch check` shows what its subscriptions receive, and which tags that maps to.",
    ),
    Alert(
        "SettingsRefused",
        "warning",
        "10m",
        "steadywatch_settings_refused == 1",
        f"{AGENT} refused its new settings, and runs on the old ones",
        "Its log and status page name the mistake. Mend the file and reload: it would not start again as it is.",
    ),
    Alert(
        "AgentRejectingReadings",
        "warning",
        "30m",
        'sum by (instance, reason) (rate(steadywatch_rejected_total{reason!~"duplicate|retained|unmapped"}[15m]))\n'
        "> on (instance) group_left () 0.05 * rate(steadywatch_readings_total[15m])\n"
        'or sum by (instance, reason) (rate(steadywatch_rejected_total{reason="too_many_tags"}[15m])) > 0',
        f"{AGENT} is rejecting many readings ({REASON})",
        "Its log names the topics. Check the sender's clock, and whether its payloads have changed shape.",
    ),
    Alert(
        "AgentLosingData",
        "critical",
        "0s",
        "count by (instance, cause) " + _indented(_LOSSES),
        f"{AGENT} has lost readings or results ({CAUSE})",
        "The line in its log that starts with `data lost` says what is lost, and the cure.",
    ),
    Alert(
        "SinkBackingUp",
        "warning",
        "5m",
        "steadywatch_outbox_oldest_seconds > 600\n"
        f'unless (steadywatch_outbox_oldest_seconds{{sink="mqtt"}} and on (instance) {_DISCONNECTED})',
        f"{AGENT} has results waiting for {SINK} for over 10 minutes",
        "They are safe on disk until the outbox is full. Check that server and its credentials; the status page "
        "shows its last error.",
    ),
)

GROUPS = {"steadywatch-plant": PLANT, "steadywatch-agent": SELF}
ALERTS = (*PLANT, *SELF)
