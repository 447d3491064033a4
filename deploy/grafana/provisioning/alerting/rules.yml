# Generated: edit deploy/generate/alerts.py, then run `python -m deploy.generate`.
apiVersion: 1
groups:
- name: steadywatch-plant
  orgId: 1
  folder: Steadywatch
  interval: 30s
  rules:
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitLostSteadyState"}[10m])
          == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: UnitLostSteadyState
    annotations:
      summary: '{{ .Labels.unit }} lost its steady state; {{ .Labels.tag }} moved first'
      description: Unless a load change or a stop was planned, look in the control system for a trip, a lost feed
        or a swinging loop.
      runbook: docs/alerts.md#unitloststeadystate
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-UnitLostSteadyState
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitFailedToStart"}[10m]) ==
          1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: UnitFailedToStart
    annotations:
      summary: '{{ .Labels.unit }} failed to start'
      description: Look in the control system for an interlock or a failed start.
      runbook: docs/alerts.md#unitfailedtostart
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-UnitFailedToStart
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="UnitTransientTooLong"}[10m])
          == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: UnitTransientTooLong
    annotations:
      summary: '{{ .Labels.unit }} does not settle'
      description: Look for a swinging loop or a drift. If the unit runs well, the tolerance of the tag that blocks
        it is too tight.
      runbook: docs/alerts.md#unittransienttoolong
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-UnitTransientTooLong
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="BalanceOpen"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: BalanceOpen
    annotations:
      summary: '{{ .Labels.unit }} has an open balance'
      description: Check the suspect meters, and look for a leak or an open bypass.
      runbook: docs/alerts.md#balanceopen
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-BalanceOpen
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, tag) (last_over_time(steadywatch_alert{alert="SensorSpiking"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SensorSpiking
    annotations:
      summary: '{{ .Labels.tag }} keeps spiking'
      description: Check its wiring, shield and supply, and look for bubbles or condensate at the sensor.
      runbook: docs/alerts.md#sensorspiking
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SensorSpiking
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorFrozen"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SensorFrozen
    annotations:
      summary: '{{ .Labels.tag }} is stuck on one value'
      description: Compare it with the local display. Check for a blocked line, a forced value or a hung transmitter.
      runbook: docs/alerts.md#sensorfrozen
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SensorFrozen
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorSilent"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SensorSilent
    annotations:
      summary: '{{ .Labels.tag }} has stopped sending'
      description: Check the sensor's power and its link to the gateway. If it is sent only on change, give it a
        longest_silence in the settings.
      runbook: docs/alerts.md#sensorsilent
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SensorSilent
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, tag, reason) (last_over_time(steadywatch_alert{alert="SensorBadValues"}[10m]) ==
          1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SensorBadValues
    annotations:
      summary: '{{ .Labels.tag }} sends only bad readings'
      description: Look for a broken wire or a fault code on the transmitter, and check the tag's valid_range.
      runbook: docs/alerts.md#sensorbadvalues
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SensorBadValues
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, reason) (last_over_time(steadywatch_alert{alert="ManySensorsFailed"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: ManySensorsFailed
    annotations:
      summary: Many sensors have the same fault ({{ .Labels.reason }})
      description: 'Check what they share: the gateway, the PLC, its network and its power.'
      runbook: docs/alerts.md#manysensorsfailed
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-ManySensorsFailed
- name: steadywatch-agent
  orgId: 1
  folder: Steadywatch
  interval: 30s
  rules:
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: up{job="steadywatch"} == 0 or absent(up{job="steadywatch"})
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: Alerting
    for: 5m
    noDataState: OK
    title: AgentDown
    annotations:
      summary: Steadywatch{{ with .Labels.instance }} at {{ . }}{{ end }} can't be reached, so the plant is not
        watched
      description: Check that its machine is on, that the agent and Prometheus run, and read the agent's log.
      runbook: docs/alerts.md#agentdown
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentDown
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: steadywatch_healthy == 0
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 5m
    noDataState: OK
    title: AgentStuck
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} judges no readings
      description: Its /healthz page says why. Check the free space on its disk first.
      runbook: docs/alerts.md#agentstuck
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentStuck
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentLagging"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: AgentLagging
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is over a minute behind the plant
      description: Check its machine for a busy processor or a slow disk, and the broker for a flood of messages.
      runbook: docs/alerts.md#agentlagging
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentLagging
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentDisconnected"}[10m]) ==
          1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: AgentDisconnected
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} can't reach its broker or OPC UA server
      description: The plant is not watched. Check that server and the network; `steadywatch check` names the cause.
      runbook: docs/alerts.md#agentdisconnected
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentDisconnected
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="AgentHasNoTags"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: AgentHasNoTags
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has no readings to watch
      description: '`steadywatch check` shows what its subscriptions receive, and which tags that maps to.'
      runbook: docs/alerts.md#agenthasnotags
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentHasNoTags
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="SettingsRefused"}[10m]) ==
          1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SettingsRefused
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} refused its new settings
      description: 'Its log and status page name the mistake. Mend the file and reload: it would not start again
        as it is.'
      runbook: docs/alerts.md#settingsrefused
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SettingsRefused
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, reason) (last_over_time(steadywatch_alert{alert="AgentRejectingReadings"}[10m])
          == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: AgentRejectingReadings
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} is rejecting many readings ({{ .Labels.reason }})
      description: Its log names the topics. Check the sender's clock, and whether its payloads have changed shape.
      runbook: docs/alerts.md#agentrejectingreadings
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentRejectingReadings
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max by (instance, cause) (last_over_time(steadywatch_alert{alert="AgentLosingData"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: AgentLosingData
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} has lost readings or results ({{ .Labels.cause }})
      description: The line in its log that starts with `data lost` says what is lost, and the cure.
      runbook: docs/alerts.md#agentlosingdata
    labels:
      severity: critical
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-AgentLosingData
  - condition: B
    data:
    - datasourceUid: prometheus
      model:
        expr: max without (alert, severity) (last_over_time(steadywatch_alert{alert="SinkBackingUp"}[10m]) == 1)
        datasource:
          type: prometheus
          uid: prometheus
        instant: true
        range: false
        refId: A
      refId: A
      relativeTimeRange:
        from: 600
        to: 0
    - datasourceUid: __expr__
      model:
        expression: is_number($A)
        type: math
        datasource:
          type: __expr__
          uid: __expr__
        refId: B
      refId: B
      relativeTimeRange:
        from: 0
        to: 0
    execErrState: KeepLast
    for: 0s
    noDataState: OK
    title: SinkBackingUp
    annotations:
      summary: Steadywatch at {{ .Labels.instance }} can't deliver its results ({{ .Labels.sink }})
      description: They are safe on disk until the outbox is full. Check that server and its credentials; the status
        page shows its last error.
      runbook: docs/alerts.md#sinkbackingup
    labels:
      severity: warning
    notification_settings:
      receiver: steadywatch-operator
      group_by:
      - grafana_folder
      - alertname
      - instance
      group_interval: 1m
      group_wait: 10s
      repeat_interval: 24h
    uid: steadywatch-SinkBackingUp
