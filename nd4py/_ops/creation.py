"""Evenly spaced numbers, diagonals and triangles."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, as_operand, asarray, new_filled
from nd4py._core.devices import check_device
from nd4py._core.dtypes import DataType, as_data_type
from nd4py._core.errors import ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.decorators import method, takes_out
from nd4py._prims.arithmetic import multiply
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import get_inexact_dtype, get_real_dtype, promote_operands, promote_types
from nd4py._prims.gather_scatter import scatter, scatter_add_zeros
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints, op
from nd4py._prims.shape import Order, broadcast_like, cast, check_axis, expand_dims, transpose
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    broadcast_scalar,
    get_sizes,
    make_shape,
    move_axis,
)
from nd4py._prims.validation import check_integer, check_operand

_FAR = 2**61  # an offset beyond any size, to which a size can still be added


def _check_offset(name: str, what: str, k: int) -> int:
    return max(-_FAR, min(check_integer(name, what, k), _FAR))


def _new_diagonal(name: str, shape: Ints, k: int, values: Any, dtype: Any, order: Order) -> NDArray:
    """Return a matrix of zeros with `values` on its diagonal `k`."""
    matrix = new_filled(name, shape, 0.0, dtype, order)
    lines, k = (matrix, k) if order in ("C", "c") else (matrix.T, -k)
    if k < (width := lines.shape[1]):
        start = k if k > 0 else -k * width
        lines.reshape(-1)[start : (width - k) * width : width + 1] = values
    return matrix


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DType | None = None,
    order: Order = "C",
    *,
    device: str | None = None,
) -> NDArray:
    """Return an `N` by `M` matrix with ones on its diagonal, or `k` places above it; float64 by default.

    >>> nd.eye(2, 3, k=1, dtype=nd.int8).tolist()
    [[0, 1, 0], [0, 0, 1]]
    """
    check_device("eye", device)
    shape = N, N if M is None else M
    return _new_diagonal("eye", shape, check_integer("eye", "k", k), 1, dtype, order)


def identity(n: int, dtype: DType | None = None) -> NDArray:
    """Return the identity matrix of size `n`; float64 by default.

    >>> nd.identity(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return eye(n, dtype=dtype)


def _list_places(line: Array, offset: int) -> list[Array]:
    """Return the rows and the columns of a diagonal that is as long as the last axis of `line`."""
    steps = make_positions(line, -1)
    return [steps + max(-offset, 0), steps + max(offset, 0)]


def _diagonal_grad(grad: Array, _out: Array, x: Array, *, offset: int) -> Array:
    return scatter_add_zeros(grad, _list_places(grad, offset), x, "diagonal", -2)


@op("diagonal", internal=True, grad=(_diagonal_grad,))
def _diagonal(x: ArrayLike, /, offset: int) -> Array:
    """Return a read-only view of a diagonal of the last two axes."""


def _view_diagonal(name: str, x: ArrayLike, offset: int, axis1: int, axis2: int) -> Array:
    x = check_operand(name, "x", x, 2)
    pair = check_axis(name, axis1, x.ndim), check_axis(name, axis2, x.ndim)
    if pair[0] == pair[1]:
        raise ShapeError(f"{name}: axis1 and axis2 must differ, got {axis1} and {axis2}")
    if pair != (x.ndim - 2, x.ndim - 1):
        x = transpose(x, [*(axis for axis in range(x.ndim) if axis not in pair), *pair])
    return _diagonal(x, _check_offset(name, "offset", offset))


@method
def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a read-only view of the diagonal of two axes, or one `offset` above it, as the last axis.

    >>> nd.diagonal([[1, 2], [3, 4]]).tolist()
    [1, 4]
    """
    return _view_diagonal("diagonal", x, offset, axis1, axis2)


@method
@takes_out
def trace(
    x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType | None = None
) -> Array:
    """Return the sum of `diagonal`.

    >>> nd.trace([[1, 2], [3, 4]])
    NDArray(5)
    """
    return _view_diagonal("trace", x, offset, axis1, axis2).sum(-1, dtype)


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """Return a matrix's diagonal `k`, or the matrix that has a vector as that diagonal.

    >>> nd.diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    """
    x, k = check_operand("diag", "x", x, 1, 2), _check_offset("diag", "k", k)
    if x.ndim == 2:
        return _diagonal(x, k)
    if isinstance(x, NDArray):
        return _new_diagonal("diag", (x.size + abs(k),) * 2, k, x, x.dtype, "C")
    side = get_sizes(arange(size(x) + abs(k)) if k else x)
    return scatter(broadcast_scalar(side * 2, 0, x.dtype), x, _list_places(x, k), "diag", 0, "set")


def _keep_triangle(name: str, x: ArrayLike, k: int, lower: bool) -> Array:
    x = check_operand(name, "x", x, 1)
    if x.ndim == 1:
        x = broadcast_like(x, make_shape(get_sizes(x) * 2))
    rows = expand_dims(make_positions(x, -2) + _check_offset(name, "k", k), 1)
    columns = make_positions(x, -1)
    return where(columns <= rows if lower else columns >= rows, x, asarray(0, x.dtype))


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Return each matrix with zeros above its diagonal `k`.

    >>> nd.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    return _keep_triangle("tril", x, k, True)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Return each matrix with zeros below its diagonal `k`.

    >>> nd.triu([[1, 2], [3, 4]]).tolist()
    [[1, 2], [0, 4]]
    """
    return _keep_triangle("triu", x, k, False)


_SINGLES = DataType.FLOAT, DataType.COMPLEX64


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType | None = None,
    axis: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """Return `num` evenly spaced numbers from `start` to `stop`, along a new `axis`.

    Without `endpoint`, `stop` is left out. With `retstep`, the step is returned too.

    >>> nd.linspace(0, 1, 5).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    check_device("linspace", device)
    num = check_integer("linspace", "num", num, 0)
    scale: Any
    first, last = (float(x) if type(x) is int else x for x in (start, stop))
    if type(first) is type(last) is float and math.isfinite(last - first):
        own, working, scale, rank = DataType.DOUBLE, DataType.DOUBLE, 1.0, 0
    else:
        first, last = promote_operands("linspace", first, last)
        own = get_inexact_dtype(first.dtype)
        # As in NumPy, single precision is computed in, but only while it can count the places exactly.
        working = own if own in _SINGLES and num <= 2**24 else promote_types(own, DataType.DOUBLE)
        first, last = cast(first, working), cast(last, working)
        # The distance alone may overflow.
        scale = cast(where(isfinite(last - first), 1.0, 2.0), get_real_dtype(working))
        rank = scale.ndim
    dtype = own if dtype is None else as_data_type(dtype, "linspace: dtype")
    steps = max(num - bool(endpoint), 0)
    step = (last / scale - first / scale) / max(steps, 1)
    values = arange(num, dtype=DataType.DOUBLE)
    if type(step) is float:
        values *= step
    else:
        places = align_to_axis(cast(values, working), 0, rank + 1)
        values = places * step
        if working in _SINGLES and (not isinstance(step, NDArray) or (step == 0).any()):
            # The step alone may underflow.
            distance = last / scale - first / scale
            values = where(step == 0, places / max(steps, 1) * distance, values)
    values += first / scale
    if type(scale) is not float and (not isinstance(scale, NDArray) or (scale != 1).any()):
        values *= scale
    for place, end in ((steps, last), (0, first)):
        if place < num and isinstance(values, NDArray):
            values[place] = end
        elif place < num:
            values = values.at[place].set(end)
    values = cast(values // 1 if dtype.is_int_type else values, dtype)
    values = move_axis(values, 0, check_axis("linspace", axis, values.ndim))
    return (values, cast(multiply(step, scale if steps else math.nan), own)) if retstep else values


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DType | None = None,
    axis: int = 0,
) -> Array:
    """Return `base` to the powers `linspace(start, stop, num, endpoint)`, along a new `axis`.

    >>> nd.logspace(0, 2, 3).tolist()
    [1.0, 10.0, 100.0]
    """
    bases = base if type(base) in (int, float) else as_operand(base, "logspace")
    bases = bases[..., None] if getattr(bases, "ndim", 0) else bases
    values: Array = bases ** linspace(start, stop, num, endpoint, axis=-1)
    values = move_axis(values, -1, check_axis("logspace", axis, values.ndim))
    return values if dtype is None else cast(values, as_data_type(dtype, "logspace: dtype"))
