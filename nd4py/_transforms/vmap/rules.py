"""How an op runs on all examples at once. A rule gives results with the batch in front, or None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import encode_key
from nd4py._core.kernels.lib import Elementwise, Reduction
from nd4py._prims.creation import make_positions
from nd4py._prims.gather_scatter import gather_nd
from nd4py._prims.opdef import Array, Attrs, OpDef, get_opdef
from nd4py._prims.shape import broadcast_like, expand_dims, index, merge_axes, squeeze
from nd4py._prims.symbolic_shapes import Size, get_sizes, make_shape, move_axis, reshape_to

_WHOLE = encode_key(slice(None)) or ()


def broadcast_batch(x: Array, size: Size) -> Array:
    """Return a view that has `x` for each example."""
    return broadcast_like(x, make_shape([size, *get_sizes(x)]))


class BatchedCall:
    """A call of an op. The `values` that have `flags` hold a row for each of `size` examples."""

    def __init__(
        self, opdef: OpDef, values: list[Any], flags: list[bool], attrs: Attrs, size: Size
    ) -> None:
        self.opdef, self.values, self.flags = opdef, values, flags
        self.attrs, self.size, self.attributes = attrs, size, opdef.name_attrs(attrs)
        self.ranks = [x.ndim - flag for x, flag in zip(values, flags, strict=True)]

    def get_batched(self, place: int) -> Array:
        """Return an input with the batch axis."""
        x: Array = self.values[place]
        return x if self.flags[place] else broadcast_batch(x, self.size)

    def align(self, place: int, rank: int) -> Array:
        """Return an input so that it broadcasts against a batch of examples with `rank` axes."""
        x: Array = self.values[place]
        missing = rank - self.ranks[place]
        return expand_dims(x, range(1, 1 + missing)) if self.flags[place] and missing > 0 else x

    def make_example_shape(self, place: int) -> Array:
        """Return something in the shape of one example of an input."""
        return make_shape(get_sizes(self.values[place])[self.flags[place] :])

    def make_batch_shape(self, x: Array) -> Array:
        """Return a shape token for a batch of examples in the shape of `x`."""
        return make_shape([self.size, *get_sizes(x)])

    def apply(self, inputs: list[Any], **changes: Any) -> Any:
        """Return the op's results for other inputs and attributes."""
        return self.opdef.apply(inputs, tuple({**self.attributes, **changes}.values()))

    def shift_axes(self, axes: Any) -> Any:
        """Return an axis or axes of the first input's example as those of its batch."""
        if isinstance(axes, int):
            return axes % self.ranks[0] + 1
        return tuple(map(self.shift_axes, range(self.ranks[0]) if axes is None else axes))


Rule = Callable[[BatchedCall], Any]
_RULES: dict[str, Rule] = {}


def register_batching_rule(*names: str) -> Callable[[Rule], Rule]:
    """Make the decorated function the rule of the ops with these names."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def find_batching_rule(opdef: OpDef) -> Rule | None:
    """Return an op's rule, if it has one."""
    if isinstance(opdef.kernel, Elementwise):
        return _batch_elementwise
    if isinstance(opdef.kernel, Reduction):
        return _along_axes
    return _RULES.get(opdef.op_name) if opdef.is_built_in else None


@register_batching_rule(
    *(
        "astype",
        "stop_gradient",
        "real",
        "imag",
        "round",
        "digamma",
        "polygamma",
        "zeta",
        "igamma",
        "igammac",
        "betainc",
        "diagonal",
        "unfold",
        "sort",
        "argsort",
    ),
    *("solve", "solve_triangular", "inv", "cholesky", "det", "slogdet", "cofactors", "qr", "qr_r"),
    *("svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals"),
)
def _batch_elementwise(op: BatchedCall) -> Any:
    return op.apply([op.align(place, max(op.ranks)) for place in range(len(op.values))])


@register_batching_rule("require", "require_index", "after")
def _batch_assert(op: BatchedCall) -> Any:
    return None if any(op.flags[1:]) else op.apply(op.values)


@register_batching_rule(
    "softmax", "log_softmax", "logsumexp", "cumulative_sum", "cumulative_prod", "recur"
)
def _along_axes(op: BatchedCall) -> Any:
    return op.apply(
        list(map(op.get_batched, range(len(op.values)))), axis=op.shift_axes(op.attributes["axis"])
    )


@register_batching_rule("fourier")
def _fourier(op: BatchedCall) -> Any:
    return op.apply(op.values, axes=op.shift_axes(op.attributes["axes"]))


@register_batching_rule("transpose")
def _transpose(op: BatchedCall) -> Any:
    axes = op.attributes["axes"]
    return op.apply(
        op.values, axes=(0, *op.shift_axes(range(op.ranks[0])[::-1] if axes is None else axes))
    )


@register_batching_rule("reshape", "reshape_like", "merge_axes", "expand_dims", "squeeze")
def _batch_reshape(op: BatchedCall) -> Any:
    if op.attributes.get("order") == "F":
        return None
    return reshape_to(
        op.values[0], [op.size, *get_sizes(op.apply([op.make_example_shape(0), *op.values[1:]]))]
    )


@register_batching_rule("broadcast_to", "broadcast_like")
def _broadcast(op: BatchedCall) -> Any:
    one = op.apply([op.make_example_shape(0), *op.values[1:]])
    return broadcast_like(op.align(0, one.ndim), op.make_batch_shape(one))


@register_batching_rule("require_shape")
def _require_shape(op: BatchedCall) -> Any:
    x, like = op.values
    return op.apply([x, op.make_batch_shape(like)]) if op.ranks[0] == like.ndim else x


@register_batching_rule("sum_like")
def _sum_like(op: BatchedCall) -> Any:
    x, like = op.values
    wide = make_shape([op.size, *[1] * (op.ranks[0] - like.ndim), *get_sizes(like)])
    return reshape_to(op.apply([x, wide]), [op.size, *get_sizes(like)])


@register_batching_rule("index")
def _index(op: BatchedCall) -> Any:
    return op.apply(op.values, key=_WHOLE + op.attributes["key"])


@register_batching_rule("update_slice")
def _update_slice(op: BatchedCall) -> Any:
    key = op.attributes["key"]
    return op.apply(
        [op.get_batched(0), op.align(1, index(op.make_example_shape(0), key).ndim)],
        key=_WHOLE + key,
    )


@register_batching_rule("concat")
def _concat(op: BatchedCall) -> Any:
    parts, axis = list(map(op.get_batched, range(len(op.values)))), op.attributes["axis"]
    if axis is None:
        parts, axis = [merge_axes(x, (1, x.ndim - 1)) for x in parts], 0
    return op.apply(parts, axis=op.shift_axes(axis))


@register_batching_rule("split_like")
def _split_like(op: BatchedCall) -> Any:
    return op.apply(
        [op.values[0], *map(op.make_batch_shape, op.values[1:])],
        axis=op.shift_axes(op.attributes["axis"]),
    )


@register_batching_rule("matmul")
def _matmul(op: BatchedCall) -> Any:
    (a, b), (left, right) = op.values, op.ranks
    if not op.flags[1] and right <= 2:  # the batch is more rows
        return a @ b
    if not op.flags[0] and left <= 2 and right == 1:
        return b @ a.T
    a, b = expand_dims(a, -2) if left == 1 else a, expand_dims(b, -1) if right == 1 else b
    pair = BatchedCall(op.opdef, [a, b], op.flags, op.attrs, op.size)
    return squeeze(_batch_elementwise(pair), [-2] * (left == 1) + [-1] * (right == 1))


@register_batching_rule("nd4py.grouped_matmul")
def _grouped_matmul(op: BatchedCall) -> Any:
    return None if any(op.flags[1:]) else op.apply(op.values)


@register_batching_rule("take")
def _take(op: BatchedCall) -> Any:
    x, axis = op.values[0], op.attributes["axis"]
    if axis is None:
        x = merge_axes(x, (1, x.ndim - 1) if op.flags[0] else x.ndim)
    attrs = "take", 0 if axis is None else axis
    return _pick(BatchedCall(get_opdef(gather_nd), [x, op.values[1]], op.flags, attrs, op.size))


def _make_index_arrays(op: BatchedCall, first: int, by_example: bool) -> list[Array]:
    """Return the indices from input `first` on, after those of the examples if the array has them too."""
    rank = max(op.ranks[first:])
    indices = [op.align(place, rank) for place in range(first, len(op.values))]
    examples = expand_dims(make_positions(make_shape([op.size]), 0), range(1, rank + 1))
    return [examples, *indices] if by_example else indices


@register_batching_rule("pick")
def _pick(op: BatchedCall) -> Any:
    x, axis = op.values[0], op.attributes["axis"]
    if not any(op.flags[1:]):
        return op.apply(op.values, axis=axis + 1)
    source = move_axis(x, 0, axis) if op.flags[0] else x
    return move_axis(op.apply([source, *_make_index_arrays(op, 1, op.flags[0])]), axis, 0)


@register_batching_rule("scatter")
def _scatter(op: BatchedCall) -> Any:
    axis = op.attributes["axis"]
    rank = op.ranks[0] - len(op.values[2:]) + max(op.ranks[2:])
    if not any(op.flags[2:]):
        return op.apply([op.get_batched(0), op.align(1, rank), *op.values[2:]], axis=axis + 1)
    values = op.align(1, rank)
    values = move_axis(expand_dims(values, range(rank + 1 - values.ndim)), 0, axis)
    found = op.apply(
        [move_axis(op.get_batched(0), 0, axis), values, *_make_index_arrays(op, 2, True)]
    )
    return move_axis(found, axis, 0)
