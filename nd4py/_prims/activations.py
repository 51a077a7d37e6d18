"""Activation functions."""

from __future__ import annotations

from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError
from nd4py._core.kernels.lib import Elementwise
from nd4py._prims import reductions
from nd4py._prims.logic import isfinite, where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, Nd4j, identity_grad, op
from nd4py._prims.shape import cast


@op(
    Elementwise("relu", bools="keep"),
    grad=(lambda grad, out, _x: where(out > 0, grad, 0),),
    tf=ImportMapping("Relu"),
    onnx=ImportMapping("Relu"),
)
def relu(x: ArrayLike, /) -> Array:
    """Return `max(x, 0)`. The gradient at 0 is 0.

    >>> nd.nn.relu([-1.0, 2.0]).tolist()
    [0.0, 2.0]
    """


@op(
    Elementwise("sigmoid"),
    grad=(lambda grad, out, _x: grad * out * (1 - out),),
    tf=ImportMapping("Sigmoid"),
    onnx=ImportMapping("Sigmoid"),
)
def sigmoid(x: ArrayLike, /) -> Array:
    """Return `1 / (1 + exp(-x))`, without overflow.

    >>> nd.nn.sigmoid([0.0, 1000.0]).tolist()
    [0.5, 1.0]
    """


@op(
    Elementwise("softplus"),
    grad=(lambda grad, _out, x: grad * sigmoid(x),),
    tf=ImportMapping("Softplus"),
    onnx=ImportMapping("Softplus"),
)
def softplus(x: ArrayLike, /) -> Array:
    """Return `log(1 + exp(x))`, without overflow.

    >>> nd.nn.softplus([-1000.0, 1000.0]).tolist()
    [0.0, 1000.0]
    """


def drop_nonfinite(x: Array, weight: Array) -> Array:
    """Return `x`, with 0 for each infinity or NaN whose weight is 0."""
    return where((weight == 0) & ~isfinite(x), 0, x)


def _weigh_weight_grad(grad: Array, _out: Array, weight: Array, x: Array) -> Array:
    return weigh(grad, drop_nonfinite(x, weight))


def _weigh_x_grad(grad: Array, _out: Array, weight: Array, _x: Array) -> Array:
    return weigh(weight, grad)


@op(
    Elementwise("weigh"),
    internal=True,
    grad=(_weigh_weight_grad, _weigh_x_grad),
    nd4j=Nd4j(name="weigh_surprise"),  # as saved graphs call it
)
def weigh(weight: ArrayLike, x: ArrayLike, /) -> Array:
    """Return `weight * x`, which is 0 where the weight is, even if `x` is infinite or NaN."""


@op(
    Elementwise("shift_logit"),
    internal=True,
    grad=(identity_grad, lambda grad, _out, _x, _greatest: -grad),
    nd4j=Nd4j(name="nd4py.shift_logit"),
)
def shift_logit(x: ArrayLike, greatest: ArrayLike, /) -> Array:
    """Return `x - greatest`, which is 0 where `x` is +inf and so is the greatest itself."""


def as_working_floats(name: str, what: str, x: Array) -> Array:
    """Return `x`, which must be floats, in the type that they are computed in."""
    if not x.dtype.is_fp_type:
        raise DataTypeError(f"{name}: {what} must be floats, got {x.dtype}; cast with astype first")
    return cast(x, reductions.get_working_dtype(x.dtype))


def as_floats(name: str, x: Array) -> Array:
    """Return `x` in the floats that it is computed in, which for integers are float64."""
    return as_working_floats(
        name, "x", x if x.dtype.is_fp_type or x.dtype.is_complex else cast(x, DataType.DOUBLE)
    )
