"""Where the ops of a unit stand, and which of its arrays may be the same.

Memory is seen by *classes*. Two handles are of one class if they may meet in a name, a list or a call.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from nd4py._backend.ir.nodes import HANDLE, Block, Function, Op, count_words
from nd4py._script.autodiff.unit import Unit

LIST_CALLS = ("append", "replace", "remove")


def number_words(ops: Iterable[Op]) -> Iterator[tuple[int, Op]]:
    """Yield each op with the place of its first word."""
    word = 0
    for op in ops:
        yield word, op
        word += count_words(op.type)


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
