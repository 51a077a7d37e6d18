"""What the functions and their gradient rules share.

The ops here take only LAPACK's four types, and the name of the function that they speak for.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from nd4py._core.arrays.lib import Operand, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py.ops import _reductions
from nd4py.ops._complex import conjugated, from_parts
from nd4py.ops._creation import positions
from nd4py.ops._fitting import fit_axis
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, Rule, may_be_empty, shown_shape
from nd4py.ops._shapes import cast, concat, filled_like, size, stop_gradient
from nd4py.ops._types import finfo, inexact_dtype

_NOISE = 16  # roundings of a matrix's largest value, within which a difference means nothing


def working(x: ArrayLike, name: str) -> tuple[Array, DataType]:
    """Return `x` in the type that it is computed in, and the type of the results."""
    x = as_operand(x, name)
    dtype = inexact_dtype(x.dtype)
    return cast(x, _reductions.working_dtype(dtype)), dtype


def rounded(x: Array, dtype: DataType) -> Array:
    """Return a result in its input's 16-bit type, if it had one."""
    return cast(x, dtype) if dtype.width == 2 and not x.dtype.is_complex else x


def matrices(x: ArrayLike, name: str) -> Array:
    """Return `x` as an operand of at least two axes."""
    x = as_operand(x, name)
    if x.ndim < 2:
        raise ShapeError(f"{name}: needs a matrix or a stack of them, got shape {shown_shape(x)}")
    return x  # type: ignore[no-any-return]


def adjoint(x: Array) -> Array:
    """Return the conjugate transpose."""
    return conjugated(x).mT


def as_row(x: Array) -> Array:
    """Return vectors as matrices of one row, which scale the columns of others."""
    return x[..., None, :]


def as_column(x: Array) -> Array:
    """Return vectors as matrices of one column."""
    return x[..., None]


def depth(x: Array) -> Array:
    """Return how far each place of a matrix is below the diagonal."""
    return as_column(positions(x, -2)) - positions(x, -1)


def identity_like(x: Array) -> Array:
    """Return one identity matrix of the size and type of those in `x`."""
    return cast(depth(x) == 0, x.dtype)


def lower_half(x: Array) -> Array:
    """Return the lower triangle with half of the diagonal."""
    below = depth(x)
    return where(below > 0, x, where(below == 0, x * 0.5, 0))


def onto_lower(grad: Array) -> Array:
    """Turn the gradient by a Hermitian matrix into that by its lower triangle, which LAPACK reads."""
    return lower_half(grad + adjoint(grad))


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


def noise(x: Array, *axes: int) -> Array:
    """Return the size below which a value computed from these axes of `x` may be rounding alone."""
    return largest(abs(stop_gradient(x)), axes) * (_NOISE * finfo(x.dtype).eps)


def spoiled(x: Array, condition: Array) -> Array:
    """Return `x` with NaN where `condition` holds, in every derivative too."""
    return x * cast(where(condition, math.nan, 1.0), finfo(x.dtype).dtype)


def off_diagonal_ratio(x: Array, gaps: Array, least: Array) -> Array:
    """Return `x / gaps` with a diagonal of zeros; NaN where a gap is lost in the noise."""
    diagonal = depth(x) == 0
    gaps = spoiled(where(diagonal, 1, gaps), (abs(gaps) <= least) & ~diagonal)
    return where(diagonal, 0, x / gaps)


def determined_columns(grad: Array, like: Array) -> Array:
    """Cut a gradient to as many columns as `like` has.

    The others belong to vectors that only complete a basis. LAPACK's choice of them has no
    derivative, so the result is NaN if they were used.
    """
    kept = fit_axis(grad, -1, like)
    if kept is grad:
        return grad
    used = (grad != 0) & (positions(grad, -1) >= size(like, -1, DataType.LONG))
    return spoiled(kept, _reductions.any(used, (-2, -1), keepdims=True))


def turning(vectors: Array, grad: Array) -> Array:
    """Return the derivative of the loss by the phase of each column."""
    return _reductions.sum(conjugated(vectors) * grad, -2, keepdims=True).imag


def phase_correction(vectors: Array, by_phase: Array) -> Array:
    """Return what the columns' gradient gains because their largest elements are kept real."""
    sizes = where(vectors.imag == 0, abs(stop_gradient(vectors.real)), 0)
    rows = as_column(positions(vectors, -2))
    # Counting down makes the first of equal elements win, and `largest` allows for no rows.
    rank = where(sizes == largest(sizes, (-2,)), 2**62 - rows, 0)
    pivot = rank == largest(rank, (-2,))
    return from_parts(0, where(pivot, -by_phase / where(pivot, vectors.real, 1), 0))


def by_adjoints(rule: Rule) -> Rule:
    """Wrap a rule that is written with conjugate transposes, for the gradient `dx + i dy`."""

    def flipped(grads: Any) -> Any:
        if grads is None or isinstance(grads, Operand):
            return grads if grads is None else conjugated(grads)
        return tuple(map(flipped, grads))

    @functools.wraps(rule)
    def ours(grads: Any, *arguments: Any, **settings: Any) -> Any:
        return flipped(rule(flipped(grads), *arguments, **settings))

    return ours


def of_gradient(name: str) -> str:
    """Return the name under which a rule's ops report their errors."""
    return name if name.startswith("the gradient") else f"the gradient of {name}"
