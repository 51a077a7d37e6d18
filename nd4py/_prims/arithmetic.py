"""Element-wise arithmetic. Operands broadcast and promote as in NumPy 2."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray
from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.complex import conjugate_if_complex, from_parts, imag
from nd4py._prims.exponentials import log
from nd4py._prims.logic import where
from nd4py._prims.opdef import (
    PIECEWISE_CONSTANT,
    Array,
    ArrayLike,
    ImportMapping,
    identity_grad,
    op,
)
from nd4py._prims.shape import cast


def _pow_base_grad(grad: Array, out: Array, x: Array, y: Array) -> Array:
    x, y = cast(x, out.dtype), cast(y, out.dtype)
    if not (isinstance(y, NDArray) and y.size == 1 and y.item()):
        x = where((x == 0) & (y == 0), 1, x)  # x ** 0 is flat at 0 too, where 0 * 0 ** -1 is NaN
    return grad * y * x ** (y - 1)


def _pow_exponent_grad(grad: Array, out: Array, x: Array, _y: Array) -> Array:
    return grad * out * log(where(x == 0, 1, cast(x, out.dtype)))


def extremum_first_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    """Return the gradient of a maximum or minimum by `a`."""
    return where((a == out) | (a != a), where((b == out) | (b != b), grad * 0.5, grad), 0)


def extremum_second_grad(grad: Array, out: Array, a: Array, b: Array) -> Array:
    """Return the gradient of a maximum or minimum by `b`."""
    return extremum_first_grad(grad, out, b, a)


@op(
    Elementwise("add", bools="logical_or"),
    grad=(identity_grad, identity_grad),
    tf=ImportMapping("AddV2", "Add"),
    onnx=ImportMapping("Add"),
)
def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 + x2`.

    >>> nd.add([1, 2], 10).tolist()
    [11, 12]
    """


@op(
    Elementwise("subtract", bools="refuse"),
    grad=(identity_grad, lambda grad, _out, _a, _b: -grad),
    tf=ImportMapping("Sub"),
    onnx=ImportMapping("Sub"),
)
def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 - x2`.

    >>> nd.subtract([1, 2], 10).tolist()
    [-9, -8]
    """


@op(
    Elementwise("multiply", bools="logical_and"),
    grad=(lambda grad, _out, _a, b: grad * b, lambda grad, _out, a, _b: grad * a),
    tf=ImportMapping("Mul"),
    onnx=ImportMapping("Mul"),
)
def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 * x2`.

    >>> nd.multiply([1, 2], 10).tolist()
    [10, 20]
    """


@op(
    Elementwise("divide", integers_as_double=True),
    grad=(lambda grad, _out, _a, b: grad / b, lambda grad, out, _a, b: -grad * out / b),
    widens=True,
    tf=ImportMapping("RealDiv"),
)
def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 / x2`; integers give float64.

    >>> nd.divide([1, 2], 4).tolist()
    [0.25, 0.5]
    """


@op(Elementwise("floor_divide"), no_grad=PIECEWISE_CONSTANT, tf=ImportMapping("FloorDiv"))
def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 // x2`. An integer divided by zero gives 0.

    >>> nd.floor_divide([7, -7], 2).tolist()
    [3, -4]
    """


@op(
    Elementwise("remainder"),
    grad=(identity_grad, lambda grad, _out, a, b: -grad * (a // b)),
    tf=ImportMapping("FloorMod"),
)
def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 % x2`, with the sign of `x2`. An integer divided by zero leaves 0.

    >>> nd.remainder([7, -7], 3).tolist()
    [1, 2]
    """


@op(
    Elementwise("pow"),
    grad=(_pow_base_grad, _pow_exponent_grad),
    tf=ImportMapping("Pow"),
    onnx=ImportMapping("Pow"),
)
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ** x2`. An integer's exponent must not be negative.

    >>> nd.pow([2, 3], 3).tolist()
    [8, 27]
    """


@op(
    Elementwise("maximum", bools="logical_or"),
    grad=(extremum_first_grad, extremum_second_grad),
    tf=ImportMapping("Maximum"),
    onnx=ImportMapping("Max"),
)
def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the greater of each pair; NaN wins. Ties share the gradient equally.

    >>> nd.maximum([1, 5], 3).tolist()
    [3, 5]
    """


@op(
    Elementwise("minimum", bools="logical_and"),
    grad=(extremum_first_grad, extremum_second_grad),
    tf=ImportMapping("Minimum"),
    onnx=ImportMapping("Min"),
)
def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the lesser of each pair; NaN wins. Ties share the gradient equally.

    >>> nd.minimum([1, 5], 3).tolist()
    [1, 3]
    """


@op(
    Elementwise("negative", bools="refuse"),
    grad=(lambda grad, _out, _x: -grad,),
    tf=ImportMapping("Neg"),
    onnx=ImportMapping("Neg"),
)
def negative(x: ArrayLike, /) -> Array:
    """Return `-x`.

    >>> nd.negative([1, -2]).tolist()
    [-1, 2]
    """


@op(Elementwise("positive", bools="refuse"), grad=(identity_grad,))
def positive(x: ArrayLike, /) -> Array:
    """Return `+x`, which is a copy.

    >>> nd.positive([1, -2]).tolist()
    [1, -2]
    """


@op(
    Elementwise("reciprocal"),
    grad=(lambda grad, out, _x: -grad * out * out,),
    tf=ImportMapping("Reciprocal"),
    onnx=ImportMapping("Reciprocal"),
)
def reciprocal(x: ArrayLike, /) -> Array:
    """Return `1 / x`. Integers keep their type, as in NumPy, so all but 1 and -1 give 0.

    >>> nd.reciprocal([4.0]).tolist()
    [0.25]
    """


def _sign_grad(grad: Array, out: Array, x: Array) -> Array | None:
    if not x.dtype.is_complex:
        return None
    return from_parts(0, imag(grad * out)) / where(x == 0, 1, x)  # only the angle matters


@op(
    Elementwise("sign", bools="refuse"),
    grad=(_sign_grad,),
    tf=ImportMapping("Sign"),
    onnx=ImportMapping("Sign"),
)
def sign(x: ArrayLike, /) -> Array:
    """Return -1, 0 or 1 for each element, or `x / abs(x)` for a complex one; NaN stays NaN.

    >>> nd.sign([-3, 0, 4]).tolist()
    [-1, 0, 1]
    """


@op(
    Elementwise("abs", bools="keep"),
    grad=(lambda grad, _out, x: grad * conjugate_if_complex(sign(x)),),
    tf=ImportMapping("Abs"),
    onnx=ImportMapping("Abs"),
)
def abs(x: ArrayLike, /) -> Array:
    """Return the magnitude of each element.

    >>> nd.abs([-3, 4]).tolist()
    [3, 4]
    """


@op(Elementwise("square"), grad=(lambda grad, _out, x: grad * 2 * x,), tf=ImportMapping("Square"))
def square(x: ArrayLike, /) -> Array:
    """Return `x * x`.

    >>> nd.square([-3, 4]).tolist()
    [9, 16]
    """


@op(
    Elementwise("sqrt"),
    grad=(lambda grad, out, _x: grad * 0.5 / out,),
    tf=ImportMapping("Sqrt"),
    onnx=ImportMapping("Sqrt"),
)
def sqrt(x: ArrayLike, /) -> Array:
    """Return the square root of each element.

    >>> nd.sqrt([4.0, 9.0]).tolist()
    [2.0, 3.0]
    """


@op(Elementwise("cbrt"), grad=(lambda grad, out, _x: grad / (3 * out) / out,))
def cbrt(x: ArrayLike, /) -> Array:
    """Return the cube root of each element.

    >>> nd.cbrt([-27.0]).tolist()
    [-3.0]
    """
