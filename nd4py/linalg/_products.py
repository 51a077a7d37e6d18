"""The standard's forms of functions that the top level has with NumPy's arguments."""

from __future__ import annotations

from nd4py._ops import creation, products
from nd4py._prims.opdef import Array, ArrayLike, DType
from nd4py._prims.validation import check_operand
from nd4py.linalg._matrices import as_matrices


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """Return a read-only view of each matrix's diagonal, or of the one `offset` above it.

    >>> nd.linalg.diagonal([[[1, 2], [3, 4]]]).tolist()
    [[1, 4]]
    """
    return creation.diagonal(as_matrices(x, "diagonal"), offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    """Return the sum of each matrix's `diagonal`.

    >>> nd.linalg.trace([[[1, 2], [3, 4]]]).tolist()
    [5]
    """
    return creation.trace(as_matrices(x, "trace"), offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the matrix of each element of the vector `x1` times each of the vector `x2`.

    >>> nd.linalg.outer([1, 2], [1, 10]).tolist()
    [[1, 10], [2, 20]]
    """
    return products.outer(
        check_operand("outer", "x1", x1, 1, 1), check_operand("outer", "x2", x2, 1, 1)
    )
