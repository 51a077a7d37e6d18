"""The windows of images as an array, and what is made from them."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py.nn._arguments import Layout, Padding, Sliding, floats, per_axis, shaped, sliding
from nd4py.ops._arguments import known_size, operand
from nd4py.ops._arithmetic import maximum
from nd4py.ops._creation import arange
from nd4py.ops._dimensions import copied, filled, is_traced, moved, sized, sizes_of
from nd4py.ops._logic import where
from nd4py.ops._record import Array, ArrayLike, Ints
from nd4py.ops._repeating import pad
from nd4py.ops._shapes import require, require_shape
from nd4py.ops._sizes import size

__all__ = ["col2im", "dilation2d", "im2col"]


def _places(settings: Sliding, axis: int, length: Any, window: int) -> Any:
    """Return the pixel for each place in the window and each result; `length` stands for padding."""
    stride, gap, name = settings.stride[axis], settings.dilation[axis], settings.name
    span = (window - 1) * gap + 1
    before, beyond = settings.padding[2 * axis : 2 * axis + 2]
    if settings.pad_rule == "given":
        room, need = length + before + beyond, f"the padded images must span a window of {span}"
        if is_traced(room):
            room = require(room, room >= span, room, name, need)
        elif room < span:
            raise ShapeError(f"{name}: {need}, got {room}")
        starts = arange(0, room - span + 1, stride) - before
    else:
        starts = arange(0, length, stride)
        starts = starts - maximum((size(starts) - 1) * stride + span - length, 0) // 2
    places = arange(0, span, gap)[:, None] + starts
    return where((places < 0) | (places >= length), as_operand(length, name), places)


def _key(settings: Sliding, lengths: Any, window: Any) -> tuple[Any, ...]:
    rows, columns = (_places(settings, axis, lengths[axis], window[axis]) for axis in (0, 1))
    return ..., rows[:, None, :, None], columns[None, :, None, :]


def _windows(x: Array, settings: Sliding, window: Any, fill: float) -> Array:
    padded = pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=fill)
    return padded[_key(settings, (size(x, 2), size(x, 3)), window)]


def im2col(
    x: ArrayLike, /, kernel_size: Ints, stride: Ints = 1, padding: Padding = 0, dilation: Ints = 1
) -> Array:
    """Return the windows that `conv2d` sees in images `(batch, channels, height, width)`.

    The result is `(batch, channels, *kernel_size, rows, columns)`, with zeros for the padding.

    >>> nd.nn.im2col([[[[1, 2, 3]]]], (1, 2))[0, 0, 0, :, 0].tolist()
    [[1, 2], [2, 3]]
    """
    name = "im2col"
    settings = sliding(name, 2, stride, dilation, padding, "NCHW")
    window = per_axis(name, "kernel_size", kernel_size, 2)
    return _windows(operand(name, "x", x, 4, 4), settings, window, 0)


def col2im(
    x: ArrayLike, /, output_size: Ints, stride: Ints = 1, padding: Padding = 0, dilation: Ints = 1
) -> Array:
    """Return images of `output_size` from the windows that `im2col` gives. Overlaps add up.

    >>> nd.nn.col2im(nd.nn.im2col([[[[1, 2, 3]]]], (1, 2)), (1, 3)).tolist()
    [[[[1, 4, 3]]]]
    """
    name = "col2im"
    x, lengths = operand(name, "x", x, 6, 6), per_axis(name, "output_size", output_size, 2, 0)
    window = known_size(name, x, 2), known_size(name, x, 3)
    key = _key(sliding(name, 2, stride, dilation, padding, "NCHW"), lengths, window)
    like = sized([*sizes_of(x, range(4)), key[1].shape[2], key[2].shape[3]])
    x = require_shape(x, like, name, "x must have shape")
    images = filled([*sizes_of(x, (0, 1)), lengths[0] + 1, lengths[1] + 1], 0, x.dtype)
    return copied(images.at[key].add(x)[..., :-1, :-1])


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
    settings = sliding(name, 2, stride, dilation, padding, layout)
    x, w = floats(name, "x", x, 4, 4), floats(name, "w", w, 3, 3)
    if settings.channels_last:
        w = shaped(name, "w", w, [*sizes_of(w, (0, 1)), *sizes_of(x, [3])])
        x, w = moved(x, 3, 1), moved(w, 2, 0)
    else:
        w = shaped(name, "w", w, [*sizes_of(x, [1]), *sizes_of(w, (1, 2))])
    if 0 in w._dims[1:]:
        raise ShapeError(f"{name}: the window of w must not be empty, got a size of 0")
    window = size(w, 1), size(w, 2)
    y = (_windows(x, settings, window, -math.inf) + w[..., None, None]).max((2, 3))
    return moved(y, 1, 3) if settings.channels_last else y
