"""What earlier formats stored, as today's contents. Fields that kept their name and meaning need no word here."""

import json
import struct
from typing import Any

import numpy as np

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.events import StateChange
from steadywatch.detectors.state import DamagedState
from steadywatch.detectors.state.codec import Unpacked, decode, read, unwrap
from steadywatch.detectors.state.layout import NEVER, Entry, Raw, Row, Tag
from steadywatch.detectors.state.priming import prime
from steadywatch.detectors.state.records import in_layout


def _record(ints: str = "", floats: str = "", flags: str = "", **parts: Any) -> np.dtype[np.void]:
    plain = [(name, kind) for names, kind in ((ints, "i8"), (floats, "f8"), (flags, "?")) for name in names.split()]
    return np.dtype([*plain, *parts.items()], align=True)


# Format 1 named no fields: this is how they lay. Never change it.
_ENGINE_1 = struct.Struct("<B?q")  # the format, whether the tag is stale, and since when
_ENTRY_1 = _record("time", "value", series=("f8", 4), leaders=("i8", 4))
_ROW_1 = _record("time", "value", period="i8", label="u1", reason="u1", held="?")
_TAG_1 = _record(
    call=_record("position settled notes through", flags="finishing"),
    options=_record(
        "window gap longest_silence min_period",
        "tolerance tolerance_share lowest highest",
        "use_kelly use_slope use_forest use_spread scored_outside",
    ),
    clock=_record(
        "window period gap bin latest last_good start intervals_seen mismatches next_held held_until",
        intervals=("f8", 16),
    ),
    window=_record(
        "tail head origin_time last_bin box_size seen",
        "origin t x tt tx xx peak box_sum previous before_previous high low",
        first_leader=("i8", 4),
        end_leader=("i8", 4),
    ),
    fit=_record("count", "mean mean_t tt tx xx slope"),
    survey=_record(
        "crossings", "half_cycle spread jitter smooth box correlation reversals jumpiness repeats", "one_signed"
    ),
    noise=_record(
        "next_survey count total surveys evidence louder wider narrower flat doubted_until",
        "sigma usual usual_level jitter smooth box correlation crossings quietest drifting repeats "
        "range_high range_low span range_factor t_critical",
        "suspect_change",
        spreads=("f8", 48),
        levels=("f8", 48),
    ),
    screen=_record(
        "time held recent unsettled_until",
        "level rate activity gate miss residual change previous score step",
        "started",
        rows=("i8", 3),
    ),
    sensor=_record(
        "flat_since flat_count toggles turns since_turn stuck_since stuck_count away",
        "accepted value stuck_at last_change finest quantum turned_at turn_spacing squared_wait turn_quanta",
        "frozen",
    ),
    verdict=_record(
        "state reason announced kelly slope spread waiting judged_until steady_until run",
        "kelly_share slope_t spread_range level tolerance steady_level steady_tolerance",
        "was_steady",
    ),
    period=_record(
        "start end run samples outliers trailing", "weight mean mean_t tt tx xx min max level last tolerance", "open"
    ),
    queue=_record("tail cursor head good", flags="opened prepared"),
    forest=_record(
        "seen next_fit random",
        history=("f4", (256, 2)),
        feature=("u1", (25, 64)),
        threshold=("f4", (25, 64)),
        path=("f4", (25, 64)),
    ),
    scratch=("f8", 193),
)


def tag_contents(saved: bytes) -> Unpacked:
    """A tag's state in any format so far. Raises `DamagedState` or `NewerState`."""
    contents = _in_any_format(saved)
    arrays = contents.arrays
    for prefix in ("", "earlier_"):
        old = arrays.get(f"{prefix}tag")
        if old is not None and "path" not in (old.dtype.names or ()):
            new = arrays[f"{prefix}tag"] = _upgraded(old) if old.dtype == _TAG_1 else in_layout(old, Tag)
            if f"{prefix}raws" not in arrays:
                _narrow_rings(arrays, prefix)
            prime(new, old, arrays[f"{prefix}entries"], arrays[f"{prefix}queue"])
    return contents


def _narrow_rings(arrays: dict[str, Rows], prefix: str) -> None:
    """Entries had four `series`, and rows held what only a cycle or a totaliser needs."""
    wide, rows, options = arrays[f"{prefix}entries"], arrays[f"{prefix}queue"], arrays[f"{prefix}tag"]["options"]
    entries = arrays[f"{prefix}entries"] = in_layout(wide, Entry)
    entries["bounds"] = (wide["series"] * (1, -1, 1, -1) - wide["value"][:, None]).reshape(-1, 2, 2)
    queue = arrays[f"{prefix}queue"] = in_layout(rows, Row)
    queue["judged"] = rows["judged" if "judged" in (rows.dtype.names or ()) else "value"]
    arrays[f"{prefix}raws"] = in_layout(rows if options["cycle"] or options["totaliser"] else rows[:1], Raw)


def _in_any_format(saved: bytes) -> Unpacked:
    if saved[:1] == b"\x01" and len(saved) > _ENGINE_1.size:
        _, stale, since = _ENGINE_1.unpack_from(saved)
        contents = _from_1(saved[_ENGINE_1.size :])
        contents.facts["stale_since"] = since if stale else None
        return contents
    return _from_1(saved) if saved[4:5] == b"\x01" else decode(saved)


def _from_1(saved: bytes) -> Unpacked:
    _, body = unwrap(saved)
    head = json.loads(body.readline())
    if "parts" not in head:
        raise DamagedState("the state's format number is wrong")
    facts, arrays = {"advanced_to": head["advanced_to"]}, {}
    for prefix, part in zip(("", "earlier_"), head["parts"], strict=False):
        facts[f"{prefix}state"] = part["state"] and StateChange(*part["state"])._asdict()
        arrays[f"{prefix}tag"] = read(body, _TAG_1, 1)
        arrays[f"{prefix}entries"] = read(body, _ENTRY_1, part["entries"])
        arrays[f"{prefix}queue"] = read(body, _ROW_1, part["queue"])
    return Unpacked(facts, arrays)


def _upgraded(old: Rows) -> Rows:
    """Work out the fields that format 1 lacked, or used otherwise."""
    new = in_layout(old, Tag)
    tag, verdict = new[0], new[0]["verdict"]
    tag["options"]["use_screen"] = True
    tag["queue"]["decided"], tag["period"]["window"] = tag["queue"]["tail"], tag["clock"]["window"]
    tag["forest"]["seen"] = tag["forest"]["next_fit"] = 0  # its features have changed
    verdict["announced"] = -1 if verdict["announced"] < 0 else 2 * verdict["announced"]
    tag["checks"]["lenient_until"] = (
        tag["clock"]["latest"] + tag["clock"]["window"] if old[0]["verdict"]["was_steady"] else NEVER
    )
    return new
