"""The graph behind `vmap`. Each of its variables stands for a value with one more axis, in front."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py.ops._dimensions import Size, moved, sized, sizes_of
from nd4py.ops._record import Array, Attrs, Record, Spec, as_tuple
from nd4py.ops._reductions import sum as total
from nd4py.samediff._batching_rules import Operands, rule_for, with_batch
from nd4py.samediff._constructs import Construct, Gradients, Pullback
from nd4py.samediff._control import Branch, Loop
from nd4py.samediff._flow_tracing import Values, branch, loop
from nd4py.samediff._graph import (
    Graph,
    Node,
    SDVariable,
    Supplier,
    draw_key,
    known_of,
    outputs_as_returned,
)
from nd4py.samediff._tape import input_gradients
from nd4py.samediff._traces import current_origin, tracing

__all__ = ["Batched", "mapped", "with_batch"]


class Batch(Graph):
    """Applies each op to all examples at once, or in a loop if the op has no rule for that."""

    _takes_draws = True

    def __init__(self, size: Size, beside: Sequence[Any] = ()) -> None:
        super().__init__()
        self.size, self.beside = size, beside

    def example(self, value: Array) -> SDVariable:
        """Return the variable for one row of `value`."""
        variable = SDVariable._make(self, value.dtype, value._dims[1:])
        variable._value = value
        return variable

    def _stand_in(self, variable: SDVariable) -> Any:
        return sized(sizes_of(variable._value)[1:])

    def _draw_key(self, name: str, supplier: Supplier | None) -> SDVariable:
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
        if is_plain:  # an error then speaks of one example's shapes
            record.infer(
                [(x.dtype, x._dims) if self.owns(x) else known_of(x) for x in inputs], attrs
            )
        operands = Operands(record, list(map(self.unwrap, inputs)), flags, attrs, self.size)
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
    with tracing(batch):
        results = function(
            [batch.example(x) if flag else x for x, flag in zip(values, flags, strict=True)]
        )
    batch._close()
    return list(map(batch.unwrap, results)), list(map(batch.owns, results))


def _widened(
    values: Sequence[Any], have: Sequence[bool], want: Sequence[bool], size: Size
) -> Values:
    triples = zip(values, have, want, strict=True)
    return [with_batch(x, size) if wanted and not has else x for x, has, wanted in triples]


def _batched(op: Operands) -> tuple[Values, list[bool]]:
    record, results = op.record, None
    if isinstance(record, Branch):
        if not op.flags[0]:
            return _batched_branch(record, op)
    elif isinstance(record, Loop):
        if record.scanned or not record.spread(op.flags)[0][0]:
            return _batched_loop(record, op)
    elif rule := rule_for(record):
        results = rule(op)
    elif record.kernel is None:
        results = tuple(Batched(record, op.attrs, op.flags)(op.values))
    found = _one_by_one(op) if results is None else list(as_tuple(results))
    return found, [True] * len(found)


def _one_by_one(op: Operands) -> Values:
    def step(_carried: Values, rows: Values, fixed: Values) -> tuple[Values, Values]:
        sources = iter(fixed), iter(rows)
        inputs = [next(sources[flag]) for flag in op.flags]
        return [], list(as_tuple(op.record.apply(inputs, op.attrs)))

    fixed, scanned = (
        [x for x, own in zip(op.values, op.flags, strict=True) if own == flag] for flag in (0, 1)
    )
    return loop(f"vmap of {op.record.name}", step, [], scanned, fixed)[1]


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

    def _size(self, inputs: Sequence[Any]) -> Size:
        return sizes_of(inputs[self.flags.index(True)], [0])[0]

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[Spec]:
        specs = [x if isinstance(x, tuple) else (x.dtype, x.shape) for x in inputs]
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
