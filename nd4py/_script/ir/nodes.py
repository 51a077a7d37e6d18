"""The IR: operations on machine scalars, in nested blocks.

An `Op` is also the value that it computes. Values are in SSA form. Where control flow merges, they pass
through a `Variable`, so there are no phi nodes. As in WebAssembly, a jump only ever leaves a scope.

An array is several values: a handle that keeps its memory alive, an address, and its sizes and strides.
An operation on whole arrays stays one call, of a `Kernel` or of a plan.

| Kind | Operands | Attribute |
| --- | --- | --- |
| const | | The number |
| apply | Of one type, but for a condition | The name of a function of the library, which the back end inlines |
| cast | The source | |
| loop_call | Of the loop's types | What names one of the engine's loops |
| libm | Doubles | The C function |
| checked, overflows | Two int64 | "add", "subtract" or "multiply" |
| index | An index and a size | |
| check | A condition, and up to three numbers for the message | |
| offset | An address and a number of bytes | |
| load, store | A handle, an address, and the value to store | |
| get, set | The value to set | The `Variable` |
| allocate | A number of bytes | |
| address | A handle | |
| hold, own | A handle, which is borrowed or a new reference | |
| drop | The `allocate` or `own` whose array is dead | |
| call | The words | The name of a routine of _core/scripts |
| word | A `call`, `arguments` or `hidden` | The place among its results |
| kernel, function | | The `Kernel` or the `Function` whose address it is |
| block, scope, loop | | |
| if | The condition | |
| for | The number of iterations; the op is the counter | A `Hoisting`, if it has one |
| jump | | The scope that it leaves |
| return | The words | |
| fail, unreachable | Up to three numbers for the message | |
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from nd4py._core.dtypes import DataType

BOOL, INT64, FLOAT64 = DataType.BOOL, DataType.INT64, DataType.FLOAT64
POINTER, HANDLE = "pointer", "handle"
MachineType = Any  # a DataType, POINTER or HANDLE
Location = tuple[tuple[str, int, str], ...]  # the file, line and function of each open call
PURE_KINDS = frozenset(
    "const apply cast loop_call libm overflows offset address kernel function".split()  # noqa: SIM905
)


@dataclass(eq=False)
class Site:
    """A place that may fail or call the run-time support; _core/scripts/entry.pxi has the fields."""

    location: Location
    error: type[BaseException] = RuntimeError
    message: str = ""
    inputs: list[int] | None = None
    outputs: list[int] | None = None
    plan: Any = None
    function: Callable[..., Any] | None = None
    shows: bool = False
    result_words: int = 0


class Op:
    """An operation, and its value if it has a type."""

    __slots__ = ("args", "attr", "blocks", "kind", "site", "type")

    def __init__(
        self,
        kind: str,
        type: MachineType = None,
        args: tuple[Op, ...] = (),
        attr: Any = None,
        site: Site | None = None,
        blocks: tuple[Block, ...] = (),
    ) -> None:
        self.kind, self.type, self.args, self.attr = kind, type, args, attr
        self.site, self.blocks = site, blocks

    @property
    def constant(self) -> Any:
        """The number, or None if it is not known."""
        return self.attr if self.kind == "const" else None


Block = list[Op]


@dataclass(eq=False)
class Variable:
    """A mutable cell, which starts at zero."""

    type: MachineType


@dataclass(eq=False)
class Function:
    """The script itself, or a recursive function that it calls."""

    body: Block = field(default_factory=list)


@dataclass(eq=False)
class Hoisting:
    """If `holds` is true before a loop, then none of the checks in `proved` can fail in it.

    Each has whether it is linear in the counter; such an index is not negative either.
    """

    holds: Op
    proved: dict[Op, bool]


# A kernel's expression is a list of (kind, attribute, type, the places of the operands).
KernelNode = tuple[str, Any, DataType, tuple[int, ...]]
ANY_STRIDE, UNIT_STRIDE, ZERO_STRIDE = range(3)


@dataclass(frozen=True)
class Kernel:
    """The loop of an array statement, over rows and columns. The first operand is the target."""

    nodes: tuple[KernelNode, ...]
    operands: tuple[tuple[DataType, int], ...]  # the type, and the kind of stride along a row
    has_rows: bool
    reduction: str = ""  # the function that combines each value with the target
    reduces_last: bool = False


def count_words(kind: MachineType) -> int:
    """Return the 64-bit words that a value takes."""
    return 2 if kind is DataType.COMPLEX128 else 1


def walk(block: Block) -> Iterator[Op]:
    """Yield each op in a block, before those inside it."""
    for op in block:
        yield op
        for inner in op.blocks:
            yield from walk(inner)


def format_block(block: Block, names: dict[Any, str] | None = None, depth: int = 0) -> str:
    """Return a block as text, for debugging."""
    known = {} if names is None else names

    def name(x: Any) -> str:
        if isinstance(x, Op) and x.kind == "const":
            return repr(x.attr)
        if isinstance(x, Op | Variable | Function | Kernel | Hoisting):
            return known.setdefault(x, f"%{len(known)}")
        return "" if x is None else str(x)

    lines = []
    for op in block:
        head = f"{name(op)}: {op.type or ''} = " if op.type or op.kind in ("scope", "call") else ""
        lines.append(
            f"{'  ' * depth}{head}{op.kind} {name(op.attr)}({', '.join(map(name, op.args))})"
        )
        lines += (format_block(inner, known, depth + 1) for inner in op.blocks if inner)
    return "\n".join(lines)
