"""A ring of rows, compressed while its tag waits for the next reading."""

import numpy as np
from lz4 import block

from steadywatch.detectors.blocks import Rows


class PackedRows:
    """Like bytes of all rows lie side by side, as most of those of a time or a label are the same."""

    __slots__ = ("_dtype", "_packed")

    def __init__(self, rows: Rows) -> None:
        self._dtype = rows.dtype
        self._packed = block.compress(rows.view("u1").reshape(len(rows), -1).T.tobytes())

    def unpacked(self) -> Rows:
        planes = np.frombuffer(block.decompress(self._packed), "u1").reshape(self._dtype.itemsize, -1)
        rows: Rows = planes.T.copy().reshape(-1).view(self._dtype)
        return rows
