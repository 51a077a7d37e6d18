"""The library's element-wise ops, on scalars and arrays. Their types come from the ops' own rules."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from nd4py._backend.elementwise import (
    HALVES,
    Node,
    Signature,
    apply_op,
    combine,
    convert,
    find_op,
    find_signature,
    get_dtype,
)
from nd4py._backend.ir.builder import COMPARISONS, Builder
from nd4py._backend.ir.nodes import BOOL, FLOAT64, INT64, Array, Op
from nd4py._backend.statements import Expression, estimate_cost, make_leaf, walk_expression
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import DataTypeError, ShapeError
from nd4py._prims.dtypes import iinfo
from nd4py._prims.opdef import OpDef
from nd4py._script.semantics.fields import get_type
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.numbers import to_number, truncate
from nd4py._script.semantics.types import NumberType
from nd4py._script.semantics.values import (
    Const,
    Lazy,
    Number,
    PythonError,
    Union,
    Value,
    is_array,
    is_python_number,
    materialise,
)

_CHEAP_POWERS, _FLOATS = (3, 1.5, 0.5, -0.5, -1, -1.5), (DataType.FLOAT32, FLOAT64)
CHEAP = 3  # the cost up to which computing an element again beats reading it from memory


def _describe_operand(opdef: OpDef, x: Value) -> Any:
    """Return a Python number that promotes as `x` does, or else its type."""
    if isinstance(x, Const):
        return type(x.value), x.value
    if is_python_number(x):
        return type(sample := x.dtype(1).item()), -(
            2**62
        ) if opdef.widens and x.dtype is INT64 else sample
    return x.dtype


@functools.lru_cache(4096)
def _resolve(opdef: OpDef, *operands: Any) -> Signature:
    samples = [asarray(0, x) if isinstance(x, DataType) else x[1] for x in operands]
    try:
        dtypes = tuple(x.dtype for x in opdef.prepare(samples))
        return find_signature(opdef, dtypes)
    except (DataTypeError, OverflowError) as error:
        raise PythonError(type(error), str(error)) from None


def cast_node(b: Builder, x: Node, dtype: DataType) -> Node:
    """Convert as `astype` does."""
    if (own := get_dtype(x)).is_complex and not dtype.is_complex and dtype is not BOOL:
        raise PythonError(
            DataTypeError, f"a cast from {own} to {dtype} would lose the imaginary part"
        )
    return convert(b, x, dtype)


def convert_scalar(t: Context, x: Value, dtype: DataType) -> Op:
    """Return a scalar in a type. A Python number that the type cannot hold is an error."""
    b = t.b
    if isinstance(x, Const) and is_python_number(x):
        try:
            scalar = asarray(x.value, dtype)
        except (DataTypeError, OverflowError, ValueError) as error:
            raise PythonError(type(error), str(error).partition(": ")[2]) from None
        return b.const((scalar.view(DataType.UINT16) if dtype in HALVES else scalar).item(), dtype)
    op = to_number(t, x, "the value").op
    if is_python_number(x) and dtype.is_int_type and op.type in (INT64, FLOAT64):
        op, limits = truncate(b, op) if op.type is FLOAT64 else op, iinfo(dtype)
        if dtype is not INT64:
            fits = b.apply("less_equal", op, min(limits.max, 2**63 - 1))
            fits = b.apply("logical_and", fits, b.apply("less_equal", limits.min, op))
            b.check(fits, OverflowError, f"the Python integer must fit {dtype}, got {{}}", op)
    return cast_node(b, op, dtype)  # type: ignore[no-any-return]


def get_shape(x: Value) -> tuple[Op, ...]:
    """Return the shape of an array, or that of a scalar."""
    if isinstance(x, Lazy) and x.array:
        return x.array.shape
    return x.shape if isinstance(x, Array | Lazy) else ()


def _broadcast_sizes(b: Builder, first: Op, second: Op) -> Op:
    if first is second or second.constant == 1 or b.recall(("covers", first, second)):
        return first
    if first.constant == 1 or b.recall(("covers", second, first)):
        return second
    is_known = first.constant is not None or second.constant is not None
    size = (first if first.constant is not None else second) if is_known else None
    size = size or b.select(b.apply("equal", first, 1), second, first)
    other = first if size is second else second
    fits = b.apply("logical_or", b.apply("equal", other, size), b.apply("equal", other, 1))
    b.check(
        fits, ShapeError, "the shapes must broadcast together, got sizes {} and {}", first, second
    )
    for source in (first, second):
        b.remember(("covers", size, source), size)
    return size


def broadcast_shapes(b: Builder, shapes: Sequence[Sequence[Op]]) -> tuple[Op, ...]:
    """Return the shape that all broadcast to."""
    sizes = []
    for axis in range(-max(map(len, shapes)), 0):
        own = [shape[axis] for shape in shapes if -axis <= len(shape)]
        sizes.append(functools.reduce(functools.partial(_broadcast_sizes, b), own))
    return tuple(sizes)


def to_expression(b: Builder, x: Array | Lazy, shape: Sequence[Op]) -> Expression:
    """Return the elements of an array, for a statement of this shape."""
    if isinstance(x, Lazy) and x.array is None and x.epoch == b.epoch:
        padded = [None] * (len(shape) - len(x.shape)) + list(x.shape)
        pairs = zip(padded, shape, strict=False)
        repeats = any(
            (own is None or own.constant == 1) and size.constant != 1 for own, size in pairs
        )
        leaves = sum(getattr(y, "kind", "") == "leaf" for y in walk_expression(x.expression))
        has_room = leaves <= b.most_arrays // 3  # an op has up to three operands
        if has_room and not (repeats and estimate_cost(x.expression) > CHEAP):
            return x.expression
    return make_leaf(materialise(b, x))


def make_result(t: Context, node: Node, shape: tuple[Op, ...]) -> Value:
    """Return a scalar, or a new array that is computed when it is needed."""
    b = t.b
    if not shape:
        return Number(node)
    expression = (
        node if isinstance(node, Expression) else Expression("cast", None, node.type, (node,))
    )
    return Lazy(expression, shape, b.epoch, b.reserve(), b.block, b.location)


def _narrow_union(t: Context, opdef: OpDef, operands: list[Value], place: int) -> Value:
    """Return a union of numbers as one scalar, if the op would convert each member to the same type."""
    union, others = operands[place], [*operands[:place], *operands[place + 1 :]]
    are_numbers = all(isinstance(get_type(x), NumberType) for x in union.members)
    is_plain = all(isinstance(x, Number | Array | Lazy) or is_python_number(x) for x in others)
    if not (are_numbers and is_plain) or all(map(is_python_number, others)):
        return union
    try:
        signatures = {
            _resolve(opdef, *(_describe_operand(opdef, x if y is union else y) for y in operands))
            for x in union.members
        }
    except PythonError:
        return union
    if len(signatures) > 1:
        return union
    dtype = signatures.pop().operands[place]
    return t.split(lambda x: Number(convert_scalar(t, x, dtype)), union)


def narrow_unions(t: Context, name: str, operands: Sequence[Value]) -> list[Value]:
    """Spare an op the cases for `s = 0` and for what `s` is after the first `s += x[i]`."""
    result = list(operands)
    for place, x in enumerate(operands):
        if isinstance(x, Union) and name != "matmul":
            result[place] = _narrow_union(t, find_op(name), result, place)
    return result


def _find_signature(name: str, operands: Sequence[Value]) -> Signature | None:
    if not all(isinstance(x, Number | Array | Lazy) or is_python_number(x) for x in operands):
        return None
    opdef = find_op(name)
    return _resolve(opdef, *(_describe_operand(opdef, x) for x in operands))


def find_result_dtype(name: str, *operands: Value) -> DataType | None:
    """Return the type that an element-wise op gives for numbers and arrays, and None for anything else."""
    signature = _find_signature(name, operands)
    return signature.result if signature else None


def _raise_cheaply(b: Builder, x: Node, exponent: float) -> Node:
    """The error is within 1.5 units in the last place, as the engine's, and no step overflows unless the power does."""
    dtype = get_dtype(x)

    def apply(name: str, *args: Node) -> Node:
        return combine(b, "apply", name, BOOL if name in COMPARISONS else dtype, *args)

    one, size = b.const(1.0, dtype), apply("abs", x)
    if exponent == -1:
        return apply("divide", one, x)
    if exponent == 3:
        return apply("multiply", apply("multiply", x, x), x)
    root = apply("sqrt", size)
    power = apply("multiply", size, root) if exponent == 1.5 else root
    if exponent < 0:
        power = apply("divide", apply("divide", one, size) if exponent == -1.5 else one, root)
    has_none = combine(
        b,
        "apply",
        "logical_and",
        BOOL,
        apply("less", x, b.const(0.0, dtype)),
        apply("greater", x, b.const(-math.inf, dtype)),
    )
    return apply("where", has_none, b.const(math.nan, dtype), power)


def apply_elementwise(t: Context, name: str, *operands: Value) -> Value:
    """Apply an element-wise op, or return NotImplemented if it needs a plan."""
    b, signature = t.b, _find_signature(name, operands)
    if signature is None:
        return NotImplemented
    shape = broadcast_shapes(b, [get_shape(x) for x in operands])
    args = [
        to_expression(b, x, shape) if is_array(x) else convert_scalar(t, x, dtype)
        for x, dtype in zip(operands, signature.operands, strict=True)
    ]
    exponent = getattr(args[-1], "constant", None) if name == "pow" else None
    if (
        exponent in _CHEAP_POWERS
        and signature.result in _FLOATS
        and not t.knowledge.is_differentiated
    ):
        return make_result(
            t, _raise_cheaply(b, convert(b, args[0], signature.result), exponent), shape
        )
    node = apply_op(b, name, signature, args)
    return node if node is NotImplemented else make_result(t, node, shape)
