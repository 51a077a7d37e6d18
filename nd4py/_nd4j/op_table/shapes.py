"""ND4J's ops that give arrays another shape, or tell their shape."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._io.importer.const_eval import get_shape, make_vector
from nd4py._io.tensorflow.operands import (
    as_scalar,
    get_lengths,
    read_numbers,
    reshape_as,
)
from nd4py._nd4j.op_table.operands import (
    bind_tensorflow,
    call_tensorflow,
    choose,
    decode,
    read_axes,
    read_constant,
)
from nd4py._nd4j.op_table.registry import (
    ORDER_CODES,
    BArg,
    Context,
    DArg,
    IArg,
    IArgs,
    Integers,
    TArg,
    define_binary,
    define_unary,
    defines,
)
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._ops.manipulation import flip
from nd4py._ops.padding import repeat
from nd4py._prims.dtypes import int64
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    cast,
    check_axis,
    concat,
    reshape_like,
    squeeze,
    transpose,
)
from nd4py.nn._sequences import reverse_sequence


@defines("reshape set_shape")
def _reshape(x: Array, shape_input: Integers | None = None, *, shape: IArgs = ()) -> Array:
    has_order = bool(shape) and shape[0] in ORDER_CODES
    sizes: Any = shape[has_order:] if shape_input is None else shape_input
    if has_order and shape[0] == ORDER_CODES[1]:
        turned = sizes[::-1] if shape_input is None else make_vector(read_numbers(sizes)[::-1])
        return transpose(call_tensorflow("Reshape", transpose(x), turned))
    return call_tensorflow("Reshape", x, sizes)


@defines("permute transpose")
def _permute(x: Array, axis_input: Integers | None = None, *, axes: IArgs = ()) -> Array:
    return transpose(
        x, (axes if axis_input is None else read_constant("the axes", axis_input)) or None
    )


@defines("expand_dims")
def _expand_dims(
    x: Array, axis_input: Integers | None = None, *, axis: IArg | None = None
) -> Array:
    return call_tensorflow("ExpandDims", x, choose("the axis", axis, axis_input))


@defines("squeeze")
def _squeeze(x: Array, axis_input: Integers | None = None, *, axes: IArgs = ()) -> Array:
    """An axis that is longer than 1 stays."""
    if not axes and axis_input is None:
        return call_tensorflow("Squeeze", x)
    named = read_axes(x, None if axes else axis_input, axes)
    return squeeze(x, [axis for axis in named if x._dims[axis] == 1 or x._dims[axis] < 0])


@defines("flatten")
def _flatten(*arrays: Array, order: IArg = 99) -> Array:
    turn = decode("the order", order, {ord("c"): False, ord("f"): True})
    return concat([reshape(transpose(x) if turn else x, -1) for x in arrays])


@defines("flatten_2d")
def _flatten_2d(x: Array, *, axis: IArg) -> Array:
    lengths = get_lengths(x)
    return reshape_as(x, [math.prod(lengths[:axis]), math.prod(lengths[axis:])])


@defines("concat")
def _concat(*arrays: Array, axis: IArg = 0, axis_is_last_input: BArg = False) -> Array:
    if axis_is_last_input:
        arrays, (axis,) = arrays[:-1], read_constant("the axis", cast(arrays[-1], int64))
    parts = [x if x.ndim else x[None] for x in arrays]
    return concat([x for x in parts if 0 not in x._dims] or parts, axis)


@defines("stack parallel_stack")
def _stack(*arrays: Array, axis: IArg = 0) -> Array:
    return stack(arrays, axis)


@defines("unstack", outputs=-1)
def _unstack(
    x: Array, *, axis: IArg = 0, count: IArg | None = None, context: Context
) -> list[Array]:
    length = x._dims[check_axis("unstack", axis, x.ndim)]
    count = context.output_count or count or length
    if count < 0:
        raise UnsupportedOpError(f"the size of axis {axis} must be known, got an open one")
    return call_tensorflow("Unpack", x, axis=axis, num=_check_parts(count, context))


def _check_parts(count: int, context: Context) -> int:
    if count < 1 or context.output_count not in (None, count):
        wanted = context.output_count or "at least 1"
        raise ValueError(f"the number of parts must be {wanted}, got {count}")
    return count


@defines("split", outputs=-1)
def _split(
    x: Array,
    axis_input: Array | None = None,
    *,
    count: IArg,
    axis: IArg | None = None,
    context: Context,
) -> list[Array]:
    if axis_input is not None:
        if not x.ndim:  # TensorFlow's order
            x, axis_input = axis_input, x
        axis_input = cast(axis_input, int64)
    return call_tensorflow(
        "Split", choose("the axis", axis, axis_input, 0), x, num_split=_check_parts(count, context)
    )


@defines("split_v", outputs=-1)
def _split_v(
    x: Array,
    sizes: Integers,
    axis_input: Integers | None = None,
    *,
    axis: IArg | None = None,
    count: IArg | None = None,
) -> list[Array]:
    return call_tensorflow("SplitV", x, sizes, choose("the axis", axis, axis_input, 0))


@defines("tile")
def _tile(x: Array, count_input: Integers | None = None, *, counts: IArgs = ()) -> Array:
    given = counts if count_input is None or len(counts) == x.ndim else reshape(count_input, -1)
    if len(given) != x.ndim:
        raise ValueError(f"needs a count for each of {x.ndim} axes, got {len(given)}")
    return call_tensorflow("Tile", x, given)


@defines("repeat")
def _repeat(x: Array, *, counts_then_axis: IArgs) -> Array:
    if len(counts_then_axis) < 2:
        raise ValueError(
            f"needs the counts and then the axis as i arguments, got {list(counts_then_axis)}"
        )
    *counts, axis = counts_then_axis
    return repeat(x, counts if len(counts) > 1 else counts[0], axis)


@defines("reverse reverse_v2")
def _reverse(x: Array, axis_input: Integers | None = None, *, axes: IArgs = ()) -> Array:
    return flip(x, axes if axis_input is None else read_constant("the axes", axis_input))


@defines("reverse_sequence")
def _reverse_sequence(x: Array, lengths: Integers, *, axis: IArg, batch_axis: IArg = 0) -> Array:
    return reverse_sequence(x, lengths, axis, batch_axis)


@defines("pad")
def _pad(
    x: Array,
    widths: Integers,
    value_input: Array | None = None,
    *,
    mode: IArg = 0,
    value: TArg = 0.0,
) -> Array:
    if mirror := decode("the mode", mode, ["", "REFLECT", "SYMMETRIC"]):
        return call_tensorflow("MirrorPad", x, widths, mode=mirror)
    fill = reshape(as_operand(choose("the value", value_input, value), "pad"), ())
    return call_tensorflow("PadV2", x, widths, cast(fill, x.dtype))


@defines("mirror_pad")
def _mirror_pad(x: Array, widths: Integers, *, is_symmetric: IArg) -> Array:
    return _pad(x, widths, mode=1 + bool(is_symmetric))


@defines("broadcast_to")
def _broadcast_to(x: Array, shape: Integers) -> Array:
    return call_tensorflow("BroadcastTo", x, reshape(shape, -1))


@defines("broadcast_dynamic_shape")
def _broadcast_shapes(first: Integers, second: Integers) -> Array:
    return call_tensorflow("BroadcastArgs", first, second)


@defines("shapes_of", outputs=-1)
def _shapes(*arrays: Array) -> list[Array]:
    return [get_shape(x, int64) for x in arrays]


@defines("shape_of shape")
def _shape(x: Array, *, code: IArg = 10, dtype: DArg | None = None) -> Array:
    return get_shape(x, dtype or DataType.from_int(code))


@defines("size")
def _size(x: Array, *, dtype: DArg = int64) -> Array:
    return as_scalar(size(x), dtype)


@defines("size_at")
def _size_at(x: Array, *, axis: IArg) -> Array:
    return as_scalar(size(x, axis), int64)


define_unary(
    {"rank": bind_tensorflow("Rank"), "invert_permutation": bind_tensorflow("InvertPermutation")}
)
define_binary({"reshapeas": reshape_like})
