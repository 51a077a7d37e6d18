"""Making and converting arrays of indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import NDArray, Operand, as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py.ops._arguments import integer, is_sequence, operand
from nd4py.ops._arithmetic import maximum, minimum
from nd4py.ops._creation import arange
from nd4py.ops._picking import flatnonzero
from nd4py.ops._record import Array, ArrayLike
from nd4py.ops._reductions import extreme_or
from nd4py.ops._searching import nonzero
from nd4py.ops._shapes import cast, expand_dims, require

__all__ = ["ix_", "ravel_multi_index", "tril_indices", "triu_indices", "unravel_index"]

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
    lowest = extreme_or(wide, "min", 0)
    return require(wide, lowest >= 0, cast(lowest, given.dtype), name, f"{what} must fit int64")


def _below(name: str, what: str, x: Array, limit: Any) -> Array:
    lowest, highest = extreme_or(x, "min", 0), extreme_or(x, "max", -1)
    x = require(x, lowest >= 0, lowest, name, f"{what} must not be negative")
    shown = limit if isinstance(limit, int) else "the size"
    return require(x, highest < limit, highest, name, f"{what} must be below {shown}")


def _sizes(name: str, what: str, shape: Any, order: str) -> list[Any]:
    """Return the sizes of a shape, which may be variables, from the slowest axis to the fastest."""
    if order not in get_args(Order):
        raise ValueError(f"{name}: order must be 'C' or 'F', got {order!r}")
    sizes = [
        as_indices(name, what, n)
        if isinstance(n, Operand) and not isinstance(n, NDArray)
        else integer(name, what, n, 0)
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
    sizes = _sizes(name, "shape", shape, order)
    rest = _below(name, "indices", as_indices(name, "indices", indices), math.prod(sizes))
    if not sizes and rest.ndim:
        raise ShapeError(f"{name}: indices must be one number for shape (), got {rest.ndim} axes")
    found = []
    for size in reversed(sizes):
        rest, index = divmod(rest, size)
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
    sizes = _sizes(name, "dims", dims, order)
    modes = list(mode) if is_sequence(mode) else [mode] * len(sizes)
    if len(modes) != len(sizes) or any(one not in get_args(Mode) for one in modes):
        raise ValueError(
            f"{name}: mode must be one of {get_args(Mode)}, or one per axis, got {mode!r}"
        )
    count = len(multi_index) if is_sequence(multi_index) else type(multi_index).__name__
    if count != len(sizes):
        raise ShapeError(f"{name}: multi_index must have {len(sizes)} arrays, got {count}")
    pairs = list(zip(multi_index, modes, strict=True))
    flat: Array = asarray(0)
    for size, (given, how) in zip(sizes, pairs if order == "C" else pairs[::-1], strict=True):
        index = as_indices(name, "multi_index", given)
        if how != "raise":
            index = index % size if how == "wrap" else maximum(minimum(index, size - 1), 0)
        flat = flat * size + _below(name, "multi_index", index, size)
    return flat


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Return vectors of indices, or masks, shaped so that together they index every combination.

    >>> nd.arange(9).reshape(3, 3)[nd.ix_([0, 2], [False, True, True])].tolist()
    [[1, 2], [7, 8]]
    """
    mesh = []
    for axis, given in enumerate(args):
        vector = operand("ix_", "each argument", given, 1, 1)
        if vector.dtype is DataType.BOOL:
            vector = flatnonzero(vector)
        elif vector._dims == (0,) and not isinstance(given, Operand):
            vector = cast(vector, DataType.LONG)
        mesh.append(expand_dims(vector, [other for other in range(len(args)) if other != axis]))
    return tuple(mesh)


def _triangle(name: str, n: int, k: int, m: int | None, lower: bool) -> Any:
    n = integer(name, "n", n, 0)
    m = n if m is None else integer(name, "m", m, 0)
    edge, columns = arange(n)[:, None] + max(-n, min(integer(name, "k", k), m)), arange(m)
    return nonzero(columns <= edge if lower else columns >= edge)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[NDArray, NDArray]:
    """Return the rows and the columns of what `tril` keeps of an `n` by `m` matrix, by default square.

    >>> [x.tolist() for x in nd.tril_indices(2)]
    [[0, 1, 1], [0, 0, 1]]
    """
    rows, columns = _triangle("tril_indices", n, k, m, True)
    return rows, columns


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[NDArray, NDArray]:
    """As `tril_indices`, for `triu`.

    >>> [x.tolist() for x in nd.triu_indices(3, 1)]
    [[0, 0, 1], [1, 2, 2]]
    """
    rows, columns = _triangle("triu_indices", n, k, m, False)
    return rows, columns
