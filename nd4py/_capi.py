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
from nd4py._core.dtypes import DataType
from nd4py._core.embedding import lib
from nd4py._core.errors import UnsupportedOpError
from nd4py.ops._record import RECORDS, Record, function_of
from nd4py.ops._user_ops import is_users_op
from nd4py.samediff._standalone import function_plans, graph_plans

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


def _public_function(name: str) -> Callable[..., Any] | None:
    try:
        found = None if re.search(r"(^|\.)_", name) else operator.attrgetter(name)(nd)
    except AttributeError:
        return None
    return found if callable(found) and not isinstance(found, type | DataType) else None


def _attrs(record: Record, settings: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """Return a primitive's settings, or None if these are not exactly its own."""
    values = {p.name: p.default for p in record.settings} | dict(settings)
    if len(values) > len(record.settings) or any(value is REQUIRED for value in values.values()):
        return None
    return record.normalise(tuple(values.values()))


def _find_op(name: str, settings: Mapping[str, Any] | None) -> tuple[str, Any]:
    if not isinstance(settings, Mapping | None):
        raise TypeError(f"find_op: settings must be a dict or None, got {type(settings).__name__}")
    # A user's op comes first, so that a function which a later release adds cannot take its place.
    settings, function = (
        dict(settings or {}),
        None if is_users_op(name) else _public_function(name),
    )
    record = RECORDS.get(name) if function is None else getattr(function, "_record", None)
    if record is not None and record.kernel is not None and not record.internal:
        attrs = _attrs(record, settings)
        if attrs is not None:
            return name, (record, attrs)
    if function is None and record is not None and not record.internal:
        function = function_of(record)
    if function is None:
        raise UnsupportedOpError(
            f"find_op: name must be a function's, such as 'add' or 'linalg.solve', or a registered op's, got {name!r}"
        )
    return name, function_plans(_with_settings(name, function, settings))


def _with_settings(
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
    return name, function_plans(function)


def _compile_graph(graph: Any, inputs: Sequence[str], outputs: Sequence[str]) -> tuple[str, Any]:
    return "a compiled graph", graph_plans(graph, inputs, outputs)


lib.install(_find_op, _compile_function, _compile_graph)
