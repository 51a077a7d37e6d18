"""The values of small arrays of integers that are computed from sizes, as the shapes in ONNX models are."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from nd4py._compiler.sizes.environment import ShapeEnvironment
from nd4py._compiler.sizes.polynomials import Expression, find_bounds
from nd4py._core.arrays.lib import asarray
from nd4py._core.dtypes import DataType
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable
from nd4py._prims.symbolic_shapes import make_shape

Element: TypeAlias = Expression | None  # None if only a run can tell; a bool is 0 or 1
_LIMITS = {DataType.BOOL: 2, DataType.INT: 1 << 31, DataType.LONG: 1 << 63}
_MOST_ELEMENTS = 32
_CHECKS = ("require_exact", "require_fit")
# These only move the elements of their first input, or of all for `concat`.
_MOVES = frozenset(
    ("broadcast_like", "concat", "expand_dims", "index", "merge_axes", "reshape", "reshape_like")
) | {"squeeze", "take", "transpose"}


def _negate(flag: bool | None) -> bool | None:
    return None if flag is None else not flag


def _find_remainder(env: ShapeEnvironment, a: Expression, b: Expression) -> Element:
    quotient = env.floor_divide(a, b)
    return None if quotient is None else a - quotient * b


def _test(env: ShapeEnvironment, x: Expression) -> bool | None:
    return _negate(env.is_equal(x, 0))


_FORMULAS: dict[str, Callable[..., Element]] = {
    "add": lambda _, a, b: a + b,
    "subtract": lambda _, a, b: a - b,
    "multiply": lambda _, a, b: a * b,
    "negative": lambda _, a: -a,
    "abs": lambda env, a: env.maximum(a, -a),
    "astype": lambda _, a: a,
    "floor_divide": ShapeEnvironment.floor_divide,
    "remainder": _find_remainder,
    "maximum": ShapeEnvironment.maximum,
    "minimum": ShapeEnvironment.minimum,
    "equal": ShapeEnvironment.is_equal,
    "not_equal": lambda env, a, b: _negate(env.is_equal(a, b)),
    "greater_equal": ShapeEnvironment.is_at_least,
    "less_equal": lambda env, a, b: env.is_at_least(b, a),
    "greater": lambda env, a, b: env.is_at_least(a, b + 1),
    "less": lambda env, a, b: env.is_at_least(b, a + 1),
    "logical_not": lambda env, a: env.is_equal(a, 0),
}
_LOGIC: dict[str, Callable[[int, int], int]] = {
    f"{kind}_{name}": function
    for kind in ("logical", "bitwise")
    for name, function in (("and", operator.and_), ("or", operator.or_), ("xor", operator.xor))
}


def _is_small(x: SDVariable) -> bool:
    return (
        x.dtype in _LIMITS and min(x._dims, default=0) >= 0 and math.prod(x._dims) <= _MOST_ELEMENTS
    )


class SymbolicValues:
    """Has the elements, in row-major order, of each variable of which some are known."""

    def __init__(self, env: ShapeEnvironment) -> None:
        self._env = env
        self.known: dict[SDVariable, tuple[Element, ...]] = {}

    def get_elements(self, x: SDVariable) -> tuple[Element, ...]:
        """Return those of a small variable."""
        if x._constant is not None:
            return tuple(map(int, x._constant.reshape(-1).tolist()))
        return self.known.get(x) or (None,) * math.prod(x._dims)

    def get_number(self, x: SDVariable) -> Element:
        """Return the value of any variable, if it is one integer."""
        return self.get_elements(x)[0] if not x.ndim and _is_small(x) else None

    def note(self, node: Node) -> tuple[Element, ...] | None:
        """Work out the elements of a new node's output, and return them if all are known."""
        out, name = node.outputs[0], node.opdef.name
        if name != "size" and self.known.keys().isdisjoint(node.inputs):
            return None
        if not (node.opdef.is_built_in and _is_small(out)):
            return None
        elements = tuple(self._keep_if_fits(x, out.dtype) for x in self._compute(name, node, out))
        if any(x is not None for x in elements):
            self.known[out] = elements
        return elements if elements and None not in elements else None

    def _compute(self, name: str, node: Node, out: SDVariable) -> list[Element]:
        env, first = self._env, node.inputs[0]
        if name == "size":
            axes = range(first.ndim) if node.attrs[0] is None else node.attrs[0]
            return [math.prod(env.expand(first._dims[axis]) for axis in axes)]
        if name in _CHECKS:
            dtype = node.attrs[1] if name == "require_fit" else first.dtype
            return [self._keep_if_fits(self.get_number(first), dtype)] if dtype in _LIMITS else []
        if name == "require":
            return [*self.get_elements(first)] if self.get_number(node.inputs[1]) == 1 else []
        if name in _MOVES:
            return self._move(node)
        if not all(map(_is_small, node.inputs)):
            return []
        rows = zip(*(self._broadcast(x, out) for x in node.inputs), strict=True)
        if name == "where" and first.dtype is DataType.BOOL:
            return [None if flag is None else a if flag else b for flag, a, b in rows]
        if name in _LOGIC and all(x.dtype is DataType.BOOL for x in node.inputs):
            return [None if None in row else _LOGIC[name](*row) for row in rows]
        if name not in _FORMULAS:
            return []
        found = [None if None in row else _FORMULAS[name](env, *row) for row in rows]
        if out.dtype is DataType.BOOL:
            return [None if x is None else _test(env, x) for x in found]
        return found

    def _keep_if_fits(self, x: Element, dtype: DataType) -> Element:
        """A run wraps what does not fit."""
        if x is None:
            return None
        (low, high), limit = find_bounds(x, self._env.bounds), _LIMITS[dtype]
        if -limit <= low and high < limit:
            return int(x) if isinstance(x, bool) else x
        is_at_least = self._env.is_at_least
        return x if is_at_least(x, -limit) and is_at_least(limit - 1, x) else None

    def _broadcast(self, x: SDVariable, like: SDVariable) -> list[Element]:
        elements = self.get_elements(x)
        if len(elements) in (1, count := math.prod(like._dims)):
            return list(elements) * (count // max(len(elements), 1))
        return [None] * count

    def _move(self, node: Node) -> list[Element]:
        """Apply the op to the elements' places."""
        count = len(node.inputs) if node.opdef.name == "concat" else 1
        sources, others = node.inputs[:count], node.inputs[count:]
        if node.opdef.shape_only.stop:
            rest: list[Any] = [make_shape(x._dims) for x in others]
        else:
            rest = [x._constant for x in others]
        if not all(map(_is_small, sources)) or any(x is None for x in rest):
            return []
        elements = [element for x in sources for element in self.get_elements(x)]
        if len(elements) == 1 and node.opdef.name != "take":
            return elements * math.prod(node.outputs[0]._dims)
        places = itertools.count()
        arrays = [
            asarray([*itertools.islice(places, math.prod(x._dims))], DataType.LONG).reshape(x._dims)
            for x in sources
        ]
        moved = node.opdef.apply([*arrays, *rest], node.attrs)
        return [elements[place] for place in moved.reshape(-1).tolist()]
