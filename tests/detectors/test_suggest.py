from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.suggest import AWKWARD, errors
from steadywatch.detectors import Detector, TagOptions, Tolerance
from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND, parse_duration
from steadywatch.detectors.events import STEADY, TRANSIENT
from steadywatch.detectors.suggest import Recording, make_steady, suggest
from steadywatch.sim import START, Simulation

ROWS = np.arange(6000)
TIMES = ROWS * MINUTE
CORNERS = [0, 900, 1500, 2400, 2420, 3300, 3500, 4400, 4800, 6000]
LEVELS = np.interp(ROWS, CORNERS, [100, 100, 160, 160, 130, 130, 180, 180, 120, 120])


def noise(seed=0, size=ROWS.size):
    return np.random.default_rng(seed).standard_normal(size)


def advise(signals, times=TIMES, unit=""):
    return suggest(Recording(dict.fromkeys(signals, unit), lambda tag: (times, signals[tag]), times[0], times[-1]))


def settings_of(values, times=TIMES, unit=""):
    return {key: it.value for key, it in advise({"x": values}, times, unit).tags["x"].settings.items()}


def labels(values, times, settings):
    given = {key: parse_duration(it) if isinstance(it, str) else it for key, it in settings.items()}
    detector = Detector(
        TagOptions(**given | {"tolerance": Tolerance(given["tolerance"]) if "tolerance" in given else None})
    )
    return np.concatenate([detector.feed(times, values).finals, detector.finish().finals])["label"]


def dead_banded(values, band):
    kept = [0]
    for row, value in enumerate(values):
        if abs(value - values[kept[-1]]) > band or row - kept[-1] == 120:
            kept.append(row)
    return np.array(kept)


SIGNALS = {
    "noisy": (LEVELS + noise(), {}),
    "quiet, and far from zero": (1e6 + LEVELS + 0.01 * noise(), {}),
    "wandering": (LEVELS + np.convolve(noise(), np.ones(25) / 10, "same"), {}),
    "coarse": (np.round(LEVELS + 0.3 * noise()), {}),
    "held": (np.repeat((LEVELS + 0.3 * noise())[::20], 20), {}),
    "with spikes and dead codes": (np.select([ROWS % 500 == 9, ROWS % 700 < 9], [0, -32768], LEVELS + noise()), {}),
    "pulsed": ((LEVELS + noise()) * (ROWS % 30 < 3), {"cycle": "30min"}),
    "rippling": (LEVELS + 9 * np.sin(2 * np.pi * ROWS / 45) + 0.3 * noise(), {"cycle": "45min"}),
    "counted": (np.floor(np.cumsum(LEVELS + noise()) / 10), {"totaliser": True}),
    "counted, and reset": (np.cumsum(LEVELS + noise()) % 200_000, {"totaliser": True}),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_holds_come_out_steady_and_moves_transient(name):
    values, kind = SIGNALS[name]
    settings = settings_of(values)
    said = labels(values, TIMES, settings)
    assert {key: settings[key] for key in settings.keys() - {"window", "tolerance"}} == kind
    for at, (start, end) in enumerate(pairwise(CORNERS)):
        if end - start > 100:
            assert np.mean(said[start + 80 : end - 40] == (TRANSIENT if at % 2 else STEADY)) > 0.95


@pytest.mark.parametrize("period", [10 * SECOND, 5 * MINUTE])
def test_the_labels_follow_the_process_and_not_the_logger(period):
    times = np.arange(0, TIMES[-1], period)
    values = np.interp(times, TIMES, LEVELS) + noise(size=len(times))
    said = labels(values, times, settings_of(values, times))
    for start, end, label in ((100, 800, STEADY), (1000, 1400, TRANSIENT), (4900, 5900, STEADY)):
        assert np.mean(said[(times > TIMES[start]) & (times < TIMES[end])] == label) > 0.95


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (20 + 800 * (1 - np.exp(-ROWS / 2000)), ""),
        (np.interp(ROWS, [0, 2000, 4000, 6000], [20, 20, 800, 800]), ""),
        (20 + ROWS / 10, "°C"),
        (20 + ROWS / 10 + 0.01 * noise(), ""),
        (LEVELS + noise() + 9 * np.sin(ROWS / 5) * (ROWS < 1500), ""),
        (100.0 * (ROWS % 720 < 480) + noise(), "kW"),
    ],
    ids=[
        "settling",
        "one ramp",
        "heating throughout",
        "the same with no unit",
        "a loop that swings for a while",
        "a daily schedule",
    ],
)
def test_a_move_is_taken_for_no_totaliser_and_no_cycle(values, unit):
    assert not settings_of(values, unit=unit).keys() & {"totaliser", "cycle", "longest_silence"}


@pytest.mark.parametrize("kind", ["Noise of 1.5 %, every minute", "Counted", "Interpolated", "Sent on change"])
def test_the_settings_do_no_worse_than_none(kind):
    suggested, fitted = np.mean([errors(AWKWARD[kind](seed)) for seed in range(3)], axis=0).reshape(2, 3)
    assert (suggested < fitted + 0.005).all()


def test_an_analysers_repeats_do_not_cut_its_holds_so_that_its_move_is_missed():
    signal = Simulation("farm", seed=21).record()["farm/digester/h2s"]  # it falls by 16 deviations, from hour 104 on
    said, hours = (
        labels(signal.values, signal.times, settings_of(signal.values, signal.times)),
        (signal.times - START) / HOUR,
    )
    assert np.mean(said[(hours > 110) & (hours < 120)] == TRANSIENT) > 0.95
    assert np.mean(said[hours > 150] == STEADY) > 0.95


def test_a_tag_that_no_fixed_limits_suit_is_left_to_the_fitted_verdict_and_says_why():
    loud_and_quiet = LEVELS + np.where(LEVELS > 170, 3, 0.02) * noise() + 2 * (ROWS > 450) - 2 * (ROWS > 5400)
    advice = advise({"x": loud_and_quiet}).tags["x"]
    assert advice.settings == {}
    assert any("fitted verdict" in note for note in advice.notes)


def test_only_a_tag_that_is_sent_on_change_may_be_silent():
    values = LEVELS + 0.2 * noise()
    sent, logged = dead_banded(values, 1.0), ROWS % 720 < 300
    settings = settings_of(values[sent[1:]], TIMES[sent[1:]])
    assert settings["longest_silence"] == "3h"
    assert "longest_silence" not in settings_of(values[logged], TIMES[logged])


def test_dead_and_constant_tags_are_named():
    stuck = np.where(ROWS < 4000, 50 + noise(), 50.25)
    found = advise({"a": np.full(6000, np.nan), "b": np.full(6000, -9999.0), "c": np.full(6000, 7.5), "d": stuck})
    assert {tag: why.split()[2].rstrip(":") for tag, why in found.unusable.items()} == {
        "a": "dead",
        "b": "dead",
        "c": "constant",
    }
    assert any("50.25" in note and "dead" in note for note in found.tags["d"].notes)


@pytest.mark.parametrize("seed", range(40))
def test_any_short_or_odd_record_gets_settings_or_a_reason(seed):
    random = np.random.default_rng(seed)
    size = int(random.choice([1, 2, 9, 11, 41, 60, 150, 500]))
    waits = [np.ones(size), random.exponential(size=size), random.random(size) ** 9, random.integers(2, size=size)]
    times = (np.cumsum(waits[seed % 4]) * random.choice([1e3, 1e6, DAY])).astype(np.int64)
    shapes = [noise(seed, size), np.arange(size), np.arange(size) % 2, np.arange(size) == size // 2, waits[1].cumsum()]
    found = advise({"x": shapes[seed % 5] * random.choice([1e-20, -1.0, 1.0, 1e30])}, times)
    settings = {key: it.value for key, it in found.tags["x"].settings.items()}
    assert len(labels(np.zeros(size), times, settings)) == size
    assert ("x" in found.unusable) != found.tags["x"].notes[0].startswith("Steady for")


def test_like_sensors_share_their_settings_and_others_do_not():
    signals = {f"TT{at}": LEVELS + (0.5 + 0.15 * at) * noise(at) for at in range(4)}
    found = advise(signals | {"TT9": 38 + 0.001 * LEVELS + 0.001 * noise()}, unit="°C")
    chosen = [(it.settings["window"].value, it.settings["tolerance"].value) for it in found.tags.values()]
    assert len(set(chosen[:4])) == 1
    assert chosen[4][1] < 0.01


def test_tags_that_stop_together_make_a_unit():
    running = ROWS % 1900 < 1400
    signals = {"FT1": running * (40 + noise(1)), "power": running * (800 + noise(2)), "TT1": 38 + noise(3)}
    [unit] = advise(signals | {"pump": (ROWS % 1300 < 500) * (9 + 0.1 * noise(4))}).units.values()
    assert {key: it.value for key, it in unit.settings.items()} == {
        "tags": ["FT1", "power"],
        "optional": ["TT1", "pump"],
        "running_when": {"tag": "power", "above": 80},
    }


def lagged(values, samples):
    return lfilter([1 / samples], [1, 1 / samples - 1], values)


def rig():
    """Two loads in each of three runs. Only the feed reaches zero, and the bed is the last to settle."""
    asked = np.select([ROWS % 2000 < 300, ROWS % 2000 < 1200], [0.0, 40.0], 60.0)
    return {
        "Slurry Flow": asked + 0.3 * noise(1) * (asked > 0),
        "Slurry Flow SP": lagged(asked, 5) + 0.001 * noise(2),
        "Recipe": 300 + asked,
        "Spare 3": noise(3),
        "AI 7": np.zeros(len(ROWS)),
        "Bed": 200 + 3 * lagged(asked, 60) + 0.3 * noise(4),
        **{f"Wall {at}": 100 + lagged(asked, 8 + at) + 0.2 * noise(5 + at) for at in range(5)},
        "Ambient": 20 + lagged(asked, 150) / 10 + 0.02 * noise(11),
    }


@pytest.mark.parametrize("pause", [0, 2000 * HOUR], ids=["in a row", "months apart"])
def test_a_few_tags_define_a_rig_and_set_points_and_spares_stay_out(pause):
    [unit] = advise(rig(), TIMES + ROWS // 2000 * pause).units.values()
    tags, optional, running = (unit.settings[key].value for key in ("tags", "optional", "running_when"))
    assert {"Slurry Flow", "Bed"} <= set(tags)
    assert len(tags) <= 5
    assert {*tags, *optional} == {"Slurry Flow", "Bed", "Ambient", *(f"Wall {at}" for at in range(5))}
    assert "Ambient" in optional
    assert running["tag"] == "Slurry Flow"
    assert 1 < running["above"] < 10


def test_a_tag_that_part_of_the_record_lacks_is_optional():
    signals = rig()
    signals["Bed"][3000:] = np.nan
    [unit] = advise(signals).units.values()
    assert "Bed" in unit.settings["optional"].value
    assert any("Bed" in note and "aliases" in note for note in unit.notes)


def test_a_run_signal_says_when_a_unit_runs_and_a_dead_analyser_does_not():
    signals = {name: rig()[name] for name in ("Bed", "Wall 1")}
    running = 1.0 * (ROWS % 2000 >= 300)
    [unit] = advise(signals | {"Pump running": running}).units.values()
    assert unit.settings["running_when"].value["tag"] == "Pump running"
    [unit] = advise(signals | {"Chlorine": running * (3 + 0.01 * noise())}).units.values()
    assert "running_when" not in unit.settings


def test_the_parts_of_control_loops_belong_to_one_plant():
    parts = {"FIC1.PV": "Slurry Flow", "FIC1.SP": "Slurry Flow SP", "TIC2.PV": "Bed", "TIC2.OP": "Wall 0"}
    [unit] = advise({name: rig()[its] for name, its in parts.items()}).units.values()
    assert (unit.settings["tags"].value, unit.settings["optional"].value) == (["FIC1.PV", "TIC2.PV"], ["TIC2.OP"])


def test_tags_that_have_nothing_in_common_make_no_unit():
    assert not advise({f"TT{at}": 38 + noise(at) for at in range(4)}).units


@pytest.mark.parametrize(("start", "end"), [(100, 800), (1000, 1400), (2000, 2800)])
def test_a_chosen_stretch_becomes_one_period_and_would_not_with_much_less(start, end):
    values = LEVELS + noise()
    window, tolerance = make_steady(TIMES, values, TIMES[start], TIMES[end], TagOptions())
    for share, expected in ((1, True), (0.5, False)):
        detector = Detector(TagOptions(window, Tolerance(share * tolerance)))
        periods = detector.feed(TIMES, values).periods + detector.finish().periods
        assert any(it.start <= TIMES[start] and TIMES[end] <= it.end for it in periods) == expected


def test_a_stretch_without_readings_is_refused():
    with pytest.raises(ValueError, match="has 3 good readings"):
        make_steady(TIMES, LEVELS, 0, 2 * MINUTE, TagOptions())
