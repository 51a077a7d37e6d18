"""The backward pass of a gradient. It visits the ops in reverse, and undoes the writes that it must."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._backend.elementwise import HALVES, Node, combine, get_dtype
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
)
from nd4py._backend.statements import (
    Expression,
    accumulate,
    compute_array,
    estimate_cost,
    make_leaf,
    make_reduction,
    reduce_all,
    run_statement,
    walk_expression,
)
from nd4py._script.autodiff import calls
from nd4py._script.autodiff.activity import FORMULAS
from nd4py._script.autodiff.copying import copy_array, list_outputs, map_expression, write_array
from nd4py._script.autodiff.formulas import (
    add_terms,
    apply_partial,
    may_be_infinite,
    select_nonzero,
    share_among_extremes,
)
from nd4py._script.autodiff.forward_pass import view_saved
from nd4py._script.autodiff.residuals import Level, Record, Residuals, Values, list_writes
from nd4py._script.autodiff.structure import LIST_CALLS
from nd4py._script.autodiff.unit import HALF_FLOATS, is_inexact_type, refuse
from nd4py._script.semantics.values import Number, Value

_DONE, _FIRST_SEGMENT, _REPLAY = range(3)  # as in _core/scripts/checkpoints.pxi
_COSTLY = 8  # an adjoint that several arrays share is computed once from this cost on
Replay = tuple[
    Block, Op, Op, Op, Op, Op, Op, Variable
]  # the block, the tape, and the arguments of `Recorder.replay`


def _is_same_view(x: Array, y: Array) -> bool:
    return (x.data, x.shape, x.strides, x.dtype) == (y.data, y.shape, y.strides, y.dtype)


def _conjugate(b: Builder, x: Node) -> Node:
    return combine(b, "apply", "conj", get_dtype(x), x) if get_dtype(x).is_complex else x


def conjugate(b: Builder, x: Value) -> Value:
    """Convert between a gradient as the library has it and an adjoint here.

    The parts of a complex adjoint are the derivatives by the two parts, so that `real` and `imag` can view it.
    """
    if not x.dtype.is_complex:
        return x
    if isinstance(x, Number) or not x.shape:
        return Number(_conjugate(b, x.op if isinstance(x, Number) else b.load(x)))
    return compute_array(b, _conjugate(b, make_leaf(x)), x.shape, x.dtype)


class Reverser:
    """Builds the backward pass of one function. `reversals` has that of each recursive one."""

    def __init__(
        self,
        b: Builder,
        residuals: Residuals,
        reversals: dict[Function, Function],
        tape: Op,
        record: Record,
    ) -> None:
        self.b, self.residuals, self.reversals, self.tape = b, residuals, reversals, tape
        self.activity, self.structure = residuals.activity, residuals.structure
        self.values = Values(b, residuals, record)
        self.replays: list[Replay] = []
        self.inputs: dict[Any, Variable] = {}  # the adjoint of each float that the function takes
        # An adjoint is a sum of ops within a straight piece of code, and a variable beyond it. That is 0 unless in use.
        self._sums: dict[Op, Op | None] = {}
        self._variables: dict[Op | Variable, Variable] = {}

    # Scalars

    def _add_to_variable(self, variable: Variable, term: Op) -> None:
        self.b.set(variable, self.b.apply("add", self.b.get(variable), term))

    def _take_variable(self, variable: Variable) -> Op:
        value = self.b.get(variable)
        self.b.set(variable, self.b.const(0, variable.type))
        return value

    def add_adjoint(self, op: Op, term: Op | None) -> None:
        """Add a term to the adjoint of a scalar."""
        if term is None or op not in self.activity:
            return
        if op.type in HALVES:
            raise refuse(HALF_FLOATS, self.b.location)
        if op in self._sums:
            self._sums[op] = add_terms(self.b, [self._sums[op], term])
        else:
            self._add_to_variable(self._variables.setdefault(op, Variable(op.type)), term)

    def _take_adjoint(self, op: Op) -> Op | None:
        terms = [
            self._sums[op],
            self._take_variable(self._variables[op]) if op in self._variables else None,
        ]
        return add_terms(self.b, terms)

    def _derive(self, x: Any, place: int, seed: Node, read: Callable[[Any], Node]) -> Node | None:
        factors: list[Node] = []

        def read_factor(y: Any) -> Node:
            factors.append(read(y))
            return factors[-1]

        term = apply_partial(self.b, x, place, _conjugate(self.b, seed), read_factor, False)
        term = term and _conjugate(self.b, term)
        return (
            select_nonzero(self.b, seed, term)
            if term and any(map(may_be_infinite, factors))
            else term
        )

    def _reverse_scalar(self, op: Op, adjoint: Op) -> None:
        b = self.b
        if op.kind in FORMULAS:
            for place, x in enumerate(op.args):
                if x in self.activity:
                    self.add_adjoint(x, self._derive(op, place, adjoint, self.values.get))
        elif op.kind == "get":
            self._add_to_variable(self._variables.setdefault(op.attr, Variable(op.type)), adjoint)
        elif op.kind == "load" and op.accesses:
            self.add_to_array(op.accesses[0].array, Number(adjoint))
        elif op.kind == "load":
            nothing, cell = b.const(0, HANDLE), self.values.read_slot(op, "cell", POINTER)
            b.add(
                "store",
                None,
                nothing,
                cell,
                b.apply("add", b.add("load", op.type, nothing, cell), adjoint),
            )
        elif op.args[0].kind == "call":
            self._sums[op] = adjoint  # the call comes next
        else:
            origin = self.structure.find_origin(op)
            self._add_to_variable(self.inputs.setdefault(origin, Variable(op.type)), adjoint)

    # Arrays

    def _is_active(self, x: Array) -> bool:
        if x.dtype in HALVES and x.handle in self.activity:
            raise refuse(HALF_FLOATS, self.b.location)
        return is_inexact_type(x.dtype) and x.handle in self.activity

    def add_to_array(self, x: Array, term: Value) -> None:
        """Add a number, or an array of its shape, to the adjoints of an array."""
        if self._is_active(x):
            self.add_to_adjoints(self.values.get_adjoints(x), term)

    def add_to_adjoints(self, target: Array, term: Value) -> None:
        """The same, for a part of a shadow."""
        b = self.b
        if target.shape:
            accumulate(
                b, target, make_leaf(dataclasses.replace(term, shape=target.shape)), target.shape
            )
        else:
            b.store(
                target,
                b.apply(
                    "add", b.load(target), b.load(term) if isinstance(term, Array) else term.op
                ),
            )

    def _clear_adjoints(self, x: Array) -> None:
        write_array(self.b, self.values.get_adjoints(x), Number(self.b.const(0, x.dtype)))

    def _restore(self, op: Op) -> None:
        b = self.b
        for number, x in enumerate(list_writes(op)):
            if self.residuals.must_restore(op, x):
                target, saved = (
                    self.values.get_array(x),
                    self.values.read_slot(op, number, POINTER if x.shape else x.dtype),
                )
                write_array(b, target, view_saved(b, saved, target) if x.shape else Number(saved))

    def _propagate(self, op: Op, seed: Node, read: Callable[[Any], Node]) -> list[tuple[Any, Node]]:
        """Return the adjoint of each scalar and each array in a statement, for that of the whole expression."""
        b, statement = self.b, op.detail
        terms: dict[Any, list[Node | None]] = {statement.source: [seed]}
        found: list[tuple[Any, Node]] = []
        for x in reversed(list(walk_expression(statement.source))):
            if (
                not self.activity.is_varied(x)
                or (adjoint := add_terms(b, terms.get(x, ()))) is None
            ):
                continue
            if isinstance(x, Expression) and x.kind != "leaf":
                varied = [place for place, arg in enumerate(x.args) if self.activity.is_varied(arg)]
                if len(varied) > 1 and estimate_cost(adjoint) >= _COSTLY:
                    shape = tuple(map(self.values.get, statement.target.shape))
                    adjoint = make_leaf(compute_array(b, adjoint, shape, x.dtype))
                for place in varied:
                    terms.setdefault(x.args[place], []).append(
                        self._derive(x, place, adjoint, read)
                    )
                continue
            x = x.attr if isinstance(x, Expression) else x
            for place, (other, before) in enumerate(found):
                if isinstance(x, Array) and isinstance(other, Array) and _is_same_view(x, other):
                    found[place] = x, add_terms(b, [before, adjoint])
                    break
            else:
                found.append((x, adjoint))
        return found

    def _find_seed(self, op: Op, read: Callable[[Any], Node]) -> Node | None:
        """Return the adjoint of a statement's expression."""
        b, statement, values = self.b, op.detail, self.values
        target, words = statement.target, self.structure.words.get(op)
        seed: Node | None
        if words:
            seed = self._sums.get(words[0])
        else:
            seed = make_leaf(values.get_adjoints(target)) if self._is_active(target) else None
        if seed is None or not self.activity.is_varied(statement.source):
            return None
        if statement.reduction and statement.reduction.function != "add":
            extreme = values.get(words[0]) if words else make_leaf(values.read_array(target, op))
            domain = dataclasses.replace(target, shape=tuple(map(values.get, target.shape)))
            own = dataclasses.replace(statement, target=domain, source=read(statement.source))
            return share_among_extremes(b, own, extreme, seed)
        return seed

    def _reverse_statement(self, op: Op) -> None:
        b, statement, values, target = self.b, op.detail, self.values, op.detail.target
        read = functools.partial(
            map_expression, get=values.get, get_array=lambda x: values.read_array(x, op), known={}
        )
        replaces = not statement.is_new and self._is_active(target)
        if (seed := self._find_seed(op, read)) is None:
            if replaces:
                self._clear_adjoints(target)
            return
        shape, group = (
            tuple(map(values.get, target.shape)),
            self.structure.find_class(target.handle),
        )
        arrays = (
            x.attr
            for x in walk_expression(statement.source)
            if isinstance(x, Expression) and x.kind == "leaf"
        )
        if not statement.is_new and any(
            self.structure.find_class(x.handle) == group and not _is_same_view(x, target)
            for x in arrays
        ):
            seed, replaces = make_leaf(compute_array(b, seed, shape, target.dtype)), False
            self._clear_adjoints(target)
        own = b.const(0, target.dtype)
        for x, adjoint in self._propagate(op, seed, read):
            if not isinstance(x, Array):
                self.add_adjoint(
                    x,
                    reduce_all(
                        b, adjoint, shape, make_reduction(b, "sum", range(len(shape)), x.type)
                    ),
                )
            elif replaces and _is_same_view(x, target):
                own = adjoint
            else:
                accumulate(b, values.get_adjoints(x), adjoint, shape)
        if replaces and own is not seed:
            run_statement(b, values.get_adjoints(target), own)

    # Calls

    def _get_cotangent(self, op: Op, x: Value, is_copied: bool) -> Value:
        """Return the adjoint of an output of the library."""
        b, values = self.b, self.values
        if isinstance(x, Number):
            return Number(self._sums.get(x.op) or b.const(0, x.dtype))
        owner = next((y for y in self._sums if y.kind == "own" and y.args[0] is x.handle), None)
        x = dataclasses.replace(x, handle=owner or x.handle)
        if not self._is_active(x):
            return copy_array(b, values.get_array(x), Number(b.const(0, x.dtype)))
        adjoints = values.get_adjoints(x)
        if not is_copied:
            return adjoints
        copy = copy_array(b, adjoints, adjoints)
        if owner:  # a view has the shadow of its base, where its adjoints are already
            with b.when(b.apply("logical_not", values.read_slot(owner, "is new", BOOL))):
                write_array(b, copy, Number(b.const(0, x.dtype)))
        return copy

    def _get_leaf(self, op: Op, x: Value, is_read: bool, is_copied: bool) -> Value:
        if isinstance(x, Number):
            return Number(self.values.get(x.op) if is_read else self.b.const(0, x.dtype), x.weak)
        array = self.values.read_array(x, op) if is_read else self.values.get_array(x)
        return copy_array(self.b, array, array) if is_copied else array

    def _reverse_library(self, op: Op) -> None:
        call, places = op.detail, list[int]()
        written = [
            x for place, x in enumerate(call.leaves) if place in call.written and self._is_active(x)
        ]
        if op in self.activity:
            calls.check_leaves(op)
            places = [
                place
                for place, x in enumerate(call.leaves)
                if (self._is_active(x) if isinstance(x, Array) else x.op in self.activity)
            ]
        grads: list[Value] = []
        if places:
            if op not in self.residuals.pullbacks:
                self.residuals.pullbacks[op] = calls.trace_pullback(call, places)
            pullback = self.residuals.pullbacks[op]
            is_eager = pullback.plan is None  # Python needs arrays that have buffers of their own
            outputs = list_outputs(self.activity, op)
            leaves = [self.values.get_adjoints(call.leaves[places[0]])] if pullback.updates else []
            leaves += (
                self._get_leaf(op, x, reads, is_eager)
                for x, reads in zip(call.leaves, pullback.reads, strict=True)
            )
            leaves += (conjugate(self.b, self._get_cotangent(op, x, is_eager)) for x in outputs)
            grads = calls.call_pullback(self.b, call, places, pullback, leaves)
        for x in written:
            self._clear_adjoints(x)
        for place, grad in zip(places, grads, strict=False):
            x, grad = call.leaves[place], conjugate(self.b, grad)
            self.add_adjoint(x.op, grad.op) if isinstance(x, Number) else self.add_to_array(x, grad)

    def _reverse_function(self, op: Op) -> None:
        b, structure, function = self.b, self.structure, op.args[0].attr
        results = [
            x
            for x in structure.words.get(op, ())
            if self._is_active_float(structure.find_origin(x), x)
        ]
        if function not in structure.returns:
            return
        seeds = [self._sums.get(x) or b.const(0, x.type) for x in results]
        address = b.add("function", POINTER, attr=self.reversals[function])
        words = [address, self.tape, self.values.read_slot(op, "record", POINTER), *seeds]
        call = b.call("function", words, dataclasses.replace(op.site))  # type: ignore[type-var]
        arguments = [
            x for origin, x in structure.list_passed(op) if self._is_active_float(origin, x)
        ]
        for x, grad in zip(arguments, b.read_words(call, [x.type for x in arguments]), strict=True):
            self.add_adjoint(x, grad)

    def _is_active_float(self, origin: Any, x: Op) -> bool:
        return is_inexact_type(x.type) and origin in self.activity

    def _reverse_call(self, op: Op) -> None:
        if op.attr == "statement":
            self._reverse_statement(op)
        elif op.detail:
            self._reverse_library(op)
        elif op.attr == "function":
            self._reverse_function(op)
        elif op.attr in LIST_CALLS and op.args[0] in self.activity:
            for number, x in enumerate(x for x in op.args if is_inexact_type(x.type)):
                if x in self.activity:
                    cell = self.values.read_slot(op, (x, number), POINTER)
                    self.add_adjoint(x, self.b.add("load", x.type, self.b.const(0, HANDLE), cell))

    # Control flow

    def _reverse_op(self, op: Op) -> None:
        b = self.b
        b.location = op.location
        self._restore(op)
        if is_inexact_type(op.type) and op in self.activity:
            if adjoint := self._take_adjoint(op):
                self._reverse_scalar(op, adjoint)
        elif op.kind == "set" and is_inexact_type(op.attr.type) and op.attr in self.activity:
            variable = self._variables.setdefault(op.attr, Variable(op.attr.type))
            self.add_adjoint(op.args[0], self._take_variable(variable))
        elif op.kind == "store" and self._is_active(x := op.accesses[0].array):  # type: ignore[index]
            self.add_adjoint(op.args[2], b.load(self.values.get_adjoints(x)))
            self._clear_adjoints(x)
        elif op.kind == "allocate" and op in self.activity:
            b.call("close", [self.values.get_shadow(op)], accesses=())
        elif op.kind == "call":
            self._reverse_call(op)
            self._close_results(op)
        elif op.kind == "scope":
            self.reverse_block(op.blocks[0])
        elif op.kind == "if":
            self._reverse_branches(op.blocks, lambda: self.values.get(op.args[0]))
        elif op.kind in ("for", "loop"):
            self._reverse_loop(op)

    def _close_results(self, call: Op) -> None:
        for op in self._sums if call.attr == "plan" else ():
            if op.kind == "own" and op.args[0].args[0] is call and op in self.activity:
                self.b.call("close", [self.values.get_shadow(op)], accesses=())

    def _reverse_branches(self, blocks: Sequence[Block], get_condition: Callable[[], Op]) -> None:
        """The condition is recorded only if something depends on it."""
        arms: list[Block] = [[] for _ in blocks]
        for block, arm in zip(blocks, arms, strict=True):
            with self.b.inside(arm):
                self.reverse_block(block)
        if any(arms):
            for target, arm in zip(self.b.add_branch(get_condition()), arms, strict=False):
                target += arm

    def reverse_block(self, block: Block, begin: Callable[[], None] = lambda: None) -> None:
        """Append the adjoint of a block. `begin` gives its last ops their adjoints."""
        find_exits = self.residuals.find_exits
        end = next((n + 1 for n, op in enumerate(block) if find_exits(op)), len(block))
        if block[end:]:
            self._reverse_branches(
                [block[end:]], lambda: self.values.read_slot(block[end - 1], "passed", BOOL)
            )
        outer, self._sums = self._sums, dict.fromkeys(block[:end])
        begin()
        for op in reversed(block[:end]):
            if op.blocks:
                own, self._sums = self._sums, {}
                self._reverse_op(op)
                self._sums = own
            else:
                self._reverse_op(op)
        self._sums = outer

    def _reverse_loop(self, op: Op) -> None:
        b, values, layout = self.b, self.values, self.residuals.get_layout(op)
        is_counted = self.residuals.is_counted(op)
        before, head, body = b.reserve(), list[Op](), list[Op]()
        new, counter = (
            Op("for", INT64, site=b.make_site(), blocks=([],)),
            Op("apply", INT64, attr="subtract"),
        )
        following = Variable(POINTER)

        def get_count() -> Op:
            return values.get(op.args[0]) if is_counted else values.read_slot(op, "count", INT64)

        @functools.cache
        def make_record() -> Record:
            if not layout.is_linked:
                return Record(
                    layout, values.read_slot(op, "records", POINTER), get_count(), counter
                )
            with b.inside(head, follows=False):
                address = b.get(following)
                b.set(following, b.add("load", POINTER, b.const(0, HANDLE), address, accesses=()))
            return Record(layout, address)

        values.levels.append(Level(op, make_record, counter, before))
        with b.inside(body):
            self.reverse_block(op.blocks[0])
        values.levels.pop()
        b.location = op.location
        if not body:
            b.block.pop()
            return

        def repeat(first: Op, end: Op) -> None:
            new.args, counter.args = (
                (b.apply("subtract", end, first),),
                (b.apply("subtract", end, 1), new),
            )
            new.blocks[0].extend([counter, *head, *body])
            b.block.append(new)

        if head:
            b.set(following, values.read_slot(op, "records", POINTER))
        if self.residuals.has_checkpoints(op):
            self._reverse_segments(op, get_count(), following, repeat)
        else:
            repeat(b.const(0), get_count())

    def _reverse_segments(
        self, op: Op, count: Op, following: Variable, repeat: Callable[[Op, Op], None]
    ) -> None:
        b, end = self.b, Variable(INT64)
        checkpoints = self.values.read_slot(op, "checkpoints", POINTER)
        b.set(end, count)
        loop = Op("loop", INT64, site=b.make_site(), blocks=([],))
        scope = b.add("scope", blocks=([loop, Op("unreachable")],))
        with b.inside(loop.blocks[0]):
            repeat(b.read_words(b.call("segment", [checkpoints]), [INT64])[0], b.get(end))
            call = b.call("rewind", [self.tape, checkpoints])
            stage, stop, first, words = b.read_words(call, [INT64, INT64, INT64, POINTER])
            (record,) = b.read_words(call, [POINTER], 2)
            b.jump_if(b.apply("equal", stage, _DONE), scope)
            b.set(end, stop)
            again, kept = b.add_branch(b.apply("equal", stage, _REPLAY))
            with b.inside(kept):
                b.set(following, record)
            self.replays.append((again, self.tape, op, checkpoints, words, first, stop, following))
