"""Control flow on abstract values: branches, merges, loops, and cases for the members of a union.

Types at the head of a loop, of a list's items and of a recursive function's result are not known when they
are first needed. They start narrow and are remembered; if one has to grow, the script is translated again.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nd4py._backend.ir.builder import Builder, Unreachable
from nd4py._backend.ir.nodes import HANDLE, INT64, Block, Location, Op, Variable
from nd4py._script.semantics.fields import flatten, get_type, unflatten
from nd4py._script.semantics.types import NEVER, Type, list_fields, unify
from nd4py._script.semantics.values import UNBOUND, Const, PythonError, Union, Value

State = dict[str, Value]


@dataclass
class Knowledge:
    """What lasts from one translation of a script to the next."""

    types: dict[Hashable, Any] = field(default_factory=dict)
    has_grown: bool = False
    is_differentiated: bool = False  # which calls for other code for some functions

    def widen(self, key: Hashable, kind: Type) -> bool:
        """Let a remembered type hold another, and return whether it did already."""
        before = self.types.get(key, NEVER)
        self.types[key] = unify(before, kind)
        return bool(self.types[key] == before)


@dataclass
class Findings:
    """What one translation collects besides the IR."""

    notes: list[tuple[Location, str]] = field(default_factory=list)
    kept: list[Any] = field(default_factory=list)  # objects that layouts name
    writes: bool = False
    uses_order: bool = False  # whether strides may decide if something is a view or a copy


class Cell:
    """The variables that hold a value of one type."""

    def __init__(self, b: Builder, kind: Type) -> None:
        self.b, self.type = b, kind
        self.variables = [Variable(field) for field in list_fields(kind)]

    def write(self, x: Value) -> None:
        """Store a value that the type holds."""
        for variable, op in zip(self.variables, flatten(self.b, x, self.type), strict=True):
            self.b.set(variable, op)

    def read(self) -> Value:
        """Return the value, which later writes leave alone."""
        fields = list(map(self.b.get, self.variables))
        return unflatten(self.b, self.type, iter(hold_handles(self.b, fields)))


def hold_handles(b: Builder, fields: Sequence[Op], kind: str = "hold") -> list[Op]:
    """Give each handle a slot, which takes a reference, or with "own" takes over the one that came."""
    return [b.add(kind, HANDLE, x) if x.type is HANDLE else x for x in fields]


def _are_same(a: Value, b: Value) -> bool:
    if isinstance(a, Const) and isinstance(b, Const):
        is_plain = type(a.value) in (bool, int, str) and type(a.value) is type(b.value)
        return a.value is b.value or (is_plain and a.value == b.value)
    return a is b


class Merge:
    """A scope that several edges leave. After it, each name has the value of the edge that was taken."""

    def __init__(self, b: Builder, before: Mapping[str, Value] | None = None) -> None:
        self.b, self.before, self.depth = b, before or {}, b.loop_depth
        self.scope = b.add("scope", blocks=([],))
        self.edges: list[tuple[Block, State]] = []
        self.leaves_loop = False

    @contextlib.contextmanager
    def enter(self) -> Iterator[None]:
        """Build the scope's body, every path of which must end in `leave` or an error."""
        with self.b.inside(self.scope.blocks[0]), contextlib.suppress(Unreachable):
            yield

    def leave(self, state: State) -> None:
        """End the current block with a jump."""
        self.edges.append((self.b.reserve(), dict(state)))
        self.leaves_loop |= self.b.loop_depth > self.depth
        self.b.add("jump", attr=self.scope)
        raise Unreachable

    def finish(self) -> State:
        """Return the merged names."""
        if not self.edges:
            self.b.add("unreachable")
            raise Unreachable
        merged = {}
        for name in dict.fromkeys(name for _, state in self.edges for name in state):
            values = [state.get(name, UNBOUND) for _, state in self.edges]
            first = values[0]
            # A loop may be emitted twice, so no op of its body is visible after it.
            is_visible = (
                not self.leaves_loop or isinstance(first, Const) or first is self.before.get(name)
            )
            if is_visible and all(_are_same(first, x) for x in values):
                merged[name] = first
                continue
            cell = Cell(self.b, functools.reduce(unify, map(get_type, values)))
            for (block, _), x in zip(self.edges, values, strict=True):
                with self.b.inside(block, follows=False), contextlib.suppress(Unreachable):
                    cell.write(x)
            merged[name] = cell.read()
        return merged


class Context:
    """The state of the translation of one function."""

    def __init__(self, b: Builder, knowledge: Knowledge, findings: Findings) -> None:
        self.b, self.knowledge, self.findings = b, knowledge, findings
        self.path: tuple[
            Hashable, ...
        ] = ()  # tells apart the copies of an inlined or unrolled body

    def note(self, text: str) -> None:
        """Say something about the current line, for `explain`."""
        self.findings.notes.append((self.b.location, text))

    def note_write(self) -> None:
        """Memory that others can see has changed."""
        self.b.epoch += 1
        self.findings.writes = True

    @contextlib.contextmanager
    def within(self, step: Hashable) -> Iterator[None]:
        """Build one of several copies of some source."""
        path, location = self.path, self.b.location
        self.path = (*path, step)
        try:
            yield
        finally:
            self.path, self.b.location = path, location

    @contextlib.contextmanager
    def raising(self) -> Iterator[None]:
        """Turn an error that Python would raise into code that raises it."""
        try:
            yield
        except PythonError as error:
            self.b.fail(error.error, error.message.replace("{", "{{").replace("}", "}}"))

    def branch(self, condition: Op, first: Callable[[], Any], second: Callable[[], Any]) -> None:
        """Build two arms, each of which ends its block."""
        if condition.constant is not None:
            (first if condition.constant else second)()
            return
        op = self.b.add("if", None, condition, blocks=([], []))
        location = self.b.location
        for block, arm in zip(op.blocks, (first, second), strict=True):
            with self.b.inside(block), contextlib.suppress(Unreachable), self.raising():
                arm()
            self.b.location = location
        self.b.add("unreachable")
        raise Unreachable

    def choose(
        self, condition: Op, first: Callable[[], Value], second: Callable[[], Value]
    ) -> Value:
        """Return the value of one of two arms."""
        if condition.constant is not None:
            return (first if condition.constant else second)()
        merge = Merge(self.b)
        with merge.enter():
            self.branch(
                condition, lambda: merge.leave({"": first()}), lambda: merge.leave({"": second()})
            )
        return merge.finish()[""]

    def switch(self, number: Op, arms: Sequence[Callable[[], Value]], first: int = 0) -> Value:
        """Return the value of the arm with this number, which is in range."""
        if len(arms) == 1:
            return arms[0]()
        is_first = self.b.apply("equal", number, first)
        return self.choose(is_first, arms[0], lambda: self.switch(number, arms[1:], first + 1))

    def split(self, function: Callable[..., Value], *values: Value) -> Value:
        """Return `function(*values)`, with a case for each member of the values that are unions."""
        place = next((place for place, x in enumerate(values) if isinstance(x, Union)), None)
        if place is None:
            return function(*values)
        union = values[place]

        def call(member: Value) -> Value:
            return self.split(function, *(member if x is union else x for x in values))

        return self.switch(union.tag, [functools.partial(call, x) for x in union.members])

    def repeat(
        self,
        key: Hashable,
        count: Op | None,
        carried: State,
        step: Callable[[Op, State], State],
    ) -> State:
        """Build a loop of `count` iterations, or an endless one, and return the carried names after it.

        `step(counter, state)` builds the body and gives the next state.
        """
        b, keys = self.b, {name: (self.path, key, name) for name in carried}
        cells = {}
        for name, x in carried.items():
            self.knowledge.widen(keys[name], get_type(x))
            cells[name] = Cell(b, self.knowledge.types[keys[name]])
            cells[name].write(x)
        args = () if count is None else (count,)
        loop = b.add(
            "loop" if count is None else "for", INT64, *args, site=b.make_site(), blocks=([],)
        )
        b.epoch, b.loop_depth = b.epoch + 1, b.loop_depth + 1
        with b.inside(loop.blocks[0]), contextlib.suppress(Unreachable), self.raising():
            state = step(loop, {name: cell.read() for name, cell in cells.items()})
            for name, cell in cells.items():
                x = state.get(name, UNBOUND)
                self.knowledge.widen(keys[name], get_type(x))
                if self.knowledge.types[keys[name]] == cell.type:
                    cell.write(x)
                else:
                    self.knowledge.has_grown = True
        b.epoch, b.loop_depth = b.epoch + 1, b.loop_depth - 1
        if count is None:
            b.add("unreachable")
            raise Unreachable
        return {name: cell.read() for name, cell in cells.items()}
