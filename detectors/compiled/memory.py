"""numpy's records and arrays as compiled code sees them: an address, and for a span a length.

numba's own arrays carry strides, shapes and owners, which doubles the time to compile and slows every call.
An index must lie in its span; with NUMBA_BOUNDSCHECK=1 the process ends if it doesn't.
Every whole number is read as 64 bits.
"""

import hashlib
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic, lower_setattr_generic, models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

T = TypeVar("T")
Lowering = Callable[[Any, Any, Any, Any], Any]

_ADDRESS, _LENGTH = cgutils.voidptr_t, cgutils.intp_t


def operation(function: Any, signature: Callable[..., Any], *kinds: Any) -> Callable[[Lowering], Any]:
    """Teach numba a function: its signature for the given types, and then the code for a call."""

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, given: Any, _named: Any) -> Any:
            return signature(*given) if all(map(isinstance, given, kinds)) else None

    templates.infer_global(function, types.Function(Typing))
    lower: Callable[[Lowering], Any] = lower_builtin(function, *kinds, types.VarArg(types.Any))
    return lower


class _Memory(types.Type):  # type: ignore[misc]
    def __init__(self, layout: np.dtype[Any]) -> None:
        self.layout = layout
        super().__init__(f"{type(self).__name__}_{hashlib.sha256(repr(layout).encode()).hexdigest()[:8]}")


class _Record(_Memory): ...


class _Span(_Memory):
    """`layout` is that of one item."""


register_model(_Record)(models.OpaqueModel)
register_model(_Span)(lambda known, kind: models.StructModel(known, kind, [("at", types.voidptr), ("n", types.intp)]))


@cache
def _kind(layout: np.dtype[Any]) -> Any:
    if layout.shape:
        return _Span(np.dtype((layout.base, layout.shape[1:])))
    return _Record(layout) if layout.names else types.int64 if layout.kind in "iu" else from_dtype(layout)


def _new_span(builder: Any, address: Any, length: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, (address, length))


def _read(context: Any, builder: Any, layout: np.dtype[Any], address: Any) -> Any:
    if layout.shape or layout.names:
        return _new_span(builder, address, _LENGTH(layout.shape[0])) if layout.shape else address
    stored = from_dtype(layout)
    value = context.unpack_value(builder, stored, builder.bitcast(address, context.get_data_type(stored).as_pointer()))
    return context.cast(builder, value, stored, _kind(layout))


def _write(context: Any, builder: Any, layout: np.dtype[Any], address: Any, value: Any) -> None:
    if layout.names:
        cgutils.raw_memcpy(builder, address, value, _LENGTH(1), layout.itemsize)
    else:
        stored = from_dtype(layout)
        target = builder.bitcast(address, context.get_data_type(stored).as_pointer())
        context.pack_value(builder, stored, context.cast(builder, value, _kind(layout), stored), target)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Record

    def generic_resolve(self, record: _Record, name: str) -> Any:
        return _kind(record.layout[name])


def _field(builder: Any, record: Any, address: Any, name: str) -> tuple[np.dtype[Any], Any]:
    layout, offset = record.layout.fields[name]
    return layout, builder.gep(address, [_LENGTH(offset)], inbounds=True)


def _item(builder: Any, kind: _Span, items: Any, index: Any) -> tuple[np.dtype[Any], Any]:
    first = builder.bitcast(
        builder.extract_value(items, 0), ir.ArrayType(ir.IntType(8), kind.layout.itemsize).as_pointer()
    )
    return kind.layout, builder.gep(first, [index, _LENGTH(0)], inbounds=True)


def _checked_item(builder: Any, kind: _Span, items: Any, index: Any) -> tuple[np.dtype[Any], Any]:
    if config.BOUNDSCHECK:
        with builder.if_then(builder.icmp_unsigned(">=", index, builder.extract_value(items, 1))):
            builder.call(builder.module.declare_intrinsic("llvm.trap", fnty=ir.FunctionType(ir.VoidType(), ())), ())
    return _item(builder, kind, items, index)


def _get_field(context: Any, builder: Any, record: _Record, address: Any, name: str) -> Any:
    return _read(context, builder, *_field(builder, record, address, name))


def _set_field(context: Any, builder: Any, called: Any, given: Any, name: str) -> None:
    _write(context, builder, *_field(builder, called.args[0], given[0], name), given[1])


lower_getattr_generic(_Record)(_get_field)
lower_setattr_generic(_Record)(_set_field)


@operation(operator.getitem, lambda items, _: _kind(items.layout)(items, types.intp), _Span, types.Integer)
def _get_item(context: Any, builder: Any, called: Any, given: Any) -> Any:
    return _read(context, builder, *_checked_item(builder, called.args[0], *given))


@operation(operator.setitem, lambda items, *_: types.none(items, types.intp, _kind(items.layout)), _Span)
def _set_item(context: Any, builder: Any, called: Any, given: Any) -> None:
    _write(context, builder, *_checked_item(builder, called.args[0], *given[:2]), given[2])


@operation(operator.getitem, lambda items, _: items(items, types.slice2_type), _Span, types.SliceType)
def _get_slice(_context: Any, builder: Any, called: Any, given: Any) -> Any:
    start, stop = (builder.extract_value(given[1], end) for end in (0, 1))
    length = builder.extract_value(given[0], 1)
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    return _new_span(builder, _item(builder, called.args[0], given[0], start)[1], builder.sub(stop, start))


@operation(len, types.intp, _Span)
def _length(_context: Any, builder: Any, _called: Any, given: Any) -> Any:
    return builder.extract_value(given[0], 1)


def span(array: T) -> T:
    """A flat, contiguous array, in the form that parts take."""
    return array


@operation(span, lambda array: _Span(as_dtype(array.dtype))(array), types.Array)
def _span(context: Any, builder: Any, called: Any, given: Any) -> Any:
    array = context.make_array(called.args[0])(context, builder, given[0])
    return _new_span(builder, builder.bitcast(array.data, _ADDRESS), array.nitems)
