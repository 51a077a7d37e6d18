"""Einstein summation, as matrix products of two operands at a time."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import math
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from nd4py._core.arrays.lib import NDArray, as_operand
from nd4py._core.dtypes import DataType
from nd4py._core.errors import ShapeError
from nd4py._ops.creation import diagonal
from nd4py._ops.decorators import takes_out
from nd4py._ops.products import contract, vecdot
from nd4py._prims.arithmetic import multiply
from nd4py._prims.asserts import assert_shape
from nd4py._prims.complex import conjugate_if_complex
from nd4py._prims.dtypes import result_type
from nd4py._prims.matmul import matmul
from nd4py._prims.opdef import Array, DType, get_public_shape
from nd4py._prims.reductions import get_working_dtype
from nd4py._prims.reshape import reshape
from nd4py._prims.shape import cast, squeeze, transpose
from nd4py._prims.symbolic_shapes import get_sizes, make_shape, replace_size
from nd4py._prims.validation import check_integer, is_sequence

Labels = list[Any]  # letters or integers; each axis of an ellipsis is (..., its place from the end)

_TERM = re.compile(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*")
_CAST_DTYPES = {DataType.BOOL, DataType.HALF, DataType.BFLOAT16}  # not summed as they are
_FEW_PRODUCTS = 64  # for each of their terms, up to which dot products run as a stack of matrices
_GUESSED_SIZE = 64  # of an unknown axis, for choosing the order


class _Term(NamedTuple):
    x: Array
    labels: Labels

    def arrange(self, *groups: Labels) -> Array:
        return transpose(self.x, [self.labels.index(label) for group in groups for label in group])


def _parse_letters(term: str, subscripts: str) -> Labels:
    if not _TERM.fullmatch(term):
        raise ValueError(
            f"einsum: a term must be letters with at most one '...', got {term!r} in {subscripts!r}"
        )
    return [... if letter == "." else letter for letter in term.replace("...", ".")]


def _parse_numbers(term: Any) -> Labels:
    if not is_sequence(term) or len(term) > 64 or sum(label is ... for label in term) > 1:
        raise ValueError(f"einsum: subscripts must be a string, or lists of integers, got {term!r}")
    return [k if k is ... else check_integer("einsum", "a label", k, 0) for k in term]


def _parse(arguments: Sequence[Any]) -> tuple[Sequence[Any], list[Labels], Labels | None]:
    """Return the operands, their labels, and the result's labels if they are given."""
    if len(arguments) < 2:
        raise ValueError(f"einsum: needs subscripts and an operand, got {len(arguments)} arguments")
    if not isinstance(arguments[0], str):
        result = _parse_numbers(arguments[-1]) if len(arguments) % 2 else None
        return arguments[:-1:2], list(map(_parse_numbers, arguments[1::2])), result
    subscripts, *arrays = arguments
    inputs, arrow, output = "".join(subscripts.split()).partition("->")
    terms = [_parse_letters(term, subscripts) for term in inputs.split(",")]
    if len(terms) != len(arrays):
        raise ValueError(f"einsum: {subscripts!r} needs {len(terms)} operands, got {len(arrays)}")
    return arrays, terms, _parse_letters(output, subscripts) if arrow else None


def _expand_ellipsis(labels: Labels, count: int) -> Labels:
    hidden = [(..., place) for place in range(-count, 0)]
    return [one for label in labels for one in (hidden if label is ... else [label])]


def _label(place: int, x: Array, labels: Labels) -> _Term:
    hidden = x.ndim - len(labels) + (... in labels)
    if hidden < 0 or (hidden and ... not in labels):
        raise ShapeError(
            f"einsum: operand {place} must have {x.ndim - hidden} dimensions, as its subscripts, "
            f"got shape {get_public_shape(x)}"
        )
    return _Term(x, _expand_ellipsis(labels, hidden))


def _find_result_labels(terms: list[_Term], given: Labels | None) -> Labels:
    counts = collections.Counter(label for term in terms for label in term.labels)
    hidden = sum(isinstance(label, tuple) for label in counts)
    if given is None:
        given = [..., *sorted(k for k, n in counts.items() if n == 1 and not isinstance(k, tuple))]
    if hidden and ... not in given:
        raise ValueError(
            "einsum: the result's subscripts must have '...' if the operands' stands for axes"
        )
    labels = _expand_ellipsis(given, hidden)
    for label in labels:
        if label not in counts or labels.count(label) > 1:
            need = "the result must name labels of the operands once each"
            raise ValueError(f"einsum: {need}, got {label!r}")
    return labels


def _find_sizes(terms: list[_Term]) -> dict[Hashable, int]:
    """Return each label's size, which is negative if it is unknown. Sizes of 1 broadcast."""
    sizes: dict[Hashable, int] = {}
    for x, labels in terms:
        for label, size in zip(labels, x._dims, strict=True):
            known = sizes.setdefault(label, size)
            if known == 1 or (known < 0 and size != 1):
                sizes[label] = size
            elif size not in (1, known) and size >= 0:
                shown = "..." if isinstance(label, tuple) else label
                raise ShapeError(
                    f"einsum: the axes labelled {shown!r} must be equal, got sizes {known} and {size}"
                )
    return sizes


def _take_diagonals(term: _Term, sizes: dict[Hashable, int]) -> _Term:
    """Take the diagonals of repeated labels, and drop the axes that only broadcast."""
    x, labels = term
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        need = "axes with the same label must be equal, which needs an operand of shape"
        square = make_shape(replace_size(x, second, get_sizes(x)[first]))
        x = diagonal(assert_shape(x, square, "einsum", need), 0, first, second)
        labels = [*(k for axis, k in enumerate(labels) if axis not in (first, second)), repeated[0]]
    ones = [axis for axis, label in enumerate(labels) if x._dims[axis] == 1 != sizes[label]]
    return _Term(squeeze(x, ones), [k for axis, k in enumerate(labels) if axis not in ones])


def _sum_unneeded(term: _Term, needed: set[Hashable]) -> _Term:
    """Sum over the labels that nothing else needs."""
    x, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    if axes:
        x = x.any(axes) if x.dtype is DataType.BOOL else x.sum(axes, x.dtype)
    return _Term(x, [label for label in labels if label in needed])


def _group_labels(a: Labels, b: Labels, needed: Any) -> tuple[Labels, Labels, Labels, Labels]:
    """Return the labels of a product's batch, rows, sum and columns."""
    batch = [label for label in a if label in b and label in needed]
    summed = [label for label in a if label not in needed]
    return batch, [k for k in a if k not in b], summed, [k for k in b if k not in a]


def _contract_pair(a: _Term, b: _Term, needed: set[Hashable]) -> _Term:
    a, b = _sum_unneeded(a, needed.union(b.labels)), _sum_unneeded(b, needed.union(a.labels))
    batch, rows, summed, columns = _group_labels(a.labels, b.labels, needed)
    left, right = a.arrange(batch, rows, summed), b.arrange(batch, summed, columns)
    return _Term(contract("einsum", left, right, len(batch), len(summed)), batch + rows + columns)


def _find_cheapest_pair(
    terms: list[Labels], result: Labels, sizes: dict[Hashable, int]
) -> tuple[int, int, set[Hashable]]:
    """Return the two terms whose product shrinks the most, and the labels that it must keep."""

    def volume(labels: Any) -> int:
        return math.prod(sizes[label] if sizes[label] >= 0 else _GUESSED_SIZE for label in labels)

    choices = []
    for i, j in itertools.combinations(range(len(terms)), 2):
        needed = {*result}.union(*(t for k, t in enumerate(terms) if k not in (i, j)))
        a, b = {*terms[i]}, {*terms[j]}
        growth = volume((a | b) & needed) - volume(a) - volume(b)
        choices.append(((growth, volume(a | b)), i, j, needed))
    return min(choices)[1:]


class _Path:
    """The calls that contract arrays of fixed shapes. Each takes one or two operands, and replaces the first."""

    def __init__(self, terms: list[Labels], result: Labels, sizes: dict[Hashable, int]) -> None:
        self.terms, self.sizes = terms, sizes
        self.calls: list[tuple[Callable[..., Any], int, int | None, tuple[Any, ...]]] = []
        for place, labels in enumerate(terms):
            while repeated := [label for label in labels if labels.count(label) > 1]:
                first = labels.index(repeated[0])
                second = labels.index(repeated[0], first + 1)
                self.calls.append((_view_diagonal, place, None, (first, second)))
                del labels[second], labels[first]
                labels.append(repeated[0])
        while len(terms) > 1:
            self._multiply(*_find_cheapest_pair(terms, result, sizes))
        self._sum_unneeded(0, {*result})
        self._arrange(0, [[label] for label in result])

    def _sum_unneeded(self, place: int, needed: set[Hashable]) -> None:
        labels = self.terms[place]
        if axes := tuple(axis for axis, label in enumerate(labels) if label not in needed):
            self.calls.append((_sum_in_own_type, place, None, (axes,)))
            labels[:] = [label for label in labels if label in needed]

    def _arrange(self, place: int, groups: list[Labels]) -> None:
        """Give an operand one axis for each group of labels."""
        labels = self.terms[place]
        order = tuple(labels.index(label) for group in groups for label in group)
        if order != tuple(range(len(order))):
            self.calls.append((transpose, place, None, (order,)))
        if any(len(group) != 1 for group in groups):
            shape = tuple(math.prod(self.sizes[label] for label in group) for group in groups)
            self.calls.append((reshape, place, None, (shape,)))

    def _multiply(self, i: int, j: int, needed: set[Hashable]) -> None:
        self._sum_unneeded(i, needed.union(self.terms[j]))
        self._sum_unneeded(j, needed.union(self.terms[i]))
        batch, rows, summed, columns = _group_labels(self.terms[i], self.terms[j], needed)
        stack = [[label] for label in batch]
        if batch or not summed:
            left, right = [*stack, rows, summed], [*stack, summed, columns]
        else:  # a vector needs no second axis
            left, right = [rows] * bool(rows) + [summed], [summed] + [columns] * bool(columns)
        count = math.prod(self.sizes[label] for label in batch)
        length = math.prod(self.sizes[label] for label in summed)
        function: Callable[[Array, Array], Array]
        if summed and not rows + columns and count > _FEW_PRODUCTS * length:
            function, left, right = (_sum_products, [*stack, summed], [*stack, summed])
        else:
            function = matmul if summed else multiply
        self._arrange(i, left)
        self._arrange(j, right)
        self.calls.append((function, i, j, ()))
        self.terms[i] = batch + rows + columns
        if batch or not summed or max(len(rows), len(columns)) > 1:
            self.calls.append((reshape, i, None, (tuple(map(self.sizes.get, self.terms[i])),)))
        del self.terms[j]

    def run(self, operands: list[Any]) -> Any:
        """Return the contraction of arrays of one type."""
        for function, place, other, arguments in self.calls:
            if other is None:
                operands[place] = function(operands[place], *arguments)
            else:
                operands[place] = function(operands[place], operands.pop(other))
        return operands[0] if operands[0].ndim else operands[0][()]


def _view_diagonal(x: Array, first: int, second: int) -> Array:
    view = diagonal(x, 0, first, second)
    if (
        type(view) is NDArray and type(x) is NDArray and x.flags.writeable
    ):  # as in NumPy, and unlike `diagonal`
        with contextlib.suppress(ValueError):  # the elements of a window overlap
            view.flags.writeable = True
    return view


def _sum_in_own_type(x: Array, axes: tuple[int, ...]) -> Array:
    return x.sum(axes, x.dtype)


def _sum_products(a: Array, b: Array) -> Array:
    return vecdot(conjugate_if_complex(a), b)


@functools.lru_cache(256)
def _find_path(subscripts: str, *shapes: tuple[int, ...]) -> _Path | None:
    """Return the path for these shapes, or None if they broadcast or are wrong."""
    try:
        tokens, labels, wanted = _parse([subscripts, *map(make_shape, shapes)])
        terms = [_label(0, *pair) for pair in zip(tokens, labels, strict=True)]
        result, sizes = _find_result_labels(terms, wanted), _find_sizes(terms)
    except ValueError:
        return None
    if any(x._dims != tuple(map(sizes.get, own)) for x, own in terms):
        return None
    return _Path([term.labels for term in terms], result, sizes)


def _try_path(subscripts: Any, *arrays: Any) -> Array | None:
    """Return the einsum of arrays that need no cast and no broadcasting, or else None."""
    first = arrays[0]
    shapes = [
        x.shape for x in arrays if type(x) is type(first) is NDArray and x.dtype is first.dtype
    ]
    if type(subscripts) is not str or len(shapes) < len(arrays) or first.dtype in _CAST_DTYPES:
        return None
    path = _find_path(subscripts, *shapes)
    return None if path is None else path.run(list(arrays))


def _as_own_array(result: Array, operand: Any) -> Array:
    """Return a view in place of the very operand, so that setting one's shape leaves the other alone."""
    if result is not operand:
        return result
    view: Array = result[...] if result.ndim else result[()]
    return view


@takes_out
def einsum(*operands: Any, dtype: DType | None = None, optimize: Any = True) -> Array:
    """Return the sum of products that subscripts such as `"ij,jk->ik"` describe, as NumPy reads them.

    The operands are always multiplied two at a time, in a greedy order, whatever `optimize` says.

    >>> nd.einsum("ij,j->i", [[1, 2], [3, 4]], [1, 1]).tolist()
    [3, 7]
    """
    if len(operands) > 1 and dtype is None and (found := _try_path(*operands)) is not None:
        return _as_own_array(found, operands[1])
    values, labels, wanted = _parse(operands)
    arrays = [as_operand(x, "einsum") for x in values]
    common = result_type(*arrays) if dtype is None else result_type(dtype)
    working = get_working_dtype(common) if len(arrays) > 1 else common
    terms = [_label(i, cast(cast(x, common), working), labels[i]) for i, x in enumerate(arrays)]
    result, sizes = _find_result_labels(terms, wanted), _find_sizes(terms)
    terms = [_take_diagonals(term, sizes) for term in terms]
    while len(terms) > 1:
        i, j, needed = _find_cheapest_pair([term.labels for term in terms], result, sizes)
        second, first = terms.pop(j), terms.pop(i)
        terms.append(_contract_pair(first, second, needed))
    found = cast(_sum_unneeded(terms[0], {*result}).arrange(result), common)
    return _as_own_array(found, arrays[0])
