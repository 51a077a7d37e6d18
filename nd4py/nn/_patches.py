"""The windows of images as an array, and what is made from them."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py._ops.array_api import size
from nd4py._ops.padding import pad
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_shape, assert_that
from nd4py._prims.creation import arange
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.symbolic_shapes import (
    broadcast_scalar,
    copy_array,
    get_sizes,
    is_traced,
    make_shape,
    move_axis,
)
from nd4py._prims.validation import check_operand, get_known_size
from nd4py.nn._arguments import (
    Layout,
    Padding,
    Window,
    check_floats,
    check_per_axis,
    check_shape,
    check_window,
)


def _find_places(attributes: Window, axis: int, length: Any, window: int) -> Any:
    """Return the pixel for each place in the window and each result; `length` stands for padding."""
    stride, gap, name = attributes.stride[axis], attributes.dilation[axis], attributes.name
    span = (window - 1) * gap + 1
    before, beyond = attributes.padding[2 * axis : 2 * axis + 2]
    if attributes.pad_rule == "given":
        padded, need = length + before + beyond, f"the padded images must span a window of {span}"
        if is_traced(padded):
            padded = assert_that(padded, padded >= span, padded, name, need)
        elif padded < span:
            raise ShapeError(f"{name}: {need}, got {padded}")
        starts = arange(0, padded - span + 1, stride) - before
    else:
        starts = arange(0, length, stride)
        starts = starts - maximum((size(starts) - 1) * stride + span - length, 0) // 2
    places = arange(0, span, gap)[:, None] + starts
    return where((places < 0) | (places >= length), as_operand(length, name), places)


def _make_key(attributes: Window, lengths: Any, window: Any) -> tuple[Any, ...]:
    rows, columns = (_find_places(attributes, axis, lengths[axis], window[axis]) for axis in (0, 1))
    return ..., rows[:, None, :, None], columns[None, :, None, :]


def _windows(x: Array, attributes: Window, window: Any, fill: float) -> Array:
    padded = pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=fill)
    return padded[_make_key(attributes, (size(x, 2), size(x, 3)), window)]


def im2col(
    x: ArrayLike, /, kernel_size: Ints, stride: Ints = 1, padding: Padding = 0, dilation: Ints = 1
) -> Array:
    """Return the windows that `conv2d` sees in images `(batch, channels, height, width)`.

    The result is `(batch, channels, *kernel_size, rows, columns)`, with zeros for the padding.

    >>> nd.nn.im2col([[[[1, 2, 3]]]], (1, 2))[0, 0, 0, :, 0].tolist()
    [[1, 2], [2, 3]]
    """
    name = "im2col"
    attributes = check_window(name, 2, stride, dilation, padding, "NCHW")
    window = check_per_axis(name, "kernel_size", kernel_size, 2)
    return _windows(check_operand(name, "x", x, 4, 4), attributes, window, 0)


def col2im(
    x: ArrayLike, /, output_size: Ints, stride: Ints = 1, padding: Padding = 0, dilation: Ints = 1
) -> Array:
    """Return images of `output_size` from the windows that `im2col` gives. Overlaps add up.

    >>> nd.nn.col2im(nd.nn.im2col([[[[1, 2, 3]]]], (1, 2)), (1, 3)).tolist()
    [[[[1, 4, 3]]]]
    """
    name = "col2im"
    x, lengths = (
        check_operand(name, "x", x, 6, 6),
        check_per_axis(name, "output_size", output_size, 2, 0),
    )
    window = get_known_size(name, x, 2), get_known_size(name, x, 3)
    key = _make_key(check_window(name, 2, stride, dilation, padding, "NCHW"), lengths, window)
    like = make_shape([*get_sizes(x, range(4)), key[1].shape[2], key[2].shape[3]])
    x = assert_shape(x, like, name, "x must have shape")
    images = broadcast_scalar([*get_sizes(x, (0, 1)), lengths[0] + 1, lengths[1] + 1], 0, x.dtype)
    return copy_array(images.at[key].add(x)[..., :-1, :-1])


def dilation2d(
    x: ArrayLike,
    w: ArrayLike,
    /,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    *,
    layout: Layout = "NCHW",
) -> Array:
    """Return the greatest of `window + w` for each window and channel: a greyscale dilation.

    `w` is `(channels, height, width)`, or for "NHWC" `(height, width, channels)`. Padding counts as
    minus infinity.

    >>> nd.nn.dilation2d([[[[1.0, 5.0, 2.0]]]], [[[0.0, 1.0]]]).tolist()
    [[[[6.0, 5.0]]]]
    """
    name = "dilation2d"
    attributes = check_window(name, 2, stride, dilation, padding, layout)
    x, w = check_floats(name, "x", x, 4, 4), check_floats(name, "w", w, 3, 3)
    if attributes.channels_last:
        w = check_shape(name, "w", w, [*get_sizes(w, (0, 1)), *get_sizes(x, [3])])
        x, w = move_axis(x, 3, 1), move_axis(w, 2, 0)
    else:
        w = check_shape(name, "w", w, [*get_sizes(x, [1]), *get_sizes(w, (1, 2))])
    if 0 in w._dims[1:]:
        raise ShapeError(f"{name}: the window of w must not be empty, got a size of 0")
    window = size(w, 1), size(w, 2)
    y = (_windows(x, attributes, window, -math.inf) + w[..., None, None]).max((2, 3))
    return move_axis(y, 1, 3) if attributes.channels_last else y
