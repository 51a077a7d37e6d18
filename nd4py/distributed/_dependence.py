"""Follows the examples of a batch through primitive ops.

This is abstract interpretation. The variables have no values: only dims, in which the number of
examples is a symbol, and a `Dependence`. Each op passes that on by its rule in `_axis_rules`.
In doubt a value is mixed, which costs only speed or a refusal.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import nd4py as nd
from nd4py._ir.graph import Trace, infer_specs, make_symbol, pack_outputs
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Attrs, Dims, OpDef, TensorSpec
from nd4py.distributed._axis_rules import OpCall, find_rule
from nd4py.distributed._counts import apply_to_counts, as_count
from nd4py.distributed._examples import Count, Dependence, Rows, Whole

_FOLDED = 4096  # elements up to which constants are computed, for the sizes that they may give
_CHECKS = {"require", "require_shape", "require_index", "require_fit", "after"}
_RESHAPES = {"reshape", "reshape_like", "merge_axes", "expand_dims", "squeeze"}
_KEEP_POSITIONS = {"astype", "broadcast_like", "broadcast_to", "index", "transpose"}


def _holds_counts(dtype: nd.DataType) -> bool:
    return dtype.is_int_type and dtype.width >= 4


class DependenceTrace(Trace):
    """A graph that notes how each of its variables depends on the examples."""

    def __init__(self) -> None:
        super().__init__()
        self.dependences: dict[SDVariable, Dependence] = {}
        self.multiples: dict[int, int] = {}  # the symbols for multiples of the number of examples
        self.shared_sizes: set[int] = set()  # and those that are the same for any batch

    def make_variable(self, dtype: nd.DataType, dims: Dims, dependence: Dependence) -> SDVariable:
        """Add a variable. One with rows is mixed if its other sizes may depend on the batch."""
        if dependence is Whole.SHARED:
            self.shared_sizes.update(dims)
        elif isinstance(dependence, Rows):
            others = dims[: dependence.axis] + dims[dependence.axis + 1 :]
            dependence = dependence if all(map(self.is_shared, others)) else Whole.MIXED
        variable = SDVariable._make(self, dtype, dims)
        self.dependences[variable] = dependence
        return variable

    def make_size(self, multiple: int) -> int:
        """Return the symbol for that many times the number of examples."""
        size = next((x for x, k in self.multiples.items() if k == multiple), None) or make_symbol()
        self.multiples[size] = multiple
        return size

    def is_shared(self, size: int) -> bool:
        """Return whether a size is the same for any batch."""
        return size >= 0 or size in self.shared_sizes

    def lift(self, x: Any) -> SDVariable:
        """Return a constant array or one of this graph's variables as a variable."""
        if isinstance(x, SDVariable):
            return x
        variable = self.make_variable(x.dtype, x.shape, Whole.SHARED)
        variable._constant = x
        return variable

    def _make_uniform(self, dims: Dims) -> SDVariable:
        """Return what stands for an input that gives only its shape."""
        if min(dims, default=0) >= 0:
            return self.lift(nd.broadcast_to(nd.asarray(False), dims))
        if all(map(self.is_shared, dims)):
            return self.make_variable(nd.bool, dims, Whole.SHARED)
        axes = [axis for axis, size in enumerate(dims) if size in self.multiples]
        return self.make_variable(nd.bool, dims, Rows(axes[0], None) if axes else Whole.MIXED)

    def _make_count(self, count: Count) -> SDVariable:
        if not count.slope.any():
            return self.lift(count.offset)
        return self.make_variable(count.slope.dtype, count.slope.shape, count)

    def _process_op(self, opdef: OpDef, inputs: list[Any], attrs: Attrs, weak: bool = False) -> Any:
        shapes = range(len(inputs))[opdef.shape_only]
        inputs = [
            self._make_uniform(x._dims) if place in shapes else self.lift(x)
            for place, x in enumerate(inputs)
        ]
        if opdef.bodies:
            return tuple(self._follow_flow(opdef, inputs))
        if opdef.kernel is None:
            return opdef.decompose(inputs, attrs)
        outputs = self._follow_primitive(opdef, inputs, attrs)
        if weak:  # the result may be an input, which must stay as it is
            (x,) = outputs
            outputs = [self.make_variable(x.dtype, x._dims, self.dependences[x])]
            outputs[0]._constant, outputs[0]._weak = x._constant, True
        return pack_outputs(opdef, tuple(outputs))

    def _follow_flow(self, opdef: Any, inputs: list[SDVariable]) -> list[SDVariable]:
        """Return the results of a branch or a loop."""
        raise NotImplementedError

    def _follow_primitive(
        self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs
    ) -> list[SDVariable]:
        specs, name = infer_specs(opdef, inputs, attrs), opdef.op_name * opdef.is_built_in
        if name and (found := self._find_exactly(opdef, inputs, attrs, specs)) is not None:
            return [found]
        given = [self.dependences[x] for x in inputs]
        dependence: Dependence = Whole.MIXED
        if all(x is Whole.SHARED or x is Whole.RANDOM for x in given):
            dependence = Whole.RANDOM if any(x is Whole.RANDOM for x in given) else Whole.SHARED
        elif name in _RESHAPES:
            return [self._follow_reshape(inputs[0], specs[0], opdef.name_attrs(attrs))]
        elif rule := find_rule(opdef):
            if name.startswith("random_"):  # only a key that is new for each part keeps parts apart
                given[0] = Whole.SHARED if given[0] is Whole.RANDOM else Whole.MIXED
            call = OpCall(opdef, [x._dims for x in inputs], given, attrs, len(specs[0][1]))
            keeps_positions = name in _KEEP_POSITIONS and _holds_counts(specs[0][0])
            if rows := _follow_axes(call, rule(call), keeps_positions):
                if name:  # no built-in op with a rule has sizes that depend on values
                    sizes = (size for _, dims in specs for size in dims)
                    self.shared_sizes.update(x for x in sizes if x not in self.multiples)
                return [self._make_rows(spec, *rows) for spec in specs]
        return [self.make_variable(*spec, dependence) for spec in specs]

    def _make_rows(self, spec: TensorSpec, rows: Rows, size: int) -> SDVariable:
        dtype, dims = spec
        if len(dims) <= rows.axis or dims[rows.axis] >= 0:
            return self.make_variable(dtype, dims, Whole.MIXED)
        return self.make_variable(dtype, (*dims[: rows.axis], size, *dims[rows.axis + 1 :]), rows)

    def _find_exactly(
        self, opdef: OpDef, inputs: list[SDVariable], attrs: Attrs, specs: list[TensorSpec]
    ) -> SDVariable | None:
        """Return a result that is one of the inputs, a constant, a shape, or made of the number of examples."""
        name, (dtype, dims) = opdef.op_name, specs[0]
        if name in _CHECKS:
            return inputs[0]
        if name == "template":
            return self._make_uniform(dims)
        if name == "size":
            return self._find_size(inputs[0]._dims, attrs[0], dtype)
        if name == "where" and (flag := inputs[0]._constant) is not None and flag.size == 1:
            chosen = inputs[1 if flag.item() else 2]
            if (chosen.dtype, chosen._dims) == specs[0]:
                return chosen
        constants = [x._constant for x in inputs]
        counts = [
            self.dependences[x] if c is None else c for x, c in zip(inputs, constants, strict=True)
        ]
        if not all(isinstance(x, Count | nd.NDArray) for x in counts):
            return None
        if name in ("extent", "range") and any(x is None for x in constants):
            return self._find_range(name, counts, dtype)
        if len(specs) > 1 or min(dims, default=0) < 0 or math.prod(dims) > _FOLDED:
            return None
        if all(x is not None for x in constants):
            return None if opdef.gives_tuple else self.lift(opdef.apply(constants, attrs))
        if not (_holds_counts(dtype) or dtype is nd.bool):
            return None
        found = apply_to_counts(
            opdef, [x if isinstance(x, Count) else as_count(x) for x in counts], attrs
        )
        if found is None or (dtype is nd.bool and found.slope.any()):
            return None
        return self._make_count(found)

    def _find_size(self, dims: Dims, axes: Any, dtype: nd.DataType) -> SDVariable:
        sizes = dims if axes is None else [dims[axis] for axis in axes]
        unknown = [size for size in sizes if size < 0]
        product = math.prod(self.multiples.get(size, size) for size in sizes)
        if not unknown:
            return self.lift(nd.asarray(product).astype(dtype))
        if len(unknown) == 1 and unknown[0] in self.multiples and _holds_counts(dtype):
            return self._make_count(Count(nd.asarray(product, dtype), nd.asarray(0, dtype)))
        is_shared = all(map(self.is_shared, unknown))
        return self.make_variable(dtype, (), Whole.SHARED if is_shared else Whole.MIXED)

    def _find_range(self, name: str, counts: list[Any], dtype: nd.DataType) -> SDVariable | None:
        """Return the vector whose length is a multiple of the number of examples, if it is one."""
        start, stop, step = counts if name == "range" else (0, counts[0], 1)
        if isinstance(start, Count) or isinstance(step, Count) or start != 0 or step != 1:
            return None
        if stop.offset.any() or stop.slope.item() < 1:
            return None
        dims = (self.make_size(stop.slope.item()),)
        if name == "extent":
            return self._make_uniform(dims)
        positions = Rows(0, None, is_position=True)
        return self.make_variable(dtype, dims, positions if _holds_counts(dtype) else Whole.MIXED)

    def _follow_reshape(
        self, x: SDVariable, spec: TensorSpec, attributes: Mapping[str, Any]
    ) -> SDVariable:
        """The examples stay apart if the axes before and after theirs can be regrouped by themselves."""
        rows, (dtype, dims) = self.dependences[x], spec
        mixed = self.make_variable(dtype, dims, Whole.MIXED)
        if not isinstance(rows, Rows) or attributes.get("order") == "F":
            return mixed
        old, unknown = x._dims, [axis for axis, size in enumerate(dims) if size < 0]
        if len(unknown) != 1 or sum(size <= 0 for size in old) != 1 or 0 in dims:
            return mixed
        axis, multiple = unknown[0], self.multiples[old[rows.axis]]
        own_inner = rows.inner or multiple
        outer, left = divmod(
            math.prod(old[: rows.axis]) * (multiple // own_inner), math.prod(dims[:axis])
        )
        inner, right = divmod(
            math.prod(old[rows.axis + 1 :]) * own_inner, math.prod(dims[axis + 1 :])
        )
        if left or right or self.is_shared(dims[axis]):
            return mixed
        if self.multiples.get(dims[axis], outer * inner) != outer * inner:
            return mixed
        if (outer * inner, inner) == (multiple, own_inner):
            return self._make_rows(spec, rows._replace(axis=axis), old[rows.axis])
        if rows.is_position:
            return mixed
        return self._make_rows(spec, Rows(axis, inner), self.make_size(outer * inner))


def _follow_axes(
    call: OpCall, maps: Sequence[Sequence[int | None]], keeps_positions: bool
) -> tuple[Rows, int] | None:
    """Return the results' rows and the size of their axis, if all inputs bring their examples there."""
    if not all(isinstance(x, Rows) or x is Whole.SHARED for x in call.dependences):
        return None
    inputs = list(zip(call.dependences, call.dims, maps, strict=True))
    rows = [x for x in call.dependences if isinstance(x, Rows)]
    targets = {(axes[x.axis], dims[x.axis]) for x, dims, axes in inputs if isinstance(x, Rows)}
    inners = {x.inner for x in rows} - {None}
    (target, size), *others = targets
    is_position = any(x.is_position for x in rows)
    if others or target is None or len(inners) > 1 or (is_position and not keeps_positions):
        return None
    # Whatever else goes along that axis must be broadcast, or it would tell the examples apart.
    for x, dims, axes in inputs:
        own = x.axis if isinstance(x, Rows) else None
        if any(
            axes[axis] == target and dims[axis] != 1 for axis in range(len(dims)) if axis != own
        ):
            return None
    return Rows(target, next(iter(inners), None), is_position), size
