"""Abstract values: what the compiler knows of a Python value, and the ops that hold the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nd4py._backend.ir.builder import Builder
from nd4py._backend.ir.nodes import Array, Block, Location, Op
from nd4py._backend.statements import Expression, compute_array
from nd4py._core.dtypes import DataType
from nd4py._script.semantics.types import ListType, SourceType, UnionType

Value = Any  # one of the classes below
PYTHON_NUMBERS = (bool, int, float, complex)


class PythonError(Exception):
    """Python would raise here, whatever the data. The compiled code does so too, if it gets here."""

    def __init__(self, error: type[BaseException], message: str) -> None:
        super().__init__(message)
        self.error, self.message = error, message


@dataclass(eq=False)
class Const:
    """A Python object that is known while the script compiles."""

    value: Any


class _Unbound:
    """What a name holds before its first assignment."""


NONE, UNBOUND = Const(None), Const(_Unbound())


@dataclass(eq=False)
class Number:
    """A scalar of NumPy, or a Python number if it is `weak`."""

    op: Op
    weak: bool = False

    @property
    def dtype(self) -> DataType:
        return self.op.type  # type: ignore[no-any-return]


@dataclass(eq=False)
class Lazy:
    """A new array that has not been computed.

    Until memory changes, a statement may take its expression instead. If anything else needs it, it is
    computed in `block`, which stands where Python would have computed it.
    """

    expression: Expression
    shape: tuple[Op, ...]
    epoch: int
    block: Block
    home: Block
    location: Location
    array: Array | None = None

    @property
    def dtype(self) -> DataType:
        return self.expression.dtype


@dataclass(eq=False)
class Tuple:
    """`kind` is `tuple`, a named tuple's class, or `list` for one that only the library sees."""

    items: tuple[Value, ...]
    kind: type = tuple


@dataclass(eq=False)
class List:
    handle: Op
    type: ListType


@dataclass(eq=False)
class Source:
    """A random generator: its place among the objects of the run, and the address of its counter."""

    place: Op
    counter: Op
    type: SourceType


@dataclass(eq=False)
class Union:
    """The member that `tag` numbers."""

    tag: Op
    members: tuple[Value, ...]
    type: UnionType


@dataclass(eq=False)
class Slice:
    start: Value
    stop: Value
    step: Value


@dataclass(eq=False)
class Range:
    start: Op
    step: Op
    count: Op


@dataclass(eq=False)
class Method:
    owner: Value
    name: str


@dataclass(eq=False)
class Deferred:
    """A call that Python makes only if its result is printed or raised: a text, or an exception."""

    function: Callable[..., Any]
    args: tuple[Value, ...]


def is_array(x: Value) -> bool:
    """Return whether a value is an array with axes."""
    return isinstance(x, Array | Lazy) and bool(x.shape)


def has_list(x: Union) -> bool:
    """Return whether any member of a union is a list."""
    return any(isinstance(member, List) for member in x.members)


def is_none(x: Value) -> bool:
    """Return whether a value is known to be None."""
    return isinstance(x, Const) and x.value is None


def is_python_number(x: Value) -> bool:
    """Return whether a value is one of Python's own numbers."""
    return (
        x.weak
        if isinstance(x, Number)
        else isinstance(x, Const) and type(x.value) in PYTHON_NUMBERS
    )


def is_number(x: Value) -> bool:
    """Return whether a value is a Python number or a scalar."""
    return isinstance(x, Number) or is_python_number(x)


def make_integer(op: Op) -> Value:
    """Return an int64 op as a Python integer."""
    return Number(op, True) if op.constant is None else Const(op.constant)


def materialise(b: Builder, x: Value) -> Value:
    """Return a lazy array as one in memory, and any other value as it is."""
    if not isinstance(x, Lazy):
        return x
    if x.array is None:
        location, b.location = b.location, x.location
        with b.inside(x.block, follows=False):
            x.array = compute_array(b, x.expression, x.shape, x.dtype)
        b.location, x.array.home = location, x.home
    return x.array
