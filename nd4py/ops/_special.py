"""Special functions."""

from __future__ import annotations

import math

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._activations import sigmoid
from nd4py.ops._exponentials import exp
from nd4py.ops._logic import isinf, where
from nd4py.ops._record import (
    Array,
    ArrayLike,
    Foreign,
    op,
)

__all__ = ["erf", "erfc", "logaddexp"]


def _erf_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * (2 / math.sqrt(math.pi)) * exp(-x * x)


def _logaddexp_by_first(grad: Array, _out: Array, a: Array, b: Array) -> Array:
    return grad * sigmoid(where((a == b) & isinf(a), 0, a - b))


def _logaddexp_by_second(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return _logaddexp_by_first(grad, out, b, a)


@op(Elementwise("logaddexp"), grad=(_logaddexp_by_first, _logaddexp_by_second))
def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without overflow.

    >>> nd.logaddexp([1000.0], 0.0).tolist()
    [1000.0]
    """


@op(Elementwise("erf"), grad=(_erf_grad,), tf=Foreign("Erf"), onnx=Foreign("Erf"))
def erf(x: ArrayLike, /) -> Array:
    """Return the error function of each element.

    >>> nd.erf([0.0, -9.0]).tolist()
    [0.0, -1.0]
    """


@op(Elementwise("erfc"), grad=(lambda grad, out, x: _erf_grad(-grad, out, x),), tf=Foreign("Erfc"))
def erfc(x: ArrayLike, /) -> Array:
    """Return `1 - erf(x)`, accurate also where that is tiny.

    >>> nd.erfc([0.0, -9.0]).tolist()
    [1.0, 2.0]
    """
