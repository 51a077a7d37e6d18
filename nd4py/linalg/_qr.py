"""The QR decomposition."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from nd4py._ops.padding import pad_or_crop, pad_or_crop_axis
from nd4py._prims import reductions
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py.linalg._gradients import (
    estimate_rounding_error,
    keep_determined_columns,
    of_gradient,
    take_lower_half,
    wrap_adjoint_rule,
)
from nd4py.linalg._matrices import (
    count_steps_below_diagonal,
    fill_nan_where,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)
from nd4py.linalg._solving import substituted


class QRResult(NamedTuple):
    """Orthonormal columns and an upper triangle."""

    Q: Any
    R: Any


def _reduced_qr_grad(by_q: Array, by_r: Array, q: Array, r: Array, name: str) -> Array:
    """The rule for the reduced form. The leading square of R alone decides Q."""
    square, along = pad_or_crop_axis(r, -1, q), take_adjoint(q) @ by_q
    lost = (count_steps_below_diagonal(square) == 0) & (
        abs(square) <= estimate_rounding_error(square, -2)
    )
    square = fill_nan_where(where(lost, 1, square), reductions.any(lost, (-2, -1), keepdims=True))
    spin = along - by_r @ take_adjoint(r)
    pull = by_q + q @ (take_lower_half(spin - take_adjoint(spin)) - along)
    leading = take_adjoint(substituted(square, take_adjoint(pull), of_gradient(name), False))
    return q @ by_r + pad_or_crop_axis(leading, -1, r)


@wrap_adjoint_rule
def _qr_grad(grads: Any, outs: Any, x: Array, *, name: str, complete: bool) -> Array:
    (by_q, by_r), (q, r) = grads, outs
    if complete and x._dims[-2] != x._dims[-1]:
        q, r = _qr(x, name, False)
        by_q, by_r = keep_determined_columns(by_q, q), pad_or_crop(by_r, r)
    return _reduced_qr_grad(by_q, by_r, q, r, name)


@op("qr", internal=True, grad=(_qr_grad,))
def _qr(x: ArrayLike, /, name: str, complete: bool) -> tuple[Array, Array]:
    """Return Q and R."""


@wrap_adjoint_rule
def _r_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    q, r = _qr(x, name, False)
    return _reduced_qr_grad(q * 0, grad, q, r, name)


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
    x, dtype = to_working_dtype(x, "qr")
    if mode == "r":
        return round_to_dtype(_qr_r(x, "qr"), dtype)
    return QRResult(*(round_to_dtype(part, dtype) for part in _qr(x, "qr", mode == "complete")))
