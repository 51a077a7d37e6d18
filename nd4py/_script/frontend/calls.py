"""Decides what a call, an attribute or an item means, by the value that it applies to."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any

from nd4py._backend.ir.nodes import Array
from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._core.lazy_imports import import_module
from nd4py._script.frontend import prelude
from nd4py._script.frontend.environment import Reader, make_constant
from nd4py._script.frontend.frames import Closure, Inline, list_parameters
from nd4py._script.frontend.source import find_definition
from nd4py._script.semantics import builtins, draws, library, lists, namespaces, numbers, operators
from nd4py._script.semantics.constants import check_tuple_class
from nd4py._script.semantics.fields import describe
from nd4py._script.semantics.flow import Context
from nd4py._script.semantics.reductions import get_static
from nd4py._script.semantics.values import (
    NONE,
    Const,
    Deferred,
    Lazy,
    List,
    Method,
    Number,
    PythonError,
    Slice,
    Source,
    Tuple,
    Union,
    Value,
    has_list,
    is_array,
    is_none,
    is_python_number,
)

Keywords = Mapping[str, Value]
_OPERATORS = {function: name for name, function in numbers.OPERATORS.items()}
_TEXT_FUNCTIONS = (str, repr, format)


def _defer(function: Any, args: Sequence[Value], keywords: Keywords) -> Deferred:
    names, count = list(keywords), len(args)
    return Deferred(
        lambda *values: function(*values[:count], **dict(zip(names, values[count:], strict=True))),
        (*args, *keywords.values()),
    )


def get_original(function: Any) -> Any:
    """Return the function behind `nd.script`, `nd.jit` or a decorator of Numba."""
    while True:
        home = getattr(function, "__globals__", {}).get("__name__") or type(function).__module__
        if home in ("nd4py._transforms.jit.api", "nd4py._script.api") and hasattr(
            function, "__wrapped__"
        ):
            function = function.__wrapped__
        elif home.startswith("numba.") and hasattr(function, "py_func"):
            function = function.py_func
        else:
            return function


class Caller:
    """Translates calls. `inline` translates the body of a Python function."""

    def __init__(self, t: Context, reader: Reader, inline: Inline) -> None:
        self.t, self.reader, self.inline = t, reader, inline

    def make_closure(self, function: FunctionType) -> Closure:
        """Return a Python function with its source and its defaults."""
        node, given = find_definition(function), function.__defaults__ or ()
        self.reader.guard_function(function)
        defaults = dict(zip(reversed(list_parameters(node)), reversed(given), strict=False))
        values = {name: self.reader.read_object(x) for name, x in defaults.items()}
        named = function.__kwdefaults__ or {}
        values |= {name: self.reader.read(named, named.__getitem__, name) for name in named}
        return Closure(node, function, None, values)

    def call_python(self, function: Any, *args: Value, **keywords: Value) -> Value:
        """Inline a function that has source."""
        return self.inline(self.make_closure(function), args, keywords)

    def call(self, callee: Value, args: Sequence[Value], keywords: Keywords) -> Value:
        """Return the result of a call."""
        match callee:
            case Union():
                return self.t.split(lambda member: self.call(member, args, keywords), callee)
            case Closure():
                return self.inline(callee, args, keywords)
            case Method():
                return self._call_method(callee.owner, callee.name, args, keywords)
            case Const() if callable(callee.value):
                return self._call_object(
                    get_original(namespaces.translate_numpy(callee.value)), args, keywords
                )
        raise PythonError(TypeError, f"{describe(callee)} cannot be called")

    def is_library(self, callee: Value) -> bool:
        """Return whether a value is a function of the library, or a method of an array or a generator."""
        if isinstance(callee, Method):
            return not isinstance(callee.owner, List | Union)
        return isinstance(callee, Const) and namespaces.is_library_function(
            namespaces.translate_numpy(callee.value)
        )

    def _call_method(
        self, owner: Value, name: str, args: Sequence[Value], keywords: Keywords
    ) -> Value:
        t = self.t
        if isinstance(owner, Union):
            return t.split(
                lambda member: self.call(self.get_attribute(member, name), args, keywords), owner
            )
        if (
            isinstance(owner, Source)
            and name == "shuffle"
            and len(args) == 1
            and isinstance(args[0], List | Union)
        ):
            return t.split(lambda x: self._shuffle(owner, x, keywords), args[0])
        if isinstance(owner, Source):
            return t.split(
                lambda *values: draws.call_method(t, owner, name, values, keywords), *args
            )
        if not isinstance(owner, List):
            return namespaces.call_method(t, owner, name, args, keywords)
        if name in prelude.LIST_METHODS and "key" not in keywords:
            return self.call_python(prelude.LIST_METHODS[name], owner, *args, **keywords)
        known = {"append": lists.append, "pop": lists.pop}.get(name)
        result = (
            namespaces.try_inline(known, t, [owner, *args], keywords) if known else NotImplemented
        )
        if result is NotImplemented:
            raise ScriptError(
                f"a list in a script has append, pop, extend, copy, clear, reverse and a plain sort, got {name}"
            )
        return result

    def _shuffle(self, source: Source, x: Value, keywords: Keywords) -> Value:
        """The library would shuffle a copy of a list."""
        if isinstance(x, List):
            return self.call_python(prelude.shuffle, source, x)
        return draws.call_method(self.t, source, "shuffle", [x], keywords)

    def _call_builtin(self, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
        """Return NotImplemented for any other function."""
        t, name = self.t, getattr(function, "__name__", "")
        is_math = getattr(math, name, None) is function
        if function is print:
            library.call_for_effect(t, lambda _: None, [_defer(print, args, keywords)])
            t.note("print takes the GIL")
            return NONE
        if not (
            is_math
            or function in builtins.FUNCTIONS
            or function in prelude.FUNCTIONS
            or function in _OPERATORS
        ):
            return NotImplemented
        is_folded = is_math or function in (int, float, complex, round)
        static = get_static(Tuple(tuple(args))) if is_folded else NotImplemented
        if static is not NotImplemented and not keywords:
            try:
                return make_constant(function(*static))
            except (ArithmeticError, TypeError, ValueError) as error:
                raise PythonError(type(error), str(error)) from None

        def call(*values: Value) -> Value:
            result = NotImplemented
            if function in builtins.FUNCTIONS:
                result = namespaces.try_inline(builtins.FUNCTIONS[function], t, values, keywords)
            elif function in _OPERATORS:
                result = self.apply_operator(_OPERATORS[function], *values)
            elif is_math and not keywords:
                result = numbers.call_math(t, name, *values)
            if result is not NotImplemented:
                return result
            if function in prelude.FUNCTIONS and not keywords.keys() & {"key", "default"}:
                return self.call_python(prelude.FUNCTIONS[function], *values, **keywords)
            if is_math:
                return library.call_eagerly_with(
                    t, f"math.{name}", lambda x: x, [_defer(function, values, keywords)]
                )
            raise ScriptError(
                f"a script cannot call {name} with these arguments; write a loop, or use an array"
            )

        keeps_unions = function in (min, max, range, bool, abs) and (
            len(args) > 1 or function in (range, bool, abs)
        )
        return call(*args) if keeps_unions else t.split(call, *args)

    def _call_object(self, function: Any, args: Sequence[Value], keywords: Keywords) -> Value:
        t, name = self.t, getattr(function, "__name__", type(function).__name__)
        if inspect.isbuiltin(function) or isinstance(function, type):
            result = self._call_builtin(function, args, keywords)
            if result is not NotImplemented:
                return result
        is_error = isinstance(function, type) and issubclass(function, BaseException)
        if (
            is_error
            or any(function is f for f in _TEXT_FUNCTIONS)
            or isinstance(getattr(function, "__self__", 0), str)
        ):
            return _defer(function, args, keywords)
        if namespaces.is_library_function(function):
            return namespaces.call_function(t, function, args, keywords)
        if function is DataType and len(args) == 1 and isinstance(args[0], Const):
            return Const(DataType(args[0].value))
        if (
            isinstance(function, type)
            and issubclass(function, tuple)
            and hasattr(function, "_fields")
        ):
            return self._make_named_tuple(check_tuple_class(function), args, keywords)
        if isinstance(function, MethodType):
            return self.call(Const(function.__func__), [Const(function.__self__), *args], keywords)
        if isinstance(function, functools.partial):
            given = {key: self.reader.read_object(x) for key, x in function.keywords.items()}
            return self.call(
                Const(function.func),
                [*map(self.reader.read_object, function.args), *args],
                given | dict(keywords),
            )
        home = (
            getattr(function, "__globals__", {}).get("__name__")
            or getattr(function, "__module__", "")
            or ""
        )
        if home.startswith("nd4py.random") and name in ("default_rng", "RandomState", "Generator"):
            return library.call_eagerly_with(
                t, name, lambda x: x, [_defer(function, args, keywords)]
            )
        is_foreign = (
            home.partition(".")[0] in ("nd4py", "numpy", "scipy") and home != prelude.__name__
        )
        if isinstance(function, FunctionType) and not is_foreign:
            return self.call_python(function, *args, **keywords)
        advice = (
            "use it only in a for loop"
            if function in (zip, enumerate, reversed)
            else "call it outside the script"
        )
        raise ScriptError(
            f"a script can call Python functions, math, and the numeric part of NumPy and nd4py, got {name}; {advice}"
        )

    def _make_named_tuple(self, kind: Any, args: Sequence[Value], keywords: Keywords) -> Value:
        try:
            items = kind(*args, **keywords)
        except TypeError as error:
            raise PythonError(TypeError, str(error)) from None
        given = [*args, *keywords.values()]
        return Tuple(
            tuple(x if any(x is y for y in given) else self.reader.read_object(x) for x in items),
            kind,
        )

    def get_attribute(self, x: Value, name: str) -> Value:
        """Return `x.name`."""
        match x:
            case Union():
                if callable(getattr(list, name, None) or getattr(NDArray, name, None)):
                    return Method(x, name)
                return self.t.split(lambda member: self.get_attribute(member, name), x)
            case Source() if name in ("default_rng", "RandomState", "Generator"):
                return self.reader.read_attribute(import_module("nd4py.random"), name)
            case List() | Source():
                return Method(x, name)
            case Tuple() if name in getattr(x.kind, "_fields", ()):
                return x.items[x.kind._fields.index(name)]  # type: ignore[attr-defined]
            case Array() | Lazy() | Number():
                return namespaces.get_attribute(self.t, x, name)
            case Const() if is_python_number(x):
                return namespaces.get_attribute(self.t, x, name)
            case Const():
                is_random = name == "random" and isinstance(
                    x.value, ModuleType
                )  # each library has its own state
                return self.reader.read_attribute(
                    x.value if is_random else namespaces.translate_numpy(x.value), name
                )
        raise ScriptError(
            f"a script cannot read {name!r} of {describe(x)}; do so outside the script"
        )

    def apply_operator(self, name: str, *operands: Value) -> Value:
        """Apply an operator to any values."""
        x, y = operands[0], operands[-1]
        if any(isinstance(z, Union) and has_list(z) for z in operands):
            return self.t.split(functools.partial(self.apply_operator, name), *operands)
        if name == "add" and isinstance(x, List) and isinstance(y, List):
            return self.call_python(prelude.add_lists, x, y)
        items, count = (x, y) if isinstance(x, List) else (y, x)
        if name == "multiply" and isinstance(items, List) and not is_array(count):
            return self.call_python(prelude.repeat_list, items, count)
        return operators.apply_operator(self.t, name, *operands)

    def get_item(self, x: Value, key: Value) -> Value:
        """Return `x[key]`, where neither is a union."""
        if isinstance(x, List) and isinstance(key, Slice):
            return self.call_python(prelude.slice_list, x, key)
        if not isinstance(x, Const) or is_python_number(x) or is_none(x):
            return operators.get_item(self.t, x, key)
        if type(x.value).__module__ == "nd4py._routines.grids":  # such as mgrid
            return library.call_library(self.t, "a grid", x.value.__getitem__, [key])
        if not (isinstance(x.value, dict) and isinstance(key, Const)):
            raise ScriptError(
                f"a script can index {describe(x)} only if it is a dict and the key a constant; use an array"
            )
        if key.value not in x.value:
            self.reader.guard_absence(x.value, key.value)
            raise PythonError(KeyError, str(key.value))
        return self.reader.read(x.value, x.value.__getitem__, key.value)
