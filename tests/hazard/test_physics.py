import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

from steadywatch.hazard import (
    HazardError,
    Jet,
    Limit,
    Release,
    Vessel,
    Weather,
    biogas,
    concentration,
    gas_leak,
    liquid_leak,
    reach,
    zone,
)
from steadywatch.hazard.dispersion import follow
from steadywatch.hazard.gases import GASES
from steadywatch.hazard.plume import STATIONS

weathers = st.builds(
    Weather,
    st.floats(0, 30),
    roughness=st.sampled_from([1e-4, 0.03, 0.3, 2]),
    temperature=st.floats(-40, 50),
    stability=st.sampled_from("ABCDEF"),
)
releases = st.builds(
    Release,
    st.sampled_from([*GASES, "biogas"]),
    rate=st.floats(-6, 4).map(lambda power: 10**power),
    duration=st.sampled_from([0.1, 30, 3600, math.inf]),
    height=st.sampled_from([0, 0.5, 30]),
    diameter=st.sampled_from([0, 0.01, 1, 50]),
    temperature=st.sampled_from([None, -160, 300]),
)
NEUTRAL = Weather(5, roughness=0.03, stability="D")


@given(releases, weathers)
def test_any_release_in_any_weather_gives_a_share_of_the_air(release, weather):
    ppm = concentration(release, weather, [0, 1, 30, 1000, 10_000], height=0)
    assert ((ppm >= 0) & (ppm <= 1.000001e6)).all()
    assert 0 <= reach(release, weather, 1000) <= reach(release, weather, 100) <= 10_000


@pytest.mark.parametrize("stability", "ADF")
@pytest.mark.parametrize(
    "release",
    [
        Release("CO", 0.1, math.inf, height=5),
        Release("Cl2", 10, math.inf),
        Release("CH4", 100, math.inf, diameter=30, temperature=-162),
        Release("CO2", 5, math.inf, height=3, diameter=0.05),
    ],
)
def test_what_is_released_passes_every_cross_section(release, stability):
    weather, station = Weather(2, stability=stability), np.searchsorted(STATIONS, 300)
    plume = follow(release, weather, 600)
    heights = np.append(0, np.geomspace(1e-3, 1000, 120))
    column = [concentration(release, weather, [STATIONS[station]], height)[0] / 1e6 for height in heights]
    core, sigma = plume.core[station], math.sqrt(2) * plume.sigma[station]
    y = np.linspace(-1, 1, 2001) * (core + 5 * sigma)
    width = np.trapezoid((erf((core + y) / sigma) + erf((core - y) / sigma)) / (2 * erf(core / sigma)), y)
    flow = np.trapezoid(column, heights) * width * plume.speed[station]
    assert flow * release.gas.density(288.15) == pytest.approx(release.rate, rel=0.02)


def test_a_puff_brings_the_dose_of_the_same_mass_let_out_slowly():
    slow, quick = (concentration(Release("CO", 0.6 / it, it), NEUTRAL, [500], averaging=600) for it in (18, 2))
    assert quick == pytest.approx(slow, rel=0.05)
    assert concentration(Release("CO", 0.3, 2), NEUTRAL, [500], averaging=1) > 10 * quick


@pytest.mark.parametrize("distance", [100, 300, 1000])
def test_a_passive_plume_is_near_the_textbook_one(distance):
    sigma_y, sigma_z = (
        (0.08 * distance / math.sqrt(1 + 1e-4 * distance)),
        0.06 * distance / math.sqrt(1 + 1.5e-3 * distance),
    )
    briggs = 1e6 * 0.01 / GASES["CO"].density(288.15) / (math.pi * sigma_y * sigma_z * 5)
    assert 0.5 < concentration(Release("CO", 0.01), NEUTRAL, [distance])[0] / briggs < 2


def test_stabler_air_carries_gas_further():
    reaches = [reach(Release("H2S", 0.05), Weather(2, stability=name), 27) for name in "ABCDEF"]
    assert reaches == sorted(set(reaches))


def test_a_class_and_its_obukhov_length_agree():
    by_class, by_length = Weather(2, stability="f"), Weather(2, obukhov=26 * 0.1**0.17)
    assert by_class.air == pytest.approx(by_length.air)
    assert Weather(2, obukhov=-1e15).air == Weather(2, obukhov=math.inf).air == Weather(2).air


def test_a_heavy_gas_lies_wider_and_lower():
    heavy, neutral = (follow(Release(gas, 300 * GASES[gas].molar_mass), Weather(2), 60) for gas in ("Cl2", "CO"))
    at = np.searchsorted(STATIONS, 50)
    assert heavy.core[at] > 5 * neutral.core[at]
    assert heavy.depth[at] < neutral.depth[at] / 2


def britter_mcquaid(gas, rate, wind, share):
    """The distance by CCPS's (1999) straight lines for a plume: the lowest of the sloping ones and the top."""
    flow, gravity = rate / GASES[gas].density(288.15), 9.81 * (GASES[gas].molar_mass / 0.02896 - 1)
    alpha = 0.2 * math.log10(gravity**2 * flow / wind**5)
    beta = {
        0.1: min(max(1.75, 0.24 * alpha + 1.88), -0.50 * alpha + 1.78),
        0.02: min(max(2.08, 0.45 * alpha + 2.39), 2.25, -0.54 * alpha + 2.16),
        0.002: min(max(2.6, 0.39 * alpha + 2.87), 2.77, -0.50 * alpha + 2.71),
    }[share]
    return 10**beta * math.sqrt(flow / wind)


@pytest.mark.parametrize("roughness", [0.03, 0.1, 1])
def test_a_heavy_cloud_on_rough_ground_reaches_as_far_as_britter_and_mcquaid_say(roughness):
    for gas, rate, wind, share in itertools.product(("CO2", "Cl2"), (0.1, 1, 10, 50), (1.5, 3, 8), (0.1, 0.02, 0.002)):
        found = reach(Release(gas, rate), Weather(wind, roughness=roughness), 1e6 * share)
        assert found == pytest.approx(britter_mcquaid(gas, rate, wind, share), rel=0.07)


def test_a_heavy_burst_reaches_as_far_as_their_puff():
    """1,000 m³ of CO2 in 4 m/s have an alpha of 0.25, and so a beta of 1.475 at 1 %."""
    burst = Release("CO2", 1000 * GASES["CO2"].density(288.15) / 60, duration=60)
    assert reach(burst, Weather(4, roughness=1), 10_000) == pytest.approx(10 * 10**1.475, rel=0.1)


def test_the_heavy_clouds_floor_has_no_step_and_leaves_other_clouds_alone():
    by_methane = [reach(Release(biogas(it), 5), Weather(5), 20_000) for it in np.arange(35, 60, 0.5)]
    by_limit = [reach(Release("Cl2", 1), Weather(5), it) for it in np.geomspace(500, 300_000, 150)]
    assert all(np.abs(np.diff(np.log(it))).max() < 0.12 for it in (by_methane, by_limit))
    for release in (Release("CH4", 5), Release("CO2", 1, height=50), Release("CO2", 5, height=1, diameter=0.03)):
        assert not zone(release, NEUTRAL, Limit("", 40_000)).heavy


def test_a_calm_is_the_lightest_wind_and_says_so():
    calm, light = Weather(0, stability="F"), Weather(1, stability="F")
    assert reach(Release("H2S", 0.01), calm, 27) == reach(Release("H2S", 0.01), light, 27) < 10_000
    assert ("calm" in calm.flags[0], light.flags) == (True, [])
    assert "doesn't occur" in Weather(9, stability="F").flags[0]


def test_no_release_reaches_nowhere():
    assert concentration(Release("Cl2", 0), NEUTRAL, [1, 100]).tolist() == [0, 0]
    assert reach(Release("Cl2", 0), NEUTRAL, 2) == 0


def test_outflow_follows_bernoulli_and_then_chokes():
    area, density = math.pi / 4 * 0.1**2, GASES["CO"].density(293.15)
    assert gas_leak("CO", 0.1, 101_825).rate == pytest.approx(area * math.sqrt(2 * 500 * density), rel=0.005)
    assert gas_leak("CO", 0.1, 5e5).rate == pytest.approx(0.685 * area * 5e5 / math.sqrt(296.8 * 293.15), rel=0.01)
    limited = gas_leak("CO", 0.1, 5e5, mass=100)
    assert limited.rate * limited.duration == pytest.approx(100)


def test_a_jet_is_near_hyram():
    """HyRAM+ 6.1 gives 7.88 kg/s, 20.6 m and 2.31 kg for methane at 145 bar and 70 °C through 20 mm."""
    jet = Jet(gas_leak("methane", 0.02, 145e5, 70, height=50))
    found = jet.release.rate, jet.length_to(0.05), jet.mass_between(0.05, 0.15)
    assert found == pytest.approx((7.88, 20.6, 2.31), rel=0.2)
    in_a_calm = zone(jet.release, Weather(0), Limit("", 50_000, "flammable", 1, math.inf))
    assert in_a_calm.reach == pytest.approx(jet.length_to(0.05), rel=0.1)


def test_warm_liquid_flashes_and_cold_liquid_pools():
    warm, cold = (liquid_leak(Vessel("ammonia", 1, 2, 0.5, it), 0.025, NEUTRAL) for it in (20, -34))
    held = math.pi / 4 * 682
    assert (warm.spray, warm.rate) == pytest.approx((0.84, 9.7), rel=0.05)  # 7.6 bar over the air's pressure
    assert warm.rate * warm.duration == pytest.approx(held)
    assert cold.rate < 0.7 < 5 < cold.diameter
    assert 0.5 * held < cold.rate * cold.duration <= held * 1.000001


def test_biogas_is_as_dense_and_as_flammable_as_its_methane_makes_it():
    assert [round(biogas(it, 0).molar_mass / 0.02896, 2) for it in (50, 75)] == [1.04, 0.8]
    assert biogas(50, 0).flammable == pytest.approx(88_000)
    assert biogas(0, 0).flammable is None
    assert biogas(100, 5000).toxic == {"H2S 27 ppm": 5400}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Release("neon", 1), "'neon' is not known"),
        (lambda: Release("CO", -1), "the rate is -1"),
        (lambda: Release("CO", math.nan), "the rate is nan"),
        (lambda: Release("CO", 1, duration=0), "the duration is 0"),
        (lambda: Weather(-1), "the wind is -1"),
        (lambda: Weather(3, stability="G"), "A to F"),
        (lambda: Weather(3, obukhov=0), "Obukhov"),
        (lambda: Weather(3, stability="D", obukhov=50), "give one"),
        (lambda: Weather(3, wind_height=1, roughness=1), "height is 1"),
        (lambda: concentration(Release("CO", 1), NEUTRAL, [20_000]), "0 to 10000 m"),
        (lambda: biogas(120), "methane is 120"),
        (lambda: gas_leak("CH4", 0.01, 5), "absolute pressure"),
        (lambda: gas_leak("NH3", 0.01, 20e5), "is a liquid"),
        (lambda: liquid_leak(Vessel("CO2", 1, 2, 0.5, -20), 0.01, NEUTRAL), "as a liquid"),
        (lambda: Jet(Release("CH4", 1)), "no jet"),
    ],
)
def test_input_out_of_range_is_refused(make, cause):
    with pytest.raises(HazardError, match=cause):
        make()
