"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._prims import reductions
from nd4py._prims.complex import conjugate_if_complex
from nd4py._prims.dtypes import finfo
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py._prims.shape import stop_gradient
from nd4py.linalg._gradients import (
    compute_off_diagonal_ratio,
    compute_phase_correction,
    compute_phase_derivative,
    estimate_rounding_error,
    of_gradient,
    project_onto_lower,
    wrap_adjoint_rule,
)
from nd4py.linalg._matrices import (
    as_column,
    as_matrices,
    as_row,
    count_steps_below_diagonal,
    fill_nan_where,
    find_largest,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)
from nd4py.linalg._solving import inverted

Triangle = Literal["L", "U"]


class EighResult(NamedTuple):
    """Ascending eigenvalues, and an orthonormal column for each."""

    eigenvalues: Any
    eigenvectors: Any


class EigResult(NamedTuple):
    """Eigenvalues, and a column of length 1 for each."""

    eigenvalues: Any
    eigenvectors: Any


def _fix_phases(vectors: Array, grad: Array) -> Array:
    if not vectors.dtype.is_complex:
        return grad
    return grad + compute_phase_correction(vectors, compute_phase_derivative(vectors, grad))


@wrap_adjoint_rule
def _eigh_grad(grads: Any, outs: Any, _x: Array, **_: Any) -> Array:
    (by_w, by_v), (w, v) = grads, outs
    left = 0 if by_w is None else v * as_row(by_w)
    if by_v is not None:
        inner = take_adjoint(v) @ _fix_phases(v, by_v)
        gaps = as_row(w) - as_column(w)
        left = left + v @ compute_off_diagonal_ratio(
            (inner - take_adjoint(inner)) / 2, gaps, as_row(estimate_rounding_error(w, -1))
        )
    return project_onto_lower(left @ take_adjoint(v))


@op("eigh", internal=True, grad=(_eigh_grad,), materialize_grads=False)
def _eigh(x: ArrayLike, /, name: str) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of Hermitian matrices, from their lower triangles."""


@op(
    "eigvalsh",
    internal=True,
    grad=(lambda grad, _out, x, name: _eigh_grad((grad, None), _eigh(x, name), x),),
)
def _eigvalsh(x: ArrayLike, /, name: str) -> Array:
    """Return the eigenvalues of `_eigh` alone."""


def _make_hermitian(x: ArrayLike, triangle: str, name: str) -> tuple[Array, DataType]:
    if not isinstance(triangle, str) or triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"{name}: UPLO must be 'L' or 'U', got {triangle!r}")
    x, dtype = to_working_dtype(as_matrices(x, name), name)
    return take_adjoint(x) if triangle in "Uu" else x, dtype


def eigh(x: ArrayLike, /, UPLO: Triangle = "L") -> EighResult:
    """Return the ascending eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors.

    The vectors are the columns. Only the lower ("L") or the upper ("U") triangle is read.

    >>> values, vectors = nd.linalg.eigh([[2, 0], [0, 1]])
    >>> values.tolist(), vectors.tolist()
    ([1.0, 2.0], [[0.0, 1.0], [1.0, 0.0]])
    """
    x, dtype = _make_hermitian(x, UPLO, "eigh")
    return EighResult(*(round_to_dtype(part, dtype) for part in _eigh(x, "eigh")))


def eigvalsh(x: ArrayLike, /, UPLO: Triangle = "L") -> Array:
    """Return the eigenvalues of `eigh` alone, which is faster.

    >>> nd.linalg.eigvalsh([[2, 1], [1, 2]])
    NDArray([1., 3.])
    """
    x, dtype = _make_hermitian(x, UPLO, "eigvalsh")
    return round_to_dtype(_eigvalsh(x, "eigvalsh"), dtype)


@wrap_adjoint_rule
def _eig_grad(grads: Any, outs: Any, x: Array, *, name: str) -> Array:
    (by_w, by_v), (w, v) = grads, outs
    dual = take_adjoint(inverted(v, of_gradient(name)))
    gaps = conjugate_if_complex(as_row(w) - as_column(w))
    # Rounding splits a defective eigenvalue by far more than `estimate_rounding_error`, but its condition shows it.
    condition = find_largest(abs(stop_gradient(dual)), (-2,))
    least = estimate_rounding_error(x, -2, -1) * condition
    repeated = (abs(gaps) <= least) & (count_steps_below_diagonal(gaps) != 0)
    defective = reductions.any(repeated & (condition > finfo(x.dtype).eps ** -0.25), -2)
    left = 0 if by_w is None else dual * as_row(fill_nan_where(by_w, defective))
    if by_v is not None:
        by_v = _fix_phases(v, by_v)
        stretch = reductions.sum(conjugate_if_complex(v) * by_v, -2, keepdims=True).real
        left = left + dual @ compute_off_diagonal_ratio(
            take_adjoint(v) @ (by_v - v * stretch), gaps, least
        )
    return left @ take_adjoint(v)


@op("eig", internal=True, grad=(_eig_grad,), materialize_grads=False)
def _eig(x: ArrayLike, /, name: str) -> tuple[Array, Array]:
    """Return the eigenvalues and the right eigenvectors."""


@op("eigvals", internal=True, no_grad="a variable goes through eig")
def _eigvals(x: ArrayLike, /, name: str) -> Array:
    """Return the eigenvalues alone."""


def eig(x: ArrayLike, /) -> EigResult:
    """Return the eigenvalues, in no set order, and a right eigenvector for each. Both are complex.

    >>> nd.linalg.eig([[2, 0], [0, 3]]).eigenvalues
    NDArray([2.+0.j, 3.+0.j])
    """
    return EigResult(*_eig(to_working_dtype(x, "eig")[0], "eig"))


def eigvals(x: ArrayLike, /) -> Array:
    """Return the eigenvalues of `eig` alone, which is faster.

    >>> nd.linalg.eigvals([[0, -1], [1, 0]])
    NDArray([0.+1.j, 0.-1.j])
    """
    x = to_working_dtype(x, "eigvals")[0]
    # A gradient needs the vectors, and with them LAPACK may give the values in another order.
    return _eigvals(x, "eigvals") if isinstance(x, NDArray) else _eig(x, "eigvals")[0]
