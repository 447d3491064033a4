global:
  scrape_interval: 15s
  evaluation_interval: 15s

# Prometheus only shows these alerts; Grafana sends its own copy of them. With an Alertmanager, add `alerting:` here.
rule_files: [rules.yml]

scrape_configs:
  - job_name: steadywatch  # the rules and the dashboards expect this name
    static_configs:
      - targets: ["agent:8642"]
