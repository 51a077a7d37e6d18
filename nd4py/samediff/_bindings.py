"""The Python values that a function can reach by name, on which its trace may depend.

They are found before it is traced, from its globals and closure, through the containers, objects and
functions that its code mentions. Each becomes a guard. The code of installed libraries is not followed.
"""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand, asarray, may_share_memory
from nd4py._core.plans.lib import has_items
from nd4py.samediff._bytecode import Site, Use, list_uses, locate
from nd4py.samediff._snapshots import snapshot
from nd4py.samediff._traces import find_user_frame

Guard = tuple[Callable[[Any], Any], Any, Any]  # a function, its argument, and what it must give

_ATOMS = (bool, bytes, complex, float, int, str, type(None), NDArray)
_CONTAINERS = (deque, dict, frozenset, list, set, tuple)
_ANYWHERE = Use("", "")
_NOT_COMPUTING = ("__del__", "__eq__", "__hash__", "__repr__", "__str__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_RANDOM_TYPES = (
    ("random", "Random"),
    ("numpy.random", "Generator"),
    ("numpy.random", "RandomState"),
)


def _has_dict_items(items: tuple[Any, ...], mapping: dict[Any, Any]) -> bool:
    half = len(items) // 2
    return has_items(items[:half], mapping) and has_items(items[half:], mapping.values())


def _is_random_source(value: Any) -> bool:
    kinds = (getattr(sys.modules.get(module), name, ()) for module, name in _RANDOM_TYPES)
    return isinstance(value, tuple(kinds)) and type(value).__name__ != "SystemRandom"


def _save_state(source: Any) -> Any:
    if hasattr(source, "getstate"):  # Python's
        return source.getstate()
    import pickle  # NumPy has imported it

    return pickle.dumps(source)


def _save_states(sources: Iterable[Any]) -> list[Any]:
    """Return the states of these generators, and of the global ones that exist."""
    modules = map(sys.modules.get, ("random", "numpy.random"))
    shared = [module.random.__self__ for module in modules if module and hasattr(module, "random")]
    return list(map(_save_state, [*sources, *shared]))


class Bindings:
    """Guards for all that `roots`, a function and its static arguments, reach."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._guards: dict[Hashable, Guard] = {}
        self._seen: dict[int, Any] = {}
        self._package: str | None = (
            None  # of the first function, which is the user's even if installed
        )
        self._objects: list[Any] = []
        self._attributes: dict[str, list[Use]] = {}
        self._reads_any_attribute = False
        self._foreign: dict[int, tuple[NDArray, NDArray, set[Site | None]]] = {}
        self._imports: list[tuple[Site, NDArray]] = []
        self._random: list[Any] = []
        self._waiting: deque[tuple[Any, Use]] = deque((root, _ANYWHERE) for root in roots)
        while self._waiting:
            self._visit(*self._waiting.popleft())
        self._states = _save_states(self._random)
        self.guards = list(self._guards.values())

    def drew_numbers(self) -> bool:
        """Return whether a generator of NumPy's or Python's has moved on, so that the trace holds only once."""
        return self._states != _save_states(self._random)

    def reaches(self, x: NDArray) -> bool:
        """Return whether foreign memory belongs to an array that the function can name."""
        return any(may_share_memory(x, array) for array, _, _ in self._foreign.values())

    def note_import(self, x: NDArray) -> None:
        """Note that the expression which runs now has handed foreign memory to nd4py."""
        if self.reaches(x):
            frame = find_user_frame()
            self._imports.append((locate(frame.f_code, frame.f_lasti), x))

    def list_unseen_reads(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Yield the foreign arrays that their own library may have read, each with its earlier values."""
        for array, content, sites in self._foreign.values():
            seen = {site for site, x in self._imports if may_share_memory(x, array)}
            if not sites <= seen:
                yield array, content

    def _follow(self, owner: Any, get: Callable[[Any], Any], key: Any, use: Use) -> None:
        """Guard `get(key)`, and the items of it that the use subscripts, and visit the last of them."""
        keys = list(use.keys)
        while True:
            try:
                value = get(key)
            except (AttributeError, LookupError, ValueError):  # not bound yet
                return
            descends = (
                bool(keys) and type(value) in (dict, list, tuple) and type(keys[0]) in (int, str)
            )
            if type(value) is int and use.role == "increment":
                return  # a count of the traces, on which nothing depends
            self._guards[id(owner), key] = get, key, value
            if not descends or (type(value) is not dict and type(keys[0]) is not int):
                self._waiting.append((value, _ANYWHERE if keys else use))
                return
            owner, get, key = (
                value,
                value.get if type(value) is dict else value.__getitem__,
                keys.pop(0),
            )

    def _visit(self, value: Any, use: Use) -> None:
        if type(value) in _ATOMS or isinstance(value, Operand):
            return
        if isinstance(value, _CONTAINERS) and use.role == "insert":
            return
        if hasattr(type(value), "__dlpack__") or isinstance(value, bytearray | memoryview):
            self._visit_array(value, use)
            return
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, _CONTAINERS):
            self._visit_container(value)
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._add(value.__func__, value.__self__)
        elif isinstance(value, functools.partial):
            self._add(value.func, value.args, value.keywords)
        elif isinstance(value, classmethod | staticmethod | property | functools.cached_property):
            self._add(*(getattr(value, name, None) for name in ("__func__", "fget", "func")))
        elif _is_random_source(value):
            self._random.append(value)
        elif isinstance(value, ModuleType):
            if self._is_users(value.__name__, getattr(value, "__file__", None) or ""):
                self._add_object(value)
        elif type(value) not in _CONTAINERS:
            self._visit_object(value)

    def _add(self, *values: Any) -> None:
        self._waiting.extend((x, _ANYWHERE) for x in values if type(x) not in _ATOMS)

    def _visit_array(self, value: Any, use: Use) -> None:
        if use.role == "measure" or getattr(value, "mode", None) == "r":  # a read-only memory map
            return
        if id(value) not in self._foreign:
            try:
                array = asarray(value, copy=False)
            except (BufferError, TypeError, ValueError):  # not numbers, or not on the CPU
                return
            self._foreign[id(value)] = array, snapshot(array), set()
        self._foreign[id(value)][2].add(use.site)

    def _visit_container(self, value: Any) -> None:
        if isinstance(value, dict):
            items, check = (*value, *value.values()), _has_dict_items
        else:
            items, check = tuple(value), has_items  # type: ignore[assignment]
        if not isinstance(value, frozenset | tuple):
            self._guards[id(value)] = functools.partial(check, items), value, True
        self._add(*items)

    def _is_users(self, module: Any, file: str) -> bool:
        if not isinstance(module, str | None):  # an extension's type may have a descriptor for it
            return False
        package = (module or "").partition(".")[0]
        if package in ("nd4py", "numpy") or package in sys.stdlib_module_names:
            return False
        return package == self._package or "-packages" not in file

    def _visit_function(self, function: FunctionType) -> None:
        code, module = function.__code__, function.__globals__.get("__name__")
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if self._package is None and self._is_users(module, ""):
            self._package = (module or "").partition(".")[0]
        if not self._is_users(module, code.co_filename):
            self._add(getattr(function, "__wrapped__", None))
            return
        self._guards[id(function)] = function.__getattribute__, "__code__", code
        self._add(function.__defaults__, function.__kwdefaults__)
        self._add_object(function)
        for use in list_uses(code):
            if use.name in ("__dict__", "getattr", "vars") and not self._reads_any_attribute:
                self._reads_any_attribute = True
                self._add(*filter(None, map(_get_own_attributes, self._objects)))
            if use.kind == "cell":
                self._follow(
                    cells[use.name], cells[use.name].__getattribute__, "cell_contents", use
                )
            elif use.kind == "global":
                self._follow(function.__globals__, function.__globals__.get, use.name, use)
            else:
                self._attributes.setdefault(use.name, []).append(use)
                for owner in self._objects:
                    self._follow_attribute(owner, use)

    def _list_users_classes(self, value: Any) -> list[type]:
        kinds = (value if isinstance(value, type) else type(value)).__mro__
        files = (
            getattr(sys.modules.get(kind.__module__), "__file__", None) or "" for kind in kinds
        )
        return [
            k for k, file in zip(kinds, files, strict=True) if self._is_users(k.__module__, file)
        ]

    def _visit_object(self, value: Any) -> None:
        own = _get_own_attributes(value)
        if own and "__wrapped__" in own:  # a decorator's object, which may hold further functions
            self._add(*own.values())
        if _is_random_source(source := getattr(value, "__self__", None) if not own else None):
            self._add(source)
        skipped = _NOT_COMPUTING if isinstance(value, type) else _NOT_COMPUTING + _CONSTRUCTORS
        for kind in self._list_users_classes(value):
            methods = ((n, x) for n, x in vars(kind).items() if isinstance(x, FunctionType))
            self._add(*(x for name, x in methods if name.endswith("__") and name not in skipped))
        self._add_object(value)

    def _add_object(self, value: Any) -> None:
        self._objects.append(value)
        if self._reads_any_attribute:
            self._add(_get_own_attributes(value))
        for uses in self._attributes.values():
            for use in uses:
                self._follow_attribute(value, use)

    def _follow_attribute(self, owner: Any, use: Use) -> None:
        own = getattr(owner, "__dict__", {})
        if use.name in own and not isinstance(owner, type):
            self._follow(own, own.get, use.name, use)
            return
        if not any(
            use.name in vars(kind) for kind in getattr(owner, "__mro__", type(owner).__mro__)
        ):
            return
        for kind in self._list_users_classes(owner):
            if isinstance(vars(kind).get(use.name), MemberDescriptorType) and not isinstance(
                owner, type
            ):
                self._follow(owner, owner.__getattribute__, use.name, use)
            elif use.name in vars(kind):
                self._follow(kind, vars(kind).get, use.name, use)
                if type(own) is dict:
                    self._guards[id(own), use.name] = own.get, use.name, None


def _get_own_attributes(value: Any) -> dict[str, Any] | None:
    """Return the dict of an instance. Modules, classes and functions have none in this sense."""
    return (
        None
        if isinstance(value, FunctionType | ModuleType | type)
        else getattr(value, "__dict__", None)
    )
