"""Diagonals and triangles."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray, asarray, new_filled
from nd4py._core.devices import check_device
from nd4py._core.errors import ShapeError
from nd4py.ops._arguments import integer, operand
from nd4py.ops._creation import arange, positions
from nd4py.ops._dimensions import filled, sized, sizes_of
from nd4py.ops._logic import where
from nd4py.ops._picking import add_back, scatter
from nd4py.ops._record import Array, ArrayLike, DType, op
from nd4py.ops._replaying import replayed
from nd4py.ops._shapes import Order, broadcast_like, check_axis, expand_dims, transpose
from nd4py.ops._sizes import size
from nd4py.ops._wrapping import method, takes_out

__all__ = ["diag", "diagonal", "eye", "identity", "trace", "tril", "triu"]

_FAR = 2**61  # an offset beyond any size, to which a size can still be added


def _offset(name: str, what: str, k: int) -> int:
    return max(-_FAR, min(integer(name, what, k), _FAR))


@replayed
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
    k = _offset("eye", "k", k)
    matrix = new_filled("eye", (N, N if M is None else M), 0.0, dtype, order)
    places = _places(_diagonal(matrix, k), k)
    scatter(matrix, 1, places, "eye", 0, "set", out=matrix)  # type: ignore[call-arg]
    return matrix


def identity(n: int, dtype: DType | None = None) -> NDArray:
    """Return the identity matrix of size `n`; float64 by default.

    >>> nd.identity(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    return eye(n, dtype=dtype)


def _places(line: Array, offset: int) -> list[Array]:
    """Return the rows and the columns of a diagonal that is as long as the last axis of `line`."""
    steps = positions(line, -1)
    return [steps + max(-offset, 0), steps + max(offset, 0)]


def _diagonal_grad(grad: Array, _out: Array, x: Array, *, offset: int) -> Array:
    return add_back(grad, _places(grad, offset), x, "diagonal", -2)


@op("diagonal", internal=True, grad=(_diagonal_grad,))
def _diagonal(x: ArrayLike, /, offset: int) -> Array:
    """Return a read-only view of a diagonal of the last two axes."""


def _diagonal_of(name: str, x: ArrayLike, offset: int, axis1: int, axis2: int) -> Array:
    x = operand(name, "x", x, 2)
    pair = [check_axis(name, axis, x.ndim) for axis in (axis1, axis2)]
    if pair[0] == pair[1]:
        raise ShapeError(f"{name}: axis1 and axis2 must differ, got {axis1} and {axis2}")
    order = [*(axis for axis in range(x.ndim) if axis not in pair), *pair]
    return _diagonal(transpose(x, order), _offset(name, "offset", offset))


@method
def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Return a read-only view of the diagonal of two axes, or one `offset` above it, as the last axis.

    >>> nd.diagonal([[1, 2], [3, 4]]).tolist()
    [1, 4]
    """
    return _diagonal_of("diagonal", x, offset, axis1, axis2)


@method
@takes_out
@replayed
def trace(
    x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType | None = None
) -> Array:
    """Return the sum of `diagonal`.

    >>> nd.trace([[1, 2], [3, 4]])
    NDArray(5)
    """
    return _diagonal_of("trace", x, offset, axis1, axis2).sum(-1, dtype)


@replayed
def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """Return a matrix's diagonal `k`, or the matrix that has a vector as that diagonal.

    >>> nd.diag([1, 2]).tolist()
    [[1, 0], [0, 2]]
    """
    x, k = operand("diag", "x", x, 1, 2), _offset("diag", "k", k)
    if x.ndim == 2:
        return _diagonal(x, k)
    side = sizes_of(arange(size(x) + abs(k)) if k else x)
    return scatter(filled(side * 2, 0, x.dtype), x, _places(x, k), "diag", 0, "set")


@replayed
def _triangle(name: str, x: ArrayLike, k: int, lower: bool) -> Array:
    x = operand(name, "x", x, 1)
    if x.ndim == 1:
        x = broadcast_like(x, sized(sizes_of(x) * 2))
    rows, columns = expand_dims(positions(x, -2) + _offset(name, "k", k), 1), positions(x, -1)
    return where(columns <= rows if lower else columns >= rows, x, asarray(0, x.dtype))


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """Return each matrix with zeros above its diagonal `k`.

    >>> nd.tril([[1, 2], [3, 4]]).tolist()
    [[1, 0], [3, 4]]
    """
    return _triangle("tril", x, k, True)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """Return each matrix with zeros below its diagonal `k`.

    >>> nd.triu([[1, 2], [3, 4]]).tolist()
    [[1, 2], [0, 4]]
    """
    return _triangle("triu", x, k, False)
