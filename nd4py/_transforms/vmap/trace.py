"""The graph behind `vmap`. Each of its variables stands for a value with one more axis, in front."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from nd4py._core.lazy_imports import import_lock
from nd4py._ir.graph import UNKNOWN, KeySource, Node, WrapperTrace, get_aval, pack_outputs
from nd4py._ir.rng_keys import next_rng_key
from nd4py._ir.subgraph import Gradients, HigherOrderOp, Pullback
from nd4py._ir.trace_stack import get_source_location, open_trace
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Array, Attrs, OpDef, TensorSpec, as_tuple, get_spec
from nd4py._prims.reductions import sum as total
from nd4py._prims.symbolic_shapes import Size, get_sizes, make_shape, move_axis
from nd4py._transforms.autodiff.tape import compute_input_gradients, linearize_op
from nd4py._transforms.control_flow.ops import Branch, ControlFlowOp, Loop
from nd4py._transforms.control_flow.tracing import Values, trace_branch, trace_loop
from nd4py._transforms.vmap.rules import BatchedCall, broadcast_batch, find_batching_rule


class _Ragged(BaseException):
    """A value's shape may differ from example to example, so no one array holds it for them all."""


class BatchTrace(WrapperTrace):
    """Applies each op to all examples at once, or in a loop if the op has no rule for that."""

    _takes_samples = True

    def __init__(self, size: Size, beside: Sequence[Any] = ()) -> None:
        super().__init__()
        self.size, self.beside = size, beside

    def _close(self) -> None:
        super()._close()
        self.beside = ()

    def wrap_rows(self, value: Array) -> SDVariable:
        """Return the variable for one row of `value`."""
        variable = SDVariable._make(self, value.dtype, value._dims[1:])
        variable._value = value
        return variable

    def _get_shape_token(self, variable: SDVariable) -> Any:
        return make_shape(get_sizes(variable._value)[1:])

    def _next_rng_key(self, name: str, key_source: KeySource | None) -> SDVariable:
        with import_lock:
            from nd4py.random._samplers import random_bits

        key = next_rng_key(name, key_source, self.beside, self._level)
        return self.wrap_rows(random_bits(key, make_shape([self.size, 4])))

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        shapes = range(len(inputs))[opdef.shape_only]
        inputs = [
            self._get_shape_token(x) if place in shapes and self.owns(x) else x
            for place, x in enumerate(inputs)
        ]
        flags = list(map(self.owns, inputs))
        if not any(flags):
            return opdef.apply(inputs, attrs)
        is_plain = not isinstance(opdef, HigherOrderOp)
        has_rules = opdef.grad is not None or opdef.no_grad or opdef.lowering
        if is_plain and opdef.kernel is None and not has_rules:
            return opdef.decompose(inputs, attrs)
        operands = BatchedCall(opdef, list(map(self.unwrap, inputs)), flags, attrs, self.size)
        if is_plain or isinstance(
            opdef, ControlFlowOp
        ):  # an error then speaks of one example's shapes
            known = [(x.dtype, x._dims) if self.owns(x) else get_aval(x) for x in inputs]
            if _may_be_ragged(operands, opdef.infer(known, attrs)):
                raise _Ragged(self)
        results, marks = _batch_op(operands)
        pairs = zip(results, marks, strict=True)
        outputs = tuple(self.wrap_rows(x) if mark else x for x, mark in pairs)
        if weak and marks[0]:
            outputs[0]._weak = True
        return pack_outputs(opdef, outputs)


def map_examples(
    function: Callable[[Values], Sequence[Any]],
    values: Sequence[Any],
    flags: Sequence[bool],
    size: Size,
) -> tuple[Values, list[bool]]:
    """Run a function of a list for each row of the flagged values. Say which results have such rows."""
    batch = BatchTrace(size, values)
    try:
        with open_trace(batch):
            pairs = zip(values, flags, strict=True)
            results = function([batch.wrap_rows(x) if flag else x for x, flag in pairs])
    except _Ragged as ragged:
        if ragged.args[0] is not batch:
            raise
    else:
        batch._close()
        return list(map(batch.unwrap, results)), list(map(batch.owns, results))
    return _loop_over_examples("vmap", function, values, flags, size)


def _loop_over_examples(
    name: str,
    function: Callable[[Values], Sequence[Any]],
    values: Sequence[Any],
    flags: Sequence[bool],
    size: Size,
) -> tuple[Values, list[bool]]:
    """As `map_examples`, by a loop over the examples."""
    results: Values = []

    def step(_carried: Values, rows: Values, _fixed: Values) -> tuple[Values, Values]:
        rest = iter(rows[1:])
        results[:] = function(
            [next(rest) if flag else x for x, flag in zip(values, flags, strict=True)]
        )
        return [], [x for x in results if isinstance(x, SDVariable)]

    stacks = iter(
        trace_loop(name, step, [], [make_shape([size]), *itertools.compress(values, flags)])[1]
    )
    marks = [isinstance(x, SDVariable) for x in results]
    return [next(stacks) if mark else x for x, mark in zip(results, marks, strict=True)], marks


def _runs_in_step(op: BatchedCall) -> bool:
    """Return whether all examples take one branch, or one number of steps."""
    opdef = op.opdef
    if isinstance(opdef, Loop):
        return bool(opdef.scanned) or not opdef.find_fixed_point(op.flags)[0][0]
    return isinstance(opdef, Branch) and not op.flags[0]


def _may_be_ragged(op: BatchedCall, specs: list[TensorSpec]) -> bool:
    if _runs_in_step(op):
        first_stack = getattr(op.opdef, "carried", len(specs))
        marks = op.opdef.forward_deps(op.flags, len(specs))
        return any(
            marks[n] and UNKNOWN in dims[n >= first_stack :] for n, (_, dims) in enumerate(specs)
        )
    reads_values = isinstance(op.opdef, ControlFlowOp) or (
        op.opdef.kernel is not None and not find_batching_rule(op.opdef)
    )
    return reads_values and any(UNKNOWN in dims for _, dims in specs)


def _match_batch_axes(
    values: Sequence[Any], have: Sequence[bool], want: Sequence[bool], size: Size
) -> Values:
    """Give each value the batch axis or not. A loop over the examples may have given it to all."""
    triples = zip(values, have, want, strict=True)
    return [
        x if has == wanted else x[0] if has else broadcast_batch(x, size)
        for x, has, wanted in triples
    ]


def _batch_op(op: BatchedCall) -> tuple[Values, list[bool]]:
    opdef, results = op.opdef, None
    if isinstance(opdef, Branch) and _runs_in_step(op):
        return _batch_branch(opdef, op)
    if isinstance(opdef, Loop) and _runs_in_step(op):
        return _batch_loop(opdef, op)
    if rule := find_batching_rule(opdef):
        results = rule(op)
    elif opdef.kernel is None and not isinstance(opdef, ControlFlowOp):
        results = tuple(BatchedOp(opdef, op.attrs, op.flags)(op.values))
    if results is None:
        return _loop_over_examples(
            "vmap", lambda values: as_tuple(op.apply(values)), op.values, op.flags, op.size
        )
    return list(as_tuple(results)), [True] * len(as_tuple(results))


def _batch_branch(opdef: Branch, op: BatchedCall) -> tuple[Values, list[bool]]:
    marks = opdef.forward_deps(op.flags, 0)
    functions = [
        lambda values, body=body: _match_batch_axes(
            *map_examples(body, values, op.flags[1:], op.size), marks, op.size
        )
        for body in opdef.bodies
    ]
    return trace_branch(opdef.name, op.values[0], functions, op.values[1:]), marks


def _batch_loop(opdef: Loop, op: BatchedCall) -> tuple[Values, list[bool]]:
    flags, marks = opdef.find_fixed_point(op.flags)
    carried, scanned, fixed = opdef.split_inputs(
        _match_batch_axes(op.values, op.flags, flags, op.size)
    )
    scanned = [
        move_axis(x, 0, 1) if flag else x
        for x, flag in zip(scanned, opdef.split_inputs(flags)[1], strict=True)
    ]

    def step(*parts: Values) -> tuple[Values, Values]:
        values = [x for part in parts for x in part]
        results = _match_batch_axes(
            *map_examples(opdef.bodies[0], values, flags, op.size), marks, op.size
        )
        return results[: opdef.carried], results[opdef.carried :]

    last, stacks = trace_loop(opdef.name, step, carried, scanned, fixed, opdef.reverse)
    pairs = zip(stacks, marks[opdef.carried :], strict=True)
    return [*last, *(move_axis(x, 1, 0) if mark else x for x, mark in pairs)], marks


class BatchedOp(HigherOrderOp):
    """A composite op for each row of its flagged inputs. Its body alone would lose its gradient rule."""

    def __init__(self, opdef: OpDef, attrs: Attrs, flags: Sequence[bool]) -> None:
        super().__init__(f"vmap of {opdef.name}")
        self.opdef, self.attrs, self.flags = opdef, attrs, tuple(flags)
        self.no_grad = opdef.no_grad

    def make_key(self) -> Hashable:
        return self.opdef.make_key(), self.opdef.make_attrs_key(self.attrs), self.flags

    def check_count(self, count: int) -> None:
        self.opdef.check_count(count)

    def _get_size(self, inputs: Sequence[Any]) -> Size:
        return get_sizes(inputs[self.flags.index(True)], [0])[0]

    def infer(self, inputs: Iterable[Any], attrs: Attrs) -> list[TensorSpec]:
        specs = list(map(get_spec, inputs))
        rows = [(dtype, dims[flag:]) for (dtype, dims), flag in zip(specs, self.flags, strict=True)]
        size = specs[self.flags.index(True)][1][0]
        return [(dtype, (size, *dims)) for dtype, dims in self.opdef.infer(rows, self.attrs)]

    def decompose(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        size = self._get_size(inputs)
        found, marks = map_examples(
            lambda values: as_tuple(self.opdef.decompose(values, self.attrs)),
            inputs,
            self.flags,
            size,
        )
        return tuple(_match_batch_axes(found, marks, [True] * len(marks), size))

    def linearize(self, inputs: list[Any], needs: list[bool]) -> tuple[list[Any], Pullback]:
        outputs, size = self(inputs), self._get_size(inputs)

        def backward(values: Values) -> Gradients:
            node = Node(self.opdef, values[: len(inputs)], self.attrs, get_source_location())
            node.outputs = tuple(values[len(inputs) : len(inputs) + len(outputs)])
            return compute_input_gradients(node, values[len(inputs) + len(outputs) :], needs)

        def pullback(grads: Sequence[Array | None]) -> Gradients:
            flags = [*self.flags, *[True] * len(outputs), *(grad is not None for grad in grads)]
            found, marks = map_examples(backward, [*inputs, *outputs, *grads], flags, size)
            rows = _match_batch_axes(found, marks, [grad is not None for grad in found], size)
            pairs = zip(rows, self.flags, strict=True)
            return [grad if grad is None or flag else total(grad, 0) for grad, flag in pairs]

        return outputs, pullback


linearize_op.register(BatchedOp, BatchedOp.linearize)
