"""ONNX's ops that read images between their pixels, and its choice of boxes."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._io.importer.node import ForeignNode
from nd4py._io.onnx.converters.layers import check_kernel, read_window
from nd4py._io.onnx.registry import converts, integers, read_number, widen
from nd4py._ops.array_api import size
from nd4py._ops.elementwise.clipping import clip
from nd4py._ops.elementwise.rounding import ceil, floor, rint
from nd4py._ops.joining import stack
from nd4py._prims.arithmetic import maximum
from nd4py._prims.creation import arange, make_positions
from nd4py._prims.gather_scatter import gather_nd
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_like, cast, concat, expand_dims, merge_axes
from nd4py._prims.symbolic_shapes import (
    align_to_axis,
    as_size,
    broadcast_scalar,
    get_sizes,
    move_axis,
    reshape_to,
)
from nd4py._transforms.control_flow.tracing import Values, trace_loop
from nd4py.image._boxes import select_boxes

Taps = list[tuple[Array, Any]]  # along one axis: whole places, and their weights


def weigh_cubic(distance: Array, a: float) -> Array:
    """Return the weight of Keys's cubic filter."""
    d = abs(distance)
    return where(
        d <= 1,
        ((a + 2) * d - (a + 3)) * d * d + 1,
        where(d < 2, ((d - 5) * d + 8) * d * a - 4 * a, 0),
    )


def _list_taps(place: Array, mode: str) -> Taps:
    if mode == "nearest":
        return [(rint(place), 1)]
    low = floor(place)
    if mode == "linear":
        return [(low, low + 1 - place), (low + 1, place - low)]
    return [(low + step, weigh_cubic(low + step - place, -0.75)) for step in (-1, 0, 1, 2)]


def _list_terms(x: Array, front: list[Array], taps: list[Taps]) -> list[Array]:
    """Return the weighted pixel for each choice of taps; beyond the edges `x` is zero.

    `front` indexes the first axes of `x`, and one axis is left after those of the taps.
    """
    terms = []
    for chosen in itertools.product(*taps):
        indices, inside = list(front), asarray(True)
        for axis, (place, _) in enumerate(chosen, len(front)):
            fits = (place >= 0) & (place < size(x, axis))
            indices.append(cast(where(fits, place, 0), DataType.LONG))
            inside = inside & fits
        weight = math.prod(weight for _, weight in chosen) * cast(inside, x.dtype)
        terms.append(
            where(
                expand_dims(inside, -1),
                gather_nd(x, indices, "a sample", 0) * expand_dims(weight, -1),
                0,
            )
        )
    return terms


def _sample(x: Array, front: list[Array], taps: list[Taps]) -> Array:
    return functools.reduce(lambda a, b: a + b, _list_terms(x, front, taps))


def _reflect(place: Array, low: float, high: Any) -> Array:
    span = cast(maximum(high - low, 1e-9), place.dtype)
    return low + span - abs((place - low) % (2 * span) - span)


@converts("GridSample")
def _grid_sample(node: ForeignNode) -> Array:
    x, grid, corners = node.inputs[0], widen(node.inputs[1]), node.attribute("align_corners")
    mode = node._read_choice(
        "mode", ("nearest", "linear", "cubic", "bilinear", "bicubic")
    ).removeprefix("bi")
    padding, taps = node._read_choice("padding_mode", ("zeros", "border", "reflection")), []
    for axis in range(2, x.ndim):
        length, unit = size(x, axis), grid[..., x.ndim - 1 - axis] + 1

        def inside(place: Array, length: Any = length) -> Array:
            if padding == "reflection":
                place = (
                    _reflect(place, 0, length - 1)
                    if corners
                    else _reflect(place, -0.5, length - 0.5)
                )
            return place if padding == "zeros" else clip(place, 0, length - 1)

        place = unit / 2 * (length - 1) if corners else (unit * length - 1) / 2
        found = _list_taps(place if mode == "cubic" else inside(place), mode)
        taps.append([(rint(inside(whole)), weight) for whole, weight in found])
    images = move_axis(widen(x) if x.dtype.is_fp_type else cast(x, DataType.DOUBLE), 1, -1)
    return cast(
        move_axis(
            _sample(images, [align_to_axis(make_positions(x, 0), 0, x.ndim - 1)], taps), -1, 1
        ),
        x.dtype,
    )


@converts("AffineGrid")
def _affine_grid(node: ForeignNode) -> Array:
    """ONNX's definition fails for a batch of one, and counts the pixels in floats."""
    theta, lengths = widen(node.inputs[0]), integers(node, 1, "size")[2:]
    rank, corners = len(lengths), node.attribute("align_corners")
    if theta.ndim != 3 or any(
        0 <= a != b for a, b in zip(theta._dims[1:], (rank, rank + 1), strict=True)
    ):
        raise ShapeError(f"theta must have shape (batch, {rank}, {rank + 1}), got {theta.shape}")
    columns = expand_dims(theta, range(1, rank + 1))
    grid = columns[..., rank]
    for axis, length in enumerate(lengths):
        places = (2 * arange(length) + 1 - length) / maximum(length - corners, 1)
        grid = (
            grid
            + align_to_axis(cast(places, theta.dtype), axis, rank + 1)
            * columns[..., rank - 1 - axis]
        )
    return cast(grid, node.inputs[0].dtype)


@converts("DeformConv")
def _deformable(node: ForeignNode) -> Array:
    (x, w, offsets), mask, rank = (
        map(widen, node.inputs[:3]),
        node.input(4),
        node.inputs[0].ndim - 2,
    )
    check_kernel(node, w)
    settings, groups, fields = (
        read_window(node, rank),
        node.attribute("group"),
        node.attribute("offset_group"),
    )
    batch, kernel, outputs = get_sizes(x)[0], get_sizes(w)[2:], get_sizes(offsets)[2:]
    shifts, taps = reshape_to(offsets, [batch, fields, *kernel, rank, *outputs]), []
    for axis in range(rank):
        steps = align_to_axis(make_positions(w, axis + 2) * settings.dilation[axis], axis, 2 * rank)
        starts = align_to_axis(
            make_positions(offsets, axis + 2) * settings.stride[axis], rank + axis, 2 * rank
        )
        place = cast(steps + starts - settings.padding[2 * axis], x.dtype)
        taps.append(_list_taps(place + shifts[(slice(None),) * (2 + rank) + (axis,)], "linear"))
    images = reshape_to(
        x, [batch, fields, as_size("DeformConv", size(x, 1) // fields), *get_sizes(x)[2:]]
    )
    front = [align_to_axis(make_positions(images, axis), axis, 2 + 2 * rank) for axis in (0, 1)]
    columns = _sample(move_axis(images, 2, -1), front, taps)
    columns = (
        columns
        if mask is None
        else columns * reshape_to(mask, [batch, fields, *kernel, *outputs, 1])
    )
    filters = merge_axes(w, (1, rank + 1))
    filters = reshape_to(
        filters, [groups, as_size("DeformConv", size(w, 0) // groups), get_sizes(filters)[1]]
    )
    columns = merge_axes(move_axis(columns, -1, 2), (1, 2 + rank, rank))
    y = filters @ reshape_to(columns, [batch, groups, get_sizes(filters)[2], get_sizes(columns)[2]])
    y = reshape_to(y, [batch, get_sizes(w)[0], *outputs])
    return cast(
        y if node.input(3) is None else y + align_to_axis(node.inputs[3], 1, y.ndim),
        node.inputs[0].dtype,
    )


@converts("RoiAlign")
def _roi_align(node: ForeignNode) -> Array:
    images, bins = (
        move_axis(widen(node.inputs[0]), 1, -1),
        (node.attribute("output_height"), node.attribute("output_width")),
    )
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0}
    shift = node._read_choice("coordinate_transformation_mode", shifts, "output_half_pixel")
    averages, ratio = (
        node._read_choice("mode", ("avg", "max")) == "avg",
        node.attribute("sampling_ratio"),
    )

    def one(_carried: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        (box, image), taps = rows, []
        for axis, count in enumerate(bins):
            start, length = box[1 - axis], size(images, axis + 1)
            width = box[3 - axis] - start
            width = (width if shift else maximum(width, 1)) / count
            samples = ratio if ratio > 0 else cast(maximum(ceil(width), 1), DataType.LONG)
            steps = expand_dims(arange(count), 1) + (arange(samples) + 0.5) / samples
            place = expand_dims(start + cast(steps, box.dtype) * width, range(2, 4 - 2 * axis))
            is_sampled = True if ratio > 0 else width > 0  # else an empty box has no samples
            near = cast((place >= -1) & (place <= length) & is_sampled, box.dtype)
            taps.append(
                [
                    (whole, near * weight)
                    for whole, weight in _list_taps(clip(place, 0, length - 1), "linear")
                ]
            )
        terms = stack(_list_terms(images, [image], taps))
        return [], [terms.sum(0).mean((1, 3)) if averages else terms.max((0, 2, 4))]

    boxes = widen(node.inputs[1]) * node.attribute("spatial_scale") - shift
    return cast(
        move_axis(trace_loop("RoiAlign", one, [], [boxes, node.inputs[2]])[1][0], -1, 1),
        node.inputs[0].dtype,
    )


@converts("NonMaxSuppression")
def _suppress(node: ForeignNode) -> Array:
    boxes, scores = node.inputs[:2]
    limits = read_number(node, 2, 0), read_number(node, 3, 0.0), read_number(node, 4, -math.inf)
    if node._read_choice("center_point_box", (0, 1)):
        boxes = concat(
            [boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], -1
        )

    def one(found: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        image, kind = rows[0] // size(scores, 1), rows[0] % size(scores, 1)
        chosen = select_boxes(boxes[image], rows[1], *limits)
        triples = stack([broadcast_like(image, chosen), broadcast_like(kind, chosen), chosen], 1)
        return [concat([found[0], triples])], []

    lists = merge_axes(scores, (2, 1))
    return trace_loop(
        "NonMaxSuppression",
        one,
        [broadcast_scalar([0, 3], 0, DataType.LONG)],
        [make_positions(lists, 0), lists],
    )[0][0]
