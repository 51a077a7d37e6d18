"""Removing, inserting and overwriting elements."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.decorators import rename_error
from nd4py._ops.scatter import make_indices_along
from nd4py._ops.searching import as_indices, unravel_index
from nd4py._ops.sorting import argsort
from nd4py._prims.asserts import assert_index, assert_shape
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import flatnonzero, scatter, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import broadcast_like, cast, concat
from nd4py._prims.symbolic_shapes import (
    broadcast_scalar,
    expand_to_rank,
    get_sizes,
    make_shape,
    move_axis,
    replace_size,
)
from nd4py._prims.validation import check_operand, flatten_if_no_axis, get_known_size


def _list_places(name: str, x: Array, axis: int, obj: Any) -> Array:
    return make_positions(x, axis)[obj] if isinstance(obj, slice) else as_operand(obj, name)


def delete(arr: ArrayLike, /, obj: Any, axis: int | None = None) -> Array:
    """Return a copy without the slices along `axis` that indices, a slice or a mask name.

    `axis=None` flattens `arr`.

    >>> nd.delete([[1, 2, 3], [4, 5, 6]], [0, -1], axis=1).tolist()
    [[2], [5]]
    """
    name = "delete"
    x, axis = flatten_if_no_axis(name, arr, axis)
    places = _list_places(name, x, axis, obj)
    kept = broadcast_scalar(get_sizes(x, [axis]), True, DataType.BOOL)
    if places.dtype is DataType.BOOL:
        kept = ~assert_shape(places, kept, name, "a mask must have the shape")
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
    x, axis = flatten_if_no_axis(name, arr, axis)
    places = check_operand(name, "obj", _list_places(name, x, axis, obj), 0, 1)
    if places.dtype is DataType.BOOL:
        places = flatnonzero(check_operand(name, "a mask", places, 1))
    places, length = as_indices(name, "obj", places), size(x, axis)
    places = where((places < 0) & (places >= -length), places + length, places)
    places = assert_index(places, arange(length + 1), name, "obj")
    new = check_operand(name, "values", as_operand(values, name, x.dtype), 0, x.ndim)
    new = expand_to_rank(cast(new, x.dtype), x.ndim)
    if not places.ndim:  # as in NumPy, the first axis of `values` then counts the slices
        new = move_axis(new, 0, axis)
    if not places.ndim or get_known_size(name, places, 0) == 1:
        places = broadcast_like(places, make_shape(get_sizes(new, [axis])))
    try:
        new = broadcast_like(new, make_shape(replace_size(x, axis, get_sizes(places)[0])))
    except ShapeError as error:
        raise rename_error(error, name) from None
    # The sort is stable, so each new slice comes before the old one of its place.
    return take(concat([new, x], axis), argsort(concat([places, make_positions(x, axis)])), axis)


def check_writable(name: str, what: str, target: Any) -> Any:
    """Return the array that a function changes in place."""
    if not isinstance(target, Operand):
        raise TypeError(f"{name}: {what} must be an NDArray, got {type(target).__name__}")
    return target


def assign(name: str, target: NDArray, key: Any, values: Any) -> None:
    """Do `target[key] = values` for the function `name`."""
    try:
        target[key] = values
    except (ValueError, IndexError) as error:
        raise rename_error(error, name) from None


def fill_diagonal(a: NDArray, /, val: ArrayLike, wrap: bool = False) -> None:
    """Write `val`, flattened and repeated as needed, where all indices of `a` are equal, in place.

    With `wrap`, the diagonal of a tall matrix starts again after skipping a row.

    >>> a = nd.zeros((2, 3), nd.int8)
    >>> nd.fill_diagonal(a, [1, 2])
    >>> a.tolist()
    [[1, 0, 0], [0, 2, 0]]
    """
    name = "fill_diagonal"
    a = check_writable(name, "a", a)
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
    assign(name, a, key, take(line, make_positions(key[0]) % line.size))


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
    arr = check_writable(name, "arr", arr)
    x, along = flatten_if_no_axis(name, arr, axis)
    key = [check_operand(name, "indices", as_indices(name, "indices", indices), x.ndim, x.ndim)]
    if axis is None:  # flattening may have copied, so the elements go back as a whole
        line = arr.flatten()
        assign(name, line, key[0], values)
        assign(name, arr, ..., line.reshape(arr.shape))
    else:
        assign(name, arr, tuple(make_indices_along(x, key[0], along)), values)
