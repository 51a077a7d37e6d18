"""Finds the variables of a graph that can be computed for a few examples at a time.

Such a variable has a row for each example, which depends on no other example, not on its place in
the batch, and not on their number. `_dependence` follows single ops; this follows branches and loops too.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import nd4py as nd
from nd4py._graph.function import GraphFunction
from nd4py._ir.graph import infer_specs, make_symbol
from nd4py._ir.subgraph import Subgraph, eval_graph
from nd4py._ir.variable import SDVariable
from nd4py._prims.opdef import Dims
from nd4py._transforms.control_flow.ops import Branch, Loop
from nd4py.distributed._dependence import DependenceTrace
from nd4py.distributed._examples import Count, Dependence, Rows, Whole, has_examples


def find_row_wise(function: GraphFunction, shapes: Mapping[SDVariable, Dims]) -> set[SDVariable]:
    """Return the row-wise variables of a graph function, for any number of examples in arrays of these `shapes`."""
    trace = _FlowTrace()
    values: dict[SDVariable, Any] = {}
    for x in function.leaves:
        if has_examples(x):
            dims = trace.make_size(1), *shapes[x][1:]
            values[x] = trace.make_variable(x.dtype, dims, Rows(0, 1))
        elif x in shapes:
            values[x] = trace.make_variable(x.dtype, shapes[x], Whole.SHARED)
        elif x._role == "key":  # only training gives each worker keys of its own
            dependence = Whole.RANDOM if function.training else Whole.MIXED
            values[x] = trace.make_variable(x.dtype, x._dims, dependence)
        else:
            values[x] = trace.lift(
                nd.asarray(function.training) if x._constant is None else x._constant
            )
    eval_graph(function.nodes, values, lambda _, value: trace.lift(value))
    return {
        x
        for x, value in values.items()
        if isinstance(rows := trace.dependences[value], Rows)
        and (rows.axis, rows.is_position) == (0, False)
        and trace.multiples[value._dims[0]] == 1
    }


def _join_dependences(a: Dependence, b: Dependence) -> Dependence:
    """Return what holds for a value that is either of two, by a choice that is the same for any batch."""
    if isinstance(a, Rows) and isinstance(b, Rows):
        inners = {a.inner, b.inner} - {None}
        is_alike = (a.axis, a.is_position) == (b.axis, b.is_position) and len(inners) <= 1
        return a._replace(inner=next(iter(inners), None)) if is_alike else Whole.MIXED
    if all(x is Whole.SHARED or x is Whole.RANDOM for x in (a, b)):
        return a if a is b else Whole.RANDOM
    return Whole.MIXED


class _FlowTrace(DependenceTrace):
    def _follow_flow(self, opdef: Any, inputs: list[SDVariable]) -> list[SDVariable]:
        follow = self._follow_branch if isinstance(opdef, Branch) else self._follow_loop
        if (results := follow(opdef, inputs)) is not None:
            return results
        return [self.make_variable(*spec, Whole.MIXED) for spec in infer_specs(opdef, inputs, ())]

    def _run(self, body: Subgraph, inputs: list[SDVariable]) -> list[SDVariable]:
        return list(map(self.lift, body(inputs)))

    def _join(self, a: SDVariable, b: SDVariable, free: set[int]) -> SDVariable:
        """Return a variable that covers both: `a`, if it does. The sizes in `free` stand for any other."""
        if a is b:
            return a
        dims = []
        for m, n in zip(a._dims, b._dims, strict=True):
            is_shared = self.is_shared(m) and self.is_shared(n)
            if m != n and not (m in free and is_shared == self.is_shared(m)):
                m = make_symbol()
                free.add(m)
                self.shared_sizes.update([m] if is_shared else ())
            dims.append(m)
        found = _join_dependences(self.dependences[a], self.dependences[b])
        if isinstance(found, Rows) and dims[found.axis] not in self.multiples:
            found = Whole.MIXED
        is_exact = a._constant is not None or isinstance(self.dependences[a], Count)
        if not is_exact and (tuple(dims), found) == (a._dims, self.dependences[a]):
            return a
        return self.make_variable(a.dtype, tuple(dims), found)

    def _follow_branch(self, opdef: Branch, inputs: list[SDVariable]) -> list[SDVariable] | None:
        flag, *operands = inputs
        if flag._constant is not None:
            return self._run(opdef.bodies[bool(flag._constant)], operands)
        if self.dependences[flag] is not Whole.SHARED:
            return None
        pairs = zip(*(self._run(body, operands) for body in opdef.bodies), strict=True)
        return [self._join(a, b, set()) for a, b in pairs]

    def _follow_loop(self, opdef: Loop, inputs: list[SDVariable]) -> list[SDVariable] | None:
        carried, scanned, fixed = opdef.split_inputs(inputs)
        if not all(self.is_shared(x._dims[0]) for x in scanned):
            return None if carried else self._follow_map(opdef, scanned, fixed)
        rows = [self._shift(x, x._dims[1:], -1) for x in scanned]
        free: set[int] = set()
        while True:
            results = self._run(opdef.bodies[0], [*carried, *rows, *fixed])
            before = carried
            carried = [self._join(a, b, free) for a, b in zip(before, results, strict=False)]
            if all(a is b for a, b in zip(before, carried, strict=True)):
                break
        if not scanned and self.dependences[carried[0]] is not Whole.SHARED:
            return None
        length = scanned[0]._dims[0] if scanned else make_symbol()
        self.shared_sizes.add(length)
        return [*carried, *(self._shift(x, (length, *x._dims), 1) for x in results[len(carried) :])]

    def _shift(self, x: SDVariable, dims: Dims, by: int) -> SDVariable:
        """Return a row of `x`, or a stack of such values."""
        found = self.dependences[x]
        if isinstance(found, Rows):
            found = found._replace(axis=found.axis + by)
        return self.make_variable(x.dtype, dims, Whole.MIXED if isinstance(found, Count) else found)

    def _follow_map(
        self, opdef: Loop, scanned: list[SDVariable], fixed: list[SDVariable]
    ) -> list[SDVariable] | None:
        """A loop over the examples that carries nothing, as `vmap` makes, treats each by itself."""
        given = [self.dependences[x] for x in scanned]
        found = given[0]
        for other in given[1:]:
            found = _join_dependences(found, other)
        lengths = {x._dims[0] for x in scanned}
        if not isinstance(found, Rows) or found.axis or found.is_position or len(lengths) > 1:
            return None
        # Within a step, the example counts as shared. A size that is made of its values does not.
        rows = [self.make_variable(x.dtype, x._dims[1:], Whole.SHARED) for x in scanned]
        known = set(self.shared_sizes)
        results = self._run(opdef.bodies[0], [*rows, *fixed])
        self.shared_sizes = known
        return [
            self.make_variable(
                x.dtype,
                (*lengths, *x._dims),
                found if self.dependences[x] is Whole.SHARED else Whole.MIXED,
            )
            for x in results
        ]
