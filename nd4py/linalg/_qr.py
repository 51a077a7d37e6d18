"""The QR decomposition."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from nd4py.linalg._gradients import (
    by_adjoints,
    determined_columns,
    lower_half,
    of_gradient,
    rounding_error,
)
from nd4py.linalg._inputs import rounded, working
from nd4py.linalg._matrices import adjoint, nan_where, steps_below_diagonal
from nd4py.linalg._solving import substituted
from nd4py.ops import _reductions
from nd4py.ops._fitting import fit_axis, fitted
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, op


class QRResult(NamedTuple):
    """Orthonormal columns and an upper triangle."""

    Q: Any
    R: Any


def _backward(by_q: Array, by_r: Array, q: Array, r: Array, name: str) -> Array:
    """The rule for the reduced form. The leading square of R alone decides Q."""
    square, along = fit_axis(r, -1, q), adjoint(q) @ by_q
    lost = (steps_below_diagonal(square) == 0) & (abs(square) <= rounding_error(square, -2))
    square = nan_where(where(lost, 1, square), _reductions.any(lost, (-2, -1), keepdims=True))
    spin = along - by_r @ adjoint(r)
    pull = by_q + q @ (lower_half(spin - adjoint(spin)) - along)
    leading = adjoint(substituted(square, adjoint(pull), of_gradient(name), False))
    return q @ by_r + fit_axis(leading, -1, r)


@by_adjoints
def _qr_grad(grads: Any, outs: Any, x: Array, *, name: str, complete: bool) -> Array:
    (by_q, by_r), (q, r) = grads, outs
    if complete and x._dims[-2] != x._dims[-1]:
        q, r = _qr(x, name, False)
        by_q, by_r = determined_columns(by_q, q), fitted(by_r, r)
    return _backward(by_q, by_r, q, r, name)


@op("qr", internal=True, grad=(_qr_grad,))
def _qr(x: ArrayLike, /, name: str, complete: bool) -> tuple[Array, Array]:
    """Return Q and R."""


@by_adjoints
def _r_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    q, r = _qr(x, name, False)
    return _backward(q * 0, grad, q, r, name)


@op("qr_r", internal=True, grad=(_r_grad,))
def _qr_r(x: ArrayLike, /, name: str) -> Array:
    """Return R of the reduced form."""


def qr(x: ArrayLike, /, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """Return `Q` with orthonormal columns and the upper triangular `R`, whose product is `x`.

    `Q` has as many columns as the shorter side of `x`, or is square if `mode` is "complete".
    The mode "r" returns `R` alone.

    >>> nd.linalg.qr([[3], [4]])
    QRResult(Q=NDArray([[-0.6],
             [-0.8]]), R=NDArray([[-5.]]))
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr: mode must be 'reduced', 'complete' or 'r', got {mode!r}")
    x, dtype = working(x, "qr")
    if mode == "r":
        return rounded(_qr_r(x, "qr"), dtype)
    return QRResult(*(rounded(part, dtype) for part in _qr(x, "qr", mode == "complete")))
