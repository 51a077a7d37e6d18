"""The checks and casts around each function.

The ops of this package take only LAPACK's four types, and the name of the function that they speak for.
"""

from __future__ import annotations

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._prims import reductions
from nd4py._prims.dtypes import get_inexact_dtype
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.shape import cast


def to_working_dtype(x: ArrayLike, name: str) -> tuple[Array, DataType]:
    """Return `x` in the type that it is computed in, and the type of the results."""
    x = as_operand(x, name)
    dtype = get_inexact_dtype(x.dtype)
    return cast(x, reductions.get_working_dtype(dtype)), dtype


def round_to_dtype(x: Array, dtype: DataType) -> Array:
    """Return a result in its input's 16-bit type, if it had one."""
    return cast(x, dtype) if dtype.width == 2 and not x.dtype.is_complex else x


def as_matrices(x: ArrayLike, name: str) -> Array:
    """Return `x` as an operand of at least two axes."""
    x = as_operand(x, name)
    if x.ndim < 2:
        raise ShapeError(
            f"{name}: needs a matrix or a stack of them, got shape {get_public_shape(x)}"
        )
    return x  # type: ignore[no-any-return]
