"""Activity analysis: which values depend on the chosen inputs, and have a bearing on the outputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from nd4py._backend.elementwise import get_dtype
from nd4py._backend.ir.nodes import HANDLE, Op
from nd4py._backend.statements import Expression
from nd4py._script.autodiff.structure import LIST_CALLS, Structure, number_words
from nd4py._script.autodiff.unit import is_inexact_type
from nd4py._script.semantics.types import ArrayType

FORMULAS = ("apply", "cast", "loop_call", "libm")
_STEPS = ("floor", "ceil", "trunc", "rint", "floor_divide")


def passes_gradient(x: Op | Expression) -> bool:
    """Return whether a formula's result is floats that vary smoothly with its operands."""
    name = x.attr[0] if x.kind == "loop_call" else x.attr
    return is_inexact_type(get_dtype(x)) and name not in _STEPS


def _reach(edges: dict[Hashable, list[Hashable]], starts: Iterable[Hashable]) -> set[Hashable]:
    found, stack = set(), list(starts)
    while stack:
        if (x := stack.pop()) not in found:
            found.add(x)
            stack += edges.get(x, ())
    return found


class Activity:
    """A value is *active* if it is both varied, by the inputs that are needed, and useful to an output."""

    def __init__(self, structure: Structure, needs: Sequence[bool]) -> None:
        self.structure, unit = structure, structure.unit
        forward: dict[Hashable, list[Hashable]] = {}
        backward: dict[Hashable, list[Hashable]] = {}
        for op in structure.loops:
            for sources, targets in self._list_flows(op):
                for x in map(structure.find_class, sources):
                    for y in map(structure.find_class, targets):
                        forward.setdefault(x, []).append(y)
                        backward.setdefault(y, []).append(x)
        inputs = [x.place for x, needed in zip(unit.inputs, needs, strict=True) if needed]
        outputs = [
            *(unit.inputs[n].place for n in unit.written if is_inexact_type(unit.inputs[n].type)),
            *(
                (structure.root, "result", n)
                for n, _ in number_words(structure.returns[structure.root])
            ),
        ]
        varied = _reach(forward, map(structure.find_class, inputs))
        self._active = varied & _reach(backward, map(structure.find_class, outputs))

    def _list_sources(self, x: Any, seen: set[Any]) -> Iterator[Op]:
        if x in seen or not is_inexact_type(get_dtype(x)):
            return
        seen.add(x)
        if not isinstance(x, Expression):
            yield x
        elif x.kind == "leaf":
            yield x.attr.handle
        elif passes_gradient(x):
            yield from (source for arg in x.args for source in self._list_sources(arg, seen))

    def _list_flows(self, op: Op) -> Iterator[tuple[Sequence[Any], Sequence[Any]]]:
        structure, floats = self.structure, [x for x in op.args if is_inexact_type(x.type)]
        if op.kind in FORMULAS and passes_gradient(op):
            yield floats, [op]
        elif op.kind in ("get", "load", "word") and is_inexact_type(op.type):
            own = structure.find_origin(op) if op.kind == "word" else op.attr
            yield [own or op.args[0]], [op]
        elif op.kind == "set":
            yield floats, [op.attr]
        elif op.kind == "store" or (op.kind == "call" and op.attr in LIST_CALLS):
            yield floats, op.args[:1]
        elif op.kind == "return" or op.attr == "function":
            yield from (([x], [to]) for to, x in structure.list_passed(op) if x in floats)
        elif op.kind == "call" and op.attr == "statement":
            handle = op.detail.target.handle
            yield (
                list(self._list_sources(op.detail.source, set())),
                [op if handle.kind == "const" else handle],
            )
        elif op.kind == "call" and op.detail:
            others = {x.handle for x, _ in op.accesses or () if not is_inexact_type(x.dtype)}
            others -= {x.handle for x, _ in op.accesses or () if is_inexact_type(x.dtype)}
            yield [*floats, *(x for x in op.args if x.type is HANDLE and x not in others)], [op]
            handles = (x for x in structure.words.get(op, ()) if x.type is HANDLE)
            arrays = (x for x in op.detail.results if isinstance(x, ArrayType))
            made = [x for x, kind in zip(handles, arrays, strict=False) if is_inexact_type(kind)]
            yield (
                [op],
                [
                    *made,
                    *(
                        x.handle
                        for x, writes in op.accesses or ()
                        if writes and is_inexact_type(x.dtype)
                    ),
                ],
            )

    def __contains__(self, x: Hashable) -> bool:
        """Return whether a scalar, a variable, an origin, a handle's memory or a call of the library is active."""
        return self.structure.find_class(x) in self._active

    def is_varied(self, x: Op | Expression) -> bool:
        """Return whether a part of a statement has an active source."""
        return any(source in self for source in self._list_sources(x, set()))
