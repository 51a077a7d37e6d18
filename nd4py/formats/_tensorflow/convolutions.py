"""Convolutions and pooling. All of them run with the channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.errors import UnsupportedOpError
from nd4py.formats._foreign.nodes import ForeignNode
from nd4py.formats._tensorflow.operands import (
    channels_last,
    fixed_numbers,
    is_last,
    sizes_in,
    type_of,
)
from nd4py.formats._tensorflow.table import converts
from nd4py.image._crops import windows_of
from nd4py.nn._arguments import Sliding, spatial_axes
from nd4py.nn._patches import dilation2d
from nd4py.nn._pooling import window_means
from nd4py.nn._windows import conv_transpose, unbiased_conv, window_argmax, window_max
from nd4py.ops._arithmetic import maximum
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import lined_up, sized, sizes_of
from nd4py.ops._record import Array
from nd4py.ops._reductions import extreme_or
from nd4py.ops._shapes import cast, merge_axes, require
from nd4py.ops._sizes import size
from nd4py.ops._types import finfo, float64, iinfo, int64


def _spatial(node: ForeignNode, name: str, values: Sequence[Any], idle: Any = 1) -> tuple[Any, ...]:
    """Return those of a value for each axis that are not for the batch or the channels."""
    axes = spatial_axes(len(values), is_last(node))
    if any(value != idle for axis, value in enumerate(values) if axis not in axes):
        raise UnsupportedOpError(
            f"{name} must be {idle} for the batch and the channels, got {values}"
        )
    return tuple(values[axis] for axis in axes)


def _sliding(node: ForeignNode, strides: Sequence[int] | None = None) -> Sliding:
    stride = _spatial(node, "strides", strides or node.attribute("strides"))
    dilation = _spatial(
        node, "dilations", node.attribute("dilations", None) or [1] * (len(stride) + 2)
    )
    rule = node._choice("padding", {"SAME": "same_upper", "VALID": "given", "EXPLICIT": "given"})
    flat = node.attribute("explicit_paddings", None) or [0] * (2 * len(stride) + 4)
    pairs = _spatial(
        node, "explicit_paddings", list(zip(flat[::2], flat[1::2], strict=True)), (0, 0)
    )
    return Sliding(node.op_type, stride, dilation, sum(pairs, ()), rule, True)


def _exact(x: Array) -> Array:
    largest = extreme_or(abs(x), "max", 0)
    return require(x, largest < 2**53, largest, "a window op", "integers must be below 2**53")


def _through_floats(function: Callable[..., Array], x: Array, *others: Array) -> Array:
    if x.dtype.is_fp_type:
        return function(x, *others)
    found = function(*(_exact(cast(y, float64)) for y in (x, *others)))
    return cast(cast(_exact(found), int64), x.dtype)


def _grouped(node: ForeignNode, w: Array, channels: int) -> tuple[Array, int]:
    """Return the filters and the number of groups. If the channels are unknown, there is one."""
    if not node.op_type.startswith("Depthwise"):
        return w, channels // w._dims[-2] if min(channels, w._dims[-2]) > 0 else 1
    groups = max(channels, w._dims[-2])
    if groups < 0:
        raise UnsupportedOpError(
            "the number of channels must be known, got one that is computed at run time"
        )
    return merge_axes(w, (1, 1, 2))[:, :, None], groups


@converts("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def _conv(node: ForeignNode) -> Any:
    def convolved(x: Array, filters: Array) -> Array:
        w, groups = _grouped(node, filters, x._dims[-1])
        return unbiased_conv(x, w, *_sliding(node), groups)

    return channels_last(
        node, lambda x: _through_floats(convolved, x, node.inputs[1]), node.inputs[0]
    )


@converts("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def _conv_transpose(node: ForeignNode) -> Any:
    def spread(y: Array) -> Array:
        sizes, filters = sizes_in(node, 0), node.inputs[1]
        if len(sizes) == y.ndim - 2:
            sizes = [*sizes_of(y, [0]), *sizes, *sizes_of(filters, [-2])]
        elif not is_last(node):
            sizes.append(sizes.pop(1))
        like = sized(sizes)
        w, groups = _grouped(node, filters, like._dims[-1])
        return conv_transpose(y, w, like, *_sliding(node), groups)

    return channels_last(node, spread, node.inputs[2])


@converts("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(node: ForeignNode) -> Any:
    if node.op_type == "MaxPoolV2":
        sizes, strides = fixed_numbers(node, 1), fixed_numbers(node, 2)
    else:
        sizes, strides = node.attribute("ksize"), node.attribute("strides")
    settings, window = _sliding(node, strides), _spatial(node, "ksize", sizes)

    def pooled(x: Array) -> Array:
        if node.op_type.startswith("Avg"):
            return window_means(x, settings, window, False)
        return window_max(x, *settings, window)

    return channels_last(node, lambda x: _through_floats(pooled, x), node.inputs[0])


@converts("MaxPoolWithArgmax")
def _pool_with_places(node: ForeignNode) -> Any:
    (x,), settings, window = (
        node.inputs,
        _sliding(node),
        _spatial(node, "ksize", node.attribute("ksize")),
    )
    pixels = window_argmax(x if x.dtype.is_fp_type else _exact(cast(x, float64)), *settings, window)
    if node.attribute("include_batch_in_index", False):
        pixels = pixels + lined_up(positions(x, 0), 0, 4) * (size(x, 1) * size(x, 2))
    places = cast(pixels * size(x, 3) + positions(x, 3), type_of(node, "Targmax", int64))
    return _through_floats(lambda x: window_max(x, *settings, window), x), places


def _sliding_at_rates(node: ForeignNode) -> Sliding:
    rates = node.attribute("rates", [1] * node.inputs[0].ndim)
    return _sliding(node)._replace(dilation=_spatial(node, "rates", rates))


@converts("ExtractImagePatches", "ExtractVolumePatches")
def _patches(node: ForeignNode) -> Any:
    x, window = node.inputs[0], _spatial(node, "ksizes", node.attribute("ksizes"))
    found = windows_of(x, _sliding_at_rates(node), window)
    return merge_axes(found, [*[1] * (x.ndim - 1), x.ndim - 1])


@converts("Dilation2D")
def _dilation(node: ForeignNode) -> Any:
    (x, w), settings = node.inputs, _sliding_at_rates(node)
    padding: Any = "valid" if settings.pad_rule == "given" else "same"
    lowest = iinfo(x.dtype).min if x.dtype.is_int_type else finfo(x.dtype).min

    def dilated(x: Array, w: Array) -> Array:
        y = dilation2d(x, w, settings.stride, padding, settings.dilation, layout="NHWC")
        return maximum(y, lowest)  # for a window that has only padding

    return _through_floats(dilated, x, w)
