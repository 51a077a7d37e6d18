"""Activations that are composed of others, so that they fuse with their neighbours.

Integers give float64. At a kink, the slope is that of PyTorch.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

from nd4py._core.kernels.lib import Elementwise
from nd4py.ops._activations import as_floats, sigmoid, softplus
from nd4py.ops._arithmetic import abs
from nd4py.ops._exponentials import expm1
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, Foreign, op
from nd4py.ops._shapes import cast
from nd4py.ops._special import erfc
from nd4py.ops._trigonometry import tanh

__all__ = [
    "celu",
    "elu",
    "gelu",
    "hard_sigmoid",
    "hard_swish",
    "hard_tanh",
    "leaky_relu",
    "log_sigmoid",
    "mish",
    "relu6",
    "selu",
    "silu",
    "softsign",
]

Approximation = Literal["none", "tanh", "sigmoid"]


@op(
    Elementwise("gate"),
    internal=True,
    grad=(lambda grad, _out, _x, share: grad * share, lambda grad, _out, x, _share: grad * x),
)
def gate(x: ArrayLike, share: ArrayLike, /) -> Array:
    """Return `x * share`, which is 0 where the share is, even for an infinite `x`."""


def _activated(name: str, x: Array, formula: Callable[[Array], Array]) -> Array:
    result = formula(as_floats(name, x))
    return cast(result, x.dtype) if x.dtype.is_fp_type else result


def _limited(x: Array, low: float, high: float) -> Array:
    """Unlike `clip`, this has no slope at the limits."""
    return where(x <= low, low, where(x >= high, high, x))


def _exponential(x: Array, height: float, width: float = 1.0) -> Array:
    below = where(x > 0, 0, x)  # an overflow in the other branch would spoil the gradient
    return where(x > 0, x, height * expm1(below if width == 1 else below / width))


@op(tf=Foreign("Relu6"))
def relu6(x: ArrayLike, /) -> Array:
    """Return `x` limited to [0, 6].

    >>> nd.nn.relu6([-1.0, 2.0, 7.0]).tolist()
    [0.0, 2.0, 6.0]
    """
    return _activated("relu6", x, lambda x: _limited(x, 0, 6))


@op(
    tf=Foreign("LeakyRelu", negative_slope="alpha"),
    onnx=Foreign("LeakyRelu", negative_slope="alpha"),
)
def leaky_relu(x: ArrayLike, /, negative_slope: float = 0.01) -> Array:
    """Return `x` where it is positive, else `negative_slope * x`.

    >>> nd.nn.leaky_relu([-2.0, 2.0], 0.25).tolist()
    [-0.5, 2.0]
    """
    return _activated("leaky_relu", x, lambda x: where(x > 0, x, x * negative_slope))


@op(tf=Foreign("Elu"), onnx=Foreign("Elu", alpha="alpha"))
def elu(x: ArrayLike, /, alpha: float = 1.0) -> Array:
    """Return `x` where it is positive, else `alpha * (exp(x) - 1)`.

    >>> nd.nn.elu([-1000.0, 2.0]).tolist()
    [-1.0, 2.0]
    """
    return _activated("elu", x, lambda x: _exponential(x, alpha))


@op(onnx=Foreign("Celu", alpha="alpha"))
def celu(x: ArrayLike, /, alpha: float = 1.0) -> Array:
    """Return `x` where it is positive, else `alpha * (exp(x / alpha) - 1)`.

    >>> nd.nn.celu([-1000.0, 2.0], 3.0).tolist()
    [-3.0, 2.0]
    """
    if alpha == 0:
        raise ValueError(f"celu: alpha must not be 0, got {alpha}")
    return _activated("celu", x, lambda x: _exponential(x, alpha, alpha))


@op(tf=Foreign("Selu"), onnx=Foreign("Selu", alpha="alpha", scale="gamma"))
def selu(
    x: ArrayLike, /, alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805
) -> Array:
    """Return `scale * elu(x, alpha)`. The defaults keep a mean of 0 and a variance of 1.

    >>> nd.nn.selu([0.0, 1.0]).tolist()
    [0.0, 1.0507009873554805]
    """
    return _activated("selu", x, lambda x: scale * _exponential(x, alpha))


def _normal_share(x: Array, approximate: Approximation) -> Array:
    # Neither 1 + erf nor 1 + tanh would keep any digits in the lower tail.
    if approximate == "none":
        return 0.5 * erfc(x * -math.sqrt(0.5))
    if approximate == "sigmoid":
        return sigmoid(1.702 * x)
    slope = math.sqrt(8 / math.pi)
    return sigmoid(x * (slope + slope * 0.044715 * x * x))


@op(onnx=Foreign("Gelu", approximate="approximate"))
def gelu(x: ArrayLike, /, approximate: Approximation = "none") -> Array:
    """Return `x` times the chance that a standard normal number is below it.

    "tanh" approximates that chance as GPT-2 does, and "sigmoid" by `sigmoid(1.702 * x)`.

    >>> nd.nn.gelu([-100.0, 0.0, 100.0]).tolist()
    [0.0, 0.0, 100.0]
    """
    return _activated("gelu", x, lambda x: gate(x, _normal_share(x, approximate)))


@op()
def silu(x: ArrayLike, /) -> Array:
    """Return `x * sigmoid(x)`, which is also called swish.

    >>> nd.nn.silu([0.0, 100.0]).tolist()
    [0.0, 100.0]
    """
    return _activated("silu", x, lambda x: gate(x, sigmoid(x)))


@op(onnx=Foreign("Mish"))
def mish(x: ArrayLike, /) -> Array:
    """Return `x * tanh(softplus(x))`.

    >>> nd.nn.mish([0.0, 100.0]).tolist()
    [0.0, 100.0]
    """
    return _activated("mish", x, lambda x: gate(x, tanh(softplus(x))))


@op(onnx=Foreign("HardSigmoid", alpha="alpha", beta="beta"))
def hard_sigmoid(x: ArrayLike, /, alpha: float = 1 / 6, beta: float = 0.5) -> Array:
    """Return `alpha * x + beta` limited to [0, 1]. ND4J and ONNX use an `alpha` of 0.2.

    >>> nd.nn.hard_sigmoid([-4.0, 0.0, 4.0]).tolist()
    [0.0, 0.5, 1.0]
    """
    return _activated("hard_sigmoid", x, lambda x: _limited(x * alpha + beta, 0, 1))


@op()
def hard_tanh(x: ArrayLike, /, min_val: float = -1.0, max_val: float = 1.0) -> Array:
    """Return `x` limited to [`min_val`, `max_val`].

    >>> nd.nn.hard_tanh([-4.0, 0.5, 4.0]).tolist()
    [-1.0, 0.5, 1.0]
    """
    if not min_val <= max_val:
        raise ValueError(f"hard_tanh: min_val must not exceed max_val, got {min_val} and {max_val}")
    return _activated("hard_tanh", x, lambda x: _limited(x, min_val, max_val))


@op(onnx=Foreign("HardSwish"))
def hard_swish(x: ArrayLike, /) -> Array:
    """Return `x * hard_sigmoid(x)`.

    >>> nd.nn.hard_swish([-4.0, 1.5, 4.0]).tolist()
    [0.0, 1.125, 4.0]
    """
    return _activated("hard_swish", x, lambda x: gate(x, _limited(x + 3, 0, 6) / 6))


def _softsign_grad(grad: Array, _out: Array, x: Array) -> Array:
    size = 1 + abs(as_floats("softsign", x))
    return grad / size / size


@op(grad=(_softsign_grad,), tf=Foreign("Softsign"), onnx=Foreign("Softsign"))
def softsign(x: ArrayLike, /) -> Array:
    """Return `x / (1 + abs(x))`.

    >>> nd.nn.softsign([1.0, -nd.inf]).tolist()
    [0.5, -1.0]
    """
    flat = 2.0**60  # from here on the result rounds to 1
    return _activated("softsign", x, lambda x: (y := _limited(x, -flat, flat)) / (1 + abs(y)))


@op()
def log_sigmoid(x: ArrayLike, /) -> Array:
    """Return `log(sigmoid(x))`, accurate at both ends.

    >>> nd.nn.log_sigmoid([-1000.0]).tolist()
    [-1000.0]
    """
    return _activated("log_sigmoid", x, lambda x: -softplus(-x))
