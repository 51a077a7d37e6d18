"""Determinants."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import PythonKernel
from nd4py._ops.cumulative import prod
from nd4py._prims import reductions
from nd4py._prims.complex import conjugate_if_complex, from_parts
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import finfo
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, TensorSpec, get_opdef, op
from nd4py.linalg._gradients import of_gradient
from nd4py.linalg._matrices import (
    as_column,
    as_row,
    make_identity_like,
    round_to_dtype,
    take_adjoint,
    to_working_dtype,
)
from nd4py.linalg._solving import inverted
from nd4py.linalg._svd import decomposed


class SlogdetResult(NamedTuple):
    """The determinant is `sign * exp(logabsdet)`."""

    sign: Any
    logabsdet: Any


def _as_scalars(x: Array) -> Array:
    return x[..., None, None]


def _rotate(x: Array, name: str) -> tuple[Array, Array, Array, Array, Array]:
    """Return the SVD, the phase of the determinant, and a mask that picks each singular value."""
    u, s, vh = decomposed(x, name, False)
    return (
        u,
        s,
        vh,
        _as_scalars(_det(u @ vh, name)),
        as_column(make_positions(s, -1)) == make_positions(s, -1),
    )


def _find_cofactors(x: Array, *, name: str) -> Array:
    value = _as_scalars(_det(x, name))
    regular = (abs(value) >= finfo(x.dtype).tiny) & isfinite(value)
    by_inverse = value * inverted(where(regular, x, make_identity_like(x)), name).mT
    regular &= isfinite(by_inverse).all((-2, -1), keepdims=True)
    if regular.all():
        return by_inverse
    finite = isfinite(x).all((-2, -1), keepdims=True)
    u, s, vh, phase, own = _rotate(where(finite, x, 0), name)
    by_svd = phase * conjugate_if_complex(u * as_row(prod(where(own, 1, as_row(s)), -1)) @ vh)
    return where(regular, by_inverse, where(finite, by_svd, math.nan))


def _infer_cofactors(x: TensorSpec, *, name: str) -> TensorSpec:
    return get_opdef(inverted).infer([x], (name,))[0]


def _cofactors_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    # The Hessian of det is symmetric, so this is the change of the cofactors in the direction grad.
    u, s, vh, phase, own = _rotate(x, name)
    pairs = prod(where(own[:, None] | own, 1, s[..., None, None, :]), -1)
    change, pairs = take_adjoint(u) @ grad @ take_adjoint(vh), where(own, 0, pairs)
    diagonal = reductions.sum(where(own, change, 0), -1, keepdims=True)
    inner = where(own, pairs @ diagonal, -pairs * change.mT)
    return phase * (conjugate_if_complex(u) @ inner @ conjugate_if_complex(vh))


@op(PythonKernel(_infer_cofactors, _find_cofactors), internal=True, grad=(_cofactors_grad,))
def _cofactors(x: ArrayLike, /, name: str) -> Array:
    """Return the derivative of the determinant, which singular matrices have too.

    Its kernel is in Python because only those need the costly way, and a graph cannot choose.
    """


def _det_grad(grad: Array, _out: Array, x: Array, *, name: str) -> Array:
    return _as_scalars(grad) * _cofactors(x, of_gradient(name))


@op("det", internal=True, grad=(_det_grad,))
def _det(x: ArrayLike, /, name: str) -> Array:
    """Return the determinants."""


def det(x: ArrayLike, /) -> Array:
    """Return the determinant. It overflows only if the result does; see `slogdet`.

    >>> nd.linalg.det([[1, 2], [4, 4]])
    NDArray(-4.)
    """
    x, dtype = to_working_dtype(x, "det")
    return round_to_dtype(_det(x, "det"), dtype)


def _slogdet_grad(grads: Any, outs: Any, x: Array, *, name: str) -> Array | None:
    by_sign, factor = grads
    if by_sign is not None and x.dtype.is_complex:
        factor = from_parts(0 if factor is None else factor, (by_sign * outs[0]).imag)
    return None if factor is None else _as_scalars(factor) * inverted(x, of_gradient(name)).mT


@op("slogdet", name="slogdet", internal=True, grad=(_slogdet_grad,), materialize_grads=False)
def sign_and_log(x: ArrayLike, /, name: str) -> tuple[Array, Array]:
    """Return the determinants' signs, and the logarithms of their magnitudes."""


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """Return the determinant's sign and the logarithm of its magnitude: 0 and -inf if it is singular.

    >>> nd.linalg.slogdet([[0, 1], [1, 0]])
    SlogdetResult(sign=NDArray(-1.), logabsdet=NDArray(0.))
    """
    x, dtype = to_working_dtype(x, "slogdet")
    return SlogdetResult(*(round_to_dtype(part, dtype) for part in sign_and_log(x, "slogdet")))
