apiVersion: 1
providers:
  - name: steadywatch
    type: file
    folder: Steadywatch
    options:
      path: /etc/grafana/dashboards
