"""Element-wise arithmetic. Operands broadcast and promote as in NumPy 2."""

from __future__ import annotations

from nd4py._core.arrays.lib import NDArray
from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._complex import conjugated, from_parts, imag
from nd4py.ops._exponentials import log
from nd4py.ops._logic import where
from nd4py.ops._record import (
    STEPS,
    Array,
    ArrayLike,
    Foreign,
    op,
    unchanged,
)
from nd4py.ops._shapes import cast

__all__ = [
    "abs",
    "add",
    "cbrt",
    "divide",
    "floor_divide",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "positive",
    "pow",
    "reciprocal",
    "remainder",
    "sign",
    "sqrt",
    "square",
    "subtract",
]


def _pow_by_base(grad: Array, out: Array, x: Array, y: Array) -> Array:
    x, y = cast(x, out.dtype), cast(y, out.dtype)
    if not (isinstance(y, NDArray) and y.size == 1 and y.item()):
        x = where((x == 0) & (y == 0), 1, x)  # x ** 0 is flat at 0 too, where 0 * 0 ** -1 is NaN
    return grad * y * x ** (y - 1)


def _pow_by_exponent(grad: Array, out: Array, x: Array, _y: Array) -> Array:
    return grad * out * log(where(x == 0, 1, cast(x, out.dtype)))


def chosen_first(grad: Array, out: Array, a: Array, b: Array) -> Array:
    """Return the gradient of a maximum or minimum by `a`."""
    return where((a == out) | (a != a), where((b == out) | (b != b), grad * 0.5, grad), 0)


def chosen_second(grad: Array, out: Array, a: Array, b: Array) -> Array:
    """Return the gradient of a maximum or minimum by `b`."""
    return chosen_first(grad, out, b, a)


@op(
    Elementwise("add", bools="logical_or"),
    grad=(unchanged, unchanged),
    tf=Foreign("AddV2", "Add"),
    onnx=Foreign("Add"),
)
def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 + x2`.

    >>> nd.add([1, 2], 10).tolist()
    [11, 12]
    """


@op(
    Elementwise("subtract", bools="refuse"),
    grad=(unchanged, lambda grad, _out, _a, _b: -grad),
    tf=Foreign("Sub"),
    onnx=Foreign("Sub"),
)
def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 - x2`.

    >>> nd.subtract([1, 2], 10).tolist()
    [-9, -8]
    """


@op(
    Elementwise("multiply", bools="logical_and"),
    grad=(lambda grad, _out, _a, b: grad * b, lambda grad, _out, a, _b: grad * a),
    tf=Foreign("Mul"),
    onnx=Foreign("Mul"),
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
    tf=Foreign("RealDiv"),
)
def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 / x2`; integers give float64.

    >>> nd.divide([1, 2], 4).tolist()
    [0.25, 0.5]
    """


@op(Elementwise("floor_divide"), no_grad=STEPS, tf=Foreign("FloorDiv"))
def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 // x2`. An integer divided by zero gives 0.

    >>> nd.floor_divide([7, -7], 2).tolist()
    [3, -4]
    """


@op(
    Elementwise("remainder"),
    grad=(unchanged, lambda grad, _out, a, b: -grad * (a // b)),
    tf=Foreign("FloorMod"),
)
def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 % x2`, with the sign of `x2`. An integer divided by zero leaves 0.

    >>> nd.remainder([7, -7], 3).tolist()
    [1, 2]
    """


@op(
    Elementwise("pow"),
    grad=(_pow_by_base, _pow_by_exponent),
    tf=Foreign("Pow"),
    onnx=Foreign("Pow"),
)
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ** x2`. An integer's exponent must not be negative.

    >>> nd.pow([2, 3], 3).tolist()
    [8, 27]
    """


@op(
    Elementwise("maximum", bools="logical_or"),
    grad=(chosen_first, chosen_second),
    tf=Foreign("Maximum"),
    onnx=Foreign("Max"),
)
def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the greater of each pair; NaN wins. Ties share the gradient equally.

    >>> nd.maximum([1, 5], 3).tolist()
    [3, 5]
    """


@op(
    Elementwise("minimum", bools="logical_and"),
    grad=(chosen_first, chosen_second),
    tf=Foreign("Minimum"),
    onnx=Foreign("Min"),
)
def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return the lesser of each pair; NaN wins. Ties share the gradient equally.

    >>> nd.minimum([1, 5], 3).tolist()
    [1, 3]
    """


@op(
    Elementwise("negative", bools="refuse"),
    grad=(lambda grad, _out, _x: -grad,),
    tf=Foreign("Neg"),
    onnx=Foreign("Neg"),
)
def negative(x: ArrayLike, /) -> Array:
    """Return `-x`.

    >>> nd.negative([1, -2]).tolist()
    [-1, 2]
    """


@op(Elementwise("positive", bools="refuse"), grad=(unchanged,))
def positive(x: ArrayLike, /) -> Array:
    """Return `+x`, which is a copy.

    >>> nd.positive([1, -2]).tolist()
    [1, -2]
    """


@op(
    Elementwise("reciprocal"),
    grad=(lambda grad, out, _x: -grad * out * out,),
    tf=Foreign("Reciprocal"),
    onnx=Foreign("Reciprocal"),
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
    tf=Foreign("Sign"),
    onnx=Foreign("Sign"),
)
def sign(x: ArrayLike, /) -> Array:
    """Return -1, 0 or 1 for each element, or `x / abs(x)` for a complex one; NaN stays NaN.

    >>> nd.sign([-3, 0, 4]).tolist()
    [-1, 0, 1]
    """


@op(
    Elementwise("abs", bools="keep"),
    grad=(lambda grad, _out, x: grad * conjugated(sign(x)),),
    tf=Foreign("Abs"),
    onnx=Foreign("Abs"),
)
def abs(x: ArrayLike, /) -> Array:
    """Return the magnitude of each element.

    >>> nd.abs([-3, 4]).tolist()
    [3, 4]
    """


@op(Elementwise("square"), grad=(lambda grad, _out, x: grad * 2 * x,), tf=Foreign("Square"))
def square(x: ArrayLike, /) -> Array:
    """Return `x * x`.

    >>> nd.square([-3, 4]).tolist()
    [9, 16]
    """


@op(
    Elementwise("sqrt"),
    grad=(lambda grad, out, _x: grad * 0.5 / out,),
    tf=Foreign("Sqrt"),
    onnx=Foreign("Sqrt"),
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
