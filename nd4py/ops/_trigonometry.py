"""The circular and hyperbolic functions and their inverses. Angles are in radians."""

from __future__ import annotations

import math

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._arithmetic import sqrt
from nd4py.ops._complex import from_parts, imag, real
from nd4py.ops._logic import where
from nd4py.ops._record import (
    Array,
    ArrayLike,
    Foreign,
    op,
)
from nd4py.ops._reductions import working_dtype
from nd4py.ops._shapes import cast
from nd4py.ops._types import promote_types
from nd4py.ops._wrapping import takes_out

__all__ = [
    "acos",
    "acosh",
    "angle",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "hypot",
    "rad2deg",
    "sin",
    "sinh",
    "tan",
    "tanh",
]


def _sin_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * cos(x)


def _sinh_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad * cosh(x)


def _cosine_of_arcsine(x: Array) -> Array:
    """Return sqrt(1 - x^2) without cancellation, and from the side of a branch cut that x is on."""
    if not x.dtype.is_complex:
        return sqrt((1 - x) * (1 + x))
    return sqrt(from_parts(1 - real(x), -imag(x))) * sqrt(from_parts(1 + real(x), imag(x)))


def _asinh_grad(grad: Array, _out: Array, x: Array) -> Array:
    if x.dtype.is_complex:
        return grad / _cosine_of_arcsine(from_parts(-imag(x), real(x)))
    return grad / hypot(x, 1)


def _acosh_grad(grad: Array, _out: Array, x: Array) -> Array:
    return grad / sqrt(x - 1) / sqrt(x - -1)  # adding 1 + 0j would lose the sign of -0j


def _atan_grad(grad: Array, _out: Array, x: Array) -> Array:
    if x.dtype.is_complex:
        return grad / (x + 1j) / (x - 1j)
    wide = cast(x, working_dtype(x.dtype))  # a float16's square overflows from 256
    return grad / (1 + wide * wide)


def _atan2_grad(grad: Array, _out: Array, y: Array, x: Array) -> tuple[Array, Array]:
    radius = hypot(y, x)
    return grad * (x / radius / radius), grad * -(y / radius / radius)


def _hypot_by_first(grad: Array, out: Array, a: Array, _b: Array) -> Array:
    return grad * (a / where(out == 0, 1, out))


def _hypot_by_second(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return _hypot_by_first(grad, out, b, a)


@op(
    Elementwise("sin"),
    grad=(_sin_grad,),
    tf=Foreign("Sin"),
    onnx=Foreign("Sin"),
)
def sin(x: ArrayLike, /) -> Array:
    """Return the sine of each element.

    >>> nd.sin([0.0, nd.pi / 2]).tolist()
    [0.0, 1.0]
    """


@op(
    Elementwise("cos"),
    grad=(lambda grad, _out, x: -grad * sin(x),),
    tf=Foreign("Cos"),
    onnx=Foreign("Cos"),
)
def cos(x: ArrayLike, /) -> Array:
    """Return the cosine of each element.

    >>> nd.cos([0.0, nd.pi]).tolist()
    [1.0, -1.0]
    """


@op(
    Elementwise("tan"),
    grad=(lambda grad, out, _x: grad * (1 + out * out),),
    tf=Foreign("Tan"),
    onnx=Foreign("Tan"),
)
def tan(x: ArrayLike, /) -> Array:
    """Return the tangent of each element.

    >>> nd.tan([0.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("asin"),
    grad=(lambda grad, _out, x: grad / _cosine_of_arcsine(x),),
    tf=Foreign("Asin"),
    onnx=Foreign("Asin"),
)
def asin(x: ArrayLike, /) -> Array:
    """Return the inverse sine, from -pi / 2 to pi / 2.

    >>> nd.asin([1.0]).tolist()
    [1.5707963267948966]
    """


@op(
    Elementwise("acos"),
    grad=(lambda grad, _out, x: -grad / _cosine_of_arcsine(x),),
    tf=Foreign("Acos"),
    onnx=Foreign("Acos"),
)
def acos(x: ArrayLike, /) -> Array:
    """Return the inverse cosine, from 0 to pi.

    >>> nd.acos([1.0, -1.0]).tolist()
    [0.0, 3.141592653589793]
    """


@op(Elementwise("atan"), grad=(_atan_grad,), tf=Foreign("Atan"), onnx=Foreign("Atan"))
def atan(x: ArrayLike, /) -> Array:
    """Return the inverse tangent, from -pi / 2 to pi / 2.

    >>> nd.atan([1.0]).tolist()
    [0.7853981633974483]
    """


@op(Elementwise("atan2"), grad=_atan2_grad, tf=Foreign("Atan2"))
def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the angle of the point `(x2, x1)`, from -pi to pi.

    >>> nd.atan2([0.0], -1.0).tolist()
    [3.141592653589793]
    """


@op(Elementwise("hypot"), grad=(_hypot_by_first, _hypot_by_second))
def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without overflow. The gradient at the origin is 0.

    >>> nd.hypot([3.0], 4.0).tolist()
    [5.0]
    """


@op(
    Elementwise("sinh"),
    grad=(_sinh_grad,),
    tf=Foreign("Sinh"),
    onnx=Foreign("Sinh"),
)
def sinh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic sine of each element.

    >>> nd.sinh([0.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("cosh"),
    grad=(lambda grad, _out, x: grad * sinh(x),),
    tf=Foreign("Cosh"),
    onnx=Foreign("Cosh"),
)
def cosh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic cosine of each element.

    >>> nd.cosh([0.0]).tolist()
    [1.0]
    """


@op(
    Elementwise("tanh"),
    grad=(lambda grad, out, _x: grad * (1 - out * out),),
    tf=Foreign("Tanh"),
    onnx=Foreign("Tanh"),
)
def tanh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic tangent of each element.

    >>> nd.tanh([0.0, 50.0]).tolist()
    [0.0, 1.0]
    """


@op(Elementwise("asinh"), grad=(_asinh_grad,), tf=Foreign("Asinh"), onnx=Foreign("Asinh"))
def asinh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic sine of each element.

    >>> nd.asinh([0.0]).tolist()
    [0.0]
    """


@op(Elementwise("acosh"), grad=(_acosh_grad,), tf=Foreign("Acosh"), onnx=Foreign("Acosh"))
def acosh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic cosine of each element.

    >>> nd.acosh([1.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("atanh"),
    grad=(lambda grad, _out, x: grad / (1 - x) / (1 + x),),
    tf=Foreign("Atanh"),
    onnx=Foreign("Atanh"),
)
def atanh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic tangent of each element.

    >>> nd.atanh([0.0, 1.0]).tolist()
    [0.0, inf]
    """


def _in_units(name: str, x: ArrayLike, factor: float) -> Array:
    x = as_operand(x, name)
    if x.dtype.is_complex:
        raise DataTypeError(f"{name}: x must be real, got {x.dtype}")
    dtype = x.dtype if x.dtype.is_fp_type else promote_types(x.dtype, DataType.HALF)
    return cast(cast(x, working_dtype(dtype)) * factor, dtype)


@takes_out
def deg2rad(x: ArrayLike, /) -> Array:
    """Return degrees as radians.

    >>> nd.deg2rad([180.0]).tolist()
    [3.141592653589793]
    """
    return _in_units("deg2rad", x, math.pi / 180)


@takes_out
def rad2deg(x: ArrayLike, /) -> Array:
    """Return radians as degrees.

    >>> nd.rad2deg([nd.pi]).tolist()
    [180.0]
    """
    return _in_units("rad2deg", x, 180 / math.pi)


@takes_out
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """Return the argument of each complex number, in radians or with `deg` in degrees.

    >>> nd.angle([1j, -1], deg=True).tolist()
    [90.0, 180.0]
    """
    z = as_operand(z, "angle")
    result = atan2(imag(z), real(z)) if z.dtype.is_complex else atan2(0, z)
    return rad2deg(result) if deg else result
