"""Comparisons, selection, and operations on truth values."""

from __future__ import annotations

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._record import (
    DISCRETE,
    Array,
    ArrayLike,
    Foreign,
    op,
)

__all__ = [
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]


@op(Elementwise("equal"), no_grad=DISCRETE, widens=True, tf=Foreign("Equal"), onnx=Foreign("Equal"))
def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 == x2`.

    >>> nd.equal([1, 2, 3], 2).tolist()
    [False, True, False]
    """


@op(Elementwise("not_equal"), no_grad=DISCRETE, widens=True, tf=Foreign("NotEqual"))
def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 != x2`.

    >>> nd.not_equal([1, 2, 3], 2).tolist()
    [True, False, True]
    """


@op(Elementwise("less"), no_grad=DISCRETE, widens=True, tf=Foreign("Less"), onnx=Foreign("Less"))
def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 < x2`.

    >>> nd.less([1, 2, 3], 2).tolist()
    [True, False, False]
    """


@op(
    Elementwise("less_equal"),
    no_grad=DISCRETE,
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
    no_grad=DISCRETE,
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
    no_grad=DISCRETE,
    widens=True,
    tf=Foreign("GreaterEqual"),
    onnx=Foreign("GreaterOrEqual"),
)
def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return `x1 >= x2`.

    >>> nd.greater_equal([1, 2, 3], 2).tolist()
    [False, True, True]
    """


@op(Elementwise("isnan"), no_grad=DISCRETE, tf=Foreign("IsNan"), onnx=Foreign("IsNaN"))
def isnan(x: ArrayLike, /) -> Array:
    """Return whether each element is NaN.

    >>> nd.isnan([1.0, float("nan")]).tolist()
    [False, True]
    """


@op(Elementwise("isfinite", integers_as_double=True), no_grad=DISCRETE, tf=Foreign("IsFinite"))
def isfinite(x: ArrayLike, /) -> Array:
    """Return whether each element is neither NaN nor infinite.

    >>> nd.isfinite([1.0, float("inf")]).tolist()
    [True, False]
    """


@op(
    Elementwise("isinf", integers_as_double=True),
    no_grad=DISCRETE,
    tf=Foreign("IsInf"),
    onnx=Foreign("IsInf"),
)
def isinf(x: ArrayLike, /) -> Array:
    """Return whether each element, or either part of a complex one, is infinite.

    >>> nd.isinf([1.0, -nd.inf]).tolist()
    [False, True]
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
    no_grad=DISCRETE,
    tf=Foreign("LogicalAnd"),
    onnx=Foreign("And"),
)
def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether both are true, that is, not zero.

    >>> nd.logical_and([False, True], True).tolist()
    [False, True]
    """


@op(
    Elementwise("logical_or"),
    no_grad=DISCRETE,
    tf=Foreign("LogicalOr"),
    onnx=Foreign("Or"),
)
def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether either is true, that is, not zero.

    >>> nd.logical_or([False, True], True).tolist()
    [True, True]
    """


@op(Elementwise("logical_xor"), no_grad=DISCRETE, onnx=Foreign("Xor"))
def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Return whether exactly one is true, that is, not zero.

    >>> nd.logical_xor([False, True], True).tolist()
    [True, False]
    """


@op(Elementwise("logical_not"), no_grad=DISCRETE, tf=Foreign("LogicalNot"), onnx=Foreign("Not"))
def logical_not(x: ArrayLike, /) -> Array:
    """Return whether each element is zero.

    >>> nd.logical_not([0, 3]).tolist()
    [True, False]
    """
