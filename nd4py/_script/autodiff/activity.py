"""Activity analysis: which values depend on the chosen inputs, and have a bearing on the outputs.

Memory is seen by *classes*. Two handles are of one class if they may meet in a name, a list or a call.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from nd4py._backend.elementwise import get_dtype
from nd4py._backend.ir.nodes import HANDLE, Block, Function, Op, count_words
from nd4py._backend.statements import Expression
from nd4py._script.autodiff.unit import Unit, is_inexact
from nd4py._script.semantics.types import ArrayType

LIST_CALLS = ("append", "replace", "remove")
FORMULAS = ("apply", "cast", "loop_call", "libm")
_STEPS = ("floor", "ceil", "trunc", "rint", "floor_divide")


def passes_gradient(x: Op | Expression) -> bool:
    """Return whether a formula's result is floats that vary smoothly with its operands."""
    name = x.attr[0] if x.kind == "loop_call" else x.attr
    return is_inexact(get_dtype(x)) and name not in _STEPS


def number_words(ops: Iterable[Op]) -> Iterator[tuple[int, Op]]:
    """Yield each op with the place of its first word."""
    word = 0
    for op in ops:
        yield word, op
        word += count_words(op.type)


def _reach(edges: dict[Hashable, list[Hashable]], starts: Iterable[Hashable]) -> set[Hashable]:
    found, stack = set(), list(starts)
    while stack:
        if (x := stack.pop()) not in found:
            found.add(x)
            stack += edges.get(x, ())
    return found


class Structure:
    """Where each op of a unit stands, and the classes of its memory."""

    def __init__(self, unit: Unit) -> None:
        self.unit, self.root = unit, unit.functions[0]
        self.loops: dict[Op, tuple[Op, ...]] = {}  # around each op, and the ops in their order
        self.homes: dict[Op, Function] = {}
        self.words: dict[Op, list[Op]] = {}  # of each call, in their order
        self.returns: dict[Function, tuple[Op, ...]] = {}
        self._parents: dict[Hashable, Hashable] = {}
        for function in unit.functions:
            self._add_block(function, function.body, ())
        for words in self.words.values():
            words.sort(key=lambda word: word.attr)
        self.positions = {op: position for position, op in enumerate(self.loops)}
        for op in self.loops:
            handles = [x for x in self._list_aliases(op) if getattr(x, "kind", "") != "const"]
            for other in handles[1:]:
                self._parents[self.find_class(other)] = self.find_class(handles[0])

    def _add_block(self, function: Function, block: Block, loops: tuple[Op, ...]) -> None:
        for op in block:
            self.loops[op], self.homes[op] = loops, function
            if op.kind == "word":
                self.words.setdefault(op.args[0], []).append(op)
            elif op.kind == "return":
                self.returns[function] = op.args
            for inner in op.blocks:
                self._add_block(
                    function, inner, (*loops, op) if op.kind in ("for", "loop") else loops
                )

    def find_origin(self, word: Op) -> Hashable | None:
        """Return what names a word of the inputs, or of a recursive function's arguments or results."""
        source, function = word.args[0], self.homes[word]
        if source.kind == "hidden" or (source.kind == "arguments" and function is self.root):
            return source.kind, word.attr
        if source.kind == "arguments":
            return function, "argument", word.attr
        return (source.args[0].attr, "result", word.attr) if source.attr == "function" else None

    def list_passed(self, op: Op) -> list[tuple[Hashable, Op]]:
        """Return the origin that each operand of a recursive call or of a `return` becomes."""
        if op.kind == "return":
            return [((self.homes[op], "result", n), x) for n, x in number_words(op.args)]
        return [((op.args[0].attr, "argument", n), x) for n, x in number_words(op.args[1:])]

    def _list_aliases(self, op: Op) -> list[Any]:
        handles: list[Any] = [x for x in (op, *op.args) if x.type is HANDLE]
        if op.kind == "return" or op.attr == "function":
            for origin, x in self.list_passed(op):
                if x.type is HANDLE and x.kind != "const":
                    self._parents[self.find_class(origin)] = self.find_class(x)
        elif op.kind in ("get", "set"):
            return [*handles, op.attr] if handles else []
        elif op.kind == "word" and handles:
            if op.args[0].attr == "python":  # its result may be a view
                return [op, *(x for x in op.args[0].args if x.type is HANDLE)]
            return [op, self.find_origin(op) or op]
        elif op.kind in ("hold", "own", "load") or (op.kind == "call" and op.attr in LIST_CALLS):
            return handles
        return []

    def find_class(self, x: Hashable) -> Hashable:
        """Return the class of a handle. Anything else is its own."""
        while (parent := self._parents.get(x, x)) != x:
            self._parents[x] = x = self._parents.get(parent, parent)
        return x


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
            *(unit.inputs[n].place for n in unit.written if is_inexact(unit.inputs[n].type)),
            *(
                (structure.root, "result", n)
                for n, _ in number_words(structure.returns[structure.root])
            ),
        ]
        varied = _reach(forward, map(structure.find_class, inputs))
        self._active = varied & _reach(backward, map(structure.find_class, outputs))

    def _list_sources(self, x: Any, seen: set[Any]) -> Iterator[Op]:
        if x in seen or not is_inexact(get_dtype(x)):
            return
        seen.add(x)
        if not isinstance(x, Expression):
            yield x
        elif x.kind == "leaf":
            yield x.attr.handle
        elif passes_gradient(x):
            yield from (source for arg in x.args for source in self._list_sources(arg, seen))

    def _list_flows(self, op: Op) -> Iterator[tuple[Sequence[Any], Sequence[Any]]]:
        structure, floats = self.structure, [x for x in op.args if is_inexact(x.type)]
        if op.kind in FORMULAS and passes_gradient(op):
            yield floats, [op]
        elif op.kind in ("get", "load", "word") and is_inexact(op.type):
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
            others = {x.handle for x, _ in op.accesses or () if not is_inexact(x.dtype)}
            others -= {x.handle for x, _ in op.accesses or () if is_inexact(x.dtype)}
            yield [*floats, *(x for x in op.args if x.type is HANDLE and x not in others)], [op]
            handles = (x for x in structure.words.get(op, ()) if x.type is HANDLE)
            arrays = (x for x in op.detail.results if isinstance(x, ArrayType))
            made = [x for x, kind in zip(handles, arrays, strict=False) if is_inexact(kind)]
            yield (
                [op],
                [
                    *made,
                    *(
                        x.handle
                        for x, writes in op.accesses or ()
                        if writes and is_inexact(x.dtype)
                    ),
                ],
            )

    def __contains__(self, x: Hashable) -> bool:
        """Return whether a scalar, a variable, an origin, a handle's memory or a call of the library is active."""
        return self.structure.find_class(x) in self._active

    def is_varied(self, x: Op | Expression) -> bool:
        """Return whether a part of a statement has an active source."""
        return any(source in self for source in self._list_sources(x, set()))
