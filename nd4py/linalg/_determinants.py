"""Determinants."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import PythonKernel
from nd4py.linalg._gradients import of_gradient
from nd4py.linalg._inputs import rounded, working
from nd4py.linalg._matrices import adjoint, as_column, as_row, identity_like
from nd4py.linalg._solving import inverted
from nd4py.linalg._svd import decomposed
from nd4py.ops import _reductions
from nd4py.ops._complex import conjugated, from_parts
from nd4py.ops._creation import positions
from nd4py.ops._logic import isfinite, where
from nd4py.ops._record import Array, ArrayLike, Spec, op, record_of
from nd4py.ops._scans import prod
from nd4py.ops._types import finfo


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Any
    logabsdet: Any


def _scalars(x: Array) -> Array:
    return x[..., None, None]


def _rotated(x: Array, name: str) -> tuple[Array, Array, Array, Array, Array]:
    """Return the SVD, the phase of the determinant, and a mask that picks each singular value."""
    u, s, vh = decomposed(x, name, False)
    return u, s, vh, _scalars(_det(u @ vh, name)), as_column(positions(s, -1)) == positions(s, -1)


def _find_cofactors(x: Array, *, name: str) -> Array:
    value = _scalars(_det(x, name))
    regular = (abs(value) >= finfo(x.dtype).tiny) & isfinite(value)
    by_inverse = value * inverted(where(regular, x, identity_like(x)), name).mT
    regular &= isfinite(by_inverse).all((-2, -1), keepdims=True)
    if regular.all():
        return by_inverse
    finite = isfinite(x).all((-2, -1), keepdims=True)
    u, s, vh, phase, own = _rotated(where(finite, x, 0), name)
    by_svd = phase * conjugated(u * as_row(prod(where(own, 1, as_row(s)), -1)) @ vh)
    return where(regular, by_inverse, where(finite, by_svd, math.nan))


def _infer_cofactors(x: Spec, *, name: str) -> Spec:
    return record_of(inverted).infer([x], (name,))[0]


def _cofactors_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    # The Hessian of det is symmetric, so this is the change of the cofactors in the direction grad.
    u, s, vh, phase, own = _rotated(x, name)
    pairs = prod(where(own[:, None] | own, 1, s[..., None, None, :]), -1)
    change, pairs = adjoint(u) @ grad @ adjoint(vh), where(own, 0, pairs)
    diagonal = _reductions.sum(where(own, change, 0), -1, keepdims=True)
    inner = where(own, pairs @ diagonal, -pairs * change.mT)
    return phase * (conjugated(u) @ inner @ conjugated(vh))


@op(PythonKernel(_infer_cofactors, _find_cofactors), internal=True, grad=(_cofactors_grad,))
def _cofactors(x: ArrayLike, /, name: str) -> Array:
    """Return the derivative of the determinant, which singular matrices have too.

    Its kernel is in Python because only those need the costly way, and a graph cannot choose.
    """


def _det_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    return _scalars(grad) * _cofactors(x, of_gradient(name))


@op("det", internal=True, grad=(_det_grad,))
def _det(x: ArrayLike, /, name: str) -> Array:
    """Return the determinants."""


def det(x: ArrayLike, /) -> Array:
    """Return the determinant. It overflows only if the result does; see `slogdet`.

    >>> nd.linalg.det([[1, 2], [4, 4]])
    NDArray(-4.)
    """
    x, dtype = working(x, "det")
    return rounded(_det(x, "det"), dtype)


def _slogdet_grad(grads: Any, outs: Any, x: Array, *, name: str) -> Array | None:
    by_sign, factor = grads
    if by_sign is not None and x.dtype.is_complex:
        factor = from_parts(0 if factor is None else factor, (by_sign * outs[0]).imag)
    return None if factor is None else _scalars(factor) * inverted(x, of_gradient(name)).mT


@op("slogdet", name="slogdet", internal=True, grad=(_slogdet_grad,), sees_unused=True)
def sign_and_log(x: ArrayLike, /, name: str) -> tuple[Array, Array]:
    """Return the determinants' signs, and the logarithms of their magnitudes."""


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """Return the determinant's sign and the logarithm of its magnitude: 0 and -inf if it is singular.

    >>> nd.linalg.slogdet([[0, 1], [1, 0]])
    SlogdetResult(sign=NDArray(-1.), logabsdet=NDArray(0.))
    """
    x, dtype = working(x, "slogdet")
    return SlogdetResult(*(rounded(part, dtype) for part in sign_and_log(x, "slogdet")))
