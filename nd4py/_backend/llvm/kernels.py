"""The loops of array statements, which _core/scripts/statements.pxi runs.

An expression that needs the engine's loops is computed in blocks that stay in the cache: inline code fills
a buffer for each operand of such a loop, and goes on from the buffer of its result.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from nd4py._backend.ir.nodes import ANY_STRIDE, INT64, POINTER, UNIT_STRIDE, ZERO_STRIDE, Kernel
from nd4py._backend.llvm import scalars
from nd4py._backend.llvm.writer import Module, Writer, format_constant, format_type

_BLOCK = 256
_SHORT = 8  # nodes up to which one vector at a time leaves the processor idle
_MATRIX_BYTES = 24


class _KernelWriter:
    def __init__(self, module: Module, kernel: Kernel) -> None:
        self.w, self.kernel = Writer(module), kernel
        self.buffers: dict[int, str] = {}  # for the nodes whose values in this block are in memory
        self.uniform: dict[int, str] = {}  # the nodes that have one value along a row
        self.rows: list[str] = []
        self.steps: list[str] = []
        self.start = "0"

    def _index(self, address: str, step: str | int, place: str) -> str:
        return self.w.offset(address, self.w.emit(f"mul nsw i64 {place}, {step}"))

    def _find_element(self, operand: int, column: str) -> str:
        return self._index(
            self.rows[operand],
            self.steps[operand],
            self.w.emit(f"add nsw i64 {self.start}, {column}"),
        )

    def _compute(self, place: int, column: str, values: dict[int, str]) -> str:
        if place not in values:
            w, (kind, attr, dtype, args) = self.w, self.kernel.nodes[place]
            if place in self.buffers:
                values[place] = w.load(dtype, self._index(self.buffers[place], dtype.width, column))
            elif kind == "leaf":
                values[place] = w.load(dtype, self._find_element(attr, column))
            else:
                operands = [self._compute(x, column, values) for x in args]
                own = self.kernel.nodes[args[-1]][2]
                is_cast = kind == "cast"
                values[place] = (
                    scalars.cast(w, operands[0], own, dtype)
                    if is_cast
                    else scalars.apply(w, attr, own, operands)
                )
        return values[place]

    @contextlib.contextmanager
    def _repeat_columns(self, count: str) -> Iterator[str]:
        """The run-time support has made sure that no element depends on another."""
        w = self.w
        group = w.module.add_metadata("!{}")
        hints = f'!{{!"llvm.loop.parallel_accesses", {group}}}, !{{!"llvm.loop.unroll.disable"}}'
        if len(self.kernel.nodes) <= _SHORT and all(
            x != ANY_STRIDE for _, x in self.kernel.operands
        ):
            hints += ', !{!"llvm.loop.interleave.count", i32 4}'
        loop = w.module.add_metadata(f"!{{{{0}}, {hints}}}")
        with w.repeat(0, count, metadata=f", !llvm.loop {loop}") as column:
            w.access = f", !llvm.access.group {group}"
            yield column
            w.access = ""

    def _run_loops(self, count: str) -> None:
        w, nodes = self.w, self.kernel.nodes
        for place, (kind, attr, dtype, args) in enumerate(nodes):
            if kind != "loop_call":
                continue
            for x in args:
                own = nodes[x][2]
                if nodes[x][0] == "leaf" and self.kernel.operands[nodes[x][1]][1] == UNIT_STRIDE:
                    self.buffers[x] = self._find_element(nodes[x][1], "0")
                elif x not in self.buffers:
                    buffer = w.reserve(f"[{_BLOCK * own.width} x i8]")
                    with self._repeat_columns(count) as column:
                        value = self._compute(x, column, dict(self.uniform))
                        w.store(own, value, self._index(buffer, own.width, column))
                    self.buffers[x] = buffer
            self.buffers[place] = w.reserve(f"[{_BLOCK * dtype.width} x i8]")
            scalars.call_loop(
                w, attr, count, [self.buffers[x] for x in (place, *args)], args[-1] in self.uniform
            )

    def _write_block(self, count: str, total: str) -> None:
        w, kernel, dtype = self.w, self.kernel, self.kernel.operands[0][0]
        self._run_loops(count)
        with self._repeat_columns(count) as column:
            value = self._compute(len(kernel.nodes) - 1, column, dict(self.uniform))
            if kernel.reduces_last:
                t = format_type(dtype)
                value = scalars.apply(
                    w, kernel.reduction, dtype, [w.emit(f"load {t}, ptr {total}"), value], "reassoc"
                )
                w.do(f"store {t} {value}, ptr {total}")
            else:
                self._store(value, self._find_element(0, column))

    def _store(self, value: str, address: str) -> None:
        w, dtype = self.w, self.kernel.operands[0][0]
        if self.kernel.reduction:
            value = scalars.apply(w, self.kernel.reduction, dtype, [w.load(dtype, address), value])
        w.store(dtype, value, address)

    def _write_row(self) -> None:
        w, kernel, target = self.w, self.kernel, self.kernel.operands[0][0]
        for place, (kind, attr, dtype, _) in enumerate(kernel.nodes):
            if kind == "leaf" and kernel.operands[attr][1] == ZERO_STRIDE:
                self.uniform[place] = w.load(dtype, self.rows[attr])
        t = format_type(target)
        total = w.reserve(t)
        if kernel.reduces_last:
            w.do(f"store {t} {w.load(target, '%scalars')}, ptr {total}")
        if any(node[0] == "loop_call" for node in kernel.nodes):
            with w.repeat_blocks("%columns", _BLOCK) as (self.start, count):
                self._write_block(count, total)
        else:
            self._write_block("%columns", total)
        if kernel.reduces_last:
            self._store(w.emit(f"load {t}, ptr {total}"), self.rows[0])

    def write(self, name: str) -> None:
        w, kernel, row_steps = self.w, self.kernel, []
        for place, (kind, attr, dtype, _) in enumerate(kernel.nodes):
            if kind == "const":
                self.uniform[place] = format_constant(attr[1], dtype)
            elif kind == "scalar":
                self.uniform[place] = w.load(dtype, w.offset("%scalars", 8 * attr))
        for place, (dtype, stride) in enumerate(kernel.operands):
            fields = [
                w.offset("%operands", _MATRIX_BYTES * place + 8 * field) for field in range(3)
            ]
            self.rows.append(w.load(POINTER, fields[0]))
            row_steps.append(w.load(INT64, fields[1]))
            self.steps.append(
                w.load(INT64, fields[2]) if stride == ANY_STRIDE else str(dtype.width)
            )
        with w.repeat(0, "%rows") if kernel.has_rows else contextlib.nullcontext("0") as row:
            self.rows = [self._index(*pair, row) for pair in zip(self.rows, row_steps, strict=True)]
            self._write_row()
        w.do("ret void")
        w.finish(
            name, f"internal void @{name}(i64 %rows, i64 %columns, ptr %operands, ptr %scalars)"
        )


def write_kernel(module: Module, kernel: Kernel, name: str) -> None:
    """Add a kernel to a module."""
    _KernelWriter(module, kernel).write(name)
