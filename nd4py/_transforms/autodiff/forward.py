"""Forward-mode differentiation. A variable carries its tangent, and nothing is recorded.

Most ops need no rule of their own for this. A real element-wise op's gradient rule is also its forward rule, a
linear op is its own, and a product has one term for each factor. Any other op's gradient rule is transposed.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.errors import GraphError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ir.graph import Node, pack_outputs
from nd4py._ir.subgraph import Gradients, HigherOrderOp
from nd4py._ir.trace_stack import get_source_location, open_trace
from nd4py._ir.variable import is_inexact
from nd4py._prims.opdef import Array, Attrs, OpDef, as_tuple
from nd4py._prims.shape import broadcast_like, cast, reshape_like
from nd4py._transforms.autodiff.linearity import count_linear_inputs, is_bilinear
from nd4py._transforms.autodiff.tape import (
    DerivativeTrace,
    apply_rule,
    compute_input_gradients,
    linearize_op,
    materialize_grad,
    transpose,
)

Pushforward = Callable[[Gradients], Gradients]
Mapper = Callable[[Pushforward, Gradients], Gradients]


@functools.singledispatch
def push_op(
    op: HigherOrderOp, inputs: list[Any], tangents: Gradients
) -> tuple[list[Any], Gradients]:
    """Return the outputs of a higher-order op, and their tangents. A kind of op may register a better rule."""
    needs = [x is not None for x in tangents]
    outputs, pullback = linearize_op(op, inputs, needs)

    def pull_back(grads: Sequence[Array | None]) -> Gradients:
        node = Node(op, inputs, (), get_source_location())
        return compute_input_gradients(node, grads, needs, pullback)

    return outputs, transpose(pull_back, outputs)(tangents)


def _list_terms(node: Node, tangents: Gradients) -> list[Array | None] | None:
    """Return what each input adds to the tangent of the one output, for an op that has such a rule."""
    opdef, inputs, places = node.opdef, node.inputs, range(len(tangents))
    if is_bilinear(opdef):
        return [
            opdef.apply([*inputs[:place], tangent, *inputs[place + 1 :]], node.attrs)
            for place, tangent in enumerate(tangents)
            if tangent is not None
        ]
    if isinstance(opdef.kernel, Elementwise) and not any(
        x.dtype.is_complex for x in (*inputs, *node.outputs)
    ):
        return [
            apply_rule(node, [cast(tangent, node.outputs[0].dtype)], [n == place for n in places])[
                place
            ]
            for place, tangent in enumerate(tangents)
            if tangent is not None
        ]
    return None


def _push_primitive(node: Node, tangents: Gradients) -> Gradients:
    opdef, out = node.opdef, node.outputs[0]
    if count := count_linear_inputs(opdef, node.attrs, len(tangents)):
        inputs = [*map(materialize_grad, tangents[:count], node.inputs), *node.inputs[count:]]
        pairs = zip(as_tuple(opdef.apply(inputs, node.attrs)), node.outputs, strict=True)
        return [x if x._dims == like._dims else reshape_like(x, like) for x, like in pairs]
    if opdef.is_built_in and (terms := _list_terms(node, tangents)) is not None:
        found = [x for x in terms if x is not None]
        if not found:
            return [None]
        total = cast(functools.reduce(operator.add, found), out.dtype)
        return [total if total._dims == out._dims else broadcast_like(total, out)]
    needs = [x is not None for x in tangents]
    return transpose(lambda grads: compute_input_gradients(node, grads, needs), node.outputs)(
        tangents
    )


class ForwardTrace(DerivativeTrace):
    """With `map_rows`, each tangent has a further axis in front, and that function applies a rule to each row."""

    def __init__(self, map_rows: Mapper | None = None) -> None:
        super().__init__()
        self._map_rows = map_rows

    def attach(self, value: Array, tangent: Array | None, weak: bool = False) -> Any:
        """Return a variable for a value with a tangent, and any other value as it is."""
        if tangent is None or not is_inexact(value):
            return value
        variable = self.watch(value, weak)
        variable._tangent = tangent
        return variable

    def get_tangent(self, x: Any) -> Array | None:
        """Return that of a variable, or None for zero."""
        return x._tangent if self.owns(x) else None

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        is_plain = not isinstance(opdef, HigherOrderOp)
        if is_plain and opdef.kernel is None and opdef.grad is None and not opdef.no_grad:
            return opdef.decompose(inputs, attrs)
        shapes, values = range(len(inputs))[opdef.shape_only], list(map(self.unwrap, inputs))
        tangents = [
            None if place in shapes else self.get_tangent(x) for place, x in enumerate(inputs)
        ]
        if opdef.no_grad or all(x is None for x in tangents):
            return opdef.apply(values, attrs)
        if isinstance(opdef, HigherOrderOp) and self._map_rows is None:
            outputs, found = push_op(opdef, values, tangents)
        else:
            node = Node(opdef, values, attrs, get_source_location())
            outputs = node.outputs = as_tuple(opdef.apply(values, attrs))  # type: ignore[assignment]
            if not any(map(is_inexact, outputs)):
                return pack_outputs(opdef, node.outputs)

            def push(given: Gradients) -> Gradients:
                if isinstance(opdef, HigherOrderOp):
                    return push_op(opdef, values, given)[1]
                return _push_primitive(node, given)

            found = self._map_rows(push, tangents) if self._map_rows else push(tangents)
        if any(map(self.owns, outputs)):
            raise GraphError(
                f"{opdef.name}: must get each traced value as an argument, got one by closure"
            )
        return pack_outputs(
            opdef, tuple(self.attach(*pair, weak) for pair in zip(outputs, found, strict=True))
        )


def push_forward(
    function: Callable[[list[Any]], Sequence[Any]],
    inputs: Sequence[Any],
    tangents: Sequence[Array | None],
) -> tuple[list[Any], Gradients]:
    """Return the results of a function of a list, and their tangents."""
    trace = ForwardTrace()
    with open_trace(trace):
        results = function(list(map(trace.attach, inputs, tangents)))
    trace._close()
    return list(map(trace.unwrap, results)), list(map(trace.get_tangent, results))
