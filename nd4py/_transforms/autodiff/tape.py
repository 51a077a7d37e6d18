"""Reverse-mode differentiation.

A tape's variables stand for values: arrays, or variables of an outer graph. Gradient rules run on
those values, so the one backward walk computes at once, builds a graph, or feeds an outer tape.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py._ir.constants import snapshot
from nd4py._ir.graph import Node, WrapperTrace, pack_outputs
from nd4py._ir.subgraph import Gradients, HigherOrderOp, Pullback
from nd4py._ir.trace_stack import SourceLocation, get_source_location, open_trace, traces
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.gather_scatter import scatter, scatter_taken
from nd4py._prims.opdef import Array, Attrs, OpDef, as_tuple
from nd4py._prims.reductions import unbroadcast
from nd4py._prims.shape import broadcast_scalar_like, index, update_slice

_GATHERS = ("index", "pick", "take")
_EAGER = SourceLocation("", 0)  # an error on arrays has a traceback, which says more


@functools.singledispatch
def linearize_op(
    op: HigherOrderOp, inputs: list[Any], needs: list[bool]
) -> tuple[list[Any], Pullback]:
    """Return the outputs of a higher-order op, and its pullback to the needed inputs.

    Each kind of such op registers its rule, which calls the transformation that made the op.
    """
    raise NotImplementedError


class DerivativeTrace(WrapperTrace):
    """A graph whose variables stand for values of the same shape, by which a derivative is taken."""

    def watch(self, value: Array, weak: bool = False) -> SDVariable:
        """Return a variable for a value."""
        variable = SDVariable._make(self, value.dtype, value._dims)
        variable._value, variable._weak = value, weak
        return variable

    def _get_concrete_value(self, variable: SDVariable, what: str) -> Any:
        value = variable._value
        return (
            value if isinstance(value, NDArray) else value._graph._get_concrete_value(value, what)
        )

    def _get_shape_token(self, variable: SDVariable) -> Any:
        return variable._value


class Tape(DerivativeTrace):
    """Records the ops that its watched values go through."""

    def __init__(self) -> None:
        super().__init__()
        self._nodes: list[tuple[Node, Pullback | None]] = []

    def _close(self) -> None:
        super()._close()
        self._nodes.clear()

    def clear_after(self, owner: object) -> None:
        """Let go of the recorded values as soon as `owner`, which may walk the tape again, is dropped."""
        weakref.finalize(owner, self._close).atexit = False

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        pullback = None
        if isinstance(opdef, HigherOrderOp):
            values = [x._value if self.owns(x) else _freeze(x) for x in inputs]
            results, pullback = linearize_op(opdef, values, list(map(self.owns, inputs)))
            result = tuple(results)
            if any(map(self.owns, result)):
                raise GraphError(
                    f"{opdef.name}: must get each traced value as an argument, got one by closure"
                )
        elif opdef.kernel is None and opdef.grad is None and not opdef.no_grad:
            return opdef.decompose(inputs, attrs)
        else:
            result = opdef.apply([self.unwrap(x) for x in inputs], attrs)
        shapes = range(len(inputs))[opdef.shape_only]
        traced = any(self.owns(x) for place, x in enumerate(inputs) if place not in shapes)
        if opdef.no_grad or not traced or not any(map(is_inexact, as_tuple(result))):
            return result
        # The caller may change its arrays, and the integer results, before the backward walk.
        kept = [x if pullback or place in shapes else _freeze(x) for place, x in enumerate(inputs)]
        eager = isinstance(as_tuple(result)[0], NDArray)
        node = Node(opdef, kept, attrs, _EAGER if eager else get_source_location())
        outputs = [self.watch(x, weak) if is_inexact(x) else x for x in as_tuple(result)]
        node.outputs = tuple(map(_freeze, outputs))
        self._nodes.append((node, pullback))
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]

    def backward(
        self, seeds: Iterable[tuple[Any, Any]], sources: Sequence[Any], retain_graph: bool = False
    ) -> Gradients:
        """Carry the gradient of each seeded result back to the sources. A seed may be None.

        Unless the caller will come `retain_graph`, each value is let go as soon as it has served.
        """
        self._closed = True
        totals: dict[int, Array] = {}
        wanted = set(map(id, sources))

        def add(pairs: Iterable[tuple[Any, Array | None]]) -> None:
            for x, grad in pairs:
                if grad is not None and self.owns(x):
                    totals[id(x)] = totals[id(x)] + grad if id(x) in totals else grad

        add(seeds)
        nodes, outer = list(self._nodes) if retain_graph else self._nodes, traces.location
        try:
            while nodes:
                node, pullback = nodes.pop()
                grads = [
                    totals.get(id(x)) if id(x) in wanted else totals.pop(id(x), None)
                    for x in node.outputs
                ]
                if any(grad is not None for grad in grads):
                    made = node.location
                    if made is not _EAGER:
                        traces.location = SourceLocation(made.file, made.line, made.variable, True)
                    if (total := totals.get(id(node.inputs[0]))) is not None and is_gather(node):
                        totals[id(node.inputs[0])] = _scatter_onto(total, node, grads[0])
                    else:
                        add(zip(node.inputs, self._pull_back(node, pullback, grads), strict=True))
                    traces.location = outer
        finally:
            traces.location = outer
        return [totals.get(id(x)) for x in sources]

    def _pull_back(self, node: Node, pullback: Pullback | None, grads: Gradients) -> Gradients:
        values = Node(node.opdef, list(map(self.unwrap, node.inputs)), node.attrs, node.location)
        values.outputs = tuple(map(self.unwrap, node.outputs))
        return compute_input_gradients(values, grads, list(map(self.owns, node.inputs)), pullback)


def is_gather(node: Node) -> bool:
    """Return whether a node reads some elements of its first input."""
    return node.opdef.name in _GATHERS and node.opdef.is_built_in


def _scatter_onto(total: Array, gather: Node, grad: Any) -> Array:
    """Add the gradient of what was read to the places that it came from. That spares a pass over all the others."""
    if gather.opdef.name == "index":
        return update_slice(total, index(total, *gather.attrs) + grad, *gather.attrs)
    name, axis = gather.attrs if gather.opdef.name == "pick" else ("take", *gather.attrs)
    if axis is None:
        return total + scatter_taken(grad, gather.inputs[1], total, None)
    return scatter(total, grad, gather.inputs[1:], name, axis, "add")


def _freeze(x: Any) -> Any:
    return snapshot(x) if isinstance(x, NDArray) else x


def linearize(
    function: Callable[[list[Any]], Sequence[Any]], inputs: Sequence[Any], needs: Sequence[bool]
) -> tuple[list[Any], Pullback]:
    """Return the results of a function of a list, and its pullback to the needed inputs."""
    tape = Tape()
    watched = [tape.watch(x) if needed else x for x, needed in zip(inputs, needs, strict=True)]
    with open_trace(tape):
        results = function(watched)

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        return tape.backward(zip(results, grads, strict=True), watched, retain_graph=True)

    tape.clear_after(pullback)
    return list(map(tape.unwrap, results)), pullback


def materialize_grad(grad: Array | None, like: Array) -> Array:
    """Return a gradient, with a view of zeros for None."""
    return broadcast_scalar_like(like, 0, like.dtype) if grad is None else grad


def compute_input_gradients(
    node: Node,
    grads: Sequence[Array | None],
    needs: Sequence[bool],
    pullback: Pullback | None = None,
) -> Gradients:
    """Return the gradient of each needed input that has one, in the input's shape and type."""
    opdef = node.opdef
    if opdef.no_grad:
        return [None] * len(node.inputs)
    if isinstance(opdef, HigherOrderOp):
        found = (pullback or linearize_op(opdef, node.inputs, list(needs))[1])(grads)
    elif opdef.grad is None:
        _, back = linearize(lambda x: as_tuple(opdef.decompose(x, node.attrs)), node.inputs, needs)
        found = back(grads)
    else:
        found = apply_rule(node, grads, needs)
    return [
        unbroadcast(grad, x) if needed and grad is not None else None
        for grad, x, needed in zip(found, node.inputs, needs, strict=True)
    ]


def apply_rule(node: Node, grads: Sequence[Array | None], needs: Sequence[bool]) -> Gradients:
    """Return what an op's own rule gives for each needed input, in whatever shape and type."""
    opdef = node.opdef
    rules: Any = opdef.grad
    filled = tuple(
        materialize_grad(grad, out) if is_inexact(out) and opdef.materialize_grads else grad
        for grad, out in zip(grads, node.outputs, strict=True)
    )
    arguments = (
        pack_outputs(opdef, filled),
        pack_outputs(opdef, node.outputs),
        *opdef.group(node.inputs),
    )
    attributes = opdef.name_attrs(node.attrs)
    if not isinstance(rules, tuple):
        return list(rules(*arguments, **attributes))
    pairs = zip(rules, needs, strict=True)
    return [rule(*arguments, **attributes) if rule and needed else None for rule, needed in pairs]
