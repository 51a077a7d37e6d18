"""Axes and sizes for compositions, which must also work while a graph does not know its sizes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from nd4py._core.arrays.lib import asarray
from nd4py.ops._record import Array, DType
from nd4py.ops._shapes import (
    astype,
    broadcast_like,
    expand_dims,
    merge_axes,
    reshape_like,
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


def sized(sizes: Sequence[Size]) -> Array:
    """Return a stand-in of this shape."""
    sources: list[Array] = []
    dims: list[int] = []
    for size in sizes:
        if isinstance(size, tuple):
            dims += len(sources), size[1]
            sources.append(size[0])
        else:
            dims += -1, size
    return template(sources or _NO_SOURCE, dims)


def reshaped(x: Array, sizes: Sequence[Size]) -> Array:
    """Return `x` in this shape."""
    return reshape_like(x, sized(sizes))


def filled(sizes: Sequence[Size], value: Any, dtype: DType) -> Array:
    """Return a read-only view of one number in this shape."""
    return broadcast_like(asarray(value, dtype), sized(sizes))


def resized(x: Array, axis: int, size: Size) -> list[Size]:
    """Return the sizes of `x` with one replaced."""
    sizes = sizes_of(x)
    sizes[axis] = size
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
    order = list(range(x.ndim))
    order.insert(target % x.ndim, order.pop(source))
    return x if source % x.ndim == target % x.ndim else transpose(x, order)


def as_rows(x: Array, axes: Sequence[int]) -> Array:
    """Return `x` with the given axes merged into a last one."""
    others = [axis for axis in range(x.ndim) if axis not in axes]
    return merge_axes(transpose(x, [*others, *axes]), [*[1] * len(others), len(axes)])
