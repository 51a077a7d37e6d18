"""What the gradient rules share."""

from __future__ import annotations

import functools
from typing import Any

from nd4py._core.arrays.lib import Operand
from nd4py._core.dtypes import DataType
from nd4py._ops.padding import pad_or_crop_axis
from nd4py._prims import reductions
from nd4py._prims.complex import conjugate_if_complex, from_parts
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, Rule
from nd4py._prims.shape import size, stop_gradient
from nd4py.linalg._matrices import (
    as_column,
    count_steps_below_diagonal,
    fill_nan_where,
    find_largest,
    take_adjoint,
)

_ROUNDINGS = 16  # roundings of a matrix's largest value, within which a difference means nothing


def take_lower_half(x: Array) -> Array:
    """Return the lower triangle with half of the diagonal."""
    below = count_steps_below_diagonal(x)
    return where(below > 0, x, where(below == 0, x * 0.5, 0))


def project_onto_lower(grad: Array) -> Array:
    """Turn the gradient with respect to a Hermitian matrix into that for its lower triangle, which LAPACK reads."""
    return take_lower_half(grad + take_adjoint(grad))


def estimate_rounding_error(x: Array, *axes: int) -> Array:
    """Return the size below which a value computed from these axes of `x` may be rounding alone."""
    return find_largest(abs(stop_gradient(x)), axes) * (_ROUNDINGS * finfo(x.dtype).eps)


def compute_off_diagonal_ratio(x: Array, gaps: Array, least: Array) -> Array:
    """Return `x / gaps` with a diagonal of zeros; NaN where a gap is within `least`."""
    diagonal = count_steps_below_diagonal(x) == 0
    gaps = fill_nan_where(where(diagonal, 1, gaps), (abs(gaps) <= least) & ~diagonal)
    return where(diagonal, 0, x / gaps)


def keep_determined_columns(grad: Array, like: Array) -> Array:
    """Cut a gradient to as many columns as `like` has.

    The others belong to vectors that only complete a basis. LAPACK's choice of them has no
    derivative, so the result is NaN if they were used.
    """
    kept = pad_or_crop_axis(grad, -1, like)
    if kept is grad:
        return grad
    used = (grad != 0) & (make_positions(grad, -1) >= size(like, -1, DataType.LONG))
    return fill_nan_where(kept, reductions.any(used, (-2, -1), keepdims=True))


def compute_phase_derivative(vectors: Array, grad: Array) -> Array:
    """Return the derivative of the loss by the phase of each column."""
    return reductions.sum(conjugate_if_complex(vectors) * grad, -2, keepdims=True).imag


def compute_phase_correction(vectors: Array, by_phase: Array) -> Array:
    """Return what the columns' gradient gains because their largest elements are kept real."""
    sizes = where(vectors.imag == 0, abs(stop_gradient(vectors.real)), 0)
    rows = as_column(make_positions(vectors, -2))
    # Counting down makes the first of equal elements win, and `find_largest` allows for no rows.
    rank = where(sizes == find_largest(sizes, (-2,)), 2**62 - rows, 0)
    pivot = rank == find_largest(rank, (-2,))
    return from_parts(0, where(pivot, -by_phase / where(pivot, vectors.real, 1), 0))


def wrap_adjoint_rule(rule: Rule) -> Rule:
    """Wrap a rule that is written with conjugate transposes, for the gradient `dx + i dy`."""

    def flipped(grads: Any) -> Any:
        if grads is None or isinstance(grads, Operand):
            return grads if grads is None else conjugate_if_complex(grads)
        return tuple(map(flipped, grads))

    @functools.wraps(rule)
    def ours(grads: Any, *arguments: Any, **attributes: Any) -> Any:
        return flipped(rule(flipped(grads), *arguments, **attributes))

    return ours


def of_gradient(name: str) -> str:
    """Return the name under which a rule's ops report their errors."""
    return name if name.startswith("the gradient") else f"the gradient of {name}"
