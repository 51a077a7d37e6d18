"""Reverse-mode differentiation.

A tape's variables stand for values: arrays, or variables of an outer graph. Gradient rules run on
those values, so the one backward walk computes at once, builds a graph, or feeds an outer tape.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py.ops._record import Array, Attrs, Record, as_tuple
from nd4py.ops._reductions import unbroadcast
from nd4py.ops._shapes import filled_like
from nd4py.samediff._graph import Graph, Node, SDVariable, outputs_as_returned
from nd4py.samediff._snapshots import snapshot


def is_continuous(x: Array) -> bool:
    """Return whether a value can carry a gradient."""
    return x.dtype.is_fp_type or x.dtype.is_complex


class Tape(Graph):
    """Records the ops that its watched values go through."""

    def __init__(self) -> None:
        super().__init__()
        self._nodes: list[Node] = []

    def owns(self, x: Any) -> bool:
        """Return whether `x` is a variable of this tape."""
        return type(x) is SDVariable and x._graph is self

    def unwrap(self, x: Any) -> Any:
        """Return the value that `x` stands for, or `x` if it is not of this tape."""
        return x._value if self.owns(x) else x

    def watch(self, value: Array, weak: bool = False) -> SDVariable:
        """Return a variable by which gradients can be taken."""
        variable = SDVariable._make(self, value.dtype, value._dims)
        variable._value, variable._weak = value, weak
        return variable

    def _close(self) -> None:
        super()._close()
        self._nodes.clear()

    def _value_of(self, variable: SDVariable, what: str) -> Any:
        value = variable._value
        return value if isinstance(value, NDArray) else value._graph._value_of(value, what)

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        if record.kernel is None and record.grad is None and not record.no_grad:
            return record.expand(inputs, attrs)
        result = record.apply([self.unwrap(x) for x in inputs], attrs)
        shapes = range(len(inputs))[record.shape_only]
        traced = any(self.owns(x) for place, x in enumerate(inputs) if place not in shapes)
        if record.no_grad or not traced or not any(map(is_continuous, as_tuple(result))):
            return result
        # The caller may change its arrays, and the integer results, before the backward walk.
        kept = [x if place in shapes else _frozen(x) for place, x in enumerate(inputs)]
        node = Node(record, kept, attrs)
        outputs = [self.watch(x, weak) if is_continuous(x) else x for x in as_tuple(result)]
        node.outputs = tuple(map(_frozen, outputs))
        self._nodes.append(node)
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]

    def gradients(
        self, seeds: Iterable[tuple[Any, Array]], sources: Sequence[SDVariable]
    ) -> list[Array | None]:
        """Close the tape, and carry the gradient of each seeded result back to the sources."""
        self._closed = True
        totals: dict[int, Array] = {}
        wanted = set(map(id, sources))

        def add(x: Any, grad: Array) -> None:
            totals[id(x)] = totals[id(x)] + grad if id(x) in totals else grad

        for result, grad in seeds:
            add(result, grad)
        while self._nodes:
            node = self._nodes.pop()
            grads = [
                totals.get(id(x)) if id(x) in wanted else totals.pop(id(x), None)
                for x in node.outputs
            ]
            if all(grad is None for grad in grads):
                continue
            values = Node(node.record, list(map(self.unwrap, node.inputs)), node.attrs)
            values.outputs = tuple(map(self.unwrap, node.outputs))
            needs = list(map(self.owns, node.inputs))
            for x, found in zip(node.inputs, input_gradients(values, grads, needs), strict=True):
                if found is not None:
                    add(x, found)
        return [totals.get(id(x)) for x in sources]


def _frozen(x: Any) -> Any:
    return snapshot(x) if isinstance(x, NDArray) else x


def input_gradients(
    node: Node, grads: Sequence[Array | None], needs: Sequence[bool]
) -> list[Array | None]:
    """Return the gradient of each needed input that has one, in the input's shape and type."""
    record = node.record
    if record.no_grad:
        return [None] * len(node.inputs)
    if record.grad is None:
        return _through_body(node, grads, needs)
    fills = not record.sees_unused
    filled = tuple(
        filled_like(out, 0, out.dtype) if grad is None and fills and is_continuous(out) else grad
        for grad, out in zip(grads, node.outputs, strict=True)
    )
    arguments = (
        outputs_as_returned(record, filled),
        outputs_as_returned(record, node.outputs),
        *record.group(node.inputs),
    )
    settings = record.keywords(node.attrs)
    if isinstance(record.grad, tuple):
        rules = zip(record.grad, needs, strict=True)
        found = [
            rule(*arguments, **settings) if rule and needed else None for rule, needed in rules
        ]
    else:
        found = record.grad(*arguments, **settings)
    return [
        unbroadcast(grad, x) if needed and grad is not None else None
        for grad, x, needed in zip(found, node.inputs, needs, strict=True)
    ]


def _through_body(
    node: Node, grads: Sequence[Array | None], needs: Sequence[bool]
) -> list[Array | None]:
    tape = Tape()
    watched = [tape.watch(x) for x in node.inputs]
    inputs = [w if needed else x for w, x, needed in zip(watched, node.inputs, needs, strict=True)]
    results = as_tuple(node.record.expand(inputs, node.attrs))
    seeds = [(x, grad) for x, grad in zip(results, grads, strict=True) if grad is not None]
    return tape.gradients(seeds, watched)
