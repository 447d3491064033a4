import numpy as np
import pytest

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.sim import NO_FAULTS, START, Faults, MeterFault, Simulation
from steadywatch.sim.farm import tags
from steadywatch.sim.truth import join


def days(signal, first, last):
    return signal.select((signal.times >= START + first * DAY) & (signal.times < START + last * DAY))


def counted(signal):
    return (np.diff(signal.values) % 1e6).sum() / (np.ptp(signal.times) / HOUR)


@pytest.fixture(scope="module")
def weeks():
    simulation = Simulation("farm_trips", faults=NO_FAULTS)
    return simulation, simulation.record()


@pytest.mark.parametrize("period", [20 * SECOND, MINUTE, 7 * MINUTE, HOUR])
def test_gas_per_feed_is_as_documented_at_any_sample_period(period):
    record = Simulation("farm_loads", faults=NO_FAULTS, period=period).record()
    assert set(np.diff(record[tags.GAS].times)) == {period}
    assert (np.diff(record[tags.GAS].values) < 0).sum() == 1  # it wraps
    for first, last, feed, expected in ((1, 5, 1.25, 200), (10, 14, 0.9375, 207.5)):
        fed, gas = (days(record[tag], first, last) for tag in (tags.FEED, tags.GAS))
        assert fed.values.mean() == pytest.approx(feed, rel=0.004)
        assert counted(gas) / fed.values.mean() == pytest.approx(expected, rel=0.004)
        assert (fed.label == STEADY).all()
        assert (gas.label == STEADY).all()
    assert (days(record[tags.GAS], 5.5, 5.6).live == TRANSIENT).all()


@pytest.mark.parametrize("period", [15 * SECOND, 7 * MINUTE])
def test_chunks_and_resuming_change_no_reading(period):
    simulation, after = Simulation("farm", 2, period=period), START + 3 * DAY + 1
    chunks = list(simulation.chunks(6 * DAY, size=333, after=after))
    for tag, whole in simulation.record(6 * DAY).items():
        assert np.array_equal(join([chunk[tag] for chunk in chunks]), whole.select(whole.times > after))


def test_the_balances_close_and_the_holder_keeps_the_difference(weeks):
    clean = {tag: signal.clean for tag, signal in weeks[1].items()}
    fuel = 9.97 * clean[tags.CH4] / 100 * clean[tags.CHP_GAS]
    settled = (weeks[1][tags.HEAT].live == STEADY) & (weeks[1][tags.POWER].live == STEADY)
    assert clean[tags.FLARE].max() > 0
    assert np.allclose(clean[tags.BLOWER], clean[tags.CHP_GAS] + clean[tags.FLARE])
    assert np.allclose(clean[tags.POWER], 0.40 * fuel)
    assert np.allclose(clean[tags.HEAT][settled], 0.43 * fuel[settled], atol=1)
    assert np.allclose(35 * np.diff(clean[tags.HOLDER_LEVEL]), (clean[tags.GAS] - clean[tags.BLOWER])[1:] / 60)
    assert 10 < clean[tags.HOLDER_LEVEL].min() < clean[tags.HOLDER_LEVEL].max() < 96


def test_the_chp_stops_unasked_only_in_its_trips(weeks):
    simulation, record = weeks
    power, asked = record[tags.POWER], record[tags.RUN_REQUEST].values
    cut = np.flatnonzero((np.diff(power.clean) < -100) & (asked[1:] == 1)) + 1
    assert set(asked) == {0, 1}
    assert (np.diff(asked) == -1).sum() == 2 * 42
    assert power.times[cut].tolist() == [trip.time for trip in simulation.trips()]
    assert (power.clean[cut - 1] > power.clean[cut - 2]).tolist() == [False, False, True, False, False]


def test_a_failed_heater_cools_the_digester_slowly(weeks):
    simulation, record = weeks
    [failure], temperature = simulation.trips(mark="heater_failure"), record[tags.TEMPERATURE]
    assert temperature.times[temperature.clean.argmin()] == pytest.approx(failure.recovered, abs=2 * MINUTE, rel=0)
    assert temperature.clean.min() == pytest.approx(38.25, abs=0.05)
    for tag in (tags.FEED, tags.MIXER, tags.HEATING, tags.TEMPERATURE, tags.GAS, tags.CH4, tags.H2S):
        assert all((days(record[tag], *span).live == STEADY).all() for span in ((1, 21), (27, 42)))


def test_the_analyser_holds_and_the_mast_stays_in_range(weeks):
    record = weeks[1]
    assert set((np.flatnonzero(np.diff(record[tags.H2S].values)) + 1) % 30) == {0}
    assert 0 <= record[tags.WIND_DIRECTION].values.min() < record[tags.WIND_DIRECTION].values.max() < 360
    assert 0 <= record[tags.WIND_SPEED].values.min() < record[tags.WIND_SPEED].values.max() < 25


def test_a_faulty_meter_changes_its_own_readings_and_not_the_plant():
    meters = (MeterFault(tags.POWER, bias=-0.03, after=2 * DAY), MeterFault(tags.GAS, drift=0.01))
    sound, faulty = (Simulation("farm_steady", faults=Faults(meters=it)).record(5 * DAY) for it in ((), meters))
    for tag in sound:
        assert np.array_equal(sound[tag].clean, faulty[tag].clean)
        assert np.array_equal(sound[tag].values, faulty[tag].values) == (tag not in (tags.POWER, tags.GAS))
    for first, gain, drifted in ((1, 1, 1.015), (4, 0.97, 1.045)):
        power, gas = ([days(it[tag], first, first + 1) for it in (faulty, sound)] for tag in (tags.POWER, tags.GAS))
        assert power[0].values.sum() / power[1].values.sum() == pytest.approx(gain, rel=1e-3)
        assert counted(gas[0]) / counted(gas[1]) == pytest.approx(drifted, rel=1e-3)
