"""Writes a fused group as a program for the blocked interpreter."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

from nd4py._compiler.fusion import FusionGroup, trim_dims
from nd4py._compiler.simplify import CAST
from nd4py._core.arrays.lib import Op
from nd4py._core.dtypes import DataType
from nd4py._core.kernels.lib import Elementwise, Fused, cast_loop
from nd4py._ir.graph import Node
from nd4py._ir.variable import SDVariable


@functools.cache
def _find_float_loop(name: str, dtype: DataType, arity: int) -> int:
    found = Elementwise(name).find_loop([dtype] * arity)
    assert found
    return found[0]


def _name_loops(arity: int, *names: str) -> dict[int, str]:
    floats = DataType.FLOAT32, DataType.FLOAT64
    return {_find_float_loop(name, dtype, arity): name for name in names for dtype in floats}


# The loops that can be the first of a pair, where a square is a product, and those that can be the second.
_FIRST = _name_loops(2, "add", "subtract", "multiply") | dict.fromkeys(
    _name_loops(1, "square"), "multiply"
)
_SECOND = _name_loops(2, "add", "subtract", "multiply", "weigh")


class Instruction:
    """One step of a program, which also stands for its result."""

    def __init__(
        self,
        code: str,
        per_row: bool,
        dtype: DataType,
        arguments: tuple[Instruction, ...] = (),
        function: int = 0,
    ) -> None:
        self.code, self.per_row, self.dtype = code, per_row, dtype
        self.arguments, self.function = arguments, function
        self.operand = -1

    def can_overwrite(self, x: Instruction) -> bool:
        """Return whether each element of the result depends on `x` only at its own address."""
        alike = x.per_row == self.per_row and x.dtype.width == self.dtype.width
        return alike and self.code in ("apply", "apply_by_row")


class FusedOp(Op):
    """A step that stands for the ops named in `parts`."""

    parts: list[str]


class TileProgram:
    """`op` takes a variable in the shape of the domain, then `inputs`, and gives `outputs`."""

    def __init__(
        self, group: FusionGroup, roles: dict[Node, str], outputs: list[SDVariable], name: str
    ) -> None:
        self.domain, self.has_rows = group.domain, group.has_rows
        self.inputs: dict[SDVariable, int] = {}
        self.code: list[Instruction] = []
        self.operands: list[tuple[str, int, DataType, int]] = []
        self.values: dict[SDVariable, Instruction] = {}
        self.derived: dict[tuple[Any, ...], Instruction] = {}
        self.cost = 0
        for node in group.nodes:
            self.values[node.outputs[0]] = self._write(node, roles[node])
        for variable in outputs:
            self._store(variable)
        self._pair_arithmetic()
        self.op = FusedOp(name, Fused(self._encode(), self.operands, max(self.cost, 1)))
        self.op.parts = [node.opdef.name for node in group.nodes if roles[node] != "alias"]

    def _emit(self, *fields: Any) -> Instruction:
        if fields not in self.derived:
            self.derived[fields] = Instruction(*fields)
            self.code.append(self.derived[fields])
            self.cost += 1
        return self.derived[fields]

    def _is_per_row(self, x: SDVariable) -> bool:
        return trim_dims(x._dims) != self.domain

    def _cast(self, value: Instruction, dtype: DataType) -> Instruction:
        if value.dtype is dtype:
            return value
        return self._emit("apply", value.per_row, dtype, (value,), cast_loop(value.dtype, dtype))

    def _read(self, x: SDVariable, like: SDVariable, dtype: DataType) -> Instruction:
        """Return `x` in `dtype`, broadcast to the shape of `like` or left as a value per row."""
        if x in self.values:
            return self._cast(self.values[x], dtype)
        column = self.has_rows and x._dims == (*self.domain[:-1], 1) and like._dims == self.domain
        per_row = column or self._is_per_row(like)
        operand = (
            "row" if per_row else "element",
            like.ndim,
            x.dtype,
            self.inputs.setdefault(x, len(self.inputs) + 1),
        )
        if operand not in self.derived:
            self.derived[operand] = Instruction("load", per_row, x.dtype)
            self.derived[operand].operand = len(self.operands)
            self.code.append(self.derived[operand])
            self.operands.append(operand)
        return self._cast(self.derived[operand], dtype)

    def _map(self, kernel: Elementwise, inputs: list[SDVariable], out: SDVariable) -> Instruction:
        found = kernel.find_loop([x.dtype for x in inputs])
        assert found, "only ops with such a loop are fused"
        loop, row_loops, dtypes, dtype, cost = found
        self.cost += cost - 1
        per_row = self._is_per_row(out)
        values = [self._read(x, out, t) for x, t in zip(inputs, dtypes, strict=True)]
        narrow = [place for place, value in enumerate(values) if value.per_row != per_row]
        if len(narrow) == 1 and all(row_loops):
            pair = values[1 - narrow[0]], values[narrow[0]]
            return self._emit("apply_by_row", False, dtype, pair, row_loops[narrow[0]])
        for place in narrow:
            values[place] = self._emit("broadcast", False, dtypes[place], (values[place],))
        return self._emit("apply", per_row, dtype, tuple(values), loop)

    def _write(self, node: Node, role: str) -> Instruction:
        x, out = node.inputs[0], node.outputs[0]
        kernel: Any = node.opdef.kernel  # of the kind that the role implies
        if role == "alias" or node.opdef is CAST:
            return self._read(x, x, out.dtype)
        if role == "map":
            return self._cast(self._map(kernel, node.inputs, out), out.dtype)
        loop, dtype = kernel.find_reduce_loop(out.dtype)
        value = self._read(x, x, dtype)
        if role == "rows":
            return self._cast(self._emit("reduce_rows", True, dtype, (value,), loop), out.dtype)
        self.code.append(Instruction("reduce_all", value.per_row, dtype, (value,), loop))
        return self.code[-1]

    def _store(self, variable: SDVariable) -> None:
        value = self.values[variable]
        if value.operand >= 0:  # a load, or another output's value
            value = Instruction(
                "apply", value.per_row, value.dtype, (value,), cast_loop(value.dtype, value.dtype)
            )
            self.code.append(value)
        extent = "overall" if value.code == "reduce_all" else "row" if value.per_row else "element"
        value.operand = len(self.operands)
        self.operands.append((extent, variable.ndim, variable.dtype, 0))

    def _pair_arithmetic(self) -> None:
        """Let a sum, difference or product take in another that only it reads. Both still round."""
        uses = Counter(x for step in self.code for x in step.arguments)
        taken = set()
        for step in self.code:
            for place, x in enumerate(step.arguments if step.function in _SECOND else ()):
                if x.function in _FIRST and uses[x] == 1 and x.operand < 0:
                    second = _SECOND[step.function]
                    second += "_from" * (second in ("subtract", "weigh") and place == 1)
                    name = f"{_FIRST[x.function]}_then_{second}"
                    step.function = _find_float_loop(name, step.dtype, 3)
                    step.arguments = (x.arguments[0], x.arguments[-1], step.arguments[1 - place])
                    taken.add(x)
                    break
        self.code = [step for step in self.code if step not in taken]

    def _encode(self) -> list[tuple[Any, ...]]:
        """Give each result a buffer, reusing those of dead results so that all stay in the cache."""
        places = {step: place for place, step in enumerate(self.code)}
        last_use = {value: step for step in self.code for value in (step, *step.arguments)}
        buffers: dict[Instruction, int] = {}
        free: list[int] = []
        count = 0
        for step in self.code:
            # A load keeps its buffer from tile to tile, so it shares with nothing.
            dying = [
                x for x in dict.fromkeys(step.arguments) if last_use[x] is step and x.code != "load"
            ]
            alike = [x for x in dying if step.can_overwrite(x)]
            if alike:
                buffers[step] = buffers[alike[0]]
            elif free and step.code != "load":
                buffers[step] = free.pop()
            else:
                buffers[step], count = count, count + 1
            free += [buffers[x] for x in dying if x not in alike[:1]]
            if last_use[step] is step:
                free.append(buffers[step])
        return [
            (
                step.code,
                step.per_row,
                [places[x] for x in step.arguments],
                step.operand,
                buffers[step],
                step.dtype,
                step.function,
            )
            for step in self.code
        ]
