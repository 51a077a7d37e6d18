"""Reads an op's parameters from the annotations of its function."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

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


def _list_arguments(function: Callable[..., Any]) -> list[tuple[str, Any, bool]]:
    """Return each parameter's name and default, and whether it is starred. `inspect` takes far longer."""
    code = function.__code__
    names, end = code.co_varnames, code.co_argcount + code.co_kwonlyargcount
    positional, named = names[: code.co_argcount], names[code.co_argcount : end]
    starred = names[end : end + bool(code.co_flags & inspect.CO_VARARGS)]
    defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    return [(x, defaults.get(x, REQUIRED), x in starred) for x in (*positional, *starred, *named)]


# By module and annotation. Evaluating each op's own would take a sixth of the package's import.
_hints: dict[tuple[str, str], Any] = {}


def read_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """Return the inputs and the attributes that a signature declares."""
    parameters = []
    for name, default, is_star in _list_arguments(function):
        annotation: Any = function.__annotations__.get(name)
        key = function.__module__, annotation
        if key not in _hints:
            is_text = isinstance(annotation, str)
            hint = eval(annotation, function.__globals__) if is_text else annotation
            _hints[key] = _read_hint(hint)
        optional, found = _hints[key]
        if found is None:
            raise TypeError(
                f"{function.__name__}: {name} must be annotated as ArrayLike, Sequence[ArrayLike], Weights, "
                f"DType, Ints, bool, int, float, str, a Literal or an enum, got {annotation!r}"
            )
        kind = "star" if is_star else found[0]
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
