# promtool test rules deploy/prometheus/rules_test.yml
# Series have one value a minute. Each check lists every alert that fires at its time.
rule_files: [rules.yml]
tests:
  - name: a trip through transient to off gives one alert, which clears once the unit has stopped
    interval: 1m
    input_series:
      - &up {series: 'up{job="steadywatch", instance="a"}', values: 1x300}
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="reformer"}', values: 7200x29 0x30}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="reformer"}', values: 0x9 0+60x19 0x30}
      - {series: 'steadywatch_unit_upset_start_time_seconds{instance="a", unit="reformer", tag="FT1"}', values: _x10 600x19 stale}
      - {series: 'steadywatch_unit_state{instance="a", unit="reformer", state="off"}', values: 0x14 1x45}
      - {series: 'steadywatch_tag_state{instance="a", tag="FT1", state="transient"}', values: 0x9 1x50}
      - {series: 'steadywatch_tag_state{instance="a", tag="FT2", state="transient"}', values: 0x9 1x50}
    alert_rule_test:
      - eval_time: 16m
        alertname: UnitLostSteadyState
        exp_alerts:
          - exp_labels: {instance: a, unit: reformer, tag: FT1, severity: critical}
            exp_annotations:
              summary: reformer has lost its steady state; FT1 moved first
              description: >-
                Unless a load change or a stop was planned, look in the control system for a trip, a lost feed or a
                swinging loop. The status page lists the tags that are moving, and how fast.
              runbook: docs/alerts.md#unitloststeadystate
    promql_expr_test:
      - {eval_time: 15m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 29m, expr: *firing, exp_samples: &lost [{labels: '{alertname="UnitLostSteadyState"}', value: 1}]}
      - {eval_time: 30m, expr: *firing, exp_samples: []}

  - name: leaving a steady state that was not held gives nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="u"}', values: 600x60}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="u"}', values: 0+60x60}
      - &began {series: 'steadywatch_unit_upset_start_time_seconds{instance="a", unit="u", tag="FT1"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a restart of the agent neither clears a trip's alert nor adds one
    interval: 1m
    input_series:
      - {series: 'up{job="steadywatch", instance="a"}', values: 1x9 0 0 0 1x10}
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="u"}', values: 7200x9 stale _ _ 7200x10}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="u"}', values: 0+60x9 stale _ _ 780+60x10}
      - {series: 'steadywatch_unit_upset_start_time_seconds{instance="a", unit="u", tag="FT1"}', values: 1x9 stale _ _ 1x10}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing, exp_samples: *lost}
      - {eval_time: 20m, expr: *firing, exp_samples: *lost}

  - name: an upset soon after another names its own tag
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="u"}', values: 7200x20}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="u"}', values: 0 60 0 0+60x17}
      - {series: 'steadywatch_unit_upset_start_time_seconds{instance="a", unit="u", tag="FT1"}', values: 1 1 stale}
      - {series: 'steadywatch_unit_upset_start_time_seconds{instance="a", unit="u", tag="FT2"}', values: _x3 180x17}
    promql_expr_test:
      - {eval_time: 9m, expr: count by (tag) (ALERTS), exp_samples: [{labels: '{tag="FT2"}', value: 1}]}

  - name: a long transient rings unless it has rung as a trip, or a plan or a long window excuses it
    interval: 1m
    input_series:
      - *up
      - *began
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="u"}', values: 7200x60}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="u"}', values: 42600+60x20 0x39}
      - {series: 'steadywatch_unit_transient_seconds{instance="a", unit="u"}', values: 42600+60x20 0x39}
      - {series: 'steadywatch_unit_transient_seconds{instance="a", unit="starting"}', values: 42600+60x20 0x39}
      - {series: 'steadywatch_unit_transient_seconds{instance="a", unit="asked"}', values: 603900+60x20 0x39}
      - {series: 'steadywatch_unit_transient_seconds{instance="a", unit="slow"}', values: 42600+60x20 0x39}
      - {series: 'steadywatch_unit_window_seconds{instance="a", unit="slow"}', values: 86400x60}
      - {series: 'steadywatch_unit_planned{instance="a", unit="asked"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: *lost}
      - eval_time: 11m
        expr: &too_long count by (unit) (ALERTS{alertname="UnitTransientTooLong"})
        exp_samples: [&starting {labels: '{unit="starting"}', value: 1}]
      - {eval_time: 15m, expr: *too_long, exp_samples: [*starting, {labels: '{unit="asked"}', value: 1}]}
      - {eval_time: 21m, expr: *firing, exp_samples: []}

  - name: a trip during a start-up rings, though no steady state was held
    interval: 1m
    input_series:
      - *up
      - *began
      - {series: 'steadywatch_unit_held_seconds{instance="a", unit="u"}', values: 0x20}
      - {series: 'steadywatch_unit_upset_seconds{instance="a", unit="u"}', values: 0x5 360+60x8 0x5}
      - {series: 'steadywatch_unit_tripped{instance="a", unit="u"}', values: 0x5 1x8 0x5}
    promql_expr_test:
      - {eval_time: 6m, expr: *firing, exp_samples: *lost}
      - {eval_time: 15m, expr: *firing, exp_samples: []}

  - name: balances that stay open give one alert, and a few hours of it none
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_unit_balance_open_seconds{instance="a", unit="u"}', values: 39600x9 43200x9 46800x9 0x9}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - {eval_time: 29m, expr: *firing, exp_samples: [{labels: '{alertname="BalanceOpen"}', value: 1}]}
      - {eval_time: 30m, expr: *firing, exp_samples: []}

  - name: each sensor fault gives one alert, even for a tag in two units, and a brief one gives none
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_tag_fault{instance="a", tag="A", unit="u", reason="frozen"}', values: 1x30 stale}
      - {series: 'steadywatch_tag_fault{instance="a", tag="A", unit="v", reason="frozen"}', values: 1x30 stale}
      - {series: 'steadywatch_tag_fault{instance="a", tag="B", reason="stale"}', values: 1x30 stale}
      - {series: 'steadywatch_tag_fault{instance="a", tag="C", unit="u", reason="bad_value"}', values: 1x30 stale}
      - {series: 'steadywatch_tag_fault{instance="a", tag="D", reason="stale"}', values: _x12 1x8 stale}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="SensorFrozen"}', value: 1}
          - {labels: '{alertname="SensorSilent"}', value: 1}
          - {labels: '{alertname="SensorBadValues"}', value: 1}
      - {eval_time: 31m, expr: *firing, exp_samples: []}

  - name: spikes that hover at the limit give one lasting alert, and fewer give none
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_tag_recent_spikes{instance="a", tag="A"}', values: 7 8 7 8 7x250}
      - {series: 'steadywatch_tag_recent_spikes{instance="a", tag="B"}', values: 7x250}
    promql_expr_test:
      - {eval_time: 0m, expr: *firing, exp_samples: []}
      - {eval_time: 2m, expr: *firing, exp_samples: &spiking [{labels: '{alertname="SensorSpiking"}', value: 1}]}
      - {eval_time: 170m, expr: *firing, exp_samples: *spiking}
      - {eval_time: 190m, expr: *firing, exp_samples: []}

  - name: the sensors of a unit that is off give nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_unit_state{instance="a", unit="u", state="off"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="A", unit="u", reason="frozen"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="B", unit="u", reason="stale"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="C", unit="u", reason="bad_value"}', values: 1x60}
      - {series: 'steadywatch_tag_recent_spikes{instance="a", tag="D", unit="u"}', values: 20x60}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a dead gateway gives one alert, and so does a dead broker
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_source_connected{instance="a"}', values: 1x20 0x40}
      - {series: 'steadywatch_outbox_oldest_seconds{instance="a", sink="mqtt"}', values: 0x20 60+60x40}
      - {series: 'steadywatch_tag_fault{instance="a", tag="A", reason="stale"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="B", reason="stale"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="C", reason="stale"}', values: 1x60}
      - {series: 'steadywatch_tag_fault{instance="a", tag="D", reason="stale"}', values: _ 1x59}
      - {series: 'steadywatch_tag_fault{instance="a", tag="E", reason="stale"}', values: _ 1x59}
      - {series: 'steadywatch_tag_fault{instance="a", tag="F", reason="stale"}', values: _ _ 1x58}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="ManySensorsFailed"}', value: 1}]}
      - {eval_time: 60m, expr: *firing, exp_samples: [{labels: '{alertname="AgentDisconnected"}', value: 1}]}

  - name: an agent that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="steadywatch", instance="a"}', values: 1 0x9 1}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 6m, expr: *firing, exp_samples: &down [{labels: '{alertname="AgentDown"}', value: 1}]}
      - {eval_time: 11m, expr: *firing, exp_samples: []}

  - name: no agent is scraped at all
    interval: 1m
    input_series: []
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: *down}

  - name: lag gives way to a stuck pipeline
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_lag_seconds{instance="a"}', values: 90x40}
      - {series: 'steadywatch_healthy{instance="a"}', values: 1x20 0x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 10m, expr: *firing, exp_samples: [{labels: '{alertname="AgentLagging"}', value: 1}]}
      - {eval_time: 30m, expr: *firing, exp_samples: [{labels: '{alertname="AgentStuck"}', value: 1}]}

  - name: subscriptions that match nothing
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_tags{instance="a"}', values: 0x40 9}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: [{labels: '{alertname="AgentHasNoTags"}', value: 1}]}
      - {eval_time: 41m, expr: *firing, exp_samples: []}

  - name: settings that stay broken alert
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_settings_refused{instance="a"}', values: 1x14 0x5}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 14m, expr: *firing, exp_samples: [{labels: '{alertname="SettingsRefused"}', value: 1}]}

  - name: many rejections alert; a few, and duplicates, don't
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_readings_total{instance="a"}', values: 0+100x60}
      - {series: 'steadywatch_rejected_total{instance="a", reason="implausible_time"}', values: 0+10x60}
      - {series: 'steadywatch_rejected_total{instance="a", reason="unreadable"}', values: 0+1x60}
      - {series: 'steadywatch_rejected_total{instance="a", reason="duplicate"}', values: 0+100x60}
    promql_expr_test:
      - {eval_time: 40m, expr: *firing, exp_samples: [{labels: '{alertname="AgentRejectingReadings"}', value: 1}]}

  - name: even one tag beyond the limit alerts
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_readings_total{instance="a"}', values: 0+50000x60}
      - {series: 'steadywatch_rejected_total{instance="a", reason="too_many_tags"}', values: 0+1x60}
    promql_expr_test:
      - {eval_time: 40m, expr: *firing, exp_samples: [{labels: '{alertname="AgentRejectingReadings"}', value: 1}]}

  - name: an old loss is not told again after a restart
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_uptime_seconds{instance="a"}', values: 10+60x10}
      - {series: 'steadywatch_last_loss_time_seconds{instance="a", cause="outbox_full"}', values: -3600x10}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}

  - name: a sink backs up, and then results are lost
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_outbox_oldest_seconds{instance="a", sink="influxdb"}', values: 0+60x40 0x100}
      - {series: 'steadywatch_last_loss_time_seconds{instance="a", cause="outbox_full"}', values: _x31 1860+60x9 2400x100}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 16m, expr: *firing, exp_samples: [{labels: '{alertname="SinkBackingUp"}', value: 1}]}
      - {eval_time: 45m, expr: *firing, exp_samples: &losing [{labels: '{alertname="AgentLosingData"}', value: 1}]}
      - {eval_time: 105m, expr: *firing, exp_samples: []}

  - name: a disk error before the first scrape
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_uptime_seconds{instance="a"}', values: 10+60x70}
      - {series: 'steadywatch_disk_errors_total{instance="a"}', values: 1x70}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: *losing}
      - {eval_time: 61m, expr: *firing, exp_samples: []}

  - name: a unit that stays off when it should run
    interval: 1m
    input_series:
      - *up
      - {series: 'steadywatch_unit_start_overdue_seconds{instance="a", unit="u"}', values: 0+60x40 0x10}
    promql_expr_test:
      - {eval_time: 30m, expr: *firing, exp_samples: []}
      - {eval_time: 31m, expr: *firing, exp_samples: [{labels: '{alertname="UnitFailedToStart"}', value: 1}]}
      - {eval_time: 41m, expr: *firing, exp_samples: []}
