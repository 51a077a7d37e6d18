"""Write the stubs of the public namespaces.

The source says only that a function gives an array or a variable. A stub says which, by what it is
given, and shows the `out=` that the engine adds.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, get_args, get_origin

from buildtools.namespaces import NAMESPACES, origins
from nd4py._core.arrays.lib import OpFunction

HEADER = """\
# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types
"""
_COMMON = {
    "Any": "_typing.Any",
    "Literal": "_typing.Literal",
    "Callable": "_abc.Callable",
    "Sequence": "_abc.Sequence",
    "DType": "_types.DType",
    "Ints": "_types.Ints",
    "LossReduce": "_nd.LossReduce",
    "NDArray": "_nd.NDArray",
    "Generator": "_nd.random.Generator",
    "Padding": "_types.Padding",
    "bool": "_builtins.bool",
    "builtins.bool": "_builtins.bool",
}
_ON_ARRAYS = {
    "Sequence[ArrayLike]": "_abc.Sequence[_types.Values] | _nd.NDArray",
    "ArrayLike": "_types.Values",
    "Weights": "_types.Values | None",
    "Array": "_nd.NDArray",
}
_IN_GRAPHS = {
    "Sequence[ArrayLike]": "_abc.Sequence[_types.Operands] | _types.Operands",
    "ArrayLike": "_types.Operands",
    "Weights": "_types.Operands | None",
    "Array": "_nd.SDVariable",
}
_WORD = re.compile(r"""Sequence\[ArrayLike\]|'[^']*'|"[^"]*"|[A-Za-z_][\w.]*""")


class _Annotations:
    """Rewrites annotations for one stub, and notes the classes that they need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()

    def rewritten(self, text: str, function: Any, arrays: dict[str, str]) -> str:
        scope = inspect.unwrap(function).__globals__

        def word(match: re.Match[str]) -> str:
            name, value = match[0], scope.get(match[0])
            if name in arrays or name in _COMMON:
                return arrays.get(name) or _COMMON[name]
            if get_origin(value) is Literal:
                return f"_typing.Literal{list(get_args(value))}"
            if value is None:
                return name
            self.imports.add(f"from {scope['__name__']} import {name} as _{name}")
            return f"_{name}"

        return _WORD.sub(word, text)

    def definition(self, name: str, function: Any, arrays: dict[str, str]) -> str:
        class Text(str):
            __repr__ = str.__str__

        def annotation(text: str) -> Text:
            return Text(self.rewritten(text, function, arrays))

        def parameter(p: inspect.Parameter) -> inspect.Parameter:
            text = p.annotation + " | None" * (
                p.default is None and not re.search("None|^Any$", p.annotation)
            )
            default = p.empty if p.default is p.empty else Text("...")
            return p.replace(annotation=annotation(text), default=default)

        signature = inspect.signature(function)
        parameters = list(map(parameter, signature.parameters.values()))
        typed = signature.replace(
            parameters=parameters, return_annotation=annotation(signature.return_annotation)
        )
        return f"def {name}{typed}: ..."


def _gives_operands(value: Any) -> bool:
    annotations = (
        {} if isinstance(value, type) else getattr(inspect.unwrap(value), "__annotations__", {})
    )
    return bool(re.search(r"\bArray\b", annotations.get("return", ""))) or type(value) is OpFunction


def _stub(namespace: ModuleType) -> str:
    annotations = _Annotations()
    modules = (name for name in namespace.__all__ if inspect.ismodule(getattr(namespace, name)))
    imports = [f"from {namespace.__name__} import {name} as {name}" for name in modules]
    definitions: list[str] = []
    for name, value, source in origins(namespace):
        if not _gives_operands(value):
            imports.append(f"from {source.__name__} import {name} as {name}")
            continue
        for arrays in (_ON_ARRAYS, _IN_GRAPHS):
            definitions += "@_typing.overload", annotations.definition(name, value, arrays)
    declared = ["__version__: str"] * hasattr(namespace, "__version__")
    lines = [
        *sorted({*imports, *annotations.imports}),
        "",
        f"__all__ = {namespace.__all__}",
        *declared,
    ]
    return "\n".join([HEADER, *lines, "", *definitions, ""])


def stubs() -> Iterator[tuple[Path, str]]:
    """Yield each stub's path and text."""
    for namespace in NAMESPACES:
        yield Path(inspect.getfile(namespace)).with_suffix(".pyi"), _stub(namespace)
