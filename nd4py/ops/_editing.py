"""Removing, inserting and overwriting elements."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py.ops._arguments import flat_unless, known_size, operand
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import at_least, filled, moved, resized, sized, sizes_of
from nd4py.ops._index_arrays import as_indices, unravel_index
from nd4py.ops._logic import where
from nd4py.ops._picking import flatnonzero, scatter, take
from nd4py.ops._record import Array, ArrayLike
from nd4py.ops._scattering import indices_along
from nd4py.ops._shapes import broadcast_like, cast, concat, require_index, require_shape
from nd4py.ops._sizes import size
from nd4py.ops._sorting import argsort
from nd4py.ops._wrapping import renamed

__all__ = ["delete", "fill_diagonal", "insert", "put_along_axis"]


def _named_places(name: str, x: Array, axis: int, obj: Any) -> Array:
    return positions(x, axis)[obj] if isinstance(obj, slice) else as_operand(obj, name)


def delete(arr: ArrayLike, /, obj: Any, axis: int | None = None) -> Array:
    """Return a copy without the slices along `axis` that indices, a slice or a mask name.

    `axis=None` flattens `arr`.

    >>> nd.delete([[1, 2, 3], [4, 5, 6]], [0, -1], axis=1).tolist()
    [[2], [5]]
    """
    name = "delete"
    x, axis = flat_unless(name, arr, axis)
    places, kept = (
        _named_places(name, x, axis, obj),
        filled(sizes_of(x, [axis]), True, DataType.BOOL),
    )
    if places.dtype is DataType.BOOL:
        kept = ~require_shape(places, kept, name, "a mask must have the shape")
    else:
        kept = scatter(kept, False, [as_indices(name, "obj", places)], name, 0, "set")
    return take(x, flatnonzero(kept), axis)


def insert(arr: ArrayLike, /, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """Return a copy with `values` before the places along `axis` that indices, a slice or a mask name.

    One index takes any number of slices, and several take one each. `axis=None` flattens `arr`.

    >>> nd.insert([1, 2, 3], [1, 3], [10, 20]).tolist()
    [1, 10, 2, 3, 20]
    """
    name = "insert"
    x, axis = flat_unless(name, arr, axis)
    places = operand(name, "obj", _named_places(name, x, axis, obj), 0, 1)
    if places.dtype is DataType.BOOL:
        places = flatnonzero(operand(name, "a mask", places, 1))
    places, length = as_indices(name, "obj", places), size(x, axis)
    places = where((places < 0) & (places >= -length), places + length, places)
    places = require_index(places, arange(length + 1), name, "obj")
    new = operand(name, "values", as_operand(values, name, x.dtype), 0, x.ndim)
    new = at_least(cast(new, x.dtype), x.ndim)
    if not places.ndim:  # as in NumPy, the first axis of `values` then counts the slices
        new = moved(new, 0, axis)
    if not places.ndim or known_size(name, places, 0) == 1:
        places = broadcast_like(places, sized(sizes_of(new, [axis])))
    try:
        new = broadcast_like(new, sized(resized(x, axis, sizes_of(places)[0])))
    except ShapeError as error:
        raise renamed(error, name) from None
    # The sort is stable, so each new slice comes before the old one of its place.
    return take(concat([new, x], axis), argsort(concat([places, positions(x, axis)])), axis)


def _written(name: str, what: str, target: Any) -> Any:
    """Return the array that a function changes in place."""
    if not isinstance(target, Operand):
        raise TypeError(f"{name}: {what} must be an NDArray, got {type(target).__name__}")
    return target


def _assign(name: str, target: NDArray, key: Any, values: Any) -> None:
    try:
        target[key] = values
    except (ValueError, IndexError) as error:
        raise renamed(error, name) from None


def fill_diagonal(a: NDArray, /, val: ArrayLike, wrap: bool = False) -> None:
    """Write `val`, flattened and repeated as needed, where all indices of `a` are equal, in place.

    With `wrap`, the diagonal of a tall matrix starts again after skipping a row.

    >>> a = nd.zeros((2, 3), nd.int8)
    >>> nd.fill_diagonal(a, [1, 2])
    >>> a.tolist()
    [[1, 0, 0], [0, 2, 0]]
    """
    name = "fill_diagonal"
    a = _written(name, "a", a)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ShapeError(
            f"{name}: a must be a matrix, or have more axes of one size, got {a.shape}"
        )
    steps = arange(min(a.shape))
    key = (steps,) * a.ndim
    if wrap and a.ndim == 2:
        key = unravel_index(arange(0, a.size, a.shape[1] + 1), a.shape)
    line = as_operand(val, name, a.dtype).reshape(-1)
    if steps.size and not line.size:
        raise ShapeError(f"{name}: val must have at least one element, got 0")
    _assign(name, a, key, take(line, positions(key[0]) % line.size))


def put_along_axis(
    arr: NDArray, /, indices: ArrayLike, values: ArrayLike, axis: int | None
) -> None:
    """Write `values` where `take_along_axis` would read, in place.

    >>> a = nd.zeros((2, 2), nd.int8)
    >>> nd.put_along_axis(a, [[1], [0]], 7, axis=1)
    >>> a.tolist()
    [[0, 7], [7, 0]]
    """
    name = "put_along_axis"
    arr = _written(name, "arr", arr)
    x, along = flat_unless(name, arr, axis)
    key = [operand(name, "indices", as_indices(name, "indices", indices), x.ndim, x.ndim)]
    if axis is None:  # flattening may have copied, so the elements go back as a whole
        line = arr.flatten()
        _assign(name, line, key[0], values)
        _assign(name, arr, ..., line.reshape(arr.shape))
    else:
        _assign(name, arr, tuple(indices_along(x, key[0], along)), values)
