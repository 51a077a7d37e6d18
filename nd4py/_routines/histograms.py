"""Histograms in several dimensions."""

from __future__ import annotations

import math
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.cumulative import diff
from nd4py._ops.scatter import segment_sum
from nd4py._ops.searching import search
from nd4py._ops.statistics.binning import make_edges
from nd4py._prims.asserts import assert_shape
from nd4py._prims.logic import where
from nd4py._prims.opdef import Array, ArrayLike
from nd4py._prims.shape import broadcast_like, cast
from nd4py._prims.symbolic_shapes import align_to_axis
from nd4py._prims.validation import check_operand, get_known_size, is_sequence


def _count_in_cells(
    name: str, columns: Any, bins: Any, limits: Any, density: bool | None, weights: Any
) -> tuple[Array, list[Array]]:
    bins = bins if is_sequence(bins) else [bins] * len(columns)
    limits = [None] * len(columns) if limits is None else limits
    if not len(columns) == len(bins) == len(limits) > 0:
        raise ShapeError(
            f"{name}: bins and range must each have {len(columns)} entries, got {len(bins)} and {len(limits)}"
        )
    columns = [check_operand(name, "each coordinate", x, 1, 1) for x in columns]
    need = "each coordinate must have the shape"
    columns = [assert_shape(x, columns[0], name, need) for x in columns]
    edges = [make_edges(name, *given) for given in zip(columns, bins, limits, strict=True)]
    shape = [get_known_size(name, own, 0) - 1 for own in edges]
    cells: Any = 0
    inside: Any = True
    for x, own, count in zip(columns, edges, shape, strict=True):
        cells = cells * count + search(own[1:-1], x, "right")
        inside = inside & (x >= own[0]) & (x <= own[-1])
    amounts = cast(as_operand(1 if weights is None else weights, name), DataType.DOUBLE)
    if weights is not None:
        amounts = assert_shape(amounts, columns[0], name, "weights must have the shape")
    amounts = where(inside, broadcast_like(amounts, columns[0]), 0)
    counts = segment_sum(amounts, cells, math.prod(shape)).reshape(shape)
    if density:
        counts = counts / counts.sum()
        for axis, own in enumerate(edges):
            counts = counts / align_to_axis(diff(cast(own, DataType.DOUBLE)), axis, len(shape))
    return counts, edges


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, list[Array]]:
    """Return the float64 counts of points in the cells of a grid, and the edges along each axis.

    `sample` is an array with a row for each point, or a list with a vector for each coordinate.
    `bins` and `range` have an entry for each coordinate, as for `histogram`; one number serves all.

    >>> nd.histogramdd(nd.asarray([[0, 0], [1, 1], [1, 1]]), bins=2)[0].tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """
    if hasattr(sample, "ndim"):
        points = check_operand("histogramdd", "sample", sample, 1, 2)
        sample = [points] if points.ndim == 1 else list(points.T)
    elif is_sequence(sample) and len(sample) and not is_sequence(sample[0]):
        sample = [sample]
    return _count_in_cells("histogramdd", sample, bins, range, density, weights)


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """As `histogramdd` for two coordinates, with the edges apart. One vector of edges serves both.

    >>> nd.histogram2d([0, 1, 1], [0, 1, 1], bins=2)[0].tolist()
    [[1.0, 0.0], [0.0, 2.0]]
    """
    if is_sequence(bins) and len(bins) != 2:
        bins = [bins, bins]
    counts, edges = _count_in_cells("histogram2d", [x, y], bins, range, density, weights)
    return counts, edges[0], edges[1]
