"""The types of a script's values, and the layouts that describe them to the run-time support."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nd4py._backend.ir.nodes import HANDLE, INT64, POINTER, MachineType, count_words
from nd4py._backend.layouts import (
    ANY_ORDER,
    ARRAY,
    LIST,
    NUMBER,
    OBJECT,
    ROW_MAJOR,
    SOURCE,
    TUPLE,
    UNION,
    encode_array,
    encode_number,
)
from nd4py._core.dtypes import BY_CODE, DataType
from nd4py._core.errors import ScriptError

Type = Any
_MOST_MEMBERS = 8


@dataclass(frozen=True)
class NumberType:
    """A scalar of NumPy, or a Python number if it is `weak`."""

    dtype: DataType
    weak: bool

    def __str__(self) -> str:
        names = {"b": "bool", "i": "int", "f": "float", "c": "complex"}
        return names[self.dtype.kind] if self.weak else f"a {self.dtype} scalar"


@dataclass(frozen=True)
class ArrayType:
    """`order` is ROW_MAJOR, an axis along which the elements are adjacent, or ANY_ORDER."""

    dtype: DataType
    rank: int
    order: int
    writable: bool

    def __str__(self) -> str:
        return f"a {self.rank}-d {self.dtype} array"


@dataclass(frozen=True)
class TupleType:
    """`kind` is `tuple` or a named tuple's class."""

    items: tuple[Type, ...]
    kind: type

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))})"


@dataclass(frozen=True)
class UnionType:
    """One of several types, which a tag tells apart at run time. With no members, it has no values."""

    members: tuple[Type, ...] = ()

    def __str__(self) -> str:
        return " or ".join(map(str, self.members)) or "nothing"


NEVER = UnionType()


@dataclass(eq=False)
class ListType:
    """The lists that one place in the source makes. Their item type grows with what is put in them."""

    item: Type = NEVER
    is_copy: bool = False  # of a Python list, which a change would not reach

    def __str__(self) -> str:
        return "a list"


class ObjectType:
    """The type of one Python object that is known while the script compiles."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectType) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)

    def __str__(self) -> str:
        return "None" if self.value is None else f"a {type(self.value).__name__}"


@dataclass(frozen=True)
class SourceType:
    """A random generator. A legacy one has the methods of `RandomState`."""

    is_legacy: bool

    def __str__(self) -> str:
        return "a random generator"


def list_members(kind: Type) -> tuple[Type, ...]:
    """Return the members of a union, or else the type itself."""
    return kind.members if isinstance(kind, UnionType) else (kind,)


def merge_alike(a: Type, b: Type) -> Type | None:
    """Return one type that holds both and needs no tag, if there is one."""
    if a == b:
        return a
    if isinstance(a, ArrayType) and isinstance(b, ArrayType):
        if (a.dtype, a.rank, a.writable) != (b.dtype, b.rank, b.writable):
            return None
        axes = {x.rank - 1 if x.order == ROW_MAJOR else x.order for x in (a, b)}
        return ArrayType(a.dtype, a.rank, axes.pop() if len(axes) == 1 else ANY_ORDER, a.writable)
    are_tuples = isinstance(a, TupleType) and isinstance(b, TupleType)
    if are_tuples and (len(a.items), a.kind) == (len(b.items), b.kind):
        return TupleType(tuple(map(unify, a.items, b.items)), a.kind)
    return None


def unify(a: Type, b: Type) -> Type:
    """Return the narrowest type that holds the values of both."""
    members = list(list_members(a))
    for new in list_members(b):
        for place, old in enumerate(members):
            if merged := merge_alike(old, new):
                members[place] = merged
                break
        else:
            members.append(new)
    if len(members) > _MOST_MEMBERS:
        raise ScriptError(
            f"a name may take at most {_MOST_MEMBERS} types, got {UnionType(tuple(members))}; "
            "give it its final type and rank before the loop"
        )
    return members[0] if len(members) == 1 else UnionType(tuple(members))


def list_fields(kind: Type) -> list[MachineType]:
    """Return the machine values that make up one of this type."""
    match kind:
        case NumberType():
            return [kind.dtype]
        case ArrayType():
            return [HANDLE, POINTER, *[INT64] * (2 * kind.rank)]
        case TupleType():
            return [x for item in kind.items for x in list_fields(item)]
        case UnionType():
            return [INT64, *(x for member in kind.members for x in list_fields(member))]
        case ListType():
            return [HANDLE]
        case SourceType():
            return [INT64, POINTER]
    return []


def measure_type(kind: Type) -> int:
    """Return the words that a value takes."""
    return sum(map(count_words, list_fields(kind)))


def find_handle_words(kind: Type) -> list[int]:
    """Return the places of the words that are handles."""
    words = [x for field in list_fields(kind) for x in [field] * count_words(field)]
    return [place for place, field in enumerate(words) if field is HANDLE]


def encode_type(kind: Type, kept: list[Any], open_lists: tuple[ListType, ...] = ()) -> list[int]:
    """Return a type's layout. It names objects by address, so they are added to `kept`."""
    match kind:
        case NumberType():
            return encode_number(kind.dtype, kind.weak)
        case ArrayType():
            return encode_array(kind.dtype, kind.rank, kind.order, kind.writable)
        case TupleType():
            kept.append(kind.kind)
            items = (x for item in kind.items for x in encode_type(item, kept, open_lists))
            return [TUPLE, len(kind.items), id(kind.kind), *items]
        case UnionType():
            members = (x for member in kind.members for x in encode_type(member, kept, open_lists))
            return [UNION, len(kind.members), *members]
        case ListType():
            if kind in open_lists:
                raise ScriptError(
                    "a list must not hold lists of its own kind; use a list of tuples"
                )
            item = encode_type(kind.item, kept, (*open_lists, kind))
            return [LIST, len(item), measure_type(kind.item), *item]
        case SourceType():
            return [SOURCE, kind.is_legacy]
    kept.append(kind.value)
    return [OBJECT, id(kind.value)]


def decode_type(codes: Iterator[int], objects: Mapping[int, Any]) -> Type:
    """Read the type at the front of a layout that came from a Python value."""
    kind, first = next(codes), next(codes)
    if kind == NUMBER:
        return NumberType(BY_CODE[first], bool(next(codes)))
    if kind == ARRAY:
        return ArrayType(BY_CODE[first], next(codes), next(codes), bool(next(codes)))
    if kind == TUPLE:
        own = objects.get(next(codes), tuple)
        return TupleType(tuple(decode_type(codes, objects) for _ in range(first)), own)
    if kind == LIST:
        next(codes)
        return ListType(decode_type(codes, objects) if first else NEVER, True)
    return SourceType(bool(first)) if kind == SOURCE else ObjectType(objects[first])
