"""The singular value decomposition."""

from __future__ import annotations

from typing import Any, NamedTuple

from nd4py._ops.padding import pad_or_crop_axis
from nd4py._prims.creation import zeros_like
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py.linalg._gradients import (
    compute_off_diagonal_ratio,
    compute_phase_correction,
    compute_phase_derivative,
    estimate_rounding_error,
    keep_determined_columns,
    wrap_adjoint_rule,
)
from nd4py.linalg._matrices import (
    as_column,
    as_row,
    count_steps_below_diagonal,
    fill_nan_where,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)


class SVDResult(NamedTuple):
    """The matrix is `U * S[..., None, :] @ Vh`, without the vectors that only complete a basis."""

    U: Any
    S: Any
    Vh: Any


def _vectors_grad(by_u: Array, by_v: Array, u: Array, s: Array, v: Array) -> Array:
    if v.dtype.is_complex:
        by_v = by_v + compute_phase_correction(
            v, compute_phase_derivative(u, by_u) + compute_phase_derivative(v, by_v)
        )
    least = estimate_rounding_error(s, -1)
    positive = as_row(fill_nan_where(s, s <= least))
    along_u, along_v = take_adjoint(u) @ by_u, take_adjoint(v) @ by_v
    left, right = (along_u - take_adjoint(along_u)) / 2, (along_v - take_adjoint(along_v)) / 2
    inner = compute_off_diagonal_ratio(left + right, as_row(s) - as_column(s), as_row(least))
    inner = inner + compute_off_diagonal_ratio(
        left - right, as_row(s) + as_column(s), as_row(least)
    )
    if v.dtype.is_complex:
        inner = inner + where(count_steps_below_diagonal(inner) == 0, left, 0) / positive
    result = u @ inner @ take_adjoint(v)
    if u._dims[-2] != s._dims[-1]:
        result = result + (by_u - u @ along_u) / positive @ take_adjoint(v)
    if v._dims[-2] != s._dims[-1]:
        result = result + u @ take_adjoint((by_v - v @ along_v) / positive)
    return result


@wrap_adjoint_rule
def _svd_grad(grads: Any, outs: Any, _x: Array, **_: Any) -> Array:
    (by_u, by_s, by_vh), (u, s, vh) = grads, outs
    u, v = pad_or_crop_axis(u, -1, s), pad_or_crop_axis(take_adjoint(vh), -1, s)
    result: Any = 0 if by_s is None else u * as_row(by_s) @ take_adjoint(v)
    if by_u is not None or by_vh is not None:
        by_u = zeros_like(u) if by_u is None else keep_determined_columns(by_u, s)
        by_v = zeros_like(v) if by_vh is None else keep_determined_columns(take_adjoint(by_vh), s)
        result = result + _vectors_grad(by_u, by_v, u, s, v)
    return result  # type: ignore[no-any-return]


@op("svd", name="svd", internal=True, grad=(_svd_grad,), materialize_grads=False)
def decomposed(x: ArrayLike, /, name: str, full: bool) -> tuple[Array, Array, Array]:
    """Return U, S and Vh."""


@op(
    "svdvals",
    name="svdvals",
    internal=True,
    grad=(
        lambda grad, _out, x, name: _svd_grad((None, grad, None), decomposed(x, name, False), x),
    ),
)
def singular_values(x: ArrayLike, /, name: str) -> Array:
    """Return S alone."""


def svd(
    x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Return `U`, the descending singular values `S`, and `Vh`; without `compute_uv`, only `S`.

    `U` and `Vh` are square with `full_matrices`, and else have a vector for each singular value.
    `hermitian` is NumPy's hint, and has no effect.

    >>> u, s, vh = nd.linalg.svd([[3, 0], [0, 4], [0, 0]], full_matrices=False)
    >>> u.shape, s.tolist(), vh.shape
    ((3, 2), [4.0, 3.0], (2, 2))
    """
    x, dtype = to_working_dtype(x, "svd")
    if not compute_uv:
        return round_to_dtype(singular_values(x, "svd"), dtype)
    return SVDResult(
        *(round_to_dtype(part, dtype) for part in decomposed(x, "svd", bool(full_matrices)))
    )


def svdvals(x: ArrayLike, /) -> Array:
    """Return the descending singular values.

    >>> nd.linalg.svdvals([[3, 0], [0, -4]])
    NDArray([4., 3.])
    """
    x, dtype = to_working_dtype(x, "svdvals")
    return round_to_dtype(singular_values(x, "svdvals"), dtype)
