"""The forward pass of a gradient: the function itself, with all that fills the tape."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import (
    BOOL,
    HANDLE,
    INT64,
    POINTER,
    Array,
    Block,
    Function,
    Op,
    Variable,
    count_words,
    walk,
)
from nd4py._backend.statements import compute_strides, count_elements
from nd4py._core.scripts.lib import OFFSETS
from nd4py._script.autodiff.copying import Copier, map_array, write_array
from nd4py._script.autodiff.residuals import Record, Residuals, get_counter, list_writes
from nd4py._script.autodiff.structure import number_words
from nd4py._script.autodiff.unit import Unit, read_fields
from nd4py._script.semantics.types import ArrayType

# What a word of a loop's state is, as in _core/scripts/checkpoints.pxi.
_PLAIN, _KEPT, _SAVED, _WRITTEN, _SHADOW, _COUNTER = range(6)


def view_saved(b: Builder, address: Op, like: Array) -> Array:
    """Return the array on the tape that has the old elements of another."""
    return Array(
        b.const(0, HANDLE),
        address,
        like.shape,
        compute_strides(b, like.shape, like.dtype),
        like.dtype,
    )


class LoopState:
    """The values from before a loop that it uses and the variables that it passes on, each with its shadow."""

    def __init__(self, residuals: Residuals, loop: Op) -> None:
        structure, ops = residuals.structure, list(walk(loop.blocks[0]))
        inside, used = {loop, *ops}, [x for op in ops for x in op.args]
        for x, _ in (access for op in ops for access in op.accesses or ()):
            map_array(x, lambda op: used.append(op) or op, x.handle)  # type: ignore[func-returns-value]
            used.append(x.handle)
        own = {op.attr: None for op in ops if op.kind in ("get", "set")}
        outer = {
            op.attr for op in structure.loops if op.kind in ("get", "set") and op not in inside
        }
        self.variables = [x for x in own if x in outer]
        self.values = [x for x in dict.fromkeys(used) if x not in inside and x.kind != "const"]
        counters = set(map(get_counter, ops))
        read = {
            structure.find_class(x.handle)
            for op in ops
            for x, writes in op.accesses or ()
            if not writes or op.attr in ("plan", "python")
        }
        self.parts: list[tuple[Any, bool]] = []  # and whether it is the shadow
        self.kinds: list[int] = []
        state: list[Any] = [*self.values, *self.variables]
        for x in state:
            self.parts.append((x, False))
            if x.type is not HANDLE:
                self.kinds += [_COUNTER if x in counters else _PLAIN] * count_words(x.type)
                continue
            group = structure.find_class(x)
            is_written = group in residuals.written[None]
            self.kinds.append(_KEPT if not is_written else _SAVED if group in read else _WRITTEN)
            if x in residuals.activity:
                self.parts.append((x, True))
                self.kinds.append(_SHADOW)


class Recorder(Copier):
    """A shadow is what the run-time support makes for a buffer. That of a float in a list is a cell on the tape."""

    def __init__(
        self, b: Builder, residuals: Residuals, copies: dict[Function, Function], tape: Op
    ) -> None:
        super().__init__(b, residuals.activity, copies)
        self.residuals, self.tape, self.records = residuals, tape, list[Record]()
        self._cells: list[Op] = []  # of the current op

    def _call(self, routine: str, *args: Op, results: Sequence[Any] = ()) -> list[Op]:
        return self.b.read_words(self.b.call(routine, [self.tape, *args], accesses=()), results)

    def _reserve(self, size: Op | int) -> Op:
        return self._call("reserve", self.b.lift(size), results=[POINTER])[0]

    def _is_recorded(self, op: Op, role: Hashable) -> bool:
        return (op, role) in self.records[-1].layout.slots

    def _record(self, op: Op, role: Hashable, value: Op) -> None:
        self.records[-1].store(self.b, (op, role), value)

    def begin_function(self, function: Function) -> Op:
        """Make the record of a call, and return its address."""
        layout = self.residuals.get_layout(function)
        self.records = [Record(layout, self._reserve(layout.size))]
        return self.records[0].address

    def read_inputs(self, unit: Unit) -> None:
        """Read the words of the inputs, and give the active arrays their shadows."""
        b = self.b
        for leaf in unit.inputs:
            fields, shadow = read_fields(b, leaf), None
            if isinstance(leaf.type, ArrayType):
                self._keep(leaf.place, fields[0])
                if leaf.place in self.activity:
                    size = count_elements(
                        b, [*fields[2:][: leaf.type.rank], b.const(leaf.type.dtype.width)]
                    )
                    (shadow,) = self._call("shadow", fields[1], size, results=[HANDLE])
            for word, field in number_words(fields):
                self.inputs[leaf.place[0], leaf.place[1] + word] = field, None if word else shadow
                self.records[0].store(b, (leaf.place[0], leaf.place[1] + word), field)
            if shadow:
                self.records[0].store(b, (leaf.place, "shadow"), shadow)

    def _keep(self, x: Hashable, handle: Op) -> None:
        if self.structure.find_class(x) in self.residuals.reads:
            self._call("keep", handle)

    def list_extras(self, function: Function, is_result: bool) -> list[Op]:
        return [self.records[0].address if is_result else self.tape]

    def make_item(self, op: Op, x: Op) -> list[Op]:
        b, cell = self.b, self._reserve(16)
        b.add("store", None, b.const(0, HANDLE), cell, b.const(0, x.type), accesses=())
        self._record(op, (x, len(self._cells)), cell)
        self._cells.append(cell)
        return [cell, *[b.const(0)] * (count_words(x.type) - 1)]

    def read_item(self, op: Op, handle: Op, address: Op) -> None:
        self._record(op, "cell", self.b.add("load", POINTER, handle, address))

    def copy_block(self, block: Block, end: int | None = None) -> None:
        for op in block:
            if self._is_recorded(op, "passed"):
                self._record(op, "passed", self.b.const(False, BOOL))
        super().copy_block(block, end)

    def visit(self, op: Op) -> None:
        b, self._cells = self.b, []
        if (
            op.kind == "jump" and op.attr not in self.values
        ):  # only a loop's last iteration leaves it
            b.add("unreachable")
            return
        for number, x in enumerate(list_writes(op)):
            if self._is_recorded(op, number):
                self._record(op, number, self._save(self.get_array(x)))
        if op.kind in ("for", "loop"):
            self._record_loop(op)
        else:
            super().visit(op)
            self._note_result(op)
        self._record(op, "passed", b.const(True, BOOL))

    def _save(self, x: Array) -> Op:
        b = self.b
        if not x.shape:
            return b.load(x)
        address = self._reserve(count_elements(b, [*x.shape, b.const(x.dtype.width)]))
        write_array(b, view_saved(b, address, x), x, is_new=True)
        return address

    def _note_result(self, op: Op) -> None:
        b, new = self.b, self.get(op)
        if op.kind == "allocate" or (op.kind == "own" and op.args[0].args[0].detail):
            self._keep(op, new)
            if op in self.activity:
                self.shadows[op] = self._make_shadow(op, new)
        elif op.attr == "function" and self._is_recorded(op, "record"):
            end = self.place_shadows(op.args[0].attr, True)[1]
            self._record(op, "record", b.read_words(new, [POINTER], end)[0])
        self.records[-1].store(b, op, new)
        if op in self.shadows:
            self._record(op, "shadow", self.shadows[op])

    def _make_shadow(self, op: Op, handle: Op) -> Op:
        b, shadow = self.b, Variable(HANDLE)
        address = b.add("address", POINTER, handle)
        if op.kind == "allocate" or not op.args[0].args[0].detail.is_eager:
            size = handle.args[0] if op.kind == "allocate" else b.const(-1)
            return self._call("shadow", address, size, results=[HANDLE])[0]
        self._record(op, "is new", is_new := self.pass_shadow_of_view(op, shadow))
        with b.when(is_new):
            b.set(shadow, self._call("shadow", address, b.const(-1), results=[HANDLE])[0])
        return b.get(shadow)

    # Loops

    def _copy_iteration(self, loop: Op, record: Record) -> None:
        self.records.append(record)
        self.copy_block(loop.blocks[0])
        self.records.pop()

    def _record_loop(self, op: Op) -> None:
        b, layout = self.b, self.residuals.get_layout(op)
        address = b.const(0, POINTER)
        if not layout.is_linked:
            count = self.get(op.args[0])
            if layout.slots:
                size = b.checked(
                    "multiply",
                    count,
                    b.const(layout.size - 8),
                    MemoryError,
                    "the loop is too long to record",
                )
                self._record(op, "records", address := self._reserve(size))
            with b.inside((new := self.copy_op(op)).blocks[0]):
                self._copy_iteration(op, Record(layout, address, count, new))
            return
        last, checkpoints = Variable(POINTER), None
        b.set(last, address)
        self._record(op, "count", b.const(0))
        if self.residuals.has_checkpoints(op):
            kinds = LoopState(self.residuals, op).kinds
            call = b.call("checkpoints", [self.tape], b.make_site(inputs=[len(kinds), *kinds]), ())
            self._record(op, "checkpoints", checkpoints := b.read_words(call, [POINTER])[0])
        self._record(op, "records", address)
        with b.inside((new := self.copy_op(op)).blocks[0]):
            address = self._link_record(op, last, checkpoints)
            self._record(op, "count", b.apply("add", new, 1))
            self._record(op, "records", address)
            self._copy_iteration(op, Record(layout, address))

    def _link_record(self, loop: Op, last: Variable, checkpoints: Op | None) -> Op:
        b, layout, nothing = self.b, self.residuals.get_layout(loop), self.b.const(0, HANDLE)
        if not layout.slots:
            return b.const(0, POINTER)
        if checkpoints:
            fields = (b.add("address", POINTER, self.tape), "bytes"), (checkpoints, "limit")
            used, limit = (
                b.add("load", INT64, nothing, b.offset(x, OFFSETS[name]), accesses=())
                for x, name in fields
            )
            with b.when(b.apply("greater", used, limit)):
                state = LoopState(self.residuals, loop)
                words = list(self._list_state(state))
                given = checkpoints, self.get(loop), b.get(last)
                moved = self._call("snapshot", *given, *words, results=[x.type for x in words])
                for (x, is_shadow), word in zip(state.parts, moved, strict=True):
                    if is_shadow and isinstance(x, Variable):
                        b.set(self.get_variable(x, True), word)
        address = self._reserve(layout.size)
        b.add("store", None, nothing, address, b.get(last), accesses=())
        b.set(last, address)
        return address

    def _list_state(self, state: LoopState) -> Iterator[Op]:
        for x, is_shadow in state.parts:
            if isinstance(x, Variable):
                yield self.b.get(self.get_variable(x, is_shadow))
            else:
                yield self.get_shadow(x) if is_shadow else self.get(x)

    def replay(
        self, loop: Op, checkpoints: Op, words: Op, first: Op, end: Op, last: Variable
    ) -> None:
        """Run some iterations of a loop again, from the state in a snapshot. `last` gets their last record."""
        b, state, word = self.b, LoopState(self.residuals, loop), 0
        for x, is_shadow in state.parts:
            value = b.add(
                "load", x.type, b.const(0, HANDLE), b.offset(words, 8 * word), accesses=()
            )
            word += count_words(x.type)
            if isinstance(x, Variable):
                b.set(self.get_variable(x, is_shadow), value)
            else:
                (self.shadows if is_shadow else self.values)[x] = value
        new = b.add("for", INT64, b.apply("subtract", end, first), site=b.make_site(), blocks=([],))
        with b.inside(new.blocks[0]):
            self.values[loop] = b.apply("add", first, new)
            address = self._link_record(loop, last, checkpoints)
            self._copy_iteration(loop, Record(self.residuals.get_layout(loop), address))
        b.call("join", [checkpoints, *self._list_state(state)])
        for variable in self.variables.values():
            if variable.type is HANDLE:
                b.set(variable, b.const(0, HANDLE))
