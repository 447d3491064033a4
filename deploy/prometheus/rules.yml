# Generated: edit deploy/generate/alerts.py, then run `python -m deploy.generate`.
groups:
- name: steadywatch-plant
  rules:
  - alert: UnitLostSteadyState
    expr: |-
      (
        last_over_time(steadywatch_unit_upset_seconds[10m]) > 300
        and (last_over_time(steadywatch_unit_held_seconds[10m]) >= 1800 or last_over_time(steadywatch_unit_tripped[10m]) == 1)
      )
      + on (instance, unit) group_left (tag) 0 * topk by (instance, unit) (1, last_over_time(steadywatch_unit_upset_start_time_seconds[10m]))
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.unit }} has lost its steady state; {{ .Labels.tag }} moved first'
      description: Unless a load change or a stop was planned, look in the control system for a trip, a lost feed
        or a swinging loop. The status page lists the tags that are moving, and how fast.
      runbook: docs/alerts.md#unitloststeadystate
  - alert: UnitFailedToStart
    expr: last_over_time(steadywatch_unit_start_overdue_seconds[10m]) > 1800
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ .Labels.unit }} is still off, 30 minutes after it was asked to run'
      description: Look in the control system for an interlock or a failed start.
      runbook: docs/alerts.md#unitfailedtostart
  - alert: UnitTransientTooLong
    expr: |-
      last_over_time(steadywatch_unit_transient_seconds[10m]) > 43200
      unless (
        last_over_time(steadywatch_unit_transient_seconds[10m]) < 604800
        and (last_over_time(steadywatch_unit_planned[10m]) == 1 or last_over_time(steadywatch_unit_transient_seconds[10m]) < 2 * last_over_time(steadywatch_unit_window_seconds[10m]))
      )
      unless (
        last_over_time(steadywatch_unit_upset_seconds[10m]) > 300
        and (last_over_time(steadywatch_unit_held_seconds[10m]) >= 1800 or last_over_time(steadywatch_unit_tripped[10m]) == 1)
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.unit }} has not settled in 12 hours'
      description: See on the status page which tags block it. Look for a swinging loop or a drift. If the unit
        runs well, that tag's tolerance is too tight.
      runbook: docs/alerts.md#unittransienttoolong
  - alert: BalanceOpen
    expr: last_over_time(steadywatch_unit_balance_open_seconds[10m]) > 43200
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: The balances of {{ .Labels.unit }} have not closed in 12 hours of steady running
      description: The status page names the suspect meters and their likely bias. Check those, and look for a leak
        or an open bypass.
      runbook: docs/alerts.md#balanceopen
  - alert: SensorSpiking
    expr: |-
      max by (instance, tag) (
        max_over_time(steadywatch_tag_recent_spikes[3h]) >= 8
        unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} keeps spiking'
      description: Check its wiring, shield and supply, and look for bubbles or condensate at the sensor.
      runbook: docs/alerts.md#sensorspiking
  - alert: SensorFrozen
    expr: |-
      max by (instance, tag, reason) (
        steadywatch_tag_fault{reason=~"frozen"}
        unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
      )
      unless on (instance) count by (instance, reason) (
        max by (instance, tag, reason) (
          steadywatch_tag_fault{reason=~"frozen"}
          unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
        )
      ) > 5
      unless on (instance) steadywatch_source_connected == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} is stuck on one value'
      description: Compare it with the local display. Check for a blocked line, a forced value or a hung transmitter.
      runbook: docs/alerts.md#sensorfrozen
  - alert: SensorSilent
    expr: |-
      max by (instance, tag, reason) (
        steadywatch_tag_fault{reason=~"stale"}
        unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
      )
      unless on (instance) count by (instance, reason) (
        max by (instance, tag, reason) (
          steadywatch_tag_fault{reason=~"stale"}
          unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
        )
      ) > 5
      unless on (instance) steadywatch_source_connected == 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} has stopped sending'
      description: Check the sensor's power and its link to the gateway. If it is sent only on change, give it a
        longest_silence in the settings.
      runbook: docs/alerts.md#sensorsilent
  - alert: SensorBadValues
    expr: |-
      max by (instance, tag, reason) (
        steadywatch_tag_fault{reason=~"bad_value"}
        unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
      )
      unless on (instance) count by (instance, reason) (
        max by (instance, tag, reason) (
          steadywatch_tag_fault{reason=~"bad_value"}
          unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
        )
      ) > 5
      unless on (instance) steadywatch_source_connected == 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: '{{ .Labels.tag }} sends only bad readings'
      description: Look for a broken wire or a fault code on the transmitter, and check the tag's valid_range.
      runbook: docs/alerts.md#sensorbadvalues
  - alert: ManySensorsFailed
    expr: |-
      count by (instance, reason) (
        max by (instance, tag, reason) (
          steadywatch_tag_fault{reason=~"bad_value|frozen|stale"}
          unless on (instance, unit) steadywatch_unit_state{state="off"} == 1
        )
      ) > 5
      unless on (instance) steadywatch_source_connected == 0
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: More than 5 sensors have the same fault ({{ .Labels.reason }})
      description: 'Check what they share: the gateway, the PLC, its network and its power. The status page lists
        them.'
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
      summary: Steadywatch at {{ .Labels.instance }} runs, but judges no readings
      description: Its /healthz page says why. Check the free space on its disk first.
      runbook: docs/alerts.md#agentstuck
  - alert: AgentLagging
    expr: steadywatch_lag_seconds > 60 unless steadywatch_healthy == 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is over a minute behind the plant
      description: Check its machine for a busy processor or a slow disk, and the broker for a flood of messages.
      runbook: docs/alerts.md#agentlagging
  - alert: AgentDisconnected
    expr: steadywatch_source_connected == 0
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} can't reach its broker or OPC UA server, so the plant is not
        watched
      description: Check that server and the network. `steadywatch check` tries the connection and names the cause.
      runbook: docs/alerts.md#agentdisconnected
  - alert: AgentHasNoTags
    expr: steadywatch_tags == 0 unless steadywatch_source_connected == 0
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is connected, but has no readings to watch
      description: '`steadywatch check` shows what its subscriptions receive, and which tags that maps to.'
      runbook: docs/alerts.md#agenthasnotags
  - alert: SettingsRefused
    expr: steadywatch_settings_refused == 1
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} refused its new settings, and runs on the old ones
      description: 'Its log and status page name the mistake. Mend the file and reload: it would not start again
        as it is.'
      runbook: docs/alerts.md#settingsrefused
  - alert: AgentRejectingReadings
    expr: |-
      sum by (instance, reason) (rate(steadywatch_rejected_total{reason!~"duplicate|retained|unmapped"}[15m]))
      > on (instance) group_left () 0.05 * rate(steadywatch_readings_total[15m])
      or sum by (instance, reason) (rate(steadywatch_rejected_total{reason="too_many_tags"}[15m])) > 0
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is rejecting many readings ({{ .Labels.reason }})
      description: Its log names the topics. Check the sender's clock, and whether its payloads have changed shape.
      runbook: docs/alerts.md#agentrejectingreadings
  - alert: AgentLosingData
    expr: |-
      count by (instance, cause) (
        time() - last_over_time(steadywatch_last_loss_time_seconds[10m]) < 3600
        or label_replace((
          increase(steadywatch_disk_errors_total[1h]) > 0
          or steadywatch_disk_errors_total > 0 and on (instance) steadywatch_uptime_seconds < 3600
        ), "cause", "disk_errors", "", "")
      )
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has lost readings or results ({{ .Labels.cause }})
      description: The line in its log that starts with `data lost` says what is lost, and the cure.
      runbook: docs/alerts.md#agentlosingdata
  - alert: SinkBackingUp
    expr: |-
      steadywatch_outbox_oldest_seconds > 600
      unless (steadywatch_outbox_oldest_seconds{sink="mqtt"} and on (instance) steadywatch_source_connected == 0)
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has results waiting for {{ .Labels.sink }} for over 10 minutes
      description: They are safe on disk until the outbox is full. Check that server and its credentials; the status
        page shows its last error.
      runbook: docs/alerts.md#sinkbackingup
