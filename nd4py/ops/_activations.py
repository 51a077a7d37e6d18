"""Activation functions."""

from __future__ import annotations

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py.ops import _reductions
from nd4py.ops._exponentials import exp, log
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, Foreign, may_be_empty, op
from nd4py.ops._shapes import cast, check_axis, concat, filled_like, stop_gradient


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


def working_floats(name: str, what: str, x: Array) -> Array:
    """Return `x`, which must be floats, in the type that they are computed in."""
    if not x.dtype.is_fp_type:
        raise DataTypeError(f"{name}: {what} must be floats, got {x.dtype}; cast with astype first")
    return cast(x, _reductions.working_dtype(x.dtype))


class Exponentials:
    """The parts of a softmax. The greatest logit is taken off first, so that nothing overflows."""

    def __init__(self, name: str, logits: Array, axis: int) -> None:
        self.axis = check_axis(name, axis, logits.ndim)
        padded = logits
        if may_be_empty(logits._dims[axis]):  # nothing has no maximum
            row = _reductions.sum(logits, axis, keepdims=True)
            padded = concat([logits, filled_like(row, float("-inf"), logits.dtype)], axis)
        self.shifted = logits - stop_gradient(_reductions.max(padded, axis, keepdims=True))
        self.powers = exp(self.shifted)
        self.total = self.sum(self.powers)

    def sum(self, x: Array) -> Array:
        """Return the sum over the classes, keeping their axis."""
        return _reductions.sum(x, self.axis, keepdims=True)

    def surprise(self) -> Array:
        """Return -log(softmax)."""
        return log(self.total) - self.shifted


def _logits(name: str, x: Array) -> Array:
    return working_floats(
        name, "x", x if x.dtype.is_fp_type or x.dtype.is_complex else cast(x, DataType.DOUBLE)
    )


def _softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    return out * (grad - _reductions.sum(grad * out, axis, keepdims=True))


@op(grad=(_softmax_grad,), tf=Foreign("Softmax"), onnx=Foreign("Softmax", axis="axis"))
def softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `exp(x)` divided by its sum along `axis`, without overflow; integers give float64.

    >>> nd.nn.softmax([1000.0, 1000.0]).tolist()
    [0.5, 0.5]
    """
    parts = Exponentials("softmax", _logits("softmax", x), axis)
    result = parts.powers / parts.total
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _log_softmax_grad(grad: Array, out: Array, _x: Array, *, axis: int) -> Array:
    return grad - exp(out) * _reductions.sum(grad, axis, keepdims=True)


@op(grad=(_log_softmax_grad,), tf=Foreign("LogSoftmax"), onnx=Foreign("LogSoftmax", axis="axis"))
def log_softmax(x: ArrayLike, /, axis: int = -1) -> Array:
    """Return `log(softmax(x))`, finite even where the softmax underflows.

    >>> nd.nn.log_softmax([0.0, -1000.0]).tolist()
    [0.0, -1000.0]
    """
    parts = Exponentials("log_softmax", _logits("log_softmax", x), axis)
    result = parts.shifted - log(parts.total)
    return cast(result, x.dtype) if x.dtype.is_fp_type else result
