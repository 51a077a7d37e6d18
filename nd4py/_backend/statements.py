"""Array statements: one loop nest that computes an expression into an array, or reduces it."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import (
    ANY_STRIDE,
    HANDLE,
    POINTER,
    UNIT_STRIDE,
    ZERO_STRIDE,
    Access,
    Array,
    Kernel,
    KernelNode,
    Op,
    count_words,
)
from nd4py._core.dtypes import CODES, DataType
from nd4py._prims.dtypes import iinfo
from nd4py._prims.opdef import OP_REGISTRY

_TOO_LARGE = "the array is too large: its size overflows 64 bits"
REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
REDUCTIONS |= {"any": "logical_or", "all": "logical_and"}
_COSTS = {"divide": 3, "sqrt": 3, "floor_divide": 4, "remainder": 4}


@dataclasses.dataclass(eq=False)
class Expression:
    """A node of an element-wise expression. Its operands are expressions or ops; a leaf's attribute is an array."""

    kind: str
    attr: Any
    dtype: DataType
    args: tuple[Any, ...] = ()


@dataclasses.dataclass(frozen=True)
class Reduction:
    """`fold` is the address of the engine's loop that combines partial results."""

    function: str
    axes: tuple[int, ...]
    identity: Op
    fold: int


@dataclasses.dataclass(frozen=True)
class Statement:
    """The arguments of `run_statement`."""

    target: Array
    source: Any
    is_new: bool
    reduction: Reduction | None


def make_reduction(b: Builder, name: str, axes: Sequence[int], dtype: DataType) -> Reduction:
    """Return the reduction of the library's function `name`."""
    if name not in ("max", "min"):
        identity = dtype(name in ("prod", "all")).item()
    elif dtype.is_fp_type:
        identity = -math.inf if name == "max" else math.inf
    else:
        identity = iinfo(dtype).min if name == "max" else iinfo(dtype).max
    fold = _find_fold(name, dtype)
    return Reduction(REDUCTIONS[name], tuple(axes), b.const(identity, dtype), fold)


@functools.cache
def _find_fold(name: str, dtype: DataType) -> int:
    kernel: Any = next(x for x in OP_REGISTRY.values() if x.name == name and x.is_built_in).kernel
    return kernel.find_reduce_loop(dtype)[0]  # type: ignore[no-any-return]


def compute_strides(b: Builder, shape: Sequence[Op], dtype: DataType) -> tuple[Op, ...]:
    """Return the strides of row-major order."""
    strides = [b.const(dtype.width)]
    for size in reversed(shape[1:]):
        strides.append(b.apply("multiply", strides[-1], size))
    return tuple(reversed(strides[: len(shape)]))


def count_elements(b: Builder, shape: Sequence[Op]) -> Op:
    """Return the size of an array that exists."""
    total = b.const(1)
    for size in shape:
        total = b.apply("multiply", total, size)
    return total


def allocate_array(b: Builder, shape: Sequence[Op], dtype: DataType) -> Array:
    """Return a new row-major array. No size is negative."""
    total = b.const(dtype.width)
    for size in shape:
        total = b.checked("multiply", total, size, ValueError, _TOO_LARGE)
    handle = b.add("allocate", HANDLE, total, site=b.make_site())
    data, strides = b.add("address", POINTER, handle), compute_strides(b, shape, dtype)
    return Array(handle, data, tuple(shape), strides, dtype, is_contiguous=True, home=b.block)


def make_leaf(x: Array) -> Expression:
    """Return the expression for an array's elements, in the shape that it has now."""
    return Expression("leaf", dataclasses.replace(x), x.dtype)


def walk_expression(root: Any, seen: set[Any] | None = None) -> Iterator[Any]:
    """Yield each expression and op once, after its operands."""
    seen = set() if seen is None else seen
    if root not in seen:
        seen.add(root)
        for x in root.args if isinstance(root, Expression) else ():
            yield from walk_expression(x, seen)
        yield root


def estimate_cost(root: Any) -> int:
    """Return the cheap operations that an element takes."""
    nodes = [x for x in walk_expression(root) if isinstance(x, Expression) and x.kind != "leaf"]
    return sum(8 if x.kind == "loop_call" else _COSTS.get(x.attr, 1) for x in nodes)


def _broadcast_strides(b: Builder, x: Array, shape: Sequence[Op]) -> list[Op]:
    strides = [b.const(0)] * (len(shape) - len(x.shape))
    for size, stride, wanted in zip(x.shape, x.strides, shape[len(strides) :], strict=True):
        repeats = size.constant == 1 or size is not wanted
        strides.append(b.select(b.apply("equal", size, 1), 0, stride) if repeats else stride)
    return strides


def _classify_stride(x: Array, axis: int) -> int:
    """`axis` counts from the end. A size that turns out to broadcast is left to the run-time support."""
    if -axis > len(x.shape) or x.shape[axis].constant == 1 or x.strides[axis].constant == 0:
        return ZERO_STRIDE
    return UNIT_STRIDE if x.strides[axis].constant == x.dtype.width else ANY_STRIDE


def _choose_inner_axis(shape: Sequence[Op], arrays: Sequence[Array]) -> int:
    """Return the axis, counted from the end, along which most operands can be read as vectors."""

    def score(axis: int) -> tuple[Any, ...]:
        kinds = [_classify_stride(x, axis) for x in arrays]
        return shape[axis].constant != 1, UNIT_STRIDE in kinds, -kinds.count(ANY_STRIDE), axis

    return max(range(-len(shape), 0), key=score)


def _list_nodes(root: Any, first_scalar: int) -> tuple[list[KernelNode], list[Array], list[Op]]:
    """Return the nodes of a kernel, the arrays that it reads, and its scalars."""
    nodes: dict[KernelNode, int] = {}
    places: dict[Any, int] = {}
    arrays: dict[Any, tuple[int, Array]] = {}
    scalars: list[Op] = []
    for x in walk_expression(root):
        node: KernelNode
        if isinstance(x, Expression) and x.kind == "leaf":
            key = x.attr.data, x.attr.shape, x.attr.strides, x.dtype
            node = "leaf", arrays.setdefault(key, (len(arrays) + 1, x.attr))[0], x.dtype, ()
        elif isinstance(x, Expression):
            node = x.kind, x.attr, x.dtype, tuple(places[arg] for arg in x.args)
        elif x.kind == "const":
            node = "const", (repr(x.attr), x.attr), x.type, ()  # 0.0 equals -0.0
        else:
            node = "scalar", first_scalar + sum(count_words(s.type) for s in scalars), x.type, ()
            scalars.append(x)
        places[x] = nodes.setdefault(node, len(nodes))
    return list(nodes), [x for _, x in arrays.values()], scalars


def make_key(root: Expression) -> Hashable:
    """Return what is equal for expressions that compute the same from the same memory."""
    nodes, arrays, scalars = _list_nodes(root, 0)
    return *nodes, *((x.data, x.shape, x.strides) for x in arrays), *scalars


def run_statement(
    b: Builder,
    target: Array,
    source: Any,
    is_new: bool = False,
    reduction: Reduction | None = None,
    domain: tuple[Op, ...] = (),
) -> Op:
    """Compute an expression, or repeat an op, into an array that it broadcasts to; return the call.

    The target of a reduction has the shape of the expression, with stride 0 along the reduced axes. Its
    data are 0 if the result is a scalar, which the call then gives. With a `domain`, which is then the shape of the
    expression, the target need only broadcast to that, and keeps what it held as a further term.
    """
    nodes, arrays, scalars = _list_nodes(source, 2 if reduction else 0)
    shape = domain or target.shape or (b.const(1),)
    rank = len(shape)
    inner = _choose_inner_axis(shape, arrays if reduction and not domain else [target, *arrays])
    reduced = reduction.axes if reduction else ()
    outer = sorted((axis for axis in range(rank) if axis != rank + inner), key=reduced.__contains__)
    order = [*outer, rank + inner]
    kinds = [(x.dtype, _classify_stride(x, inner)) for x in (target, *arrays)]
    reduces_last = rank + inner in reduced
    if not reduces_last and kinds[0][1] == ZERO_STRIDE:
        kinds[0] = target.dtype, ANY_STRIDE
    if not reduction and len(nodes) == 1 and arrays:  # the engine has loops that copy
        kinds, kernel = [(dtype, ANY_STRIDE) for dtype, _ in kinds], b.const(0, POINTER)
    else:
        function = reduction.function if reduction else ""
        spec = Kernel(tuple(nodes), tuple(kinds), rank > 1, function, reduces_last)
        kernel = b.add("kernel", POINTER, attr=spec)
    words = [kernel, *(shape[axis] for axis in order)]
    for place, x in enumerate((target, *arrays)):
        strides = _broadcast_strides(b, x, shape) if place or domain or not x.shape else x.strides
        words += [x.data, *(strides[axis] for axis in order)]
    if reduction:
        words += [reduction.identity, *[b.const(0)] * (2 - count_words(target.dtype))]
    kept = sum(axis not in reduced for axis in outer)
    strided = sum(_classify_stride(x, inner) == ANY_STRIDE for x in (target, *arrays))
    cost = 1 + (estimate_cost(source) + len(arrays)) // 2 + 2 * strided
    facts = [rank, len(kinds), cost, is_new, bool(reduction), kept, reduces_last, bool(domain)]
    facts += [reduction.fold if reduction else 0]
    facts += (code for dtype, kind in kinds for code in (CODES[dtype], kind))
    handles = dict.fromkeys(x.handle for x in (target, *arrays))  # only to keep them alive
    b.epoch += not is_new
    accesses = [*map(Access, arrays), *[Access(target, True)] * (target.data.kind != "const")]
    call = b.call("statement", [*words, *scalars, *handles], b.make_site(inputs=facts), accesses)
    call.detail = Statement(copy.copy(target), source, is_new, reduction)
    return call


def reduce_all(b: Builder, source: Any, shape: tuple[Op, ...], reduction: Reduction) -> Op:
    """Return a reduction over all axes of an expression."""
    dtype, zeros = reduction.identity.type, (b.const(0),) * len(shape)
    nowhere = Array(b.const(0, HANDLE), b.const(0, POINTER), shape, zeros, dtype)
    return b.read_words(run_statement(b, nowhere, source, True, reduction), [dtype])[0]


def reduce_some(b: Builder, source: Any, shape: tuple[Op, ...], reduction: Reduction) -> Array:
    """Return a reduction as a new array, in which the reduced axes have size 1."""
    sizes = [b.const(1) if axis in reduction.axes else size for axis, size in enumerate(shape)]
    result = allocate_array(b, sizes, reduction.identity.type)
    run_statement(b, result, reduction.identity, True)
    strides = tuple(
        b.const(0) if axis in reduction.axes else s for axis, s in enumerate(result.strides)
    )
    spread = Array(result.handle, result.data, shape, strides, result.dtype)
    run_statement(b, spread, source, True, reduction)
    return result


def compute_array(b: Builder, source: Any, shape: Sequence[Op], dtype: DataType) -> Array:
    """Return an expression, or an op repeated, as a new array."""
    result = allocate_array(b, shape, dtype)
    run_statement(b, result, source, is_new=True)
    return result


def accumulate(b: Builder, target: Array, source: Any, shape: tuple[Op, ...]) -> None:
    """Add an expression of floats to an array that broadcasts to its shape. It must not read that array."""
    padding = len(shape) - len(target.shape)
    sizes = [None] * padding + list(zip(target.shape, target.strides, strict=True))
    axes = [
        axis
        for axis, own in enumerate(sizes)
        if own is None or own[0].constant == 1 or own[1].constant == 0
    ]
    run_statement(b, target, source, True, make_reduction(b, "sum", axes, target.dtype), shape)
