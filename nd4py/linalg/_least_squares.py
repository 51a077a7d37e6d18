"""What drops small singular values: the rank, the pseudo-inverse and least squares."""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._ops.composite import composite
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.asserts import assert_shape
from nd4py._prims.complex import conjugate_if_complex
from nd4py._prims.dtypes import finfo, get_inexact_dtype, result_type
from nd4py._prims.logic import isfinite, isnan, where
from nd4py._prims.opdef import Array, ArrayLike, get_public_shape
from nd4py._prims.shape import cast, size, stop_gradient
from nd4py._prims.symbolic_shapes import make_shape, replace_size
from nd4py.linalg._gradients import wrap_adjoint_rule
from nd4py.linalg._matrices import (
    as_column,
    as_matrices,
    as_row,
    fill_nan_where,
    find_largest,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)
from nd4py.linalg._solving import prepare_system
from nd4py.linalg._svd import decomposed, singular_values


class LstsqResult(NamedTuple):
    """The solution, each column's sum of squared errors, and the matrix's rank and singular values."""

    solution: Any
    residuals: Any
    rank: Any
    singular_values: Any


def _compute_tolerance(x: Array, given: ArrayLike, name: str) -> Array:
    """Return a column of tolerances; by default, the longer side times the precision."""
    limits = finfo(x.dtype)
    if given is None:
        given = maximum(size(x, -2, limits.dtype), size(x, -1, limits.dtype)) * limits.eps
    given = as_operand(given, name)
    if given.dtype.is_complex:
        raise DataTypeError(f"{name}: a tolerance must be real, got {given.dtype}")
    dims = zip(reversed(given._dims), reversed(x._dims[:-2]), strict=False)
    if any(own != other and min(own, other) >= 0 and 1 not in (own, other) for own, other in dims):
        raise ShapeError(
            f"{name}: the tolerances must fit the stack {get_public_shape(x)[:-2]}, got shape {get_public_shape(given)}"
        )
    return as_column(cast(stop_gradient(given), limits.dtype))


def _choose_either(name: str, other_name: str, other: ArrayLike, rtol: ArrayLike) -> ArrayLike:
    if other is not None and rtol is not None:
        raise ValueError(f"{name}: takes {other_name} or rtol, got both")
    return rtol if other is None else other


def _mask_kept(s: Array, rtol: Array) -> Array:
    return (s > rtol * minimum(find_largest(s, (-1,)), finfo(s.dtype).max)) & (s > 0)


def _compute_reciprocals(s: Array, rtol: Array) -> Array:
    kept = _mask_kept(s, rtol)
    return fill_nan_where(where(kept, 1 / where(kept, s, 1), 0), ~isfinite(s) | isnan(rtol))


def _pull_back_matrix(grad: Array, u: Array, s: Array, vh: Array, rtol: Array) -> Array:
    """Carry back the gradient with respect to the pseudo-inverse's adjoint, `u * f(s) @ vh`.

    It takes divided differences of f, which unlike the vectors' gradients allow equal values.
    """
    f, kept = _compute_reciprocals(s, rtol), _mask_kept(s, rtol)
    mixed, product = as_row(kept) != as_column(kept), as_row(f) * as_column(f)
    gaps, sums = (where(mixed, as_row(s) + sign * as_column(s), 1) for sign in (-1, 1))
    even = where(mixed, (as_row(f) - as_column(f)) / gaps, -product)
    odd = where(mixed, (as_row(f) + as_column(f)) / sums, product)
    left, right = take_adjoint(u) @ grad, grad @ take_adjoint(vh)
    inner = left @ take_adjoint(vh)
    result = (
        u @ (even * (inner + take_adjoint(inner)) + odd * (inner - take_adjoint(inner))) @ vh / 2
    )
    if u._dims[-2] != s._dims[-1]:
        result = result + (right - u @ inner) * as_row(f) * as_row(f) @ vh
    if vh._dims[-1] != s._dims[-1]:
        result = result + u @ (as_column(f) * (as_column(f) * (left - inner @ vh)))
    return result


@wrap_adjoint_rule
def _pinv_grad(grad: Array, _out: Array, x: Array, rtol: Array) -> Array:
    return _pull_back_matrix(take_adjoint(grad), *decomposed(x, "pinv", False), rtol)


@composite(internal=True, grad=(_pinv_grad, None))
def _pinv(x: ArrayLike, rtol: ArrayLike, /) -> Array:
    """Return the pseudo-inverses, for a column of tolerances."""
    u, s, vh = decomposed(x, "pinv", False)
    return take_adjoint(vh) * as_row(_compute_reciprocals(s, rtol)) @ take_adjoint(u)


def pinv(
    x: ArrayLike, /, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> Array:
    """Return the pseudo-inverse. Singular values up to `rtol` times the largest count as 0.

    `rtol`, or by NumPy's name `rcond`, is by default the longer side times the type's `eps`.
    `hermitian` is NumPy's hint, and has no effect.

    >>> nd.linalg.pinv([[2, 0, 0], [0, 0, 0]]).tolist()
    [[0.5, 0.0], [0.0, 0.0], [0.0, 0.0]]
    """
    x, dtype = to_working_dtype(as_matrices(x, "pinv"), "pinv")
    return round_to_dtype(
        _pinv(x, _compute_tolerance(x, _choose_either("pinv", "rcond", rcond, rtol), "pinv")), dtype
    )


def matrix_rank(
    x: ArrayLike, /, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> Array:
    """Return how many singular values exceed `tol`, or `rtol` times the largest; see `pinv`.

    >>> nd.linalg.matrix_rank([[1, 2], [2, 4]])
    NDArray(1)
    """
    x = to_working_dtype(x, "matrix_rank")[0]
    x = x if x.ndim > 1 else x.reshape(1, -1)
    limit = _compute_tolerance(x, _choose_either("matrix_rank", "tol", tol, rtol), "matrix_rank")
    s = singular_values(x, "matrix_rank")
    return reductions.sum(_mask_kept(s, limit) if tol is None else s > limit, -1, DataType.LONG)


@wrap_adjoint_rule
def _lstsq_grad(grads: Any, _outs: Any, a: Array, b: Array, rtol: Array) -> list[Array | None]:
    (by_x, by_s), (u, s, vh) = grads, decomposed(a, "lstsq", False)
    by_a = reductions.unbroadcast(_pull_back_matrix(b @ take_adjoint(by_x), u, s, vh, rtol), a)
    by_b = u @ (as_column(_compute_reciprocals(s, rtol)) * (vh @ by_x))
    return [by_a + u * as_row(by_s) @ vh, by_b, None]


@composite(internal=True, grad=_lstsq_grad)
def _lstsq(a: ArrayLike, b: ArrayLike, rtol: ArrayLike, /) -> tuple[Array, Array]:
    """Return the shortest solutions and the singular values, for a column of tolerances."""
    u, s, vh = decomposed(a, "lstsq", False)
    return take_adjoint(vh) @ (as_column(_compute_reciprocals(s, rtol)) * (take_adjoint(u) @ b)), s


def lstsq(a: ArrayLike, b: ArrayLike, rcond: ArrayLike = None) -> LstsqResult:
    """Return the shortest `x` that minimises `norm(a @ x - b)`; `b` is one vector, or matrices.

    The other results are the sums of squared errors, the rank and the singular values. `rcond`
    is the `rtol` of `pinv`; a negative one stands for the type's `eps`.

    >>> x, residuals, rank, _ = nd.linalg.lstsq([[1], [1]], [1, 3])
    >>> x, residuals, rank
    (NDArray([2.]), NDArray([2.]), NDArray(1))
    """
    a, b = as_operand(a, "lstsq"), as_operand(b, "lstsq")
    dtype = get_inexact_dtype(result_type(a, b))
    a, b, finish = prepare_system("lstsq", a, b)
    like = make_shape(replace_size(b, -2, (a, a.ndim - 2)))
    b = assert_shape(b, like, "lstsq", "b must have the rows of a, and so shape")
    rtol = _compute_tolerance(a, rcond, "lstsq")
    rtol = where(rtol < 0, finfo(a.dtype).eps, rtol)
    x, s = _lstsq(a, b, rtol)
    errors = a @ x - b
    squares = reductions.sum((errors * conjugate_if_complex(errors)).real, -2)
    rank = reductions.sum(_mask_kept(s, rtol), -1, DataType.LONG)
    return LstsqResult(finish(x), round_to_dtype(squares, dtype), rank, round_to_dtype(s, dtype))
