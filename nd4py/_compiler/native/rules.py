"""Each primitive as operations on elements. A rule takes the builder, the node and its inputs' values."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from nd4py._backend.elementwise import apply_op, convert, find_op, find_signature, is_elementwise
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import BOOL, FLOAT64, INT64, Op
from nd4py._compiler.native.values import (
    Unsuitable,
    Value,
    broadcast_elements,
    get_size,
    is_small,
    list_coordinates,
    list_elements,
    read_element,
    select_view,
    write_element,
)
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.graph import Node
from nd4py._prims.creation import arange
from nd4py._prims.dtypes import iinfo
from nd4py._prims.opdef import OP_REGISTRY, Dims, as_tuple
from nd4py._prims.reshape import broadcast_to

Rule = Callable[
    [Builder, Node, list[Value]], Any
]  # gives the elements of its one output, or values
_FOLDS = {"sum": "add", "mean": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_FOLDS |= {"any": "logical_or", "all": "logical_and", "sum_like": "add"}
_UPDATES = {"min": "minimum", "max": "maximum"}
_MOVES = """broadcast_like broadcast_to concat diagonal expand_dims index merge_axes reshape
    reshape_like split_like squeeze transpose update_slice""".split()  # noqa: SIM905


def _apply(b: Builder, name: str, *elements: Op) -> Op:
    signature = find_signature(find_op(name), tuple(x.type for x in elements))
    return apply_op(b, name, signature, elements)  # type: ignore[no-any-return]


def _map(b: Builder, node: Node, inputs: list[Value]) -> list[Op]:
    columns = [broadcast_elements(b, x, node.outputs[0]._dims) for x in inputs]
    return [_apply(b, node.opdef.name, *row) for row in zip(*columns, strict=True)]


def _cast(b: Builder, node: Node, inputs: list[Value]) -> list[Op]:
    x, dtype, name = inputs[0], node.outputs[0].dtype, node.opdef.name
    if x.dtype.is_complex and name in ("real", "imag"):
        return [b.share("apply", dtype, element, attr=name) for element in list_elements(b, x)]
    if name == "imag" or (x.dtype.is_complex and not dtype.is_complex):
        raise Unsuitable
    return [convert(b, element, dtype) for element in list_elements(b, x)]


def _move(b: Builder, node: Node, inputs: list[Value]) -> Any:
    """The op itself tells where each element goes, when it is given their numbers."""
    shapes = range(len(inputs))[node.opdef.shape_only]
    if min((size for x in inputs for size in x.dims), default=0) < 0:
        raise Unsuitable
    if node.opdef.name in ("index", "update_slice") and not is_small(inputs[0].dims):
        return _move_in_memory(b, node, inputs)
    elements: list[Op] = []
    numbered = []
    for place, x in enumerate(inputs):
        own = [] if place in shapes else list_elements(b, x)
        numbers = arange(len(elements), len(elements) + len(own))
        numbered.append(numbers.reshape(x.dims) if own else broadcast_to(asarray(False), x.dims))
        elements += own
    if not all(is_small(x._dims) for x in node.outputs):
        raise Unsuitable
    results = zip(node.outputs, as_tuple(node.opdef.apply(numbered, node.attrs)), strict=True)
    return [
        Value(x.dtype, x._dims, [convert(b, elements[n], x.dtype) for n in found.ravel().tolist()])
        for x, found in results
    ]


def _move_in_memory(b: Builder, node: Node, inputs: list[Value]) -> Any:
    x, index = inputs[0], OP_REGISTRY["index"]
    grids = [
        index.apply(
            [broadcast_to(arange(size).reshape(-1, *[1] * (len(x.dims) - axis - 1)), x.dims)],
            node.attrs,
        )
        for axis, size in enumerate(x.dims)
    ]
    if not is_small(grids[0].shape):
        raise Unsuitable
    coordinates = list(zip(*(grid.ravel().tolist() for grid in grids), strict=True))
    if node.opdef is index:
        return [read_element(b, x, places) for places in coordinates]
    elements = broadcast_elements(b, inputs[1], grids[0].shape)
    for places, element in zip(coordinates, elements, strict=True):
        x = write_element(b, x, places, convert(b, element, x.dtype))
    return [x]


def _check_indices(
    b: Builder, x: Value, indices: Sequence[Value], name: str, axis: int
) -> tuple[Dims, list[tuple[Op, ...]]]:
    """Return the shape that indices broadcast to, and their values at each place of it."""
    rank = max(len(index.dims) for index in indices)
    padded = [(1,) * (rank - len(index.dims)) + index.dims for index in indices]
    dims = tuple(max(sizes) for sizes in zip(*padded, strict=True))
    if any(index.dtype is DataType.UINT64 or not index.dtype.is_int_type for index in indices):
        raise Unsuitable
    message = f"{name}: indices must be in [-{{1}}, {{1}}), got {{0}}"
    columns = [
        [
            b.index(b.cast(element, INT64), get_size(b, x, axis + number), message)
            for element in broadcast_elements(b, index, dims)
        ]
        for number, index in enumerate(indices)
    ]
    return dims, list(zip(*columns, strict=True))


def _list_targets(x: Value, rows: list[tuple[Op, ...]], axis: int) -> list[tuple[Any, ...]]:
    before, after = x.dims[:axis], x.dims[axis + len(rows[0]) :]
    if not is_small((*before, len(rows), *after)):
        raise Unsuitable
    return [
        (*outer, *row, *inner)
        for outer in list_coordinates(before)
        for row in rows
        for inner in list_coordinates(after)
    ]


def _gather(b: Builder, node: Node, inputs: list[Value]) -> Any:
    (x, *indices), options = inputs, node.opdef.name_attrs(node.attrs)
    if options["axis"] is None and len(x.dims) != 1:
        raise Unsuitable
    axis = (options["axis"] or 0) % len(x.dims)
    dims, rows = _check_indices(b, x, indices, options.get("name", "take"), axis)
    if not dims and not is_small(node.outputs[0]._dims):
        view = select_view(b, x.get_array(), rows[0], axis)
        return [dataclasses.replace(x, dims=node.outputs[0]._dims, array=view)]
    return [read_element(b, x, places) for places in _list_targets(x, rows, axis)]


def _scatter(b: Builder, node: Node, inputs: list[Value]) -> list[Value]:
    (x, values, *indices), (name, axis, mode) = inputs, node.attrs
    dims, rows = _check_indices(b, x, indices, name, axis)
    targets, whole = (
        _list_targets(x, rows, axis),
        x.dims[:axis] + dims + x.dims[axis + len(indices) :],
    )
    if len(values.dims) > len(whole) or (values.dtype is not x.dtype and mode != "set"):
        raise Unsuitable
    for places, element in zip(targets, broadcast_elements(b, values, whole), strict=True):
        if mode != "set":
            element = _apply(b, _UPDATES.get(mode) or mode, read_element(b, x, places), element)
        x = write_element(b, x, places, convert(b, element, x.dtype))
    return [x]


def _reduce(b: Builder, node: Node, inputs: list[Value]) -> list[Op]:
    x, out, name = inputs[0], node.outputs[0], node.opdef.name
    if name == "sum_like":
        sizes = (1,) * (len(x.dims) - out.ndim) + out._dims
        kept = [axis for axis, size in enumerate(sizes) if size != 1]
    else:
        rank, axes = len(x.dims), node.attrs[0]
        kept = [] if axes is None else [a for a in range(rank) if not {a, a - rank} & {*axes}]
    if out.dtype.is_complex and name in ("max", "min"):
        raise Unsuitable
    groups: dict[tuple[int, ...], list[Op]] = {}
    for places, element in zip(list_coordinates(x.dims), list_elements(b, x), strict=True):
        groups.setdefault(tuple(places[axis] for axis in kept), []).append(
            convert(b, element, out.dtype)
        )
    totals = [
        functools.reduce(functools.partial(_apply, b, _FOLDS[name]), g) for g in groups.values()
    ]
    count = b.const(math.prod(x.dims) // len(totals), out.dtype)
    return [_apply(b, "divide", total, count) for total in totals] if name == "mean" else totals


def _multiply_matrices(b: Builder, node: Node, inputs: list[Value]) -> list[Op]:
    (x, y), dtype = inputs, node.outputs[0].dtype
    if max(len(x.dims), len(y.dims)) > 2 or any(node.attrs):
        raise Unsuitable
    first, second = ([convert(b, e, dtype) for e in list_elements(b, z)] for z in inputs)
    terms = x.dims[-1]
    columns = len(second) // terms
    return [
        functools.reduce(
            functools.partial(_apply, b, "add"),
            (_apply(b, "multiply", first[row + k], second[k * columns + j]) for k in range(terms)),
        )
        for row in range(0, len(first), terms)
        for j in range(columns)
    ]


def _count(b: Builder, node: Node, inputs: list[Value]) -> list[Op]:
    x, axes = inputs[0], node.attrs[0]
    sizes = [get_size(b, x, axis) for axis in (range(len(x.dims)) if axes is None else axes)]
    total = functools.reduce(functools.partial(b.apply, "multiply"), sizes, b.const(1))
    return [b.cast(total, node.outputs[0].dtype)]


def _pass(_b: Builder, node: Node, inputs: list[Value]) -> list[Value]:
    """A shape that is known has been checked already."""
    if node.opdef.name == "require_shape" and min((0, *inputs[0].dims, *inputs[1].dims)) < 0:
        raise Unsuitable
    return inputs[:1]


def _require_exact(b: Builder, node: Node, inputs: list[Value]) -> list[Value]:
    (x,), (estimate,) = (list_elements(b, value) for value in inputs)
    error = b.apply("abs", b.apply("subtract", estimate, b.cast(x, FLOAT64)))
    message = f"{node.attrs[0]}: a traced Python integer must fit {x.type}, got a larger one"
    message += "; make it static with static_argnums"
    b.check(b.apply("less", error, 1e19), OverflowError, message)
    return inputs[:1]


def _require_fit(b: Builder, node: Node, inputs: list[Value]) -> list[Value]:
    (x,), (name, dtype) = list_elements(b, inputs[0]), node.attrs
    if x.type not in (BOOL, INT64):
        raise Unsuitable
    x, limits = b.cast(x, INT64), iinfo(dtype)
    fits = (
        b.apply("less_equal", limits.min, x),
        b.apply("less_equal", x, min(limits.max, 2**63 - 1)),
    )
    message = f"{name}: the Python integer must fit {dtype}, got {{}}"
    b.check(b.apply("logical_and", *fits), OverflowError, message, x)
    return inputs[:1]


_RULES: dict[str, Rule] = (
    dict.fromkeys(_MOVES, _move)
    | dict.fromkeys(_FOLDS, _reduce)
    | dict.fromkeys(("astype", "real", "imag"), _cast)
    | dict.fromkeys(("stop_gradient", "after", "require_shape"), _pass)
    | dict.fromkeys(("pick", "take"), _gather)
    | {"scatter": _scatter, "matmul": _multiply_matrices, "size": _count}
    | {"require_exact": _require_exact, "require_fit": _require_fit}
)


def apply_primitive(b: Builder, node: Node, inputs: list[Value]) -> list[Value]:
    """Return the values of a node's outputs."""
    opdef, out = node.opdef, node.outputs[0]
    if getattr(opdef, "kernel", None) is None or opdef.pickle_spec:
        raise Unsuitable
    if opdef.name == "template":
        return [Value(out.dtype, out._dims)]
    rule = _map if is_elementwise(opdef) and opdef.is_built_in else _RULES.get(opdef.name)
    if rule is None:
        raise Unsuitable
    found: list[Any] = rule(b, node, inputs)
    if isinstance(found[0], Value):
        return found
    return [Value(out.dtype, out._dims, [convert(b, x, out.dtype) for x in found])]
