"""Forward mode. The shadow of a float is its tangent, and that of a buffer is a buffer of tangents.

The result is ordinary IR, which can be differentiated again in either mode.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from typing import Any

from nd4py._backend.elementwise import Node
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, Array, Function, Op, Variable
from nd4py._backend.ir.passes import flatten_function
from nd4py._backend.layouts import ANY_ORDER
from nd4py._backend.statements import (
    Expression,
    make_leaf,
    make_reduction,
    reduce_all,
    run_statement,
)
from nd4py._core.scripts.lib import OFFSETS
from nd4py._script.autodiff import calls
from nd4py._script.autodiff.activity import FORMULAS, Activity
from nd4py._script.autodiff.copying import (
    GLOBAL_IN_RECURSION,
    Copier,
    copy_array,
    list_outputs,
    map_array,
    map_expression,
    write_array,
)
from nd4py._script.autodiff.formulas import add_terms, apply_partial, share_among_extremes
from nd4py._script.autodiff.structure import Structure, number_words
from nd4py._script.autodiff.unit import Leaf, Unit, is_inexact_type, read_input, refuse
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import flatten, unflatten
from nd4py._script.semantics.types import ArrayType
from nd4py._script.semantics.values import Number, Value


class _Forward(Copier):
    def __init__(self, b: Builder, activity: Activity, copies: dict[Function, Function]) -> None:
        super().__init__(b, activity, copies)
        self._tangents: dict[Op, Value] = {}  # of each result of the library, by its first word

    def has_shadow(self, x: Hashable, kind: Any) -> bool:
        return (kind is HANDLE or is_inexact_type(kind)) and x in self.activity

    def make_item(self, op: Op, x: Op) -> list[Op]:
        return [self.get_shadow(x)]

    def read_item(self, op: Op, handle: Op, address: Op) -> None:
        self.shadows[op] = self.b.add("load", op.type, handle, address)

    def shift_array(self, x: Array, shadow: Op) -> Array:
        """Return the part of another buffer that lies as an array does in its own."""
        b = self.b
        distance = b.apply("subtract", b.cast(shadow, INT64), b.cast(x.handle, INT64))
        return map_array(x, lambda op: op, shadow, lambda data: b.offset(data, distance))

    def get_tangents(self, x: Array) -> Array:
        """Return the shadow of an active array."""
        return self.shift_array(self.get_array(x), self.shadows[x.handle])

    def visit(self, op: Op) -> None:
        b, is_active = self.b, op in self.activity
        if op.kind == "store" and self._is_active(x := op.accesses[0].array):  # type: ignore[index]
            b.store(self.get_tangents(x), self.get_shadow(op.args[2]))
        elif op.attr == "statement" and not op.detail.reduction:
            self._assign(op)
        elif op.kind == "call" and op.attr != "statement" and op.detail:
            self._call_library(op)
        super().visit(op)
        if op.attr == "statement" and op.detail.reduction and self._is_active(op.detail.target):
            self._reduce(op, make_leaf(self.get_array(op.detail.target)))
        elif is_active:
            self._derive(op)

    def _is_active(self, x: Array) -> bool:
        return is_inexact_type(x.dtype) and x.handle in self.activity

    def _derive(self, op: Op) -> None:
        b, found = self.b, None
        if op.kind in FORMULAS:
            found = self._sum_partials(op, [self.shadows.get(x) for x in op.args], self.get)
        elif op.kind == "load" and op.accesses:
            found = b.load(self.get_tangents(op.accesses[0].array))
        elif op.kind == "allocate":
            found = b.add("allocate", HANDLE, self.get(op.args[0]), site=b.make_site())
        elif op.kind == "word" and op.args[0].attr == "statement":
            found = self._reduce(op.args[0], self.get(op))
        elif op.kind == "word" and op.type is not HANDLE and op in self._tangents:
            found = self._tangents[op].op
        elif op.kind == "own" and op.args[0].args[0].detail:
            found = self._take_result(op)
        if found:
            self.shadows[op] = found

    def _sum_partials(self, x: Any, tangents: Sequence[Node | None], read: Any) -> Node | None:
        terms = [
            apply_partial(self.b, x, place, seed, read, True)
            for place, seed in enumerate(tangents)
            if seed is not None
        ]
        return add_terms(self.b, terms)

    def _derive_expression(self, source: Any) -> Node | None:
        read = functools.partial(map_expression, get=self.get, get_array=self.get_array, known={})

        @functools.cache
        def derive(x: Any) -> Node | None:
            if not self.activity.is_varied(x):
                return None
            if not isinstance(x, Expression):
                return self.shadows.get(x)
            if x.kind == "leaf":
                return make_leaf(self.get_tangents(x.attr))
            return self._sum_partials(x, list(map(derive, x.args)), read)

        return derive(source)

    def _assign(self, op: Op) -> None:
        """This comes first, while the operands are as the statement finds them."""
        target = op.detail.target
        if self._is_active(target):
            tangent = self._derive_expression(op.detail.source) or self.b.const(0, target.dtype)
            run_statement(self.b, self.get_tangents(target), tangent, op.detail.is_new)

    def _reduce(self, op: Op, result: Node) -> Op | None:
        b, statement = self.b, self.get(op).detail
        if (tangent := self._derive_expression(op.detail.source)) is None:
            return None
        if statement.reduction.function != "add":
            tangent = share_among_extremes(b, statement, result, tangent)
        reduction = make_reduction(b, "sum", statement.reduction.axes, statement.target.dtype)
        if isinstance(result, Op):
            return reduce_all(b, tangent, statement.target.shape, reduction)
        run_statement(b, self.get_tangents(op.detail.target), tangent, True, reduction)
        return None

    def _call_library(self, op: Op) -> None:
        b, call = self.b, op.detail
        tangents: dict[int, Value] = {}
        if op in self.activity:
            calls.check_leaves(op)
            for place, x in enumerate(call.leaves):
                if isinstance(x, Number) and x.op in self.shadows:
                    tangents[place] = Number(self.shadows[x.op])
                elif isinstance(x, Array) and self._is_active(x):
                    tangents[place] = self.get_tangents(x)
        outputs = list_outputs(self.activity, op)
        if tangents:
            found = calls.call_tangent(
                b, self.copy_detail(call), list(tangents), list(tangents.values())
            )
        else:
            found = [Number(b.const(0, x.dtype)) for x in outputs]
        for x, tangent in zip(outputs, found, strict=True):
            if not any(x is call.leaves[place] for place in call.written):
                self._tangents[x.op if isinstance(x, Number) else x.handle] = tangent
            elif self._is_active(x):
                write_array(b, self.get_tangents(x), tangent)

    def _take_result(self, op: Op) -> Op | None:
        """Return a shadow for a result of the library: that of an array that it is a view of, or a new one."""
        b, word, handle = self.b, op.args[0], self.get(op)
        call, shadow = word.args[0], Variable(HANDLE)
        if word not in self._tangents:
            return None
        (result,) = (
            x for x in list_outputs(self.activity, call) if getattr(x, "handle", None) is word
        )
        with b.when(self.pass_shadow_of_view(op, shadow)):
            header = b.offset(b.add("address", POINTER, handle), OFFSETS["capacity"])
            size = b.add("load", INT64, handle, header, accesses=())
            made = b.add("allocate", HANDLE, size, site=b.make_site())
            own = dataclasses.replace(self.get_array(result), handle=handle)
            write_array(b, self.shift_array(own, made), self._tangents[word])
            b.set(shadow, made)
        return b.add("hold", HANDLE, b.get(shadow))

    def read_inputs(
        self, unit: Unit, tangents: dict[int, Leaf]
    ) -> list[tuple[Value, Value | None]]:
        """Return the inputs and their tangents. An active or written one is copied, to start a buffer."""
        b, values = self.b, []
        for place, leaf in enumerate(unit.inputs):
            x, shadow = read_input(b, leaf), None
            if leaf.place in self.activity and is_inexact_type(leaf.type):
                shadow = (
                    read_input(b, tangents[place])
                    if place in tangents
                    else Number(b.const(0, x.dtype))
                )
            if isinstance(x, Array) and (shadow or place in unit.written):
                if leaf.place[0] == "hidden" and len(unit.functions) > 1:
                    raise refuse(GLOBAL_IN_RECURSION, unit.functions[1].body[-1].location)
                x, shadow = copy_array(b, x, x), shadow and copy_array(b, x, shadow)
            first = flatten(b, shadow, leaf.type)[0] if shadow else None
            for word, field in number_words(flatten(b, x, leaf.type)):
                self.inputs[leaf.place[0], leaf.place[1] + word] = field, None if word else first
            values.append((x, shadow))
        return values

    def list_outputs(self, unit: Unit, inputs: list[Any]) -> list[tuple[Value, Value | None]]:
        """Return each output, and its tangent if it has one."""
        fields = iter(self.structure.returns[self.structure.root])
        outputs: list[tuple[Value, Value | None]] = []
        for kind in unit.results:
            own = [next(fields) for _ in types.list_fields(kind)]
            x, shadow = unflatten(self.b, kind, map(self.get, own)), self.shadows.get(own[0])
            if shadow is None or not is_inexact_type(kind):
                outputs.append((x, None))
            else:
                outputs.append(
                    (x, self.shift_array(x, shadow) if isinstance(x, Array) else Number(shadow))
                )
        return [*outputs, *(inputs[place] for place in unit.written)]


def derive_tangents(unit: Unit, needs: Sequence[bool]) -> Unit:
    """Return the unit that also takes a tangent for each needed input, and gives one for each inexact output."""
    activity = Activity(Structure(unit), needs)
    root, *others = copies = {function: Function() for function in unit.functions}
    for function in others:
        _Forward(Builder(copies[function].body), activity, copies).copy_block(function.body)
    places = [place for place, needed in enumerate(needs) if needed]
    inputs = unit.extend_inputs([unit.inputs[place].type for place in places])
    b = Builder(copies[root].body)
    forward = _Forward(b, activity, copies)
    given = forward.read_inputs(unit, dict(zip(places, inputs[len(needs) :], strict=True)))
    forward.copy_block(root.body, -1)
    outputs = list(zip(unit.list_outputs(), forward.list_outputs(unit, given), strict=True))
    results = [(kind, x) for kind, (x, _) in outputs]
    for kind, (x, tangent) in outputs:
        if is_inexact_type(kind):
            results.append((kind, tangent or _make_zeros(b, x)))
    b.add("return", None, *(field for kind, x in results for field in flatten(b, x, kind)))
    for function in copies.values():
        flatten_function(function)
    kinds = [
        dataclasses.replace(kind, order=ANY_ORDER) if isinstance(kind, ArrayType) else kind
        for kind, _ in results
    ]
    return Unit(
        f"the derivative of {unit.name}", list(copies.values()), inputs, kinds, [], unit.kept
    )


def _make_zeros(b: Builder, like: Value) -> Value:
    zeros = Number(b.const(0, like.dtype))
    return copy_array(b, like, zeros) if isinstance(like, Array) else zeros
