"""Many readings, some at a time: few enough to bound the memory, and enough to be worth a table."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

ROWS_AT_ONCE = 1 << 16


def batches(parts: Iterable[T], rows_in: Callable[[T], int]) -> Iterator[list[T]]:
    """Runs of about ROWS_AT_ONCE rows. Making a table takes milliseconds however small it is."""
    batch: list[T] = []
    rows = 0
    for part in parts:
        batch.append(part)
        rows += rows_in(part)
        if rows >= ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
    if batch:
        yield batch


def cuts(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + ROWS_AT_ONCE, rows)) for start in range(0, rows, ROWS_AT_ONCE))
