"""Records: classes that only declare fields, from which numpy's layout and the first values follow."""

from typing import Annotated, Any, ClassVar, get_args, get_origin

import numpy as np

from steadywatch.detectors.blocks import Rows
from steadywatch.detectors.compiled.memory import Ring, ring_of

Code = Annotated[int, "u1"]
Single = Annotated[float, "f4"]
Array = np.ndarray[Any, Any]  # annotate with its kind and shape: Annotated[Array, ("f8", 4)]


class Record:
    """Never made in Python: compiled code gets a numpy record with these fields, and mypy checks their use.

    A field starts at zero unless it has a default. So does a field that a stored state doesn't have yet.
    A row of records is written `Annotated[list[Rung], 12]`, and starts at zero.
    """

    dtype: ClassVar[np.dtype[np.void]]
    first: ClassVar[Rows]

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype([(name, _kind(hint)) for name, hint in cls.__annotations__.items()], align=True)
        cls.first = np.zeros(1, cls.dtype)
        for name, hint in cls.__annotations__.items():
            cls.first[name] = getattr(cls, name, getattr(hint, "first", 0))


def _kind(hint: Any) -> Any:
    if get_origin(hint) is Ring:
        return ring_of(_kind(*get_args(hint)))
    if get_origin(hint) is Annotated and get_origin(get_args(hint)[0]) is list:
        items, length = get_args(hint)
        return _kind(*get_args(items)), length
    return get_args(hint)[1] if get_origin(hint) is Annotated else getattr(hint, "dtype", hint)


def repeated(rows: Rows, times: int = 1) -> Rows:
    """Copied as bytes, as numpy is slow with fields. Doubled, a ring has every row under the wider mask too."""
    copies = np.empty(times * len(rows), rows.dtype)
    copies.view("u1").reshape(times, rows.nbytes)[:] = rows.view("u1")
    return copies


def in_layout(stored: Rows, record: type[Record]) -> Rows:
    """Rows of any earlier layout of `record`, in today's."""
    if stored.dtype == record.dtype:
        return repeated(stored.view(record.dtype))
    rows = repeated(record.first, len(stored))
    copy_by_name(stored, rows)
    return rows


def copy_by_name(source: Rows, target: Rows) -> None:
    """Fill the fields that both have in the same shape."""
    for name in set(source.dtype.names or ()).intersection(target.dtype.names or ()):
        if source.dtype[name].names and target.dtype[name].names:
            copy_by_name(source[name], target[name])
        elif source.dtype[name].shape == target.dtype[name].shape:
            target[name] = source[name]
