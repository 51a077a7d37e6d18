"""The derivatives of calls of the library: plans again, or eager calls."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import Array, Op
from nd4py._backend.layouts import ROW_MAJOR
from nd4py._compiler.compile import make_plan
from nd4py._compiler.lower import SHAPE_TOKEN, LoweringTrace
from nd4py._core.errors import GraphError
from nd4py._ir.graph import toposort
from nd4py._ir.trace_stack import open_trace, suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.gather_scatter import scatter
from nd4py._script.autodiff.unit import is_inexact_type, refuse
from nd4py._script.semantics import library
from nd4py._script.semantics.fields import describe, get_type
from nd4py._script.semantics.flow import Context, Findings, Knowledge
from nd4py._script.semantics.library import LibraryCall
from nd4py._script.semantics.types import ArrayType, NumberType, Type
from nd4py._script.semantics.values import Number, Source, Value
from nd4py._transforms.autodiff.api import jvp, vjp


def make_context(b: Builder) -> Context:
    """Return what the calls of the library are built with."""
    return Context(b, Knowledge(), Findings())


def check_leaves(op: Op) -> None:
    """Refuse a call that has other operands than numbers and arrays."""
    for x in op.detail.leaves:
        if isinstance(x, Source):
            advice = "draw numbers that depend on no argument, and compute with those"
            raise refuse(f"the random draw {op.detail.name}; {advice}", op.location)
        if not isinstance(x, Number | Array):
            raise refuse(
                f"{op.detail.name} of {describe(x)}; write the items to an array", op.location
            )


def list_outputs(call: LibraryCall) -> list[Type]:
    """Return the types of the results, and of the leaves that are written."""
    return [*call.results, *(get_type(call.leaves[place]) for place in call.written)]


def _make_fresh_type(kind: Type) -> Type:
    rank = getattr(kind, "rank", 0)
    return ArrayType(kind.dtype, rank, ROW_MAJOR, True) if rank else NumberType(kind.dtype, False)


def _apply_to_chosen(
    call: LibraryCall, places: Sequence[int], values: Sequence[Any], *chosen: Any
) -> list[Any]:
    given = dict(zip(places, chosen, strict=True))
    outputs = call.function(*(given.get(place, x) for place, x in enumerate(values)))
    return [x for x, kind in zip(outputs, list_outputs(call), strict=True) if is_inexact_type(kind)]


def _push_forward(call: LibraryCall, places: Sequence[int], *values: Any) -> list[Any]:
    own, tangents = values[: len(call.leaves)], values[len(call.leaves) :]
    function = functools.partial(_apply_to_chosen, call, places, own)
    return jvp(function, [own[place] for place in places], list(tangents))[1]  # type: ignore[no-any-return]


def _linearize(call: LibraryCall, places: Sequence[int], values: Sequence[Any]) -> Any:
    return vjp(
        functools.partial(_apply_to_chosen, call, places, values), *(values[n] for n in places)
    )


def _pull_back(call: LibraryCall, places: Sequence[int], *values: Any) -> Any:
    return _linearize(call, places, values[: len(call.leaves)])[1](list(values[len(call.leaves) :]))


def call_tangent(
    b: Builder, call: LibraryCall, places: Sequence[int], tangents: Sequence[Value]
) -> list[Value]:
    """Return the tangent of each inexact output, for those of the leaves at some places."""
    function, leaves = functools.partial(_push_forward, call, places), [*call.leaves, *tangents]
    kinds = [_make_fresh_type(x) for x in list_outputs(call) if is_inexact_type(x)]
    if not call.is_eager:
        graph = LoweringTrace()
        try:
            with suspend_traces(), open_trace(graph):
                plan = make_plan(graph, function(*library.add_feeds(graph, leaves)))
        except GraphError:  # the rule needs sizes or values
            pass
        else:
            return library.call_plan(
                make_context(b), plan, LibraryCall(call.name, function, leaves, kinds, (), False)
            )
    return library.call_python(make_context(b), call.name, function, leaves, kinds)


class Pullback(NamedTuple):
    """`plan` takes the leaves and the adjoints of the inexact outputs, and is None for an eager call.

    It `reads` the elements of only some leaves. One that `updates` takes a shadow first, and adds to it.
    """

    plan: Any
    reads: list[bool]
    updates: bool = False


def _scatter_onto(graph: LoweringTrace, grad: Any) -> SDVariable | None:
    """Return a new first feed plus a gradient, if that is zero but for some places."""
    node = getattr(grad, "_node", None)
    if not (node and node.opdef.name == "scatter" and node.attrs[-1] == "add"):
        return None
    zeros, values, *indices = node.inputs
    source = (
        zeros._node.inputs[0]._constant
        if zeros._node and zeros._node.opdef.name == "broadcast_like"
        else None
    )
    if source is None or source.any() or grad.dtype.is_complex:
        return None
    total = graph.feed(grad.dtype, grad._dims)
    graph.feeds.insert(0, graph.feeds.pop())
    return scatter(total, values, indices, *node.attrs)  # type: ignore[return-value]


def trace_pullback(call: LibraryCall, places: Sequence[int]) -> Pullback:
    """Return how the adjoints of the leaves at some places are computed."""
    eager, graph = Pullback(None, [True] * len(call.leaves)), LoweringTrace()
    if call.is_eager:
        return eager
    try:
        with suspend_traces(), open_trace(graph):
            values = library.add_feeds(graph, call.leaves)
            outputs, pullback = _linearize(call, places, values)
            seeds = [graph.feed(x.dtype, x._dims) for x in outputs]
            graph.prefer_size_sources(graph.feeds)
            grads = [graph.lift(x, call.name) for x in pullback(seeds)]
            total = _scatter_onto(graph, grads[0]) if len(grads) == 1 and not call.written else None
            results = grads if total is None else [total]
            nodes = (node for node in toposort(results) if node.opdef is not SHAPE_TOKEN)
            used = {*results, *(x for node in nodes for x in node.inputs)}
            return Pullback(
                make_plan(graph, results), [x in used for x in values], total is not None
            )
    except GraphError:  # the rule needs sizes or values
        return eager


def call_pullback(
    b: Builder,
    call: LibraryCall,
    places: Sequence[int],
    pullback: Pullback,
    leaves: Sequence[Value],
) -> list[Value]:
    """Return the adjoints of the leaves at some places. `leaves` are all that the pullback takes."""
    t, function = make_context(b), functools.partial(_pull_back, call, places)
    kinds = [_make_fresh_type(get_type(call.leaves[place])) for place in places]
    if pullback.plan is None:
        return library.call_python(t, call.name, function, leaves, kinds)
    results, written = ([], [0]) if pullback.updates else (kinds, [])
    return library.call_plan(
        t, pullback.plan, LibraryCall(call.name, function, leaves, results, written, False)
    )
