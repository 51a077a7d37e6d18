"""Calls of NumPy's and nd4py's functions, and the attributes and methods of arrays and numbers."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Mapping, Sequence
from types import MethodType, ModuleType
from typing import Any

from nd4py._backend.elementwise import is_elementwise
from nd4py._backend.ir.nodes import Array
from nd4py._backend.statements import count_elements
from nd4py._core.arrays.lib import NDArray, OpFunction
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._core.lazy_imports import import_module
from nd4py._prims.opdef import get_opdef
from nd4py._script.semantics import arrays, indexing, library, lists, reductions
from nd4py._script.semantics.elementwise import (
    apply_elementwise,
    convert_scalar,
    get_shape,
    narrow_unions,
)
from nd4py._script.semantics.fields import describe, get_type
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.values import (
    Const,
    Lazy,
    List,
    Method,
    Number,
    PythonError,
    Tuple,
    Value,
    is_array,
    is_none,
    is_number,
    is_python_number,
    make_integer,
    materialise,
)

Keywords = Mapping[str, Value]
# The modules whose functions compute their results from their arguments alone.
_NUMERIC = tuple(
    f"nd4py.{name}"
    for name in "_ops _prims _routines _core.constructors linalg fft nn image loss".split()  # noqa: SIM905
)
_STATEFUL = ("nd4py._routines.error_state", "nd4py._routines.formatting", "nd4py.nn._dropout")
# The arrays in a list that these are given may have different shapes.
_JOINS = ("concat", "concatenate", "hstack", "vstack", "dstack", "column_stack", "block")
_INLINE = arrays.FUNCTIONS | {
    name: functools.partial(
        lambda name, t, *args, **named: reductions.reduce(t, name, *args, **named), name
    )
    for name in reductions.FUNCTIONS
}
_SIGNATURES = arrays.FUNCTIONS | dict.fromkeys(
    reductions.FUNCTIONS, lambda t, x, /, axis=None, *, keepdims=None: None
)


def translate_numpy(value: Any) -> Any:
    """Return nd4py's counterpart of one of NumPy's modules, functions or types, and anything else as it is."""
    numpy = sys.modules.get("numpy")
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if numpy and isinstance(value, numpy.ufunc) and getattr(numpy, value.__name__, None) is value:
        module = "numpy"
    if numpy and isinstance(value, numpy.dtype):
        return DataType(value) if value.kind in "biufc" and value.char not in "gG" else value
    if (
        not isinstance(module, str)
        or module.partition(".")[0] != "numpy"
        or not hasattr(value, "__name__")
    ):
        return value
    name = getattr(value, "__name__", "")
    if (
        not isinstance(value, ModuleType)
        and getattr(sys.modules.get(module), name, None) is not value
    ):
        return value  # it only wraps one of NumPy's
    home = module.replace("numpy", "nd4py", 1)
    try:
        return (
            import_module(home)
            if isinstance(value, ModuleType)
            else getattr(import_module(home), name)
        )
    except (ImportError, AttributeError):
        return value


def is_library_function(function: Any) -> bool:
    """Return whether this is one of nd4py's numeric functions."""
    function = function.__self__ if isinstance(function, MethodType) else function
    if type(function) is OpFunction or function is NDArray or isinstance(function, DataType):
        return True
    if getattr(function, "__name__", "") == "asarray" and function is sys.modules["nd4py"].asarray:
        return True
    homes = [
        getattr(f, "__globals__", {}).get("__name__", "")
        for f in (function, inspect.unwrap(function))
    ]
    return all(home.startswith(_NUMERIC) and not home.startswith(_STATEFUL) for home in homes)


def try_inline(
    function: Any, t: Context, args: Sequence[Value], keywords: Keywords, like: Any = None
) -> Value:
    """Call a function on abstract values, or return NotImplemented if its signature does not take them."""
    try:
        _get_signature(like or function).bind(t, *args, **keywords)
    except TypeError:
        return NotImplemented
    return function(t, *args, **keywords)


_get_signature = functools.cache(inspect.signature)


def _call_ufunc(t: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    name, count = get_opdef(function).name, len(get_opdef(function).parameters)
    targets = [x for x in (*args[count:], *keywords.values()) if not is_none(x)]
    if len(args) < count or len(targets) > 1 or keywords.keys() - {"out"}:
        return NotImplemented
    if targets and not isinstance(targets[0], Array | Lazy):
        return NotImplemented
    out = materialise(t.b, targets[0]) if targets else None
    result = apply_elementwise(t, name, *args[:count])
    if out is None or result is NotImplemented:
        return result
    indexing.store_result(t, name, out, result)
    return targets[0]


def _convert(t: Context, dtype: DataType, x: Value) -> Value:
    if is_number(x):
        return Number(convert_scalar(t, x, dtype))
    return arrays.astype(t, x, Const(dtype))


def _try_function(t: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    name, is_plain = getattr(function, "__name__", ""), not keywords
    if isinstance(function, DataType):
        return _convert(t, function, args[0]) if len(args) == 1 and is_plain else NotImplemented
    if isinstance(function, MethodType):
        owner: Any = function.__self__
        is_outer = name == "outer" and type(owner) is OpFunction and len(args) == 2 and is_plain
        return arrays.apply_outer(t, get_opdef(owner).name, *args) if is_outer else NotImplemented
    if type(function) is OpFunction and is_elementwise(get_opdef(function)):
        return _call_ufunc(t, function, args, keywords)
    if getattr(sys.modules["nd4py"], name, None) is not function:
        return NotImplemented
    if name in ("shape", "ndim", "size") and len(args) == 1 and is_plain and is_array(args[0]):
        return get_attribute(t, args[0], name)
    return (
        try_inline(_INLINE[name], t, args, keywords, _SIGNATURES[name])
        if name in _INLINE
        else NotImplemented
    )


def _fold_call(function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    """Return the result of a function of types, such as `finfo`, and NotImplemented for other functions."""
    if getattr(function, "__name__", "") not in (
        "finfo iinfo result_type promote_types issubdtype isdtype can_cast".split()  # noqa: SIM905
    ):
        return NotImplemented

    def stand_in(x: Value) -> Any:
        if isinstance(x, Number | Array | Lazy):
            return x.dtype(0).item() if is_python_number(x) else x.dtype
        return reductions.get_static(x)

    try:
        return Const(
            function(*map(stand_in, args), **{key: stand_in(x) for key, x in keywords.items()})
        )
    except (TypeError, ValueError) as error:
        raise PythonError(type(error), str(error)) from None


def call_function(t: Context, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
    """Call one of the library's functions."""
    name = getattr(function, "__name__", str(function))
    for x in (*args, *keywords.values()):
        is_local = type(x).__name__ == "Closure"
        if is_local or (
            isinstance(x, Const) and inspect.isroutine(x.value) and not is_library_function(x.value)
        ):
            raise ScriptError(f"a script cannot pass a function to {name}; write a loop instead")
    if (
        type(function) is OpFunction
        and is_elementwise(get_opdef(function))
        and len(args) == len(get_opdef(function).parameters)
    ):
        args = narrow_unions(t, get_opdef(function).name, args)

    def call(*values: Value) -> Value:
        own, named = values[: len(args)], dict(zip(keywords, values[len(args) :], strict=True))
        if t.knowledge.is_differentiated and name not in _JOINS:
            own = tuple(lists.to_array(t, x) if isinstance(x, List) else x for x in own)
        result = _fold_call(function, own, named)
        if result is NotImplemented:
            result = _try_function(t, function, own, named)
        return (
            library.call_function(t, name, function, own, named)
            if result is NotImplemented
            else result
        )

    return t.split(call, *args, *keywords.values())


def get_attribute(t: Context, x: Value, name: str) -> Value:
    """Return an attribute of an array or a number."""
    shape, dtype = get_shape(x), get_type(x).dtype
    if name in ("real", "imag") and (part := arrays.take_part(t, x, name)) is not NotImplemented:
        return part
    if is_python_number(x):
        if not hasattr(dtype(0).item(), name):
            raise PythonError(AttributeError, f"{describe(x)} has no attribute {name!r}")
        return Method(x, name)
    known = {"ndim": len(shape), "dtype": dtype, "itemsize": dtype.width}
    if name in known:
        return Const(known[name])
    if name == "shape":
        return Tuple(tuple(map(make_integer, shape)))
    if name in ("size", "nbytes"):
        size = count_elements(t.b, shape)
        return make_integer(t.b.apply("multiply", size, dtype.width if name == "nbytes" else 1))
    if name == "T":
        return arrays.transpose(t, x) if shape else x
    if name in ("mT", "imag"):
        return library.call_library(t, name, operator.attrgetter(name), [x])
    if callable(getattr(NDArray, name, None)) and name not in (
        "resize",
        "setflags",
        "tofile",
        "dump",
        "tolist",
    ):
        return Method(x, name)
    if hasattr(NDArray, name):
        raise ScriptError(f"a script cannot use {name!r} of an array; do so outside the script")
    raise PythonError(AttributeError, f"{describe(x)} has no attribute {name!r}")


def _get_item(t: Context, x: Value) -> Value:
    """Return a scalar's `item()`."""
    if not isinstance(x, Number) or x.dtype is DataType.UINT64:
        return NotImplemented
    wide = get_type(Const(x.dtype(0).item())).dtype
    return Number(convert_scalar(t, x, wide), True)


def call_method(
    t: Context, x: Value, name: str, args: Sequence[Value], keywords: Keywords
) -> Value:
    """Call a method of an array or a number."""
    if is_python_number(x):
        return library.call_eagerly_with(
            t, name, lambda y, *rest: getattr(y, name)(*rest), [x, *args]
        )
    if (
        name in ("reshape", "ravel", "flatten")
        and getattr(keywords.get("order"), "value", None) == "C"
    ):
        keywords = {key: y for key, y in keywords.items() if key != "order"}
    if name in ("reshape", "transpose") and len(args) > 1:
        args = [Tuple(tuple(args))]

    def call(*values: Value) -> Value:
        own, named = values[: len(args)], dict(zip(keywords, values[len(args) :], strict=True))
        result = NotImplemented
        if name in _INLINE:
            result = try_inline(_INLINE[name], t, [x, *own], named, _SIGNATURES[name])
        elif name in ("conj", "conjugate") and not values:
            result = apply_elementwise(t, "conj", x) if x.dtype.is_complex else NotImplemented
        elif name == "item" and not values:
            result = _get_item(t, x)
        return library.call_method(t, x, name, own, named) if result is NotImplemented else result

    return t.split(call, *args, *keywords.values())


def set_shape(t: Context, x: Value, shape: Value) -> None:
    """Do `x.shape = shape`, where every name for that very array is known."""
    x = materialise(t.b, x)
    view = (
        arrays.reshape(t, x, shape)
        if isinstance(x, Array) and x.home is t.b.block
        else NotImplemented
    )
    if view is NotImplemented:
        raise ScriptError(
            "a script can set the shape only of a contiguous array that it has just made; write x = x.reshape(...)"
        )
    x.shape, x.strides = view.shape, view.strides
