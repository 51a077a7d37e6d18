"""Scopes: the spans in which a user's function runs on tracers.

A transformation gives the function tracers, and takes values back from it, inside a scope. What a
write to an array from outside the scope means depends on the transformation, and so on the scope.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar, cast

from nd4py._core.arrays.lib import NDArray, mark_escaped, next_level, overwrite, set_mode
from nd4py._core.errors import GraphError
from nd4py._core.plans.lib import flatten, unflatten
from nd4py._ir.graph import WrapperTrace
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable
from nd4py._transforms.functionalize.mode import TraceMode
from nd4py._transforms.functionalize.tracer import Storage, Tracer

Function = TypeVar("Function", bound=Callable[..., Any])


def get_mode() -> TraceMode:
    """Return this thread's mode, whether or not it is on."""
    if traces.mode is None:
        traces.mode = TraceMode()
    return traces.mode  # type: ignore[no-any-return]


def get_values(operands: Iterable[Any]) -> list[Any]:
    """Return what a graph may take for each operand. Anything else passes."""
    outer = set_mode(None)
    try:
        mode = traces.mode
        if mode and mode.scopes:
            return list(map(mode.get_value, operands))
        return [x._read() if type(x) is Tracer else x for x in operands]
    finally:
        set_mode(outer)


def transformation(function: Function) -> Function:
    """Make a function over graphs' values fit for users to call: they get tracers for its variables."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        mode = set_mode(None)
        try:
            result = function(*args, **kwargs)
        finally:
            set_mode(mode)
        if mode is None:
            return result
        leaves, structure = flatten(result)
        if not any(type(x) is SDVariable for x in leaves):
            return result
        return unflatten(structure, map(mode.wrap, leaves))

    return cast("Function", call)


def find_exporter(x: NDArray) -> Any:
    """Return the array of another library that owns the memory of `x`, or None."""
    found, base = None, x.base
    while base is not None:
        found = base if hasattr(base, "__array__") and type(base) is not NDArray else found
        base = base.obj if type(base) is memoryview else getattr(base, "base", None)
    return found


class Scope:
    """A context manager that turns the mode on. In this base class, a write means what it always does."""

    guards_writes = False  # whether it must hear even of the writes of plain values to older arrays
    keeps_values = True  # whether what is traced inside it means anything after it

    def __init__(self, name: str) -> None:
        self.name, self.mode = name, traces.mode or get_mode()

    def __enter__(self) -> Self:
        mode = self.mode
        self.level, self._write_level = next_level(), mode.write_level
        if self.guards_writes:
            mode.write_level = self.level
        mode.scopes.append(self)
        self._outer_mode = set_mode(mode)
        return self

    def __exit__(self, error: type[BaseException] | None, *_rest: object) -> None:
        mode = self.mode
        set_mode(None)
        try:
            self.leave()
            if mode.storages and not (self.keeps_values and len(mode.scopes) > 1):
                self._release_arrays(error is None)
        finally:
            mode.scopes.pop()
            mode.write_level = self._write_level
            if not mode.scopes:
                mode.watches_foreign, mode.exports = False, []
            set_mode(self._outer_mode)

    def note_write(self, storage: Storage) -> None:
        """Hear of a write to a storage from outside the scope, before it is made."""

    def leave(self) -> None:
        """Prepare the storages for the code after the scope."""

    def _release_arrays(self, checks: bool) -> None:
        """Give arrays the values that they stand for. One that has none must not be used again."""
        mode, is_lost, exporters = self.mode, False, []
        for storage in list(mode.storages.values()):
            is_local = storage.level >= self.level
            if not is_local and len(mode.scopes) > 1:
                continue
            array: Any = storage.array
            mode.remove_storage(storage)
            storage.array = None
            if not storage.is_traced or (mode.captures and not is_local):
                continue  # `jit` writes to what it captured when its plan has run
            if type(storage.value) is NDArray:
                overwrite(array, storage.value)
            elif not is_local:
                is_lost = True
            else:
                mark_escaped(array)
                if (exporter := find_exporter(array)) is not None:
                    exporters.append(weakref.ref(exporter))
        array = exporter = None  # foreign memory that outlives these is not the function's own
        if checks and (is_lost or any(alive() is not None for alive in exporters)):
            raise GraphError(
                f"{self.name}: cannot give a traced value to an array from outside the function, "
                "got a write to one; return the value instead"
            )


class TapeScope(Scope):
    """For a function that is differentiated. Arrays keep what was written to them, without its gradient."""

    def __init__(self, name: str, tape: WrapperTrace) -> None:
        super().__init__(name)
        self._tape, self._written = tape, set[Storage]()

    def note_write(self, storage: Storage) -> None:
        self._written.add(storage)

    def leave(self) -> None:
        for storage in (*self._written, *self.mode.storages.values()):
            if self._tape.owns(storage.value):
                storage.replace(self._tape.unwrap(storage.value))


class PureScope(Scope):
    """For a function that does not run once where it is called, and so may write only to its own arrays."""

    guards_writes, keeps_values = True, False

    def note_write(self, storage: Storage) -> None:
        raise GraphError(
            f"{self.name}: the function may write only to its own arrays, got a write to one from outside "
            "it; write to a copy, and return that"
        )


def call_rule(name: str, rule: Callable[..., Any], *args: Any, **attributes: Any) -> Any:
    """Call a user's gradient rule on copies of graphs' values, and return values again."""
    leaves, structure = flatten(args)
    leaves = [x.copy("K") if type(x) is NDArray else x for x in leaves]
    if not traces.open and not any(type(x) is SDVariable for x in leaves):
        return rule(*unflatten(structure, leaves), **attributes)
    with PureScope(name) as scope:
        result = rule(*unflatten(structure, map(scope.mode.wrap, leaves)), **attributes)
        leaves, structure = flatten(result)
        return unflatten(structure, get_values(leaves))
