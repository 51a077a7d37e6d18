"""Linear systems, inverses, powers and Cholesky's factor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.errors import ShapeError
from nd4py._prims.asserts import assert_shape
from nd4py._prims.dtypes import promote_operands
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py._prims.shape import astype, broadcast_like
from nd4py._prims.symbolic_shapes import make_shape, replace_size
from nd4py._prims.validation import check_integer
from nd4py.linalg._gradients import (
    of_gradient,
    project_onto_lower,
    take_lower_half,
    wrap_adjoint_rule,
)
from nd4py.linalg._matrices import (
    as_column,
    as_matrices,
    count_steps_below_diagonal,
    make_identity_like,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)


def _solve_grad(grad: Array, out: Array, a: Array, _b: Array, *, name: str) -> list[Array]:
    by_b = solved(a.mT, grad, of_gradient(name))
    return [-by_b @ out.mT, by_b]


@op("solve", name="solve", internal=True, grad=_solve_grad)
def solved(a: ArrayLike, b: ArrayLike, /, name: str) -> Array:
    """Return the matrices `x` for which `a @ x` is `b`."""


def _triangle_grad(
    grad: Array, out: Array, a: Array, _b: Array, *, name: str, lower: bool, unit: bool
) -> list[Array]:
    by_b = substituted(a.mT, grad, of_gradient(name), not lower, unit)
    inside = (count_steps_below_diagonal(a) if lower else -count_steps_below_diagonal(a)) >= int(
        unit
    )
    return [where(inside, -by_b @ out.mT, 0), by_b]


@op("solve_triangular", name="solve_triangular", internal=True, grad=_triangle_grad)
def substituted(a: ArrayLike, b: ArrayLike, /, name: str, lower: bool, unit: bool = False) -> Array:
    """As `solved`, for one triangle of `a`; with `unit`, ones stand in for its diagonal."""


@op("inv", name="inv", internal=True, grad=(lambda grad, out, _x, **_: -out.mT @ grad @ out.mT,))
def inverted(x: ArrayLike, /, name: str) -> Array:
    """Return the inverses."""


def prepare_system(
    name: str, a: ArrayLike, b: ArrayLike
) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return both sides as matrices of one type, and what gives a solution the form of `b`."""
    a, b = promote_operands(name, as_matrices(a, name), b)
    if not b.ndim:
        raise ShapeError(f"{name}: the right side must be a vector or matrices, got shape ()")
    (a, dtype), (b, _) = to_working_dtype(a, name), to_working_dtype(b, name)
    if b.ndim == 1:
        return a, as_column(b), lambda x: round_to_dtype(x[..., 0], dtype)
    return a, b, lambda x: round_to_dtype(x, dtype)


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the `x` for which `x1 @ x` is `x2`, which is one vector or a stack of matrices.

    >>> nd.linalg.solve([[2, 0], [1, 1]], [4, 5])
    NDArray([2., 3.])
    """
    a, b, finish = prepare_system("solve", x1, x2)
    return finish(solved(a, b, "solve"))


def solve_triangular(
    a: ArrayLike, b: ArrayLike, /, *, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """As `solve`, reading only the upper or the lower triangle of `a`.

    With `unit_diagonal`, the diagonal is taken to be ones.

    >>> nd.linalg.solve_triangular([[2, 9], [1, 1]], [4, 5], lower=True)
    NDArray([2., 3.])
    """
    a, b, finish = prepare_system("solve_triangular", a, b)
    return finish(substituted(a, b, "solve_triangular", lower, unit_diagonal))


def inv(x: ArrayLike, /) -> Array:
    """Return the inverse. `solve` is faster and more accurate than a product with it.

    >>> nd.linalg.inv([[2, 0], [2, 4]]).tolist()
    [[0.5, 0.0], [-0.25, 0.25]]
    """
    x, dtype = to_working_dtype(x, "inv")
    return round_to_dtype(inverted(x, "inv"), dtype)


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Return the `n`th power by repeated squaring. Integers stay integers unless `n` is negative.

    >>> nd.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    n, x = check_integer("matrix_power", "n", n), as_matrices(x, "matrix_power")
    square = make_shape(replace_size(x, -1, (x, x.ndim - 2)))
    x = assert_shape(x, square, "matrix_power", "needs square matrices, such as of shape")
    dtype = x.dtype
    if n == 0:
        return astype(broadcast_like(make_identity_like(x), x), dtype)
    if n < 0 or dtype.is_fp_type:
        x, dtype = to_working_dtype(x, "matrix_power")
    x = inverted(x, "matrix_power") if n < 0 else x
    result = x
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return astype(result, dtype, copy=n == 1)


@wrap_adjoint_rule
def _cholesky_grad(grad: Array, out: Array, _x: Array, *, name: str) -> Any:
    upper, name = take_adjoint(out), of_gradient(name)
    half = substituted(upper, take_lower_half(upper @ grad), name, False)
    return project_onto_lower(substituted(upper, take_adjoint(half), name, False))


@op("cholesky", internal=True, grad=(_cholesky_grad,))
def _cholesky(x: ArrayLike, /, name: str) -> Array:
    """Return the lower factors, from the lower triangles."""


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """Return the lower triangular `L` for which `L @ L.mT.conj()` is the positive definite `x`.

    Only the lower triangle is read. With `upper` it is the upper one, and the result `L.mT.conj()`.

    >>> nd.linalg.cholesky([[4, 2], [2, 10]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    x, dtype = to_working_dtype(as_matrices(x, "cholesky"), "cholesky")
    return round_to_dtype(
        _cholesky(x.mT, "cholesky").mT if upper else _cholesky(x, "cholesky"), dtype
    )
