# promtool test rules deploy/prometheus/rules_test.yml
# Series have one value a minute. Each check lists every alert that fires at its time.
rule_files: [rules.yml]
tests:
  - name: a trip's alert outlasts a restart of the agent, and clears when the agent says so
    interval: 1m
    input_series:
      - {series: 'up{job="steadywatch", instance="a"}', values: 1x9 0 0 0 1x30}
      - series: 'steadywatch_alert{instance="a", alert="UnitLostSteadyState", severity="critical", unit="chp", tag="FT1"}'
        values: _x5 1x4 stale _ _ 1x6 0x10 stale
    alert_rule_test:
      - eval_time: 5m
        alertname: UnitLostSteadyState
        exp_alerts:
          - exp_labels: {instance: a, unit: chp, tag: FT1, severity: critical}
            exp_annotations:
              summary: chp lost its steady state; FT1 moved first
              description: >-
                Unless a load change or a stop was planned, look in the control system for a trip, a lost feed or a
                swinging loop.
              runbook: docs/alerts.md#unitloststeadystate
    promql_expr_test:
      - {eval_time: 4m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 12m, expr: *firing, exp_samples: &lost [{labels: '{alertname="UnitLostSteadyState"}', value: 1}]}
      - {eval_time: 19m, expr: *firing, exp_samples: *lost}
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 40m, expr: *firing, exp_samples: []}

  - name: each alert has its own labels
    interval: 1m
    input_series:
      - &up {series: 'up{job="steadywatch", instance="a"}', values: 1x30}
      - {series: 'steadywatch_alert{alert="UnitFailedToStart", severity="critical", unit="u"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="UnitTransientTooLong", severity="warning", unit="u"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="BalanceOpen", severity="warning", unit="u"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SensorSpiking", severity="warning", unit="u", tag="t"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SensorFrozen", severity="warning", unit="u", tag="t", reason="frozen"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SensorSilent", severity="warning", unit="u", tag="t", reason="stale"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SensorBadValues", severity="warning", unit="u", tag="t", reason="bad_value"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="ManySensorsFailed", severity="critical", reason="stale"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="AgentLagging", severity="warning"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="AgentDisconnected", severity="critical"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="AgentHasNoTags", severity="warning"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SettingsRefused", severity="warning"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="AgentRejectingReadings", severity="warning", reason="late"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="AgentLosingData", severity="critical", cause="outbox_full"}', values: 1x5}
      - {series: 'steadywatch_alert{alert="SinkBackingUp", severity="warning", sink="mqtt"}', values: 1x5}
    promql_expr_test:
      - eval_time: 1m
        expr: count without (alertstate) (ALERTS)
        exp_samples:
          - {labels: '{alertname="UnitFailedToStart", severity="critical", unit="u"}', value: 1}
          - {labels: '{alertname="UnitTransientTooLong", severity="warning", unit="u"}', value: 1}
          - {labels: '{alertname="BalanceOpen", severity="warning", unit="u"}', value: 1}
          - {labels: '{alertname="SensorSpiking", severity="warning", tag="t"}', value: 1}
          - {labels: '{alertname="SensorFrozen", severity="warning", tag="t", reason="frozen"}', value: 1}
          - {labels: '{alertname="SensorSilent", severity="warning", tag="t", reason="stale"}', value: 1}
          - {labels: '{alertname="SensorBadValues", severity="warning", tag="t", reason="bad_value"}', value: 1}
          - {labels: '{alertname="ManySensorsFailed", severity="critical", reason="stale"}', value: 1}
          - {labels: '{alertname="AgentLagging", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentDisconnected", severity="critical"}', value: 1}
          - {labels: '{alertname="AgentHasNoTags", severity="warning"}', value: 1}
          - {labels: '{alertname="SettingsRefused", severity="warning"}', value: 1}
          - {labels: '{alertname="AgentRejectingReadings", severity="warning", reason="late"}', value: 1}
          - {labels: '{alertname="AgentLosingData", severity="critical", cause="outbox_full"}', value: 1}
          - {labels: '{alertname="SinkBackingUp", severity="warning", sink="mqtt"}', value: 1}

  - name: an agent that is down
    interval: 1m
    input_series:
      - {series: 'up{job="steadywatch", instance="a"}', values: 1 0x10}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: &down [{labels: '{alertname="AgentDown"}', value: 1}]}

  - name: an agent that Prometheus doesn't know
    interval: 1m
    promql_expr_test:
      - {eval_time: 6m, expr: *firing, exp_samples: *down}

  - name: an agent that is stuck
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_healthy{instance="a"}', values: 1 0x10}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: [{labels: '{alertname="AgentStuck"}', value: 1}]}
