"""Which sensors were at fault, and when."""

import numpy as np
import pytest

from benchmarks.events import found
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.events import Spell
from steadywatch.detectors.logbook.answers import rank_sensors
from steadywatch.detectors.options import TagOptions, Tolerance
from steadywatch.detectors.plan import Condition, Plan, UnitOptions

COUNT, SICK = 2400, slice(1000, 1600)
PLAN = Plan(
    lambda _tag: TagOptions(window=HOUR, tolerance=Tolerance(0.5)),
    {"unit": UnitOptions(("a", "b", "power"), running_when=Condition("power", above=5))},
)


@pytest.fixture
def plant():
    """A reading a minute; infinity stands for none."""
    random = np.random.default_rng(5)
    return {tag: random.normal(50, 0.1, COUNT) for tag in ("a", "b", "power")}


def spells(plant, singly=False):
    readings = {tag: (np.flatnonzero(it != np.inf) * MINUTE, it[it != np.inf]) for tag, it in plant.items()}
    return [(it.tag, it.fault, it.start // MINUTE, it.end // MINUTE) for it in found(PLAN, readings, singly=singly)[1]]


FAULTS = {
    "silent": lambda _values: np.inf,
    "bad_value": lambda _values: np.nan,
    "frozen": lambda values: values[0],
    "flat": lambda _values: 0,
    "spiking": lambda values: values + (np.arange(len(values)) % 15 == 0) * np.resize([5, -3, 8, -6], len(values)),
    "noisier": lambda values: 50 + 4 * (values - 50),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_one_spell(plant, fault):
    plant["a"][SICK] = FAULTS[fault](plant["a"][SICK])
    near = {"noisier": 64, "spiking": 15}.get(fault, 1)
    assert spells(plant) == [("a", fault, pytest.approx(1000, abs=near), pytest.approx(1600, abs=near))]
    assert spells(plant, singly=True) == spells(plant)


@pytest.mark.parametrize("fault", ["silent", "bad_value", "frozen", "flat", "noisier"])
def test_a_fault_that_lasts_reaches_to_the_end(plant, fault):
    plant["a"][1000:] = FAULTS[fault](plant["a"][1000:])
    assert spells(plant) == [("a", fault, pytest.approx(1000, abs=64), pytest.approx(COUNT, abs=64))]


def test_no_sensor_is_blamed_for_the_plants_silence(plant):
    for late, values in enumerate(plant.values()):
        values[1000 + late : 1600 + late] = np.inf
    plant["a"][1600:1900] = np.inf
    plant["daily"] = np.where(np.arange(COUNT) % 300, np.inf, 7.0)
    assert spells(plant) == [("a", "silent", 1601, 1900)]


@pytest.mark.parametrize("fault", ["flat", "spiking", "noisier"])
def test_a_stop_excuses(plant, fault):
    plant["a"][SICK], plant["power"][930:1670] = FAULTS[fault](plant["a"][SICK]), 0
    assert spells(plant) == []


def test_flows_that_come_on_late_together_are_not_flat(plant):
    plant["power"][500:800] = plant["a"][500:1000] = 0
    assert spells(plant) == [("a", "flat", 800, 999)]
    plant["b"][500:1100] = 0
    assert spells(plant) == []


def test_seven_spikes_a_few_bad_readings_and_more_noise_at_more_load_are_no_fault(plant):
    plant["a"][500:640:20] += 5
    plant["a"][900:903] = np.nan
    plant["b"][1200:] *= 4
    assert spells(plant) == []


def test_sensors_are_ranked_by_the_time_lost_which_counts_once():
    rows = [Spell("a", "spiking", 0, 4), Spell("a", "flat", 1, 6), Spell("b", "frozen", 0, 7)]
    assert [it[:3] for it in rank_sensors(rows)] == [("b", 7, 1), ("a", 6, 2)]
    assert rank_sensors(rows)[1].faults == [("flat", 5), ("spiking", 4)]


@pytest.mark.parametrize("window", [4, 5, 6, 8])
def test_a_tag_too_slow_to_notice_a_plant_wide_gap_is_no_witness_against_the_others(plant, window):
    plan = Plan(lambda tag: TagOptions(window=HOUR * (window if tag == "b" else 1), tolerance=Tolerance(0.5)))
    there = np.r_[:1000, 1055:COUNT]
    assert found(plan, {tag: (there * MINUTE, values[there]) for tag, values in plant.items()})[1] == []
