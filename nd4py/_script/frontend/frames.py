"""The names of a function that is being translated."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType

from nd4py._script.frontend.liveness import Liveness, Names
from nd4py._script.frontend.source import Definition
from nd4py._script.semantics.flow import State
from nd4py._script.semantics.values import PythonError, Tuple, Value


@dataclass(eq=False)
class Closure:
    """A function to inline: a Python function's own definition, or one inside it, with the frame that made it."""

    node: Definition
    function: FunctionType  # has the globals
    parent: Frame | None = None
    defaults: Mapping[str, Value] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "<lambda>")


@dataclass(eq=False)
class Frame:
    """One inlined call."""

    closure: Closure
    names: State
    live: Names = frozenset()  # after the current statement
    is_open: bool = True


Inline = Callable[[Closure, Sequence[Value], Mapping[str, Value]], Value]


@functools.lru_cache(1024)
def analyse(node: Definition) -> tuple[list[ast.stmt], Liveness]:
    """Return a function's statements, and their live names."""
    body: list[ast.stmt] = (
        node.body
        if isinstance(node.body, list)
        else [ast.copy_location(ast.Return(node.body), node.body)]
    )
    return body, Liveness(body)


def list_parameters(node: Definition) -> list[str]:
    """Return the names of the parameters that may come by position."""
    return [x.arg for x in (*node.args.posonlyargs, *node.args.args)]


def bind_arguments(closure: Closure, args: Sequence[Value], keywords: Mapping[str, Value]) -> State:
    """Return the value of each parameter."""
    spec, positional = closure.node.args, list_parameters(closure.node)
    names = dict(zip(positional, args, strict=False))
    by_name = [x.arg for x in (*spec.args, *spec.kwonlyargs)]
    if len(args) > len(positional) and not spec.vararg:
        raise PythonError(
            TypeError,
            f"{closure.name}() takes {len(positional)} positional arguments, got {len(args)}",
        )
    for name in keywords:
        if name in names or name not in by_name:
            raise PythonError(
                TypeError, f"{closure.name}() got an unexpected or repeated argument {name!r}"
            )
    names = {**closure.defaults, **names, **keywords}
    order = [*positional, *(x.arg for x in spec.kwonlyargs)]
    if missing := [name for name in order if name not in names]:
        raise PythonError(TypeError, f"{closure.name}() needs the argument {missing[0]!r}")
    rest = {spec.vararg.arg: Tuple(tuple(args[len(positional) :]))} if spec.vararg else {}
    return {name: names[name] for name in order} | rest
