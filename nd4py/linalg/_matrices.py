"""Small compositions on stacks of matrices."""

from __future__ import annotations

import math

from nd4py.ops import _reductions
from nd4py.ops._complex import conjugated
from nd4py.ops._creation import positions
from nd4py.ops._fitting import fit_axis
from nd4py.ops._logic import where
from nd4py.ops._record import Array, may_be_empty
from nd4py.ops._shapes import cast, concat, filled_like
from nd4py.ops._types import finfo


def adjoint(x: Array) -> Array:
    """Return the conjugate transpose."""
    return conjugated(x).mT


def as_row(x: Array) -> Array:
    """Return vectors as matrices of one row, which scale the columns of others."""
    return x[..., None, :]


def as_column(x: Array) -> Array:
    """Return vectors as matrices of one column."""
    return x[..., None]


def steps_below_diagonal(x: Array) -> Array:
    """Return how far each place of a matrix is below the diagonal."""
    return as_column(positions(x, -2)) - positions(x, -1)


def identity_like(x: Array) -> Array:
    """Return one identity matrix of the size and type of those in `x`."""
    return cast(steps_below_diagonal(x) == 0, x.dtype)


def _never_empty(x: Array, axes: tuple[int, ...], value: float) -> Array:
    for axis in axes:
        if may_be_empty(x._dims[axis]):
            x = concat([x, filled_like(fit_axis(x, axis, 1), value, x.dtype)], axis)
    return x


def largest(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the maximum of magnitudes, with the axes kept. That of none is 0."""
    return _reductions.max(_never_empty(x, axes, 0), axes, keepdims=True)


def smallest(x: Array, axes: tuple[int, ...]) -> Array:
    """Return the minimum, with the axes kept. That of nothing is inf."""
    return _reductions.min(_never_empty(x, axes, math.inf), axes, keepdims=True)


def nan_where(x: Array, condition: Array) -> Array:
    """Return `x` with NaN where `condition` holds, in every derivative too."""
    return x * cast(where(condition, math.nan, 1.0), finfo(x.dtype).dtype)
