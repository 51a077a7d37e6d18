"""Reverse-mode differentiation.

A tape's variables stand for values: arrays, or variables of an outer graph. Gradient rules run on
those values, so the one backward walk computes at once, builds a graph, or feeds an outer tape.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import GraphError
from nd4py._core.traces.lib import Record, TapeBase
from nd4py._ir.constants import snapshot
from nd4py._ir.graph import Node, WrapperTrace, pack_outputs
from nd4py._ir.subgraph import Gradients, HigherOrderOp, Pullback
from nd4py._ir.trace_stack import SourceLocation, get_source_location, open_trace, traces
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._ops.composite import CompositeOp
from nd4py._prims.gather_scatter import scatter
from nd4py._prims.opdef import Array, ArrayLike, Attrs, OpDef, as_tuple, get_opdef
from nd4py._prims.reductions import unbroadcast
from nd4py._prims.shape import broadcast_scalar_like, index, update_slice
from nd4py._prims.symbolic_shapes import is_traced
from nd4py._transforms.autodiff.linearity import find_residuals, is_nonlinear

_SCATTER, _UPDATE_SLICE = get_opdef(scatter), get_opdef(update_slice)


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


class Tape(TapeBase, DerivativeTrace):
    """Records the ops that its watched values go through. Its loops are in `_core/traces/tape.pxi`."""

    _snapshot, _unbroadcast = staticmethod(snapshot), staticmethod(unbroadcast)

    def __init__(self) -> None:
        TapeBase.__init__(self, SDVariable, find_residuals)
        DerivativeTrace.__init__(self)

    def _close(self) -> None:
        self._closed = True
        self.clear()

    def clear_after(self, owner: object) -> None:
        """Let go of the recorded values as soon as `owner`, which may walk the tape again, is dropped."""
        weakref.finalize(owner, self._close).atexit = False

    def _process_composite(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool) -> Any:
        """Apply an op that has neither a kernel nor rules."""
        if not isinstance(opdef, HigherOrderOp):
            return opdef.decompose(inputs, attrs)
        values = [x._value if self.owns(x) else self.freeze(x) for x in inputs]
        results, pullback = linearize_op(opdef, values, list(map(self.owns, inputs)))
        if any(map(self.owns, results)):
            raise GraphError(
                f"{opdef.name}: must get each traced value as an argument, got one by closure"
            )
        return self.record(opdef, inputs, attrs, weak, tuple(results), pullback)

    def _locate(self) -> SourceLocation:
        made = get_source_location()
        return SourceLocation(made.file, made.line, made.variable, True)

    def _pull_back(self, record: Any, grads: Gradients) -> Gradients:
        opdef, needs, operands = (
            record.opdef,
            record.needs,
            [*grads, *record.outputs, *record.inputs],
        )
        is_composite = type(opdef) is CompositeOp and opdef.is_built_in and len(grads) == 1
        if is_composite and set(map(type, operands)) == {NDArray}:
            rule = _compose_rules(opdef, record.attrs, opdef.make_attrs_key(record.attrs), needs)
            found = iter(as_tuple(rule.apply(operands, ())))
            return [next(found) if needed else None for needed in needs]
        return compute_input_gradients(record, grads, needs, record.pullback)

    def _scatter_onto(self, total: Any, gather: Record, grad: Any, is_unshared: bool) -> Any:
        """Add the gradient of what was read to the places that it came from. That spares a pass over all others."""
        name, attrs, indices = gather.opdef.name, gather.attrs, gather.inputs[1:]
        if total is None or (name == "take" and attrs[0] is None):
            found: Any = self._pull_back(gather, [grad])[0]
            return found if total is None else total + found
        out = total if is_unshared and not any(map(is_traced, (grad, *indices))) else None
        if name == "index":
            return _UPDATE_SLICE.apply([total, index(total, *attrs) + grad], attrs, out)
        return _SCATTER.apply([total, grad, *indices], (*("take", *attrs)[-2:], "add"), out)


@functools.lru_cache(256)
def _compose_rules(opdef: OpDef, attrs: Attrs, _key: Attrs, needs: tuple[bool, ...]) -> CompositeOp:
    """Return the gradient of a composite op as another, so that an eager call of it is one fused plan too."""

    def pull_back(*operands: ArrayLike) -> tuple[Array, ...]:
        grad, out, *inputs = operands
        node = Node(opdef, inputs, attrs, get_source_location())
        node.outputs = (out,)
        found = map(materialize_grad, compute_input_gradients(node, [grad], needs), inputs)
        return tuple(itertools.compress(found, needs))

    kept = range(len(needs))[getattr(opdef, "keeps_sizes", slice(0))]
    keeps_sizes = slice(kept.start + 2, kept.stop + 2) if kept else slice(0)
    return CompositeOp(pull_back, None, keeps_sizes, name=opdef.name, internal=True, listed=False)


class NonlinearRuleError(GraphError):
    """A user's rule cannot be transposed."""


class _TransposingTape(Tape):
    """Records a linear function. Our own rules are that, and a user's rule is checked."""

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        scope = traces.mode.scopes[-1] if traces.mode and traces.mode.scopes else None
        needs = tuple(map(self.owns, inputs))
        if scope and scope.level > self._level and is_nonlinear(opdef, attrs, needs):
            raise NonlinearRuleError(
                f"{scope.name}: a rule serves the other mode of differentiation only if it is linear in the "
                f"derivatives that it gets, got {opdef.name} of one"
            )
        return super()._process_op(opdef, inputs, attrs, weak)


def transpose(
    linear: Pullback, likes: Sequence[Array], needs: Sequence[bool] | None = None
) -> Pullback:
    """Return the transpose of a linear function of values like these, which is its gradient at any point."""
    zeros = [materialize_grad(None, x) for x in likes]
    return _record(_TransposingTape(), linear, zeros, needs or list(map(is_inexact, zeros)))[1]


def linearize(
    function: Callable[[list[Any]], Sequence[Any]], inputs: Sequence[Any], needs: Sequence[bool]
) -> tuple[list[Any], Pullback]:
    """Return the results of a function of a list, and its pullback to the needed inputs."""
    return _record(Tape(), function, inputs, needs)


def _record(
    tape: Tape,
    function: Callable[[list[Any]], Sequence[Any]],
    inputs: Sequence[Any],
    needs: Sequence[bool],
) -> tuple[list[Any], Pullback]:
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
