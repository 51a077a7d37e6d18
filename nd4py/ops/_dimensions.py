"""Axes and sizes for compositions, which must also work while a graph does not know its sizes."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.errors import GraphError, ShapeError
from nd4py.ops._record import Array, ArrayLike, DType, Ints, shown_shape
from nd4py.ops._shapes import (
    astype,
    broadcast_like,
    check_axis,
    expand_dims,
    merge_axes,
    reshape_like,
    template,
    transpose,
)

Size: TypeAlias = int | tuple[Array, int]  # a number, or the axis of an array that has it

_NO_SOURCE = [asarray(False)]


def integer(name: str, what: str, value: Any, least: int | None = None) -> int:
    """Return the argument `what` of the function `name` as a Python integer."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name}: {what} must be an integer, got {value!r}") from None
    if least is not None and number < least:
        raise ValueError(f"{name}: {what} must be at least {least}, got {number}")
    return number


def is_sequence(value: Any) -> bool:
    """Return whether an argument holds several values along a first axis."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def integers(name: str, what: str, value: Any, least: int | None = None) -> tuple[int, ...]:
    """Return an integer, or a sequence of them, as a tuple."""
    return tuple(integer(name, what, n, least) for n in (value if is_sequence(value) else (value,)))


def check_axes(name: str, axes: Ints | None, ndim: int) -> tuple[int, ...]:
    """Return distinct axes, counted from the front; None stands for all."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple(check_axis(name, axis, ndim) for axis in integers(name, "axis", axes))
    if len(set(found)) < len(found):
        raise ShapeError(f"{name}: axis must not repeat an axis, got {axes}")
    return found


def operand(name: str, what: str, x: ArrayLike, least: int = 0, most: int | None = None) -> Array:
    """Return the argument `what` as an array or a variable, of `least` to `most` dimensions."""
    x = as_operand(x, name)
    if x.ndim < least or (most is not None and x.ndim > most):
        count = (
            f"at least {least}" if most is None else most if least == most else f"{least} to {most}"
        )
        raise ShapeError(f"{name}: {what} must have {count} dimensions, got shape {shown_shape(x)}")
    return x  # type: ignore[no-any-return]


def operands(name: str, arrays: Any) -> list[Array]:
    """Return a list of at least one array."""
    if not is_sequence(arrays):
        raise TypeError(f"{name}: arrays must be a list of arrays, got {type(arrays).__name__}")
    if not len(arrays):
        raise ValueError(f"{name}: arrays must have at least one array, got 0")
    return [as_operand(x, name) for x in arrays]


def known_size(name: str, x: Array, axis: int) -> int:
    """Return a size that decides the number of results, and so must be known."""
    if x._dims[axis] < 0:
        raise GraphError(
            f"{name}: the size of axis {axis} must be known, got shape {shown_shape(x)}"
        )
    return x._dims[axis]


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


def flat_unless(name: str, x: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """Return `x` and its checked axis, where None flattens it."""
    x = as_operand(x, name)
    return (merge_axes(x, x.ndim), 0) if axis is None else (x, check_axis(name, axis, x.ndim))
