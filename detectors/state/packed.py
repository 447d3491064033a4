"""A ring of rows, compressed while its tag waits for the next reading."""

import numpy as np
from lz4 import block

from steadywatch.detectors.blocks import Rows


class PackedRows:
    """A row's first word, its time, is kept as a step. Like bytes of all rows lie side by side: most are the same."""

    __slots__ = ("_dtype", "_packed")

    def __init__(self, rows: Rows) -> None:
        self._dtype = rows.dtype
        words = rows.view("i8").reshape(len(rows), -1)
        steps = words.copy()
        steps[1:, 0] -= words[:-1, 0]
        self._packed = block.compress(steps.view("u1").T.tobytes())

    def unpacked(self) -> Rows:
        planes = np.frombuffer(block.decompress(self._packed), "u1").reshape(self._dtype.itemsize, -1)
        words = planes.T.copy().view("i8")
        np.add.accumulate(words[:, 0], out=words[:, 0])
        return np.frombuffer(words, self._dtype)
