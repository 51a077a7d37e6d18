"""Small compositions on stacks of matrices."""

from __future__ import annotations

import math

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.padding import pad_or_crop_axis
from nd4py._prims import reductions
from nd4py._prims.complex import conjugate_if_complex
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import finfo, get_inexact_dtype
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape, may_be_empty
from nd4py._prims.shape import broadcast_scalar_like, cast, concat


def take_adjoint(x: Array) -> Array:
    """Return the conjugate transpose."""
    return conjugate_if_complex(x).mT


def as_row(x: Array) -> Array:
    """Return vectors as matrices of one row, which scale the columns of others."""
    return x[..., None, :]


def as_column(x: Array) -> Array:
    """Return vectors as matrices of one column."""
    return x[..., None]


def count_steps_below_diagonal(x: Array) -> Array:
    """Return how far each place of a matrix is below the diagonal."""
    return as_column(make_positions(x, -2)) - make_positions(x, -1)


def make_identity_like(x: Array) -> Array:
    """Return one identity matrix of the size and type of those in `x`."""
    return cast(count_steps_below_diagonal(x) == 0, x.dtype)


def _pad_if_empty(x: Array, axes: tuple[int, ...], value: float) -> Array:
    for axis in axes:
        if may_be_empty(x._dims[axis]):
            x = concat(
                [x, broadcast_scalar_like(pad_or_crop_axis(x, axis, 1), value, x.dtype)], axis
            )
    return x


def find_largest(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the maximum of magnitudes, with the axes kept. That of none is 0."""
    return reductions.max(_pad_if_empty(x, axes, 0), axes, keepdims=True)


def find_smallest(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the minimum, with the axes kept. That of nothing is inf."""
    return reductions.min(_pad_if_empty(x, axes, math.inf), axes, keepdims=True)


def fill_nan_where(x: Array, condition: Array) -> Array:
    """Return `x` with NaN where `condition` holds, in every derivative too."""
    return x * cast(where(condition, math.nan, 1.0), finfo(x.dtype).dtype)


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
