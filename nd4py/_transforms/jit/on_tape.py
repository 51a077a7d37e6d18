"""A `jit` function under an eager `grad`: one plan gives its results and residuals, and another its gradient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.plans.lib import Plan, flatten, unflatten
from nd4py._ir.subgraph import Gradients, HigherOrderOp, Subgraph, SubgraphTrace
from nd4py._ir.trace_stack import open_trace, outside_mode, suspend_traces, traces
from nd4py._ir.variable import SDVariable, is_inexact
from nd4py._prims.reshape import broadcast_to
from nd4py._transforms.autodiff.api import RecordedCall
from nd4py._transforms.autodiff.tape import Tape, materialize_grad
from nd4py._transforms.functionalize.scopes import get_values, transformation
from nd4py._transforms.functionalize.tracer import Tracer
from nd4py._transforms.jit.assignments import watch_containers
from nd4py._transforms.jit.bindings import Bindings

Function = Callable[..., Any]
_CALL = HigherOrderOp("jit")


class NotCompilable(Exception):
    """The function must pass its ops to the tape one by one."""


class _Backward:
    """The gradients of a call, as a function of those of its float results and of its residuals.

    A residual is an argument's place, an array, or None for the next of the forward plan's extra results.
    """

    def __init__(self, taped: RecordedCall, arguments: Sequence[Any]) -> None:
        body, outputs = SubgraphTrace(), taped.outputs
        with open_trace(body):
            seeds = [body.add_parameter(x.dtype, x._dims) for x in outputs if is_inexact(x)]
            given = iter(seeds)
            found = taped.vjp([next(given) if is_inexact(x) else None for x in outputs], False)
            grads = [body.lift(x) for x in found if x is not None]
        if body.rng_keys:
            raise NotCompilable
        self._reached, self._plans = [x is not None for x in found], dict[Any, Plan]()
        self._graph = graph = Subgraph(seeds, grads)
        used, read = set(grads), set(grads)
        for node in graph.nodes:
            shapes = range(len(node.inputs))[node.opdef.shape_only]
            used.update(node.inputs)
            read.update(x for place, x in enumerate(node.inputs) if place not in shapes)
        places = {id(x): place for place, x in enumerate(arguments)}
        self.residuals: list[Any] = []
        self.computed: list[SDVariable] = []
        for outer, x in (pair for pair in body.captured.values() if pair[1] in used):
            graph.inputs.append(x)
            if x not in read and min(x._dims, default=0) >= 0:
                outer = broadcast_to(asarray(0, x.dtype), x._dims)
            self.residuals.append(outer if type(outer) is NDArray else places.get(id(outer)))
            self.computed += [outer] * (self.residuals[-1] is None)
        body._close()

    def _evaluate(self, given: tuple[bool, ...], values: Sequence[Any]) -> list[Any]:
        """What follows only from gradients that are not given is zero, even where it meets an infinity."""
        graph, rest = self._graph, [False] * len(self.residuals)
        absent = graph.find_dependents([*(not flag for flag in given), *rest])
        absent -= graph.find_dependents([*given, *rest])
        return graph(
            values, lambda x, y: materialize_grad(None, y) if x in absent and is_inexact(x) else y
        )

    def __call__(self, given: tuple[bool, ...], values: list[Any]) -> Gradients:
        if any(type(x) is not NDArray for x in values):
            found = self._evaluate(given, values)
        else:
            if given not in self._plans:
                self._plans[given] = self._compile(given)
            found = self._plans[given].run(values)
        grads = iter(found)
        return [next(grads) if is_reached else None for is_reached in self._reached]

    def _compile(self, given: tuple[bool, ...]) -> Plan:
        graph = LoweringTrace()
        with suspend_traces(), open_trace(graph):
            feeds = [graph.feed(x.dtype, x._dims) for x in self._graph.inputs]
            return make_plan(graph, self._evaluate(given, feeds))


def _add_residuals(fun: Function, roots: list[Any], needs: tuple[bool, ...]) -> Function:
    """Return `fun` such that it also gives its residuals. Its `_Backward` is their key, which a plan keeps."""

    @transformation
    def forward(*args: Any, **kwargs: Any) -> Any:
        (leaves, structure), bindings = flatten((args, kwargs)), Bindings(roots)
        if bindings.reaches_variable:
            raise NotCompilable

        def call_pure(*chosen: Any) -> Any:
            rest = iter(chosen)
            own = [next(rest) if needed else x for x, needed in zip(leaves, needs, strict=True)]
            arguments = unflatten(structure, own)
            find_changes = watch_containers(arguments)
            result = fun(*arguments[0], **arguments[1])
            if find_changes() or any(x._storage.version for x in chosen):
                raise NotCompilable
            return result

        try:
            taped = RecordedCall("jit", call_pure, list(itertools.compress(leaves, needs)), False)
            if traces.mode.captures.written or any(bindings.list_changes()):
                raise NotCompilable
            backward = _Backward(taped, get_values(leaves))
        except Exception:
            bindings.restore()  # the function will run again
            raise
        return unflatten(taped.output_structure, taped.outputs), {backward: backward.computed}

    return forward


def find_eager_tape() -> Tape | None:
    """Return the only open trace if that is a tape, and no plain array stands for one of its values."""
    mode = traces.mode
    is_alone = len(traces.open) == 1 and mode and len(mode.scopes) == 1 and not mode.storages
    return traces.open[0] if is_alone and type(traces.open[0]) is Tape else None


def _as_argument(leaf: Any, value: Any) -> Any:
    if type(leaf) is not Tracer:
        return leaf
    if type(value) is not NDArray:
        raise NotCompilable
    return value.item() if leaf._weak else value[()] if leaf._scalar else value


@outside_mode
def call_on_tape(tape: Tape, fun: Function, roots: list[Any], arguments: Any, run: Function) -> Any:
    """Return the result of `fun`, as one op on the tape. `run(function, arguments, key)` compiles and calls."""
    leaves, structure = flatten(arguments)
    inputs = get_values(leaves)
    needs = tuple(map(tape.owns, inputs))
    values = list(map(_as_argument, leaves, map(tape.unwrap, inputs)))
    with suspend_traces():
        result, extra = run(_add_residuals(fun, roots, needs), unflatten(structure, values), needs)
    ((backward, computed),), (outputs, structure) = extra.items(), flatten(result)
    rest = iter(computed)
    residuals = [
        next(rest) if x is None else tape.freeze(asarray(values[x])) if type(x) is int else x
        for x in backward.residuals
    ]
    floats = list(map(is_inexact, outputs))
    likes = [
        broadcast_to(asarray(0, x.dtype), x.shape) for x in itertools.compress(outputs, floats)
    ]

    def pull_back(grads: Sequence[Any]) -> Gradients:
        seeds = list(itertools.compress(grads, floats))
        filled = [like if x is None else x for x, like in zip(seeds, likes, strict=True)]
        return backward(tuple(x is not None for x in seeds), [*filled, *residuals])  # type: ignore[no-any-return]

    watched = list(itertools.compress(inputs, needs))
    found = tape.record(_CALL, watched, (), False, tuple(outputs), pull_back)
    return unflatten(structure, map(traces.mode.wrap, found))
