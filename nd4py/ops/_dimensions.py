"""Axes and sizes for compositions, which must also work while a graph does not know its sizes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from nd4py._core.arrays.lib import NDArray, Operand, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py.ops._arguments import integer, is_sequence
from nd4py.ops._record import Array, DType, record_of
from nd4py.ops._shapes import (
    Order,
    astype,
    broadcast_like,
    broadcast_to,
    expand_dims,
    extent,
    merge_axes,
    reshape,
    reshape_like,
    size,
    template,
    transpose,
)

Size: TypeAlias = int | tuple[Array, int]  # a number, or the axis of an array that has it

_NO_SOURCE = [asarray(False)]


def sizes_of(x: Array, axes: Iterable[int] | None = None) -> list[Size]:
    """Return the sizes of some axes, by default of all."""
    dims = x._dims
    chosen = range(len(dims)) if axes is None else axes
    return [dims[axis] if dims[axis] >= 0 else (x, axis % len(dims)) for axis in chosen]


def is_traced(value: Any) -> bool:
    """Return whether a value is a graph's variable, or an array that stands for one."""
    return isinstance(value, Operand) and not isinstance(as_operand(value, "a value"), NDArray)


def as_size(name: str, value: Any) -> Size:
    """Return an integer as a size. If it is traced, only the running graph may know it."""
    if not is_traced(value):
        return integer(name, "a size", value, 0)
    node = as_operand(value, name)._node  # type: ignore[attr-defined]
    if node and node.record is record_of(size) and len(node.attrs[0] or ()) == 1:
        return sizes_of(node.inputs[0], node.attrs[0])[0]  # keeps what is known about it
    return sizes_of(extent(value, name))[0]


def as_sizes(name: str, shape: Any) -> list[Size]:
    """Return a shape, which may be traced or have traced sizes."""
    return [as_size(name, value) for value in (shape if is_sequence(shape) else [shape])]


def sized(sizes: Sequence[Size]) -> Array:
    """Return a stand-in of this shape."""
    sources: list[Array] = []
    dims: list[int] = []
    for one in sizes:
        if isinstance(one, tuple):
            dims += len(sources), one[1]
            sources.append(one[0])
        else:
            dims += -1, one
    return template(sources or _NO_SOURCE, dims)


def reshaped(x: Array, sizes: Sequence[Size]) -> Array:
    """Return `x` in this shape."""
    return reshape_like(x, sized(sizes))


def filled(sizes: Sequence[Size], value: Any, dtype: DType) -> Array:
    """Return a read-only view of one number in this shape."""
    return broadcast_like(asarray(value, dtype), sized(sizes))


def resized(x: Array, axis: int, new: Size) -> list[Size]:
    """Return the sizes of `x` with one replaced."""
    sizes = sizes_of(x)
    sizes[axis] = new
    return sizes


def copied(x: Array) -> Array:
    """Return a writable array that shares no memory with `x`."""
    return astype(x, x.dtype)


def along(axis: int, entry: slice | int) -> tuple[slice | int, ...]:
    """Return the key that indexes one axis, counted from the front."""
    return (*[slice(None)] * axis, entry)


def lined_up(vector: Array, axis: int, ndim: int) -> Array:
    """Return a vector with axes of size 1 after it, so that it broadcasts along `axis` of `ndim`."""
    return expand_dims(vector, range(1, ndim - axis))


def at_least(x: Array, ndim: int) -> Array:
    """Return `x` with axes of size 1 in front, up to `ndim`."""
    return x if x.ndim >= ndim else expand_dims(x, range(ndim - x.ndim))


def moved(x: Array, source: int, target: int) -> Array:
    """Return `x` with one valid axis in another place."""
    ndim = x.ndim
    if (source - target) % ndim == 0:
        return x
    order = list(range(ndim))
    order.insert(target % ndim, order.pop(source))
    return transpose(x, order)


def as_rows(x: Array, axes: Sequence[int]) -> Array:
    """Return `x` with the given axes merged into a last one."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    return merge_axes(transpose(x, [*others, *axes]), [*[1] * len(others), len(axes)])


def _reshape_traced(x: Any, shape: Any, copy: bool | None, order: Order) -> Array:
    x = as_operand(x, "reshape")
    given = list(shape) if is_sequence(shape) else [shape]
    if any(n is None for n in given):
        if sum(n is None or is_traced(n) or n == -1 for n in given) == 1:
            return reshape(x, [-1 if n is None else n for n in given], order=order)
        given = [x._graph._find_open_size("reshape") if n is None else n for n in given]
    others = [n for n in given if is_traced(n) or n != -1]
    if len(others) < len(given) - 1:
        raise ShapeError(f"reshape: shape may have one -1, got {len(given) - len(others)}")
    rest = size(x, None, DataType.LONG) // math.prod(others) if len(others) < len(given) else 0
    sizes = as_sizes("reshape", [n if is_traced(n) or n != -1 else rest for n in given])
    x = copied(x) if copy else x
    return reshaped(x, sizes) if order == "C" else reshaped(x.T, sizes[::-1]).T


record_of(reshape).with_traced_shape = _reshape_traced
record_of(broadcast_to).with_traced_shape = lambda x, shape: broadcast_like(
    x, sized(as_sizes("broadcast_to", shape))
)
