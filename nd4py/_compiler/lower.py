"""The graph that plans are made from: primitives only, folded and simplified as they are added."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable
from typing import Any

from nd4py._compiler.simplify import BROADCAST, simplify, surely_broadcasts
from nd4py._compiler.sizes.environment import ShapeEnvironment
from nd4py._compiler.sizes.rules import SizeRules
from nd4py._compiler.sizes.values import SymbolicValues
from nd4py._core.arrays.lib import NDArray, asarray
from nd4py._core.dtypes import DataType
from nd4py._core.errors import GraphError
from nd4py._core.kernels.lib import Elementwise
from nd4py._ir.constants import make_scalar_key, share_constant, snapshot
from nd4py._ir.graph import (
    UNKNOWN,
    KeySource,
    Node,
    Trace,
    get_aval,
    infer_specs,
    make_symbol,
    pack_outputs,
)
from nd4py._ir.rng_keys import make_unseeded_key
from nd4py._ir.variable import SDVariable
from nd4py._prims import arithmetic, gather_scatter, shape
from nd4py._prims.opdef import Array, ArrayLike, Attrs, Dims, OpDef, TensorSpec, as_tuple, get_opdef

SHAPE_TOKEN = get_opdef(shape.shape_token)
_EXTENT, _TAKE = get_opdef(shape.extent), get_opdef(gather_scatter.take)
LONG_ROW = 16384  # a fused kernel holds whole rows in the cache only up to this length
_LARGE_BYTES = 1 << 20  # of a constant
_MAY_OVERFLOW = ("abs", "add", "bitwise_left_shift", "multiply", "negative", "pow", "subtract")


def _require_exact(x: ArrayLike, estimate: ArrayLike, /, name: str) -> Array:
    """Return the integer `x`, unless it is far from `estimate` because the op `name` has wrapped."""


_REQUIRE_EXACT = OpDef(
    _require_exact, "require_exact", internal=True, listed=False, no_grad="integers"
)


def _count_bytes(x: NDArray) -> int:
    return x.itemsize * math.prod(
        size for size, stride in zip(x.shape, x.strides, strict=True) if stride
    )


def _grows(opdef: OpDef, constants: list[NDArray], attrs: Attrs) -> bool:
    """Return whether folding would leave the plan with a large constant in place of smaller ones."""
    if opdef.may_view and opdef.name not in ("astype", "imag"):
        return False
    size = sum(dtype.width * math.prod(dims) for dtype, dims in opdef.infer(constants, attrs))
    # A product widens its weights as it reads them.
    limit = _LARGE_BYTES // (16 if opdef.name == "astype" else 1)
    return size > limit and size > sum(map(_count_bytes, constants))


def _depends_on_feeds(variables: list[SDVariable]) -> bool:
    """Return whether the values of a feed, and not only its sizes, bear on these variables."""
    pending, seen = list(variables), set()
    while pending:
        x = pending.pop()
        if x._node is None and x._constant is None:
            return True
        if x._node and x._node not in seen and x._node.opdef.name not in ("template", "size"):
            seen.add(x._node)
            pending += x._node.inputs
    return False


def _may_refuse_sizes(node: Node) -> bool:
    if all(min(x._dims, default=0) >= 0 for x in node.inputs) or not node.opdef.is_built_in:
        return False
    if node.opdef is BROADCAST or isinstance(node.opdef.kernel, Elementwise):
        return not all(surely_broadcasts(x._dims, node.outputs[0]._dims) for x in node.inputs)
    return node.opdef.name not in ("template", "size", "expand_dims", "transpose", "astype")


class LoweringTrace(Trace):
    """Decomposes composite ops, folds constants, and gives an equal node's outputs for a repeat."""

    _runs_later = True

    def __init__(self) -> None:
        super().__init__()
        self.key_sources: dict[SDVariable, KeySource] = {}  # feeds that are not the caller's
        self.control_flow_ops: list[Any] = []
        self.is_body = False  # of a branch or a loop
        self.donates = False  # whether its plan may update feeds in place
        self.feeds: list[SDVariable] = []
        self.is_eager = (
            False  # whether its plan is for an eager call, and so may well run only once
        )
        self.softmaxes: dict[SDVariable, SDVariable] = {}  # the logits of each along the last axis
        self.sizes = ShapeEnvironment()
        self._values = SymbolicValues(self.sizes)
        self._size_rules = SizeRules(self.sizes, self._values)
        self._unproven: list[Node] = []  # whose shape rules may refuse some values of the symbols
        self.has_lost_sizes = False  # whether an op has left unknown what the hints would decide
        self._size_sources: dict[int, tuple[SDVariable, int]] = {}
        self._known: dict[Hashable, Any] = {}

    def feed(self, dtype: DataType, dims: Dims, weak: bool = False) -> SDVariable:
        """Add an input of the plan."""
        variable = SDVariable._make(self, dtype, dims)
        variable._weak = weak
        self.feeds.append(variable)
        self._note_size_sources(variable)
        return variable

    def _next_rng_key(self, name: str, key_source: KeySource | None) -> SDVariable:
        key = SDVariable._make(self, DataType.UINT64, (4,))
        self.key_sources[key] = key_source or make_unseeded_key
        return key

    def constant(self, array: NDArray) -> SDVariable:
        """Add an array that nobody will change."""
        key = make_scalar_key(array) if array.size == 1 else id(array)
        if key not in self._known:
            self._known[key] = SDVariable._make(self, array.dtype, array.shape)
            self._known[key]._constant = array
        return self._known[key]  # type: ignore[no-any-return]

    def share_constants(self, variables: Iterable[SDVariable]) -> None:
        """Give the constants among these variables the arrays that other plans hold for equal values."""
        for x in variables:
            if x._constant is not None:
                self._known["replaced", id(x)] = x._constant  # its id is a key, and must stay taken
                x._constant = share_constant(x._constant)

    def _close(self) -> None:
        super()._close()
        for known in self._known.values():
            if isinstance(known, SDVariable):
                known._constant = None
        self._known.clear()
        self._values.known.clear()
        self._unproven.clear()
        while self.control_flow_ops:
            self.control_flow_ops.pop().close()

    def lift(self, x: Any, what: str) -> SDVariable:
        """Return an array or one of this graph's variables as a variable."""
        if isinstance(x, NDArray):
            return self.constant(snapshot(x))
        if x._graph is not self and x._graph._closed:
            raise GraphError(
                f"{what}: got a variable that escaped from a finished trace, such as of nd.grad or nd.jit"
            )
        if x._graph is not self:
            raise GraphError(f"{what}: the variables must be of one graph, got {x!r} from another")
        return x  # type: ignore[no-any-return]

    def make_shape_token_from(self, dims: Dims, variables: Iterable[SDVariable]) -> SDVariable:
        """As `make_shape_token`, but it waits only for the feeds or these variables, which have its symbols."""
        if all(self._size_sources[size][0]._node is None for size in dims if size < 0):
            return self.make_shape_token(dims)
        own = {size: (x, axis) for x in variables for axis, size in enumerate(x._dims) if size < 0}
        return self._make_shape_token(dims, own)

    def make_shape_token(self, dims: Dims) -> SDVariable:
        """Return a variable of these dims that depends only on where its sizes came from.

        It stands in where only a shape is read, so that no buffer or kernel is waited for.
        """
        if ("shape token", dims) not in self._known:
            self._known["shape token", dims] = self._make_shape_token(dims, self._size_sources)
        return self._known["shape token", dims]  # type: ignore[no-any-return]

    def _make_shape_token(self, dims: Dims, known: dict[int, tuple[SDVariable, int]]) -> SDVariable:
        found = [known.get(size) for size in dims]
        sources = list(dict.fromkeys(pair[0] for pair in found if pair))
        places = {source: place for place, source in enumerate(sources)}
        pairs = [(places[o[0]], o[1]) if o else (-1, n) for o, n in zip(found, dims, strict=True)]
        attrs = (tuple(number for pair in pairs for number in pair),)
        if not sources:
            return self.constant(SHAPE_TOKEN.apply([asarray(False)], attrs))
        node = self._make_node(SHAPE_TOKEN, sources, attrs, [(DataType.BOOL, dims)])
        return node.outputs[0]  # type: ignore[no-any-return]

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        shapes = range(len(inputs))[opdef.shape_only]
        inputs = [
            self.make_shape_token(x._dims) if place in shapes else self.lift(x, opdef.name)
            for place, x in enumerate(inputs)
        ]
        if opdef.kernel is None:
            return pack_outputs(opdef, self._add_composite(opdef, inputs, attrs))
        if weak:
            return self._add_weak(opdef, inputs, attrs)
        key = (opdef, opdef.make_attrs_key(attrs), *map(id, inputs))
        if key not in self._known:
            # Holding the inputs keeps their ids from being reused.
            self._known[key] = self._add_primitive(opdef, inputs, attrs), inputs
        return self._known[key][0]

    def _add_composite(
        self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs
    ) -> tuple[SDVariable, ...]:
        result = opdef.lowering and opdef.lowering(*opdef.group(inputs), **opdef.name_attrs(attrs))
        result = opdef.decompose(inputs, attrs) if result is None else result
        outputs = tuple(self.lift(x, opdef.name) for x in as_tuple(result))
        if opdef.name == "softmax" and opdef.is_built_in and attrs[0] in (-1, inputs[0].ndim - 1):
            self.softmaxes[outputs[0]] = inputs[0]
        return outputs

    def _add_weak(self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs) -> SDVariable:
        """Add an op on Python numbers: apart from its strong twin, and from the input that a rewrite would give."""
        (result,) = self._make_node(opdef, inputs, attrs, infer_specs(opdef, inputs, attrs)).outputs
        self._values.note(result._node)
        result = self._check_overflow(opdef, inputs, result)
        result._weak = True
        return result

    def _check_overflow(self, opdef: OpDef, inputs: list[Any], result: SDVariable) -> SDVariable:
        if not result.dtype.is_int_type or opdef.name not in _MAY_OVERFLOW:
            return result
        if result in self._values.known:  # which is noted only if it fits
            return result
        floats = [shape.astype(x, DataType.DOUBLE) for x in inputs]
        if opdef.name == "bitwise_left_shift":
            estimate = floats[0] * 2.0 ** arithmetic.minimum(floats[1], 64)
        else:
            estimate = opdef.apply(floats, ())
        return _REQUIRE_EXACT.apply([result, estimate], (opdef.name,))  # type: ignore[no-any-return]

    def _add_primitive(self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs) -> Any:
        # A broadcast is left unfolded, since ops on its source are cheaper than on its result.
        constants = [x._constant for x in inputs if x._constant is not None]
        if (
            opdef is not BROADCAST
            and len(constants) == len(inputs)
            and not _grows(opdef, constants, attrs)
        ):
            result = opdef.apply(constants, attrs)
            return pack_outputs(opdef, tuple(map(self.constant, as_tuple(result))))
        if self.sizes.hints and isinstance(opdef.kernel, Elementwise):
            inputs = self._align_sizes(inputs)
        node = self._make_node(opdef, inputs, attrs, self._infer(opdef, inputs, attrs))
        for output in node.outputs:
            self._note_size_sources(output)
        if self.sizes.hints and _may_refuse_sizes(node):
            self._unproven.append(node)
        dims = node.outputs[0]._dims
        if opdef is SHAPE_TOKEN or (opdef is _EXTENT and self._has_other_source(node)):
            return self.make_shape_token(dims)
        rewritten: Any = self._fold_sizes(node) if self._size_sources else None
        rewritten = simplify(node, self.make_shape_token) if rewritten is None else rewritten
        if rewritten is None or getattr(rewritten, "_weak", False):
            return pack_outputs(opdef, node.outputs)
        return self.lift(rewritten, opdef.name)

    def _infer(self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs) -> list[TensorSpec]:
        """As `infer_specs`, but equal expressions get the same symbol."""

        def find_size(axis: int) -> int:
            found = self._size_rules.infer(opdef, inputs, attrs, axis)
            if (size := self.sizes.intern(found)) != UNKNOWN:
                return size
            self.has_lost_sizes |= self._depends_on_hints(opdef, inputs, attrs)
            return make_symbol()

        return [
            (dtype, tuple(find_size(axis) if n == UNKNOWN else n for axis, n in enumerate(dims)))
            if UNKNOWN in dims
            else (dtype, dims)
            for dtype, dims in opdef.infer(map(get_aval, inputs), attrs)
        ]

    def _depends_on_hints(self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs) -> bool:
        if not self.sizes.hints or self.has_lost_sizes:
            return False
        if opdef.name in ("extent", "arange"):
            return not _depends_on_feeds(inputs)
        filled = [
            (x.dtype, self.sizes.fill_hints(x._dims)) if x._constant is None else x._constant
            for x in inputs
        ]
        return all(min(dims, default=0) >= 0 for _, dims in opdef.infer(filled, attrs))

    def _align_sizes(self, inputs: list[SDVariable]) -> list[SDVariable]:
        """Return operands that broadcast together with one name for the sizes that a guard makes equal."""
        common: dict[int, int] = {}
        for x in inputs:
            for axis, size in enumerate(x._dims, -x.ndim):
                if size != 1 and (size >= 0 or axis not in common):
                    common[axis] = size

        def choose(axis: int, size: int) -> int:
            if size >= 0 or size == common[axis]:
                return size
            pair = map(self.sizes.expand, (size, common[axis]))
            return common[axis] if self.sizes.is_equal(*pair) else size

        shapes = [tuple(itertools.starmap(choose, enumerate(x._dims, -x.ndim))) for x in inputs]
        return [
            x if dims == x._dims else shape.reshape_like(x, self.make_shape_token(dims))  # type: ignore[misc]
            for x, dims in zip(inputs, shapes, strict=True)
        ]

    def _has_other_source(self, node: Node) -> bool:
        (size,) = node.outputs[0]._dims
        return size >= 0 or self._size_sources[size][0] is not node.outputs[0]

    def _fold_sizes(self, node: Node) -> SDVariable | None:
        """Return a constant or an earlier variable that the symbols prove equal to a node's output."""
        out, elements = node.outputs[0], self._values.note(node)
        if elements and all(isinstance(x, int) for x in elements):
            return self.constant(asarray(elements, out.dtype).reshape(out._dims))
        if elements:
            return self._known.setdefault((elements, out.dtype, out._dims), out)  # type: ignore[no-any-return]
        if node.opdef is _TAKE and out._dims == node.inputs[0]._dims:
            places = node.inputs[1]._node
            if places and places.opdef.name == "arange" and node.attrs[0] is not None:
                start, _, step = map(self._values.get_number, places.inputs)
                return node.inputs[0] if (start, step) == (0, 1) else None
        return None

    def guard_dropped_checks(self, nodes: Iterable[Node]) -> None:
        """Keep the checks of shapes that no node of these makes, as exact sizes would have while compiling."""
        kept = set(nodes)
        for node in self._unproven:
            if node not in kept:
                specs = tuple((x.dtype, x._dims) for x in node.inputs)
                self.sizes.add_check(node.opdef, specs, node.attrs)

    def add_control_flow(self, step: OpDef, inputs: list[SDVariable]) -> tuple[SDVariable, ...]:
        """Add a branch or a loop."""
        self.control_flow_ops.append(step)
        node = self._make_node(step, inputs, (), infer_specs(step, inputs, ()))
        for output in node.outputs:
            self._note_size_sources(output)
        return node.outputs

    def prefer_size_sources(self, variables: Iterable[SDVariable]) -> None:
        """Take each unknown size from the first of these variables that has it."""
        before, self._size_sources = self._size_sources, {}
        for variable in variables:
            self._note_size_sources(variable)
        self._size_sources = before | self._size_sources

    def find_size_sources(self, variables: Iterable[SDVariable]) -> set[SDVariable]:
        """Return the variables from which these take their unknown sizes."""
        return {self._size_sources[size][0] for x in variables for size in x._dims if size < 0}

    def _note_size_sources(self, variable: SDVariable) -> None:
        for axis, size in enumerate(variable._dims):
            if size < 0:
                self._size_sources.setdefault(size, (variable, axis))

    def has_short_rows(self, dims: Dims) -> bool:
        """Return whether the last axis is sure to have from 2 to LONG_ROW elements."""
        if not dims or dims[-1] >= 0:
            return bool(dims) and 2 <= dims[-1] <= LONG_ROW
        size = self.sizes.expand(dims[-1])
        return bool(self.sizes.is_at_least(size, 2) and self.sizes.is_at_least(LONG_ROW, size))
