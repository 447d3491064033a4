"""The kinds of panel that the dashboards use."""

import json
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, statetimeline, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.runtime import UnknownDataquery
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

PROMETHEUS = kinds.DataSourceRef(type_val="prometheus", uid="prometheus")
INFLUXDB = kinds.DataSourceRef(type_val="influxdb", uid="influxdb")

# Blue and orange stay apart for colour-blind eyes, and every state is also written out.
COLOURS = {"unknown": "#8e8e8e", "steady": "#0072b2", "transient": "#e69f00", "off": "#4a4a4a", "outlier": "#cc79a7"}
CODES = ("unknown", "steady", "transient", "off")  # Prometheus holds only numbers
HOUR_IN_MS = 3_600_000

Query = Builder[Any]


def plain(builder: Builder[Any]) -> dict[str, Any]:
    built: dict[str, Any] = json.loads(JSONEncoder().encode(builder.build()))
    return built


def promql(expr: str, legend: str = "") -> Query:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).legend_format(legend).range()


def promql_now(expr: str, legend: str = "") -> Query:
    """An instant query: a range's last value would go on saying "steady" after the agent has died."""
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).legend_format(legend).instant()


def promql_table(expr: str) -> Query:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).format(PromQueryFormat.TABLE).instant()


class InfluxQL(Builder[UnknownDataquery]):
    """The SDK has no model of InfluxDB's queries."""

    def __init__(self, query: str, result: str = "time_series", **more: Any) -> None:
        self._model = {"datasource": INFLUXDB, "query": query, "rawQuery": True, "resultFormat": result, **more}
        if result == "time_series":
            self._model["alias"] = "$col"

    def ref_id(self, name: str) -> "InfluxQL":
        self._model["refId"] = name
        return self

    def build(self) -> UnknownDataquery:
        return UnknownDataquery(self._model)


def _filled(panel: Any, title: str, about: str, queries: tuple[Any, ...], span: int, height: int) -> Any:
    source = INFLUXDB if isinstance(queries[0], InfluxQL) else PROMETHEUS
    targets = [query.ref_id(name) for query, name in zip(queries, ascii_uppercase, strict=False)]
    return panel.title(title).description(about).datasource(source).targets(targets).span(span).height(height)


def _named(names: Mapping[str, tuple[str, str]]) -> list[models.ValueMapping]:
    results = {
        value: models.ValueMappingResult(text, colour, index=index)
        for index, (value, (text, colour)) in enumerate(names.items())
    }
    return [models.ValueMap(results)]


def _fixed(colour: str) -> dashboard.FieldColor:
    return dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(colour)


def _legend() -> common.VizLegendOptions:
    placed = common.VizLegendOptions().placement(kinds.LegendPlacement.BOTTOM)
    return placed.display_mode(kinds.LegendDisplayMode.LIST).show_legend(True)


STATES = _named(
    {str(code): (state, COLOURS[state]) for code, state in enumerate(CODES)}
    | {state: (state, colour) for state, colour in COLOURS.items()}
)
YES_NO = _named({"1": ("yes", COLOURS["steady"]), "0": ("NO", "red")})


def tiles(title: str, about: str, *queries: Query, span: int = 6, height: int = 4) -> stat.Panel:
    panel: stat.Panel = _filled(stat.Panel(), title, about, queries, span, height)
    return (
        panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .text_mode(kinds.BigValueTextMode.VALUE_AND_NAME)
        .color_mode(kinds.BigValueColorMode.BACKGROUND)
        .color_scheme(_fixed(COLOURS["off"]))
    )


def timeline(title: str, about: str, *queries: Query, height: int = 6) -> statetimeline.Panel:
    panel: statetimeline.Panel = _filled(statetimeline.Panel(), title, about, queries, 24, height)
    if isinstance(queries[0], InfluxQL):
        # Else a dead sensor's last state would run on to the edge. Prometheus tells Grafana its step, by which every
        # gap is left blank; this setting would switch that off.
        panel.insert_nulls(HOUR_IN_MS)
    return (
        panel.mappings(STATES)
        .color_scheme(_fixed(COLOURS["unknown"]))
        .merge_values(True)
        .show_value(kinds.VisibilityMode.AUTO)
        .fill_opacity(90)
    )


def trend(
    title: str, about: str, *queries: Query, unit: str = "none", span: int = 12, height: int = 7
) -> timeseries.Panel:
    panel: timeseries.Panel = _filled(timeseries.Panel(), title, about, queries, span, height)
    return panel.unit(unit).legend(_legend()).show_points(kinds.VisibilityMode.NEVER)


def listing(title: str, about: str, query: Query, *, span: int = 12, hide: tuple[str, ...] = ()) -> table.Panel:
    panel: table.Panel = _filled(table.Panel(), title, about, (query,), span, 8)
    if hide:
        options = {"excludeByName": dict.fromkeys(hide, True)}
        panel.with_transformation(models.DataTransformerConfig("organize", options=options))
    return panel.no_value("none")


def style(colour: str, **custom: object) -> list[models.DynamicConfigValue]:
    """An override for one series."""
    values = {"color": {"mode": "fixed", "fixedColor": colour}} | {f"custom.{k}": v for k, v in custom.items()}
    return [models.DynamicConfigValue(name, value) for name, value in values.items()]
