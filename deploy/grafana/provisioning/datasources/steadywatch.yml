# The dashboards and the alert rules refer to these two uids.
apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s  # the scrape interval
      manageAlerts: false  # else every alert would be listed twice

  # InfluxQL. InfluxDB 2 offers each bucket as a database of the same name.
  - name: InfluxDB
    uid: influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    jsonData:
      dbName: steadywatch
      httpMode: GET
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Token $__file{/run/influxdb/token}
