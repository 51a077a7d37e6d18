"""What compiled extensions import. They name this module and `table`, so both stay for good."""

from __future__ import annotations

import functools
import inspect
import operator
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nd4py._core.arrays.lib import REQUIRED
from nd4py._core.capi import lib
from nd4py._core.dtypes import DataType
from nd4py._core.errors import UnsupportedOpError
from nd4py._interop.aot import make_function_compiler, make_graph_compiler
from nd4py._nd4j.custom_ops import is_users_op
from nd4py._prims.opdef import OP_REGISTRY, OpDef, make_function

nd = sys.modules["nd4py"]


def table(version: int) -> object:
    """Return the capsule of nd4py.h's table, for an extension that was built with `version`."""
    if version > lib.VERSION:
        raise ImportError(
            f"this extension needs version {version} of nd4py's C interface, but the installed "
            f"nd4py {nd.__version__} has version {lib.VERSION}. Upgrade nd4py, or rebuild the extension."
        )
    return lib.TABLE


def __getattr__(name: str) -> type:
    """Check the version for `cimport nd4py`, which makes an extension import the type `VersionN`."""
    if not re.fullmatch(r"Version\d+", name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    table(int(name.removeprefix("Version")))
    return object


def _find_public_function(name: str) -> Callable[..., Any] | None:
    try:
        found = None if re.search(r"(^|\.)_", name) else operator.attrgetter(name)(nd)
    except AttributeError:
        return None
    return found if callable(found) and not isinstance(found, type | DataType) else None


def _bind_attrs(opdef: OpDef, settings: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """Return a primitive's settings, or None if these are not exactly its own."""
    values = {p.name: p.default for p in opdef.attributes} | dict(settings)
    if len(values) > len(opdef.attributes) or any(value is REQUIRED for value in values.values()):
        return None
    return opdef.normalise(tuple(values.values()))


def _find_op(name: str, settings: Mapping[str, Any] | None) -> tuple[str, Any]:
    if not isinstance(settings, Mapping | None):
        raise TypeError(f"find_op: settings must be a dict or None, got {type(settings).__name__}")
    # A user's op comes first, so that a function which a later release adds cannot take its place.
    settings, function = (
        dict(settings or {}),
        None if is_users_op(name) else _find_public_function(name),
    )
    opdef = OP_REGISTRY.get(name) if function is None else getattr(function, "_opdef", None)
    if opdef is not None and opdef.kernel is not None and not opdef.internal:
        attrs = _bind_attrs(opdef, settings)
        if attrs is not None:
            return name, (opdef, attrs)
    if function is None and opdef is not None and not opdef.internal:
        function = make_function(opdef)
    if function is None:
        raise UnsupportedOpError(
            f"find_op: name must be a function's, such as 'add' or 'linalg.solve', or a registered op's, got {name!r}"
        )
    return name, make_function_compiler(_bind_settings(name, function, settings))


def _bind_settings(
    name: str, function: Callable[..., Any], settings: dict[str, Any]
) -> Callable[..., Any]:
    signature = inspect.signature(function)
    signature = signature.replace(
        parameters=[p for p in signature.parameters.values() if p.name != "out"]
    )
    try:
        signature.bind_partial(**settings)
    except TypeError as error:
        raise TypeError(
            f"find_op: {name} has the parameters {', '.join(signature.parameters)}: {error}"
        ) from None
    first = next(iter(signature.parameters.values()), None)
    if first is not None and first.annotation == "Sequence[ArrayLike]":
        return lambda *inputs: function(inputs, **settings)
    return functools.partial(function, **settings)


def _compile_function(function: Callable[..., Any]) -> tuple[str, Any]:
    if not callable(function):
        raise TypeError(f"compile_function: needs a function, got {type(function).__name__}")
    name = getattr(function, "__name__", "a compiled function")
    return name, make_function_compiler(function)


def _compile_graph(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> tuple[str, Any]:
    return "a compiled graph", make_graph_compiler(graph, inputs, outputs)


lib.install(_find_op, _compile_function, _compile_graph)
