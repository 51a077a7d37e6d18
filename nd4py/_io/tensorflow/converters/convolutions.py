"""Convolutions and pooling. All of them run with the channels last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.tensorflow.operands import (
    apply_channels_last,
    is_last,
    read_fixed_numbers,
    read_sizes,
    read_type,
)
from nd4py._io.tensorflow.registry import converts
from nd4py._ops.array_api import size
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_that
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import finfo, float64, iinfo, int64
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import find_extreme
from nd4py._prims.shape import cast, merge_axes
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes, make_shape
from nd4py.image._crops import extract_windows
from nd4py.nn._arguments import Window, list_spatial_axes
from nd4py.nn._patches import dilation2d
from nd4py.nn._pooling import compute_window_means
from nd4py.nn._windows import conv_transpose, conv_without_bias, window_argmax, window_max


def _get_spatial(
    node: ForeignNode, name: str, values: Sequence[Any], idle: Any = 1
) -> tuple[Any, ...]:
    """Return those of a value for each axis that are not for the batch or the channels."""
    axes = list_spatial_axes(len(values), is_last(node))
    if any(value != idle for axis, value in enumerate(values) if axis not in axes):
        raise UnsupportedOpError(
            f"{name} must be {idle} for the batch and the channels, got {values}"
        )
    return tuple(values[axis] for axis in axes)


def _read_window(node: ForeignNode, strides: Sequence[int] | None = None) -> Window:
    stride = _get_spatial(node, "strides", strides or node.attribute("strides"))
    dilation = _get_spatial(
        node, "dilations", node.attribute("dilations", None) or [1] * (len(stride) + 2)
    )
    rule = node._read_choice(
        "padding", {"SAME": "same_upper", "VALID": "given", "EXPLICIT": "given"}
    )
    flat = node.attribute("explicit_paddings", None) or [0] * (2 * len(stride) + 4)
    pairs = _get_spatial(
        node, "explicit_paddings", list(zip(flat[::2], flat[1::2], strict=True)), (0, 0)
    )
    return Window(node.op_type, stride, dilation, sum(pairs, ()), rule, True)


def _exact(x: Array) -> Array:
    largest = find_extreme(abs(x), "max", 0)
    return assert_that(x, largest < 2**53, largest, "a window op", "integers must be below 2**53")


def _compute_in_floats(function: Callable[..., Array], x: Array, *others: Array) -> Array:
    if x.dtype.is_fp_type:
        return function(x, *others)
    found = function(*(_exact(cast(y, float64)) for y in (x, *others)))
    return cast(cast(_exact(found), int64), x.dtype)


def _group_filters(node: ForeignNode, w: Array, channels: int) -> tuple[Array, int]:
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
    def convolve(x: Array, filters: Array) -> Array:
        w, groups = _group_filters(node, filters, x._dims[-1])
        return conv_without_bias(x, w, *_read_window(node), groups)

    return apply_channels_last(
        node, lambda x: _compute_in_floats(convolve, x, node.inputs[1]), node.inputs[0]
    )


@converts("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def _conv_transpose(node: ForeignNode) -> Any:
    def spread(y: Array) -> Array:
        sizes, filters = read_sizes(node, 0), node.inputs[1]
        if len(sizes) == y.ndim - 2:
            sizes = [*get_sizes(y, [0]), *sizes, *get_sizes(filters, [-2])]
        elif not is_last(node):
            sizes.append(sizes.pop(1))
        like = make_shape(sizes)
        w, groups = _group_filters(node, filters, like._dims[-1])
        return conv_transpose(y, w, like, *_read_window(node), groups)

    return apply_channels_last(node, spread, node.inputs[2])


@converts("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def _pool(node: ForeignNode) -> Any:
    if node.op_type == "MaxPoolV2":
        sizes, strides = read_fixed_numbers(node, 1), read_fixed_numbers(node, 2)
    else:
        sizes, strides = node.attribute("ksize"), node.attribute("strides")
    settings, window = _read_window(node, strides), _get_spatial(node, "ksize", sizes)

    def pool(x: Array) -> Array:
        if node.op_type.startswith("Avg"):
            return compute_window_means(x, settings, window, False)
        return window_max(x, *settings, window)

    return apply_channels_last(node, lambda x: _compute_in_floats(pool, x), node.inputs[0])


@converts("MaxPoolWithArgmax")
def _pool_with_places(node: ForeignNode) -> Any:
    (x,), settings, window = (
        node.inputs,
        _read_window(node),
        _get_spatial(node, "ksize", node.attribute("ksize")),
    )
    pixels = window_argmax(x if x.dtype.is_fp_type else _exact(cast(x, float64)), *settings, window)
    if node.attribute("include_batch_in_index", False):
        pixels = pixels + align_to_axis(make_positions(x, 0), 0, 4) * (size(x, 1) * size(x, 2))
    places = cast(pixels * size(x, 3) + make_positions(x, 3), read_type(node, "Targmax", int64))
    return _compute_in_floats(lambda x: window_max(x, *settings, window), x), places


def _read_dilated_window(node: ForeignNode) -> Window:
    rates = node.attribute("rates", [1] * node.inputs[0].ndim)
    return _read_window(node)._replace(dilation=_get_spatial(node, "rates", rates))


@converts("ExtractImagePatches", "ExtractVolumePatches")
def _patches(node: ForeignNode) -> Any:
    x, window = node.inputs[0], _get_spatial(node, "ksizes", node.attribute("ksizes"))
    found = extract_windows(x, _read_dilated_window(node), window)
    return merge_axes(found, [*[1] * (x.ndim - 1), x.ndim - 1])


@converts("Dilation2D")
def _dilation(node: ForeignNode) -> Any:
    (x, w), settings = node.inputs, _read_dilated_window(node)
    padding: Any = "valid" if settings.pad_rule == "given" else "same"
    lowest = iinfo(x.dtype).min if x.dtype.is_int_type else finfo(x.dtype).min

    def dilate(x: Array, w: Array) -> Array:
        y = dilation2d(x, w, settings.stride, padding, settings.dilation, layout="NHWC")
        return maximum(y, lowest)  # for a window that has only padding

    return _compute_in_floats(dilate, x, w)
