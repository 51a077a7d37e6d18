"""Convolutions and their transposes."""

from __future__ import annotations

from nd4py._core.arrays.lib import asarray
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.symbolic_shapes import align_to_axis, get_sizes
from nd4py._prims.validation import check_integer, check_operand
from nd4py.nn._arguments import (
    Layout,
    Padding,
    Window,
    check_floats,
    check_per_axis,
    check_shape,
    check_window,
)
from nd4py.nn._windows import conv, conv_transpose, conv_without_bias


def _check_images_and_filters(
    x: ArrayLike, w: ArrayLike, attributes: Window
) -> tuple[Array, Array]:
    name, ndim = attributes.name, len(attributes.stride) + 2
    return check_operand(name, "x", x, ndim, ndim), check_operand(name, "w", w, ndim, ndim)


def _apply_conv(
    x: ArrayLike, w: ArrayLike, bias: ArrayLike, groups: int, attributes: Window
) -> Array:
    x, w = _check_images_and_filters(x, w, attributes)
    groups = check_integer(attributes.name, "groups", groups)
    if bias is None:
        return conv_without_bias(x, w, *attributes, groups)
    return conv(x, w, check_floats(attributes.name, "bias", bias, 1, 1), *attributes, groups)


def _apply_conv_transpose(
    x: ArrayLike, w: ArrayLike, bias: ArrayLike, extra: Ints, groups: int, attributes: Window
) -> Array:
    name, padding = attributes.name, list(attributes.padding)
    x, w = _check_images_and_filters(x, w, attributes)
    groups = check_integer(name, "groups", groups)
    for axis, more in enumerate(check_per_axis(name, "output_padding", extra, x.ndim - 2, 0)):
        limit = max(attributes.stride[axis], attributes.dilation[axis])
        if more >= (limit if attributes.pad_rule == "given" else 1):
            raise ValueError(
                f"{name}: output_padding must be below the stride or the dilation, "
                f"and 0 with the padding 'same', got {extra}"
            )
        padding[2 * axis + 1] -= more
    y = conv_transpose(x, w, asarray(False), *attributes._replace(padding=tuple(padding)), groups)
    if bias is None:
        return y
    axis = y.ndim - 1 if attributes.channels_last else 1
    return y + align_to_axis(check_shape(name, "bias", bias, get_sizes(y, [axis])), axis, y.ndim)


def conv1d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    layout: Layout = "NCW",
) -> Array:
    """Return the convolution of sequences `(batch, channels, width)`; see `conv2d`.

    >>> nd.nn.conv1d([[[1.0, 2.0, 4.0]]], [[[-1.0, 1.0]]]).tolist()
    [[[1.0, 2.0]]]
    """
    return _apply_conv(
        x, w, bias, groups, check_window("conv1d", 1, stride, dilation, padding, layout)
    )


def conv2d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    layout: Layout = "NCHW",
) -> Array:
    """Return the convolution of images with filters, which are not flipped.

    `x` is `(batch, channels, height, width)` and `w` is `(outputs, channels / groups, height, width)`.
    With the layout "NHWC" they are `(batch, height, width, channels)` and `(height, width, channels /
    groups, outputs)`. A group for each channel makes it depthwise.

    `padding` is a number of zeros, one for each axis, a `(before, after)` pair for each axis, "valid"
    for none, or "same", which gives `ceil(size / stride)` results and puts an odd zero last.

    >>> nd.nn.conv2d(nd.ones((1, 1, 2, 3)), nd.ones((1, 1, 3, 3)), padding=1).tolist()
    [[[[4.0, 6.0, 4.0], [4.0, 6.0, 4.0]]]]
    """
    return _apply_conv(
        x, w, bias, groups, check_window("conv2d", 2, stride, dilation, padding, layout)
    )


def conv3d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: int = 1,
    *,
    layout: Layout = "NCDHW",
) -> Array:
    """Return the convolution of volumes `(batch, channels, depth, height, width)`; see `conv2d`.

    >>> nd.nn.conv3d(nd.ones((1, 1, 2, 2, 3)), nd.ones((1, 1, 2, 2, 2))).tolist()
    [[[[[8.0, 8.0]]]]]
    """
    return _apply_conv(
        x, w, bias, groups, check_window("conv3d", 3, stride, dilation, padding, layout)
    )


def conv_transpose1d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    layout: Layout = "NCW",
) -> Array:
    """Return the transposed convolution of sequences; see `conv_transpose2d`.

    >>> nd.nn.conv_transpose1d([[[1.0, 2.0]]], [[[1.0, 10.0]]], stride=2).tolist()
    [[[1.0, 10.0, 2.0, 20.0]]]
    """
    attributes = check_window("conv_transpose1d", 1, stride, dilation, padding, layout)
    return _apply_conv_transpose(x, w, bias, output_padding, groups, attributes)


def conv_transpose2d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    layout: Layout = "NCHW",
) -> Array:
    """Return the gradient of `conv2d` by its images, plus `bias`: each pixel of `x` adds a filter.

    `w` has the layout of that `conv2d`: `(channels, outputs / groups, height, width)`, or for "NHWC"
    `(height, width, outputs / groups, channels)`. `padding` is cut off the result, and `output_padding`
    added at its end. "same" gives `stride` times the size.

    >>> nd.nn.conv_transpose2d(nd.ones((1, 1, 1, 2)), nd.ones((1, 1, 2, 2))).tolist()
    [[[[1.0, 2.0, 1.0], [1.0, 2.0, 1.0]]]]
    """
    attributes = check_window("conv_transpose2d", 2, stride, dilation, padding, layout)
    return _apply_conv_transpose(x, w, bias, output_padding, groups, attributes)


def conv_transpose3d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    bias: ArrayLike | None = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
    *,
    layout: Layout = "NCDHW",
) -> Array:
    """Return the transposed convolution of volumes; see `conv_transpose2d`.

    >>> nd.nn.conv_transpose3d(nd.ones((1, 4, 2, 2, 2)), nd.ones((4, 5, 2, 2, 2)), stride=2).shape
    (1, 5, 4, 4, 4)
    """
    attributes = check_window("conv_transpose3d", 3, stride, dilation, padding, layout)
    return _apply_conv_transpose(x, w, bias, output_padding, groups, attributes)
