"""The kernels of attention, and the pass that finds attention written out as products and a softmax."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Literal

from nd4py._compiler.lower import LoweringTrace
from nd4py._compiler.simplify import BROADCAST, RESHAPES, get_number, surely_broadcasts
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.graph import Node, toposort
from nd4py._ir.trace_stack import traces
from nd4py._ir.variable import SDVariable
from nd4py._prims.logic import isnan, logical_not, logical_or, where
from nd4py._prims.opdef import Array, ArrayLike, get_opdef, may_be_empty, op
from nd4py._prims.shape import expand_dims, merge_axes, reshape_like
from nd4py._prims.symbolic_shapes import expand_to_rank, get_sizes, make_shape, reshape_to

Causal = Literal["none", "upper_left", "lower_right"]
_LIKE = slice(5, 6)


@op("attention", name="attention", internal=True, listed=False, shape_only=_LIKE)
def attention_kernel(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike,
    rng_key: ArrayLike,
    like: ArrayLike,
    rate: ArrayLike,
    /,
    scale: float,
    causal: Causal,
    fill: float,
    has_mask: bool,
    empty_is_nan: bool,
) -> tuple[Array, Array]:
    """See `_core/kernels/gemm/attention.pxi`."""


@op("attention_grad", name="attention_grad", internal=True, listed=False, shape_only=_LIKE)
def attention_grad_kernel(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike,
    rng_key: ArrayLike,
    like: ArrayLike,
    rate: ArrayLike,
    out: ArrayLike,
    statistics: ArrayLike,
    grad: ArrayLike,
    /,
    scale: float,
    causal: Causal,
    fill: float,
    has_mask: bool,
    empty_is_nan: bool,
) -> tuple[Array, Array, Array]:
    """See `_core/kernels/gemm/attention.pxi`."""


def suits_kernel(query: Array, key: Array, value: Array, mask: Array | None) -> bool:
    """Return whether the kernels take these types and ranks. They check the sizes themselves."""
    return (
        query.dtype in (DataType.FLOAT32, DataType.FLOAT64)
        and all(
            x.dtype is query.dtype and x.ndim > 1 and not may_be_empty(x._dims[-1])
            for x in (query, key, value)
        )
        and (mask is None or mask.dtype in (DataType.BOOL, query.dtype))
    )


def make_score_shape(query: Array, key: Array, *others: Array) -> Array:
    """Return a shape token for the scores, with the batch axes of all these operands."""
    batch = make_shape(get_sizes(query)[:-2])
    for x in (key, *others):
        if not surely_broadcasts(x._dims[:-2], batch._dims):
            batch = logical_or(batch, make_shape(get_sizes(x)[:-2]))
    return make_shape([*get_sizes(batch), *get_sizes(query, [-2]), *get_sizes(key, [-2])])


def split_groups(x: Array, groups: int) -> Array:
    """Return queries or a mask with the heads as `groups` rows. One head stands for all."""
    if x.ndim < 3 or x._dims[-3] == 1:
        return expand_dims(x, -3) if x.ndim > 2 else x
    sizes = get_sizes(x)
    return reshape_to(x, [*sizes[:-3], groups, x._dims[-3] // groups, *sizes[-2:]])


def merge_groups(x: Array) -> Array:
    """Undo `split_groups`."""
    return merge_axes(x, (*[1] * (x.ndim - 4), 2, 1, 1))


def _get_inputs(x: SDVariable, name: str) -> list[Any]:
    """Return the inputs of the built-in op of this name, if that made `x`."""
    node = x._node
    return node.inputs if node and node.opdef.name == name and node.opdef.is_built_in else []


def _strip_factor(x: SDVariable) -> tuple[SDVariable, float]:
    """Return what `x` is a constant multiple of, and that constant."""
    pairs = [_get_inputs(x, "multiply"), _get_inputs(x, "multiply")[::-1], _get_inputs(x, "divide")]
    for place, (source, number) in ((place, pair) for place, pair in enumerate(pairs) if pair):
        factor = get_number(number)
        if (source.dtype, source._dims) == (x.dtype, x._dims) and factor and 1e-6 < factor < 1e6:
            source, inner = _strip_factor(source)
            return source, inner / factor if place == 2 else inner * factor
    return x, 1.0


def _match_scores(x: SDVariable) -> tuple[list[Any], float, Any, float] | None:
    """Return the two factors, the scale, the mask or None, and the score where a mask of bools is false."""
    product, scale = _strip_factor(x)
    if factors := _get_inputs(product, "matmul"):
        return factors, scale, None, -math.inf
    terms, choices = _get_inputs(x, "add"), _get_inputs(x, "where")
    for scores, mask in (terms, terms[::-1]) if terms else ():
        found = _has_shape_of(x, scores, mask) and mask.dtype is x.dtype and _match_scores(scores)
        if found and (found[2] is None or found[2].dtype is x.dtype):
            return found[0], found[1], mask if found[2] is None else found[2] + mask, found[3]
    for place in (1, 2) if choices and choices[0].dtype is DataType.BOOL else ():
        mask, scores, fill = choices[0], choices[place], get_number(choices[3 - place])
        found = fill is not None and _has_shape_of(x, scores, mask) and _match_scores(scores)
        if found and found[2] is None:
            return found[0], found[1], mask if place == 1 else logical_not(mask), fill
    return None


def _has_shape_of(x: SDVariable, scores: SDVariable, mask: SDVariable) -> bool:
    return (scores.dtype, scores._dims) == (x.dtype, x._dims) and surely_broadcasts(
        mask._dims, x._dims
    )


def _transpose_keys(x: SDVariable) -> Any:
    swapped = (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
    inputs = _get_inputs(x, "transpose")
    return inputs[0] if inputs and x._node and x._node.attrs == (swapped,) else x.mT


def _find_shared_heads(x: SDVariable) -> Any:
    """Return the keys or values of which `x` repeats each head, with an axis of size 1 for the repeats."""
    if x._node is None or x._node.opdef not in RESHAPES or "F" in x._node.attrs:
        return None
    wide = x._node.inputs[0]
    if (
        wide._node is None
        or wide._node.opdef is not BROADCAST
        or wide.ndim != x.ndim + 1
        or x.ndim < 3
    ):
        return None
    source, (*batch, heads, repeats, length, features) = wide._node.inputs[0], wide._dims
    if min(heads, repeats) < 1 or x._dims != (*batch, heads * repeats, length, features):
        return None
    return source if source._dims == (*batch, heads, 1, length, features) else None


def _match_attention(graph: LoweringTrace, node: Node, uses: Counter[SDVariable]) -> Array | None:
    """Return the kernel's result in place of a product's, if its left operand is a softmax of scores."""
    weights, value = node.inputs
    choices, allowed = _get_inputs(weights, "where"), 1
    tested = choices and _get_inputs(choices[0], "isnan")
    if tested and tested[0] is choices[2] and get_number(choices[1]) == 0 and uses[weights] == 1:
        weights, allowed = choices[2], 2  # as PyTorch exports its softmax for empty rows
    if weights not in graph.softmaxes or uses[weights] != allowed:
        return None
    if not (found := _match_scores(graph.softmaxes[weights])):
        return None
    (query, key), scale, mask, fill = found
    if not suits_kernel(query, key.mT if key.ndim > 1 else key, value, mask):
        return None
    (query, query_factor), (key, key_factor) = _strip_factor(query), _strip_factor(key)
    key, value_heads = _transpose_keys(key), _find_shared_heads(value)
    key_heads, has_mask = _find_shared_heads(key), mask is not None
    mask = mask if has_mask else asarray(True)
    is_grouped = (
        key_heads is not None
        and value_heads is not None
        and key_heads._dims[-4] == value_heads._dims[-4]
        and query._dims[-3:-2] == key._dims[-3:-2] == value._dims[-3:-2]
    )
    if is_grouped:
        key, value = key_heads, value_heads
        query, mask = (split_groups(x, key._dims[-4]) for x in (query, mask))
    like, nothing = make_score_shape(query, key, value), asarray(0.0)
    query, key, value = (expand_to_rank(x, like.ndim) for x in (query, key, value))
    scale *= query_factor * key_factor
    out, statistics = attention_kernel(
        query, key, value, mask, nothing, like, nothing, scale, "none", fill, has_mask, allowed == 1
    )
    out = out if allowed == 1 else where(isnan(statistics[..., 1:]), 0, out)
    return merge_groups(out) if is_grouped else out


def find_attention(graph: LoweringTrace, results: list[SDVariable]) -> None:
    """Have the kernel compute each attention whose weights nothing else reads. Results change by rounding."""
    nodes, outer = toposort(results), traces.location
    uses = Counter([*results, *(x for node in nodes for x in node.inputs)])
    try:
        for node in nodes:
            if node.opdef.name == "matmul" and node.opdef.is_built_in:
                traces.location = node.location
                out: Any = _match_attention(graph, node, uses)
                if out is not None and out._dims == node.outputs[0]._dims:
                    token = graph.make_shape_token(out._dims)
                    node.opdef, node.inputs = get_opdef(reshape_like), [out, token]
    finally:
        traces.location = outer
