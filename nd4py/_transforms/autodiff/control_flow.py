"""The gradients of branches and loops, which are branches and loops again.

A loop keeps what it carried into each step. The backward loop runs that step again from there, so
memory holds no other value of the body.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.graph import get_aval
from nd4py._ir.subgraph import Gradients, Pullback
from nd4py._ops.padding import pad_or_crop
from nd4py._prims.arithmetic import maximum
from nd4py._prims.opdef import Array
from nd4py._prims.shape import concat, merge_axes, reshape_like, size
from nd4py._prims.symbolic_shapes import as_size, broadcast_scalar, get_sizes, reshape_to
from nd4py._transforms.autodiff.tape import linearize, linearize_op, materialize_grad
from nd4py._transforms.control_flow.ops import Branch, Loop
from nd4py._transforms.control_flow.tracing import Values, trace_branch, trace_loop


def _compress(values: Sequence[Any], flags: Sequence[bool]) -> Values:
    return list(itertools.compress(values, flags))


def _expand(values: Sequence[Any], flags: Sequence[bool]) -> Values:
    """Undo `_compress`, with None in the other places."""
    rest = iter(values)
    return [next(rest) if flag else None for flag in flags]


def _and(a: Sequence[bool], b: Sequence[bool]) -> list[bool]:
    return [x and y for x, y in zip(a, b, strict=True)]


def _reshape_grads(grads: Sequence[Any], outputs: Sequence[Array]) -> Gradients:
    """A body that runs again has new symbols for the same sizes."""
    return [
        grad if grad is None or grad._dims == x._dims else reshape_like(grad, x)
        for grad, x in zip(grads, outputs, strict=True)
    ]


@linearize_op.register(Branch)
def _linearize_branch(op: Branch, inputs: Values, needs: list[bool]) -> tuple[Values, Pullback]:
    pred, operands = inputs[0], inputs[1:]
    # A plan's sizes may decide the condition, and the other body need not be valid for them.
    if isinstance(getattr(pred, "_graph", None), LoweringTrace) and pred._constant is not None:
        pred = pred._constant
    if isinstance(pred, NDArray):
        return linearize(lambda values: op.bodies[bool(pred)](values[1:]), inputs, needs)

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        given = [grad is not None for grad in grads]
        reaching = zip(*(body.backward_deps(given) for body in op.bodies), strict=True)
        wanted = _and(needs[1:], list(map(any, reaching)))

        def backward(body: Any, values: Values) -> Values:
            own = values[: len(operands)]
            outputs, back = linearize(body, own, wanted)
            # The gradients have the sizes of the branch that ran, and a plan may know those to be
            # unlike the other's. That one never runs, but must compile.
            seeds = zip(_expand(values[len(operands) :], given), outputs, strict=True)
            found = back([None if grad is None else pad_or_crop(grad, x) for grad, x in seeds])
            return [
                materialize_grad(*pair)
                for pair in _compress(list(zip(found, own, strict=True)), wanted)
            ]

        functions = [lambda values, body=body: backward(body, values) for body in op.bodies]
        found = trace_branch(op.name, pred, functions, [*operands, *_compress(grads, given)])
        return [None, *_expand(found, wanted)]

    return op(inputs), pullback


class _LoopResiduals:
    """Runs a loop, and stacks what it carried into each step.

    A value whose shape changes is kept flat, padded to the most that it ever holds, and its sizes beside it.
    """

    def __init__(self, op: Loop, inputs: Values) -> None:
        self.op, self.inputs = op, inputs
        specs = op.infer(map(get_aval, inputs), ())[: op.carried]
        self.changing = [
            [axis for axis, size in enumerate(dims) if size != x._dims[axis]]
            for (_, dims), x in zip(specs, inputs, strict=False)
        ]
        carried, scanned, fixed = op.split_inputs(inputs)
        self.capacities = self._find_capacities() if any(self.changing) else []
        last, stacks = trace_loop(op.name, self._step, carried, scanned, fixed, op.reverse)
        count = len(op.bodies[0].outputs) - op.carried
        self.outputs, self.stacks = [*last, *stacks[:count]], stacks[count:]

    def _find_capacities(self) -> Values:
        op, flags = self.op, list(map(bool, self.changing))

        def step(carried: Values, rows: Values, fixed: Values) -> tuple[Values, Values]:
            own, most = carried[: op.carried], carried[op.carried :]
            sizes = [size(x, None, DataType.LONG) for x in _compress(own, flags)]
            after = op.bodies[0]([*own, *rows, *fixed])[: op.carried]
            return [*after, *map(maximum, most, sizes)], []

        carried, scanned, fixed = op.split_inputs(self.inputs)
        start = [*carried, *[asarray(0)] * sum(flags)]
        return _expand(
            trace_loop(op.name, step, start, scanned, fixed, op.reverse)[0][op.carried :], flags
        )

    def _step(self, carried: Values, rows: Values, fixed: Values) -> tuple[Values, Values]:
        results, kept = self.op.bodies[0]([*carried, *rows, *fixed]), []
        for place, (x, axes) in enumerate(zip(carried, self.changing, strict=True)):
            if axes:
                spare = as_size(self.op.name, self.capacities[place] - size(x, None, DataType.LONG))
                kept += [size(x, axis, DataType.LONG) for axis in axes]
                x = concat([merge_axes(x, x.ndim), broadcast_scalar([spare], 0, x.dtype)])
            kept.append(x)
        return results[: len(carried)], [*results[len(carried) :], *kept]

    def restore(self, rows: Values) -> Values:
        """Return the carried values of the step that has these rows of `stacks`."""
        rest, found = iter(rows), []
        for first, axes in zip(self.inputs, self.changing, strict=False):
            sizes, counts = get_sizes(first), {axis: next(rest) for axis in axes}
            x = next(rest)
            if axes:
                others = [axis for axis in range(first.ndim) if axis not in axes]
                total = math.prod(counts.values()) * size(first, others, DataType.LONG)
                for axis, count in counts.items():
                    sizes[axis] = as_size(self.op.name, count)
                x = reshape_to(x[:total], sizes)
            found.append(x)
        return found


def _propagate_backward(op: Loop, given: list[bool]) -> list[bool]:
    """Return which inputs of a loop's body may get a gradient from the given outputs."""
    while True:
        found = op.bodies[0].backward_deps(given)
        carried = [a or b for a, b in zip(given[: op.carried], found, strict=False)]
        if carried == given[: op.carried]:
            return [*carried, *found[op.carried :]]
        given = [*carried, *given[op.carried :]]


@linearize_op.register(Loop)
def _linearize_loop(op: Loop, inputs: Values, needs: list[bool]) -> tuple[Values, Pullback]:
    history = _LoopResiduals(op, inputs)
    _, scanned, fixed = op.split_inputs(inputs)
    active, varied = op.find_fixed_point(needs, differentiable_only=True)

    def pullback(grads: Sequence[Array | None]) -> Gradients:
        given = _and([grad is not None for grad in grads], varied)
        wanted = _and(active, _propagate_backward(op, given))
        by_carried, _, by_fixed = op.split_inputs(wanted)
        by_stacks, saved = given[op.carried :], len(history.stacks)

        def step(carried: Values, rows: Values, others: Values) -> tuple[Values, Values]:
            own_rows, stack_grads = rows[: len(scanned)], rows[len(scanned) + saved :]
            own = [*history.restore(rows[len(scanned) :]), *own_rows, *others]
            outputs, back = linearize(op.bodies[0], own, wanted)
            seeds = [*_expand(carried, by_carried), *_expand(stack_grads, by_stacks)]
            pairs = zip(back(_reshape_grads(seeds, outputs)), own, wanted, strict=True)
            before, row_grads, parts = (
                [x for x in part if x is not None]
                for part in op.split_inputs(
                    [materialize_grad(g, x) if flag else None for g, x, flag in pairs]
                )
            )
            totals = [a + b for a, b in zip(carried[len(before) :], parts, strict=True)]
            return [*before, *totals], row_grads

        last = _compress(
            list(map(materialize_grad, grads[: op.carried], history.outputs)), by_carried
        )
        zeros = [materialize_grad(None, x) for x in _compress(fixed, by_fixed)]
        rows = [*scanned, *history.stacks, *_compress(grads[op.carried :], by_stacks)]
        carried, stacks = trace_loop(op.name, step, [*last, *zeros], rows, fixed, not op.reverse)
        return _expand([*carried[: len(last)], *stacks, *carried[len(last) :]], wanted)

    return history.outputs, pullback
