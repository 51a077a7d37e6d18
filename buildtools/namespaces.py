"""The public namespaces, and where each of their names is written."""

from __future__ import annotations

import ast
import importlib
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import nd4py as nd

NAMESPACES = [
    nd,
    *(
        m
        for m in (getattr(nd, name) for name in nd.__all__)
        if inspect.ismodule(m) and m not in (nd.lib, nd.ops)
    ),
    *map(importlib.import_module, ("nd4py.lib.stride_tricks", "nd4py.train.init")),
]


def shown_name(namespace: ModuleType) -> str:
    """Return the name that the docs call a namespace by."""
    return namespace.__name__.replace("nd4py", "nd")


def origins(namespace: ModuleType) -> Iterator[tuple[str, Any, ModuleType]]:
    """Yield each name that a namespace imports or defers, its value, and the module that it comes from."""
    for node in ast.parse(inspect.getsource(namespace)).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            source = importlib.import_module(node.module)
            names = [alias.asname or alias.name for alias in node.names]
            for name in source.__all__ if names == ["*"] else names:
                if name in namespace.__all__ or name.startswith("__"):
                    yield name, getattr(namespace, name), source
    for path, listed in vars(namespace).get("_DEFERRED", {}).items():
        source = importlib.import_module(f"{namespace.__name__}.{path}")
        for name in listed.split():
            if name in namespace.__all__:
                yield name, getattr(namespace, name), source


def plain_signature(function: Any) -> str:
    """Return the parameters and their defaults, without annotations."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))
