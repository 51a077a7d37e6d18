"""Comparisons, selection, and operations on truth values and bits."""

from __future__ import annotations

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._record import Array, ArrayLike, Foreign, op

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_or",
    "bitwise_xor",
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isnan",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "where",
]

_DISCRETE = "its results are not floats"


@op(
    Elementwise("equal"), no_grad=_DISCRETE, widens=True, tf=Foreign("Equal"), onnx=Foreign("Equal")
)
def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 == x2`.

    >>> nd.equal([1, 2, 3], 2).tolist()
    [False, True, False]
    """


@op(Elementwise("not_equal"), no_grad=_DISCRETE, widens=True, tf=Foreign("NotEqual"))
def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 != x2`.

    >>> nd.not_equal([1, 2, 3], 2).tolist()
    [True, False, True]
    """


@op(Elementwise("less"), no_grad=_DISCRETE, widens=True, tf=Foreign("Less"), onnx=Foreign("Less"))
def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 < x2`.

    >>> nd.less([1, 2, 3], 2).tolist()
    [True, False, False]
    """


@op(
    Elementwise("less_equal"),
    no_grad=_DISCRETE,
    widens=True,
    tf=Foreign("LessEqual"),
    onnx=Foreign("LessOrEqual"),
)
def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 <= x2`.

    >>> nd.less_equal([1, 2, 3], 2).tolist()
    [True, True, False]
    """


@op(
    Elementwise("greater"),
    no_grad=_DISCRETE,
    widens=True,
    tf=Foreign("Greater"),
    onnx=Foreign("Greater"),
)
def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 > x2`.

    >>> nd.greater([1, 2, 3], 2).tolist()
    [False, False, True]
    """


@op(
    Elementwise("greater_equal"),
    no_grad=_DISCRETE,
    widens=True,
    tf=Foreign("GreaterEqual"),
    onnx=Foreign("GreaterOrEqual"),
)
def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 >= x2`.

    >>> nd.greater_equal([1, 2, 3], 2).tolist()
    [False, True, True]
    """


@op(Elementwise("isnan"), no_grad=_DISCRETE, tf=Foreign("IsNan"), onnx=Foreign("IsNaN"))
def isnan(x: ArrayLike, /) -> Array:
    """Return whether each element is NaN.

    >>> nd.isnan([1.0, float("nan")]).tolist()
    [False, True]
    """


@op(Elementwise("isfinite", integers_as_double=True), no_grad=_DISCRETE, tf=Foreign("IsFinite"))
def isfinite(x: ArrayLike, /) -> Array:
    """Return whether each element is neither NaN nor infinite.

    >>> nd.isfinite([1.0, float("inf")]).tolist()
    [True, False]
    """


def _where_by_first(grad: Array, _out: Array, condition: Array, *_choices: Array) -> Array:
    return where(condition, grad, 0)


def _where_by_second(grad: Array, _out: Array, condition: Array, *_choices: Array) -> Array:
    return where(condition, 0, grad)


@op(
    Elementwise("where", bools="keep"),
    grad=(None, _where_by_first, _where_by_second),
    tf=Foreign("SelectV2"),
    onnx=Foreign("Where"),
)
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1` where `condition` is true and `x2` elsewhere.

    >>> nd.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """


@op(
    Elementwise("logical_and"),
    no_grad=_DISCRETE,
    tf=Foreign("LogicalAnd"),
    onnx=Foreign("And"),
)
def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether both are true, that is, not zero.

    >>> nd.logical_and([False, True], True).tolist()
    [False, True]
    """


@op(
    Elementwise("bitwise_and", bools="logical_and"),
    no_grad=_DISCRETE,
    tf=Foreign("BitwiseAnd"),
    onnx=Foreign("BitwiseAnd"),
)
def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 & x2` for integers or bools.

    >>> nd.bitwise_and([6], 5).tolist()
    [4]
    """


@op(
    Elementwise("logical_or"),
    no_grad=_DISCRETE,
    tf=Foreign("LogicalOr"),
    onnx=Foreign("Or"),
)
def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether either is true, that is, not zero.

    >>> nd.logical_or([False, True], True).tolist()
    [True, True]
    """


@op(
    Elementwise("bitwise_or", bools="logical_or"),
    no_grad=_DISCRETE,
    tf=Foreign("BitwiseOr"),
    onnx=Foreign("BitwiseOr"),
)
def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 | x2` for integers or bools.

    >>> nd.bitwise_or([6], 5).tolist()
    [7]
    """


@op(Elementwise("logical_xor"), no_grad=_DISCRETE, onnx=Foreign("Xor"))
def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether exactly one is true, that is, not zero.

    >>> nd.logical_xor([False, True], True).tolist()
    [True, False]
    """


@op(
    Elementwise("bitwise_xor", bools="logical_xor"),
    no_grad=_DISCRETE,
    tf=Foreign("BitwiseXor"),
    onnx=Foreign("BitwiseXor"),
)
def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 ^ x2` for integers or bools.

    >>> nd.bitwise_xor([6], 5).tolist()
    [3]
    """


@op(Elementwise("logical_not"), no_grad=_DISCRETE, tf=Foreign("LogicalNot"), onnx=Foreign("Not"))
def logical_not(x: ArrayLike, /) -> Array:
    """Return whether each element is zero.

    >>> nd.logical_not([0, 3]).tolist()
    [True, False]
    """


@op(
    Elementwise("bitwise_invert", bools="logical_not"),
    no_grad=_DISCRETE,
    tf=Foreign("Invert"),
    onnx=Foreign("BitwiseNot"),
)
def bitwise_invert(x: ArrayLike, /) -> Array:
    """Return `~x` for integers or bools.

    >>> nd.bitwise_invert([0, 5]).tolist()
    [-1, -6]
    """
