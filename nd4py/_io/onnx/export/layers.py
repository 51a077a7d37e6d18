"""Exporting convolutions, pools and resizing. ONNX has the channels before the spatial axes."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import make_vector
from nd4py._io.onnx.converters.resizing import Resizer
from nd4py._io.onnx.export.shapes import list_sizes
from nd4py._io.onnx.export.trace import ExportCall, exports
from nd4py._io.onnx.registry import choose
from nd4py._ops.creation import eye
from nd4py._prims.logic import isnan, where
from nd4py._prims.opdef import Array
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.shape import broadcast_like, cast, merge_axes, reshape_like, transpose
from nd4py._prims.symbolic_shapes import (
    as_size,
    get_sizes,
    is_traced,
    make_shape,
    move_axis,
    replace_size,
)
from nd4py.nn._arguments import Window


def _make_settings(given: dict[str, Any]) -> Window:
    return Window(*(given[name] for name in Window._fields))


def _to_channels_first(x: Array, settings: Window, dtype: DataType) -> Array:
    return cast(move_axis(x, -1, 1) if settings.channels_last else x, dtype)


def _arrange_filters(w: Array, settings: Window, dtype: DataType) -> Array:
    return cast(transpose(w, (-1, -2, *range(w.ndim - 2))) if settings.channels_last else w, dtype)


def _compute_margins(
    settings: Window, lengths: list[Any], window: list[Any]
) -> list[tuple[Any, Any]]:
    """Return the padding before and after each axis, with what the rule adds."""
    found = []
    for axis, (length, width, stride) in enumerate(
        zip(lengths, window, settings.stride, strict=True)
    ):
        (before, after), reach = (
            settings.padding[2 * axis : 2 * axis + 2],
            (width - 1) * settings.dilation[axis] + 1,
        )
        if settings.pad_rule == "ceil":
            last = -((reach - length - before - after) // stride)
            # No window starts beyond the image.
            last = last - choose(last * stride >= length + before, 1, 0)
            more = last * stride + reach - length - before
            after = choose(more > after, more, after)
        elif settings.pad_rule != "given":
            total = reach - 1 - (length - 1) % stride
            total = choose(total > 0, total, 0)
            before = (total + (settings.pad_rule == "same_lower")) // 2
            after = total - before
        found.append((before, after))
    return found


def _slide(
    use: ExportCall,
    op_type: str,
    inputs: list[Any],
    settings: Window,
    window: list[Any],
    fill: float,
    **more: Any,
) -> Any:
    x = inputs[0]
    before, after = map(
        list, zip(*_compute_margins(settings, list_sizes(use, x)[2:], window), strict=True)
    )
    pairs = zip(before + after, window * 2, strict=True)
    if any(is_traced(n) or is_traced(width) or not 0 <= n < width for n, width in pairs):
        x = use.step(
            "Pad",
            [x, make_vector([0, 0, *before, 0, 0, *after]), asarray(fill, x.dtype)],
            x.dtype,
            x.ndim,
        )
    else:
        more["pads"] = before + after
    y = use.step(
        op_type,
        [x, *inputs[1:]],
        x.dtype,
        x.ndim,
        strides=settings.stride,
        dilations=settings.dilation,
        **more,
    )
    return move_axis(y, 1, -1) if settings.channels_last else y


@exports("conv")
def _conv(use: ExportCall, x: Array, w: Array, bias: Array, *, groups: int, **given: Any) -> Any:
    settings = _make_settings(given)
    inputs = [
        _to_channels_first(x, settings, use.dtype),
        w := _arrange_filters(w, settings, use.dtype),
    ]
    if bias.ndim or is_traced(bias) or bias.item():
        inputs.append(broadcast_like(cast(bias, use.dtype), make_shape(get_sizes(w, [0]))))
    return _slide(use, "Conv", inputs, settings, list_sizes(use, w)[2:], 0, group=groups)


@exports("conv_transpose")
def _conv_transpose(
    use: ExportCall, y: Array, w: Array, like: Array, *, groups: int, **given: Any
) -> Any:
    settings = _make_settings(given)
    y, w = _to_channels_first(y, settings, use.dtype), _arrange_filters(w, settings, use.dtype)
    attributes = {"strides": settings.stride, "dilations": settings.dilation, "group": groups}
    full = use.step("ConvTranspose", [y, w], y.dtype, y.ndim, **attributes)
    counts, window = list_sizes(use, y)[2:], list_sizes(use, w)[2:]
    triples = zip(counts, window, zip(settings.stride, settings.dilation, strict=True), strict=True)
    whole = [
        (n - 1) * stride + (width - 1) * dilation + 1 for n, width, (stride, dilation) in triples
    ]
    if like.ndim:
        lengths = (
            list_sizes(use, like)[1:-1] if settings.channels_last else list_sizes(use, like)[2:]
        )
    elif settings.pad_rule == "given":
        lengths = [
            n - sum(settings.padding[2 * axis : 2 * axis + 2]) for axis, n in enumerate(whole)
        ]
    else:
        lengths = [n * stride for n, stride in zip(counts, settings.stride, strict=True)]
    before = [-first for first, _ in _compute_margins(settings, lengths, window)]
    after = [length - n - first for length, n, first in zip(lengths, whole, before, strict=True)]
    x = use.step("Pad", [full, make_vector([0, 0, *before, 0, 0, *after])], y.dtype, y.ndim)
    return move_axis(x, 1, -1) if settings.channels_last else x


@exports("window_max")
def _window_max(use: ExportCall, x: Array, *, window: tuple[int, ...], **given: Any) -> Any:
    settings = _make_settings(given)
    x = _to_channels_first(x, settings, use.dtype)
    greatest, has_nan = (
        _slide(use, "MaxPool", [y], settings, list(window), -math.inf, kernel_shape=window)
        for y in (x, cast(isnan(x), DataType.FLOAT))
    )
    return where(has_nan > 0, math.nan, greatest)  # runtimes may pass over a NaN


@exports("window_sum")
def _window_sum(use: ExportCall, x: Array, *, window: tuple[int, ...], **given: Any) -> Any:
    settings = _make_settings(given)
    inputs = [_to_channels_first(x, settings, get_working_dtype(use.dtype))]
    means = _slide(
        use,
        "AveragePool",
        inputs,
        settings,
        list(window),
        0,
        kernel_shape=window,
        count_include_pad=1,
    )
    return means * math.prod(window)


def _suits_runtimes(resizer: Resizer, length: int, count: Any, scale: float | None) -> bool:
    """Return whether a Resize node gives our numbers.

    Runtimes place pixels in float32, which breaks ties otherwise, and copy an axis that keeps its size.
    """
    if scale is None and resizer.mode != "nearest":
        return True
    if scale is None and (length < 0 or is_traced(count)):
        return False
    scale = count / length if scale is None else scale
    is_exact = math.log2(scale).is_integer()
    if resizer.mode == "nearest":
        return is_exact and resizer.coordinates != "align_corners"
    return is_exact or float(scale).is_integer()


@exports("resize_axis")
def _resize(use: ExportCall, x: Array, like: Array, **settings: Any) -> Any:
    axis, (count,), scale = settings["axis"] % x.ndim, list_sizes(use, like), settings["scale"]
    if settings["mode"] == "area" or settings["transposed"]:
        if x._dims[axis] < 0 or is_traced(count):
            raise UnsupportedOpError("the sizes of this kind of resizing must be known")
        attrs = tuple({**settings, "axis": 1}.values())
        return move_axis(
            move_axis(x, axis, -1)
            @ use.opdef.apply([eye(x._dims[axis], dtype=x.dtype), make_shape([count])], attrs),
            -1,
            axis,
        )
    names = "mode", "coordinates", "rounding", "cubic_coefficient", "antialias", "exclude_outside"
    resizer = Resizer(*(settings[name] for name in names))
    if resizer.coordinates == "tf_half_pixel_for_nn" or not _suits_runtimes(
        resizer, x._dims[axis], count, scale
    ):  # this op set lacks those coordinates
        return resizer.resize_with_ops(x, axis, count, scale)
    antialias = resizer.antialias and resizer.mode != "nearest"
    # Runtimes resize the last axes of images, so the others become the batch.
    rows = merge_axes(x, (axis, 0, 1, x.ndim - axis - 1))
    target = [None, make_vector([count])] if scale is None else [asarray([scale], DataType.FLOAT)]
    y = use.step(
        "Resize",
        [rows, None, *target],
        x.dtype,
        4,
        axes=[2],
        mode=resizer.mode,
        coordinate_transformation_mode=resizer.coordinates,
        nearest_mode=resizer.rounding,
        cubic_coeff_a=resizer.a,
        antialias=int(antialias),
        # Between two pixels it changes nothing, and runtimes refuse it there.
        exclude_outside=int(resizer.excludes and (antialias or resizer.mode == "cubic")),
    )
    return reshape_like(y, make_shape(replace_size(x, axis, as_size("resize", count))))
