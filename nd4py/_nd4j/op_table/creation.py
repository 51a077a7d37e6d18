"""ND4J's ops that make arrays."""

from __future__ import annotations

from typing import Any

from nd4py._core.arrays.lib import as_operand, asarray
from nd4py._core.dtypes import DataType
from nd4py._io.tensorflow.operands import (
    read_number,
    read_numbers,
    take_larger,
)
from nd4py._nd4j.op_table.operands import (
    call_tensorflow,
    choose,
    count_along,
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
    defines,
)
from nd4py._prims.dtypes import finfo, float32, float64, iinfo, int32
from nd4py._prims.opdef import Array
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import (
    broadcast_like,
    broadcast_scalar_like,
    cast,
)
from nd4py._prims.symbolic_shapes import as_sizes, is_traced, make_shape


@defines("zeros_as zeroslike zeros_like")
def _zeros_like(x: Array, *, dtype: DArg | None = None) -> Array:
    return broadcast_scalar_like(x, 0, dtype or x.dtype)


@defines("ones_as")
def _ones_like(x: Array, *, dtype: DArg | None = None) -> Array:
    return broadcast_scalar_like(x, 1, dtype or x.dtype)


def _spread(value: Any, dtype: DataType, shape: Integers, context: Context) -> Array:
    return call_tensorflow("Fill", shape, cast(context.zero + value, dtype))


@defines("fill")
def _fill(
    shape: Integers,
    value_input: Array | None = None,
    *,
    value: TArg | None = None,
    integer: IArg | None = None,
    dtype: DArg | None = None,
    context: Context,
) -> Array:
    if value_input is not None:
        return call_tensorflow("Fill", shape, value_input)
    number = choose("the value", value, integer)
    return _spread(asarray(number), dtype or (int32 if value is None else float32), shape, context)


@defines("create")
def _create(
    shape: Integers,
    *,
    order: IArg,
    code: IArg,
    repeated: IArgs = (),
    is_zeroed: BArg = True,
    is_zeroed_again: BArg = True,
    dtype: DArg | None = None,
    context: Context,
) -> Array:
    """One of Java's constructors writes the arguments twice."""
    return _spread(0, DataType.from_int(code), shape, context)


@defines("eye")
def _eye(
    rows_input: Integers | None = None,
    columns_input: Integers | None = None,
    batch_input: Integers | None = None,
    *,
    sizes: IArgs = (),
    code: TArg = 5.0,
    dtype: DArg | None = None,
    context: Context,
) -> Array:
    inputs = (x for x in (rows_input, columns_input, batch_input) if x is not None)
    given = [n for x in inputs for n in read_numbers(x)] or list(sizes)
    if given and not is_traced(given[0]) and given[0] in ORDER_CODES:
        del given[0]
    if not given:
        raise ValueError("needs the number of rows as an input or an argument, got neither")
    shape = [*given[2:], *(given * 2)[:2]]
    rows, columns = (count_along(context.zero, shape[-2:], axis) for axis in (0, 1))
    found = cast(rows == columns, dtype or DataType.from_int(int(code)))
    return broadcast_like(found, make_shape(as_sizes("eye", shape)))


@defines("tri")
def _tri(
    *,
    rows: IArg,
    columns: IArg | None = None,
    diagonal: IArg = 0,
    dtype: DArg = float32,
    context: Context,
) -> Array:
    shape = rows, choose("the columns", columns, rows)
    return cast(
        count_along(context.zero, shape, 1) - count_along(context.zero, shape, 0) <= diagonal, dtype
    )


@defines("lin_space")
def _linspace(
    start_input: Array | None = None,
    stop_input: Array | None = None,
    count_input: Integers | None = None,
    *,
    start: TArg | None = None,
    stop: TArg | None = None,
    count: IArg | None = None,
    stop_is_end: BArg = True,
    dtype: DArg | None = None,
    context: Context,
) -> Array:
    first, last = (
        cast(reshape(as_operand(choose(*sources), "lin_space"), ()), float64)
        for sources in (("the start", start_input, start), ("the stop", stop_input, stop))
    )
    length = choose(
        "the count", count_input if count_input is None else read_number(count_input), count
    )
    step = (last - first) / take_larger(length - 1, 1) if stop_is_end else last
    found = first + step * count_along(context.zero, [length], 0)
    return cast(found, dtype or (float32 if start_input is None else start_input.dtype))


@defines("min_max_datatype")
def _type_limit(*, code: IArg, is_max: IArg) -> Array:
    """As in C++, the least float is the least one that is positive and normal."""
    dtype = DataType.from_int(code)
    if dtype.is_fp_type:
        return asarray(finfo(dtype).max if is_max else finfo(dtype).smallest_normal, dtype)
    return asarray(iinfo(dtype).max if is_max else iinfo(dtype).min, dtype)
