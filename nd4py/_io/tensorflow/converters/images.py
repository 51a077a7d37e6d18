"""Colours, resizing and boxes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._io.importer.node import ForeignNode
from nd4py._io.importer.padding import pad_constant
from nd4py._io.tensorflow.operands import as_scalar, read_numbers, read_sizes, take_slice
from nd4py._io.tensorflow.registry import converts, register_formulas
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import floor, rint
from nd4py._ops.elementwise.trigonometry import sin
from nd4py._ops.padding import pad_or_crop_like
from nd4py._prims.arithmetic import add, maximum, minimum, square
from nd4py._prims.creation import make_positions
from nd4py._prims.dtypes import float32, float64, int32, int64
from nd4py._prims.exponentials import exp
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast
from nd4py._prims.symbolic_shapes import align_to_axis, as_size, make_shape, move_axis
from nd4py.image._boxes import suppress_boxes
from nd4py.image._colours import (
    adjust_contrast,
    adjust_hue,
    adjust_saturation,
    hsv_to_rgb,
    rgb_to_hsv,
)
from nd4py.image._crops import crop_and_resize
from nd4py.nn._resizing import resize_axis

register_formulas(
    AdjustContrastv2=adjust_contrast,
    AdjustHue=adjust_hue,
    AdjustSaturation=adjust_saturation,
    HSVToRGB=hsv_to_rgb,
    RGBToHSV=rgb_to_hsv,
)


class _Axis:
    """One axis of a resizing. Places are float32, since TensorFlow's rounding decides among pixels."""

    def __init__(self, node: ForeignNode, x: Array, axis: int, target: Any) -> None:
        self.corners = node.attribute("align_corners", False)
        self.centres = node._read_choice("half_pixel_centers", [False, not self.corners], False)
        self.axis, self.length = axis, size(x, axis)
        self.like = make_shape([as_size(node.op_type, target)])
        before, beyond = as_scalar(self.length, float32), as_scalar(target, float32)
        self.scale = where(
            (beyond > 1) & self.corners, (before - 1) / maximum(beyond - 1, 1), before / beyond
        )
        self.steps = cast(make_positions(self.like, 0), float32)

    def _within(self, places: Array) -> Array:
        return clip(cast(places, int64), 0, self.length - 1)

    def nearest(self, x: Array) -> Array:
        places = (self.steps + 0.5 * self.centres) * self.scale
        return take(x, self._within(cast(places, float64) + 0.5 * self.corners), self.axis)

    def linear(self, x: Array) -> Array:
        kind: Any = (
            "align_corners" if self.corners else "half_pixel" if self.centres else "asymmetric"
        )
        return resize_axis(x, self.like, "ResizeBilinear", self.axis, "linear", kind)

    def cubic(self, x: Array) -> Array:
        places = (self.steps + 0.5 * self.centres) * self.scale - 0.5 * self.centres
        first, a = floor(places), -0.5 if self.centres else -0.75
        offsets = asarray([[-1], [0], [1], [2]], float32)
        # TensorFlow's table has 1024 steps.
        gaps = abs(rint((places - first) * 1024) / 1024 - offsets)
        weights, sources = _keys(gaps, a), self._within(first + offsets)
        if self.centres:
            weights = where(sources == first + offsets, weights, 0)
            weights = weights / weights.sum(0)
        terms = (
            take(x, sources[n], self.axis) * align_to_axis(weights[n], self.axis, 4)
            for n in range(4)
        )
        return functools.reduce(add, terms)

    def area(self, x: Array) -> Array:
        starts = cast(make_positions(x, self.axis), float32)[:, None]
        ends = where(starts == self.length - 1, math.inf, starts + 1)
        shared = minimum(ends, (self.steps + 1) * self.scale) - maximum(
            starts, self.steps * self.scale
        )
        return move_axis(
            move_axis(x, self.axis, -1) @ (maximum(shared, 0) / self.scale), -1, self.axis
        )


_FILTERS = {
    "ResizeArea": _Axis.area,
    "ResizeBicubic": _Axis.cubic,
    "ResizeBilinear": _Axis.linear,
    "ResizeNearestNeighbor": _Axis.nearest,
}


@converts(*_FILTERS)
def _resize(node: ForeignNode) -> Any:
    x = node.inputs[0] if node.op_type == "ResizeNearestNeighbor" else cast(node.inputs[0], float32)
    for axis, target in zip((1, 2), read_numbers(node.inputs[1]), strict=True):
        x = _FILTERS[node.op_type](_Axis(node, x, axis, target), x)
    return x


def _lanczos(radius: int) -> Callable[[Array], Array]:
    def weight(gap: Array) -> Array:
        angle = math.pi * maximum(gap, 1e-3)
        wave = radius * sin(angle) * sin(angle / radius) / square(angle)
        return where(gap > radius, 0, where(gap <= 1e-3, 1, wave))

    return weight


def _cubic(gap: Array, near: Sequence[float], far: Sequence[float]) -> Array:
    """The coefficients are those of the polynomials up to 1 and up to 2, the highest first."""
    inner, outer = (functools.reduce(lambda total, c: total * gap + c, cs, 0) for cs in (near, far))  # type: ignore[arg-type,return-value]
    return where(gap < 1, inner, where(gap < 2, outer, 0))


def _keys(gap: Array, a: float = -0.5) -> Array:
    return _cubic(gap, (a + 2, -a - 3, 0, 1), (a, -5 * a, 8 * a, -4 * a))


_KERNELS: dict[str, Callable[[Array], Array]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "box": lambda gap: cast(gap < 0.5, float32) + cast(gap <= 0.5, float32),
    "gaussian": lambda gap: where(gap < 1.5, exp(-2 * gap * gap), 0),
    "keyscubic": _keys,
    "mitchellcubic": lambda gap: _cubic(gap, (7 / 6, -2, 0, 8 / 9), (-7 / 18, 2, -10 / 3, 16 / 9)),
    "triangle": lambda gap: maximum(1 - gap, 0),
}


@converts("ScaleAndTranslate")
def _scale_and_translate(node: ForeignNode) -> Any:
    x, _, scales, shifts = cast(node.inputs[0], float32), *node.inputs[1:]
    kernel, widens = (
        node._read_choice("kernel_type", _KERNELS, "lanczos3"),
        node.attribute("antialias", True),
    )
    for axis, target in zip((1, 2), read_sizes(node, 1), strict=True):
        step = 1 / scales[axis - 1]
        places = (
            cast(make_positions(make_shape([target]), 0), float32) + 0.5
        ) * step - step * shifts[axis - 1]
        gaps = abs(cast(make_positions(x, axis), float32)[:, None] + 0.5 - places)
        weights = kernel(gaps * (1 / maximum(step, 1)) if widens else gaps)
        total = weights.sum(0)
        inside = (places >= 0) & (places <= size(x, axis)) & (total != 0)
        x = move_axis(move_axis(x, axis, -1) @ (weights / where(inside, total, math.inf)), -1, axis)
    return x


@converts("CropAndResize")
def _crop_and_resize(node: ForeignNode) -> Any:
    x, boxes, owners, shape = node.inputs
    mode = node._read_choice("method", {"bilinear": "linear", "nearest": "nearest"}, "bilinear")
    fill = node.attribute("extrapolation_value", 0.0)
    return crop_and_resize(cast(x, float32), boxes, owners, read_numbers(shape), mode, fill)


@converts("NonMaxSuppression", *(f"NonMaxSuppressionV{version}" for version in range(2, 6)))
def _non_max_suppression(node: ForeignNode) -> Any:
    defaults = [node.attribute("iou_threshold", 0.5), -math.inf, 0.0]
    places, scores = suppress_boxes(*node.inputs, *defaults[len(node.inputs) - 3 :])
    found = [cast(places, int32), cast(scores, node.inputs[1].dtype)][
        : 1 + node.op_type.endswith("5")
    ]
    if node.attribute("pad_to_max_output_size", False):
        found = [pad_or_crop_like(x, make_shape(read_sizes(node, 2))) for x in found]
    return [*found, as_scalar(size(places), int32)] if node.op_type[-1] in "45" else found


_COLOURS = [
    [1, 1, 0, 1],
    [0, 0, 1, 1],
    [1, 0, 0, 1],
    [0, 1, 0, 1],
    [0.5, 0, 0.5, 1],
    [0.5, 0.5, 0, 1],
    [0.5, 0, 0, 1],
    [0, 0, 0.5, 1],
    [0, 1, 1, 1],
    [1, 0, 1, 1],
]


@converts("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def _draw_boxes(node: ForeignNode) -> Any:
    x, boxes, *given = node.inputs
    usual = asarray([[1]] if x._dims[3] == 1 else _COLOURS, float32)  # white on grey images
    colours = given[0] if given and given[0]._dims[0] else usual
    inside, on_edge = [], []
    for axis in (1, 2):
        last, places = (
            as_scalar(size(x, axis) - 1, float32),
            align_to_axis(make_positions(x, axis), axis, 3),
        )
        low, high = (cast(boxes[..., n, None, None] * last, int64) for n in (axis - 1, axis + 1))
        inside.append((low <= places) & (places <= high))
        on_edge.append((low == places) | (places == high))
    drawn = inside[0] & inside[1] & (on_edge[0] | on_edge[1])
    numbered = where(drawn, align_to_axis(make_positions(boxes, 1), 1, 4), -1)
    topmost = pad_constant(numbered, [(1, 0)], -1, first=1).max(1)
    paint = take(take_slice(node.op_type, colours, 1, 0, size(x, 3)), topmost % size(colours, 0), 0)
    return where(topmost[..., None] >= 0, cast(paint, x.dtype), x)
