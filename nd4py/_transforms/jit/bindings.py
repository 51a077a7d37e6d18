"""The Python values that a function can reach by name, on which its trace may depend.

They are found before it is traced, from its globals and closure, through the containers, objects and
functions that its code mentions. Each becomes a guard. The code of installed libraries is not followed.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
import weakref
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

from nd4py._core.arrays.lib import NDArray, Operand
from nd4py._core.plans.lib import AttributeGetter, get_children, guards_hold, has_items
from nd4py._core.traces.lib import TracerBase
from nd4py._transforms.jit.bytecode import Use, list_uses
from nd4py._transforms.jit.external_state import (
    ExternalState,
    Guard,
    is_foreign_array,
    is_random_source,
)

_ATOMS = (bool, bytes, complex, float, int, str, type(None), NDArray)
_CONTAINERS = (
    *(ChainMap, MappingProxyType, UserDict, dict, type(os.environ)),
    *(UserList, deque, frozenset, list, set, tuple),
)
_ANYWHERE = Use("", "")
_NOT_COMPUTING = ("__del__", "__eq__", "__hash__", "__repr__", "__str__")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


def _has_mapping_items(items: tuple[Any, ...], mapping: Mapping[Any, Any]) -> bool:
    half = len(items) // 2
    return has_items(items[:half], mapping) and has_items(items[half:], mapping.values())


def _get_own_attributes(value: Any) -> dict[str, Any]:
    """Return the dict of an instance. Modules, classes and functions have none in this sense."""
    return (
        {}
        if isinstance(value, FunctionType | ModuleType | type)
        else getattr(value, "__dict__", {})
    )


class Bindings:
    """Guards for all that `roots`, a function and its static arguments, reach."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.foreign = ExternalState()
        self._bound: dict[
            Hashable, tuple[Any, Guard]
        ] = {}  # names, attributes and items, with their owners
        self._containers: dict[int, Guard] = {}
        self._seen: dict[int, Any] = {}
        self._package: str | None = (
            None  # of the first function: the user's, even if it is installed
        )
        self._objects: list[Any] = []
        self._attributes: dict[str, list[Use]] = {}
        self.is_pure = (
            True  # unless it reaches a tracer, or its code may assign or advance something
        )
        self._reflects = False  # whether the code may read attributes that it does not name
        self._waiting: deque[tuple[Any, Use]] = deque((root, _ANYWHERE) for root in roots)
        while self._waiting:
            self._visit(*self._waiting.popleft())
        bound = (guard for _, guard in self._bound.values())
        self.guards = [*bound, *self._containers.values(), *self.foreign.guards]
        self.owners = {*self._containers, *(id(owner) for owner, _ in self._bound.values())}

    def list_changes(self) -> Iterator[tuple[Callable[[Any], None], Any]]:
        """Yield each value that has been bound since, after a function that binds another in its place."""
        for owner, guard in self._bound.values():
            get, key, _ = guard
            if guards_hold([guard]) or isinstance(owner, ContextVar):
                continue
            put: Any = operator.setitem if isinstance(owner, dict | list) else setattr
            with contextlib.suppress(AttributeError, LookupError, ValueError):  # it was deleted
                yield functools.partial(put, owner, key), get(key)
        for guard in self._containers.values():
            container = guard[1]
            if isinstance(container, dict | list) and not guards_hold([guard]):
                for key, item in (
                    container.items() if isinstance(container, dict) else enumerate(container)
                ):
                    yield functools.partial(operator.setitem, container, key), item

    def restore(self) -> None:
        """Undo the assignments that `list_changes` has, and the writes to other libraries' arrays."""
        self.foreign.restore_arrays()
        for owner, guard in self._bound.values():
            if not guards_hold([guard]) and not isinstance(owner, ContextVar):
                put: Any = operator.setitem if isinstance(owner, dict | list) else setattr
                put(owner, *guard[1:])
        for check, container, _ in self._containers.values():
            (items,) = check.args  # type: ignore[attr-defined]
            if isinstance(container, list):
                container[:] = items
            elif isinstance(container, dict) and not check(container):
                container.clear()
                container.update(zip(items, items[len(items) // 2 :], strict=False))

    def _add(self, *values: Any) -> None:
        self._waiting.extend((x, _ANYWHERE) for x in values if type(x) not in _ATOMS)

    def _add_wrapped(self, attributes: dict[str, Any]) -> None:
        """Visit what a decorator's result holds: the function that it wraps, and perhaps further ones."""
        self._add(
            *(
                x
                for name, x in attributes.items()
                if name == "__wrapped__" or not name.endswith("__")
            )
        )

    def _follow(self, owner: Any, get: Callable[[Any], Any], key: Any, use: Use) -> None:
        """Guard `get(key)`, and the items of it that the use subscripts, and visit the last of them."""
        keys = use.keys
        while True:
            try:
                value = get(key)
            except (AttributeError, LookupError, ValueError):  # not bound yet
                return
            if type(value) is int and use.role == "increment":
                return  # a count of the traces, on which nothing depends
            self._bound[id(owner), key] = owner, (get, key, value)
            if keys and type(value) is dict and type(keys[0]) in (int, str):
                get = value.get
            elif keys and type(value) in (list, tuple) and type(keys[0]) is int:
                get = value.__getitem__
            else:
                is_last = not keys or is_foreign_array(value)
                self._waiting.append((value, use._replace(keys=keys) if is_last else _ANYWHERE))
                return
            owner, key, keys = value, keys[0], keys[1:]

    def _follow_own(self, owner: Any, name: str, use: Use) -> None:
        self._follow(owner, AttributeGetter(owner), name, use)

    def _visit(self, value: Any, use: Use) -> None:
        if type(value) in _ATOMS or isinstance(value, Operand):
            self.is_pure &= not isinstance(value, TracerBase)
            return
        if type(value) in _CONTAINERS and use.role == "insert":
            self.is_pure = False
            return
        if is_foreign_array(value):
            self.foreign.add_array(value, use)
        elif use.role == "read" and hasattr(type(value), "__dataclass_fields__"):
            for name in get_children(value):  # it may go to a function over trees
                self._follow_own(value, name, _ANYWHERE)
        if id(value) in self._seen and use.role != "advance":
            return
        self._seen[id(value)] = value
        if isinstance(value, _CONTAINERS):
            self._visit_container(value)
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._add(value.__func__, value.__self__)
        elif isinstance(value, BuiltinMethodType):
            self._add(value.__self__)
        elif isinstance(value, functools.partial):
            self._add(value.func, value.args, value.keywords)
        elif isinstance(value, classmethod | staticmethod | property | functools.cached_property):
            self._add(*(getattr(value, name, None) for name in ("__func__", "fget", "func")))
        elif isinstance(value, weakref.ref):
            self._add(value())
        elif isinstance(value, ContextVar):
            self._follow(value, value.get, None, _ANYWHERE)
        elif is_random_source(value):
            self.foreign.add_source(value)
        elif use.role == "advance":
            self.foreign.is_unrepeatable = True
        elif isinstance(value, ModuleType):
            if self._is_users(value.__name__):
                self._add_object(value)
        elif type(value) not in _CONTAINERS:
            self._visit_object(value)

    def _visit_container(self, value: Any) -> None:
        is_mapping = isinstance(value, Mapping)
        items = (*value, *value.values()) if is_mapping else tuple(value)
        if not isinstance(value, frozenset | tuple):
            check = _has_mapping_items if is_mapping else has_items
            self._containers[id(value)] = functools.partial(check, items), value, True
        self._add(*items)

    def _is_users(self, module: Any) -> bool:
        """Return whether the module of this name is not a library's."""
        if not isinstance(module, str | None):  # an extension's type may have a descriptor for it
            return False
        package = (module or "").partition(".")[0]
        if package in ("nd4py", "numpy") or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
        return self._package in (None, package) or "-packages" not in file

    def _visit_function(self, function: FunctionType) -> None:
        names, module = function.__globals__, function.__globals__.get("__name__")
        if not self._is_users(module):
            self._add_wrapped(vars(function))
            return
        self._package = self._package or (module or "").partition(".")[0]
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, name) is not None:
                self._follow_own(function, name, _ANYWHERE)
        self._add_object(function)
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        for use in list_uses(function.__code__):
            subject = names.get(use.subject)
            self.is_pure &= use.role not in ("advance", "store")
            if use.role == "reflect" and not isinstance(subject, ModuleType):
                self._start_reflecting()
            elif use.role == "seed":
                home = getattr(subject, "__module__", None) or getattr(subject, "__name__", "")
                self.foreign.is_unrepeatable |= str(home).partition(".")[0] in ("numpy", "random")
            if use.kind == "cell":
                self._follow_own(cells[use.name], "cell_contents", use)
            elif use.kind == "global":
                self._follow(names, names.get, use.name, use)
            elif use.kind == "module":
                self._follow(sys.modules, sys.modules.get, use.name, use)
                self._add(sys.modules.get(use.name.partition(".")[0]))
            elif use.kind == "attribute":
                self._attributes.setdefault(use.name, []).append(use)
                for owner in self._objects:
                    self._follow_attribute(owner, use)

    def _list_users_classes(self, value: Any) -> list[type]:
        kinds = (value if isinstance(value, type) else type(value)).__mro__
        return [kind for kind in kinds if self._is_users(kind.__module__)]

    def _visit_object(self, value: Any) -> None:
        own, kinds = _get_own_attributes(value), self._list_users_classes(value)
        if "__wrapped__" in own:
            self._add_wrapped(own)
            if "_rules" in own:  # of `custom_vjp` or `custom_jvp`
                self._follow_own(value, "_rules", _ANYWHERE)
        elif not kinds:  # its library's code may read these, as of a sparse matrix
            for name, x in list(own.items()):
                if is_foreign_array(x) or is_random_source(x):
                    self._follow_own(value, name, _ANYWHERE)
        skipped = _NOT_COMPUTING if isinstance(value, type) else _NOT_COMPUTING + _CONSTRUCTORS
        for kind in kinds:
            methods = ((name, x) for name, x in vars(kind).items() if isinstance(x, FunctionType))
            self._add(*(x for name, x in methods if name.endswith("__") and name not in skipped))
        self._add_object(value)

    def _start_reflecting(self) -> None:
        if not self._reflects:
            self._reflects = True
            for value in self._objects:
                self._follow_all_attributes(value)

    def _follow_all_attributes(self, value: Any) -> None:
        if self._list_users_classes(value) or type(value).__name__.endswith("Namespace"):
            self._add(_get_own_attributes(value))
        for kind in self._list_users_classes(value):
            for name in [name for name in vars(kind) if not name.endswith("__")]:
                self._follow_attribute(value, Use("attribute", name))

    def _add_object(self, value: Any) -> None:
        self._objects.append(value)
        if self._reflects:
            self._follow_all_attributes(value)
        for uses in self._attributes.values():
            for use in uses:
                self._follow_attribute(value, use)

    def _follow_attribute(self, owner: Any, use: Use) -> None:
        is_class, name = isinstance(owner, type), use.name
        own = {} if is_class else getattr(owner, "__dict__", {})
        if name in own:
            self._follow_own(owner, name, use)
            return
        if not any(name in vars(kind) for kind in (owner if is_class else type(owner)).__mro__):
            return
        for kind in self._list_users_classes(owner):
            if isinstance(vars(kind).get(name), MemberDescriptorType) and not is_class:
                self._follow_own(owner, name, use)
            else:  # where it is missing too, since it could come to override another
                self._follow(kind, vars(kind).get, name, use)
                if hasattr(owner, "__dict__") and not is_class:
                    self._follow(own, own.get, name, _ANYWHERE)  # it could come to hide the class's
