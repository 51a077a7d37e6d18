"""The IR: operations on machine scalars, in nested blocks.

An `Op` is also the value that it computes. Values are in SSA form. Where control flow merges, they pass
through a `Variable`, so there are no phi nodes. As in WebAssembly, a jump only ever leaves a scope.

An array is several values: a handle that keeps its memory alive, an address, and its sizes and strides.
An operation on whole arrays stays one call, of a `Kernel` or of a plan.

| Kind | Operands | Attribute |
| --- | --- | --- |
| const | | The number |
| apply | Of one type, but for a condition | The name of a function of the library, which is inlined, or "distance" |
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
| placeholder | | It stands for a handle that no frame needs to hold. |
| hold, own | A handle, which is borrowed or a new reference | |
| drop | The `allocate` or `own` whose array is dead | |
| call | The words | The name of a routine of _core/scripts |
| word | A `call`, `arguments` or `hidden` | The place among its results |
| kernel, function | | The `Kernel` or the `Function` whose address it is |
| block, scope, loop | | |
| if | The condition | |
| for | The number of iterations; the op is the counter | Its `Schedule`, once the passes have run |
| jump | | The scope that it leaves |
| return | The words | |
| fail, unreachable | Up to three numbers for the message | |

The `accesses` of a load, a store or a call are the arrays that it reads and writes, or None if those are not known.
The `detail` of a statement or a call of the library is what a derivative needs to know of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nd4py._core.dtypes import DataType

BOOL, INT64, FLOAT64 = DataType.BOOL, DataType.INT64, DataType.FLOAT64
POINTER, HANDLE = "pointer", "handle"
MachineType = Any  # a DataType, POINTER or HANDLE
Location = tuple[Any, ...]  # in a script, the file, line and function of each open call
PURE_KINDS = frozenset(
    "const apply cast loop_call libm overflows offset address kernel function placeholder".split()  # noqa: SIM905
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
    is_pure: bool = False  # a call that cannot fail, and is of no use if its results are not
    result_words: int = 0

    def encode_message(self) -> tuple[bytes, list[int]]:
        """Return the message as a format of the engine, and which number each of its three fields shows."""
        first, *rest = self.message.replace("%", "").format("%0", "%1", "%2").split("%")
        text = "%d".join([first, *(part[1:] for part in rest)])
        return text.encode(), [*(int(part[0]) for part in rest), 0, 0, 0][:3]


class Op:
    """An operation, and its value if it has a type."""

    __slots__ = ("accesses", "args", "attr", "blocks", "detail", "kind", "location", "site", "type")

    def __init__(
        self,
        kind: str,
        type: MachineType = None,
        args: tuple[Op, ...] = (),
        attr: Any = None,
        site: Site | None = None,
        blocks: tuple[Block, ...] = (),
        accesses: tuple[Access, ...] | None = None,
    ) -> None:
        self.kind, self.type, self.args, self.attr = kind, type, args, attr
        self.site, self.blocks, self.accesses = site, blocks, accesses
        self.detail: Any = None
        self.location: Location = ()

    @property
    def constant(self) -> Any:
        """The number, or None if it is not known."""
        return self.attr if self.kind == "const" else None


Block = list[Op]


@dataclass(eq=False)
class Array:
    """A strided reference to mutable memory. Strides count bytes.

    `home` is the block that made this very object, if the script did and only names refer to it.
    """

    handle: Op
    data: Op
    shape: tuple[Op, ...]
    strides: tuple[Op, ...]
    dtype: DataType
    writable: bool = True
    is_contiguous: bool = False
    home: Block | None = None
    selection: Selection | None = None  # if it was made by a key


class Span(NamedTuple):
    """The places along an axis that a slice selects."""

    start: Op
    step: Op
    length: Op


class Selection(NamedTuple):
    """An array that holds all elements of a view, and the index or the slice at each axis that has one."""

    base: Array
    entries: dict[int, Op | Span]


class Access(NamedTuple):
    """An array that an op reads, or may write too."""

    array: Array
    writes: bool = False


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


@dataclass(eq=False)
class Independence:
    """No iteration of a loop touches what another writes, if the run-time support finds its arrays apart.

    That is looked into only if the loop `is_large`. The block `setup` then computes `words`, which
    _core/scripts/parallel_loops.pxi describes.
    """

    is_large: Op
    setup: Block
    words: list[Op]
    site: Site
    interchanges: bool  # with the loop inside it, where no check can fail


@dataclass(eq=False)
class Schedule:
    """How a `for` loop runs."""

    hoisting: Hoisting | None = None
    independence: Independence | None = None
    obstacle: str = ""  # why it stays on one thread

    def list_operands(self) -> list[Op]:
        """Return the ops from before the loop that it needs."""
        found = [self.hoisting.holds] if self.hoisting else []
        if own := self.independence:
            needed = [own.is_large, *own.words, *(x for op in own.setup for x in op.args)]
            inside = set(own.setup)
            found += (x for x in needed if x not in inside)
        return found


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


def list_operands(op: Op) -> list[Op]:
    """Return the values that an op needs."""
    return [*op.args, *(op.attr.list_operands() if isinstance(op.attr, Schedule) else ())]


def is_innermost(loop: Op) -> bool:
    """Return whether a loop holds no other loop and no call."""
    return not any(x.kind in ("for", "loop", "call") for x in walk(loop.blocks[0]))


def format_block(block: Block, names: dict[Any, str] | None = None, depth: int = 0) -> str:
    """Return a block as text, for debugging."""
    known = {} if names is None else names

    def name(x: Any) -> str:
        if isinstance(x, Op) and x.kind == "const":
            return repr(x.attr)
        if isinstance(x, Op | Variable | Function | Kernel | Schedule):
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
