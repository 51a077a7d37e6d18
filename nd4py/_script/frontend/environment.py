"""What a script reads from outside: globals, closures, and the attributes and items of such objects.

An array, a list or a generator is passed anew at each call, as a hidden argument. Anything else is a constant
of the compiled code, with a guard. A number that has changed once becomes a hidden argument too.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import Block
from nd4py._core.arrays.lib import NDArray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ScriptError
from nd4py._core.plans.lib import AttributeGetter, ItemGetter
from nd4py._core.scripts.lib import describe
from nd4py._ir.variable import SDVariable
from nd4py._script.arguments import convert_argument, is_generator, make_sample
from nd4py._script.semantics import types
from nd4py._script.semantics.constants import check_tuple_class, wrap_constant
from nd4py._script.semantics.fields import unflatten
from nd4py._script.semantics.namespaces import translate_numpy
from nd4py._script.semantics.values import PYTHON_NUMBERS, Const, Method, PythonError, Tuple, Value

Getter = Callable[[Any], Any]
_FIXED_MODULES = ("nd4py", "math", "cmath", "builtins")


def _is_data(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_data, value))
    numpy = sys.modules.get("numpy")
    is_numpy = numpy is not None and isinstance(value, numpy.ndarray | numpy.number | numpy.bool)
    return is_numpy or isinstance(value, NDArray | SDVariable | list) or is_generator(value)


def make_constant(value: Any) -> Value:
    """Return an object that is no array and never changes."""
    if isinstance(value, tuple):
        return Tuple(tuple(map(make_constant, value)), check_tuple_class(type(value)))
    return wrap_constant(value if isinstance(value, ModuleType) else translate_numpy(value))


def _make_getter(scope: dict[str, Any]) -> Getter:
    return ItemGetter(scope) if type(scope) is dict else scope.__getitem__


def _identity(value: Any) -> Any:
    return value


@dataclass
class Environment:
    """The reads of one script. They last from one translation to the next."""

    changing: set[Hashable]  # the places whose numbers have changed
    guards: dict[Hashable, tuple[Getter, Any, Any]] = field(default_factory=dict)
    hidden: dict[Hashable, tuple[Getter, Any]] = field(default_factory=dict)
    layouts: dict[Hashable, tuple[list[int], types.Type, int]] = field(default_factory=dict)
    kept: list[Any] = field(default_factory=list)
    word_count: int = 0


class Reader:
    """Reads from the environment for one function of the IR."""

    def __init__(self, environment: Environment, b: Builder) -> None:
        self.environment, self.b = environment, b
        self._entry: Block = b.reserve()
        self._values: dict[Hashable, Value] = {}

    def _read_hidden(self, place: Hashable, getter: Getter, key: Any, value: Any) -> Value:
        known = self.environment
        if place not in known.hidden:
            codes, objects = describe(make_sample(value), convert_argument)
            kind = types.decode_type(iter(codes), {id(x): x for x in objects})
            known.hidden[place], known.layouts[place] = (
                (getter, key),
                (codes, kind, known.word_count),
            )
            known.word_count += types.measure_type(kind)
            known.kept += [x for x in objects if id(x) in codes]
        _, kind, first = known.layouts[place]
        with self.b.inside(self._entry, follows=False):
            fields = self.b.read_words(self.b.add("hidden"), types.list_fields(kind), first)
            return unflatten(self.b, kind, iter(fields))

    def read(self, owner: Any, getter: Getter, key: Any, is_fixed: bool = False) -> Value:
        """Return `getter(key)`, which reads from `owner`."""
        place = id(owner), key if isinstance(key, str | int) else id(key)
        if place in self._values:
            return self._values[place]
        value = getter(key)
        self.environment.kept.append(owner)
        is_changing = place in self.environment.changing and type(value) in PYTHON_NUMBERS
        if is_changing or _is_data(value):
            result = self._read_hidden(place, getter, key, value)
        elif is_generator(source := getattr(value, "__self__", None) or _find_random_module(value)):
            result = Method(self.read_object(source), value.__name__)
        else:
            result = make_constant(value)
            if isinstance(value, MethodType):  # each read makes a new one, which compares equal
                self.environment.guards[place] = lambda name: getter(name) == value, key, True
            elif not is_fixed:
                self.environment.guards[place] = getter, key, value
        self._values[place] = result
        return result

    def read_object(self, value: Any) -> Value:
        """Return an object that is always this one, such as a default."""
        return self.read(value, _identity, value, True)

    def read_global(self, function: FunctionType, name: str) -> Value:
        """Return what a name means that the function does not assign."""
        code, scope = function.__code__, function.__globals__
        if name in code.co_freevars:
            cell = function.__closure__[code.co_freevars.index(name)]  # type: ignore[index]
            return self.read_attribute(cell, "cell_contents")
        if name in scope:
            return self.read(
                scope, _make_getter(scope), name, scope.get("__name__", "").startswith("nd4py.")
            )
        self.guard_absence(scope, name)
        if not hasattr(builtins, name):
            raise PythonError(NameError, f"name {name!r} is not defined")
        return Const(getattr(builtins, name))

    def guard_absence(self, items: dict[Any, Any], key: Hashable) -> None:
        """Compile again if a dict gains a key."""
        getter = ItemGetter(items) if type(items) is dict else items.__contains__
        self.environment.guards[id(items), key] = getter, key, getter(key)

    def read_attribute(self, owner: Any, name: str) -> Value:
        """Return an attribute of a known object."""
        home = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
        is_fixed = home.partition(".")[0] in _FIXED_MODULES and (
            isinstance(owner, ModuleType) or home != "builtins"
        )
        if isinstance(owner, DataType) and name == "type":
            return Const(owner)
        if isinstance(getattr(type(owner), name, None), property) and not is_fixed:
            raise ScriptError(
                f"a script cannot read the property {name!r}; pass its value as an argument"
            )
        try:
            return self.read(
                owner, AttributeGetter(owner), name, is_fixed or isinstance(owner, str)
            )
        except (AttributeError, ValueError) as error:
            if isinstance(owner, ModuleType):
                raise ScriptError(str(error)) from None
            self.environment.guards[id(owner), name] = lambda key: hasattr(owner, key), name, False
            raise PythonError(AttributeError, str(error)) from None

    def guard_function(self, function: FunctionType) -> None:
        """Compile again if a function is given other code or defaults."""
        if not function.__globals__.get("__name__", "").startswith("nd4py."):
            names = [
                "__code__",
                *(n for n in ("__defaults__", "__kwdefaults__") if getattr(function, n)),
            ]
            for name in names:
                self.environment.guards[id(function), name] = (
                    AttributeGetter(function),
                    name,
                    getattr(function, name),
                )


def _find_random_module(value: Any) -> Any:
    """Return `nd.random` if this is one of its functions that draw from the global generator."""
    is_draw = getattr(value, "__globals__", {}).get("__name__") == "nd4py.random._global"
    return sys.modules["nd4py.random"] if is_draw else None
