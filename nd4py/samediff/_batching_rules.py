"""How an op runs on all examples at once. A rule gives results with the batch in front, or None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from nd4py._core.arrays.lib import encoded_key
from nd4py._core.kernels.lib import Elementwise, Reduction
from nd4py.ops._creation import positions
from nd4py.ops._dimensions import Size, moved, reshaped, sized, sizes_of
from nd4py.ops._picking import pick
from nd4py.ops._record import Array, Attrs, Record, record_of
from nd4py.ops._shapes import broadcast_like, expand_dims, index, merge_axes, squeeze

_WHOLE = encoded_key(slice(None)) or ()


def with_batch(x: Array, size: Size) -> Array:
    """Return a view that has `x` for each example."""
    return broadcast_like(x, sized([size, *sizes_of(x)]))


class Operands:
    """A call of an op. The `values` that have `flags` hold a row for each of `size` examples."""

    def __init__(
        self, record: Record, values: list[Any], flags: list[bool], attrs: Attrs, size: Size
    ) -> None:
        self.record, self.values, self.flags = record, values, flags
        self.attrs, self.size, self.settings = attrs, size, record.keywords(attrs)
        self.ranks = [x.ndim - flag for x, flag in zip(values, flags, strict=True)]

    def full(self, place: int) -> Array:
        """Return an input with the batch axis."""
        x: Array = self.values[place]
        return x if self.flags[place] else with_batch(x, self.size)

    def aligned(self, place: int, rank: int) -> Array:
        """Return an input so that it broadcasts against a batch of examples with `rank` axes."""
        x: Array = self.values[place]
        missing = rank - self.ranks[place]
        return expand_dims(x, range(1, 1 + missing)) if self.flags[place] and missing > 0 else x

    def stand_in(self, place: int) -> Array:
        """Return something in the shape of one example of an input."""
        return sized(sizes_of(self.values[place])[self.flags[place] :])

    def like(self, x: Array) -> Array:
        """Return a stand-in for a batch of examples in the shape of `x`."""
        return sized([self.size, *sizes_of(x)])

    def apply(self, inputs: list[Any], **changes: Any) -> Any:
        """Return the op's results for other inputs and settings."""
        return self.record.apply(inputs, tuple({**self.settings, **changes}.values()))

    def shifted(self, axes: Any) -> Any:
        """Return an axis or axes of the first input's example as those of its batch."""
        if isinstance(axes, int):
            return axes % self.ranks[0] + 1
        return tuple(map(self.shifted, range(self.ranks[0]) if axes is None else axes))


Rule = Callable[[Operands], Any]
_RULES: dict[str, Rule] = {}


def batches(*names: str) -> Callable[[Rule], Rule]:
    """Make the decorated function the rule of the ops with these names."""

    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def rule_for(record: Record) -> Rule | None:
    """Return an op's rule, if it has one."""
    if isinstance(record.kernel, Elementwise):
        return _broadcasting
    if isinstance(record.kernel, Reduction):
        return _along_axes
    return _RULES.get(record.op_name) if record.is_built_in else None


@batches(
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
        "sort",
        "argsort",
    ),
    *("solve", "solve_triangular", "inv", "cholesky", "det", "slogdet", "cofactors", "qr", "qr_r"),
    *("svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals"),
)
def _broadcasting(op: Operands) -> Any:
    return op.apply([op.aligned(place, max(op.ranks)) for place in range(len(op.values))])


@batches("require", "require_index", "after")
def _checking(op: Operands) -> Any:
    return None if any(op.flags[1:]) else op.apply(op.values)


@batches("softmax", "log_softmax", "logsumexp", "cumulative_sum", "cumulative_prod", "recur")
def _along_axes(op: Operands) -> Any:
    return op.apply(list(map(op.full, range(len(op.values)))), axis=op.shifted(op.settings["axis"]))


@batches("fourier")
def _fourier(op: Operands) -> Any:
    return op.apply(op.values, axes=op.shifted(op.settings["axes"]))


@batches("transpose")
def _transpose(op: Operands) -> Any:
    axes = op.settings["axes"]
    return op.apply(
        op.values, axes=(0, *op.shifted(range(op.ranks[0])[::-1] if axes is None else axes))
    )


@batches("reshape", "reshape_like", "merge_axes", "expand_dims", "squeeze")
def _reshaping(op: Operands) -> Any:
    if op.settings.get("order") == "F":
        return None
    return reshaped(op.values[0], [op.size, *sizes_of(op.apply([op.stand_in(0), *op.values[1:]]))])


@batches("broadcast_to", "broadcast_like")
def _broadcast(op: Operands) -> Any:
    one = op.apply([op.stand_in(0), *op.values[1:]])
    return broadcast_like(op.aligned(0, one.ndim), op.like(one))


@batches("require_shape")
def _require_shape(op: Operands) -> Any:
    x, like = op.values
    return op.apply([x, op.like(like)]) if op.ranks[0] == like.ndim else x


@batches("sum_like")
def _sum_like(op: Operands) -> Any:
    x, like = op.values
    wide = sized([op.size, *[1] * (op.ranks[0] - like.ndim), *sizes_of(like)])
    return reshaped(op.apply([x, wide]), [op.size, *sizes_of(like)])


@batches("index")
def _index(op: Operands) -> Any:
    return op.apply(op.values, key=_WHOLE + op.settings["key"])


@batches("update_slice")
def _update_slice(op: Operands) -> Any:
    key = op.settings["key"]
    return op.apply([op.full(0), op.aligned(1, index(op.stand_in(0), key).ndim)], key=_WHOLE + key)


@batches("concat")
def _concat(op: Operands) -> Any:
    parts, axis = list(map(op.full, range(len(op.values)))), op.settings["axis"]
    if axis is None:
        parts, axis = [merge_axes(x, (1, x.ndim - 1)) for x in parts], 0
    return op.apply(parts, axis=op.shifted(axis))


@batches("split_like")
def _split_like(op: Operands) -> Any:
    return op.apply(
        [op.values[0], *map(op.like, op.values[1:])], axis=op.shifted(op.settings["axis"])
    )


@batches("matmul")
def _matmul(op: Operands) -> Any:
    (a, b), (left, right) = op.values, op.ranks
    if not op.flags[1] and right <= 2:  # the batch is more rows
        return a @ b
    if not op.flags[0] and left <= 2 and right == 1:
        return b @ a.T
    a, b = expand_dims(a, -2) if left == 1 else a, expand_dims(b, -1) if right == 1 else b
    pair = Operands(op.record, [a, b], op.flags, op.attrs, op.size)
    return squeeze(_broadcasting(pair), [-2] * (left == 1) + [-1] * (right == 1))


@batches("take")
def _take(op: Operands) -> Any:
    x, axis = op.values[0], op.settings["axis"]
    if axis is None:
        x = merge_axes(x, (1, x.ndim - 1) if op.flags[0] else x.ndim)
    attrs = "take", 0 if axis is None else axis
    return _pick(Operands(record_of(pick), [x, op.values[1]], op.flags, attrs, op.size))


def _index_arrays(op: Operands, first: int, by_example: bool) -> list[Array]:
    """Return the indices from input `first` on, after those of the examples if the array has them too."""
    rank = max(op.ranks[first:])
    indices = [op.aligned(place, rank) for place in range(first, len(op.values))]
    examples = expand_dims(positions(sized([op.size]), 0), range(1, rank + 1))
    return [examples, *indices] if by_example else indices


@batches("pick")
def _pick(op: Operands) -> Any:
    x, axis = op.values[0], op.settings["axis"]
    if not any(op.flags[1:]):
        return op.apply(op.values, axis=axis + 1)
    source = moved(x, 0, axis) if op.flags[0] else x
    return moved(op.apply([source, *_index_arrays(op, 1, op.flags[0])]), axis, 0)


@batches("scatter")
def _scatter(op: Operands) -> Any:
    axis = op.settings["axis"]
    rank = op.ranks[0] - len(op.values[2:]) + max(op.ranks[2:])
    if not any(op.flags[2:]):
        return op.apply([op.full(0), op.aligned(1, rank), *op.values[2:]], axis=axis + 1)
    values = op.aligned(1, rank)
    values = moved(expand_dims(values, range(rank + 1 - values.ndim)), 0, axis)
    found = op.apply([moved(op.full(0), 0, axis), values, *_index_arrays(op, 2, True)])
    return moved(found, axis, 0)
