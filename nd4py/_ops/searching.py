"""Finding elements, and making and converting arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import NDArray, Operand, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.decorators import method
from nd4py._prims import logic
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import arange
from nd4py._prims.gather_scatter import flatnonzero, gather_nd
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, Ints, op, publish_as
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import cast, concat, expand_dims
from nd4py._prims.symbolic_shapes import expand_to_rank
from nd4py._prims.validation import check_axes, check_integer, check_operand, is_sequence

Side = Literal["left", "right"]


@method
def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """Return, for each axis, the indices of the elements that are not zero.

    >>> [indices.tolist() for indices in nd.nonzero([[0, 3], [4, 5]])]
    [[0, 1, 1], [1, 0, 1]]
    """
    x = check_operand("nonzero", "x", x, 1)
    if x.ndim == 1:
        return (flatnonzero(x),)
    rest, found = flatnonzero(x), []
    for axis in range(x.ndim - 1, 0, -1):
        outer = rest // size(x, axis)
        found.append(rest - outer * size(x, axis))
        rest = outer
    return (rest, *reversed(found))


def argwhere(x: ArrayLike, /) -> Array:
    """Return a row of indices for each element that is not zero.

    >>> nd.argwhere([[0, 3], [4, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    x = as_operand(x, "argwhere")
    columns = [expand_dims(indices, 1) for indices in nonzero(expand_to_rank(x, 1))]
    return concat(columns, 1)[:, : x.ndim]


@publish_as(logic.where)
def where(
    condition: ArrayLike, x1: ArrayLike = None, x2: ArrayLike = None, /, *, out: Any = None
) -> Any:
    """Return `x1` where `condition` is true and `x2` elsewhere; without them, `nonzero(condition)`.

    >>> nd.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """
    if x1 is None and x2 is None and out is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where: needs both x1 and x2, or neither, got one")
    return logic.where(condition, x1, x2, out=out)  # type: ignore[call-arg]


def count_nonzero(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return the number of elements that are not zero.

    >>> nd.count_nonzero([[0, 3], [4, 5]], axis=0).tolist()
    [1, 2]
    """
    x = cast(as_operand(x, "count_nonzero"), DataType.BOOL)
    axes = None if axis is None else check_axes("count_nonzero", axis, x.ndim)
    return x.sum(axes, keepdims=keepdims)  # type: ignore[no-any-return]


@op("searchsorted", name="searchsorted", promotes=True, widens=True, no_grad=DISCRETE)
def search(table: ArrayLike, values: ArrayLike, /, side: Side = "left") -> Array:
    """The op behind `searchsorted`, which has no `sorter`."""


@method
@publish_as(search)
def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: Side = "left", sorter: ArrayLike | None = None
) -> Array:
    """Return where each of `x2` would go in the ascending vector `x1`: before its equals, or after.

    `sorter` holds the indices that sort `x1`, if it is not sorted. NaN is greater than any number.

    >>> nd.searchsorted([1, 2, 2, 5], [2, 9], side="right").tolist()
    [3, 4]
    """
    return search(x1 if sorter is None else gather_nd(x1, [sorter], "searchsorted", 0), x2, side)


Order = Literal["C", "F"]


Mode = Literal["raise", "wrap", "clip"]


def as_indices(name: str, what: str, x: ArrayLike) -> Array:
    """Return integers as int64."""
    given = as_operand(x, name)
    if not given.dtype.is_int_type and 0 not in given._dims:  # [] is float64
        raise DataTypeError(f"{name}: {what} must be integers, got {given.dtype}")
    wide = cast(given, DataType.LONG)
    if given.dtype is not DataType.UINT64:
        return wide
    lowest = find_extreme(wide, "min", 0)
    return assert_that(wide, lowest >= 0, cast(lowest, given.dtype), name, f"{what} must fit int64")


def apply_index_mode(name: str, what: str, x: ArrayLike, length: Any, mode: Mode) -> Array:
    """Return int64 indices, wrapped or clipped into an axis of this length unless `mode` is "raise"."""
    if mode not in get_args(Mode):
        raise ValueError(f"{name}: mode must be one of {get_args(Mode)}, got {mode!r}")
    index = as_indices(name, what, x)
    if mode == "raise":
        return index
    return index % length if mode == "wrap" else maximum(minimum(index, length - 1), 0)


def _check_below(name: str, what: str, x: Array, limit: Any) -> Array:
    lowest, highest = find_extreme(x, "min", 0), find_extreme(x, "max", -1)
    x = assert_that(x, lowest >= 0, lowest, name, f"{what} must not be negative")
    shown = limit if isinstance(limit, int) else "the size"
    return assert_that(x, highest < limit, highest, name, f"{what} must be below {shown}")


def _list_sizes(name: str, what: str, shape: Any, order: str) -> list[Any]:
    """Return the sizes of a shape, which may be variables, from the slowest axis to the fastest."""
    if order not in get_args(Order):
        raise ValueError(f"{name}: order must be 'C' or 'F', got {order!r}")
    sizes = [
        as_indices(name, what, n)
        if isinstance(n, Operand) and not isinstance(n, NDArray)
        else check_integer(name, what, n, 0)
        for n in (shape if is_sequence(shape) else [shape])
    ]
    if math.prod(n for n in sizes if isinstance(n, int) and n) >= 2**63:
        raise ShapeError(f"{name}: {what} must have fewer than 2**63 elements, got {shape}")
    return sizes if order == "C" else sizes[::-1]


def unravel_index(indices: ArrayLike, shape: Any, order: Order = "C") -> tuple[Array, ...]:
    """Return, for each axis of `shape`, the indices of the elements at these flat places.

    >>> [x.tolist() for x in nd.unravel_index([1, 5], (2, 3))]
    [[0, 1], [1, 2]]
    """
    name = "unravel_index"
    sizes = _list_sizes(name, "shape", shape, order)
    rest = _check_below(name, "indices", as_indices(name, "indices", indices), math.prod(sizes))
    if not sizes and rest.ndim:
        raise ShapeError(f"{name}: indices must be one number for shape (), got {rest.ndim} axes")
    found = []
    for length in reversed(sizes):
        rest, index = divmod(rest, length)
        found.append(index)
    return tuple(reversed(found) if order == "C" else found)


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: Any,
    mode: Mode | Sequence[Mode] = "raise",
    order: Order = "C",
) -> Array:
    """Return the flat places of the elements that one array of indices per axis of `dims` names.

    `mode`, or one for each axis, says what becomes of an index that is out of range.

    >>> nd.ravel_multi_index(([0, 1], [1, 2]), (2, 3)).tolist()
    [1, 5]
    """
    name = "ravel_multi_index"
    sizes = _list_sizes(name, "dims", dims, order)
    modes: list[Any] = list(mode) if is_sequence(mode) else [mode] * len(sizes)
    if len(modes) != len(sizes) or any(one not in get_args(Mode) for one in modes):
        raise ValueError(
            f"{name}: mode must be one of {get_args(Mode)}, or one per axis, got {mode!r}"
        )
    count = len(multi_index) if is_sequence(multi_index) else type(multi_index).__name__
    if count != len(sizes):
        raise ShapeError(f"{name}: multi_index must have {len(sizes)} arrays, got {count}")
    pairs = list(zip(multi_index, modes, strict=True))
    flat: Array = asarray(0)
    for length, (given, how) in zip(sizes, pairs if order == "C" else pairs[::-1], strict=True):
        index = apply_index_mode(name, "multi_index", given, length, how)
        flat = flat * length + _check_below(name, "multi_index", index, length)
    return flat


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Return vectors of indices, or masks, shaped so that together they index every combination.

    >>> nd.arange(9).reshape(3, 3)[nd.ix_([0, 2], [False, True, True])].tolist()
    [[1, 2], [7, 8]]
    """
    mesh = []
    for axis, given in enumerate(args):
        vector = check_operand("ix_", "each argument", given, 1, 1)
        if vector.dtype is DataType.BOOL:
            vector = flatnonzero(vector)
        elif vector._dims == (0,) and not isinstance(given, Operand):
            vector = cast(vector, DataType.LONG)
        mesh.append(expand_dims(vector, [other for other in range(len(args)) if other != axis]))
    return tuple(mesh)


def _list_triangle_indices(name: str, n: int, k: int, m: int | None, lower: bool) -> Any:
    n = check_integer(name, "n", n, 0)
    m = n if m is None else check_integer(name, "m", m, 0)
    edge, columns = arange(n)[:, None] + max(-n, min(check_integer(name, "k", k), m)), arange(m)
    return nonzero(columns <= edge if lower else columns >= edge)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[NDArray, NDArray]:
    """Return the rows and the columns of what `tril` keeps of an `n` by `m` matrix, by default square.

    >>> [x.tolist() for x in nd.tril_indices(2)]
    [[0, 1, 1], [0, 0, 1]]
    """
    rows, columns = _list_triangle_indices("tril_indices", n, k, m, True)
    return rows, columns


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[NDArray, NDArray]:
    """As `tril_indices`, for `triu`.

    >>> [x.tolist() for x in nd.triu_indices(3, 1)]
    [[0, 0, 1], [1, 2, 2]]
    """
    rows, columns = _list_triangle_indices("triu_indices", n, k, m, False)
    return rows, columns
