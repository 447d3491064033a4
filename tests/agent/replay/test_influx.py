from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.agent.replay.exports import GIVEN, UNIT, at, flow, heat, rows, write_export, write_settings
from tests.support.servers import HOST, InfluxDB


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with InfluxDB(tmp_path_factory.mktemp("influx"), token="s3cret") as running:
        yield running


@pytest.fixture
def config(server, replay, monkeypatch):
    server.query("DROP SERIES FROM /.*/")
    monkeypatch.setenv("INFLUX_TOKEN", server.token)
    table = f'url = "{server.url}"\norg = "plant"\nbucket = "{server.bucket}"\ntoken_env = "INFLUX_TOKEN"\n'
    return write_settings(f"{UNIT}[influxdb]\n{table}")


def write(server, lines):
    with closing(HTTPConnection(HOST, server.direct_port)) as connection:
        connection.request("POST", f"/write?db={server.bucket}&precision=s", "\n".join(lines))
        assert connection.getresponse().status == 204


def test_results_go_in_and_replay_the_same_from_there(replay, server, config):
    write_export("in.csv", {"flow [kg/h]": flow(), "heat [°C]": [*heat()[:200], "Bad", *heat()[201:]]})
    for _ in range(2):
        replay("in.csv", *config, *GIVEN, "--to-influxdb", "--labels", "labels.csv", "--periods", "periods.csv")
    labels = rows("labels.csv")
    points = sorted(server.query("SELECT * FROM steadywatch"), key=lambda point: (point["tag"], point["time"]))
    texts = ("tag", "unit", "label", "live", "kelly", "slope", "forest")
    assert [[point[name] for name in texts] for point in points] == [[row[name] for name in texts] for row in labels]
    assert [point["value"] for point in points] == [float(row["value"]) if row["value"] else None for row in labels]
    means = sorted(point["mean"] for point in server.query("SELECT mean FROM steadywatch_period"))
    assert means == sorted(float(row["mean"]) for row in rows("periods.csv"))
    states = {point["state"] for point in server.query("SELECT state FROM steadywatch_unit")}
    assert states == {"unknown", "steady", "transient"}

    replay("--from-influxdb", *config, *GIVEN, "--labels", "again.csv")
    assert Path("again.csv").read_bytes() == Path("labels.csv").read_bytes()


def test_a_replay_replaces_the_periods_and_states_of_its_own_tags_and_times(replay, server, config):
    def stored():
        kinds = ("state", "period", "unit", "unit_period")
        return {kind: server.query(f"SELECT * FROM steadywatch_{kind} GROUP BY *") for kind in kinds}

    months = ("march.csv", "may.csv")
    Path("may.csv").write_text(Path(write_export("march.csv")).read_text("utf-8").replace("-03-", "-05-"), "utf-8")
    march, april = 1_740_787_200, 1_740_787_200 + 40 * 86_400
    others = [
        f'steadywatch_period,tag=other end="{at(50)}" {march + 60}',
        f'steadywatch_period,tag=flow end="{at(9000)}" {march + 659 * 60}',
        f'steadywatch_period,tag=flow end="{at(41 * 1440)}" {april}',
    ]
    write(server, others)
    replay(*months, *config, *GIVEN, "--to-influxdb")
    alone = stored()
    assert sum(period["samples"] is None for period in alone["period"]) == len(others)
    replay(*months, *config, "--window", "15min", "--tolerance", "1", "--to-influxdb")
    assert all(points != alone[kind] for kind, points in stored().items())
    assert "keeps" not in replay(*months, *config, *GIVEN, "--to-influxdb").stdout
    assert stored() == alone

    server.query(f"CREATE RETENTION POLICY archive ON {server.bucket} DURATION INF REPLICATION 1")
    assert "keeps any earlier periods" in replay(*months, *config, *GIVEN, "--to-influxdb").stdout
    server.query(f"DROP RETENTION POLICY archive ON {server.bucket}")


def plant(config, name="a", more=""):
    """A unit by a glob, with a KPI. Each plant's has the same name."""
    table = Path(config[1]).read_text().partition("[influxdb]")[2]
    unit = f'[units.chp]\ntags = ["{name}/*"]\n{more}[units.chp.kpis]\ntwice = "2 * {{{name}/flow}}"\n'
    return (*write_settings(f"{unit}[influxdb]{table}"), "--to-influxdb")


def everything(server, kinds=("period", "unit", "unit_period", "kpi")):
    points = ((kind, point) for kind in kinds for point in server.query(f"SELECT * FROM steadywatch_{kind}"))
    return {(kind, *sorted(point.items())) for kind, point in points}


def both(name="a", missing=(), tags=("flow", "heat")):
    columns = {"flow": flow(), "heat": heat()}
    holed = {tag: ["" if minute in missing else it for minute, it in enumerate(columns[tag])] for tag in tags}
    return write_export("in.csv", {f"{name}/{tag}": values for tag, values in (columns | holed).items()})


@pytest.mark.parametrize("case", ["other plant", "--tag", "optional lacking", "ends early", "begins late", "hole"])
def test_a_replay_of_less_deletes_and_overwrites_nothing_that_it_has_no_readings_for(replay, server, config, case):
    optional = 'optional = ["a/heat"]\n' * (case == "optional lacking")
    replay(both(), *plant(config, more=optional), *GIVEN)
    before = everything(server, ("unit_period", "kpi"))
    missing = {"ends early": range(100, 660), "begins late": range(600), "hole": range(100, 500)}.get(case, ())
    name, chosen = "b" if case == "other plant" else "a", ("--tag", "a/flow") * (case in ("--tag", "optional lacking"))
    done = replay(both(name, missing, ["heat"]), *plant(config, name, optional), *GIVEN, *chosen)
    lost = [dict(point[1:]) for point in before - everything(server)]
    assert all(point.get("open") for point in lost)  # the first hour's interims are given again
    assert bool(missing) or not lost
    assert ("another unit chp" in done.stdout) == (not missing)


def test_the_hours_between_two_files_stay(replay, server, config):
    replay(both(), *plant(config), *GIVEN)
    states, periods = everything(server, ("state",)), everything(server, ("period", "unit_period"))
    replay(both(missing=range(200, 500)), *plant(config), *GIVEN)
    assert periods <= everything(server)
    between = {point for point in states if dict(point[1:])["state"] == "transient"}
    assert between
    assert between <= everything(server, ("state",))


def test_other_settings_replace_a_unit_across_short_holes_and_beside_another_plant(replay, server, config):
    shorter = ("--window", "10min", "--tolerance", "1")
    replay(both(missing=range(100, 110)), *plant(config), *shorter)
    alone = everything(server, ("period", "unit_period", "kpi"))
    server.query("DROP SERIES FROM /.*/")
    for options in (GIVEN, shorter):
        replay("in.csv", *plant(config), *options)
    assert everything(server, ("period", "unit_period", "kpi")) == alone
    replay(both("b"), *plant(config, "b"), *GIVEN)
    assert alone < everything(server)
    assert server.query("SELECT mean FROM steadywatch_unit_period WHERE \"tag\" = 'b/flow'")


def test_a_time_range_of_another_programs_measurement(replay, server, config):
    lines = [f"scada,line=A flow={value},heat=80 {1_740_787_200 + 60 * minute}" for minute, value in enumerate(flow())]
    write(server, lines)
    chosen = ("--measurement", "scada", "--tag", "*flow", "--start", "2025-03-01 02:00", "--end", at(120))
    done = replay("--from-influxdb", *config, *chosen, "--timezone", "Europe/Rome", "--labels", "labels.csv")
    assert [(row["tag"], row["time"], float(row["value"])) for row in rows("labels.csv")] == [
        ("A/flow", at(minute), flow()[minute]) for minute in range(60, 120)
    ]
    assert "the measurement scada" in done.stdout


def test_times_without_a_zone_are_not_taken_for_utc(replay, server, config):
    assert "--timezone" in replay(write_export("in.csv", zone=""), *config, "--to-influxdb", refused=True).stderr
    assert server.query("SELECT * FROM steadywatch") == []


def test_a_wrong_token_is_found_before_the_work_and_not_shown(replay, config, monkeypatch):
    monkeypatch.setenv("INFLUX_TOKEN", "wr0ng")
    message = replay("absent.csv", *config, "--to-influxdb", refused=True).stderr
    assert "token" in message
    assert "wr0ng" not in message


@pytest.mark.parametrize("chosen", [[], ["--tag", "new"]])
def test_an_alias_joins_two_series(replay, server, config, chosen):
    names = ["old"] * 100 + ["new"] * 100
    write(
        server, [f"gas,sensor={it} value={5 + row // 100} {1_740_787_200 + 60 * row}" for row, it in enumerate(names)]
    )
    with Path(config[-1]).open("a") as file:
        file.write('[tags.new]\naliases = ["old"]\n')
    replay("--from-influxdb", "--measurement", "gas", *config, *chosen, "--labels", "labels.csv")
    assert [(it["tag"], float(it["value"])) for it in rows("labels.csv")] == [("new", 5)] * 100 + [("new", 6)] * 100
