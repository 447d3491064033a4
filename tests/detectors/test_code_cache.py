import numba
import pytest

from steadywatch.detectors.compiled.cache import load


def twice(number):
    return 2 * number


def loaded(source=b"one"):
    """Whether a new start finds its code on disk."""
    function = load(twice, (1,), source)
    assert function(21) == 42
    return bool(function.stats.cache_hits)


HARM = {
    "emptied": lambda content: b"",
    "zeroed": lambda content: bytes(len(content)),
    "cut short": lambda content: content[:-5],
    "flipped": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
}


@pytest.mark.parametrize("kind", ["nbc", "nbi", "seal"])
@pytest.mark.parametrize("harm", HARM)
def test_damaged_code_is_compiled_again(tmp_path, monkeypatch, harm, kind):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [loaded(), loaded()] == [False, True]
    (path,) = tmp_path.glob(f"*/*.{kind}")
    path.write_bytes(HARM[harm](path.read_bytes()))
    assert [loaded(), loaded()] == [False, True]


def test_code_from_other_source_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [loaded(b"one"), loaded(b"two"), loaded(b"two")] == [False, False, True]


def test_code_that_cannot_be_kept_still_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    loaded()
    (path,) = tmp_path.glob("*/*.nbc")
    path.unlink()
    path.mkdir()
    assert [loaded(), loaded()] == [False, False]
