"""The circular and hyperbolic functions and their inverses. Angles are in radians."""

from __future__ import annotations

import math

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.decorators import takes_out
from nd4py._prims.arithmetic import sqrt
from nd4py._prims.complex import from_parts, imag, real
from nd4py._prims.dtypes import promote_types
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, op
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast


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
    wide = cast(x, get_working_dtype(x.dtype))  # a float16's square overflows from 256
    return grad / (1 + wide * wide)


def _atan2_grad(grad: Array, _out: Array, y: Array, x: Array) -> tuple[Array, Array]:
    radius = hypot(y, x)
    return grad * (x / radius / radius), grad * -(y / radius / radius)


def _hypot_first_grad(grad: Array, out: Array, a: Array, _b: Array) -> Array:
    return grad * (a / where(out == 0, 1, out))


def _hypot_second_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    return _hypot_first_grad(grad, out, b, a)


@op(
    Elementwise("sin"),
    grad=(_sin_grad,),
    tf=ImportMapping("Sin"),
    onnx=ImportMapping("Sin"),
)
def sin(x: ArrayLike, /) -> Array:
    """Return the sine of each element.

    >>> nd.sin([0.0, nd.pi / 2]).tolist()
    [0.0, 1.0]
    """


@op(
    Elementwise("cos"),
    grad=(lambda grad, _out, x: -grad * sin(x),),
    tf=ImportMapping("Cos"),
    onnx=ImportMapping("Cos"),
)
def cos(x: ArrayLike, /) -> Array:
    """Return the cosine of each element.

    >>> nd.cos([0.0, nd.pi]).tolist()
    [1.0, -1.0]
    """


@op(
    Elementwise("tan"),
    grad=(lambda grad, out, _x: grad * (1 + out * out),),
    tf=ImportMapping("Tan"),
    onnx=ImportMapping("Tan"),
)
def tan(x: ArrayLike, /) -> Array:
    """Return the tangent of each element.

    >>> nd.tan([0.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("asin"),
    grad=(lambda grad, _out, x: grad / _cosine_of_arcsine(x),),
    tf=ImportMapping("Asin"),
    onnx=ImportMapping("Asin"),
)
def asin(x: ArrayLike, /) -> Array:
    """Return the inverse sine, from -pi / 2 to pi / 2.

    >>> nd.asin([1.0]).tolist()
    [1.5707963267948966]
    """


@op(
    Elementwise("acos"),
    grad=(lambda grad, _out, x: -grad / _cosine_of_arcsine(x),),
    tf=ImportMapping("Acos"),
    onnx=ImportMapping("Acos"),
)
def acos(x: ArrayLike, /) -> Array:
    """Return the inverse cosine, from 0 to pi.

    >>> nd.acos([1.0, -1.0]).tolist()
    [0.0, 3.141592653589793]
    """


@op(Elementwise("atan"), grad=(_atan_grad,), tf=ImportMapping("Atan"), onnx=ImportMapping("Atan"))
def atan(x: ArrayLike, /) -> Array:
    """Return the inverse tangent, from -pi / 2 to pi / 2.

    >>> nd.atan([1.0]).tolist()
    [0.7853981633974483]
    """


@op(Elementwise("atan2"), grad=_atan2_grad, tf=ImportMapping("Atan2"))
def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the angle of the point `(x2, x1)`, from -pi to pi.

    >>> nd.atan2([0.0], -1.0).tolist()
    [3.141592653589793]
    """


@op(Elementwise("hypot"), grad=(_hypot_first_grad, _hypot_second_grad))
def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without overflow. The gradient at the origin is 0.

    >>> nd.hypot([3.0], 4.0).tolist()
    [5.0]
    """


@op(
    Elementwise("sinh"),
    grad=(_sinh_grad,),
    tf=ImportMapping("Sinh"),
    onnx=ImportMapping("Sinh"),
)
def sinh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic sine of each element.

    >>> nd.sinh([0.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("cosh"),
    grad=(lambda grad, _out, x: grad * sinh(x),),
    tf=ImportMapping("Cosh"),
    onnx=ImportMapping("Cosh"),
)
def cosh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic cosine of each element.

    >>> nd.cosh([0.0]).tolist()
    [1.0]
    """


@op(
    Elementwise("tanh"),
    grad=(lambda grad, out, _x: grad * (1 - out * out),),
    tf=ImportMapping("Tanh"),
    onnx=ImportMapping("Tanh"),
)
def tanh(x: ArrayLike, /) -> Array:
    """Return the hyperbolic tangent of each element.

    >>> nd.tanh([0.0, 50.0]).tolist()
    [0.0, 1.0]
    """


@op(
    Elementwise("asinh"),
    grad=(_asinh_grad,),
    tf=ImportMapping("Asinh"),
    onnx=ImportMapping("Asinh"),
)
def asinh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic sine of each element.

    >>> nd.asinh([0.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("acosh"),
    grad=(_acosh_grad,),
    tf=ImportMapping("Acosh"),
    onnx=ImportMapping("Acosh"),
)
def acosh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic cosine of each element.

    >>> nd.acosh([1.0]).tolist()
    [0.0]
    """


@op(
    Elementwise("atanh"),
    grad=(lambda grad, _out, x: grad / (1 - x) / (1 + x),),
    tf=ImportMapping("Atanh"),
    onnx=ImportMapping("Atanh"),
)
def atanh(x: ArrayLike, /) -> Array:
    """Return the inverse hyperbolic tangent of each element.

    >>> nd.atanh([0.0, 1.0]).tolist()
    [0.0, inf]
    """


def _convert_units(name: str, x: ArrayLike, factor: float) -> Array:
    x = as_operand(x, name)
    if x.dtype.is_complex:
        raise DataTypeError(f"{name}: x must be real, got {x.dtype}")
    dtype = x.dtype if x.dtype.is_fp_type else promote_types(x.dtype, DataType.HALF)
    return cast(cast(x, get_working_dtype(dtype)) * factor, dtype)


def deg2rad(x: ArrayLike, /) -> Array:
    """Return degrees as radians.

    >>> nd.deg2rad([180.0]).tolist()
    [3.141592653589793]
    """
    return _convert_units("deg2rad", x, math.pi / 180)


def rad2deg(x: ArrayLike, /) -> Array:
    """Return radians as degrees.

    >>> nd.rad2deg([nd.pi]).tolist()
    [180.0]
    """
    return _convert_units("rad2deg", x, 180 / math.pi)


@takes_out
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """Return the argument of each complex number, in radians or with `deg` in degrees.

    >>> nd.angle([1j, -1], deg=True).tolist()
    [90.0, 180.0]
    """
    z = as_operand(z, "angle")
    result = atan2(imag(z), real(z)) if z.dtype.is_complex else atan2(0, z)
    return rad2deg(result) if deg else result
