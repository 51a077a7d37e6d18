"""Joining arrays, and splitting them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from nd4py._core.arrays.lib import as_operand
from nd4py._core.dtypes import as_data_type
from nd4py._core.errors import ShapeError
from nd4py._ops.decorators import takes_out
from nd4py._ops.manipulation import atleast_3d
from nd4py._prims.asserts import assert_shape
from nd4py._prims.dtypes import Casting, check_cast, result_type
from nd4py._prims.opdef import Array, ArrayLike, DType, Ints
from nd4py._prims.shape import astype, check_axis, concat, expand_dims, transpose
from nd4py._prims.symbolic_shapes import expand_to_rank, make_axis_key
from nd4py._prims.validation import (
    MOST_PARTS,
    check_integer,
    check_integers,
    check_operand,
    check_operands,
    get_known_size,
    is_sequence,
)


def _join(
    name: str, parts: list[Array], axis: int | None, dtype: DType | None, casting: Casting
) -> Array:
    if dtype is not None or casting != "same_kind":
        target = result_type(*parts) if dtype is None else as_data_type(dtype, f"{name}: dtype")
        for x in parts:
            check_cast(name, "each array", x.dtype, target, casting)
        parts = [astype(x, target, copy=False) for x in parts]
    return concat(parts, axis)


@takes_out
def concatenate(
    arrays: Sequence[ArrayLike],
    /,
    axis: int | None = 0,
    *,
    dtype: DType | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Return the arrays joined along an existing axis: NumPy's name for `concat`.

    `casting` is the rule by which each array must convert to the result's type.

    >>> nd.concatenate([[1, 2], [3]], dtype=nd.float64).tolist()
    [1.0, 2.0, 3.0]
    """
    return _join("concatenate", check_operands("concatenate", arrays), axis, dtype, casting)


def append(x: ArrayLike, /, values: ArrayLike, axis: int | None = None) -> Array:
    """Return a new array of `x` and then `values`; both are flattened unless there is an `axis`.

    >>> nd.append([1, 2], 3).tolist()
    [1, 2, 3]
    """
    return concat(check_operands("append", [x, values]), axis)


@takes_out
def stack(
    arrays: Sequence[ArrayLike],
    /,
    axis: int = 0,
    *,
    dtype: DType | None = None,
    casting: Casting = "same_kind",
) -> Array:
    """Return arrays of one shape joined along a new axis.

    >>> nd.stack([nd.asarray([1, 2]), nd.asarray([3, 4])], axis=1).tolist()
    [[1, 3], [2, 4]]
    """
    parts = check_operands("stack", arrays)
    check_axis("stack", axis, parts[0].ndim + 1)
    need = "each array must have the first one's shape"
    first = parts[0]
    parts = [x if x._dims == first._dims else assert_shape(x, first, "stack", need) for x in parts]
    return _join("stack", [expand_dims(x, axis) for x in parts], axis, dtype, casting)


def vstack(
    arrays: Sequence[ArrayLike], /, *, dtype: DType | None = None, casting: Casting = "same_kind"
) -> Array:
    """Return the arrays one below the other. A vector counts as a row.

    >>> nd.vstack([[1, 2], [3, 4]]).tolist()
    [[1, 2], [3, 4]]
    """
    parts = [expand_to_rank(x, 2) for x in check_operands("vstack", arrays)]
    return _join("vstack", parts, 0, dtype, casting)


def hstack(
    arrays: Sequence[ArrayLike], /, *, dtype: DType | None = None, casting: Casting = "same_kind"
) -> Array:
    """Return the arrays side by side: joined along axis 1, or vectors along their only axis.

    >>> nd.hstack([[1, 2], 3]).tolist()
    [1, 2, 3]
    """
    parts = [expand_to_rank(x, 1) for x in check_operands("hstack", arrays)]
    return _join("hstack", parts, min(parts[0].ndim - 1, 1), dtype, casting)


def dstack(arrays: Sequence[ArrayLike], /) -> Array:
    """Return the arrays joined along axis 2, after `atleast_3d`.

    >>> nd.dstack([[1, 2], [3, 4]]).tolist()
    [[[1, 3], [2, 4]]]
    """
    return concat([atleast_3d(x) for x in check_operands("dstack", arrays)], 2)


def column_stack(arrays: Sequence[ArrayLike], /) -> Array:
    """Return the arrays side by side. A vector counts as a column.

    >>> nd.column_stack([[1, 2], [3, 4]]).tolist()
    [[1, 3], [2, 4]]
    """
    parts = check_operands("column_stack", arrays)
    return concat([x if x.ndim > 1 else transpose(expand_to_rank(x, 2)) for x in parts], 1)


def _split_parts(name: str, x: Any, cuts: Ints, axis: int, equal: bool) -> list[Array]:
    x = as_operand(x, name)
    axis = check_axis(name, axis, x.ndim)
    if is_sequence(cuts):
        places = check_integers(name, "each index", cuts)
    else:
        count = check_integer(name, "the number of sections", cuts, 1, MOST_PARTS)
        length = get_known_size(name, x, axis)
        size, longer = divmod(length, count)
        if equal and longer:
            raise ShapeError(
                f"{name}: the number of sections must divide the size {length}, got {count}; see array_split"
            )
        places = tuple(part * size + min(part, longer) for part in range(1, count))
    bounds = itertools.pairwise((None, *places, None))
    return [x[make_axis_key(axis, slice(*ends))] for ends in bounds]


def split(x: ArrayLike, /, indices_or_sections: Ints, axis: int = 0) -> list[Array]:
    """Return views of `x` cut before each of some indices, or into so many equal sections.

    >>> [part.tolist() for part in nd.split(nd.arange(5), [1, 3])]
    [[0], [1, 2], [3, 4]]
    """
    return _split_parts("split", x, indices_or_sections, axis, True)


def array_split(x: ArrayLike, /, indices_or_sections: Ints, axis: int = 0) -> list[Array]:
    """As `split`, but the first sections may be longer by one.

    >>> [part.tolist() for part in nd.array_split(nd.arange(5), 2)]
    [[0, 1, 2], [3, 4]]
    """
    return _split_parts("array_split", x, indices_or_sections, axis, False)


def vsplit(x: ArrayLike, /, indices_or_sections: Ints) -> list[Array]:
    """As `split`, between the rows of a matrix.

    >>> [part.tolist() for part in nd.vsplit([[1, 2], [3, 4]], 2)]
    [[[1, 2]], [[3, 4]]]
    """
    return _split_parts("vsplit", check_operand("vsplit", "x", x, 2), indices_or_sections, 0, True)


def hsplit(x: ArrayLike, /, indices_or_sections: Ints) -> list[Array]:
    """As `split`, between the columns of a matrix or the elements of a vector.

    >>> [part.tolist() for part in nd.hsplit([[1, 2], [3, 4]], 2)]
    [[[1], [3]], [[2], [4]]]
    """
    x = check_operand("hsplit", "x", x, 1)
    return _split_parts("hsplit", x, indices_or_sections, min(x.ndim - 1, 1), True)
