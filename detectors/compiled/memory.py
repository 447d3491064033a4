"""Arrays that grow, as the loop's parts see them: by their address.

Handing the arrays themselves from part to part would count their references, which triples the loop's time.
"""

import ctypes
from typing import Any, Protocol, TypeVar

import numpy as np
from numba import carray, types
from numba.extending import intrinsic, overload

from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.compiled.interpreted import Fields

Item = TypeVar("Item")
Item_co = TypeVar("Item_co", covariant=True)


class Ring(Protocol[Item_co]):
    """Its length is a power of two, and it is indexed by a counter that only grows."""

    address: int
    length: int

    @property
    def kind(self) -> Any: ...


def ring_of(item: np.dtype[Any]) -> np.dtype[np.void]:
    """The layout of a `Ring`. `kind` only carries the type of its items."""
    return np.dtype([("address", "i8"), ("length", "i8"), ("kind", item, (1,))], align=True)


@inlined
def point_to(ring: Ring[Any], array: Any) -> None:
    """The array must be contiguous, and outlive the call of the loop."""
    ring.address, ring.length = array.ctypes.data, len(array)


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_context: Any, address: Any) -> Any:
    def cast(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), cast


def at(ring: Ring[Item], counter: int) -> Item:
    items = carray(ctypes.c_void_p(int(ring.address)), ring.length, ring.kind.dtype)
    item: Item = Fields(items)[counter & (ring.length - 1)]
    return item


@overload(at, jit_options={"forceinline": True})
def _at(ring, counter):  # type: ignore[no-untyped-def]
    return lambda ring, counter: carray(_pointer(ring.address), ring.length, ring.kind.dtype)[
        counter & (ring.length - 1)
    ]
