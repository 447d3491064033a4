# Generated: edit deploy/generate/alerts.py, then run `python -m deploy.generate`.
groups:
- name: steadywatch-plant
  rules:
  - alert: UnitLostSteadyState
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitLostSteadyState"}[10m]) ==
      1)
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.unit }} lost its steady state; {{ .Labels.tag }} moved first'
      description: Unless a load change or a stop was planned, look in the control system for a trip, a lost feed
        or a swinging loop.
      runbook: docs/alerts.md#unitloststeadystate
  - alert: UnitFailedToStart
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitFailedToStart"}[10m]) == 1)
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.unit }} failed to start'
      description: Look in the control system for an interlock or a failed start.
      runbook: docs/alerts.md#unitfailedtostart
  - alert: UnitTransientTooLong
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitTransientTooLong"}[10m]) ==
      1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.unit }} does not settle'
      description: Look for a swinging loop or a drift. If the unit runs well, the tolerance of the tag that blocks
        it is too tight.
      runbook: docs/alerts.md#unittransienttoolong
  - alert: BalanceOpen
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="BalanceOpen"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.unit }} has an open balance'
      description: Check the suspect meters, and look for a leak or an open bypass.
      runbook: docs/alerts.md#balanceopen
  - alert: SensorSpiking
    expr: max by (instance, tag) (last_over_time(steadywatch_alert{alert="SensorSpiking"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} keeps spiking'
      description: Check its wiring, shield and supply, and look for bubbles or condensate at the sensor.
      runbook: docs/alerts.md#sensorspiking
  - alert: SensorFrozen
    expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorFrozen"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} is stuck on one value'
      description: Compare it with the local display. Check for a blocked line, a forced value or a hung transmitter.
      runbook: docs/alerts.md#sensorfrozen
  - alert: SensorSilent
    expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorSilent"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} has stopped sending'
      description: Check the sensor's power and its link to the gateway. If it is sent only on change, give it a
        longest_silence in the settings.
      runbook: docs/alerts.md#sensorsilent
  - alert: SensorBadValues
    expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorBadValues"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} sends only bad readings'
      description: Look for a broken wire or a fault code on the transmitter, and check the tag's valid_range.
      runbook: docs/alerts.md#sensorbadvalues
  - alert: ManySensorsFailed
    expr: max by (instance, reason) (last_over_time(steadywatch_alert{alert="ManySensorsFailed"}[10m]) == 1)
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: Many sensors have the same fault ({{ .Labels.reason }})
      description: 'Check what they share: the gateway, the PLC, its network and its power.'
      runbook: docs/alerts.md#manysensorsfailed
- name: steadywatch-agent
  rules:
  - alert: AgentDown
    expr: up{job="steadywatch"} == 0 or absent(up{job="steadywatch"})
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Steadywatch{{ with .Labels.instance }} at {{ . }}{{ end }} can't be reached, so the plant is not
        watched
      description: Check that its machine is on, that the agent and Prometheus run, and read the agent's log.
      runbook: docs/alerts.md#agentdown
  - alert: AgentStuck
    expr: steadywatch_healthy == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} judges no readings
      description: Its /healthz page says why. Check the free space on its disk first.
      runbook: docs/alerts.md#agentstuck
  - alert: AgentLagging
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentLagging"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is over a minute behind the plant
      description: Check its machine for a busy processor or a slow disk, and the broker for a flood of messages.
      runbook: docs/alerts.md#agentlagging
  - alert: AgentDisconnected
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentDisconnected"}[10m]) == 1)
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} can't reach its broker or OPC UA server
      description: The plant is not watched. Check that server and the network; `steadywatch check` names the cause.
      runbook: docs/alerts.md#agentdisconnected
  - alert: AgentHasNoTags
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentHasNoTags"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has no readings to watch
      description: '`steadywatch check` shows what its subscriptions receive, and which tags that maps to.'
      runbook: docs/alerts.md#agenthasnotags
  - alert: SettingsRefused
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="SettingsRefused"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} refused its new settings
      description: 'Its log and status page name the mistake. Mend the file and reload: it would not start again
        as it is.'
      runbook: docs/alerts.md#settingsrefused
  - alert: AgentRejectingReadings
    expr: max by (instance, reason) (last_over_time(steadywatch_alert{alert="AgentRejectingReadings"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is rejecting many readings ({{ .Labels.reason }})
      description: Its log names the topics. Check the sender's clock, and whether its payloads have changed shape.
      runbook: docs/alerts.md#agentrejectingreadings
  - alert: AgentLosingData
    expr: max by (instance, cause) (last_over_time(steadywatch_alert{alert="AgentLosingData"}[10m]) == 1)
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has lost readings or results ({{ .Labels.cause }})
      description: The line in its log that starts with `data lost` says what is lost, and the cure.
      runbook: docs/alerts.md#agentlosingdata
  - alert: SinkBackingUp
    expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="SinkBackingUp"}[10m]) == 1)
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} can't deliver its results ({{ .Labels.sink }})
      description: They are safe on disk until the outbox is full. Check that server and its credentials; the status
        page shows its last error.
      runbook: docs/alerts.md#sinkbackingup
