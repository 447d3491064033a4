"""`steadywatch.read` and `steadywatch.suggest`."""

import tomllib
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import steadywatch

EXPORT = "Zeit;Fluss [l/h];Wand\n03.04.2025 10:00;1,5;38,5\n03.04.2025 10:01;#N/A;\n03.04.2025 10:01;2,5;39,5\n"


@pytest.fixture
def export(tmp_path):
    (path := tmp_path / "export.csv").write_text(EXPORT)
    return path


def test_every_reading_has_a_row_and_its_unit(export):
    first, second = (datetime(2025, 4, 3, 10, minute) for minute in (0, 1))
    assert steadywatch.read(export, date_order="dmy").rows() == [
        (first, "Fluss", 1.5, "l/h"),
        (second, "Fluss", None, "l/h"),
        (second, "Fluss", 2.5, "l/h"),
        (first, "Wand", 38.5, None),
        (second, "Wand", 39.5, None),
    ]
    wide = steadywatch.read(str(export), date_order="dmy", wide=True)
    assert wide.columns == ["time", "Fluss [l/h]", "Wand"]
    assert wide.rows() == [(first, 1.5, 38.5), (second, None, 39.5), (second, 2.5, None)]


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("zone", ["Europe/Rome", "+02:00"])
def test_the_table_is_labelled_with_its_units_and_its_zone(export, library, zone):
    table = steadywatch.read(export, library=library, date_order="dmy", timezone=zone)
    result = steadywatch.label_table(table)
    assert type(result.labels).__module__.startswith(library)
    assert result.labels["time"][0] == pd.Timestamp("2025-04-03T08:00Z")
    assert (result.labels["unit"][0], result.labels["reason"][1], result.left_out) == ("l/h", "bad_value", [])


def test_mistakes_and_remarks_are_told_in_pythons_terms(export):
    with pytest.raises(ValueError, match='give date_order="dmy" or date_order="mdy"'):
        steadywatch.read(export)
    with pytest.raises(ValueError, match="can't read"):
        steadywatch.read(export.with_name("other.csv"))
    with pytest.raises(TypeError, match=r"no option 'zone'.*timezone"):
        steadywatch.read(export, zone="UTC")
    export.write_text("time,flow,pump\n2025-03-14 10:00,1.5,ON\n")
    with pytest.warns(UserWarning, match="left out pump: text") as told:
        steadywatch.read(export)
    assert told[0].filename == __file__


def test_a_file_and_its_table_get_the_same_settings_with_reasons(tmp_path):
    flow = np.repeat([10.0, 14.0, 12.0], 400) + np.random.default_rng(0).normal(0, 0.05, 1200).round(3)
    table = pd.DataFrame({"flow [l/h]": flow}, pd.date_range("2025-03-14", periods=1200, freq="min", name="time"))
    table.to_csv(tmp_path / "export.csv")
    found = steadywatch.suggest(table)
    assert found.config == steadywatch.suggest(tmp_path / "export.csv").config
    assert found.config["tags"] == tomllib.loads(found.text)["tags"]
    assert "holds" in found.reasons.set_index("setting").loc["window", "why"]
    assert steadywatch.label_table(table, config=found.config).periods["mean"].round().tolist() == [10, 14, 12]
