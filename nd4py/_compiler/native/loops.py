"""A loop of a graph, with the loops and branches inside it, as one function of the IR."""

from __future__ import annotations

import dataclasses
from typing import Any

from nd4py._backend.elementwise import HALVES
from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import INT64, Op, Variable
from nd4py._backend.layouts import ANY_ORDER, ROW_MAJOR
from nd4py._backend.statements import allocate_array
from nd4py._compiler.control import Body, PrunedControl, delay_updates
from nd4py._compiler.native.rules import apply_primitive
from nd4py._compiler.native.signature import StepFunction
from nd4py._compiler.native.values import (
    Unsuitable,
    Value,
    get_size,
    is_small,
    list_coordinates,
    list_elements,
    read_element,
    select_view,
    store_elements,
)
from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import ShapeError
from nd4py._ir.graph import Node, toposort
from nd4py._ir.variable import SDVariable


def _find_counter(body: Body, carried: int) -> tuple[int, SDVariable] | None:
    """Return the place of a carried counter and its limit, if a loop goes on while `counter + 1 < limit`."""
    test = body.results[0]._node
    if not (
        test and test.opdef.name == "less" and test.inputs[0].dtype is test.inputs[1].dtype is INT64
    ):
        return None
    following, limit = test.inputs
    step = following._node
    if not (step and step.opdef.name == "add" and step.inputs[1]._constant is not None):
        return None
    is_fixed = limit._constant is not None or any(limit is x for x in body.feeds[carried:])
    for place in range(carried) if is_fixed and step.inputs[1]._constant.item() == 1 else ():
        if body.feeds[place] is step.inputs[0] and body.results[place] is following:
            return place, limit
    return None


class _Cell:
    """Passes a value from a block to a later one. A large one stays in its buffer."""

    def __init__(self, b: Builder, like: Value) -> None:
        self.b, self.like = b, like
        count = len(list_coordinates(like.dims)) if is_small(like.dims) else 0
        self.variables = [Variable(like.dtype) for _ in range(count)]

    def write(self, x: Value) -> None:
        if x.dims != self.like.dims and self.variables:
            raise Unsuitable
        if self.variables:
            for variable, element in zip(self.variables, list_elements(self.b, x), strict=True):
                self.b.set(variable, element)
        elif x.get_array() is not self.like.array:
            raise Unsuitable

    def read(self) -> Value:
        if not self.variables:
            return self.like.renew()
        elements = list(map(self.b.get, self.variables))
        return Value(self.like.dtype, self.like.dims, elements)


class LoopFunction(StepFunction):
    """The function for a node. It also takes the large `constants` of the bodies.

    `work` is the number of nodes that a plan would run, where a loop of unknown length takes `iterations`.
    """

    def __init__(self, node: Node, iterations: int) -> None:
        super().__init__()
        self.constants: list[NDArray] = []
        self.node_count, self.work, self._repeats, self._iterations = 0, 0, 1, iterations
        step: Any = node.opdef
        inputs = [
            self.add_input(x, ROW_MAJOR if place < step.carried else ANY_ORDER)
            for place, x in enumerate(node.inputs)
        ]
        outputs = self._translate_loop(step, inputs)
        self.written = [place for place in range(step.carried) if inputs[place].buffer.version]
        self.finish(x for place, x in enumerate(outputs) if place not in self.written)

    def _take_constant(self, constant: NDArray) -> Value:
        if is_small(constant.shape) and constant.dtype not in HALVES:
            return Value(constant.dtype, constant.shape, self.list_constants(constant))
        self.constants.append(constant)
        return self.add_input(constant)

    def _translate_body(self, body: Body, inputs: list[Value]) -> list[Value]:
        b, values, outer = self.b, dict(zip(body.feeds, inputs, strict=True)), self.b.location

        def find(x: SDVariable) -> Value:
            if x not in values:
                if x._constant is None:  # the key of a random sample
                    raise Unsuitable
                values[x] = self._take_constant(x._constant)
            return values[x]

        for node in delay_updates(toposort(body.results)):
            b.location = (node.location, *outer)
            self.node_count, self.work = self.node_count + 1, self.work + self._repeats
            given, step = list(map(find, node.inputs)), node.opdef
            if any(x.dtype in HALVES for x in node.outputs):
                raise Unsuitable
            if not isinstance(step, PrunedControl):
                found = apply_primitive(b, node, given)
            elif len(step.bodies) == 1:
                found = self._translate_loop(step, given)
            else:
                found = self._translate_branch(step, given)
            values.update(zip(node.outputs, found, strict=True))
        b.location = outer
        return list(map(find, body.results))

    def _translate_branch(self, step: PrunedControl, inputs: list[Value]) -> list[Value]:
        arms = self.b.add_branch(list_elements(self.b, inputs[0])[0])
        before = {x.buffer: x.buffer.version for x in inputs}
        cells: list[_Cell] = []
        latest = dict(before)
        for block, body in zip(arms, reversed(step.bodies), strict=True):
            for buffer, version in before.items():
                buffer.version = version
            with self.b.inside(block):
                results = self._translate_body(body, inputs[1:])
                cells = cells or [_Cell(self.b, x) for x in results]
                for cell, x in zip(cells, results, strict=True):
                    cell.write(x)
            latest = {buffer: max(buffer.version, latest[buffer]) for buffer in latest}
        for buffer, version in latest.items():
            buffer.version = version
        if any(not (x.variables or any(x.like.array is y.array for y in inputs)) for x in cells):
            raise Unsuitable
        return [cell.read() for cell in cells]

    def _count_iterations(
        self, step: PrunedControl, inputs: list[Value]
    ) -> tuple[Op | None, int | None]:
        """Return their number, if it is known beforehand, and the place of a carried counter."""
        b, body = self.b, step.bodies[0]
        if step.scanned:
            count, *others = (get_size(b, x, 0) for x in inputs[step.carried :][: step.scanned])
            message = f"{step.name}: each scanned array must have {{}} rows, got {{}}"
            for other in others:
                b.check(b.apply("equal", count, other), ShapeError, message, count, other)
            return count, None
        if not (found := _find_counter(body, step.carried)):
            return None, None
        given = dict(zip(body.feeds, inputs, strict=True))
        limit = given.get(found[1]) or self._take_constant(found[1]._constant)  # type: ignore[arg-type]
        (starts,), (first,), (last,) = (
            list_elements(b, x) for x in (inputs[0], inputs[found[0]], limit)
        )
        return b.select(starts, b.apply("maximum", b.apply("distance", first, last), 1), 0), found[
            0
        ]

    def _take_row(self, x: Value, place: Op, dims: tuple[int, ...]) -> Value:
        if x.array is None:
            rows = [read_element(self.b, x, (place, *rest)) for rest in list_coordinates(dims)]
            return Value(x.dtype, dims, rows)
        view = select_view(self.b, x.get_array(), [place])
        return dataclasses.replace(x, dims=dims, elements=None, array=view)

    def _translate_loop(self, step: PrunedControl, inputs: list[Value]) -> list[Value]:
        b, body, carried = self.b, step.bodies[0], step.carried
        count, counter = self._count_iterations(step, inputs)
        cells = [_Cell(b, x) for x in inputs[:carried]]
        for cell, x, feed in zip(cells, inputs, body.feeds, strict=False):
            if is_small(feed._dims) != is_small(x.dims):
                raise Unsuitable
            cell.write(x)
        stacks = [self._make_stack(x, count) for x in body.results[carried:]]
        before = {x.buffer: x.buffer.version for x in inputs}
        repeats = self._repeats
        self._repeats *= (
            self._iterations if count is None or count.constant is None else count.constant
        )
        args = () if count is None else (count,)
        loop = Op("for" if args else "loop", INT64, args, site=b.make_site(), blocks=([],))
        end = b.add("scope", blocks=([loop],))
        with b.inside(loop.blocks[0]):
            values = [cell.read() for cell in cells]
            place = (
                b.apply("subtract", b.apply("subtract", count, 1), loop)
                if count and step.reverse
                else loop
            )
            if count is None:
                b.jump_if(b.apply("logical_not", list_elements(b, values[0])[0]), end)
            elif counter is not None:  # so that its indices are seen to be linear
                values[counter].elements = [
                    b.apply("add", list_elements(b, inputs[counter])[0], loop)
                ]
            scanned = zip(inputs[carried:], body.feeds[carried:][: step.scanned], strict=False)
            values += (self._take_row(x, place, feed._dims) for x, feed in scanned)
            results = self._translate_body(body, [*values, *inputs[len(values) :]])
            for stack, x in zip(stacks, results[carried:], strict=True):
                store_elements(b, select_view(b, stack.get_array(), [place]), x)
            for cell, x in zip(cells, results, strict=False):
                cell.write(x)
        end.blocks[0].append(Op("jump", attr=end))
        self._repeats = repeats
        # A later iteration would read what this one has written.
        for number, x in enumerate(inputs):
            is_shared = number >= carried or sum(x.buffer is y.buffer for y in inputs) > 1
            if is_shared and x.buffer.version != before[x.buffer]:
                raise Unsuitable
        return [*(cell.read() for cell in cells), *stacks]

    def _make_stack(self, row: SDVariable, count: Op | None) -> Value:
        if count is None or not is_small(row._dims):
            raise Unsuitable
        array = allocate_array(self.b, [count, *map(self.b.const, row._dims)], row.dtype)
        return Value(
            row.dtype, (-1 if count.constant is None else count.constant, *row._dims), None, array
        )
