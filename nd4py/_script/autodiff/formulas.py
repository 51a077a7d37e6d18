"""The derivatives of element-wise formulas, from the gradient rules of the library's ops."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._backend.elementwise import (
    HALVES,
    Node,
    apply_op,
    combine,
    convert,
    find_op,
    find_signature,
    get_dtype,
    is_elementwise,
)
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import BOOL, Op
from nd4py._backend.statements import (
    Expression,
    Statement,
    make_leaf,
    make_reduction,
    reduce_all,
    reduce_some,
)
from nd4py._compiler.lower import LoweringTrace
from nd4py._core.dtypes import DataType
from nd4py._core.lazy_imports import import_module
from nd4py._ir.trace_stack import open_trace, suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import OP_REGISTRY
from nd4py._prims.shape import astype
from nd4py._script.autodiff.unit import HALF_FLOATS, refuse
from nd4py._transforms.autodiff.tape import linearize, transpose

_RENAMED = {"complex": "from_parts"}
_PASSED = ("broadcast_like", "stop_gradient", "sum_like")  # which leave a scalar as it is


def _get_name(x: Op | Expression) -> str:
    name = "astype" if x.kind == "cast" else x.attr[0] if x.kind == "loop_call" else x.attr
    return _RENAMED.get(name, name)


def _find_function(name: str, dtype: DataType) -> Callable[[list[Any]], list[Any]]:
    import_module("nd4py._ops.elementwise.special")
    if name == "astype":
        return lambda inputs: [astype(inputs[0], dtype)]
    opdef = OP_REGISTRY[name] if name in ("real", "imag") else find_op(name)
    return lambda inputs: [opdef.apply(inputs, ())]


@functools.cache
def _trace_rule(
    name: str, dtypes: tuple[DataType, ...], dtype: DataType, place: int, is_forward: bool
) -> tuple[list[SDVariable], SDVariable | None]:
    """Return the seed, the result and the operands in a graph, and there the seed times a partial derivative."""
    graph = LoweringTrace()
    with suspend_traces(), open_trace(graph):
        inputs = [graph.feed(x, ()) for x in dtypes]
        seed = graph.feed(dtypes[place] if is_forward else dtype, ())
        needs = [number == place for number in range(len(inputs))]
        (out,), pullback = linearize(_find_function(name, dtype), inputs, needs)
        if is_forward:
            found = transpose(pullback, [out])([seed if needed else None for needed in needs])[0]
        else:
            found = pullback([seed])[place]
        return [seed, out, *inputs], None if found is None else graph.lift(found, name)


def apply_partial(
    b: Builder,
    x: Op | Expression,
    place: int,
    seed: Node,
    read: Callable[[Any], Node],
    is_forward: bool,
) -> Node | None:
    """Return what a tangent of an operand adds to that of a formula, or the other way for an adjoint.

    `read` gives the value of the formula or an operand. It is called only for those that the rule needs.
    """
    name, dtypes = _get_name(x), tuple(map(get_dtype, x.args))
    if {get_dtype(x), *dtypes} & {*HALVES}:
        raise refuse(HALF_FLOATS, b.location)
    try:
        given, result = _trace_rule(name, dtypes, get_dtype(x), place, is_forward)
    except KeyError:
        raise refuse(f"{name} in a script", b.location) from None
    sources, known = dict(zip(given[1:], (x, *x.args), strict=True)), {given[0]: seed}

    def evaluate(y: SDVariable) -> Node:
        if y not in known:
            if y in sources:
                known[y] = read(sources[y])
            elif y._constant is not None:
                known[y] = b.const(y._constant.item(), y.dtype)
            else:
                known[y] = _apply_node(b, y, evaluate, name)
        return known[y]

    return None if result is None else evaluate(result)


def _apply_node(
    b: Builder, y: SDVariable, evaluate: Callable[[SDVariable], Node], rule: str
) -> Node:
    assert y._node
    opdef, inputs = y._node.opdef, y._node.inputs
    if opdef.name in _PASSED or opdef.name == "astype":
        return convert(b, evaluate(inputs[0]), y.dtype)
    if opdef.name in ("real", "imag"):
        if inputs[0].dtype.is_complex:
            return combine(b, "apply", opdef.name, y.dtype, evaluate(inputs[0]))
        return evaluate(inputs[0]) if opdef.name == "real" else b.const(0, y.dtype)
    if not is_elementwise(opdef):
        raise refuse(f"{rule} in a script, since its derivative needs {opdef.name}", b.location)
    signature = find_signature(opdef, tuple(x.dtype for x in inputs))
    return apply_op(b, opdef.name, signature, list(map(evaluate, inputs)))


def may_be_infinite(factor: Node) -> bool:
    """Return whether a value that a rule reads may make a derivative infinite or NaN."""
    return factor.kind != "const" or not 0 < abs(factor.attr) < math.inf


def add_terms(b: Builder, terms: Sequence[Node | None]) -> Node | None:
    """Return the sum of those that are not None."""
    found = [x for x in terms if x is not None]
    if not found:
        return None
    return functools.reduce(lambda x, y: combine(b, "apply", "add", get_dtype(x), x, y), found)


def select_nonzero(b: Builder, seed: Node, term: Node) -> Node:
    """Return a term where its seed is not 0. A value that nothing has used must not spoil a sum."""
    is_zero = combine(b, "apply", "equal", BOOL, seed, b.const(0, get_dtype(seed)))
    return combine(b, "apply", "where", get_dtype(term), is_zero, b.const(0, get_dtype(term)), term)


def share_among_extremes(b: Builder, statement: Statement, extreme: Node, seed: Node) -> Node:
    """Return a seed, divided among the elements of a statement that equal their maximum or minimum."""
    assert statement.reduction
    dtype, shape, axes = statement.target.dtype, statement.target.shape, statement.reduction.axes
    is_extreme = combine(b, "apply", "equal", BOOL, statement.source, extreme)
    ones, reduction = convert(b, is_extreme, dtype), make_reduction(b, "sum", axes, dtype)
    if len(axes) == len(shape):
        count: Node = reduce_all(b, ones, shape, reduction)
    else:
        count = make_leaf(reduce_some(b, ones, shape, reduction))
    share = combine(b, "apply", "divide", dtype, seed, count)
    return combine(b, "apply", "where", dtype, is_extreme, share, b.const(0, dtype))
