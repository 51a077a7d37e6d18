"""Plans for callers that have no arrays, only the types and shapes of what they will feed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from nd4py._compiler.cache import PlanCache
from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.errors import DataTypeError, GraphError, ShapeError
from nd4py._core.plans.lib import Plan, flatten
from nd4py._graph.function import GraphFunction, resolve_placeholder
from nd4py._ir.trace_stack import open_trace, suspend_traces
from nd4py._prims.opdef import TensorSpec, get_public_shape
from nd4py._samediff.samediff import SameDiff
from nd4py._transforms.functionalize.scopes import get_values
from nd4py._transforms.jit.bindings import Bindings
from nd4py._transforms.jit.captures import Captures

# A plan, and for each of its feeds the place of an input, or an array.
Compiled = tuple[Plan, list[int | NDArray]]
Plans = Callable[[tuple[TensorSpec, ...]], Compiled]


def _cache_plans(compile_for: Plans) -> Plans:
    cache: PlanCache[Compiled] = PlanCache()

    def compile_without_rng(specs: tuple[TensorSpec, ...]) -> Compiled:
        compiled = compile_for(specs)
        if compiled[0].key_sources:
            raise GraphError(
                "a plan that runs without the GIL must have no random samples, got one"
            )
        return compiled

    return lambda specs: cache.fetch(specs, compile_without_rng, specs)


def make_function_compiler(function: Callable[..., Any]) -> Plans:
    """Return what compiles a function of arrays. Its results are taken in a flat list."""

    name = "compile_function"

    def trace(specs: tuple[TensorSpec, ...], volatile: list[NDArray] | None) -> Compiled:
        graph = LoweringTrace()
        with (
            open_trace(graph),
            Captures(name, graph, Bindings([function]).foreign, volatile) as captures,
        ):
            result = function(*[captures.mode.wrap(graph.feed(*spec)) for spec in specs])
            results = get_values([as_operand(x, f"{name}: the result") for x in flatten(result)[0]])
        if captures.written:
            raise GraphError(
                f"{name}: the function must not write to an array that it captures, got a write"
            )
        return make_plan(graph, results), [*range(len(specs)), *captures.finish()]

    def compile_for(specs: tuple[TensorSpec, ...]) -> Compiled:
        with suspend_traces():
            try:  # no guard can run without the GIL, so the plan had best read all that it captures
                return trace(specs, None)
            except GraphError:  # the function needs their values
                return trace(specs, [])

    return _cache_plans(compile_for)


def _check_names(what: str, names: Any) -> list[Any]:
    if not isinstance(names, list | tuple):
        raise TypeError(f"compile_graph: {what} must be a list of names, got {names!r}")
    return list(names)


def make_graph_compiler(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Plans:
    """Return what compiles the `outputs` of a graph from its placeholders `inputs`."""
    name = "compile_graph"
    if not isinstance(graph, SameDiff):
        raise TypeError(f"{name}: graph must be a SameDiff, got {type(graph).__name__}")
    fed = [
        graph.get_variable(resolve_placeholder(graph, name, key))
        for key in _check_names("inputs", inputs)
    ]
    wanted = list(map(graph.get_variable, _check_names("outputs", outputs)))
    for what, variables in (("inputs", fed), ("outputs", wanted)):
        if len(set(variables)) < len(variables) or not wanted:
            raise GraphError(
                f"{name}: needs distinct inputs and outputs, got the {what} {[x.name for x in variables]}"
            )
    function, places = GraphFunction(wanted, (), ()), {x: place for place, x in enumerate(fed)}
    if missing := [x.name for x in function.fed if x._value is None and x not in places]:
        raise GraphError(f"{name}: inputs must have the placeholders {missing}, got {list(inputs)}")
    sources: list[int | NDArray] = [places.get(x, x._value) for x in function.fed]

    def compile_for(specs: tuple[TensorSpec, ...]) -> Compiled:
        if len(specs) != len(fed):
            raise ValueError(
                f"a compiled graph: the number of inputs must be {len(fed)}, got {len(specs)}"
            )
        for x, (dtype, shape) in zip(fed, specs, strict=True):
            what = f"a compiled graph: placeholder {x.name!r} must"
            if dtype is not x.dtype:
                raise DataTypeError(f"{what} be {x.dtype}, got {dtype}")
            if len(shape) != x.ndim or any(
                0 <= a != b for a, b in zip(x._dims, shape, strict=True)
            ):
                raise ShapeError(f"{what} have shape {get_public_shape(x)}, got {shape}")
        feeds = [specs[x] if isinstance(x, int) else (x.dtype, x.shape) for x in sources]
        return function.compile(LoweringTrace(), feeds)[0], sources

    return _cache_plans(compile_for)
