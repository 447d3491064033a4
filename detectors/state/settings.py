"""A tag's options, as the compiled loop reads them."""

from functools import lru_cache

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.options import ABLATIONS, TagOptions
from steadywatch.detectors.state.layout import Options
from steadywatch.detectors.state.records import repeated


@lru_cache(maxsize=256)
def as_record(options: TagOptions) -> Rows:
    band, (lowest, highest) = options.tolerance, options.valid_range
    worked_out = {
        "tolerance": band.size if band and not band.relative else 0,
        "tolerance_share": band.size if band and band.relative else 0,
        "lowest": lowest,
        "highest": highest,
        "scored_outside": options.outlier_detector == "half_space_trees",
        **{f"use_{check}": check not in options.without for check in ABLATIONS},
    }
    record = repeated(Options.first)
    for name in Options.__annotations__:
        record[name] = worked_out[name] if name in worked_out else getattr(options, name) or 0
    return record


def same_signal(one: Rows, other: Rows) -> bool:
    """Whether what was held under the one's options is what the other's would judge."""
    same_meaning = all(one[name] == other[name] for name in ("cycle", "totaliser"))
    return same_meaning and bool(one["longest_silence"]) == bool(other["longest_silence"])
