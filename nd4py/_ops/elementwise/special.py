"""Special functions. SciPy computes the relatives of the gamma function, in float64."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import NDArray, PythonKernel
from nd4py._core.errors import DataTypeError, ShapeError, UnsupportedOpError
from nd4py._core.kernels.lib import Elementwise, delay_exit
from nd4py._core.lazy_imports import import_lock
from nd4py._prims.activations import sigmoid
from nd4py._prims.arithmetic import add
from nd4py._prims.dtypes import float64, get_inexact_dtype, result_type
from nd4py._prims.exponentials import exp, log, log1p
from nd4py._prims.logic import isinf, where
from nd4py._prims.opdef import (
    Array,
    ArrayLike,
    ImportMapping,
    Rule,
    TensorSpec,
    get_opdef,
    op,
    to_public_dims,
)
from nd4py._prims.shape import cast


def _erf_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * (2 / math.sqrt(math.pi)) * exp(-x * x)


def _logaddexp_first_grad(grad: Array, _out: Array, a: Array, b: Array) -> Array:
    return grad * sigmoid(where((a == b) & isinf(a), 0, a - b))


def _logaddexp_second_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return _logaddexp_first_grad(grad, out, b, a)


@op(Elementwise("logaddexp"), grad=(_logaddexp_first_grad, _logaddexp_second_grad))
def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without overflow.

    >>> nd.logaddexp([1000.0], 0.0).tolist()
    [1000.0]
    """


@op(Elementwise("erf"), grad=(_erf_grad,), tf=ImportMapping("Erf"), onnx=ImportMapping("Erf"))
def erf(x: ArrayLike, /) -> Array:
    """Return the error function of each element.

    >>> nd.erf([0.0, -9.0]).tolist()
    [0.0, -1.0]
    """


@op(
    Elementwise("erfc"),
    grad=(lambda grad, out, x: _erf_grad(-grad, out, x),),
    tf=ImportMapping("Erfc"),
)
def erfc(x: ArrayLike, /) -> Array:
    """Return `1 - erf(x)`, accurate also where that is tiny.

    >>> nd.erfc([0.0, -9.0]).tolist()
    [1.0, 2.0]
    """


def _from_scipy(name: str, function: str) -> PythonKernel:
    def infer(*specs: TensorSpec) -> TensorSpec:
        dtype = result_type(*(dtype for dtype, _ in specs))
        if dtype.is_complex:
            raise DataTypeError(f"{name}: needs real numbers, got {dtype}")
        dims = specs[0][1]
        for _, other in specs[1:]:
            try:
                dims = get_opdef(add).infer([(float64, dims), (float64, other)], ())[0][1]
            except ShapeError:
                shapes = [to_public_dims(own) for _, own in specs]
                raise ShapeError(f"{name}: the shapes must broadcast, got {shapes}") from None
        return get_inexact_dtype(dtype), dims

    def execute(*arrays: NDArray) -> Any:
        with delay_exit, import_lock:
            import numpy
            from scipy import special

        with numpy.errstate(all="ignore"):
            return getattr(special, function)(*(numpy.asarray(cast(x, float64)) for x in arrays))

    return PythonKernel(infer, execute)


def _refuse_gradient(name: str, what: str) -> Rule:
    def refuse(*_arguments: Array) -> Array:
        raise UnsupportedOpError(
            f"{name}: has no gradient with respect to {what}; pass it through nd.stop_gradient"
        )

    return refuse


def _lgamma_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * digamma(x)


def _digamma_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * polygamma(1, x)


def _polygamma_x_grad(grad: Array, out: Array, n: Array, x: Array) -> Array:
    return grad * polygamma(cast(n, out.dtype) + 1, x)


def _zeta_q_grad(grad: Array, out: Array, x: Array, q: Array) -> Array:
    return -grad * x * zeta(cast(x, out.dtype) + 1, q)


def _multiply_log(factor: Array, logarithm: Array) -> Array:
    """A power of 0 is 1, even of 0."""
    return where(factor == 0, 0, factor * logarithm)


def _igamma_x_grad(grad: Array, out: Array, a: Array, x: Array) -> Array:
    a = cast(a, out.dtype)
    return grad * exp(_multiply_log(a - 1, log(x)) - x - lgamma(a))


def _betainc_x_grad(grad: Array, out: Array, a: Array, b: Array, x: Array) -> Array:
    a, b = cast(a, out.dtype), cast(b, out.dtype)
    powers = _multiply_log(a - 1, log(x)) + _multiply_log(b - 1, log1p(-x))
    return grad * exp(powers + lgamma(a + b) - lgamma(a) - lgamma(b))


@op(Elementwise("lgamma"), grad=(_lgamma_grad,), tf=ImportMapping("Lgamma"))
def lgamma(x: ArrayLike, /) -> Array:
    """Return the logarithm of the magnitude of the gamma function. Its gradient imports SciPy.

    >>> nd.lgamma([1.0, 0.0]).tolist()
    [0.0, inf]
    """


@op(
    _from_scipy("digamma", "digamma"),
    grad=(_digamma_grad,),
    tf=ImportMapping("Digamma"),
)
def digamma(x: ArrayLike, /) -> Array:
    """Return the derivative of `lgamma`.

    >>> nd.digamma(1.0)
    NDArray(-0.57721566)
    """


@op(
    _from_scipy("polygamma", "polygamma"),
    promotes=True,
    grad=(None, _polygamma_x_grad),
    tf=ImportMapping("Polygamma"),
)
def polygamma(n: ArrayLike, x: ArrayLike, /) -> Array:
    """Return derivative number `n` of `digamma`, for whole numbers `n` from 0.

    >>> nd.polygamma(1, 1.0)
    NDArray(1.64493407)
    """


@op(
    _from_scipy("zeta", "zeta"),
    promotes=True,
    grad=(_refuse_gradient("zeta", "x"), _zeta_q_grad),
    tf=ImportMapping("Zeta"),
)
def zeta(x: ArrayLike, q: ArrayLike, /) -> Array:
    """Return Hurwitz's zeta function, the sum of `(q + k) ** -x` for k from 0. Only `q` has a gradient.

    >>> nd.zeta(2.0, 1.0)
    NDArray(1.64493407)
    """


@op(
    _from_scipy("igamma", "gammainc"),
    promotes=True,
    grad=(_refuse_gradient("igamma", "a"), _igamma_x_grad),
    tf=ImportMapping("Igamma"),
)
def igamma(a: ArrayLike, x: ArrayLike, /) -> Array:
    """Return the regularised lower incomplete gamma function. It has a gradient with respect to `x` alone.

    >>> nd.igamma(1.0, 1.0)
    NDArray(0.63212056)
    """


@op(
    _from_scipy("igammac", "gammaincc"),
    promotes=True,
    grad=(
        _refuse_gradient("igammac", "a"),
        lambda grad, out, a, x: _igamma_x_grad(-grad, out, a, x),
    ),
    tf=ImportMapping("Igammac"),
)
def igammac(a: ArrayLike, x: ArrayLike, /) -> Array:
    """Return `1 - igamma(a, x)`, accurate also where that is tiny.

    >>> nd.igammac(1.0, 1.0)
    NDArray(0.36787944)
    """


@op(
    _from_scipy("betainc", "betainc"),
    promotes=True,
    grad=(_refuse_gradient("betainc", "a"), _refuse_gradient("betainc", "b"), _betainc_x_grad),
    tf=ImportMapping("Betainc"),
)
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /) -> Array:
    """Return the regularised incomplete beta function. It has a gradient with respect to `x` alone.

    >>> nd.betainc(2.0, 1.0, 0.5)
    NDArray(0.25)
    """
