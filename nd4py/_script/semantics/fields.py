"""Abstract values as lists of machine values, which is how they pass through variables and calls."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from nd4py._backend.ir.builder import LARGEST, Builder
from nd4py._backend.ir.nodes import BOOL, FLOAT64, INT64, Array, Op
from nd4py._backend.layouts import ANY_ORDER, ROW_MAJOR
from nd4py._backend.statements import compute_strides
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._script.semantics import types
from nd4py._script.semantics.constants import check_tuple_class, wrap_constant
from nd4py._script.semantics.types import Type
from nd4py._script.semantics.values import (
    PYTHON_NUMBERS,
    Const,
    Lazy,
    List,
    Number,
    Source,
    Tuple,
    Union,
    Value,
    materialise,
)

WEAK_DTYPES = dict(zip(PYTHON_NUMBERS, (BOOL, INT64, FLOAT64, DataType.COMPLEX128), strict=True))
INTEGER_OVERFLOW = (
    "a Python integer in a script must fit int64; use floats, or a NumPy integer, which wraps"
)


def get_type(x: Value) -> Type:
    """Return the type of a value."""
    match x:
        case Const() if type(x.value) in PYTHON_NUMBERS:
            return types.NumberType(WEAK_DTYPES[type(x.value)], True)
        case Const():
            return types.ObjectType(sys.intern(x.value) if type(x.value) is str else x.value)
        case Number():
            return types.NumberType(x.dtype, x.weak)
        case Lazy():
            return types.ArrayType(x.dtype, len((x.array or x).shape), ROW_MAJOR, True)
        case Array():
            units = [axis for axis, s in enumerate(x.strides) if s.constant == x.dtype.width]
            order = ROW_MAJOR if x.is_contiguous else max(units, default=ANY_ORDER)
            return types.ArrayType(x.dtype, len(x.shape), order, x.writable)
        case Tuple() if x.kind is not list:
            return types.TupleType(tuple(map(get_type, x.items)), x.kind)
        case List() | Source() | Union():
            return x.type
    raise ScriptError(
        f"{describe(x)} must be used where it is made, and cannot be returned, stored or chosen by a "
        "branch; keep the numbers that it is made of instead"
    )


def describe(x: Value) -> str:
    """Return the kind of a value, for a message."""
    if isinstance(x, Const | Number | Lazy | Array | List | Source | Union):
        return str(get_type(x))
    names = {"Deferred": "formatted text", "Closure": "local function"}
    return f"a {x.kind.__name__ if isinstance(x, Tuple) else names.get(type(x).__name__, type(x).__name__.lower())}"


def lift_number(b: Builder, x: Value) -> Number:
    """Return a Python number as an op."""
    if isinstance(x, Number):
        return x
    if type(x.value) is int and not -LARGEST - 1 <= x.value <= LARGEST:
        b.fail(OverflowError, INTEGER_OVERFLOW)
    return Number(b.const(x.value, WEAK_DTYPES[type(x.value)]), True)


def _make_zeros(b: Builder, kind: Type) -> list[Op]:
    return [b.const(0, field) for field in types.list_fields(kind)]


def flatten(b: Builder, x: Value, kind: Type) -> list[Op]:
    """Return the fields of a value, as one of a type that holds it."""
    match kind:
        case types.UnionType():
            own = x.members if isinstance(x, Union) else (x,)
            parts, tag = [_make_zeros(b, member) for member in kind.members], b.const(0)
            for number, member in enumerate(own):
                wanted = get_type(member)
                place = next(i for i, m in enumerate(kind.members) if types.merge_alike(m, wanted))
                parts[place] = flatten(b, member, kind.members[place])
                tag = (
                    b.select(b.apply("equal", x.tag, number), place, tag)
                    if number
                    else b.const(place)
                )
            return [tag, *(field for part in parts for field in part)]
        case types.NumberType():
            return [lift_number(b, x).op]
        case types.ArrayType():
            x = materialise(b, x)
            x.home = None
            return [x.handle, x.data, *x.shape, *x.strides]
        case types.TupleType():
            pairs = zip(x.items, kind.items, strict=True)
            return [field for item, own in pairs for field in flatten(b, item, own)]
        case types.ListType():
            return [x.handle]
        case types.SourceType():
            return [x.place, x.counter]
    return []


def unflatten(b: Builder, kind: Type, fields: Iterator[Op]) -> Value:
    """Return the value whose fields come next."""
    match kind:
        case types.UnionType():
            return Union(next(fields), tuple(unflatten(b, m, fields) for m in kind.members), kind)
        case types.NumberType():
            return Number(next(fields), kind.weak)
        case types.ArrayType():
            handle, data = next(fields), next(fields)
            shape, strides = ([next(fields) for _ in range(kind.rank)] for _ in range(2))
            if kind.order == ROW_MAJOR:
                strides = list(compute_strides(b, shape, kind.dtype))
            elif kind.order != ANY_ORDER:
                strides[kind.order] = b.const(kind.dtype.width)
            layout = tuple(shape), tuple(strides)
            return Array(handle, data, *layout, kind.dtype, kind.writable, kind.order == ROW_MAJOR)
        case types.TupleType():
            return Tuple(
                tuple(unflatten(b, item, fields) for item in kind.items),
                check_tuple_class(kind.kind),
            )
        case types.ListType():
            return List(next(fields), kind)
        case types.SourceType():
            return Source(next(fields), next(fields), kind)
    return wrap_constant(kind.value)
