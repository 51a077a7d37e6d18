"""ONNX's Resize and Upsample."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._io.importer.const_eval import list_elements
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.sampling import weigh_cubic
from nd4py._io.onnx.registry import as_double, choose, choose_branch, converts, widen
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import ceil, floor, rint
from nd4py._prims.arithmetic import maximum, minimum
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import iinfo
from nd4py._prims.gather_scatter import take
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import cast, expand_dims
from nd4py._prims.symbolic_shapes import align_to_axis, as_size, is_traced, make_shape
from nd4py.nn._nearest import is_power_of_two, take_nearest
from nd4py.nn._resizing import Coordinates, Rounding, resize_axis

_CROP = "tf_crop_and_resize"
_TIE = 1e-6  # how near to a half onnxruntime takes a fraction for one


def _floor(value: Any) -> Any:
    return cast(floor(value), DataType.LONG) if is_traced(value) else math.floor(value)


def _as_double(value: Any) -> Any:
    return cast(value, DataType.DOUBLE) if is_traced(value) else float(value)


def _as_single(value: Any) -> Array:
    return cast(as_operand(value, "Resize"), DataType.FLOAT)


def _is_legacy(node: ForeignNode) -> bool:
    return node.version < 11 or node.op_type == "Upsample"


class Resizer(NamedTuple):
    """Resizes one axis at a time."""

    mode: Any
    coordinates: Any
    rounding: Any
    a: float
    antialias: bool
    excludes: bool
    outside: float = 0.0

    @classmethod
    def from_node(cls, node: ForeignNode) -> Resizer:
        """Before op set 11, a node has only the attribute `mode`, and rounds up where it shrinks."""
        kinds = (*get_args(Coordinates), _CROP)
        return cls(
            node._read_choice("mode", ("nearest", "linear", "cubic", "bilinear")).removeprefix(
                "bi"
            ),
            node._read_choice("coordinate_transformation_mode", kinds, "asymmetric"),
            "legacy" if _is_legacy(node) else node._read_choice("nearest_mode", get_args(Rounding)),
            node.attribute("cubic_coeff_a", -0.75),
            bool(node.attribute("antialias", 0)),
            bool(node.attribute("exclude_outside", 0)),
            node.attribute("extrapolation_value", 0.0),
        )

    def resize(self, x: Array, axis: int, count: Any, scale: Any, crop: tuple[Any, Any]) -> Array:
        """A `scale` of None is the ratio of the sizes."""
        if self.rounding == "legacy" and not is_traced(scale):
            rounding = "ceil" if scale < 1 else "floor"
            return self._replace(rounding=rounding).resize(x, axis, count, scale, crop)
        suits_kernel = x.dtype.is_fp_type and self.coordinates != _CROP and not is_traced(scale)
        if self.mode == "nearest" and not (
            suits_kernel and self.is_exact(x._dims[axis], count, scale)
        ):
            return self.pick(x, axis, count, scale, crop)
        if suits_kernel:
            settings = self.coordinates, scale, self.rounding, self.a, self.antialias, self.excludes
            return resize_axis(
                x, make_shape([as_size("Resize", count)]), "Resize", axis, self.mode, *settings
            )
        return self.resize_with_ops(x, axis, count, scale, crop)

    def is_exact(self, length: int, count: Any, scale: float | None) -> bool:
        """Return whether float32 places every pixel without rounding."""
        if scale is None and length > 0 and not is_traced(count):
            scale = count / length
        is_plain = self.coordinates not in ("align_corners", "half_pixel_symmetric")
        return is_plain and is_power_of_two(scale)

    def pick(self, x: Array, axis: int, count: Any, scale: Any, crop: tuple[Any, Any]) -> Array:
        """Take the pixels that onnxruntime takes. It places them in float32, whose rounding decides ties."""
        length, width, low, high = map(_as_single, (size(x, axis), count, *crop))
        scale, last = width / length if scale is None else _as_single(scale), length - 1
        steps = _as_single(arange(count))
        centred = (steps + 0.5) / scale - 0.5
        formulas: dict[str, Callable[[], Array]] = {
            _CROP: lambda: where(
                width > 1,
                low * last + steps * (high - low) * last / (width - 1),
                (low + high) / 2 * last,
            ),
            "align_corners": lambda: where(width > 1, steps * last / (width - 1), 0),
            "half_pixel": lambda: centred,
            "pytorch_half_pixel": lambda: where(width > 1, centred, 0),
            "half_pixel_symmetric": lambda: _as_single(
                length / 2 * (1 - width / (scale * length)) + (as_double(steps) + 0.5) / scale - 0.5
            ),
            "asymmetric": lambda: steps / scale,
            "tf_half_pixel_for_nn": lambda: (steps + 0.5) / scale,
        }
        places = formulas[self.coordinates]()
        if self.rounding == "legacy":
            return take_nearest(x, axis, where(scale < 1, ceil(places), floor(places)))
        is_tie = abs(places - floor(places) - 0.5) <= _TIE * self.rounding.startswith("round")
        y = self.resize_nearest(x, axis, as_double(where(is_tie, floor(places) + 0.5, places)))
        return self.fill_outside(y, axis, places, last)

    def fill_outside(self, y: Array, axis: int, places: Array, last: Any) -> Array:
        if self.coordinates != _CROP:
            return y
        inside = align_to_axis((places >= 0) & (places <= last), axis, y.ndim)
        return where(inside, y, cast(as_operand(self.outside, "Resize"), y.dtype))

    def resize_with_ops(
        self, x: Array, axis: int, count: Any, scale: Any, crop: tuple[Any, Any] = (0, 1)
    ) -> Array:
        """Resize with general ops, where the kernel does not serve."""
        length = _as_double(size(x, axis))
        ratio = (length, _as_double(count)) if scale is None else (1, scale)
        scale = as_operand(ratio[1] / ratio[0], "Resize")
        places = self.find_places(cast(arange(count), DataType.DOUBLE), length, count, ratio, crop)
        y = (
            self.resize_nearest(x, axis, places)
            if self.mode == "nearest"
            else self.filter(x, axis, places, scale)
        )
        return self.fill_outside(y, axis, places, length - 1)

    def find_places(
        self, steps: Array, length: Any, count: Any, ratio: tuple[Any, Any], crop: tuple[Any, Any]
    ) -> Array:
        """Return where in the input each result lies. The division comes last, so that ties stay exact."""
        old, new = ratio
        width, centred = length * new / old, (steps + 0.5) * old / new - 0.5
        formulas: dict[str, Callable[[], Array]] = {
            _CROP: lambda: (
                where(
                    count == 1, sum(crop) / 2, crop[0] + steps * (crop[1] - crop[0]) / (count - 1)
                )
                * (length - 1)
            ),
            "align_corners": lambda: where(count == 1, 0, steps * (length - 1) / (count - 1)),
            "half_pixel": lambda: centred,
            "pytorch_half_pixel": lambda: where(count == 1, 0, centred),
            "half_pixel_symmetric": lambda: centred + length / 2 * (1 - count / width),
            "asymmetric": lambda: steps * old / new,
            "tf_half_pixel_for_nn": lambda: (steps + 0.5) * old / new,
        }
        return formulas[self.coordinates]()

    def resize_nearest(self, x: Array, axis: int, places: Array) -> Array:
        half = 0.5 * self.rounding.startswith("round")
        rounds_up = self.rounding in ("ceil", "round_prefer_floor")
        whole = ceil(places - half) if rounds_up else floor(places + half)
        return take_nearest(x, axis, whole)

    def filter(self, x: Array, axis: int, places: Array, scale: Array) -> Array:
        narrowing: Any = minimum(scale, 1) if self.antialias else 1
        reach = -_floor(as_operand(-(1 if self.mode == "linear" else 2) / narrowing, "Resize"))
        taps = expand_dims(cast(floor(places), DataType.LONG), 1) + arange(1 - reach, reach + 1)
        distances, last = (taps - expand_dims(places, 1)) * narrowing, size(x, axis) - 1
        weights = (
            maximum(1 - abs(distances), 0)
            if self.mode == "linear"
            else weigh_cubic(distances, self.a)
        )
        weights = where((taps >= 0) & (taps <= last), weights, 0) if self.excludes else weights
        weights = cast(weights / weights.sum(1, keepdims=True), x.dtype)
        return (
            take(x, clip(taps, 0, last), axis) * expand_dims(weights, range(2, x.ndim + 1 - axis))
        ).sum(axis + 1)


def _read_given(node: ForeignNode, place: int) -> Any:
    x = node.input(place)
    return None if x is None or 0 in x._dims else list_elements(x)


def _compute_targets(node: ForeignNode, x: Array, axes: list[int]) -> list[tuple[Any, Any]]:
    """Return the new size of each of `axes`, and its scale or None."""
    policy = node._read_choice(
        "keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"), "stretch"
    )
    scales = node.attribute("scales", None) or _read_given(node, 1 if _is_legacy(node) else 2)
    lengths = [size(x, axis) for axis in axes]
    if scales is not None:
        # The product is rounded to float32, or 0.6 times 5 might be 3.0000001 and 0.7 times 10 below 7.
        products = (
            cast(as_operand(n * _as_double(s), "Resize"), DataType.FLOAT)
            for n, s in zip(lengths, scales, strict=True)
        )
        return [(_floor(n), _as_double(s)) for n, s in zip(products, scales, strict=True)]
    sizes = _read_given(node, 3)
    if policy == "stretch":
        return [(n, None) for n in sizes]
    ratios = [_as_double(new) / old for new, old in zip(sizes, lengths, strict=True)]
    scale = functools.reduce(
        lambda a, b: choose(a < b if policy == "not_larger" else a > b, a, b), ratios
    )
    return [(_floor(scale * n + 0.5), scale) for n in lengths]


@converts("Resize", "Upsample")
def _resize(node: ForeignNode) -> Array:
    given, resizer = node.inputs[0], Resizer.from_node(node)
    axes = [axis % given.ndim for axis in node.attribute("axes", range(given.ndim))]
    box = _read_given(node, 1) if resizer.coordinates == _CROP else None
    box = [0.0] * len(axes) + [1.0] * len(axes) if box is None else list(map(_as_double, box))
    mixes = resizer.mode != "nearest" and not given.dtype.is_fp_type
    x = cast(given, DataType.DOUBLE) if mixes else widen(given)
    targets = _compute_targets(node, given, axes)
    for place, (axis, (count, scale)) in enumerate(zip(axes, targets, strict=True)):
        crop = box[place], box[len(axes) + place]
        stays = (
            (count == size(x, axis) if scale is None else scale == 1)
            & (crop[0] == 0)
            & (crop[1] == 1)
        )
        if resizer.mode == "nearest" and scale is not None and (is_traced(scale) or 1 < scale < 2):
            # onnxruntime copies an array whose whole shape stays.
            same = (n == size(given, own) for own, (n, _) in zip(axes, targets, strict=True))
            stays = stays | (functools.reduce(operator.and_, same) & (resizer.coordinates != _CROP))
        resized = functools.partial(resizer.resize, x, axis, count, scale, crop)
        x = choose_branch(stays, lambda x=x: x, resized)  # type: ignore[misc]
    return cast(clip(rint(x), iinfo(given).min, iinfo(given).max) if mixes else x, given.dtype)
