"""Reverse mode: the two passes of a gradient, as two pieces of code around a tape, or as one."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, Array, Block, Function, Op
from nd4py._backend.layouts import ANY_ORDER
from nd4py._backend.statements import compute_strides
from nd4py._script.autodiff.activity import Activity
from nd4py._script.autodiff.backward_pass import Replay, Reverser, conjugate
from nd4py._script.autodiff.copying import copy_array
from nd4py._script.autodiff.forward_pass import Recorder
from nd4py._script.autodiff.residuals import Record, Residuals
from nd4py._script.autodiff.structure import Structure
from nd4py._script.autodiff.unit import Leaf, Unit, is_inexact_type, place_words, read_input
from nd4py._script.semantics import types
from nd4py._script.semantics.fields import flatten
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._script.semantics.values import Number, Value

_WORD = NumberType(INT64, False)


class _Gradient:
    """Builds the passes. The backward one comes first, and again until it needs no more of memory."""

    def __init__(self, unit: Unit, needs: Sequence[bool]) -> None:
        self.unit, self.needs = unit, needs
        self.residuals = Residuals(Activity(Structure(unit), needs))
        self.structure = self.residuals.structure
        self.root, *self.others = unit.functions
        self.reversals = {function: Function() for function in self.others}
        self.copies = {function: Function() for function in self.others}
        self.seeds: list[Type] = [
            dataclasses.replace(x, order=ANY_ORDER) if isinstance(x, ArrayType) else x
            for x in unit.list_outputs()
            if is_inexact_type(x)
        ]
        self.results = [x.type for x, needed in zip(unit.inputs, needs, strict=True) if needed]

    def build_backward(self, block: Block, tape: Op, record: Op, seeds: Sequence[Leaf]) -> None:
        """Fill a block with the code that returns the gradients."""
        residuals, count = self.residuals, -1
        while count < (count := sum(map(len, residuals.reads.values()))):
            residuals.layouts.clear()
            block.clear()
            for function in self.others:
                self._reverse_function(function)
            replays = self._reverse_root(Builder(block), tape, record, seeds)
        arguments: list[Any]
        for inner, own, *arguments in replays:
            recorder = Recorder(Builder(inner), residuals, self.copies, own)
            recorder.b.location = arguments[0].location
            recorder.replay(*arguments)

    def _reverse_function(self, function: Function) -> None:
        structure, activity = self.structure, self.residuals.activity
        self.reversals[function].body.clear()
        b = Builder(self.reversals[function].body)
        if function not in structure.returns:
            b.add("unreachable")
            return
        passed = structure.list_passed(function.body[-1])
        results = [x for origin, x in passed if is_inexact_type(x.type) and origin in activity]
        tape, address, *seeds = b.read_words(
            b.add("arguments"), [HANDLE, POINTER, *(x.type for x in results)]
        )
        reverser = Reverser(
            b,
            self.residuals,
            self.reversals,
            tape,
            Record(self.residuals.get_layout(function), address),
        )

        def begin() -> None:
            for x, seed in zip(results, seeds, strict=True):
                reverser.add_adjoint(x, seed)

        reverser.reverse_block(function.body, begin)
        words = (
            x for op in function.body if op.kind == "arguments" for x in structure.words.get(op, ())
        )
        origins = [(structure.find_origin(x), x.type) for x in words if is_inexact_type(x.type)]
        b.add(
            "return",
            None,
            *(_get_adjoint(reverser, *pair) for pair in origins if pair[0] in activity),
        )

    def _reverse_root(
        self, b: Builder, tape: Op, address: Op, seeds: Sequence[Leaf]
    ) -> list[Replay]:
        unit, record = self.unit, Record(self.residuals.get_layout(self.root), address)
        reverser = Reverser(b, self.residuals, self.reversals, tape, record)
        given = (conjugate(b, read_input(b, leaf)) for leaf in seeds)

        def begin() -> None:
            fields = iter(self.structure.returns[self.root])
            for kind in unit.results:
                own = [next(fields) for _ in types.list_fields(kind)]
                if is_inexact_type(kind) and isinstance(kind, ArrayType):
                    shape, strides = tuple(own[2:][: kind.rank]), tuple(own[2 + kind.rank :])
                    reverser.add_to_array(
                        Array(own[0], own[1], shape, strides, kind.dtype), next(given)
                    )
                elif is_inexact_type(kind):
                    reverser.add_adjoint(own[0], next(given).op)
            for leaf in (
                unit.inputs[place]
                for place in unit.written
                if is_inexact_type(unit.inputs[place].type)
            ):
                seed = next(given)
                if leaf.place in reverser.activity:
                    reverser.add_to_adjoints(self._get_shadow(b, record, leaf), seed)

        reverser.reverse_block(self.root.body, begin)
        grads: list[Value] = []
        for leaf in (x for x, needed in zip(unit.inputs, self.needs, strict=True) if needed):
            if isinstance(leaf.type, NumberType):
                grads.append(Number(_get_adjoint(reverser, leaf.place, leaf.type.dtype)))
            elif leaf.place in reverser.activity:
                grads.append(shadow := self._get_shadow(b, record, leaf))
                shadow.handle = b.add("hold", HANDLE, shadow.handle)
                b.call("close", [record.load(b, (leaf.place, "shadow"), INT64)])
            else:
                like = Array(
                    b.const(0, HANDLE),
                    address,
                    self._get_shape(b, record, leaf),
                    (),
                    leaf.type.dtype,
                )
                grads.append(copy_array(b, like, Number(b.const(0, like.dtype))))
        pairs = zip(grads, self.results, strict=True)
        b.add(
            "return",
            None,
            *[x for grad, kind in pairs for x in _flatten_result(b, conjugate(b, grad), kind)],
        )
        return reverser.replays

    @staticmethod
    def _get_shape(b: Builder, record: Record, leaf: Leaf) -> tuple[Op, ...]:
        home, first = leaf.place
        return tuple(
            record.load(b, (home, first + 2 + axis), INT64) for axis in range(leaf.type.rank)
        )

    def _get_shadow(self, b: Builder, record: Record, leaf: Leaf) -> Array:
        call = b.call("open", [record.load(b, (leaf.place, "shadow"), INT64)])
        _, handle = b.read_words(call, [INT64, HANDLE])
        shape, dtype = self._get_shape(b, record, leaf), leaf.type.dtype
        return Array(
            handle,
            b.add("address", POINTER, handle),
            shape,
            compute_strides(b, shape, dtype),
            dtype,
        )

    def build_forward(self, b: Builder, tape: Op, is_alone: bool) -> tuple[Op, list[Op]]:
        """Append the forward pass, and return its record and its results. Unless it `is_alone`, it prints nothing."""
        for function in self.others:
            own = Builder(self.copies[function].body)
            recorder = Recorder(own, self.residuals, self.copies, tape)
            end = recorder.place_shadows(function, False)[1]
            (recorder.tape,) = own.read_words(own.add("arguments"), [HANDLE], end)
            recorder.prints = is_alone
            recorder.begin_function(function)
            recorder.copy_block(function.body)
        recorder = Recorder(b, self.residuals, self.copies, tape)
        recorder.prints, address = is_alone, recorder.begin_function(self.root)
        recorder.read_inputs(self.unit)
        recorder.copy_block(self.root.body, -1)
        return address, list(map(recorder.get, self.structure.returns[self.root]))


def _flatten_result(b: Builder, x: Value, kind: Type) -> list[Op]:
    if isinstance(kind, ArrayType) and isinstance(x, Number):
        x = copy_array(b, Array(b.const(0, HANDLE), b.const(0, POINTER), (), (), x.dtype), x)
    return flatten(b, x, kind)


def _get_adjoint(reverser: Reverser, origin: object, kind: object) -> Op:
    return (
        reverser.b.get(reverser.inputs[origin])
        if origin in reverser.inputs
        else reverser.b.const(0, kind)
    )


def derive_gradient(unit: Unit, needs: Sequence[bool]) -> Unit:
    """Return the unit that also takes the adjoint of each inexact output, and gives that of each needed input."""
    gradient, entry = _Gradient(unit, needs), Function()
    b, inputs = Builder(entry.body), unit.extend_inputs(gradient.seeds)
    tape = b.add("own", HANDLE, *b.read_words(b.call("tape", []), [HANDLE]))
    record, backward = Op("offset", POINTER), list[Op]()
    gradient.build_backward(backward, tape, record, inputs[len(needs) :])
    record.args = gradient.build_forward(b, tape, False)[0], b.const(0)
    backward.insert(-1, Op("drop", None, (tape,)))  # which keeps it until then
    entry.body += [record, *backward]
    functions = [entry, *gradient.copies.values(), *gradient.reversals.values()]
    return Unit(
        f"the gradient of {unit.name}", functions, inputs, gradient.results, unit.written, unit.kept
    )


def derive_passes(unit: Unit, needs: Sequence[bool]) -> tuple[Unit, Unit]:
    """Return the forward pass, which also takes a tape and gives its record, and the backward one, which takes both."""
    gradient, first, second = _Gradient(unit, needs), Function(), Function()
    inputs, b = (
        list(place_words([_WORD, _WORD, *gradient.seeds], "arguments")),
        Builder(second.body),
    )
    tape, record = b.read_words(b.add("arguments"), [HANDLE, POINTER])
    gradient.build_backward(b.reserve(), tape, record, inputs[2:])
    backward = Unit(
        f"the gradient of {unit.name}",
        [second, *gradient.reversals.values()],
        inputs,
        gradient.results,
        [],
        unit.kept,
    )
    inputs, b = unit.extend_inputs([_WORD]), Builder(first.body)
    (tape,) = b.read_words(b.add("hidden"), [HANDLE], inputs[-1].place[1])
    record, results = gradient.build_forward(b, tape, True)
    b.add("return", None, record, *results)
    functions = [first, *gradient.copies.values()]
    return Unit(
        unit.name, functions, inputs, [_WORD, *unit.results], unit.written, unit.kept
    ), backward
