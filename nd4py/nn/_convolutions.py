"""Convolutions and their transposes."""

from __future__ import annotations

from nd4py._core.arrays.lib import asarray
from nd4py.nn._arguments import Layout, Padding, Sliding, floats, per_axis, shaped, sliding
from nd4py.nn._windows import conv, conv_transpose, unbiased_conv
from nd4py.ops._arguments import integer, operand
from nd4py.ops._dimensions import lined_up, sizes_of
from nd4py.ops._record import Array, ArrayLike, Ints

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


def _images_and_filters(x: ArrayLike, w: ArrayLike, settings: Sliding) -> tuple[Array, Array]:
    name, ndim = settings.name, len(settings.stride) + 2
    return operand(name, "x", x, ndim, ndim), operand(name, "w", w, ndim, ndim)


def _conv(x: ArrayLike, w: ArrayLike, bias: ArrayLike, groups: int, settings: Sliding) -> Array:
    x, w = _images_and_filters(x, w, settings)
    groups = integer(settings.name, "groups", groups)
    if bias is None:
        return unbiased_conv(x, w, *settings, groups)
    return conv(x, w, floats(settings.name, "bias", bias, 1, 1), *settings, groups)


def _transposed(
    x: ArrayLike, w: ArrayLike, bias: ArrayLike, extra: Ints, groups: int, settings: Sliding
) -> Array:
    name, padding = settings.name, list(settings.padding)
    x, w = _images_and_filters(x, w, settings)
    groups = integer(name, "groups", groups)
    for axis, more in enumerate(per_axis(name, "output_padding", extra, x.ndim - 2, 0)):
        limit = max(settings.stride[axis], settings.dilation[axis])
        if more >= (limit if settings.pad_rule == "given" else 1):
            raise ValueError(
                f"{name}: output_padding must be below the stride or the dilation, "
                f"and 0 with the padding 'same', got {extra}"
            )
        padding[2 * axis + 1] -= more
    y = conv_transpose(x, w, asarray(False), *settings._replace(padding=tuple(padding)), groups)
    if bias is None:
        return y
    axis = y.ndim - 1 if settings.channels_last else 1
    return y + lined_up(shaped(name, "bias", bias, sizes_of(y, [axis])), axis, y.ndim)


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
    return _conv(x, w, bias, groups, sliding("conv1d", 1, stride, dilation, padding, layout))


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
    return _conv(x, w, bias, groups, sliding("conv2d", 2, stride, dilation, padding, layout))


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
    return _conv(x, w, bias, groups, sliding("conv3d", 3, stride, dilation, padding, layout))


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
    settings = sliding("conv_transpose1d", 1, stride, dilation, padding, layout)
    return _transposed(x, w, bias, output_padding, groups, settings)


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
    settings = sliding("conv_transpose2d", 2, stride, dilation, padding, layout)
    return _transposed(x, w, bias, output_padding, groups, settings)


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
    settings = sliding("conv_transpose3d", 3, stride, dilation, padding, layout)
    return _transposed(x, w, bias, output_padding, groups, settings)
