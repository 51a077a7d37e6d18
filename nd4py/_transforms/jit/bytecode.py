"""Reads from a function's bytecode which names and attributes it uses, and for what."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, Literal, NamedTuple

Site = tuple[CodeType, tuple[int | None, ...]]  # an expression, by its lines and columns
Role = Literal[
    "advance", "increment", "insert", "measure", "member", "read", "reflect", "seed", "store"
]

_KINDS = {
    "LOAD_GLOBAL": "global",
    "LOAD_NAME": "global",
    "LOAD_DEREF": "cell",
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "attribute",
    "LOAD_SUPER_ATTR": "attribute",
    "IMPORT_NAME": "module",
    "IMPORT_FROM": "attribute",
}
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_CALLS = ("CALL", "PRECALL")
_PLUMBING = ("COPY", "EXTENDED_ARG", "NOP", "PUSH_NULL")
_METADATA = ("dtype", "ndim", "shape", "size")
_INSERTIONS = ("add", "append", "extend")
_REFLECTIONS = ("__dict__", "getattr", "hasattr", "vars")
_GENERATORS = ("Random", "RandomState", "default_rng")


class Use(NamedTuple):
    """One load of a name or an attribute, followed by the constant subscripts `keys`.

    `site` is the expression that takes the value, and `role` says what that does with it:

    - "increment" counts it up, "insert" adds an item to it, and "measure" reads its shape or type.
    - "advance" takes the next item of an iterator.
    - "member" reads another of its attributes, and "read" may do anything.
    - "reflect" is `getattr` or one of its kin, whose first argument begins with the name `subject`.
    - "seed" makes a random generator without a seed, by a chain of attributes from `subject`.
    - "store" is no load, but an assignment to an attribute or to a name from outside.
    """

    kind: str
    name: str
    keys: tuple[Any, ...] = ()
    role: Role = "read"
    site: Site | None = None
    subject: str = ""


def _is_subscript(instruction: Any) -> bool:
    return bool(instruction.opname == "BINARY_SUBSCR" or instruction.argrepr == "[]")


def _get_attribute(instruction: Any) -> str | None:
    return instruction.argval if _KINDS.get(instruction.opname) == "attribute" else None


def _find_consumer(code: CodeType, value: Any, later: Sequence[Any]) -> Site | None:
    """Return the innermost expression around that of the instruction `value`, passing over `.T`."""
    for instruction in later:
        inner, outer = value.positions, instruction.positions
        if None in inner:
            break
        if None in outer or outer == inner:
            continue
        starts_before = (outer.lineno, outer.col_offset) <= (inner.lineno, inner.col_offset)
        ends_after = (outer.end_lineno, outer.end_col_offset) >= (
            inner.end_lineno,
            inner.end_col_offset,
        )
        if starts_before and ends_after:
            if _get_attribute(instruction) != "T":
                return code, tuple(outer)
            value = instruction
    return None


def _read_keys(steps: list[Any], end: int) -> tuple[tuple[Any, ...], int]:
    """Return the constant subscripts from `end` on, and the place after them."""
    keys = []
    while steps[end].opname in _CONSTANTS and _is_subscript(steps[end + 1]):
        keys.append(steps[end].argval)
        end += 2
    if _get_attribute(steps[end]) == "get" and steps[end + 1].opname in _CONSTANTS:
        after = steps[end + 2 : end + 4]  # perhaps a default, and then the call
        if after[0].opname in _CALLS or (
            after[0].opname in _CONSTANTS and after[1].opname in _CALLS
        ):
            keys.append(steps[end + 1].argval)
    return tuple(keys), end


def _find_root(steps: list[Any], place: int) -> int:
    """Return the place of the load that begins a chain of attributes."""
    while _get_attribute(steps[place]):
        place -= 1
    return place


def _find_role(steps: list[Any], place: int, end: int) -> tuple[Role, str]:
    """Return the role and the subject of the load at `place`, whose subscripts last until `end`."""
    name, step, attribute = steps[place].argval, steps[end], _get_attribute(steps[end])
    root = _find_root(steps, place)
    # The value is the only argument of a call that follows at once.
    callee = steps[root - 1].argval if step.opname in _CALLS else None
    if name in _REFLECTIONS:
        return "reflect", step.argval if step.opname == "LOAD_GLOBAL" else ""
    if name in _GENERATORS and step.opname in _CALLS and not step.arg:
        return "seed", steps[root].argval if steps[root].opname == "LOAD_GLOBAL" else ""
    if step.opname in _CONSTANTS:
        operator = steps[end + 1].argrepr
        if operator == "+=" or (
            operator == "+"
            and end == place + 1
            and steps[end + 2].opname.startswith("STORE")
            and steps[end + 2].argval == name
        ):
            return "increment", ""
    if callee == "next":
        return "advance", ""
    if attribute in _METADATA or callee == "len":
        return "measure", ""
    return "insert" if attribute in _INSERTIONS else "member" if attribute else "read", ""


def _read_uses(code: CodeType, free: set[str]) -> Iterator[Use]:
    import dis

    steps = [x for x in dis.get_instructions(code) if x.opname not in _PLUMBING]
    for place, step in enumerate(steps):
        kind = _KINDS.get(step.opname)
        if step.opname == "MATCH_CLASS":
            yield Use("", "", role="reflect")
        elif step.opname in ("STORE_ATTR", "STORE_GLOBAL") or (
            step.opname == "STORE_DEREF" and step.argval in free
        ):
            yield Use("", "", role="store")
        elif kind is not None and (kind != "cell" or step.argval in free):
            keys, end = _read_keys(steps, place + 1)
            role, subject = _find_role(steps, place, end)
            site = _find_consumer(code, steps[end - 1], steps[end : end + 64])
            yield Use(kind, step.argval, keys, role, site, subject)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _read_uses(inner, free.intersection(inner.co_freevars))


@functools.lru_cache(1024)
def list_uses(code: CodeType) -> list[Use]:
    """Return the uses in a function's code, and in the functions and comprehensions inside it."""
    return list(_read_uses(code, set(code.co_freevars)))


def locate(code: CodeType, offset: int) -> Site:
    """Return the expression of the instruction at an offset."""
    return code, _list_positions(code)[offset // 2]


@functools.lru_cache(64)
def _list_positions(code: CodeType) -> list[Any]:
    return list(code.co_positions())
