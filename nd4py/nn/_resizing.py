"""Resizing images, and pooling them to a given size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, get_args

from nd4py._core.arrays.lib import as_operand
from nd4py._core.errors import ShapeError
from nd4py._ops.array_api import size as length_of
from nd4py._prims import reductions
from nd4py._prims.activations import as_working_floats
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import float64, int64
from nd4py._prims.opdef import Array, ArrayLike, op
from nd4py._prims.shape import SECOND, cast
from nd4py._prims.shape import size as size_of
from nd4py._prims.symbolic_shapes import copy_array, get_sizes, make_shape
from nd4py._prims.validation import check_integer, get_known_size
from nd4py._transforms.control_flow.tracing import trace_branch
from nd4py.nn._arguments import (
    Layout,
    check_floats,
    expand_per_axis,
    has_channels_last,
    list_spatial_axes,
)
from nd4py.nn._nearest import SMALL_IMAGE, is_power_of_two, resize_nearest

Filter = Literal["nearest", "linear", "cubic", "area"]
Coordinates = Literal[
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
Rounding = Literal["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
Mode = Literal["nearest", "nearest-exact", "linear", "cubic", "area"]
Sizes = int | Sequence[int | None]
Targets = dict[
    int, tuple[Array, Any]
]  # for each axis a vector of its new length, and a scale or None


def _resize_grad(
    grad: Array, _out: Array, x: Array, _like: Array, *, transposed: bool, **attributes: Any
) -> Array:
    like = make_shape(get_sizes(x, [attributes["axis"]]))
    return resize_axis(grad, like, transposed=not transposed, **attributes)


@op("resize_axis", internal=True, grad=(_resize_grad, None), shape_only=SECOND)
def resize_axis(
    x: ArrayLike,
    like: ArrayLike,
    /,
    name: str,
    axis: int,
    mode: Filter,
    coordinates: Coordinates = "half_pixel",
    scale: float | None = None,
    rounding: Rounding = "floor",
    cubic_coefficient: float = -0.75,
    antialias: bool = False,
    exclude_outside: bool = False,
    transposed: bool = False,
) -> Array:
    """Return `x` with one axis resized to the length of the vector `like`.

    The attributes are those of ONNX's Resize. `scale` places the results, and is by default the ratio
    of the sizes. `transposed` gives the gradient of the resizing from `like` to `x`.
    """


def _resize_axes(x: Array, name: str, targets: Targets, resize_one: Callable[..., Array]) -> Array:
    """Resize each axis by `resize_one(images, axis, like, scale)`."""
    order = list(targets)
    if order and not 0 <= targets[order[-1]][0]._dims[0] < x._dims[order[-1]]:
        order.reverse()  # the innermost axis costs most, so it goes while the images are small
    y = as_working_floats(name, "x", x)
    for axis in order:
        y = resize_one(y, axis, *targets[axis])
    return cast(y, x.dtype) if order else copy_array(x)


def _average_areas(name: str, x: Array, axis: int, like: Array, _scale: Any) -> Array:
    return resize_axis(x, like, name, axis, "area")


def _pick_pixels(
    centres: bool, is_small: Any, x: Array, axis: int, like: Array, scale: Any
) -> Array:
    old, new = x._dims[axis], like._dims[0]
    ratio = new / old if scale is None and min(old, new) > 0 else scale
    if old and not is_power_of_two(ratio):
        return resize_nearest(x, axis, like, scale, centres, is_small)
    coordinates: Coordinates = "tf_half_pixel_for_nn" if centres else "asymmetric"
    return resize_axis(x, like, "resize", axis, "nearest", coordinates, scale)


def _interpolate(
    mode: Filter, align_corners: bool, antialias: bool, x: Array, axis: int, like: Array, scale: Any
) -> Array:
    def run(scale: Any) -> Array:
        corners = align_corners and not antialias
        coordinates: Coordinates = "align_corners" if corners else "half_pixel"
        a = -0.5 if antialias else -0.75
        return resize_axis(
            x, like, "resize", axis, mode, coordinates, scale, "floor", a, antialias, antialias
        )

    if align_corners and antialias:  # PyTorch then takes the corners' ratio, but places by centres
        old, new = get_known_size("resize", x, axis), get_known_size("resize", like, 0)
        return run(None if old == new else (new - 1) / (old - 1) if min(old, new) > 1 else 1e9)
    if align_corners or scale is None or not 1 < scale < 2 or (mode == "cubic" and not antialias):
        return run(None if align_corners else scale)
    # An axis whose size stays is copied, which the ratio of the sizes does.
    stays = as_operand(length_of(like, 0) == length_of(x, axis), "resize")
    found: list[Array] = trace_branch(
        "resize", stays, [lambda _: [run(scale)], lambda _: [run(None)]], []
    )
    return found[0]


def _to_sizes(name: str, what: str, sizes: Sizes, axes: range) -> Targets:
    pairs = zip(axes, expand_per_axis(name, what, sizes, len(axes)), strict=True)
    return {
        axis: (make_shape([check_integer(name, what, n, 1)]), None)
        for axis, n in pairs
        if n is not None
    }


def _scale_size(x: Array, axis: int, scale: Any) -> Array:
    if not hasattr(scale, "__float__") or not 1e-9 <= scale <= 1e9:
        raise ValueError(f"resize: scale must be a number from 1e-9 to 1e9, got {scale!r}")
    if x._dims[axis] < 0:
        return arange(cast(size_of(x, axis, float64) * float(scale), int64))
    length = int(x._dims[axis] * float(scale))
    if not length:
        raise ShapeError(f"resize: scale must leave some of {x._dims[axis]} elements, got {scale}")
    return make_shape([length])


def resize(
    x: ArrayLike,
    /,
    size: Sizes | None = None,
    scale: float | Sequence[float] | None = None,
    mode: Mode = "nearest",
    align_corners: bool = False,
    *,
    antialias: bool = False,
    layout: Layout = "NCHW",
) -> Array:
    """Return images with 1 to 3 spatial axes at a new `size`, or at `scale` times theirs, rounded down.

    The modes are those of PyTorch's `interpolate`: "nearest" takes the pixel under each new pixel's
    first corner and "nearest-exact" that under its centre, and "area" averages the pixels that it
    touches. For "linear" and "cubic", `align_corners` keeps the centres of the corner pixels in place,
    and `antialias` widens the filter when shrinking, as Pillow does. With both, the sizes must be known.

    >>> nd.nn.resize([[[0.0, 4.0]]], scale=2, mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    name = "resize"
    x = check_floats(name, "x", x, 3, 5)
    axes = list_spatial_axes(x.ndim, has_channels_last(name, layout))
    if mode not in get_args(Mode):
        raise ValueError(f"resize: mode must be one of {get_args(Mode)}, got {mode!r}")
    if (align_corners or antialias) and mode not in ("linear", "cubic"):
        raise ValueError(
            f"resize: align_corners and antialias need the mode 'linear' or 'cubic', got {mode!r}"
        )
    if (size is None) == (scale is None):
        raise ValueError(f"resize: takes either size or scale, got {size} and {scale}")
    if size is not None:
        targets = _to_sizes(name, "size", size, axes)
    else:
        pairs = zip(axes, expand_per_axis(name, "scale", scale, len(axes)), strict=True)
        targets = {axis: (_scale_size(x, axis, s), s) for axis, s in pairs}
    if mode == "area":
        return _resize_axes(x, name, targets, partial(_average_areas, name))
    if mode in ("linear", "cubic"):
        return _resize_axes(x, name, targets, partial(_interpolate, mode, align_corners, antialias))
    lengths = (length_of(targets[a][0], 0) if a in targets else length_of(x, a) for a in axes)
    is_small = len(axes) == 2 and sum(lengths) <= SMALL_IMAGE
    return _resize_axes(x, name, targets, partial(_pick_pixels, mode == "nearest-exact", is_small))


def global_avg_pool(x: ArrayLike, /, *, keepdims: bool = False, layout: Layout = "NCHW") -> Array:
    """Return the mean of each channel of each image, as `(batch, channels)` unless `keepdims`.

    >>> nd.nn.global_avg_pool([[[1.0, 2.0], [3.0, 5.0]]]).tolist()
    [[1.5, 4.0]]
    """
    x = check_floats("global_avg_pool", "x", x, 3)
    axes = list_spatial_axes(x.ndim, has_channels_last("global_avg_pool", layout))
    return reductions.mean(x, tuple(axes), keepdims=keepdims)


def _pool_adaptively(rank: int, x: ArrayLike, sizes: Sizes, layout: Layout) -> Array:
    name = f"adaptive_avg_pool{rank}d"
    x = check_floats(name, "x", x, rank + 2, rank + 2)
    axes = list_spatial_axes(x.ndim, has_channels_last(name, layout))
    targets = _to_sizes(name, "output_size", sizes, axes)
    if targets and all(like._dims == (1,) for like, _ in targets.values()):
        return reductions.mean(x, tuple(targets), keepdims=True)
    return _resize_axes(x, name, targets, partial(_average_areas, name))


def adaptive_avg_pool1d(x: ArrayLike, /, output_size: Sizes, *, layout: Layout = "NCW") -> Array:
    """Return the means of `output_size` windows that cover each sequence; see `adaptive_avg_pool2d`.

    >>> nd.nn.adaptive_avg_pool1d([[[1.0, 2.0, 4.0]]], 2).tolist()
    [[[1.5, 3.0]]]
    """
    return _pool_adaptively(1, x, output_size, layout)


def adaptive_avg_pool2d(x: ArrayLike, /, output_size: Sizes, *, layout: Layout = "NCHW") -> Array:
    """Return the means of windows that cover each image, `output_size` of them along each axis.

    The windows overlap where the sizes do not divide. A size of None leaves its axis alone.

    >>> nd.nn.adaptive_avg_pool2d(nd.ones((1, 3, 7, 5)), (2, None)).shape
    (1, 3, 2, 5)
    """
    return _pool_adaptively(2, x, output_size, layout)


def adaptive_avg_pool3d(x: ArrayLike, /, output_size: Sizes, *, layout: Layout = "NCDHW") -> Array:
    """Return the means of windows that cover each volume; see `adaptive_avg_pool2d`.

    >>> nd.nn.adaptive_avg_pool3d(nd.ones((1, 3, 7, 5, 4)), 2).shape
    (1, 3, 2, 2, 2)
    """
    return _pool_adaptively(3, x, output_size, layout)
