"""Every alert's name, severity and first advice. docs/alerts.md has the runbook."""

from typing import Literal, NamedTuple

Severity = Literal["warning", "critical"]


class AlertKind(NamedTuple):
    """`title` follows the unit's or the tag's name. `label` is what Prometheus calls the alert's `detail`."""

    severity: Severity
    title: str
    advice: str
    label: str = ""


PLANT = {
    "UnitLostSteadyState": AlertKind(
        "critical",
        "lost its steady state",
        "Unless a load change or a stop was planned, look in the control system for a trip, a lost feed or a swinging "
        "loop.",
    ),
    "UnitFailedToStart": AlertKind(
        "critical", "failed to start", "Look in the control system for an interlock or a failed start."
    ),
    "UnitTransientTooLong": AlertKind(
        "warning",
        "does not settle",
        "Look for a swinging loop or a drift. If the unit runs well, the tolerance of the tag that blocks it is too "
        "tight.",
    ),
    "BalanceOpen": AlertKind(
        "warning", "has an open balance", "Check the suspect meters, and look for a leak or an open bypass."
    ),
    "SensorSpiking": AlertKind(
        "warning",
        "keeps spiking",
        "Check its wiring, shield and supply, and look for bubbles or condensate at the sensor.",
    ),
    "SensorFrozen": AlertKind(
        "warning",
        "is stuck on one value",
        "Compare it with the local display. Check for a blocked line, a forced value or a hung transmitter.",
        "reason",
    ),
    "SensorSilent": AlertKind(
        "warning",
        "has stopped sending",
        "Check the sensor's power and its link to the gateway. If it is sent only on change, give it a "
        "longest_silence in the settings.",
        "reason",
    ),
    "SensorBadValues": AlertKind(
        "warning",
        "sends only bad readings",
        "Look for a broken wire or a fault code on the transmitter, and check the tag's valid_range.",
        "reason",
    ),
    "ManySensorsFailed": AlertKind(
        "critical",
        "Many sensors have the same fault",
        "Check what they share: the gateway, the PLC, its network and its power.",
        "reason",
    ),
}

AGENT = {
    "AgentStuck": AlertKind(
        "critical",
        "Steadywatch judges no readings",
        "Its /healthz page says why. Check the free space on its disk first.",
    ),
    "AgentLagging": AlertKind(
        "warning",
        "Steadywatch is over a minute behind the plant",
        "Check its machine for a busy processor or a slow disk, and the broker for a flood of messages.",
    ),
    "AgentDisconnected": AlertKind(
        "critical",
        "Steadywatch can't reach its broker or OPC UA server",
        "The plant is not watched. Check that server and the network; `steadywatch check` names the cause.",
    ),
    "AgentHasNoTags": AlertKind(
        "warning",
        "Steadywatch has no readings to watch",
        "`steadywatch check` shows what its subscriptions receive, and which tags that maps to.",
    ),
    "SettingsRefused": AlertKind(
        "warning",
        "Steadywatch refused its new settings",
        "Its log and status page name the mistake. Mend the file and reload: it would not start again as it is.",
    ),
    "AgentRejectingReadings": AlertKind(
        "warning",
        "Steadywatch is rejecting many readings",
        "Its log names the topics. Check the sender's clock, and whether its payloads have changed shape.",
        "reason",
    ),
    "AgentLosingData": AlertKind(
        "critical",
        "Steadywatch has lost readings or results",
        "The line in its log that starts with `data lost` says what is lost, and the cure.",
        "cause",
    ),
    "SinkBackingUp": AlertKind(
        "warning",
        "Steadywatch can't deliver its results",
        "They are safe on disk until the outbox is full. Check that server and its credentials; the status page "
        "shows its last error.",
        "sink",
    ),
}

KINDS = PLANT | AGENT
