"""Linear systems, inverses, powers and Cholesky's factor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.errors import ShapeError
from nd4py.linalg._gradients import by_adjoints, lower_half, of_gradient, onto_lower
from nd4py.linalg._inputs import matrices, rounded, working
from nd4py.linalg._matrices import adjoint, as_column, identity_like, steps_below_diagonal
from nd4py.ops._arguments import integer
from nd4py.ops._dimensions import resized, sized
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, op
from nd4py.ops._shapes import astype, broadcast_like, require_shape
from nd4py.ops._types import promoted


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
    inside = (steps_below_diagonal(a) if lower else -steps_below_diagonal(a)) >= int(unit)
    return [where(inside, -by_b @ out.mT, 0), by_b]


@op("solve_triangular", name="solve_triangular", internal=True, grad=_triangle_grad)
def substituted(a: ArrayLike, b: ArrayLike, /, name: str, lower: bool, unit: bool = False) -> Array:
    """As `solved`, for one triangle of `a`; with `unit`, ones stand in for its diagonal."""


@op("inv", name="inv", internal=True, grad=(lambda grad, out, _x, **_: -out.mT @ grad @ out.mT,))
def inverted(x: ArrayLike, /, name: str) -> Array:
    """Return the inverses."""


def system(name: str, a: ArrayLike, b: ArrayLike) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Return both sides as matrices of one type, and what gives a solution the form of `b`."""
    a, b = promoted(name, matrices(a, name), b)
    if not b.ndim:
        raise ShapeError(f"{name}: the right side must be a vector or matrices, got shape ()")
    (a, dtype), (b, _) = working(a, name), working(b, name)
    if b.ndim == 1:
        return a, as_column(b), lambda x: rounded(x[..., 0], dtype)
    return a, b, lambda x: rounded(x, dtype)


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the `x` for which `x1 @ x` is `x2`, which is one vector or a stack of matrices.

    >>> nd.linalg.solve([[2, 0], [1, 1]], [4, 5])
    NDArray([2., 3.])
    """
    a, b, finish = system("solve", x1, x2)
    return finish(solved(a, b, "solve"))


def solve_triangular(
    a: ArrayLike, b: ArrayLike, /, *, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """As `solve`, reading only the upper or the lower triangle of `a`.

    With `unit_diagonal`, the diagonal is taken to be ones.

    >>> nd.linalg.solve_triangular([[2, 9], [1, 1]], [4, 5], lower=True)
    NDArray([2., 3.])
    """
    a, b, finish = system("solve_triangular", a, b)
    return finish(substituted(a, b, "solve_triangular", lower, unit_diagonal))


def inv(x: ArrayLike, /) -> Array:
    """Return the inverse. `solve` is faster and more accurate than a product with it.

    >>> nd.linalg.inv([[2, 0], [2, 4]]).tolist()
    [[0.5, 0.0], [-0.25, 0.25]]
    """
    x, dtype = working(x, "inv")
    return rounded(inverted(x, "inv"), dtype)


def matrix_power(x: ArrayLike, n: int, /) -> Array:
    """Return the `n`th power by repeated squaring. Integers stay integers unless `n` is negative.

    >>> nd.linalg.matrix_power([[1, 1], [1, 0]], 10).tolist()
    [[89, 55], [55, 34]]
    """
    n, x = integer("matrix_power", "n", n), matrices(x, "matrix_power")
    square = sized(resized(x, -1, (x, x.ndim - 2)))
    x = require_shape(x, square, "matrix_power", "needs square matrices, such as of shape")
    dtype = x.dtype
    if n == 0:
        return astype(broadcast_like(identity_like(x), x), dtype)
    if n < 0 or dtype.is_fp_type:
        x, dtype = working(x, "matrix_power")
    x = inverted(x, "matrix_power") if n < 0 else x
    result = x
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return astype(result, dtype, copy=n == 1)


@by_adjoints
def _cholesky_grad(grad: Array, out: Array, _x: Array, *, name: str) -> Any:
    upper, name = adjoint(out), of_gradient(name)
    half = substituted(upper, lower_half(upper @ grad), name, False)
    return onto_lower(substituted(upper, adjoint(half), name, False))


@op("cholesky", internal=True, grad=(_cholesky_grad,))
def _cholesky(x: ArrayLike, /, name: str) -> Array:
    """Return the lower factors, from the lower triangles."""


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """Return the lower triangular `L` for which `L @ L.mT.conj()` is the positive definite `x`.

    Only the lower triangle is read. With `upper` it is the upper one, and the result `L.mT.conj()`.

    >>> nd.linalg.cholesky([[4, 2], [2, 10]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    x, dtype = working(matrices(x, "cholesky"), "cholesky")
    return rounded(_cholesky(x.mT, "cholesky").mT if upper else _cholesky(x, "cholesky"), dtype)
