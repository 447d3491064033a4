#!/bin/sh
# Makes a token that only writes the bucket, for the agent, and one that only reads it, for Grafana.
# The admin token is in INFLUX_TOKEN. A token that is there already is kept.
set -eu
folder="$1"

make_token() {
    file="$folder/$1/token"
    [ ! -s "$file" ] || return 0
    bucket=$(influx bucket list --name steadywatch --hide-headers | awk '{print $1}')
    token=$(influx auth create --description "$1" "--$2-bucket" "$bucket" --json |
        sed -n 's/.*"token": *"\([^"]*\)".*/\1/p')
    if [ -z "$token" ]; then
        echo "InfluxDB made no token for $1: see its log" >&2
        exit 1
    fi
    (umask 077 && echo "$token" >"$file.new")
    chown "$3" "$file.new"
    mv "$file.new" "$file"
}

make_token agent write "${AGENT_UID:-10001}"
make_token grafana read "${GRAFANA_UID:-472}"
