"""Reads an op's parameters from the annotations of its function."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from nd4py._core.arrays.lib import REQUIRED


class Parameter(NamedTuple):
    """One parameter of an op's function. An input's one choice is the value that None stands for."""

    name: str
    kind: str
    optional: bool
    choices: tuple[Any, ...]
    default: Any

    @property
    def is_input(self) -> bool:
        return self.kind in ("input", "inputs", "star")


def _read_kind(hint: Any) -> tuple[str, tuple[Any, ...]] | None:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return arguments[1], arguments[2:]
    if origin is Sequence and _read_kind(arguments[0]) == ("input", ()):
        return "inputs", ()
    if origin is Literal or isinstance(hint, enum.EnumType):
        return "choice", arguments or tuple(hint)
    return (hint.__name__, ()) if hint in (bool, int, float, str) else None


def _read_hint(hint: Any) -> tuple[bool, tuple[str, tuple[Any, ...]] | None]:
    """Return whether a hint allows None, and the kind and the choices of the rest."""
    members = [x for x in get_args(hint) if x is not type(None)]
    optional = len(members) == len(get_args(hint)) - 1 == 1
    return optional, _read_kind(members[0] if optional else hint)


# By module and annotation. Evaluating each op's own would take a sixth of the package's import.
_hints: dict[tuple[str, str], Any] = {}


def read_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """Return the inputs and the attributes that a signature declares."""
    parameters = []
    for name, p in inspect.signature(function).parameters.items():
        key = function.__module__, p.annotation
        if key not in _hints:
            holder = SimpleNamespace(__annotations__={name: p.annotation})
            hints = get_type_hints(holder, function.__globals__, include_extras=True)
            _hints[key] = _read_hint(hints[name])
        optional, found = _hints[key]
        if found is None:
            raise TypeError(
                f"{function.__name__}: {name} must be annotated as ArrayLike, Sequence[ArrayLike], Weights, "
                f"DType, Ints, bool, int, float, str, a Literal or an enum, got {p.annotation!r}"
            )
        kind = "star" if p.kind is p.VAR_POSITIONAL else found[0]
        default = REQUIRED if p.default is p.empty else p.default
        parameters.append(Parameter(name, kind, optional, found[1], default))
    return parameters


def make_signature(parameters: Sequence[Parameter], by_keyword: bool) -> inspect.Signature:
    """Return the signature that declares these parameters. With `by_keyword`, attributes have no position."""
    make = inspect.Parameter
    return inspect.Signature(
        [
            make(
                p.name,
                make.KEYWORD_ONLY if by_keyword and not p.is_input else make.POSITIONAL_OR_KEYWORD,
                default=make.empty if p.is_input or p.default is REQUIRED else p.default,
            )
            for p in parameters
        ]
    )
