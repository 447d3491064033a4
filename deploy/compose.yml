# ./new-secrets.sh && docker compose up -d --build        See docs/agent.md.
name: steadywatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local  # it rotates

x-steadywatch: &steadywatch
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  mosquitto:
    <<: *service
    image: eclipse-mosquitto:2.0.22
    user: mosquitto
    cap_drop: [ALL]
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?run new-secrets.sh first}
    command:
      - sh
      - -ec
      - |
        umask 077
        printf 'steadywatch:%s\n' "$$MQTT_PASSWORD" > /mosquitto/data/passwords
        mosquitto_passwd -U /mosquitto/data/passwords
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    volumes:
      - ./mosquitto/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    ports: ["127.0.0.1:1883:1883"]
    healthcheck:
      test: ["CMD-SHELL", 'mosquitto_sub -h 127.0.0.1 -u steadywatch -P "$$MQTT_PASSWORD" -t health -E -W 5']
      interval: 15s
      start_period: 30s

  # Catches up on the last day, then goes on in real time. For a real plant, remove it.
  simulator:
    <<: *steadywatch
    command: >-
      simulate demo --mqtt mqtt://mosquitto:1883 --username steadywatch --password-env MQTT_PASSWORD
      --start 1d --speed 120 --duration forever
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?run new-secrets.sh first}
    healthcheck:
      # It serves nothing, and exits when it loses the broker for long.
      test: ["CMD", "python", "-c", "import socket; socket.create_connection(('mosquitto', 1883), 5)"]
      interval: 1m
    depends_on:
      mosquitto: {condition: service_healthy}
      agent: {condition: service_healthy}

  # It waits for the broker by itself. Its health check is the image's.
  agent:
    <<: *steadywatch
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?run new-secrets.sh first}
    volumes:
      - ./compose.toml:/etc/steadywatch/steadywatch.toml:ro
      - agent-token:/run/influxdb:ro
      - agent-state:/var/lib/steadywatch
      - agent-cache:/var/cache/steadywatch
    ports: ["127.0.0.1:8642:8642"]
    stop_grace_period: 1m
    depends_on:
      mosquitto: {condition: service_started}
      tokens: {condition: service_completed_successfully}

  influxdb:
    <<: *service
    image: influxdb:2.7.12
    environment:
      DOCKER_INFLUXDB_INIT_MODE: setup
      DOCKER_INFLUXDB_INIT_USERNAME: admin
      DOCKER_INFLUXDB_INIT_PASSWORD: ${INFLUXDB_PASSWORD:?run new-secrets.sh first}
      DOCKER_INFLUXDB_INIT_ADMIN_TOKEN: ${INFLUXDB_TOKEN:?run new-secrets.sh first}
      DOCKER_INFLUXDB_INIT_ORG: plant
      DOCKER_INFLUXDB_INIT_BUCKET: steadywatch
      INFLUXD_REPORTING_DISABLED: "true"
    volumes:
      - influxdb-data:/var/lib/influxdb2
      - influxdb-config:/etc/influxdb2
    ports: ["127.0.0.1:8086:8086"]
    healthcheck:
      test: ["CMD", "influx", "ping", "--host", "http://127.0.0.1:8086"]
      interval: 15s
      start_period: 2m

  # Runs once, so that neither the agent nor Grafana holds InfluxDB's admin token.
  tokens:
    <<: *service
    image: influxdb:2.7.12
    restart: "no"
    entrypoint: [sh, /tokens.sh, /tokens]
    environment:
      INFLUX_HOST: http://influxdb:8086
      INFLUX_ORG: plant
      INFLUX_TOKEN: ${INFLUXDB_TOKEN:?run new-secrets.sh first}
    volumes:
      - ./influxdb/tokens.sh:/tokens.sh:ro
      - agent-token:/tokens/agent
      - grafana-token:/tokens/grafana
    healthcheck: {disable: true}
    depends_on:
      influxdb: {condition: service_healthy}

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    cap_drop: [ALL]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --storage.tsdb.retention.size=5GB
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    healthcheck:
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      start_period: 2m

  grafana:
    <<: *service
    image: grafana/grafana:12.3.3
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run new-secrets.sh first}
      ALERT_WEBHOOK_URL: ${ALERT_WEBHOOK_URL:?run new-secrets.sh first}
      # For a contact point of the type email. Grafana sends none without them.
      GF_SMTP_ENABLED: ${SMTP_HOST:+true}
      GF_SMTP_HOST: ${SMTP_HOST:-}
      GF_SMTP_FROM_ADDRESS: ${SMTP_FROM:-}
      GF_SMTP_USER: ${SMTP_USER:-}
      GF_SMTP_PASSWORD: ${SMTP_PASSWORD:-}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/plant.json
      # No calls out of the plant's network.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./grafana/provisioning/alerting:/etc/grafana/provisioning/alerting:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
      - grafana-token:/run/influxdb:ro
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:3000/api/health"]
      interval: 15s
      start_period: 2m
    depends_on:
      prometheus: {condition: service_started}
      tokens: {condition: service_completed_successfully}

volumes:
  mosquitto:
  agent-state:
  agent-cache:
  agent-token:
  grafana-token:
  influxdb-data:
  influxdb-config:
  prometheus:
  grafana:
