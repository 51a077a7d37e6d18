"""Reverse-mode differentiation.

A tape's variables stand for values: arrays, or variables of an outer graph. Gradient rules run on
those values, so the one backward walk computes at once, builds a graph, or feeds an outer tape.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py.ops._record import Array, Attrs, Record, as_tuple
from nd4py.ops._reductions import unbroadcast
from nd4py.ops._shapes import filled_like
from nd4py.samediff._constructs import Construct, Gradients, Pullback
from nd4py.samediff._graph import (
    Node,
    SDVariable,
    Wrapping,
    is_continuous,
    outputs_as_returned,
)
from nd4py.samediff._snapshots import snapshot
from nd4py.samediff._traces import Origin, current_origin, traces, tracing

_EAGER = Origin("", 0)  # an error on arrays has a traceback, which says more


class Tape(Wrapping):
    """Records the ops that its watched values go through."""

    def __init__(self) -> None:
        super().__init__()
        self._nodes: list[tuple[Node, Pullback | None]] = []

    def watch(self, value: Array, weak: bool = False) -> SDVariable:
        """Return a variable by which gradients can be taken."""
        variable = SDVariable._make(self, value.dtype, value._dims)
        variable._value, variable._weak = value, weak
        return variable

    def _close(self) -> None:
        super()._close()
        self._nodes.clear()

    def clear_after(self, owner: object) -> None:
        """Let go of the recorded values as soon as `owner`, which may walk the tape again, is dropped."""
        weakref.finalize(owner, self._close).atexit = False

    def _value_of(self, variable: SDVariable, what: str) -> Any:
        value = variable._value
        return value if isinstance(value, NDArray) else value._graph._value_of(value, what)

    def _stand_in(self, variable: SDVariable) -> Any:
        return variable._value

    def _add(self, record: Record, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        pullback = None
        if isinstance(record, Construct):
            values = [x._value if self.owns(x) else _frozen(x) for x in inputs]
            results, pullback = record.linearise(values, list(map(self.owns, inputs)))
            result = tuple(results)
            if any(map(self.owns, result)):
                raise GraphError(
                    f"{record.name}: must get each traced value as an argument, got one by closure"
                )
        elif record.kernel is None and record.grad is None and not record.no_grad:
            return record.expand(inputs, attrs)
        else:
            result = record.apply([self.unwrap(x) for x in inputs], attrs)
        shapes = range(len(inputs))[record.shape_only]
        traced = any(self.owns(x) for place, x in enumerate(inputs) if place not in shapes)
        if record.no_grad or not traced or not any(map(is_continuous, as_tuple(result))):
            return result
        # The caller may change its arrays, and the integer results, before the backward walk.
        kept = [x if pullback or place in shapes else _frozen(x) for place, x in enumerate(inputs)]
        eager = isinstance(as_tuple(result)[0], NDArray)
        node = Node(record, kept, attrs, _EAGER if eager else current_origin())
        outputs = [self.watch(x, weak) if is_continuous(x) else x for x in as_tuple(result)]
        node.outputs = tuple(map(_frozen, outputs))
        self._nodes.append((node, pullback))
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]

    def gradients(
        self, seeds: Iterable[tuple[Any, Any]], sources: Sequence[Any], again: bool = False
    ) -> Gradients:
        """Carry the gradient of each seeded result back to the sources. A seed may be None.

        Unless the caller will come `again`, each value is let go as soon as it has served.
        """
        self._closed = True
        totals: dict[int, Array] = {}
        wanted = set(map(id, sources))

        def add(pairs: Iterable[tuple[Any, Array | None]]) -> None:
            for x, grad in pairs:
                if grad is not None and self.owns(x):
                    totals[id(x)] = totals[id(x)] + grad if id(x) in totals else grad

        add(seeds)
        nodes, outer = list(self._nodes) if again else self._nodes, traces.origin
        try:
            while nodes:
                node, pullback = nodes.pop()
                grads = [
                    totals.get(id(x)) if id(x) in wanted else totals.pop(id(x), None)
                    for x in node.outputs
                ]
                if any(grad is not None for grad in grads):
                    made = node.origin
                    if made is not _EAGER:
                        traces.origin = Origin(made.file, made.line, made.variable, True)
                    add(zip(node.inputs, self._back(node, pullback, grads), strict=True))
                    traces.origin = outer
        finally:
            traces.origin = outer
        return [totals.get(id(x)) for x in sources]

    def _back(self, node: Node, pullback: Pullback | None, grads: Gradients) -> Gradients:
        values = Node(node.record, list(map(self.unwrap, node.inputs)), node.attrs, node.origin)
        values.outputs = tuple(map(self.unwrap, node.outputs))
        return input_gradients(values, grads, list(map(self.owns, node.inputs)), pullback)


def _frozen(x: Any) -> Any:
    return snapshot(x) if isinstance(x, NDArray) else x


def linearised(
    function: Callable[[list[Any]], Sequence[Any]], inputs: Sequence[Any], needs: Sequence[bool]
) -> tuple[list[Any], Pullback]:
    """Return the results of a function of a list, and its pullback to the needed inputs."""
    tape = Tape()
    watched = [tape.watch(x) if needed else x for x, needed in zip(inputs, needs, strict=True)]
    with tracing(tape):
        results = function(watched)

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        return tape.gradients(zip(results, grads, strict=True), watched, again=True)

    tape.clear_after(pullback)
    return list(map(tape.unwrap, results)), pullback


def or_zeros(grad: Array | None, like: Array) -> Array:
    """Return a gradient, with a view of zeros for None."""
    return filled_like(like, 0, like.dtype) if grad is None else grad


def input_gradients(
    node: Node,
    grads: Sequence[Array | None],
    needs: Sequence[bool],
    pullback: Pullback | None = None,
) -> Gradients:
    """Return the gradient of each needed input that has one, in the input's shape and type."""
    record = node.record
    if record.no_grad:
        return [None] * len(node.inputs)
    if isinstance(record, Construct):
        found = (pullback or record.linearise(node.inputs, list(needs))[1])(grads)
    elif record.grad is None:
        _, back = linearised(lambda x: as_tuple(record.expand(x, node.attrs)), node.inputs, needs)
        found = back(grads)
    else:
        found = _by_rule(node, record.grad, grads, needs)
    return [
        unbroadcast(grad, x) if needed and grad is not None else None
        for grad, x, needed in zip(found, node.inputs, needs, strict=True)
    ]


def _by_rule(
    node: Node, rules: Any, grads: Sequence[Array | None], needs: Sequence[bool]
) -> Gradients:
    record = node.record
    filled = tuple(
        or_zeros(grad, out) if is_continuous(out) and not record.sees_unused else grad
        for grad, out in zip(grads, node.outputs, strict=True)
    )
    arguments = (
        outputs_as_returned(record, filled),
        outputs_as_returned(record, node.outputs),
        *record.group(node.inputs),
    )
    settings = record.keywords(node.attrs)
    if not isinstance(rules, tuple):
        return list(rules(*arguments, **settings))
    pairs = zip(rules, needs, strict=True)
    return [rule(*arguments, **settings) if rule and needed else None for rule, needed in pairs]
