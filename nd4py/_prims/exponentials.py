"""Exponentials and logarithms."""

from __future__ import annotations

import math

from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, op


@op(
    Elementwise("exp"),
    grad=(lambda grad, out, _x: grad * out,),
    tf=ImportMapping("Exp"),
    onnx=ImportMapping("Exp"),
)
def exp(x: ArrayLike, /) -> Array:
    """Return e to the power of each element.

    >>> nd.exp([0.0]).tolist()
    [1.0]
    """


@op(Elementwise("exp2"), grad=(lambda grad, out, _x: grad * math.log(2) * out,))
def exp2(x: ArrayLike, /) -> Array:
    """Return 2 to the power of each element.

    >>> nd.exp2([3.0]).tolist()
    [8.0]
    """


@op(
    Elementwise("expm1"),
    grad=(lambda grad, _out, x: grad * exp(x),),
    tf=ImportMapping("Expm1"),
    onnx=ImportMapping("Expm1"),
)
def expm1(x: ArrayLike, /) -> Array:
    """Return `exp(x) - 1`, accurate also for tiny `x`.

    >>> nd.expm1([1e-20]).tolist()
    [1e-20]
    """


@op(
    Elementwise("log"),
    grad=(lambda grad, _out, x: grad / x,),
    tf=ImportMapping("Log"),
    onnx=ImportMapping("Log"),
)
def log(x: ArrayLike, /) -> Array:
    """Return the natural logarithm of each element.

    >>> nd.log([1.0, 0.0]).tolist()
    [0.0, -inf]
    """


@op(
    Elementwise("log1p"),
    grad=(lambda grad, _out, x: grad / (1 + x),),
    tf=ImportMapping("Log1p"),
    onnx=ImportMapping("Log1p"),
)
def log1p(x: ArrayLike, /) -> Array:
    """Return `log(1 + x)`, accurate also for tiny `x`.

    >>> nd.log1p([1e-30]).tolist()
    [1e-30]
    """


@op(Elementwise("log2"), grad=(lambda grad, _out, x: grad * math.log2(math.e) / x,))
def log2(x: ArrayLike, /) -> Array:
    """Return the logarithm to base 2 of each element.

    >>> nd.log2([8.0]).tolist()
    [3.0]
    """


@op(Elementwise("log10"), grad=(lambda grad, _out, x: grad * math.log10(math.e) / x,))
def log10(x: ArrayLike, /) -> Array:
    """Return the logarithm to base 10 of each element.

    >>> nd.log10([1000.0]).tolist()
    [3.0]
    """
