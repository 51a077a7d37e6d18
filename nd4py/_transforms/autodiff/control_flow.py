"""The derivatives of branches and loops, which are branches and loops again.

A loop keeps what it carried into each step. The backward loop runs that step again from there, so
memory holds no other value of the body. An array that no step changes is kept once. Of one whose elements are only
read and set, it keeps what was read.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.traces.lib import is_gather
from nd4py._ir.graph import Node, get_aval
from nd4py._ir.subgraph import Gradients, Pullback, Subgraph
from nd4py._ir.variable import SDVariable
from nd4py._ops.padding import pad_or_crop
from nd4py._prims.arithmetic import maximum
from nd4py._prims.opdef import Array
from nd4py._prims.shape import concat, merge_axes, reshape_like, size
from nd4py._prims.symbolic_shapes import as_size, broadcast_scalar, get_sizes, reshape_to
from nd4py._transforms.autodiff.forward import push_forward, push_op
from nd4py._transforms.autodiff.linearity import count_linear_inputs
from nd4py._transforms.autodiff.tape import (
    Tape,
    linearize,
    linearize_op,
    materialize_grad,
)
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


def _fold_predicate(pred: Any) -> Any:
    """A plan's sizes may decide the condition, and the other body need not be valid for them."""
    is_known = (
        isinstance(getattr(pred, "_graph", None), LoweringTrace) and pred._constant is not None
    )
    return pred._constant if is_known else pred


@linearize_op.register(Branch)
def _linearize_branch(op: Branch, inputs: Values, needs: list[bool]) -> tuple[Values, Pullback]:
    pred, operands = _fold_predicate(inputs[0]), inputs[1:]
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


def _push_body(
    body: Subgraph, values: Values, tangents: Values, marks: Sequence[bool]
) -> tuple[Values, Values]:
    """Return the results of a body, and the tangents of the marked ones."""
    results, found = push_forward(body, values, tangents)
    return results, _compress(list(map(materialize_grad, found, results)), marks)


@push_op.register(Branch)
def _push_branch(op: Branch, inputs: Values, tangents: Gradients) -> tuple[Values, Gradients]:
    pred, operands, needs = (
        _fold_predicate(inputs[0]),
        inputs[1:],
        [x is not None for x in tangents[1:]],
    )
    if isinstance(pred, NDArray):
        return push_forward(op.bodies[bool(pred)], operands, tangents[1:])
    marks = list(
        map(any, zip(*(body.forward_deps(needs, True) for body in op.bodies), strict=True))
    )

    def push(body: Subgraph, values: Values) -> Values:
        results, found = _push_body(
            body, values[: len(needs)], _expand(values[len(needs) :], needs), marks
        )
        return [*results, *found]

    functions = [functools.partial(push, body) for body in op.bodies]
    found = trace_branch(op.name, pred, functions, [*operands, *_compress(tangents[1:], needs)])
    outputs = found[: len(marks)]
    return outputs, _reshape_grads(_expand(found[len(marks) :], marks), outputs)


@push_op.register(Loop)
def _push_loop(op: Loop, inputs: Values, tangents: Gradients) -> tuple[Values, Gradients]:
    needs, marks = op.find_fixed_point([x is not None for x in tangents], differentiable_only=True)
    flags, carried = op.split_inputs(needs), op.carried
    given = op.split_inputs(list(map(materialize_grad, tangents, inputs)))

    def step(*parts: Values) -> tuple[Values, Values]:
        pairs = list(zip(parts, flags, strict=True))
        values = [x for part, own in pairs for x in part[: len(own)]]
        seeds = [x for part, own in pairs for x in _expand(part[len(own) :], own)]
        results, found = _push_body(op.bodies[0], values, _reshape_grads(seeds, values), marks)
        count = sum(flags[0])
        return [*results[:carried], *found[:count]], [*results[carried:], *found[count:]]

    start, scanned, fixed = (
        [*own, *_compress(*pair)]
        for own, *pair in zip(op.split_inputs(inputs), given, flags, strict=True)
    )
    last, stacks = trace_loop(op.name, step, start, scanned, fixed, op.reverse)
    outputs = [*last[:carried], *stacks[: len(marks) - carried]]
    found = _expand([*last[carried:], *stacks[len(marks) - carried :]], marks)
    return outputs, _reshape_grads(found, outputs)


def _is_update(node: Node) -> bool:
    is_linear = count_linear_inputs(node.opdef, node.attrs, len(node.inputs))
    return bool(is_linear) and node.opdef.name in ("scatter", "update_slice")


def _find_reads(body: Subgraph, place: int) -> list[SDVariable] | None:
    """Return what a step reads from a carried array, if that is little, and it otherwise only sets elements."""
    first = body.inputs[place]
    versions, reads = {first}, []
    for node in body.nodes:
        shapes, name = range(len(node.inputs))[node.opdef.shape_only], node.opdef.name
        uses = [
            number for number, x in enumerate(node.inputs) if x in versions and number not in shapes
        ]
        if uses and (uses != [0] or not node.opdef.is_built_in):
            return None
        if uses and (name == "reshape_like" or _is_update(node)):
            versions.add(node.outputs[0])
        elif uses and is_gather(node) and min(node.outputs[0]._dims, default=0) >= 0:
            reads.append(node.outputs[0])
        elif uses:
            return None
    is_own = [x in versions for x in body.outputs] == [n == place for n in range(len(body.outputs))]
    is_little = min(first._dims, default=0) < 0 or sum(x.size for x in reads) < first.size
    return reads if is_own and is_little else None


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
        body, self.reads = op.bodies[0], list[SDVariable]()
        self.is_stacked = [
            x is not y for x, y in zip(body.inputs[: op.carried], body.outputs, strict=False)
        ]
        for place in range(op.carried):
            if (
                self.is_stacked[place]
                and not self.changing[place]
                and (reads := _find_reads(body, place)) is not None
            ):
                self.is_stacked[place] = False
                self.reads += reads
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
        known: dict[SDVariable, Any] = {}
        results = self.op.bodies[0]([*carried, *rows, *fixed], known.setdefault)
        kept = [known[x] for x in self.reads]
        for place, (x, axes) in enumerate(zip(carried, self.changing, strict=True)):
            if axes:
                spare = as_size(self.op.name, self.capacities[place] - size(x, None, DataType.LONG))
                kept += [size(x, axis, DataType.LONG) for axis in axes]
                x = concat([merge_axes(x, x.ndim), broadcast_scalar([spare], 0, x.dtype)])
            kept += [x] * self.is_stacked[place]
        return results[: len(carried)], [*results[len(carried) :], *kept]

    def run_again(self, rows: Values, values: Values) -> Values:
        """Return the body's results on a tape, where each read gives what it gave in the step with these rows."""
        saved = dict(zip(self.reads, rows, strict=False))

        def replace(x: SDVariable, found: Any) -> Any:
            if x in saved and isinstance(getattr(found, "_graph", None), Tape):
                found._value = saved[x]  # it keeps its path back to the array
                return found
            return saved.get(x, found)

        return self.op.bodies[0](values, replace)

    def restore(self, rows: Values, firsts: Values) -> Values:
        """Return the carried values of the step that has these rows of `stacks`.

        One that has no stack is given as it was before the loop, among `firsts`.
        """
        rest, others, found = iter(rows[len(self.reads) :]), iter(firsts), []
        for first, axes, is_stacked in zip(
            self.inputs, self.changing, self.is_stacked, strict=False
        ):
            if not is_stacked:
                found.append(next(others))
                continue
            sizes, counts = get_sizes(first), {axis: next(rest) for axis in axes}
            x = next(rest)
            if axes:
                steady = [axis for axis in range(first.ndim) if axis not in axes]
                total = math.prod(counts.values()) * size(first, steady, DataType.LONG)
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
            kept, count = rows[len(scanned) :], sum(by_carried)
            own = [*history.restore(kept, others[len(fixed) :]), *own_rows, *others[: len(fixed)]]

            def run(values: Values) -> Values:
                """The fixed values are results too, so that their gradients are added onto the totals so far."""
                return [
                    *history.run_again(kept, values),
                    *_compress(op.split_inputs(values)[2], by_fixed),
                ]

            outputs, back = linearize(run, own, wanted)
            seeds = [
                *_expand(carried, by_carried),
                *_expand(stack_grads, by_stacks),
                *carried[count:],
            ]
            pairs = zip(back(_reshape_grads(seeds, outputs)), own, wanted, strict=True)
            before, row_grads, totals = (
                [x for x in part if x is not None]
                for part in op.split_inputs(
                    [materialize_grad(g, x) if flag else None for g, x, flag in pairs]
                )
            )
            return [*before, *totals], row_grads

        last = _compress(
            list(map(materialize_grad, grads[: op.carried], history.outputs)), by_carried
        )
        zeros = [materialize_grad(None, x) for x in _compress(fixed, by_fixed)]
        firsts = [
            x for x, is_stacked in zip(inputs, history.is_stacked, strict=False) if not is_stacked
        ]
        rows = [*scanned, *history.stacks, *_compress(grads[op.carried :], by_stacks)]
        carried, stacks = trace_loop(
            op.name, step, [*last, *zeros], rows, [*fixed, *firsts], not op.reverse
        )
        return _expand([*carried[: len(last)], *stacks, *carried[len(last) :]], wanted)

    return history.outputs, pullback
