"""Maxima and means of windows."""

from __future__ import annotations

import math
from typing import Any

from nd4py._ops.padding import pad, pad_or_crop
from nd4py._prims.activations import as_working_floats
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import Size, broadcast_scalar, get_sizes, make_shape
from nd4py._prims.validation import check_operand
from nd4py.nn._arguments import (
    Layout,
    Padding,
    Window,
    check_per_axis,
    check_window,
    list_spatial_axes,
)
from nd4py.nn._windows import window_argmax, window_max, window_sum


def _check_windows(
    name: str, rank: int, kernel_size: Ints, stride: Ints | None, *others: Any
) -> tuple[Window, tuple[int, ...]]:
    window = check_per_axis(name, "kernel_size", kernel_size, rank)
    return check_window(name, rank, window if stride is None else stride, *others), window


def _find_maxima(
    x: ArrayLike, attributes: Window, window: tuple[int, ...], with_places: bool
) -> Any:
    x = check_operand(attributes.name, "x", x, len(window) + 2, len(window) + 2)
    values = window_max(x, *attributes, window)
    return (values, window_argmax(x, *attributes, window)) if with_places else values


def _one_channel(x: Array, channels_last: bool) -> list[Size]:
    sizes = get_sizes(x, list_spatial_axes(x.ndim, channels_last))
    return [1, *sizes, 1] if channels_last else [1, 1, *sizes]


def compute_window_means(
    x: ArrayLike, attributes: Window, window: tuple[int, ...], include_pad: bool | None
) -> Array:
    """Return the mean of each window, for any number of spatial axes."""
    x = check_operand(attributes.name, "x", x, len(window) + 2, len(window) + 2)
    sums = window_sum(as_working_floats(attributes.name, "x", x), *attributes, window)
    is_same, last = attributes.pad_rule.startswith("same"), attributes.channels_last
    include_pad = not is_same if include_pad is None else include_pad
    if attributes.pad_rule != "ceil" and (include_pad or not (is_same or any(attributes.padding))):
        return cast(sums / math.prod(window), x.dtype)
    ones = broadcast_scalar(_one_channel(x, last), 1, sums.dtype)
    if include_pad:
        pairs = list(zip(attributes.padding[::2], attributes.padding[1::2], strict=True))
        widths = [(0, 0), *pairs, (0, 0)] if last else [(0, 0), (0, 0), *pairs]
        ones = pad(ones, widths, constant_values=1)
        attributes = attributes._replace(padding=(0,) * len(attributes.padding))
    counts = pad_or_crop(
        window_sum(ones, *attributes, window), make_shape(_one_channel(sums, last))
    )
    return cast(sums / counts, x.dtype)


def max_pool1d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    layout: Layout = "NCW",
) -> Any:
    """Return the maximum of each window of sequences; see `max_pool2d`.

    >>> nd.nn.max_pool1d([[[1.0, 3.0, 2.0, 0.0]]], 2).tolist()
    [[[3.0, 2.0]]]
    """
    windows = _check_windows(
        "max_pool1d", 1, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return _find_maxima(x, *windows, return_indices)


def max_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    layout: Layout = "NCHW",
) -> Any:
    """Return the maximum of each window of each channel. Padding never wins, and NaN always.

    `stride` is `kernel_size` unless given; `padding` and `layout` are as in `conv2d`. `ceil_mode` keeps
    a last window that overhangs. With `return_indices`, a second result has each maximum's flat place
    in its channel. The first of equal values gets the place and the gradient.

    >>> values, places = nd.nn.max_pool2d([[[[1.0, 2.0], [4.0, 3.0]]]], 2, return_indices=True)
    >>> values.item(), places.item()
    (4.0, 2)
    """
    windows = _check_windows(
        "max_pool2d", 2, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return _find_maxima(x, *windows, return_indices)


def max_pool3d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    layout: Layout = "NCDHW",
) -> Any:
    """Return the maximum of each window of volumes; see `max_pool2d`.

    >>> nd.nn.max_pool3d(nd.arange(8.0).reshape(1, 1, 2, 2, 2), 2).item()
    7.0
    """
    windows = _check_windows(
        "max_pool3d", 3, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return _find_maxima(x, *windows, return_indices)


def avg_pool1d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    *,
    dilation: Ints = 1,
    layout: Layout = "NCW",
) -> Array:
    """Return the mean of each window of sequences; see `avg_pool2d`.

    >>> nd.nn.avg_pool1d([[[1.0, 3.0, 2.0, 0.0]]], 2).tolist()
    [[[2.0, 1.0]]]
    """
    windows = _check_windows(
        "avg_pool1d", 1, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return compute_window_means(x, *windows, count_include_pad)


def avg_pool2d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    *,
    dilation: Ints = 1,
    layout: Layout = "NCHW",
) -> Array:
    """Return the mean of each window of each channel; the windows are those of `max_pool2d`.

    `count_include_pad` counts the padding as zeros. By default it does, as in PyTorch, except for the
    padding "same", as in TensorFlow. What `ceil_mode` lets overhang never counts.

    >>> nd.nn.avg_pool2d([[[[1.0, 2.0], [4.0, 3.0]]]], 2).item()
    2.5
    """
    windows = _check_windows(
        "avg_pool2d", 2, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return compute_window_means(x, *windows, count_include_pad)


def avg_pool3d(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool | None = None,
    *,
    dilation: Ints = 1,
    layout: Layout = "NCDHW",
) -> Array:
    """Return the mean of each window of volumes; see `avg_pool2d`.

    >>> nd.nn.avg_pool3d(nd.arange(8.0).reshape(1, 1, 2, 2, 2), 2).item()
    3.5
    """
    windows = _check_windows(
        "avg_pool3d", 3, kernel_size, stride, dilation, padding, layout, ceil_mode
    )
    return compute_window_means(x, *windows, count_include_pad)
