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
from nd4py._prims.reshape import broadcast_to
from nd4py._transforms.autodiff.api import RecordedCall
from nd4py._transforms.autodiff.tape import Tape
from nd4py._transforms.functionalize.scopes import get_values, transformation
from nd4py._transforms.functionalize.tracer import Tracer
from nd4py._transforms.jit.assignments import watch_containers
from nd4py._transforms.jit.bindings import Bindings

Function = Callable[..., Any]
_CALL = HigherOrderOp("jit")
_MOST_RESULTS = 3  # that have gradients, since the backward pass is traced for each subset of them


class NotCompilable(Exception):
    """The function must pass its ops to the tape one by one."""


class _Backward:
    """The gradients of a call, for each subset of its `active` results that may get a gradient.

    Zeros cannot stand in for the others, since they may meet an infinity or a user's rule. The residuals are
    `constants`, then the arguments at `places`, and then the values that the forward plan has `computed`.
    """

    def __init__(self, taped: RecordedCall, arguments: Sequence[Any]) -> None:
        self.active, body = list(map(taped.trace.owns, taped.results)), SubgraphTrace()
        if sum(self.active) > _MOST_RESULTS:
            raise NotCompilable
        self._passes: dict[tuple[bool, ...], tuple[Subgraph, list[bool]]] = {}
        self._plans: dict[tuple[bool, ...], Plan] = {}
        with open_trace(body):
            seeds = [body.add_parameter(x.dtype, x._dims) for x in taped.outputs]
            for given in itertools.product(*({False, flag} for flag in self.active)):
                found = taped.vjp(
                    [x if flag else None for x, flag in zip(seeds, given, strict=True)]
                )
                graph = Subgraph(
                    list(itertools.compress(seeds, given)),
                    [body.lift(x) for x in found if x is not None],
                )
                self._passes[given] = graph, [x is not None for x in found]
        if body.rng_keys:
            raise NotCompilable
        self._sort_residuals(body, {id(x): place for place, x in enumerate(arguments)})
        body._close()

    def _sort_residuals(self, body: SubgraphTrace, arguments: dict[int, int]) -> None:
        graphs = [graph for graph, _ in self._passes.values()]
        used = {x for graph in graphs for x in graph.outputs}
        read = set(used)
        for node in (node for graph in graphs for node in graph.nodes):
            shapes = range(len(node.inputs))[node.opdef.shape_only]
            used.update(node.inputs)
            read.update(x for place, x in enumerate(node.inputs) if place not in shapes)
        constants, places, computed = {}, {}, {}
        for outer, x in (pair for pair in body.captured.values() if pair[1] in used):
            if x not in read and min(x._dims, default=0) >= 0:
                constants[x] = broadcast_to(asarray(0, x.dtype), x._dims)
            elif type(outer) is NDArray:
                constants[x] = outer
            elif id(outer) in arguments:
                places[x] = arguments[id(outer)]
            else:
                computed[x] = outer
        self.constants, self.places = list(constants.values()), list(places.values())
        self.computed = list(computed.values())
        for graph in graphs:
            graph.inputs += [*constants, *places, *computed]

    def __call__(self, grads: Sequence[Any], residuals: list[Any]) -> Gradients:
        given = tuple(x is not None for x in grads)
        (graph, reached), values = (
            self._passes[given],
            [*itertools.compress(grads, given), *residuals],
        )
        if any(type(x) is not NDArray for x in values):
            found = iter(graph(values))
        else:
            if given not in self._plans:
                self._plans[given] = _compile(graph)
            found = iter(self._plans[given].run(values))
        return [next(found) if is_reached else None for is_reached in reached]


def _compile(subgraph: Subgraph) -> Plan:
    graph = LoweringTrace()
    with suspend_traces(), open_trace(graph):
        return make_plan(graph, subgraph([graph.feed(x.dtype, x._dims) for x in subgraph.inputs]))


def _add_residuals(fun: Function, roots: list[Any], needs: tuple[bool, ...]) -> Function:
    """Return `fun` such that it also gives its residuals. Its `_Backward` is their key, which a plan keeps."""

    @transformation
    def forward(*args: Any, **kwargs: Any) -> Any:
        (leaves, structure), bindings = flatten((args, kwargs)), Bindings(roots)
        if not bindings.is_pure:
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
            captures = traces.mode.captures
            if captures.written or captures.lacked_values or any(bindings.list_changes()):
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
    kept = (tape.freeze(asarray(values[place])) for place in backward.places)
    residuals, active = [*backward.constants, *kept, *computed], backward.active

    def pull_back(grads: Sequence[Any]) -> Gradients:
        rest = iter(grads)
        return backward([next(rest) if flag else None for flag in active], residuals)  # type: ignore[no-any-return]

    watched, results = (
        list(itertools.compress(inputs, needs)),
        tuple(itertools.compress(outputs, active)),
    )
    found = map(traces.mode.wrap, tape.record(_CALL, watched, (), False, results, pull_back))
    return unflatten(
        structure, [next(found) if flag else x for x, flag in zip(outputs, active, strict=True)]
    )
