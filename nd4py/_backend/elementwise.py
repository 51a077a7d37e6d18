"""The library's element-wise ops, on scalars and on expressions. Their types come from the ops' own rules."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._backend.ir.builder import COMPARISONS, Builder
from nd4py._backend.ir.nodes import BOOL
from nd4py._backend.statements import Expression
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Elementwise
from nd4py._prims.opdef import OP_REGISTRY, OpDef

Node = Any  # an Op, for a scalar, or an Expression
HALVES = (DataType.FLOAT16, DataType.BFLOAT16)
# The kinds of type for which the back end has a function inline. The others call the engine's loop.
_INLINE = (
    dict.fromkeys(("add", "subtract", "multiply", "negative", "equal", "not_equal"), "iufc")
    | dict.fromkeys(("less", "less_equal", "greater", "greater_equal"), "iuf")
    | dict.fromkeys(("abs", "maximum", "minimum"), "iuf")
    | dict.fromkeys(("divide", "sqrt", "floor", "ceil", "trunc", "rint"), "f")
    | dict.fromkeys(("isnan", "isinf", "isfinite"), "f")
    | dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_invert"), "iu")
    | dict.fromkeys(("bitwise_left_shift", "bitwise_right_shift"), "iu")
    | dict.fromkeys(("floor_divide", "remainder"), "iu")
    | {"where": "iufc", "conj": "c"}
)
_ON_BOOLS = (
    dict.fromkeys(("logical_or", "bitwise_or", "add", "maximum"), "logical_or")
    | dict.fromkeys(("logical_and", "bitwise_and", "multiply", "minimum"), "logical_and")
    | dict.fromkeys(("logical_xor", "bitwise_xor", "not_equal"), "not_equal")
    | dict.fromkeys(("logical_not", "bitwise_invert"), "logical_not")
    | {"equal": "equal"}
)


class Signature(NamedTuple):
    """The types of the operands, of the loop's inputs (if it has one) and output, and of the result."""

    operands: tuple[DataType, ...]
    inputs: tuple[DataType, ...]
    output: DataType
    result: DataType


@functools.cache
def _list_ops() -> dict[str, OpDef]:
    return {x.name: x for x in OP_REGISTRY.values() if is_elementwise(x) and x.is_built_in}


def is_elementwise(opdef: OpDef) -> bool:
    """Return whether an op is one of the engine's loops."""
    return isinstance(opdef.kernel, Elementwise) and not opdef.attributes


def find_op(name: str) -> OpDef:
    """Return the element-wise op of this name."""
    if name not in _list_ops():
        _list_ops.cache_clear()  # its module has been imported since
    return _list_ops()[name]


@functools.lru_cache(4096)
def find_signature(opdef: OpDef, dtypes: tuple[DataType, ...]) -> Signature:
    """Return the types with which an op computes on operands that have been promoted."""
    ((result, _),) = opdef.infer([(dtype, ()) for dtype in dtypes], ())
    if loop := opdef.kernel.find_loop(dtypes):  # type: ignore[union-attr]
        return Signature(dtypes, loop[2], loop[3], result)
    return Signature(dtypes, (), result, result)


def combine(b: Builder, kind: str, attr: Any, dtype: DataType, *args: Node) -> Node:
    """Return an op if all operands are scalars, and else an expression."""
    if any(isinstance(x, Expression) for x in args):
        return Expression(kind, attr, dtype, args)
    return b.cast(args[0], dtype) if kind == "cast" else b.share(kind, dtype, *args, attr=attr)


def get_dtype(x: Node) -> DataType:
    """Return the type of an op or an expression."""
    return x.dtype if isinstance(x, Expression) else x.type


def convert(b: Builder, x: Node, dtype: DataType) -> Node:
    """Convert as `astype` does."""
    own = get_dtype(x)
    if own is dtype:
        return x
    if own in HALVES or dtype in HALVES:
        return combine(b, "loop_call", ("astype", own, dtype), dtype, x)
    return combine(b, "cast", None, dtype, x)


def _compare_mixed_signs(b: Builder, name: str, x: Node, y: Node) -> Node:
    """No type holds both int64 and uint64, but a negative number is below every unsigned one."""
    is_first_signed = get_dtype(x).kind == "i"
    signed = x if is_first_signed else y
    is_negative = combine(b, "apply", "less", BOOL, signed, b.const(0, get_dtype(signed)))
    plain = combine(b, "apply", name, BOOL, *(convert(b, z, DataType.UINT64) for z in (x, y)))
    if_negative = COMPARISONS[name](*((-1, 0) if is_first_signed else (0, -1)))
    return combine(b, "apply", "where", BOOL, is_negative, b.const(if_negative, BOOL), plain)


def _raise_integers(b: Builder, x: Node, y: Node) -> Node:
    if isinstance(y, Expression):
        return NotImplemented
    message = "an integer's exponent must not be negative"
    b.check(b.apply("greater_equal", y, 0), ValueError, message)
    return combine(b, "apply", "pow", y.type, x, y)


def _apply_loop(b: Builder, name: str, signature: Signature, args: list[Node]) -> Node:
    dtype, output = signature.inputs[-1], signature.output
    exponent = getattr(args[-1], "constant", None) if name == "pow" else None
    if name == "square" or exponent == 2:
        name, args = "multiply", [args[0], args[0]]
    if name == "clip":
        raised = combine(b, "apply", "maximum", dtype, *args[:2])
        return combine(b, "apply", "minimum", dtype, raised, args[2])
    if dtype is BOOL and name in _ON_BOOLS:
        return combine(b, "apply", _ON_BOOLS[name], BOOL, *args)
    if dtype.kind in _INLINE.get(name, "") and dtype not in HALVES:
        return combine(b, "apply", name, output, *args)
    return combine(b, "loop_call", (name, *signature.operands), output, *args)


def apply_op(b: Builder, name: str, signature: Signature, args: Sequence[Node]) -> Node:
    """Return an op's result, or NotImplemented for an integer to the power of an array."""
    if signature.inputs:
        inputs = [convert(b, x, dtype) for x, dtype in zip(args, signature.inputs, strict=True)]
        node = _apply_loop(b, name, signature, inputs)
    elif name in COMPARISONS:
        node = _compare_mixed_signs(b, name, *args)
    else:
        node = _raise_integers(b, *(convert(b, x, signature.result) for x in args))
    return node if node is NotImplemented else convert(b, node, signature.result)
