"""Writes LLVM's assembly language as text, which is several times quicker than building its objects."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

from nd4py._backend.ir.nodes import BOOL, HANDLE, POINTER, MachineType
from nd4py._core.dtypes import DataType

PARTS = {DataType.COMPLEX64: DataType.FLOAT32, DataType.COMPLEX128: DataType.FLOAT64}
# A 16-bit float is only ever moved, or passed to one of the engine's loops.
_TYPES: dict[MachineType, str] = {x: f"i{8 * x.width}" for x in DataType} | {
    BOOL: "i1",
    DataType.FLOAT32: "float",
    DataType.FLOAT64: "double",
    DataType.COMPLEX64: "{float, float}",
    DataType.COMPLEX128: "{double, double}",
    POINTER: "ptr",
    HANDLE: "i64",
}


def format_type(kind: MachineType) -> str:
    """Return the type of a value in a register."""
    return _TYPES[kind]


def format_constant(value: Any, kind: MachineType) -> str:
    """Return a number as an operand."""
    name = _TYPES[kind]
    if kind in PARTS:
        part, number = PARTS[kind], complex(value)
        fields = (f"{_TYPES[part]} {format_constant(x, part)}" for x in (number.real, number.imag))
        return f"{{{', '.join(fields)}}}"
    if name == "float":
        (value,) = struct.unpack("f", struct.pack("f", value))
    if name in ("float", "double"):
        return "0x" + struct.pack(">d", value).hex()
    if kind is BOOL or kind is POINTER:
        return "null" if kind is POINTER else "true" if value else "false"
    half = 1 << (int(name[1:]) - 1)
    return str((int(value) + half) % (2 * half) - half)


class Module:
    """The functions of one script, and what they take from outside."""

    def __init__(self) -> None:
        self.parts: dict[str, str] = {}  # each declaration, definition and metadata node, by name
        self.imports: dict[str, int] = {}

    def format(self) -> str:
        """Return the text, which holds no address and so is the same in each process."""
        return "\n".join(self.parts.values())

    def add_metadata(self, text: str) -> str:
        """Add a distinct node, in which `{0}` is its own name, and return that."""
        name = f"!{len(self.parts)}"
        self.parts[name] = f"{name} = distinct " + text.replace("{0}", name)
        return name


class Writer:
    """Writes the body of one function. A value is the text of an operand."""

    def __init__(self, module: Module) -> None:
        self.module, self.count = module, 0
        self.head: list[str] = []
        self.lines: list[str] = []
        self.access = ""  # the metadata of each load and store

    def finish(self, name: str, signature: str) -> None:
        """Add the function to its module."""
        lines = [f"define {signature} nounwind {{", *self.head, *self.lines, "}"]
        self.module.parts[name] = "\n".join(lines)

    def make_label(self) -> str:
        """Return a name that is not in use."""
        self.count += 1
        return f"v{self.count}"

    def do(self, instruction: str) -> None:
        """Append an instruction that has no value."""
        self.lines.append(instruction)

    def emit(self, instruction: str) -> str:
        """Append an instruction, and return its value."""
        self.count += 1
        self.lines.append(f"%v{self.count} = {instruction}")
        return f"%v{self.count}"

    def end(self, terminator: str, label: str = "") -> None:
        """End the block, and start the one with this label or else one that nothing reaches."""
        self.lines += (terminator, f"{label or self.make_label()}:")

    def reserve(self, kind: str) -> str:
        """Return the address of new memory in the frame."""
        name = f"%{self.make_label()}"
        self.head.append(f"{name} = alloca {kind}, align {32 if kind[0] == '[' else 8}")
        return name

    def call(self, result: str, name: str, *args: str, attributes: str = "") -> str:
        """Call a function from outside. Each argument is a type without spaces and a value."""
        if name not in self.module.parts:
            types = ", ".join(x.partition(" ")[0] for x in args)
            self.module.parts[name] = f'declare {result} @"{name}"({types}) nounwind {attributes}'
        text = f'call {result} @"{name}"({", ".join(args)})'
        if result != "void":
            return self.emit(text)
        self.do(text)
        return ""

    def offset(self, address: str, count: str | int) -> str:
        """Return the address so many bytes on."""
        return self.emit(f"getelementptr i8, ptr {address}, i64 {count}") if count else address

    def load(self, kind: MachineType, address: str) -> str:
        """Read a value as an array holds it."""
        if kind in PARTS:
            part = PARTS[kind]
            fields = self.load(part, address), self.load(part, self.offset(address, part.width))
            return self.join(kind, *fields)
        value = self.emit(
            f"load {'i8' if kind is BOOL else _TYPES[kind]}, ptr {address}{self.access}"
        )
        return self.emit(f"icmp ne i8 {value}, 0") if kind is BOOL else value

    def store(self, kind: MachineType, value: str, address: str) -> None:
        """Write a value as an array holds it."""
        if kind in PARTS:
            for place, field in enumerate(self.split(kind, value)):
                self.store(PARTS[kind], field, self.offset(address, place * PARTS[kind].width))
        elif kind is BOOL:
            self.store(DataType.UINT8, self.emit(f"zext i1 {value} to i8"), address)
        else:
            self.do(f"store {_TYPES[kind]} {value}, ptr {address}{self.access}")

    def split(self, kind: DataType, value: str) -> list[str]:
        """Return the real and the imaginary part."""
        return [self.emit(f"extractvalue {_TYPES[kind]} {value}, {place}") for place in (0, 1)]

    def join(self, kind: DataType, real: str, imag: str) -> str:
        """Return a complex number."""
        whole, part = _TYPES[kind], _TYPES[PARTS[kind]]
        first = self.emit(f"insertvalue {whole} poison, {part} {real}, 0")
        return self.emit(f"insertvalue {whole} {first}, {part} {imag}, 1")

    @contextlib.contextmanager
    def when(self, condition: str, is_rare: bool = False) -> Iterator[None]:
        """Write code that runs only if a condition holds."""
        body, after = self.make_label(), self.make_label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 100000}' if is_rare else ""
        self.end(f"br i1 {condition}, label %{body}, label %{after}{weights}", body)
        yield
        self.end(f"br label %{after}", after)

    @contextlib.contextmanager
    def repeat(
        self, first: str | int, last: str, step: int = 1, metadata: str = ""
    ) -> Iterator[str]:
        """Write a loop whose counter runs from `first`, which is not negative, to below `last`."""
        before, body, latch, after, following = (self.make_label() for _ in range(5))
        self.end(f"br label %{before}", before)
        runs = self.emit(f"icmp slt i64 {first}, {last}")
        self.end(f"br i1 {runs}, label %{body}, label %{after}", body)
        counter = self.emit(f"phi i64 [{first}, %{before}], [%{following}, %{latch}]")
        yield counter
        self.end(f"br label %{latch}", latch)
        self.do(f"%{following} = add nuw {'nsw' * (step == 1)} i64 {counter}, {step}")
        goes_on = self.emit(f"icmp {'slt' if step == 1 else 'ult'} i64 %{following}, {last}")
        self.end(f"br i1 {goes_on}, label %{body}, label %{after}{metadata}", after)

    @contextlib.contextmanager
    def repeat_blocks(self, count: str, size: int, first: str = "0") -> Iterator[tuple[str, str]]:
        """Write a loop over blocks of a range, and yield the start and the length of each."""
        with self.repeat(first, count, size) as start:
            rest = self.emit(f"sub nsw i64 {count}, {start}")
            yield start, self.call("i64", "llvm.smin.i64", f"i64 {rest}", f"i64 {size}")
