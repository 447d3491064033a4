#!/bin/sh
# Writes random passwords for compose.yml to .env, beside this script.
set -eu
file="$(dirname "$0")/.env"
if [ -e "$file" ]; then
    echo "$file is there already, and was left alone: InfluxDB and Grafana keep the passwords of their first start" >&2
    exit 1
fi
umask 077
{
    for name in MQTT_PASSWORD INFLUXDB_PASSWORD INFLUXDB_TOKEN GRAFANA_PASSWORD; do
        echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
    done
    echo "# Where Grafana posts alerts. Until this is a real address, they show in Grafana and reach nobody."
    echo "ALERT_WEBHOOK_URL=http://127.0.0.1:9/"
    echo "# For e-mail: the mail server as HOST:PORT, the sender's address, and any login. See docs/agent.md."
    printf '%s=\n' SMTP_HOST SMTP_FROM SMTP_USER SMTP_PASSWORD
} >"$file"
echo "Wrote $file. Set ALERT_WEBHOOK_URL there; log in to Grafana as admin, with GRAFANA_PASSWORD."
