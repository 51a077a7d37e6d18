"""Axes and sizes for compositions, which must also work while a graph does not know its sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from nd4py._core.arrays.lib import NDArray, Operand, as_operand, asarray
from nd4py._core.arrays.lib import get_sizes as get_sizes
from nd4py._core.arrays.lib import make_shape as make_shape
from nd4py._prims.opdef import Array, DType, get_opdef
from nd4py._prims.shape import (
    astype,
    broadcast_like,
    expand_dims,
    extent,
    merge_axes,
    reshape_like,
    size,
    transpose,
)
from nd4py._prims.validation import check_integer, is_sequence

Size: TypeAlias = int | tuple[Array, int]  # a number, or the axis of an array that has it


def is_traced(value: Any) -> bool:
    """Return whether a value is a graph's variable, or an array that stands for one."""
    return isinstance(value, Operand) and not isinstance(as_operand(value, "a value"), NDArray)


def as_size(name: str, value: Any) -> Size:
    """Return an integer as a size. If it is traced, only the running graph may know it."""
    if not is_traced(value):
        return check_integer(name, "a size", value, 0)
    node = as_operand(value, name)._node  # type: ignore[attr-defined]
    if node and node.opdef is get_opdef(size) and len(node.attrs[0] or ()) == 1:
        return get_sizes(node.inputs[0], node.attrs[0])[0]  # keeps what is known about it
    return get_sizes(extent(value, name))[0]


def as_sizes(name: str, shape: Any) -> list[Size]:
    """Return a shape, which may be traced or have traced sizes."""
    return [as_size(name, value) for value in (shape if is_sequence(shape) else [shape])]


def reshape_to(x: Array, sizes: Sequence[Size]) -> Array:
    """Return `x` in this shape."""
    return reshape_like(x, make_shape(sizes))


def broadcast_scalar(sizes: Sequence[Size], value: Any, dtype: DType) -> Array:
    """Return a read-only view of one number in this shape."""
    return broadcast_like(asarray(value, dtype), make_shape(sizes))


def replace_size(x: Array, axis: int, new: Size) -> list[Size]:
    """Return the sizes of `x` with one replaced."""
    sizes = get_sizes(x)
    sizes[axis] = new
    return sizes


def copy_array(x: Array) -> Array:
    """Return a writable array that shares no memory with `x`."""
    return astype(x, x.dtype)


def make_axis_key(axis: int, entry: slice | int) -> tuple[slice | int, ...]:
    """Return the key that indexes one axis, counted from the front."""
    return (*[slice(None)] * axis, entry)


def align_to_axis(vector: Array, axis: int, ndim: int) -> Array:
    """Return a vector with axes of size 1 after it, so that it broadcasts along `axis` of `ndim`."""
    return expand_dims(vector, range(1, ndim - axis))


def expand_to_rank(x: Array, ndim: int) -> Array:
    """Return `x` with axes of size 1 in front, up to `ndim`."""
    return x if x.ndim >= ndim else expand_dims(x, range(ndim - x.ndim))


def move_axis(x: Array, source: int, target: int) -> Array:
    """Return `x` with one valid axis in another place."""
    ndim = x.ndim
    if (source - target) % ndim == 0:
        return x
    order = list(range(ndim))
    order.insert(target % ndim, order.pop(source))
    return transpose(x, order)


def as_rows(x: Array, axes: Sequence[int]) -> Array:
    """Return `x` with the given axes merged into a last one."""
    if x.ndim == len(axes) == 1:
        return x
    others = [axis for axis in range(x.ndim) if axis not in axes]
    return merge_axes(transpose(x, [*others, *axes]), [*[1] * len(others), len(axes)])
