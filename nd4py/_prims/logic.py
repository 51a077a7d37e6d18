"""Comparisons, selection, and operations on truth values."""

from __future__ import annotations

from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, ImportMapping, op


@op(
    Elementwise("equal"),
    no_grad=DISCRETE,
    widens=True,
    tf=ImportMapping("Equal"),
    onnx=ImportMapping("Equal"),
)
def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 == x2`.

    >>> nd.equal([1, 2, 3], 2).tolist()
    [False, True, False]
    """


@op(Elementwise("not_equal"), no_grad=DISCRETE, widens=True, tf=ImportMapping("NotEqual"))
def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 != x2`.

    >>> nd.not_equal([1, 2, 3], 2).tolist()
    [True, False, True]
    """


@op(
    Elementwise("less"),
    no_grad=DISCRETE,
    widens=True,
    tf=ImportMapping("Less"),
    onnx=ImportMapping("Less"),
)
def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 < x2`.

    >>> nd.less([1, 2, 3], 2).tolist()
    [True, False, False]
    """


@op(
    Elementwise("less_equal"),
    no_grad=DISCRETE,
    widens=True,
    tf=ImportMapping("LessEqual"),
    onnx=ImportMapping("LessOrEqual"),
)
def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 <= x2`.

    >>> nd.less_equal([1, 2, 3], 2).tolist()
    [True, True, False]
    """


@op(
    Elementwise("greater"),
    no_grad=DISCRETE,
    widens=True,
    tf=ImportMapping("Greater"),
    onnx=ImportMapping("Greater"),
)
def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 > x2`.

    >>> nd.greater([1, 2, 3], 2).tolist()
    [False, False, True]
    """


@op(
    Elementwise("greater_equal"),
    no_grad=DISCRETE,
    widens=True,
    tf=ImportMapping("GreaterEqual"),
    onnx=ImportMapping("GreaterOrEqual"),
)
def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 >= x2`.

    >>> nd.greater_equal([1, 2, 3], 2).tolist()
    [False, True, True]
    """


@op(Elementwise("isnan"), no_grad=DISCRETE, tf=ImportMapping("IsNan"), onnx=ImportMapping("IsNaN"))
def isnan(x: ArrayLike, /) -> Array:
    """Return whether each element is NaN.

    >>> nd.isnan([1.0, float("nan")]).tolist()
    [False, True]
    """


@op(
    Elementwise("isfinite", integers_as_double=True), no_grad=DISCRETE, tf=ImportMapping("IsFinite")
)
def isfinite(x: ArrayLike, /) -> Array:
    """Return whether each element is neither NaN nor infinite.

    >>> nd.isfinite([1.0, float("inf")]).tolist()
    [True, False]
    """


@op(
    Elementwise("isinf", integers_as_double=True),
    no_grad=DISCRETE,
    tf=ImportMapping("IsInf"),
    onnx=ImportMapping("IsInf"),
)
def isinf(x: ArrayLike, /) -> Array:
    """Return whether each element, or either part of a complex one, is infinite.

    >>> nd.isinf([1.0, -nd.inf]).tolist()
    [False, True]
    """


def _where_first_grad(grad: Array, _out: Array, condition: Array, *_choices: Array) -> Array:
    return where(condition, grad, 0)


def _where_second_grad(grad: Array, _out: Array, condition: Array, *_choices: Array) -> Array:
    return where(condition, 0, grad)


@op(
    Elementwise("where", bools="keep"),
    grad=(None, _where_first_grad, _where_second_grad),
    tf=ImportMapping("SelectV2"),
    onnx=ImportMapping("Where"),
)
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1` where `condition` is true and `x2` elsewhere.

    >>> nd.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    """


@op(
    Elementwise("logical_and"),
    no_grad=DISCRETE,
    tf=ImportMapping("LogicalAnd"),
    onnx=ImportMapping("And"),
)
def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether both are true, that is, not zero.

    >>> nd.logical_and([False, True], True).tolist()
    [False, True]
    """


@op(
    Elementwise("logical_or"),
    no_grad=DISCRETE,
    tf=ImportMapping("LogicalOr"),
    onnx=ImportMapping("Or"),
)
def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether either is true, that is, not zero.

    >>> nd.logical_or([False, True], True).tolist()
    [True, True]
    """


@op(Elementwise("logical_xor"), no_grad=DISCRETE, onnx=ImportMapping("Xor"))
def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether exactly one is true, that is, not zero.

    >>> nd.logical_xor([False, True], True).tolist()
    [True, False]
    """


@op(
    Elementwise("logical_not"),
    no_grad=DISCRETE,
    tf=ImportMapping("LogicalNot"),
    onnx=ImportMapping("Not"),
)
def logical_not(x: ArrayLike, /) -> Array:
    """Return whether each element is zero.

    >>> nd.logical_not([0, 3]).tolist()
    [True, False]
    """
