"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py.ops import _reductions
from nd4py.ops._arguments import check_axes
from nd4py.ops._dimensions import filled, resized
from nd4py.ops._exponentials import exp, log, log1p
from nd4py.ops._logic import isfinite, where
from nd4py.ops._record import Array, ArrayLike, Foreign, Ints, Nd4j, may_be_empty, op, unchanged
from nd4py.ops._rounding import floor
from nd4py.ops._shapes import cast, check_axis, concat, squeeze, stop_gradient


@op(
    Elementwise("relu", bools="keep"),
    grad=(lambda grad, out, _x: where(out > 0, grad, 0),),
    tf=Foreign("Relu"),
    onnx=Foreign("Relu"),
)
def relu(x: ArrayLike, /) -> Array:
    """Return `max(x, 0)`. The gradient at 0 is 0.

    >>> nd.nn.relu([-1.0, 2.0]).tolist()
    [0.0, 2.0]
    """


@op(
    Elementwise("sigmoid"),
    grad=(lambda grad, out, _x: grad * out * (1 - out),),
    tf=Foreign("Sigmoid"),
    onnx=Foreign("Sigmoid"),
)
def sigmoid(x: ArrayLike, /) -> Array:
    """Return `1 / (1 + exp(-x))`, without overflow.

    >>> nd.nn.sigmoid([0.0, 1000.0]).tolist()
    [0.5, 1.0]
    """


@op(
    Elementwise("softplus"),
    grad=(lambda grad, _out, x: grad * sigmoid(x),),
    tf=Foreign("Softplus"),
    onnx=Foreign("Softplus"),
)
def softplus(x: ArrayLike, /) -> Array:
    """Return `log(1 + exp(x))`, without overflow.

    >>> nd.nn.softplus([-1000.0, 1000.0]).tolist()
    [0.0, 1000.0]
    """


def drop_nonfinite(x: Array, weight: Array) -> Array:
    """Return `x`, with 0 for each infinity or NaN whose weight is 0."""
    return where((weight == 0) & ~isfinite(x), 0, x)


def _weigh_by_weight(grad: Array, _out: Array, weight: Array, x: Array) -> Array:
    return weigh(grad, drop_nonfinite(x, weight))


def _weigh_by_x(grad: Array, _out: Array, weight: Array, _x: Array) -> Array:
    return weigh(weight, grad)


@op(
    Elementwise("weigh"),
    internal=True,
    grad=(_weigh_by_weight, _weigh_by_x),
    nd4j=Nd4j(name="weigh_surprise"),  # as saved graphs call it
)
def weigh(weight: ArrayLike, x: ArrayLike, /) -> Array:
    """Return `weight * x`, which is 0 where the weight is, even if `x` is infinite or NaN."""


@op(
    Elementwise("shift_logit"),
    internal=True,
    grad=(unchanged, lambda grad, _out, _x, _greatest: -grad),
    nd4j=Nd4j(name="nd4py.shift_logit"),
)
def shift_logit(x: ArrayLike, greatest: ArrayLike, /) -> Array:
    """Return `x - greatest`, which is 0 where `x` is +inf and so is the greatest itself."""


def working_floats(name: str, what: str, x: Array) -> Array:
    """Return `x`, which must be floats, in the type that they are computed in."""
    if not x.dtype.is_fp_type:
        raise DataTypeError(f"{name}: {what} must be floats, got {x.dtype}; cast with astype first")
    return cast(x, _reductions.working_dtype(x.dtype))


def greatest_of(x: Array, axes: Sequence[int]) -> Array:
    """Return the maximum, keeping its axes, as a constant. That of nothing is -inf."""
    for axis in (axis for axis in axes if may_be_empty(x._dims[axis])):
        x = concat([x, filled(resized(x, axis, 1), float("-inf"), x.dtype)], axis)
    return stop_gradient(_reductions.max(x, axes, keepdims=True))


class Exponentials:
    """The parts of a softmax. The greatest logit is taken off first, so that nothing overflows."""

    def __init__(self, name: str, logits: Array, axis: int) -> None:
        self.axis = check_axis(name, axis, logits.ndim)
        self.shifted = shift_logit(logits, greatest_of(logits, [self.axis]))
        self.powers = exp(self.shifted)
        self.total = self.sum(self.powers)

    def sum(self, x: Array) -> Array:
        """Return the sum over the classes, keeping their axis."""
        return _reductions.sum(x, self.axis, keepdims=True)

    def surprise(self) -> Array:
        """Return -log(softmax)."""
        return log(self.total) - self.shifted


def as_floats(name: str, x: Array) -> Array:
    """Return `x` in the floats that it is computed in, which for integers are float64."""
    return working_floats(
        name, "x", x if x.dtype.is_fp_type or x.dtype.is_complex else cast(x, DataType.DOUBLE)
    )


def softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    """Return the gradient of a softmax from its result. A row that nothing uses may be NaN."""
    return weigh(grad - _reductions.sum(weigh(grad, out), axis, keepdims=True), out)


@op(grad=(softmax_grad,), tf=Foreign("Softmax"), onnx=Foreign("Softmax", axis="axis"))
def softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `exp(x)` divided by its sum along `axis`, without overflow; integers give float64.

    Logits of +inf share all the weight. A row that is all -inf has no limit, and gives NaN.

    >>> nd.nn.softmax([1000.0, 1000.0]).tolist()
    [0.5, 0.5]
    """
    parts = Exponentials("softmax", as_floats("softmax", x), axis)
    result = parts.powers / parts.total
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _log_softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    return grad - weigh(_reductions.sum(grad, axis, keepdims=True), exp(out))


@op(grad=(_log_softmax_grad,), tf=Foreign("LogSoftmax"), onnx=Foreign("LogSoftmax", axis="axis"))
def log_softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `log(softmax(x))`, finite even where the softmax underflows.

    >>> nd.nn.log_softmax([0.0, -1000.0]).tolist()
    [0.0, -1000.0]
    """
    parts = Exponentials("log_softmax", as_floats("log_softmax", x), axis)
    # The greatest logit's own 1 stays out of the sum, whose rest may be far below its last digit.
    ones = floor(parts.powers)
    result = parts.shifted - log1p(parts.sum(parts.powers - ones) + (parts.sum(ones) - 1))
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _logsumexp_grad(grad: Array, out: Array, x: Array, *, axis: Any, keepdims: bool) -> Array:
    # Dividing by the sum again keeps the digits that a large `out` has lost.
    grad, out = (_reductions.kept(value, axis, keepdims) for value in (grad, out))
    powers = exp(shift_logit(x, stop_gradient(where(out == -math.inf, 0, out))))
    total = _reductions.sum(powers, axis, keepdims=True)
    return weigh(grad, powers) / where(total > 0, total, 1)


@op(grad=(_logsumexp_grad,), onnx=Foreign("ReduceLogSumExp", keepdims="keepdims"))
def logsumexp(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return `log(sum(exp(x)))`, without overflow; integers give float64, and nothing gives -inf.

    A row that is all -inf has the gradient 0.

    >>> nd.logsumexp([1000.0, -nd.inf])
    NDArray(1000.)
    """
    logits, axes = as_floats("logsumexp", x), check_axes("logsumexp", axis, x.ndim)
    greatest = greatest_of(logits, axes)
    shift = where(isfinite(greatest), greatest, 0)
    result = log(_reductions.sum(exp(logits - shift), axes, keepdims=True)) + shift
    return cast(
        result if keepdims else squeeze(result, axes),
        x.dtype if x.dtype.is_fp_type else result.dtype,
    )
