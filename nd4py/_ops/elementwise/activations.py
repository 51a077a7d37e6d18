"""Activations that are composed of others, so that they fuse with their neighbours.

Integers give float64. At a kink, the derivative is that of PyTorch.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from nd4py._core.kernels.lib import Elementwise
from nd4py._ops.composite import composite
from nd4py._ops.elementwise.special import erfc
from nd4py._ops.elementwise.trigonometry import tanh
from nd4py._prims.activations import as_floats, sigmoid, softplus
from nd4py._prims.arithmetic import abs
from nd4py._prims.exponentials import expm1
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, ImportMapping, op
from nd4py._prims.shape import cast

Approximation = Literal["none", "tanh", "sigmoid"]


@op(
    Elementwise("gate"),
    name="gate",
    internal=True,
    grad=(lambda grad, _out, _x, share: grad * share, lambda grad, _out, x, _share: grad * x),
)
def mul_no_nan(x: ArrayLike, share: ArrayLike, /) -> Array:
    """Return `x * share`, which is 0 where the share is, even for an infinite `x`."""


def _activate(name: str, x: Array, formula: Callable[[Array], Array]) -> Array:
    result = formula(as_floats(name, x))
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _limit(x: Array, low: float, high: float) -> Array:
    """Unlike `clip`, this has no derivative at the limits."""
    return where(x <= low, low, where(x >= high, high, x))


def _exponential(x: Array, height: float, width: float = 1.0) -> Array:
    below = where(x > 0, 0, x)  # an overflow in the other branch would spoil the gradient
    return where(x > 0, x, height * expm1(below if width == 1 else below / width))


@composite(tf=ImportMapping("Relu6"))
def relu6(x: ArrayLike, /) -> Array:
    """Return `x` limited to [0, 6].

    >>> nd.nn.relu6([-1.0, 2.0, 7.0]).tolist()
    [0.0, 2.0, 6.0]
    """
    return _activate("relu6", x, lambda x: _limit(x, 0, 6))


@composite(
    tf=ImportMapping("LeakyRelu", negative_slope="alpha"),
    onnx=ImportMapping("LeakyRelu", negative_slope="alpha"),
)
def leaky_relu(x: ArrayLike, /, negative_slope: float = 0.01) -> Array:
    """Return `x` where it is positive, else `negative_slope * x`.

    >>> nd.nn.leaky_relu([-2.0, 2.0], 0.25).tolist()
    [-0.5, 2.0]
    """
    return _activate("leaky_relu", x, lambda x: where(x > 0, x, x * negative_slope))


@composite(tf=ImportMapping("Elu"), onnx=ImportMapping("Elu", alpha="alpha"))
def elu(x: ArrayLike, /, alpha: float = 1.0) -> Array:
    """Return `x` where it is positive, else `alpha * (exp(x) - 1)`.

    >>> nd.nn.elu([-1000.0, 2.0]).tolist()
    [-1.0, 2.0]
    """
    return _activate("elu", x, lambda x: _exponential(x, alpha))


@composite(onnx=ImportMapping("Celu", alpha="alpha"))
def celu(x: ArrayLike, /, alpha: float = 1.0) -> Array:
    """Return `x` where it is positive, else `alpha * (exp(x / alpha) - 1)`.

    >>> nd.nn.celu([-1000.0, 2.0], 3.0).tolist()
    [-3.0, 2.0]
    """
    if alpha == 0:
        raise ValueError(f"celu: alpha must not be 0, got {alpha}")
    return _activate("celu", x, lambda x: _exponential(x, alpha, alpha))


@composite(tf=ImportMapping("Selu"), onnx=ImportMapping("Selu", alpha="alpha", scale="gamma"))
def selu(
    x: ArrayLike, /, alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805
) -> Array:
    """Return `scale * elu(x, alpha)`. The defaults keep a mean of 0 and a variance of 1.

    >>> nd.nn.selu([0.0, 1.0]).tolist()
    [0.0, 1.0507009873554805]
    """
    return _activate("selu", x, lambda x: scale * _exponential(x, alpha))


def _normal_cdf(x: Array, approximate: Approximation) -> Array:
    # Neither 1 + erf nor 1 + tanh would keep any digits in the lower tail.
    if approximate == "none":
        return 0.5 * erfc(x * -math.sqrt(0.5))
    if approximate == "sigmoid":
        return sigmoid(1.702 * x)
    slope = math.sqrt(8 / math.pi)
    return sigmoid(x * (slope + slope * 0.044715 * x * x))


@composite(onnx=ImportMapping("Gelu", approximate="approximate"))
def gelu(x: ArrayLike, /, approximate: Approximation = "none") -> Array:
    """Return `x` times the chance that a standard normal number is below it.

    "tanh" approximates that chance as GPT-2 does, and "sigmoid" by `sigmoid(1.702 * x)`.

    >>> nd.nn.gelu([-100.0, 0.0, 100.0]).tolist()
    [0.0, 0.0, 100.0]
    """
    return _activate("gelu", x, lambda x: mul_no_nan(x, _normal_cdf(x, approximate)))


@composite()
def silu(x: ArrayLike, /) -> Array:
    """Return `x * sigmoid(x)`, which is also called swish.

    >>> nd.nn.silu([0.0, 100.0]).tolist()
    [0.0, 100.0]
    """
    return _activate("silu", x, lambda x: mul_no_nan(x, sigmoid(x)))


@composite(onnx=ImportMapping("Mish"))
def mish(x: ArrayLike, /) -> Array:
    """Return `x * tanh(softplus(x))`.

    >>> nd.nn.mish([0.0, 100.0]).tolist()
    [0.0, 100.0]
    """
    return _activate("mish", x, lambda x: mul_no_nan(x, tanh(softplus(x))))


@composite(onnx=ImportMapping("HardSigmoid", alpha="alpha", beta="beta"))
def hard_sigmoid(x: ArrayLike, /, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    """Return `alpha * x + beta` limited to [0, 1]. ND4J and ONNX use an `alpha` of 0.2.

    >>> nd.nn.hard_sigmoid([-4.0, 0.0, 4.0]).tolist()
    [0.0, 0.5, 1.0]
    """
    return _activate("hard_sigmoid", x, lambda x: _limit(x * alpha + beta, 0, 1))


@composite()
def hard_tanh(x: ArrayLike, /, min_val: float = -1.0, max_val: float = 1.0) -> Array:
    """Return `x` limited to [`min_val`, `max_val`].

    >>> nd.nn.hard_tanh([-4.0, 0.5, 4.0]).tolist()
    [-1.0, 0.5, 1.0]
    """
    if not min_val <= max_val:
        raise ValueError(f"hard_tanh: min_val must not exceed max_val, got {min_val} and {max_val}")
    return _activate("hard_tanh", x, lambda x: _limit(x, min_val, max_val))


@composite(onnx=ImportMapping("HardSwish"))
def hard_swish(x: ArrayLike, /) -> Array:
    """Return `x * hard_sigmoid(x)`.

    >>> nd.nn.hard_swish([-4.0, 1.5, 4.0]).tolist()
    [0.0, 1.125, 4.0]
    """
    return _activate("hard_swish", x, lambda x: mul_no_nan(x, _limit(x + 3, 0, 6) / 6))


def _softsign_grad(grad: Array, _out: Array, x: Array) -> Array:
    size = 1 + abs(as_floats("softsign", x))
    return grad / size / size


@composite(grad=(_softsign_grad,), tf=ImportMapping("Softsign"), onnx=ImportMapping("Softsign"))
def softsign(x: ArrayLike, /) -> Array:
    """Return `x / (1 + abs(x))`.

    >>> nd.nn.softsign([1.0, -nd.inf]).tolist()
    [0.5, -1.0]
    """
    flat = 2.0**60  # from here on the result rounds to 1
    return _activate("softsign", x, lambda x: (y := _limit(x, -flat, flat)) / (1 + abs(y)))


@composite()
def log_sigmoid(x: ArrayLike, /) -> Array:
    """Return `log(sigmoid(x))`, accurate at both ends.

    >>> nd.nn.log_sigmoid([-1000.0]).tolist()
    [-1000.0]
    """
    return _activate("log_sigmoid", x, lambda x: -softplus(-x))
