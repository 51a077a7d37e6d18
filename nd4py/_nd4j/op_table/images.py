"""ND4J's ops on images, whose channels come last."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import get_shape
from nd4py._io.tensorflow.operands import read_numbers
from nd4py._nd4j.op_table.operands import call_tensorflow, choose, decode
from nd4py._nd4j.op_table.registry import BArg, IArg, Integers, IPair, TArg, defines
from nd4py._prims.dtypes import float32
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, check_axis, expand_dims
from nd4py._prims.symbolic_shapes import move_axis
from nd4py.image._colours import (
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    hsv_to_rgb,
    rgb_to_hsv,
    rgb_to_yiq,
    rgb_to_yuv,
    yiq_to_rgb,
    yuv_to_rgb,
)
from nd4py.image._crops import crop_and_resize, random_crop

_KERNELS = ["triangle", "", "keyscubic", "", "gaussian", "lanczos3", "lanczos5", "mitchellcubic"]
_NEAREST, _CUBIC, _AREA = 1, 2, 3


def _define_conversion(name: str, function: Callable[[Array], Array]) -> None:
    @defines(name)
    def convert(x: Array, *, channel_axis: IArg = -1) -> Array:
        axis = check_axis(name, channel_axis, x.ndim)
        return move_axis(function(move_axis(x, axis, -1)), -1, axis)


def _define_adjustment(names: str, function: Callable[[Array, Any], Array]) -> None:
    @defines(names)
    def adjust(
        x: Array,
        amount_input: Array | None = None,
        *,
        channel_axis: IArg = -1,
        amount: TArg | None = None,
    ) -> Array:
        axis = check_axis(names, channel_axis, x.ndim)
        found = function(move_axis(x, axis, -1), choose("the amount", amount_input, amount))
        return move_axis(found, -1, axis)


for _function in (hsv_to_rgb, rgb_to_hsv, rgb_to_yiq, rgb_to_yuv, yiq_to_rgb, yuv_to_rgb):
    _define_conversion(_function.__name__, _function)
_define_adjustment("adjust_contrast_v2", adjust_contrast)
_define_adjustment("adjust_hue", adjust_hue)
_define_adjustment("adjust_saturation", adjust_saturation)


def _resize(op_type: str, x: Array, *inputs: Any, **attributes: Any) -> Array:
    """One image may come without the axis of the batch."""
    found = call_tensorflow(op_type, x[None] if x.ndim == 3 else x, *inputs, **attributes)
    return found[0] if x.ndim == 3 else found


def _define_resizing(name: str, op_type: str) -> None:
    @defines(name)
    def resize(
        x: Array,
        size_input: Integers | None = None,
        *,
        target: IPair | None = None,
        align_corners: BArg = False,
        half_pixel_centers: BArg = False,
    ) -> Array:
        return _resize(
            op_type,
            x,
            choose("the size", size_input, target),
            align_corners=align_corners,
            half_pixel_centers=half_pixel_centers,
        )


_define_resizing("resize_bilinear", "ResizeBilinear")
_define_resizing("resize_bicubic", "ResizeBicubic")
_define_resizing("resize_nearest_neighbor", "ResizeNearestNeighbor")
_define_resizing("resize_area", "ResizeArea")


@defines("image_resize")
def _image_resize(
    x: Array,
    target: Integers,
    *,
    method: IArg = 0,
    keeps_aspect_ratio: BArg = False,
    antialias: BArg = False,
) -> Array:
    kernel = decode("the method", method, _KERNELS)
    if keeps_aspect_ratio or (method == _AREA and antialias):
        raise UnsupportedOpError(
            "cannot keep the aspect ratio, or antialias by area, got a flag for that"
        )
    if method == _AREA:
        return _resize("ResizeArea", x, target)
    if method == _NEAREST or (method == _CUBIC and not antialias):
        op_type = "ResizeBicubic" if method == _CUBIC else "ResizeNearestNeighbor"
        return _resize(op_type, x, target, half_pixel_centers=True)
    scales = cast(target, float32) / cast(get_shape(x, axes=(-3, -2)), float32)
    return _resize(
        "ScaleAndTranslate",
        x,
        target,
        scales,
        asarray([0, 0], float32),
        kernel_type=kernel,
        antialias=antialias,
    )


@defines("crop_and_resize")
def _crop_and_resize(
    x: Array, boxes: Array, owners: Array, target: Integers, *, method: IArg = 0, fill: TArg = 0.0
) -> Array:
    mode: Any = decode("the method", method, ["linear", "nearest"])
    return crop_and_resize(
        x if x.dtype.is_fp_type else cast(x, float32),
        boxes,
        owners,
        read_numbers(target),
        mode,
        fill,
    )


@defines("non_max_suppression non_max_suppression_v3")
def _suppress_boxes(
    boxes: Array,
    scores: Array,
    count_input: Integers | None = None,
    overlap_input: Array | None = None,
    score_input: Array | None = None,
    *,
    count: IArg | None = None,
    most_overlap: TArg = 0.5,
    least_score: TArg = -math.inf,
) -> Any:
    limits = (
        choose("the most boxes", count_input, count),
        choose("the most overlap", overlap_input, most_overlap),
        choose("the least score", score_input, least_score),
    )
    return call_tensorflow("NonMaxSuppressionV3", boxes, scores, *limits)


@defines("random_crop")
def _random_crop(x: Array, shape: Integers, *, seed: IArg = 0) -> Array:
    return random_crop(x, read_numbers(shape))


@defines("adjust_contrast")
def _adjust_batch_contrast(
    x: Array, factor_input: Array | None = None, *, factor: TArg | None = None
) -> Array:
    """Unlike `adjust_contrast_v2`, it takes each channel's mean over the whole batch."""
    mean = x.mean(tuple(range(x.ndim - 1)))
    return cast((x - mean) * choose("the factor", factor_input, factor) + mean, x.dtype)


@defines("rgb_to_grs")
def _rgb_to_grey(x: Array, *, channel_axis: IArg = -1) -> Array:
    axis = check_axis("rgb_to_grs", channel_axis, x.ndim)
    red, green, blue = call_tensorflow("Unpack", x, axis=axis, num=3)
    return cast(expand_dims(0.2989 * red + 0.587 * green + 0.114 * blue, axis), x.dtype)
