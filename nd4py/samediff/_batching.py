"""The graph behind `vmap`. Each of its variables stands for a value with one more axis, in front."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py._core.extras import import_lock
from nd4py.ops._dimensions import Size, moved, sized, sizes_of
from nd4py.ops._record import Array, Attrs, Record, Spec, as_tuple, spec_of
from nd4py.ops._reductions import sum as total
from nd4py.samediff._batching_rules import Operands, rule_for, with_batch
from nd4py.samediff._constructs import Construct, Gradients, Pullback
from nd4py.samediff._control import Branch, Flow, Loop
from nd4py.samediff._flow_tracing import Values, branch, loop
from nd4py.samediff._graph import (
    UNKNOWN,
    Node,
    SDVariable,
    Supplier,
    Wrapping,
    draw_key,
    known_of,
    outputs_as_returned,
)
from nd4py.samediff._tape import input_gradients
from nd4py.samediff._traces import current_origin, tracing

__all__ = ["Batched", "mapped", "with_batch"]


class _Ragged(BaseException):
    """A value's shape may differ from example to example, so no one array holds it for them all."""


class Batch(Wrapping):
    """Applies each op to all examples at once, or in a loop if the op has no rule for that."""

    _takes_draws = True

    def __init__(self, size: Size, beside: Sequence[Any] = ()) -> None:
        super().__init__()
        self.size, self.beside = size, beside

    def _close(self) -> None:
        super()._close()
        self.beside = ()

    def example(self, value: Array) -> SDVariable:
        """Return the variable for one row of `value`."""
        variable = SDVariable._make(self, value.dtype, value._dims[1:])
        variable._value = value
        return variable

    def _stand_in(self, variable: SDVariable) -> Any:
        return sized(sizes_of(variable._value)[1:])

    def _draw_key(self, name: str, supplier: Supplier | None) -> SDVariable:
        with import_lock:
            from nd4py.random._draws import random_bits

        key = draw_key(name, supplier, self.beside, self._level)
        return self.example(random_bits(key, sized([self.size, 4])))

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        shapes = range(len(inputs))[record.shape_only]
        inputs = [
            self._stand_in(x) if place in shapes and self.owns(x) else x
            for place, x in enumerate(inputs)
        ]
        flags = list(map(self.owns, inputs))
        if not any(flags):
            return record.apply(inputs, attrs)
        is_plain = not isinstance(record, Construct)
        if is_plain and record.kernel is None and record.grad is None and not record.no_grad:
            return record.expand(inputs, attrs)
        operands = Operands(record, list(map(self.unwrap, inputs)), flags, attrs, self.size)
        if is_plain or isinstance(record, Flow):  # an error then speaks of one example's shapes
            known = [(x.dtype, x._dims) if self.owns(x) else known_of(x) for x in inputs]
            if _may_be_ragged(operands, record.infer(known, attrs)):
                raise _Ragged(self)
        results, marks = _batched(operands)
        pairs = zip(results, marks, strict=True)
        return outputs_as_returned(
            record, tuple(self.example(x) if mark else x for x, mark in pairs)
        )


def mapped(
    function: Callable[[Values], Sequence[Any]],
    values: Sequence[Any],
    flags: Sequence[bool],
    size: Size,
) -> tuple[Values, list[bool]]:
    """Run a function of a list for each row of the flagged values. Say which results have such rows."""
    batch = Batch(size, values)
    try:
        with tracing(batch):
            pairs = zip(values, flags, strict=True)
            results = function([batch.example(x) if flag else x for x, flag in pairs])
    except _Ragged as ragged:
        if ragged.args[0] is not batch:
            raise
    else:
        batch._close()
        return list(map(batch.unwrap, results)), list(map(batch.owns, results))
    return _one_by_one("vmap", function, values, flags, size)


def _one_by_one(
    name: str,
    function: Callable[[Values], Sequence[Any]],
    values: Sequence[Any],
    flags: Sequence[bool],
    size: Size,
) -> tuple[Values, list[bool]]:
    """As `mapped`, by a loop over the examples."""
    results: Values = []

    def step(_carried: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        rest = iter(rows[1:])
        results[:] = function(
            [next(rest) if flag else x for x, flag in zip(values, flags, strict=True)]
        )
        return [], [x for x in results if isinstance(x, SDVariable)]

    stacks = iter(loop(name, step, [], [sized([size]), *itertools.compress(values, flags)])[1])
    marks = [isinstance(x, SDVariable) for x in results]
    return [next(stacks) if mark else x for x, mark in zip(results, marks, strict=True)], marks


def _runs_in_step(op: Operands) -> bool:
    """Return whether all examples take one branch, or one number of steps."""
    record = op.record
    if isinstance(record, Loop):
        return bool(record.scanned) or not record.spread(op.flags)[0][0]
    return isinstance(record, Branch) and not op.flags[0]


def _may_be_ragged(op: Operands, specs: list[Spec]) -> bool:
    if _runs_in_step(op):
        first_stack = getattr(op.record, "carried", len(specs))
        marks = op.record.reached(op.flags, len(specs))
        return any(
            marks[n] and UNKNOWN in dims[n >= first_stack :] for n, (_, dims) in enumerate(specs)
        )
    reads_values = isinstance(op.record, Flow) or (
        op.record.kernel is not None and not rule_for(op.record)
    )
    return reads_values and any(UNKNOWN in dims for _, dims in specs)


def _widened(
    values: Sequence[Any], have: Sequence[bool], want: Sequence[bool], size: Size
) -> Values:
    """Give each value the batch axis or not. A loop over the examples may have given it to all."""
    triples = zip(values, have, want, strict=True)
    return [
        x if has == wanted else x[0] if has else with_batch(x, size) for x, has, wanted in triples
    ]


def _batched(op: Operands) -> tuple[Values, list[bool]]:
    record, results = op.record, None
    if isinstance(record, Branch) and _runs_in_step(op):
        return _batched_branch(record, op)
    if isinstance(record, Loop) and _runs_in_step(op):
        return _batched_loop(record, op)
    if rule := rule_for(record):
        results = rule(op)
    elif record.kernel is None and not isinstance(record, Flow):
        results = tuple(Batched(record, op.attrs, op.flags)(op.values))
    if results is None:
        return _one_by_one(
            "vmap", lambda values: as_tuple(op.apply(values)), op.values, op.flags, op.size
        )
    return list(as_tuple(results)), [True] * len(as_tuple(results))


def _batched_branch(record: Branch, op: Operands) -> tuple[Values, list[bool]]:
    marks = record.reached(op.flags, 0)
    functions = [
        lambda values, body=body: _widened(
            *mapped(body, values, op.flags[1:], op.size), marks, op.size
        )
        for body in record.bodies
    ]
    return branch(record.name, op.values[0], functions, op.values[1:]), marks


def _batched_loop(record: Loop, op: Operands) -> tuple[Values, list[bool]]:
    flags, marks = record.spread(op.flags)
    carried, scanned, fixed = record.parts(_widened(op.values, op.flags, flags, op.size))
    scanned = [
        moved(x, 0, 1) if flag else x
        for x, flag in zip(scanned, record.parts(flags)[1], strict=True)
    ]

    def step(*parts: Values) -> tuple[Values, Values]:
        values = [x for part in parts for x in part]
        results = _widened(*mapped(record.bodies[0], values, flags, op.size), marks, op.size)
        return results[: record.carried], results[record.carried :]

    last, stacks = loop(record.name, step, carried, scanned, fixed, record.reverse)
    pairs = zip(stacks, marks[record.carried :], strict=True)
    return [*last, *(moved(x, 1, 0) if mark else x for x, mark in pairs)], marks


class Batched(Construct):
    """A composed op for each row of its flagged inputs. Its body alone would lose its gradient rule."""

    def __init__(self, record: Record, attrs: Attrs, flags: Sequence[bool]) -> None:
        super().__init__(f"vmap of {record.name}")
        self.record, self.attrs, self.flags = record, attrs, tuple(flags)
        self.no_grad = record.no_grad

    def key(self) -> Hashable:
        return self.record.key(), self.record.key_of(self.attrs), self.flags

    def check_count(self, count: int) -> None:
        self.record.check_count(count)

    def _size(self, inputs: Sequence[Any]) -> Size:
        return sizes_of(inputs[self.flags.index(True)], [0])[0]

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[Spec]:
        specs = list(map(spec_of, inputs))
        rows = [(dtype, dims[flag:]) for (dtype, dims), flag in zip(specs, self.flags, strict=True)]
        size = specs[self.flags.index(True)][1][0]
        return [(dtype, (size, *dims)) for dtype, dims in self.record.infer(rows, self.attrs)]

    def expand(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        size = self._size(inputs)
        found, marks = mapped(
            lambda values: as_tuple(self.record.expand(values, self.attrs)),
            inputs,
            self.flags,
            size,
        )
        return tuple(_widened(found, marks, [True] * len(marks), size))

    def linearise(self, inputs: list[Any], needs: list[bool]) -> tuple[list[Any], Pullback]:
        outputs, size = self(inputs), self._size(inputs)

        def backward(values: Values) -> Gradients:
            node = Node(self.record, values[: len(inputs)], self.attrs, current_origin())
            node.outputs = tuple(values[len(inputs) : len(inputs) + len(outputs)])
            return input_gradients(node, values[len(inputs) + len(outputs) :], needs)

        def pullback(grads: Sequence[Array | None]) -> Gradients:
            flags = [*self.flags, *[True] * len(outputs), *(grad is not None for grad in grads)]
            found, marks = mapped(backward, [*inputs, *outputs, *grads], flags, size)
            rows = _widened(found, marks, [grad is not None for grad in found], size)
            pairs = zip(rows, self.flags, strict=True)
            return [grad if grad is None or flag else total(grad, 0) for grad, flag in pairs]

        return outputs, pullback
