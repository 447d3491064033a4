"""The three dashboards."""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery, Dashboard, DashboardLink, QueryVariable
from grafana_foundation_sdk.models import dashboard as models

from deploy.generate.panels import (
    CODES,
    COLOURS,
    INFLUXDB,
    PROMETHEUS,
    STATES,
    YES_NO,
    InfluxQL,
    listing,
    promql,
    promql_now,
    promql_table,
    style,
    tiles,
    timeline,
    trend,
)
from steadywatch.detectors.events import CHECKS

STATISTIC = "What this check judges. docs/detection.md explains it."
MOST_TAGS = 30
HERE = 'instance="$instance"'
# Grafana's regex format escapes the name, so that a quote or a slash in a tag stays text.
THIS_TAG = '"tag" =~ /^${tag:regex}$/ AND $timeFilter'


def _board(name: str, title: str, variable: QueryVariable, *panels: Any) -> Dashboard:
    others = DashboardLink("Steadywatch").type(models.DashboardLinkType.DASHBOARDS).tags(["steadywatch"])
    board = (
        Dashboard(f"Steadywatch: {title}")
        .uid(f"steadywatch-{name}")
        .tags(["steadywatch"])
        .time("now-24h", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.keep_time(True))
        .with_variable(variable.refresh(models.VariableRefresh.ON_DASHBOARD_LOAD))
    )
    for panel in panels:
        board.with_panel(panel)
    return board


def _agents() -> QueryVariable:
    query = 'label_values(up{job="steadywatch"}, instance)'
    return QueryVariable("instance").label("Agent").datasource(PROMETHEUS).query(query)


def _metric(name: str, *more: str) -> str:
    return f"steadywatch_{name}{{{', '.join([HERE, *more])}}}"


def _rate(name: str) -> str:
    return f"rate({_metric(name)}[$__rate_interval])"


def _state_code(kind: str) -> str:
    """One series for each tag or unit, whose value is the position of its state in CODES. Overdue is unknown."""
    terms = [f"{code} * " + _metric(f"{kind}_state", f'state="{state}"') for code, state in enumerate(CODES)]
    overdue = f"{CODES.index('unknown')} * ({_metric(f'{kind}_overdue')} == 1)"
    return f"(sum by ({kind}) ({overdue}) or sum by ({kind}) ({' or '.join(terms)}))"


def _binned(fields: str, condition: str = "") -> InfluxQL:
    return InfluxQL(
        f'SELECT {fields} FROM "steadywatch" WHERE {condition}{THIS_TAG} GROUP BY time($__interval) fill(none)'
    )


def _rows(fields: str, measurement: str, condition: str = "$timeFilter") -> InfluxQL:
    return InfluxQL(f'SELECT {fields} FROM "{measurement}" WHERE {condition} ORDER BY time DESC LIMIT 200', "table")


def _events(name: str, condition: str, colour: str) -> AnnotationQuery:
    """Each shades its time in every trend."""
    fields = '"kind", "unit", "first_tag", "end_ms"'
    columns = {"titleColumn": "kind", "tagsColumn": "unit", "textColumn": "first_tag", "timeEndColumn": "end_ms"}
    query = f'SELECT {fields} FROM "steadywatch_event" WHERE {condition} AND $timeFilter ORDER BY time DESC LIMIT 1000'
    target = InfluxQL(query, "table", fromAnnotations=True, **columns).ref_id("Anno")
    return AnnotationQuery().name(name).datasource(INFLUXDB).enable(True).icon_color(colour).target(target)


def _with_events(board: Dashboard) -> Dashboard:
    others = '"trip" = 0 AND "kind" =~ /^(start_up|shutdown|upset)$/'
    return board.annotation(_events("Trips", '"trip" = 1', "red")).annotation(
        _events("Start-ups and planned moves", others, "blue")
    )


def plant() -> Dashboard:
    steady = _metric("tag_state", 'state="steady"')
    late = _metric("tag_overdue")
    current = f"{_metric('tag_state')} unless on (tag) {late}"
    least_steady = f"bottomk({MOST_TAGS}, avg_over_time({steady}[$__range] @ end()))"
    detail = "/d/steadywatch-tag?var-tag=${__field.labels.tag:percentencode}&${__url_time_range}"
    board = _board(
        "plant",
        "plant overview",
        _agents(),
        tiles("Units now", "Each unit's live state.", promql_now(_state_code("unit"), "{{unit}}"), span=16).mappings(
            STATES
        ),
        tiles(
            "Tags now",
            "How many tags are in each state.",
            promql_now(
                f'sum by (state) ({current}) or label_replace(sum({late}), "state", "overdue", "", "")', "{{state}}"
            ),
            span=8,
        ),
        timeline(
            "Units",
            "Live states, as Prometheus saw them. Blank: the agent was away.",
            promql(_state_code("unit"), "{{unit}}"),
        ),
        timeline(
            "Tags",
            f"The {MOST_TAGS} tags that were least steady in this time range. Click one for its detail.",
            promql(f"{_state_code('tag')} and on (tag) {least_steady}", "{{tag}}"),
            height=14,
        ).data_links([DashboardLink("Show this tag").url(detail)]),
        listing(
            "Alerts firing",
            "From Prometheus's rules. docs/alerts.md says what to do about each.",
            promql_table(f'sum by (alertname, unit, tag, sink, reason, cause) (ALERTS{{{HERE}, alertstate="firing"}})'),
            hide=("Time", "Value"),
        ),
        listing(
            "Unit changes",
            "Each change of a unit's state, or of the tags that block it.",
            _rows('"unit", "state", "blocking"', "steadywatch_unit"),
        ),
        listing(
            "Units' steady periods",
            "Finished periods that began in this time range, with each tag's mean and its standard error.",
            _rows('"end", "unit", "tag", "samples", "mean", "std_error"', "steadywatch_unit_period"),
            span=24,
        ),
        trend(
            "KPIs",
            "Over each unit's latest steady period so far. They hold while the unit is not steady.",
            promql(_metric("unit_kpi"), "{{unit}}: {{kpi}}"),
        ),
        trend(
            "Corrections to meters",
            "The reconciled value less the measured one, in the tag's units. One that keeps growing is a drift.",
            promql(_metric("unit_meter_correction"), "{{tag}}"),
            span=8,
        ),
        tiles(
            "Balances close",
            "Whether the latest period passes the global test. Sound meters fail it once in 20.",
            promql_now(_metric("unit_balance_closes"), "{{unit}}"),
            span=4,
            height=7,
        ).mappings(YES_NO),
    )
    return _with_events(board)


def tag() -> Dashboard:
    names = 'SHOW TAG VALUES FROM "steadywatch" WITH KEY = "tag"'
    reading = (
        trend(
            "Reading",
            "Lowest and highest reading at each step, so that no spike hides. The band is the level ± the tolerance.",
            _binned('min("value") AS "lowest", max("value") AS "highest"'),
            _binned('mean("band_low") AS "band low", mean("band_high") AS "band high"'),
            _binned('last("value") AS "outlier"', "\"label\" = 'outlier' AND "),
            span=24,
            height=10,
        )
        .override_by_regexp("lowest|highest", style(COLOURS["steady"]))
        .override_by_name("band low", style(COLOURS["unknown"], lineWidth=0))
        .override_by_name("band high", style(COLOURS["unknown"], lineWidth=0, fillBelowTo="band low", fillOpacity=25))
        .override_by_name("outlier", style(COLOURS["outlier"], drawStyle="points", showPoints="always", pointSize=8))
    )
    picks = {"kelly": "min", "slope": "mean"}  # so that each step shows its least steady reading, or its direction
    board = _board(
        "tag",
        "one tag",
        QueryVariable("tag").label("Tag").datasource(INFLUXDB).query(names),
        reading,
        timeline(
            "Labels",
            "Live: given at once. Final: a window or more later. Blank: no reading for over an hour.",
            _binned('last("live") AS "live"'),
            _binned('last("label") AS "final"'),
            height=5,
        ),
        timeline(
            "Each check's verdict",
            "The live label fuses these.",
            *(_binned(f'last("{check.name}") AS "{check.title}"') for check in CHECKS),
            height=7,
        ),
        *(
            trend(title, STATISTIC, _binned(f'{picks.get(name, "max")}("{field}") AS "{field}"'), span=8)
            for name, field, title in CHECKS
        ),
        listing(
            "Changes of state",
            "Why the state changed, in the tag's own units.",
            _rows('"state", "reason", "why"', "steadywatch_state", THIS_TAG),
        ),
        listing(
            "Steady periods",
            "Finished periods that began in this time range.",
            _rows('"end", "samples", "outliers", "mean", "std", "slope_per_hour"', "steadywatch_period", THIS_TAG),
        ),
    )
    return _with_events(board)


def agent() -> Dashboard:
    return _board(
        "agent",
        "agent health",
        _agents(),
        tiles(
            "Working",
            "Whether Prometheus reaches the agent, its pipeline moves, and its connections are up.",
            promql_now(f'up{{job="steadywatch", {HERE}}}', "reachable"),
            promql_now(_metric("healthy"), "pipeline"),
            promql_now(_metric("source_connected"), "source"),
            promql_now(_metric("sink_connected"), "{{sink}} sink"),
            span=16,
        ).mappings(YES_NO),
        tiles(
            "Time since",
            "The agent's start, and its last accepted reading.",
            promql_now(_metric("uptime_seconds"), "start"),
            promql_now(_metric("idle_seconds"), "last reading"),
            span=8,
        ).unit("s"),
        trend(
            "Readings a second",
            "Accepted, and rejected by reason.",
            promql(_rate("readings_total"), "accepted"),
            promql(_rate("rejected_total"), "rejected: {{reason}}"),
        ),
        trend("Final labels a second", "They lag by a window or more.", promql(_rate("samples_total"), "{{label}}")),
        trend(
            "Lag",
            "How long readings wait for the engine, and results for each sink.",
            promql(_metric("lag_seconds"), "readings"),
            promql(_metric("outbox_oldest_seconds"), "results for {{sink}}"),
            unit="s",
        ),
        trend("Outbox", "Results on disk that wait for a sink.", promql(_metric("outbox_depth"), "{{sink}}")),
        trend(
            "Losses",
            "Running totals by cause. It should stay flat.",
            promql(_metric("lost_total"), "{{cause}}"),
            promql(_metric("disk_errors_total"), "disk errors"),
            span=8,
        ),
        trend(
            "Memory and disk",
            "Both should level off.",
            promql(_metric("process_resident_memory_bytes"), "memory"),
            promql(_metric("state_bytes"), "state and outbox"),
            unit="bytes",
            span=8,
        ),
        trend(
            "Processor",
            "Share of one core.",
            promql(_rate("process_cpu_seconds_total"), "agent"),
            unit="percentunit",
            span=8,
        ),
    )
