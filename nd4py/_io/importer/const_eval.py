"""What an importer can know of a value before the graph runs."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.subgraph import SubgraphTrace
from nd4py._ir.trace_stack import suspend_traces
from nd4py._ir.variable import SDVariable
from nd4py._ops.array_api import size
from nd4py._ops.joining import stack
from nd4py._prims import shape
from nd4py._prims.gather_scatter import take
from nd4py._prims.opdef import Array, as_tuple, get_opdef
from nd4py._prims.reshape import reshape
from nd4py._prims.symbolic_shapes import make_shape

_LARGEST = 1 << 20  # elements of a value that is worth computing to be known
_MOST_ELEMENTS = 1 << 16
_FEW = 64
_DEPTH = 16
_PICKS = get_opdef(take), get_opdef(shape.index)
_SAME_ELEMENTS = frozenset(
    map(get_opdef, (reshape, shape.reshape_like, shape.expand_dims, shape.squeeze))
)
_Memo = weakref.WeakKeyDictionary[Any, dict[int, tuple[Any, NDArray | None]]]


class _Memos(threading.local):
    """What this thread's import has evaluated, without weights and with them."""

    def __init__(self) -> None:
        self.known: tuple[_Memo, _Memo] = weakref.WeakKeyDictionary(), weakref.WeakKeyDictionary()


_memos = _Memos()


def get_outer(x: Any) -> Any:
    """Return what a body's input was captured from, or else `x`."""
    while isinstance(x, SDVariable) and isinstance(x._graph, SubgraphTrace) and x in x._graph.outer:
        x = x._graph.outer[x]
    return x


def clear_memos() -> None:
    """End an import. What was known may change when the graph is edited."""
    for memo in _memos.known:
        memo.clear()


def try_evaluate(x: Any, weights: bool = True) -> NDArray | None:
    """Return the value of `x` if constants and known sizes decide it. Those constants are then folded.

    Without `weights`, nothing may depend on a float array, which the user may yet train.
    """
    value = _evaluate(x, weights)
    if value is not None:
        mark_folded(x)
    return value


def mark_folded(x: Any) -> None:
    """Note that the graph relies on the present values of the constants behind `x`."""
    for source in _find_sources(x):
        if source._graph._is_named:
            source.same_diff._model_info.folded[source] = None


def fix_defaults(x: Any) -> None:
    """Make constants of the inputs behind `x` that have defaults, for an op that must know its value now."""
    for source in _find_sources(x):
        if source._value is not None:
            source._constant, source._value, source._role = source._value, None, ""
            source._dims = source._constant.shape
            clear_memos()


def _find_sources(x: Any) -> Iterator[SDVariable]:
    """Yield the variables without a node on whose values `x` depends."""
    pending, seen = [x], set()
    while pending:
        x = get_outer(pending.pop())
        if isinstance(x, SDVariable) and x not in seen:
            seen.add(x)
            if x._node is None:
                yield x
            else:
                shapes = range(len(x._node.inputs))[x._node.opdef.shape_only]
                pending += [y for place, y in enumerate(x._node.inputs) if place not in shapes]


def fold(x: Any) -> NDArray | None:
    """Return the value of shape arithmetic if it is known, as a fixed size is among open ones."""
    if x.dtype.is_fp_type:
        return None
    value, node = try_evaluate(x, weights=False), getattr(x, "_node", None)
    if value is not None or node is None or node.opdef not in _PICKS:
        return value
    items = _trace_back(x, _DEPTH, lambda y: _evaluate(y, False))
    if items is None or any(isinstance(n, SDVariable) for n in items):
        return None
    _trace_back(x, _DEPTH, lambda y: try_evaluate(y, False))  # marks the constants
    return asarray(items, x.dtype).reshape(x._dims)


def _evaluate(x: Any, weights: bool) -> NDArray | None:
    def found(x: Any) -> Any:
        if isinstance(x, NDArray):
            return x
        if x._node is None:
            is_weight = x.ndim and x.dtype.is_fp_type and x._role != "literal"
            return x._constant if weights or not is_weight else None
        return _memos.known[weights].setdefault(x._graph, {}).get(id(x), (x, ...))[1]

    pending = [get_outer(x)]
    while pending:
        if found(pending[-1]) is not ...:
            pending.pop()
            continue
        node = pending[-1]._node
        shapes = range(len(node.inputs))[node.opdef.shape_only]
        inputs = [
            _make_shape_token(y) if place in shapes else get_outer(y)
            for place, y in enumerate(node.inputs)
        ]
        values = [y if y is None else found(y) for y in inputs]
        gives_up = any(y is None for y in values) or node.opdef.bodies
        if not gives_up and any(y is ... for y in values):
            pending.append(next(y for y, value in zip(inputs, values, strict=True) if value is ...))
            continue
        results: Any = [None] * len(node.outputs)
        if not gives_up and all(
            (y.size or 0) <= _LARGEST for y in node.outputs if min(y._dims, default=0) >= 0
        ):
            with suspend_traces():
                results = as_tuple(node.opdef.apply(values, node.attrs))
        for y, value in zip(node.outputs, results, strict=True):
            _memos.known[weights][y._graph][id(y)] = y, value
    return found(get_outer(x))  # type: ignore[no-any-return]


def _make_shape_token(x: Array) -> Any:
    return make_shape(x._dims) if min(x._dims, default=0) >= 0 else None


def get_shape(x: Array, dtype: DataType = DataType.LONG, axes: Any = None) -> Array:
    """Return the sizes of `x` as a vector, from which `list_elements` reads the known ones back."""
    return make_vector([size(x, axis) for axis in (range(x.ndim) if axes is None else axes)], dtype)


def make_vector(items: list[Any], dtype: DataType = DataType.LONG) -> Array:
    """Return numbers and traced scalars as one vector."""
    if not any(isinstance(x, SDVariable) for x in items):
        return asarray(items, dtype)
    return stack(
        [shape.astype(x, dtype) if isinstance(x, SDVariable) else asarray(x, dtype) for x in items]
    )


def list_elements(x: Any) -> list[Any]:
    """Return the elements of a short array in order: a Python number for each known one, else a scalar variable.

    It looks through the ops with which models put shapes together. The length must be known.
    """
    found = _trace_back(x, _DEPTH, try_evaluate)
    return _split(x) if found is None else found


def _split(x: Any) -> list[Any]:
    flat = reshape(x, -1)
    if len(flat) > _MOST_ELEMENTS:
        raise ValueError(
            f"a list of sizes or axes must have at most {_MOST_ELEMENTS}, got {len(flat)}"
        )
    return [flat[place] for place in range(len(flat))]


def _trace_back(x: Any, depth: int, read: Callable[[Any], Any]) -> list[Any] | None:
    value, x = read(x), get_outer(x)
    if value is not None:
        return value.reshape(-1).tolist()  # type: ignore[no-any-return]
    node, alone = x._node, None if x.ndim else [x]
    if node is None or not depth or x.ndim > 1 or not 0 <= min(x._dims, default=0) <= _FEW:
        return alone
    opdef, first = node.opdef, node.inputs[0]
    widens = opdef is get_opdef(shape.astype) and x.dtype.is_int_type and x.dtype.width >= 4
    if opdef in _SAME_ELEMENTS or (widens and first.dtype.is_int_type):
        return _trace_back(first, depth - 1, read) or alone
    if opdef is get_opdef(shape.concat):
        parts = (_trace_back(part, depth - 1, read) or _split(part) for part in node.inputs)
        return [n for part in parts for n in part]
    is_take = opdef is get_opdef(take) and read(node.inputs[1]) is not None
    if first.ndim == 1 and (is_take or opdef is get_opdef(shape.index)):
        items = _trace_back(first, depth - 1, read)
        if items is not None:
            places = opdef.apply(
                [asarray(range(len(items))), *map(read, node.inputs[1:])], node.attrs
            )
            return [items[place] for place in places.reshape(-1).tolist()]
    return alone
