import math

import numpy as np
import pytest
from scipy import optimize

from steadywatch.detectors.balances.answers import answer
from steadywatch.detectors.balances.drift import drifts
from steadywatch.detectors.durations import DAY
from steadywatch.detectors.events import TagMean, UnitPeriod, Unsound
from steadywatch.detectors.options import Tolerance
from steadywatch.detectors.plan import UnitOptions

# A recycle loop in which every meter's bias leaves another trace.
NETWORK = ["{a} + {f} = {b}", "{b} = {c} + {d}", "{d} = {e} + {f}", "{c} + {e} = {g}"]
FLOWS = {"a": 100.0, "b": 130.0, "c": 60.0, "d": 70.0, "e": 40.0, "f": 30.0, "g": 100.0}


def solve(means, errors, balances=(), kpis=None, unmeasured=(), accuracy=None, start=0, ranges=None, unsound=()):
    unit = UnitOptions(("*",), kpis=kpis or {}, balances={str(n): text for n, text in enumerate(balances)})
    errors = errors if isinstance(errors, dict) else dict.fromkeys(means, errors)
    period = UnitPeriod("u", start, start + DAY, tuple(TagMean(tag, 9, means[tag], errors[tag]) for tag in means))
    period = period._replace(unsound=unsound)
    found = answer(period, unit.equations, unit.formulas, unmeasured, lambda _tag: accuracy, ranges)
    return found, {mean.tag: mean for mean in found.means}


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e12])
@pytest.mark.parametrize("again", [[], ["2 * {a} - 2 * {c} = 2 * {b}", "{a} ^ 2 = ({b} + {c}) * {a}"]])
def test_one_node_in_closed_form_whatever_the_units_and_however_often_it_is_said(scale, again):
    values, errors = np.array([100.0, 60.0, 37.0]) * scale, np.array([2.0, 1.0, 0.5]) * scale
    measured, spreads = (dict(zip("abc", each, strict=True)) for each in (values, errors))
    period, means = solve(measured, spreads, ["{a} = {b} + {c}", *again])
    total = (errors**2).sum()
    assert [mean.reconciled for mean in period.means] == pytest.approx(
        values - [1, -1, -1] * errors**2 * 3 * scale / total
    )
    assert [mean.reconciled_std_error for mean in period.means] == pytest.approx(
        errors * np.sqrt(1 - errors**2 / total)
    )
    assert period.closure[:4] == (True, pytest.approx(9 / 5.25), pytest.approx(3.8415, abs=1e-4), 1)
    assert means["a"].correction == pytest.approx(-12 / 5.25 * scale)


def test_the_variance_is_the_accuracys_plus_the_means_and_a_kpi_carries_it():
    period, _ = solve(
        {"gas": 200.0, "feed": 4.0}, 0.03, kpis={"yield": "{gas} / {feed}"}, accuracy=Tolerance(0.02, True)
    )
    shares = [(0.02 / 1.96) ** 2 + (0.03 / value) ** 2 for value in (200, 4)]
    assert period.kpis[0][1:] == (50, pytest.approx(50 * math.sqrt(sum(shares))), "")
    assert period.closure is None


def test_a_kpi_of_reconciled_values_allows_for_their_correlation():
    period, _ = solve({"a": 10.0, "b": 6.0, "c": 4.5}, 1.0, ["{a} = {b} + {c}"], {"one": "({b} + {c}) / {a}"})
    assert period.kpis[0][1:3] == (pytest.approx(1), pytest.approx(0, abs=1e-12))


def test_a_kpi_without_a_value_says_why():
    period, _ = solve({"a": 1.0, "b": 0.0}, 0.1, kpis={"x": "{a} / {b}", "y": "{dead} * 2"})
    assert [kpi.reason for kpi in period.kpis] == ["division by zero", "dead has no value in this period"]
    assert all(math.isnan(kpi.value) for kpi in period.kpis)


def test_unmeasured_streams_are_estimated_where_the_balances_fix_them():
    balances = ["{a} = {b} + {flare}", "{b} = {c} + {leak} + {vent}"]
    kpis = {"lost": "{leak} + {vent}", "leaked": "{leak} / {a}"}
    period, means = solve({"a": 10.0, "b": 7.0, "c": 6.0}, 0.1, balances, kpis, ["flare", "leak", "vent"])
    assert means["flare"][4:6] == pytest.approx((3, 0.1 * math.sqrt(2)))
    assert (means["a"].reconciled, math.isnan(means["leak"].reconciled)) == (10, True)
    assert period.kpis[0][1:3] == pytest.approx((1, 0.1 * math.sqrt(2)))
    assert period.kpis[1].reason == "the balances don't fix leak"
    assert period.closure.closes is None
    assert period.closure.why == "no meter is checked by another; the balances don't fix leak, vent"


@pytest.mark.parametrize("unmeasured", [[], ["off"], ["off", "x_off"]])
def test_a_methane_balance_agrees_with_a_general_optimiser(unmeasured):
    values = {"raw": 505.0, "x_raw": 0.55, "pure": 279.0, "x_pure": 0.975, "off": 219.0, "x_off": 0.021}
    errors = {"raw": 5.0, "x_raw": 0.005, "pure": 2.0, "x_pure": 0.002, "off": 4.0, "x_off": 0.003}
    balances = ["{raw} = {pure} + {off}", "{raw} * {x_raw} = {pure} * {x_pure} + {off} * {x_off}"]
    measured = {tag: value for tag, value in values.items() if tag not in unmeasured}
    period, means = solve(measured, errors, balances, unmeasured=unmeasured)
    centre, spread = np.array(list(values.values())), np.array(list(errors.values()))
    weights = np.array([tag in measured for tag in values])

    def unmet(shifts):
        raw, x_raw, pure, x_pure, off, x_off = centre + spread * shifts
        return [raw - pure - off, raw * x_raw - pure * x_pure - off * x_off]

    best = optimize.minimize(lambda z: weights @ z**2, np.zeros(6), constraints={"type": "eq", "fun": unmet}, tol=1e-12)
    assert [means[tag].reconciled for tag in values] == pytest.approx(centre + spread * best.x, rel=1e-5)
    assert period.closure.degrees_of_freedom == 2 - len(unmeasured)


def test_an_unmeasured_value_far_from_the_first_guess_is_found():
    _, means = solve({"p": 5000.0}, 10.0, ["{p} = exp({t} / 100) + 1 / {t}"], unmeasured=["t"])
    assert math.exp(means["t"].reconciled / 100) + 1 / means["t"].reconciled == pytest.approx(5000)


def test_a_meter_at_exactly_zero_stays_there_and_a_plant_at_rest_closes():
    accuracy = Tolerance(0.01, relative=True)
    _, means = solve({"a": 10.0, "b": 10.1, "flare": 0.0}, 0.0, ["{a} = {b} + {flare}"], accuracy=accuracy)
    assert (means["flare"].reconciled, means["a"].reconciled) == (0, pytest.approx(means["b"].reconciled))
    assert solve({"a": 0.0, "b": 0.0}, 0.0, ["{a} = {b}"], accuracy=accuracy)[0].closure.closes is None


def test_balances_that_contradict_each_other_reconcile_nothing():
    period, means = solve({"a": 10.0, "b": 10.0}, 0.1, ["{a} = {b}", "{a} = {b} + 1"], {"x": "{a} / {b}"})
    assert (period.closure.closes, math.isnan(means["a"].reconciled), period.kpis[0].value) == (False, True, 1)
    assert "contradict" in period.closure.why


@pytest.mark.parametrize(
    ("balance", "why"),
    [("{a} / {b} = 1", "division by zero"), ("sqrt({b}) = {a}", "infinitely steep"), ("{u} / {b} = {a}", "division")],
)
def test_a_balance_without_a_value_says_why_and_spares_the_kpis(balance, why):
    period, _ = solve({"a": 10.0, "b": 0.0}, 0.1, [balance], {"x": "2 * {a}"}, ["u"])
    assert (period.closure.closes, period.kpis[0].value) == (None, 20)
    assert why in period.closure.why


@pytest.mark.parametrize("faulty", FLOWS)
def test_a_biased_meter_is_named_with_its_bias(faulty):
    period, means = solve(FLOWS | {faulty: FLOWS[faulty] * 1.2}, 0.5, NETWORK)
    assert [tag for tag, mean in means.items() if mean.suspect] == [faulty]
    assert means[faulty].bias == pytest.approx(FLOWS[faulty] * 0.2)
    assert period.closure.why == f"likely {faulty} reads {FLOWS[faulty] * 0.2:g} (20.0%) too high, and is left out"


@pytest.mark.parametrize("faulty", FLOWS)
def test_a_biased_meter_reaches_no_reconciled_value_and_no_kpi(faulty):
    period, means = solve(FLOWS | {faulty: FLOWS[faulty] * 1.2}, 0.5, NETWORK, {"share": "{c} / {a}"})
    assert {tag: mean.reconciled for tag, mean in means.items()} == pytest.approx(FLOWS)
    assert period.kpis[0].value == pytest.approx(0.6)
    assert -means[faulty].bias < means[faulty].correction < 0
    assert (period.closure.closes, period.closure.degrees_of_freedom) == (False, 4)


def test_a_meter_is_left_out_of_balances_that_have_no_value_at_the_first_guess():
    balances = ["ln({t} - 273) = {a}", "ln({t} - 273) = {b}", "ln({t} - 273) = {c}"]
    _, means = solve({"t": 303.0, "a": 3.0, "b": 3.0, "c": 3.0}, {"t": 0.5, "a": 0.02, "b": 0.02, "c": 0.02}, balances)
    assert (means["t"].suspect, means["t"].reconciled) == (True, pytest.approx(273 + math.exp(3)))


def test_two_biased_meters_are_both_named():
    _, means = solve(FLOWS | {"a": 120.0, "d": 60.0}, 0.5, NETWORK)
    assert {tag: mean.bias for tag, mean in means.items() if mean.suspect} == pytest.approx({"a": 20, "d": -10})
    assert {tag: mean.reconciled for tag, mean in means.items()} == pytest.approx(FLOWS)


def test_meters_that_cannot_be_told_apart_are_all_named():
    period, means = solve({"a": 11.0, "b": 6.0, "c": 4.0, "other": 1.0}, 0.1, ["{a} = {b} + {c}"], {"x": "{other}"})
    assert {tag: mean.bias for tag, mean in means.items() if mean.suspect} == pytest.approx({"a": 1, "b": -1, "c": -1})
    assert period.closure.why.startswith("the balances can't tell these apart: a reads 1 (10.0%) too high, or b")


@pytest.mark.parametrize("faulty", "abc")
def test_the_errors_cover_the_truth_whichever_of_them_is_wrong(faulty):
    true, errors = {"a": 10.0, "b": 9.0, "c": 1.0}, {"a": 0.1, "b": 0.05, "c": 0.01}
    period, means = solve(true | {faulty: true[faulty] + 2}, errors, ["{a} = {b} + {c}"], {"x": "{a} - 3 * {c}"})
    assert all(abs(mean.reconciled - true[tag]) < mean.reconciled_std_error < 2 for tag, mean in means.items())
    assert abs(period.kpis[0].value - 7) < period.kpis[0].std_error


def test_sound_meters_fail_one_period_in_twenty_and_are_suspect_only_then():
    random = np.random.default_rng(0)
    found = [solve({tag: random.normal(flow, 1) for tag, flow in FLOWS.items()}, 1.0, NETWORK)[0] for _ in range(800)]
    assert 0.03 < np.mean([not period.closure.closes for period in found]) < 0.07
    assert all(any(mean.suspect for mean in period.means) != period.closure.closes for period in found)


@pytest.mark.parametrize("per_day", [0, 0.1])
def test_a_slow_drift_shows_in_the_corrections(per_day):
    random = np.random.default_rng(1)
    readings = (
        {tag: random.normal(flow + (tag == "c") * per_day * day, 0.1) for tag, flow in FLOWS.items()}
        for day in range(20)
    )
    found = drifts([solve(means, 1.0, NETWORK, start=day * DAY)[0] for day, means in enumerate(readings)])
    assert [(drift.tag, drift.per_week < 0) for drift in found[:1]] == ([("c", True)] if per_day else [])


def test_a_drift_shows_in_a_single_balance_that_it_keeps_open():
    readings = ({"a": 100.0 + day, "b": 60.0, "c": 40.0} for day in range(30))
    periods = [solve(means, 0.5, ["{a} = {b} + {c}"], start=day * DAY)[0] for day, means in enumerate(readings)]
    assert {drift.tag for drift in drifts(periods)} == {"a", "b", "c"}


SHARE = Tolerance(0.01, relative=True)
CHP = {"total": 100.0, "engine": 60.0, "boiler": 40.0, "power": 120.0, "heat": 36.0, "ch4": 0.5}
CHP_BALANCES = ["{total} = {engine} + {boiler}", "{power} = 4 * {engine} * {ch4}", "{heat} = 1.8 * {boiler} * {ch4}"]


def suspected(means):
    return {tag for tag, mean in means.items() if mean.suspect}


@pytest.mark.parametrize("accuracy", [SHARE, Tolerance(0.5)])
@pytest.mark.parametrize("reading", [0.0, 1e-9, -0.002, 0.05])
@pytest.mark.parametrize("dead", [*"abcdefg", "ad", "ce"])
def test_a_dead_meter_is_the_suspect_whatever_its_accuracy_is_a_share_of(dead, reading, accuracy):
    _, means = solve(FLOWS | dict.fromkeys(dead, reading), 0.0, NETWORK, accuracy=accuracy)
    assert suspected(means) >= set(dead)
    for tag, mean in means.items():
        assert mean.reconciled == pytest.approx(FLOWS[tag]) or (len(dead) > 1 and math.isnan(mean.reconciled))
    assert len(dead) > 1 or suspected(means) == {dead}


@pytest.mark.parametrize("dead", CHP)
def test_a_dead_meter_in_a_product_leaves_each_figure_right_or_empty(dead):
    kpis = {f"of_{tag}": f"{{{tag}}}" for tag in CHP}
    period, means = solve(CHP | {dead: 0.0}, 0.0, CHP_BALANCES, kpis, accuracy=SHARE)
    assert means[dead].suspect
    assert all(kpi.reason or kpi.value == pytest.approx(CHP[kpi.name[3:]]) for kpi in period.kpis)


def test_one_balance_gives_no_figure_if_a_meter_may_be_dead():
    period, means = solve({"a": 100.0, "b": 0.0, "c": 40.0}, 0.0, ["{a} = {b} + {c}"], {"x": "{c} / {a}"}, (), SHARE)
    assert suspected(means) == set("abc")
    assert all(math.isnan(mean.reconciled) for mean in period.means)
    assert (period.closure.closes, period.kpis[0].reason) == (False, "the balances don't fix c, a")


def test_a_zero_that_leaves_a_balance_without_a_value_reaches_no_kpi():
    period, _ = solve({"a": 10.0, "b": 0.0}, 0.0, ["{a} / {b} = 2"], {"x": "{b} / {a}"}, accuracy=SHARE)
    assert period.kpis[0].reason == "b reads zero, and may be dead"


def test_a_small_flow_is_held_at_zero_and_keeps_its_error():
    errors = {"a": 1.0, "b": 1.0, "c": 1.0}
    period, means = solve({"a": 100.0, "b": 102.0, "c": 0.3}, errors, ["{a} = {b} + {c}"])
    assert [mean.reconciled for mean in period.means] == [pytest.approx(101), pytest.approx(101), 0]
    assert means["c"].reconciled_std_error == pytest.approx(math.sqrt(2 / 3))
    assert (period.closure.closes, period.closure.why) == (True, "c is held at its limit of 0")
    period, _ = solve({"a": 100.0, "b": 110.0, "c": 0.3}, errors | {"c": 20.0}, ["{a} = {b} + {c}"])
    assert period.closure.closes is False


def test_a_valid_range_holds_and_a_signed_flow_is_free():
    _, means = solve({"a": 99.9, "b": 101.0}, 1.0, ["{a} = {b}"], ranges={"a": (0, 100)})
    assert (means["a"].reconciled, means["b"].reconciled) == (100, pytest.approx(100))
    _, means = solve({"a": 100.0, "b": 102.0, "c": -0.5}, 1.0, ["{a} = {b} + {c}"])
    assert means["c"].reconciled == pytest.approx(-1)


def test_no_flow_that_was_measured_positive_is_reconciled_negative():
    random = np.random.default_rng(2)
    for _ in range(150):
        flows = dict(zip(FLOWS, random.choice([0.01, 0.3, 5, 100], 7), strict=True))
        errors = dict(zip(FLOWS, random.choice([0.01, 1, 10], 7), strict=True))
        assert not any(mean.reconciled < 0 for mean in solve(flows, errors, NETWORK)[0].means)


@pytest.mark.parametrize(
    "again",
    [
        "0.2778 * {b} = ({c} + {d}) / 3.6",
        "0.28 * {c} + {d} / 3.6 = 0.278 * {b}",
        "0.333 * {a} = {g} / 3",  # the sum of all four
        "0.2778 * {b} / ({c} + {d}) = 1 / 3.6",
        "{b} = 1.001 * {c} + {d} + 0.001",
    ],
)
@pytest.mark.parametrize("unmeasured", ["", "d", "cd"])
def test_a_balance_that_is_said_again_with_a_rounded_factor_changes_nothing(again, unmeasured):
    read = {tag: flow for tag, flow in (FLOWS | {"b": 130.4}).items() if tag not in unmeasured}
    once, twice = (solve(read, 0.5, NETWORK + more, unmeasured=[*unmeasured])[0] for more in ([], [again]))
    assert [mean.reconciled for mean in twice.means] == pytest.approx([mean.reconciled for mean in once.means])
    assert twice.closure[:4] == pytest.approx(once.closure[:4])


def test_a_tiny_stream_makes_another_balance():
    read = {"a": 1000.0, "b": 999.0, "c": 999.0, "tiny": 1.0}
    assert solve(read, 0.1, ["{a} = {b} + {tiny}", "{a} = {c} + {tiny}"])[0].closure.degrees_of_freedom == 2


def test_balances_that_only_zero_can_meet_reconcile_nothing():
    period, means = solve({"a": 100.0, "b": 60.0, "c": 40.0}, 0.5, ["{a} = {b} + {c}", "0.3 * {a} = ({b} + {c}) / 3.6"])
    assert [mean.best for mean in period.means] == [100, 60, 40]
    assert "contradict" in period.closure.why
    assert not suspected(means)


def test_an_unsound_tag_counts_as_unmeasured_and_a_flat_one_only_if_nothing_checks_it():
    kpis = {"share": "{c} / {a}", "alone": "{z}"}
    unsound = (Unsound("c", "c was frozen"), Unsound("z", "z was flat", flat=True))
    period, _ = solve({"a": 10.0, "b": 6.0, "c": 1.0, "z": 0.0}, 0.1, ["{a} = {b} + {c}"], kpis, unsound=unsound)
    assert (period.kpis[0].value, period.kpis[1].reason) == (pytest.approx(0.4), "z was flat")
    period, _ = solve({"a": 10.0, "b": 10.0, "z": 0.0}, 0.0, ["{a} = {b} + {z}"], kpis, (), SHARE, unsound=unsound)
    assert (period.kpis[1].value, period.closure.closes) == (0, True)
