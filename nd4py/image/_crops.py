"""Cutting pieces out of images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from nd4py._core.arrays.lib import as_operand
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.rounding import ceil, floor
from nd4py._ops.joining import stack
from nd4py._ops.padding import pad
from nd4py._prims.arithmetic import maximum
from nd4py._prims.asserts import assert_index, assert_that
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.dtypes import int64
from nd4py._prims.gather_scatter import gather_nd, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike, Ints
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import cast, expand_dims, merge_axes, transpose
from nd4py._prims.symbolic_shapes import Size, as_sizes, copy_array, get_sizes, make_shape
from nd4py._prims.validation import check_integer, check_operand
from nd4py.nn._arguments import (
    Window,
    check_floats,
    check_per_axis,
    check_shape,
    check_window,
    expand_per_axis,
)
from nd4py.random._samplers import random_integers
from nd4py.random._stream import next_key


def extract_windows(x: Array, settings: Window, window: Sequence[int]) -> Array:
    """Return `(batch, *places, *window, channels)`, for the padding "valid" or "same", which is zeros."""
    rank = len(window)
    for axis in range(rank, 0, -1):
        length, stride, gap = size(x, axis), settings.stride[axis - 1], settings.dilation[axis - 1]
        span = (window[axis - 1] - 1) * gap + 1
        is_same = settings.pad_rule != "given"
        starts = arange(0, length if is_same else length - span + 1, stride)
        places = starts[:, None] + arange(0, span, gap)
        if is_same:
            places = places - maximum((size(starts) - 1) * stride + span - length, 0) // 2
            x = pad(x, {axis: (0, 1)})
            places = where((places < 0) | (places >= length), length, places)
        x = take(x, places, axis)
    return transpose(x, [0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), -1])


def extract_image_patches(
    x: ArrayLike,
    /,
    kernel_size: Ints,
    stride: Ints = 1,
    padding: Literal["valid", "same"] = "valid",
    dilation: Ints = 1,
) -> Array:
    """Return the windows of images `(batch, height, width, channels)`, each flattened along the last axis.

    The windows are those of `nd.nn.conv2d`. In each, rows count slowest and channels fastest.

    >>> nd.image.extract_image_patches(nd.arange(6).reshape(1, 2, 3, 1), 2).tolist()
    [[[[0, 1, 3, 4], [1, 2, 4, 5]]]]
    """
    name = "extract_image_patches"
    if not isinstance(padding, str):
        raise ValueError(f"{name}: padding must be 'same' or 'valid', got {padding!r}")
    settings, window = (
        check_window(name, 2, stride, dilation, padding, "NHWC"),
        check_per_axis(name, "kernel_size", kernel_size, 2),
    )
    return merge_axes(
        extract_windows(check_operand(name, "x", x, 4, 4), settings, window), (1, 1, 1, 3)
    )


def _place_samples(start: Array, end: Array, length: Any, count: Size) -> Array:
    """Return evenly spaced places in each box, in pixels. A single one is at its centre."""
    steps = cast(make_positions(make_shape([count]), 0), start.dtype)
    last, gaps = (
        cast(as_operand(n - 1, "crop_and_resize"), start.dtype) for n in (length, size(steps))
    )
    spaced = (start * last)[:, None] + steps * ((end - start) * last / maximum(gaps, 1))[:, None]
    return where(gaps > 0, spaced, (0.5 * (start + end) * last)[:, None])


def crop_and_resize(
    x: ArrayLike,
    boxes: ArrayLike,
    box_indices: ArrayLike,
    /,
    crop_size: Ints,
    mode: Literal["linear", "nearest"] = "linear",
    fill_value: float = 0.0,
) -> Array:
    """Return a crop `(*crop_size, channels)` for each box, from the image of `x` that `box_indices` names.

    A box is `(y1, x1, y2, x2)`, where 0 and 1 are the centres of the first and the last pixel. Its corners are
    the crop's corner pixels. What lies outside the image is `fill_value`. The gradient reaches the boxes too.

    >>> image = nd.asarray([[0.0, 2.0], [4.0, 6.0]]).reshape(1, 2, 2, 1)
    >>> nd.image.crop_and_resize(image, [[0.0, 0.0, 0.5, 1.0]], [0], (2, 3))[0, ..., 0].tolist()
    [[0.0, 1.0, 2.0], [2.0, 3.0, 4.0]]
    """
    name = "crop_and_resize"
    if mode not in ("linear", "nearest"):
        raise ValueError(f"{name}: mode must be 'linear' or 'nearest', got {mode!r}")
    x, owners = (
        check_floats(name, "x", x, 4, 4),
        check_operand(name, "box_indices", box_indices, 1, 1),
    )
    boxes = cast(
        check_shape(name, "boxes", boxes, [*get_sizes(owners), 4]), get_working_dtype(x.dtype)
    )
    owners = assert_index(owners, make_shape(get_sizes(x, [0])), name, "box_indices")[:, None, None]
    places, inside = [], []
    for axis, count in enumerate(as_sizes(name, expand_per_axis(name, "crop_size", crop_size, 2))):
        length = size(x, axis + 1)
        found = expand_dims(
            _place_samples(boxes[:, axis], boxes[:, axis + 2], length, count), 2 - axis
        )
        inside.append((found >= 0) & (found <= length - 1))
        places.append(where(inside[-1], found, 0))

    def sample(chosen: list[Array]) -> Array:
        if len(chosen) == 2:
            return cast(
                gather_nd(x, [owners, *(cast(n, int64) for n in chosen)], name, 0), boxes.dtype
            )
        place = places[len(chosen)]
        if mode == "nearest":
            return sample([*chosen, floor(place + 0.5)])
        low, high = sample([*chosen, floor(place)]), sample([*chosen, ceil(place)])
        return low + (high - low) * (place - floor(place))[..., None]

    return cast(where((inside[0] & inside[1])[..., None], sample([]), fill_value), x.dtype)


def random_crop(x: ArrayLike, /, shape: Sequence[int | None], *, rng: Any = None) -> Array:
    """Return a block of `x` that has this shape, from a random place. A size of None keeps its whole axis.

    `rng` is as for `nd.nn.dropout`. All the images of a batch are cut at the same place.

    >>> nd.image.random_crop(nd.ones((8, 32, 32, 3)), (None, 24, 24, 3)).shape
    (8, 24, 24, 3)
    """
    name = "random_crop"
    x = given = as_operand(x, name)
    wanted = expand_per_axis(name, "shape", shape, x.ndim)
    counts = {
        axis: check_integer(name, "a size", n, 0) for axis, n in enumerate(wanted) if n is not None
    }
    if not counts:
        return copy_array(given)
    spare = stack([as_operand(size(x, axis) - count, name) for axis, count in counts.items()])
    need = f"x must be at least as large as {wanted}, with no negative margin"
    spare = assert_that(spare, spare.min() >= 0, spare.min(), name, need)
    starts = random_integers(next_key(name, rng, x), spare, 0, spare, int64)
    for place, (axis, count) in enumerate(counts.items()):
        x = take(x, starts[place] + arange(count), axis)
    return x  # type: ignore[no-any-return]
