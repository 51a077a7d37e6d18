"""The standard's forms of functions that the top level has with NumPy's arguments."""

from __future__ import annotations

from nd4py.linalg._inputs import matrices
from nd4py.ops import _contractions, _matrices
from nd4py.ops._arguments import operand
from nd4py.ops._record import Array, ArrayLike, DType


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a read-only view of each matrix's diagonal, or of the one `offset` above it.

    >>> nd.linalg.diagonal([[[1, 2], [3, 4]]]).tolist()
    [[1, 4]]
    """
    return _matrices.diagonal(matrices(x, "diagonal"), offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """Return the sum of each matrix's `diagonal`.

    >>> nd.linalg.trace([[[1, 2], [3, 4]]]).tolist()
    [5]
    """
    return _matrices.trace(matrices(x, "trace"), offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the matrix of each element of the vector `x1` times each of the vector `x2`.

    >>> nd.linalg.outer([1, 2], [1, 10]).tolist()
    [[1, 10], [2, 20]]
    """
    return _contractions.outer(operand("outer", "x1", x1, 1, 1), operand("outer", "x2", x2, 1, 1))
