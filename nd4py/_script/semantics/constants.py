"""Objects that are known while a script compiles. Only what cannot change in them may be used then."""

from __future__ import annotations

import enum
import functools
from types import BuiltinFunctionType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any

from nd4py._backend.ir.nodes import INT64, Op
from nd4py._core.arrays.lib import OpFunction
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._script.semantics.values import PYTHON_NUMBERS, Const, Range, Slice, Tuple, Value

_IMMUTABLE = (*PYTHON_NUMBERS, str, bytes, NoneType, EllipsisType, DataType, OpFunction)
_IMMUTABLE_CLASSES = (type, enum.Enum, ModuleType, FunctionType, BuiltinFunctionType)
# What a named tuple defines, which changes nothing that a script does with it.
_HARMLESS = {
    "__new__",
    "__repr__",
    "__str__",
    "__format__",
    "__hash__",
    "__getnewargs__",
    "__replace__",
}


def convert_enum(value: Any) -> Any:
    """Return a member of an enumeration of numbers or texts as its value, and anything else as it is."""
    return (
        value.value
        if isinstance(value, enum.Enum) and isinstance(value, int | float | str)
        else value
    )


@functools.lru_cache(256)
def check_tuple_class(kind: type) -> type:
    """Return a class of tuples, unless it has operators of its own."""
    for base in kind.__mro__[: kind.__mro__.index(tuple)]:
        for name, member in vars(base).items():
            if name.startswith("__") and name not in _HARMLESS and isinstance(member, FunctionType):
                raise ScriptError(
                    f"a script cannot take a {kind.__name__}, which defines {name}; use a plain named tuple"
                )
    return kind


def wrap_constant(value: Any) -> Value:
    """Return an object as the kind of value that a script would have made of it."""
    value = convert_enum(value)
    if isinstance(value, tuple):
        return Tuple(tuple(map(wrap_constant, value)), check_tuple_class(type(value)))
    if isinstance(value, slice):
        return Slice(*map(wrap_constant, (value.start, value.stop, value.step)))
    if isinstance(value, range) and max(map(abs, (value.start, value.stop, value.step))) < 2**62:
        return Range(*(Op("const", INT64, attr=x) for x in (value.start, value.step, len(value))))
    return Const(value)


def check_immutable(x: Value, *methods: str) -> None:
    """Refuse to compute with an object whose state may change, or with `methods` only one that defines any of them."""
    if (
        not isinstance(x, Const)
        or type(x.value) in _IMMUTABLE
        or isinstance(x.value, _IMMUTABLE_CLASSES)
    ):
        return
    kind = type(x.value)
    is_numpy_type = kind.__module__ == "numpy.dtypes"
    if not is_numpy_type and (
        not methods or any(name in vars(base) for base in kind.__mro__[:-1] for name in methods)
    ):
        raise ScriptError(
            f"a script can read the attributes of a {kind.__name__}, but cannot compute with it; "
            "pass numbers, arrays, tuples or lists"
        )
