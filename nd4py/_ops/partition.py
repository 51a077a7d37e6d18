"""Ops that route and count by index or by value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nd4py._core.dtypes import DataType
from nd4py._prims.asserts import assert_shape
from nd4py._prims.creation import make_positions
from nd4py._prims.gather_scatter import Gradients, scatter_taken, take
from nd4py._prims.logic import where
from nd4py._prims.opdef import DISCRETE, Array, ArrayLike, DType, ImportMapping, Nd4j, op
from nd4py._prims.shape import broadcast_scalar_like, expand_dims, size


@op("first_places", internal=True, no_grad=DISCRETE)
def first_places(x: ArrayLike, /) -> Array:
    """Return the position at which each distinct value first appears."""


def _unique_grad(
    grads: Sequence[Array], outs: Sequence[Array], x: Array, *, axis: int | None, **_: Any
) -> Gradients:
    return [scatter_taken(grads[0], first_places(outs[1]), x, axis)]


@op(
    "unique",
    name="unique",
    grad=_unique_grad,
    tf=ImportMapping("Unique", "UniqueV2", index_dtype="out_idx"),
    nd4j=Nd4j("Unique"),
)
def unique_with_index(
    x: ArrayLike, /, axis: int | None = None, index_dtype: DType = DataType.INT
) -> tuple[Array, Array]:
    """Return the values and the index of `unique_with_counts`, without the counts.

    >>> values, index = nd.execute(nd.ops.Unique([2, 1, 2]))
    >>> values.tolist(), index.tolist()
    ([2, 1], [0, 1, 0])
    """


@op(
    "unique_with_counts",
    grad=_unique_grad,
    tf=ImportMapping("UniqueWithCounts", "UniqueWithCountsV2", index_dtype="out_idx"),
    nd4j=Nd4j("UniqueWithCounts"),
)
def unique_with_counts(
    x: ArrayLike, /, axis: int | None = None, index_dtype: DType = DataType.INT
) -> tuple[Array, Array, Array]:
    """Return the distinct values in order of first appearance, each element's index, and counts.

    `x` is flattened; with an `axis`, whole slices along it are compared. -0.0 equals 0.0, and each
    NaN is a value of its own. A value's gradient goes to its first occurrence. `index_dtype` is
    int32 or int64.

    >>> [part.tolist() for part in nd.unique_with_counts([2, 1, 2])]
    [[2, 1], [0, 1, 0], [2, 1]]
    """


def _partition_grad(
    grads: Gradients, _outs: Any, data: Array, partitions: Array, *, num_partitions: int
) -> Gradients:
    return dynamic_partition_bp(data, partitions, grads, num_partitions)[0], None


@op(
    "dynamic_partition",
    grad=_partition_grad,
    tf=ImportMapping("DynamicPartition", num_partitions="num_partitions"),
    nd4j=Nd4j("DynamicPartition", counts=(2, 1, 0, 1)),
)
def dynamic_partition(
    data: ArrayLike, partitions: ArrayLike, num_partitions: int
) -> tuple[Array, ...]:
    """Return `num_partitions` arrays; array k holds, in order, the slices whose id is k.

    The shape of `partitions` begins that of `data`. An id outside `[0, num_partitions)` is an
    `IndexError`.

    >>> [part.tolist() for part in nd.dynamic_partition([10, 20, 30, 40], [1, 0, 1, 0], 3)]
    [[20, 40], [10, 30], []]
    """


def _partition_bp_grad(
    grads: Gradients,
    _outs: Any,
    data: Array,
    partitions: Array,
    _parts: Any,
    *,
    num_partitions: int,
) -> Gradients:
    parts = dynamic_partition(grads[0], partitions, num_partitions)
    return broadcast_scalar_like(data, 0, data.dtype), None, *parts


@op("dynamic_partition_bp", grad=_partition_bp_grad, nd4j=Nd4j("DynamicPartitionBp"))
def dynamic_partition_bp(
    data: ArrayLike,
    partitions: ArrayLike,
    grads_at_output: Sequence[ArrayLike],
    num_partitions: int,
) -> tuple[Array, Array]:
    """Return the gradients of `dynamic_partition`: for the data, and zeros for the ids.

    Each row of `grads_at_output` goes back to the slice of `data` that it came from.

    >>> op = nd.ops.DynamicPartitionBp([0.0, 0.0, 0.0], [1, 0, 1], [[5.0], [6.0, 7.0]], 2)
    >>> [part.tolist() for part in nd.execute(op)]
    [[6.0, 5.0, 7.0], [0, 0, 0]]
    """


def _stitch_grad(grad: Array, _out: Array, indices: list[Array], data: list[Array]) -> Gradients:
    # Stitching a serial number for each slice shows which slices were overwritten.
    serials, start = [], 0
    for index in indices:
        serials.append(make_positions(index) + start)
        start = start + size(index, None, DataType.LONG)  # type: ignore[assignment]
    winners = dynamic_stitch(indices, serials)
    gradients: list[Array | None] = [None] * len(indices)
    for index, serial, x in zip(indices, serials, data, strict=True):
        kept = expand_dims(take(winners, index) == serial, range(index.ndim, x.ndim))
        # A plan for gradients alone may drop the stitch, and its check.
        need = "the slices that the indices name must have the data's shape"
        taken = where(kept, take(grad, index, 0), 0)
        gradients.append(assert_shape(taken, x, "dynamic_stitch", need))
    return gradients


@op(
    "dynamic_stitch",
    grad=_stitch_grad,
    tf=ImportMapping("DynamicStitch", "ParallelDynamicStitch"),
    nd4j=Nd4j("DynamicStitch"),
)
def dynamic_stitch(indices: Sequence[ArrayLike], data: Sequence[ArrayLike]) -> Array:
    """Return the array in which row `indices[m][i]` is `data[m][i]`.

    It has a row more than the greatest index. Rows that no index names are zero. Of equal indices
    the last wins, and the others get no gradient.

    >>> nd.dynamic_stitch([[1, 3], [0]], [[20, 40], [10]]).tolist()
    [10, 20, 0, 40]
    """
