"""Removing the periods and states that a replay replaces. With other settings they began at other times."""

from collections.abc import Callable
from itertools import groupby

from steadywatch.agent.connectors.influx.http import InfluxHttp, quoted
from steadywatch.agent.connectors.influx.lines import MEASUREMENT, tag_name
from steadywatch.agent.errors import UserError
from steadywatch.agent.payloads.values import read_time

_KINDS = {"tag": ("state", "period"), "unit": ("unit", "unit_period", "kpi", "balance", "reconciled")}


def remove_earlier(http: InfluxHttp, first: int, last: int, covers: Callable[[str, str, int, int], bool]) -> None:
    """`covers` says whether the replay has the readings of a "tag" or "unit", by name, from one time to another.

    What reaches beyond them stays. Raises UserError.
    """
    deletions = []
    for key, kinds in _KINDS.items():
        for measurement in (f"{MEASUREMENT}_{kind}" for kind in kinds):
            within = f'time >= {first * 1000} AND time <= {last * 1000} GROUP BY "{key}"'
            for series in http.series(f'SELECT "start", "end", "state" FROM {measurement} WHERE {within}'):
                name, points = series["tags"][key], []
                for time, start, end, _ in series["values"]:
                    edges = sorted((time // 1000, read_time(start or end) if start or end else time // 1000))
                    points.append((time, covers(key, tag_name(name), *edges)))
                whose = f'FROM {measurement} WHERE "{key}" = ' + quoted(name, "'")
                runs = [list(run) for replaced, run in groupby(points, lambda point: point[1]) if replaced]
                deletions += [f"DELETE {whose} AND time >= {run[0][0]} AND time <= {run[-1][0]}" for run in runs]
    if deletions and len(http.rows(f"SHOW RETENTION POLICIES ON {quoted(http.database)}")) > 1:
        raise UserError("deleting would reach into the database's other retention policies")
    for deletion in deletions:
        http.series(deletion)
