"""ND4J's pooling, patches, and ops that move blocks of pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.padding import pad_constant
from nd4py._nd4j.op_table.convolutions import LAYOUTS, Window
from nd4py._nd4j.op_table.operands import call_tensorflow, decode, read_constant
from nd4py._nd4j.op_table.registry import IArg, IArgs, Integers, IPair, ITriple, TArg, defines
from nd4py._ops.array_api import size
from nd4py._ops.padding import repeat
from nd4py._ops.searching import where
from nd4py._prims.creation import make_positions
from nd4py._prims.opdef import Array
from nd4py._prims.shape import broadcast_scalar_like
from nd4py._prims.symbolic_shapes import align_to_axis, make_axis_key
from nd4py.image._crops import extract_image_patches
from nd4py.nn._blocks import depth_to_space, space_to_depth
from nd4py.nn._patches import col2im, dilation2d, im2col
from nd4py.nn._pooling import avg_pool2d, avg_pool3d, max_pool2d, max_pool3d


def _pool_max(x: Array, window: Window, _extra: int) -> Array:
    x, keywords = window.prepare(x)
    function = max_pool2d if len(window.size) == 2 else max_pool3d
    return function(x, window.size, layout=window.layout, **keywords)


def _pool_average(x: Array, window: Window, counts_padding: int) -> Array:
    x, keywords = window.prepare(x)
    function = avg_pool2d if len(window.size) == 2 else avg_pool3d
    included = decode("whether padding counts", counts_padding, [False, True])
    return function(x, window.size, count_include_pad=included, layout=window.layout, **keywords)


def _pool_norm(x: Array, window: Window, power: int) -> Array:
    return (_pool_average(abs(x) ** power, window, 1) * math.prod(window.size)) ** (1 / power)


def _pool_with_places(x: Array, window: Window, _extra: int) -> list[Array]:
    """A place counts the elements of one image, in the order of its layout."""
    x, keywords = window.prepare(x)
    values, pixels = max_pool2d(
        x, window.size, layout=window.layout, return_indices=True, **keywords
    )
    if window.channels_last:
        return [values, pixels * size(x, 3) + make_positions(x, 3)]
    return [values, pixels + align_to_axis(make_positions(x, 1), 1, 4) * size(x, (2, 3))]


def _define_pooling_2d(names: str, function: Any, outputs: int = 1) -> None:
    @defines(names, outputs)
    def pool(
        x: Array,
        *,
        window: IPair,
        stride: IPair,
        padding: IPair,
        dilation: IPair,
        same: IArg,
        extra: IArg = 0,
        channels_last: IArg = 0,
    ) -> Any:
        return function(
            x, Window(window, stride, padding, dilation, bool(same), channels_last), extra
        )


def _define_pooling_3d(name: str, function: Any) -> None:
    @defines(name)
    def pool(
        x: Array,
        *,
        window: ITriple,
        stride: ITriple,
        padding: ITriple,
        dilation: ITriple,
        same: IArg,
        extra: IArg = 0,
        channels_last: IArg = 0,
    ) -> Any:
        return function(
            x, Window(window, stride, padding, dilation, bool(same), channels_last), extra
        )


_define_pooling_2d("maxpool2d maxpool", _pool_max)
_define_pooling_2d("avgpool2d avgpool", _pool_average)
_define_pooling_2d("pnormpool2d pnormpool", _pool_norm)
_define_pooling_2d("max_pool_with_argmax", _pool_with_places, 2)
_define_pooling_3d("maxpool3dnew", _pool_max)
_define_pooling_3d("avgpool3dnew", _pool_average)


@defines("im2col")
def _im2col(
    x: Array,
    *,
    window: IPair,
    stride: IPair,
    padding: IPair,
    dilation: IPair,
    same: IArg,
    fill: TArg = 0.0,
) -> Array:
    x, keywords = Window(window, stride, padding, dilation, same, 0).prepare(x)
    found = im2col(x, window, **keywords)
    return (
        where(im2col(broadcast_scalar_like(x, 1, x.dtype), window, **keywords) == 0, fill, found)
        if fill
        else found
    )


@defines("col2im")
def _col2im(
    x: Array, *, stride: IPair, padding: IPair, image_size: IPair, dilation: IPair, same: IArg = 0
) -> Array:
    """ND4J takes the padding as it is given, in either mode."""
    return col2im(x, image_size, stride, padding, dilation)


@defines("dilation2d")
def _dilation2d(
    x: Array,
    w: Array,
    rate_input: Integers | None = None,
    stride_input: Integers | None = None,
    *,
    same: IArg,
    rates_then_strides: IArgs = (),
) -> Array:
    given = list(rates_then_strides)
    if rate_input is not None and stride_input is not None:
        given = read_constant("the rates", rate_input) + read_constant("the strides", stride_input)
    if len(given) != 8:
        raise ValueError(f"needs 4 rates and 4 strides, got {given}")
    return dilation2d(x, w, given[5:7], "same" if same == 1 else "valid", given[1:3], layout="NHWC")


@defines("extract_image_patches")
def _extract_patches(
    x: Array, *, window: IPair, stride: IPair, dilation: IPair, same: IArg
) -> Array:
    """In the mode SAME, ND4J pads by at most 1 before the image."""
    for axis, length, step in zip((1, 2), window, dilation, strict=True) if same else ():
        before = int(length * step >= 3)
        x = pad_constant(x, [(before, (length - 1) * step + 1)], first=axis)
        x = x[make_axis_key(axis, slice(-1 - before))]
    return extract_image_patches(x, window, stride, "valid", dilation)


def _upsample(x: Array, factors: Sequence[int], channels_first: int) -> Array:
    for axis, factor in enumerate(factors, 1 + bool(channels_first)):
        x = repeat(x, factor, axis)
    return x


@defines("upsampling2d upsampling")
def _upsample_2d(x: Array, *, factors: IPair, channels_first: IArg = 0) -> Array:
    return _upsample(x, factors, channels_first)


@defines("upsampling3d")
def _upsample_3d(
    x: Array, *, factors: ITriple, channels_first: IArg = 0, stated_first: IArg = 1
) -> Array:
    """Java's class writes the depth's factor again before its flag, where the kernel reads the flag."""
    if channels_first and not stated_first:
        raise UnsupportedOpError("the channels must come first, got arguments that say both")
    return _upsample(x, factors, channels_first)


@defines("space_to_depth")
def _space_to_depth(x: Array, *, block: IArg, channels_last: IArg) -> Array:
    return space_to_depth(x, block, layout=LAYOUTS[1][channels_last == 1])


@defines("depth_to_space")
def _depth_to_space(x: Array, *, block: IArg, channels_last: IArg) -> Array:
    return depth_to_space(x, block, layout=LAYOUTS[1][channels_last == 1])


@defines("space_to_batch")
def _space_to_batch(x: Array, padding: Integers, *, block: IArg) -> Array:
    return call_tensorflow("SpaceToBatch", x, padding, block_size=block)


@defines("batch_to_space")
def _batch_to_space(
    x: Array, crops: Integers, *, block: IArg, block_width: IArg | None = None
) -> Array:
    if block_width not in (None, block):
        raise UnsupportedOpError(f"the blocks must be square, got {block} by {block_width}")
    return call_tensorflow("BatchToSpace", x, crops, block_size=block)


@defines("space_to_batch_nd")
def _space_to_batch_nd(x: Array, blocks: Integers, padding: Integers) -> Array:
    return call_tensorflow("SpaceToBatchND", x, blocks, padding)


@defines("batch_to_space_nd")
def _batch_to_space_nd(x: Array, blocks: Integers, crops: Integers) -> Array:
    return call_tensorflow("BatchToSpaceND", x, blocks, crops)
