"""The ops on sliding windows, for any number of spatial axes. Their gradients are each other.

All take the attributes of `Sliding`. Filters are OIHW, or HWIO if the channels are last.
"""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._prims import reductions
from nd4py._prims.arithmetic import maximum
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.gather_scatter import scatter_taken
from nd4py._prims.logic import where
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, Ints, op
from nd4py._prims.shape import SECOND, size
from nd4py._prims.symbolic_shapes import align_to_axis
from nd4py.nn._arguments import PadRule, list_spatial_axes

THIRD = slice(2, 3)


def conv_without_bias(x: Array, w: Array, *attributes: Any, **named: Any) -> Array:
    """Return `conv` without a bias."""
    return conv(x, w, asarray(0, x.dtype), *attributes, **named)


def _conv_bias_grad(grad: Array, *_others: Array, channels_last: bool, **_: Any) -> Array:
    axes = (0, *list_spatial_axes(grad.ndim, channels_last))
    return reductions.sum(grad, axes)


def _conv_x_grad(
    grad: Array, _out: Array, x: Array, w: Array, _bias: Array, **attributes: Any
) -> Array:
    return conv_transpose(grad, w, x, **attributes)


def _conv_w_grad(
    grad: Array, _out: Array, x: Array, w: Array, _bias: Array, **attributes: Any
) -> Array:
    return conv_filters(x, grad, w, **attributes)


def _transpose_y_grad(
    grad: Array, _out: Array, _y: Array, w: Array, _like: Array, **attributes: Any
) -> Array:
    return conv_without_bias(grad, w, **attributes)


def _transpose_w_grad(
    grad: Array, _out: Array, y: Array, w: Array, _like: Array, **attributes: Any
) -> Array:
    return conv_filters(grad, y, w, **attributes)


def _filters_x_grad(
    grad: Array, _out: Array, x: Array, y: Array, _like: Array, **attributes: Any
) -> Array:
    return conv_transpose(y, grad, x, **attributes)


def _filters_y_grad(
    grad: Array, _out: Array, x: Array, _y: Array, _like: Array, **attributes: Any
) -> Array:
    return conv_without_bias(x, grad, **attributes)


@op("conv", internal=True, grad=(_conv_x_grad, _conv_w_grad, _conv_bias_grad))
def conv(
    x: ArrayLike,
    w: ArrayLike,
    bias: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    groups: int,
) -> Array:
    """Return the correlation of `x` with each filter, plus `bias`, a scalar or a vector."""


@op(
    "conv_transpose",
    internal=True,
    grad=(_transpose_y_grad, _transpose_w_grad, None),
    shape_only=THIRD,
)
def conv_transpose(
    y: ArrayLike,
    w: ArrayLike,
    like: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    groups: int,
) -> Array:
    """Return the gradient of `conv` by images of the shape of `like`.

    A scalar `like` stands for the least such images; under "same", for stride times the size of `y`.
    """


@op("conv_filters", internal=True, grad=(_filters_x_grad, _filters_y_grad, None), shape_only=THIRD)
def conv_filters(
    x: ArrayLike,
    y: ArrayLike,
    like: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    groups: int,
) -> Array:
    """Return the gradient of `conv` by filters of the shape of `like`."""


def _sum_grad(grad: Array, _out: Array, x: Array, **attributes: Any) -> Array:
    return window_spread(grad, x, **attributes)


def _spread_grad(grad: Array, *_others: Array, **attributes: Any) -> Array:
    return window_sum(grad, **attributes)


def _max_grad(grad: Array, _out: Array, x: Array, **attributes: Any) -> Array:
    places, last = window_argmax(x, **attributes), attributes["channels_last"]
    pixels = size(x, tuple(list_spatial_axes(x.ndim, last)), int64)
    channel_axis = x.ndim - 1 if last else 1
    channels = size(x, channel_axis, int64)
    starts = align_to_axis(make_positions(x, 0) * (channels * pixels), 0, x.ndim) + align_to_axis(
        make_positions(x, channel_axis) * (1 if last else pixels), channel_axis, x.ndim
    )
    flat = maximum(places, 0) * channels + starts if last else maximum(places, 0) + starts
    return scatter_taken(where(places < 0, 0, grad), flat, x, None)


@op("window_sum", internal=True, grad=(_sum_grad,))
def window_sum(
    x: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    window: Ints,
) -> Array:
    """Return the sum of each window of each channel."""


@op("window_spread", internal=True, grad=(_spread_grad, None), shape_only=SECOND)
def window_spread(
    y: ArrayLike,
    like: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    window: Ints,
) -> Array:
    """Return the gradient of `window_sum` by images of the shape of `like`."""


@op("window_max", internal=True, grad=(_max_grad,))
def window_max(
    x: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    window: Ints,
) -> Array:
    """Return the maximum of each window of each channel; -inf if it holds only padding."""


@op("window_argmax", internal=True, no_grad=DISCRETE)
def window_argmax(
    x: ArrayLike,
    /,
    name: str,
    stride: Ints,
    dilation: Ints,
    padding: Ints,
    pad_rule: PadRule,
    channels_last: bool,
    window: Ints,
) -> Array:
    """Return the flat place of each maximum in its channel: the first of equals, or -1 for none."""
