"""The relatives of the gamma function, which SciPy computes in float64."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import NDArray, PythonKernel
from nd4py._core.errors import DataTypeError, ShapeError, UnsupportedOpError
from nd4py._core.extras import import_lock
from nd4py._core.kernels.lib import Elementwise, delay_exit
from nd4py.ops._arithmetic import add
from nd4py.ops._exponentials import exp, log, log1p
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, Foreign, Rule, Spec, op, record_of, shown_dims
from nd4py.ops._shapes import cast
from nd4py.ops._types import float64, inexact_dtype, result_type

__all__ = ["betainc", "digamma", "igamma", "igammac", "lgamma", "polygamma", "zeta"]


def _from_scipy(name: str, function: str) -> PythonKernel:
    def infer(*specs: Spec) -> Spec:
        dtype = result_type(*(dtype for dtype, _ in specs))
        if dtype.is_complex:
            raise DataTypeError(f"{name}: needs real numbers, got {dtype}")
        dims = specs[0][1]
        for _, other in specs[1:]:
            try:
                dims = record_of(add).infer([(float64, dims), (float64, other)], ())[0][1]
            except ShapeError:
                shapes = [shown_dims(own) for _, own in specs]
                raise ShapeError(f"{name}: the shapes must broadcast, got {shapes}") from None
        return inexact_dtype(dtype), dims

    def execute(*arrays: NDArray) -> Any:
        with delay_exit, import_lock:
            import numpy
            from scipy import special

        with numpy.errstate(all="ignore"):
            return getattr(special, function)(*(numpy.asarray(cast(x, float64)) for x in arrays))

    return PythonKernel(infer, execute)


def _no_formula(name: str, what: str) -> Rule:
    def refuse(*_arguments: Array) -> Array:
        raise UnsupportedOpError(
            f"{name}: has no gradient by {what}; pass it through nd.stop_gradient"
        )

    return refuse


def _lgamma_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * digamma(x)


def _digamma_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * polygamma(1, x)


def _polygamma_by_x(grad: Array, out: Array, n: Array, x: Array) -> Array:
    return grad * polygamma(cast(n, out.dtype) + 1, x)


def _zeta_by_q(grad: Array, out: Array, x: Array, q: Array) -> Array:
    return -grad * x * zeta(cast(x, out.dtype) + 1, q)


def _times_log(factor: Array, logarithm: Array) -> Array:
    """A power of 0 is 1, even of 0."""
    return where(factor == 0, 0, factor * logarithm)


def _igamma_by_x(grad: Array, out: Array, a: Array, x: Array) -> Array:
    a = cast(a, out.dtype)
    return grad * exp(_times_log(a - 1, log(x)) - x - lgamma(a))


def _betainc_by_x(grad: Array, out: Array, a: Array, b: Array, x: Array) -> Array:
    a, b = cast(a, out.dtype), cast(b, out.dtype)
    powers = _times_log(a - 1, log(x)) + _times_log(b - 1, log1p(-x))
    return grad * exp(powers + lgamma(a + b) - lgamma(a) - lgamma(b))


@op(Elementwise("lgamma"), grad=(_lgamma_grad,), tf=Foreign("Lgamma"))
def lgamma(x: ArrayLike, /) -> Array:
    """Return the logarithm of the magnitude of the gamma function. Its gradient imports SciPy.

    >>> nd.lgamma([1.0, 0.0]).tolist()
    [0.0, inf]
    """


@op(
    _from_scipy("digamma", "digamma"),
    grad=(_digamma_grad,),
    tf=Foreign("Digamma"),
)
def digamma(x: ArrayLike, /) -> Array:
    """Return the derivative of `lgamma`.

    >>> nd.digamma(1.0)
    NDArray(-0.57721566)
    """


@op(
    _from_scipy("polygamma", "polygamma"),
    promotes=True,
    grad=(None, _polygamma_by_x),
    tf=Foreign("Polygamma"),
)
def polygamma(n: ArrayLike, x: ArrayLike, /) -> Array:
    """Return derivative number `n` of `digamma`, for whole numbers `n` from 0.

    >>> nd.polygamma(1, 1.0)
    NDArray(1.64493407)
    """


@op(
    _from_scipy("zeta", "zeta"),
    promotes=True,
    grad=(
        _no_formula("zeta", "x"),
        _zeta_by_q,
    ),
    tf=Foreign("Zeta"),
)
def zeta(x: ArrayLike, q: ArrayLike, /) -> Array:
    """Return Hurwitz's zeta function, the sum of `(q + k) ** -x` for k from 0. It has a gradient by `q` alone.

    >>> nd.zeta(2.0, 1.0)
    NDArray(1.64493407)
    """


@op(
    _from_scipy("igamma", "gammainc"),
    promotes=True,
    grad=(_no_formula("igamma", "a"), _igamma_by_x),
    tf=Foreign("Igamma"),
)
def igamma(a: ArrayLike, x: ArrayLike, /) -> Array:
    """Return the regularised lower incomplete gamma function. It has a gradient by `x` alone.

    >>> nd.igamma(1.0, 1.0)
    NDArray(0.63212056)
    """


@op(
    _from_scipy("igammac", "gammaincc"),
    promotes=True,
    grad=(_no_formula("igammac", "a"), lambda grad, out, a, x: _igamma_by_x(-grad, out, a, x)),
    tf=Foreign("Igammac"),
)
def igammac(a: ArrayLike, x: ArrayLike, /) -> Array:
    """Return `1 - igamma(a, x)`, accurate also where that is tiny.

    >>> nd.igammac(1.0, 1.0)
    NDArray(0.36787944)
    """


@op(
    _from_scipy("betainc", "betainc"),
    promotes=True,
    grad=(_no_formula("betainc", "a"), _no_formula("betainc", "b"), _betainc_by_x),
    tf=Foreign("Betainc"),
)
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike, /) -> Array:
    """Return the regularised incomplete beta function. It has a gradient by `x` alone.

    >>> nd.betainc(2.0, 1.0, 0.5)
    NDArray(0.25)
    """
