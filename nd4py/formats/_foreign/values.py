"""What an importer can know of a value before the graph runs."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py.ops import _shapes
from nd4py.ops._dimensions import sized
from nd4py.ops._joining import stack
from nd4py.ops._picking import take
from nd4py.ops._record import Array, as_tuple, record_of
from nd4py.ops._sizes import size
from nd4py.samediff._bodies import Body
from nd4py.samediff._graph import SDVariable
from nd4py.samediff._traces import untraced

_LARGEST = 1 << 20  # elements of a value that is worth computing to be known
_MOST_ELEMENTS = 1 << 16
_FEW = 64
_DEPTH = 16
_PICKS = record_of(take), record_of(_shapes.index)
_SAME_ELEMENTS = frozenset(
    map(record_of, (_shapes.reshape, _shapes.reshape_like, _shapes.expand_dims, _shapes.squeeze))
)
_Memo = weakref.WeakKeyDictionary[Any, dict[int, tuple[Any, NDArray | None]]]
_memos: tuple[_Memo, _Memo] = weakref.WeakKeyDictionary(), weakref.WeakKeyDictionary()


def outer_of(x: Any) -> Any:
    """Return what a body's input was captured from, or else `x`."""
    while isinstance(x, SDVariable) and isinstance(x._graph, Body) and x in x._graph.outer:
        x = x._graph.outer[x]
    return x


def forget() -> None:
    """End an import. What was known may change when the graph is edited."""
    for memo in _memos:
        memo.clear()


def known(x: Any, weights: bool = True) -> NDArray | None:
    """Return the value of `x` if constants and known sizes decide it. Those constants are then folded.

    Without `weights`, nothing may depend on a float array, which the user may yet train.
    """
    value = _evaluate(x, weights)
    if value is not None:
        mark_folded(x)
    return value


def mark_folded(x: Any) -> None:
    """Note that the graph relies on the present values of the constants behind `x`."""
    for source in _sources(x):
        if not source._graph._level:
            source.same_diff._model_info.folded[source] = None


def fix_defaults(x: Any) -> None:
    """Make constants of the inputs behind `x` that have defaults, for an op that must know its value now."""
    for source in _sources(x):
        if source._value is not None:
            source._constant, source._value, source._role = source._value, None, ""
            source._dims = source._constant.shape
            forget()


def _sources(x: Any) -> Iterator[SDVariable]:
    """Yield the variables without a node on whose values `x` depends."""
    pending, seen = [x], set()
    while pending:
        x = outer_of(pending.pop())
        if isinstance(x, SDVariable) and x not in seen:
            seen.add(x)
            if x._node is None:
                yield x
            else:
                shapes = range(len(x._node.inputs))[x._node.record.shape_only]
                pending += [y for place, y in enumerate(x._node.inputs) if place not in shapes]


def fold(x: Any) -> NDArray | None:
    """Return the value of shape arithmetic if it is known, as a fixed size is among open ones."""
    if x.dtype.is_fp_type:
        return None
    value, node = known(x, weights=False), getattr(x, "_node", None)
    if value is not None or node is None or node.record not in _PICKS:
        return value
    items = _traced_back(x, _DEPTH, lambda y: _evaluate(y, False))
    if items is None or any(isinstance(n, SDVariable) for n in items):
        return None
    _traced_back(x, _DEPTH, lambda y: known(y, False))  # marks the constants
    return asarray(items, x.dtype).reshape(x._dims)


def _evaluate(x: Any, weights: bool) -> NDArray | None:
    def found(x: Any) -> Any:
        if isinstance(x, NDArray):
            return x
        if x._node is None:
            is_weight = x.ndim and x.dtype.is_fp_type and x._role != "literal"
            return x._constant if weights or not is_weight else None
        return _memos[weights].setdefault(x._graph, {}).get(id(x), (x, ...))[1]

    pending = [outer_of(x)]
    while pending:
        if found(pending[-1]) is not ...:
            pending.pop()
            continue
        node = pending[-1]._node
        shapes = range(len(node.inputs))[node.record.shape_only]
        inputs = [
            _stand_in(y) if place in shapes else outer_of(y) for place, y in enumerate(node.inputs)
        ]
        values = [y if y is None else found(y) for y in inputs]
        gives_up = any(y is None for y in values) or node.record.bodies
        if not gives_up and any(y is ... for y in values):
            pending.append(next(y for y, value in zip(inputs, values, strict=True) if value is ...))
            continue
        results: Any = [None] * len(node.outputs)
        if not gives_up and all(
            (y.size or 0) <= _LARGEST for y in node.outputs if min(y._dims, default=0) >= 0
        ):
            with untraced():
                results = as_tuple(node.record.apply(values, node.attrs))
        for y, value in zip(node.outputs, results, strict=True):
            _memos[weights][y._graph][id(y)] = y, value
    return found(outer_of(x))  # type: ignore[no-any-return]


def _stand_in(x: Array) -> Any:
    return sized(x._dims) if min(x._dims, default=0) >= 0 else None


def shape_of(x: Array, dtype: DataType = DataType.LONG, axes: Any = None) -> Array:
    """Return the sizes of `x` as a vector, from which `elements` reads the known ones back."""
    return vector([size(x, axis) for axis in (range(x.ndim) if axes is None else axes)], dtype)


def vector(items: list[Any], dtype: DataType = DataType.LONG) -> Array:
    """Return numbers and traced scalars as one vector."""
    if not any(isinstance(x, SDVariable) for x in items):
        return asarray(items, dtype)
    return stack(
        [
            _shapes.astype(x, dtype) if isinstance(x, SDVariable) else asarray(x, dtype)
            for x in items
        ]
    )


def elements(x: Any) -> list[Any]:
    """Return the elements of a short array in order: a Python number for each known one, else a scalar variable.

    It looks through the ops with which models put shapes together. The length must be known.
    """
    found = _traced_back(x, _DEPTH, known)
    return _split(x) if found is None else found


def _split(x: Any) -> list[Any]:
    flat = _shapes.reshape(x, -1)
    if len(flat) > _MOST_ELEMENTS:
        raise ValueError(
            f"a list of sizes or axes must have at most {_MOST_ELEMENTS}, got {len(flat)}"
        )
    return [flat[place] for place in range(len(flat))]


def _traced_back(x: Any, depth: int, read: Callable[[Any], Any]) -> list[Any] | None:
    value, x = read(x), outer_of(x)
    if value is not None:
        return value.reshape(-1).tolist()  # type: ignore[no-any-return]
    node, alone = x._node, None if x.ndim else [x]
    if node is None or not depth or x.ndim > 1 or not 0 <= min(x._dims, default=0) <= _FEW:
        return alone
    record, first = node.record, node.inputs[0]
    widens = record is record_of(_shapes.astype) and x.dtype.is_int_type and x.dtype.width >= 4
    if record in _SAME_ELEMENTS or (widens and first.dtype.is_int_type):
        return _traced_back(first, depth - 1, read) or alone
    if record is record_of(_shapes.concat):
        parts = (_traced_back(part, depth - 1, read) or _split(part) for part in node.inputs)
        return [n for part in parts for n in part]
    is_take = record is record_of(take) and read(node.inputs[1]) is not None
    if first.ndim == 1 and (is_take or record is record_of(_shapes.index)):
        items = _traced_back(first, depth - 1, read)
        if items is not None:
            places = record.apply(
                [asarray(range(len(items))), *map(read, node.inputs[1:])], node.attrs
            )
            return [items[place] for place in places.reshape(-1).tolist()]
    return alone
