"""The softmax, its logarithm and `logsumexp`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from nd4py._ops.composite import composite
from nd4py._ops.elementwise.rounding import floor
from nd4py._prims import reductions
from nd4py._prims.activations import as_floats, shift_logit, weigh
from nd4py._prims.exponentials import exp, log, log1p
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, Ints, may_be_empty
from nd4py._prims.shape import cast, check_axis, concat, squeeze, stop_gradient
from nd4py._prims.symbolic_shapes import broadcast_scalar, replace_size
from nd4py._prims.validation import check_axes


def find_greatest(x: Array, axes: Sequence[int]) -> Array:
    """Return the maximum, keeping its axes, as a constant. That of nothing is -inf."""
    for axis in (axis for axis in axes if may_be_empty(x._dims[axis])):
        x = concat([x, broadcast_scalar(replace_size(x, axis, 1), float("-inf"), x.dtype)], axis)
    return stop_gradient(reductions.max(x, axes, keepdims=True))


class SoftmaxTerms:
    """The parts of a softmax. The greatest logit is taken off first, so that nothing overflows."""

    def __init__(self, name: str, logits: Array, axis: int) -> None:
        self.axis = check_axis(name, axis, logits.ndim)
        self.shift_axes = shift_logit(logits, find_greatest(logits, [self.axis]))
        self.powers = exp(self.shift_axes)
        self.total = self.sum(self.powers)

    def sum(self, x: Array) -> Array:
        """Return the sum over the classes, keeping their axis."""
        return reductions.sum(x, self.axis, keepdims=True)

    def negative_log(self) -> Array:
        """Return -log(softmax)."""
        return log(self.total) - self.shift_axes


def softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    """Return the gradient of a softmax from its result. A row that nothing uses may be NaN."""
    return weigh(grad - reductions.sum(weigh(grad, out), axis, keepdims=True), out)


@composite(
    grad=(softmax_grad,), tf=ImportMapping("Softmax"), onnx=ImportMapping("Softmax", axis="axis")
)
def softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `exp(x)` divided by its sum along `axis`, without overflow; integers give float64.

    Logits of +inf share all the weight. A row that is all -inf has no limit, and gives NaN.

    >>> nd.nn.softmax([1000.0, 1000.0]).tolist()
    [0.5, 0.5]
    """
    parts = SoftmaxTerms("softmax", as_floats("softmax", x), axis)
    result = parts.powers / parts.total
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _log_softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    return grad - weigh(reductions.sum(grad, axis, keepdims=True), exp(out))


@composite(
    grad=(_log_softmax_grad,),
    tf=ImportMapping("LogSoftmax"),
    onnx=ImportMapping("LogSoftmax", axis="axis"),
)
def log_softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `log(softmax(x))`, finite even where the softmax underflows.

    >>> nd.nn.log_softmax([0.0, -1000.0]).tolist()
    [0.0, -1000.0]
    """
    parts = SoftmaxTerms("log_softmax", as_floats("log_softmax", x), axis)
    # The greatest logit's own 1 stays out of the sum, whose rest may be far below its last digit.
    ones = floor(parts.powers)
    result = parts.shift_axes - log1p(parts.sum(parts.powers - ones) + (parts.sum(ones) - 1))
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _logsumexp_grad(grad: Array, out: Array, x: Array, *, axis: Any, keepdims: bool) -> Array:
    # Dividing by the sum again keeps the digits that a large `out` has lost.
    grad, out = (reductions.restore_axes(value, axis, keepdims) for value in (grad, out))
    powers = exp(shift_logit(x, stop_gradient(where(out == -math.inf, 0, out))))
    total = reductions.sum(powers, axis, keepdims=True)
    return weigh(grad, powers) / where(total > 0, total, 1)


@composite(grad=(_logsumexp_grad,), onnx=ImportMapping("ReduceLogSumExp", keepdims="keepdims"))
def logsumexp(x: ArrayLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Array:
    """Return `log(sum(exp(x)))`, without overflow; integers give float64, and nothing gives -inf.

    A row that is all -inf has the gradient 0.

    >>> nd.logsumexp([1000.0, -nd.inf])
    NDArray(1000.)
    """
    logits, axes = as_floats("logsumexp", x), check_axes("logsumexp", axis, x.ndim)
    greatest = find_greatest(logits, axes)
    shift = where(isfinite(greatest), greatest, 0)
    result = log(reductions.sum(exp(logits - shift), axes, keepdims=True)) + shift
    dtype = x.dtype if x.dtype.is_fp_type else result.dtype
    return cast(result if keepdims else squeeze(result, axes), dtype)
