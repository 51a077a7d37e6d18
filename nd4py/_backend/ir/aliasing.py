"""Where the memory behind each handle of a function may come from."""

from __future__ import annotations

from collections.abc import Hashable

from nd4py._backend.ir.nodes import HANDLE, Function, Op, walk

_OPAQUE = "opaque"  # stands for all that has gone to a list, to Python or to another function


class Aliasing:
    """A *source* is the op that first gives a handle: a word of the arguments or of a call, or `allocate`."""

    def __init__(self, function: Function) -> None:
        self.ops = list(walk(function.body))
        self._flows: dict[Hashable, list[Hashable]] = {}
        for op in self.ops:
            if op.kind == "set" and op.attr.type is HANDLE:
                self._flows.setdefault(op.attr, []).append(op.args[0])
            elif op.kind in ("hold", "own"):
                self._flows[op] = [op.args[0]]
            elif op.kind == "get" and op.type is HANDLE:
                self._flows[op] = [op.attr]
            elif op.kind == "call" and op.attr not in ("plan", "statement"):
                if not (op.site and op.site.shows):
                    self._flows.setdefault(_OPAQUE, []).extend(_list_handles(op))
            elif op.type is HANDLE and self._is_opaque(op):
                self._flows[op] = [_OPAQUE, *_list_handles(op)]

    @staticmethod
    def _is_opaque(op: Op) -> bool:
        return op.kind == "load" or (
            op.kind == "word" and op.args[0].attr in ("python", "function")
        )

    def find_sources(self, *handles: Op) -> set[Op]:
        """Return the sources that any of these handles may have."""
        seen: set[Hashable] = set()
        stack: list[Hashable] = list(handles)
        while stack:
            if (x := stack.pop()) not in seen:
                seen.add(x)
                stack += self._flows.get(x, ())
        return {
            x
            for x in seen
            if isinstance(x, Op) and x.kind in ("word", "allocate", "load", "placeholder")
        }

    def find_written(self) -> set[Op]:
        """Return the sources whose memory may be written."""
        handles: list[Op] = []
        for op in self.ops:
            if op.accesses is not None:
                handles += (x.handle for x, writes in op.accesses if writes)
            elif op.kind == "call" and op.attr in ("python", "function"):
                handles += _list_handles(op)
        return self.find_sources(*handles)


def _list_handles(op: Op) -> list[Op]:
    return [x for x in op.args if x.type is HANDLE]
