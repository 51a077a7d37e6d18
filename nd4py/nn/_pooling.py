"""Maxima and means of windows."""

from __future__ import annotations

import math
from typing import Any

from nd4py.nn._arguments import Layout, Padding, Sliding, per_axis, sliding, spatial_axes
from nd4py.nn._windows import window_argmax, window_max, window_sum
from nd4py.ops._activations import working_floats
from nd4py.ops._arguments import operand
from nd4py.ops._dimensions import Size, filled, sized, sizes_of
from nd4py.ops._fitting import fitted
from nd4py.ops._record import Array, ArrayLike, Ints
from nd4py.ops._repeating import pad
from nd4py.ops._shapes import cast

__all__ = ["avg_pool1d", "avg_pool2d", "avg_pool3d", "max_pool1d", "max_pool2d", "max_pool3d"]


def _windows(
    name: str, rank: int, kernel_size: Ints, stride: Ints | None, *others: Any
) -> tuple[Sliding, tuple[int, ...]]:
    window = per_axis(name, "kernel_size", kernel_size, rank)
    return sliding(name, rank, window if stride is None else stride, *others), window


def _maxima(x: ArrayLike, settings: Sliding, window: tuple[int, ...], with_places: bool) -> Any:
    x = operand(settings.name, "x", x, len(window) + 2, len(window) + 2)
    values = window_max(x, *settings, window)
    return (values, window_argmax(x, *settings, window)) if with_places else values


def _one_channel(x: Array, channels_last: bool) -> list[Size]:
    sizes = sizes_of(x, spatial_axes(x.ndim, channels_last))
    return [1, *sizes, 1] if channels_last else [1, 1, *sizes]


def window_means(
    x: ArrayLike, settings: Sliding, window: tuple[int, ...], include_pad: bool | None
) -> Array:
    """Return the mean of each window, for any number of spatial axes."""
    x = operand(settings.name, "x", x, len(window) + 2, len(window) + 2)
    sums = window_sum(working_floats(settings.name, "x", x), *settings, window)
    is_same, last = settings.pad_rule.startswith("same"), settings.channels_last
    include_pad = not is_same if include_pad is None else include_pad
    if settings.pad_rule != "ceil" and (include_pad or not (is_same or any(settings.padding))):
        return cast(sums / math.prod(window), x.dtype)
    ones = filled(_one_channel(x, last), 1, sums.dtype)
    if include_pad:
        pairs = list(zip(settings.padding[::2], settings.padding[1::2], strict=True))
        widths = [(0, 0), *pairs, (0, 0)] if last else [(0, 0), (0, 0), *pairs]
        ones = pad(ones, widths, constant_values=1)
        settings = settings._replace(padding=(0,) * len(settings.padding))
    counts = fitted(window_sum(ones, *settings, window), sized(_one_channel(sums, last)))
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
    windows = _windows("max_pool1d", 1, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return _maxima(x, *windows, return_indices)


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
    windows = _windows("max_pool2d", 2, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return _maxima(x, *windows, return_indices)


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
    windows = _windows("max_pool3d", 3, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return _maxima(x, *windows, return_indices)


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
    windows = _windows("avg_pool1d", 1, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return window_means(x, *windows, count_include_pad)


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
    windows = _windows("avg_pool2d", 2, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return window_means(x, *windows, count_include_pad)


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
    windows = _windows("avg_pool3d", 3, kernel_size, stride, dilation, padding, layout, ceil_mode)
    return window_means(x, *windows, count_include_pad)
