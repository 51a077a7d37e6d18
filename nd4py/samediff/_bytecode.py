"""Reads from a function's bytecode which names and attributes it uses, and for what."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any, Literal, NamedTuple

Site = tuple[CodeType, tuple[int | None, ...]]  # an expression, by its lines and columns

_KINDS = {
    "LOAD_GLOBAL": "global",
    "LOAD_NAME": "global",
    "LOAD_DEREF": "cell",
    "LOAD_ATTR": "attribute",
    "LOAD_METHOD": "attribute",
    "LOAD_SUPER_ATTR": "attribute",
}
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_PLUMBING = ("COPY", "EXTENDED_ARG", "NOP", "PUSH_NULL")
_METADATA = ("dtype", "ndim", "shape", "size")
_INSERTIONS = ("add", "append", "extend")


class Use(NamedTuple):
    """One load of a name or an attribute, followed by the constant subscripts `keys`.

    The value is only counted up, only added to, only measured, or else read. `site` is the expression that takes it.
    """

    kind: str
    name: str
    keys: tuple[Any, ...] = ()
    role: Literal["increment", "insert", "measure", "read"] = "read"
    site: Site | None = None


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


def _read_uses(code: CodeType, free: set[str]) -> Iterator[Use]:
    import dis

    steps = [x for x in dis.get_instructions(code) if x.opname not in _PLUMBING]
    for place, step in enumerate(steps):
        kind = _KINDS.get(step.opname)
        if kind is None or (kind == "cell" and step.argval not in free):
            continue
        keys, end = [], place + 1
        while steps[end].opname in _CONSTANTS and _is_subscript(steps[end + 1]):
            keys.append(steps[end].argval)
            end += 2
        role: Any = "read"
        if steps[end].opname in _CONSTANTS and steps[end + 1].argrepr == "+=":
            role = "increment"
        elif _get_attribute(steps[end]) in _INSERTIONS:
            role = "insert"
        elif _get_attribute(steps[end]) in _METADATA or (
            steps[place - 1].argval == "len" and steps[end].opname in ("PRECALL", "CALL")
        ):
            role = "measure"
        yield Use(
            kind,
            step.argval,
            tuple(keys),
            role,
            _find_consumer(code, steps[end - 1], steps[end : end + 64]),
        )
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
