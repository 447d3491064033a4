"""Small exports whose right answer is plain to see."""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

START = datetime(2025, 3, 1)
SPIKE = 150
GIVEN = ("--window", "30min", "--tolerance", "0.3")
UNIT = '[units.reformer]\ntags = ["flow", "heat"]\n'


def at(minute, zone="Z"):
    return (START + timedelta(minutes=minute)).isoformat() + zone


def noise(seed, count=660):
    return np.random.default_rng(seed).normal(0, 0.05, count)


def flow():
    """10 until minute 300, with one spike; a ramp; and 20 from minute 360."""
    values = np.interp(np.arange(660), [300, 360], [10, 20]) + noise(1)
    values[SPIKE] = 14
    return values.round(3)


def heat():
    return (80 + noise(2)).round(3)


def write_export(path, columns=None, zone="Z"):
    columns = columns or {"heat [°C]": heat(), "flow [kg/h]": flow()}
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *columns])
        writer.writerows([at(minute, zone), *row] for minute, row in enumerate(zip(*columns.values(), strict=True)))
    return path


def write_settings(text):
    Path("plant.toml").write_text(text, encoding="utf-8")
    return "--config", "plant.toml"


def rows(path, **where):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if where.items() <= row.items()]
