"""`nd.script`."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import Any

from nd4py._core.lazy_imports import import_module
from nd4py._core.scripts.lib import Dispatcher
from nd4py._ir.trace_stack import suspend_traces
from nd4py._script.arguments import convert_argument
from nd4py._script.executable import CompiledScript
from nd4py._script.explanation import format_notes
from nd4py._script.frontend.source import read_lines, received_files

_MOST_EXECUTABLES = 64


class Script(Dispatcher):
    """A function that is compiled at its first call with each set of types and ranks."""

    __wrapped__: Any
    __name__: str
    __qualname__: str

    def __init__(self, function: FunctionType) -> None:
        functools.update_wrapper(self, function)
        code = function.__code__
        is_plain = not (code.co_kwonlyargcount or code.co_flags & inspect.CO_VARARGS)
        self._arity = code.co_argcount if is_plain else -1
        names = code.co_varnames[code.co_posonlyargcount : code.co_argcount]
        self._names, self._function = (*[None] * code.co_posonlyargcount, *names), function
        self._executables, self._convert = [], convert_argument
        self._changing: set[Hashable] = set()
        self._signature = inspect.signature(function, follow_wrapped=False)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<script {self.__qualname__}>"

    def __reduce__(self) -> Any:
        module, function = sys.modules.get(self.__module__), self.__wrapped__
        found: Any = functools.reduce(
            lambda x, name: getattr(x, name, None), self.__qualname__.split("."), module
        )
        if found is self and self.__module__ != "__main__":
            return self.__qualname__
        return _script_from_pickle, (function, read_lines(function))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Return a value for each parameter, and a tuple for `*`."""
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.__qualname__}(): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _compile(self, layout: list[int], objects: list[Any]) -> CompiledScript:
        current = []
        for executable in self._executables:
            changed = executable.list_changed_places()
            self._changing.update(changed)
            current += [] if changed else [executable]
        executable = CompiledScript(self.__wrapped__, layout, objects, self._changing)
        self._executables = [executable, *current[: _MOST_EXECUTABLES - 1]]
        return executable

    def _call_traced(self, args: tuple[Any, ...]) -> Any:
        return import_module("nd4py._script.tracing").call_traced(self, args)

    def _call_python(self, args: tuple[Any, ...]) -> Any:
        bound = self._signature.bind_partial()
        bound.arguments.update(zip(self._signature.parameters, args, strict=True))
        return self.__wrapped__(*bound.args, **bound.kwargs)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Return what becomes of each line for arguments like these. The script is compiled, but not run.

        >>> def norm(x):
        ...     return nd.linalg.norm(x)
        >>> "norm" in nd.script(norm).explain(nd.ones(3))
        True
        """
        with suspend_traces():
            return format_notes(self._find(self._bind(args, kwargs)).list_notes())


def _script_from_pickle(function: FunctionType, lines: list[str]) -> Script:
    if not read_lines(function):
        received_files[function.__code__.co_filename] = lines
    return Script(function)


def script(function: Callable[..., Any]) -> Script:
    """Compile a function of numbers and arrays to machine code, with its loops and branches.

    It takes NumPy's arrays and ours, shares their memory, and may write to them. It is compiled at its first
    call with each set of types and ranks. What cannot be compiled raises `ScriptError`.

    >>> @nd.script
    ... def running_max(x):
    ...     for i in range(1, len(x)):
    ...         x[i] = max(x[i], x[i - 1])
    ...     return x
    >>> running_max(nd.array([1, 3, 2, 5, 4])).tolist()
    [1, 3, 3, 5, 5]
    """
    if isinstance(function, Script):
        return function
    if not isinstance(function, FunctionType):
        raise TypeError(
            f"script: function must be made by `def` or `lambda`, got a {type(function).__name__}"
        )
    if function.__code__.co_flags & inspect.CO_VARKEYWORDS:
        raise TypeError(f"script: {function.__name__} must name its parameters, got `**`")
    return Script(function)
